// Stands for mma.h: nvcuda::wmma on 32-lane logical warps.
//
// A fragment is laid out as PTX's mma wants it, so a product is a few calls to ptx/mma.h, which uses
// the matrix cores. Lane 4g + t holds rows g, g + 8, ... of A and of the accumulator, and columns
// g, g + 8, ... of B. The accumulator's elements are in the order that NVIDIA's are.
#pragma once

#include "bf16.h"

#ifdef KERNWRIGHT_GPU_COMPILER

#include <utility>

#include "ptx/mma.h"

namespace kwr::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision {
struct tf32;
}

enum layout_t { mem_row_major, mem_col_major };

namespace detail {

template <class Stored, class Operand>
struct Types {
  using stored = Stored;
  using operand = Operand;
};

// clang-format off
template <class T> struct Element : Types<T, T> {};
template <> struct Element<__half> : Types<__half, kwptx::f16> {};
template <> struct Element<__hip_bfloat16> : Types<__hip_bfloat16, kwptx::bf16> {};
template <> struct Element<precision::tf32> : Types<float, kwptx::tf32> {};
// clang-format on

struct Place {
  unsigned row;
  unsigned column;

  KERNWRIGHT_DEVICE size_t offset(unsigned stride, bool by_rows) const {
    return by_rows ? size_t{row} * stride + column : size_t{column} * stride + row;
  }
};

}  // namespace detail

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  using element_type = typename detail::Element<T>::stored;
  using storage_element_type = element_type;

  static constexpr bool is_a = std::is_same_v<Use, matrix_a>;
  static constexpr bool is_b = std::is_same_v<Use, matrix_b>;
  static constexpr int distinct = (is_a ? M * K : is_b ? K * N : M * N) / 32;
  // NVIDIA repeats the f16 elements of A and B until there are 16.
  static constexpr int num_elements = (is_a || is_b) && std::is_same_v<T, __half> ? 16 : distinct;
  static constexpr int num_storage_elements = num_elements;

  // A register of A or B holds this many neighbours along K, and a lane this many registers of them.
  static constexpr int packed = sizeof(element_type) < 4 ? 4 / sizeof(element_type) : 1;
  static constexpr int depth = K / (4 * packed);

  alignas(4) alignas(element_type) element_type x[num_elements];

  // Where in the matrix this lane's x[i] lies.
  static KERNWRIGHT_DEVICE detail::Place place(unsigned i) {
    const unsigned group = lane_id() / 4;
    const unsigned quarter = lane_id() % 4;
    const unsigned word = i % distinct / packed;
    const auto along_k = [&](unsigned step) { return (4 * step + quarter) * packed + i % packed; };
    if (is_a) return {group + word % (M / 8) * 8, along_k(word / (M / 8))};
    if (is_b) return {along_k(word % depth), group + word / depth * 8};
    return {group + i / 2 % (M / 8) * 8, i / 2 / (M / 8) * 8 + 2 * quarter + i % 2};
  }

  KERNWRIGHT_DEVICE auto word(int index) const {
    std::conditional_t<std::is_same_v<T, double>, double, uint32_t> bits;
    copy_bytes<sizeof bits>(&bits, &x[index * packed]);
    return bits;
  }
};

template <class Fragment>
KERNWRIGHT_DEVICE void fill_fragment(Fragment& to, const typename Fragment::element_type& value) {
#pragma unroll
  for (auto& element : to.x) element = value;
}

// The lanes that wrote the memory need not be those that read it, hence the barriers.

template <class Fragment>
KERNWRIGHT_DEVICE void load_matrix_sync(Fragment& to, const typename Fragment::element_type* from,
                                        unsigned stride, layout_t layout) {
  warp_barrier();
#pragma unroll
  for (int i = 0; i < Fragment::num_elements; ++i) {
    to.x[i] = from[Fragment::place(i).offset(stride, layout == mem_row_major)];
  }
}

