// C++ programs with one planted cause each. Usage: in_cuda PROGRAM [time]
#include <chrono>
#include <cstdio>
#include <string>

constexpr int kSide = 8192;
constexpr long kCells = long{kSide} * kSide;

__global__ void decay(float4* x) {
  float4& v = x[blockIdx.x * 256L + threadIdx.x];
  v = {v.x * 0.5F, v.y * 0.5F, v.z * 0.5F, v.w * 0.5F};
}

__global__ void blend(const float* x, float* y, bool by_columns) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  const long at = by_columns ? i % kSide * kSide + i / kSide : i;  // by_columns: uncoalesced
  y[at] += x[at];
}

double seconds(const std::string& program, bool cured, int steps) {
  float* x = nullptr;
  float* y = nullptr;
  cudaMalloc(&y, kCells * sizeof(float));
  const bool managed = program == "touched_pages";
  managed ? cudaMallocManaged(&x, kCells * sizeof(float)) : cudaMalloc(&x, kCells * sizeof(float));
  std::chrono::steady_clock::time_point start;
  for (int step = -2; step < steps; ++step) {
    if (step == 0) {
      cudaDeviceSynchronize();
      start = std::chrono::steady_clock::now();
    }
    if (managed) {
      constexpr long kTouched = kCells / 8;
      cudaDeviceSynchronize();
      if (cured) cudaMemPrefetchAsync(x, kTouched * sizeof(float), {cudaMemLocationTypeHost, 0}, 0);
      cudaDeviceSynchronize();
      for (long i = 0; i < kTouched; i += 1024) x[i] = 1;  // touched_pages: page-faults
      if (cured) cudaMemPrefetchAsync(x, kTouched * sizeof(float), {cudaMemLocationTypeDevice, 0}, 0);
    }
    decay<<<kCells / 1024, 256>>>(reinterpret_cast<float4*>(x));
    blend<<<kCells / 256, 256>>>(x, y, !managed && !cured);
  }
  cudaDeviceSynchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const double planted = seconds(argv[1], false, 20);
  if (argc > 2) std::printf("%f\n", planted / seconds(argv[1], true, 20));
  return cudaGetLastError();
}
