// Stands for mma.h: nvcuda::wmma on 32-lane logical warps.
//
// A fragment is laid out as PTX's mma wants it, so a product is a few calls to ptx/mma.h, which uses
// the matrix cores. Lane 4g + t holds rows g, g + 8, ... of A and of the accumulator, and columns
// g, g + 8, ... of B. The shape 8 x 32 is the transpose of 32 x 8, in which A and B change places.
// That puts every x[i] where NVIDIA has it on sm_90.
#pragma once

#include "bf16.h"

#ifdef KERNWRIGHT_GPU_COMPILER

#include <utility>

#include "ptx/mma.h"
#include "ptx/seams.h"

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

  // A register holds this many elements, and a lane this many registers of one row of A or column of B.
  using Word = std::conditional_t<sizeof(element_type) < 4, uint32_t, element_type>;
  static constexpr int packed = sizeof(Word) / sizeof(element_type);
  static constexpr int depth = K / (4 * packed);
  static constexpr bool is_transposed = M < N;

  alignas(Word) element_type x[num_elements];

  // Where in the matrix x[i] lies, in lane 4 * group + quarter.
  static KERNWRIGHT_DEVICE detail::Place place(unsigned i, unsigned group = lane_id() / 4,
                                               unsigned quarter = lane_id() % 4) {
    constexpr int tall = (is_transposed ? N : M) / 8;
    if (!is_a && !is_b) {
      const unsigned line = group + i / 2 % tall * 8, across = i / 2 / tall * 8 + 2 * quarter + i % 2;
      return is_transposed ? detail::Place{across, line} : detail::Place{line, across};
    }
    // mma's first operand alternates between two lines that are eight apart.
    constexpr int together = is_a != is_transposed && tall > 1 ? 2 : 1;
    const unsigned word = i % distinct / packed;
    const unsigned line = group + (word / (together * depth) * together + word % together) * 8;
    const unsigned along_k = (word / together % depth * 4 + quarter) * packed + i % packed;
    return is_a ? detail::Place{line, along_k} : detail::Place{along_k, line};
  }

  // Whole registers go in and out, so that the compiler does not take them apart.
  KERNWRIGHT_DEVICE Word word(int index) const {
    Word bits;
    copy_bytes<sizeof bits>(&bits, &x[index * packed]);
    return bits;
  }
  template <class Bits>
  KERNWRIGHT_DEVICE void set_word(int index, Bits bits) {
    copy_bytes<sizeof(Word)>(&x[index * packed], &bits);
  }
  template <class ElementAt>
  KERNWRIGHT_DEVICE void set_elements(int index, ElementAt element_at) {
    if constexpr (packed == 1) {
      x[index] = element_at(index);
    } else {
      uint32_t bits = 0;
#pragma unroll
      for (int i = 0; i < packed; ++i) {
        using Bits = kwptx::detail::Bits<element_type>;
        bits |= uint32_t{bit_cast<Bits>(element_at(index * packed + i))} << 32 / packed * i;
      }
      set_word(index, bits);
    }
  }
};

template <class Fragment>
KERNWRIGHT_DEVICE void fill_fragment(Fragment& to, const typename Fragment::element_type& value) {
#pragma unroll
  for (int i = 0; i < Fragment::num_elements / Fragment::packed; ++i)
    to.set_elements(i, [&](int) { return value; });
}

// The lanes that wrote the memory need not be those that read it, hence the barriers.

template <class Fragment>
KERNWRIGHT_DEVICE void load_matrix_sync(Fragment& to, const typename Fragment::element_type* from,
                                        unsigned stride, layout_t layout) {
  const bool by_rows = layout == mem_row_major;
  constexpr int words = Fragment::distinct / Fragment::packed;
  warp_barrier();
#pragma unroll
  for (int i = 0; i < Fragment::num_elements / Fragment::packed; ++i) {
    if (i >= words) {
      to.set_word(i, to.word(i - words));
    } else if (sizeof(to.word(0)) == 4 && (by_rows ? Fragment::is_a : Fragment::is_b)) {
      const detail::Place row = Fragment::place(i * Fragment::packed, lane_id() / 4, 0);
      to.set_word(i, uint64_t{kwptx::seam::row_word(from + row.offset(stride, by_rows))});
    } else {
      to.set_elements(i, [&](int at) { return from[Fragment::place(at).offset(stride, by_rows)]; });
    }
  }
  warp_barrier();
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
  const bool by_rows = layout == mem_row_major;
  const auto address = [&](int i) { return to + from.place(i).offset(stride, by_rows); };
  warp_barrier();
  if constexpr (sizeof(T) <= 4) {
    if (by_rows != from.is_transposed) {
      constexpr int in_row = sizeof(T) / 2;
      const auto word = [&](int i) { return bit_cast<uint32_t>(from.word(i)); };
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const int upper = 2 * in_row * i, lower = upper + in_row;
        kwptx::seam::store_rows(address(4 * i), address(4 * i + 2), word(upper), word(lower), word(lower - 1),
                                word(lower + in_row - 1), in_row == 2);
      }
      return warp_barrier();
    }
  }
