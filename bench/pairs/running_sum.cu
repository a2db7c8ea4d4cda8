// A warp walks along a row of floats, and carries the sum so far.
#include "pairs.h"

__global__ void running_sum_kernel(const float* in, float* out, int width) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x, lane = thread % 32, first = thread / 32 * width;
  float carry = 0;
  for (int at = 0; at < width; at += 32) {
    float x = in[first + at + lane];
#pragma unroll
    for (int offset = 1; offset < 32; offset <<= 1) {
      const float y = __shfl_up_sync(0xffffffff, x, offset);
      if (lane >= offset) x += y;
    }
    out[first + at + lane] = carry + x;
    carry += __shfl_sync(0xffffffff, x, 31);
  }
}

void running_sum(const float* in, float* out, int rows) {
  running_sum_kernel<<<rows / 4, 128>>>(in, out, 1024);
}
