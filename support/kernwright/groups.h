// Stands for cooperative_groups.h, on 32-lane logical warps.
//
// HIP's own groups span the wavefront, return 64-bit ballots, and shuffle only plain numbers.
// reduce(), the scans and memcpy_async() are in collectives.h.
#pragma once

#include "warp.h"

#ifdef KERNWRIGHT_GPU_COMPILER

#ifdef KERNWRIGHT_TWIN
#include <cooperative_groups.h>
#endif

namespace kwr::groups {
namespace detail {

KERNWRIGHT_DEVICE unsigned rank_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
KERNWRIGHT_DEVICE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }

KERNWRIGHT_DEVICE void sync_grid() {
#ifdef KERNWRIGHT_TWIN
  ::cooperative_groups::this_grid().sync();
#else
  __ockl_grid_sync();
#endif
}

// nvcc shows a constructor's initialisers to the host compiler, which has no __popc.
KERNWRIGHT_DEVICE unsigned count(unsigned lanes) { return __popc(lanes); }

// The lane of set bit number `rank` in `lanes`.
KERNWRIGHT_DEVICE unsigned lane_of_rank(unsigned lanes, unsigned rank) {
  unsigned lane = 0;
#pragma unroll
  for (unsigned step = 16; step != 0; step /= 2) {
    if (unsigned(__popc(lanes & ((1u << (lane + step)) - 1))) <= rank) lane += step;
  }
  return lane;
}

// A tile wider than a warp is whole wavefronts, so they can wait for each other on a counter.
template <unsigned Size>
KERNWRIGHT_DEVICE unsigned& arrivals() {
  __shared__ unsigned counters[1024 / Size];
  return counters[rank_in_block() / Size];
}

KERNWRIGHT_DEVICE void wait_for_warps(unsigned& counter, unsigned warps) {
  warp_barrier();
  __threadfence_block();
  const unsigned ticket = warp_read(lane_id() == 0 ? atomicAdd(&counter, 1u) : 0, 0);
  const unsigned everyone = (ticket / warps + 1) * warps;
  while (static_cast<int>(atomicAdd(&counter, 0u) - everyone) < 0) {
  }
  __threadfence_block();
}

}  // namespace detail

// Any group, with its kind known only at run time.
class thread_group {
 public:
  enum class Kind { Lanes, Warps, Block, Grid };

  KERNWRIGHT_DEVICE thread_group(Kind kind, unsigned long long size, unsigned long long rank,
                                 unsigned lanes = ~0u, unsigned* arrivals = nullptr)
      : kind_(kind), lanes_(lanes), size_(size), rank_(rank), arrivals_(arrivals) {}

  KERNWRIGHT_DEVICE unsigned long long size() const { return size_; }
  KERNWRIGHT_DEVICE unsigned long long num_threads() const { return size_; }
  KERNWRIGHT_DEVICE unsigned long long thread_rank() const { return rank_; }
  // The members that share the caller's logical warp.
  KERNWRIGHT_DEVICE unsigned lanes() const { return lanes_; }

  KERNWRIGHT_DEVICE void sync() const {
    switch (kind_) {
      case Kind::Lanes:
        return warp_barrier(lanes_);
      case Kind::Warps:
        return detail::wait_for_warps(*arrivals_, unsigned(size_ / 32));
      case Kind::Block:
        return __syncthreads();
      case Kind::Grid:
        return detail::sync_grid();
    }
  }

 private:
  Kind kind_;
  unsigned lanes_;
  unsigned long long size_;
  unsigned long long rank_;
  unsigned* arrivals_;
};

class thread_block : public thread_group {
 public:
  struct arrival_token {};

  KERNWRIGHT_DEVICE thread_block() : thread_group(Kind::Block, size(), thread_rank()) {}

