// Causal attention, softmax(Q Kᵀ / √d) V, in one pass over the keys.
//
// A warp owns one query. The block stages 32 keys and values at a time; each lane scores one key,
// and the warp folds the tile into a running maximum, sum and output, so that the matrix of scores
// never exists. All tensors are [heads][tokens][HeadDim].
#pragma once

#include "primitives.cuh"

constexpr int kQueriesPerBlock = 4;
constexpr int kThreads = kQueriesPerBlock * kWarp;

template <int HeadDim>
__global__ void __launch_bounds__(kThreads)
    attention(const float* q, const float* k, const float* v, float* out, int tokens) {
  using Copy = Copy16<ATTENTION_ARCH>;
  constexpr int kRow = HeadDim + 4;  // The padding spreads the keys over the memory banks.
  constexpr int kPerLane = HeadDim / kWarp;
  __shared__ __align__(16) float keys[kWarp][kRow];
  __shared__ __align__(16) float values[kWarp][kRow];
  __shared__ float queries[kQueriesPerBlock][HeadDim];

  const int lane = lane_index();
  const int warp = threadIdx.x / warpSize;
  const size_t head = size_t{blockIdx.y} * tokens * HeadDim;
  const int first_query = blockIdx.x * kQueriesPerBlock;
  const int query = min(first_query + warp, tokens - 1);

  const float scale = 1.44269504f * rsqrtf(HeadDim);  // With log2(e), since the softmax uses 2^x.
  for (int d = lane; d < HeadDim; d += kWarp) queries[warp][d] = scale * q[head + query * HeadDim + d];

  float largest = -INFINITY;
  float total = 0;
  float result[kPerLane] = {};
  for (int tile = 0; tile < min(first_query + kQueriesPerBlock, tokens); tile += kWarp) {
    for (int i = 4 * threadIdx.x; i < kWarp * HeadDim; i += 4 * kThreads) {
      const int row = i / HeadDim;
      const int column = i % HeadDim;
      const size_t source = head + min(tile + row, tokens - 1) * HeadDim + column;
      Copy::start(&keys[row][column], k + source);
      Copy::start(&values[row][column], v + source);
    }
    Copy::finish();
    __syncthreads();

    float score = 0;
    for (int d = 0; d < HeadDim; ++d) score += queries[warp][d] * keys[lane][d];
    if (tile + lane > query) score = -INFINITY;

    const float new_largest = fmaxf(largest, warp_max(score));
    const float decay = fast_exp2(largest - new_largest);
    const float weight = fast_exp2(score - new_largest);
    largest = new_largest;
    total = total * decay + warp_sum(weight);

    for (int i = 0; i < kPerLane; ++i) result[i] *= decay;
    for (int key = 0; key < kWarp; ++key) {
      const float key_weight = __shfl_sync(kAllLanes, weight, key);
      for (int i = 0; i < kPerLane; ++i) result[i] += key_weight * values[key][i * kWarp + lane];
    }
    __syncthreads();
  }

  if (first_query + warp >= tokens) return;
  for (int i = 0; i < kPerLane; ++i) {
    store_streaming(&out[head + query * HeadDim + i * kWarp + lane], result[i] / total);
  }
}
