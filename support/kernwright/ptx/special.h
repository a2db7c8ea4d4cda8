// The special registers that HIP has no variable for. Lanes and warps are the logical ones.
#pragma once

#include "registers.h"

// The period of the clock behind %globaltimer. HIP reports its rate as hipDeviceAttributeWallClockRate.
#ifndef KERNWRIGHT_WALL_CLOCK_NS
#if defined(__gfx90a__) || defined(__gfx908__)
#define KERNWRIGHT_WALL_CLOCK_NS 40
#else
#define KERNWRIGHT_WALL_CLOCK_NS 10
#endif
#endif

namespace kwptx {

KERNWRIGHT_PTX uint32_t laneid() { return kwr::lane_id(); }
KERNWRIGHT_PTX uint32_t lanemask_eq() { return 1U << laneid(); }
KERNWRIGHT_PTX uint32_t lanemask_lt() { return lanemask_eq() - 1; }
KERNWRIGHT_PTX uint32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
KERNWRIGHT_PTX uint32_t lanemask_gt() { return ~lanemask_le(); }
KERNWRIGHT_PTX uint32_t lanemask_ge() { return ~lanemask_lt(); }

// The warp's number in its block. NVIDIA's is its slot in the SM, which is as good for a lone block.
KERNWRIGHT_PTX uint32_t warpid() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / 32;
}
KERNWRIGHT_PTX uint32_t nwarpid() { return 64; }

KERNWRIGHT_PTX uint64_t clock64() { return ::clock64(); }
KERNWRIGHT_PTX uint32_t clock() { return static_cast<uint32_t>(clock64()); }
KERNWRIGHT_PTX uint32_t clock_hi() { return static_cast<uint32_t>(clock64() >> 32); }

#if KERNWRIGHT_TWIN
// CUDA C++ has no other way to read these three.
#define KERNWRIGHT_PTX_READ(type, constraint, name, instruction) \
  KERNWRIGHT_PTX type name() {                                   \
    type value;                                                  \
    __asm__ __volatile__(instruction : constraint(value));       \
    return value;                                                \
  }
KERNWRIGHT_PTX_READ(uint32_t, "=r", smid, "mov.u32 %0, %%smid;")
KERNWRIGHT_PTX_READ(uint32_t, "=r", dynamic_smem_size, "mov.u32 %0, %%dynamic_smem_size;")
KERNWRIGHT_PTX_READ(uint64_t, "=l", globaltimer, "mov.u64 %0, %%globaltimer;")
#undef KERNWRIGHT_PTX_READ
#else
// Names the compute unit. Unlike NVIDIA's, the numbers have gaps.
KERNWRIGHT_PTX uint32_t smid() { return __smid(); }

KERNWRIGHT_PTX uint32_t dynamic_smem_size() {
  constexpr int group_segment_size = 7;  // Its word in the dispatch packet.
  return ((const uint32_t*)__builtin_amdgcn_dispatch_ptr())[group_segment_size] -
         __builtin_amdgcn_groupstaticsize();
}

KERNWRIGHT_PTX uint64_t globaltimer() { return wall_clock64() * KERNWRIGHT_WALL_CLOCK_NS; }
#endif

KERNWRIGHT_PTX uint32_t globaltimer_lo() { return static_cast<uint32_t>(globaltimer()); }
KERNWRIGHT_PTX uint32_t globaltimer_hi() { return static_cast<uint32_t>(globaltimer() >> 32); }

}  // namespace kwptx
