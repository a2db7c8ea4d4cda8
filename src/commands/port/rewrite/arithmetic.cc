#include "commands/port/rewrite/arithmetic.h"

#include <algorithm>
#include <array>
#include <utility>

#include "source/preprocessor/expression.h"

namespace kw::port {
namespace {

using Value = source::Integer;
using Entry = std::pair<std::string_view, int>;

constexpr auto kIntegerSizes = std::to_array<Entry>({
    {"bool", 1},    {"char", 1},     {"uchar", 1},    {"int8_t", 1}, {"uint8_t", 1},  {"short", 2},
    {"ushort", 2},  {"int16_t", 2},  {"uint16_t", 2}, {"int", 4},    {"uint", 4},     {"unsigned", 4},
    {"int32_t", 4}, {"uint32_t", 4}, {"long", 8},     {"ulong", 8},  {"longlong", 8}, {"ulonglong", 8},
    {"size_t", 8},  {"int64_t", 8},  {"uint64_t", 8},
});

constexpr auto kFloatSizes = std::to_array<Entry>({
    {"half", 2},
    {"__half", 2},
    {"nv_bfloat16", 2},
    {"__nv_bfloat16", 2},
    {"__hip_bfloat16", 2},
    {"float", 4},
    {"double", 8},
});

int look_up(std::span<const Entry> table, std::string_view key) {
  const auto found = std::ranges::find(table, key, &Entry::first);
  return found == table.end() ? 0 : found->second;
}

class Calculator final : public source::IntegerExpression {
 public:
  using IntegerExpression::IntegerExpression;

 private:
  Value operand() override {
    if (accept("min")) return extremum(false);
    if (accept("max")) return extremum(true);
    if (accept("sizeof")) return type_between("(", ")");
    Value size;
    if (peek() == "static_cast" && is_integer_type(peek(2))) {
      take();
      size = type_between("<", ">");
    } else if (peek() == "(" && is_integer_type(peek(1))) {
      size = type_between("(", ")");
    } else if (is_integer_type(peek())) {
      size = type();
    } else {
      return IntegerExpression::operand();
    }
    // A cast to 32 bits or more keeps every value that a launch could have.
    const Value value = operand();
    return size >= 4 ? value : std::nullopt;
  }

  // The size of the type that stands next, which it skips.
  Value type() {
    Value size;
    while (size_of_type(peek())) size = size_of_type(take());
    return size;
  }

  Value type_between(std::string_view open, std::string_view close) {
    expect(open);
    const Value size = type();
    expect(close);
    return size;
  }

  Value extremum(bool largest) {
    expect("(");
    const Value a = conditional();
    expect(",");
    const Value b = conditional();
    expect(")");
    if (!a || !b) return std::nullopt;
    return largest ? std::max(*a, *b) : std::min(*a, *b);
  }
};

}  // namespace

bool is_integer_type(std::string_view word) { return look_up(kIntegerSizes, word) != 0; }

Value size_of_type(std::string_view name) {
  const auto scalar = [](std::string_view type) {
    return look_up(kIntegerSizes, type) + look_up(kFloatSizes, type);
  };
  if (const int size = scalar(name); size != 0) return size;
  if (name.empty() || name.back() < '1' || name.back() > '4') return std::nullopt;
  const int size = scalar(name.substr(0, name.size() - 1)) * (name.back() - '0');
  return size != 0 ? Value(size) : std::nullopt;
}

Value calculate(std::span<const std::string> words) {
  return Calculator(std::vector<std::string_view>(words.begin(), words.end())).evaluate();
}

}  // namespace kw::port
