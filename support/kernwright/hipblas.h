// hipBLAS, set up to take the types that cuBLAS takes.
#pragma once

// HIP 6 otherwise has private enums for data types, and an integer for a half.
#ifndef HIPBLAS_V2
#define HIPBLAS_V2
#endif
#ifdef __cplusplus
#ifndef HIPBLAS_USE_HIP_HALF
#define HIPBLAS_USE_HIP_HALF
#endif
// cuBLAS includes these, and programs count on it.
#if defined(__clang__) || defined(__NVCC__)  // ROCm 7's needs a type that g++ 12 lacks.
#include "bf16.h"
#endif
#include "fp16.h"
#endif

#include <hip/hip_complex.h>
#include <hip/hip_runtime.h>
#include <hipblas/hipblas.h>

#include "arch.h"

#define kwrblasGetVersion_v2 kwrblasGetVersion

#ifdef __NVCC__
#define kwrblasSetMathMode cublasSetMathMode
#define kwrblasGetCudartVersion cublasGetCudartVersion
#define kwrblasGetVersion cublasGetVersion
#else
// cuBLAS's modes only allow or forbid less precision. hipBLAS refuses them, and its default has full
// precision.
static inline hipblasStatus_t kwrblasSetMathMode(hipblasHandle_t handle, int mode) {
  (void)mode;
  return hipblasSetMathMode(handle, HIPBLAS_DEFAULT_MATH);
}

static inline size_t kwrblasGetCudartVersion(void) { return KERNWRIGHT_CUDA_VERSION; }
static inline hipblasStatus_t kwrblasGetVersion(hipblasHandle_t handle, int* version) {
  (void)handle;
  *version = KERNWRIGHT_CUDA_MAJOR * 10000 + KERNWRIGHT_CUDA_MINOR * 100;
  return HIPBLAS_STATUS_SUCCESS;
}

#ifdef __cplusplus
extern "C++" {

inline hipblasComputeType_t kwrblasComputeType(hipblasComputeType_t type) { return type; }

// Before CUDA 11 a data type named the type of the sums, and cuBLAS still takes that from C++.
inline hipblasComputeType_t kwrblasComputeType(hipDataType type) {
  if (type == HIP_R_16F) return HIPBLAS_COMPUTE_16F;
  if (type == HIP_R_32I) return HIPBLAS_COMPUTE_32I;
  return type == HIP_R_64F || type == HIP_C_64F ? HIPBLAS_COMPUTE_64F : HIPBLAS_COMPUTE_32F;
}

#define KERNWRIGHT_PRODUCT                                                                       \
  hipblasHandle_t handle, hipblasOperation_t op_a, hipblasOperation_t op_b, int m, int n, int k, \
      const void *alpha

inline hipblasStatus_t hipblasGemmEx(KERNWRIGHT_PRODUCT, const void* a, hipDataType a_type, int lda,
                                     const void* b, hipDataType b_type, int ldb, const void* beta, void* c,
                                     hipDataType c_type, int ldc, hipDataType sums,
                                     hipblasGemmAlgo_t algorithm) {
  return hipblasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type,
                       ldc, kwrblasComputeType(sums), algorithm);
}

// cuBLAS also lets the arrays of pointers be const.
template <class Sums>
hipblasStatus_t hipblasGemmBatchedEx(KERNWRIGHT_PRODUCT, const void* const* a, hipDataType a_type, int lda,
                                     const void* const* b, hipDataType b_type, int ldb, const void* beta,
                                     void* const* c, hipDataType c_type, int ldc, int count, Sums sums,
                                     hipblasGemmAlgo_t algorithm) {
  return hipblasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha, const_cast<const void**>(a), a_type, lda,
                              const_cast<const void**>(b), b_type, ldb, beta, const_cast<void**>(c), c_type,
                              ldc, count, kwrblasComputeType(sums), algorithm);
}

inline hipblasStatus_t hipblasGemmStridedBatchedEx(KERNWRIGHT_PRODUCT, const void* a, hipDataType a_type,
                                                   int lda, hipblasStride a_stride, const void* b,
                                                   hipDataType b_type, int ldb, hipblasStride b_stride,
                                                   const void* beta, void* c, hipDataType c_type, int ldc,
                                                   hipblasStride c_stride, int count, hipDataType sums,
                                                   hipblasGemmAlgo_t algorithm) {
  return hipblasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, a_stride, b, b_type,
                                     ldb, b_stride, beta, c, c_type, ldc, c_stride, count,
                                     kwrblasComputeType(sums), algorithm);
}

#undef KERNWRIGHT_PRODUCT

}  // extern "C++"
#endif
#endif
