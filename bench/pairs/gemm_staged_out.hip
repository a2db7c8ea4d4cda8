// MFMA with B by rows, whose sums leave through LDS. A block computes 64 x 64, and each of its two wavefronts
// 64 x 32.
#include "wavefront.h"

__global__ void __launch_bounds__(128)
    gemm_staged_out_kernel(const half* a, const half* b, float* c, int n, int k) {
  __shared__ __align__(32) _Float16 tile_a[64][72], tile_b[64][72];
  __shared__ __align__(32) float tile_c[64 * 64];
  const int line = threadIdx.x % 16, quarter = threadIdx.x / 16 % 4, column = threadIdx.x / 64 * 32;
  Float4 sums[4][2] = {};
  for (int at = 0; at < k; at += 64) {
    for (int i = threadIdx.x; i < 512; i += blockDim.x) {
      const int r = i / 8, q = i % 8 * 8;
      store(&tile_a[r][q], load<Bytes16>(&a[(blockIdx.y * 64 + r) * k + at + q]));
      store(&tile_b[r][q], load<Bytes16>(&b[(at + r) * n + blockIdx.x * 64 + q]));
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < 64; step += 16) {
      for (int j = 0; j < 2; ++j) {
        Half4 columns;
        for (int e = 0; e < 4; ++e) columns[e] = tile_b[step + 4 * quarter + e][column + 16 * j + line];
        for (int i = 0; i < 4; ++i)
          sums[i][j] = mfma(columns, load<Half4>(&tile_a[16 * i + line][step + 4 * quarter]), sums[i][j]);
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 2; ++j)
      store(tile_c + (16 * i + line) * 64 + column + 16 * j + 4 * quarter, sums[i][j]);
  __syncthreads();
  for (int i = threadIdx.x; i < 1024; i += blockDim.x)
    store(&c[(blockIdx.y * 64 + i / 16) * n + blockIdx.x * 64 + i % 16 * 4], load<Float4>(tile_c + 4 * i));
}

void gemm_staged_out(const half* a, const half* b, float* c, int m, int n, int k) {
  gemm_staged_out_kernel<<<dim3(n / 64, m / 64), 128>>>(a, b, c, n, k);
}
