// The calls that give a value. All of them become nodes, so none can wait for another thread.
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "tir/values/arithmetic.h"
#include "tir/values/expressions.h"
#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

std::optional<Op> combining_op(std::string_view name) {
  if (contains(name, "add") || contains(name, "Add") || name.ends_with("sum")) return Op::add;
  if (contains(name, "max") || contains(name, "Max")) return Op::max;
  if (contains(name, "min") || contains(name, "Min")) return Op::min;
  if (name.ends_with("bitand")) return Op::bit_and;
  if (contains(name, "_or_") || name.ends_with("bitor")) return Op::bit_or;
  if (contains(name, "store")) return Op::select;
  return std::nullopt;
}

}  // namespace

Value Expressions::reinterpret(const Value& from, VectorType to) {
  const int in = from.type.bits;
  const int out = to.element.bits;
  if (from.lanes.size() * in != static_cast<std::size_t>(to.lanes) * out)
    fail("T.reinterpret changes a size");
  if (from.type == kPointer || to.element == kPointer) fail("a pointer is made into a number, or out of one");
  const auto raw = [&](std::size_t lane) {
    return add({Op::cast, unsigned_type(64), add({Op::reinterpret, unsigned_type(in), from[lane]})});
  };
  Value result{to.element};
  for (int i = 0; i < to.lanes; ++i) {
    NodeId word = binary(Op::shift_right, raw(i * out / in), constant(i * out % in));
    for (int part = 1; part < out / in; ++part)
      word = binary(Op::bit_or, word, binary(Op::shift_left, raw(i * out / in + part), constant(part * in)));
    result.lanes.push_back(add({Op::reinterpret, to.element, add({Op::cast, unsigned_type(out), word})}));
  }
  return result;
}

Value Expressions::math(Bits function, const Expression& call, std::size_t first) {
  const Value x = value(argument(call, first));
  const auto further = [&](std::size_t i) {
    const Expression* given = call.argument(first + i);
    return given != nullptr && given->string().empty() ? cast(value(*given), x.type) : x;
  };
  const Value y = further(1);
  const Value z = further(2);
  Value result{x.type};
  for (std::size_t i = 0; i < x.lanes.size(); ++i)
    result.lanes.push_back(add({Op::math, x.type, x[i], y[i], z[i], function}));
  return result;
}

std::optional<Value> Expressions::pointer_call(std::string_view name, const Expression& call) {
  if (name == "address_of" || name == "access_ptr") {
    const Value pointers = place(argument(call, 0)).pointers;
    return Value{kPointer, {pointers[0]}, pointers.pointee};
  }
  if (name == "handle_add_byte_offset") {
    const Value base = value(argument(call, 0));
    return Value{kPointer, {advance(base[0], scalar(argument(call, 1)), 8)}, base.pointee};
  }
  if (name != "tvm_access_ptr") return std::nullopt;
  const VectorType type = type_of(argument(argument(call, 0), 0).string());
  const Expression& offset = argument(call, 2);
  const NodeId elements = scalar(offset.text == "T.Ramp" ? argument(offset, 0) : offset);
  return Value{
      kPointer, {advance(scalar(argument(call, 1)), elements, type.element.bits * type.lanes)}, type.element};
}

std::optional<Value> Expressions::vector_call(std::string_view name, const Expression& call) {
  const auto given = [&](std::size_t i) { return value(argument(call, i)); };
  if (name == "Ramp") return ramp(given(0), given(1), constant_of(given(2)[0]));
  if (name == "Broadcast") {
    const Value one = given(0);
    const auto copies = constant_of(given(1)[0]);
    Value result = ramp({kInt32, one.lanes.size() == 1 ? std::vector{constant(0)} : one.lanes},
                        {kInt32, {constant(0)}}, copies);
    for (std::size_t i = 0; i < result.lanes.size(); ++i) result.lanes[i] = one[i % one.lanes.size()];
    result.type = one.type;
    return result;
  }
  if (name == "pack_b16") {
    const Value low = given(0);
    return reinterpret({low.type, {low[0], given(1)[0]}}, {unsigned_type(32)});
  }
  if (name != "Shuffle") return std::nullopt;
  Value all;
  for (const Expression& part : argument(call, 0).items) {
    const Value next = value(part);
    all.type = next.type;
    all.lanes.insert(all.lanes.end(), next.lanes.begin(), next.lanes.end());
  }
  Value result{all.type};
  for (const Expression& index : argument(call, 1).items) {
    const auto lane = static_cast<std::size_t>(constant_of(scalar(index)).value_or(-1));
    if (lane >= all.lanes.size()) fail("T.Shuffle picks a lane that is not there");
    result.lanes.push_back(all.lanes[lane]);
  }
  if (result.lanes.empty()) fail("T.Shuffle picks no lane");
  return result;
}

