// Integer arithmetic. Everything wraps, and nothing is undefined.
#pragma once

#include "registers.h"

namespace kwptx {
namespace detail {

template <class T>
using Wide = std::conditional_t<is_signed<T>, std::make_signed_t<Word<2 * sizeof(T)>>, Word<2 * sizeof(T)>>;

// The type to compute in: C++ would promote a narrower one to int, which may not overflow.
template <class T>
using Wrapping = std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>;

template <class T>
constexpr uint64_t highest = ~0ULL >> (64 - width<T> + is_signed<T>);
template <class T>
constexpr int64_t lowest = is_signed<T> ? -static_cast<int64_t>(highest<T>) - 1 : 0;

// The nearest value to `value` that the type T can hold.
template <class T, class From>
KERNWRIGHT_PTX From saturate(From value) {
  if constexpr (is_signed<From>) {
    if (value < 0) return value < lowest<T> ? static_cast<From>(lowest<T>) : value;
  }
  return static_cast<uint64_t>(value) > highest<T> ? static_cast<From>(highest<T>) : value;
}

template <class T>
KERNWRIGHT_PTX T high_product(T a, T b) {
  if constexpr (sizeof(T) == 8) {
    using Product = std::conditional_t<is_signed<T>, __int128_t, b128>;
    return static_cast<T>(static_cast<Product>(a) * b >> 64);
  } else {
    return static_cast<T>(static_cast<Wide<T>>(a) * b >> width<T>);
  }
}

// Field number `index` of a word that is packed with values of type T.
template <class T>
KERNWRIGHT_PTX int32_t packed_field(uint32_t word, int index) {
  const uint32_t top = word << (32 - width<T> * (index + 1));
  return is_signed<T> ? static_cast<int32_t>(top) >> (32 - width<T>) : top >> (32 - width<T>);
}

template <class T>
KERNWRIGHT_PTX int64_t product24(T a, T b) {
  return static_cast<int64_t>(packed_field<Field<24, is_signed<T>>>(a, 0)) *
         packed_field<Field<24, is_signed<T>>>(b, 0);
}

}  // namespace detail

template <class T, Mods M = none>
KERNWRIGHT_PTX IntegerReg<T> add(In<T> a, In<T> b) {
  if constexpr (has<M, sat>) {
#if defined(__HIP_DEVICE_COMPILE__)
    return __builtin_elementwise_add_sat(a.value, b.value);
#else
    return detail::saturate<T>(int64_t{a.value} + b.value);
#endif
  } else {
    using L = detail::Lane<T>;
    const auto sum = [](L x, L y) { return static_cast<L>(static_cast<detail::Wrapping<L>>(x) + y); };
    return detail::each_lane(sum, a.value, b.value);
  }
}

template <class T, Mods M = none>
KERNWRIGHT_PTX IntegerReg<T> sub(In<T> a, In<T> b) {
  if constexpr (has<M, sat>) {
    return detail::saturate<T>(int64_t{a.value} - b.value);
  } else {
    return static_cast<detail::Wrapping<T>>(a.value) - b.value;
  }
}

template <class T>
KERNWRIGHT_PTX Reg<T> mul_lo(In<T> a, In<T> b) {
  return static_cast<detail::Wrapping<T>>(a.value) * b.value;
}

template <class T>
KERNWRIGHT_PTX Reg<T> mul_hi(In<T> a, In<T> b) {
  return detail::high_product<T>(a, b);
}

template <class T>
KERNWRIGHT_PTX Reg<detail::Wide<T>> mul_wide(In<T> a, In<T> b) {
  return static_cast<detail::Wide<T>>(a.value) * b.value;
}

template <class T>
KERNWRIGHT_PTX Reg<T> mad_lo(In<T> a, In<T> b, In<T> c) {
  return add<T>(mul_lo<T>(a, b).at[0], c);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> mad_hi(In<T> a, In<T> b, In<T> c) {
  return add<T, M>(detail::high_product<T>(a, b), c);
}

template <class T>
KERNWRIGHT_PTX Reg<detail::Wide<T>> mad_wide(In<T> a, In<T> b, In<detail::Wide<T>> c) {
  return add<detail::Wide<T>>(mul_wide<T>(a, b).at[0], c);
}

template <class T>
KERNWRIGHT_PTX Reg<T> mul24_lo(In<T> a, In<T> b) {
  return detail::product24<T>(a, b);
}

// Bits 47 to 16 of the product.
template <class T>
KERNWRIGHT_PTX Reg<T> mul24_hi(In<T> a, In<T> b) {
  return detail::product24<T>(a, b) >> 16;
}

template <class T>
KERNWRIGHT_PTX Reg<T> mad24_lo(In<T> a, In<T> b, In<T> c) {
  return add<T>(mul24_lo<T>(a, b).at[0], c);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> mad24_hi(In<T> a, In<T> b, In<T> c) {
  return add<T, M>(mul24_hi<T>(a, b).at[0], c);
}

// |a - b| + c
template <class T>
KERNWRIGHT_PTX Reg<T> sad(In<T> a, In<T> b, In<T> c) {
  return add<T>((a < b ? sub<T>(b, a) : sub<T>(a, b)).at[0], c);
}

template <class T>
KERNWRIGHT_PTX IntegerReg<T> neg(In<T> a) {
  return sub<T>(0, a);
}

template <class T>
KERNWRIGHT_PTX IntegerReg<T>(abs)(In<T> a) {
  return a < 0 ? neg<T>(a).at[0] : a.value;
}

// PTX leaves division by zero open. The hardware sets every bit, and so does this.
template <class T>
KERNWRIGHT_PTX IntegerReg<T> div(In<T> a, In<T> b) {
  if (b == 0) return -1;
  if (detail::is_signed<T> && b == static_cast<T>(-1)) return sub<T>(0, a);
  return a / b;
}

template <class T>
KERNWRIGHT_PTX Reg<T> rem(In<T> a, In<T> b) {
  if (b == 0) return -1;
  if (detail::is_signed<T> && b == static_cast<T>(-1)) return 0;
  return a % b;
}

// The brackets round min, max and abs keep a project's macros of those names away.
template <class T, Mods M = none>
KERNWRIGHT_PTX IntegerReg<T>(min)(In<T> a, In<T> b) {
  using L = detail::Lane<T>;
  const auto smaller = [](L x, L y) {
    const L result = x < y ? x : y;
    return has<M, relu> && !(result > 0) ? L{0} : result;
  };
  return detail::each_lane(smaller, a.value, b.value);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX IntegerReg<T>(max)(In<T> a, In<T> b) {
  using L = detail::Lane<T>;
  const auto larger = [](L x, L y) {
    const L result = x > y ? x : y;
    return has<M, relu> && !(result > 0) ? L{0} : result;
  };
  return detail::each_lane(larger, a.value, b.value);
}

namespace detail {

// c plus the dot product of the fields of a with as many bytes of b, from `first_byte` on.
template <class A, class B, int Count>
KERNWRIGHT_PTX uint32_t dot_with_bytes(uint32_t a, uint32_t b, int first_byte, uint32_t c) {
  for (int i = 0; i < Count; ++i) {
    c += packed_field<Field<32 / Count, is_signed<A>>>(a, i) *
         packed_field<Field<8, is_signed<B>>>(b, first_byte + i);
  }
  return c;
}

}  // namespace detail

template <class A, class B>
KERNWRIGHT_PTX Reg<uint32_t> dp4a(In<A> a, In<B> b, In<uint32_t> c) {
#if defined(__HIP_DEVICE_COMPILE__)
  return kwr::dot_bytes<detail::is_signed<A>, detail::is_signed<B>>(a.value, b.value, c);
#else
  return detail::dot_with_bytes<A, B, 4>(a.value, b.value, 0, c);
#endif
}

template <class A, class B>
KERNWRIGHT_PTX Reg<uint32_t> dp2a_lo(In<A> a, In<B> b, In<uint32_t> c) {
  return detail::dot_with_bytes<A, B, 2>(a.value, b.value, 0, c);
}

template <class A, class B>
KERNWRIGHT_PTX Reg<uint32_t> dp2a_hi(In<A> a, In<B> b, In<uint32_t> c) {
  return detail::dot_with_bytes<A, B, 2>(a.value, b.value, 2, c);
}

}  // namespace kwptx
