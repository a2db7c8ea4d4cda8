// Statements and function calls.
#include "ascend/machine/machine.h"

#include <fmt/core.h>

#include "ascend/operations/operation.h"
#include "base/interrupt.h"

namespace kw::ascend {
namespace {

using Kind = Node::Kind;

constexpr int kMaxCallDepth = 6;
constexpr std::size_t kMaxInstructions = 3'000'000;  // of one core: about 300 MB
constexpr std::size_t kMaxTerms = 1'000'000;
constexpr std::uint64_t kStepsForATerm = 4;
// A loop whose end depends on data is first tried this many times round: enough to reuse a double buffer.
constexpr int kPreferredTrips = 3;

bool tests_the_core(const Node& condition) {
  return condition.kind == Kind::builtin && condition.number <= static_cast<std::int64_t>(Builtin::is_vector);
}

}  // namespace

Machine::Machine(Analysis& analysis, Terms& terms, Path& path, std::int64_t block, Core core,
                 CoreTrace& trace)
    : analysis_(analysis),
      terms_(terms),
      path_(path),
      block_(block),
      core_(core),
      trace_(trace),
      terms_charged_(terms.size()) {}

Value Machine::parameter_value(const Node& parameter) {
  const Type& type = parameter.type;
  if (type.is_pointer && parameter.qualifier == "void" && parameter.text == "stream") return {};
  if (type.is_pointer) return Value::view(analysis_.tensor(parameter.text, parameter.place), {}, type);
  if (const auto given = analysis_.options.values.find(parameter.text);
      given != analysis_.options.values.end())
    return convert(Value::of(given->second), type);
  const bool is_dimension = type.bits == 64 && !type.is_unsigned && !type.is_float;
  if (type.bits != 0 && !type.is_float && !parameter.text.starts_with("ffts"))
    analysis_.unset.insert(parameter.text);
  Value value = Value::of(
      terms_.unknown(std::hash<std::string>{}(parameter.text), {.least = is_dimension ? 1 : -kHuge}));
  if (type.is_float) value.kind = Value::Kind::real;
  value.is_uint64 = type.bits == 64 && type.is_unsigned;
  return value;
}

std::vector<KernelCall> Machine::launches_of(const Procedure& entry) {
  std::vector<KernelCall> launches;
  KernelCall own{.kernel = &entry};
  for (const Node* parameter : entry.parameters) own.arguments.push_back(parameter_value(*parameter));
  if (!entry.launches && analysis_.program.dialect != Dialect::tir) return {own};
  launches_ = &launches;
  invoke(entry, own.arguments, nullptr);
  launches_ = nullptr;
  if (entry.launches) return launches;
  // A function in TIR launches the rest of itself.
  if (!launches.empty()) own.blocks = launches[0].blocks;
  return {own};
}

void Machine::run(const KernelCall& launch) { invoke(*launch.kernel, launch.arguments, nullptr); }

Value Machine::invoke(const Procedure& function, std::span<const Value> arguments, const Node* site) {
  if (call_depth_ >= kMaxCallDepth) {
    not_understood(*site, fmt::format("the call to `{}`", function.name),
                   fmt::format("calls are followed only {} deep", kMaxCallDepth), true);
    return fresh(false);
  }
  analysis_.spend(function.slots / 8);
  const std::size_t caller = std::exchange(frame_, stack_.size());
  stack_.resize(frame_ + function.slots);
  ++call_depth_;
  for (std::size_t i = 0; i < std::min(function.parameters.size(), arguments.size()); ++i) {
    const Node& parameter = *function.parameters[i];
    // The items of a list belong to the caller's frame.
    const Value value = arguments[i].kind == Value::Kind::list ? Value{} : arguments[i];
    if (value.is_view() && analysis_.buffer(value.buffer).memory == Memory::gm)
      analysis_.set_element_bits(value.buffer, parameter.type.bits);
    slot(parameter.number) = convert(value, parameter.type);
  }
  const Value result = execute(*function.body) == Flow::leave_function ? returned_ : Value{};
  --call_depth_;

  const std::size_t callee = std::exchange(frame_, caller);
  for (std::size_t i = 0; site != nullptr && i < std::min(function.parameters.size(), site->children.size());
       ++i) {
    const Node& parameter = *function.parameters[i];
    if (!parameter.type.is_reference) continue;
    const Value last = stack_[callee + static_cast<std::size_t>(parameter.number)];
    if (Value* outer = variable(*site->children[i])) {
      *outer = last;
    } else if (site->children[i]->kind == Kind::index && i < arguments.size() &&
               hash_of(last) != hash_of(convert(arguments[i], parameter.type))) {
      not_understood(*site, fmt::format("the store through `{}`", parameter.text),
                     "a reference to an element is not modelled", false);
    }
  }
  stack_.resize(callee);
  return result;
}

bool Machine::must_stop() {
  analysis_.spend(1 + (terms_.size() - terms_charged_) * kStepsForATerm);
  terms_charged_ = terms_.size();
  const bool is_full = trace_.instructions.size() > kMaxInstructions ||
                       trace_.accesses.size() > 2 * kMaxInstructions || terms_.size() > kMaxTerms ||
                       path_.assumptions().size() > kMaxTerms ||
                       (gathering_ != nullptr && gathering_->accesses.size() > kMaxInstructions);
  if (analysis_.is_spent() || is_full) trace_.is_whole = false;
  return !trace_.is_whole;
}

Machine::Flow Machine::execute(const Node& node) {
  if (must_stop()) return Flow::stop;
  switch (node.kind) {
    case Kind::block:
      for (const Node* statement : node.children)
        if (const Flow flow = execute(*statement); flow != Flow::onward) return flow;
      break;
    case Kind::declare:
      declare(node);
      break;
    case Kind::branch:
      return branch(node);
    case Kind::loop:
      return loop(node);
    case Kind::parallel:
      elementwise_loop(node);
      break;
    case Kind::leave_loop:
      return Flow::leave_loop;
    case Kind::next_iteration:
      return Flow::next_iteration;
    case Kind::leave_function:
      returned_ = evaluate(*node.children[0]);
      if (returned_.kind == Value::Kind::list) returned_ = {};
      return Flow::leave_function;
    case Kind::word:  // on its own, it can only be a macro of a header that is missing
      not_understood(node, fmt::format("`{}`", node.text), "it is not a statement that is understood", true);
      break;
    default:
      evaluate(node);
  }
  return Flow::onward;
}

bool Machine::decide(const Value& condition, const Node& site, bool preferred) {
  if (condition.is_known_integer()) return condition.scalar.constant != 0;
  if (condition.kind == Value::Kind::word) {
    if (!analysis_.options.values.contains(condition.word())) analysis_.unset.emplace(condition.word());
  }
  const Value truth =
      condition.kind == Value::Kind::real ? apply(Op::not_equal, condition, Value::of(0)) : condition;
  return path_.decide(scalar_of(truth), site, preferred);
}

Machine::Flow Machine::branch(const Node& node) {
  const Value condition = evaluate(*node.children[0]);
  if (gathering_ != nullptr && !condition.is_known_integer()) {
    // Lanes may go either way within one instruction, so both sides count, and neither for sure.
    ++speculating_;
    const std::vector<Value> before(stack_.begin() + static_cast<std::ptrdiff_t>(frame_), stack_.end());
    analysis_.spend(before.size() / 8);
    for (const Node* side : {node.children[1], node.children[2]}) {
      execute(*side);
      for (std::size_t i = 0; i < before.size(); ++i)
        if (hash_of(stack_[frame_ + i]) != hash_of(before[i])) stack_[frame_ + i] = {};
    }
    --speculating_;
    return Flow::onward;
  }
  const int singles_out = tests_the_core(*node.children[0]) ? 1 : 0;
  singled_out_ += singles_out;
  const Flow flow = execute(*node.children[decide(condition, node, true) ? 1 : 2]);
  singled_out_ -= singles_out;
  return flow;
}

Machine::Flow Machine::loop(const Node& node) {
  Flow flow = execute(*node.children[0]);
  loops_.push_back({&node});
  int guesses = 0;
  for (std::int64_t trip = 0; flow == Flow::onward; ++trip) {
    if ((trip & 0xFFF) == 0xFFF) check_interrupt();
    const Value condition = evaluate(*node.children[1]);
    if (gathering_ != nullptr && !condition.is_known_integer()) {
      not_understood(node, "a loop in a vector function", "its length depends on data", false);
      break;
    }
    const std::size_t assumed = path_.assumptions().size();
    if (!decide(condition, node, guesses < kPreferredTrips)) break;
    guesses += path_.assumptions().size() > assumed ? 1 : 0;

    const bool has_counter = !node.text.empty() && slot(node.number).is_known_integer();
    loops_.back() = {&node, has_counter ? slot(node.number).scalar.constant : trip};
    flow = execute(*node.children[3]);
    if (flow == Flow::onward || flow == Flow::next_iteration) flow = execute(*node.children[2]);
  }
  loops_.pop_back();
  return flow == Flow::leave_loop ? Flow::onward : flow;
}

void Machine::declare(const Node& node) {
  Value value;
  if (node.type.memory == Memory::local) {
    value = Value::view(analysis_.place_buffer(node, node.text, Memory::local, {}, {}), {}, node.type);
    contents_.forget(value.buffer, 0, kHuge);
  } else if (const auto object = construct(*this, node)) {
    value = *object;
  } else if (node.children.size() == 1) {
    const Node* outer = std::exchange(declaring_, &node);
    value = convert(evaluate(*node.children[0]), node.type);
    declaring_ = outer;
    if (value.kind == Value::Kind::list) value = {};
    if (value.is_view() && node.type.is_pointer && analysis_.buffer(value.buffer).memory == Memory::gm)
      analysis_.set_element_bits(value.buffer, node.type.bits);
  }
  slot(node.number) = value;
}

void Machine::not_understood(const Node& site, std::string what, std::string why, bool may_be_sync) {
  if (launches_ != nullptr) return;
  analysis_.faults.skip_site(site, std::move(what), std::move(why));
  if (gathering_ != nullptr) return;
  trace_.may_hide_sync |= may_be_sync;
  // It may order this core's pipes or change its UB, and no finding may rest on its not doing so.
  issue(Instruction::Kind::barrier, Pipe::all, site);
  contents_.forget(Analysis::whole(Memory::ub), 0, kHuge);
}

}  // namespace kw::ascend
