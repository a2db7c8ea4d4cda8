// A block takes a row, with a thread for each number. The first warp scans the totals of all.
#include "pairs.h"

__device__ inline int warp_scan(int v) {
  const unsigned lane = threadIdx.x & 31;
#pragma unroll
  for (unsigned offset = 1; offset <= 16; offset <<= 1) {
    const int below = __shfl_up_sync(0xffffffff, v, offset);
    v += lane >= offset ? below : 0;
  }
  return v;
}

__global__ void scan_two_levels_kernel(const int* in, int* out) {
  __shared__ int totals[32];
  const int at = blockIdx.x * blockDim.x + threadIdx.x, warp = threadIdx.x / 32;
  const int sum = warp_scan(in[at]);
  if (threadIdx.x % 32 == 31) totals[warp] = sum;
  __syncthreads();
  if (warp == 0) totals[threadIdx.x] = warp_scan(totals[threadIdx.x]);
  __syncthreads();
  out[at] = warp > 0 ? sum + totals[warp - 1] : sum;
}

void scan_two_levels(const int* in, int* out, int rows) { scan_two_levels_kernel<<<rows, 1024>>>(in, out); }
