// Casts from floating point to an integer that the value may not fit.
//
// C++ leaves them undefined. NVIDIA's hardware clamps to 32 or 64 bits, and a narrower type keeps the low
// bits of that: (unsigned char)-1.5f is 0, and (unsigned char)300.f is 44. AMD's wraps in its own ways.
// In a macro the port writes `kwr_saturated(x)`, which C reads as the plain value.
#pragma once

#ifndef __cplusplus
#define kwr_saturated
#define kwr_saturated_for(...)
#define kwr_exactly
#else
#define kwr_saturated kwr::saturated
#define kwr_saturated_for(...) kwr::saturated_for<__VA_ARGS__>
#define kwr_exactly kwr::exactly

extern "C++" {

#include <type_traits>

#include "opaque.h"

#ifdef __NVCC__
#define KERNWRIGHT_CONSTEXPR __host__ __device__ constexpr
#else
#define KERNWRIGHT_CONSTEXPR constexpr
#endif

#ifdef __HIP__
struct __half;
struct __hip_bfloat16;
#endif

namespace kwr {

// A NaN gives 0, or only the top bit where either type has 64 bits. The host keeps its own behaviour.
template <class Integer, class Real>
KERNWRIGHT_CONSTEXPR Integer saturate(Real value) {
#if defined(__HIP_DEVICE_COMPILE__)
  if constexpr (std::is_enum_v<Integer>) return Integer(saturate<std::underlying_type_t<Integer>>(value));
  if constexpr (std::is_integral_v<Integer> && !std::is_same_v<Integer, bool> &&
                std::is_floating_point_v<Real>) {
    using Bits = std::conditional_t<sizeof(Integer) == 8, unsigned long long, unsigned>;
    using Wide = std::conditional_t<std::is_signed_v<Integer>, std::make_signed_t<Bits>, Bits>;
    constexpr Bits top = Bits{1} << (8 * sizeof(Bits) - 1);
    constexpr Wide lowest = std::is_signed_v<Integer> ? Wide(top) : 0;
    if constexpr (sizeof(Bits) == 4 && sizeof(Real) == 4) {
      // AMD's instruction clamps as NVIDIA's does. But the optimiser takes it that the value fits, and so
      // would turn (float)(int)x into truncf(x).
      if (!__builtin_is_constant_evaluated() && !__builtin_constant_p(value))
        return Integer(opaque(Wide(opaque(value))));
    }
    if (value != value) return sizeof(Bits) == 8 || sizeof(Real) == 8 ? Integer(top) : 0;
    if (value <= Real(lowest)) return Integer(lowest);
    return Integer(value >= Real(top) * (std::is_signed_v<Integer> ? 1 : 2) ? Wide(~lowest) : Wide(value));
  }
#endif
  return static_cast<Integer>(value);
}

// For a template or a macro, and for `byte += 0.5f`: the value is clamped to whatever it then becomes.
template <class Real>
struct Saturated {
  Real value;

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> ||
                                              (std::is_class_v<T> && std::is_convertible_v<Real, T>)>>
  KERNWRIGHT_CONSTEXPR operator T() const {
    return saturate<T>(value);
  }
  template <class T, std::enable_if_t<std::is_enum_v<T>, int> = 0>
  KERNWRIGHT_CONSTEXPR explicit operator T() const {
    return saturate<T>(value);
  }
#define KERNWRIGHT_ASSIGNMENT(op)                                                \
  template <class T>                                                             \
  friend KERNWRIGHT_CONSTEXPR T& operator op## = (T & target, Saturated other) { \
    if constexpr (std::is_integral_v<T>) {                                       \
      target = saturate<std::remove_cv_t<T>>(target op other.value);             \
    } else {                                                                     \
      target op## = other.value;                                                 \
    }                                                                            \
    return target;                                                               \
  }
  KERNWRIGHT_ASSIGNMENT(+)
  KERNWRIGHT_ASSIGNMENT(-)
  KERNWRIGHT_ASSIGNMENT(*)
  KERNWRIGHT_ASSIGNMENT(/)
#undef KERNWRIGHT_ASSIGNMENT
};

// A 16-bit float is clamped to the integer's own range, however narrow.
struct SaturatedHalf {
  float value;

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> ||
                                              (std::is_class_v<T> && std::is_convertible_v<float, T>)>>
  KERNWRIGHT_CONSTEXPR operator T() const {
    if constexpr (std::is_integral_v<T> && sizeof(T) < 4 && !std::is_same_v<T, bool>) {
      constexpr int most = (1 << (8 * sizeof(T) - std::is_signed_v<T>)) - 1;
      constexpr int least = std::is_signed_v<T> ? ~most : 0;
      return value != value ? T(0) : value > most ? T(most) : value < least ? T(least) : T(value);
    }
    return saturate<T>(value);
  }
};

template <class T>
KERNWRIGHT_CONSTEXPR auto saturated(T value) {
#ifdef __HIP__
  if constexpr (std::is_same_v<T, __half> || std::is_same_v<T, __hip_bfloat16>)
    return SaturatedHalf{float(value)};
  else
#endif
    return std::conditional_t<std::is_floating_point<T>::value, Saturated<T>, T>{value};
}

// For a cast to or from HIP's bfloat16. That rounds an integer to a float first, and so twice. And it widens
// a signalling NaN in a way that LLVM takes for quiet, so that fmaxf would pass it on.
template <class T>
KERNWRIGHT_CONSTEXPR auto exactly(const T& value) {
#ifdef __HIP__
  if constexpr (std::is_same_v<T, __hip_bfloat16>)
    return __builtin_bit_cast(float, unsigned{__builtin_bit_cast(unsigned short, value)} << 16);
  else if constexpr (std::is_integral_v<T> && sizeof(T) == 4)
#ifdef __HIP_DEVICE_COMPILE__
    return __builtin_is_constant_evaluated() ? double(value)
                                             : opaque(double(value));  // Or LLVM skips the double.
#else
    return double(value);
#endif
  else
#endif
    return value;
}

// For a template or a macro that names the type. Where nothing above applies, the value stays as it is.
template <class Target, class T>
KERNWRIGHT_CONSTEXPR auto saturated_for(T value) {
  using Integer = std::decay_t<Target>;
  if constexpr (std::is_integral_v<Integer> || std::is_enum_v<Integer>) {
    return static_cast<Integer>(saturated(value));
#ifdef __HIP__
  } else if constexpr (std::is_integral_v<T> ? std::is_same_v<Integer, __hip_bfloat16>
                                             : std::is_same_v<Integer, float>) {
    return exactly(value);
#endif
  } else {
    return value;
  }
}

// `__half_raw{0x3c00}` gives the bits in CUDA. HIP's begins with a float, which would take the number.
KERNWRIGHT_CONSTEXPR auto half_bits(unsigned short bits) {
#ifdef __HIP__
  return __builtin_bit_cast(_Float16, bits);
#else
  return bits;
#endif
}

// A CUdeviceptr is an integer, and HIP's is a void pointer, which allows no arithmetic.
typedef char* __attribute__((may_alias)) BytePointer;
inline BytePointer& as_bytes(void*& pointer) { return reinterpret_cast<BytePointer&>(pointer); }
inline char* as_bytes(const void* const& pointer) {
  return const_cast<char*>(static_cast<const char*>(pointer));
}

}  // namespace kwr

#undef KERNWRIGHT_CONSTEXPR
}  // extern "C++"
#endif
