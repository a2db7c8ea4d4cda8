// C's integer arithmetic, where some operands are unknown.
//
// An unknown operand makes the result unknown unless the other settles it, as in `0 && x`. So does a result
// that overflows, or a division by zero. The answer is right or absent.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace kw::source {

using Integer = std::optional<std::int64_t>;

class IntegerExpression {
 public:
  explicit IntegerExpression(std::vector<std::string_view> words) : words_(std::move(words)) {}
  IntegerExpression(const IntegerExpression&) = delete;
  IntegerExpression& operator=(const IntegerExpression&) = delete;
  virtual ~IntegerExpression() = default;

  Integer evaluate() &&;

 protected:
  // Reads a number, a sign or a bracket. Override it to give names a meaning.
  virtual Integer operand();
  Integer conditional();

  [[nodiscard]] std::string_view peek(std::size_t ahead = 0) const;
  std::string_view take();
  bool accept(std::string_view word);
  // Without the word, the whole expression has no value.
  void expect(std::string_view word) { is_broken_ |= !accept(word); }

 private:
  Integer binary(int lowest);

  std::vector<std::string_view> words_;
  std::size_t next_ = 0;
  bool is_broken_ = false;
};

}  // namespace kw::source
