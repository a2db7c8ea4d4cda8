// Kernels that keep their data in every place that a capture must follow it to. Each is launched many times,
// so that `profile` can time it. `kernels SIZE` sets the number of elements; the fixtures were captured with
// 1024.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kBlock = 256;

__device__ int index_of_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void scale_and_add(float a, const float* x, float* y, int n) {
  if (const int i = index_of_thread(); i < n) y[i] = a * x[i] + 0.5f * y[i];
}

struct Span {
  const float* values;
  int size;
};

__global__ void through_structure(Span in, float* out) {
  if (const int i = index_of_thread(); i < in.size) out[i] = in.values[in.size - 1 - i];
}

__global__ void through_table(const float* const* rows, float* out, int n) {
  if (const int i = index_of_thread(); i < n) out[i] = rows[0][i] - rows[1][i];
}

__constant__ float taps[3];
__device__ const float* signal;
__device__ float gain = 2;
__device__ int filtered;

__global__ void through_variables(float* out, const float* own_taps, int n) {
  const int i = index_of_thread();
  if (i + 2 < n)
    out[i] = gain * (taps[0] * signal[i] + taps[1] * signal[i + 1] + own_taps[2] * signal[i + 2]);
  if (i == 0) filtered += 1;
}

__global__ void histogram(const int* keys, unsigned* bins, int n) {
  if (const int i = index_of_thread(); i < n) atomicAdd(&bins[keys[i] % 64], 1);
}

__global__ void sum_with_atomics(const float* x, float* total, int n) {
  float sum = index_of_thread() < n ? x[index_of_thread()] * x[index_of_thread()] : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

template <typename T>
__global__ void narrow_gelu(const float* x, T* y, int n) {
  if (const int i = index_of_thread(); i < n) y[i] = T(0.5f * x[i] * (1 + erff(x[i] * 0.70710678f)));
}

__global__ void reverse_in_shared(const int* in, int* out) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = in[index_of_thread()];
  __syncthreads();
  out[index_of_thread()] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void every_other(const float* x, double* y, int n) {
  if (const int i = index_of_thread(); 2 * i < n) y[2 * i] = sqrt(fabs(double{x[i]}));
}

__global__ void across_the_grid(const float* x, float* between, float* y) {
  between[index_of_thread()] = x[index_of_thread()];
  cooperative_groups::this_grid().sync();
  y[index_of_thread()] = between[gridDim.x * blockDim.x - 1 - index_of_thread()];
}

template <typename T>
T* on_gpu(const std::vector<T>& values) {
  T* copy = nullptr;
  cudaMalloc(&copy, values.size() * sizeof(T));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return copy;
}

int main(int argc, char** argv) {
  const int n = argc > 1 ? std::atoi(argv[1]) : 1 << 22;
  const int grid = n / kBlock;
  std::vector<float> floats(n);
  std::vector<int> integers(n);
  for (float& value : floats) value = std::rand() % 4001 / 1000.0f - 2;
  for (int& value : integers) value = std::rand() % 1000;
  float *x = on_gpu(floats), *y = on_gpu(floats), *out = on_gpu(floats),
        *total = on_gpu(std::vector<float>(1));
  int *keys = on_gpu(integers), *reversed = on_gpu(integers);
  unsigned* bins = on_gpu(std::vector<unsigned>(64));
  double* doubles = on_gpu(std::vector<double>(n));
  const float** rows = on_gpu(std::vector<const float*>{x, y});
  const float values[] = {0.25f, 0.5f, 0.125f};
  float* own_taps = nullptr;
  cudaMemcpyToSymbol(taps, values, sizeof values);
  cudaMemcpyToSymbol(signal, &x, sizeof x);
  cudaGetSymbolAddress(reinterpret_cast<void**>(&own_taps), taps);
  void* cooperative[] = {&x, &out, &y};

  const auto repeat = [](auto launch) {
    for (int i = 0; i < 50; ++i) launch();
  };
  repeat([&] { scale_and_add<<<grid, kBlock>>>(0.75f, x, y, n); });
  repeat([&] { through_structure<<<grid, kBlock>>>({x, n}, out); });
  repeat([&] { through_table<<<grid, kBlock>>>(rows, out, n); });
  repeat([&] { through_variables<<<grid, kBlock>>>(out, own_taps, n); });
  repeat([&] { histogram<<<grid, kBlock>>>(keys, bins, n); });
  repeat([&] { cudaMemsetAsync(total, 0, 4), sum_with_atomics<<<grid, kBlock>>>(x, total, n); });
  repeat([&] { narrow_gelu<<<grid, kBlock>>>(x, reinterpret_cast<__half*>(out), n); });
  repeat([&] { narrow_gelu<<<grid, kBlock>>>(x, reinterpret_cast<__nv_bfloat16*>(out), n); });
  repeat([&] { reverse_in_shared<<<grid, kBlock, kBlock * sizeof(int)>>>(keys, reversed); });
  repeat([&] { every_other<<<grid, kBlock>>>(x, doubles, n); });
  repeat([&] { cudaLaunchCooperativeKernel((void*)across_the_grid, 4, kBlock, cooperative); });

  // A capture must leave the program's results as they are.
  cudaMemcpy(integers.data(), bins, 64 * sizeof(int), cudaMemcpyDeviceToHost);
  long counted = 0;
  for (int i = 0; i < 64; ++i) counted += integers[i];
  const cudaError_t status = cudaDeviceSynchronize();
  std::printf("%s; counted %ld of %ld\n", cudaGetErrorName(status), counted, 50L * n);
  return status == cudaSuccess && counted == 50L * n ? 0 : 1;
}
