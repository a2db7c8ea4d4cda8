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
#else
#define KERNWRIGHT_PREFER
#define KERNWRIGHT_ANY_SCALAR(Vector, op)
#endif
