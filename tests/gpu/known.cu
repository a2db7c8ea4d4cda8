// Programs whose every figure is known by construction, to check the profiler itself against.
// Usage: known SCENARIO [N]
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <vector>

extern "C" {

__global__ void empty() {}

__global__ void copy_floats(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i];
}

// All 32 lanes read one bank, 64 times over: 31 conflicts each time.
__global__ void conflicts(float* y) {
  __shared__ volatile float table[32 * 32];
  float sum = 0;
  for (int k = 0; k < 64; ++k) sum += table[threadIdx.x * 32 + k % 32];
  y[blockIdx.x * 32 + threadIdx.x] = sum;
}

__global__ void count_up(int* counter) { atomicAdd(counter, 1); }

__global__ void spin(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

// Only its name makes it a communication kernel.
__global__ void ncclDevKernel_Pretend() {}

__global__ void record_sm(unsigned* sms) {
  unsigned sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  const int block = blockIdx.y * gridDim.x + blockIdx.x;
  const long long start = clock64();
  while (clock64() - start < 20000 + block % 7 * 10000) {
  }
  if (threadIdx.x == 0) sms[block] = sm;
}

}  // extern "C"

namespace {

using Clock = std::chrono::steady_clock;

template <class T>
T* device_zeros(std::size_t count) {
  T* memory = nullptr;
  cudaMalloc(&memory, count * sizeof(T));
  cudaMemset(memory, 0, count * sizeof(T));
  return memory;
}

int read_back(const int* value) {
  int copy = 0;
  cudaMemcpy(&copy, value, sizeof copy, cudaMemcpyDefault);
  return copy;
}

void counts(int) {
  constexpr int kFloats = 1 << 20;
  float* x = device_zeros<float>(kFloats);
  float* y = device_zeros<float>(kFloats);
  std::vector<float> host(kFloats);
  nvtxRangePushA("upload");
  cudaMemcpy(x, host.data(), kFloats * sizeof(float), cudaMemcpyHostToDevice);
  nvtxRangePop();
  nvtxRangePushA("compute");
  for (int i = 0; i < 5; ++i) copy_floats<<<kFloats / 256, 256>>>(x, y);
  conflicts<<<1000, 32>>>(y);
  ncclDevKernel_Pretend<<<1, 32>>>();
  cudaDeviceSynchronize();
  nvtxRangePop();
}

// Prints 32, 64 and 96 only if each launch took effect exactly once.
void side_effects(int) {
  int* device = device_zeros<int>(1);
  int* pinned = nullptr;
  int* managed = nullptr;
  cudaMallocHost(&pinned, 4096);
  cudaMallocManaged(&managed, 4096);
  *pinned = *managed = 0;
  count_up<<<1, 32>>>(device);
  count_up<<<2, 32>>>(pinned);
  count_up<<<3, 32>>>(managed);
  cudaDeviceSynchronize();
  std::printf("%d %d %d\n", read_back(device), *pinned, *managed);
}

// Each thread counts in a stream of its own, in a shape of its own, and prints 100 x its threads.
void threads(int) {
  std::vector<std::thread> workers;
  std::vector<int> totals(4);
  for (int t = 0; t < 4; ++t) {
    workers.emplace_back([t, &totals] {
      int* counter = device_zeros<int>(1);
      cudaStream_t stream;
      cudaStreamCreate(&stream);
      for (int i = 0; i < 100; ++i) count_up<<<1, t + 1, 0, stream>>>(counter);
      cudaStreamSynchronize(stream);
      totals[t] = read_back(counter);
    });
  }
  for (std::thread& worker : workers) worker.join();
  std::printf("%d %d %d %d\n", totals[0], totals[1], totals[2], totals[3]);
}

// Another thread of the host writes to pinned memory during a replay. Prints how many writes were lost, and
// 640320.
void host_writes(int) {
  constexpr int kSlots = 1 << 16;
  int* pinned = nullptr;
  cudaMallocHost(&pinned, kSlots * sizeof(int));
  std::fill_n(pinned, kSlots, 0);
  int* counter = device_zeros<int>(1);
  std::atomic<bool> done = false;
  int written = 0;
  std::thread writer([&] {
    for (; !done && written < kSlots; usleep(50)) pinned[written++] = 1;
  });
  for (int i = 0; i < 40; ++i) count_up<<<1000 + i % 2, 32>>>(counter);
  cudaDeviceSynchronize();
  done = true;
  writer.join();
  std::printf("%d %d\n", static_cast<int>(std::count(pinned, pinned + written, 0)), read_back(counter));
}

// Prints how many MiB less are free after a replay than before it.
void free_memory(int) {
  int* counter = device_zeros<int>(1 << 29);
  std::size_t before = 0, after = 0, total = 0;
  cudaMemGetInfo(&before, &total);
  count_up<<<1, 32>>>(counter);
  cudaDeviceSynchronize();
  cudaMemGetInfo(&after, &total);
  std::printf("%ld\n", (static_cast<long>(before) - static_cast<long>(after)) >> 20);
}

// Ten replays of a graph whose kernels are never launched by themselves. Prints 1600.
void graph(int) {
  int* counter = device_zeros<int>(1);
  float* floats = device_zeros<float>(1 << 23);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  empty<<<1, 32, 0, stream>>>();
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  count_up<<<2, 32, 0, stream>>>(counter);
  cudaMemsetAsync(floats, 0, 1 << 20, stream);
  cudaMemcpyAsync(floats + (1 << 18), floats, 1 << 20, cudaMemcpyDefault, stream);
  copy_floats<<<1 << 14, 256, 0, stream>>>(floats, floats + (1 << 22));
  count_up<<<3, 32, 0, stream>>>(counter);
  cudaGraph_t captured;
  cudaStreamEndCapture(stream, &captured);
  cudaGraphExec_t executable;
  cudaGraphInstantiate(&executable, captured);
  cudaGraphDestroy(captured);
  for (int i = 0; i < 10; ++i) cudaGraphLaunch(executable, stream);
  cudaStreamSynchronize(stream);
  std::printf("%d\n", read_back(counter));
}

long peak_memory_kib() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind("VmHWM:", 0) == 0) return std::atol(line.c_str() + 6);
  }
  return 0;
}