#pragma unroll
  for (int i = 0; i < M * N / 32; ++i) {
    using Bits = kwptx::detail::Bits<T>;
    const auto word = kwptx::detail::bits_of(from.word(i / from.packed));
    *address(i) = bit_cast<T>(static_cast<Bits>(word >> 16 * (i % from.packed)));
  }
  warp_barrier();
}

namespace detail {

// One mma: block `row` of `Rows` times eight lines of the tall operand, times eight lines of the other.
template <class Operand, class Sum, kwptx::Mods Mods, class Tall, class Other, class Sums, size_t... InTall,
          size_t... InOther>
KERNWRIGHT_DEVICE Sums multiply_block(const Tall& tall, int row, const Other& other, int column, Sums sums,
                                      std::index_sequence<InTall...>, std::index_sequence<InOther...>) {
  using In = kwptx::In<kwptx::detail::Fragment<Operand>>;
  const In from_tall[] = {tall.word(row * sizeof...(InTall) + InTall)...};
  const In from_other[] = {other.word(column * sizeof...(InOther) + InOther)...};
  return kwptx::mma<Sum, Operand, Operand, Sum, Mods>(from_tall, from_other, sums);
}

template <kwptx::Mods Mods, class Operand, int Height, int Width, class Sums, class Tall, class Other>
KERNWRIGHT_DEVICE void multiply(Sums& sums, const Tall& tall, const Other& other) {
  using Sum = typename Element<typename Sums::element_type>::operand;
  constexpr int rows = Height > 8 ? 2 : 1;
  constexpr int row_blocks = Height / (8 * rows);
  constexpr int words = 2 * rows / Sums::packed;
#pragma unroll
  for (int block = 0; block < row_blocks * Width / 8; ++block) {
    kwptx::Reg<typename Sums::Word, words> own;
    for (int i = 0; i < words; ++i) own.at[i] = sums.word(block * words + i);
    own = bit_cast<decltype(own)>(multiply_block<Operand, Sum, Mods>(
        tall, block % row_blocks, other, block / row_blocks,
        bit_cast<kwptx::detail::Totals<Sum, 2 * rows>>(own), std::make_index_sequence<rows * Tall::depth>(),
        std::make_index_sequence<Tall::depth>()));
    for (int i = 0; i < words; ++i) sums.set_word(block * words + i, own.at[i]);
  }
}

template <class To, class From>
KERNWRIGHT_DEVICE void convert(To& to, const From& from) {
#pragma unroll
  for (int i = 0; i < To::num_elements / To::packed; ++i) {
    if constexpr (std::is_same_v<To, From>) {
      to.set_word(i, from.word(i));
    } else {
      to.set_elements(i, [&](int at) { return static_cast<typename To::element_type>(from.x[at]); });
    }
  }
}

}  // namespace detail

template <int M, int N, int K, class D, class T, class LayoutA, class LayoutB, class C>
KERNWRIGHT_DEVICE void mma_sync(fragment<accumulator, M, N, K, D>& d,
                                const fragment<matrix_a, M, N, K, T, LayoutA>& a,
                                const fragment<matrix_b, M, N, K, T, LayoutB>& b,
                                const fragment<accumulator, M, N, K, C>& c, bool saturate = false) {
  using Operand = typename detail::Element<T>::operand;
  fragment<accumulator, M, N, K, std::conditional_t<std::is_same_v<C, D>, C, float>> sums;
  detail::convert(sums, c);
  const auto multiply = [&](auto mods) __attribute__((always_inline)) {
    if constexpr (M < N) {
      detail::multiply<decltype(mods)::value, Operand, N, M>(sums, b, a);
    } else {
      detail::multiply<decltype(mods)::value, Operand, M, N>(sums, a, b);
    }
  };
  if (std::is_integral_v<C> && saturate) {
    multiply(std::integral_constant<kwptx::Mods, std::is_integral_v<C> ? kwptx::satfinite : kwptx::none>());
  } else {
    multiply(std::integral_constant<kwptx::Mods, kwptx::none>());
  }
  detail::convert(d, sums);
}

// Rounds to ten bits of fraction, ties away from zero. It is PTX's cvt.rna.
KERNWRIGHT_DEVICE float __float_to_tf32(float value) {
#if defined(__HIP_DEVICE_COMPILE__)
  const bool is_finite = __builtin_amdgcn_classf(value, /* neither a NaN nor an infinity */ 0x1f8);
#else
  const bool is_finite = kwptx::detail::is_finite(value);
#endif
  return bit_cast<float>((bit_cast<unsigned>(value) + (is_finite ? 0x1000 : 0)) & ~0x1fffu);
}

}  // namespace kwr::wmma

// `using namespace nvcuda` must bring in wmma and nothing else of ours.
namespace kwr::nv {
namespace wmma = ::kwr::wmma;
}

#include "wmma_sub_byte.h"

#endif
