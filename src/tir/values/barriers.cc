// Named barriers, mbarriers, and the waits for asynchronous copies.
#include <algorithm>

#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

using Barrier = Synchronisation::Barrier;

// T.tvm_storage_sync(scope[, number[, threads]]), and T.named_barrier_arrive(number, threads), which does not
// wait.
void named_barrier(Call& call) {
  const bool waits = call.detail() == 0;
  const std::size_t first = waits ? 1 : 0;
  if (waits && call.size() > 0 && call[0].text == "warp") {
    if (!call.machine.program.stage.drops_warp_barriers) call.machine.races->synchronize_warps(call.threads);
    return;
  }
  std::map<Bits, Group> by_number;
  for (call.lane = 0; call.lane < call.threads.size(); ++call.lane) {
    const Bits number = call.size() > first ? call.bits(first) : 0;
    by_number[number].push_back(call.thread());
    call.machine.sync.barriers[number].expected = call.size() > first + 1 ? call.bits(first + 1) : 0;
  }
  for (const auto& [number, threads] : by_number) {
    Barrier& barrier = call.machine.sync.barriers[number];
    // The hardware counts whole warps.
    for (std::size_t i = 0; i < threads.size(); ++i) {
      const bool opens_warp = i == 0 || threads[i] / kWarpSize != threads[i - 1] / kWarpSize;
      barrier.arrived += barrier.expected == 0 ? 1 : opens_warp ? kWarpSize : 0;
    }
    call.machine.races->release(threads, barrier.arriving);
    if (waits) call.machine.park(threads, number);
    call.machine.release_if_complete(number);
  }
}

void warp_barrier(Call& call) { call.machine.races->synchronize_warps(call.threads); }

Barrier& mbarrier_at(Call& call, Bits pointer) {
  const auto [place, is_new] = call.machine.sync.barriers.try_emplace(pointer);
  const auto& counts = call.machine.program.barrier_counts;
  if (const auto given = is_new ? counts.find(call.machine.memory_at(pointer).name) : counts.end();
      given != counts.end()) {
    const auto index = static_cast<std::size_t>(offset_of(pointer) / 64);
    if (index < given->second.size()) place->second.expected = given->second[index];
  }
  return place->second;
}

void initialise(Call& call) { mbarrier_at(call, call.bits(0)) = {call.bits(1)}; }
void arrive_once(Call& call) {
  if (call.size() > 1) call.give_up("for another block");
  arrive(call, call.bits(0), 1, 0);
}
void expect_bytes(Call& call) { arrive(call, call.bits(0), call.detail(), call.bits(1)); }

void arrive_after_copies(Call& call) {
  call.machine.sync.copies[call.thread()].emplace_back();
  finish_copies(call, 0);
  arrive(call, call.bits(0), 1, 0);
}

// It waits for the end of the phase that has this parity.
void wait_for_phase(Call& call) {
  std::map<Bits, std::array<Group, 2>> by_barrier;  // those that go on, and those that wait
  for (call.lane = 0; call.lane < call.threads.size(); ++call.lane) {
    const bool waits = (mbarrier_at(call, call.bits(0)).phase & 1) == (call.bits(1) & 1);
    by_barrier[call.bits(0)].at(waits ? 1 : 0).push_back(call.thread());
  }
  for (const auto& [pointer, threads] : by_barrier) {
    call.machine.races->acquire(threads[0], mbarrier_at(call, pointer).completed);
    call.machine.park(threads[1], pointer);
  }
}

void commit_copies(Call& call) { call.machine.sync.copies[call.thread()].emplace_back(); }
void wait_for_copies(Call& call) {
  finish_copies(call, static_cast<std::size_t>(std::clamp<Bits>(call.bits(0), 0, INT32_MAX)));
}

// The rows for TMA's stores have 0 for their detail, and those for wgmma 1.
Synchronisation::Batches& batches_of(Call& call, bool is_product) {
  Synchronisation& sync = call.machine.sync;
  auto& batches =
      is_product ? sync.products[call.thread() / kWarpgroupSize] : sync.bulk_stores[call.thread()];
  if (batches.engine == 0)
    batches.engine = call.machine.races->add_engine(is_product ? "a wgmma" : "a TMA store");
  return batches;
}

void commit_batch(Call& call) {
  auto& commits = batches_of(call, call.detail() == 1).commits;
  if (commits.empty() || commits.back() != call.machine.races->now())
    commits.push_back(call.machine.races->now());
}