std::optional<Value> Expressions::memory_call(std::string_view name, const Expression& call) {
  const auto given = [&](std::size_t i) { return value(argument(call, i)); };
  const auto run_of = [&](const Value& first, std::size_t count, Type type) {
    Value pointers{kPointer};
    for (std::size_t i = 0; i < count; ++i)
      pointers.lanes.push_back(advance(first[0], constant(i), type.bits));
    return pointers;
  };
  // Whether the element that a pointer names is inside its tensor, while that is still to be guarded.
  const auto inside = [&](const Expression& pointer) {
    const bool names_element = pointer.text == "T.access_ptr" || pointer.text == "T.address_of";
    const auto lanes = names_element ? place(argument(pointer, 0)).inside : std::vector<NodeId>{};
    return lanes.empty() ? kNoNode : lanes[0];
  };
  const auto change = [&](Op op, const Value& pointers, const Value& operands, NodeId guard) {
    Value result{operands.type};
    const std::size_t lanes = operands.lanes.size();
    for (std::size_t i = 0; i < lanes; ++i) {
      result.lanes.push_back(add({Op::atomic, operands.type, pointers[i], operands[i],
                                  both(guard_for(i, lanes), guard), static_cast<Bits>(op)}));
    }
    return result;
  };
  if (name == "__ldg") return given(0);
  if (name.starts_with("ldg") || name.starts_with("stg")) {
    const auto type = type_named(fmt::format("uint32x{}", parse_integer(name.substr(3)).value_or(0) / 32));
    if (!type) return std::nullopt;
    const Value pointers = run_of(given(0), type->lanes, type->element);
    const std::size_t predicate = name.starts_with("ldg") ? 1 : 2;
    const NodeId guard =
        both(call.argument(predicate) != nullptr ? given(predicate)[0] : kNoNode, inside(call.items[0]));
    if (predicate == 2) return change(Op::select, pointers, reinterpret(given(1), *type), guard);
    return load(pointers, type->element, std::vector(type->lanes, guard), 0);
  }
  if (name == "any_of" || name == "all_of") {
    const Value first = given(0);
    const Value offsets = ramp({kInt32, {constant(0)}}, {kInt32, {constant(1)}}, constant_of(given(1)[0]));
    const Value flags =
        cast(load(run_of(first, offsets.lanes.size(), first.pointee), first.pointee, {}, 0), kBool);
    NodeId result = flags[0];
    for (const NodeId flag : flags.lanes)
      result = binary(name == "any_of" ? Op::bit_or : Op::bit_and, result, flag);
    return Value{kBool, {result}};
  }
  if (!name.starts_with("atomic_") || !name.ends_with("_elem_op")) return std::nullopt;
  const Value target = given(0);
  if (name == "atomic_load_elem_op") return load(target, target.pointee, {inside(call.items[0])}, 0);
  Value operands = given(1);
  if (operands.type == kPointer)
    operands =
        load(run_of(operands, contains(name, "x4") ? 4 : 2, operands.pointee), operands.pointee, {}, 0);
  if (!combining_op(name)) return std::nullopt;
  // The header takes the first bits of a wider pair for a pair of halves.
  if (contains(name, "x2") && operands.lanes.size() == 2 && target.pointee.bits == 16 &&
      operands.type.bits == 32 && !program_.stage.tiles_pending &&
      !program_.stage.does_as_asked("AtomicAddx2"))
    operands = reinterpret({operands.type, {operands[0]}}, {target.pointee, 2});
  return change(*combining_op(name), run_of(target, operands.lanes.size(), target.pointee),
                cast(operands, target.pointee), inside(call.items[0]));
}

std::optional<Value> Expressions::warp_call(std::string_view name, const Expression& call) {
  const auto given = [&](std::size_t i) { return value(argument(call, i)); };
  const auto with = [&](Op op, NodeId a, Bits b) { return binary(op, a, constant(b)); };
  const auto take = [&](const Value& from, NodeId source) {
    if (first_parallel_slot_ != 0) fail("T.{} is inside a parallel loop", name);
    Value result{from.type};
    for (const NodeId lane : from.lanes) result.lanes.push_back(add({Op::shuffle, from.type, lane, source}));
    return result;
  };
  if (name == "get_lane_idx") return Value{kInt32, {with(Op::floor_remainder, thread(), kWarpSize)}};
  if (name.starts_with("get_warp_"))
    return Value{kInt32,
                 {with(Op::floor_divide, thread(), contains(name, "group") ? kWarpgroupSize : kWarpSize)}};
  if (name == "tl_shuffle_elect") {
    const Bits among = constant_of(given(0)[0]).value_or(0);
    // The header counts whole warps, and divides by zero where there is none.
    const Bits period = program_.stage.does_as_asked(name) ? among : among - among % kWarpSize;
    if (among > 1 && period == 0) return Value{kBool, {constant(0, kBool)}};
    return Value{kBool,
                 {with(Op::equal, period == 0 ? thread() : with(Op::floor_remainder, thread(), period), 0)}};
  }
  if (name.starts_with("warp_reduce_") && combining_op(name)) {
    Value total = given(0);
    for (Bits distance = kWarpSize / 2; distance > 0; distance /= 2)
      total = binary(*combining_op(name), total, take(total, with(Op::bit_xor, thread(), distance)));
    return total;
  }
  if (name.starts_with("shfl_") || name.starts_with("tvm_warp_shuffle")) {
    const NodeId operand = given(2)[0];
    const NodeId width = given(3)[0];
    const NodeId own = binary(Op::floor_remainder, thread(), width);
    const NodeId wanted = contains(name, "xor")    ? binary(Op::bit_xor, own, operand)
                          : contains(name, "down") ? binary(Op::add, own, operand)
                          : contains(name, "up")   ? binary(Op::subtract, own, operand)
                                                   : binary(Op::floor_remainder, operand, width);
    const NodeId exists = both(binary(Op::less_equal, constant(0), wanted), binary(Op::less, wanted, width));
    const NodeId lane = add({Op::select, kInt32, exists, wanted, own});
    return take(given(1), binary(Op::add, binary(Op::subtract, thread(), own), lane));
  }
  const auto ballot = [&](NodeId predicate) { return add({Op::ballot, unsigned_type(64), predicate}); };
  if (name == "activemask" || name == "tvm_warp_activemask")
    return Value{unsigned_type(64), {ballot(constant(1))}};
  if (name == "ballot" || name == "ballot_sync")
    return Value{unsigned_type(64), {ballot(given(name == "ballot" ? 0 : 1)[0])}};
  if (name == "any_sync") return cast({kBool, {with(Op::not_equal, ballot(given(1)[0]), 0)}}, kInt32);
  if (name == "all_sync")
    return cast({kBool, {with(Op::equal, ballot(with(Op::equal, given(1)[0], 0)), 0)}}, kInt32);
  return std::nullopt;
}

