// Integer expressions over loop counters. Equal terms are one term, operands come before their
// users, and each knows which loops it varies with: so a nest is run by recomputing, at each level,
// just the terms that belong there.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace kw::tir {

using Term = std::uint32_t;

// Depends on data, or on something not modelled. So does every term made from it.
constexpr Term kUnknown = 0;
constexpr std::size_t kDeepestLoop = 64;

// clang-format off
enum class Op : std::uint8_t {
  unknown, constant, counter,
  add, subtract, multiply, divide, remainder, floor_divide, floor_remainder, min, max,
  shift_left, shift_right, bit_and, bit_or, bit_xor, less, less_equal, equal, not_equal, both, either,
};
// clang-format on

// By its symbol, or the name of its function in TIR.
std::optional<Op> binary_op(std::string_view name);

// Wraps around on overflow; a division by zero gives zero.
std::int64_t apply(Op op, std::int64_t left, std::int64_t right);

class Terms {
 public:
  struct Node {
    Op op = Op::unknown;
    Term left = kUnknown;
    Term right = kUnknown;
    std::int64_t value = 0;   // of a constant
    std::uint64_t loops = 0;  // bit N: the loop at depth N

    auto operator<=>(const Node&) const = default;
  };

  Term constant(std::int64_t value) { return intern({.op = Op::constant, .value = value}); }
  Term counter(std::size_t depth);
  Term binary(Op op, Term left, Term right);
  Term negation(Term condition) { return binary(Op::equal, condition, constant(0)); }

  const Node& operator[](Term term) const { return nodes_[term]; }
  std::size_t size() const { return nodes_.size(); }
  std::optional<std::int64_t> value_of(Term term) const;

 private:
  Term intern(const Node& node);

  std::vector<Node> nodes_{Node{}};
  std::map<Node, Term> known_;
};

}  // namespace kw::tir
