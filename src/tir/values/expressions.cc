#include "tir/values/expressions.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "tir/values/arithmetic.h"

namespace kw::tir::values {
namespace {

using Kind = Expression::Kind;

constexpr int kDeepest = 1200;
constexpr std::size_t kMostNodes = 200'000;
constexpr std::size_t kMostLanes = 1024;
constexpr std::size_t kWidestVector = 128;  // bits

struct BinaryOperator {
  std::string_view name;
  Op op;
  bool is_swapped = false;
};

// clang-format off
constexpr auto kOperators = std::to_array<BinaryOperator>({
    {"+", Op::add}, {"-", Op::subtract}, {"*", Op::multiply}, {"/", Op::divide}, {"//", Op::floor_divide},
    {"%", Op::floor_remainder}, {"<", Op::less}, {"<=", Op::less_equal}, {">", Op::less, true},
    {">=", Op::less_equal, true}, {"==", Op::equal}, {"!=", Op::not_equal},
    {"T.Add", Op::add}, {"T.Sub", Op::subtract}, {"T.Mul", Op::multiply}, {"T.Div", Op::divide},
    {"T.truncdiv", Op::divide}, {"T.Mod", Op::remainder}, {"T.truncmod", Op::remainder},
    {"T.FloorDiv", Op::floor_divide}, {"T.FloorMod", Op::floor_remainder}, {"T.min", Op::min}, {"T.max", Op::max},
    {"T.LT", Op::less}, {"T.LE", Op::less_equal}, {"T.GT", Op::less, true}, {"T.GE", Op::less_equal, true},
    {"T.EQ", Op::equal}, {"T.NE", Op::not_equal}, {"T.shift_left", Op::shift_left},
    {"T.shift_right", Op::shift_right}, {"T.bitwise_and", Op::bit_and}, {"T.bitwise_or", Op::bit_or},
    {"T.bitwise_xor", Op::bit_xor}, {"T.add2", Op::add}, {"T.sub2", Op::subtract}, {"T.mul2", Op::multiply},
    {"T.max2", Op::max}, {"T.min2", Op::min},
});
// clang-format on

std::size_t lanes_of(const Value& a, const Value& b) {
  if (a.lanes.size() != b.lanes.size() && a.lanes.size() != 1 && b.lanes.size() != 1)
    fail("vectors of {} and {} lanes meet", a.lanes.size(), b.lanes.size());
  return std::max(a.lanes.size(), b.lanes.size());
}

}  // namespace

std::string_view without_data(std::string_view name) {
  return name.ends_with(".data") ? name.substr(0, name.size() - 5) : name;
}

const Expression& Expressions::argument(const Expression& call, std::size_t position) {
  if (call.argument(position) == nullptr) fail("{} has too few arguments", call.text);
  return *call.argument(position);
}

VectorType Expressions::type_of(std::string_view name) {
  const auto type = type_named(name);
  if (!type) fail("the type {} is not modelled", name);
  return *type;
}

const Symbol* Expressions::find(std::string_view name) const {
  for (const auto& [known, meaning] : symbols_ | std::views::reverse) {
    if (known == without_data(name)) return &meaning;
  }
  return nullptr;
}

const Symbol& Expressions::symbol(std::string_view name) const {
  if (find(name) == nullptr) fail("{} is not defined", name);
  return *find(name);
}

Symbol& Expressions::define(std::string_view name, VectorType type) {
  const Symbol* earlier = find(name);
  Symbol made{program_.slots, type};
  if (earlier != nullptr && earlier->is_declared_only && earlier->type.element == kPointer) {
    made = *earlier;  // buffers may refer to it already
  } else {
    program_.slots += type.lanes;
  }
  return symbols_.emplace_back(name, made).second;
}

std::optional<Bits> Expressions::constant_of(NodeId node) const {
  const Node& found = next_.nodes.at(node);
  return found.op == Op::constant ? std::optional(found.value) : std::nullopt;
}

NodeId Expressions::add(Node node) {
  std::vector<Node>& nodes = next_.nodes;
  const auto is_known = [&](NodeId id) { return id == kNoNode || constant_of(id); };
  if (node.op >= Op::add && node.op <= Op::reinterpret && is_known(node.a) && is_known(node.b) &&
      is_known(node.c)) {
    const auto column = [&](NodeId id) { return Column{&nodes[id == kNoNode ? node.a : id].value}; };
    Bits result = 0;
    compute(node, nodes[node.a].type, column(node.a), column(node.b), column(node.c), {&result, 1});
    return constant(result, node.type);
  }
  if (nodes.size() == kMostNodes) fail("a statement is too long");
  if (node.op != Op::load && node.op != Op::atomic) {
    const int type = std::bit_cast<int>(node.type);
    const auto [known, is_new] =
        known_.try_emplace({node.op, type, node.a, node.b, node.c, node.value}, nodes.size());
    if (!is_new) return known->second;
  }
  nodes.push_back(node);
  return nodes.size() - 1;
}

std::uint32_t Expressions::emit(Instruction::Kind kind) {
  next_.kind = kind;
  program_.instructions.push_back(std::exchange(next_, {.line = next_.line}));
  known_.clear();
  return program_.instructions.size() - 1;
}

NodeId Expressions::read_slot(std::uint32_t slot, Type type) {
  return add({.op = slot < first_parallel_slot_ ? Op::outer_slot : Op::slot, .type = type, .value = slot});
}

NodeId Expressions::binary(Op op, NodeId a, NodeId b) {
  const Type left = next_.nodes.at(a).type;
  const Type right = next_.nodes.at(b).type;
  const bool shifts = op == Op::shift_left || op == Op::shift_right;
  const bool right_wins =
      left.is_real() != right.is_real() ? right.is_real() : !shifts && right.bits > left.bits;
  const Type type = right_wins ? right : left;
  const auto as_type = [&](NodeId id, Type from) {
    return from.is_real() == type.is_real() && (id == b || from == type) ? id : add({Op::cast, type, id});
  };
  return add({op, op >= Op::less && op <= Op::not_equal ? kBool : type, as_type(a, left), as_type(b, right)});
}

Value Expressions::binary(Op op, const Value& a, const Value& b) {
  Value result;
  for (std::size_t i = 0; i < lanes_of(a, b); ++i) result.lanes.push_back(binary(op, a[i], b[i]));
  result.type = next_.nodes[result[0]].type;
  return result;
}

Value Expressions::cast(const Value& from, Type type) {
  if (from.type == type) return from;
  Value result{type};
  for (const NodeId lane : from.lanes) result.lanes.push_back(add({Op::cast, type, lane}));
  return result;
}

Value Expressions::literal(std::string_view text, std::optional<Type> type, bool negated) {
  if (text == "True" || text == "False")
    return cast({kBool, {constant(text == "True", kBool)}}, type.value_or(kBool));
  if (text.starts_with('"')) text = text.substr(1, text.size() - 2);
  const char* const end = text.data() + text.size();
  if (std::uint64_t whole = 0;
      !(type && type->is_real()) && !text.empty() && std::from_chars(text.data(), end, whole).ptr == end) {
    const Type chosen = type.value_or(whole > INT32_MAX + std::uint64_t{negated} ? kInt64 : kInt32);
    return {chosen, {constant(fit(static_cast<Bits>(negated ? -whole : whole), chosen), chosen)}};
  }
  double number = 0;
  if (text.empty() || std::from_chars(text.data(), end, number).ptr != end)
    fail("'{}' is not a number", text);
  const Type chosen = type.value_or(kFloat32);
  return {chosen, {constant(from_number(negated ? -number : number, chosen), chosen)}};
}

NodeId Expressions::guard_for(std::size_t lane, std::size_t lanes) const {
  if (guards_.size() == 1) return guards_[0];
  return guards_.size() == lanes ? guards_[lane] : kNoNode;
}

Value Expressions::guarded(const Value& condition, bool wanted, const Expression& expression) {
  std::vector<NodeId> inner;
  const std::size_t lanes = std::max(condition.lanes.size(), guards_.size());
  for (std::size_t i = 0; i < lanes; ++i) {
    const NodeId holds = wanted ? condition[i] : binary(Op::equal, condition[i], constant(0));
    inner.push_back(both(guard_for(i, lanes), holds));
  }
  std::vector<NodeId> outer = std::exchange(guards_, inner);
  Value result = value(expression);
  guards_ = std::move(outer);
  return result;
}

Value Expressions::select(const Expression& condition, const Expression& then, const Expression& otherwise) {
  const Value test = cast(value(condition), kBool);
  const Value yes = guarded(test, true, then);
  const Value no = cast(guarded(test, false, otherwise), yes.type);
  Value result{yes.type, {}, yes.pointee};
  for (std::size_t i = 0; i < std::max(lanes_of(test, yes), lanes_of(yes, no)); ++i)
    result.lanes.push_back(add({Op::select, yes.type, test[i], yes[i], no[i]}));
  return result;
}

Value Expressions::ramp(const Value& base, const Value& stride, std::optional<Bits> lanes) {
  if (!lanes || *lanes < 1 || std::cmp_greater(*lanes, kMostLanes)) fail("a vector has no fixed length");
  Value result{base.type};
  for (Bits i = 0; i < *lanes; ++i) {
    for (const NodeId first : base.lanes)
      result.lanes.push_back(i == 0 ? first
                                    : binary(Op::add, first, binary(Op::multiply, stride[0], constant(i))));
  }
  if (result.lanes.size() > kMostLanes) fail("a vector is too long");
  return result;
}

Value Expressions::operation(const Expression& expression) {
  const std::string_view name = expression.text;
  const auto item = [&](std::size_t i) -> const Expression& { return argument(expression, i); };
  if (const auto* found = std::ranges::find(kOperators, name, &BinaryOperator::name);
      found != kOperators.end()) {
    const Value a = value(item(0));
    const Value b = value(item(1));
    return found->is_swapped ? binary(found->op, b, a) : binary(found->op, a, b);
  }
  if (name == "and" || name == "or" || name == "T.And" || name == "T.Or") {
    const bool is_and = name == "and" || name == "T.And";
    const Value a = cast(value(item(0)), kBool);
    return binary(is_and ? Op::bit_and : Op::bit_or, a, cast(guarded(a, is_and, item(1)), kBool));
  }
  if (name == "not" || name == "T.Not") return binary(Op::equal, value(item(0)), {kInt32, {constant(0)}});
  if (name == "T.Select" || name == "T.if_then_else") return select(item(0), item(1), item(2));
  if (name == "negate" && item(0).kind == Kind::literal) return literal(item(0).text, {}, true);
  if (name == ":") {
    // A ramp is printed as `first:first + length:stride`, whose end may have been folded.
    const Value base = value(item(0));
    const Value stride = expression.items.size() > 2 ? value(item(2)) : Value{kInt32, {constant(1)}};
    const bool is_sum = item(1).kind == Kind::operation && (item(1).text == "+" || item(1).text == "-");
    NodeId length = is_sum ? scalar(argument(item(1), 1)) : binary(Op::subtract, scalar(item(1)), base[0]);
    if (is_sum && item(1).text == "-") length = binary(Op::subtract, constant(0), length);
    return ramp(base, stride, constant_of(binary(Op::divide, length, stride[0])));
  }
  if (const auto type = name.starts_with("T.") ? type_named(name.substr(2)) : std::nullopt) {
    const bool negated = item(0).text == "negate";
    const Expression& number = negated ? argument(item(0), 0) : item(0);
    return number.kind == Kind::literal ? literal(number.text, type->element, negated)
                                        : cast(value(item(0)), type->element);
  }
  std::optional<Value> result = value_of_call(expression);
  if (!result) fail("{} is not modelled", name == "T.call_extern" ? item(1).string() : name);
  return *result;
}

Value Expressions::value(const Expression& expression) {
  if (++depth_ > kDeepest) fail("an expression is nested too deeply");
  Value result;
  const auto let = std::ranges::find(lets_, expression.text, &std::pair<std::string_view, Value>::first);
  if (expression.kind == Kind::literal || expression.text == "True" || expression.text == "False") {
    result = literal(expression.text, {});
  } else if (expression.kind == Kind::subscript) {
    result = load(expression);
  } else if (expression.kind != Kind::name) {
    result = operation(expression);
  } else if (let != lets_.end()) {
    result = let->second;
  } else {
    const Symbol& variable = symbol(expression.text);
    result = {variable.type.element, {}, variable.element.element};
    for (int i = 0; i < variable.type.lanes; ++i)
      result.lanes.push_back(read_slot(variable.slot + i, result.type));
  }
  --depth_;
  return result;
}

NodeId Expressions::advance(NodeId pointer, NodeId elements, int bits) {
  if (constant_of(elements) == 0) return pointer;
  return add({Op::add, kPointer, pointer, add({Op::multiply, kInt64, constant(bits, kInt64), elements})});
}

NodeId Expressions::first_element(const Symbol& buffer) {
  const NodeId data = read_slot(buffer.slot, kPointer);
  const int bits = buffer.element.element.bits * buffer.element.lanes;
  return buffer.offset != nullptr ? advance(data, scalar(*buffer.offset), bits) : data;
}

std::vector<Axis> Expressions::axes_of(const Symbol& buffer) {
  if (buffer.shape == nullptr) fail("a pointer is used as a buffer");
  std::vector<Axis> axes(buffer.shape->items.size());
  const bool has_strides = buffer.strides != nullptr && buffer.strides->items.size() == axes.size();
  NodeId dense = constant(1, kInt64);
  for (std::size_t i = axes.size(); i-- > 0;) {
    // A flat buffer's length is made up where a pass needs no true one, and may be costly to compute.
    const bool is_needed = axes.size() > 1 || program_.stage.guards_pending || program_.stage.tiles_pending;
    axes[i].size = is_needed ? scalar(buffer.shape->items[i]) : dense;
    axes[i].stride = has_strides ? add({Op::cast, kInt64, scalar(buffer.strides->items[i])}) : dense;
    dense = binary(Op::multiply, dense, axes[i].size);
  }
  return axes;
}

Place Expressions::place(const Expression& subscript) {
  const Symbol buffer = symbol(subscript.text);
  const std::vector<Axis> axes = axes_of(buffer);
  if (!axes.empty() && axes.size() != subscript.items.size())
    fail("{} has {} dimensions", subscript.text, axes.size());
  const bool is_guarded = program_.stage.guards_pending && buffer.scope == "global";
  Value offset{kInt64, {constant(0, kInt64)}};
  Value inside{kBool, {constant(1, kBool)}};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Value index = value(subscript.items[i]);
    const Value step =
        constant_of(axes[i].stride) == 1 ? index : binary(Op::multiply, {kInt64, {axes[i].stride}}, index);
    offset = i == 0 ? step : binary(Op::add, cast(offset, kInt64), step);
    if (!is_guarded) continue;
    inside = binary(Op::bit_and, inside, binary(Op::less_equal, {kInt32, {constant(0)}}, index));
    inside = binary(Op::bit_and, inside, binary(Op::less, index, {kInt64, {axes[i].size}}));
  }
  const Type type = buffer.element.element;
  const NodeId first = first_element(buffer);
  Place result{{kPointer, {}, type}};
  for (std::size_t i = 0; i < offset.lanes.size(); ++i) {
    const NodeId element = advance(first, offset[i], type.bits * buffer.element.lanes);
    for (int part = 0; part < buffer.element.lanes; ++part) {
      result.pointers.lanes.push_back(advance(element, constant(part), type.bits));
      if (is_guarded) result.inside.push_back(inside[i]);
    }
  }
  const std::size_t width = result.pointers.lanes.size() * type.bits;
  const bool is_contiguous =
      axes.size() == 1 && subscript.items[0].text == ":" && subscript.items[0].items.size() == 2;
  if (is_contiguous && !program_.stage.tiles_pending && !program_.stage.is_for_ascend && !buffer.is_local() &&
      std::has_single_bit(width))
    result.alignment = static_cast<int>(std::min(width, kWidestVector));
  return result;
}

