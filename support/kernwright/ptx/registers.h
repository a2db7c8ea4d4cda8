// How C++ values become PTX operands, and back.
//
// A PTX register is only bits: `mov.b32` may be handed a float, and `add.u64` a pointer. So a source
// is an In<T>, which takes any scalar and reads its bits as T, and a result is a Reg<T>, which can be
// assigned to any scalar in the same way.
#pragma once

#include <stdint.h>
#include <string.h>

#include <type_traits>

#include "modifiers.h"

#if defined(__HIPCC__) || defined(__HIP__) || defined(__CUDACC__)
#include "../base.h"
#include "../packed.h"
#define KERNWRIGHT_PTX_GPU 1
#define KERNWRIGHT_PTX KERNWRIGHT_DEVICE
#define KERNWRIGHT_PTX_ANYWHERE KERNWRIGHT_HOST_DEVICE
#else
#define KERNWRIGHT_PTX_GPU 0
#define KERNWRIGHT_PTX inline
#define KERNWRIGHT_PTX_ANYWHERE inline
#endif

namespace kwptx {

// PTX's .u32 and .b32 are uint32_t, .f32 is float, and so on. These are the types that C++ lacks.
// clang-format off
struct f16  { uint16_t bits; };
struct bf16 { uint16_t bits; };
struct tf32 { uint32_t bits; };
struct e4m3 { uint8_t bits; };
struct e5m2 { uint8_t bits; };
// clang-format on
__extension__ using b128 = unsigned __int128;

// Two values in one register.
template <class T>
struct Pair {
  T low, high;
};
using f16x2 = Pair<f16>;
using bf16x2 = Pair<bf16>;
using e4m3x2 = Pair<e4m3>;
using e5m2x2 = Pair<e5m2>;
using u16x2 = Pair<uint16_t>;
using s16x2 = Pair<int16_t>;

// Integers narrower than a byte. They only ever occur packed.
template <int Width, bool Signed>
struct Field {};
using b1 = Field<1, false>;
using u2 = Field<2, false>;
using s2 = Field<2, true>;
using u4 = Field<4, false>;
using s4 = Field<4, true>;

// The destination `_`.
struct Sink {};

namespace detail {

// clang-format off
template <int Bytes> struct WordOf;
template <> struct WordOf<1>  { using type = uint8_t; };
template <> struct WordOf<2>  { using type = uint16_t; };
template <> struct WordOf<4>  { using type = uint32_t; };
template <> struct WordOf<8>  { using type = uint64_t; };
template <> struct WordOf<16> { using type = b128; };
template <int Bytes> using Word = typename WordOf<Bytes>::type;
template <class T> using Bits = Word<sizeof(T)>;

template <class T> struct LaneOf          { using type = T; };
template <class T> struct LaneOf<Pair<T>> { using type = T; };
template <class T> using Lane = typename LaneOf<T>::type;
template <class T> constexpr bool is_pair = !std::is_same_v<T, Lane<T>>;

template <class T> constexpr int width = sizeof(T) * 8;
template <int W, bool S> constexpr int width<Field<W, S>> = W;
template <class T> constexpr bool is_signed = std::is_signed_v<T>;
template <int W, bool S> constexpr bool is_signed<Field<W, S>> = S;
// clang-format on

template <class T, class... Candidates>
constexpr bool is_any_of = (std::is_same_v<T, Candidates> || ...);
template <class T>
constexpr bool is_whole = std::is_integral_v<T> || std::is_enum_v<T> || is_any_of<T, b128, __int128_t>;
template <class T>
constexpr bool is_float = is_any_of<Lane<T>, float, double, f16, bf16, tf32, e4m3, e5m2>;

template <class To, class From>
KERNWRIGHT_PTX To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// Moves a value to a register of another type. Integers are cut or extended; all else keeps its bits.
template <class To, class From>
KERNWRIGHT_PTX To read_as(From from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (std::is_same_v<To, Sink>) {
    return {};
  } else if constexpr (std::is_class_v<From> && !is_float<From> && !is_pair<From>) {
    return read_as<To>(+from);  // An object that stands for a number, as threadIdx.x may be.
  } else if constexpr (std::is_pointer_v<From>) {
    return read_as<To>(reinterpret_cast<uintptr_t>(from));
  } else if constexpr (std::is_pointer_v<To>) {
    return reinterpret_cast<To>(read_as<uintptr_t>(from));
  } else if constexpr (is_whole<From> && is_whole<To>) {
    return static_cast<To>(from);
  } else if constexpr (is_whole<From>) {
    return same_bits<To>(static_cast<Bits<To>>(from));
  } else if constexpr (std::is_same_v<From, double> && sizeof(To) == 4) {
    return read_as<To>(static_cast<float>(from));  // A decimal literal takes the operand's size.
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, double>) {
    return from;
  } else {
    return read_as<To>(same_bits<Bits<From>>(from));
  }
}

template <class T>
KERNWRIGHT_PTX Bits<T> bits_of(T value) {
  return same_bits<Bits<T>>(value);
}

// Applies `operation` to the operands, or to their low and their high halves if they are pairs.
template <class Operation, class T, class... Rest>
KERNWRIGHT_PTX T each_lane(Operation operation, T first, Rest... rest) {
  if constexpr (is_pair<T>) {
    return {operation(first.low, rest.low...), operation(first.high, rest.high...)};
  } else {
    return operation(first, rest...);
  }
}

// clang passes a struct of one bool as a single bit, by way of memory that it then cannot optimise away.
template <class T>
struct Padded {};
template <>
struct Padded<bool> {
  bool padding = false;
};

}  // namespace detail

// A source operand.
template <class T>
struct In : detail::Padded<T> {
  template <class From>
  KERNWRIGHT_PTX In(From from) : value(detail::read_as<T>(from)) {}
  KERNWRIGHT_PTX operator T() const { return value; }

