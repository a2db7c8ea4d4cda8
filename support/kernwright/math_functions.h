// The math functions that nvcc declares in every file, for the host as well as the device.
#pragma once

#include "base.h"
#include "conversions.h"
#include "vector_operators.h"

#if defined(KERNWRIGHT_GPU_COMPILER) && !defined(KERNWRIGHT_TWIN)

#include <limits.h>
#include <math.h>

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

// CUDA's clamp a value that does not fit, and HIP's wrap around.
#define KERNWRIGHT_TO_LONG(Integer, name, rounding)                  \
  KERNWRIGHT_PREFER KERNWRIGHT_DEVICE Integer name##f(float x) {     \
    return kwr::saturate_whole<Integer>(__builtin_##rounding##f(x)); \
  }                                                                  \
  KERNWRIGHT_PREFER KERNWRIGHT_DEVICE Integer name(double x) {       \
    return kwr::saturate_whole<Integer>(__builtin_##rounding(x));    \
  }                                                                  \
  KERNWRIGHT_PREFER KERNWRIGHT_DEVICE Integer name(float x) { return name##f(x); }
KERNWRIGHT_TO_LONG(long, lrint, rint)
KERNWRIGHT_TO_LONG(long, lround, round)
KERNWRIGHT_TO_LONG(long long, llrint, rint)
KERNWRIGHT_TO_LONG(long long, llround, round)
#undef KERNWRIGHT_TO_LONG

// Of a NaN, HIP's gives the largest int.
KERNWRIGHT_PREFER KERNWRIGHT_DEVICE int ilogb(double x) { return x != x ? INT_MIN : __ocml_ilogb_f64(x); }
KERNWRIGHT_PREFER KERNWRIGHT_DEVICE int ilogbf(float x) { return x != x ? INT_MIN : __ocml_ilogb_f32(x); }
KERNWRIGHT_PREFER KERNWRIGHT_DEVICE int ilogb(float x) { return ilogbf(x); }

// NOLINTBEGIN(bugprone-std-namespace-modification): HIP puts its own there in the same way.
namespace std {
using ::ilogb, ::ilogbf, ::llrint, ::llrintf, ::llround, ::llroundf, ::lrint, ::lrintf, ::lround, ::lroundf;
}
// NOLINTEND(bugprone-std-namespace-modification)

// HIP's recurs upwards from j0 and j1, which loses every digit once the order passes x. Downwards the
// ratios of neighbours are stable.
KERNWRIGHT_PREFER __device__ inline double jn(int order, double x) {
  if (order < 0) return NAN;
  int known = 0;
  double value = j0(x);
  for (double next = j1(x); known < order && known < fabs(x); ++known) {
    const double after = 2 * (known + 1) / x * next - value;
    value = next, next = after;
  }
  double ratio = 0;
  for (int n = known < order ? 2 * order + 40 : 0; n > known; --n) {
    ratio = x / (2 * n - x * ratio);
    if (n <= order) value *= ratio;
  }
  return value;
}
KERNWRIGHT_PREFER __device__ inline float jnf(int order, float x) { return static_cast<float>(jn(order, x)); }

#define KERNWRIGHT_MIN_MAX(prefix, T)                                                          \
  KERNWRIGHT_FALLBACK KERNWRIGHT_HOST_DEVICE T prefix##min(T a, T b) { return b < a ? b : a; } \
  KERNWRIGHT_FALLBACK KERNWRIGHT_HOST_DEVICE T prefix##max(T a, T b) { return a < b ? b : a; }
KERNWRIGHT_MIN_MAX(u, unsigned)
KERNWRIGHT_MIN_MAX(ll, long long)
KERNWRIGHT_MIN_MAX(ull, unsigned long long)
#undef KERNWRIGHT_MIN_MAX

namespace kwr {

// The type in which CUDA compares two numbers of different types.
template <class A, class B>
using mixed_t = std::enable_if_t<std::is_arithmetic<A>::value && std::is_arithmetic<B>::value &&
                                     !std::is_same<A, B>::value,
                                 decltype(A() + B())>;

}  // namespace kwr

// HIP compares two numbers of different types as doubles, and on the host it has only min(int, int),
// which silently cuts a float or a size_t. The leading int keeps these away from min<T>(a, b).
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#define KERNWRIGHT_HOST_MIN_MAX(T)                    \
  template <int = 0>                                  \
  KERNWRIGHT_PREFER __host__ inline T min(T a, T b) { \
    return b < a || a != a ? b : a;                   \
  }                                                   \
  template <int = 0>                                  \
  KERNWRIGHT_PREFER __host__ inline T max(T a, T b) { \
    return a < b || a != a ? b : a;                   \
  }
KERNWRIGHT_HOST_MIN_MAX(unsigned)
KERNWRIGHT_HOST_MIN_MAX(long)
KERNWRIGHT_HOST_MIN_MAX(unsigned long)
KERNWRIGHT_HOST_MIN_MAX(long long)
KERNWRIGHT_HOST_MIN_MAX(unsigned long long)
KERNWRIGHT_HOST_MIN_MAX(float)
KERNWRIGHT_HOST_MIN_MAX(double)
#undef KERNWRIGHT_HOST_MIN_MAX

template <int = 0, class A, class B>
KERNWRIGHT_PREFER KERNWRIGHT_HOST_DEVICE kwr::mixed_t<A, B> min(A a, B b) {
  return min(static_cast<kwr::mixed_t<A, B>>(a), static_cast<kwr::mixed_t<A, B>>(b));
}
template <int = 0, class A, class B>
KERNWRIGHT_PREFER KERNWRIGHT_HOST_DEVICE kwr::mixed_t<A, B> max(A a, B b) {
  return max(static_cast<kwr::mixed_t<A, B>>(a), static_cast<kwr::mixed_t<A, B>>(b));
}

#pragma pop_macro("max")
#pragma pop_macro("min")

#endif