  static KERNWRIGHT_DEVICE void sync() { __syncthreads(); }
  static KERNWRIGHT_DEVICE arrival_token barrier_arrive() { return {}; }
  static KERNWRIGHT_DEVICE void barrier_wait(arrival_token&&) { sync(); }
  static KERNWRIGHT_DEVICE unsigned size() { return detail::block_size(); }
  static KERNWRIGHT_DEVICE unsigned num_threads() { return size(); }
  static KERNWRIGHT_DEVICE unsigned thread_rank() { return detail::rank_in_block(); }
  static KERNWRIGHT_DEVICE dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  static KERNWRIGHT_DEVICE dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  static KERNWRIGHT_DEVICE dim3 dim_threads() { return {blockDim.x, blockDim.y, blockDim.z}; }
  static KERNWRIGHT_DEVICE dim3 group_dim() { return dim_threads(); }
};

class grid_group : public thread_group {
 public:
  using Count = unsigned long long;

  KERNWRIGHT_DEVICE grid_group() : thread_group(Kind::Grid, size(), thread_rank()) {}

  static KERNWRIGHT_DEVICE void sync() { detail::sync_grid(); }
  static KERNWRIGHT_DEVICE bool is_valid() {
#ifdef KERNWRIGHT_TWIN
    return ::cooperative_groups::this_grid().is_valid();
#else
    return __ockl_grid_is_valid() != 0;
#endif
  }
  static KERNWRIGHT_DEVICE Count num_blocks() { return Count{gridDim.x} * gridDim.y * gridDim.z; }
  static KERNWRIGHT_DEVICE Count block_rank() {
    return blockIdx.x + Count{gridDim.x} * (blockIdx.y + Count{gridDim.y} * blockIdx.z);
  }
  static KERNWRIGHT_DEVICE Count size() { return num_blocks() * detail::block_size(); }
  static KERNWRIGHT_DEVICE Count num_threads() { return size(); }
  static KERNWRIGHT_DEVICE Count thread_rank() {
    return block_rank() * detail::block_size() + detail::rank_in_block();
  }
  static KERNWRIGHT_DEVICE dim3 block_index() { return thread_block::group_index(); }
  static KERNWRIGHT_DEVICE dim3 dim_blocks() { return {gridDim.x, gridDim.y, gridDim.z}; }
  static KERNWRIGHT_DEVICE dim3 group_dim() { return dim_blocks(); }
};

// Any lanes of one logical warp. Ranks count the members, and so do the bits of a ballot.
class coalesced_group : public thread_group {
 public:
  KERNWRIGHT_DEVICE explicit coalesced_group(unsigned lanes, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(Kind::Lanes, detail::count(lanes), detail::count(lanes & lanes_below()), lanes),
        meta_rank_(meta_rank),
        meta_size_(meta_size) {}

  KERNWRIGHT_DEVICE unsigned size() const { return unsigned(thread_group::size()); }
  KERNWRIGHT_DEVICE unsigned num_threads() const { return size(); }
  KERNWRIGHT_DEVICE unsigned thread_rank() const { return unsigned(thread_group::thread_rank()); }
  KERNWRIGHT_DEVICE unsigned meta_group_rank() const { return meta_rank_; }
  KERNWRIGHT_DEVICE unsigned meta_group_size() const { return meta_size_; }
  KERNWRIGHT_DEVICE void sync() const { warp_barrier(lanes()); }

  template <class T>
  KERNWRIGHT_DEVICE T shfl(const T& value, unsigned rank) const {
    return read_lane(value, detail::lane_of_rank(lanes(), rank % size()), lanes());
  }
  template <class T>
  KERNWRIGHT_DEVICE T shfl_up(const T& value, unsigned delta) const {
    return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0));
  }
  template <class T>
  KERNWRIGHT_DEVICE T shfl_down(const T& value, unsigned delta) const {
    return shfl(value, thread_rank() + (delta < size() - thread_rank() ? delta : 0));
  }

  KERNWRIGHT_DEVICE int any(int vote) const { return kwr_any_sync(lanes(), vote); }
  KERNWRIGHT_DEVICE int all(int vote) const { return kwr_all_sync(lanes(), vote); }
  KERNWRIGHT_DEVICE unsigned ballot(int vote) const { return by_rank(warp_ballot(vote, lanes())); }
  template <class T>
  KERNWRIGHT_DEVICE unsigned match_any(T value) const {
    return by_rank(kwr_match_any_sync(lanes(), value));
  }
  template <class T>
  KERNWRIGHT_DEVICE unsigned match_all(T value, int& all_match) const {
    return by_rank(kwr_match_all_sync(lanes(), value, &all_match));
  }

 private:
  KERNWRIGHT_DEVICE unsigned by_rank(unsigned by_lane) const {
    unsigned packed = 0;
    for (unsigned left = lanes(), rank = 0; left != 0; left &= left - 1, ++rank) {
      packed |= (by_lane >> lowest_lane(left) & 1) << rank;
    }
    return packed;
  }

  unsigned meta_rank_;
  unsigned meta_size_;
};

