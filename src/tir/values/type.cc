#include "tir/values/type.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace kw::tir::values {
namespace {

using Kind = Type::Kind;

struct NamedType {
  std::string_view name;
  Type type;
};

constexpr Type kHalf{Kind::real, 16, 10};
constexpr Type kBrainFloat{Kind::real, 16, 7};
constexpr Type kE4M3{Kind::real, 8, 3, false};
constexpr Type kE5M2{Kind::real, 8, 2};
constexpr Type kDouble{Kind::real, 64, 52};

// clang-format off
constexpr auto kNamedTypes = std::to_array<NamedType>({
    {"bool", kBool}, {"handle", kPointer}, {"float16", kHalf}, {"fp16", kHalf}, {"bfloat16", kBrainFloat},
    {"bf16", kBrainFloat}, {"float32", kFloat32}, {"fp32", kFloat32}, {"tf32", kFloat32}, {"tfloat32", kFloat32},
    {"float64", kDouble}, {"fp64", kDouble}, {"float8_e4m3", kE4M3}, {"float8_e4m3fn", kE4M3}, {"e4m3", kE4M3},
    {"float8_e5m2", kE5M2}, {"e5m2", kE5M2}, {"float4_e2m1fn", {Kind::real, 4, 1, false}},
});
// clang-format on

constexpr int kDoubleMantissa = 52;
constexpr int kDoubleBias = 1023;

// The layout of a floating-point type narrower than 32 bits.
struct SmallFloat {
  explicit SmallFloat(Type of)
      : type(of), sign(1U << (of.bits - 1)), bias((1 << (of.bits - of.mantissa - 2)) - 1) {}

  // Types with no infinity saturate, and the 8-bit one keeps its last code for NaN.
  std::uint64_t largest() const {
    return type.has_infinity ? sign - 1 - (1U << type.mantissa) : sign - (type.bits == 8 ? 2 : 1);
  }
  double smallest() const { return real_of(Bits{kDoubleBias + 1 - bias - type.mantissa} << kDoubleMantissa); }

  std::uint64_t encode(double number) const {
    if (std::isnan(number)) return sign - 1;
    const std::uint64_t negative = std::signbit(number) ? sign : 0;
    const std::uint64_t magnitude = bits_of(std::abs(number));
    const int dropped = kDoubleMantissa - type.mantissa;
    const std::uint64_t rebias = static_cast<std::uint64_t>(kDoubleBias - bias) << kDoubleMantissa;
    if (magnitude < rebias + (1ULL << kDoubleMantissa))
      return negative | static_cast<std::uint64_t>(std::nearbyint(std::abs(number) / smallest()));
    const std::uint64_t to_even = (1ULL << (dropped - 1)) - 1 + ((magnitude >> dropped) & 1);
    const std::uint64_t code = (magnitude - rebias + to_even) >> dropped;
    return negative | std::min(code, largest() + (type.has_infinity ? 1 : 0));
  }

  double decode(std::uint64_t stored) const {
    const std::uint64_t code = stored & (sign - 1);
    double number = std::numeric_limits<double>::quiet_NaN();
    if (code >> type.mantissa == 0) {
      number = static_cast<double>(code) * smallest();
    } else if (code <= largest()) {
      number = real_of(static_cast<Bits>(code << (kDoubleMantissa - type.mantissa)) +
                       (Bits{kDoubleBias - bias} << kDoubleMantissa));
    } else if (type.has_infinity && code == largest() + 1) {
      number = std::numeric_limits<double>::infinity();
    }
    return (stored & sign) != 0 ? -number : number;
  }

  Type type;
  std::uint64_t sign;
  int bias;
};

}  // namespace

std::optional<VectorType> type_named(std::string_view name) {
  constexpr int kMostLanes = 256;
  int lanes = 1;
  if (const auto x = name.rfind('x'); x != std::string_view::npos) {
    const std::int64_t count = parse_integer(name.substr(x + 1)).value_or(0);
    if (count < 1 || count > kMostLanes) return std::nullopt;
    lanes = static_cast<int>(count);
    name = name.substr(0, x);
  }
  if (const auto* found = std::ranges::find(kNamedTypes, name, &NamedType::name); found != kNamedTypes.end())
    return VectorType{found->type, lanes};
  const bool is_unsigned = name.starts_with("uint");
  if (!is_unsigned && !name.starts_with("int")) return std::nullopt;
  const std::int64_t bits = parse_integer(name.substr(is_unsigned ? 4 : 3)).value_or(0);
  if (bits < 1 || bits > 64 || !std::has_single_bit(static_cast<std::uint64_t>(bits))) return std::nullopt;
  return VectorType{{is_unsigned ? Kind::natural : Kind::integer, static_cast<std::uint8_t>(bits)}, lanes};
}

Bits fit(Bits value, Type type) {
  if (type.bits == 64) return value;
  const int spare = 64 - type.bits;
  if (type.kind == Kind::integer) return (value << spare) >> spare;
  if (type.kind == Kind::boolean) return value != 0 ? 1 : 0;
  if (!type.is_real()) return static_cast<Bits>(static_cast<std::uint64_t>(value << spare) >> spare);
  return type.bits == 32 ? bits_of(static_cast<float>(real_of(value))) : decode(encode(value, type), type);
}

double as_number(Bits value, Type type) {
  if (type.is_real()) return real_of(value);
  return type.kind == Kind::natural ? static_cast<double>(static_cast<std::uint64_t>(value))
                                    : static_cast<double>(value);
}

Bits from_number(double number, Type type) {
  if (type.is_real()) return fit(bits_of(number), type);
  if (type.kind == Kind::boolean) return number != 0 ? 1 : 0;
  constexpr double kLargest = 0x1.fffffffffffffp62;
  return std::isnan(number) ? 0 : fit(static_cast<Bits>(std::clamp(number, -kLargest, kLargest)), type);
}

Bits convert(Bits value, Type from, Type to) {
  if (from == to) return value;
  return from.is_real() || to.is_real() ? from_number(as_number(value, from), to) : fit(value, to);
}

std::uint64_t encode(Bits value, Type type) {
  if (type.bits == 64) return value;
  if (!type.is_real()) return value & ((1ULL << type.bits) - 1);
  if (type.bits == 32) return std::bit_cast<std::uint32_t>(static_cast<float>(real_of(value)));
  return SmallFloat(type).encode(real_of(value));
}

Bits decode(std::uint64_t stored, Type type) {
  if (!type.is_real() || type.bits == 64) return fit(static_cast<Bits>(stored), type);
  if (type.bits == 32) return bits_of(std::bit_cast<float>(static_cast<std::uint32_t>(stored)));
  return bits_of(SmallFloat(type).decode(stored));
}

}  // namespace kw::tir::values
