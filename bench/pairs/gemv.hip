// A wavefront takes a row.
#include "wavefront.h"

__global__ void gemv_kernel(const float4* matrix, const float4* vector, float* out, int quads) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 64, lane = threadIdx.x % 64;
  float sum = 0;
  for (int i = lane; i < quads; i += 64) {
    const float4 m = matrix[row * quads + i], v = vector[i];
    sum += m.x * v.x + m.y * v.y + m.z * v.z + m.w * v.w;
  }
  sum = reduce_to_last(sum, [](float a, float b) { return a + b; });
  if (lane == 63) out[row] = sum;
}

void gemv(const float* matrix, const float* vector, float* out, int rows) {
  gemv_kernel<<<rows / 8, 512>>>((const float4*)matrix, (const float4*)vector, out, 256);
}
