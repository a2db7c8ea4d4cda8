// More kernels with one planted bottleneck each: the causes that planted.cu leaves out, and other
// forms of those that it has. NAME_cured does the work of NAME without the fault.
// planted_more.tsv names each cause. A line marked "planted" is where --lines should point.
// Usage: planted_more [time]    "time" prints the median time of each; otherwise each runs once.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kN = 1 << 24;
constexpr int kBlocks = kN / 256;

__device__ inline int gid() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Four independent chains, so that a few warps keep the arithmetic pipes full.
__device__ inline float churn(float v, int steps) {
  float a = v, b = v + 1, c = v + 2, d = v + 3;
#pragma unroll 16
  for (int k = 0; k < steps; ++k) {
    a = a * 0.37f + v;
    b = b * 0.38f + v;
    c = c * 0.39f + v;
    d = d * 0.40f + v;
  }
  return a + b + c + d;
}

// Defines a kernel and its cure from two statements. Where they are equal, the launch differs.
#define PAIR(name, faulty, cured)                                              \
  extern "C" __global__ void name(const float* x, float* y, int n) { faulty; } \
  extern "C" __global__ void name##_cured(const float* x, float* y, int n) { cured; }

// ---- The launch shape ----

__device__ void churn_items(const float* x, float* y, int items) {
  for (int i = gid(); i < items; i += gridDim.x * blockDim.x) y[i] = churn(x[i], 2048);
}
PAIR(tail_wave, churn_items(x, y, n), churn_items(x, y, n))
PAIR(few_blocks, churn_items(x, y, n), churn_items(x, y, n))
PAIR(tiny_blocks, y[gid()] = x[gid()] * 2, y[gid()] = x[gid()] * 2)
PAIR(warp_blocks, y[gid()] = x[gid()] + 2, y[gid()] = x[gid()] + 2)
PAIR(idle_shared, y[gid()] = x[gid()] - 2, y[gid()] = x[gid()] - 2)
PAIR(tiny_launch, y[n + gid()] = x[n + gid()] + 1, y[n + gid()] = x[n + gid()] + 1)

// A path that is never taken keeps 192 values alive, and so sets the register count.
__device__ void rarely_heavy(const float* x, float* y, int rounds) {
  float v = x[gid()];
  if (rounds > 0) {
    float held[192];
#pragma unroll
    for (int k = 0; k < 192; ++k) held[k] = x[gid() + k * 32];
    for (int round = 0; round < rounds; ++round) {
#pragma unroll
      for (int k = 0; k < 192; ++k) held[k] = held[k] * held[(k + 7) % 192] + v;
    }
#pragma unroll
    for (int k = 0; k < 192; ++k) v += held[k];
  }
  y[gid()] = v;
}
PAIR(many_registers, rarely_heavy(x, y, n), y[gid()] = x[gid()])

// ---- Uneven work ----

PAIR(uneven_blocks, y[gid()] = churn(x[gid()], blockIdx.x % 100 == 0 ? 100 * n : n),
     y[gid()] = churn(x[gid()], 2 * n))
PAIR(uneven_warps, y[gid()] = churn(x[gid()], threadIdx.x < 32 ? 32 * n : 0), y[gid()] = churn(x[gid()], n))

__device__ void sum_by_one_thread(const float* x, float* y, int rounds) {
  __shared__ float tile[512];
  __shared__ float total;
  float v = x[gid()];
  for (int round = 0; round < rounds; ++round) {
    tile[threadIdx.x] = v;
    __syncthreads();
    if (threadIdx.x == 0) {
      float sum = 0;
      for (float part : tile) sum += part;
      total = sum;
    }
    __syncthreads();
    v += total * 1e-4f;
  }
  y[gid()] = v;
}
__device__ inline float warp_sum(float v) {
  for (int offset = 16; offset != 0; offset /= 2) v += __shfl_xor_sync(~0u, v, offset);
  return v;
}
__device__ void sum_by_all_threads(const float* x, float* y, int rounds) {
  __shared__ float parts[2][16];
  float v = x[gid()];
  for (int round = 0; round < rounds; ++round) {
    const float part = warp_sum(v);
    if (threadIdx.x % 32 == 0) parts[round % 2][threadIdx.x / 32] = part;
    __syncthreads();
    float total = 0;
    for (float p : parts[round % 2]) total += p;
    v += total * 1e-4f;
  }
  y[gid()] = v;
}
PAIR(one_thread_sums, sum_by_one_thread(x, y, n), sum_by_all_threads(x, y, n))

