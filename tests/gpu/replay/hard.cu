// Launches that capture must refuse, or that need care: each kernel's name says why.
#include <cstdio>

__global__ void reads_texture(cudaTextureObject_t texture, float* out) {
  out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x);
}

__global__ void waits_for_host(volatile int* flag, float* out) {
  while (*flag == 0) {
  }
  out[0] = 1;
}

__global__ void only_in_graph(float* out) { out[threadIdx.x] = 2; }

__global__ void hands_out_places(int* next, int* places) {
  places[atomicAdd(next, 1)] = blockIdx.x * 256 + threadIdx.x;
}

__global__ void uses_managed_and_pooled(const float* managed, float* pooled) {
  pooled[threadIdx.x] = managed[threadIdx.x] + 1;
}

// It reads 5 MB and writes 5 MB, in the middle of 20 GB.
__global__ void in_large_pool(const unsigned* in, unsigned* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] * 2654435761u;
}

// It touches more than the probe has room for.
__global__ void scramble(unsigned* words, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += size_t{gridDim.x} * blockDim.x) {
    const unsigned long long mixed = (i ^ i >> 13) * 0x9E3779B97F4A7C15ull;
    words[i] = (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9ull >> 32;
  }
}

int main() {
  constexpr size_t kWords = 5'000'000'000;
  unsigned* pool = nullptr;
  cudaMalloc(&pool, kWords * 4);
  scramble<<<4096, 256>>>(pool, kWords);
  in_large_pool<<<5000, 256>>>(pool + kWords / 4, pool + kWords / 2);

  float* out = reinterpret_cast<float*>(pool);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {pool + 4096, cudaCreateChannelDesc<float>(), 1024};
  const cudaTextureDesc description{};
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, &resource, &description, nullptr);
  reads_texture<<<1, 256>>>(texture, out);

  cudaMemset(pool, 0, 4);
  hands_out_places<<<1024, 256>>>(reinterpret_cast<int*>(pool), reinterpret_cast<int*>(pool) + 1024);

  cudaStream_t stream;
  cudaStreamCreate(&stream);
  float *managed, *pooled;
  cudaMallocManaged(&managed, 1024);
  for (int i = 0; i < 256; ++i) managed[i] = i;
  cudaMallocAsync(&pooled, 1024, stream);
  uses_managed_and_pooled<<<1, 256, 0, stream>>>(managed, pooled);

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  only_in_graph<<<1, 256, 0, stream>>>(out);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);

  int* flag = nullptr;
  cudaMallocHost(&flag, sizeof *flag);
  *flag = 0;
  waits_for_host<<<1, 1, 0, stream>>>(flag, out);
  *static_cast<volatile int*>(flag) = 1;
  const cudaError_t status = cudaDeviceSynchronize();
  std::puts(cudaGetErrorName(status));
  return status == cudaSuccess ? 0 : 1;
}
