// Moving a word between the lanes of a logical warp, by the cheapest means that the pattern allows.
//
// Any pattern can go through ds_bpermute, which takes a register of addresses and a trip through the LDS
// crossbar. A pattern that is known at compile time can do better. DPP reads a neighbour within a row of 16
// lanes as part of the next arithmetic instruction, and ds_swizzle permutes each 32 lanes with no address.
// So `v += __shfl_xor_sync(~0u, v, 2)` is one v_add_f32_dpp, once its loop is unrolled.
//
// These split the warp into segments of `width` lanes, as CUDA's shuffles do. A lane whose source lies
// past the end of its segment keeps its own word. A lane that is not active gives zero.
#pragma once

#include "base.h"

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

// The ends of the caller's segment.
KERNWRIGHT_DEVICE unsigned segment_first(int width) { return lane_id() & (32 - width); }
KERNWRIGHT_DEVICE unsigned segment_last(int width) { return lane_id() | (31 & ~(32 - width)); }

#if defined(__HIP_DEVICE_COMPILE__)

namespace dpp {

// In quad_perm(a, b, c, d), the four lanes of each quad read its lanes a, b, c and d.
constexpr int quad_perm(int a, int b, int c, int d) { return a | b << 2 | c << 4 | d << 6; }
constexpr int row_from_above(int lanes) { return 0x100 + lanes; }
constexpr int row_from_below(int lanes) { return 0x110 + lanes; }
constexpr int row_rotate(int lanes) { return 0x120 + lanes; }
constexpr int wave_from_above = 0x130;
constexpr int wave_from_below = 0x138;

template <int Control>
KERNWRIGHT_DEVICE unsigned read(unsigned word) {
  return __builtin_amdgcn_update_dpp(0U, word, Control, 0xf, 0xf, true);
}

// The lanes of a row's quad keep `otherwise` if its bit of `Quads` is clear.
template <int Control, int Quads>
KERNWRIGHT_DEVICE unsigned read_or(unsigned word, unsigned otherwise) {
  return __builtin_amdgcn_update_dpp(otherwise, word, Control, 0xf, Quads, true);
}

}  // namespace dpp

// Reads lane `(lane & And | Or) ^ Xor` of the same 32.
template <int And, int Or, int Xor>
KERNWRIGHT_DEVICE unsigned swizzle(unsigned word) {
  return __builtin_amdgcn_ds_swizzle(word, And | Or << 5 | Xor << 10);
}

KERNWRIGHT_DEVICE bool is_fixed_pattern(unsigned operand, int width) {
  return __builtin_constant_p(operand) && __builtin_constant_p(width) && (width & (width - 1)) == 0 &&
         static_cast<int>(operand) < width;
}

#endif

KERNWRIGHT_DEVICE unsigned shuffle_xor(unsigned word, unsigned flip, int width, unsigned members) {
  flip %= 32;
#if defined(__HIP_DEVICE_COMPILE__)
  if (is_fixed_pattern(flip, width)) {
    if (flip == 1) return dpp::read<dpp::quad_perm(1, 0, 3, 2)>(word);
    if (flip == 2) return dpp::read<dpp::quad_perm(2, 3, 0, 1)>(word);
    if (flip == 4)
      return dpp::read_or<dpp::row_rotate(12), 0b0101>(word, dpp::read<dpp::row_rotate(4)>(word));
    if (flip == 8) return dpp::read<dpp::row_rotate(8)>(word);
    if (flip == 16) return swizzle<31, 0, 16>(word);
  }
#endif
  const unsigned source = lane_id() ^ flip;
  return warp_read(word, source <= segment_last(width) ? source : lane_id(), members);
}

