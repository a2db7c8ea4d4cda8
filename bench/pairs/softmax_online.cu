// A block takes a row in one pass, with a running maximum. Every warp reduces what all warps leave.
#include "pairs.h"

__device__ inline void merge_in_warp(float& most, float& total, int lanes) {
#pragma unroll
  for (int flip = lanes / 2; flip > 0; flip /= 2) {
    const float other = __shfl_xor_sync(~0u, most, flip), greater = fmaxf(most, other);
    total = total * __expf(most - greater) + __shfl_xor_sync(~0u, total, flip) * __expf(other - greater);
    most = greater;
  }
}

__global__ void __launch_bounds__(128) softmax_online_kernel(const float* in, float* out, int width) {
  __shared__ float2 partial[4];
  in += blockIdx.x * width;
  float most = -1e30f, total = 0;
  for (int i = threadIdx.x; i < width; i += 128) {
    const float greater = fmaxf(most, in[i]);
    total = total * __expf(most - greater) + __expf(in[i] - greater);
    most = greater;
  }
  merge_in_warp(most, total, 32);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = make_float2(most, total);
  __syncthreads();
  most = partial[threadIdx.x % 4].x, total = partial[threadIdx.x % 4].y;
  merge_in_warp(most, total, 4);
  const float scale = 1 / total;
  for (int i = threadIdx.x; i < width; i += 128) out[blockIdx.x * width + i] = __expf(in[i] - most) * scale;
}

void softmax_online(const float* in, float* out, int rows) {
  softmax_online_kernel<<<rows, 128>>>(in, out, 1024);
}
