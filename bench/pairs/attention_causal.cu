// Causal attention, with V read by ldmatrix.trans. A block takes 64 queries through 32 keys at a time, and
// each of its four warps 16 of them.
#include "ptx_tiles.cuh"

__global__ void __launch_bounds__(128)
    attention_causal_kernel(const half* q, const half* k, const half* v, half* out) {
  __shared__ __align__(16) half tile_q[64][72], tile_k[32][72], tile_v[32][72];
  const int t = threadIdx.x, lane = t % 32, warp = t / 32, row = blockIdx.x * 64 + warp * 16 + lane / 4;
  for (int i = t; i < 512; i += 128) copy_async(&tile_q[i / 8][i % 8 * 8], q + blockIdx.x * 4096 + i * 8);
  wait_for_copies();
  __syncthreads();
  uint32_t query[4][4];
  for (int i = 0; i < 4; ++i) load_tiles(query[i], &tile_q[16 * warp + lane % 16][16 * i + lane / 16 * 8]);
  float result[8][4] = {}, top_high = -INFINITY, low_high = -INFINITY, top_sum = 0, low_sum = 0;
  for (int at = 0; at < (blockIdx.x + 1) * 64; at += 32) {
    for (int i = 0; i < 2; ++i) {
      copy_async(&tile_k[t / 8 + 16 * i][t % 8 * 8], k + at * 64 + (t + 128 * i) * 8);
      copy_async(&tile_v[t / 8 + 16 * i][t % 8 * 8], v + at * 64 + (t + 128 * i) * 8);
    }
    wait_for_copies();
    __syncthreads();
    float s[4][4] = {};
#pragma unroll
    for (int j = 0; j < 4; ++j) {
#pragma unroll
      for (int step = 0; step < 4; step += 2) {
        uint32_t keys[4];
        load_tiles(keys, &tile_k[8 * j + lane % 8][16 * step + lane / 8 * 8]);
        mma(s[j], query[step], keys);
        mma(s[j], query[step + 1], keys + 2);
      }
    }
    float top = top_high, low = low_high;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      for (int e = 0; e < 4; ++e) {
        const int key = at + 8 * j + lane % 4 * 2 + e % 2;
        s[j][e] = key <= row + e / 2 * 8 ? s[j][e] * 0.18033688f : -INFINITY;
      }
      top = fmaxf(top, fmaxf(s[j][0], s[j][1]));
      low = fmaxf(low, fmaxf(s[j][2], s[j][3]));
    }
    for (int flip = 2; flip > 0; flip >>= 1) {
      top = fmaxf(top, __shfl_xor_sync(~0u, top, flip, 4));
      low = fmaxf(low, __shfl_xor_sync(~0u, low, flip, 4));
    }
    const float top_scale = exp2f(top_high - top), low_scale = exp2f(low_high - low);
    top_high = top, low_high = low;
    top_sum *= top_scale, low_sum *= low_scale;
    uint32_t p[4][2];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float2 above = {exp2f(s[j][0] - top), exp2f(s[j][1] - top)};
      const float2 below = {exp2f(s[j][2] - low), exp2f(s[j][3] - low)};
      top_sum += above.x + above.y, low_sum += below.x + below.y;
      p[j][0] = bits_of(__float22half2_rn(above)), p[j][1] = bits_of(__float22half2_rn(below));
    }
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      for (int e = 0; e < 4; ++e) result[j][e] *= e < 2 ? top_scale : low_scale;
      uint32_t values[4];
      load_transposed(values, &tile_v[lane][8 * j]);
      const uint32_t early[] = {p[0][0], p[0][1], p[1][0], p[1][1]},
                     late[] = {p[2][0], p[2][1], p[3][0], p[3][1]};
      mma(result[j], early, values);
      mma(result[j], late, values + 2);
    }
    __syncthreads();
  }
  for (int flip = 2; flip > 0; flip >>= 1) {
    top_sum += __shfl_xor_sync(~0u, top_sum, flip, 4);
    low_sum += __shfl_xor_sync(~0u, low_sum, flip, 4);
  }
  top_sum = 1 / top_sum, low_sum = 1 / low_sum;
  half2* to = (half2*)&out[row * 64] + lane % 4;
  for (int j = 0; j < 8; ++j) {
    to[4 * j] = __floats2half2_rn(result[j][0] * top_sum, result[j][1] * top_sum);
    to[256 + 4 * j] = __floats2half2_rn(result[j][2] * low_sum, result[j][3] * low_sum);
  }
}

void attention_causal(const half* q, const half* k, const half* v, half* out, int length) {
  attention_causal_kernel<<<length / 64, 128>>>(q, k, v, out);
}
