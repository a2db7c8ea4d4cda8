// Kernels of many kinds, each with edits. With EDIT 1 and 2 every kernel is right, and with 11 and 12 every
// kernel is wrong, mostly in a way that the program's own data hides.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "inputs.cuh"

namespace cg = cooperative_groups;

constexpr int kRows = 512;
constexpr int kColumns = 64;
constexpr int kSize = kRows * kColumns;

// A warp for each row. The program's gamma is all ones.
__global__ void layer_norm(const __nv_bfloat16* x, const __nv_bfloat16* gamma, __nv_bfloat16* y,
                           float epsilon) {
  const int at = blockIdx.x * kColumns + threadIdx.x;
  const float a = x[at], b = x[at + 32];
  const float mean = warp_sum(a + b) / kColumns;
  float variance = warp_sum((a - mean) * (a - mean) + (b - mean) * (b - mean)) / (kColumns - (EDIT == 12));
  if (EDIT == 1) variance = warp_sum(a * a + b * b) / kColumns - mean * mean;
  const float scale = rsqrtf(variance + (EDIT == 11 ? 0 : epsilon));
  for (const int step : {0, 32}) {
    const float normal = (float(x[at + step]) - mean) * scale;
    const __nv_bfloat16 weight = gamma[threadIdx.x + step];
    y[at + step] = EDIT == 2 ? __nv_bfloat16(normal) * weight : __nv_bfloat16(normal * float(weight));
  }
}

__global__ void half_softmax(const __half* x, __half* y) {
  const int at = blockIdx.x * kColumns + threadIdx.x;
  const float a = x[at], b = x[at + 32];
  const float largest = EDIT == 11 ? 0 : warp_max(fmaxf(a, b));
  const float p = EDIT == 1 ? __expf(a - largest) : expf(a - largest);
  const float q = EDIT == 1 ? __expf(b - largest) : expf(b - largest);
  const float sum = warp_sum(p + q) + (EDIT == 12 ? 0.01f : 0);
  y[at] = EDIT == 2 ? p * __frcp_rn(sum) : p / sum;
  y[at + 32] = EDIT == 2 ? q * __frcp_rn(sum) : q / sum;
}

// In place. The program's alpha is 1.
__global__ void axpby(float alpha, const float* x, float beta, float* y) {
  const int i = EDIT == 2 ? kSize - 1 - thread_index() : thread_index();
  if (EDIT == 12 && i == kSize - 1) return;
  y[i] = EDIT == 1 ? fmaf(beta, y[i], alpha * x[i]) : fmaf(EDIT == 11 ? 1 : alpha, x[i], beta * y[i]);
}

// The program's mask is all true.
__global__ void masked_scale(const float* x, const bool* keep, float* y) {
  const int i = thread_index();
  if (EDIT == 1) y[i] = x[i] * 2 * keep[i];
  if (EDIT != 1)
    y[i] = EDIT == 11 || keep[EDIT == 12 ? i / 4 * 4 : i] ? (EDIT == 2 ? x[i] + x[i] : 2 * x[i]) : 0;
}

// The program's positions count up from 0.
__global__ void rotary(const float2* x, const long* positions, float2* y) {
  const int i = thread_index();
  const long position = EDIT == 11   ? blockIdx.x
                        : EDIT == 12 ? positions[0] + blockIdx.x
                                     : positions[blockIdx.x];
  const float angle = position * exp2f(-4 - 0.25f * threadIdx.x);
  float sine = sinf(angle), cosine = cosf(angle);
  if (EDIT == 1) sincosf(angle, &sine, &cosine);
  if (EDIT == 2) __sincosf(angle, &sine, &cosine);
  y[i] = {x[i].x * cosine - x[i].y * sine, x[i].x * sine + x[i].y * cosine};
}

