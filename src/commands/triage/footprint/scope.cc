#include "commands/triage/footprint/scope.h"

#include "base/text.h"

namespace kw::tir {
namespace {

using Kind = Expression::Kind;

// A narrower type would wrap around, which is not modelled.
bool is_index_type(std::string_view type) {
  return type == "int32" || type == "int64" || type == "uint32" || type == "uint64";
}

}  // namespace

std::string_view string_of(const Expression* expression) {
  if (expression == nullptr || expression->text.size() < 2 || !expression->text.starts_with('"')) return {};
  return expression->text.substr(1, expression->text.size() - 2);
}

const View* Scope::view(std::string_view name) const {
  if (name.ends_with(".data")) name.remove_suffix(5);
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second.view.get();
}

Term Scope::value(const Expression* expression) const {
  if (expression == nullptr) return kUnknown;
  const std::string_view text = expression->text;
  if (expression->kind == Kind::literal) {
    const auto number = parse_integer(text);
    return number ? constant(*number) : kUnknown;
  }
  if (expression->kind == Kind::name) {
    if (text == "True" || text == "False") return constant(text == "True" ? 1 : 0);
    const auto found = names_.find(text);
    return found == names_.end() ? kUnknown : found->second.value;
  }
  return expression->kind == Kind::call || expression->kind == Kind::operation ? value_of_call(*expression)
                                                                               : kUnknown;
}

Term Scope::value_of_call(const Expression& call) const {
  const std::string_view name = call.text;
  const auto operand = [&](std::size_t position) { return value(call.argument(position)); };
  if (const auto op = binary_op(name)) return indices_->binary(*op, operand(0), operand(1));
  if (name == "not" || name == "T.Not") return indices_->negation(operand(0));
  if (name == "negate") return indices_->binary(Op::subtract, constant(0), operand(0));
  if (name == "T.Cast") return is_index_type(string_of(call.argument(0))) ? operand(1) : kUnknown;
  if (name == "T.likely" || name == "T.bool" || (name.starts_with("T.") && is_index_type(name.substr(2))))
    return operand(0);
  // Some one thread is elected, and which one does not change what is touched.
  if (name == "T.tl_shuffle_elect") return constant(1);
  if (name == "T.if_then_else" || name == "T.Select") {
    const Term otherwise = indices_->negation(operand(0));
    return indices_->binary(Op::add,
                            indices_->binary(Op::multiply, operand(1), indices_->negation(otherwise)),
                            indices_->binary(Op::multiply, operand(2), otherwise));
  }
  return kUnknown;
}

View Scope::declared_view(const Expression& call, std::size_t first, std::string tensor) const {
  View view{std::move(tensor), std::string(string_of(call.argument(first + 1)))};
  if (view.type.empty()) view.type = "float32";
  const Expression* shape = call.argument(first);
  if (shape == nullptr || shape->text != ",") return view;
  if (const Expression* offset = call.keyword("elem_offset"); offset && value_of(value(offset)) != 0)
    return view;
  for (const Expression& extent : shape->items) view.shape.push_back(value(&extent));
  const Expression* strides = call.keyword("strides");
  view.strides.resize(view.shape.size());
  Term dense = constant(1);
  for (std::size_t i = view.shape.size(); i-- > 0;) {
    view.strides[i] = strides != nullptr ? value(strides->argument(i)) : dense;
    dense = indices_->binary(Op::multiply, dense, view.shape[i]);
  }
  return view;
}

Term Scope::enter_loop(Term begin, Term end, Term step) {
  const bool is_counted = begin != kUnknown && end != kUnknown && value_of(step) > 0;
  const Term counter = is_counted ? indices_->counter(loops.size(), begin, end) : kUnknown;
  assume(counter == kUnknown ? kUnknown : indices_->binary(Op::less, begin, end));
  loops.push_back(std::make_shared<Loop>(begin, end, step, constant(0)));
  return counter;
}

}  // namespace kw::tir
