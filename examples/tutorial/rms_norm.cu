// The kernel of docs/tutorial.md. Build it with -DCURED for the version that follows the advice.
#include <cmath>
#include <cstdio>
#include <vector>

constexpr int kRows = 1 << 18;
constexpr int kColumns = 256;

#ifndef CURED

constexpr int kThreadsPerRow = 1;

__global__ void rms_norm(const float* x, float* y) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  const float* in = x + row * kColumns;
  float* out = y + row * kColumns;
  float squares = 0;
  for (int i = 0; i < kColumns; ++i) squares += in[i] * in[i];
  const float scale = rsqrtf(squares / kColumns);
  for (int i = 0; i < kColumns; ++i) out[i] = in[i] * scale;
}

#else

constexpr int kThreadsPerRow = 32;

__global__ void rms_norm(const float* x, float* y) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  const int lane = threadIdx.x % 32;
  const float* in = x + row * kColumns;
  float* out = y + row * kColumns;
  float squares = 0;
  for (int i = lane; i < kColumns; i += 32) squares += in[i] * in[i];
  for (int step = 16; step > 0; step /= 2) squares += __shfl_xor_sync(~0u, squares, step);
  const float scale = rsqrtf(squares / kColumns);
  for (int i = lane; i < kColumns; i += 32) out[i] = in[i] * scale;
}

#endif

int main() {
  std::vector<float> host(kRows * kColumns);
  for (std::size_t i = 0; i < host.size(); ++i) host[i] = 1 + i % 7;
  const std::size_t bytes = host.size() * sizeof(float);
  float *x, *y;
  cudaMalloc(&x, bytes);
  cudaMalloc(&y, bytes);
  cudaMemcpy(x, host.data(), bytes, cudaMemcpyHostToDevice);
  for (int i = 0; i < 200; ++i) rms_norm<<<kRows * kThreadsPerRow / 256, 256>>>(x, y);
  cudaMemcpy(host.data(), y, kColumns * sizeof(float), cudaMemcpyDeviceToHost);

  float squares = 0;
  for (int i = 0; i < kColumns; ++i) squares += host[i] * host[i];
  const bool right = std::fabs(squares / kColumns - 1) < 1e-4f;
  std::puts(right ? "correct" : "wrong");
  return right ? 0 : 1;
}
