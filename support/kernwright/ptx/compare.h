// Comparison and selection.
#pragma once

#include "formats.h"

namespace kwptx {
namespace detail {

template <Mods M, class T>
KERNWRIGHT_PTX bool holds(T a, T b) {
  if constexpr (is_float<T>) {
    if (is_nan(a) || is_nan(b)) return has<M, unordered>;
    const auto x = widen(flush<M>(a));
    const auto y = widen(flush<M>(b));
    return (has<M, lt> && x < y) || (has<M, eq> && x == y) || (has<M, gt> && x > y);
  } else {
    return (has<M, lt> && a < b) || (has<M, eq> && a == b) || (has<M, gt> && a > b);
  }
}

template <Mods M>
KERNWRIGHT_PTX bool combine(bool outcome, bool c) {
  if (has<M, and_>) return outcome && c;
  if (has<M, or_>) return outcome || c;
  return has<M, xor_> ? outcome != c : outcome;
}

// What `set` writes: 1.0 as a float, and all ones as an integer.
template <class T>
KERNWRIGHT_PTX T truth_value(bool truth) {
  if constexpr (is_float<T>) {
    return read_as<T>(truth ? Format<T>::one : 0);
  } else {
    return read_as<T>(truth ? -1 : 0);
  }
}

}  // namespace detail

// The second predicate is the opposite outcome or, for a pair, the outcome of the high halves.
template <class T, Mods M>
KERNWRIGHT_PTX Reg<bool, 2> setp(In<T> a, In<T> b, In<bool> c = false) {
  if constexpr (detail::is_pair<T>) {
    return {detail::combine<M>(detail::holds<M>(a.value.low, b.value.low), c),
            detail::combine<M>(detail::holds<M>(a.value.high, b.value.high), c)};
  } else {
    const bool outcome = detail::holds<M>(a.value, b.value);
    return {detail::combine<M>(outcome, c), detail::combine<M>(!outcome, c)};
  }
}

template <class D, class T, Mods M>
KERNWRIGHT_PTX Reg<D> set(In<T> a, In<T> b, In<bool> c = false) {
  const Reg<bool, 2> outcome = setp<T, M>(a, b, c);
  if constexpr (detail::is_pair<T>) {
    using Half = std::conditional_t<detail::is_pair<D>, detail::Lane<D>, uint16_t>;
    return Pair<Half>{detail::truth_value<Half>(outcome.at[0]), detail::truth_value<Half>(outcome.at[1])};
  } else {
    return detail::truth_value<D>(outcome.at[0]);
  }
}

template <class T>
KERNWRIGHT_PTX Reg<T> selp(In<T> a, In<T> b, In<bool> choose_a) {
  return choose_a ? a.value : b.value;
}

template <class T, class C, Mods M = none>
KERNWRIGHT_PTX Reg<T> slct(In<T> a, In<T> b, In<C> c) {
  return detail::holds<M | ge>(c.value, C{0}) ? a.value : b.value;
}

template <class T>
KERNWRIGHT_PTX Reg<bool> testp_finite(In<T> a) {
  return detail::is_finite(a.value);
}

template <class T>
KERNWRIGHT_PTX Reg<bool> testp_infinite(In<T> a) {
  return detail::magnitude(a.value) == detail::Format<T>::infinity;
}

template <class T>
KERNWRIGHT_PTX Reg<bool> testp_number(In<T> a) {
  return !detail::is_nan(a.value);
}

template <class T>
KERNWRIGHT_PTX Reg<bool> testp_notanumber(In<T> a) {
  return detail::is_nan(a.value);
}

template <class T>
KERNWRIGHT_PTX Reg<bool> testp_subnormal(In<T> a) {
  return !detail::is_zero(a.value) && detail::magnitude(a.value) < detail::Format<T>::smallest_normal;
}

// Zero counts as normal.
template <class T>
KERNWRIGHT_PTX Reg<bool> testp_normal(In<T> a) {
  return detail::is_finite(a.value) && !testp_subnormal<T>(a).at[0];
}

}  // namespace kwptx
