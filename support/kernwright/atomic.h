// Stands for <cuda/atomic> and <cuda/std/atomic>.
#pragma once

#include "std.h"

#ifdef KERNWRIGHT_TWIN
#include <cuda/atomic>
#else

#include <atomic>

// Only the device has scopes: a host atomic is seen by everyone.
#ifdef __HIP_DEVICE_COMPILE__
#define KERNWRIGHT_ATOMIC(host_name, device_name, ...) \
  __hip_atomic_##device_name(__VA_ARGS__, hip_scope(Scope))
#else
#define KERNWRIGHT_ATOMIC(host_name, device_name, ...) __atomic_##host_name(__VA_ARGS__)
#endif

namespace kwr::cu {

using ::std::memory_order;
using ::std::memory_order_acq_rel;
using ::std::memory_order_acquire;
using ::std::memory_order_consume;
using ::std::memory_order_relaxed;
using ::std::memory_order_release;
using ::std::memory_order_seq_cst;

#ifdef __HIP_DEVICE_COMPILE__
constexpr int hip_scope(thread_scope scope) {
  return scope == thread_scope_system   ? __HIP_MEMORY_SCOPE_SYSTEM
         : scope == thread_scope_device ? __HIP_MEMORY_SCOPE_AGENT
                                        : __HIP_MEMORY_SCOPE_WORKGROUP;
}
#endif

KERNWRIGHT_ANYWHERE void pause() {
#ifdef __HIP_DEVICE_COMPILE__
  __builtin_amdgcn_s_sleep(1);
#endif
}

KERNWRIGHT_ANYWHERE void atomic_thread_fence(memory_order order,
                                             [[maybe_unused]] thread_scope scope = thread_scope_system) {
  if (order == memory_order_relaxed) return;
#ifdef __HIP_DEVICE_COMPILE__
  if (scope == thread_scope_system) return __threadfence_system();
  scope == thread_scope_device ? __threadfence() : __threadfence_block();
#else
  __atomic_thread_fence(static_cast<int>(order));
#endif
}

// The operations of atomic and atomic_ref. Holder says where the value is.
template <class Holder, class T, thread_scope Scope>
class AtomicOperations {
  static_assert(sizeof(T) <= 8 && (sizeof(T) & (sizeof(T) - 1)) == 0, "no atomic has this size");
  using Bits =
      ::std::conditional_t<sizeof(T) == 8, uint64_t,
                           ::std::conditional_t<sizeof(T) == 4, uint32_t,
                                                ::std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>;
  typedef Bits __attribute__((may_alias)) Word;
  using Step = ::std::conditional_t<::std::is_pointer_v<T>, ptrdiff_t, T>;
  static constexpr memory_order strictest = memory_order_seq_cst;

 public:
  using value_type = T;
  static constexpr bool is_always_lock_free = true;
  constexpr bool is_lock_free() const { return true; }

  KERNWRIGHT_ANYWHERE T load(memory_order order = strictest) const {
    return value(KERNWRIGHT_ATOMIC(load_n, load, word(), int(order)));
  }
  KERNWRIGHT_ANYWHERE void store(T next, memory_order order = strictest) const {
    KERNWRIGHT_ATOMIC(store_n, store, word(), bits(next), int(order));
  }
  KERNWRIGHT_ANYWHERE T exchange(T next, memory_order order = strictest) const {
    return value(KERNWRIGHT_ATOMIC(exchange_n, exchange, word(), bits(next), int(order)));
  }

  KERNWRIGHT_ANYWHERE bool compare_exchange_strong(T& expected, T next, memory_order success,
                                                   memory_order failure) const {
    Bits seen = bits(expected);
#ifdef __HIP_DEVICE_COMPILE__
    const bool swapped = __hip_atomic_compare_exchange_strong(word(), &seen, bits(next), int(success),
                                                              int(failure), hip_scope(Scope));
#else
    const bool swapped =
        __atomic_compare_exchange_n(word(), &seen, bits(next), false, int(success), int(failure));
#endif
    if (!swapped) expected = value(seen);
    return swapped;
  }
  KERNWRIGHT_ANYWHERE bool compare_exchange_strong(T& expected, T next,
                                                   memory_order order = strictest) const {
    // A failed exchange writes nothing, and so releases nothing.
    const memory_order failure = order == memory_order_release   ? memory_order_relaxed
                                 : order == memory_order_acq_rel ? memory_order_acquire
                                                                 : order;
    return compare_exchange_strong(expected, next, order, failure);
  }
  template <class... Orders>
  KERNWRIGHT_ANYWHERE bool compare_exchange_weak(T& expected, T next, Orders... orders) const {
    return compare_exchange_strong(expected, next, orders...);
  }

