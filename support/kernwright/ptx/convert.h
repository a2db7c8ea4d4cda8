// cvt: between any two of the integer and floating-point types, in every rounding mode.
#pragma once

#include <math.h>

#include "formats.h"
#include "integer.h"

namespace kwptx {
namespace detail {

// In a conversion, .ftz applies only to the side that is an f32.
template <class T, Mods M>
constexpr Mods mods_for = std::is_same_v<T, float> ? M : M & ~ftz;

template <Mods M, class T>
KERNWRIGHT_PTX T round_to_whole(T value) {
  if (has<M, rz>) return ::trunc(value);
  if (has<M, rm>) return ::floor(value);
  return has<M, rp> ? ::ceil(value) : ::rint(value);
}

// Always saturates.
template <class To, Mods M, class From>
KERNWRIGHT_PTX To float_to_integer(From from) {
  if (is_nan(from)) {
    return sizeof(From) == 8 || sizeof(To) == 8 ? static_cast<To>(1ULL << (width<To> - 1)) : To{0};
  }
  const auto whole = round_to_whole<M>(widen(flush<mods_for<From, M>>(from)));
  if (whole <= static_cast<decltype(whole)>(lowest<To>)) return static_cast<To>(lowest<To>);
  if (whole >= static_cast<decltype(whole)>(highest<To>)) return static_cast<To>(highest<To>);
  return static_cast<To>(whole);
}

template <class To, Mods M, class From>
KERNWRIGHT_PTX To integer_to_float(From from) {
  if constexpr (std::is_floating_point_v<To> && rounds_to_nearest<M>) {
    return finish<M>(static_cast<To>(from));
  } else {
    const auto bits = static_cast<uint64_t>(from);
    const bool negative = is_signed<From> && bits >> 63 != 0;
    return finish<M>(round_to<To, M>({negative, negative ? 0 - bits : bits, 0}));
  }
}

// cvt.rna works on the bits, and so can turn a NaN into a number.
template <Mods M>
KERNWRIGHT_PTX tf32 to_tf32_ties_away(float from) {
  constexpr uint32_t step = 1 << Format<tf32>::padding;
  const tf32 rounded{(bits_of(from) + (is_finite(from) ? step / 2 : 0)) & (0 - step)};
  return has<M, satfinite> && !is_finite(rounded) ? tf32{rounded.bits - step} : rounded;
}

// A double's NaN keeps its sign and as much of its payload as fits.
template <class To>
KERNWRIGHT_PTX To narrow_nan(double from) {
  using F = Format<To>;
  const uint64_t payload = magnitude(from) >> (52 - F::fraction_bits) & (F::smallest_normal - 1);
  return with_sign<To>(is_negative(from), F::infinity | F::smallest_normal / 2 | payload);
}

template <class To, Mods M, class From>
KERNWRIGHT_PTX To float_to_float(From from) {
  // On the way to f16, .ftz does nothing.
  const auto value = widen(flush<std::is_same_v<To, f16> ? none : mods_for<From, M>>(from));
  constexpr bool only_moves_bits =
      !has<M, ftz | sat> && std::is_same_v<To, float> && is_any_of<From, float, bf16>;
  if constexpr (has<M, to_whole_number>) {
    return finish<mods_for<To, M>>(narrow<To, rn>(round_to_whole<M>(value)));
  } else if constexpr (has<M, rna>) {
    return to_tf32_ties_away<M>(value);
  } else if constexpr (only_moves_bits) {
    return value;
  } else {
    if constexpr (sizeof(From) == 8 && !has<M, sat>) {
      if (is_nan(from)) return narrow_nan<To>(from);
    }
    return finish<mods_for<To, M>>(narrow<To, M>(value));
  }
}

}  // namespace detail

template <class To, class From, Mods M = none>
KERNWRIGHT_PTX Reg<To> cvt(In<From> a) {
  if constexpr (detail::is_pair<From>) {
    using Half = detail::Lane<To>;
    return To{detail::float_to_float<Half, M>(a.value.low), detail::float_to_float<Half, M>(a.value.high)};
  } else if constexpr (detail::is_float<From> && detail::is_float<To>) {
    return detail::float_to_float<To, M>(a.value);
  } else if constexpr (detail::is_float<From>) {
    return detail::float_to_integer<To, M>(a.value);
  } else if constexpr (detail::is_float<To>) {
    return detail::integer_to_float<To, M>(a.value);
  } else {
    return has<M, sat> ? detail::saturate<To>(a.value) : a.value;
  }
}

// Two floats into one pair. The first becomes the high half.
template <class To, class From, Mods M = none>
KERNWRIGHT_PTX Reg<To> cvt(In<From> high, In<From> low) {
  return cvt<To, Pair<From>, M>(detail::same_bits<uint64_t>(Pair<From>{low, high}));
}

// Saturates two integers and shifts them into `rest` from the right.
template <class To, class From, class Rest = uint32_t>
KERNWRIGHT_PTX Reg<uint32_t> cvt_pack(In<From> high, In<From> low, In<uint32_t> rest = 0) {
  constexpr int bits = detail::width<To>;
  const auto field = [](From value) { return detail::saturate<To>(value) & ((1U << bits) - 1); };
  return (rest << bits | field(high)) << bits | field(low);
}

}  // namespace kwptx
