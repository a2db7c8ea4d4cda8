// Ascend's vector unit. Each call takes its destination first, and most take a count last.
//
// No pass rewrites these calls, so the rarer ones need no true model. To compare two stages it is enough
// that such a call gives the same made-up values for the same operands, and other values for others.
#include <algorithm>
#include <cmath>

#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

template <void (*function)(Call&)>
void on_vectors(Call& call) {
  for (call.lane = 0; call.lane < call.threads.size(); ++call.lane) {
    if (call.thread() != kCube) function(call);
  }
}

// Reads all before it writes any, since a destination may overlap a source.
template <typename Function>
void map(Call& call, Bits count, const Function& function) {
  std::vector<Bits> results(call.counted(count));
  for (Bits i = 0; i < std::ssize(results); ++i) results[i] = function(i);
  const Bits destination = call.bits(0);
  const Type type = call[0].type;
  for (Bits i = 0; i < std::ssize(results); ++i) call.store(destination, i, type, {results[i]});
}

Bits count_of(Call& call) { return call.bits(call.size() - 1); }

// The elements of an operand, in the destination's type.
auto elements_of(Call& call, std::size_t position) {
  return [&call, base = call.bits(position), from = call[position].type, to = call[0].type](Bits i) {
    return convert(call.load(base, i, from).value, from, to);
  };
}

// A number, or a pointer and an index.
Bits scalar_at(Call& call, std::size_t position) {
  return call[position].is_pointer ? elements_of(call, position)(call.bits(position + 1))
                                   : convert(call.bits(position), call[position].type, call[0].type);
}

void binary(Call& call) {
  const auto a = elements_of(call, 1), b = elements_of(call, 2);
  map(call, count_of(call), [&, op = static_cast<Op>(call.detail()), type = call[0].type](Bits i) {
    return compute(op, type, a(i), b(i));
  });
}

void with_scalar(Call& call) {
  const auto a = elements_of(call, 1);
  const Bits b = scalar_at(call, 2);
  map(call, count_of(call), [&, op = static_cast<Op>(call.detail()), type = call[0].type](Bits i) {
    return compute(op, type, a(i), b);
  });
}

void unary(Call& call) {
  const std::string_view name = call.instruction.intrinsic->name.substr(std::string_view("ascend_").size());
  const Type type = call[0].type;
  const auto a = elements_of(call, 1);
  if (name == "bitwise_not") return map(call, count_of(call), [&](Bits i) { return fit(~a(i), type); });
  if (name == "relu")
    return map(call, count_of(call), [&](Bits i) { return compute(Op::max, type, a(i), 0); });
  const auto function = math_function(name == "ln" ? "log" : name == "silu" ? "sigmoid" : name);
  const bool is_gated = name == "silu";
  if (is_gated && std::abs(call.bits(0) - call.bits(1)) < call.counted(count_of(call)) * type.bits)
    call.give_up("in place, where Ascend C leaves its result undefined");
  map(call, count_of(call), [&](Bits i) {
    const double x = as_number(a(i), type);
    return from_number(!function ? 1 / x : apply_math(*function, x) * (is_gated ? x : 1), type);
  });
}

// Axpy adds a multiple of its source to the destination, and MulAddDst a product.
void add_product(Call& call) {
  const Type type = call[0].type;
  const auto sum = elements_of(call, 0), a = elements_of(call, 1), b = elements_of(call, 2);
  const std::optional<Bits> factor = call.detail() == 1 ? std::optional(scalar_at(call, 2)) : std::nullopt;
  map(call, count_of(call), [&](Bits i) {
    return compute(Op::add, type, sum(i), compute(Op::multiply, type, a(i), factor ? *factor : b(i)));
  });
}

void fill(Call& call) {
  map(call, count_of(call), [value = scalar_at(call, 1)](Bits) { return value; });
}

// (destination, first[, step], count)
void progression(Call& call) {
  const double first = call.number(1), step = call.size() > 3 ? call.number(2) : 1;
  map(call, count_of(call),
      [&](Bits i) { return from_number(first + step * static_cast<double>(i), call[0].type); });
}

