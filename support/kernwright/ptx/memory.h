// Addresses, loads, stores and cp.async.
//
// An address is a pointer or an integer. In the shared space it is 32 bits: the offset into LDS.
// Local and constant addresses stay generic, so converting to those spaces changes nothing.
#pragma once

#include "registers.h"
#include "seams.h"

namespace kwptx {

// [base + offset]
template <class Address>
KERNWRIGHT_PTX auto at(Address base, int64_t offset) {
  if constexpr (std::is_pointer_v<Address>) {
    return (const char*)base + offset;
  } else {
    return static_cast<decltype(+base)>(base + offset);
  }
}

namespace detail {

template <class T, Mods M, class Address>
KERNWRIGHT_PTX T* pointer(Address address) {
  if constexpr (has<M, shared>) {
    return kwr::shared_pointer<T>(read_as<uint32_t>(address));
#if !KERNWRIGHT_TWIN
  } else if constexpr (has<M, global> && std::is_pointer_v<Address>) {
    return (T*)(__attribute__((address_space(1))) char*)address;
  } else if constexpr (has<M, global>) {
    return (T*)(__attribute__((address_space(1))) char*)read_as<uintptr_t>(address);
#endif
  } else {
    return (T*)address;
  }
}

// Whether other threads take part in this access, so that it may not be cached, merged or hoisted.
template <Mods M>
constexpr bool is_coherent = has<M, volatile_ | relaxed | acq_rel>;

#if !KERNWRIGHT_TWIN
template <Mods M>
constexpr int scope = has<M, cta | shared>      ? __HIP_MEMORY_SCOPE_WORKGROUP
                      : has<M, sys | volatile_> ? __HIP_MEMORY_SCOPE_SYSTEM
                                                : __HIP_MEMORY_SCOPE_AGENT;

// The compiler lets a vector alias any type.
template <int Bytes>
using Words = uint32_t __attribute__((ext_vector_type(Bytes / 4)));
#endif

// The builtin takes only literals.
#define KERNWRIGHT_PTX_FENCE(scope_name)                                             \
  (has<M, sc>                 ? __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, scope_name) \
   : (M & acq_rel) == acquire ? __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, scope_name) \
   : (M & acq_rel) == release ? __builtin_amdgcn_fence(__ATOMIC_RELEASE, scope_name) \
                              : __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, scope_name))

// A fence of the order and the scope that M names.
template <Mods M>
KERNWRIGHT_PTX void ordering_fence() {
#if KERNWRIGHT_TWIN
  if (has<M, cta>) return __threadfence_block();
  has<M, sys> ? __threadfence_system() : __threadfence();
#else
  if (has<M, cta>) return KERNWRIGHT_PTX_FENCE("workgroup");
  has<M, sys> ? KERNWRIGHT_PTX_FENCE("") : KERNWRIGHT_PTX_FENCE("agent");
#endif
}

#undef KERNWRIGHT_PTX_FENCE

template <Mods M>
KERNWRIGHT_PTX void fence_if_release() {
  if (has<M, release>) ordering_fence<M & ~acquire>();
}

template <Mods M>
KERNWRIGHT_PTX void fence_if_acquire() {
  if (has<M, acquire>) ordering_fence<M & ~release>();
}

// PTX requires every access to be aligned to its whole size.
template <class T>
KERNWRIGHT_PTX T load_plain(const void* from) {
  T value;
  __builtin_memcpy(&value, __builtin_assume_aligned(from, sizeof(T)), sizeof(T));
  return value;
}

template <class T>
KERNWRIGHT_PTX void store_plain(void* to, T value) {
  __builtin_memcpy(__builtin_assume_aligned(to, sizeof(T)), &value, sizeof(T));
}

template <class T, Mods M>
KERNWRIGHT_PTX T load_coherent(void* from) {
#if KERNWRIGHT_TWIN
  using Piece = Word<(sizeof(T) < 8 ? sizeof(T) : 8)>;
  Reg<Piece, sizeof(T) / sizeof(Piece)> pieces;
  for (unsigned i = 0; i < sizeof(T) / sizeof(Piece); ++i) pieces.at[i] = ((volatile Piece*)from)[i];
  return same_bits<T>(pieces);
#else
  if constexpr (sizeof(T) <= 8) {
    return same_bits<T>(__hip_atomic_load((Bits<T>*)from, __ATOMIC_RELAXED, scope<M>));
  } else {
    return same_bits<T, Words<sizeof(T)>>(*(volatile Words<sizeof(T)>*)from);
  }
#endif
}

template <Mods M, class T>
KERNWRIGHT_PTX void store_coherent(void* to, T value) {
#if KERNWRIGHT_TWIN
  using Piece = Word<(sizeof(T) < 8 ? sizeof(T) : 8)>;
  const auto pieces = same_bits<Reg<Piece, sizeof(T) / sizeof(Piece)>>(value);
  for (unsigned i = 0; i < sizeof(T) / sizeof(Piece); ++i) ((volatile Piece*)to)[i] = pieces.at[i];
#else
  if constexpr (sizeof(T) <= 8) {
    __hip_atomic_store((Bits<T>*)to, bits_of(value), __ATOMIC_RELAXED, scope<M>);
  } else {
    *(volatile Words<sizeof(T)>*)to = same_bits<Words<sizeof(T)>>(value);
  }
#endif
}

}  // namespace detail

