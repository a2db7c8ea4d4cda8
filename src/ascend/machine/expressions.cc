// Expressions. Whatever is known is computed, and the rest becomes a term.
#include <fmt/core.h>

#include <cmath>

#include "ascend/machine/machine.h"
#include "ascend/operations/operation.h"

namespace kw::ascend {
namespace {

using Kind = Node::Kind;

constexpr std::int64_t kMaxSettledValues = 32;
constexpr const char* kRunsOnlyAtTimes = "it is in a side of `?:`, `&&` or `||` that data chooses; use `if`";

bool is_comparison(Op op) { return op >= Op::less; }

bool is_uint64(const Type& type) { return type.bits == 64 && type.is_unsigned; }

// An address this far out may have been cut to what `limited` allows, and is no longer exact.
bool is_out_of_reach(Scalar address) { return std::abs(limited(address.constant)) >= kHuge / 16; }

bool is_known_number(const Value& value) {
  return (value.kind == Value::Kind::integer || value.kind == Value::Kind::real) && value.scalar.is_known();
}

double as_double(const Value& value) {
  return value.kind == Value::Kind::real ? std::bit_cast<double>(value.scalar.constant)
                                         : static_cast<double>(value.scalar.constant);
}

Value fold_reals(Op op, double a, double b) {
  if (op == Op::logical_and || op == Op::logical_or)
    return Value::of(*fold(op, a != 0 ? 1 : 0, b != 0 ? 1 : 0));
  if (is_comparison(op)) return Value::of(*fold(op, a < b ? -1 : a == b ? 0 : 1, 0));
  if (op == Op::add || op == Op::subtract) return Value::real(op == Op::add ? a + b : a - b);
  if (op == Op::min || op == Op::max) return Value::real(op == Op::min ? std::min(a, b) : std::max(a, b));
  if (op == Op::multiply) return Value::real(a * b);
  return (op == Op::divide || op == Op::floor_divide) && b != 0 ? Value::real(a / b) : Value{};
}

std::int64_t truncated(std::int64_t number, const Type& type) {
  if (type.bits >= 64) return number;
  const std::uint64_t high = static_cast<std::uint64_t>(number) << (64 - type.bits);
  return type.is_unsigned ? static_cast<std::int64_t>(high >> (64 - type.bits))
                          : static_cast<std::int64_t>(high) >> (64 - type.bits);
}

}  // namespace

Value Machine::evaluate(const Node& node) {
  if (node.kind == Kind::integer)
    return {.kind = Value::Kind::integer, .scalar = {node.number}, .is_uint64 = is_uint64(node.type)};
  if (node.kind == Kind::variable) return slot(node.number);
  analysis_.spend_on_a_term();
  return analysis_.is_spent() ? Value{} : compute(node);
}

Value Machine::compute(const Node& node) {
  switch (node.kind) {
    case Kind::real:
      return {.kind = Value::Kind::real, .scalar = {node.number}};
    case Kind::word:
      return {.kind = Value::Kind::word, .node = &node};
    case Kind::list:
      return {.kind = Value::Kind::list, .node = &node};
    case Kind::builtin:
      return builtin(static_cast<Builtin>(node.number));
    case Kind::binary: {
      if (node.op == Op::logical_and || node.op == Op::logical_or) return logical(node);
      const Value left = evaluate(*node.children[0]);
      return apply(node.op, left, evaluate(*node.children[1]));
    }
    case Kind::select:
      return select(node);
    case Kind::cast:
      return convert(evaluate(*node.children[0]), node.type);
    case Kind::index: {
      const Value view = element(node);
      // Indexing a tensor object gives a view from that element on; indexing anything else reads it.
      return view.is_view() && view.node != nullptr && view.node->kind != Kind::call ? view
                                                                                     : load(view, node);
    }
    case Kind::address:
      if (node.children[0]->kind == Kind::index) return element(*node.children[0]);
      if (Value* escaped = variable(*node.children[0]); escaped != nullptr && launches_ == nullptr)
        *escaped = {};
      return Value::view(Analysis::whole(Memory::local), {}, {});
    case Kind::member:
      evaluate(*node.children[0]);
      return {};
    case Kind::assign:
      return assign(node);
    case Kind::call:
    case Kind::method:
    case Kind::launch:
      return call(node);
    case Kind::opaque:
      not_understood(node, node.text, "it is not modelled", true);
      return {};
    default:
      return {};
  }
}

Value Machine::builtin(Builtin which) {
  if (which == Builtin::is_cube || which == Builtin::is_vector)
    return Value::of((core_ == kCube) == (which == Builtin::is_cube) ? 1 : 0);
  if (which >= Builtin::thread_x)
    return Value::of(
        thread_.at(static_cast<std::size_t>(which) - static_cast<std::size_t>(Builtin::thread_x)));
  if (gathering_ != nullptr) gathering_->depends_on_block = true;
  return Value::of(which == Builtin::block ? block_ : core_ == kCube ? 0 : core_ - 1);
}

Value Machine::fresh(bool is_float) {
  if (gathering_ != nullptr) return {};
  const Scalar scalar = terms_.unknown(mix(history_, ++unknowns_), {}, core_);
  return {.kind = is_float ? Value::Kind::real : Value::Kind::integer, .scalar = scalar};
}

std::uint64_t Machine::hash_of(const Value& value) const {
  if (value.kind == Value::Kind::word) return std::hash<std::string>{}(value.node->text);
  return mix(terms_.hash(value.scalar),
             (std::uint64_t{value.buffer} << 8) | static_cast<std::uint64_t>(value.kind));
}

Scalar Machine::scalar_of(const Value& value) {
  if (value.kind == Value::Kind::integer || value.kind == Value::Kind::real) return value.scalar;
  // The rest is not data, which may be anything, but has a value that we failed to follow. No core made it.
  constexpr auto kNoCore = static_cast<std::int32_t>(kCores);
  if (value.kind != Value::Kind::word) return terms_.unknown(mix(history_, ++unknowns_), {}, kNoCore);
  const auto given = analysis_.options.values.find(value.word());
  return given != analysis_.options.values.end() ? Scalar{given->second}
                                                 : terms_.unknown(hash_of(value), {}, kNoCore);
}

Value Machine::opaque(const Node& site, std::span<const Value> arguments, bool is_float) {
  if (gathering_ != nullptr) return {};
  Scalar result = terms_.unknown(std::hash<std::string>{}(site.text));
  for (const Value& argument : arguments) result = terms_.opaque(0, result, scalar_of(argument));
  return {.kind = is_float ? Value::Kind::real : Value::Kind::integer, .scalar = result};
}

Amount Machine::amount(const Value& value) {
  if (value.is_known_integer()) return value.scalar.constant;
  if (value.kind != Value::Kind::integer && value.kind != Value::Kind::word) return {kHuge, false};
  const Bounds bounds = path_.bounds(scalar_of(value));
  return {bounds.most, bounds.least == bounds.most};
}

std::optional<std::int64_t> Machine::settle(const Value& value, const Node& site) {
  if (value.is_known_integer()) return value.scalar.constant;
  if (gathering_ != nullptr || value.kind == Value::Kind::real) return std::nullopt;
  const Scalar scalar = scalar_of(value);
  const Bounds bounds = path_.bounds(scalar);
  if (bounds.least < 0 || bounds.most - bounds.least >= kMaxSettledValues) return std::nullopt;
  for (std::int64_t candidate = bounds.least; candidate < bounds.most; ++candidate)
    if (path_.decide(terms_.apply(Op::equal, scalar, {candidate}), site, true)) return candidate;
  return bounds.most;
}

Value Machine::advance(Value view, const Value& elements) {
  if (!view.is_view() || view.bits == 0) return {};
  if (is_out_of_reach(view.scalar) && !(elements.is_known_integer() && elements.scalar.constant == 0)) {
    view.scalar = scalar_of(wrapped());
    return view;
  }
  if (elements.is_known_integer() && view.scalar.is_known()) {
    view.scalar.constant =
        limited(view.scalar.constant + limited_product(elements.scalar.constant, view.bits) / 8);
    return view;
  }
  const Scalar count = gathering_ != nullptr && elements.kind == Value::Kind::nothing ? terms_.unknown(0)
                                                                                      : scalar_of(elements);
  const Scalar bytes = view.bits >= 8 ? terms_.apply(Op::multiply, count, {view.bits / 8})
                                      : terms_.apply(Op::divide, count, {8 / view.bits});
  view.scalar = terms_.apply(Op::add, view.scalar, bytes);
  view.scalar.constant = limited(view.scalar.constant);
  return view;
}

// Nobody means an offset or a bound to pass 64 bits, so nothing is proved from what is left of one. A hash
// may wrap, and does no harm as a value that is not followed.
Value Machine::wrapped() {
  has_wrapped_ = true;
  return {};
}

Value Machine::apply_to_integers(Op op, const Value& a, const Value& b) {
  const bool is_shift = op == Op::shift_left || op == Op::shift_right;
  const bool is_unsigned = a.is_uint64 || (b.is_uint64 && !is_shift);
  const auto typed = [&](Scalar result) {
    return Value{
        .kind = Value::Kind::integer, .scalar = result, .is_uint64 = is_unsigned && !is_comparison(op)};
  };
  const std::int64_t x = a.scalar.constant;
  const std::int64_t y = b.scalar.constant;
  if (a.scalar.is_known() && b.scalar.is_known()) {
    if (overflows(op, x, y) && (!is_unsigned || overflows<std::uint64_t>(op, x, y))) return wrapped();
    if (const auto result = is_unsigned ? fold_unsigned(op, x, y) : fold(op, x, y)) return typed({*result});
  } else if (op <= Op::multiply && (limited(x) != x || limited(y) != y)) {
    return wrapped();
  } else if (is_unsigned && heeds_sign(op)) {
    // Terms are signed. One with no lower limit is tried both ways as it is.
    for (const Scalar operand : {a.scalar, b.scalar}) {
      const std::int64_t least = path_.bounds(operand).least;
      if (least < 0 && (least > -kHuge || operand.is_known())) return wrapped();
    }
  }
  return typed(terms_.apply(op, a.scalar, b.scalar));
}

Value Machine::apply(Op op, const Value& a, const Value& b) {
  if (a.kind == Value::Kind::integer && b.kind == Value::Kind::integer) return apply_to_integers(op, a, b);
  if (a.is_view() != b.is_view()) {
    if (op == Op::add) return a.is_view() ? advance(a, b) : advance(b, a);
    if (op == Op::subtract && a.is_view()) return advance(a, apply(op, Value::of(0), b));
  }
  if (gathering_ != nullptr && (a.kind == Value::Kind::nothing || b.kind == Value::Kind::nothing)) return {};
  if (a.kind == Value::Kind::real || b.kind == Value::Kind::real) return apply_to_reals(op, a, b);
  const Scalar left = scalar_of(a);
  return Value::of(terms_.apply(op, left, scalar_of(b)));
}

Value Machine::apply_to_reals(Op op, const Value& a, const Value& b) {
  if (is_known_number(a) && is_known_number(b)) return fold_reals(op, as_double(a), as_double(b));
  if (gathering_ != nullptr) return {};
  // Each comparison is put in terms of < and ==, so that a test and its opposite are seen to be so.
  if (op == Op::greater || op == Op::less_equal)
    return apply(op == Op::greater ? Op::less : Op::greater_equal, b, a);
  if (op == Op::greater_equal || op == Op::not_equal)
    return apply(Op::equal, apply(op == Op::not_equal ? Op::equal : Op::less, a, b), Value::of(0));
  const Scalar left = scalar_of(a);
  const Scalar result = terms_.opaque(static_cast<std::uint64_t>(op), left, scalar_of(b),
                                      is_comparison(op) ? Bounds{0, 1} : Bounds{});
  return {.kind = is_comparison(op) ? Value::Kind::integer : Value::Kind::real, .scalar = result};
}

Value Machine::speculate(const Node& node) {
  ++speculating_;
  const Value value = evaluate(node);
  --speculating_;
  return value;
}

Value Machine::logical(const Node& node) {
  const Value left = evaluate(*node.children[0]);
  if (!left.is_known_integer()) return apply(node.op, left, speculate(*node.children[1]));
  const bool is_true = left.scalar.constant != 0;
  if (is_true == (node.op == Op::logical_or)) return Value::of(is_true ? 1 : 0);
  return apply(Op::not_equal, evaluate(*node.children[1]), Value::of(0));
}

Value Machine::select(const Node& node) {
  const Value condition = evaluate(*node.children[0]);
  if (condition.is_known_integer()) return evaluate(*node.children[condition.scalar.constant != 0 ? 1 : 2]);
  const Value then = speculate(*node.children[1]);
  const Value otherwise = speculate(*node.children[2]);
  if (gathering_ != nullptr) return {};
  if (then.is_view() || otherwise.is_view()) return decide(condition, node, true) ? then : otherwise;
  const std::array parts{scalar_of(condition), scalar_of(then), scalar_of(otherwise)};
  if (then.kind != Value::Kind::real && otherwise.kind != Value::Kind::real)
    return Value::of(terms_.select(parts[0], parts[1], parts[2]));
  return {.kind = Value::Kind::real,
          .scalar = terms_.opaque(1, parts[0], terms_.opaque(0, parts[1], parts[2]))};
}

Value Machine::convert(Value value, const Type& type) {
  if (type.is_pointer) {
    const bool is_on_chip = type.memory > Memory::gm && type.memory < Memory::local;
    if (value.kind == Value::Kind::integer && is_on_chip)
      return Value::view(Analysis::whole(type.memory), {limited(value.scalar.constant), value.scalar.sum},
                         type);
    return value.is_view() ? Value::view(value.buffer, value.scalar, type) : Value{};
  }
  if (type.bits == 0 || value.kind == Value::Kind::word) return value;
  if (value.kind != Value::Kind::integer && value.kind != Value::Kind::real)
    return value.is_view() ? Value{} : value;
  if (type.is_bool) return apply(Op::not_equal, value, Value::of(0));
  if (type.is_float == (value.kind == Value::Kind::real)) {
    if (value.is_known_integer()) value.scalar.constant = truncated(value.scalar.constant, type);
    value.is_uint64 = is_uint64(type);
    return value;
  }
  if (!value.scalar.is_known())
    return {.kind = type.is_float ? Value::Kind::real : Value::Kind::integer,
            .scalar = terms_.opaque(2, value.scalar, {})};
  if (type.is_float) return Value::real(as_double(value));
  const double number = as_double(value);
  return std::abs(number) < static_cast<double>(kHuge) ? Value::of(static_cast<std::int64_t>(number))
                                                       : Value{};
}

// The view that starts at `base[i]` or `base[i, j]`.
Value Machine::element(const Node& index) {
  const Value base = evaluate(*index.children[0]);
  if (index.children.size() == 2) return advance(base, evaluate(*index.children[1]));
  const auto found = base.is_view() && base.node != nullptr ? shapes_.find(base.node->id) : shapes_.end();
  if (found == shapes_.end() || found->second.strides.size() + 1 != index.children.size()) return {};
  Value offset = Value::of(0);
  for (std::size_t i = 1; i < index.children.size(); ++i) {
    const Value position = evaluate(*index.children[i]);
    offset = apply(Op::add, offset, apply(Op::multiply, position, shapes_[base.node->id].strides[i - 1]));
  }
  return advance(base, offset);
}

Value Machine::assign(const Node& node) {
  const Node* target = node.children[0];
  Value value = evaluate(*node.children[1]);
  if (value.kind == Value::Kind::list) value = {};
  if (target->kind == Kind::variable) {
    if (speculating_ > 0 && gathering_ == nullptr)
      not_understood(node, fmt::format("the assignment at line {}", node.place.line), kRunsOnlyAtTimes, true);
    const Value old = slot(target->number);
    if (node.op != Op::none) value = apply(node.op, old, value);
    if (!value.is_view() || target->type.bits != 0) value = convert(value, target->type);
    slot(target->number) = value;
    return node.number == 1 ? old : value;
  }
  const bool is_member = target->kind == Kind::member;
  while (target->kind == Kind::member) target = target->children[0];
  if (is_member && target->kind == Kind::variable) return value;
  const Value view = target->kind == Kind::index ? element(*target) : Value{};
  if (node.op != Op::none) value = apply(node.op, load(view, node), value);
  store(view, is_member ? Value{} : value, node);
  return value;
}

Value Machine::call(const Node& node) {
  const Analysis::Link& link = analysis_.links[node.id];
  std::vector<Value> arguments;
  arguments.reserve(node.children.size());
  for (const Node* argument : node.children) arguments.push_back(evaluate(*argument));
  if (must_stop()) return {};

  if (node.kind == Kind::launch) {
    if (launches_ != nullptr && analysis_.program.dialect == Dialect::tir) {
      launches_->push_back({.blocks = arguments[0]});
      trace_.is_whole = false;  // the rest is the kernel
    }
    if (launches_ != nullptr && link.function != nullptr)
      launches_->push_back({link.function, arguments[0], {arguments.begin() + 1, arguments.end()}});
    return {};
  }
  if (link.function != nullptr && !link.function->is_vector_function)
    return invoke(*link.function, arguments, &node);
  if (link.function == nullptr && link.operation == nullptr) return unknown_call(node, arguments);
  if (link.function != nullptr || link.operation->side != Side::pure) {
    if (launches_ != nullptr) return {};
    if (speculating_ > 0 && gathering_ == nullptr && node.kind == Kind::call)
      not_understood(node, fmt::format("`{}` at line {}", node.text, node.place.line), kRunsOnlyAtTimes,
                     true);
    fingerprint_ = node.id;
    for (const Value& argument : arguments) {
      const std::uint64_t hash = hash_of(argument);
      history_ = mix(history_, hash);
      if (!argument.is_view() || !argument.scalar.is_known()) fingerprint_ = mix(fingerprint_, hash);
    }
    history_ = mix(history_, node.id);
  }
  if (link.function == nullptr) return perform(*link.operation, *this, node, arguments);
  run_vector_function(*link.function, arguments, {1, 1, 1}, node);
  return {};
}

Value Machine::unknown_call(const Node& node, std::span<const Value> arguments) {
  const bool takes_memory = std::ranges::any_of(arguments, [&](const Value& argument) {
    return argument.is_view() && analysis_.buffer(argument.buffer).memory != Memory::local;
  });
  // In a vector function, a call with no pointer can only be arithmetic on registers.
  if (gathering_ != nullptr && !takes_memory) return {};
  if (gathering_ != nullptr) gathering_->depends_on_block = true;
  const bool is_new = !analysis_.faults.has_skipped(node);
  not_understood(node, is_new ? fmt::format("the call to `{}`", node.text) : "",
                 "it is not in the table of operations, so what it reads, writes and orders is unknown",
                 !takes_memory);
  return fresh(false);
}

}  // namespace kw::ascend
