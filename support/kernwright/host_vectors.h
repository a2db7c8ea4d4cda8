// float4 and its kin for a host compiler, as CUDA has them: plain structs with no operators.
//
// HIP's have operators that clash with a project's own, and read `float4 v{1}` as four ones. A port mends
// such code, but host code gets no port. These keep HIP's name and layout, so both halves of a program link.
#pragma once

#if defined(__cplusplus) && !defined(__HIP__) && !defined(HIP_INCLUDE_HIP_AMD_DETAIL_HIP_VECTOR_TYPES_H)
#define HIP_INCLUDE_HIP_AMD_DETAIL_HIP_VECTOR_TYPES_H

#include <hip/amd_detail/host_defines.h>

extern "C++" {

template <class T, unsigned Count>
struct HIP_vector_type;
template <class T>
struct HIP_vector_type<T, 1> {
  T x;
};
template <class T>
struct alignas(2 * sizeof(T)) HIP_vector_type<T, 2> {
  T x, y;
  T operator[](unsigned i) const { return i == 0 ? x : y; }  // rocRAND's headers use it.
};
template <class T>
struct HIP_vector_type<T, 3> {
  T x, y, z;
};
template <class T>
struct alignas(4 * sizeof(T)) HIP_vector_type<T, 4> {
  T x, y, z, w;
  T operator[](unsigned i) const { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

#define KERNWRIGHT_VECTORS(name, T)                                         \
  typedef HIP_vector_type<T, 1> name##1;                                    \
  typedef HIP_vector_type<T, 2> name##2;                                    \
  typedef HIP_vector_type<T, 3> name##3;                                    \
  typedef HIP_vector_type<T, 4> name##4;                                    \
  static inline name##1 make_##name##1(T x) { return {x}; }                 \
  static inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  static inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  static inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

KERNWRIGHT_VECTORS(char, char)
KERNWRIGHT_VECTORS(uchar, unsigned char)
KERNWRIGHT_VECTORS(short, short)
KERNWRIGHT_VECTORS(ushort, unsigned short)
KERNWRIGHT_VECTORS(int, int)
KERNWRIGHT_VECTORS(uint, unsigned)
KERNWRIGHT_VECTORS(long, long)
KERNWRIGHT_VECTORS(ulong, unsigned long)
KERNWRIGHT_VECTORS(longlong, long long)
KERNWRIGHT_VECTORS(ulonglong, unsigned long long)
KERNWRIGHT_VECTORS(float, float)
KERNWRIGHT_VECTORS(double, double)
#undef KERNWRIGHT_VECTORS

}  // extern "C++"
#endif
