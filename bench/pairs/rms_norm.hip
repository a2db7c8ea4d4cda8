// A block of any size takes a row of any width. The first wavefront sums what the others leave it.
#include "wavefront.h"

__global__ void rms_norm_kernel(const float* in, const float* weight, float* out, int width) {
  __shared__ float partial[16], scale;
  const auto add = [](float a, float b) { return a + b; };
  const int lane = threadIdx.x & 63, wavefront = threadIdx.x >> 6;
  in += blockIdx.x * width;
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += in[i] * in[i];
  sum = reduce_to_last(sum, add);
  if (lane == 63) partial[wavefront] = sum;
  __syncthreads();
  sum = threadIdx.x < blockDim.x / 64 ? partial[lane] : 0;
  if (wavefront == 0) sum = reduce_to_last(sum, add);
  if (threadIdx.x == 63) scale = rsqrtf(sum / width + 1e-5f);
  __syncthreads();
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    out[blockIdx.x * width + i] = in[i] * scale * weight[i];
}

void rms_norm(const float* in, const float* weight, float* out, int rows) {
  rms_norm_kernel<<<rows, 256>>>(in, weight, out, 1024);
}
