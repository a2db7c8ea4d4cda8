// A block is one warp, which takes one 16 x 16 tile straight from global memory.
#include <mma.h>

#include "pairs.h"

__global__ void gemm_one_warp_kernel(const half* a, const half* b, float* c, int n, int k) {
  using namespace nvcuda::wmma;
  const int row = blockIdx.y * 16, column = blockIdx.x * 16;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0.0f);
  for (int at = 0; at < k; at += 16) {
    fragment<matrix_a, 16, 16, 16, half, row_major> rows;
    fragment<matrix_b, 16, 16, 16, half, row_major> columns;
    load_matrix_sync(rows, a + row * k + at, k);
    load_matrix_sync(columns, b + at * n + column, n);
    mma_sync(sums, rows, columns, sums);
  }
  store_matrix_sync(c + row * n + column, sums, n, mem_row_major);
}

void gemm_one_warp(const half* a, const half* b, float* c, int m, int n, int k) {
  gemm_one_warp_kernel<<<dim3(n / 16, m / 16), 32>>>(a, b, c, n, k);
}
