// The functions on 16-bit floats that HIP lacks, written once for fp16.h and bf16.h.
//
// A float holds more than twice the digits of either type, so one operation done in float and then
// rounded gives the correctly rounded result.
#pragma once

#include "base.h"

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

// Casts will not do: PyTorch's builds switch the types' own conversions off.
template <class T>
struct HalfTraits;

template <class T>
KERNWRIGHT_HOST_DEVICE float to_float(T value) {
  return HalfTraits<T>::widen(value);
}
template <class T>
KERNWRIGHT_HOST_DEVICE T from_float(float value) {
  return HalfTraits<T>::narrow(value);
}

}  // namespace kwr

#ifndef KERNWRIGHT_TWIN

struct __half;
struct __half2;
struct __hip_bfloat16;
struct __hip_bfloat162;

namespace kwr {

// These let the functions below take the 16-bit floats, and no other type.
template <class T>
using Half = std::enable_if_t<std::is_same<T, __half>::value || std::is_same<T, __hip_bfloat16>::value, T>;
template <class T>
using HalfPair =
    std::enable_if_t<std::is_same<T, __half2>::value || std::is_same<T, __hip_bfloat162>::value, T>;

// Replaces the word with update(word) in one step, and returns the old one.
template <class Update>
KERNWRIGHT_DEVICE unsigned update_atomically(void* address, Update update) {
  auto* word = static_cast<unsigned*>(address);
  unsigned seen = __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  while (!__hip_atomic_compare_exchange_strong(word, &seen, update(seen), __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                               __HIP_MEMORY_SCOPE_AGENT)) {
  }
  return seen;
}

}  // namespace kwr

// Two pairs compare as true only if both of their halves do. That holds for != too.
#define KERNWRIGHT_PAIR_COMPARISON(Pair, op)                                                     \
  KERNWRIGHT_PREFER KERNWRIGHT_HOST_DEVICE bool operator op(const Pair& a, const Pair& b) {      \
    return kwr::to_float(a.x) op kwr::to_float(b.x) && kwr::to_float(a.y) op kwr::to_float(b.y); \
  }

// One function on halves, and the same on both halves of a pair.
#define KERNWRIGHT_HALF_BINARY(name, pair_name, expression)                                   \
  template <class T>                                                                          \
  KERNWRIGHT_DEVICE kwr::Half<T> name(T x, kwr::same_as<T> y) {                               \
    _Pragma("clang fp contract(off)") const float a = kwr::to_float(x), b = kwr::to_float(y); \
    return kwr::from_float<T>(expression);                                                    \
  }                                                                                           \
  template <class T>                                                                          \
  KERNWRIGHT_DEVICE kwr::HalfPair<T> pair_name(T a, T b) {                                    \
    return T(name(a.x, b.x), name(a.y, b.y));                                                 \
  }
KERNWRIGHT_HALF_BINARY(__hadd_rn, __hadd2_rn, a + b)
KERNWRIGHT_HALF_BINARY(__hsub_rn, __hsub2_rn, a - b)
KERNWRIGHT_HALF_BINARY(__hmul_rn, __hmul2_rn, a* b)
KERNWRIGHT_HALF_BINARY(__hmax, __hmax2, fmaxf(a, b))
KERNWRIGHT_HALF_BINARY(__hmin, __hmin2, fminf(a, b))
KERNWRIGHT_HALF_BINARY(__hmax_nan, __hmax2_nan, a != a || b != b ? a + b : fmaxf(a, b))
KERNWRIGHT_HALF_BINARY(__hmin_nan, __hmin2_nan, a != a || b != b ? a + b : fminf(a, b))
#undef KERNWRIGHT_HALF_BINARY

#define KERNWRIGHT_HALF_UNARY(name, expression)      \
  template <class T>                                 \
  KERNWRIGHT_DEVICE kwr::Half<T> h##name(T x) {      \
    const float a = kwr::to_float(x);                \
    return kwr::from_float<T>(expression);           \
  }                                                  \
  template <class T>                                 \
  KERNWRIGHT_DEVICE kwr::HalfPair<T> h2##name(T a) { \
    return T(h##name(a.x), h##name(a.y));            \
  }
KERNWRIGHT_HALF_UNARY(tanh, tanhf(a))
KERNWRIGHT_HALF_UNARY(tanh_approx, tanhf(a))
#undef KERNWRIGHT_HALF_UNARY

// Each half of the result is all ones where the comparison holds.
#define KERNWRIGHT_HALF_MASK(name)                                                        \
  template <class T, class = kwr::HalfPair<T>>                                            \
  KERNWRIGHT_DEVICE unsigned __h##name##2_mask(T a, T b) {                                \
    return (__h##name(a.x, b.x) ? 0xffffu : 0) | (__h##name(a.y, b.y) ? 0xffff0000u : 0); \
  }
KERNWRIGHT_HALF_MASK(eq)
KERNWRIGHT_HALF_MASK(lt)
KERNWRIGHT_HALF_MASK(le)
KERNWRIGHT_HALF_MASK(gt)
KERNWRIGHT_HALF_MASK(ge)
KERNWRIGHT_HALF_MASK(equ)
KERNWRIGHT_HALF_MASK(neu)
KERNWRIGHT_HALF_MASK(ltu)
KERNWRIGHT_HALF_MASK(leu)
KERNWRIGHT_HALF_MASK(gtu)
KERNWRIGHT_HALF_MASK(geu)
#undef KERNWRIGHT_HALF_MASK

template <class T>
KERNWRIGHT_DEVICE kwr::Half<T> __hfma_relu(T a, kwr::same_as<T> b, kwr::same_as<T> c) {
  return __hmax_nan(__hfma(a, b, c), kwr::from_float<T>(0));
}
template <class T>
KERNWRIGHT_DEVICE kwr::HalfPair<T> __hfma2_relu(T a, T b, T c) {
  return T(__hfma_relu(a.x, b.x, c.x), __hfma_relu(a.y, b.y, c.y));
}

// a * b + c, with each pair taken as a complex number.
template <class T>
KERNWRIGHT_DEVICE kwr::HalfPair<T> __hcmadd(T a, T b, T c) {
  return T(__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y)));
}

// There is no 16-bit atomic, so this updates the word that holds the half.
template <class T>
KERNWRIGHT_DEVICE kwr::Half<T> atomicAdd(T* address, kwr::same_as<T> value) {
  const unsigned offset = reinterpret_cast<uintptr_t>(address) % 4;
  const unsigned shift = offset * 8;
  const auto half_of = [=](unsigned word) { return kwr::bit_cast<T>(uint16_t(word >> shift)); };
  const auto add = [=](unsigned word) {
    const unsigned sum = kwr::bit_cast<uint16_t>(__hadd_rn(half_of(word), value));
    return (word & ~(0xffffu << shift)) | sum << shift;
  };
  return half_of(kwr::update_atomically(reinterpret_cast<char*>(address) - offset, add));
}

template <class T>
KERNWRIGHT_DEVICE kwr::HalfPair<T> atomicAdd(T* address, kwr::same_as<T> value) {
  const auto add = [=](unsigned word) {
    return kwr::bit_cast<unsigned>(__hadd2_rn(kwr::bit_cast<T>(word), value));
  };
  return kwr::bit_cast<T>(kwr::update_atomically(address, add));
}

#endif
#endif