// (destination, source, rounding, count)
void cast(Call& call) {
  const Type from = call[1].type, to = call[0].type;
  const std::string_view mode = call[2].text;
  const bool rounds = from.is_real() && (!to.is_real() || from == to) && mode != "CAST_NONE";
  const Bits function = *math_function(mode == "CAST_FLOOR"   ? "floor"
                                       : mode == "CAST_CEIL"  ? "ceil"
                                       : mode == "CAST_TRUNC" ? "trunc"
                                                              : "round");
  map(call, count_of(call), [&, source = call.bits(1)](Bits i) {
    const Bits value = call.load(source, i, from).value;
    return convert(rounds ? bits_of(apply_math(function, real_of(value))) : value, from, to);
  });
}

// reduce_sum<type, rows, columns, -1 or 0>(destination, source, clear)
void reduce(Call& call) {
  const std::string_view name = call.instruction.routine;
  const Op op = name.ends_with("sum") ? Op::add : name.ends_with("max") ? Op::max : Op::min;
  const Bits rows = call.parameter(1), columns = call.parameter(2);
  const bool along_rows = call.parameter(3) != 0;
  const bool clears = call[call.size() - 1].is_pointer || count_of(call) != 0;
  const auto old = elements_of(call, 0), source = elements_of(call, 1);
  const Type type = call[0].type;
  if (call.counted(rows, columns) == 0) return;
  map(call, along_rows ? rows : columns, [&](Bits line) {
    const auto term = [&](Bits i) { return source(along_rows ? line * columns + i : i * columns + line); };
    Bits total = clears ? term(0) : compute(op, type, old(line), term(0));
    for (Bits i = 1; i < (along_rows ? columns : rows); ++i) total = compute(op, type, total, term(i));
    return total;
  });
}

// Broadcast<type, rank, axis>(destination, source, rank, the destination's shape, the source's)
void broadcast(Call& call) {
  const auto rank = static_cast<std::size_t>(call.parameter(1));
  if (rank < 1 || rank > 2 || call.size() < 2 + 2 * rank) call.give_up("for this rank");
  const std::size_t shape = call.size() - 2 * rank;
  const Bits rows = rank == 2 ? call.bits(shape) : 1, columns = call.bits(shape + rank - 1);
  const bool has_rows = rank == 2 && call.bits(shape + rank) != 1;
  const Bits source_columns = count_of(call);
  const auto source = elements_of(call, 1);
  map(call, call.counted(rows, columns), [&](Bits i) {
    return source((has_rows ? i / columns * source_columns : 0) + (source_columns != 1 ? i % columns : 0));
  });
}

void opaque(Call& call) {
  const std::string_view name = call.instruction.intrinsic->name;
  auto& known = call.machine.result.opaque;
  if (std::ranges::count(known, name) == 0) known.emplace_back(name);
  const auto extent = [&](std::size_t i) {
    if (call[i].extent == kNoNode) call.give_up("on a bare pointer");
    return call.counted(call.machine.column(call[i].extent)[call.lane]);
  };
  std::uint64_t digest = name.size();
  for (std::size_t i = 0; i < call.size(); ++i) {
    const Operand& operand = call[i];
    if (!operand.is_pointer)
      digest = scramble(digest + (operand.nodes.empty() ? operand.text.size() : bits_of(call.number(i))));
    for (Bits j = 0, count = operand.is_pointer && operand.access == 1 ? extent(i) : 0; j < count; ++j)
      digest = scramble(digest + encode(call.load(call.bits(i), j, operand.type).value, operand.type));
  }
  for (std::size_t i = 0; i < call.size(); ++i) {
    for (Bits j = 0, count = call[i].is_pointer && call[i].access != 1 ? extent(i) : 0; j < count; ++j)
      call.store(call.bits(i), j, call[i].type, {seeded_value(++digest, call[i].type, Inputs::positive)});
  }
}

