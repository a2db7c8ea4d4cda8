// The parts of the kernel that are tied to NVIDIA hardware: inline PTX, 32-lane warps, and a
// template specialised by architecture. None of them survives a port by renaming.
#pragma once

#include <cuda_runtime.h>

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffu;

__device__ inline unsigned lane_index() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

__device__ inline float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// Each output is written once, so it need not stay in the cache.
__device__ inline void store_streaming(float* address, float value) {
  asm volatile("st.global.cs.f32 [%0], %1;" ::"l"(address), "f"(value) : "memory");
}

__device__ inline float warp_max(float value) {
  for (int step = warpSize / 2; step > 0; step /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

__device__ inline float warp_sum(float value) {
  for (int step = warpSize / 2; step > 0; step /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, step);
  }
  return value;
}

// Copies 16 bytes from global to shared memory, through registers.
template <int Arch, bool Async = (Arch >= 800)>
struct Copy16 {
  __device__ static void start(float* shared, const float* global) {
    float4 v;
    asm volatile("ld.global.nc.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "l"(global));
    *reinterpret_cast<float4*>(shared) = v;
  }
  __device__ static void finish() {}
};

// From Ampere on, the copy needs no registers.
template <int Arch>
struct Copy16<Arch, true> {
  __device__ static void start(float* shared, const float* global) {
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(shared));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global));
  }
  __device__ static void finish() { asm volatile("cp.async.wait_all;" ::: "memory"); }
};

#ifdef __CUDA_ARCH__
#define ATTENTION_ARCH __CUDA_ARCH__
#else
#define ATTENTION_ARCH 0
#endif
