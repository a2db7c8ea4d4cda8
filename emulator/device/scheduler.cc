#include "device/scheduler.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <thread>

#include "checks/hang.h"
#include "device/block.h"
#include "device/journal.h"

namespace kw::emulator {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kProgressEvery = 1s;
constexpr auto kLongestNap = 5ms;
// A host that was blocked this many times in a row, while the GPU stood still, will not release it.
constexpr u32 kLooksAtHost = 20;
constexpr auto kLookEvery = 50ms;
constexpr u64 kBatchInstructions = 20'000;
constexpr std::size_t kSpareBlocks = 4;

struct Worker {
  AllocationCache allocations;
  std::vector<std::unique_ptr<Block>> resident;
  std::vector<std::unique_ptr<Block>> spare;
  bool is_parked = false;
};

u32 usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof(cores), &cores) == 0 ? static_cast<u32>(CPU_COUNT(&cores)) : 1;
}

class Scheduler {
 public:
  Scheduler() : workers_(usable_cores()) {
    for (Worker& worker : workers_) start_thread([&] { work(worker); });
  }

  void run(const std::shared_ptr<Dispatch>& dispatch) {
    std::unique_lock lock(mutex_);
    dispatches_.push_back(dispatch);
    ++arrivals_;
    ++activity_;
    for (u64 i = 0; i < std::min<u64>(dispatch->block_count, workers_.size()); ++i) has_work_.notify_one();
    const auto start = Clock::now();
    const auto has_ended = [&] {
      return dispatch->blocks_ended == dispatch->blocks_begun && !has_blocks_left(*dispatch);
    };
    u64 ended = 0;
    for (u64 seen = activity_; !has_ended_.wait_for(lock, kProgressEvery, has_ended); seen = activity_) {
      journal::progress(*dispatch, std::chrono::duration<double>(Clock::now() - start).count(),
                        seen == activity_);
      dispatch->is_asked_where = std::exchange(ended, dispatch->blocks_ended) == dispatch->blocks_ended;
    }
    std::erase(dispatches_, dispatch);
  }

 private:
  static bool has_blocks_left(const Dispatch& dispatch) {
    return dispatch.blocks_begun < dispatch.block_count && !dispatch.fault.load();
  }

  // With `only_new`, from a dispatch that has no block on the GPU, so that kernels of several streams
  // overlap.
  bool admit(Worker& worker, bool only_new) {
    std::unique_lock lock(mutex_);
    std::shared_ptr<Dispatch> best;
    const auto resident = [](const Dispatch& dispatch) {
      return dispatch.blocks_begun - dispatch.blocks_ended;
    };
    for (const auto& dispatch : dispatches_) {
      const bool has_room = resident(*dispatch) < (only_new ? 1 : dispatch->most_resident);
      if (has_room && has_blocks_left(*dispatch) &&
          (best == nullptr || resident(*dispatch) < resident(*best)))
        best = dispatch;
    }
    if (best == nullptr) return false;
    const u64 count = batch_size(*best);
    const u64 first = best->blocks_begun.fetch_add(count);
    lock.unlock();
    begin(worker, {std::move(best), first, count});
    return true;
  }

  // Short blocks are dealt several at a time, unless they may be waiting for each other.
  u64 batch_size(const Dispatch& dispatch) const {
    if (dispatch.instructions == 0 || dispatch.has_polled) return 1;
    const u64 left = std::min(dispatch.block_count - dispatch.blocks_begun,
                              dispatch.most_resident - (dispatch.blocks_begun - dispatch.blocks_ended));
    return std::max<u64>(1, std::min(kBatchInstructions * dispatch.blocks_ended / dispatch.instructions,
                                     left / (2 * workers_.size())));
  }

  static void begin(Worker& worker, Block::Batch batch) {
    if (worker.spare.empty()) worker.spare.push_back(std::make_unique<Block>(worker.allocations));
    worker.resident.push_back(std::move(worker.spare.back()));
    worker.spare.pop_back();
    worker.resident.back()->start(std::move(batch));
  }

  void retire(Worker& worker, std::unique_ptr<Block> block) {
    const auto [dispatch, first, count] = block->take_batch();
    if (worker.spare.size() < kSpareBlocks) worker.spare.push_back(std::move(block));
    dispatch->blocks_ended += count;
    if (has_blocks_left(*dispatch)) return;
    const std::lock_guard lock(mutex_);
    if (dispatch->blocks_ended == dispatch->blocks_begun) has_ended_.notify_all();
  }

  struct Round {
    bool has_moved = false;
    bool has_worked = false;  // some block did more than wait
  };

  static void say_where(const Block& block) {
    if (!block.dispatch().is_asked_where.load(std::memory_order_relaxed)) return;
    if (const auto note = describe_work(block); note && block.dispatch().is_asked_where.exchange(false))
      journal::stands(block.dispatch(), *note);
  }

