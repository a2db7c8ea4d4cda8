// Three stages of cp.async into swizzled tiles, with B read by ldmatrix.trans. A block computes 128 x 64, and
// each of its four warps 64 x 32.
#include "ptx_tiles.cuh"

__global__ void __launch_bounds__(128)
    gemm_swizzled_kernel(const half* a, const half* b, float* c, int n, int k) {
  __shared__ uint4 tile_a[3][128][4], tile_b[3][32][8];
  const int t = threadIdx.x, lane = t & 31, warp = t >> 5, row = (warp >> 1) * 64, column = (warp & 1) * 32;
  a += blockIdx.y * 128 * k;
  b += blockIdx.x * 64;
  const int tiles = k / 32;
  const auto fetch = [&](int tile) {
    if (tile < tiles) {
      for (int r = t / 4, i = 0; i < 4; ++i, r += 32)
        copy_async(&tile_a[tile % 3][r][t % 4 ^ r / 2 % 4], a + r * k + tile * 32 + t % 4 * 8);
      for (int r = t / 8, i = 0; i < 2; ++i, r += 16)
        copy_async(&tile_b[tile % 3][r][t % 8 ^ r % 8], b + (tile * 32 + r) * n + t % 8 * 8);
    }
    asm volatile("cp.async.commit_group;");
  };
  float sums[4][4][4] = {};
  fetch(0);
  fetch(1);
  for (int tile = 0; tile < tiles; ++tile) {
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    fetch(tile + 2);
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      uint32_t rows[4][4], columns[2][4];
      for (int i = 0; i < 4; ++i) {
        const int r = row + 16 * i + lane % 16;
        load_tiles(rows[i], &tile_a[tile % 3][r][(2 * step + lane / 16) ^ r / 2 % 4]);
      }
      for (int j = 0; j < 2; ++j) {
        const int r = 16 * step + lane % 16;
        load_transposed(columns[j], &tile_b[tile % 3][r][(column / 8 + 2 * j + lane / 16) ^ r % 8]);
      }
      for (int j = 0; j < 4; ++j)
        for (int i = 0; i < 4; ++i) mma(sums[i][j], rows[i], &columns[j / 2][j % 2 * 2]);
    }
  }
  c += (blockIdx.y * 128 + row + lane / 4) * n + blockIdx.x * 64 + column + lane % 4 * 2;
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j)
      for (int h = 0; h < 2; ++h)
        *(float2*)&c[(16 * i + 8 * h) * n + 8 * j] = make_float2(sums[i][j][2 * h], sums[i][j][2 * h + 1]);
}

void gemm_swizzled(const half* a, const half* b, float* c, int m, int n, int k) {
  gemm_swizzled_kernel<<<dim3(n / 64, m / 128), 128>>>(a, b, c, n, k);
}
