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
#include "bf16.h"
#include "fp16.h"
#endif

#include <hip/hip_complex.h>
#include <hip/hip_runtime.h>
#include <hipblas/hipblas.h>
