// The plainest launch loop there is, as the yardstick for `kernwright latency`.
//
// A launch costs several percent more in one process than in the next, which would drown the difference
// that is looked for. So this is a --trace-lib: it runs just before and just after our loop, in the same
// process, and prints its mean in nanoseconds. BARE_LOOP holds "ITERATIONS KERNEL SYNC_EACH".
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

static void time_bare_loop() {
  int iterations = 0;
  int heavy = 0;
  int sync_each = 0;
  const char* settings = std::getenv("BARE_LOOP");
  if (settings == nullptr || std::sscanf(settings, "%d %d %d", &iterations, &heavy, &sync_each) != 3)
    std::abort();
  const auto loop = [&](int count) {
    for (int i = 0; i < count; ++i) {
      if (heavy != 0) {
        heavy_args<<<1, 1>>>(1, 2, 3, 4, 5, 6, 7, 8, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F);
      } else {
        empty<<<1, 1>>>();
      }
      if (sync_each != 0) cudaDeviceSynchronize();
    }
    cudaDeviceSynchronize();
  };
  loop(1000);
  const auto start = std::chrono::steady_clock::now();
  loop(iterations);
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  if (cudaGetLastError() != cudaSuccess) std::abort();
  std::fprintf(stderr, "%f\n", elapsed.count() / iterations);
}

extern "C" void start_tracing() { time_bare_loop(); }
extern "C" void stop_tracing() { time_bare_loop(); }
