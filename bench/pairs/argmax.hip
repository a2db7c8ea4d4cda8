// A block takes a row. A number and its place go through DPP together.
#include "wavefront.h"

template <int... Controls>
__device__ inline void argmax_to_last(float& best, int& place) {
  const auto take = [&](float other, int its_place) {
    if (other > best || (other == best && its_place < place)) best = other, place = its_place;
  };
  (take(dpp<Controls>(best), dpp<Controls>(place)), ...);
}

__global__ void __launch_bounds__(256) argmax_kernel(const float* in, int* out) {
  __shared__ float bests[4];
  __shared__ int places[4];
  const int t = threadIdx.x;
  float best = -INFINITY;
  int place = 0;
  for (int i = 0; i < 4; ++i) {
    const float x = in[blockIdx.x * 1024 + 256 * i + t];
    if (x > best) best = x, place = 256 * i + t;
  }
  argmax_to_last<0xb1, 0x4e, 0x141, 0x140, 0x142, 0x143>(best, place);
  if (t % 64 == 63) bests[t / 64] = best, places[t / 64] = place;
  __syncthreads();
  if (t >= 64) return;
  best = bests[t % 4], place = places[t % 4];
  argmax_to_last<0xb1, 0x4e, 0x141, 0x140, 0x142, 0x143>(best, place);
  if (t == 63) out[blockIdx.x] = place;
}

void argmax(const float* in, int* out, int rows) { argmax_kernel<<<rows, 256>>>(in, out); }
