// The MFMA and DPP that the HIP kernels share.
#pragma once

#include "pairs.h"

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));
using Half2 = Vector<_Float16, 2>;
using Half4 = Vector<_Float16, 4>;
using Float4 = Vector<float, 4>;
using Bytes16 = Vector<uint32_t, 4>;

template <class T>
__device__ inline T load(const void* from) {
  return *static_cast<const T*>(from);
}
template <class T>
__device__ inline void store(void* to, T value) {
  *static_cast<T*>(to) = value;
}

// Lane 16q + i passes quarter q of row i and of column i, and gets rows 4q to 4q + 3 of column i.
__device__ inline Float4 mfma(Half4 rows, Half4 columns, Float4 sums) {
  return __builtin_amdgcn_mfma_f32_16x16x16f16(rows, columns, sums, 0, 0, 0);
}

template <class Four>
__device__ inline Four column_of(const Four (&rows)[4], int i) {
  return {rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
}

template <int Control, int Rows = 0xf, class T>
__device__ inline T dpp(T value) {
  return __builtin_bit_cast(
      T, __builtin_amdgcn_update_dpp(0, __builtin_bit_cast(int, value), Control, Rows, 0xf, true));
}

// Lane 63 has the result.
template <class Combine>
__device__ inline float reduce_to_last(float v, Combine combine) {
  v = combine(v, dpp<0xb1>(v));
  v = combine(v, dpp<0x4e>(v));
  v = combine(v, dpp<0x141>(v));
  v = combine(v, dpp<0x140>(v));
  v = combine(v, dpp<0x142>(v));
  return combine(v, dpp<0x143>(v));
}

template <class Combine>
__device__ inline float reduce_to_all(float v, Combine combine) {
  return __builtin_bit_cast(
      float, __builtin_amdgcn_readlane(__builtin_bit_cast(int, reduce_to_last(v, combine)), 63));
}

// Nibbles 0 and 4 of `q`, less 8, as two f16. The last digit of the f16 0x6400 is worth one.
__device__ inline Half2 two_weights(uint32_t q) {
  return __builtin_bit_cast(Half2, (q & 0x000f000f) | 0x64006400) - static_cast<_Float16>(1032);
}
