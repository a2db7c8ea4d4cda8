// A block is one wavefront, which takes one 16 x 16 tile straight from global memory.
#include "wavefront.h"

__global__ void gemm_one_warp_kernel(const half* a, const half* b, float* c, int n, int k) {
  const int line = threadIdx.x % 16, quarter = threadIdx.x / 16;
  const int row = blockIdx.y * 16, column = blockIdx.x * 16;
  Float4 sums = {};
  for (int at = 0; at < k; at += 16) {
    Half4 columns;
    for (int i = 0; i < 4; ++i) columns[i] = load<_Float16>(b + (at + 4 * quarter + i) * n + column + line);
    sums = mfma(columns, load<Half4>(a + (row + line) * k + at + 4 * quarter), sums);
  }
  store(c + (row + line) * n + column + 4 * quarter, sums);
}

void gemm_one_warp(const half* a, const half* b, float* c, int m, int n, int k) {
  gemm_one_warp_kernel<<<dim3(n / 16, m / 16), 64>>>(a, b, c, n, k);
}
