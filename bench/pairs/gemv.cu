// A warp takes a row, and cooperative groups sum it.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "pairs.h"

__global__ void gemv_kernel(const float4* matrix, const float4* vector, float* out, int quads) {
  namespace cg = cooperative_groups;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  float sum = 0;
  for (int i = warp.thread_rank(); i < quads; i += warp.size()) {
    const float4 m = matrix[row * quads + i], v = vector[i];
    sum += m.x * v.x + m.y * v.y + m.z * v.z + m.w * v.w;
  }
  sum = cg::reduce(warp, sum, cg::plus<float>());
  if (warp.thread_rank() == 0) out[row] = sum;
}

void gemv(const float* matrix, const float* vector, float* out, int rows) {
  gemv_kernel<<<rows / 8, 256>>>((const float4*)matrix, (const float4*)vector, out, 256);
}
