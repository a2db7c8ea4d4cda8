// NVIDIA's mma on the matrix cores of gfx90a, gfx942 and gfx950.
//
// One MFMA multiplies 16 x K by K x 16 with all 64 lanes: mfma() below does that for each of mma's types.
// NVIDIA's fragments lie in other lanes, and an mma that is compiled alone has to move them there and back.
// The two logical warps want two different products, so both go into one MFMA: its 16 rows are the 8 columns
// of each warp's B, and its 16 columns are 8 rows of each warp's A. Half of the result crosses the warps and
// is thrown away. kernwright's compiler pass sees whole loops, and avoids both costs: see seams.h.
//
// Define KERNWRIGHT_MMA_WHOLE_WAVEFRONTS if both logical warps always reach each mma together; the
// test and the one-warp form then disappear. Define KERNWRIGHT_MMA_SHUFFLES never to use MFMA.
#pragma once

#include "formats.h"
#include "integer.h"

#if (defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)) && !defined(KERNWRIGHT_MMA_SHUFFLES)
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

// Bytes `first` and `first` + 2 of a register of 8-bit floats, as two f16.
template <class T>
KERNWRIGHT_PTX uint32_t two_halves(uint32_t word, int first) {
  const uint32_t bytes = word << 8 * (1 - first) & 0xff00ff00;
  if (std::is_same_v<T, e5m2>) return bytes;
  // Read as an f16, e4m3's fields stand for a value 256 times smaller. Its NaN lacks one exponent bit.
  const uint32_t fields = bytes >> 1 & 0x3f803f80;
  const uint32_t scaled = (bytes & 0x80008000) | ((fields + 0x00800080) & 0x40004000) | fields;
  return bits_of(same_bits<Native<_Float16, 2>>(scaled) * static_cast<_Float16>(256));
}

#endif

#if KERNWRIGHT_PTX_MFMA

using TwoWords = Native<uint32_t, 2>;

#ifdef KERNWRIGHT_MMA_WHOLE_WAVEFRONTS
constexpr bool wavefronts_are_whole = true;
#else
constexpr bool wavefronts_are_whole = false;
#endif

KERNWRIGHT_PTX bool whole_wavefront_is_here() {
  return wavefronts_are_whole || __builtin_amdgcn_ballot_w64(true) == ~0ULL;
}

// f16 holds every 8-bit float exactly.
template <class T>
KERNWRIGHT_PTX Native<_Float16, 4> four_halves(uint32_t word) {
  return same_bits<Native<_Float16, 4>>(TwoWords{two_halves<T>(word, 0), two_halves<T>(word, 1)});
}

// So does bf16.
template <class T>
KERNWRIGHT_PTX Native<int16_t, 4> four_bf16(uint32_t word) {
  const auto floats = __builtin_convertvector(four_halves<T>(word), Native<float, 4>);
  return __builtin_convertvector(same_bits<Native<int32_t, 4>>(floats) >> 16, Native<int16_t, 4>);
}

// The eight 4-bit integers of a word, as signed bytes.
template <class T>
KERNWRIGHT_PTX TwoWords eight_bytes(uint32_t word) {
  const TwoWords nibbles = TwoWords{word, word >> 4} & 0x0f0f0f0f;
  // A byte of the sum is the nibble's signed value plus 128, so none carries into the next.
  return is_signed<T> ? ((nibbles ^ 0x08080808) + 0x78787878) ^ 0x80808080 : nibbles;
}

template <int Depth>
KERNWRIGHT_PTX Native<int32_t, 4> mfma_of_bytes(TwoWords x, TwoWords y, Native<int32_t, 4> d) {
#ifdef __gfx90a__
  for (int k = 0; k < Depth; ++k) d = __builtin_amdgcn_mfma_i32_16x16x16i8(x[k], y[k], d, 0, 0, 0);
  return d;
#else
  return __builtin_amdgcn_mfma_i32_16x16x32_i8(same_bits<int64_t>(x), same_bits<int64_t>(y), d, 0, 0, 0);
#endif
}

