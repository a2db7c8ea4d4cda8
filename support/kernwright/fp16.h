// Stands for cuda_fp16.h: HIP's half, and the functions on it that HIP lacks.
#pragma once

#include <hip/hip_fp16.h>

#include "half_math.h"

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

template <>
struct HalfTraits<__half> {
  static KERNWRIGHT_HOST_DEVICE float widen(__half value) { return __half2float(value); }
  static KERNWRIGHT_HOST_DEVICE __half narrow(float value) { return __float2half(value); }
};

}  // namespace kwr

#ifndef KERNWRIGHT_TWIN
KERNWRIGHT_FALLBACK KERNWRIGHT_HOST_DEVICE __half __double2half(double value) {
  return kwr::bit_cast<__half>(static_cast<_Float16>(value));
}
#endif

#endif