  // Integers have instructions for these. Floats and pointers retry an exchange.
#define KERNWRIGHT_FETCH(name, op)                                                                 \
  KERNWRIGHT_ANYWHERE T fetch_##name(Step step, memory_order order = strictest) const {            \
    if constexpr (::std::is_integral_v<T>) {                                                       \
      return value(KERNWRIGHT_ATOMIC(fetch_##name, fetch_##name, word(), bits(step), int(order))); \
    } else {                                                                                       \
      return update([=](T old) { return T(old op step); }, order);                                 \
    }                                                                                              \
  }                                                                                                \
  KERNWRIGHT_ANYWHERE T operator op## = (Step step) const { return fetch_##name(step) op step; }
  KERNWRIGHT_FETCH(add, +)
  KERNWRIGHT_FETCH(sub, -)
  KERNWRIGHT_FETCH(and, &)
  KERNWRIGHT_FETCH(or, |)
  KERNWRIGHT_FETCH(xor, ^)
#undef KERNWRIGHT_FETCH

  KERNWRIGHT_ANYWHERE T fetch_min(T other, memory_order order = strictest) const {
    return update([=](T old) { return other < old ? other : old; }, order);
  }
  KERNWRIGHT_ANYWHERE T fetch_max(T other, memory_order order = strictest) const {
    return update([=](T old) { return old < other ? other : old; }, order);
  }

  KERNWRIGHT_ANYWHERE operator T() const { return load(); }
  KERNWRIGHT_ANYWHERE T operator++() const { return *this += 1; }
  KERNWRIGHT_ANYWHERE T operator--() const { return *this -= 1; }
  KERNWRIGHT_ANYWHERE T operator++(int) const { return fetch_add(1); }
  KERNWRIGHT_ANYWHERE T operator--(int) const { return fetch_sub(1); }

  KERNWRIGHT_ANYWHERE void wait(T old, memory_order order = strictest) const {
    while (bits(load(order)) == bits(old)) pause();
  }
  constexpr void notify_one() const {}
  constexpr void notify_all() const {}

 private:
  static KERNWRIGHT_ANYWHERE Bits bits(T from) { return __builtin_bit_cast(Bits, from); }
  static KERNWRIGHT_ANYWHERE T value(Bits from) { return __builtin_bit_cast(T, from); }
  KERNWRIGHT_ANYWHERE Word* word() const { return (Word*)static_cast<const Holder*>(this)->address(); }

  template <class Change>
  KERNWRIGHT_ANYWHERE T update(Change change, memory_order order) const {
    T old = load(memory_order_relaxed);
    while (!compare_exchange_strong(old, change(old), order)) {
    }
    return old;
  }
};

template <class T, thread_scope Scope = thread_scope_system>
class atomic : public AtomicOperations<atomic<T, Scope>, T, Scope> {
 public:
  atomic() = default;
  constexpr atomic(T value) : value_(value) {}
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;
  KERNWRIGHT_ANYWHERE T operator=(T next) { return this->store(next), next; }

  constexpr T* address() const { return &value_; }

 private:
  alignas(sizeof(T)) mutable T value_;
};

template <class T, thread_scope Scope = thread_scope_system>
class atomic_ref : public AtomicOperations<atomic_ref<T, Scope>, ::std::remove_cv_t<T>, Scope> {
 public:
  static constexpr size_t required_alignment = sizeof(T);

  constexpr explicit atomic_ref(T& value) : address_(&value) {}
  atomic_ref(const atomic_ref&) = default;
  atomic_ref& operator=(const atomic_ref&) = delete;
  KERNWRIGHT_ANYWHERE T operator=(T next) const { return this->store(next), next; }

  constexpr T* address() const { return address_; }

 private:
  T* address_;
};

namespace std {
using cu::atomic;
using cu::atomic_ref;
using cu::atomic_thread_fence;
using atomic_bool = atomic<bool>;
using atomic_int = atomic<int>;
using atomic_uint = atomic<unsigned>;
}  // namespace std

}  // namespace kwr::cu

#undef KERNWRIGHT_ATOMIC

#endif
