// Stands for <cuda/ptx> and cuda_awbarrier_primitives.h, whose functions are one PTX instruction each.
#pragma once

#include "ptx.h"
#include "std.h"

#ifdef KERNWRIGHT_TWIN
#include <cuda_awbarrier_primitives.h>

#include <cuda/ptx>
#elif defined(KERNWRIGHT_GPU_COMPILER)

namespace kwr::cu::ptx {

// Each modifier is a value of its own type. There is none for a cluster's memory, which AMD lacks.
#define KERNWRIGHT_MODIFIER(name, mods)   \
  using name##_t = Modifier<kwptx::mods>; \
  constexpr name##_t name{};
template <kwptx::Mods>
struct Modifier {};
KERNWRIGHT_MODIFIER(sem_relaxed, relaxed)
KERNWRIGHT_MODIFIER(sem_acquire, acquire)
KERNWRIGHT_MODIFIER(sem_release, release)
KERNWRIGHT_MODIFIER(sem_acq_rel, acq_rel)
KERNWRIGHT_MODIFIER(sem_sc, sc)
KERNWRIGHT_MODIFIER(scope_cta, cta)
KERNWRIGHT_MODIFIER(scope_cluster, cluster)
KERNWRIGHT_MODIFIER(scope_gpu, gpu)
KERNWRIGHT_MODIFIER(scope_sys, sys)
KERNWRIGHT_MODIFIER(space_shared, shared)
KERNWRIGHT_MODIFIER(space_global, global)
#undef KERNWRIGHT_MODIFIER

template <kwptx::Mods Order, kwptx::Mods Scope>
KERNWRIGHT_DEVICE void fence(Modifier<Order>, Modifier<Scope>) {
  kwptx::fence<Order | Scope>();
}
KERNWRIGHT_DEVICE void fence_mbarrier_init(sem_release_t, scope_cluster_t) { fence(sem_release, scope_cta); }
template <class... Space>
KERNWRIGHT_DEVICE void fence_proxy_async(Space...) {
  kwptx::fence_proxy();
}

// Modifiers come before the barrier. They can only ask for less order than the barrier gives, and are
// dropped.
#define KERNWRIGHT_MBARRIER(Result, name, parameters, call)    \
  KERNWRIGHT_DEVICE Result name parameters { return call; }    \
  template <kwptx::Mods Any, class... Rest>                    \
  KERNWRIGHT_DEVICE Result name(Modifier<Any>, Rest... rest) { \
    return name(rest...);                                      \
  }
KERNWRIGHT_MBARRIER(void, mbarrier_init, (uint64_t* at, uint32_t count), kwptx::mbarrier_init(at, count))
KERNWRIGHT_MBARRIER(void, mbarrier_inval, (uint64_t* at), kwptx::mbarrier_inval(at))
KERNWRIGHT_MBARRIER(uint64_t, mbarrier_arrive, (uint64_t* at, uint32_t count = 1),
                    kwptx::mbarrier_arrive(at, count))
KERNWRIGHT_MBARRIER(uint64_t, mbarrier_arrive_no_complete, (uint64_t* at, uint32_t count),
                    kwptx::mbarrier_arrive_noComplete(at, count))
KERNWRIGHT_MBARRIER(uint64_t, mbarrier_arrive_expect_tx, (uint64_t* at, uint32_t bytes),
                    kwptx::mbarrier_arrive_expect_tx(at, bytes))
KERNWRIGHT_MBARRIER(void, mbarrier_expect_tx, (uint64_t* at, uint32_t bytes),
                    kwptx::mbarrier_expect_tx(at, bytes))
KERNWRIGHT_MBARRIER(bool, mbarrier_test_wait, (uint64_t* at, uint64_t state),
                    kwptx::mbarrier_test_wait(at, state))
KERNWRIGHT_MBARRIER(bool, mbarrier_try_wait, (uint64_t* at, uint64_t state, uint32_t = 0),
                    kwptx::mbarrier_test_wait(at, state))
KERNWRIGHT_MBARRIER(bool, mbarrier_test_wait_parity, (uint64_t* at, uint32_t parity),
                    kwptx::mbarrier_test_wait_parity(at, parity))
KERNWRIGHT_MBARRIER(bool, mbarrier_try_wait_parity, (uint64_t* at, uint32_t parity, uint32_t = 0),
                    kwptx::mbarrier_test_wait_parity(at, parity))
#undef KERNWRIGHT_MBARRIER

KERNWRIGHT_DEVICE void cp_async_mbarrier_arrive(uint64_t* at) { kwptx::cp_async_mbarrier_arrive(at); }
KERNWRIGHT_DEVICE void cp_async_mbarrier_arrive_noinc(uint64_t* at) {
  kwptx::cp_async_mbarrier_arrive_noinc(at);
}

KERNWRIGHT_DEVICE bool elect_sync(uint32_t members) { return int(lane_id()) == __builtin_ctz(members); }
KERNWRIGHT_DEVICE void trap() { kwptx::trap(); }

template <class T>
KERNWRIGHT_DEVICE uint32_t bfind(T value) {
  return kwptx::bfind<T>(value);
}
template <class T>
KERNWRIGHT_DEVICE uint32_t bfind_shiftamt(T value) {
  return kwptx::bfind<T, kwptx::shiftamt>(value);
}
KERNWRIGHT_DEVICE uint32_t bmsk_clamp(uint32_t from, uint32_t count) {
  return kwptx::bmsk<uint32_t, kwptx::clamp>(from, count);
}
KERNWRIGHT_DEVICE uint32_t bmsk_wrap(uint32_t from, uint32_t count) {
  return kwptx::bmsk<uint32_t, kwptx::wrap>(from, count);
}
template <class T>
KERNWRIGHT_DEVICE T shl(T value, uint32_t count) {
  return kwptx::shl<kwptx::detail::Bits<T>>(value, count);
}
template <class T>
KERNWRIGHT_DEVICE T shr(T value, uint32_t count) {
  return kwptx::shr<::std::conditional_t<::std::is_integral_v<T>, T, kwptx::detail::Bits<T>>>(value, count);
}

#define KERNWRIGHT_PERMUTE(name)                                 \
  template <class T>                                             \
  KERNWRIGHT_DEVICE uint32_t name(T a, T b, uint32_t selector) { \
    return kwptx::name<uint32_t>(a, b, selector);                \
  }
KERNWRIGHT_PERMUTE(prmt)
KERNWRIGHT_PERMUTE(prmt_f4e)
KERNWRIGHT_PERMUTE(prmt_b4e)
KERNWRIGHT_PERMUTE(prmt_rc8)
KERNWRIGHT_PERMUTE(prmt_ecl)
KERNWRIGHT_PERMUTE(prmt_ecr)
KERNWRIGHT_PERMUTE(prmt_rc16)
#undef KERNWRIGHT_PERMUTE

#define KERNWRIGHT_SHUFFLE(mode)                                                                  \
  template <class T>                                                                              \
  KERNWRIGHT_DEVICE T shfl_sync_##mode(T value, bool& is_inside, uint32_t lane, uint32_t ends,    \
                                       uint32_t members) {                                        \
    kwptx::tie(value, is_inside) = kwptx::shfl_##mode<uint32_t>(value, lane, ends, members);      \
    return value;                                                                                 \
  }                                                                                               \
  template <class T>                                                                              \
  KERNWRIGHT_DEVICE T shfl_sync_##mode(T value, uint32_t lane, uint32_t ends, uint32_t members) { \
    return kwptx::shfl_##mode<uint32_t>(value, lane, ends, members);                              \
  }
