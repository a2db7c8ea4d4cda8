// Stands for cooperative_groups/reduce.h, scan.h and memcpy_async.h.
//
// Within a warp, values are combined in the order that CUDA combines them, so float sums keep
// their bits.
#pragma once

#include "copy.h"
#include "groups.h"

#ifdef KERNWRIGHT_GPU_COMPILER

namespace kwr::groups {

// `less` and `greater` give the value, not a truth.
#define KERNWRIGHT_COMBINER(name, expression)                             \
  template <class T>                                                      \
  struct name {                                                           \
    KERNWRIGHT_DEVICE T operator()(T a, T b) const { return expression; } \
  };
KERNWRIGHT_COMBINER(plus, a + b)
KERNWRIGHT_COMBINER(less, b < a ? b : a)
KERNWRIGHT_COMBINER(greater, a < b ? b : a)
KERNWRIGHT_COMBINER(bit_and, a& b)
KERNWRIGHT_COMBINER(bit_or, a | b)
KERNWRIGHT_COMBINER(bit_xor, a ^ b)
#undef KERNWRIGHT_COMBINER

namespace detail {

// std::declval is for the host only.
template <class T>
__host__ __device__ T& some();

template <class T, class Combine>
using Combined = std::decay_t<decltype(some<Combine>()(some<T>(), some<T>()))>;

template <class Group, class T, class Combine>
KERNWRIGHT_DEVICE T scan_within_warp(const Group& group, T value, Combine& combine) {
  // Groups of different sizes take the same steps, so that the wavefront does not split.
  const unsigned span = std::is_same_v<Group, coalesced_group> ? 32 : group.size();
  for (unsigned step = 1; step < span; step *= 2) {
    const T earlier = group.shfl_up(value, step);
    if (step <= group.thread_rank()) value = combine(value, earlier);
  }
  return value;
}

// The values of the first `warps` warps of a wide tile, combined. There must be at least one.
template <class Tile, class T, class Combine>
KERNWRIGHT_DEVICE T combine_warps(const Tile& tile, T value, unsigned warps, Combine& combine) {
  return tile.from_each_warp(value, [&](auto of) {
    T total = of(0);
    for (unsigned warp = 1; warp < warps; ++warp) total = combine(total, of(warp));
    return total;
  });
}

template <class Atomic, class T, class Combine>
KERNWRIGHT_DEVICE T fetch_and_combine(Atomic& total, T value, Combine& combine) {
  auto old = total.load();
  while (!total.compare_exchange_weak(old, combine(old, value))) {
  }
  return old;
}

// The last thread combines its value into the atomic. All get what was there before.
template <class Group, class Atomic, class T, class Combine>
KERNWRIGHT_DEVICE T claim(const Group& group, Atomic& total, T value, Combine& combine) {
  if (group.thread_rank() == group.size() - 1) value = fetch_and_combine(total, value, combine);
  return group.shfl(value, group.size() - 1);
}

}  // namespace detail

template <class T, class Combine = plus<T>>
KERNWRIGHT_DEVICE auto inclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  return detail::scan_within_warp(group, detail::Combined<T, Combine>(value), combine);
}

template <unsigned Size, class T, class Combine = plus<T>>
KERNWRIGHT_DEVICE auto inclusive_scan(const thread_block_tile<Size>& tile, T value, Combine combine = {}) {
  using Result = detail::Combined<T, Combine>;
  if constexpr (Size <= 32) {
    return detail::scan_within_warp(tile, Result(value), combine);
  } else {
    const Result own = detail::scan_within_warp(thread_block_tile<32>(0, 1), Result(value), combine);
    const unsigned warp = tile.thread_rank() / 32;
    const Result earlier = detail::combine_warps(tile, read_lane(own, 31), warp, combine);
    return warp == 0 ? own : Result(combine(own, earlier));
  }
}

template <class T, class Combine = plus<T>>
KERNWRIGHT_DEVICE auto exclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  const auto earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() == 0 ? decltype(earlier){} : earlier;
}

