// Arithmetic that rounds toward zero, down or up: __fadd_rz, __dmul_ru and the rest.
#pragma once

#include "base.h"

#if defined(KERNWRIGHT_GPU_COMPILER) && !defined(KERNWRIGHT_TWIN)

#include "ptx/floating.h"

#define KERNWRIGHT_ROUNDED(T, name, operation, mode) \
  KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE T name(T a, T b) { return kwptx::operation<T, kwptx::mode>(a, b); }
#define KERNWRIGHT_ROUNDED_FAMILY(T, letter, fma_name, suffix, mode)           \
  KERNWRIGHT_ROUNDED(T, __##letter##add_##suffix, add, mode)                   \
  KERNWRIGHT_ROUNDED(T, __##letter##sub_##suffix, sub, mode)                   \
  KERNWRIGHT_ROUNDED(T, __##letter##mul_##suffix, mul, mode)                   \
  KERNWRIGHT_ROUNDED(T, __##letter##div_##suffix, div, mode)                   \
  KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE T __##letter##rcp_##suffix(T a) {      \
    return kwptx::rcp<T, kwptx::mode>(a);                                      \
  }                                                                            \
  KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE T __##letter##sqrt_##suffix(T a) {     \
    return kwptx::sqrt<T, kwptx::mode>(a);                                     \
  }                                                                            \
  KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE T fma_name##_##suffix(T a, T b, T c) { \
    return kwptx::fma<T, kwptx::mode>(a, b, c);                                \
  }

KERNWRIGHT_ROUNDED_FAMILY(float, f, __fmaf, rz, rz)
KERNWRIGHT_ROUNDED_FAMILY(float, f, __fmaf, rd, rm)
KERNWRIGHT_ROUNDED_FAMILY(float, f, __fmaf, ru, rp)
KERNWRIGHT_ROUNDED_FAMILY(double, d, __fma, rz, rz)
KERNWRIGHT_ROUNDED_FAMILY(double, d, __fma, rd, rm)
KERNWRIGHT_ROUNDED_FAMILY(double, d, __fma, ru, rp)

#undef KERNWRIGHT_ROUNDED_FAMILY
#undef KERNWRIGHT_ROUNDED

#endif
