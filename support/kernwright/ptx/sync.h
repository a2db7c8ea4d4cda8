// Fences, barriers, sleeping and stopping.
#pragma once

#include "memory.h"
#include "named_barrier.h"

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

KERNWRIGHT_PTX bool is_whole_block(uint32_t threads) {
  return threads >= blockDim.x * blockDim.y * blockDim.z;
}

// A reduction needs the hardware's barrier. Stop rather than wait for the wrong threads.
KERNWRIGHT_PTX void require_whole_block(uint32_t threads) {
  if (!is_whole_block(threads)) trap();
}

}  // namespace detail

KERNWRIGHT_PTX void bar_sync(In<uint32_t> /*barrier*/) { __syncthreads(); }

template <Mods M = none>
KERNWRIGHT_PTX void bar_sync(In<uint32_t> barrier, In<uint32_t> threads) {
  if (!has<M, with_arrivals> && detail::is_whole_block(threads)) return __syncthreads();
  detail::pass_named_barrier<true>(barrier, threads);
}

KERNWRIGHT_PTX void bar_arrive(In<uint32_t> barrier, In<uint32_t> threads) {
  detail::pass_named_barrier<false>(barrier, threads);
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
