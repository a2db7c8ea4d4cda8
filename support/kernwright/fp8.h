// Stands for cuda_fp8.h, with NVIDIA's bit patterns.
//
// The fp8 of gfx942 has another exponent bias and no negative zero, so with HIP's types the same
// byte would be half the value. These convert in software and mean the same on every target.
#pragma once

#include "bf16.h"
#include "casts.h"

#ifdef KERNWRIGHT_GPU_COMPILER

using kwr_fp8_storage_t = unsigned char;
using kwr_fp8x2_storage_t = unsigned short;
using kwr_fp8x4_storage_t = unsigned;
enum kwr_fp8_interpretation_t { KWR_E4M3, KWR_E5M2 };
enum kwr_saturation_t { KWR_NOSAT, KWR_SATFINITE };

namespace kwr {

struct Fp8Format {
  int fraction_bits;
  int bias;
  unsigned largest;   // The code of the largest finite value.
  unsigned overflow;  // Infinity, or NaN for the format that has none.
};

KERNWRIGHT_HOST_DEVICE Fp8Format fp8_format(kwr_fp8_interpretation_t kind) {
  return kind == KWR_E4M3 ? Fp8Format{3, 7, 0x7e, 0x7f} : Fp8Format{2, 15, 0x7b, 0x7c};
}

// Rounds to nearest, ties to even. Real is float or double.
template <class Real>
KERNWRIGHT_HOST_DEVICE unsigned char to_fp8(Real value, kwr_saturation_t saturation,
                                            kwr_fp8_interpretation_t kind) {
  const Fp8Format format = fp8_format(kind);
  if (value != value) return 0x7f;
  const unsigned sign = bit_cast<unsigned>(static_cast<float>(value)) >> 24 & 0x80;
  const Real magnitude = fmin(fabs(value), Real(1 << 20));
  int exponent = 0;
  frexp(fmax(magnitude, ldexp(Real(1), 1 - format.bias)), &exponent);
  // The magnitude in units of its last place. A carry out of the fraction raises the exponent.
  const Real units = rint(ldexp(magnitude, format.fraction_bits + 1 - exponent));
  unsigned code = ((exponent + format.bias - 2) << format.fraction_bits) + static_cast<int>(units);
  if (code > format.largest) code = saturation == KWR_SATFINITE ? format.largest : format.overflow;
  return static_cast<unsigned char>(sign | code);
}

// Every fp8 value is a half.
KERNWRIGHT_HOST_DEVICE __half from_fp8(unsigned code, kwr_fp8_interpretation_t kind) {
  const unsigned magnitude = code & 0x7f;
  if (magnitude > (kind == KWR_E4M3 ? 0x7eu : 0x7cu)) return bit_cast<__half>(uint16_t{0x7fff});
  if (kind == KWR_E5M2) return bit_cast<__half>(static_cast<uint16_t>(code << 8));
  const bool is_subnormal = magnitude < 8;
  const int units = is_subnormal ? magnitude : 8 + magnitude % 8;
  const float value = ldexpf(static_cast<float>(units), (is_subnormal ? 1 : int(magnitude / 8)) - 10);
  return __float2half(code & 0x80 ? -value : value);
}

template <kwr_fp8_interpretation_t Kind>
struct Fp8 {
  kwr_fp8_storage_t __x;

  Fp8() = default;
  KERNWRIGHT_HOST_DEVICE explicit Fp8(double value) : __x(to_fp8(value, KWR_SATFINITE, Kind)) {}
  template <class T, class = std::enable_if_t<std::is_convertible<T, float>::value>>
  KERNWRIGHT_HOST_DEVICE explicit Fp8(T value)
      : __x(to_fp8(static_cast<float>(value), KWR_SATFINITE, Kind)) {}

  KERNWRIGHT_HOST_DEVICE explicit operator __half() const { return from_fp8(__x, Kind); }
  KERNWRIGHT_HOST_DEVICE explicit operator __hip_bfloat16() const {
    return __float2bfloat16(static_cast<float>(*this));
  }
  KERNWRIGHT_HOST_DEVICE explicit operator float() const { return __half2float(from_fp8(__x, Kind)); }
  KERNWRIGHT_HOST_DEVICE explicit operator double() const { return static_cast<float>(*this); }
  KERNWRIGHT_HOST_DEVICE explicit operator bool() const { return (__x & 0x7f) != 0; }
  template <class Integer, class = std::enable_if_t<std::is_integral<Integer>::value>>
  KERNWRIGHT_HOST_DEVICE explicit operator Integer() const {
    return SaturatedHalf{static_cast<float>(*this)};
  }
};

template <kwr_fp8_interpretation_t Kind>
struct Fp8x2 {
  kwr_fp8x2_storage_t __x;