template <class Use, int M, int N, int K, class T, class Layout>
KERNWRIGHT_DEVICE void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& to,
                                        const typename detail::Element<T>::stored* from, unsigned stride) {
  static_assert(!std::is_void_v<Layout>, "an accumulator is loaded with a layout");
  load_matrix_sync(to, from, stride, std::is_same_v<Layout, row_major> ? mem_row_major : mem_col_major);
}

template <int M, int N, int K, class T>
KERNWRIGHT_DEVICE void store_matrix_sync(T* to, const fragment<accumulator, M, N, K, T>& from,
                                         unsigned stride, layout_t layout) {
#pragma unroll
  for (int i = 0; i < M * N / 32; ++i) {
    to[from.place(i).offset(stride, layout == mem_row_major)] = from.x[i];
  }
  warp_barrier();
}

namespace detail {

// One mma: `Rows` blocks of eight rows from `first_row` on, times one block of eight columns.
template <class Operand, kwptx::Mods Mods, int Rows, class A, class B, class Sums, size_t... InA,
          size_t... InB>
KERNWRIGHT_DEVICE Sums multiply_block(const A& a, int row_blocks, int first_row, const B& b, int column,
                                      Sums sums, std::index_sequence<InA...>, std::index_sequence<InB...>) {
  using Sum = std::remove_reference_t<decltype(sums.at[0])>;
  using In = kwptx::In<decltype(a.word(0))>;
  const In from_a[] = {a.word(InA / Rows * row_blocks + first_row + InA % Rows)...};
  const In from_b[] = {b.word(column * B::depth + InB)...};
  return kwptx::mma<Sum, Operand, Operand, Sum, Mods>(from_a, from_b, sums);
}

}  // namespace detail

template <int M, int N, int K, class D, class T, class LayoutA, class LayoutB, class C>
KERNWRIGHT_DEVICE void mma_sync(fragment<accumulator, M, N, K, D>& d,
                                const fragment<matrix_a, M, N, K, T, LayoutA>& a,
                                const fragment<matrix_b, M, N, K, T, LayoutB>& b,
                                const fragment<accumulator, M, N, K, C>& c, bool saturate = false) {
  using Operand = typename detail::Element<T>::operand;
  using Sum = std::conditional_t<std::is_same_v<C, __half>, float, C>;
  constexpr int row_blocks = M / 8;
  constexpr int rows = row_blocks > 1 ? 2 : 1;
  constexpr int depth = fragment<matrix_b, M, N, K, T, LayoutB>::depth;
  constexpr std::make_index_sequence<rows * depth> in_a;
  constexpr std::make_index_sequence<depth> in_b;

#pragma unroll
  for (int block = 0; block < row_blocks * N / 8; block += rows) {
    const int row = block % row_blocks;
    const int column = block / row_blocks;
    kwptx::Reg<Sum, 2 * rows> sums;
    for (int i = 0; i < 2 * rows; ++i) sums.at[i] = static_cast<Sum>(c.x[2 * block + i]);
    if (std::is_integral_v<Sum> && saturate) {
      sums = detail::multiply_block<Operand, kwptx::satfinite, rows>(a, row_blocks, row, b, column, sums,
                                                                     in_a, in_b);
    } else {
      sums =
          detail::multiply_block<Operand, kwptx::none, rows>(a, row_blocks, row, b, column, sums, in_a, in_b);
    }
    for (int i = 0; i < 2 * rows; ++i) d.x[2 * block + i] = static_cast<D>(sums.at[i]);
  }
}

// Rounds to ten bits of fraction, ties away from zero.
KERNWRIGHT_DEVICE float __float_to_tf32(float value) {
  const unsigned bits = bit_cast<unsigned>(value);
  const bool is_finite = (bits & 0x7f800000) != 0x7f800000;
  return is_finite ? bit_cast<float>((bits + 0x1000) & ~0x1fffu) : value;
}

}  // namespace kwr::wmma

// `using namespace nvcuda` must bring in wmma and nothing else of ours.
namespace kwr::nv {
namespace wmma = ::kwr::wmma;
}

#endif
