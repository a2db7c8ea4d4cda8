// Stands for <cuda/barrier> and <cuda/pipeline>.
//
// memcpy_async() copies at once, so what is left is who waits for whom, and that is done by
// spinning on counters. The two logical warps of a wavefront run in lock step: one of them must not
// wait, in one branch, for what the other does in another.
#pragma once

#include "atomic.h"
#include "copy.h"
#include "groups.h"

#ifdef KERNWRIGHT_TWIN
#include <cuda/barrier>
#include <cuda/pipeline>
#elif defined(KERNWRIGHT_GPU_COMPILER)

#include <new>

namespace kwr::cu {

template <size_t Alignment>
struct aligned_size_t {
  static constexpr size_t align = Alignment;
  size_t value;

  constexpr explicit aligned_size_t(size_t bytes) : value(bytes) {}
  constexpr operator size_t() const { return value; }
};

// Keeps the compiler from moving one lane's arrival behind another lane's wait.
KERNWRIGHT_HOST_DEVICE void reconverge() {
#ifdef __HIP_DEVICE_COMPILE__
  __builtin_amdgcn_wave_barrier();
#endif
}

struct NoCompletion {
  constexpr void operator()() const {}
};

template <thread_scope Scope, class Completion = NoCompletion>
class barrier {
 public:
  using arrival_token = unsigned;  // The phase in which the thread arrived.

  barrier() = default;
  constexpr barrier(ptrdiff_t expected, Completion completion = {})
      : expected_(int(expected)), pending_(int(expected)), phase_(0), completion_(completion) {}

  friend KERNWRIGHT_HOST_DEVICE void init(barrier* place, ptrdiff_t expected, Completion completion = {}) {
    new (place) barrier(expected, completion);
  }

  KERNWRIGHT_HOST_DEVICE arrival_token arrive(ptrdiff_t count = 1) {
    const unsigned phase = phase_.load(memory_order_relaxed);
    if (pending_.fetch_sub(int(count), memory_order_acq_rel) == count) {
      completion_();
      pending_.store(expected_.load(memory_order_relaxed), memory_order_relaxed);
      phase_.store(phase + 1, memory_order_release);
    }
    reconverge();
    return phase;
  }
  KERNWRIGHT_HOST_DEVICE void wait(arrival_token&& phase) const { phase_.wait(phase, memory_order_acquire); }
  KERNWRIGHT_HOST_DEVICE void wait_parity(bool parity) const {
    while (phase_.load(memory_order_acquire) % 2 == parity) pause();
  }
  KERNWRIGHT_HOST_DEVICE void arrive_and_wait() { wait(arrive()); }
  KERNWRIGHT_HOST_DEVICE void arrive_and_drop() {
    expected_.fetch_sub(1, memory_order_relaxed);
    arrive();
  }

 private:
  atomic<int, Scope> expected_;
  atomic<int, Scope> pending_;
  atomic<unsigned, Scope> phase_;
  Completion completion_;
};

enum class pipeline_role { producer, consumer };

// Counts that only grow. A stage's round N is full after N + 1 commits from every producer.
template <thread_scope Scope>
struct PipelineStage {
  atomic<unsigned, Scope> commits;
  atomic<unsigned, Scope> releases;
};

template <thread_scope Scope, uint8_t Stages>
struct pipeline_shared_state {
  PipelineStage<Scope> stages[Stages];
  atomic<unsigned, Scope> producers;
};

template <thread_scope Scope>
class pipeline {
 public:
  KERNWRIGHT_DEVICE pipeline(PipelineStage<Scope>* stages, unsigned count, unsigned producers,
                             unsigned consumers)
      : stages_(stages), count_(count), producers_(producers), consumers_(consumers) {}

  KERNWRIGHT_DEVICE void producer_acquire() {
    reach(stages_[head_ % count_].releases, head_ / count_ * consumers_);
  }
  KERNWRIGHT_DEVICE void producer_commit() { raise(stages_[head_++ % count_].commits); }
  KERNWRIGHT_DEVICE void consumer_wait() {
    reach(stages_[tail_ % count_].commits, (tail_ / count_ + 1) * producers_);
  }
  KERNWRIGHT_DEVICE void consumer_release() { raise(stages_[tail_++ % count_].releases); }

