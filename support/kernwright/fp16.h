// Stands for cuda_fp16.h: HIP's half, and the functions on it that HIP lacks.
#pragma once

#include "host_halves.h"
// For g++, that has taken its place.
#ifndef __HIPCC_RTC__
#include <hip/hip_fp16.h>
#endif

#include "half_math.h"
#include "vector_operators.h"

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

template <>
struct HalfTraits<__half> {
  static KERNWRIGHT_HOST_DEVICE float widen(__half value) { return __half2float(value); }
  static KERNWRIGHT_HOST_DEVICE __half narrow(float value) { return __float2half(value); }
};

}  // namespace kwr

#ifndef KERNWRIGHT_TWIN
// HIP 6 keeps these in an unnamed namespace, where ::hexp no longer finds them once bfloat16 has one.
using ::__habs, ::__habs2, ::__hadd2, ::__hdiv, ::__hfma, ::__hfma2, ::__hmul, ::__hmul2, ::__hneg, ::__hsub,
    ::__hsub2;
using ::hceil, ::h2ceil, ::hcos, ::h2cos, ::hexp, ::h2exp, ::hexp10, ::h2exp10, ::hexp2, ::h2exp2, ::hfloor,
    ::h2floor, ::hlog, ::h2log, ::hlog10, ::h2log10, ::hlog2, ::h2log2, ::hrcp, ::h2rcp, ::hrint, ::h2rint,
    ::hrsqrt, ::h2rsqrt, ::hsin, ::h2sin, ::hsqrt, ::h2sqrt, ::htrunc, ::h2trunc;

KERNWRIGHT_FALLBACK KERNWRIGHT_HOST_DEVICE __half __double2half(double value) {
  return kwr::bit_cast<__half>(static_cast<_Float16>(value));
}

#ifndef __HIPCC_RTC__
namespace kwr {

// Rounds to nearest, and takes one step if that went the wrong way.
inline __half round_to_half(float value, bool is_up) {
  const __half nearest = __float2half(value);
  const float wide = __half2float(nearest);
  if (!(is_up ? wide < value : wide > value)) return nearest;
  return bit_cast<__half>(uint16_t(bit_cast<uint16_t>(nearest) + (is_up == (value > 0) ? 1 : -1)));
}

}  // namespace kwr

// On the host, HIP's round to nearest.
KERNWRIGHT_PREFER inline __half __float2half_ru(float value) { return kwr::round_to_half(value, true); }
KERNWRIGHT_PREFER inline __half __float2half_rd(float value) { return kwr::round_to_half(value, false); }
KERNWRIGHT_PREFER inline __half __float2half_rz(float value) { return kwr::round_to_half(value, value < 0); }
#endif

// HIP takes a <= b for !(b < a), which is true of a NaN.
#if !defined(__HIP_NO_HALF_OPERATORS__) && !defined(__CUDA_NO_HALF_OPERATORS__)
KERNWRIGHT_PREFER KERNWRIGHT_HOST_DEVICE bool operator<=(const __half& a, const __half& b) {
  return __half2float(a) <= __half2float(b);
}
KERNWRIGHT_PREFER KERNWRIGHT_HOST_DEVICE bool operator>=(const __half& a, const __half& b) {
  return __half2float(a) >= __half2float(b);
}
#endif
#if !defined(__HIP_NO_HALF_OPERATORS__) && !defined(__CUDA_NO_HALF2_OPERATORS__)
KERNWRIGHT_PAIR_COMPARISON(__half2, !=)
KERNWRIGHT_PAIR_COMPARISON(__half2, <=)
KERNWRIGHT_PAIR_COMPARISON(__half2, >=)
#endif
#endif

#endif
