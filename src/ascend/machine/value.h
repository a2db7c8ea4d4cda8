// What an expression evaluates to.
#pragma once

#include <bit>

#include "ascend/machine/terms.h"
#include "ascend/machine/trace.h"

namespace kw::ascend {

struct Value {
  enum class Kind : std::uint8_t {
    nothing,  // or something that is not followed
    integer,
    real,     // if it is known, the constant holds the bits of a double
    word,     // `node` is the word
    list,     // `node` holds the items, not yet evaluated
    view,     // of `buffer`; the scalar is an address in its space
    formula,  // only in Contents: `buffer` numbers it, and the scalar counts bytes into its result
  };

  Kind kind = Kind::nothing;
  bool holds_floats = false;
  std::uint16_t bits = 0;  // of a view's elements
  BufferId buffer = 0;
  Scalar scalar;
  const Node* node = nullptr;  // for a view: the declaration of its tile, or of its shape in TIR

  // A view's own extent in elements, where the dialect has one: `rows` is 0 where it has not.
  std::int32_t rows = 0;
  std::int32_t columns = 0;
  std::int32_t pitch = 0;
  std::int32_t bytes = 0;  // that a tile or an arena is declared to take

  bool is_uint64 = false;  // an integer whose negative constants stand for those from 2^63 up

  static Value of(Scalar scalar) { return {.kind = Kind::integer, .scalar = scalar}; }
  static Value of(std::int64_t number) { return of(Scalar{number}); }
  static Value real(double number) {
    return {.kind = Kind::real, .scalar = {std::bit_cast<std::int64_t>(number)}};
  }
  static Value view(BufferId buffer, Scalar address, const Type& element) {
    return {.kind = Kind::view,
            .holds_floats = element.is_float,
            .bits = element.bits,
            .buffer = buffer,
            .scalar = address};
  }

  bool is_view() const { return kind == Kind::view; }
  bool is_known_integer() const { return kind == Kind::integer && scalar.is_known(); }
  std::string_view word() const {
    return kind == Kind::word ? std::string_view(node->text) : std::string_view();
  }
};

// A count or a size, of which perhaps only an upper limit is known.
struct Amount {
  // Implicit, so that amounts and plain numbers mix in one formula.
  Amount(std::int64_t most, bool is_exact = true) : most(limited(most)), is_exact(is_exact) {}

  std::int64_t most;
  bool is_exact;

  bool is(std::int64_t number) const { return is_exact && most == number; }
  Amount operator*(Amount other) const {
    return {limited_product(most, other.most), is_exact && other.is_exact};
  }
  Amount operator+(Amount other) const { return {most + other.most, is_exact && other.is_exact}; }
  Amount over(std::int64_t divisor) const {
    return {ceiling_quotient(most, std::max<std::int64_t>(divisor, 1)), is_exact};
  }
  Amount rounded_up(std::int64_t unit) const { return over(unit) * unit; }
  Amount at_most(Amount limit) const { return {std::min(most, limit.most), is_exact && limit.is_exact}; }
};

// The bytes that an operand covers, from its address on.
struct Extent {
  Amount length;
  Amount stride = 0;
  Amount runs = 1;
  // The routine keeps within its buffer, but how much of it is used is not modelled.
  bool is_estimate = false;

  static Extent elements(const Value& view, Amount count) { return {(count * view.bits).over(8)}; }
  static Extent matrix(const Value& view, Amount rows, Amount columns, Amount pitch) {
    return {(columns * view.bits).over(8), (pitch * view.bits).over(8), rows};
  }
  static Extent estimate(Amount bytes = kHuge) {
    return {.length = {bytes.most, false}, .is_estimate = true};
  }
};

}  // namespace kw::ascend
