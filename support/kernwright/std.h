// Stands for libcu++: `cuda::` becomes `kwr::cu::`.
//
// clang lets device code call any constexpr function, so the host's standard library serves as
// cuda::std. What is added here is what libcu++ brings back to C++17, and its own small helpers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "base.h"

#ifdef KERNWRIGHT_TWIN
#include <cuda/cmath>
#include <cuda/functional>
#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/chrono>
#include <cuda/std/complex>
#include <cuda/std/functional>
#include <cuda/std/limits>
#include <cuda/std/optional>
#include <cuda/std/span>
#include <cuda/std/tuple>
namespace kwr {
namespace cu = ::cuda;
}
#else

#ifdef KERNWRIGHT_GPU_COMPILER
#define KERNWRIGHT_ANYWHERE KERNWRIGHT_HOST_DEVICE
#else
#define KERNWRIGHT_ANYWHERE inline
#endif

struct __half;
struct __hip_bfloat16;

namespace kwr::cu {

// The limits of a 16-bit float with this many bits of fraction. The standard's would all be zero.
template <class T, int Fraction>
struct HalfLimits {
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int radix = 2, digits = Fraction + 1;
  static constexpr int max_exponent = 1 << (14 - Fraction), min_exponent = 3 - max_exponent;

  static KERNWRIGHT_ANYWHERE T min() { return of(1 << Fraction); }
  static KERNWRIGHT_ANYWHERE T max() { return of(infinite - 1); }
  static KERNWRIGHT_ANYWHERE T lowest() { return of(0x8000 | (infinite - 1)); }
  static KERNWRIGHT_ANYWHERE T epsilon() { return of((max_exponent - 1 - Fraction) << Fraction); }
  static KERNWRIGHT_ANYWHERE T denorm_min() { return of(1); }
  static KERNWRIGHT_ANYWHERE T infinity() { return of(infinite); }
  static KERNWRIGHT_ANYWHERE T quiet_NaN() { return of(infinite | 1 << (Fraction - 1)); }

 private:
  static constexpr int infinite = 0x7fff >> Fraction << Fraction;

  static KERNWRIGHT_ANYWHERE T of(uint16_t bits) {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof bits);
    return value;
  }
};

namespace std {

using namespace ::std;

template <class T>
struct numeric_limits : ::std::numeric_limits<T> {};
template <class T>
struct numeric_limits<const T> : numeric_limits<T> {};
template <>
struct numeric_limits<__half> : HalfLimits<__half, 10> {};
template <>
struct numeric_limits<__hip_bfloat16> : HalfLimits<__hip_bfloat16, 7> {};

// The standard's is not constexpr before C++20, and so not for the device.
template <class T>
constexpr void swap(T& a, T& b) {
  T kept = static_cast<T&&>(a);
  a = static_cast<T&&>(b);
  b = static_cast<T&&>(kept);
}

#if __cplusplus < 202002L
// Returns a copy: rocThrust's iterators would keep a reference to a temporary.
struct identity {
  template <class T>
  constexpr decay_t<T> operator()(T&& value) const {
    return static_cast<T&&>(value);
  }
};

template <class T>
using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;

template <class To, class From>
constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
constexpr int popcount(T value) {
  return __builtin_popcountll(value);
}
template <class T>
constexpr int countr_zero(T value) {
  return value == 0 ? 8 * sizeof(T) : __builtin_ctzll(value);
}
template <class T>
constexpr int bit_width(T value) {
  return value == 0 ? 0 : 64 - __builtin_clzll(value);
}
template <class T>
constexpr int countl_zero(T value) {
  return 8 * sizeof(T) - bit_width(value);
}
template <class T>
constexpr bool has_single_bit(T value) {
  return popcount(value) == 1;
}
template <class T>
constexpr T bit_ceil(T value) {
  return value <= 1 ? 1 : T{1} << bit_width(T(value - 1));
}

template <class T>
constexpr T bit_floor(T value) {
  return value == 0 ? 0 : T{1} << (bit_width(value) - 1);
}
template <class T>
constexpr int countl_one(T value) {
  return countl_zero(T(~value));
}
template <class T>
constexpr int countr_one(T value) {
  return countr_zero(T(~value));
}
template <class T>
constexpr T rotl(T value, int count) {
  constexpr unsigned bits = 8 * sizeof(T);
  return T(value << unsigned(count) % bits | value >> -unsigned(count) % bits);
}
template <class T>
constexpr T rotr(T value, int count) {
  return rotl(value, -(count % 64));
}

template <class T, class Next = T>
constexpr T exchange(T& value, Next&& next) {
  T old = static_cast<T&&>(value);
  value = static_cast<Next&&>(next);
  return old;
}

template <class T>
class span {
 public:
  constexpr span() = default;
  constexpr span(T* data, size_t size) : data_(data), size_(size) {}
  template <size_t Size>
  constexpr span(T (&array)[Size]) : span(array, Size) {}
  template <class Range, class = enable_if_t<is_convertible_v<decltype(declval<Range&>().data()), T*>>>
  constexpr span(Range&& range) : span(range.data(), range.size()) {}

  constexpr T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr size_t size_bytes() const { return size_ * sizeof(T); }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* begin() const { return data_; }
  constexpr T* end() const { return data_ + size_; }
  constexpr T& front() const { return data_[0]; }
  constexpr T& back() const { return data_[size_ - 1]; }
  constexpr T& operator[](size_t index) const { return data_[index]; }
  constexpr span first(size_t count) const { return {data_, count}; }
  constexpr span last(size_t count) const { return {end() - count, count}; }
  constexpr span subspan(size_t from) const { return last(size_ - from); }
  constexpr span subspan(size_t from, size_t count) const { return {data_ + from, count}; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};
#endif

#if __cplusplus < 202302L
template <class T>
constexpr T byteswap(T value) {
  return T(__builtin_bswap64(uint64_t(value)) >> (64 - 8 * sizeof(T)));
}
#endif

}  // namespace std

enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };

template <class A, class B>
constexpr auto ceil_div(A value, B divisor) {
  return value / divisor + (value % divisor != 0);
}
template <class A, class B>
constexpr auto round_up(A value, B multiple) {
  return ceil_div(value, multiple) * multiple;
}

template <class = void>
struct maximum {
  template <class A, class B>
  constexpr ::std::common_type_t<A, B> operator()(const A& a, const B& b) const {
    return a < b ? b : a;
  }
};

template <class = void>
struct minimum {
  template <class A, class B>
  constexpr ::std::common_type_t<A, B> operator()(const A& a, const B& b) const {
    return a < b ? a : b;
  }
};

}  // namespace kwr::cu

#endif
