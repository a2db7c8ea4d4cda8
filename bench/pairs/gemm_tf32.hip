// MFMA on tf32, with operands rounded to nearest. A block computes 64 x 64, and each of its two wavefronts
// 32 x 64.
#include "wavefront.h"

__device__ inline float to_tf32(float x) {
  return __builtin_isfinite(x) ? __uint_as_float(__float_as_uint(x) + 0x1000) : x;  // MFMA cuts the rest.
}

__global__ void __launch_bounds__(128)
    gemm_tf32_kernel(const float* a, const float* b, float* c, float alpha, float beta, int n, int k) {
  using Float2 = Vector<float, 2>;
  __shared__ __align__(32) float tile_a[2][64][24], tile_b[2][16][72];
  const int t = threadIdx.x, line = t % 16, quarter = t / 16 % 4, row = t / 64 * 32;
  a += (blockIdx.y * 64 + t / 4) * k + t % 4 * 4;
  b += t / 16 * n + blockIdx.x * 64 + t % 16 * 4;
  Float4 next_a[2], next_b[2], sums[2][4] = {};
  const auto fetch = [&](int at) {
    for (int i = 0; i < 2; ++i)
      next_a[i] = load<Float4>(a + 32 * i * k + at), next_b[i] = load<Float4>(b + (at + 8 * i) * n);
  };
  const auto put = [&](int stage) {
    for (int i = 0; i < 2; ++i) {
      store(&tile_a[stage][t / 4 + 32 * i][t % 4 * 4], next_a[i]);
      store(&tile_b[stage][t / 16 + 8 * i][t % 16 * 4], next_b[i]);
    }
  };
  fetch(0);
  put(0);
  for (int at = 0, stage = 0; at < k; at += 16, stage ^= 1) {
    __syncthreads();
    fetch(min(at + 16, k - 16));
#pragma unroll
    for (int step = 0; step < 16; step += 8) {
      Float2 rows[2], columns[4];
      for (int e = 0; e < 2; ++e) {
        const int along = step + 2 * quarter + e;
        for (int i = 0; i < 2; ++i) rows[i][e] = to_tf32(tile_a[stage][row + 16 * i + line][along]);
        for (int j = 0; j < 4; ++j) columns[j][e] = to_tf32(tile_b[stage][along][16 * j + line]);
      }
      for (int i = 0; i < 2; ++i)
        for (int j = 0; j < 4; ++j)
          sums[i][j] = __builtin_amdgcn_mfma_f32_16x16x8_xf32(columns[j], rows[i], sums[i][j], 0, 0, 0);
    }
    put(stage ^ 1);
  }
  c += (blockIdx.y * 64 + row + line) * n + blockIdx.x * 64 + 4 * quarter;
  for (int i = 0; i < 2; ++i)
    for (int j = 0; j < 4; ++j)
      store(c + 16 * i * n + 16 * j, alpha * sums[i][j] + beta * load<Float4>(c + 16 * i * n + 16 * j));
}

void gemm_tf32(const float* a, const float* b, float* c, float alpha, float beta, int m, int n, int k) {
  gemm_tf32_kernel<<<dim3(n / 64, m / 64), 128>>>(a, b, c, alpha, beta, n, k);
}
