// Stands for <cuda/semaphore> and <cuda/latch>. Both wait by spinning on a counter, as NVIDIA's do.
#pragma once

#include "atomic.h"

#ifdef KERNWRIGHT_TWIN
#include <cuda/latch>
#include <cuda/semaphore>
#else

#include <climits>

namespace kwr::cu {

template <thread_scope Scope, ptrdiff_t Most = INT_MAX>
class counting_semaphore {
 public:
#ifdef KERNWRIGHT_GPU_COMPILER
  __device__ counting_semaphore() = default;  // clang allows no other in shared memory.
  __host__ constexpr counting_semaphore() : permits_(0) {}
  constexpr counting_semaphore(ptrdiff_t permits) : permits_(int(permits)) {}
#else
  constexpr counting_semaphore(ptrdiff_t permits = 0) : permits_(int(permits)) {}
#endif

  static constexpr ptrdiff_t max() { return Most; }

  KERNWRIGHT_ANYWHERE void release(ptrdiff_t count = 1) {
    permits_.fetch_add(int(count), memory_order_release);
  }
  // C++ lets this fail while there are permits, as it does here when another thread comes first.
  KERNWRIGHT_ANYWHERE bool try_acquire() {
    int seen = permits_.load(memory_order_relaxed);
    return seen > 0 && permits_.compare_exchange_strong(seen, seen - 1, memory_order_acquire);
  }
  KERNWRIGHT_ANYWHERE void acquire() {
    while (!try_acquire()) pause();
  }

 private:
  atomic<int, Scope> permits_;
};

template <thread_scope Scope>
using binary_semaphore = counting_semaphore<Scope, 1>;

template <thread_scope Scope>
class latch {
 public:
  constexpr latch(ptrdiff_t expected) : pending_(expected) {}

  static constexpr ptrdiff_t max() { return PTRDIFF_MAX; }

  KERNWRIGHT_ANYWHERE void count_down(ptrdiff_t count = 1) {
    pending_.fetch_sub(count, memory_order_release);
  }
  KERNWRIGHT_ANYWHERE bool try_wait() const { return pending_.load(memory_order_acquire) == 0; }
  KERNWRIGHT_ANYWHERE void wait() const {
    while (!try_wait()) pause();
  }
  KERNWRIGHT_ANYWHERE void arrive_and_wait(ptrdiff_t count = 1) {
    count_down(count);
    wait();
  }

 private:
  atomic<ptrdiff_t, Scope> pending_;
};

namespace std {
template <ptrdiff_t Most = INT_MAX>
using counting_semaphore = cu::counting_semaphore<thread_scope_system, Most>;
using binary_semaphore = counting_semaphore<1>;
using latch = cu::latch<thread_scope_system>;
}  // namespace std

}  // namespace kwr::cu

#endif
