// Loads and stores with cache hints, and questions about address spaces.
//
// Most hints only tune speed. Two do more: __ldcg and __ldcv skip the nearest cache, and programs
// rely on that to see another block's writes. Those become relaxed atomic accesses.
#pragma once

#include "base.h"

#if defined(KERNWRIGHT_GPU_COMPILER) && !defined(KERNWRIGHT_TWIN)

namespace kwr {

// A T as the widest words that its alignment allows, up to `Limit` bytes each.
template <class T, size_t Limit>
struct Words {
  static constexpr size_t bytes = alignof(T) < Limit ? alignof(T) : Limit;
  using Quad = unsigned __attribute__((ext_vector_type(4)));
  using Plain = std::conditional_t<
      bytes == 16, Quad,
      std::conditional_t<
          bytes == 8, uint64_t,
          std::conditional_t<bytes == 4, uint32_t, std::conditional_t<bytes == 2, uint16_t, uint8_t>>>>;
  typedef Plain __attribute__((may_alias)) Word;
  static constexpr size_t count = sizeof(T) / bytes;

  Plain word[count];
};

template <class T>
KERNWRIGHT_DEVICE T load_streaming(const T* from) {
  using W = Words<T, 16>;
  W words;
  for (size_t i = 0; i < W::count; ++i) {
    words.word[i] = __builtin_nontemporal_load(reinterpret_cast<const typename W::Word*>(from) + i);
  }
  return bit_cast<T>(words);
}

template <class T>
KERNWRIGHT_DEVICE void store_streaming(T* to, const T& value) {
  using W = Words<T, 16>;
  const W words = bit_cast<W>(value);
  for (size_t i = 0; i < W::count; ++i) {
    __builtin_nontemporal_store(words.word[i], reinterpret_cast<typename W::Word*>(to) + i);
  }
}

template <int Scope, class T>
KERNWRIGHT_DEVICE T load_coherent(const T* from) {
  using W = Words<T, 8>;
  W words;
  for (size_t i = 0; i < W::count; ++i) {
    const auto* word = reinterpret_cast<const typename W::Word*>(from) + i;
    words.word[i] = __hip_atomic_load(word, __ATOMIC_RELAXED, Scope);
  }
  return bit_cast<T>(words);
}

template <int Scope, class T>
KERNWRIGHT_DEVICE void store_coherent(T* to, const T& value) {
  using W = Words<T, 8>;
  const W words = bit_cast<W>(value);
  for (size_t i = 0; i < W::count; ++i) {
    auto* word = reinterpret_cast<typename W::Word*>(to) + i;
    __hip_atomic_store(word, words.word[i], __ATOMIC_RELAXED, Scope);
  }
}

}  // namespace kwr

// clang-format off
template <class T> KERNWRIGHT_DEVICE T __ldg(const T* from) { return *from; }
template <class T> KERNWRIGHT_DEVICE T __ldca(const T* from) { return *from; }
template <class T> KERNWRIGHT_DEVICE T __ldcs(const T* from) { return kwr::load_streaming(from); }
template <class T> KERNWRIGHT_DEVICE T __ldlu(const T* from) { return kwr::load_streaming(from); }
// clang-format on

template <class T>
KERNWRIGHT_DEVICE T __ldcg(const T* from) {
  return kwr::load_coherent<__HIP_MEMORY_SCOPE_AGENT>(from);
}
template <class T>
KERNWRIGHT_DEVICE T __ldcv(const T* from) {
  return kwr::load_coherent<__HIP_MEMORY_SCOPE_SYSTEM>(from);
}

template <class T>
KERNWRIGHT_DEVICE void __stwb(T* to, kwr::same_as<T> value) {
  *to = value;
}
template <class T>
KERNWRIGHT_DEVICE void __stcs(T* to, kwr::same_as<T> value) {
  kwr::store_streaming(to, value);
}
template <class T>
KERNWRIGHT_DEVICE void __stcg(T* to, kwr::same_as<T> value) {
  kwr::store_coherent<__HIP_MEMORY_SCOPE_AGENT>(to, value);
}
template <class T>
KERNWRIGHT_DEVICE void __stwt(T* to, kwr::same_as<T> value) {
  kwr::store_coherent<__HIP_MEMORY_SCOPE_SYSTEM>(to, value);
}

KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE size_t __cvta_generic_to_shared(const void* pointer) {
  return kwr::shared_address(pointer);
}
KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE void* __cvta_shared_to_generic(size_t address) {
  return kwr::shared_pointer(static_cast<unsigned>(address));
}

// Addresses in the other spaces stay generic.
#define KERNWRIGHT_GENERIC_SPACE(space)                                                         \
  KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE size_t __cvta_generic_to_##space(const void* pointer) { \
    return reinterpret_cast<size_t>(pointer);                                                   \
  }                                                                                             \
  KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE void* __cvta_##space##_to_generic(size_t address) {     \
    return reinterpret_cast<void*>(address);                                                    \
  }
KERNWRIGHT_GENERIC_SPACE(global)
KERNWRIGHT_GENERIC_SPACE(constant)
KERNWRIGHT_GENERIC_SPACE(local)
#undef KERNWRIGHT_GENERIC_SPACE

KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE unsigned __isShared(const void* pointer) {
  return __builtin_amdgcn_is_shared((const __attribute__((address_space(0))) void*)pointer);
}
KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE unsigned __isLocal(const void* pointer) {
  return __builtin_amdgcn_is_private((const __attribute__((address_space(0))) void*)pointer);
}
KERNWRIGHT_FALLBACK KERNWRIGHT_DEVICE unsigned __isGlobal(const void* pointer) {
  return !__isShared(pointer) && !__isLocal(pointer);
}

#elif defined(KERNWRIGHT_TWIN)

// Lowered PTX takes addresses in these spaces to be generic.
#define __cvta_generic_to_constant(pointer) ((size_t)(pointer))
#define __cvta_generic_to_local(pointer) ((size_t)(pointer))
#define __cvta_constant_to_generic(address) ((void*)(address))
#define __cvta_local_to_generic(address) ((void*)(address))

#endif
