// The same causes again, in the kernels that people write: reductions, products, sparse rows, particles.
// NAME_cured does the work of NAME without the fault, and planted_everyday.tsv names each cause.
// Usage: planted_everyday [time]    "time" prints the median time of each; otherwise each runs once.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kN = 1 << 24;
constexpr int kBlocks = kN / 256;

__device__ inline int gid() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int threads() { return gridDim.x * blockDim.x; }
__device__ inline unsigned scramble(unsigned v) { return (v ^ v >> 15) * 2654435761u >> 7; }
__device__ inline float warp_sum(float v) {
  for (int offset = 16; offset != 0; offset /= 2) v += __shfl_xor_sync(~0u, v, offset);
  return v;
}
__device__ inline float chain(float v, int steps) {
  for (int k = 0; k < steps; ++k) v = v * 0.999f + 0.001f;
  return v;
}

#define KERNEL(name) extern "C" __global__ void name(const float* x, float* y, int n)

KERNEL(row_sums) {
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += x[gid() * n + k];
  y[gid()] = sum;
}
KERNEL(row_sums_cured) {
  float sum = 0;
  for (int k = gid() % 32; k < n; k += 32) sum += x[gid() / 32 * n + k];
  sum = warp_sum(sum);
  if (gid() % 32 == 0) y[gid() / 32] = sum;
}
KERNEL(structs) { y[gid()] = x[gid() * 8] + x[gid() * 8 + 1]; }
KERNEL(structs_cured) { y[gid()] = x[gid()] + x[gid() + threads()]; }
KERNEL(gather) { y[gid()] = x[scramble(gid()) % (2 * kN)]; }
KERNEL(gather_cured) { y[gid()] = x[scramble(gid() / 32) % (kN / 16) * 32 + gid() % 32]; }

template <int kPad>
__device__ void transpose(const float* x, float* y) {
  __shared__ float tile[32][32 + kPad];
  const int top = blockIdx.x / 128 * 32, left = blockIdx.x % 128 * 32, lane = threadIdx.x % 32;
  for (int r = threadIdx.x / 32; r < 32; r += 8) tile[r][lane] = x[(top + r) * 4096 + left + lane];
  __syncthreads();
  for (int r = threadIdx.x / 32; r < 32; r += 8) y[(left + r) * 4096 + top + lane] = tile[lane][r];
}
KERNEL(tile) { transpose<0>(x, y); }
KERNEL(tile_cured) { transpose<1>(x, y); }

template <int kRows>
__device__ void convolve(const float* x, float* y) {
  float sums[kRows] = {}, window[kRows + 31];
  const int top = gid() / 4096 * kRows, column = gid() % 4096;
#pragma unroll
  for (int k = 0; k < kRows + 31; ++k) window[k] = x[(top + k) * 4096 + column];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
#pragma unroll
    for (int k = 0; k < 32; ++k) sums[r] += window[r + k] * (0.1f + k);
    y[(top + r) * 4096 + column] = sums[r];
  }
}
KERNEL(filter) { convolve<1>(x, y); }
KERNEL(filter_cured) { convolve<16>(x, y); }

template <int kEach>
__device__ void all_pairs(const float* x, float* y, int n) {
  float mine[kEach], sums[kEach] = {};
  for (int i = 0; i < kEach; ++i) mine[i] = x[gid() + i * threads()];
  for (int k = 0; k < n; ++k) {
    const float other = x[k * 32 + threadIdx.x % 32];
    for (int i = 0; i < kEach; ++i) sums[i] += mine[i] * other;
  }
  for (int i = 0; i < kEach; ++i) y[gid() + i * threads()] = sums[i];
}
KERNEL(pairs) { all_pairs<1>(x, y, n); }
KERNEL(pairs_cured) { all_pairs<8>(x, y, n); }

KERNEL(private_bins) {
  float bins[32] = {};
  for (int k = 0; k < n; ++k) bins[(k * 7 + n) % 32] += x[gid() + k % 4 * threads()];
  float sum = 0;
  for (int k = 0; k < 32; ++k) sum += bins[k] * k;
  y[gid()] = sum;
}
KERNEL(private_bins_cured) {
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += x[gid() + k % 4 * threads()] * ((k * 7 + n) % 32);
  y[gid()] = sum;
}

