// mma: D = A * B + C, with the matrices spread over the 32 lanes of a logical warp.
//
// Nearly every shape has the same layout. Lane 4g + t holds a quarter (number t) of rows g and g + 8
// of A, the same quarter of column g of B, and columns 2t and 2t + 1 of those two rows of C and D.
// A's registers alternate between its two rows, and each pairs with one of B's. So the register
// counts are all that a shape amounts to, and the order of k within them does not matter.
//
// The product comes from the matrix cores (mfma.h, rdna.h) when the whole wavefront is here, and from
// shuffles otherwise. Sums are made in f32, in another order than NVIDIA's and with other rounding.
#pragma once

#include "floating.h"
#include "integer.h"
#include "mfma.h"
#include "rdna.h"
#include "warp.h"

namespace kwptx {
namespace detail {

// What one register of A or B is, and what the sums are kept in.
template <class T>
using Fragment = std::conditional_t<std::is_same_v<T, double>, double, uint32_t>;
template <class T>
using Total = std::conditional_t<std::is_same_v<T, f16>, float, T>;

// The registers of C or D that hold N sums.
template <class T, int N>
using Totals = std::conditional_t<std::is_same_v<T, f16>, Reg<f16x2, N / 2>, Reg<T, N>>;

template <class T, int N>
KERNWRIGHT_PTX Reg<Total<T>, N> unpack_totals(Totals<T, N> registers) {
  const auto values = same_bits<Reg<T, N>>(registers);
  Reg<Total<T>, N> totals;
  for (int i = 0; i < N; ++i) {
    if constexpr (is_float<T>) {
      totals.at[i] = widen(values.at[i]);
    } else {
      totals.at[i] = values.at[i];
    }
  }
  return totals;
}

template <class T, class Sum, int N>
KERNWRIGHT_PTX Totals<T, N> pack_totals(Reg<Sum, N> totals) {
  Reg<T, N> values;
  for (int i = 0; i < N; ++i) values.at[i] = narrow<T, rn>(totals.at[i]);
  return same_bits<Totals<T, N>>(values);
}

// `sum` plus the dot product of the elements in one register of A and one of B.
template <class A, class B, Mods M, class Sum>
KERNWRIGHT_PTX Sum add_dot_product(Sum sum, Fragment<A> a, Fragment<B> b) {
  if constexpr (std::is_same_v<A, double>) {
    return ::fma(a, b, sum);
  } else if constexpr (std::is_same_v<A, b1>) {
    return sum + count_ones(has<M, xor_> ? a ^ b : a & b);
  } else if constexpr (std::is_same_v<A, tf32>) {
    return ::fmaf(tf32_value(a), tf32_value(b), sum);
#if defined(__HIP_DEVICE_COMPILE__)
  } else if constexpr (is_any_of<A, e4m3, e5m2>) {
    sum = add_dot_product<f16, f16, M>(sum, two_halves<A>(a, 0), two_halves<B>(b, 0));
    return add_dot_product<f16, f16, M>(sum, two_halves<A>(a, 1), two_halves<B>(b, 1));
#endif
#if KERNWRIGHT_PTX_MFMA
  } else if constexpr (std::is_same_v<A, int8_t> && std::is_same_v<B, int8_t>) {
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif
  } else {
    for (int i = 0; i < 32 / width<A>; ++i) {
      if constexpr (is_float<A>) {
        sum = ::fmaf(widen(read_as<A>(a >> i * width<A>)), widen(read_as<B>(b >> i * width<B>)), sum);
      } else {
        sum += packed_field<A>(a, i) * packed_field<B>(b, i);
      }
    }
    return sum;
  }
}

// Adds A * B to `sums`. Each lane fetches its two rows and two columns, a quarter at a time.
template <class A, class B, Mods M, class Sum, int Rows, int Depth>
KERNWRIGHT_PTX void multiply_by_shuffles(Reg<Sum, 2 * Rows>& sums, const Reg<Fragment<A>, Rows * Depth>& a,
                                         const Reg<Fragment<B>, Depth>& b) {
  const uint32_t own_row = kwr::lane_id() / 4 * 4;
  const uint32_t own_columns = kwr::lane_id() % 4 * 8;
#pragma unroll
  for (int k = 0; k < Depth; ++k) {
#pragma unroll 1
    for (uint32_t quarter = 0; quarter < 4; ++quarter) {
      const auto left = read_lane(b.at[k], own_columns + quarter);
      const auto right = read_lane(b.at[k], own_columns + 4 + quarter);
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        const auto row = read_lane(a.at[Rows * k + r], own_row + quarter);
        sums.at[2 * r] = add_dot_product<A, B, M>(sums.at[2 * r], row, left);
        sums.at[2 * r + 1] = add_dot_product<A, B, M>(sums.at[2 * r + 1], row, right);
      }
    }
  }
}

#if KERNWRIGHT_PTX_MFMA
// The same for a warp that has the wavefront to itself. The quarters of A go round each group of four lanes,
// and a lane fetches the quarters of B that go with the one it holds.
template <class A, class B, Mods M, class Sum, int Rows, int Depth>
KERNWRIGHT_PTX void multiply_alone(Reg<Sum, 2 * Rows>& sums, Reg<uint32_t, Rows * Depth> a,
                                   const Reg<uint32_t, Depth>& b) {
  const uint32_t lane = kwr::wave_lane();
  const uint32_t own_columns = (lane & 32) + lane % 4 * 8;
#pragma unroll 1
  for (uint32_t turn = 0; turn < 4; ++turn) {
    const uint32_t holder = own_columns + (lane + turn) % 4;
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      const uint32_t left = kwr::wave_read(b.at[k], holder), right = kwr::wave_read(b.at[k], holder + 4);
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        uint32_t& row = a.at[Rows * k + r];
        sums.at[2 * r] = add_dot_product<A, B, M>(sums.at[2 * r], row, left);
        sums.at[2 * r + 1] = add_dot_product<A, B, M>(sums.at[2 * r + 1], row, right);
        row = kwr::dpp::read<kwr::dpp::quad_perm(1, 2, 3, 0)>(row);
      }
    }
  }
}
#endif