  Fp8x2() = default;
  // From a float2, a double2, a __half2 or a pair of bfloat16.
  template <class Pair, class = decltype(Pair::y)>
  KERNWRIGHT_HOST_DEVICE explicit Fp8x2(const Pair& pair)
      : __x(Fp8<Kind>(pair.x).__x | Fp8<Kind>(pair.y).__x << 8) {}

  KERNWRIGHT_HOST_DEVICE explicit operator __half2() const {
    return __half2(from_fp8(__x & 0xff, Kind), from_fp8(__x >> 8, Kind));
  }
  KERNWRIGHT_HOST_DEVICE explicit operator float2() const { return __half22float2(this->operator __half2()); }
};

template <kwr_fp8_interpretation_t Kind>
struct Fp8x4 {
  kwr_fp8x4_storage_t __x;

  Fp8x4() = default;
  template <class Pair>
  KERNWRIGHT_HOST_DEVICE explicit Fp8x4(const Pair& low, const Pair& high)
      : __x(Fp8x2<Kind>(low).__x | unsigned{Fp8x2<Kind>(high).__x} << 16) {}
  KERNWRIGHT_HOST_DEVICE explicit Fp8x4(float4 value)
      : Fp8x4(make_float2(value.x, value.y), make_float2(value.z, value.w)) {}

  KERNWRIGHT_HOST_DEVICE explicit operator float4() const {
    return make_float4(part(0), part(1), part(2), part(3));
  }

 private:
  KERNWRIGHT_HOST_DEVICE float part(int index) const {
    return __half2float(from_fp8(__x >> 8 * index & 0xff, Kind));
  }
};

}  // namespace kwr

using kwr_fp8_e4m3 = kwr::Fp8<KWR_E4M3>;
using kwr_fp8_e5m2 = kwr::Fp8<KWR_E5M2>;
using kwr_fp8x2_e4m3 = kwr::Fp8x2<KWR_E4M3>;
using kwr_fp8x2_e5m2 = kwr::Fp8x2<KWR_E5M2>;
using kwr_fp8x4_e4m3 = kwr::Fp8x4<KWR_E4M3>;
using kwr_fp8x4_e5m2 = kwr::Fp8x4<KWR_E5M2>;

#define KERNWRIGHT_TO_FP8(name, T, widened, pair_name, Pair, Wrapped)                                    \
  KERNWRIGHT_HOST_DEVICE kwr_fp8_storage_t kwr_cvt_##name##_to_fp8(T value, kwr_saturation_t saturation, \
                                                                   kwr_fp8_interpretation_t kind) {      \
    return kwr::to_fp8(widened, saturation, kind);                                                       \
  }                                                                                                      \
  KERNWRIGHT_HOST_DEVICE kwr_fp8x2_storage_t kwr_cvt_##pair_name##_to_fp8x2(                             \
      Pair values, kwr_saturation_t saturation, kwr_fp8_interpretation_t kind) {                         \
    const Wrapped pair(values);                                                                          \
    return kwr_cvt_##name##_to_fp8(pair.x, saturation, kind) |                                           \
           kwr_cvt_##name##_to_fp8(pair.y, saturation, kind) << 8;                                       \
  }
KERNWRIGHT_TO_FP8(float, float, value, float2, float2, float2)
KERNWRIGHT_TO_FP8(double, double, value, double2, double2, double2)
KERNWRIGHT_TO_FP8(halfraw, __half_raw, __half2float(__half(value)), halfraw2, __half2_raw, __half2)
KERNWRIGHT_TO_FP8(bfloat16raw, __hip_bfloat16_raw, __bfloat162float(__hip_bfloat16(value)), bfloat16raw2,
                  __hip_bfloat162_raw, __hip_bfloat162)
#undef KERNWRIGHT_TO_FP8

KERNWRIGHT_HOST_DEVICE __half_raw kwr_cvt_fp8_to_halfraw(kwr_fp8_storage_t code,
                                                         kwr_fp8_interpretation_t kind) {
  return kwr::from_fp8(code, kind);
}
KERNWRIGHT_HOST_DEVICE __half2_raw kwr_cvt_fp8x2_to_halfraw2(kwr_fp8x2_storage_t codes,
                                                             kwr_fp8_interpretation_t kind) {
  return __half2(kwr::from_fp8(codes & 0xff, kind), kwr::from_fp8(codes >> 8, kind));
}

#endif