void wait_for_batches(Call& call) {
  const auto left =
      static_cast<std::size_t>(call.size() > 0 ? std::clamp<Bits>(call.bits(0), 0, INT32_MAX) : 0);
  const bool is_product = call.detail() == 1;
  for (std::size_t end = 0; end < call.threads.size();) {
    call.lane = end++;
    while (is_product && end < call.threads.size() &&
           call.threads[end] / kWarpgroupSize == call.thread() / kWarpgroupSize)
      ++end;
    if (!is_product && !call.machine.sync.bulk_stores.contains(call.thread())) continue;
    const auto& [engine, commits] = batches_of(call, is_product);
    if (commits.size() <= left) continue;
    VectorClock done;
    RaceDetector::release(engine, commits[commits.size() - 1 - left], done);
    call.machine.races->acquire(std::span(call.threads).subspan(call.lane, end - call.lane), done);
  }
}

// clang-format off
constexpr Intrinsic kBarriers[] = {
    {"tvm_storage_sync", named_barrier},
    {"sync_grid", named_barrier},
    {"named_barrier_arrive", named_barrier, 1},
    {"sync_warp", warp_barrier},
    {"ptx_init_barrier_thread_count", in_each_thread<initialise>},
    {"ptx_arrive_barrier", in_each_thread<arrive_once>},
    {"ptx_arrive_barrier_expect_tx", in_each_thread<expect_bytes>, 1},
    {"mbarrier_expect_tx", in_each_thread<expect_bytes>},
    {"ptx_cp_async_barrier_noinc", in_each_thread<arrive_after_copies>},
    {"mbarrier_wait_parity", wait_for_phase},
    {"ptx_commit_group", in_each_thread<commit_copies>},
    {"ptx_wait_group", in_each_thread<wait_for_copies>},
    {"tma_store_arrive", in_each_thread<commit_batch>},
    {"tma_store_wait", wait_for_batches},
    {"warpgroup_commit_batch", in_each_thread<commit_batch>, 1},
    {"warpgroup_wait", wait_for_batches, 1},
    {"wait_wgmma", wait_for_batches, 1},
    {"fence_proxy_async"}, {"ptx_fence_barrier_init"}, {"warpgroup_arrive"}, {"warpgroup_fence_operand"},
    {"prefetch_tma_descriptor"}, {"set_max_nreg"}, {"no_set_max_nreg"}, {"annotate_producer_reg_dealloc"},
    {"annotate_consumer_reg_alloc"}, {"pdl_sync"}, {"pdl_trigger"}, {"device_assert"}, {"device_assert_with_msg"},
    {"debug_print_var"}, {"debug_print_buffer_value"}, {"debug_print_msg"},
};
// clang-format on

}  // namespace

void arrive(Call& call, Bits mbarrier, Bits count, Bits bytes) {
  Barrier& barrier = mbarrier_at(call, mbarrier);
  barrier.arrived += count;
  barrier.bytes = compute(Op::add, kInt64, barrier.bytes, bytes);
  call.machine.races->release(std::span(call.threads).subspan(call.lane, 1), barrier.arriving);
  // Until TMA copies are lowered, they count no bytes.
  const bool has_bytes = barrier.bytes == 0 || call.machine.program.stage.tiles_pending;
  if (barrier.expected == 0 || barrier.arrived < barrier.expected || !has_bytes) return;
  barrier.arrived -= barrier.expected;
  ++barrier.phase;
  barrier.completed = barrier.arriving;
  call.machine.races->acquire(call.machine.wake(mbarrier), barrier.completed);
}

void finish_copies(Call& call, std::size_t groups_left) {
  for (auto& groups = call.machine.sync.copies[call.thread()]; groups.size() > groups_left + 1;
       groups.pop_front()) {
    for (const PendingStore& store : groups.front()) call.store(store.pointer, 0, store.type, store.cell);
  }
}

Thread engine_of_load(Call& call, Bits mbarrier) {
  Barrier& barrier = mbarrier_at(call, mbarrier);
  if (barrier.engine == 0) barrier.engine = call.machine.races->add_engine("a TMA load");
  RaceDetector::release(barrier.engine, call.machine.races->now(), barrier.arriving);
  return barrier.engine;
}
Thread engine_of_store(Call& call) { return batches_of(call, false).engine; }
Thread engine_of_product(Call& call) { return batches_of(call, true).engine; }

Intrinsics barrier_intrinsics() { return kBarriers; }

}  // namespace kw::tir::values
