// wmma with B by rows, whose sums leave through shared memory. A block computes 64 x 64, and each of its four
// warps 32 x 32.
#include <mma.h>

#include "pairs.h"

__global__ void gemm_staged_out_kernel(const half* a, const half* b, float* c, int n, int k) {
  using namespace nvcuda;
  __shared__ __align__(32) half tile_a[64 * 72], tile_b[64 * 72];
  __shared__ __align__(32) float tile_c[64 * 64];
  const int warp = threadIdx.x / warpSize, row = warp % 2 * 32, column = warp / 2 * 32;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2][2];
  for (auto& each_row : sums)
    for (auto& each : each_row) wmma::fill_fragment(each, 0.0f);
  for (int at = 0; at < k; at += 64) {
    for (int i = threadIdx.x; i < 512; i += blockDim.x) {
      const int r = i / 8, q = i % 8 * 8;
      *(int4*)&tile_a[r * 72 + q] = *(const int4*)&a[(blockIdx.y * 64 + r) * k + at + q];
      *(int4*)&tile_b[r * 72 + q] = *(const int4*)&b[(at + r) * n + blockIdx.x * 64 + q];
    }
    __syncthreads();
    for (int step = 0; step < 64; step += 16) {
      for (int i = 0; i < 2; ++i) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> rows;
        wmma::load_matrix_sync(rows, tile_a + (row + 16 * i) * 72 + step, 72);
        for (int j = 0; j < 2; ++j) {
          wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> columns;
          wmma::load_matrix_sync(columns, tile_b + step * 72 + column + 16 * j, 72);
          wmma::mma_sync(sums[i][j], rows, columns, sums[i][j]);
        }
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 2; ++i)
    for (int j = 0; j < 2; ++j)
      wmma::store_matrix_sync(tile_c + (row + 16 * i) * 64 + column + 16 * j, sums[i][j], 64,
                              wmma::mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < 1024; i += blockDim.x)
    *(float4*)&c[(blockIdx.y * 64 + i / 16) * n + blockIdx.x * 64 + i % 16 * 4] = ((float4*)tile_c)[i];
}

void gemm_staged_out(const half* a, const half* b, float* c, int m, int n, int k) {
  gemm_staged_out_kernel<<<dim3(n / 64, m / 64), 128>>>(a, b, c, n, k);
}
