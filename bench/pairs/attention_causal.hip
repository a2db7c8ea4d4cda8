// Causal attention. A block takes 64 queries through 32 keys at a time, and each of its two wavefronts 32 of
// them.
#include "wavefront.h"

__global__ void __launch_bounds__(128)
    attention_causal_kernel(const half* q, const half* k, const half* v, half* out) {
  __shared__ __align__(16) half tile_k[32][72], tile_v[32][72];
  const int t = threadIdx.x, line = t % 16, quarter = t / 16 % 4, row = blockIdx.x * 64 + t / 64 * 32 + line;
  Half4 query[2][4];
  for (int i = 0; i < 8; ++i)
    query[i / 4][i % 4] = load<Half4>(&q[(row + i / 4 * 16) * 64 + i % 4 * 16 + 4 * quarter]);
  Float4 result[2][4] = {};
  float highest[2] = {-INFINITY, -INFINITY}, total[2] = {};
  for (int at = 0; at < (blockIdx.x + 1) * 64; at += 32) {
    for (int i = 0; i < 2; ++i) {
      store(&tile_k[t / 8 + 16 * i][t % 8 * 8], load<Bytes16>(k + at * 64 + (t + 128 * i) * 8));
      store(&tile_v[t / 8 + 16 * i][t % 8 * 8], load<Bytes16>(v + at * 64 + (t + 128 * i) * 8));
    }
    __syncthreads();
    Float4 s[2][2] = {};
    for (int step = 0; step < 4; ++step)
      for (int j = 0; j < 2; ++j)
        for (int r = 0; r < 2; ++r)
          s[r][j] =
              mfma(load<Half4>(&tile_k[16 * j + line][16 * step + 4 * quarter]), query[r][step], s[r][j]);
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float most = highest[r];
      for (int i = 0; i < 8; ++i) {
        const int key = at + i / 4 * 16 + 4 * quarter + i % 4;
        s[r][i / 4][i % 4] = key <= row + 16 * r ? s[r][i / 4][i % 4] * 0.18033688f : -INFINITY;
        most = fmaxf(most, s[r][i / 4][i % 4]);
      }
      for (int flip = 16; flip < 64; flip *= 2) most = fmaxf(most, __shfl_xor(most, flip));
      const float scale = exp2f(highest[r] - most);
      highest[r] = most;
      total[r] *= scale;
      for (int i = 0; i < 8; ++i) {
        s[r][i / 4][i % 4] = exp2f(s[r][i / 4][i % 4] - most);
        total[r] += s[r][i / 4][i % 4];
      }
      for (int j = 0; j < 4; ++j) result[r][j] *= scale;
    }
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      // Product j takes features j, j + 4 and so on, so that a lane reads four neighbours at once.
      Half4 across[4];
      for (int i = 0; i < 4; ++i) across[i] = load<Half4>(&tile_v[16 * step + 4 * quarter + i][4 * line]);
      for (int j = 0; j < 4; ++j)
        for (int r = 0; r < 2; ++r)
          result[r][j] = mfma(column_of(across, j), __builtin_convertvector(s[r][step], Half4), result[r][j]);
    }
    __syncthreads();
  }
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    for (int flip = 16; flip < 64; flip *= 2) total[r] += __shfl_xor(total[r], flip);
    const float scale = 1 / total[r];
    for (int e = 0; e < 4; ++e)
      store(&out[(row + 16 * r) * 64 + 16 * quarter + 4 * e],
            __builtin_convertvector(column_of(result[r], e) * scale, Half4));
  }
}

void attention_causal(const half* q, const half* k, const half* v, half* out, int length) {
  attention_causal_kernel<<<length / 64, 128>>>(q, k, v, out);
}
