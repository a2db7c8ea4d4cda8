#include "commands/triage/footprint/indices.h"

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
      {"and", Op::logical_and},     {"T.And", Op::logical_and},
      {"or", Op::logical_or},       {"T.Or", Op::logical_or},
      {">", Op::greater},           {"T.GT", Op::greater},
      {">=", Op::greater_equal},    {"T.GE", Op::greater_equal},
      {"T.Div", Op::divide},        {"T.truncmod", Op::remainder},     {"T.Mod", Op::remainder},
      {"T.min", Op::min},           {"T.max", Op::max},
      {"T.shift_left", Op::shift_left}, {"T.shift_right", Op::shift_right},
      {"T.bitwise_and", Op::bit_and},   {"T.bitwise_or", Op::bit_or},  {"T.bitwise_xor", Op::bit_xor}};
  // clang-format on
  const auto found = ops.find(name);
  return found == ops.end() ? std::nullopt : std::optional(found->second);
}

Term Indices::counter(std::size_t depth, Term begin, Term end) {
  if (depth >= kDeepestLoop || !begin.scalar || !end.scalar) return kUnknown;
  const std::int64_t least = algebra_.bounds(*begin.scalar).least;
  const std::int64_t past = algebra_.bounds(*end.scalar).most;
  const ascend::Scalar made =
      algebra_.unknown(++counters_, {least, past == ascend::kHuge ? past : std::max(least, past - 1)});
  if (!made.is_known()) depths_[algebra_.parts(made.sum).front().atom] = depth;
  return {made};
}

Term Indices::binary(Op op, Term left, Term right) {
  if (op == Op::logical_and && (value_of(left) == 0 || value_of(right) == 0)) return constant(0);
  if (!left.scalar || !right.scalar) return kUnknown;
  // The last passes write products and quotients as shifts, whose bounds the algebra does not follow.
  if (const auto bits = value_of(right);
      (op == Op::shift_left || op == Op::shift_right) && bits >= 0 && bits < 60)
    return binary(op == Op::shift_left ? Op::multiply : Op::floor_divide, left,
                  constant(std::int64_t{1} << *bits));
  if (op == Op::min || op == Op::max) {
    if (value_of(binary(Op::less_equal, left, right)) == 1) return op == Op::min ? left : right;
    if (value_of(binary(Op::less_equal, right, left)) == 1) return op == Op::min ? right : left;
  }
  return {algebra_.apply(op, *left.scalar, *right.scalar)};
}

Loops Indices::loops_of(Term term) const {
  Loops loops = 0;
  if (!term.scalar) return loops;
  for (const auto& part : algebra_.parts(term.scalar->sum)) loops |= loops_of(part.atom);
  return loops;
}

Loops Indices::loops_of(std::uint32_t atom) const {
  if (const auto depth = depth_of(atom)) return Loops{1} << *depth;
  if (const auto known = loops_.find(atom); known != loops_.end()) return known->second;
  const ascend::Terms::Atom& made = algebra_.atom(atom);
  return loops_[atom] = loops_of(Term{made.left}) | loops_of(Term{made.right});
}

std::optional<std::size_t> Indices::depth_of(std::uint32_t atom) const {
  const auto found = depths_.find(atom);
  return found == depths_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace kw::tir