KERNWRIGHT_SHUFFLE(idx)
KERNWRIGHT_SHUFFLE(up)
KERNWRIGHT_SHUFFLE(down)
KERNWRIGHT_SHUFFLE(bfly)
#undef KERNWRIGHT_SHUFFLE

#define KERNWRIGHT_AXES(name, vector)                                   \
  KERNWRIGHT_DEVICE uint32_t get_sreg_##name##_x() { return vector.x; } \
  KERNWRIGHT_DEVICE uint32_t get_sreg_##name##_y() { return vector.y; } \
  KERNWRIGHT_DEVICE uint32_t get_sreg_##name##_z() { return vector.z; }
KERNWRIGHT_AXES(tid, threadIdx)
KERNWRIGHT_AXES(ntid, blockDim)
KERNWRIGHT_AXES(ctaid, blockIdx)
KERNWRIGHT_AXES(nctaid, gridDim)
#undef KERNWRIGHT_AXES

#define KERNWRIGHT_REGISTER(name) \
  KERNWRIGHT_DEVICE auto get_sreg_##name() { return kwptx::name(); }
KERNWRIGHT_REGISTER(laneid)
KERNWRIGHT_REGISTER(warpid)
KERNWRIGHT_REGISTER(nwarpid)
KERNWRIGHT_REGISTER(smid)
KERNWRIGHT_REGISTER(lanemask_eq)
KERNWRIGHT_REGISTER(lanemask_lt)
KERNWRIGHT_REGISTER(lanemask_le)
KERNWRIGHT_REGISTER(lanemask_gt)
KERNWRIGHT_REGISTER(lanemask_ge)
KERNWRIGHT_REGISTER(clock)
KERNWRIGHT_REGISTER(clock_hi)
KERNWRIGHT_REGISTER(clock64)
KERNWRIGHT_REGISTER(globaltimer)
KERNWRIGHT_REGISTER(globaltimer_lo)
KERNWRIGHT_REGISTER(globaltimer_hi)
KERNWRIGHT_REGISTER(dynamic_smem_size)
#undef KERNWRIGHT_REGISTER

}  // namespace kwr::cu::ptx

using __mbarrier_t = uint64_t;
using __mbarrier_token_t = uint64_t;

KERNWRIGHT_HOST_DEVICE uint32_t __mbarrier_maximum_count() { return (1 << 20) - 1; }
KERNWRIGHT_DEVICE void __mbarrier_init(uint64_t* at, uint32_t count) { kwptx::mbarrier_init(at, count); }
KERNWRIGHT_DEVICE void __mbarrier_inval(uint64_t* at) { kwptx::mbarrier_inval(at); }
KERNWRIGHT_DEVICE uint64_t __mbarrier_arrive(uint64_t* at) { return kwptx::mbarrier_arrive(at); }
KERNWRIGHT_DEVICE uint64_t __mbarrier_arrive_and_drop(uint64_t* at) {
  return kwptx::mbarrier_arrive_drop(at);
}
KERNWRIGHT_DEVICE bool __mbarrier_test_wait(uint64_t* at, uint64_t token) {
  return kwptx::mbarrier_test_wait(at, token);
}
KERNWRIGHT_DEVICE bool __mbarrier_test_wait_parity(uint64_t* at, bool parity) {
  return kwptx::mbarrier_test_wait_parity(at, parity);
}
KERNWRIGHT_DEVICE bool __mbarrier_try_wait(uint64_t* at, uint64_t token, uint32_t /*nanoseconds*/) {
  return __mbarrier_test_wait(at, token);
}
KERNWRIGHT_DEVICE bool __mbarrier_try_wait_parity(uint64_t* at, bool parity, uint32_t /*nanoseconds*/) {
  return __mbarrier_test_wait_parity(at, parity);
}
KERNWRIGHT_DEVICE void __pipeline_arrive_on(uint64_t* at) { kwptx::cp_async_mbarrier_arrive(at); }

#endif