  T value;
};

// A result, or a vector operand {a, b, ...}. Assigning it to a scalar takes its first register.
template <class T, int N = 1>
struct Reg : detail::Padded<T> {
  Reg() = default;
  template <class... From, class = std::enable_if_t<sizeof...(From) == N>>
  KERNWRIGHT_PTX Reg(From... from) : at{detail::read_as<T>(from)...} {}

  template <class To, class = std::enable_if_t<std::is_scalar_v<To> || detail::is_whole<To>>>
  KERNWRIGHT_PTX operator To() const {
    return detail::read_as<To>(at[0]);
  }

  T at[N];
};

// As many registers as the modifiers say. A parameter of this type has no say in deducing them.
template <class T, Mods M>
using Vector = std::enable_if_t<true, Reg<T, vector_size<M>>>;

// The results of the instructions that exist for both integers and floats, under one name.
template <class T>
using IntegerReg = std::enable_if_t<!detail::is_float<T>, Reg<T>>;
template <class T>
using FloatReg = std::enable_if_t<detail::is_float<T>, Reg<T>>;

// Several destinations: `tie(a, b) = instruction(...)`.
template <class... To>
struct Tie {
  template <class T>
  KERNWRIGHT_PTX void operator=(const Reg<T, sizeof...(To)>& from) const {
    int i = 0;
    ((assign(static_cast<To*>(to[i]), from.at[i]), ++i), ...);
  }

  template <class Destination, class T>
  static KERNWRIGHT_PTX void assign(Destination* destination, T value) {
    *destination = detail::read_as<std::remove_cv_t<Destination>>(value);
  }

  void* to[sizeof...(To)];
};

template <class... To>
KERNWRIGHT_PTX Tie<std::remove_reference_t<To>...> tie(To&&... to) {
  return {{const_cast<void*>(static_cast<const volatile void*>(&to))...}};
}

// nvcc writes an "n" operand into the PTX as a signed number.
template <class T>
KERNWRIGHT_PTX int64_t immediate(T value) {
  return static_cast<std::make_signed_t<detail::Bits<T>>>(value);
}

// The literals 0f3F800000 and 0d3FF0000000000000.
KERNWRIGHT_PTX float f32_bits(uint32_t bits) { return detail::same_bits<float>(bits); }
KERNWRIGHT_PTX double f64_bits(uint64_t bits) { return detail::same_bits<double>(bits); }

// An empty asm statement hides a value from the optimiser. These do so in each target's own terms.
template <class T>
KERNWRIGHT_PTX_ANYWHERE void keep(T& value) {
#if defined(__HIP_DEVICE_COMPILE__)
  __asm__ __volatile__("" : "+v"(value));
#elif defined(__CUDA_ARCH__)
  value = *static_cast<volatile T*>(&value);
#else
  __asm__ __volatile__("" : "+m"(value));
#endif
}

template <class T>
KERNWRIGHT_PTX_ANYWHERE void use(T value) {
  keep(value);
}

// The "memory" clobber: the compiler moves no access across it.
KERNWRIGHT_PTX_ANYWHERE void clobber_memory() { __asm__("" : : : "memory"); }

// Where a macro builds its PTX from strings, the port has one branch for each text that it saw.
template <class... Rest>
KERNWRIGHT_PTX_ANYWHERE constexpr bool is_one_of(const char* text, const char* first, Rest... rest) {
  int i = 0;
  while (text[i] != 0 && text[i] == first[i]) ++i;
  return text[i] == first[i] || (is_one_of(text, rest) || ...);
}

}  // namespace kwptx
