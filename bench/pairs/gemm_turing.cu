// m16n8k8, with fragments read word by word. A block computes 64 x 128, and each of its four warps 64 x 32.
#include "pairs.h"

__global__ void __launch_bounds__(128)
    gemm_turing_kernel(const half* a, const half* b, float* c, int n, int k) {
  __shared__ __align__(16) uint32_t tile_a[64][20], tile_b[128][20];
  const int t = threadIdx.x, group = t % 32 / 4, member = t % 4, column = t / 32 * 32;
  const uint4* from_a = (const uint4*)(a + (blockIdx.y * 64 + t / 4) * k) + member;
  const uint4* from_b = (const uint4*)(b + (blockIdx.x * 128 + t / 4) * k) + member;
  float sums[4][4][4] = {};
  for (int left = k; left > 0; left -= 32, from_a += 4, from_b += 4) {
    for (int i = 0; i < 2; ++i) *(uint4*)&tile_a[t / 4 + 32 * i][4 * member] = from_a[4 * i * k];
    for (int i = 0; i < 4; ++i) *(uint4*)&tile_b[t / 4 + 32 * i][4 * member] = from_b[4 * i * k];
    __syncthreads();
#pragma unroll
    for (int word = 0; word < 16; word += 4)
#pragma unroll
      for (int j = 0; j < 4; ++j)
#pragma unroll
        for (int i = 0; i < 4; ++i)
          asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
              : "+f"(sums[i][j][0]), "+f"(sums[i][j][1]), "+f"(sums[i][j][2]), "+f"(sums[i][j][3])
              : "r"(tile_a[16 * i + group][word + member]), "r"(tile_a[16 * i + 8 + group][word + member]),
                "r"(tile_b[column + 8 * j + group][word + member]));
    __syncthreads();
  }
  c += (blockIdx.y * 64 + group) * n + blockIdx.x * 128 + column + 2 * member;
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j)
      for (int e = 0; e < 4; ++e) c[(16 * i + e / 2 * 8) * n + 8 * j + e % 2] = sums[i][j][e];
}

void gemm_turing(const half* a, const half* b, float* c, int m, int n, int k) {
  gemm_turing_kernel<<<dim3(n / 128, m / 64), 128>>>(a, b, c, n, k);
}