// Prints microseconds a launch, and peak memory after a tenth of the launches and after all.
void launches(int count) {
  for (int i = 0; i < count / 10; ++i) empty<<<1, 32>>>();
  cudaDeviceSynchronize();
  const long early = peak_memory_kib();
  const Clock::time_point start = Clock::now();
  for (int i = count / 10; i < count; ++i) empty<<<1, 32>>>();
  cudaDeviceSynchronize();
  const std::chrono::duration<double, std::micro> took = Clock::now() - start;
  std::printf("%.3f %ld %ld\n", took.count() / (count - count / 10), early, peak_memory_kib());
}

// Keeps the GPU busy for two seconds, prints how many launches have finished, and dies.
void killed(int) {
  cudaEvent_t done[2];
  for (cudaEvent_t& event : done) cudaEventCreate(&event);
  spin<<<1, 32>>>(1);
  const Clock::time_point start = Clock::now();
  int launched = 0;
  for (; Clock::now() - start < std::chrono::seconds(2); ++launched) {
    spin<<<1, 32>>>(20000000);
    cudaEventRecord(done[launched % 2]);
    cudaEventSynchronize(done[(launched + 1) % 2]);
  }
  std::printf("%d\n", launched);
  std::fflush(stdout);
  std::raise(SIGKILL);
}

// Five launches before a reset and five after.
void reset(int) {
  for (int i = 0; i < 5; ++i) empty<<<1, 32>>>();
  cudaDeviceReset();
  for (int i = 0; i < 5; ++i) empty<<<2, 32>>>();
}

// Seven launches lie between the hooks and three between the profiler calls, among 100 others.
void hooks(int) {
  const auto call = [](const char* name) {
    if (void* hook = dlsym(RTLD_DEFAULT, name)) reinterpret_cast<void (*)()>(hook)();
  };
  const auto launch = [](int count) {
    for (int i = 0; i < count; ++i) empty<<<1, 32>>>();
    cudaDeviceSynchronize();
  };
  launch(50);
  call("start_tracing");
  launch(7);
  call("stop_tracing");
  launch(50);
  cudaProfilerStart();
  launch(3);
  cudaProfilerStop();
}

// Writes the SM of each block, as the block itself saw it, to placement.txt.
void placement(int) {
  const dim3 grid(100, 7);
  unsigned* on_device = device_zeros<unsigned>(grid.x * grid.y);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  empty<<<1, 32>>>();
  record_sm<<<grid, 512, 0, stream>>>(on_device);
  std::vector<unsigned> sms(grid.x * grid.y);
  cudaMemcpy(sms.data(), on_device, sms.size() * sizeof(unsigned), cudaMemcpyDeviceToHost);
  std::ofstream file("placement.txt");
  for (const unsigned sm : sms) file << sm << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(int)> scenarios = {
      {"counts", counts},
      {"side-effects", side_effects},
      {"threads", threads},
      {"graph", graph},
      {"launches", launches},
      {"killed", killed},
      {"reset", reset},
      {"placement", placement},
      {"hooks", hooks},
      {"host-writes", host_writes},
      {"free-memory", free_memory},
  };
  if (argc < 2 || scenarios.count(argv[1]) == 0) return 2;
  scenarios.at(argv[1])(argc > 2 ? std::atoi(argv[2]) : 0);
  if (const cudaError_t error = cudaDeviceSynchronize()) {
    std::printf("%s\n", cudaGetErrorString(error));
    return 1;
  }
}
