// Two stages of swizzled tiles, and a third in registers. A block computes 128 x 64, and each of its two
// wavefronts 64 x 64.
#include "wavefront.h"

__global__ void __launch_bounds__(128)
    gemm_swizzled_kernel(const half* a, const half* b, float* c, int n, int k) {
  __shared__ __align__(16) half tile_a[2][128][4][8], tile_b[2][32][8][8];
  const int t = threadIdx.x, line = t % 16, quarter = t / 16 % 4, row = t / 64 * 64;
  a += (blockIdx.y * 128 + t / 4) * k + t % 4 * 8;
  b += t / 8 * n + blockIdx.x * 64 + t % 8 * 8;
  const int tiles = k / 32;
  Bytes16 next_a[4], next_b[2];
  const auto fetch = [&](int tile) {
    for (int i = 0; i < 4; ++i) next_a[i] = load<Bytes16>(a + 32 * i * k + tile * 32);
    for (int i = 0; i < 2; ++i) next_b[i] = load<Bytes16>(b + (tile * 32 + 16 * i) * n);
  };
  const auto put = [&](int stage) {
    for (int i = 0; i < 4; ++i) store(tile_a[stage][t / 4 + 32 * i][t % 4 ^ t / 8 % 4], next_a[i]);
    for (int i = 0; i < 2; ++i) store(tile_b[stage][t / 8 + 16 * i][t % 8 ^ t / 8 % 8], next_b[i]);
  };
  Float4 sums[4][4] = {};
  fetch(0);
  put(0);
  for (int tile = 0; tile < tiles; ++tile) {
    __syncthreads();
    fetch(min(tile + 1, tiles - 1));
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      // Product j takes columns j, j + 4 and so on, so that a lane reads four neighbours at once.
      Half4 across[4];
      for (int i = 0; i < 4; ++i) {
        const int r = 16 * step + 4 * quarter + i;
        across[i] = load<Half4>(&tile_b[tile % 2][r][line / 2 ^ r % 8][line % 2 * 4]);
      }
      for (int i = 0; i < 4; ++i) {
        const Half4 rows = load<Half4>(
            &tile_a[tile % 2][row + 16 * i + line][(2 * step + quarter / 2) ^ line / 2 % 4][quarter % 2 * 4]);
        for (int j = 0; j < 4; ++j) sums[i][j] = mfma(rows, column_of(across, j), sums[i][j]);
      }
    }
    put((tile + 1) % 2);
  }
  c += (blockIdx.y * 128 + row + 4 * quarter) * n + blockIdx.x * 64 + 4 * line;
  for (int i = 0; i < 4; ++i)
    for (int e = 0; e < 4; ++e) store(c + (16 * i + e) * n, column_of(sums[i], e));
}

void gemm_swizzled(const half* a, const half* b, float* c, int m, int n, int k) {
  gemm_swizzled_kernel<<<dim3(n / 64, m / 128), 128>>>(a, b, c, n, k);
}
