// CUB's warp-wide primitives, held to 32 lanes. hipCUB's default to the whole wavefront.
#pragma once

#include "cache_hints.h"
#include "cub_collectives.h"

#ifdef KERNWRIGHT_GPU_COMPILER

#include <limits.h>

#include <hipcub/hipcub.hpp>
#include <iterator>

namespace kwr {

// The last parameter of each was once the PTX version, and is ignored. WarpScan is in cub_collectives.h.

template <class T, int Lanes = 32, int = 0>
using WarpReduce =
    std::conditional_t<(Lanes & (Lanes - 1)) == 0, hipcub::WarpReduce<T, Lanes>, OddWarpReduce<T, Lanes>>;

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

// hipCUB transposes by warps only in whole wavefronts. Transposing by the block gives the same items.

template <class T, int X, int Items, hipcub::BlockLoadAlgorithm Algorithm = hipcub::BLOCK_LOAD_DIRECT,
          int Y = 1, int Z = 1, int = 0>
using BlockLoad = hipcub::BlockLoad<T, X, Items,
                                    Algorithm == hipcub::BLOCK_LOAD_WARP_TRANSPOSE && X * Y * Z % 64 != 0
                                        ? hipcub::BLOCK_LOAD_TRANSPOSE
                                        : Algorithm,
                                    Y, Z>;

template <class T, int X, int Items, hipcub::BlockStoreAlgorithm Algorithm = hipcub::BLOCK_STORE_DIRECT,
          int Y = 1, int Z = 1, int = 0>
using BlockStore = hipcub::BlockStore<T, X, Items,
                                      Algorithm == hipcub::BLOCK_STORE_WARP_TRANSPOSE && X * Y * Z % 64 != 0
                                          ? hipcub::BLOCK_STORE_TRANSPOSE
                                          : Algorithm,
                                      Y, Z>;

// hipCUB's stripes are as wide as the wavefront.

template <int Items>
KERNWRIGHT_DEVICE int warp_striped_place(int thread, int item) {
  return thread / 32 * 32 * Items + 32 * item + thread % 32;
}

template <class T, int Items, class Iterator>
KERNWRIGHT_DEVICE void LoadDirectWarpStriped(int thread, Iterator from, T (&items)[Items],
                                             int valid = INT_MAX) {
  for (int i = 0; i < Items; ++i) {
    if (const int place = warp_striped_place<Items>(thread, i); place < valid) items[i] = from[place];
  }
}
template <class T, class Default, int Items, class Iterator>
KERNWRIGHT_DEVICE void LoadDirectWarpStriped(int thread, Iterator from, T (&items)[Items], int valid,
                                             Default others) {
  for (T& item : items) item = others;
  kwr::LoadDirectWarpStriped(thread, from, items, valid);
}
template <class T, int Items, class Iterator>
KERNWRIGHT_DEVICE void StoreDirectWarpStriped(int thread, Iterator to, T (&items)[Items],
                                              int valid = INT_MAX) {
  for (int i = 0; i < Items; ++i) {
    if (const int place = warp_striped_place<Items>(thread, i); place < valid) to[place] = items[i];
  }
}

template <class T, int X, int Items, bool InTurns = false, int Y = 1, int Z = 1, int = 0>
class BlockExchange : public hipcub::BlockExchange<T, X, Items, InTurns, Y, Z> {
  using Base = hipcub::BlockExchange<T, X, Items, InTurns, Y, Z>;

 public:
  using Base::Base;

  template <class Result>
  KERNWRIGHT_DEVICE void WarpStripedToBlocked(const T (&items)[Items], Result (&results)[Items]) {
    exchange<true>(items, results);
  }
  template <class Result>
  KERNWRIGHT_DEVICE void BlockedToWarpStriped(const T (&items)[Items], Result (&results)[Items]) {
    exchange<false>(items, results);
  }
  KERNWRIGHT_DEVICE void WarpStripedToBlocked(T (&items)[Items]) { exchange<true>(items, items); }
  KERNWRIGHT_DEVICE void BlockedToWarpStriped(T (&items)[Items]) { exchange<false>(items, items); }

 private:
  template <bool FromStripes, class Result>
  KERNWRIGHT_DEVICE void exchange(const T (&items)[Items], Result (&results)[Items]) {
    const int thread = threadIdx.x + X * (threadIdx.y + Y * threadIdx.z);
    T copies[Items];
    int places[Items];
    for (int i = 0; i < Items; ++i) {
      const int place = thread % 32 * Items + i;  // Among the warp's items.
      const int in_stripes = (thread / 32 * 32 + place % 32) * Items + place / 32;
      copies[i] = items[i];
      places[i] = FromStripes ? warp_striped_place<Items>(thread, i) : in_stripes;
    }
    Base::ScatterToBlocked(copies, results, places);
  }
};

// hipCUB's ignore the first and the last lane. Both count from the start of the caller's segment.

template <int Lanes, class T>
KERNWRIGHT_DEVICE T ShuffleUp(const T& value, int delta, int first, unsigned mask) {
  const bool inside = int(lane_id() % Lanes) - delta >= first;
  return read_lane(value, lane_id() - (inside ? delta : 0), mask);
}
template <int Lanes, class T>
KERNWRIGHT_DEVICE T ShuffleDown(const T& value, int delta, int last, unsigned mask) {
  const bool inside = int(lane_id() % Lanes) + delta <= last % Lanes;
  return read_lane(value, lane_id() + (inside ? delta : 0), mask);
}
template <int Lanes, class T>
KERNWRIGHT_DEVICE T ShuffleIndex(const T& value, int lane, unsigned mask) {
  return kwr_shfl_sync(mask, value, lane, Lanes);
}

// hipCUB's are assembly, which takes no pointer to const.

template <hipcub::CacheLoadModifier How = hipcub::LOAD_DEFAULT, class Iterator>
KERNWRIGHT_DEVICE auto ThreadLoad(Iterator from) {
  constexpr bool skips_cache =
      How == hipcub::LOAD_CG || How == hipcub::LOAD_CV || How == hipcub::LOAD_VOLATILE;
  if constexpr (std::is_pointer_v<Iterator> && skips_cache) {
    return __ldcv(const_cast<const std::decay_t<decltype(*from)>*>(from));
  } else {
    return typename std::iterator_traits<Iterator>::value_type(*from);
  }
}

template <hipcub::CacheStoreModifier How = hipcub::STORE_DEFAULT, class Iterator, class T>
KERNWRIGHT_DEVICE void ThreadStore(Iterator to, T value) {
  constexpr bool skips_cache =
      How == hipcub::STORE_CG || How == hipcub::STORE_WT || How == hipcub::STORE_VOLATILE;
  if constexpr (std::is_pointer_v<Iterator> && skips_cache) {
    __stwt(const_cast<std::decay_t<decltype(*to)>*>(to), value);
  } else {
    *to = value;
  }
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
