// Floating-point arithmetic on f32, f64, f16, bf16 and the packed pairs.
#pragma once

#include <math.h>

#include "rounding.h"

namespace kwptx {
namespace detail {

// Applies `operation` to each lane, with the modifiers' work on the operands and on the result.
template <Mods M, class Operation, class T, class... Rest>
KERNWRIGHT_PTX T apply(Operation operation, In<T> first, Rest... rest) {
  const auto on_lane = [&](auto... lanes) { return finish<M>(operation(flush<M>(lanes)...)); };
  return each_lane(on_lane, first.value, rest.value...);
}

// The same for products and quotients. With .ftz, one that is just too small to be normal is flushed,
// though gradual underflow would have rounded it up. Twice the result shows whether that happened.
template <Mods M, class Operation, class T, class... Rest>
KERNWRIGHT_PTX T apply_product(Operation operation, In<T> first, In<T> second, Rest... addend) {
  const auto checked = [&](auto a, auto b, auto... c) {
    using L = decltype(a);
    const L result = operation(a, b, c...);
    if (!has<M, ftz> || __builtin_expect(magnitude(result) != Format<L>::smallest_normal, true))
      return result;
    const auto twice = [](L x) { return narrow<L, rn>(2 * widen(x)); };
    const bool was_tiny = magnitude(operation(twice(a), b, twice(c)...)) < 2 * Format<L>::smallest_normal;
    return was_tiny ? with_sign<L>(is_negative(result), 0) : result;
  };
  return apply<M>(checked, first, second, addend...);
}

// The approximate f64 instructions with .ftz read only the upper half of their operand.
template <Mods M, class T>
KERNWRIGHT_PTX T as_read(T a) {
  if constexpr (sizeof(T) == 8 && has<M, ftz>) return read_as<T>(bits_of(a) >> 32 << 32);
  return a;
}

// A product that the compiler cannot fuse into a later sum.
template <class T>
KERNWRIGHT_PTX T rounded_product(T a, T b) {
#if defined(__CUDA_ARCH__)
  return sizeof(T) == 4 ? __fmul_rn(a, b) : __dmul_rn(a, b);
#else
#if defined(__clang__) && !defined(__NVCC__)
#pragma clang fp contract(off)
#endif
  return a * b;
#endif
}

// A sum that the compiler cannot fuse with an earlier product.
template <class T>
KERNWRIGHT_PTX T rounded_sum(T a, T b) {
#if defined(__CUDA_ARCH__)
  return sizeof(T) == 4 ? __fadd_rn(a, b) : __dadd_rn(a, b);
#else
#if defined(__clang__) && !defined(__NVCC__)
#pragma clang fp contract(off)
#endif
  return a + b;
#endif
}

template <class T>
KERNWRIGHT_PTX T negated(T value) {
  return with_sign<T>(!is_negative(value), magnitude(value));
}

// A float has more than twice the digits of an f16 or a bf16, so rounding to it first does no harm.
template <Mods M, class T>
KERNWRIGHT_PTX T sum(T a, T b) {
  if constexpr (rounds_to_nearest<M>) {
    return narrow<T, rn>(has<M, rn> ? rounded_sum(widen(a), widen(b)) : widen(a) + widen(b));
  } else {
    return exact_fma<T, M>(a, T{1}, b);
  }
}

template <Mods M, class T>
KERNWRIGHT_PTX T fused(T a, T b, T c) {
  if constexpr (rounds_to_nearest<M> && std::is_floating_point_v<T>) {
    return ::fma(a, b, c);
#if defined(__HIP_DEVICE_COMPILE__)
  } else if constexpr (std::is_same_v<T, f16>) {
    return same_bits<f16>(
        __builtin_fmaf16(same_bits<_Float16>(a), same_bits<_Float16>(b), same_bits<_Float16>(c)));
#endif
  } else {
    return exact_fma<T, M>(a, b, c);
  }
}

// Orders floats as integers, with -0 below +0.
template <class T>
KERNWRIGHT_PTX auto rank(T value) {
  const auto size = static_cast<std::make_signed_t<Bits<T>>>(magnitude(value));
  return is_negative(value) ? ~size : +size;
}

template <bool Larger, Mods M, class T>
KERNWRIGHT_PTX T extreme(T a, T b) {
  if constexpr (has<M, xorsign>) {
    const T size = extreme<Larger, M & ~xorsign>(read_as<T>(magnitude(a)), read_as<T>(magnitude(b)));
    return with_sign<T>(is_negative(a) != is_negative(b), bits_of(size));
  }
  if (is_nan(a)) return has<M, NaN> ? a : b;
  if (is_nan(b)) return has<M, NaN> ? b : a;
  return (rank(a) > rank(b)) == Larger ? a : b;
}

}  // namespace detail

template <class T, Mods M = none>
KERNWRIGHT_PTX FloatReg<T> add(In<T> a, In<T> b) {
  return detail::apply<M>([](auto x, auto y) { return detail::sum<M>(x, y); }, a, b);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX FloatReg<T> sub(In<T> a, In<T> b) {
  return detail::apply<M>([](auto x, auto y) { return detail::sum<M>(x, detail::negated(y)); }, a, b);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> mul(In<T> a, In<T> b) {
  using L = detail::Lane<T>;
  const auto product = [](L x, L y) {
    if constexpr (detail::rounds_to_nearest<M>) {
      return detail::narrow<L, rn>(detail::rounded_product(detail::widen(x), detail::widen(y)));
    } else {
      const L zero = detail::with_sign<L>(detail::is_negative(x) != detail::is_negative(y), 0);
      return detail::exact_fma<L, M>(x, y, zero);
    }
  };
  return detail::apply_product<M>(product, a, b);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> fma(In<T> a, In<T> b, In<T> c) {
  return detail::apply_product<M>([](auto x, auto y, auto z) { return detail::fused<M>(x, y, z); }, a, b, c);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX FloatReg<T> div(In<T> a, In<T> b) {
  const auto quotient = [](T x, T y) -> T {
    if constexpr (!detail::rounds_to_nearest<M>) {
      return detail::exact_quotient<T, M>(x, y);
    } else if constexpr (has<M, approx>) {
      // This form multiplies by a reciprocal, and the reciprocal of a huge divisor is zero.
      return ::fabs(y) > 0x1p126F ? x * detail::with_sign<T>(y < 0, 0) : x / y;
    } else {
      return x / y;
    }
  };
  return detail::apply_product<M>(quotient, a, b);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> rcp(In<T> a) {
#if defined(__HIP_DEVICE_COMPILE__)
  if constexpr (std::is_same_v<T, float> && M == (approx | ftz)) {
    return detail::apply<M>([](float x) { return __builtin_amdgcn_rcpf(x); }, a);
  }
#endif
  return div<T, M & ~approx>(T{1}, detail::as_read<M>(a.value));
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> sqrt(In<T> a) {
  const auto root = [](T x) -> T {
    return detail::rounds_to_nearest<M> ? ::sqrt(x) : detail::exact_root<T, M>(x);
  };
  return detail::apply<M>(root, a);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX FloatReg<T> neg(In<T> a) {
  return detail::apply<M>([](auto x) { return detail::negated(x); }, a);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX FloatReg<T>(abs)(In<T> a) {
  return detail::apply<M>([](auto x) { return detail::read_as<decltype(x)>(detail::magnitude(x)); }, a);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX FloatReg<T>(min)(In<T> a, In<T> b) {
  return detail::apply<M>([](auto x, auto y) { return detail::extreme<false, M>(x, y); }, a, b);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX FloatReg<T>(max)(In<T> a, In<T> b) {
  return detail::apply<M>([](auto x, auto y) { return detail::extreme<true, M>(x, y); }, a, b);
}

// The sign comes first, unlike in C.
template <class T>
KERNWRIGHT_PTX Reg<T> copysign(In<T> sign, In<T> size) {
  return detail::with_sign<T>(detail::is_negative(sign.value), detail::magnitude(size.value));
}

// The approximate instructions. Their results lie within PTX's stated error, and may differ from
// NVIDIA's in the last bits.

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> rsqrt(In<T> a) {
  a = detail::as_read<M>(a.value);
#if KERNWRIGHT_PTX_GPU
  return detail::apply<M>([](T x) -> T { return sizeof(T) == 4 ? ::rsqrtf(x) : ::rsqrt(double{x}); }, a);
#else
  return detail::apply<M>([](T x) -> T { return 1 / ::sqrt(x); }, a);
#endif
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> ex2(In<T> a) {
  using L = detail::Lane<T>;
  return detail::apply<M>([](L x) { return detail::narrow<L, rn>(::exp2f(detail::widen(x))); }, a);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> tanh(In<T> a) {
  using L = detail::Lane<T>;
  return detail::apply<M>([](L x) { return detail::narrow<L, rn>(::tanhf(detail::widen(x))); }, a);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> lg2(In<T> a) {
  return detail::apply<M>([](float x) { return ::log2f(x); }, a);
}

#if defined(__HIP_DEVICE_COMPILE__)
#define KERNWRIGHT_PTX_FAST(function) __##function
#else
#define KERNWRIGHT_PTX_FAST(function) ::function
#endif

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> sin(In<T> a) {
  return detail::apply<M>([](float x) { return KERNWRIGHT_PTX_FAST(sinf)(x); }, a);
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> cos(In<T> a) {
  return detail::apply<M>([](float x) { return KERNWRIGHT_PTX_FAST(cosf)(x); }, a);
}

#undef KERNWRIGHT_PTX_FAST

}  // namespace kwptx
