// CUDA's asynchronous copies to shared memory, made at once: stands for cuda_pipeline.h.
#pragma once

#include "base.h"

#ifdef KERNWRIGHT_GPU_COMPILER

#if defined(__HIP_DEVICE_COMPILE__) && __cplusplus >= 201703L
#include "ptx/memory.h"
#define KERNWRIGHT_COPIES_ARE_PTX 1
#endif

namespace kwr {

template <size_t Width>
KERNWRIGHT_DEVICE void copy_pieces(void* to, const void* from, size_t bytes, size_t rank, size_t threads) {
  for (size_t at = rank * Width; at < bytes; at += threads * Width) {
    copy_bytes<Width>(__builtin_assume_aligned(static_cast<char*>(to) + at, Width),
                      __builtin_assume_aligned(static_cast<const char*>(from) + at, Width));
  }
}

// The share of thread `rank` in a copy by `threads`, in the widest pieces that the addresses allow.
KERNWRIGHT_DEVICE void copy_strided(void* to, const void* from, size_t bytes, size_t rank = 0,
                                    size_t threads = 1) {
  const size_t bits = reinterpret_cast<size_t>(to) | reinterpret_cast<size_t>(from) | bytes;
  if (bits % 16 == 0) return copy_pieces<16>(to, from, bytes, rank, threads);
  if (bits % 4 == 0) return copy_pieces<4>(to, from, bytes, rank, threads);
  copy_pieces<1>(to, from, bytes, rank, threads);
}

}  // namespace kwr

#ifdef KERNWRIGHT_COPIES_ARE_PTX
// These are cp.async, whose stores kernwright's compiler pass moves past the arithmetic.
KERNWRIGHT_DEVICE void kwr_pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
  kwptx::cp_async(kwr::shared_address(to), from, bytes, bytes - zeros);
}
KERNWRIGHT_DEVICE void kwr_pipeline_wait_prior(size_t stages) { kwptx::cp_async_wait_group(stages); }
#else
KERNWRIGHT_DEVICE void kwr_pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
  kwr::copy_strided(to, from, bytes - zeros);
  for (size_t at = bytes - zeros; at < bytes; ++at) static_cast<char*>(to)[at] = 0;
}
KERNWRIGHT_DEVICE void kwr_pipeline_wait_prior(size_t /*stages*/) {}
#endif
KERNWRIGHT_DEVICE void kwr_pipeline_commit() {}

#endif