template <unsigned Size, class T, class Combine = plus<T>>
KERNWRIGHT_DEVICE auto exclusive_scan(const thread_block_tile<Size>& tile, T value, Combine combine = {}) {
  const auto own = inclusive_scan(tile, value, combine);
  auto earlier = kwr_shfl_up_sync(tile.lanes(), own, 1, Size < 32 ? Size : 32);
  if constexpr (Size > 32) {
    const unsigned before = (tile.thread_rank() / 32 - 1) % (Size / 32);
    const auto carried = tile.from_each_warp(read_lane(own, 31), [&](auto of) { return of(before); });
    if (lane_id() == 0) earlier = carried;
  }
  return tile.thread_rank() == 0 ? decltype(earlier){} : earlier;
}

template <class T, class Combine>
KERNWRIGHT_DEVICE auto reduce(const coalesced_group& group, T value, Combine combine) {
  return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

template <unsigned Size, class T, class Combine>
KERNWRIGHT_DEVICE auto reduce(const thread_block_tile<Size>& tile, T value, Combine combine) {
  detail::Combined<T, Combine> total = value;
#pragma unroll
  for (unsigned step = (Size < 32 ? Size : 32) / 2; step != 0; step /= 2) {
    total = combine(total, read_flipped(total, step, tile.lanes()));
  }
  if constexpr (Size > 32) total = detail::combine_warps(tile, total, Size / 32, combine);
  return total;
}

// These combine the group's total into an atomic, or store it. They are done when they return.

template <class Group, class Atomic, class T, class Combine>
KERNWRIGHT_DEVICE void reduce_update_async(const Group& group, Atomic&& total, T value, Combine combine) {
  const auto own = reduce(group, value, combine);
  if (group.thread_rank() == 0) detail::fetch_and_combine(total, own, combine);
}

template <class Group, class Place, class T, class Combine>
KERNWRIGHT_DEVICE void reduce_store_async(const Group& group, Place&& place, T value, Combine combine) {
  const auto own = reduce(group, value, combine);
  if (group.thread_rank() != 0) return;
  if constexpr (std::is_pointer_v<std::decay_t<Place>>) {
    *place = own;
  } else {
    place.store(own);
  }
}

// These scans start from the atomic's value, and leave the end in it.

template <class Group, class Atomic, class T, class Combine = plus<T>>
KERNWRIGHT_DEVICE auto inclusive_scan_update(const Group& group, Atomic&& total, T value,
                                             Combine combine = {}) {
  const auto own = inclusive_scan(group, value, combine);
  return combine(detail::claim(group, total, own, combine), own);
}

template <class Group, class Atomic, class T, class Combine = plus<T>>
KERNWRIGHT_DEVICE auto exclusive_scan_update(const Group& group, Atomic&& total, T value,
                                             Combine combine = {}) {
  const auto start = detail::claim(group, total, inclusive_scan(group, value, combine), combine);
  return combine(start, exclusive_scan(group, value, combine));
}

// The copy is done when the call returns. As in CUDA, a wait also covers those of cuda_pipeline.h.

template <class Group, class T, class Bytes>
KERNWRIGHT_DEVICE void memcpy_async(const Group& group, T* to, const void* from, Bytes bytes) {
  copy_strided(to, from, static_cast<size_t>(bytes), group.thread_rank(), group.size());
}

template <class Group, class T, class ToCount, class FromCount>
KERNWRIGHT_DEVICE void memcpy_async(const Group& group, T* to, ToCount to_count, const T* from,
                                    FromCount from_count) {
  const size_t room = to_count;
  const size_t given = from_count;
  memcpy_async(group, to, from, (room < given ? room : given) * sizeof(T));
}

template <class Group>
KERNWRIGHT_DEVICE void wait(const Group& group) {
  kwr_pipeline_wait_prior(0);
  group.sync();
}
template <unsigned Stages, class Group>
KERNWRIGHT_DEVICE void wait_prior(const Group& group) {
  groups::wait(group);
}

}  // namespace kwr::groups

#endif
