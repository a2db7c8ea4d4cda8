// NVIDIA's mma on the matrix cores of gfx90a and gfx942.
//
// One MFMA multiplies 16 x K by K x 16 with all 64 lanes. The two logical warps want two different
// products, so both go into one: its 16 rows are the 8 columns of each warp's B, and its 16 columns
// are 8 rows of each warp's A. Half of the result crosses the warps and is thrown away. Every
// register takes one lane permutation on the way in, and every sum one on the way out.
//
// Define KERNWRIGHT_MMA_WHOLE_WAVEFRONTS if both logical warps always reach each mma together; the
// test and the one-warp form then disappear. Define KERNWRIGHT_MMA_SHUFFLES never to use MFMA.
#pragma once

#include "formats.h"
#include "integer.h"

#if (defined(__gfx90a__) || defined(__gfx942__)) && !defined(KERNWRIGHT_MMA_SHUFFLES)
#define KERNWRIGHT_PTX_MFMA 1
#else
#define KERNWRIGHT_PTX_MFMA 0
#endif

namespace kwptx::detail {

// Tensor cores ignore the low 13 bits.
KERNWRIGHT_PTX float tf32_value(uint32_t bits) { return same_bits<float>(bits & 0xffffe000); }

#if defined(__HIP_DEVICE_COMPILE__)

template <class T, int N>
using Native = T __attribute__((ext_vector_type(N)));

// Bytes `first` and `first` + 2 of a register of 8-bit floats or integers, as two f16.
template <class T>
KERNWRIGHT_PTX uint32_t two_halves(uint32_t word, int first) {
  if constexpr (!is_float<T>) {
    // The f16 0x6400 is 1024, and its last digit is worth one.
    const uint32_t biased = (word >> 8 * first & 0x00ff00ff) ^ (is_signed<T> ? 0x64806480 : 0x64006400);
    return bits_of(same_bits<Native<_Float16, 2>>(biased) -
                   static_cast<_Float16>(is_signed<T> ? 1152 : 1024));
  }
  const uint32_t bytes = word << 8 * (1 - first) & 0xff00ff00;
  if (std::is_same_v<T, e5m2>) return bytes;
  // Read as an f16, e4m3's fields stand for a value 256 times smaller. Its NaN lacks one exponent bit.
  const uint32_t fields = bytes >> 1 & 0x3f803f80;
  const uint32_t scaled = (bytes & 0x80008000) | ((fields + 0x00800080) & 0x40004000) | fields;
  return bits_of(same_bits<Native<_Float16, 2>>(scaled) * static_cast<_Float16>(256));
}

#endif

#if KERNWRIGHT_PTX_MFMA

KERNWRIGHT_PTX bool whole_wavefront_is_here() {
#ifdef KERNWRIGHT_MMA_WHOLE_WAVEFRONTS
  return true;
#else
  return __builtin_amdgcn_ballot_w64(true) == ~0ULL;
#endif
}

// Four elements of a register as f16, which holds every 8-bit integer and every 8-bit float exactly.
// MFMA's own 8-bit forms would serve only s8 by s8: its integers are signed, its floats another format.
template <class T>
KERNWRIGHT_PTX Native<_Float16, 4> four_halves(uint32_t word, int first) {
  Native<_Float16, 4> halves;
  if constexpr (width<T> == 8) {
    halves = same_bits<decltype(halves)>(Native<uint32_t, 2>{two_halves<T>(word, 0), two_halves<T>(word, 1)});
  } else {
    for (int i = 0; i < 4; ++i)
      halves[i] = static_cast<_Float16>(static_cast<int16_t>(packed_field<T>(word, first + i)));
  }
  return halves;
}

// One 16 x 16 product. X and Y are the element types of the rows and of the columns.
template <class X, class Y, int Depth>
KERNWRIGHT_PTX auto mfma(const Reg<uint32_t, Depth>& x, const Reg<uint32_t, Depth>& y) {
  Native<float, 4> d = {};
  if constexpr (width<X> == 16) {
    const Native<uint32_t, 2> x64 = {x.at[0], Depth == 2 ? x.at[Depth - 1] : 0};
    const Native<uint32_t, 2> y64 = {y.at[0], Depth == 2 ? y.at[Depth - 1] : 0};
    if constexpr (std::is_same_v<X, f16>) {
      using Halves = Native<_Float16, 4>;
      d = __builtin_amdgcn_mfma_f32_16x16x16f16(same_bits<Halves>(x64), same_bits<Halves>(y64), d, 0, 0, 0);
    } else {
      using Shorts = Native<int16_t, 4>;
      d = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(same_bits<Shorts>(x64), same_bits<Shorts>(y64), d, 0, 0,
                                                    0);
    }
  } else if constexpr (std::is_same_v<X, tf32>) {
    for (int k = 0; k < Depth; ++k) {
      d = __builtin_amdgcn_mfma_f32_16x16x4f32(tf32_value(x.at[k]), tf32_value(y.at[k]), d, 0, 0, 0);
    }
  } else {
    for (int k = 0; k < Depth; ++k) {
      for (int first = 0; first < 32 / width<X>; first += 4) {
        d = __builtin_amdgcn_mfma_f32_16x16x16f16(four_halves<X>(x.at[k], first),
                                                  four_halves<Y>(y.at[k], first), d, 0, 0, 0);
      }
    }
  }
  return d;
}

template <class A, class B, class Sum, int Rows, int Depth>
KERNWRIGHT_PTX void multiply_by_mfma(Reg<Sum, 2 * Rows>& sums, const Reg<uint32_t, Rows * Depth>& a,
                                     const Reg<uint32_t, Depth>& b) {
  const auto read = [](uint32_t word, uint32_t from) -> uint32_t {
    return __builtin_amdgcn_ds_bpermute(from * 4, word);
  };
  // To mma, a lane is 32 * warp + 4 * line + quarter. To MFMA, it is 16 * quarter + line, and its four
  // results are rows 4 * quarter + 0..3 of column `line`.
  const uint32_t lane = kwr::wave_lane();
  const uint32_t quarter = lane / 16;
  const uint32_t line = lane % 16;
  // MFMA's column 8w + g is row g of warp w's A.
  const uint32_t holder_of_a = 4 * line + quarter;
  // MFMA's row 4t + 2w + e is column 2t + e of warp w's B, so the two sums that mma's lane (w, g, t)
  // needs come out together, in MFMA's lane 16t + 8w + g.
  const uint32_t holder_of_b = 32 * (line / 2 % 2) + 4 * (line / 4 * 2 + line % 2) + quarter;
  const uint32_t holder_of_sums = 16 * (lane % 4) + lane / 4;
  const bool second_warp = line >= 8;

  Reg<uint32_t, Depth> columns;
  for (int k = 0; k < Depth; ++k) columns.at[k] = read(b.at[k], holder_of_b);
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    Reg<uint32_t, Depth> rows;
    for (int k = 0; k < Depth; ++k) rows.at[k] = read(a.at[Rows * k + r], holder_of_a);
    const auto d = mfma<B, A>(columns, rows);
    const auto own = second_warp ? d.zw : d.xy;
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      sums.at[2 * r + e] += same_bits<Sum>(read(bits_of(static_cast<Sum>(own[e])), holder_of_sums));
    }
  }
}

#endif

}  // namespace kwptx::detail