// Adds what `multiply` adds to `c`. An integer product alone cannot overflow, so only the last sum wraps.
template <class C, int Count, class Multiply>
KERNWRIGHT_PTX Totals<C, Count> accumulate(Totals<C, Count> c, Multiply multiply) {
  Reg<Total<C>, Count> sums = unpack_totals<C, Count>(c);
  if constexpr (is_float<C>) {
    multiply(sums);
    return pack_totals<C>(sums);
  } else {
    Reg<C, Count> product{};
    multiply(product);
    for (int i = 0; i < Count; ++i) sums.at[i] = add<C>(sums.at[i], product.at[i]);
    return sums;
  }
}

}  // namespace detail

#if KERNWRIGHT_PTX_MFMA
namespace seam {

// Four sums: as four f32 or s32, or as two words of two f16.
template <class C>
using Sums =
    std::conditional_t<std::is_same_v<C, f16>, detail::TwoWords, detail::Native<detail::Total<C>, 4>>;

// An mma in the registers of m16n8k16. A shape of eight rows passes them twice, and a shallower one is padded
// with zeros. The last five are for the pass: the MFMA of these types, the one for two steps if there is one,
// whether both warps are sure to be here, whether they may be, and `Depth`.
template <class A, class B, class C, int Rows, int Depth, class Mfma, class MfmaTwice>
KERNWRIGHT_PTX Sums<C> product(detail::Native<uint32_t, 4> a, detail::TwoWords b, Sums<C> c, Mfma* /*mfma*/,
                               MfmaTwice* /*mfma_twice*/, bool /*is_whole*/, bool may_be_whole,
                               int /*depth*/) {
  using Sum = detail::Total<C>;
  Reg<uint32_t, Rows * Depth> rows;
  Reg<uint32_t, Depth> columns;
  for (int i = 0; i < Rows * Depth; ++i) rows.at[i] = a[i / Rows * 2 + i % Rows];
  for (int i = 0; i < Depth; ++i) columns.at[i] = b[i];
  detail::Totals<C, 2 * Rows> totals;
  __builtin_memcpy(&totals, &c, sizeof totals);
  totals = detail::accumulate<C, 2 * Rows>(totals, [&](auto& sums) __attribute__((always_inline)) {
    if (may_be_whole && __builtin_expect(detail::whole_wavefront_is_here(), true)) {
      detail::multiply_by_mfma<A, B, Sum, Rows, Depth>(sums, rows, columns);
    } else {
      detail::multiply_alone<A, B, none, Sum, Rows, Depth>(sums, rows, columns);
    }
  });
  __builtin_memcpy(&c, &totals, sizeof totals);
  return c;
}

}  // namespace seam
#endif

