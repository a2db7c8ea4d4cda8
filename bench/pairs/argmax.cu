// A block takes a row. A number and its place go through the shuffles together.
#include "pairs.h"

__device__ inline void warp_argmax(float& best, int& place) {
  for (int offset = 16; offset > 0; offset /= 2) {
    const float other = __shfl_down_sync(~0u, best, offset);
    const int its_place = __shfl_down_sync(~0u, place, offset);
    if (other > best || (other == best && its_place < place)) best = other, place = its_place;
  }
}

__global__ void __launch_bounds__(256) argmax_kernel(const float* in, int* out) {
  __shared__ float bests[8];
  __shared__ int places[8];
  const int t = threadIdx.x;
  float best = -INFINITY;
  int place = 0;
  for (int i = 0; i < 4; ++i) {
    const float x = in[blockIdx.x * 1024 + 256 * i + t];
    if (x > best) best = x, place = 256 * i + t;
  }
  warp_argmax(best, place);
  if (t % 32 == 0) bests[t / 32] = best, places[t / 32] = place;
  __syncthreads();
  if (t >= 32) return;
  best = bests[t % 8], place = places[t % 8];
  warp_argmax(best, place);
  if (t == 0) out[blockIdx.x] = place;
}

void argmax(const float* in, int* out, int rows) { argmax_kernel<<<rows, 256>>>(in, out); }
