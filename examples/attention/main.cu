// Runs the attention kernel and checks it against the definition, computed on the CPU.
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "attention.cuh"

namespace {

using Tensor = std::vector<float>;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "GPU error: %s\n", cudaGetErrorString(status));
  std::exit(2);
}

Tensor random_tensor(size_t size, unsigned seed) {
  std::mt19937 generator(seed);
  Tensor tensor(size);
  for (float& x : tensor) x = static_cast<float>(generator() % 4001) / 1000 - 2;
  return tensor;
}

float* to_device(const Tensor& tensor) {
  float* device = nullptr;
  check(cudaMalloc(&device, tensor.size() * sizeof(float)));
  check(cudaMemcpy(device, tensor.data(), tensor.size() * sizeof(float), cudaMemcpyHostToDevice));
  return device;
}

Tensor reference(const Tensor& q, const Tensor& k, const Tensor& v, size_t tokens, size_t dim) {
  Tensor out(q.size());
  for (size_t query = 0; query < q.size() / dim; ++query) {
    std::vector<double> weighted(dim);
    double total = 0;
    for (size_t key = query - query % tokens; key <= query; ++key) {
      double score = 0;
      for (size_t d = 0; d < dim; ++d) score += double{q[query * dim + d]} * k[key * dim + d];
      const double weight = std::exp(score / std::sqrt(dim));
      total += weight;
      for (size_t d = 0; d < dim; ++d) weighted[d] += weight * v[key * dim + d];
    }
    for (size_t d = 0; d < dim; ++d) out[query * dim + d] = static_cast<float>(weighted[d] / total);
  }
  return out;
}

template <int HeadDim>
bool passes(int heads, int tokens) {
  const size_t size = size_t{HeadDim} * heads * tokens;
  const Tensor q = random_tensor(size, 1);
  const Tensor k = random_tensor(size, 2);
  const Tensor v = random_tensor(size, 3);
  Tensor out(size, NAN);
  float* device[] = {to_device(q), to_device(k), to_device(v), to_device(out)};

  const dim3 grid((tokens + kQueriesPerBlock - 1) / kQueriesPerBlock, heads);
  attention<HeadDim><<<grid, kThreads>>>(device[0], device[1], device[2], device[3], tokens);
  check(cudaGetLastError());
  check(cudaMemcpy(out.data(), device[3], size * sizeof(float), cudaMemcpyDeviceToHost));
  for (float* buffer : device) check(cudaFree(buffer));

  const Tensor expected = reference(q, k, v, tokens, HeadDim);
  const bool close = std::equal(out.begin(), out.end(), expected.begin(),
                                [](float a, float b) { return std::fabs(a - b) <= 1e-4f; });
  std::printf("%d heads, %d tokens, head size %d: %s\n", heads, tokens, HeadDim, close ? "ok" : "WRONG");
  return close;
}

}  // namespace

int main() {
  // 77 tokens fill neither the last tile nor the last block.
  const bool results[] = {passes<64>(4, 256), passes<64>(2, 77), passes<128>(3, 130)};
  return std::count(std::begin(results), std::end(results), false) == 0 ? 0 : 1;
}