Value Expressions::load(const Value& pointers, Type type, const std::vector<NodeId>& inside, int alignment) {
  Value result{type};
  const std::size_t lanes = pointers.lanes.size();
  for (std::size_t i = 0; i < lanes; ++i) {
    const NodeId guard = both(guard_for(i, lanes), inside.empty() ? kNoNode : inside[i]);
    result.lanes.push_back(add({Op::load, type, pointers[i], kNoNode, guard, i == 0 ? alignment : 0}));
  }
  return result;
}

Value Expressions::load(const Expression& subscript) {
  const Place where = place(subscript);
  Value result = load(where.pointers, where.pointers.pointee, where.inside, where.alignment);
  const auto safe = safe_values_.find(symbol(subscript.text).slot);
  if (safe == safe_values_.end() || where.inside.empty()) return result;
  const NodeId outside = cast(value(*safe->second), result.type)[0];
  for (std::size_t i = 0; i < result.lanes.size(); ++i)
    result.lanes[i] = add({Op::select, result.type, where.inside[i], result[i], outside});
  return result;
}

Operand Expressions::sliced_region(const Expression& slices) {
  const Symbol buffer = symbol(slices.text);
  Operand result{{}, slices.text, {first_element(buffer)}, buffer.element.element, true};
  result.axes = axes_of(buffer);
  if (slices.items.size() != result.axes.size())
    fail("{} has {} dimensions", slices.text, result.axes.size());
  for (std::size_t i = 0; i < result.axes.size(); ++i) {
    const Expression& index = slices.items[i];
    Axis& axis = result.axes[i];
    axis.start = scalar(index.text == ":" ? argument(index, 0) : index);
    axis.extent =
        index.text == ":" ? binary(Op::subtract, scalar(argument(index, 1)), axis.start) : constant(1);
  }
  return result;
}

