#include "tir/values/buffers.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "tir/values/memory.h"

namespace kw::tir::values {
namespace {

using Kind = Instruction::Kind;

// More than any of Ascend's memories, whose capacity `check` judges.
constexpr Bits kArenaBits = Bits{8} << 20;

}  // namespace

void Buffers::assign(std::uint32_t slot, const Value& value) {
  for (const NodeId lane : value.lanes) next_.effects.push_back({slot++, lane});
  emit(Kind::bind);
}

void Buffers::bind(std::string_view name, const Value& value) {
  Symbol& made = define(name, {value.type, static_cast<int>(value.lanes.size())});
  made.element = {value.pointee};
  assign(made.slot, value);
}

void Buffers::declare_parameter(const Expression& parameter) {
  const Expression& annotation = parameter.items[0];
  const bool is_buffer = annotation.text == "T.Buffer";
  const Type type =
      is_buffer ? kPointer : type_of(annotation.text.substr(annotation.text.find('.') + 1)).element;
  program_.parameters.push_back({parameter.text, define(parameter.text, {type}).slot, type});
  if (is_buffer) match(parameter.text, symbol(parameter.text).slot, annotation, 0);
}

Symbol Buffers::buffer_from(const Expression& call, std::size_t shape) const {
  const Expression* type =
      call.argument(shape + 1) != nullptr ? call.argument(shape + 1) : call.keyword("dtype");
  const Expression* scope = call.text == "T.allocate" ? call.argument(2) : call.keyword("scope");
  return {.element = type_of(type != nullptr ? type->string() : "float32"),
          .scope = scope != nullptr ? scope->string() : "global",
          .shape = &argument(call, shape),
          .strides = call.keyword("strides"),
          .offset = call.keyword("elem_offset")};
}

std::vector<Dimension> Buffers::dimensions(const Expression* list) {
  std::vector<Dimension> found;
  for (const Expression& item : list != nullptr ? std::span(list->items) : std::span<const Expression>()) {
    const bool is_symbol = item.kind == Expression::Kind::name;
    found.push_back(is_symbol ? Dimension{0, static_cast<int>(symbol(item.text).slot), item.text}
                              : Dimension{constant_of(scalar(item)).value_or(-1)});
  }
  return found;
}

void Buffers::match(std::string_view name, std::uint32_t slot, const Expression& call, std::size_t shape) {
  const auto parameter = std::ranges::find(program_.parameters, slot, &Parameter::slot);
  Symbol buffer = buffer_from(call, shape);
  buffer.slot = slot;
  if (parameter != program_.parameters.end() && !parameter->is_tensor) {
    if (buffer.element.lanes != 1) fail("{} is a tensor of vectors", name);
    // The printer numbers a tensor whose handle has taken its name.
    const bool is_numbered = name.starts_with(parameter->name) && name.substr(parameter->name.size()) == "_1";
    *parameter = {is_numbered ? parameter->name : name,
                  slot,
                  buffer.element.element,
                  true,
                  dimensions(buffer.shape),
                  dimensions(buffer.strides)};
    for (std::size_t i = 0; i < parameter->shape.size(); ++i) {
      if (parameter->shape[i].constant >= 0) continue;
      parameter->shape[i].symbol = static_cast<int>(program_.slots);
      assign(program_.slots++, value(buffer.shape->items[i]));
    }
    if (std::ranges::any_of(parameter->shape, [](const Dimension& d) { return d.constant < 0; })) {
      next_.target = parameter - program_.parameters.begin();
      next_.condition = kNoNode;
      emit(Kind::allocate);
    }
  }
  if (const Expression* data = call.keyword("data"))
    assign(symbol(data->text).slot, {kPointer, {read_slot(slot, kPointer)}});
  symbols_.emplace_back(name, buffer);
}

// Until InferAllocScope has run, a buffer is in L1 if the cube unit reads it, and else in UB.
void Buffers::survey_matrices(Statements body) {
  std::vector<std::pair<std::string_view, std::string_view>> copies;
  std::set<std::string_view> in_l0;
  walk(body, [&](const Statement& statement) {
    const Expression& call = statement.value;
    if (call.text == "T.ascend_copy")
      copies.emplace_back(argument(argument(call, 0), 0).text, argument(argument(call, 1), 0).text);
    if (call.text != "T.ascend_gemm_v0" && call.text != "T.ascend_mma") return;
    for (const std::size_t i : {1, 2})
      (call.text == "T.ascend_mma" ? in_l0 : in_l1_)
          .insert(without_data(argument(argument(call, i), 1).text));
  });
  for (const auto& [source, destination] : copies) {
    if (in_l0.contains(destination)) in_l1_.insert(source);
  }
  program_.has_fractals = copies.empty();
}

Space Buffers::space_of(std::string_view name, const Symbol& buffer) const {
  const std::string_view scope = buffer.scope;
  if (scope == "global") return Space::global;
  if (buffer.is_local()) return Space::local;
  if (scope == "shared.tmem") fail("tensor memory is not modelled");
  if (!program_.stage.is_for_ascend)
    return scope == "shared" || scope == "shared.dyn" ? Space::shared : Space::fragment;
  const bool is_undecided = program_.stage.scopes_pending && scope == "shared.dyn" && !in_l1_.contains(name);
  return scope == "shared" || scope == "shared.ub" || is_undecided ? Space::local : Space::fragment;
}

NodeId Buffers::new_memory(std::string_view name, Space space, NodeId bits) {
  next_.target = program_.parameters.size() + program_.allocations.size();
  next_.condition = bits;
  program_.allocations.push_back({name, space});
  if (next_.target >= kMostMemories) fail("it has too many buffers");
  return constant(pointer_to(program_.instructions[emit(Kind::allocate)].target), kPointer);
}

void Buffers::allocate(std::string_view name, const Symbol& buffer, const Expression& call) {
  const Space space = space_of(name, buffer);
  const Expression* address = addresses_ != nullptr && !buffer.is_local() ? addresses_->entry(name) : nullptr;
  NodeId pointer = kNoNode;
  if (address != nullptr) {
    if (!arenas_.contains(buffer.scope))
      arenas_[buffer.scope] = *constant_of(new_memory(buffer.scope, space, constant(kArenaBits, kInt64)));
    const NodeId offset = binary(Op::multiply, constant(8, kInt64), scalar(*address));
    pointer = binary(Op::add, constant(arenas_[buffer.scope], kPointer), offset);
  } else {
    NodeId bits = constant(buffer.element.element.bits * buffer.element.lanes, kInt64);
    const bool has_strides = buffer.strides != nullptr && !buffer.strides->items.empty();
    if (has_strides) bits = binary(Op::multiply, bits, scalar(buffer.strides->items[0]));
    for (const Expression& size : buffer.shape->items) {
      bits = binary(Op::multiply, bits, scalar(size));
      if (has_strides) break;
    }
    pointer = new_memory(name, space, bits);
  }
  assign(buffer.slot, {kPointer, {pointer}});
  if (const auto counts = barrier_counts_.find(buffer.slot); counts != barrier_counts_.end()) {
    for (const Expression& count : counts->second->items)
      program_.barrier_counts[std::string(name)].push_back(constant_of(scalar(count)).value_or(1));
  }
  if (buffer.scope != "local.var") return;
  const Expression* first = first_values_.contains(name) ? first_values_[name] : nullptr;
  if (const Expression* notes = call.keyword("annotations"); notes != nullptr && first == nullptr)
    first = notes->entry("tl.local_var_init");
  const Value initial =
      cast(first != nullptr ? value(*first) : Value{kInt32, {constant(0)}}, buffer.element.element);
  next_.effects.push_back({read_slot(buffer.slot, kPointer), initial[0]});
  emit(Kind::store);
}

void Buffers::declare_buffer(std::string_view name, const Expression& call) {
  Symbol buffer = buffer_from(call, 0);
  const Expression* data = call.keyword("data");
  buffer.slot = data != nullptr ? symbol(data->text).slot : define(name, {kPointer}).slot;
  buffer.is_declared_only = data == nullptr && call.text == "T.Buffer";
  const bool owns = contains(call.text, "alloc") || (call.text == "T.decl_buffer" && data == nullptr);
  // Past the block that allocated it, the printer declares a buffer again, and does not say whose data it
  // has.
  if (const auto earlier = shared_slots_.find(name);
      buffer.is_declared_only && earlier != shared_slots_.end())
    buffer.slot = earlier->second;
  if (owns && buffer.scope == "shared") shared_slots_[name] = buffer.slot;
  if (owns) allocate(data != nullptr ? without_data(data->text) : name, buffer, call);
  symbols_.emplace_back(name, buffer);
}

void Buffers::definition(std::string_view name, const Expression& given) {
  const std::string_view callee = given.kind == Expression::Kind::call ? given.text : "";
  const auto type = callee.starts_with("T.") ? type_named(callee.substr(2)) : std::nullopt;
  if (callee == "T.match_buffer") {
    if (argument(given, 0).kind != Expression::Kind::name) fail("T.match_buffer of a region is not modelled");
    match(name, symbol(given.items[0].text).slot, given, 1);
  } else if (callee == "T.Buffer" || callee == "T.allocate" || callee.ends_with("_buffer")) {
    declare_buffer(name, given);
  } else if (type && (callee == "T.handle" || given.argument(0) == nullptr)) {
    Symbol& declared = symbols_.emplace_back(name, Symbol{program_.slots, *type}).second;
    program_.slots += type->lanes;
    declared.is_declared_only = true;
    if (given.argument(0) != nullptr)
      declared.element = type_named(given.items[0].string()).value_or(declared.element);
  } else if (callee == "T.tvm_stack_alloca") {
    bind(name, {kPointer, {constant(here(), kPointer)}});  // a key for the tensor map
  } else if (callee == "T.LetStmt") {
    bind(name, value(argument(given, 0)));
  } else {
    bind(name, value(given));
  }
}

void Buffers::attributes(const Expression& all) {
  const auto entries = [&](std::string_view key) {
    return all.entry(key) != nullptr ? std::span(all.entry(key)->items) : std::span<const Expression>();
  };
  if (all.entry("size_map") != nullptr) addresses_ = all.entry("address_map");
  for (const Expression& entry : entries("tl.local_var_init"))
    first_values_[without_data(argument(entry, 0).text)] = &argument(entry, 1);
  for (const Expression& entry : entries("barrier_init"))
    barrier_counts_[symbol(argument(entry, 0).text).slot] = &argument(entry, 1);
  for (const Expression& entry : entries("safe_value_map"))
    safe_values_[symbol(argument(entry, 0).text).slot] = &argument(entry, 1);
}

}  // namespace kw::tir::values
