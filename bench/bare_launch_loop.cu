// The plainest launch benchmark there is, as the yardstick for `kernwright latency`.
// Usage: bare_launch_loop ITERATIONS KERNEL SYNC_EACH. Prints the mean in nanoseconds.
#include <chrono>
#include <cstdio>
#include <cstdlib>

__device__ float sink;

__global__ void empty() {}

__global__ void heavy_args(unsigned i0, unsigned i1, unsigned i2, unsigned i3, unsigned i4, unsigned i5,
                           unsigned i6, unsigned i7, float f0, float f1, float f2, float f3, float f4,
                           float f5, float f6, float f7) {
  const unsigned integers[] = {i0, i1, i2, i3, i4, i5, i6, i7};
  const float reals[] = {f0, f1, f2, f3, f4, f5, f6, f7};
  unsigned n = threadIdx.x;
  float x = f7;
#pragma unroll
  for (int step = 0; step < 24; ++step) {
    n = n * n + integers[step % 8];
    x = x * x + reals[step % 8];
  }
  sink = x + static_cast<float>(n);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int iterations = std::atoi(argv[1]);
  const bool heavy = std::atoi(argv[2]) == 1;
  const bool sync_each = std::atoi(argv[3]) == 1;
  const auto loop = [&](int count) {
    for (int i = 0; i < count; ++i) {
      if (heavy) {
        heavy_args<<<1, 1>>>(1, 2, 3, 4, 5, 6, 7, 8, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F);
      } else {
        empty<<<1, 1>>>();
      }
      if (sync_each) cudaDeviceSynchronize();
    }
    cudaDeviceSynchronize();
  };
  loop(1000);
  const auto start = std::chrono::steady_clock::now();
  loop(iterations);
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
  std::printf("%f\n", elapsed.count() / iterations);
}
