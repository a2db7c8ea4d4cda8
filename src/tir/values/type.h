// TIR's scalar types. Whatever its type, a value travels in 64 bits: an integer as itself, and a
// floating-point number as a double that has been rounded to its type.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace kw::tir::values {

using Bits = std::int64_t;

inline double real_of(Bits bits) { return std::bit_cast<double>(bits); }
inline Bits bits_of(double real) { return std::bit_cast<Bits>(real); }

struct Type {
  enum class Kind : std::uint8_t { integer, natural, boolean, real, pointer };

  Kind kind = Kind::integer;
  std::uint8_t bits = 32;  // in memory
  std::uint8_t mantissa = 0;
  bool has_infinity = true;

  bool is_real() const { return kind == Kind::real; }
  // The distance from 1 to the next number.
  double epsilon() const { return 1.0 / static_cast<double>(std::int64_t{1} << mantissa); }
  bool operator==(const Type&) const = default;
};

constexpr Type kBool{Type::Kind::boolean, 8};
constexpr Type kInt32{Type::Kind::integer, 32};
constexpr Type kInt64{Type::Kind::integer, 64};
constexpr Type kFloat32{Type::Kind::real, 32, 23};
constexpr Type kPointer{Type::Kind::pointer, 64};
constexpr Type unsigned_type(int bits) { return {Type::Kind::natural, static_cast<std::uint8_t>(bits)}; }

struct VectorType {
  Type element;
  int lanes = 1;
};

// "float16", "uint8x4", and PTX's "fp16" or "e4m3".
std::optional<VectorType> type_named(std::string_view name);

// Wraps an integer around, or rounds a real number to the nearest.
Bits fit(Bits value, Type type);
Bits convert(Bits value, Type from, Type to);
double as_number(Bits value, Type type);
Bits from_number(double number, Type type);

// To and from the bits in memory.
std::uint64_t encode(Bits value, Type type);
Bits decode(std::uint64_t stored, Type type);

}  // namespace kw::tir::values
