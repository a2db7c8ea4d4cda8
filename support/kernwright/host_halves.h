// half and bfloat16 for g++. It cannot read HIP's bfloat16, and gets a half from HIP that refuses `h = 0`.
//
// These keep HIP's names and layouts, so both halves of a program link.
#pragma once

#if defined(__cplusplus) && !defined(__clang__) && !defined(__NVCC__)

#include <hip/hip_runtime.h>

extern "C++" {

#include <cmath>
#include <type_traits>

namespace kwr {

// Of a 16-bit float with this many bits of fraction.
template <int Fraction>
struct SmallFloat {
  static constexpr int bias = (1 << (14 - Fraction)) - 1;
  static constexpr int infinity = (2 * bias + 1) << Fraction;

  static unsigned short narrow(double value, double (*round)(double) = std::nearbyint) {
    if (std::isnan(value)) return 0x7fff;
    int bits = infinity;
    if (!std::isinf(value)) {
      const int exponent = std::fabs(value) < std::ldexp(1.0, 1 - bias) ? 1 - bias : std::ilogb(value);
      // The leading one of the steps carries into the exponent.
      const double steps = std::fabs(round(std::ldexp(value, Fraction - exponent)));
      bits = ((exponent + bias - 1) << Fraction) + static_cast<int>(steps);
      const bool rounds_outwards = std::fabs(round(std::copysign(0.75, value))) > 0;
      if (bits >= infinity) bits = rounds_outwards ? infinity : infinity - 1;
    }
    return static_cast<unsigned short>(std::signbit(value) ? bits | 0x8000 : bits);
  }

  static float widen(unsigned short stored) {
    const int bits = stored & 0x7fff;
    const int exponent = bits >> Fraction == 0 ? 1 : bits >> Fraction;
    const float steps = static_cast<float>(bits - ((exponent - 1) << Fraction));
    const float size = bits < infinity    ? std::ldexp(steps, exponent - bias - Fraction)
                       : bits == infinity ? INFINITY
                                          : NAN;
    return stored == bits ? size : -size;
  }
};

}  // namespace kwr

// A template, so that `h * 2.0f` is still a product of floats, and not ambiguous.
#define KERNWRIGHT_OPERATOR(Type, op)                                                     \
  template <class T, class = typename std::enable_if<std::is_same<T, Type>::value>::type> \
  Type operator op(const T& other) const {                                                \
    return float(*this) op float(other);                                                  \
  }                                                                                       \
  Type& operator op## = (Type other) { return *this = float(*this) op float(other); }

#define KERNWRIGHT_ROUNDED(Type, name, Fraction, round) \
  inline Type name(float value) { return Type##_raw{kwr::SmallFloat<Fraction>::narrow(value, round)}; }

#define KERNWRIGHT_SMALL_FLOAT(Type, name, Fraction, pair_members)                          \
  typedef struct {                                                                          \
    unsigned short x;                                                                       \
  } Type##_raw;                                                                             \
  typedef struct {                                                                          \
    unsigned short x, y;                                                                    \
  } Type##2_raw;                                                                            \
  struct Type {                                                                             \
    Type() = default;                                                                       \
    constexpr Type(Type##_raw raw) : __x(raw.x) {}                                          \
    template <class T, class = typename std::enable_if<std::is_arithmetic<T>::value>::type> \
    Type(T value) : __x(kwr::SmallFloat<Fraction>::narrow(static_cast<double>(value))) {}   \
    operator float() const { return kwr::SmallFloat<Fraction>::widen(__x); }                \
    operator Type##_raw() const { return {__x}; }                                           \
    KERNWRIGHT_OPERATOR(Type, +)                                                            \
    KERNWRIGHT_OPERATOR(Type, -)                                                            \
    KERNWRIGHT_OPERATOR(Type, *)                                                            \
    KERNWRIGHT_OPERATOR(Type, /)                                                            \
    unsigned short __x;                                                                     \
  };                                                                                        \
  struct alignas(4) Type##2 {                                                               \
    Type##2() = default;                                                                    \
    Type##2(Type low, Type high) : x(low), y(high) {}                                       \
    Type##2(Type##2_raw raw) : x(Type##_raw{raw.x}), y(Type##_raw{raw.y}) {}                \
    operator Type##2_raw() const { return {x.__x, y.__x}; }                                 \
    pair_members Type x, y;                                                                 \
  };                                                                                        \
  KERNWRIGHT_ROUNDED(Type, __float2##name, Fraction, std::nearbyint)                        \
  KERNWRIGHT_ROUNDED(Type, __float2##name##_rn, Fraction, std::nearbyint)                   \
  KERNWRIGHT_ROUNDED(Type, __float2##name##_rz, Fraction, std::trunc)                       \
  KERNWRIGHT_ROUNDED(Type, __float2##name##_rd, Fraction, std::floor)                       \
  KERNWRIGHT_ROUNDED(Type, __float2##name##_ru, Fraction, std::ceil)                        \
  inline Type __double2##name(double value) { return value; }                               \
  inline Type __int2##name##_rn(int value) { return value; }                                \
  inline float __##name##2float(Type value) { return value; }                               \
  inline Type##2 make_##name##2(Type x, Type y) { return {x, y}; }                          \
  inline Type##2 __float2##name##2_rn(float value) { return {value, value}; }               \
  inline Type##2 __floats2##name##2_rn(float x, float y) { return {x, y}; }                 \
  inline Type##2 __float22##name##2_rn(float2 pair) { return {pair.x, pair.y}; }            \
  inline float2 __##name##22float2(Type##2 pair) { return make_float2(pair.x, pair.y); }    \
  inline float __low2float(Type##2 pair) { return pair.x; }                                 \
  inline float __high2float(Type##2 pair) { return pair.y; }

#ifndef HIP_INCLUDE_HIP_HIP_FP16_H
#define HIP_INCLUDE_HIP_HIP_FP16_H
KERNWRIGHT_SMALL_FLOAT(__half, half, 10, )
typedef __half half;
typedef __half2 half2;
#endif

#define HIP_INCLUDE_HIP_HIP_BF16_H
// HIP's pair has a copy constructor of its own, so calls pass it in memory.
KERNWRIGHT_SMALL_FLOAT(
    __hip_bfloat16, bfloat16, 7,
    __hip_bfloat162(const __hip_bfloat162& other) : __hip_bfloat162(other.x, other.y) {} __hip_bfloat162&
    operator=(const __hip_bfloat162&) = default;)

#undef KERNWRIGHT_SMALL_FLOAT
#undef KERNWRIGHT_ROUNDED
#undef KERNWRIGHT_OPERATOR

}  // extern "C++"
#endif
