// Functions on 16-bit floats whose namesakes in HIP give other results than CUDA's.
//
// There __half2int_rn truncates, __int2half_rz rounds to nearest, __hne is true of a NaN, the *_sat
// functions keep a NaN, and __hgt2 and __hisnan2 of bfloat16 are always true in the upper half.
#pragma once

#include "bf16.h"
#include "conversions.h"

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

// Cuts to a float and marks a loss in the last bit, so that rounding it again is as good as once.
template <class T>
KERNWRIGHT_DEVICE __hip_bfloat16 round_to_bfloat16(T exact, float cut) {
  return __float2bfloat16(bit_cast<float>(bit_cast<unsigned>(cut) | (static_cast<T>(cut) != exact)));
}

template <class T>
KERNWRIGHT_DEVICE T saturate_half(T value) {
  const float wide = to_float(value);
  return from_float<T>(wide > 0 ? (wide < 1 ? wide : 1.0F) : 0.0F);
}

template <class Pair>
KERNWRIGHT_DEVICE Pair truth_pair(bool low, bool high) {
  using T = decltype(Pair::x);
  return Pair(from_float<T>(low), from_float<T>(high));
}

}  // namespace kwr

// An integer goes through a float that is exact, or already rounded the same way.
#define KERNWRIGHT_FROM_INTEGER(name, Integer, via, mode)                        \
  KERNWRIGHT_DEVICE __half kwr_##name##2half_##mode(Integer value) {             \
    return __float2half_##mode(__##via##2float_##mode(value));                   \
  }                                                                              \
  KERNWRIGHT_DEVICE __hip_bfloat16 kwr_##name##2bfloat16_##mode(Integer value) { \
    return __float2bfloat16_##mode(__##via##2float_##mode(value));               \
  }
#define KERNWRIGHT_HALF_INTEGER(name, Integer, via)                                         \
  KERNWRIGHT_TO_INTEGER(kwr_half2##name, Integer, __half, kwr::to_float(value))             \
  KERNWRIGHT_TO_INTEGER(kwr_bfloat162##name, Integer, __hip_bfloat16, kwr::to_float(value)) \
  KERNWRIGHT_FROM_INTEGER(name, Integer, via, rz)                                           \
  KERNWRIGHT_FROM_INTEGER(name, Integer, via, rd)                                           \
  KERNWRIGHT_FROM_INTEGER(name, Integer, via, ru)                                           \
  KERNWRIGHT_DEVICE __hip_bfloat16 kwr_##name##2bfloat16_rn(Integer value) {                \
    return kwr::round_to_bfloat16(value, __##via##2float_rz(value));                        \
  }
KERNWRIGHT_HALF_INTEGER(short, short, int)
KERNWRIGHT_HALF_INTEGER(ushort, unsigned short, uint)
KERNWRIGHT_HALF_INTEGER(int, int, int)
KERNWRIGHT_HALF_INTEGER(uint, unsigned, uint)
KERNWRIGHT_HALF_INTEGER(ll, long long, ll)
KERNWRIGHT_HALF_INTEGER(ull, unsigned long long, ull)
#undef KERNWRIGHT_HALF_INTEGER
#undef KERNWRIGHT_FROM_INTEGER

KERNWRIGHT_TO_INTEGER(kwr_half2char, signed char, __half, kwr::to_float(value))
KERNWRIGHT_TO_INTEGER(kwr_half2uchar, unsigned char, __half, kwr::to_float(value))
KERNWRIGHT_TO_INTEGER(kwr_bfloat162char, signed char, __hip_bfloat16, kwr::to_float(value))
KERNWRIGHT_TO_INTEGER(kwr_bfloat162uchar, unsigned char, __hip_bfloat16, kwr::to_float(value))

#define KERNWRIGHT_SATURATED(name, T, Pair)                                                     \
  KERNWRIGHT_DEVICE T kwr_##name##_sat(T a, T b) { return kwr::saturate_half(__##name(a, b)); } \
  KERNWRIGHT_DEVICE Pair kwr_##name##2_sat(Pair a, Pair b) {                                    \
    return Pair(kwr_##name##_sat(a.x, b.x), kwr_##name##_sat(a.y, b.y));                        \
  }

// Of two zeros, CUDA takes the positive one for the larger.
#define KERNWRIGHT_EXTREME(name, pair_name, both_signs, T, Pair)                                  \
  KERNWRIGHT_HOST_DEVICE T kwr_##name(T a, T b) {                                                 \
    const auto bits = uint16_t(kwr::bit_cast<uint16_t>(a) both_signs kwr::bit_cast<uint16_t>(b)); \
    return kwr::to_float(a) == kwr::to_float(b) ? kwr::bit_cast<T>(bits) : __##name(a, b);        \
  }                                                                                               \
  KERNWRIGHT_HOST_DEVICE Pair kwr_##pair_name(Pair a, Pair b) {                                   \
    return Pair(kwr_##name(a.x, b.x), kwr_##name(a.y, b.y));                                      \
  }

// True of a NaN. HIP's __hbequ2 and its kin are not, and bfloat16 lacks the forms that give a pair.
#define KERNWRIGHT_UNORDERED(name, Pair)                                    \
  KERNWRIGHT_DEVICE bool kwr_hb##name##2(Pair a, Pair b) {                  \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y);                      \
  }                                                                         \
  KERNWRIGHT_DEVICE Pair kwr_h##name##2(Pair a, Pair b) {                   \
    return kwr::truth_pair<Pair>(__h##name(a.x, b.x), __h##name(a.y, b.y)); \
  }

