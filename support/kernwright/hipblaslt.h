// hipBLASLt, set up to take the types that cuBLASLt takes.
#pragma once

#include "hipblas.h"
// Only after hipblas.h has chosen the types.
#include <hipblaslt/hipblaslt.h>

#ifdef __NVCC__
#define KWR_MATMUL_DESC_SCALE_TYPE CUBLASLT_MATMUL_DESC_SCALE_TYPE
#else
// hipBLASLt fixes the type of alpha and beta when the descriptor is made. Setting it to float, as
// programs do for every floating-point product but double, changes nothing; the rest is refused.
enum kwrScaleTypeAttribute { KWR_MATMUL_DESC_SCALE_TYPE };

inline hipblasStatus_t hipblasLtMatmulDescSetAttribute(hipblasLtMatmulDesc_t /*descriptor*/,
                                                       kwrScaleTypeAttribute /*attribute*/, const void* type,
                                                       size_t /*bytes*/) {
  const bool is_float = *static_cast<const hipDataType*>(type) == HIP_R_32F;
  return is_float ? HIPBLAS_STATUS_SUCCESS : HIPBLAS_STATUS_NOT_SUPPORTED;
}
#endif

static inline size_t kwrblasLtGetVersion(void) {
  return KERNWRIGHT_CUDA_MAJOR * 10000 + KERNWRIGHT_CUDA_MINOR * 100;
}
