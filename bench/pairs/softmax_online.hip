// A block takes a row in one pass, with a running maximum. Every wavefront reduces what both leave.
#include "wavefront.h"

template <int... Controls>
__device__ inline void merge_by_dpp(float& most, float& total) {
  const auto merge = [&](float other, float its_total) {
    const float greater = fmaxf(most, other);
    total = total * __expf(most - greater) + its_total * __expf(other - greater);
    most = greater;
  };
  (merge(dpp<Controls>(most), dpp<Controls>(total)), ...);
}

__global__ void __launch_bounds__(128) softmax_online_kernel(const float* in, float* out, int width) {
  __shared__ float2 partial[2];
  in += blockIdx.x * width;
  float most = -1e30f, total = 0;
  for (int i = threadIdx.x; i < width; i += 128) {
    const float greater = fmaxf(most, in[i]);
    total = total * __expf(most - greater) + __expf(in[i] - greater);
    most = greater;
  }
  merge_by_dpp<0xb1, 0x4e, 0x141, 0x140, 0x142, 0x143>(most, total);
  if (threadIdx.x % 64 == 63) partial[threadIdx.x / 64] = make_float2(most, total);
  __syncthreads();
  most = partial[threadIdx.x % 2].x, total = partial[threadIdx.x % 2].y;
  merge_by_dpp<0xb1>(most, total);
  const float scale = 1 / total;
  for (int i = threadIdx.x; i < width; i += 128) out[blockIdx.x * width + i] = __expf(in[i] - most) * scale;
}

void softmax_online(const float* in, float* out, int rows) {
  softmax_online_kernel<<<rows, 128>>>(in, out, 1024);
}