#define KERNWRIGHT_HALF_EXACT(T, Pair)                                                                \
  KERNWRIGHT_EXTREME(hmax, hmax2, &, T, Pair)                                                         \
  KERNWRIGHT_EXTREME(hmin, hmin2, |, T, Pair)                                                         \
  KERNWRIGHT_EXTREME(hmax_nan, hmax2_nan, &, T, Pair)                                                 \
  KERNWRIGHT_EXTREME(hmin_nan, hmin2_nan, |, T, Pair)                                                 \
  KERNWRIGHT_SATURATED(hadd, T, Pair)                                                                 \
  KERNWRIGHT_SATURATED(hsub, T, Pair)                                                                 \
  KERNWRIGHT_SATURATED(hmul, T, Pair)                                                                 \
  KERNWRIGHT_DEVICE T kwr_hfma_sat(T a, T b, T c) { return kwr::saturate_half(__hfma(a, b, c)); }     \
  KERNWRIGHT_DEVICE Pair kwr_hfma2_sat(Pair a, Pair b, Pair c) {                                      \
    return Pair(kwr_hfma_sat(a.x, b.x, c.x), kwr_hfma_sat(a.y, b.y, c.y));                            \
  }                                                                                                   \
  KERNWRIGHT_HOST_DEVICE int kwr_hisinf(T a) {                                                        \
    return (kwr::to_float(a) == INFINITY) - (kwr::to_float(a) == -INFINITY);                          \
  }                                                                                                   \
  KERNWRIGHT_HOST_DEVICE bool kwr_hne(T a, T b) {                                                     \
    return kwr::to_float(a) < kwr::to_float(b) || kwr::to_float(a) > kwr::to_float(b);                \
  }                                                                                                   \
  KERNWRIGHT_DEVICE bool kwr_hbne2(Pair a, Pair b) { return kwr_hne(a.x, b.x) && kwr_hne(a.y, b.y); } \
  KERNWRIGHT_UNORDERED(equ, Pair)                                                                     \
  KERNWRIGHT_UNORDERED(neu, Pair)                                                                     \
  KERNWRIGHT_UNORDERED(ltu, Pair)                                                                     \
  KERNWRIGHT_UNORDERED(leu, Pair)                                                                     \
  KERNWRIGHT_UNORDERED(gtu, Pair)                                                                     \
  KERNWRIGHT_UNORDERED(geu, Pair)                                                                     \
  KERNWRIGHT_DEVICE unsigned kwr_hne2_mask(Pair a, Pair b) {                                          \
    return (kwr_hne(a.x, b.x) ? 0xffffu : 0) | (kwr_hne(a.y, b.y) ? 0xffff0000u : 0);                 \
  }                                                                                                   \
  KERNWRIGHT_DEVICE Pair kwr_hne2(Pair a, Pair b) {                                                   \
    return kwr::truth_pair<Pair>(kwr_hne(a.x, b.x), kwr_hne(a.y, b.y));                               \
  }                                                                                                   \
  KERNWRIGHT_DEVICE Pair kwr_hgt2(Pair a, Pair b) {                                                   \
    return kwr::truth_pair<Pair>(__hgt(a.x, b.x), __hgt(a.y, b.y));                                   \
  }                                                                                                   \
  KERNWRIGHT_DEVICE Pair kwr_hisnan2(Pair a) { return kwr::truth_pair<Pair>(__hisnan(a.x), __hisnan(a.y)); }
KERNWRIGHT_HALF_EXACT(__half, __half2)
KERNWRIGHT_HALF_EXACT(__hip_bfloat16, __hip_bfloat162)
#undef KERNWRIGHT_HALF_EXACT
#undef KERNWRIGHT_UNORDERED
#undef KERNWRIGHT_EXTREME
#undef KERNWRIGHT_SATURATED

#endif
