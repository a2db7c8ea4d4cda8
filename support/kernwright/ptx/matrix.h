// ldmatrix, stmatrix and movmatrix, on 8x8 matrices of 16-bit elements.
//
// In registers, lane 4r + c holds elements 2c and 2c + 1 of row r. In memory, lane 8m + r supplies
// the address of row r of matrix m, so each lane asks that lane where its own elements live.
#pragma once

#include "memory.h"
#include "seams.h"

namespace kwptx {
namespace detail {

template <Mods M, class Address>
KERNWRIGHT_PTX uint32_t row_address(Address address) {
  return has<M, shared> ? read_as<uint32_t>(address) : kwr::shared_address(read_as<const void*>(address));
}

KERNWRIGHT_PTX uint32_t element_address(uint32_t rows, int matrix, uint32_t row, uint32_t column) {
  return kwr::warp_read(rows, 8 * matrix + row) + 2 * column;
}

KERNWRIGHT_PTX uint32_t element_at(uint32_t address) {
  using Element = uint16_t __attribute__((may_alias));
  return *static_cast<const Element*>(kwr::shared_pointer(address));
}

}  // namespace detail

template <class T, Mods M, class Address>
KERNWRIGHT_PTX Vector<uint32_t, M> ldmatrix(Address address) {
  const uint32_t rows = detail::row_address<M>(address);
  const uint32_t row = kwr::lane_id() / 4;
  const uint32_t column = kwr::lane_id() % 4 * 2;
  Vector<uint32_t, M> result;
  kwr::warp_barrier();
#pragma unroll
  for (int m = 0; m < vector_size<M>; ++m) {
    if constexpr (has<M, trans>) {
      const uint32_t low = detail::element_at(detail::element_address(rows, m, column, row));
      const uint32_t high = detail::element_at(detail::element_address(rows, m, column + 1, row));
      result.at[m] = high << 16 | low;
    } else {
      result.at[m] = seam::row_word(kwr::shared_pointer(detail::element_address(rows, m, row, 0)));
    }
  }
  kwr::warp_barrier();
  return result;
}

template <class T, Mods M, class Address>
KERNWRIGHT_PTX void stmatrix(Address address, Vector<uint32_t, M> values) {
  const uint32_t rows = detail::row_address<M>(address);
  const uint32_t row = kwr::lane_id() / 4;
  const uint32_t column = kwr::lane_id() % 4 * 2;
  kwr::warp_barrier();
  for (int m = 0; m < vector_size<M>; ++m) {
    if constexpr (has<M, trans>) {
      st<uint16_t, shared>(detail::element_address(rows, m, column, row), values.at[m]);
      st<uint16_t, shared>(detail::element_address(rows, m, column + 1, row), values.at[m] >> 16);
    } else {
      st<uint32_t, shared>(detail::element_address(rows, m, row, column), values.at[m]);
    }
  }
  kwr::warp_barrier();
}

// Transposes.
template <class T>
KERNWRIGHT_PTX Reg<uint32_t> movmatrix(In<uint32_t> a) {
  const uint32_t row = kwr::lane_id() / 4;
  const uint32_t column = kwr::lane_id() % 4 * 2;
  const auto element = [&](uint32_t r, uint32_t c) {
    return kwr::warp_read(a, 4 * r + c / 2) >> 16 * (c % 2) & 0xffff;
  };
  const uint32_t low = element(column, row);
  return element(column + 1, row) << 16 | low;
}

}  // namespace kwptx