// MFMA's integers are signed. With its top bit flipped, an unsigned byte x is the signed s = x - 128, and so
// x * y = s * y - (-128) * y. Sums wrap.
template <class X, class Y, int Depth>
KERNWRIGHT_PTX Native<int32_t, 4> mfma_of_unsigned(TwoWords x, TwoWords y, Native<int32_t, 4> d) {
  const TwoWords top_bits = {0x80808080, Depth > 1 ? 0x80808080 : 0};
  if constexpr (!is_signed<X>) x ^= top_bits;
  if constexpr (!is_signed<Y>) y ^= top_bits;
  constexpr int32_t squares = is_signed<X> || is_signed<Y> ? 0 : 128 * 128 * 16 * Depth;
  Native<int32_t, 4> excess = -squares;
  if constexpr (!is_signed<X>) excess = mfma_of_bytes<Depth>(top_bits, y, excess);
  if constexpr (!is_signed<Y>) excess = mfma_of_bytes<Depth>(x, top_bits, excess);
  using Wrapping = Native<uint32_t, 4>;
  return same_bits<decltype(d)>(same_bits<Wrapping>(mfma_of_bytes<Depth>(x, y, d)) -
                                same_bits<Wrapping>(excess));
}

template <int Depth>
KERNWRIGHT_PTX Native<float, 4> mfma_of_tf32(TwoWords x, TwoWords y, Native<float, 4> d) {
  const Native<float, 2> rows = {tf32_value(x[0]), tf32_value(x[1])};
  const Native<float, 2> columns = {tf32_value(y[0]), tf32_value(y[1])};
#ifdef __gfx942__
  return __builtin_amdgcn_mfma_f32_16x16x8_xf32(rows, columns, d, 0, 0, 0);
#else
  for (int k = 0; k < Depth; ++k) d = __builtin_amdgcn_mfma_f32_16x16x4f32(rows[k], columns[k], d, 0, 0, 0);
  return d;
#endif
}

// gfx90a has no 8-bit floats, and gfx942's have no infinity, which e5m2 needs.
template <class X, class Y, int Depth>
KERNWRIGHT_PTX Native<float, 4> mfma_through_halves(TwoWords x, TwoWords y, Native<float, 4> d) {
  for (int k = 0; k < Depth; ++k) {
#ifdef __gfx90a__
    // Its MFMA takes a subnormal for zero. Those of e5m2 are subnormal as f16, but not as bf16.
    if constexpr (std::is_same_v<X, e5m2> || std::is_same_v<Y, e5m2>) {
      d = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(four_bf16<X>(x[k]), four_bf16<Y>(y[k]), d, 0, 0, 0);
      continue;
    }
#endif
    d = __builtin_amdgcn_mfma_f32_16x16x16f16(four_halves<X>(x[k]), four_halves<Y>(y[k]), d, 0, 0, 0);
  }
  return d;
}

// To gfx942, the bits of an e4m3 stand for half its value. But 0x80 is its NaN, and 0x7f and 0xff are
// numbers.
KERNWRIGHT_PTX TwoWords halved_e4m3(TwoWords bytes) {
  const TwoWords size = bytes & 0x7f7f7f7f;
  const TwoWords is_nan = (size + 0x01010101) >> 7 & 0x01010101;
  const TwoWords sign = bytes & (size + 0x7f7f7f7f) & 0x80808080;  // Zero has none.
  return (size + is_nan) | sign;
}