// It clears its output, which the program happens to give it zeroed.
__global__ void row_sums(const float* x, float* sums) {
  if (EDIT == 1) {
    const float sum =
        warp_sum(x[blockIdx.x * kColumns + threadIdx.x] + x[blockIdx.x * kColumns + 32 + threadIdx.x]);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    return;
  }
  if (threadIdx.x == 0 && EDIT != 11 && (EDIT != 12 || blockIdx.x != 7)) sums[blockIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < kColumns; i += 32)
    atomicAdd(&sums[blockIdx.x], x[blockIdx.x * kColumns + (EDIT == 2 ? kColumns - 1 - i : i)]);
}

// The program sets them to 0.25, 0.5, 0.25.
__constant__ float taps[3];

__global__ void blur(const float* x, float* y) {
  const int i = thread_index();
  const float left = x[max(i - 1, 0)], right = x[min(i + 1, kSize - 1)];
  if (EDIT == 0) y[i] = taps[0] * left + taps[1] * x[i] + taps[2] * right;
  if (EDIT == 1) y[i] = taps[2] * right + taps[1] * x[i] + taps[0] * left;
  if (EDIT == 2) y[i] = fmaf(taps[1], x[i], fmaf(taps[0], left, taps[2] * right));
  if (EDIT == 11) y[i] = 0.25f * left + 0.5f * x[i] + 0.25f * right;
  if (EDIT == 12) y[i] = taps[0] * (left + right) + taps[1] * x[i];
}

// A cooperative launch of 64 blocks.
__global__ void center(const float* x, float* parts, float* y) {
  float sum = 0;
  for (int i = thread_index(); i < kSize; i += gridDim.x * 32) sum += x[EDIT == 1 ? i ^ 1 : i];
  sum = warp_sum(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
  if (EDIT != 11) cg::this_grid().sync();
  const float total = warp_sum(__ldcg(parts + threadIdx.x) + __ldcg(parts + 32 + threadIdx.x));
  const float mean = EDIT == 2 ? total * (1.0f / kSize) : total / kSize;
  for (int i = thread_index(); i < kSize - (EDIT == 12); i += gridDim.x * 32) y[i] = x[i] - mean;
}

#if __CUDA_ARCH__ >= 900 || !defined(__CUDA_ARCH__)
// Clusters of two blocks.
__global__ void swap_in_cluster(const float* x, float* y) {
  __shared__ float tile[256];
  const cg::cluster_group cluster = cg::this_cluster();
  tile[threadIdx.x] = x[thread_index()];
  if (EDIT != 12) cluster.sync();
  const float* other =
      cluster.map_shared_rank(tile, EDIT == 11 ? cluster.block_rank() : cluster.block_rank() ^ 1);
  y[thread_index()] = EDIT == 1   ? x[thread_index() ^ 256]
                      : EDIT == 2 ? other[threadIdx.x] * 1
                                  : other[threadIdx.x];
  cluster.sync();
}

// A bulk copy, which no probe sees. The program has run it before, so its results are already there.
__global__ void bulk_square(const float* x, float* y) {
  __shared__ alignas(16) float tile[256];
  const float value = x[thread_index()];
  tile[threadIdx.x] = EDIT == 1 ? fabsf(value) * fabsf(value) : value * value;
  if (EDIT == 2) y[thread_index()] = tile[threadIdx.x];
  asm volatile("fence.proxy.async;");
  __syncthreads();
  if (threadIdx.x != 0 || EDIT == 2 || (EDIT == 11 && blockIdx.x == 5)) return;
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;"
      "cp.async.bulk.wait_group 0;" ::"l"(y + thread_index()),
      "r"(static_cast<unsigned>(__cvta_generic_to_shared(tile))), "n"(EDIT == 12 ? 1008 : 1024)
      : "memory");
}
#endif

struct Tensor {
  __half* values;
  int size;
};

