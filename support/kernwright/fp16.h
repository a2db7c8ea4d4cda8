// Stands for cuda_fp16.h: HIP's half, and the functions on it that HIP lacks.
#pragma once

#include <hip/hip_fp16.h>

#include "half_math.h"

#if defined(KERNWRIGHT_GPU_COMPILER) && !defined(KERNWRIGHT_TWIN)

KERNWRIGHT_FALLBACK KERNWRIGHT_HOST_DEVICE __half __double2half(double value) {
  return kwr::bit_cast<__half>(static_cast<_Float16>(value));
}

#endif
