// A block takes a row, with a thread for each number. The first 16 lanes scan the totals of all wavefronts.
#include "wavefront.h"

__device__ inline int scan_of_16(int v) {
  v += dpp<0x111>(v);
  v += dpp<0x112>(v);
  v += dpp<0x114>(v);
  return v + dpp<0x118>(v);
}

__global__ void scan_two_levels_kernel(const int* in, int* out) {
  __shared__ int totals[16];
  const int at = blockIdx.x * blockDim.x + threadIdx.x, wavefront = threadIdx.x / 64;
  int sum = scan_of_16(in[at]);
  sum += dpp<0x142, 0xa>(sum);
  sum += dpp<0x143, 0xc>(sum);
  if (threadIdx.x % 64 == 63) totals[wavefront] = sum;
  __syncthreads();
  if (threadIdx.x < 16) totals[threadIdx.x] = scan_of_16(totals[threadIdx.x]);
  __syncthreads();
  out[at] = wavefront > 0 ? sum + totals[wavefront - 1] : sum;
}

void scan_two_levels(const int* in, int* out, int rows) { scan_two_levels_kernel<<<rows, 1024>>>(in, out); }
