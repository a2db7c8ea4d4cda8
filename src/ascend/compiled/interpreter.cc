// Control flow and memory.
#include "ascend/compiled/interpreter.h"

#include <fmt/core.h>

#include "base/interrupt.h"

namespace kw::ascend {
namespace {

using bytecode::address_in;
using bytecode::region_of;
using bytecode::Step;
using Opcode = bytecode::Code;

constexpr std::size_t kMaxCallDepth = 200;
constexpr int kCodesForAStep = 8;
constexpr int kCodesBetweenChecks = 256;
// A loop whose end depends on data is first tried this many times round: enough to reuse a double buffer.
constexpr int kPreferredTrips = 3;

}  // namespace

Interpreter::Interpreter(Machine& machine, const Procedure& kernel)
    : machine_(machine),
      analysis_(machine.analysis()),
      entry_(analysis_.program.compiled->entries[&kernel - analysis_.program.functions.data()]),
      code_(machine.core() == kCube ? analysis_.program.compiled->cube : analysis_.program.compiled->vector),
      module_(code_.module),
      kernel_(*std::ranges::find(module_.kernels, entry_.kernel, &bytecode::Kernel::name)),
      numbers_(machine.terms(), machine.path()),
      memory_(machine.terms(), module_.globals),
      ledger_(machine),
      primitives_(module_.routines.size()) {}

void Interpreter::run() {
  // The ABI may pass a record by its address, so each argument points to room for any of them.
  const bytecode::Routine& routine = module_.routines[kernel_.routine];
  std::int64_t largest = 0;
  for (const bytecode::Member& parameter : kernel_.parameters)
    largest = std::max(largest, module_.types[parameter.type].bytes);
  for (std::uint32_t i = 0; i < routine.arguments; ++i)
    arguments_.push_back({address_in(bytecode::kPrivateRegion, memory_.push(largest).value_or(-1))});
  enter(routine, nullptr);

  while (!frames_.empty() && !machine_.must_stop()) {
    check_interrupt();
    int done = 0;
    for (; done < kCodesBetweenChecks && !frames_.empty(); ++done) {
      step_ = frames_.back().next++;
      execute(*step_);
      if (machine_.has_stopped()) return;
    }
    analysis_.spend(done / kCodesForAStep);
  }
}

void Interpreter::execute(const Step& step) {
  if (step.code <= Opcode::opaque) {
    const std::optional<Scalar> result = numbers_.compute(step, get(step.a), get(step.b));
    if (!result) {
      const Node& here = site();
      analysis_.faults.skip_site(
          here, fmt::format("the arithmetic at line {}", here.place.line),
          "it divides by zero or shifts too far, and what the hardware does then is not modelled");
    }
    result_of(step) = result ? *result : not_followed();
    return;
  }
  switch (step.code) {
    case Opcode::undefined:
      result_of(step) = not_followed();
      return;
    case Opcode::select:
      return select(step);
    case Opcode::offset:
      result_of(step) = numbers_.offset(get(step.a), get(step.b), get(step.c).constant);
      return;
    case Opcode::local:
      result_of(step) = {address_in(bytecode::kPrivateRegion, frames_.back().memory + get(step.a).constant)};
      return;
    case Opcode::load:
      result_of(step) = load(get(step.a), step.bits, step.detail != 0);
      return;
    case Opcode::store:
      return store(get(step.a), step.bits, get(step.b));
    case Opcode::copy:
    case Opcode::fill:
      return transfer(step);
    case Opcode::call:
      return call(step);
    case Opcode::leave:
      return leave(step);
    case Opcode::jump:
      frames_.back().next = &frames_.back().routine->steps[step.b];
      return;
    case Opcode::branch:
      return branch(step);
    case Opcode::trap:
      return stop("the trap", "the core stops there");
    case Opcode::unsupported:
      ledger_.lose_track();
      machine_.not_understood(site(), fmt::format("{} at line {}", module_.names[step.a], site().place.line),
                              "it is not modelled", true);
      result_of(step) = not_followed();
      return;
    default:
      return mark_loop(step);
  }
}

Scalar Interpreter::not_followed() {
  const auto core = static_cast<std::uint64_t>(machine_.block()) * kCores + machine_.core();
  return machine_.terms().unknown(mix(mix(7, core), ++unknowns_), {}, kNotFollowed);
}

const Node& Interpreter::site(Node::Kind kind, std::string_view text) {
  const Frame& frame = frames_.back();
  if (frame.routine->is_library && frame.call != nullptr) return *frame.call;
  const bytecode::Spot& spot = module_.spots[step_->spot];
  return analysis_.site(step_, kind, text, {spot.line, spot.column, code_.files[spot.file], frame.call});
}

void Interpreter::stop(std::string_view what, std::string why) {
  const Node& here = site();
  analysis_.faults.skip_site(here, fmt::format("what follows {} at line {}", what, here.place.line),
                             std::move(why));
  machine_.stop();
}

void Interpreter::gather(const Step& step) {
  arguments_.clear();
  for (const bytecode::Operand operand : std::span(frames_.back().routine->operands).subspan(step.b, step.c))
    arguments_.push_back(get(operand));
}

void Interpreter::enter(const bytecode::Routine& routine, const Node* call) {
  const std::optional<std::int64_t> memory = memory_.push(routine.frame_bytes);
  if (!memory || frames_.size() >= kMaxCallDepth) {
    if (!frames_.empty()) return stop("the call", "the stack is too deep or too large");
    analysis_.faults.skip("the whole kernel", "its variables take more than 32 MiB", analysis_.kernel->place);
    return machine_.stop();
  }
  analysis_.spend(static_cast<std::uint64_t>(routine.frame_bytes) / 1024);
  const std::size_t first =
      frames_.empty() ? 0 : frames_.back().registers + frames_.back().routine->registers;
  // One more, for the unused operands of a routine that has no register.
  registers_.resize(std::max(registers_.size(), first + routine.registers + 1));
  std::copy_n(arguments_.begin(), std::min<std::size_t>(arguments_.size(), routine.arguments),
              &registers_[first]);
  frames_.push_back({&routine, call, first, *memory, loops_.size(), routine.steps.data()});
}

void Interpreter::call(const Step& step) {
  const Scalar target = get(step.a);
  const std::int64_t index = target.constant - address_in(bytecode::kRoutineRegion, 0);
  if (!target.is_known() || index < 0 || index >= std::ssize(module_.routines))
    return stop("the call", "the function that it calls is not known");
  const bytecode::Routine& routine = module_.routines[index];
  gather(step);
  if (!routine.steps.empty()) return enter(routine, &site(Node::Kind::call, routine.name));

  Primitive& primitive = primitives_[index];
  if (primitive == nullptr) primitive = primitive_named(routine.name);
  if (primitive == nullptr) unknown_call(routine);
  const Scalar result = primitive != nullptr ? primitive(*this, arguments_) : not_followed();
  std::fill_n(&result_of(step), step.detail, result);
}

void Interpreter::leave(const Step& step) {
  gather(step);
  close_loops(loops_.size() - frames_.back().loops);
  memory_.pop_to(frames_.back().memory);
  frames_.pop_back();
  if (frames_.empty()) return;
  const Step& call = frames_.back().next[-1];
  std::copy_n(arguments_.begin(), std::min<std::size_t>(arguments_.size(), call.detail), &result_of(call));
}

void Interpreter::branch(const Step& step) {
  const Scalar condition = get(step.a);
  bool outcome = condition.constant != 0;
  if (!condition.is_known()) {
    note_needed(condition);
    const auto stays = static_cast<bytecode::Stays>(step.detail);
    const bool is_loop = stays != bytecode::Stays::not_a_loop && !loops_.empty();
    const bool preferred =
        !is_loop || (loops_.back().guesses < kPreferredTrips) == (stays == bytecode::Stays::if_true);
    const std::size_t assumed = machine_.path().assumptions().size();
    const bool reads_as_loop = stays == bytecode::Stays::if_true;
    outcome = machine_.path().decide(condition, site(reads_as_loop ? Node::Kind::loop : Node::Kind::branch),
                                     preferred);
    if (is_loop && machine_.path().assumptions().size() > assumed) ++loops_.back().guesses;
  }
  frames_.back().next = &frames_.back().routine->steps[outcome ? step.b : step.c];
}

void Interpreter::select(const Step& step) {
  const Scalar condition = get(step.a);
  const Scalar then = get(step.b);
  const Scalar otherwise = get(step.c);
  if (condition.is_known()) {
    result_of(step) = condition.constant != 0 ? then : otherwise;
  } else if (step.detail == 0 && (region_of(then.constant) != 0 || region_of(otherwise.constant) != 0)) {
    // An address must stay in one region.
    result_of(step) = machine_.path().decide(condition, site(Node::Kind::branch), true) ? then : otherwise;
  } else {
    result_of(step) = numbers_.select(step, condition, then, otherwise);
  }
}

// Only the user's own loops are named in findings.
void Interpreter::mark_loop(const Step& step) {
  const bool is_users = !frames_.back().routine->is_library;
  if (step.code == Opcode::enter_loop) {
    loops_.emplace_back();
    if (is_users) machine_.enter_loop(site(Node::Kind::loop, module_.names[step.a]));
  } else if (step.code == Opcode::leave_loop) {
    close_loops(1);
  } else if (is_users) {
    const std::int64_t round = loops_.back().rounds++;
    machine_.next_round(step.detail != 0 && get(step.a).is_known() ? get(step.a).constant : round);
  }
}

void Interpreter::close_loops(std::size_t count) {
  for (; count > 0; --count) {
    loops_.pop_back();
    if (!frames_.back().routine->is_library) machine_.leave_loop();
  }
}

Value Interpreter::view_of(Scalar address, int bits) const {
  const std::int64_t region = region_of(address.constant);
  const std::int64_t buffer = region - bytecode::kFirstBufferRegion;
  if (buffer < 0 || buffer >= analysis_.buffer_count()) return {};
  return Value::view(static_cast<BufferId>(buffer), {address.constant - address_in(region, 0), address.sum},
                     {.bits = static_cast<std::uint16_t>(bits)});
}

std::optional<std::int64_t> Interpreter::private_offset(Scalar address, std::int64_t bytes) {
  if (region_of(address.constant) != bytecode::kPrivateRegion) return std::nullopt;
  std::int64_t offset = address.constant - address_in(bytecode::kPrivateRegion, 0);
  if (!address.is_known()) {
    const auto [sum, scale] = machine_.terms().normalise(address.sum);
    const std::optional<std::int64_t> index = settled({0, sum});
    offset = index ? offset + limited_product(*index, scale) : -1;
  }
  if (memory_.holds(offset, bytes)) return offset;
  stop("the access", "it is to a variable, at an index that is out of range or is not known");
  return std::nullopt;
}

Scalar Interpreter::load(Scalar address, int bits, bool is_real) {
  if (const auto offset = private_offset(address, bits / 8)) {
    const std::optional<Scalar> value = memory_.load(*offset, bits / 8);
    return value ? *value : not_followed();
  }
  if (machine_.has_stopped()) return {};
  Value view = view_of(address, bits);
  view.holds_floats = is_real;
  note_needed(address);
  ledger_.start_instruction(Pipe::s);
  ledger_.touch(view, kw_::kRead, Extent::elements(view, 1), site());
  if (view.is_view() && analysis_.buffer(view.buffer).memory == Memory::gm)
    analysis_.set_element_bits(view.buffer, view.bits);
  const Value value = machine_.load(view, site());
  if (!view.is_view() || value.kind == Value::Kind::nothing) return not_followed();
  if (!value.scalar.is_known()) return value.scalar;
  if (value.kind == Value::Kind::integer) return {sign_extended(value.scalar.constant, bits)};
  return bits < 32 ? not_followed()
                   : Scalar{bits_of_real(std::bit_cast<double>(value.scalar.constant), bits)};
}

void Interpreter::store(Scalar address, int bits, Scalar value) {
  if (const auto offset = private_offset(address, bits / 8)) return memory_.store(*offset, bits / 8, value);
  if (machine_.has_stopped()) return;
  const Value view = view_of(address, bits);
  note_needed(address);
  ledger_.start_instruction(Pipe::s);
  ledger_.touch(view, kw_::kWrite, Extent::elements(view, 1), site());
  if (view.is_view() && analysis_.buffer(view.buffer).memory == Memory::gm)
    analysis_.set_element_bits(view.buffer, view.bits);
  machine_.store(view, Value::of(value), site());
}

void Interpreter::transfer(const Step& step) {
  const Scalar to = get(step.a);
  const Scalar from = get(step.b);
  const Scalar count = get(step.c);
  const bool copies = step.code == Opcode::copy;
  if (!count.is_known() || count.constant < 0 || count.constant > INT32_MAX || (!copies && !from.is_known()))
    return stop("the copy", "its length or its value is not known");
  analysis_.spend(static_cast<std::uint64_t>(count.constant) / 1024);
  const auto target = private_offset(to, count.constant);
  const auto source = copies ? private_offset(from, count.constant) : std::nullopt;
  if (target && source) return memory_.copy(*target, *source, count.constant);
  if (target && !copies)
    return memory_.fill(*target, static_cast<std::uint8_t>(from.constant), count.constant);

  // A record in GM or UB goes word by word.
  const int bytes = count.constant % 4 == 0 ? 4 : 1;
  for (std::int64_t done = 0; done < count.constant && !machine_.must_stop(); done += bytes) {
    const Scalar word = copies ? load(numbers_.offset(from, {done}, 1), 8 * bytes, false)
                               : Scalar{sign_extended((from.constant & 0xFF) * 0x01010101, 8 * bytes)};
    store(numbers_.offset(to, {done}, 1), 8 * bytes, word);
  }
}

}  // namespace kw::ascend