 private:
  static KERNWRIGHT_DEVICE void raise(atomic<unsigned, Scope>& counter) {
    counter.fetch_add(1, memory_order_release);
    reconverge();
  }
  static KERNWRIGHT_DEVICE void reach(const atomic<unsigned, Scope>& counter, unsigned goal) {
    while (static_cast<int>(counter.load(memory_order_acquire) - goal) < 0) pause();
  }

  PipelineStage<Scope>* stages_;
  unsigned count_;
  unsigned producers_;
  unsigned consumers_;
  unsigned head_ = 0;
  unsigned tail_ = 0;
};

// A thread's own copies are done already, but for those of cuda_pipeline.h and cp.async.
template <>
class pipeline<thread_scope_thread> {
 public:
  constexpr void producer_acquire() {}
  constexpr void producer_commit() {}
  KERNWRIGHT_HOST_DEVICE void consumer_wait() {
#ifdef __HIP_DEVICE_COMPILE__
    kwr_pipeline_wait_prior(0);
#endif
  }
  constexpr void consumer_release() {}
  constexpr bool quit() { return true; }
};

KERNWRIGHT_DEVICE pipeline<thread_scope_thread> make_pipeline() { return {}; }

template <uint8_t Prior>
KERNWRIGHT_DEVICE void pipeline_consumer_wait_prior(pipeline<thread_scope_thread>& own) {
  own.consumer_wait();
}

template <thread_scope Scope>
KERNWRIGHT_DEVICE void pipeline_producer_commit(pipeline<thread_scope_thread>&, barrier<Scope>&) {}

// Every thread both produces and consumes.
template <class Group, thread_scope Scope, uint8_t Stages>
KERNWRIGHT_DEVICE pipeline<Scope> make_pipeline(const Group& group,
                                                pipeline_shared_state<Scope, Stages>* state) {
  if (group.thread_rank() == 0) {
    for (auto& stage : state->stages) stage.commits = 0, stage.releases = 0;
    state->producers = 0;
  }
  group.sync();
  return {state->stages, Stages, unsigned(group.size()), unsigned(group.size())};
}

template <class Group, thread_scope Scope, uint8_t Stages>
KERNWRIGHT_DEVICE pipeline<Scope> make_pipeline(const Group& group,
                                                pipeline_shared_state<Scope, Stages>* state,
                                                size_t producers) {
  make_pipeline(group, state);
  return {state->stages, Stages, unsigned(producers), unsigned(group.size() - producers)};
}

template <class Group, thread_scope Scope, uint8_t Stages>
KERNWRIGHT_DEVICE pipeline<Scope> make_pipeline(const Group& group,
                                                pipeline_shared_state<Scope, Stages>* state,
                                                pipeline_role role) {
  make_pipeline(group, state);
  if (role == pipeline_role::producer) ++state->producers;
  group.sync();
  const unsigned producers = state->producers;
  return {state->stages, Stages, producers, unsigned(group.size() - producers)};
}

// `Sync` is a barrier or a pipeline, which the thread reaches only after its share is copied.
template <class Bytes, class Sync>
KERNWRIGHT_DEVICE void memcpy_async(void* to, const void* from, Bytes bytes, Sync&) {
  copy_strided(to, from, static_cast<size_t>(bytes));
}

template <class Group, class Bytes, class Sync>
KERNWRIGHT_DEVICE void memcpy_async(const Group& group, void* to, const void* from, Bytes bytes, Sync&) {
  copy_strided(to, from, static_cast<size_t>(bytes), group.thread_rank(), group.size());
}

namespace std {
template <class Completion = NoCompletion>
using barrier = cu::barrier<thread_scope_system, Completion>;
}

}  // namespace kwr::cu

#endif
