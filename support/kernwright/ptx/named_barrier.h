// The sixteen barriers at which part of a block can meet. AMD has one, for the whole block, so these
// are counters in shared memory.
//
// Nothing clears shared memory before a block starts. So each counter carries a 40-bit tag of the
// launch and the block that wrote it, and one with another tag counts as zero.
#pragma once

#include "memory.h"

namespace kwptx::detail {

#if KERNWRIGHT_TWIN

template <bool Waits>
KERNWRIGHT_PTX void pass_named_barrier(uint32_t barrier, uint32_t threads) {
  if (Waits) __asm__ __volatile__("bar.sync %0, %1;" : : "r"(barrier), "r"(threads) : "memory");
  if (!Waits) __asm__ __volatile__("bar.arrive %0, %1;" : : "r"(barrier), "r"(threads) : "memory");
}

#else

extern "C" __device__ uint64_t kernwright_dispatch_id() __asm__("llvm.amdgcn.dispatch.id");

// From the top: the tag, 16 bits that count the rounds, and 8 for the warps that have arrived.
static KERNWRIGHT_PTX uint64_t* barrier_state(uint32_t barrier) {
  __shared__ uint64_t states[16];
  return states + barrier % 16;
}

KERNWRIGHT_PTX uint64_t barrier_tag() {
  constexpr uint64_t mixer = 0x9e3779b97f4a7c15;
  uint64_t tag = (uintptr_t)__builtin_amdgcn_dispatch_ptr() * mixer + kernwright_dispatch_id();
  tag = ((tag * mixer + blockIdx.z) * mixer + blockIdx.y) * mixer + blockIdx.x;
  return tag * mixer >> 24 << 24;
}

// Counts one warp in. Returns the round that it belongs to.
KERNWRIGHT_PTX uint32_t arrive_at(uint64_t* state, uint32_t warps) {
  const uint64_t tag = barrier_tag();
  uint64_t seen = load_coherent<uint64_t, cta>(state);
  for (;;) {
    const uint32_t counts = seen >> 24 == tag >> 24 ? seen & 0xffffff : 0;
    const uint32_t next = (counts & 0xff) + 1 >= warps ? (counts + 0x100) & 0xffff00 : counts + 1;
    if (__hip_atomic_compare_exchange_strong(state, &seen, tag | next, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                             scope<cta>)) {
      return counts >> 8;
    }
  }
}

// Both logical warps of a wavefront arrive before either waits. But if one waits in a branch that
// the other has yet to run, no one ever comes; the kernel then traps, after some seconds.
template <bool Waits>
KERNWRIGHT_PTX void pass_named_barrier(uint32_t barrier, uint32_t threads) {
  if (threads <= 32) return kwr::warp_barrier();
  uint64_t* state = barrier_state(barrier);
  const uint32_t leader = __builtin_ctz(kwr::active_lanes());
  uint32_t round = 0;
  ordering_fence<cta | release>();
  if (kwr::lane_id() == leader) round = arrive_at(state, threads / 32);
  round = kwr::warp_read(round, leader);
  for (uint32_t polls = 0; Waits && (load_coherent<uint64_t, cta>(state) >> 8 & 0xffff) == round; ++polls) {
    if (polls == 1U << 28) __builtin_trap();
    __builtin_amdgcn_s_sleep(1);
  }
  kwr::warp_barrier();
  ordering_fence<cta | acquire>();
}

#endif

}  // namespace kwptx::detail