constexpr Intrinsic row(std::string_view name, void (*function)(Call&), Op op) {
  return {name, function, static_cast<int>(op)};
}
constexpr auto kBinary = on_vectors<binary>;
constexpr auto kWithScalar = on_vectors<with_scalar>;
constexpr auto kUnary = on_vectors<unary>;
constexpr auto kOpaque = on_vectors<opaque>;

// clang-format off
constexpr Intrinsic kVector[] = {
    row("ascend_add", kBinary, Op::add), row("ascend_adds", kWithScalar, Op::add),
    row("ascend_sub", kBinary, Op::subtract), row("ascend_subs", kWithScalar, Op::subtract),
    row("ascend_mul", kBinary, Op::multiply), row("ascend_muls", kWithScalar, Op::multiply),
    row("ascend_div", kBinary, Op::divide), row("ascend_divs", kWithScalar, Op::divide),
    row("ascend_max", kBinary, Op::max), row("ascend_maxs", kWithScalar, Op::max),
    row("ascend_min", kBinary, Op::min), row("ascend_mins", kWithScalar, Op::min),
    row("ascend_bitwise_and", kBinary, Op::bit_and), row("ascend_bitwise_or", kBinary, Op::bit_or),
    row("ascend_bitwise_lshift", kWithScalar, Op::shift_left), row("ascend_bitwise_rshift", kWithScalar, Op::shift_right),
    row("ascend_clamp_max", kWithScalar, Op::min), row("ascend_clamp_min", kWithScalar, Op::max),
    row("ascend_sub_experiment", kBinary, Op::subtract), row("ascend_mins_experiment", kWithScalar, Op::min),
    {"ascend_exp", kUnary}, {"ascend_ln", kUnary}, {"ascend_abs", kUnary}, {"ascend_reciprocal", kUnary},
    {"ascend_sqrt", kUnary}, {"ascend_rsqrt", kUnary}, {"ascend_relu", kUnary}, {"ascend_bitwise_not", kUnary},
    {"ascend_sigmoid", kUnary}, {"ascend_silu", kUnary}, {"ascend_sin", kUnary}, {"ascend_cos", kUnary},
    {"ascend_round", kUnary},
    {"ascend_axpy", on_vectors<add_product>, 1}, {"ascend_mul_add_dst", on_vectors<add_product>},
    {"ascend_fill", on_vectors<fill>}, {"ascend_cast", on_vectors<cast>},
    {"ascend_arith_progression", on_vectors<progression>}, {"ascend_createvecindex", on_vectors<progression>},
    {"ascend_reduce", on_vectors<reduce>}, {"ascend_broadcast", on_vectors<broadcast>},
    {"ascend_sort", kOpaque}, {"ascend_sort32", kOpaque}, {"ascend_merge_sort", kOpaque}, {"ascend_topk", kOpaque},
    {"ascend_init_sort_buf", kOpaque}, {"ascend_gather", kOpaque}, {"ascend_gatherb", kOpaque},
    {"ascend_gather_mask", kOpaque}, {"ascend_select", kOpaque}, {"ascend_compare", kOpaque},
    {"ascend_compare_scalar", kOpaque}, {"ascend_transpose", kOpaque}, {"ascend_pow", kOpaque},
    {"ascend_clamp", kOpaque}, {"ascend_leaky_relu", kOpaque}, {"ascend_bitwise_xor", kOpaque},
    {"ascend_block_reduce_max", kOpaque}, {"ascend_block_reduce_min", kOpaque}, {"ascend_block_reduce_sum", kOpaque},
    {"ascend_wholereducemax", kOpaque}, {"ascend_wholereducemin", kOpaque}, {"ascend_wholereducesum", kOpaque},
    {"ascend_brcb_experiment", kOpaque}, {"brcb", kOpaque},
};
// clang-format on

}  // namespace

Intrinsics vector_intrinsics() { return kVector; }

}  // namespace kw::tir::values
