// Stands for cuda_fp16.h: HIP's half, and the functions on it that HIP lacks.
#pragma once

#include "host_halves.h"
// For g++, that has taken its place.
#ifndef __HIPCC_RTC__
#include <hip/hip_fp16.h>
#endif

#include "half_math.h"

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
#endif

#endif
