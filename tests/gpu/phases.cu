// Loads that are known by construction, for --pm-sampling.
#include <cstdio>

// Every block works for 1 ms, and then the first alone for another.
__global__ void straggler() {
  const auto now = [] {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const auto start = now(); now() - start < (blockIdx.x == 0 ? 2'000'000 : 1'000'000);) continue;
}

__global__ void stream_through(float4* x) { x[blockIdx.x * 256L + threadIdx.x].x += 1; }

int main() {
  constexpr long kBytes = 1L << 30;
  float4* device = nullptr;
  void* host = nullptr;
  cudaMalloc(&device, 4 * kBytes);
  cudaMallocHost(&host, kBytes / 4);
  cudaDeviceProp gpu{};
  cudaGetDeviceProperties(&gpu, 0);
  for (int step = 0; step < 8; ++step) {
    straggler<<<gpu.multiProcessorCount, 1024>>>();
    stream_through<<<4 * kBytes / 4096, 256>>>(device);
    cudaMemcpy(device, host, kBytes / 4, cudaMemcpyHostToDevice);   // 2 GiB in all
    cudaMemcpy(host, device, kBytes / 16, cudaMemcpyDeviceToHost);  // 0.5 GiB
  }
  std::puts(cudaGetErrorString(cudaDeviceSynchronize()));
}
