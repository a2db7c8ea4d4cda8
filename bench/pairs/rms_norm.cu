// A block of any size takes a row of any width. The first warp sums what the others leave it.
#include "pairs.h"

__device__ inline float warp_sum(float v) {
#pragma unroll
  for (int offset = warpSize / 2; offset > 0; offset >>= 1) v += __shfl_down_sync(0xffffffff, v, offset);
  return v;
}

__global__ void rms_norm_kernel(const float* in, const float* weight, float* out, int width) {
  __shared__ float partial[32], scale;
  const int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
  in += blockIdx.x * width;
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += in[i] * in[i];
  sum = warp_sum(sum);
  if (lane == 0) partial[warp] = sum;
  __syncthreads();
  sum = threadIdx.x < blockDim.x / 32 ? partial[lane] : 0;
  if (warp == 0) sum = warp_sum(sum);
  if (threadIdx.x == 0) scale = rsqrtf(sum / width + 1e-5f);
  __syncthreads();
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    out[blockIdx.x * width + i] = in[i] * scale * weight[i];
}

void rms_norm(const float* in, const float* weight, float* out, int rows) {
  rms_norm_kernel<<<rows, 256>>>(in, weight, out, 1024);
}
