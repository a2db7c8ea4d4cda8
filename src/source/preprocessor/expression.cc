#include "source/preprocessor/expression.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

namespace kw::source {
namespace {

constexpr std::size_t kMostWords = 1000;  // Bounds the recursion.

// 0 for what is no binary operator.
int precedence(std::string_view op) {
  using Level = std::array<std::string_view, 4>;
  constexpr auto kLevels = std::to_array<Level>({{"||"},
                                                 {"&&"},
                                                 {"|"},
                                                 {"^"},
                                                 {"&"},
                                                 {"==", "!="},
                                                 {"<", ">", "<=", ">="},
                                                 {"<<", ">>"},
                                                 {"+", "-"},
                                                 {"*", "/", "%"}});
  const auto* const found =
      std::ranges::find_if(kLevels, [&](const Level& level) { return std::ranges::count(level, op) > 0; });
  return op.empty() || found == kLevels.end() ? 0 : static_cast<int>(found - kLevels.begin()) + 1;
}

Integer parse_number(std::string word) {
  std::erase(word, '\'');
  word.erase(word.find_last_not_of("uUlL") + 1);
  std::string_view digits = word;
  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0X") || digits.starts_with("0b")) {
    base = digits[1] == 'b' ? 2 : 16;
    digits.remove_prefix(2);
  }
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  return error == std::errc() && end == digits.data() + digits.size() ? Integer(value) : std::nullopt;
}

Integer apply_to_known(std::string_view op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  const auto unless = [&](bool overflowed) { return overflowed ? std::nullopt : Integer(result); };
  if (op == "+") return unless(__builtin_add_overflow(a, b, &result));
  if (op == "-") return unless(__builtin_sub_overflow(a, b, &result));
  if (op == "*") return unless(__builtin_mul_overflow(a, b, &result));
  if (op == "/" || op == "%") {
    if (b <= 0) return std::nullopt;
    return op == "/" ? a / b : a % b;
  }
  if (op == "<<" || op == ">>") {
    if (b < 0 || b > 62) return std::nullopt;
    return op == ">>" ? a >> b : apply_to_known("*", a, std::int64_t{1} << b);
  }
  if (op == "&") return a & b;
  if (op == "|") return a | b;
  if (op == "^") return a ^ b;
  if (op == "&&") return a != 0 && b != 0;
  if (op == "||") return a != 0 || b != 0;
  if (op == "!=") return a != b;
  return (op.starts_with('<') && a < b) || (op.starts_with('>') && a > b) || (op.ends_with('=') && a == b);
}

Integer apply(std::string_view op, Integer a, Integer b) {
  if (op == "||" && (a.value_or(0) != 0 || b.value_or(0) != 0)) return 1;
  if (op == "&&" && (a == 0 || b == 0)) return 0;
  return a && b ? apply_to_known(op, *a, *b) : std::nullopt;
}

}  // namespace

Integer IntegerExpression::evaluate() && {
  if (words_.size() > kMostWords) return std::nullopt;
  const Integer value = conditional();
  return next_ == words_.size() && !is_broken_ ? value : std::nullopt;
}

std::string_view IntegerExpression::peek(std::size_t ahead) const {
  return next_ + ahead < words_.size() ? words_[next_ + ahead] : std::string_view();
}

std::string_view IntegerExpression::take() {
  is_broken_ |= next_ == words_.size();
  return next_ < words_.size() ? words_[next_++] : std::string_view();
}

bool IntegerExpression::accept(std::string_view word) {
  const bool matches = peek() == word;
  next_ += matches ? 1 : 0;
  return matches;
}

Integer IntegerExpression::conditional() {
  const Integer condition = binary(1);
  if (!accept("?")) return condition;
  const Integer if_true = conditional();
  expect(":");
  const Integer if_false = conditional();
  if (!condition) return std::nullopt;
  return *condition != 0 ? if_true : if_false;
}

Integer IntegerExpression::binary(int lowest) {
  Integer left = operand();
  while (precedence(peek()) >= lowest) {
    const std::string_view op = take();
    left = apply(op, left, binary(precedence(op) + 1));
  }
  return left;
}

Integer IntegerExpression::operand() {
  if (accept("+")) return operand();
  if (accept("-")) return apply("-", 0, operand());
  if (accept("!")) return apply("==", operand(), 0);
  if (!accept("(")) return parse_number(std::string(take()));
  const Integer value = conditional();
  expect(")");
  return value;
}

}  // namespace kw::source
