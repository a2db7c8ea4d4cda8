// A block computes 64 x 128, and each of its two wavefronts 64 x 64.
#include "wavefront.h"

__global__ void __launch_bounds__(128)
    gemm_turing_kernel(const half* a, const half* b, float* c, int n, int k) {
  __shared__ __align__(16) half tile_a[64][40], tile_b[128][40];
  const int t = threadIdx.x, line = t % 16, quarter = t / 16 % 4, column = t / 64 * 64;
  a += (blockIdx.y * 64 + t / 4) * k + t % 4 * 8;
  b += (blockIdx.x * 128 + t / 4) * k + t % 4 * 8;
  Float4 sums[4][4] = {};
  for (int left = k; left > 0; left -= 32, a += 32, b += 32) {
    for (int i = 0; i < 2; ++i) store(&tile_a[t / 4 + 32 * i][t % 4 * 8], load<Bytes16>(a + 32 * i * k));
    for (int i = 0; i < 4; ++i) store(&tile_b[t / 4 + 32 * i][t % 4 * 8], load<Bytes16>(b + 32 * i * k));
    __syncthreads();
#pragma unroll
    for (int step = 0; step < 32; step += 16)
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j)
          sums[i][j] = mfma(load<Half4>(&tile_b[column + 16 * j + line][step + 4 * quarter]),
                            load<Half4>(&tile_a[16 * i + line][step + 4 * quarter]), sums[i][j]);
    __syncthreads();
  }
  c += (blockIdx.y * 64 + line) * n + blockIdx.x * 128 + column + 4 * quarter;
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j) store(c + 16 * i * n + 16 * j, sums[i][j]);
}

void gemm_turing(const half* a, const half* b, float* c, int m, int n, int k) {
  gemm_turing_kernel<<<dim3(n / 128, m / 64), 128>>>(a, b, c, n, k);
}