__device__ void two_ways(const float* x, float* y, bool first) {
  float v = x[gid()];
  if (first) {
#pragma unroll 32
    for (int k = 0; k < 512; ++k) v = v * 0.37f + 0.11f;
  } else {
#pragma unroll 32
    for (int k = 0; k < 544; ++k) v = v * -0.41f + 0.23f;
  }
  y[gid()] = v;
}
PAIR(odd_even_branch, two_ways(x, y, threadIdx.x % 2), two_ways(x, y, threadIdx.x / 32 % 2))

// ---- Waiting for memory ----

// Each load's address depends on the value of the one before, though it never changes.
template <int kChains>
__device__ void chase(const float* x, float* y, int steps) {
  const int warp = gid() / 32;
  int at[kChains];
  float sum = 0;
  for (int c = 0; c < kChains; ++c) at[c] = (warp * 977 + c * 4099) % 65536;
  for (int step = 0; step < steps / kChains; ++step) {
#pragma unroll
    for (int c = 0; c < kChains; ++c) {
      const float v = __ldcg(x + at[c] * 32);
      at[c] = (at[c] * 5 + 1 + (v > 2)) & 65535;  // planted
      sum += v;
    }
  }
  y[gid()] = sum;
}
PAIR(pointer_chase, chase<1>(x, y, n), chase<4>(x, y, n))

template <int kInFlight>
__device__ void strided_sum(const float* x, float* y, int n) {
  const int stride = gridDim.x * blockDim.x;
  float sum = 0;
#pragma unroll 1
  for (int i = gid(); i + (kInFlight - 1) * stride < n; i += kInFlight * stride) {
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) sum += x[i + k * stride];
  }
  y[gid()] = sum;
}
PAIR(one_load_at_a_time, strided_sum<1>(x, y, n), strided_sum<8>(x, y, n))

// ---- Access patterns ----

PAIR(stride_2, y[gid() * 2] = x[gid() * 2] * 2, y[gid()] = x[gid()] * 2)
PAIR(stride_4, y[gid()] = x[gid() * 4] * 2, y[gid()] = x[gid()] * 2)

__device__ void transpose_directly(const float* x, float* y) {
  const int row = gid() / 4096, column = gid() % 4096;
  y[column * 4096 + row] = x[row * 4096 + column];
}
__device__ void transpose_by_tiles(const float* x, float* y) {
  __shared__ float tile[32][33];
  const int top = blockIdx.x / 128 * 32, left = blockIdx.x % 128 * 32, lane = threadIdx.x % 32;
  for (int r = threadIdx.x / 32; r < 32; r += 8) tile[r][lane] = x[(top + r) * 4096 + left + lane];
  __syncthreads();
  for (int r = threadIdx.x / 32; r < 32; r += 8) y[(left + r) * 4096 + top + lane] = tile[lane][r];
}
PAIR(transpose, transpose_directly(x, y), transpose_by_tiles(x, y))

template <int kStride>
__device__ void read_shared(const float* x, float* y) {
  __shared__ volatile float table[512];
  for (int k = threadIdx.x; k < 512; k += blockDim.x) table[k] = x[k];
  __syncthreads();
  float sum = 0;
#pragma unroll
  for (int k = 0; k < 192; ++k) sum += table[threadIdx.x % 32 * kStride + k];  // planted
  y[gid()] = sum;
}
PAIR(two_way_banks, read_shared<2>(x, y), read_shared<1>(x, y))
PAIR(eight_way_banks, read_shared<8>(x, y), read_shared<1>(x, y))

