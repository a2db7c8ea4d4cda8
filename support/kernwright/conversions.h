// Conversions to integers that round as their names say and saturate, as CUDA's do.
//
// HIP's are plain casts, which C++ leaves undefined out of range. Those from and to a 16-bit float are in
// half_exact.h.
#pragma once

#include "base.h"
#include "casts.h"

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

// A fraction is cut off. A NaN gives 0, or only the top bit where either type has 64.
template <class Integer, class Real>
KERNWRIGHT_DEVICE Integer saturate_whole(Real whole) {
#ifdef __HIP_DEVICE_COMPILE__
  if constexpr (sizeof(Integer) >= 4) return saturate<Integer>(whole);
#endif
  using Bits = std::make_unsigned_t<Integer>;
  constexpr Bits top = Bits{1} << (8 * sizeof(Integer) - 1);
  constexpr bool is_signed = std::is_signed<Integer>::value;
  constexpr Integer lowest = is_signed ? Integer(top) : 0;
  if (whole != whole) return sizeof(Integer) == 8 || sizeof(Real) == 8 ? Integer(top) : 0;
  if (whole <= Real(lowest)) return lowest;
  return whole >= Real(top) * (is_signed ? 1 : 2) ? Integer(~lowest) : static_cast<Integer>(whole);
}

}  // namespace kwr

// Defines name_rn, name_rz, name_rd and name_ru. `real` is `value` as a float or a double.
#define KERNWRIGHT_TO_INTEGER(name, Integer, From, real)                                                \
  KERNWRIGHT_DEVICE Integer name##_rn(From value) { return kwr::saturate_whole<Integer>(rint(real)); }  \
  KERNWRIGHT_DEVICE Integer name##_rz(From value) { return kwr::saturate_whole<Integer>(real); }        \
  KERNWRIGHT_DEVICE Integer name##_rd(From value) { return kwr::saturate_whole<Integer>(floor(real)); } \
  KERNWRIGHT_DEVICE Integer name##_ru(From value) { return kwr::saturate_whole<Integer>(ceil(real)); }

KERNWRIGHT_TO_INTEGER(kwr_float2int, int, float, value)
KERNWRIGHT_TO_INTEGER(kwr_float2uint, unsigned, float, value)
KERNWRIGHT_TO_INTEGER(kwr_float2ll, long long, float, value)
KERNWRIGHT_TO_INTEGER(kwr_float2ull, unsigned long long, float, value)
KERNWRIGHT_TO_INTEGER(kwr_double2int, int, double, value)
KERNWRIGHT_TO_INTEGER(kwr_double2uint, unsigned, double, value)
KERNWRIGHT_TO_INTEGER(kwr_double2ll, long long, double, value)
KERNWRIGHT_TO_INTEGER(kwr_double2ull, unsigned long long, double, value)

#endif
