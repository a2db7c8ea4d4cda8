// Scalar intrinsics that HIP lacks, or has with another meaning.
#pragma once

#include "base.h"
#include "packed.h"
#include "vector_operators.h"

#ifdef KERNWRIGHT_GPU_COMPILER

// CUDA never fuses __fadd_rn or __fmul_rn into an FMA, which is why people write them. HIP does.
#ifdef KERNWRIGHT_TWIN
#define KERNWRIGHT_UNFUSED(T, name, op) \
  KERNWRIGHT_DEVICE T kwr_##name(T a, T b) { return __##name(a, b); }
#else
#define KERNWRIGHT_UNFUSED(T, name, op) \
  KERNWRIGHT_DEVICE T kwr_##name(T a, T b) { _Pragma("clang fp contract(off)") return a op b; }
#endif
KERNWRIGHT_UNFUSED(float, fadd_rn, +)
KERNWRIGHT_UNFUSED(float, fsub_rn, -)
KERNWRIGHT_UNFUSED(float, fmul_rn, *)
KERNWRIGHT_UNFUSED(double, dadd_rn, +)
KERNWRIGHT_UNFUSED(double, dsub_rn, -)
KERNWRIGHT_UNFUSED(double, dmul_rn, *)
#undef KERNWRIGHT_UNFUSED

// HIP's __fsqrt_rn and __frsqrt_rn are approximations, and its __saturatef keeps a NaN.
KERNWRIGHT_DEVICE float kwr_fsqrt_rn(float x) { return static_cast<float>(__builtin_sqrt(double{x})); }
KERNWRIGHT_DEVICE float kwr_saturatef(float x) { return x > 0 ? (x < 1 ? x : 1.0F) : 0.0F; }
KERNWRIGHT_DEVICE float kwr_frsqrt_rn(float x) {
  return static_cast<float>(1 / sqrt(static_cast<double>(x)));
}

// These stay exact under --use_fast_math, and HIP's do not. The optimiser narrows them to floats again.
KERNWRIGHT_DEVICE float kwr_fdiv_rn(float a, float b) { return static_cast<float>(double{a} / double{b}); }
KERNWRIGHT_DEVICE float kwr_frcp_rn(float x) { return kwr_fdiv_rn(1, x); }

// HIP gives these the other signedness, so that `__popc(a) - __popc(b) < 0` is never true.
KERNWRIGHT_DEVICE int kwr_popc(unsigned x) { return __popc(x); }
KERNWRIGHT_DEVICE int kwr_popcll(unsigned long long x) { return __popcll(x); }
KERNWRIGHT_DEVICE unsigned kwr_fns(unsigned mask, unsigned base, int offset) {
  return __fns(mask, base, offset);
}
KERNWRIGHT_DEVICE unsigned kwr_umul24(unsigned x, unsigned y) { return __umul24(x, y); }

// HIP's overflows where the two are far apart.
KERNWRIGHT_DEVICE unsigned kwr_sad(int x, int y, unsigned sum) {
  return sum + (x < y ? unsigned(y) - unsigned(x) : unsigned(x) - unsigned(y));
}

// HIP's indexes an array, which puts it into scratch memory unless the selector is a constant.
KERNWRIGHT_DEVICE unsigned kwr_byte_perm(unsigned x, unsigned y, unsigned selector) {
#if defined(__HIP_DEVICE_COMPILE__)
  return kwr::pick_bytes(x, y, selector);
#else
  return __byte_perm(x, y, selector);
#endif
}

// HIP overloads these, and so finds a `long` or a `size_t` ambiguous.
KERNWRIGHT_DEVICE int kwr_ffs(int x) { return __ffs(x); }
KERNWRIGHT_DEVICE int kwr_ffsll(long long x) { return __ffsll(x); }

// A dependent launch starts early only on NVIDIA. Here kernels run in order, so these have no work.
KERNWRIGHT_DEVICE void kwrGridDependencySynchronize() {}
KERNWRIGHT_DEVICE void kwrTriggerProgrammaticLaunchCompletion() {}

#ifndef KERNWRIGHT_TWIN

#define __grid_constant__  // Kernel arguments are read in place anyway.

KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE void __trap() { __builtin_trap(); }
KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE void __brkpt() { __builtin_debugtrap(); }
KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE float __tanhf(float x) { return tanhf(x); }

// CUDA promises between none and twice the time. One step is 64 cycles, or about 32 ns.
KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE void __nanosleep(unsigned nanoseconds) {
  const unsigned steps = (nanoseconds < 1000000 ? nanoseconds : 1000000) / 32;
  for (unsigned i = 0; i < steps / 64; ++i) __builtin_amdgcn_s_sleep(64);
  for (unsigned i = 0; i < steps % 64; ++i) __builtin_amdgcn_s_sleep(1);
}

// HIP 6 has no 16-bit form.
KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE unsigned short atomicCAS(unsigned short* address,
                                                               unsigned short expected,
                                                               unsigned short desired) {
  __hip_atomic_compare_exchange_strong(address, &expected, desired, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}

// CUDA has these at block scope too. The whole device is a wider scope, so it is always right.
#define KERNWRIGHT_BLOCK_ATOMIC(name)                              \
  template <class T, class... Values>                              \
  KERNWRIGHT_DEVICE T name##_block(T* address, Values... values) { \
    return name(address, static_cast<T>(values)...);               \
  }
KERNWRIGHT_BLOCK_ATOMIC(atomicAdd)
KERNWRIGHT_BLOCK_ATOMIC(atomicSub)
KERNWRIGHT_BLOCK_ATOMIC(atomicMin)
KERNWRIGHT_BLOCK_ATOMIC(atomicMax)
KERNWRIGHT_BLOCK_ATOMIC(atomicInc)
KERNWRIGHT_BLOCK_ATOMIC(atomicDec)
KERNWRIGHT_BLOCK_ATOMIC(atomicAnd)
KERNWRIGHT_BLOCK_ATOMIC(atomicOr)
KERNWRIGHT_BLOCK_ATOMIC(atomicXor)
KERNWRIGHT_BLOCK_ATOMIC(atomicExch)
KERNWRIGHT_BLOCK_ATOMIC(atomicCAS)
#undef KERNWRIGHT_BLOCK_ATOMIC

KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE unsigned atomicInc_system(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "");
}
KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE unsigned atomicDec_system(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "");
}

#endif
#endif
