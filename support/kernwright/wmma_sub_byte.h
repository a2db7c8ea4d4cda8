// The end of wmma.h: its shapes for 4-bit integers and for bits. Each is one mma, with one word of A and of B
// in each lane.
#pragma once

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr::wmma {
namespace experimental {

namespace precision {
using s4 = kwptx::s4;
using u4 = kwptx::u4;
using b1 = kwptx::b1;
}  // namespace precision

enum bmmaBitOp { bmmaBitOpXOR = 1, bmmaBitOpAND = 2 };
enum bmmaAccumulateOp { bmmaAccumulateOpPOPC = 1 };

}  // namespace experimental

template <class Use, int K, int Bits, bool Signed, class Layout>
struct fragment<Use, 8, 8, K, kwptx::Field<Bits, Signed>, Layout> {
  using element_type = kwptx::Field<Bits, Signed>;
  using storage_element_type = std::conditional_t<Signed, int, unsigned>;

  static constexpr int num_elements = 32 / Bits;
  static constexpr int num_storage_elements = 1;

  storage_element_type x[1];
};

template <class Use, int K, int Bits, bool Signed, class Layout>
KERNWRIGHT_DEVICE void load_matrix_sync(fragment<Use, 8, 8, K, kwptx::Field<Bits, Signed>, Layout>& to,
                                        const void* from, unsigned stride) {
  warp_barrier();
  to.x[0] = static_cast<const unsigned*>(from)[lane_id() / 4 * (stride / to.num_elements) + lane_id() % 4];
  warp_barrier();
}

template <int K>
KERNWRIGHT_DEVICE void store_matrix_sync(int* to, const fragment<accumulator, 8, 8, K, int>& from,
                                         unsigned stride, layout_t layout) {
  warp_barrier();
  for (int i = 0; i < 2; ++i) to[from.place(i).offset(stride, layout == mem_row_major)] = from.x[i];
  warp_barrier();
}

template <bool Signed>
KERNWRIGHT_DEVICE void mma_sync(fragment<accumulator, 8, 8, 32, int>& d,
                                const fragment<matrix_a, 8, 8, 32, kwptx::Field<4, Signed>, row_major>& a,
                                const fragment<matrix_b, 8, 8, 32, kwptx::Field<4, Signed>, col_major>& b,
                                const fragment<accumulator, 8, 8, 32, int>& c, bool saturate = false) {
  using T = kwptx::Field<4, Signed>;
  kwptx::tie(d.x[0], d.x[1]) =
      saturate ? kwptx::mma<int, T, T, int, kwptx::satfinite>({a.x[0]}, {b.x[0]}, {c.x[0], c.x[1]})
               : kwptx::mma<int, T, T, int>({a.x[0]}, {b.x[0]}, {c.x[0], c.x[1]});
}

KERNWRIGHT_DEVICE void bmma_sync(fragment<accumulator, 8, 8, 128, int>& d,
                                 const fragment<matrix_a, 8, 8, 128, kwptx::b1, row_major>& a,
                                 const fragment<matrix_b, 8, 8, 128, kwptx::b1, col_major>& b,
                                 const fragment<accumulator, 8, 8, 128, int>& c,
                                 experimental::bmmaBitOp operation = experimental::bmmaBitOpXOR,
                                 experimental::bmmaAccumulateOp = experimental::bmmaAccumulateOpPOPC) {
  using T = kwptx::b1;
  kwptx::tie(d.x[0], d.x[1]) =
      operation == experimental::bmmaBitOpXOR
          ? kwptx::mma<int, T, T, int, kwptx::xor_>({a.x[0]}, {b.x[0]}, {c.x[0], c.x[1]})
          : kwptx::mma<int, T, T, int, kwptx::and_>({a.x[0]}, {b.x[0]}, {c.x[0], c.x[1]});
}

}  // namespace kwr::wmma

#endif
