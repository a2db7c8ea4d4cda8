// Fences, barriers, sleeping and stopping.
#pragma once

#include "memory.h"

namespace kwptx {

template <Mods M>
KERNWRIGHT_PTX void fence() {
  detail::ordering_fence<M>();
}

template <Mods M>
KERNWRIGHT_PTX void membar() {
  fence<M | sc>();
}

// Orders ordinary accesses against asynchronous ones, and here every access is ordinary.
KERNWRIGHT_PTX void fence_proxy() { clobber_memory(); }

KERNWRIGHT_PTX void trap() {
#if KERNWRIGHT_TWIN
  __trap();
#else
  __builtin_trap();
#endif
}

namespace detail {

// AMD has one barrier, for the whole block. Stop rather than wait for the wrong threads.
KERNWRIGHT_PTX void require_whole_block(uint32_t threads) {
  if (threads < blockDim.x * blockDim.y * blockDim.z) trap();
}

}  // namespace detail

KERNWRIGHT_PTX void bar_sync(In<uint32_t> /*barrier*/) { __syncthreads(); }

KERNWRIGHT_PTX void bar_sync(In<uint32_t> /*barrier*/, In<uint32_t> threads) {
  if (threads == 32) return kwr::warp_barrier();
  detail::require_whole_block(threads);
  __syncthreads();
}

template <class T>
KERNWRIGHT_PTX Reg<T> bar_red_popc(In<uint32_t> /*barrier*/, In<bool> vote) {
  return __syncthreads_count(vote);
}

template <class T>
KERNWRIGHT_PTX Reg<T> bar_red_and(In<uint32_t> /*barrier*/, In<bool> vote) {
  return __syncthreads_and(vote);
}

template <class T>
KERNWRIGHT_PTX Reg<T> bar_red_or(In<uint32_t> /*barrier*/, In<bool> vote) {
  return __syncthreads_or(vote);
}

template <class T>
KERNWRIGHT_PTX Reg<T> bar_red_popc(In<uint32_t> barrier, In<uint32_t> threads, In<bool> vote) {
  detail::require_whole_block(threads);
  return bar_red_popc<T>(barrier, vote);
}

template <class T>
KERNWRIGHT_PTX Reg<T> bar_red_and(In<uint32_t> barrier, In<uint32_t> threads, In<bool> vote) {
  detail::require_whole_block(threads);
  return bar_red_and<T>(barrier, vote);
}

template <class T>
KERNWRIGHT_PTX Reg<T> bar_red_or(In<uint32_t> barrier, In<uint32_t> threads, In<bool> vote) {
  detail::require_whole_block(threads);
  return bar_red_or<T>(barrier, vote);
}

KERNWRIGHT_PTX void bar_warp_sync(In<uint32_t> members) { kwr::warp_barrier(members); }

// PTX promises a sleep of between nothing and twice the time asked for. This one is 64 cycles.
template <class T>
KERNWRIGHT_PTX void nanosleep([[maybe_unused]] In<T> nanoseconds) {
#if !KERNWRIGHT_TWIN
  if (nanoseconds >= 32) __builtin_amdgcn_s_sleep(1);
#endif
}

// griddepcontrol lets kernels overlap. On AMD a kernel starts only when the one before it has ended.
KERNWRIGHT_PTX void griddepcontrol() {}

}  // namespace kwptx
