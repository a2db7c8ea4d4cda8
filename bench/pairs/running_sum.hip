// A wavefront walks along a row of floats, and carries the sum so far.
#include "wavefront.h"

__global__ void running_sum_kernel(const float* in, float* out, int width) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x, lane = thread % 64, first = thread / 64 * width;
  float carry = 0;
  for (int at = 0; at < width; at += 64) {
    float x = in[first + at + lane];
    x += dpp<0x111>(x);
    x += dpp<0x112>(x);
    x += dpp<0x114>(x);
    x += dpp<0x118>(x);
    x += dpp<0x142, 0xa>(x);
    x += dpp<0x143, 0xc>(x);
    out[first + at + lane] = carry + x;
    carry += __int_as_float(__builtin_amdgcn_readlane(__float_as_int(x), 63));
  }
}

void running_sum(const float* in, float* out, int rows) {
  running_sum_kernel<<<rows / 4, 256>>>(in, out, 1024);
}