// .cg counts as coherent, because code that polls a flag relies on its skipping the first cache.
template <class T, Mods M = none, class Address>
KERNWRIGHT_PTX Vector<T, M> ld(Address address) {
  using Value = Vector<T, M>;
  void* from = detail::pointer<char, M>(address);
  if constexpr (detail::is_coherent<M> || has<M, cg>) {
    const Value value = detail::load_coherent<Value, M>(from);
    if (has<M, volatile_>) clobber_memory();
    detail::fence_if_acquire<M>();
    return value;
#if !KERNWRIGHT_TWIN
  } else if constexpr (has<M, cs> && sizeof(Value) >= 4) {
    return detail::same_bits<Value>(__builtin_nontemporal_load((detail::Words<sizeof(Value)>*)from));
#endif
  } else {
    return detail::load_plain<Value>(from);
  }
}

template <class T, Mods M = none, class Address>
KERNWRIGHT_PTX void st(Address address, Vector<T, M> value) {
  void* to = detail::pointer<char, M>(address);
  if constexpr (detail::is_coherent<M> || (has<M, cg> && sizeof value <= 8)) {
    detail::fence_if_release<M>();
    detail::store_coherent<M>(to, value);
    if (has<M, volatile_>) clobber_memory();
#if !KERNWRIGHT_TWIN
  } else if constexpr (has<M, cs> && sizeof value >= 4) {
    using Words = detail::Words<sizeof value>;
    __builtin_nontemporal_store(detail::same_bits<Words>(value), (Words*)to);
#endif
  } else {
    detail::store_plain(to, value);
  }
}

// From an address in a state space to a generic one.
template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> cvta(In<T> address) {
  if (!has<M, shared>) return address.value;
  return kwr::shared_pointer(static_cast<uint32_t>(address.value));
}

template <class T, Mods M = none>
KERNWRIGHT_PTX Reg<T> cvta_to(In<T> address) {
  if (!has<M, shared>) return address.value;
  return kwr::shared_address(detail::read_as<const void*>(address.value));
}

template <Mods M>
KERNWRIGHT_PTX Reg<bool> isspacep(In<const void*> address) {
#if KERNWRIGHT_TWIN
  return has<M, shared> ? __isShared(address) : __isGlobal(address);
#elif defined(__HIP_DEVICE_COMPILE__)
  const bool is_shared = __builtin_amdgcn_is_shared(address.value);
  return has<M, shared> ? is_shared : !is_shared && !__builtin_amdgcn_is_private(address.value);
#else
  return address.value == nullptr;  // Never runs: the host pass only parses device code.
#endif
}

// Hints to the caches. AMD has no such instructions, and a program cannot tell that they are gone.
template <class... Operands>
KERNWRIGHT_PTX void cache_hint(Operands...) {}

template <class... Operands>
KERNWRIGHT_PTX Reg<uint64_t> createpolicy(Operands...) {
  return 0;
}

namespace detail {

template <int Bytes>
KERNWRIGHT_PTX void copy_and_fill(uint32_t to, const char* from, uint32_t source_bytes) {
#if KERNWRIGHT_TWIN
  using Chunk = Word<Bytes>;
#else
  using Chunk = Words<Bytes>;
#endif
  Chunk chunk{};
  if (source_bytes >= Bytes) {
    chunk = *reinterpret_cast<const Chunk*>(from);
  } else {
    // From the last byte down, each shifts the others up: an index would put the chunk into scratch memory.
    Word<Bytes> bytes = 0;
#pragma unroll 1
    for (uint32_t i = source_bytes; i > 0; --i) bytes = bytes << 8 | static_cast<uint8_t>(from[i - 1]);
    chunk = same_bits<Chunk>(bytes);
  }
#if defined(__HIP_DEVICE_COMPILE__)
  seam::store_copy(to, chunk);
#else
  store_plain(kwr::shared_pointer(to), chunk);
#endif
}

}  // namespace detail

// The copy is made at once, which is one of the schedules that cp.async allows. Of its `bytes`, the
// first `source_bytes` come from global memory and the rest are zero.
template <class To, class From, class Size = uint32_t>
KERNWRIGHT_PTX void cp_async(To to, From from, int bytes, Size source_bytes = 16) {
  // A predicate in the last place means "ignore the source".
  const uint32_t count = std::is_same_v<Size, bool> ? (source_bytes ? 0 : 16) : +source_bytes;
  const auto destination = detail::read_as<uint32_t>(to);
  const char* source = detail::pointer<const char, global>(from);
  if (bytes == 4) detail::copy_and_fill<4>(destination, source, count);
  if (bytes == 8) detail::copy_and_fill<8>(destination, source, count);
  if (bytes == 16) detail::copy_and_fill<16>(destination, source, count);
}

KERNWRIGHT_PTX void cp_async_commit_group() {}
KERNWRIGHT_PTX void cp_async_wait_group(int /*groups_left_pending*/) { seam::wait_for_copies(); }
KERNWRIGHT_PTX void cp_async_wait_all() { seam::wait_for_copies(); }

}  // namespace kwptx