KERNWRIGHT_DEVICE unsigned read_below(unsigned word, unsigned delta, int width, unsigned members) {
  delta %= 32;
  const bool inside = lane_id() - segment_first(width) >= delta;
#if defined(__HIP_DEVICE_COMPILE__)
  if (is_fixed_pattern(delta, width)) {
    const auto or_own = [&](unsigned read) { return inside ? read : word; };
    if (delta == 16) return swizzle<15, 0, 0>(word);
    if (width <= 16 && delta == 1) return or_own(dpp::read<dpp::row_from_below(1)>(word));
    if (width <= 16 && delta == 2) return or_own(dpp::read<dpp::row_from_below(2)>(word));
    if (width <= 16 && delta == 4) return or_own(dpp::read<dpp::row_from_below(4)>(word));
    if (delta == 8 && width == 16) return dpp::read_or<dpp::row_from_below(8), 0b1100>(word, word);
#ifdef __GFX9__
    if (delta == 1) return or_own(dpp::read<dpp::wave_from_below>(word));
#endif
  }
#endif
  return wave_read(word, wave_lane() - (inside ? delta : 0), members);
}

KERNWRIGHT_DEVICE unsigned read_above(unsigned word, unsigned delta, int width, unsigned members) {
  delta %= 32;
  const bool inside = lane_id() + delta <= segment_last(width);
#if defined(__HIP_DEVICE_COMPILE__)
  if (is_fixed_pattern(delta, width)) {
    const auto or_own = [&](unsigned read) { return inside ? read : word; };
    if (delta == 16) return swizzle<15, 16, 0>(word);
    if (width <= 16 && delta == 1) return or_own(dpp::read<dpp::row_from_above(1)>(word));
    if (width <= 16 && delta == 2) return or_own(dpp::read<dpp::row_from_above(2)>(word));
    if (width <= 16 && delta == 4) return or_own(dpp::read<dpp::row_from_above(4)>(word));
    if (delta == 8 && width == 16) return dpp::read_or<dpp::row_from_above(8), 0b0011>(word, word);
#ifdef __GFX9__
    if (delta == 1) return or_own(dpp::read<dpp::wave_from_above>(word));
#endif
  }
#endif
  return wave_read(word, wave_lane() + (inside ? delta : 0), members);
}

}  // namespace kwr

// kernwright's compiler pass looks at what is done with these: see ptx/seams.h.
namespace kwptx {
namespace seam {
KERNWRIGHT_DEVICE unsigned shift_up(unsigned word, unsigned delta) {
  return kwr::read_below(word, delta, 32, ~0u);
}
KERNWRIGHT_DEVICE unsigned shift_down(unsigned word, unsigned delta) {
  return kwr::read_above(word, delta, 32, ~0u);
}
}  // namespace seam
}  // namespace kwptx

namespace kwr {

// Reads the lane `delta` below.
KERNWRIGHT_DEVICE unsigned shuffle_up(unsigned word, unsigned delta, int width, unsigned members) {
#if defined(__HIP_DEVICE_COMPILE__)
  if (__builtin_constant_p(width) && width == 32) return kwptx::seam::shift_up(word, delta % 32);
#endif
  return read_below(word, delta, width, members);
}

// Reads the lane `delta` above.
KERNWRIGHT_DEVICE unsigned shuffle_down(unsigned word, unsigned delta, int width, unsigned members) {
#if defined(__HIP_DEVICE_COMPILE__)
  if (__builtin_constant_p(width) && width == 32) return kwptx::seam::shift_down(word, delta % 32);
#endif
  return read_above(word, delta, width, members);
}

// Reads lane `rank` of the segment.
KERNWRIGHT_DEVICE unsigned shuffle_from(unsigned word, unsigned rank, int width, unsigned members) {
  rank &= 31 & ~(32 - width);
#if defined(__HIP_DEVICE_COMPILE__)
  if (is_fixed_pattern(rank, width)) {
    if (width == 32 && rank == 0) return swizzle<0, 0, 0>(word);
    if (width == 32 && rank == 31) return swizzle<0, 31, 0>(word);
    if (width == 4 && rank == 0) return dpp::read<dpp::quad_perm(0, 0, 0, 0)>(word);
  }
#endif
  return warp_read(word, segment_first(width) | rank, members);
}

}  // namespace kwr

#endif