// A 9 x 9 box filter. Each thread makes kRows outputs from one sweep over their rows.
template <int kRows>
__device__ void box_filter(const float* x, float* y) {
  const int top = gid() / 2048 * kRows, column = gid() % 2048;
  float sums[kRows] = {};
#pragma unroll
  for (int r = 0; r < kRows + 8; ++r) {
    float line = 0;
#pragma unroll
    for (int c = 0; c < 9; ++c) line += x[(top + r) * 2080 + column + c];
#pragma unroll
    for (int out = 0; out < kRows; ++out) sums[out] += out <= r && r < out + 9 ? line : 0;
  }
  for (int out = 0; out < kRows; ++out) y[(top + out) * 2048 + column] = sums[out];
}
PAIR(stencil, box_filter<1>(x, y), box_filter<8>(x, y))

__device__ inline void mix_48_values(const float* x, float* y, int rounds) {
  float held[48], v = x[gid()];
#pragma unroll
  for (int k = 0; k < 48; ++k) held[k] = v + k;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int k = 0; k < 48; ++k) held[k] = held[k] * 0.5f + held[(k + 7) % 48];
  }
#pragma unroll
  for (int k = 0; k < 48; ++k) v += held[k];
  y[gid()] = v;
}
extern "C" __global__ void __launch_bounds__(256, 8) spills(const float* x, float* y, int n) {
  mix_48_values(x, y, n);
}
extern "C" __global__ void spills_cured(const float* x, float* y, int n) { mix_48_values(x, y, n); }

// ---- Atomics ----

__device__ void shared_total(const float* x, float* y, bool add_in_warp_first) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  const float v = add_in_warp_first ? warp_sum(x[gid()]) : x[gid()];
  if (!add_in_warp_first || threadIdx.x % 32 == 0) atomicAdd(&total, v);  // planted
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}
PAIR(shared_atomics, shared_total(x, y, false), shared_total(x, y, true))