Operand Expressions::operand(const Expression& expression) {
  Operand result;
  if (expression.kind == Kind::keyword) {
    result = expression.items[0].text == "apply" ? Operand{} : operand(expression.items[0]);
    result.keyword = expression.text;
  } else if (expression.kind == Kind::literal && expression.text.starts_with('"')) {
    result.text = expression.string();
  } else if (expression.text == "T.region") {
    const Expression& corner = argument(expression, 0);
    const Symbol buffer = symbol(corner.text);
    result = {{}, corner.text, {first_element(buffer)}, buffer.element.element, true};
    result.axes = axes_of(buffer);
    if (corner.items.size() != result.axes.size())
      fail("{} has {} dimensions", corner.text, result.axes.size());
    for (std::size_t i = 0; i < result.axes.size(); ++i) {
      const std::size_t from_end = result.axes.size() - i;
      const bool has_extent = from_end + 2 <= expression.items.size();
      const Expression& start = corner.items[i];
      result.axes[i].start = scalar(start.text == ":" || start.text == "T.Ramp" ? argument(start, 0) : start);
      result.axes[i].extent =
          has_extent ? scalar(expression.items[expression.items.size() - from_end]) : constant(1);
    }
    if (const auto safe = safe_values_.find(buffer.slot); safe != safe_values_.end())
      result.nodes.push_back(cast(value(*safe->second), result.type)[0]);
  } else if (expression.text == "T.create_tma_descriptor" || expression.text == ",") {
    for (const Expression& item : expression.items) result.nodes.push_back(scalar(item));
  } else if (expression.kind == Kind::subscript && (contains(symbol(expression.text).scope, "barrier") ||
                                                    contains(symbol(expression.text).scope, "descriptor"))) {
    result = {{}, expression.text, {place(expression).pointers[0]}, unsigned_type(64), true};
  } else {
    Value given = value(expression);
    result.is_pointer = given.type == kPointer;
    result.type = result.is_pointer ? given.pointee : given.type;
    result.nodes = std::move(given.lanes);
    if (expression.text == "T.tvm_access_ptr") {
      result.text = without_data(argument(expression, 1).text);
      result.starts_buffer = argument(expression, 2).text == "0";
      result.extent = scalar(argument(expression, 3));
      result.access = static_cast<int>(constant_of(scalar(argument(expression, 4))).value_or(3));
    }
  }
  return result;
}

}  // namespace kw::tir::values