// CUDA's second parameter only tells where the meta ranks come from. Here a tile carries them.
template <unsigned Size, class Parent = void>
class thread_block_tile;

template <unsigned Size>
class thread_block_tile<Size, void> : public thread_group {
  static_assert(Size != 0 && (Size & (Size - 1)) == 0 && Size <= 1024, "a tile is a power of two");

 public:
  KERNWRIGHT_DEVICE thread_block_tile(unsigned meta_rank, unsigned meta_size)
      : thread_group(Size <= 32 ? Kind::Lanes : Kind::Warps, Size, thread_rank(), lanes(), counter()),
        meta_rank_(meta_rank),
        meta_size_(meta_size) {}

  static constexpr KERNWRIGHT_HOST_DEVICE unsigned size() { return Size; }
  static constexpr KERNWRIGHT_HOST_DEVICE unsigned num_threads() { return Size; }
  static KERNWRIGHT_DEVICE unsigned thread_rank() { return detail::rank_in_block() % Size; }
  static KERNWRIGHT_DEVICE unsigned lanes() { return ~0u >> (32 - width) << segment_first(width); }
  KERNWRIGHT_DEVICE void sync() const { Size <= 32 ? warp_barrier(lanes()) : thread_group::sync(); }
  KERNWRIGHT_DEVICE unsigned meta_group_rank() const { return meta_rank_; }
  KERNWRIGHT_DEVICE unsigned meta_group_size() const { return meta_size_; }

  template <class T>
  KERNWRIGHT_DEVICE T shfl(const T& value, int rank) const {
    if constexpr (Size <= 32) {
      return kwr_shfl_sync(lanes(), value, rank, width);
    } else {
      const unsigned source = rank % Size;
      return from_each_warp(read_lane(value, source), [&](auto of) { return of(source / 32); });
    }
  }
  template <class T>
  KERNWRIGHT_DEVICE T shfl_up(const T& value, unsigned delta) const {
    return kwr_shfl_up_sync(one_warp(), value, delta, width);
  }
  template <class T>
  KERNWRIGHT_DEVICE T shfl_down(const T& value, unsigned delta) const {
    return kwr_shfl_down_sync(one_warp(), value, delta, width);
  }
  template <class T>
  KERNWRIGHT_DEVICE T shfl_xor(const T& value, unsigned flip) const {
    return kwr_shfl_xor_sync(one_warp(), value, flip, width);
  }

  KERNWRIGHT_DEVICE int any(int vote) const {
    const int here = kwr_any_sync(lanes(), vote);
    if constexpr (Size <= 32) {
      return here;
    } else {
      return from_each_warp(here, [](auto of) { return kwr_any_sync(~0u, of(lane_id() % (Size / 32))); });
    }
  }
  KERNWRIGHT_DEVICE int all(int vote) const { return !any(!vote); }
  KERNWRIGHT_DEVICE unsigned ballot(int vote) const {
    return warp_ballot(vote, one_warp()) >> segment_first(width);
  }
  template <class T>
  KERNWRIGHT_DEVICE unsigned match_any(T value) const {
    return kwr_match_any_sync(one_warp(), value) >> segment_first(width);
  }
  template <class T>
  KERNWRIGHT_DEVICE unsigned match_all(T value, int& all_match) const {
    return kwr_match_all_sync(one_warp(), value, &all_match) >> segment_first(width);
  }

