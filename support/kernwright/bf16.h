// Stands for cuda_bf16.h: HIP's bfloat16, and the functions on it that HIP lacks.
#pragma once

#include "fp16.h"  // CUDA's header includes it too.
// Only after fp16.h, whose types it uses.
#include <hip/hip_bf16.h>

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

template <>
struct HalfTraits<__hip_bfloat16> {
  // LLVM takes it that a cast makes a NaN quiet, which AMD's does not. fmaxf would then pass that NaN on.
  static KERNWRIGHT_HOST_DEVICE float widen(__hip_bfloat16 value) {
    return bit_cast<float>(unsigned{bit_cast<uint16_t>(value)} << 16);
  }
  static KERNWRIGHT_HOST_DEVICE __hip_bfloat16 narrow(float value) { return __float2bfloat16(value); }
};

// A bfloat16 is the top half of a float: dropping the rest rounds toward zero.
KERNWRIGHT_HOST_DEVICE __hip_bfloat16 cut_to_bfloat16(float value, bool away_from_zero) {
  if (value != value) return bit_cast<__hip_bfloat16>(uint16_t{0x7fff});
  const unsigned bits = bit_cast<unsigned>(value);
  const bool step = away_from_zero && (bits & 0xffff) != 0;
  return bit_cast<__hip_bfloat16>(static_cast<uint16_t>((bits >> 16) + step));
}

// Of three bfloat16 values, with one rounding. HIP rounds to a float first, and so can make a tie of a sum
// that is none. That happens only when the product is far the larger, and then `lost` is what the float
// dropped.
KERNWRIGHT_DEVICE uint16_t fma_to_bfloat16(float a, float b, float c) {
  const float sum = fmaf(a, b, c);
  const float lost = fmaf(a, b, -sum) + c;
  const unsigned bits = bit_cast<unsigned>(sum);
  const unsigned tie_goes_up = lost == 0 ? bits >> 16 & 1 : ~(bits ^ bit_cast<unsigned>(lost)) >> 31;
  return sum != sum ? 0x7fff : (bits + 0x7fff + tie_goes_up) >> 16;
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

// These take the place of HIP's.
#define KERNWRIGHT_BF16 KERNWRIGHT_PREFER KERNWRIGHT_HOST_DEVICE

KERNWRIGHT_BF16 float __bfloat162float(__hip_bfloat16 value) { return kwr::to_float(value); }
KERNWRIGHT_BF16 float __low2float(__hip_bfloat162 pair) { return kwr::to_float(pair.x); }
KERNWRIGHT_BF16 float __high2float(__hip_bfloat162 pair) { return kwr::to_float(pair.y); }
KERNWRIGHT_BF16 float2 __bfloat1622float2(__hip_bfloat162 pair) {
  return {kwr::to_float(pair.x), kwr::to_float(pair.y)};
}
#undef KERNWRIGHT_BF16

KERNWRIGHT_PREFER KERNWRIGHT_DEVICE __hip_bfloat16 __hfma(__hip_bfloat16 a, __hip_bfloat16 b,
                                                          __hip_bfloat16 c) {
  return kwr::bit_cast<__hip_bfloat16>(
      kwr::fma_to_bfloat16(kwr::to_float(a), kwr::to_float(b), kwr::to_float(c)));
}
KERNWRIGHT_PREFER KERNWRIGHT_DEVICE __hip_bfloat162 __hfma2(__hip_bfloat162 a, __hip_bfloat162 b,
                                                            __hip_bfloat162 c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

// HIP's compare the lower half of one pair with both halves of the other.
#if !defined(__CUDA_NO_BFLOAT162_OPERATORS__)
KERNWRIGHT_PAIR_COMPARISON(__hip_bfloat162, !=)
KERNWRIGHT_PAIR_COMPARISON(__hip_bfloat162, <)
KERNWRIGHT_PAIR_COMPARISON(__hip_bfloat162, >)
KERNWRIGHT_PAIR_COMPARISON(__hip_bfloat162, <=)
KERNWRIGHT_PAIR_COMPARISON(__hip_bfloat162, >=)
#endif

#endif
#endif
