// Arithmetic that is rounded once, in any mode: the .rz, .rm and .rp forms, and fma on 16-bit floats.
// Each function finds the exact result, or enough of it, and leaves the rest to round_to().
#pragma once

#include <math.h>

#include "formats.h"

namespace kwptx::detail {

// The same value with the top bit of its significand at bit 52, as in a normal double.
template <class T>
KERNWRIGHT_PTX Exact normalised(T value) {
  const Exact parts = take_apart(value);
  const int shift = leading_zeros(parts.significand) - 11;
  return {parts.negative, parts.significand << shift, parts.exponent - shift};
}

template <class U>
KERNWRIGHT_PTX U shift_keeping_trace(U value, int count) {
  if (count >= width<U>) return value != 0;
  const U kept = value >> count;
  return kept | (kept << count != value);
}

// a * b + c
template <class T, Mods M>
KERNWRIGHT_PTX T exact_fma(T a, T b, T c) {
  if (!is_finite(a) || !is_finite(b)) return narrow<T, rn>(widen(a) * widen(b) + widen(c));
  if (!is_finite(c)) return c;
  const bool product_negative = is_negative(a) != is_negative(b);
  // Opposite terms that cancel give +0, except when rounding down.
  const T cancelled = with_sign<T>(has<M, rm>, 0);
  if (is_zero(a) || is_zero(b)) return is_zero(c) && product_negative != is_negative(c) ? cancelled : c;

  // Both terms go into one wide integer, with their top bits three or four below its own.
  using Sum = std::conditional_t<sizeof(T) == 8, b128, uint64_t>;
  constexpr int unused = 52 - Format<T>::fraction_bits;
  constexpr int product_shift = width<Sum> - 4 - 2 * Format<T>::fraction_bits;
  constexpr int addend_shift = width<Sum> - 4 - Format<T>::fraction_bits;
  const Exact x = normalised(a);
  const Exact y = normalised(b);
  const Exact z = normalised(c);
  Sum product = static_cast<Sum>(x.significand >> unused) * (y.significand >> unused) << product_shift;
  Sum addend = static_cast<Sum>(z.significand >> unused) << addend_shift;
  const int product_exponent = x.exponent + y.exponent + 2 * unused - product_shift;
  const int addend_exponent = is_zero(c) ? product_exponent : z.exponent + unused - addend_shift;
  const int exponent = product_exponent > addend_exponent ? product_exponent : addend_exponent;
  product = shift_keeping_trace(product, exponent - product_exponent);
  addend = shift_keeping_trace(addend, exponent - addend_exponent);

  const Sum difference = product > addend ? product - addend : addend - product;
  const Sum sum = product_negative == z.negative ? product + addend : difference;
  if (sum == 0) return cancelled;
  const int excess = 64 - leading_zeros(static_cast<uint64_t>(sum >> 32 >> 32));
  return round_to<T, M>({product > addend ? product_negative : z.negative,
                         static_cast<uint64_t>(shift_keeping_trace(sum, excess)), exponent + excess});
}

// `nearest` * 2^scale is a result that was rounded to nearest, and `remainder` has the sign of what
// that left out. Moving a little that way gives a value that rounds as the true one does.
template <class T, Mods M>
KERNWRIGHT_PTX T round_again(bool negative, double nearest, double remainder, int scale) {
  const Exact parts = take_apart(nearest);
  const uint64_t nudged = (parts.significand << 8) + (remainder > 0) - (remainder < 0);
  return round_to<T, M>({negative, nudged, parts.exponent - 8 + scale});
}

template <class T, Mods M>
KERNWRIGHT_PTX T exact_quotient(T a, T b) {
  if (!is_finite(a) || !is_finite(b) || is_zero(a) || is_zero(b)) return a / b;
  const Exact x = normalised(a);
  const Exact y = normalised(b);
  const auto dividend = static_cast<double>(x.significand);
  const auto divisor = static_cast<double>(y.significand);
  const double quotient = dividend / divisor;
  return round_again<T, M>(x.negative != y.negative, quotient, ::fma(-quotient, divisor, dividend),
                           x.exponent - y.exponent);
}

template <class T, Mods M>
KERNWRIGHT_PTX T exact_root(T a) {
  if (!is_finite(a) || is_zero(a) || is_negative(a)) return ::sqrt(a);
  const Exact x = normalised(a);
  const int odd = x.exponent & 1;
  const auto square = static_cast<double>(x.significand << odd);
  const double root = ::sqrt(square);
  return round_again<T, M>(false, root, ::fma(-root, root, square), (x.exponent - odd) / 2);
}

}  // namespace kwptx::detail
