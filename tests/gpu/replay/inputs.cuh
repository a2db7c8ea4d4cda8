// What the programs with edits share.
#pragma once

#include <cstdlib>
#include <memory>
#include <random>
#include <vector>

#ifndef EDIT
#define EDIT 0
#endif

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int step = 16; step > 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(~0u, value, step));
  return value;
}

inline float normal(int) {
  static std::mt19937 random;
  return std::normal_distribution<float>()(random);
}

template <typename T, typename Make>
T* on_gpu(int size, Make make) {
  const auto values = std::make_unique<T[]>(size);
  for (int i = 0; i < size; ++i) values[i] = T(make(i));
  T* copy = nullptr;
  cudaMalloc(&copy, size * sizeof(T));
  cudaMemcpy(copy, values.get(), size * sizeof(T), cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  return copy;
}
