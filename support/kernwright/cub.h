// CUB's warp-wide primitives, held to 32 lanes. hipCUB's default to the whole wavefront.
#pragma once

#include "warp.h"

#ifdef KERNWRIGHT_GPU_COMPILER

#include <hipcub/hipcub.hpp>

namespace kwr {

// The last parameter of each was once the PTX version, and is ignored.

template <class T, int Lanes = 32, int = 0>
using WarpReduce = hipcub::WarpReduce<T, Lanes>;

template <class T, int Lanes = 32, int = 0>
using WarpScan = hipcub::WarpScan<T, Lanes>;

template <class T, int Items, hipcub::WarpLoadAlgorithm Algorithm = hipcub::WARP_LOAD_DIRECT, int Lanes = 32,
          int = 0>
using WarpLoad = hipcub::WarpLoad<T, Items, Algorithm, Lanes>;

template <class T, int Items, hipcub::WarpStoreAlgorithm Algorithm = hipcub::WARP_STORE_DIRECT,
          int Lanes = 32, int = 0>
using WarpStore = hipcub::WarpStore<T, Items, Algorithm, Lanes>;

template <class T, int Items, int Lanes = 32, int = 0>
using WarpExchange = hipcub::WarpExchange<T, Items, Lanes>;

template <class Key, int Items, int Lanes = 32, class Value = hipcub::NullType, int = 0>
using WarpMergeSort = hipcub::WarpMergeSort<Key, Items, Lanes, Value>;

// hipCUB's ignore the first and the last lane. Both count from the start of the caller's segment.

template <int Lanes, class T>
KERNWRIGHT_DEVICE T ShuffleUp(T value, int delta, int first, unsigned mask) {
  const bool inside = int(lane_id() % Lanes) - delta >= first;
  return read_lane(value, lane_id() - (inside ? delta : 0), mask);
}
template <int Lanes, class T>
KERNWRIGHT_DEVICE T ShuffleDown(T value, int delta, int last, unsigned mask) {
  const bool inside = int(lane_id() % Lanes) + delta <= last % Lanes;
  return read_lane(value, lane_id() + (inside ? delta : 0), mask);
}
template <int Lanes, class T>
KERNWRIGHT_DEVICE T ShuffleIndex(T value, int lane, unsigned mask) {
  return kwr_shfl_sync(mask, value, lane, Lanes);
}

KERNWRIGHT_DEVICE unsigned LaneId() { return lane_id(); }
KERNWRIGHT_DEVICE unsigned WarpId() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / 32;
}
KERNWRIGHT_DEVICE unsigned LaneMaskLt() { return lanes_below(); }
KERNWRIGHT_DEVICE unsigned LaneMaskLe() { return lanes_below() << 1 | 1; }
KERNWRIGHT_DEVICE unsigned LaneMaskGt() { return ~LaneMaskLe(); }
KERNWRIGHT_DEVICE unsigned LaneMaskGe() { return ~LaneMaskLt(); }

KERNWRIGHT_DEVICE unsigned WARP_BALLOT(int vote, unsigned mask) { return kwr_ballot_sync(mask, vote); }
KERNWRIGHT_DEVICE int WARP_ANY(int vote, unsigned mask) { return kwr_any_sync(mask, vote); }
KERNWRIGHT_DEVICE int WARP_ALL(int vote, unsigned mask) { return kwr_all_sync(mask, vote); }

// The lanes whose label has the caller's lowest bits.
template <int Bits, int Lanes = 32>
KERNWRIGHT_DEVICE unsigned MatchAny(unsigned label) {
  unsigned peers = ~0u >> (32 - Lanes);
  for (int bit = 0; bit < Bits; ++bit) {
    const bool is_set = (label >> bit & 1) != 0;
    const unsigned lanes = kwr_ballot_sync(~0u, is_set);
    peers &= is_set ? lanes : ~lanes;
  }
  return peers;
}

template <int Lanes, int = 0>
__host__ __device__ constexpr unsigned WarpMask(unsigned warp) {
  constexpr bool is_segment = Lanes < 32 && (Lanes & (Lanes - 1)) == 0;
  return ~0u >> (32 - Lanes) << (is_segment ? warp * Lanes : 0);
}

}  // namespace kwr

#endif
