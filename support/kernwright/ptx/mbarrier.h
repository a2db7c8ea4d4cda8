// Barrier objects: eight bytes of shared memory at which threads arrive, and whose phase they poll.
//
// An arrival is one atomic addition to that word. The thread that leaves nothing pending starts the next
// phase. No other writes meanwhile, since PTX allows an arrival in a phase only once a wait has seen it
// begin.
#pragma once

#include "atomic.h"

namespace kwptx {
namespace detail::mbarrier {

// From the bottom: the arrivals that are pending, those that each phase expects, the phase, and the bytes
// that are pending. The last may be negative, and so lies where a borrow falls off the end.
constexpr uint64_t arrival = 1;
constexpr uint64_t member = arrival << 21;
constexpr uint64_t phase = member << 21;
constexpr uint64_t byte = phase << 1;

template <Mods M, class Address>
KERNWRIGHT_PTX uint64_t read(Address address) {
  return load_coherent<uint64_t, cta>(pointer<uint64_t, M>(address));
}

template <Mods M, class Address>
KERNWRIGHT_PTX void begin_phase(Address address, uint64_t members, bool is_odd) {
  store_coherent<cta>(pointer<uint64_t, M>(address), members * (arrival + member) + is_odd * phase);
}

// Returns the state before the change. It is read apart, and so is the same in lanes that arrive together.
template <Mods M, class Address>
KERNWRIGHT_PTX uint64_t change(Address address, uint64_t by) {
  const uint64_t before = read<M>(address);
  const uint64_t after = atom_add<uint64_t, M | cta | acq_rel>(address, by).at[0] + by;
  if (after % member == 0 && after < byte) {
    ordering_fence<cta | release>();
    begin_phase<M>(address, after % phase / member, (after & phase) == 0);
  }
#if defined(__HIP_DEVICE_COMPILE__)
  __builtin_amdgcn_wave_barrier();  // Or the last lane's store may move behind another lane's wait.
#endif
  return before;
}

}  // namespace detail::mbarrier

template <Mods M = none, class Address>
KERNWRIGHT_PTX void mbarrier_init(Address address, In<uint32_t> count) {
  detail::mbarrier::begin_phase<M>(address, count.value, false);
}

template <Mods M = none, class Address>
KERNWRIGHT_PTX void mbarrier_inval(Address /*address*/) {}

template <Mods M = none, class Address>
KERNWRIGHT_PTX void mbarrier_expect_tx(Address address, In<uint32_t> bytes) {
  detail::mbarrier::change<M>(address, bytes.value * detail::mbarrier::byte);
}

template <Mods M = none, class Address>
KERNWRIGHT_PTX void mbarrier_complete_tx(Address address, In<uint32_t> bytes) {
  detail::mbarrier::change<M>(address, -(bytes.value * detail::mbarrier::byte));
}

// A thread that drops out is not expected in later phases. Only `.noComplete` promises an exact state.
#define KERNWRIGHT_PTX_ARRIVAL(name, weight)                                                      \
  template <Mods M = none, class Address>                                                         \
  KERNWRIGHT_PTX Reg<uint64_t> name(Address address, In<uint32_t> count = 1) {                    \
    return detail::mbarrier::change<M>(address, -(count.value * (weight)));                       \
  }                                                                                               \
  template <Mods M = none, class Address>                                                         \
  KERNWRIGHT_PTX Reg<uint64_t> name##_expect_tx(Address address, In<uint32_t> bytes) {            \
    return detail::mbarrier::change<M>(address, bytes.value * detail::mbarrier::byte - (weight)); \
  }                                                                                               \
  template <Mods M = none, class Address>                                                         \
  KERNWRIGHT_PTX Reg<uint64_t> name##_noComplete(Address address, In<uint32_t> count) {           \
    return atom_add<uint64_t, M | cta | release>(address, -(count.value * (weight)));             \
  }
KERNWRIGHT_PTX_ARRIVAL(mbarrier_arrive, detail::mbarrier::arrival)
KERNWRIGHT_PTX_ARRIVAL(mbarrier_arrive_drop, detail::mbarrier::arrival + detail::mbarrier::member)
#undef KERNWRIGHT_PTX_ARRIVAL

KERNWRIGHT_PTX Reg<uint32_t> mbarrier_pending_count(In<uint64_t> state) {
  return state.value % detail::mbarrier::member;
}

// These also serve `try_wait`, which may give up at any time.
template <Mods M = none, class Address>
KERNWRIGHT_PTX Reg<bool> mbarrier_test_wait_parity(Address address, In<uint32_t> parity) {
  const bool is_odd = (detail::mbarrier::read<M>(address) & detail::mbarrier::phase) != 0;
  detail::ordering_fence<cta | acquire>();
  return is_odd != (parity.value % 2 != 0);
}

template <Mods M = none, class Address>
KERNWRIGHT_PTX Reg<bool> mbarrier_test_wait(Address address, In<uint64_t> state) {
  return mbarrier_test_wait_parity<M>(address, state.value / detail::mbarrier::phase);
}

// The thread's copies end here. Without `.noinc`, their arrival is one that the barrier did not expect.
template <Mods M = none, class Address>
KERNWRIGHT_PTX void cp_async_mbarrier_arrive(Address /*address*/) {
  cp_async_wait_all();
}

template <Mods M = none, class Address>
KERNWRIGHT_PTX void cp_async_mbarrier_arrive_noinc(Address address) {
  cp_async_wait_all();
  mbarrier_arrive<M>(address);
}

}  // namespace kwptx
