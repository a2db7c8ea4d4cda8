// atom and red. `red` is an `atom` whose result is dropped, and the compiler then asks for none.
// The default is a relaxed operation at the scope of the GPU. Vectors are atomic element by element.
#pragma once

#include "floating.h"
#include "integer.h"
#include "memory.h"

namespace kwptx {
namespace detail {

// Returns what was there.
template <Mods M, class U>
KERNWRIGHT_PTX U compare_and_swap(U* cell, U expected, U desired) {
#if KERNWRIGHT_TWIN
  using Native = std::conditional_t<sizeof(U) == 8, unsigned long long, U>;
  return atomicCAS((Native*)cell, Native{expected}, Native{desired});
#else
  __hip_atomic_compare_exchange_strong(cell, &expected, desired, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       scope<M>);
  return expected;
#endif
}

// Any atomic update, for where the hardware has no instruction.
template <Mods M, class T, class Change>
KERNWRIGHT_PTX T update(T* cell, Change change) {
  Bits<T> seen = load_coherent<Bits<T>, M>(cell);
  Bits<T> expected;
  do {
    expected = seen;
    const T changed = read_as<T>(change(same_bits<T>(expected)));
    seen = compare_and_swap<M>((Bits<T>*)cell, expected, bits_of(changed));
  } while (seen != expected);
  return same_bits<T>(seen);
}

template <class T, Mods M, class Address, class Operation>
KERNWRIGHT_PTX Vector<T, M> atomically(Address address, Vector<T, M> operands, Operation operation) {
  fence_if_release<M>();
  Vector<T, M> old;
  for (int i = 0; i < vector_size<M>; ++i) old.at[i] = operation(pointer<T, M>(address) + i, operands.at[i]);
  fence_if_acquire<M>();
  return old;
}

}  // namespace detail

// Defines an operation by the value that it leaves, given the `old` one and the operand `b`.
#define KERNWRIGHT_PTX_ATOM_BY_SWAP(name, new_value)                                     \
  template <class T, Mods M = none, class Address>                                       \
  KERNWRIGHT_PTX auto name(Address address, Vector<T, M> operands) {                     \
    return detail::atomically<T, M>(address, operands, [](T* cell, T b) {                \
      return detail::update<M>(cell, [b]([[maybe_unused]] T old) { return new_value; }); \
    });                                                                                  \
  }

// The same, with AMD's own atomic for the types that C++ has.
#if KERNWRIGHT_TWIN
#define KERNWRIGHT_PTX_ATOM(name, builtin, new_value) KERNWRIGHT_PTX_ATOM_BY_SWAP(name, new_value)
#else
#define KERNWRIGHT_PTX_ATOM(name, builtin, new_value)                                      \
  template <class T, Mods M = none, class Address>                                         \
  KERNWRIGHT_PTX auto name(Address address, Vector<T, M> operands) {                       \
    return detail::atomically<T, M>(address, operands, [](T* cell, T b) {                  \
      if constexpr (std::is_arithmetic_v<T>) {                                             \
        return builtin(cell, b, __ATOMIC_RELAXED, detail::scope<M>);                       \
      } else {                                                                             \
        return detail::update<M>(cell, [b]([[maybe_unused]] T old) { return new_value; }); \
      }                                                                                    \
    });                                                                                    \
  }
#endif

// These builtins take the scope as a literal. The widest is always right.
#define KERNWRIGHT_PTX_INC(cell, b, order, scope) __builtin_amdgcn_atomic_inc32(cell, b, order, "")
#define KERNWRIGHT_PTX_DEC(cell, b, order, scope) __builtin_amdgcn_atomic_dec32(cell, b, order, "")

KERNWRIGHT_PTX_ATOM(atom_add, __hip_atomic_fetch_add, add<T>(old, b).at[0])
KERNWRIGHT_PTX_ATOM(atom_min, __hip_atomic_fetch_min, min<T>(old, b).at[0])
KERNWRIGHT_PTX_ATOM(atom_max, __hip_atomic_fetch_max, max<T>(old, b).at[0])
KERNWRIGHT_PTX_ATOM(atom_and, __hip_atomic_fetch_and, (old & b))
KERNWRIGHT_PTX_ATOM(atom_or, __hip_atomic_fetch_or, old | b)
KERNWRIGHT_PTX_ATOM(atom_xor, __hip_atomic_fetch_xor, old ^ b)
KERNWRIGHT_PTX_ATOM(atom_exch, __hip_atomic_exchange, b)
KERNWRIGHT_PTX_ATOM(atom_inc, KERNWRIGHT_PTX_INC, old >= b ? 0 : old + 1)
KERNWRIGHT_PTX_ATOM(atom_dec, KERNWRIGHT_PTX_DEC, old == 0 || old > b ? b : old - 1)
#undef KERNWRIGHT_PTX_INC
#undef KERNWRIGHT_PTX_DEC
#undef KERNWRIGHT_PTX_ATOM
#undef KERNWRIGHT_PTX_ATOM_BY_SWAP

template <class T, Mods M = none, class Address>
KERNWRIGHT_PTX Reg<T> atom_cas(Address address, In<T> expected, In<T> desired) {
  return detail::atomically<T, M>(address, desired.value, [&](T* cell, T b) {
    return detail::compare_and_swap<M>(cell, expected.value, b);
  });
}

}  // namespace kwptx
