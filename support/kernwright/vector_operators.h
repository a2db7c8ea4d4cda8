// CUDA's float4 and its kin have no operators, so projects write their own. HIP's have them, and a
// call to either is then ambiguous. This attribute breaks the tie in the project's favour, which
// matters when its operator* is a complex product and not HIP's element-wise one.
#pragma once

#if defined(__clang__) && !defined(__NVCC__)
#include <type_traits>

#define KERNWRIGHT_PREFER __attribute__((enable_if(true, "")))

// HIP's `v *= 2` calls `v *= vector` and returns the result, so it cannot use one that returns void.
#define KERNWRIGHT_ANY_SCALAR(Vector, op)                                                        \
  template <class Scalar, class = std::enable_if_t<std::is_arithmetic<Scalar>::value>>           \
  KERNWRIGHT_PREFER __host__ __device__ inline void operator op(Vector& vector, Scalar scalar) { \
    vector op Vector(scalar);                                                                    \
  }

// HIP's `v << 1u` would beat a project's that takes an int. This passes it on to the project's.
#define KERNWRIGHT_CONVERT_SCALAR(Vector, op, Scalar)                                           \
  template <class Other, std::enable_if_t<std::is_arithmetic<Other>::value, Scalar*> = nullptr> \
  __host__ __device__ inline auto operator op(const Vector& vector, Other scalar) {             \
    Vector copy = vector;                                                                       \
    return operator op(copy, static_cast<Scalar>(scalar));                                      \
  }
#else
#define KERNWRIGHT_PREFER
#define KERNWRIGHT_CONVERT_SCALAR(Vector, op, Scalar)
#define KERNWRIGHT_ANY_SCALAR(Vector, op)
#endif

#ifdef __cplusplus
#include <type_traits>

namespace kwr {

// `Vector{value}` as CUDA reads it. Given a number, HIP's constructor sets every element to it.
template <class Vector, class T>
#ifdef __NVCC__
__host__ __device__
#endif
    constexpr Vector braced(T value) {
  constexpr auto elements = sizeof(Vector) / sizeof(Vector::x);
  using Element = decltype(Vector::x);
  if constexpr (!std::is_arithmetic<T>::value) {
    return value;
  } else if constexpr (elements == 2) {
    return {Element(value), Element()};
  } else if constexpr (elements == 3) {
    return {Element(value), Element(), Element()};
  } else {
    return {Element(value), Element(), Element(), Element()};
  }
}

}  // namespace kwr
#endif
