// The __nv_atomic functions that nvcc has built in since CUDA 12.8.
#pragma once

#include "base.h"

#if defined(KERNWRIGHT_GPU_COMPILER) && !defined(KERNWRIGHT_TWIN)

enum {
  __NV_ATOMIC_RELAXED = __ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME = __ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE = __ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE = __ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL = __ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST = __ATOMIC_SEQ_CST,
};

enum {
  __NV_THREAD_SCOPE_THREAD = __HIP_MEMORY_SCOPE_SINGLETHREAD,
  __NV_THREAD_SCOPE_BLOCK = __HIP_MEMORY_SCOPE_WORKGROUP,
  __NV_THREAD_SCOPE_CLUSTER = __HIP_MEMORY_SCOPE_AGENT,  // AMD has no clusters, and wider is safe.
  __NV_THREAD_SCOPE_DEVICE = __HIP_MEMORY_SCOPE_AGENT,
  __NV_THREAD_SCOPE_SYSTEM = __HIP_MEMORY_SCOPE_SYSTEM,
};

#define KERNWRIGHT_ORDER int order, int scope = __NV_THREAD_SCOPE_SYSTEM

template <class T>
KERNWRIGHT_DEVICE std::remove_cv_t<T> __nv_atomic_load_n(T* at, KERNWRIGHT_ORDER) {
  return __hip_atomic_load(at, order, scope);
}

template <class T>
KERNWRIGHT_DEVICE void __nv_atomic_store_n(T* at, std::remove_cv_t<T> value, KERNWRIGHT_ORDER) {
  __hip_atomic_store(at, value, order, scope);
}

template <class T>
KERNWRIGHT_DEVICE T __nv_atomic_exchange_n(T* at, kwr::same_as<T> value, KERNWRIGHT_ORDER) {
  return __hip_atomic_exchange(at, value, order, scope);
}

template <class T>
KERNWRIGHT_DEVICE bool __nv_atomic_compare_exchange_n(T* at, T* expected, kwr::same_as<T> value,
                                                      bool /*weak*/, int success_order, KERNWRIGHT_ORDER) {
  return __hip_atomic_compare_exchange_strong(at, expected, value, success_order, order, scope);
}

// The same, with values passed by address.

template <class T>
KERNWRIGHT_DEVICE void __nv_atomic_load(T* at, std::remove_cv_t<T>* result, KERNWRIGHT_ORDER) {
  *result = __nv_atomic_load_n(at, order, scope);
}

template <class T>
KERNWRIGHT_DEVICE void __nv_atomic_store(T* at, const std::remove_cv_t<T>* value, KERNWRIGHT_ORDER) {
  __nv_atomic_store_n(at, *value, order, scope);
}

template <class T>
KERNWRIGHT_DEVICE void __nv_atomic_exchange(T* at, const T* value, T* result, KERNWRIGHT_ORDER) {
  *result = __nv_atomic_exchange_n(at, *value, order, scope);
}

template <class T>
KERNWRIGHT_DEVICE bool __nv_atomic_compare_exchange(T* at, T* expected, const T* value, bool weak,
                                                    int success_order, KERNWRIGHT_ORDER) {
  return __nv_atomic_compare_exchange_n(at, expected, *value, weak, success_order, order, scope);
}

#define KERNWRIGHT_UPDATE(op)                                                                  \
  template <class T>                                                                           \
  KERNWRIGHT_DEVICE T __nv_atomic_fetch_##op(T* at, kwr::same_as<T> value, KERNWRIGHT_ORDER) { \
    return __hip_atomic_fetch_##op(at, value, order, scope);                                   \
  }                                                                                            \
  template <class T>                                                                           \
  KERNWRIGHT_DEVICE void __nv_atomic_##op(T* at, kwr::same_as<T> value, KERNWRIGHT_ORDER) {    \
    __hip_atomic_fetch_##op(at, value, order, scope);                                          \
  }
KERNWRIGHT_UPDATE(add)
KERNWRIGHT_UPDATE(sub)
KERNWRIGHT_UPDATE(and)
KERNWRIGHT_UPDATE(or)
KERNWRIGHT_UPDATE(xor)
KERNWRIGHT_UPDATE(min)
KERNWRIGHT_UPDATE(max)
#undef KERNWRIGHT_UPDATE

KERNWRIGHT_DEVICE void __nv_atomic_thread_fence(KERNWRIGHT_ORDER) {
  if (order == __NV_ATOMIC_RELAXED || scope == __NV_THREAD_SCOPE_THREAD) return;
  if (scope == __NV_THREAD_SCOPE_BLOCK) return __threadfence_block();
  return scope == __NV_THREAD_SCOPE_SYSTEM ? __threadfence_system() : __threadfence();
}

#undef KERNWRIGHT_ORDER

#endif
