// Stands for cuda_bf16.h: HIP's bfloat16, and the functions on it that HIP lacks.
#pragma once

#include "fp16.h"  // CUDA's header includes it too.
// Only after fp16.h, whose types it uses.
#include <hip/hip_bf16.h>

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

template <>
struct HalfTraits<__hip_bfloat16> {
  static KERNWRIGHT_HOST_DEVICE float widen(__hip_bfloat16 value) { return __bfloat162float(value); }
  static KERNWRIGHT_HOST_DEVICE __hip_bfloat16 narrow(float value) { return __float2bfloat16(value); }
};

// A bfloat16 is the top half of a float: dropping the rest rounds toward zero.
KERNWRIGHT_HOST_DEVICE __hip_bfloat16 cut_to_bfloat16(float value, bool away_from_zero) {
  if (value != value) return bit_cast<__hip_bfloat16>(uint16_t{0x7fff});
  const unsigned bits = bit_cast<unsigned>(value);
  const bool step = away_from_zero && (bits & 0xffff) != 0;
  return bit_cast<__hip_bfloat16>(static_cast<uint16_t>((bits >> 16) + step));
}

}  // namespace kwr

#ifndef KERNWRIGHT_TWIN

#define KERNWRIGHT_BF16 KERNWRIGHT_FALLBACK KERNWRIGHT_HOST_DEVICE

KERNWRIGHT_BF16 __hip_bfloat16 __float2bfloat16_rn(float value) { return __float2bfloat16(value); }
KERNWRIGHT_BF16 __hip_bfloat16 __float2bfloat16_rz(float value) { return kwr::cut_to_bfloat16(value, false); }
KERNWRIGHT_BF16 __hip_bfloat16 __float2bfloat16_rd(float value) {
  return kwr::cut_to_bfloat16(value, value < 0);
}
KERNWRIGHT_BF16 __hip_bfloat16 __float2bfloat16_ru(float value) {
  return kwr::cut_to_bfloat16(value, value > 0);
}
KERNWRIGHT_BF16 __hip_bfloat162 make_bfloat162(__hip_bfloat16 x, __hip_bfloat16 y) { return {x, y}; }
KERNWRIGHT_BF16 __hip_bfloat162 __floats2bfloat162_rn(float x, float y) {
  return {__float2bfloat16(x), __float2bfloat16(y)};
}
KERNWRIGHT_BF16 __hip_bfloat162 __float2bfloat162_rn(float value) {
  return __floats2bfloat162_rn(value, value);
}
#undef KERNWRIGHT_BF16

#endif
#endif
