// The math functions that nvcc declares in every file, for the host as well as the device.
#pragma once

#include "base.h"

#if defined(KERNWRIGHT_GPU_COMPILER) && !defined(KERNWRIGHT_TWIN)

#include <cmath>

using std::isfinite;
using std::isinf;
using std::isnan;
using std::signbit;

// HIP has these for the device only.
KERNWRIGHT_FALLBACK __host__ inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
KERNWRIGHT_FALLBACK __host__ inline double rsqrt(double x) { return 1 / std::sqrt(x); }
KERNWRIGHT_FALLBACK __host__ inline double normcdf(double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }
KERNWRIGHT_FALLBACK __host__ inline float normcdff(float x) { return static_cast<float>(normcdf(x)); }

#define KERNWRIGHT_MIN_MAX(prefix, T)                                                          \
  KERNWRIGHT_FALLBACK KERNWRIGHT_HOST_DEVICE T prefix##min(T a, T b) { return b < a ? b : a; } \
  KERNWRIGHT_FALLBACK KERNWRIGHT_HOST_DEVICE T prefix##max(T a, T b) { return a < b ? b : a; }
KERNWRIGHT_MIN_MAX(u, unsigned)
KERNWRIGHT_MIN_MAX(ll, long long)
KERNWRIGHT_MIN_MAX(ull, unsigned long long)
#undef KERNWRIGHT_MIN_MAX

namespace kwr {

// The type in which CUDA compares two numbers of different types, where HIP has no overload.
template <class A, class B>
using mixed_t = std::enable_if_t<std::is_arithmetic<A>::value && std::is_arithmetic<B>::value &&
                                     !std::is_same<A, B>::value,
                                 decltype(A() + B())>;

}  // namespace kwr

// Without these, min(size_t, unsigned long long) and min(float, double) in device code are
// ambiguous, and min(unsigned, int) silently compares as int.
template <class A, class B>
KERNWRIGHT_DEVICE kwr::mixed_t<A, B> min(A a, B b) {
  return min(static_cast<kwr::mixed_t<A, B>>(a), static_cast<kwr::mixed_t<A, B>>(b));
}
template <class A, class B>
KERNWRIGHT_DEVICE kwr::mixed_t<A, B> max(A a, B b) {
  return max(static_cast<kwr::mixed_t<A, B>>(a), static_cast<kwr::mixed_t<A, B>>(b));
}

#endif
