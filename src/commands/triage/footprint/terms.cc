#include "commands/triage/footprint/terms.h"

#include <algorithm>

namespace kw::tir {

std::optional<Op> binary_op(std::string_view name) {
  // clang-format off
  static const std::map<std::string_view, Op> ops{
      {"+", Op::add},               {"T.Add", Op::add},
      {"-", Op::subtract},          {"T.Sub", Op::subtract},
      {"*", Op::multiply},          {"T.Mul", Op::multiply},
      {"//", Op::floor_divide},     {"T.FloorDiv", Op::floor_divide},
      {"%", Op::floor_remainder},   {"T.FloorMod", Op::floor_remainder},
      {"<", Op::less},              {"T.LT", Op::less},
      {"<=", Op::less_equal},       {"T.LE", Op::less_equal},
      {"==", Op::equal},            {"T.EQ", Op::equal},
      {"!=", Op::not_equal},        {"T.NE", Op::not_equal},
      {"and", Op::both},            {"T.And", Op::both},
      {"or", Op::either},           {"T.Or", Op::either},
      {"T.Div", Op::divide},        {"T.truncmod", Op::remainder},     {"T.Mod", Op::remainder},
      {"T.min", Op::min},           {"T.max", Op::max},
      {"T.shift_left", Op::shift_left}, {"T.shift_right", Op::shift_right},
      {"T.bitwise_and", Op::bit_and},   {"T.bitwise_or", Op::bit_or},  {"T.bitwise_xor", Op::bit_xor}};
  // clang-format on
  const auto found = ops.find(name);
  return found == ops.end() ? std::nullopt : std::optional(found->second);
}

std::int64_t apply(Op op, std::int64_t left, std::int64_t right) {
  const auto a = static_cast<std::uint64_t>(left);
  const auto b = static_cast<std::uint64_t>(right);
  const auto quotient = [&]() -> std::int64_t { return right == 0 ? 0 : right == -1 ? -a : left / right; };
  const auto rest = [&]() -> std::int64_t { return right == 0 || right == -1 ? 0 : left % right; };
  const auto rounds_up = [&] { return (left < 0) != (right < 0) && rest() != 0; };
  // clang-format off
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return quotient();
    case Op::remainder: return rest();
    case Op::floor_divide: return quotient() - (rounds_up() ? 1 : 0);
    case Op::floor_remainder: return rest() + (rounds_up() ? right : 0);
    case Op::min: return std::min(left, right);
    case Op::max: return std::max(left, right);
    case Op::shift_left: return a << (b % 64);
    case Op::shift_right: return left >> (b % 64);
    case Op::bit_and: return left & right;
    case Op::bit_or: return left | right;
    case Op::bit_xor: return left ^ right;
    case Op::less: return left < right;
    case Op::less_equal: return left <= right;
    case Op::equal: return left == right;
    case Op::not_equal: return left != right;
    case Op::both: return left != 0 && right != 0;
    case Op::either: return left != 0 || right != 0;
    default: return 0;
  }
  // clang-format on
}

Term Terms::counter(std::size_t depth) {
  return depth < kDeepestLoop ? intern({.op = Op::counter, .loops = std::uint64_t{1} << depth}) : kUnknown;
}

Term Terms::binary(Op op, Term left, Term right) {
  if (op == Op::both && (value_of(left) == 0 || value_of(right) == 0)) return constant(0);
  if (left == kUnknown || right == kUnknown) return kUnknown;
  if (value_of(left) && value_of(right)) return constant(apply(op, *value_of(left), *value_of(right)));
  if (op == Op::add && value_of(left) == 0) return right;
  if ((op == Op::add && value_of(right) == 0) || (op == Op::multiply && value_of(right) == 1)) return left;
  // The width of the slice `x:x + 4`.
  if (op == Op::subtract && nodes_[left].op == Op::add && nodes_[left].left == right)
    return nodes_[left].right;
  return intern({.op = op, .left = left, .right = right, .loops = nodes_[left].loops | nodes_[right].loops});
}

std::optional<std::int64_t> Terms::value_of(Term term) const {
  return nodes_[term].op == Op::constant ? std::optional(nodes_[term].value) : std::nullopt;
}

Term Terms::intern(const Node& node) {
  const auto [place, is_new] = known_.try_emplace(node, static_cast<Term>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  return place->second;
}

}  // namespace kw::tir