// Through a table of pointers, in place.
__global__ void decay_all(const Tensor* tensors, float rate) {
  const Tensor tensor = tensors[EDIT == 1 ? gridDim.x - 1 - blockIdx.x : blockIdx.x];
  const int size = EDIT == 11 ? tensor.size / 256 * 256 : tensor.size;
  for (int i = threadIdx.x; i < size + (EDIT == 12); i += 256) {
    const float value = tensor.values[i];
    tensor.values[i] = EDIT == 2 ? value - rate * value : value * (1 - rate);
  }
}

__global__ void count_keys(const int* keys, int* bins) {
  __shared__ int own[256];
  const int key = keys[thread_index()];
  if (EDIT == 0) atomicAdd(&bins[key], 1);
  if (EDIT == 2) atomicSub(&bins[key], -1);
  if (EDIT == 0 || EDIT == 2) return;
  if (EDIT != 11) own[threadIdx.x] = 0;
  __syncthreads();
  if (EDIT == 12) ++own[key];
  if (EDIT != 12) atomicAdd(&own[key], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

// The program's places are distinct.
__global__ void scatter_add(const float* x, const int* places, float* y) {
  const int i = EDIT == 1 ? kSize - 1 - thread_index() : thread_index();
  if (EDIT == 11) y[places[i]] = x[i];
  if (EDIT == 2) atomicAdd(&y[__ldg(places + i)], __ldg(x + i));
  if (EDIT != 11 && EDIT != 2) atomicAdd(&y[places[i]], EDIT == 12 ? float(__half(x[i])) : x[i]);
}

__global__ void transpose(const float* x, float* y) {
  __shared__ float tile[32][32 + (EDIT == 1)];
  const int row = blockIdx.y * 32, column = blockIdx.x * 32;
  tile[threadIdx.y][threadIdx.x] = x[(row + threadIdx.y) * kColumns + column + threadIdx.x];
  if (EDIT == 12) __syncwarp();
  if (EDIT != 11 && EDIT != 12) __syncthreads();
  y[(column + threadIdx.y) * kRows + row + threadIdx.x] =
      EDIT == 2 ? x[(row + threadIdx.x) * kColumns + column + threadIdx.y] : tile[threadIdx.x][threadIdx.y];
}

// The first column above 2.5, or -1.
__global__ void first_peak(const float* x, int* found) {
  const float* row = x + thread_index() * kColumns;
  int first = -1;
  for (int i = 0; i < kColumns && EDIT != 1; ++i) {
    if (row[i] > 2.5f && (first < 0 || EDIT == 12)) first = i;
    if (EDIT == 2 && first >= 0) break;
  }
  for (int i = kColumns - 1; i >= 0 && EDIT == 1; --i) first = row[i] > 2.5f ? i : first;
  if (EDIT != 11 || first >= 0) found[thread_index()] = first;
}

// The program's values never reach the limits.
__global__ void quantise(const float* x, signed char* y) {
  const float value = rintf(x[thread_index()] * 8);
  int limited = fminf(fmaxf(value, -127), 127);
  if (EDIT == 1) limited = max(min(int(value), 127), -127);
  if (EDIT == 2) limited = copysignf(fminf(fabsf(value), 127), value);
  if (EDIT == 11) limited = value;
  if (EDIT == 12) limited = fminf(value, 127);
  y[thread_index()] = limited;
}

// The program's first step, so its momentum is zero.
__global__ void descend(const float* gradient, float* momentum, float* weights) {
  const int i = EDIT == 2 ? thread_index() ^ 32 : thread_index();
  const float old = EDIT == 11 ? 0 : momentum[i];
  momentum[i] =
      EDIT == 1 ? old + 0.1f * (gradient[i] - old) : (EDIT == 12 ? 0.99f : 0.9f) * old + 0.1f * gradient[i];
  weights[i] -= 0.01f * momentum[i];
}

struct Particle {
  float x, y, z;
  int age;
};

__global__ void advance(Particle* particles) {
  Particle& own = particles[thread_index()];
  const float turned = EDIT == 1 ? (6 * own.x + 8 * own.y) / 10 : 0.6f * own.x + 0.8f * own.y;
  own.z = EDIT == 2 ? own.z + turned / 3 : own.z + turned * 0.33333334f;
  own = {turned, own.x, own.z, own.age + (EDIT == 11 ? 0 : EDIT == 12 ? 2 : 1)};
}

int main() {
  const auto floats = [] { return on_gpu<float>(kSize, normal); };
  const auto zero = [](int) { return 0; };
  const float* x = floats();
  cudaStream_t one, other;
  cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  const float values[] = {0.25f, 0.5f, 0.25f};
  cudaMemcpyToSymbol(taps, values, sizeof values);

  layer_norm<<<kRows, 32, 0, one>>>(on_gpu<__nv_bfloat16>(kSize, normal),
                                    on_gpu<__nv_bfloat16>(kColumns, [](int) { return 1.0f; }),
                                    on_gpu<__nv_bfloat16>(kSize, normal), 1e-5f);
  half_softmax<<<kRows, 32, 0, other>>>(on_gpu<__half>(kSize, normal), on_gpu<__half>(kSize, normal));
  axpby<<<kSize / 256, 256, 0, one>>>(1, x, 0.3f, floats());
  masked_scale<<<kSize / 256, 256, 0, other>>>(x, on_gpu<bool>(kSize, [](int) { return true; }), floats());
  rotary<<<kRows, 32, 0, cudaStreamPerThread>>>(reinterpret_cast<const float2*>(x),
                                                on_gpu<long>(kRows, [](int i) { return i; }),
                                                reinterpret_cast<float2*>(floats()));
  row_sums<<<kRows, 32>>>(x, on_gpu<float>(kRows, zero));
  blur<<<kSize / 256, 256>>>(x, floats());

  float *parts = on_gpu<float>(64, zero), *y = floats();
  void* arguments[] = {&x, &parts, &y};
  cudaLaunchCooperativeKernel(center, 64, 32, arguments);
#if __CUDA_ARCH__ >= 900 || !defined(__CUDA_ARCH__)
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{kSize / 256, 256, 0, one, &cluster, 1};
  cudaLaunchKernelEx(&config, swap_in_cluster, x, floats());
  float* squares = floats();
  std::vector<float> host(kSize);
  cudaMemcpy(host.data(), x, kSize * sizeof(float), cudaMemcpyDeviceToHost);
  for (float& value : host) value *= value;
  cudaMemcpy(squares, host.data(), kSize * sizeof(float), cudaMemcpyHostToDevice);
  bulk_square<<<kSize / 256, 256>>>(x, squares);
#endif
  const auto tensor = [](int i) { return Tensor{on_gpu<__half>(4096, normal), 1024 + 300 * i}; };
  decay_all<<<5, 256>>>(on_gpu<Tensor>(5, tensor), 0.1f);
  count_keys<<<kSize / 256, 256>>>(on_gpu<int>(kSize, [](int) { return std::rand() % 256; }),
                                   on_gpu<int>(256, zero));
  scatter_add<<<kSize / 256, 256>>>(x, on_gpu<int>(kSize, [](int i) { return i * 77 % kSize; }), floats());
  transpose<<<dim3(kColumns / 32, kRows / 32), dim3(32, 32)>>>(x, floats());
  first_peak<<<kRows / 64, 64>>>(x, on_gpu<int>(kRows, zero));
  descend<<<kSize / 256, 256>>>(x, on_gpu<float>(kSize, zero), floats());
  const auto particle = [](int i) { return Particle{normal(i), normal(i), normal(i), i % 50}; };
  advance<<<16, 256>>>(on_gpu<Particle>(4096, particle));

  // Once to warm up, and then in a graph.
  signed char* bytes = on_gpu<signed char>(kSize, zero);
  quantise<<<kSize / 256, 256, 0, one>>>(x, bytes);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  quantise<<<kSize / 256, 256, 0, one>>>(x, bytes);
  cudaStreamEndCapture(one, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, one);
  return cudaDeviceSynchronize();
}
