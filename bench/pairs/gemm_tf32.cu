// wmma on tf32, with tiles that cuda_pipeline.h copies, and fragments that are changed element by element.
// A block computes 64 x 64, and each of its four warps 32 x 32.
#include <cuda_pipeline.h>
#include <mma.h>

#include "pairs.h"

__global__ void gemm_tf32_kernel(const float* a, const float* b, float* c, float alpha, float beta, int n,
                                 int k) {
  namespace wmma = nvcuda::wmma;
  __shared__ __align__(32) float tile_a[2][64][24], tile_b[2][16][72];
  const int t = threadIdx.y * 32 + threadIdx.x, row = threadIdx.y / 2 * 32, column = threadIdx.y % 2 * 32;
  a += blockIdx.y * 64 * k;
  b += blockIdx.x * 64;
  const auto fetch = [&](int stage, int at) {
    for (int i = t; i < t + 256; i += 128) {
      __pipeline_memcpy_async(&tile_a[stage][i / 4][i % 4 * 4], &a[i / 4 * k + at + i % 4 * 4], 16);
      __pipeline_memcpy_async(&tile_b[stage][i / 16][i % 16 * 4], &b[(at + i / 16) * n + i % 16 * 4], 16);
    }
    __pipeline_commit();
  };
  wmma::fragment<wmma::accumulator, 16, 16, 8, float> sums[2][2], old;
  for (int i = 0; i < 4; ++i) wmma::fill_fragment(sums[i / 2][i % 2], 0.0f);
  fetch(0, 0);
  for (int at = 0, stage = 0; at < k; at += 16, stage ^= 1) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (at + 16 < k) fetch(stage ^ 1, at + 16);
#pragma unroll
    for (int step = 0; step < 16; step += 8) {
      wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, wmma::row_major> rows[2];
      wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32, wmma::row_major> columns[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        wmma::load_matrix_sync(rows[i], &tile_a[stage][row + 16 * i][step], 24);
        wmma::load_matrix_sync(columns[i], &tile_b[stage][step][column + 16 * i], 72);
        for (float& x : rows[i].x) x = wmma::__float_to_tf32(x);
        for (float& x : columns[i].x) x = wmma::__float_to_tf32(x);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i)
        wmma::mma_sync(sums[i / 2][i % 2], rows[i / 2], columns[i % 2], sums[i / 2][i % 2]);
    }
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    float* to = c + (blockIdx.y * 64 + row + i / 2 * 16) * n + blockIdx.x * 64 + column + i % 2 * 16;
    wmma::load_matrix_sync(old, to, n, wmma::mem_row_major);
    for (int e = 0; e < old.num_elements; ++e) old.x[e] = alpha * sums[i / 2][i % 2].x[e] + beta * old.x[e];
    wmma::store_matrix_sync(to, old, n, wmma::mem_row_major);
  }
}

void gemm_tf32(const float* a, const float* b, float* c, float alpha, float beta, int m, int n, int k) {
  gemm_tf32_kernel<<<dim3(n / 64, m / 64), dim3(32, 4)>>>(a, b, c, alpha, beta, n, k);
}
