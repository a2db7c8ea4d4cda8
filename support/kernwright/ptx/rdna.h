// NVIDIA's mma on the WMMA instructions of gfx11 and gfx12. This has been compiled, and never run.
//
// A wavefront there is one warp, and one WMMA multiplies 16 x 16 by 16 x 16. Lane 16h + i passes row i of one
// operand and column i of the other, and gets eight sums of column i. gfx11 wants all of a row in both halves
// h, and gfx12 half of it in each.
//
// The columns are the rows of mma's A. The rows are the eight columns of its B, twice over, and so placed
// that a lane's first four sums are those of columns 4h to 4h + 3.
#pragma once

#include "mfma.h"

#if defined(__HIP_DEVICE_COMPILE__)

namespace kwptx::detail {

template <class A, class B>
constexpr bool has_wmma =
    is_any_of<A, f16, bf16, int8_t, uint8_t> && is_any_of<B, f16, bf16, int8_t, uint8_t>;

// `Unit` has the generation, 11 or 12, and its instruction.
template <class Unit, class A, class B, class Sum, int Rows, int Depth>
KERNWRIGHT_PTX void multiply_by_wmma(Reg<Sum, 2 * Rows>& sums, const Reg<uint32_t, Rows * Depth>& a,
                                     const Reg<uint32_t, Depth>& b) {
  constexpr bool is_split = Unit::generation == 12;
  constexpr int quarters = is_split ? 2 : 4;  // Of a row, in each lane.
  constexpr int at_once = width<A> / 8;       // Of the registers along k.
  const uint32_t lane = kwr::lane_id();
  const uint32_t line = lane % 16;
  const uint32_t first_quarter = is_split ? lane / 16 * 2 : 0;
  // Half h gets the sums of rows 8h + i on gfx12, and of rows 2i + h on gfx11.
  const uint32_t column_of_b = is_split ? line / 8 * 4 + line % 4 : line % 2 * 4 + line / 2 % 4;

  Native<Sum, 8> d = {};
#pragma unroll
  for (int first = 0; first < Depth; first += at_once) {
    Native<uint32_t, quarters * at_once> rows = {}, columns = {};
#pragma unroll
    for (int i = 0; i < quarters * (Depth < at_once ? Depth : at_once); ++i) {
      const int k = first + i / quarters;
      const uint32_t quarter = first_quarter + i % quarters;
      const uint32_t upper = kwr::warp_read(a.at[Rows * k], line % 8 * 4 + quarter);
      const uint32_t lower = kwr::warp_read(a.at[Rows * k + Rows - 1], line % 8 * 4 + quarter);
      columns[i] = line < 8 ? upper : lower;
      rows[i] = kwr::warp_read(b.at[k], 4 * column_of_b + quarter);
    }
    d = Unit::template multiply<B, A>(rows, columns, d);
  }
#pragma unroll
  for (int i = 0; i < 2 * Rows; ++i) {
    const uint32_t holder = lane / 2 % 2 * 16 + i / 2 * 8 + lane / 4;
    const uint32_t even = kwr::warp_read(bits_of<Sum>(d[i % 2]), holder);
    const uint32_t odd = kwr::warp_read(bits_of<Sum>(d[2 + i % 2]), holder);
    sums.at[i] += same_bits<Sum>(lane % 2 == 0 ? even : odd);
  }
}

#if defined(KERNWRIGHT_MMA_SHUFFLES)
#elif defined(__GFX11__) && __has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32)
#define KERNWRIGHT_PTX_WMMA 11
#define KERNWRIGHT_PTX_WMMA_OF(types) __builtin_amdgcn_wmma_##types##_w32
#elif (defined(__gfx1200__) || defined(__gfx1201__)) && \
    __has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12)
#define KERNWRIGHT_PTX_WMMA 12
#define KERNWRIGHT_PTX_WMMA_OF(types) __builtin_amdgcn_wmma_##types##_w32_gfx12
#endif

#ifdef KERNWRIGHT_PTX_WMMA
struct WmmaUnit {
  static constexpr int generation = KERNWRIGHT_PTX_WMMA;

  template <class X, class Y, class Words, class Sums>
  static KERNWRIGHT_PTX Sums multiply(Words x, Words y, Sums d) {
    if constexpr (std::is_same_v<X, f16>) {
      using Halves = Native<_Float16, sizeof x / 2>;
      return KERNWRIGHT_PTX_WMMA_OF(f32_16x16x16_f16)(same_bits<Halves>(x), same_bits<Halves>(y), d);
    } else if constexpr (std::is_same_v<X, bf16>) {
      using Shorts = Native<int16_t, sizeof x / 2>;
      return KERNWRIGHT_PTX_WMMA_OF(f32_16x16x16_bf16)(same_bits<Shorts>(x), same_bits<Shorts>(y), d);
    } else {
      using Ints = Native<int32_t, sizeof x / 4>;
      return KERNWRIGHT_PTX_WMMA_OF(i32_16x16x16_iu8)(is_signed<X>, same_bits<Ints>(x), is_signed<Y>,
                                                      same_bits<Ints>(y), d, false);
    }
  }
};
#undef KERNWRIGHT_PTX_WMMA_OF
#endif

}  // namespace kwptx::detail

#endif
