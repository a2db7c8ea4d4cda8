// Extended-precision arithmetic: add.cc, addc, sub.cc, subc, mad.cc and madc.
//
// PTX's carry flag belongs to the thread. It outlives the asm statement, and big-number libraries
// set it in one function and read it in another. A GPU has no thread_local, so the flag is a byte of
// shared memory for each thread. Once a chain is inlined, the optimiser hands each carry straight
// to its reader; when it has done so for every chain in the file, the bytes disappear.
#pragma once

#include "integer.h"

namespace kwptx {
namespace detail {

static KERNWRIGHT_PTX bool& carry_flag() {
#if KERNWRIGHT_PTX_GPU
  __shared__ bool flags[1024];
  return flags[threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)];
#else
  static thread_local bool flag;
  return flag;
#endif
}

template <class T>
KERNWRIGHT_PTX T add_setting_carry(Bits<T> a, Bits<T> b, bool carry) {
#ifdef __NVCC__
  const Bits<T> partial = a + b;
  const Bits<T> sum = partial + carry;
  carry_flag() = (partial < a) | (sum < partial);
#else
  // Given comparisons, LLVM spends minutes on a field multiplication, trying to vectorise them.
  Bits<T> partial, sum;
  const bool overflows = __builtin_add_overflow(a, b, &partial);
  carry_flag() = overflows | __builtin_add_overflow(partial, Bits<T>{carry}, &sum);
#endif
  return sum;
}

}  // namespace detail

template <class T>
KERNWRIGHT_PTX Reg<T> add_cc(In<T> a, In<T> b) {
  return detail::add_setting_carry<T>(a.value, b.value, false);
}

template <class T>
KERNWRIGHT_PTX Reg<T> addc_cc(In<T> a, In<T> b) {
  return detail::add_setting_carry<T>(a.value, b.value, detail::carry_flag());
}

template <class T>
KERNWRIGHT_PTX Reg<T> addc(In<T> a, In<T> b) {
  return static_cast<detail::Bits<T>>(a.value) + b.value + detail::carry_flag();
}

// The hardware subtracts by adding the complement, so after sub.cc the flag means "no borrow".
// That shows only where a chain mixes additions with subtractions.
template <class T>
KERNWRIGHT_PTX Reg<T> sub_cc(In<T> a, In<T> b) {
  return detail::add_setting_carry<T>(a.value, ~b.value, true);
}

template <class T>
KERNWRIGHT_PTX Reg<T> subc_cc(In<T> a, In<T> b) {
  return addc_cc<T>(a, ~b.value);
}

template <class T>
KERNWRIGHT_PTX Reg<T> subc(In<T> a, In<T> b) {
  return addc<T>(a, ~b.value);
}

template <class T>
KERNWRIGHT_PTX Reg<T> mad_lo_cc(In<T> a, In<T> b, In<T> c) {
  return add_cc<T>(mul_lo<T>(a, b).at[0], c);
}

template <class T>
KERNWRIGHT_PTX Reg<T> mad_hi_cc(In<T> a, In<T> b, In<T> c) {
  return add_cc<T>(mul_hi<T>(a, b).at[0], c);
}

template <class T>
KERNWRIGHT_PTX Reg<T> madc_lo_cc(In<T> a, In<T> b, In<T> c) {
  return addc_cc<T>(mul_lo<T>(a, b).at[0], c);
}

template <class T>
KERNWRIGHT_PTX Reg<T> madc_hi_cc(In<T> a, In<T> b, In<T> c) {
  return addc_cc<T>(mul_hi<T>(a, b).at[0], c);
}

template <class T>
KERNWRIGHT_PTX Reg<T> madc_lo(In<T> a, In<T> b, In<T> c) {
  return addc<T>(mul_lo<T>(a, b).at[0], c);
}

template <class T>
KERNWRIGHT_PTX Reg<T> madc_hi(In<T> a, In<T> b, In<T> c) {
  return addc<T>(mul_hi<T>(a, b).at[0], c);
}

}  // namespace kwptx