  // For a tile of several warps. Each gives one value; `use` gets a function from warp to value.
  template <class T, class Use>
  KERNWRIGHT_DEVICE auto from_each_warp(T value, Use use) const {
    __shared__ unsigned slots[32][(sizeof(T) + 3) / 4];
    const unsigned first = detail::rank_in_block() / Size * (Size / 32);
    if (lane_id() == 0) copy_bytes<sizeof(T)>(slots[first + thread_rank() / 32], &value);
    sync();
    const auto result = use([&](unsigned warp) {
      T given = value;
      copy_bytes<sizeof(T)>(&given, slots[first + warp]);
      return given;
    });
    sync();
    return result;
  }

 private:
  static constexpr int width = Size < 32 ? Size : 32;

  static KERNWRIGHT_DEVICE unsigned one_warp() {
    static_assert(Size <= 32, "only a tile of at most 32 threads has this");
    return lanes();
  }
  static KERNWRIGHT_DEVICE unsigned* counter() {
    if constexpr (Size > 32) return &detail::arrivals<Size>();
    return nullptr;
  }

  unsigned meta_rank_;
  unsigned meta_size_;
};

template <unsigned Size, class Parent>
class thread_block_tile : public thread_block_tile<Size, void> {
 public:
  using thread_block_tile<Size, void>::thread_block_tile;
};

// Wide tiles keep their own scratch space.
template <unsigned MaxBlockSize = 1024>
struct block_tile_memory {};

KERNWRIGHT_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned MaxBlockSize>
KERNWRIGHT_DEVICE thread_block this_thread_block(block_tile_memory<MaxBlockSize>&) {
  return {};
}
KERNWRIGHT_DEVICE grid_group this_grid() { return {}; }
KERNWRIGHT_DEVICE thread_block_tile<1> this_thread() { return {0, 1}; }
KERNWRIGHT_DEVICE coalesced_group coalesced_threads() { return coalesced_group(active_lanes()); }

template <unsigned Size, class Parent>
KERNWRIGHT_DEVICE thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  if constexpr (Size > 32) {
    parent.sync();  // An earlier tile of this size may still be waiting on the counter.
    if (detail::rank_in_block() % Size == 0) detail::arrivals<Size>() = 0;
    parent.sync();
  }
  return {unsigned(parent.thread_rank() / Size), unsigned((parent.size() + Size - 1) / Size)};
}

KERNWRIGHT_DEVICE coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  const unsigned tile = unsigned(parent.thread_rank() / size);
  return coalesced_group(kwr_match_any_sync(parent.lanes(), tile), tile,
                         unsigned((parent.size() + size - 1) / size));
}

template <class Label>
KERNWRIGHT_DEVICE coalesced_group labeled_partition(const thread_group& parent, Label label) {
  const unsigned peers = kwr_match_any_sync(parent.lanes(), label);
  const unsigned leaders = warp_ballot(lane_id() == lowest_lane(peers), parent.lanes());
  const unsigned earlier = leaders & ((1u << lowest_lane(peers)) - 1);
  return coalesced_group(peers, __popc(earlier), __popc(leaders));
}

KERNWRIGHT_DEVICE coalesced_group binary_partition(const thread_group& parent, bool side) {
  const unsigned yes = warp_ballot(side, parent.lanes());
  const unsigned no = warp_ballot(!side, parent.lanes());
  return yes && no ? coalesced_group(side ? yes : no, side, 2) : coalesced_group(yes | no);
}

template <class Group>
KERNWRIGHT_DEVICE void sync(const Group& group) {
  group.sync();
}
template <class Group>
KERNWRIGHT_DEVICE auto thread_rank(const Group& group) {
  return group.thread_rank();
}
template <class Group>
KERNWRIGHT_DEVICE auto group_size(const Group& group) {
  return group.size();
}

template <class Group, class Function, class... Arguments>
KERNWRIGHT_DEVICE void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

template <class Group, class Function, class... Arguments>
KERNWRIGHT_DEVICE auto invoke_one_broadcast(const Group& group, Function&& function,
                                            Arguments&&... arguments) {
  std::decay_t<decltype(function(static_cast<Arguments&&>(arguments)...))> result{};
  if (group.thread_rank() == 0) result = function(static_cast<Arguments&&>(arguments)...);
  return group.shfl(result, 0);
}

}  // namespace kwr::groups

#endif
