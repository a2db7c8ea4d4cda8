// mma.sp: a product in which half of A is zeros that are not stored.
//
// Of every four elements along a row, A holds two, and four bits of metadata say where those two stand. The
// zeros are put back, and the dense mma does the rest. A tf32 counts as two 16-bit elements here, and two
// 4-bit integers count as one byte.
#pragma once

#include "mma.h"

namespace kwptx {
namespace detail {

// The caller's register of the dense A, for row `g + 8 * row` and the `step`th register of B.
template <class A, int Depth>
KERNWRIGHT_PTX uint32_t with_zeros(uint32_t stored, uint32_t metadata, uint32_t selector, int row, int step) {
  constexpr bool is_wide = width<A> >= 16;
  constexpr uint32_t bits = is_wide ? 16 : 8;
  const uint32_t quad = kwr::lane_id() & 28;
  const uint32_t word = step % 2 * 4 + kwr::lane_id() % 4;  // Two dense words come from each stored one.
  const uint32_t pair = kwr::warp_read(stored, quad + word / 2) >> (is_wide ? 0 : word % 2 * 16);

  // A lane's metadata covers eight dense words: of both rows if the elements are wide, and else of one.
  const uint32_t part = Depth / 2 * selector + step / 2;
  const uint32_t places = is_wide ? kwr::warp_read(metadata, quad + part) >> (16 * row + word / 2 * 4)
                                  : kwr::warp_read(metadata, quad + 2 * part + row) >> 4 * word;
  uint64_t four = 0;
  for (int i = 0; i < 2; ++i)
    four |= uint64_t{pair >> i * bits & ((1U << bits) - 1)} << (places >> 2 * i & 3) * bits;
  return static_cast<uint32_t>(four >> (is_wide ? word % 2 * 32 : 0));
}

}  // namespace detail

template <class D, class A, class B, class C, Mods M = none, int Depth>
KERNWRIGHT_PTX auto mma_sp(const In<uint32_t> (&a)[Depth], const In<uint32_t> (&b)[Depth],
                           detail::Totals<C, 4> c, In<uint32_t> metadata, In<uint32_t> selector) {
  auto sums = has<M, satfinite> ? decltype(c){} : c;
#pragma unroll
  for (int k = 0; k < Depth; k += 2) {
    const auto dense = [&](int row, int step) __attribute__((always_inline)) {
      return detail::with_zeros<A, Depth>(a[k + row], metadata, selector, row, k + step);
    };
    sums = mma<D, A, B, C>({dense(0, 0), dense(1, 0), dense(0, 1), dense(1, 1)}, {b[k], b[k + 1]}, sums);
  }
  if constexpr (has<M, satfinite>) {
    for (int i = 0; i < 4; ++i) sums.at[i] = add<C, sat>(c.at[i], sums.at[i]);
  }
  return sums;
}

}  // namespace kwptx
