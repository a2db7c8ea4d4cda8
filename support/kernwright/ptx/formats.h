// The floating-point formats of PTX, and rounding into any of them.
//
// AMD's compiler offers only rounding to nearest, and gfx942's 8-bit floats are not NVIDIA's. So a
// value is taken apart into an integer times a power of two, and one function rounds that to any
// format in any mode. The common cases bypass it.
#pragma once

#include "bits.h"

namespace kwptx::detail {

// `Padding` is the number of unused low bits.
template <int ExponentBits, int FractionBits, bool HasInfinity = true, int Padding = 0>
struct Layout {
  static constexpr int fraction_bits = FractionBits;
  static constexpr int padding = Padding;
  static constexpr int min_exponent = 2 - (1 << (ExponentBits - 1));
  static constexpr uint64_t sign = 1ULL << (ExponentBits + FractionBits + Padding);
  static constexpr uint64_t smallest_normal = 1ULL << (FractionBits + Padding);
  static constexpr uint64_t one = sign / 2 - smallest_normal;
  static constexpr uint64_t nan = sign - (1 << Padding);  // The one NaN that NVIDIA's arithmetic produces.
  static constexpr uint64_t largest = HasInfinity ? sign - smallest_normal - (1 << Padding) : nan - 1;
  static constexpr uint64_t infinity = HasInfinity ? sign - smallest_normal : largest;
  static constexpr bool has_infinity = HasInfinity;
};

// clang-format off
template <class T> struct Format;
template <> struct Format<double> : Layout<11, 52> {};
template <> struct Format<float>  : Layout<8, 23> {};
template <> struct Format<tf32>   : Layout<8, 10, true, 13> {};
template <> struct Format<bf16>   : Layout<8, 7> {};
template <> struct Format<f16>    : Layout<5, 10> {};
template <> struct Format<e5m2>   : Layout<5, 2> {};
template <> struct Format<e4m3>   : Layout<4, 3, false> {};
// clang-format on

template <class T>
KERNWRIGHT_PTX Bits<T> magnitude(T value) {
  return bits_of(value) & static_cast<Bits<T>>(Format<T>::sign - 1);
}

template <class T>
KERNWRIGHT_PTX bool is_negative(T value) {
  return (bits_of(value) >> (width<T> - 1)) != 0;
}

template <class T>
KERNWRIGHT_PTX T with_sign(bool negative, uint64_t magnitude_bits) {
  return read_as<T>(negative ? magnitude_bits | Format<T>::sign : magnitude_bits);
}

template <class T>
KERNWRIGHT_PTX bool is_nan(T value) {
  return magnitude(value) > Format<T>::infinity;
}

template <class T>
KERNWRIGHT_PTX bool is_finite(T value) {
  return magnitude(value) <= Format<T>::largest;
}

template <class T>
KERNWRIGHT_PTX bool is_zero(T value) {
  return magnitude(value) == 0;
}

// .ftz
template <Mods M, class T>
KERNWRIGHT_PTX T flush(T value) {
  const bool vanishes = has<M, ftz> && magnitude(value) < Format<T>::smallest_normal;
  return vanishes ? with_sign<T>(is_negative(value), 0) : value;
}

// Define KERNWRIGHT_ANY_NAN if it does not matter which NaN a result is. That saves a test on each.
#ifdef KERNWRIGHT_ANY_NAN
constexpr bool any_nan_will_do = true;
#else
constexpr bool any_nan_will_do = false;
#endif

// What every instruction does to its result last: .ftz, .sat, .relu, and one NaN for all.
template <Mods M, class T>
KERNWRIGHT_PTX T finish(T value) {
  if (is_nan(value)) {
    if (has<M, sat>) return read_as<T>(0);
    return sizeof(T) == 8 || any_nan_will_do ? value : read_as<T>(Format<T>::nan);
  }
  if (has<M, sat | relu> && is_negative(value)) return read_as<T>(0);
  if (has<M, sat> && bits_of(value) > Format<T>::one) return read_as<T>(Format<T>::one);
  return flush<M>(value);
}

// significand * 2^exponent. A producer that must drop bits sets the lowest one in their place,
// which is all that rounding needs to know of them.
struct Exact {
  bool negative;
  uint64_t significand;
  int exponent;
};

// `value` is finite.
template <class T>
KERNWRIGHT_PTX Exact take_apart(T value) {
  using F = Format<T>;
  const int field = static_cast<int>(magnitude(value) >> F::fraction_bits);
  const uint64_t fraction = magnitude(value) & (F::smallest_normal - 1);
  return {is_negative(value), field == 0 ? fraction : fraction | F::smallest_normal,
          (field == 0 ? 0 : field - 1) + F::min_exponent - F::fraction_bits};
}

// value / 2^count, rounded to a whole number.
template <Mods M>
KERNWRIGHT_PTX uint64_t shift_rounding(bool negative, uint64_t value, int count) {
  if (count <= 0) return value << -count;
  const uint64_t kept = shr<uint64_t>(value, count);
  const bool half = (shr<uint64_t>(value, count - 1).at[0] & 1) != 0;
  const bool more = (value & low_ones<uint64_t>(count - 1)) != 0;
  if (has<M, rz>) return kept;
  if (has<M, rm | rp>) return kept + ((half || more) && negative == has<M, rm>);
  return kept + (half && (more || (kept & 1) != 0));
}

template <class T, Mods M>
KERNWRIGHT_PTX T round_to(Exact value) {
  using F = Format<T>;
  if (value.significand == 0) return with_sign<T>(value.negative, 0);
  const int leading = 63 - leading_zeros(value.significand) + value.exponent;
  const int exponent = leading > F::min_exponent ? leading : F::min_exponent;
  const uint64_t digits =
      shift_rounding<M>(value.negative, value.significand, exponent - F::fraction_bits - value.exponent);
  // The leading digit, and a carry out of it, add into the exponent field.
  const uint64_t field = static_cast<uint64_t>(exponent - F::min_exponent) << F::fraction_bits;
  const uint64_t bits = (field + digits) << F::padding;
  if (bits <= F::largest) return with_sign<T>(value.negative, bits);
  const bool stops_short = has<M, rz | satfinite> || (value.negative ? has<M, rp> : has<M, rm>);
  return with_sign<T>(value.negative, stops_short ? F::largest : F::infinity);
}

template <Mods M>
constexpr bool rounds_to_nearest = !has<M, rz | rm | rp>;

template <class To, Mods M, class From>
KERNWRIGHT_PTX To convert_in_software(From value) {
  using F = Format<To>;
  if (is_nan(value)) return read_as<To>(F::nan);
  if (is_finite(value)) return round_to<To, M>(take_apart(value));
  return with_sign<To>(is_negative(value), has<M, satfinite> ? F::largest : F::infinity);
}

// The value as a float, or as itself if it is a double. Always exact.
template <class T>
KERNWRIGHT_PTX std::conditional_t<sizeof(T) == 8, double, float> widen(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, bf16>) {
    return same_bits<float>(uint32_t{value.bits} << 16);
  } else if constexpr (std::is_same_v<T, e5m2>) {
    return widen(read_as<f16>(value.bits << 8));
  } else if constexpr (std::is_same_v<T, e4m3>) {
    // Read as an f16, the same fields stand for a value 256 times smaller.
    const f16 scaled = with_sign<f16>(is_negative(value), magnitude(value) << 7);
    return is_nan(value) ? read_as<float>(Format<float>::nan) : widen(scaled) * 256;
  } else {
#if defined(__HIP_DEVICE_COMPILE__)
    return static_cast<float>(same_bits<_Float16>(value));
#else
    return convert_in_software<float, rn>(value);
#endif
  }
}

// Rounds a float or a double to the format To.
template <class To, Mods M, class From>
KERNWRIGHT_PTX To narrow(From value) {
  constexpr bool plain = rounds_to_nearest<M> && !has<M, satfinite>;
  constexpr bool from_float = std::is_same_v<From, float>;
  if constexpr (std::is_floating_point_v<To> && (plain || sizeof(To) >= sizeof(From))) {
    return static_cast<To>(value);
  } else if constexpr (plain && from_float && std::is_same_v<To, bf16>) {
    const uint32_t bits = bits_of(value);
    return read_as<bf16>(is_nan(value) ? Format<bf16>::nan : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#if defined(__HIP_DEVICE_COMPILE__)
  } else if constexpr (plain && from_float && std::is_same_v<To, f16>) {
    return same_bits<f16>(static_cast<_Float16>(value));
#endif
  } else {
    return convert_in_software<To, M>(value);
  }
}

}  // namespace kwptx::detail