KERNEL(few_bins) { atomicAdd(y + gid() % 16, x[gid()]); }
KERNEL(few_bins_cured) {
  __shared__ float parts[256];
  parts[threadIdx.x] = x[gid()];
  __syncthreads();
  if (threadIdx.x >= 16) return;
  float sum = 0;
  for (int k = threadIdx.x; k < 256; k += 16) sum += parts[k];
  atomicAdd(y + threadIdx.x, sum);
}
KERNEL(dot) { atomicAdd(y, x[gid()] * x[gid() + kN]); }
KERNEL(dot_cured) {
  __shared__ float parts[8];
  float sum = 0;
  for (int i = gid(); i < n; i += threads()) sum += x[i] * x[i + kN];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < 32) sum = warp_sum(threadIdx.x < 8 ? parts[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(y, sum);
}
KERNEL(tickets) { y[4096 + gid()] = atomicAdd(y, x[gid()]); }
KERNEL(tickets_cured) {
  const float sum = warp_sum(x[gid()]);
  y[4096 + gid()] = __shfl_sync(~0u, gid() % 32 == 0 ? atomicAdd(y, sum) : 0, 0);
}

KERNEL(ragged_loop) { y[gid()] = chain(x[gid()], gid() % 32 == 0 ? 32 * n : n); }
KERNEL(ragged_loop_cured) { y[gid()] = chain(x[gid()], blockIdx.x % 32 == 0 ? 32 * n : n); }
__device__ inline float four_ways(float v, int way) {
  if (way == 0) return chain(v, 200);
  if (way == 1) return chain(v * v, 210) + 1;
  if (way == 2) return chain(v + 2, 220) * v;
  return chain(v - 3, 230) - v;
}
KERNEL(kinds) { y[gid()] = four_ways(x[gid()], gid() % 4); }
KERNEL(kinds_cured) { y[gid()] = four_ways(x[gid()], blockIdx.x % 4); }

KERNEL(activation) {
  float v = x[gid()];
  for (int k = 0; k < n; ++k) v = sinf(v) + expf(-v) / (1 + sqrtf(v * v + 1));
  y[gid()] = v;
}
KERNEL(activation_cured) {
  float v = x[gid()];
  for (int k = 0; k < n; ++k) v = v * (0.3f - v * v * 0.05f) + (0.4f - v * 0.1f) * (0.9f + v * v * 0.02f);
  y[gid()] = v;
}
KERNEL(divide) {
  float v = x[gid()] + 1, sum = 0;
  for (int k = 0; k < n; ++k) sum += (sum + k) / v * 1e-3f;
  y[gid()] = sum;
}
KERNEL(divide_cured) {
  float v = 1e-3f / (x[gid()] + 1), sum = 0, count = 0;
  for (int k = 0; k < n; ++k) sum += (sum + count++) * v;
  y[gid()] = sum;
}
KERNEL(roots) {
  float v = x[gid()] + 1;
  for (int k = 0; k < n; ++k) v = __expf(-rsqrtf(v)) + __log2f(v + 2);
  y[gid()] = v;
}
KERNEL(roots_cured) {
  float v = x[gid()] + 1;
  for (int k = 0; k < n; ++k) v = (v * -0.01f + 0.3f) * v + 1.7f;
  y[gid()] = v;
}
KERNEL(double_exp) {
  float v = x[gid()];
  for (int k = 0; k < n; ++k) v = exp(-0.5 * v);
  y[gid()] = v;
}
KERNEL(double_exp_cured) {
  float v = x[gid()];
  for (int k = 0; k < n; ++k) v = expf(-0.5f * v);
  y[gid()] = v;
}

__device__ void take_turns(const float* x, float* y, int n, bool waits) {
  float v = x[gid()];
  for (int round = 0; round < 32; ++round) {
    if (threadIdx.x / 32 == round) v = chain(v, n);
    if (waits) __syncthreads();
  }
  y[gid()] = v;
}
KERNEL(turns) { take_turns(x, y, n, true); }
KERNEL(turns_cured) { take_turns(x, y, n, false); }
KERNEL(many_syncs) {
  float v = x[gid()];
  for (int k = 0; k < n; ++k) {
    v = v * 0.999f + 0.001f;
    __syncthreads();
  }
  y[gid()] = v;
}
KERNEL(many_syncs_cured) { y[gid()] = chain(x[gid()], n); }

KERNEL(one_slow_block) { y[gid()] = chain(x[gid()], blockIdx.x == 0 ? 200 * n : n); }
KERNEL(one_slow_block_cured) { y[gid()] = chain(x[gid()], n + 200 * n / gridDim.x); }
KERNEL(triangle) { y[gid()] = chain(x[gid()], blockIdx.x % 132 < 16 ? 12 * n : n); }
KERNEL(triangle_cured) { y[gid()] = chain(x[gid()], 7 * n / 3); }

KERNEL(second_wave) { y[gid()] = chain(x[gid()], n); }
KERNEL(second_wave_cured) { y[gid()] = chain(x[gid()], n); }
KERNEL(few_chains) {
  for (int i = gid(); i < n; i += threads()) y[i] = chain(x[i], 256);
}
KERNEL(few_chains_cured) { y[gid()] = chain(x[gid()], 256); }
KERNEL(thin_grid) {
  for (int i = gid(); i < n; i += threads()) y[i] = 2 * x[i];
}
KERNEL(thin_grid_cured) { y[gid()] = 2 * x[gid()]; }
KERNEL(lone_threads) { y[gid()] = chain(x[gid()], n); }
KERNEL(lone_threads_cured) { y[gid()] = chain(x[gid()], n); }
KERNEL(big_tile) { y[gid()] = chain(x[gid()], n); }
KERNEL(big_tile_cured) { y[gid()] = chain(x[gid()], n); }

template <int kChains>
__device__ void walk(const float* x, float* y, int n) {
  unsigned at[kChains];
  float sum = 0;
  for (int c = 0; c < kChains; ++c) at[c] = gid() / 32 * kChains + c;
  for (int step = 0; step < n / kChains; ++step) {
    for (int c = 0; c < kChains; ++c) {
      const float v = x[scramble(at[c]) % (kN / 8) * 32 + gid() % 32];
      at[c] += 99991 + (v > 2);
      sum += v;
    }
  }
  y[gid()] = sum;
}
KERNEL(linked_rows) { walk<1>(x, y, n); }
KERNEL(linked_rows_cured) { walk<4>(x, y, n); }

KERNEL(saxpy_roof) { y[gid()] = 2 * x[gid()] + x[gid() + 2 * kN] + y[gid()]; }
KERNEL(chain_roof) { y[gid()] = chain(x[gid()], n); }
KERNEL(hash_roof) {
  unsigned v = gid();
  for (int k = 0; k < n; ++k) v = (v ^ v >> 13) + (v << 5 ^ k);
  y[gid()] = v;
}

extern "C" __global__ void fill(float* x) { x[gid()] = (gid() * 2654435761u >> 8) / 16777216.f; }

int main(int argc, char**) {
  int sms = 0;
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  float *x, *y;
  cudaMalloc(&x, 16ull * kN);
  cudaMalloc(&y, 8ull * kN);
  fill<<<4 * kBlocks, 256>>>(x);
  cudaFuncSetAttribute(big_tile, cudaFuncAttributeMaxDynamicSharedMemorySize, 96 << 10);
  cudaEvent_t before, after;
  cudaEventCreate(&before);
  cudaEventCreate(&after);

  const auto run = [&](const char* name, auto kernel, int grid, int block, int n, int shared = 0) {
    std::vector<float> ms(argc > 1 ? 11 : 1);
    for (float& time : ms) {
      cudaEventRecord(before);
      kernel<<<grid, block, shared>>>(x, y, n);
      cudaEventRecord(after);
      cudaEventSynchronize(after);
      cudaEventElapsedTime(&time, before, after);
    }
    if (const cudaError_t error = cudaGetLastError()) {
      std::printf("%s: %s\n", name, cudaGetErrorString(error));
      std::exit(1);
    }
    std::sort(ms.begin(), ms.end());
    if (argc > 1) std::printf("%s\t%.1f\n", name, ms[ms.size() / 2] * 1000);
  };
#define RUN(kernel, ...) run(#kernel, kernel, __VA_ARGS__)
#define RUN_BOTH(kernel, ...) RUN(kernel, __VA_ARGS__), RUN(kernel##_cured, __VA_ARGS__)
  RUN(row_sums, 1024, 256, 256), RUN(row_sums_cured, 32768, 256, 256);
  RUN_BOTH(structs, kBlocks / 2, 256, 0);
  RUN_BOTH(gather, kBlocks / 2, 256, 0);
  RUN_BOTH(tile, kBlocks / 4, 256, 0);
  RUN(filter, kBlocks, 256, 0), RUN(filter_cured, kBlocks / 16, 256, 0);
  RUN(pairs, 8192, 256, 512), RUN(pairs_cured, 1024, 256, 512);
  RUN_BOTH(private_bins, kBlocks / 8, 256, 64);
  RUN_BOTH(few_bins, kBlocks / 4, 256, 0);
  RUN(dot, kBlocks / 8, 256, kN / 8), RUN(dot_cured, sms * 8, 256, kN / 8);
  RUN_BOTH(tickets, kBlocks / 32, 256, 0);
  RUN_BOTH(ragged_loop, kBlocks / 4, 256, 64);
  RUN_BOTH(kinds, kBlocks / 4, 256, 0);
  RUN_BOTH(activation, kBlocks / 4, 256, 32);
  RUN_BOTH(divide, kBlocks / 4, 256, 64);
  RUN_BOTH(roots, kBlocks / 4, 256, 64);
  RUN_BOTH(double_exp, kBlocks / 4, 256, 16);
  RUN_BOTH(turns, sms * 8, 1024, 512);
  RUN_BOTH(many_syncs, sms * 8, 1024, 1024);
  RUN_BOTH(one_slow_block, sms * 8, 256, 1024);
  RUN_BOTH(triangle, sms * 8, 256, 2048);
  RUN(second_wave, sms + 4, 1024, 20000, 0), RUN(second_wave_cured, (sms + 4) * 8, 128, 20000);
  RUN(few_chains, 16, 128, kN / 16), RUN(few_chains_cured, kBlocks / 16, 256, 0);
  RUN(thin_grid, sms, 128, kN), RUN(thin_grid_cured, kBlocks, 256, 0);
  RUN(lone_threads, kN / 64, 4, 256), RUN(lone_threads_cured, kBlocks / 16, 256, 256);
  RUN(big_tile, kBlocks / 2, 64, 512, 96 << 10), RUN(big_tile_cured, kBlocks / 2, 64, 512);
  RUN_BOTH(linked_rows, sms * 8, 256, 256);
  RUN(saxpy_roof, 2 * kBlocks, 256, 0);
  RUN(chain_roof, kBlocks / 4, 256, 2048);
  RUN(hash_roof, kBlocks / 4, 256, 256);
}