namespace detail {

template <class A, class B, class C, Mods M, int Rows, int Depth>
KERNWRIGHT_PTX Totals<C, 2 * Rows> multiply(const In<Fragment<A>> (&a)[Rows * Depth],
                                            const In<Fragment<B>> (&b)[Depth], Totals<C, 2 * Rows> c) {
#if KERNWRIGHT_PTX_MFMA
  if constexpr (!is_any_of<A, double, b1>) {
    Native<uint32_t, 4> rows = {};
    TwoWords columns = {};
    seam::Sums<C> sums = {};
    for (int i = 0; i < 2 * Depth; ++i) rows[i] = a[i * Rows / 2];
    for (int i = 0; i < Depth; ++i) columns[i] = b[i];
    constexpr int words = sizeof c / 4;
    using Element = std::conditional_t<std::is_same_v<C, f16>, uint32_t, Total<C>>;
    auto elements = same_bits<Reg<Element, words>>(c);
    for (int i = 0; i < 2 * words / Rows; ++i) sums[i] = elements.at[i % words];
    decltype(&mfma_twice<B, A, Total<C>, Depth>) twice = nullptr;
    if constexpr (fits_twice<B, A, Depth>) twice = &mfma_twice<B, A, Total<C>, Depth>;
    sums = seam::product<A, B, C, Rows, Depth>(rows, columns, sums, &mfma<B, A, Total<C>, Depth>, twice,
                                               wavefronts_are_whole, true, Depth);
    for (int i = 0; i < words; ++i) elements.at[i] = sums[i];
    return same_bits<decltype(c)>(elements);
  }
#endif
  Reg<Fragment<A>, Rows * Depth> rows;
  Reg<Fragment<B>, Depth> columns;
  for (int i = 0; i < Rows * Depth; ++i) rows.at[i] = a[i];
  for (int i = 0; i < Depth; ++i) columns.at[i] = b[i];
  return accumulate<C, 2 * Rows>(c, [&](auto& sums) __attribute__((always_inline)) {
#ifdef KERNWRIGHT_PTX_WMMA
    if constexpr (has_wmma<A, B>) {
      multiply_by_wmma<WmmaUnit, A, B, Total<C>, Rows, Depth>(sums, rows, columns);
    } else
#endif
      multiply_by_shuffles<A, B, M, Total<C>, Rows, Depth>(sums, rows, columns);
  });
}

}  // namespace detail

template <class D, class A, class B, class C, Mods M = none, int CountA, int CountB>
KERNWRIGHT_PTX auto mma(const In<detail::Fragment<A>> (&a)[CountA],
                        const In<detail::Fragment<B>> (&b)[CountB],
                        detail::Totals<C, 2 * CountA / CountB> c) {
  constexpr int rows = CountA / CountB;
  if constexpr (has<M, satfinite>) {
    const auto product = detail::multiply<A, B, C, M, rows, CountB>(a, b, {});
    for (int i = 0; i < 2 * rows; ++i) c.at[i] = add<C, sat>(c.at[i], product.at[i]);
    return c;
  } else if constexpr (std::is_same_v<C, D>) {
    return detail::multiply<A, B, C, M, rows, CountB>(a, b, c);
  } else {
    const auto wide = detail::unpack_totals<C, 2 * rows>(c);
    return detail::pack_totals<D>(detail::multiply<A, B, float, M, rows, CountB>(a, b, wide));
  }
}

// Volta's f16 shape: four independent 8x8x4 products, each on lanes 4q to 4q + 3 and the four lanes
// 16 above them. A lane holds one row of A and one column of B, or with the other layouts, four
// elements across them.
template <class D, class A, class B, class C, Mods M = none>
KERNWRIGHT_PTX detail::Totals<D, 8> mma_m8n8k4(Reg<uint32_t, 2> a, Reg<uint32_t, 2> b,
                                               detail::Totals<C, 8> c) {
  const uint32_t lane = kwr::lane_id();
  const auto element = [&](Reg<uint32_t, 2> fragment, bool across, uint32_t line, uint32_t k) {
    const uint32_t holder = (lane & 12) + line / 4 * 16 + (across ? k : line % 4);
    const uint64_t held = detail::read_lane(detail::same_bits<uint64_t>(fragment), holder);
    return detail::widen(detail::read_as<f16>(held >> 16 * (across ? line % 4 : k)));
  };
  static_assert(std::is_same_v<C, D>);
  constexpr bool whole_rows = std::is_same_v<D, f16>;
  Reg<float, 8> sums = detail::unpack_totals<C, 8>(c);
  for (uint32_t i = 0; i < 8; ++i) {
    const uint32_t row = lane / 16 * 4 + (whole_rows ? lane % 4 : (lane & 1) + (i & 2));
    const uint32_t column = whole_rows ? i : (i & 5) + (lane & 2);
    for (uint32_t k = 0; k < 4; ++k) {
      const float from_a = element(a, has<M, a_col>, row, k);
      sums.at[i] = ::fmaf(from_a, element(b, has<M, b_row>, column, k), sums.at[i]);
    }
  }
  return detail::pack_totals<D>(sums);
}

}  // namespace kwptx