template <class X, class Y, int Depth>
KERNWRIGHT_PTX Native<float, 4> mfma_of_fp8(TwoWords x, TwoWords y, Native<float, 4> d) {
#ifdef __gfx950__
  const auto rows = same_bits<int64_t>(x), columns = same_bits<int64_t>(y);
  constexpr bool x_e4m3 = std::is_same_v<X, e4m3>, y_e4m3 = std::is_same_v<Y, e4m3>;
  if (x_e4m3 && y_e4m3) return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(rows, columns, d, 0, 0, 0);
  if (x_e4m3) return __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8(rows, columns, d, 0, 0, 0);
  if (y_e4m3) return __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8(rows, columns, d, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(rows, columns, d, 0, 0, 0);
#else
#ifdef __gfx942__
  if constexpr (std::is_same_v<X, e4m3> && std::is_same_v<Y, e4m3>) {
    const auto rows = same_bits<int64_t>(halved_e4m3(x)), columns = same_bits<int64_t>(halved_e4m3(y));
    const Native<float, 4> quarter =
        __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(rows, columns, Native<float, 4>{}, 0, 0, 0);
    return __builtin_elementwise_fma(quarter, Native<float, 4>(4), d);
  }
#endif
  return mfma_through_halves<X, Y, Depth>(x, y, d);
#endif
}

// Adds one 16 x 16 product to `d`. Lane 16q + i passes quarter q of row i in `x`, and of column i in `y`. It
// gets rows 4q to 4q + 3 of column i. X and Y are the types of the elements. Words from `Depth` on are zero.
template <class X, class Y, class Sum, int Depth>
KERNWRIGHT_PTX Native<Sum, 4> mfma(TwoWords x, TwoWords y, Native<Sum, 4> d) {
  if constexpr (std::is_same_v<X, f16>) {
    using Halves = Native<_Float16, 4>;
    return __builtin_amdgcn_mfma_f32_16x16x16f16(same_bits<Halves>(x), same_bits<Halves>(y), d, 0, 0, 0);
  } else if constexpr (std::is_same_v<X, bf16>) {
    using Shorts = Native<int16_t, 4>;
    return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(same_bits<Shorts>(x), same_bits<Shorts>(y), d, 0, 0, 0);
  } else if constexpr (std::is_same_v<X, tf32>) {
    return mfma_of_tf32<Depth>(x, y, d);
  } else if constexpr (is_float<X>) {
    return mfma_of_fp8<X, Y, Depth>(x, y, d);
  } else if constexpr (width<X> == 4) {
    for (int k = 0; k < Depth; ++k) d = mfma_of_bytes<2>(eight_bytes<X>(x[k]), eight_bytes<Y>(y[k]), d);
    return d;
  } else if constexpr (is_signed<X> && is_signed<Y>) {
    return mfma_of_bytes<Depth>(x, y, d);
  } else {
    return mfma_of_unsigned<X, Y, Depth>(x, y, d);
  }
}

template <class T>
constexpr bool is_byte_or_halves = is_any_of<T, f16, bf16, int8_t>;

// Whether two steps along k fit into one MFMA.
template <class X, class Y, int Depth>
constexpr bool fits_twice = is_byte_or_halves<X> && is_byte_or_halves<Y> &&
#ifdef __gfx950__
                            true;
#else
                            Depth == 1;
#endif

template <class X, class Y, class Sum, int Depth>
KERNWRIGHT_PTX Native<Sum, 4> mfma_twice(TwoWords x, TwoWords y, TwoWords next_x, TwoWords next_y,
                                         Native<Sum, 4> d) {
#ifdef __gfx950__
  if constexpr (Depth == 2) {
    const Native<uint32_t, 4> rows = {x[0], x[1], next_x[0], next_x[1]};
    const Native<uint32_t, 4> columns = {y[0], y[1], next_y[0], next_y[1]};
    if constexpr (std::is_same_v<X, f16>) {
      using Halves = Native<_Float16, 8>;
      return __builtin_amdgcn_mfma_f32_16x16x32_f16(same_bits<Halves>(rows), same_bits<Halves>(columns), d, 0,
                                                    0, 0);
    } else if constexpr (std::is_same_v<X, bf16>) {
      using Halves = Native<__bf16, 8>;
      return __builtin_amdgcn_mfma_f32_16x16x32_bf16(same_bits<Halves>(rows), same_bits<Halves>(columns), d,
                                                     0, 0, 0);
    } else {
      using Words = Native<int32_t, 4>;
      return __builtin_amdgcn_mfma_i32_16x16x64_i8(same_bits<Words>(rows), same_bits<Words>(columns), d, 0, 0,
                                                   0);
    }
  }
#endif
  return mfma<X, Y, Sum, 2>(TwoWords{x[0], next_x[0]}, TwoWords{y[0], next_y[0]}, d);
}

template <class A, class B, class Sum, int Rows, int Depth>
KERNWRIGHT_PTX void multiply_by_mfma(Reg<Sum, 2 * Rows>& sums, const Reg<uint32_t, Rows * Depth>& a,
                                     const Reg<uint32_t, Depth>& b) {
  // To mma, a lane is 32 * warp + 4 * line + quarter. To MFMA, it is 16 * quarter + line.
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

  TwoWords columns = {};
  for (int k = 0; k < Depth; ++k) columns[k] = kwr::wave_read(b.at[k], holder_of_b);
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    TwoWords rows = {};
    for (int k = 0; k < Depth; ++k) rows[k] = kwr::wave_read(a.at[Rows * k + r], holder_of_a);
    const auto d = mfma<B, A, Sum, Depth>(columns, rows, {});
    const auto own = second_warp ? d.zw : d.xy;
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      sums.at[2 * r + e] += same_bits<Sum>(kwr::wave_read(bits_of<Sum>(own[e]), holder_of_sums));
    }
  }
}

#endif

}  // namespace kwptx::detail