std::optional<Value> Expressions::value_of_call(const Expression& call) {
  if (call.kind != Expression::Kind::call || !call.text.starts_with("T.")) return std::nullopt;
  // LowerIntrin turns a shuffle into CUDA's own, as `T.tirx.cuda.__shfl_sync`.
  const std::string_view name = call.text.substr(contains(call.text, ".__shfl") ? call.text.find("shfl") : 2);
  const auto given = [&](std::size_t i) { return value(argument(call, i)); };
  const auto type_given = [&] { return type_of(argument(call, 0).string()); };
  if (name == "Cast") return cast(given(1), type_given().element);
  if (name == "reinterpret") return reinterpret(given(1), type_given());
  if (name == "likely") return given(0);
  if (name == "ascend_use_swizzle") return given(1);  // any order of the tiles gives the same result
  if (name == "infinity") {
    const Type type = type_given().element;
    return Value{type, {constant(from_number(std::numeric_limits<double>::infinity(), type), type)}};
  }
  if (name == "bitwise_not") {
    const Value x = given(0);
    return binary(Op::bit_xor, x, {x.type, {constant(fit(-1, x.type), x.type)}});
  }
  if (name == "isnan") {
    const Value x = given(0);
    return binary(Op::not_equal, x, x);
  }
  if (name.ends_with("_nan") && combining_op(name)) {
    const Value x = given(0), y = given(1);
    const Value has_nan = binary(Op::bit_or, binary(Op::not_equal, x, x), binary(Op::not_equal, y, y));
    const Value nan = binary(Op::add, x, y);
    Value result = binary(*combining_op(name), x, y);
    for (std::size_t i = 0; i < result.lanes.size(); ++i)
      result.lanes[i] = add({Op::select, result.type, has_nan[i], nan[i], result[i]});
    return result;
  }
  if (name == "Let" && call.keyword("where") != nullptr) {
    const std::size_t outer = lets_.size();
    for (const Expression& binding : call.keyword("where")->items) {
      Value bound = value(argument(binding, 1));
      lets_.emplace(lets_.begin(), binding.items[0].text, std::move(bound));
    }
    Value result = given(0);
    lets_.erase(lets_.begin(), lets_.end() - static_cast<std::ptrdiff_t>(outer));
    return result;
  }
  if (name == "pow_of_int") return math(*math_function("pow"), call, 0);
  if (name == "fma2" || name == "abs2") return math(*math_function(name.substr(0, 3)), call, 0);
  if (const auto function = math_function(name)) return math(*function, call, 0);
  if (name == "call_pure_extern" || name == "call_extern") {
    const std::string_view routine = argument(call, 1).string();
    if (const auto function = math_function(routine)) return math(*function, call, 2);
    if (routine.starts_with("tl::pow_of_int<")) {
      // The header's loop takes no turn for an exponent under 2.
      const std::string_view exponent = routine.substr(15, routine.size() - 16);
      if (parse_integer(exponent) < 1 && !program_.stage.does_as_asked("pow_of_int")) return given(2);
      const Expression power{.items = {argument(call, 2), {.text = exponent}}};
      return math(*math_function("pow"), power, 0);
    }
    if (routine == "tl::Any" || routine == "tl::All") {
      const Expression plain{.items = {argument(call, 2), argument(call, 3)}};
      return memory_call(routine == "tl::Any" ? "any_of" : "all_of", plain);
    }
  }
  for (const auto family : {&Expressions::pointer_call, &Expressions::vector_call, &Expressions::memory_call,
                            &Expressions::warp_call}) {
    if (auto result = (this->*family)(name, call)) return result;
  }
  return std::nullopt;
}

}  // namespace kw::tir::values
