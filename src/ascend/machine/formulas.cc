#include "ascend/machine/formulas.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kw::ascend {
namespace {

constexpr std::int64_t kMaxCost = 256;
constexpr double kLargestExact = 0x1p53;

// In the order of AscendC::RoundMode.
enum Rounding : std::uint8_t { kNone, kToEven, kDown, kUp, kAwayFromZero, kTowardsZero };

int bits_in(int type) { return type & 0xFF; }
bool is_real(int type) { return (type & kw_::kReal) != 0; }
bool is_unsigned(int type) { return (type & kw_::kUnsigned) != 0; }

// A double holds every index exactly, and a float's sum, product or quotient rounds right through one.
double number_in(std::int64_t bits, int type) {
  if (is_real(type)) return std::bit_cast<float>(static_cast<std::int32_t>(bits));
  const int spare = 64 - bits_in(type);
  const std::uint64_t high = static_cast<std::uint64_t>(bits) << spare;
  return is_unsigned(type) ? static_cast<double>(high >> spare)
                           : static_cast<double>(static_cast<std::int64_t>(high) >> spare);
}

// Null where the hardware would wrap or saturate.
std::optional<std::int64_t> bits_for(double number, int type) {
  const double limit =
      is_real(type) ? kLargestExact : std::ldexp(1, bits_in(type) - (is_unsigned(type) ? 0 : 1));
  const bool fits = std::abs(number) < std::min(limit, kLargestExact) && (number >= 0 || !is_unsigned(type));
  if (!fits) return std::nullopt;
  if (is_real(type)) return std::bit_cast<std::int32_t>(static_cast<float>(number));
  return static_cast<std::int64_t>(number);
}

double converted(const Formula& formula, double number) {
  const auto rounding = static_cast<int>(formula.scalar);
  if (!is_real(formula.source_type))
    return std::abs(number) <= 0x1p24 || !is_real(formula.type) ? number : NAN;
  switch (rounding) {
    case kNone:
      return is_real(formula.type) ? number : NAN;
    case kToEven:
      return std::nearbyint(number);
    case kDown:
      return std::floor(number);
    case kUp:
      return std::ceil(number);
    case kAwayFromZero:
      return std::round(number);
    case kTowardsZero:
      return std::trunc(number);
    default:
      return NAN;
  }
}

double apply(const Formula& formula, double a, double b, std::int64_t index) {
  switch (formula.rule) {
    case kw_::kSame:
      return a;
    case kw_::kProgression:
      return a + formula.step * static_cast<double>(index);
    case kw_::kConversion:
      return converted(formula, a);
    case kw_::kSum:
      return a + b;
    case kw_::kDifference:
      return a - b;
    case kw_::kProduct:
      return a * b;
    case kw_::kQuotient:
      return a / b;
    case kw_::kGreater:
      return std::max(a, b);
    case kw_::kLesser:
      return std::min(a, b);
    case kw_::kMagnitude:
      return std::abs(a);
    case kw_::kFloor:
      return std::floor(a);
    case kw_::kCeiling:
      return std::ceil(a);
    case kw_::kNoRule:
      break;
  }
  return NAN;
}

}  // namespace

std::optional<Value> Formulas::add(Formula formula) {
  for (const Formula::Source& source : formula.sources) {
    std::int64_t dearest = 0;
    for (const Value& held : source.contents.values())
      if (held.kind == Value::Kind::formula) dearest = std::max(dearest, cost_of(held));
    formula.cost += dearest;
  }
  if (formula.cost > kMaxCost) return std::nullopt;
  all_.push_back(std::move(formula));
  return Value{.kind = Value::Kind::formula, .buffer = static_cast<BufferId>(all_.size() - 1)};
}

std::optional<std::int64_t> Formulas::bits_of(const Value& held, int bits, const ReadTensor& read) const {
  if (held.kind != Value::Kind::formula) {
    const Value number =
        held.is_view()
            ? read(Value::view(held.buffer, held.scalar, {.bits = static_cast<std::uint16_t>(bits)}))
            : held;
    return number.is_known_integer() ? std::optional(number.scalar.constant) : std::nullopt;
  }
  const Formula& formula = all_[held.buffer];
  if (bits != bits_in(formula.type) || held.scalar.constant % (bits / 8) != 0) return std::nullopt;
  const std::int64_t index = held.scalar.constant / (bits / 8);
  const int bytes = bits_in(formula.source_type) / 8;
  const double scalar =
      is_real(formula.type) ? static_cast<float>(formula.scalar) : std::trunc(formula.scalar);
  std::array operands{scalar, scalar};
  // Each source is read even if another is not known, so that every tensor that steers is found at once.
  for (std::size_t i = 0; i < formula.sources.size(); ++i) {
    const Formula::Source& source = formula.sources[i];
    const auto found = source.contents.find(source.space, source.address + index * bytes, bytes);
    const auto known = found ? bits_of(*found, 8 * bytes, read) : std::nullopt;
    operands.at(i) = known ? number_in(*known, formula.source_type) : NAN;
  }
  if (std::isnan(operands[0]) || std::isnan(operands[1])) return std::nullopt;
  return bits_for(apply(formula, operands[0], operands[1], index), formula.type);
}

}  // namespace kw::ascend