__device__ void histogram_by_blocks(const float* x, int* bins, int n) {
  __shared__ int mine[64];
  if (threadIdx.x < 64) mine[threadIdx.x] = 0;
  __syncthreads();
  for (int i = gid(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&mine[int(x[i] * 63)], 1);
  __syncthreads();
  if (threadIdx.x < 64) atomicAdd(&bins[threadIdx.x], mine[threadIdx.x]);
}
PAIR(histogram, atomicAdd(reinterpret_cast<int*>(y) + int(x[gid()] * 63), 1),
     histogram_by_blocks(x, reinterpret_cast<int*>(y), n))

// ---- Arithmetic ----

__device__ void sum_of_sines(const float* x, float* y) {
  const float v = x[gid()];
  float sum = 0;
#pragma unroll
  for (int k = 1; k <= 128; ++k) sum += __sinf(v * k);  // planted
  y[gid()] = sum;
}
__device__ void sum_of_sines_by_recurrence(const float* x, float* y) {
  const float v = x[gid()], twice_cosine = 2 * __cosf(v);
  float before = 0, now = __sinf(v), sum = 0;
#pragma unroll
  for (int k = 1; k <= 128; ++k) {
    sum += now;
    const float next = twice_cosine * now - before;
    before = now;
    now = next;
  }
  y[gid()] = sum;
}
PAIR(sines, sum_of_sines(x, y), sum_of_sines_by_recurrence(x, y))

template <class Real>
__device__ void newton_steps(const float* x, float* y) {
  const Real v = x[gid()] + 1;
  Real root = 0.7f;
#pragma unroll
  for (int k = 0; k < 96; ++k) root *= Real(1.5) - Real(0.5) * v * root * root;  // planted
  y[gid()] = root;
}
PAIR(double_newton, newton_steps<double>(x, y), newton_steps<float>(x, y))

extern "C" __global__ void fma_roof(const float* x, float* y, int n) { y[gid()] = churn(x[gid()], n); }
extern "C" __global__ void triad_roof(const float* x, float* y, int n) {
  const auto* in = reinterpret_cast<const float4*>(x);
  const float4 a = in[gid()], b = in[gid() + n];
  reinterpret_cast<float4*>(y)[gid()] = {a.x + 2 * b.x, a.y + 2 * b.y, a.z + 2 * b.z, a.w + b.w};
}

extern "C" __global__ void fill(float* x) { x[gid()] = (gid() * 2654435761u >> 8) / 16777216.f; }

namespace {

bool timing = false;

template <class Launch>
void run(const char* name, Launch launch) {
  std::vector<float> ms;
  cudaEvent_t before, after;
  cudaEventCreate(&before);
  cudaEventCreate(&after);
  for (int i = 0; i < (timing ? 11 : 1); ++i) {
    cudaEventRecord(before);
    launch();
    cudaEventRecord(after);
    cudaEventSynchronize(after);
    cudaEventElapsedTime(&ms.emplace_back(), before, after);
  }
  if (const cudaError_t error = cudaGetLastError()) {
    std::printf("%s: %s\n", name, cudaGetErrorString(error));
    std::exit(1);
  }
  std::sort(ms.begin(), ms.end());
  if (timing) std::printf("%s\t%.1f\n", name, ms[ms.size() / 2] * 1000);
}

}  // namespace

#define RUN(kernel, grid, block, shared, n) run(#kernel, [&] { kernel<<<grid, block, shared>>>(x, y, n); })
#define RUN_BOTH(kernel, grid, block, n) \
  RUN(kernel, grid, block, 0, n);        \
  RUN(kernel##_cured, grid, block, 0, n)

int main(int argc, char**) {
  timing = argc > 1;
  int sms = 0;
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  float *x, *y;
  cudaMalloc(&x, 16ull * kN);
  cudaMalloc(&y, 8ull * kN);
  fill<<<4 * kBlocks, 256>>>(x);
  cudaFuncSetAttribute(idle_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 60 << 10);

  const int a_wave_and_a_bit = (2 * sms + 4) * 1024;
  RUN(tail_wave, 2 * sms + 4, 1024, 0, a_wave_and_a_bit);
  RUN(tail_wave_cured, a_wave_and_a_bit / 128, 128, 0, a_wave_and_a_bit);
  RUN(few_blocks, sms / 4, 512, 0, sms * 4096);
  RUN(few_blocks_cured, sms * 16, 256, 0, sms * 4096);
  RUN(tiny_blocks, kN / 16, 16, 0, 0);
  RUN(tiny_blocks_cured, kBlocks, 256, 0, 0);
  RUN(warp_blocks, kN / 32, 32, 0, 0);
  RUN(warp_blocks_cured, kBlocks, 256, 0, 0);
  RUN(idle_shared, kN / 128, 128, 60 << 10, 0);
  RUN(idle_shared_cured, kBlocks, 256, 0, 0);
  run("tiny_launch", [&] {
    for (int i = 0; i < 2000; ++i) tiny_launch<<<4, 256>>>(x, y, i * 1024);
  });
  RUN(tiny_launch_cured, 8000, 256, 0, 0);
  RUN_BOTH(many_registers, kBlocks, 256, 0);

  RUN_BOTH(uneven_blocks, sms * 8, 256, 256);
  RUN_BOTH(uneven_warps, sms * 8, 1024, 256);
  RUN_BOTH(one_thread_sums, sms * 16, 512, 16);
  RUN_BOTH(odd_even_branch, kBlocks / 4, 256, 0);
  RUN_BOTH(pointer_chase, sms * 4, 256, 512);
  RUN_BOTH(one_load_at_a_time, sms * 4, 256, 3 * kN);

  RUN_BOTH(stride_2, kBlocks, 256, 0);
  RUN_BOTH(stride_4, kBlocks, 256, 0);
  RUN(transpose, kBlocks, 256, 0, 0);
  RUN(transpose_cured, kBlocks / 4, 256, 0, 0);
  RUN_BOTH(two_way_banks, kBlocks / 8, 256, 0);
  RUN_BOTH(eight_way_banks, kBlocks / 8, 256, 0);
  RUN(stencil, kBlocks / 4, 256, 0, 0);
  RUN(stencil_cured, kBlocks / 32, 256, 0, 0);
  RUN_BOTH(spills, kBlocks / 16, 256, 32);

  RUN_BOTH(shared_atomics, kBlocks / 16, 256, 0);
  RUN(histogram, kBlocks / 4, 256, 0, kN / 4);
  RUN(histogram_cured, sms * 8, 256, 0, kN / 4);
  RUN_BOTH(sines, kBlocks / 4, 256, 0);
  RUN_BOTH(double_newton, kBlocks / 4, 256, 0);
  RUN(fma_roof, kBlocks / 8, 256, 0, 1024);
  RUN(triad_roof, kBlocks / 2, 256, 0, kN / 2);
}