  Round run_each(Worker& worker) {
    Round round;
    std::vector<Block::Batch> held_up;
    for (std::unique_ptr<Block>& block : worker.resident) {
      const Block::Status status = block->run();
      if (status == Block::Status::stuck && !waits_on_outside(*block) && block->is_stuck())
        hang(std::array<const Block*, 1>{block.get()});
      if (status == Block::Status::working || status == Block::Status::polling) say_where(*block);
      round.has_moved |= status != Block::Status::stuck;
      round.has_worked |= status <= Block::Status::working;
      if (status >= Block::Status::polling) held_up.push_back(block->split());
      if (status == Block::Status::ended) retire(worker, std::move(block));
    }
    std::erase(worker.resident, nullptr);
    for (Block::Batch& batch : held_up) {
      if (batch.count == 0) continue;
      begin(worker, std::move(batch));
      round.has_moved = true;
    }
    if (round.has_moved) ++activity_;
    return round;
  }

  [[noreturn]] void work(Worker& worker) {
    for (Clock::duration nap{};;) {
      const u64 arrivals = arrivals_;
      const Round round = run_each(worker);
      const bool wants_more = worker.resident.empty() || !round.has_worked;
      // Growing by a share keeps a grid that waits as a whole from costing the square of its size.
      u64 admitted = 0;
      for (u64 wanted = wants_more ? 1 + worker.resident.size() / 4 : 1;
           admitted < wanted && admit(worker, !wants_more);)
        ++admitted;
      if (admitted != 0 || round.has_moved) {
        nap = {};
      } else {
        nap = std::min<Clock::duration>(2 * nap + 10us, kLongestNap);
        park(worker, arrivals, nap);
      }
    }
  }

  void park(Worker& worker, u64 arrivals, Clock::duration nap) {
    worker.allocations.clear();
    std::unique_lock lock(mutex_);
    worker.is_parked = true;
    const auto has_arrival = [&] { return arrivals_ != arrivals; };
    if (worker.resident.empty()) {
      has_work_.wait(lock, has_arrival);
    } else {
      look_for_hang();
      has_work_.wait_for(lock, nap, has_arrival);
    }
    worker.is_parked = false;
  }

  // The lock keeps parked workers away from their blocks.
  void look_for_hang() {
    if (Clock::now() < next_look_ || !std::ranges::all_of(workers_, &Worker::is_parked)) return;
    next_look_ = Clock::now() + kLookEvery;
    std::vector<const Block*> blocks;
    for (const Worker& worker : workers_) {
      for (const auto& block : worker.resident) blocks.push_back(block.get());
    }
    const bool is_still = std::exchange(activity_seen_, activity_) == activity_ &&
                          std::ranges::all_of(blocks, &Block::is_stuck);
    still_looks_ = is_still && host_is_blocked() ? still_looks_ + 1 : 0;
    if (still_looks_ == kLooksAtHost) hang(blocks);
    if (!is_still) return;
    const Dispatch& waiting = blocks.front()->dispatch();
    std::erase_if(blocks, [&](const Block* block) { return &block->dispatch() != &waiting; });
    if (waiting.is_asked_where.exchange(false)) journal::stands(waiting, describe_wait(blocks));
  }

  [[noreturn]] static void hang(std::span<const Block* const> blocks) {
    report(explain_hang(blocks));
    end_process();
  }

  std::vector<Worker> workers_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_ended_;
  std::vector<std::shared_ptr<Dispatch>> dispatches_;
  std::atomic<u64> arrivals_ = 0;
  std::atomic<u64> activity_ = 0;
  u64 activity_seen_ = 0;
  u32 still_looks_ = 0;
  Clock::time_point next_look_;
};

}  // namespace

void run_dispatch(const std::shared_ptr<Dispatch>& dispatch) {
  static auto* scheduler = new Scheduler;
  journal::began(*dispatch);
  run_unless_repeated(*dispatch, [&] { scheduler->run(dispatch); });
  journal::ended(*dispatch);
  if (dispatch->fault.load() == Rule::unsupported) end_process();
}

void start_thread(std::function<void()> work) {
  sigset_t all;
  sigset_t old;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &old);
  std::thread([work = std::move(work)] {
    // The program may have asked for other rounding, or to flush denormals.
    _mm_setcsr(_MM_MASK_MASK);
    const PassiveThread passive;
    work();
  }).detach();
  ::pthread_sigmask(SIG_SETMASK, &old, nullptr);
}

void end_process() {
  // Another thread may hold the lock for good.
  if (::ftrylockfile(stdout) == 0) std::fflush(stdout);
  ::_exit(1);
}

}  // namespace kw::emulator
