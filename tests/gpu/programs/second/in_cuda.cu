// C++ programs with one planted cause each.
#include <cstdlib>
#include <vector>

#include "../steps.cuh"

__global__ void decay(float4* x) {
  float4& v = x[blockIdx.x * 256L + threadIdx.x];
  v = {v.x * 0.5F, v.y * 0.5F, v.z * 0.5F, v.w * 0.5F};
}

float4* quads(float* x) { return reinterpret_cast<float4*>(x); }

Step scratch_buffer(bool cured) {
  constexpr long kCount = 1L << 27;
  return [cured, kept = zeros(kCount)] {
    float* x = kept;
    if (!cured) cudaMalloc(&x, kCount * sizeof(float));
    decay<<<kCount / 1024, 256>>>(quads(x));
    if (!cured) cudaFree(x);  // scratch_buffer: host-bound
  };
}

Step row_by_row(bool cured) {
  constexpr int kRows = 1000;
  return [cured, x = zeros(kRows << 16)] {
    if (cured) return decay<<<kRows * 64, 256>>>(quads(x));
    for (long row = 0; row < kRows; ++row)
      decay<<<64, 256>>>(quads(x + (row << 16)));  // row_by_row: launch-bound
  };
}

Step random_fill(bool cured) {
  return [cured, x = zeros(1L << 29), host = std::vector<float>(1 << 18)]() mutable {
    for (std::size_t i = 0; i < (cured ? 256 : host.size()); ++i)
      host[i] = std::rand();  // random_fill: host-bound
    cudaMemcpy(x, host.data(), 1024, cudaMemcpyHostToDevice);
    decay<<<1 << 19, 256>>>(quads(x));
  };
}

Step checked_launches(bool cured) {
  return [cured, x = zeros(1L << 24)] {
    for (int i = 0; i < 100; ++i) {
      decay<<<1 << 13, 256>>>(quads(x));
      if (!cured) cudaDeviceSynchronize();  // checked_launches: sync
    }
  };
}

Step pageable_frames(bool cured) {
  constexpr long kCount = 1L << 23;
  float* host = new float[kCount]();
  if (cured) cudaMallocHost(&host, kCount * sizeof(float));
  return [host, x = zeros(1L << 27)] {
    cudaMemcpy(x, host, kCount * sizeof(float), cudaMemcpyHostToDevice);  // pageable_frames: copies
    decay<<<1 << 17, 256>>>(quads(x));
  };
}

int main(int argc, char** argv) {
  return run({{"scratch_buffer", scratch_buffer},
              {"row_by_row", row_by_row},
              {"random_fill", random_fill},
              {"checked_launches", checked_launches},
              {"pageable_frames", pageable_frames}},
             argc, argv);
}
