// The ground that every other support header stands on.
//
// CUDA code assumes 32 lanes to a warp. A CDNA wavefront has 64, so a port keeps 32-lane *logical
// warps*, two to a wavefront, and everything here speaks of the caller's own 32 lanes. On a 32-lane
// target the logical warp is the wavefront.
//
// The same headers build under nvcc. That build, the twin, runs a port on an NVIDIA GPU so that its
// output can be compared with the original's.
#pragma once

#if defined(__NVCC__) && !defined(KERNWRIGHT_TWIN)
#define KERNWRIGHT_TWIN 1
#endif

// A header that a plain C or C++ compiler also reads may include ours: it then gets no device code.
#if defined(__HIP__) || defined(__NVCC__)
#define KERNWRIGHT_GPU_COMPILER 1

#ifdef KERNWRIGHT_TWIN
#include <cuda_runtime.h>
#elif !defined(__HIPCC_RTC__)  // hipRTC has read HIP's headers already, and does not find them.
#include <hip/hip_runtime.h>
#endif

#include <stdint.h>
#include <string.h>

#include <type_traits>

#include "opaque.h"

#define KERNWRIGHT_DEVICE __device__ inline __attribute__((always_inline))
#define KERNWRIGHT_HOST_DEVICE __host__ KERNWRIGHT_DEVICE

// Marks a CUDA function that HIP lacks. It is a template only so that, should a later HIP add the
// function, overloading prefers HIP's and nothing clashes.
#define KERNWRIGHT_FALLBACK template <class = void>

namespace kwr {

// The lanes of a logical warp. It stands where the source said warpSize.
constexpr int warp_size = 32;

// A parameter of this type converts its argument to T, and has no say in deducing T.
template <class T>
using same_as = typename std::enable_if<true, T>::type;

template <size_t Count>
KERNWRIGHT_HOST_DEVICE void copy_bytes(void* to, const void* from) {
#ifdef KERNWRIGHT_TWIN
  memcpy(to, from, Count);
#else
  __builtin_memcpy(to, from, Count);  // HIP's own memcpy is a loop.
#endif
}

template <class To, class From>
KERNWRIGHT_HOST_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
  copy_bytes<sizeof to>(&to, &from);
  return to;
}

// The caller's lane in the hardware's wavefront: 0 to 63, or 0 to 31.
KERNWRIGHT_DEVICE unsigned wave_lane() {
#ifdef KERNWRIGHT_TWIN
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
#else
  return __lane_id();
#endif
}

// The caller's lane in its logical warp: 0 to 31.
KERNWRIGHT_DEVICE unsigned lane_id() { return wave_lane() % 32; }

// The wavefront lane at which the caller's logical warp starts: 0 or 32.
KERNWRIGHT_DEVICE unsigned warp_base() { return wave_lane() & 32; }

// Bit N tells whether lane N of the caller's logical warp is active and passed true.
// `members` names the lanes that take part, as the mask of a CUDA *_sync function does.
KERNWRIGHT_DEVICE unsigned warp_ballot(bool predicate, unsigned members = ~0u) {
#ifdef KERNWRIGHT_TWIN
  return __ballot_sync(members, predicate);
#else
#ifdef __HIP_DEVICE_COMPILE__
  // LLVM 22 makes the ballot of `a < b || a > b`, and so of isfinite(), true of a NaN.
  if (!__builtin_constant_p(predicate)) predicate = opaque<int>(predicate);
#endif
  return static_cast<unsigned>(__ballot(predicate) >> warp_base()) & members;
#endif
}

// The lanes of the caller's logical warp that are running this line.
KERNWRIGHT_DEVICE unsigned active_lanes() {
#ifdef KERNWRIGHT_TWIN
  return __activemask();
#else
  return warp_ballot(true);
#endif
}

// The word that lane `lane` of the wavefront passed.
KERNWRIGHT_DEVICE unsigned wave_read(unsigned word, unsigned lane, unsigned members = ~0u) {
#ifdef KERNWRIGHT_TWIN
  return __shfl_sync(members, word, lane);
#else
  (void)members;  // A wavefront runs in lock step, so there is nobody to wait for.
  return __builtin_amdgcn_ds_bpermute(lane * 4, word);
#endif
}

// The word that lane `lane` (modulo 32) of the caller's logical warp passed.
KERNWRIGHT_DEVICE unsigned warp_read(unsigned word, unsigned lane, unsigned members = ~0u) {
  return wave_read(word, warp_base() | lane % 32, members);
}

// Makes the memory accesses of the logical warp so far visible to all of its lanes.
KERNWRIGHT_DEVICE void warp_barrier(unsigned members = ~0u) {
#ifdef KERNWRIGHT_TWIN
  __syncwarp(members);
#else
  (void)members;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#endif
}

// PTX addresses shared memory with 32 bits. These two turn a pointer into such an address and back.
KERNWRIGHT_DEVICE unsigned shared_address(const void* pointer) {
#ifdef KERNWRIGHT_TWIN
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
#else
  return static_cast<unsigned>(reinterpret_cast<uintptr_t>(pointer));  // The low half is the LDS offset.
#endif
}

template <class T = void>
KERNWRIGHT_DEVICE T* shared_pointer(unsigned address) {
#ifdef KERNWRIGHT_TWIN
  return static_cast<T*>(__cvta_shared_to_generic(address));
#else
  return (T*)(__attribute__((address_space(3))) char*)static_cast<uintptr_t>(address);
#endif
}

}  // namespace kwr

#endif
