// Lanes that go their own ways, as they may since Volta.
//
//   kwr::lanes_apart([&] { if (lane % 2) a = kwr_shfl_sync(~0u, x, 0); else b = kwr_shfl_sync(~0u, y, 1); });
//
// In lock step the first shuffle would end before the other arm had begun. kernwright's compiler pass cuts
// the work at each warp call, barrier and turn of a polling loop, and runs the pieces in rounds. After each
// round every lane says where it stands, and next_step() below decides whether it may go on.
#pragma once

#include "warp.h"

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr {

#if defined(__HIP_DEVICE_COMPILE__) && !defined(KERNWRIGHT_ANALYSIS)

// The pass knows these numbers too. Each kind of warp call has a place of its own, after the last here.
enum Place : unsigned { at_end, at_work, at_barrier };
enum Step : unsigned { stay, go_on, leave };

// `members` are the lanes that the caller's warp call names. Those that have ended are not waited for.
KERNWRIGHT_DEVICE unsigned next_step(unsigned place, unsigned members) {
  const uint64_t left = __ballot(place != at_end);
  const bool all_at_barrier = __ballot(place == at_barrier) == left;
  const unsigned alike = kwr_match_any_sync(~0u, uint64_t{place} << 32 | members);
  const bool all_here = (members & static_cast<unsigned>(left >> warp_base()) & ~alike) == 0;
  const bool is_ready = place == at_barrier ? all_at_barrier : place != at_end && all_here;
  if (__ballot(is_ready) == 0 && left != 0) __builtin_trap();  // On NVIDIA they would wait for ever.
  return left == 0 ? leave : is_ready ? go_on : stay;
}

extern "C" __device__ void kernwright_lanes_apart(unsigned (*)(unsigned, unsigned)) __attribute__((error(
    "these lanes wait for each other, which needs the compiler pass that `kernwright setup` installs")));

#endif

template <class Work>
KERNWRIGHT_HOST_DEVICE auto lanes_apart(Work work) {
#if defined(__HIP_DEVICE_COMPILE__) && !defined(KERNWRIGHT_ANALYSIS)
  kernwright_lanes_apart(next_step);
#endif
  return work();
}

}  // namespace kwr

#endif
