#include "tir/values/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/interrupt.h"
#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

using Kind = Instruction::Kind;

constexpr std::size_t kMostThreads = 1024;
constexpr std::size_t kIterationsAtOnce = 256;
constexpr std::size_t kMostLaunches = 256;
constexpr Bits kLargestOnChip = Bits{8} << 24;
constexpr Bits kLargestTensor = Bits{1} << 46;
// The work of a node whatever its threads, and of an access, beside one thread's work in one node.
constexpr std::int64_t kNodeWork = 4;
constexpr std::int64_t kAccessWork = 4;

Group first_threads(std::size_t count) {
  Group all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void merge_into(Group& group, const Group& more) {
  const auto middle = group.insert(group.end(), more.begin(), more.end());
  std::inplace_merge(group.begin(), middle, group.end());
}

// The first block, the last, where partial tiles are, and then steps that visit every other once.
class BlockOrder {
 public:
  explicit BlockOrder(std::int64_t blocks)
      : inner_(std::max<std::int64_t>(blocks - 2, 1)), last_(blocks - 1) {
    for (step_ = static_cast<std::int64_t>(0.618 * static_cast<double>(inner_)) + 1;
         std::gcd(step_, inner_) != 1;)
      ++step_;
  }

  std::int64_t at(std::int64_t turn) const {
    return turn < 2 ? turn * last_ : 1 + (turn - 1) * step_ % inner_;
  }

 private:
  std::int64_t inner_, last_, step_;
};

}  // namespace

Machine::Machine(const FlatProgram& to_run, const Trial& how, Execution& into)
    : program(to_run), trial(how), result(into), memories_(into.tensors), slots_(to_run.slots, {0}) {}

Line Machine::line() const {
  return static_cast<Line>(std::clamp<std::uint32_t>(program.instructions[position_].line, 1, UINT16_MAX));
}

void Machine::stop(Fault::Kind kind, std::string message, std::string buffer, Line other_line) const {
  throw Stop{{kind, std::move(message), std::move(buffer),
              std::string(program.instructions[position_].routine), line(), other_line}};
}

void Machine::charge(std::int64_t work) {
  result.work += work;
  if (work < 0 || result.work > trial.most_work)
    stop(Fault::Kind::too_long, "one block takes too long to interpret");
}

std::string Machine::block_name() const {
  const bool is_flat = slots_[1][0] == 0 && slots_[2][0] == 0;
  return is_flat ? fmt::format("block {}", slots_[0][0])
                 : fmt::format("block ({}, {}, {})", slots_[0][0], slots_[1][0], slots_[2][0]);
}

// Memory

Memory& Machine::memory_at(Bits pointer) {
  if (memory_of(pointer) >= memories_.size())
    stop(Fault::Kind::not_modelled, "a pointer leads to no known buffer");
  Memory& memory = memories_[memory_of(pointer)];
  if (!races && memory.space != Space::global)
    stop(Fault::Kind::not_modelled, "the host touches on-chip memory");
  return memory;
}

void Machine::report(const std::optional<Race>& race, const Memory& memory, Thread thread,
                     bool writes) const {
  if (!race || (!race->engine.empty() && !program.stage.engines_race)) return;
  if (!race->engine.empty()) {
    throw Stop{
        {Fault::Kind::race,
         fmt::format(
             "thread {} {} an element of shared memory that {} may still be {}, with no wait between them",
             thread, writes ? "writes" : "reads", race->engine, race->earlier_writes ? "writing" : "reading"),
         memory.name,
         {},
         line(),
         race->earlier.line,
         true}};
  }
  stop(Fault::Kind::race,
       fmt::format("thread {} {} an element of shared memory that thread {} {}, with no barrier between them",
                   thread, writes ? "writes" : "reads", race->earlier.thread,
                   race->earlier_writes ? "wrote" : "read"),
       memory.name, race->earlier.line);
}

// Which thread does what in a tile operation or a parallel loop is not decided yet.
bool Machine::is_watched() const {
  return !sharer_ && !(program.stage.tiles_pending && program.instructions[position_].kind == Kind::call);
}

Cell Machine::load(Bits pointer, Type type, Thread thread) {
  const Memory& memory = memory_at(pointer);
  const Bits offset = offset_of(pointer);
  const bool is_inside = offset >= 0 && offset + type.bits <= memory.bits;
  result.work += kAccessWork;
  // Until the cores are told apart, the cube core also runs the vector cores' scalar code, to no effect.
  const bool is_idle =
      program.stage.is_for_ascend && thread == kCube && program.instructions[position_].kind != Kind::call;
  if (memory.space == Space::global && (is_inside || !is_idle)) {
    if (!is_inside) {
      stop(Fault::Kind::out_of_bounds,
           fmt::format("{} reads outside {}, at element {}", block_name(), memory.name, offset / type.bits),
           memory.name);
    }
    result.is_steered |= program.integers_steer && !type.is_real();
    if (memory.is_seeded()) {
      const Cell cell = memory.load(offset, type, thread);
      if (cell.origin != 0)
        result.left_to_the_device = "the kernel reads global memory that it has written, and may race there";
      return cell;
    }
  }
  // What lies past an on-chip buffer is junk, which does harm only if it reaches an output.
  const Cell cell = is_inside ? memory.load(offset, type, thread)
                              : Cell{decode(trial.other_junk ? 0x5a5a5a5a5a5a5a5a : ~0ULL, type)};
  if (cell.origin == 0 && is_idle) return {};
  if (cell.origin == 0 && !result.unset_read) result.unset_read = {memory.name, line()};
  if (memory.space == Space::shared && is_inside && is_watched())
    report(races->read(memory_of(pointer), offset / 8, thread, line()), memory, thread, false);
  return cell;
}

void Machine::store(Bits pointer, Type type, Thread thread, Cell cell) {
  Memory& memory = memory_at(pointer);
  const Bits offset = offset_of(pointer);
  result.work += kAccessWork;
  if (offset < 0 || offset + type.bits > memory.bits) {
    stop(memory.space == Space::global ? Fault::Kind::out_of_bounds : Fault::Kind::overrun,
         fmt::format("{} writes outside {}, at element {} of {}", block_name(), memory.name,
                     offset / type.bits, memory.bits / type.bits),
         memory.name);
  }
  const bool changes =
      memory.store(offset, type, thread, {cell.value, cell.origin != 0 ? cell.origin : line()});
  if (memory.space == Space::shared && changes && is_watched())
    report(races->write(memory_of(pointer), offset / 8, thread, line()), memory, thread, true);
}

bool Machine::move_floats(Bits pointer, Thread thread, std::span<float> values, bool writes) {
  Memory& memory = memory_at(pointer);
  const Bits offset = offset_of(pointer);
  if (memory.space != Space::local || values.empty() || offset < 0 ||
      offset + std::ssize(values) * kFloat32.bits > memory.bits)
    return false;
  result.work += std::ssize(values);
  if (!writes) return memory.load_floats(offset, thread, values);
  memory.store_floats(offset, thread, values, line());
  return true;
}

Bits Machine::update(Bits pointer, Type type, Thread thread, Op op, Bits operand) {
  const auto sharer = std::exchange(sharer_, thread);  // an atomic is no race
  const std::string_view doubt = result.left_to_the_device;
  const Bits old = op == Op::select ? 0 : load(pointer, type, thread).value;
  result.left_to_the_device = doubt;
  store(pointer, type, thread, {op == Op::select ? operand : compute(op, type, old, operand)});
  sharer_ = sharer;
  result.has_sums |= type.is_real();
  return old;
}

void Machine::store_later(Bits pointer, Type type, Thread thread, Cell cell) {
  store(pointer, type, thread, {decode(~0ULL, type)});
  sync.copies[thread].back().push_back({pointer, type, cell});
}

void Machine::check_alignment(Bits pointer, int bits) {
  if (bits <= 8 || offset_of(pointer) % bits == 0) return;
  const std::string& name = memory_at(pointer).name;
  stop(Fault::Kind::misaligned,
       fmt::format("an access of {} bytes to {} starts at byte {}, which is not aligned", bits / 8, name,
                   offset_of(pointer) / 8),
       name);
}

void Machine::allocate(const Instruction& instruction) {
  Memory& memory = memories_[instruction.target];
  if (instruction.condition != kNoNode) {
    memory.bits = column(instruction.condition)[0];
  } else {
    const Parameter& tensor = program.parameters[instruction.target];
    for (std::size_t i = 0; i < tensor.shape.size(); ++i)
      memory.shape[i] =
          tensor.shape[i].symbol >= 0 ? slots_[tensor.shape[i].symbol][0] : tensor.shape[i].constant;
    for (const auto& [slot, stride] : lay_out(tensor, memory)) set_slot(slot, stride);
  }
  if (memory.bits > (memory.space == Space::global ? kLargestTensor : kLargestOnChip))
    stop(Fault::Kind::too_long, fmt::format("{} is too large", memory.name));
}

// Nodes

std::size_t Machine::read_slot(const Node& node, std::span<Bits> out) const {
  const std::vector<Bits>& slot = slots_[node.value];
  if (slot.size() == 1 || node.op == Op::outer_slot) {
    out[0] = slot[slot.size() == 1 ? 0 : std::min<std::size_t>(sharer_.value_or(0), slot.size() - 1)];
    return 0;
  }
  bool differs = false;
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = group_[i] < slot.size() ? slot[group_[i]] : 0;
    differs |= out[i] != out[0];
  }
  return differs ? 1 : 0;
}

void Machine::evaluate_effect(const Node& node, std::span<Bits> out) {
  const Column first = node.a != kNoNode ? column(node.a) : Column{};
  const auto is_on = [&](std::size_t lane) { return node.c == kNoNode || column(node.c)[lane] != 0; };
  std::ranges::fill(out, 0);
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (node.op == Op::thread) {
      out[i] = thread_at(i);
    } else if (node.op == Op::load && is_on(i)) {
      check_alignment(first[i], static_cast<int>(node.value));
      out[i] = load(first[i], node.type, thread_at(i)).value;
    } else if (const std::size_t lane = in_turn(i); node.op == Op::atomic && is_on(lane)) {
      out[lane] =
          update(first[lane], node.type, thread_at(lane), static_cast<Op>(node.value), column(node.b)[lane]);
    } else if (node.op == Op::shuffle) {
      const auto source = std::ranges::lower_bound(group_, column(node.b)[i]);
      const bool takes_part = source != group_.end() && *source == column(node.b)[i];
      out[i] = takes_part ? first[source - group_.begin()] : decode(trial.other_junk ? 0 : ~0ULL, node.type);
      if (!takes_part && !result.unset_read)
        result.unset_read = {"a lane that takes no part in the shuffle", line()};
    } else if (node.op == Op::ballot) {
      for (std::size_t other = i - std::min<std::size_t>(i, kWarpSize);
           other < std::min(out.size(), i + kWarpSize); ++other) {
        if (group_[other] / kWarpSize == group_[i] / kWarpSize && first[other] != 0)
          out[i] |= Bits{1} << (group_[other] % kWarpSize);
      }
    }
  }
}

void Machine::evaluate(const Instruction& instruction) {
  const std::size_t lanes = group_.size();
  const std::vector<Node>& nodes = instruction.nodes;
  if (registers_.size() < nodes.size() * lanes) registers_.resize(nodes.size() * lanes);
  if (columns_.size() < nodes.size()) columns_.resize(nodes.size());
  std::int64_t work = kNodeWork;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    const std::span out(&registers_[i * lanes], lanes);
    Column& made = columns_[i] = {out.data(), 1};
    if (node.op == Op::constant) {
      made = {&node.value};
      continue;
    }
    if (node.op == Op::slot || node.op == Op::outer_slot) {
      made.step = read_slot(node, out);
    } else if (node.op == Op::thread || node.op >= Op::load) {
      evaluate_effect(node, out);
    } else {
      const Column a = columns_[node.a];
      const Column b = node.b != kNoNode ? columns_[node.b] : a;
      const Column c = node.c != kNoNode ? columns_[node.c] : a;
      made.step = a.step | b.step | c.step;
      const std::span part = out.first(made.step != 0 ? lanes : 1);
      compute(node, nodes[node.a].type, a, b, c, part);
      if (trial.is_reference && is_undefined(node, nodes[node.a].type, a, b, made, part.size()))
        result.left_to_the_device = "on the seeded inputs, some of the kernel's arithmetic is undefined";
      if (node.op == Op::math && trial.other_order && node.type.is_real() && is_inexact(node.value)) {
        for (Bits& value : part) value = from_number(real_of(value) * (1 + node.type.epsilon()), node.type);
      }
    }
    work += kNodeWork + static_cast<std::int64_t>(made.step * lanes);
  }
  charge(work);
}

// Instructions

void Machine::assign(std::uint32_t slot, Column value) {
  std::vector<Bits>& values = slots_[slot];
  if (value.step == 0 && group_.size() == width_) {
    values.assign(1, value[0]);
    return;
  }
  if (values.size() != width_) values.resize(width_, Bits{values[0]});
  for (std::size_t i = 0; i < group_.size(); ++i) values[group_[i]] = value[i];
}

void Machine::store_all(const Instruction& instruction) {
  for (const Instruction::Effect& effect : instruction.effects) {
    const Type type = instruction.nodes[effect.value].type;
    for (std::size_t i = 0; i < group_.size(); ++i) {
      const std::size_t lane = in_turn(i);
      if (effect.guard != kNoNode && column(effect.guard)[lane] == 0) continue;
      if (&effect == instruction.effects.data())
        check_alignment(column(effect.place)[lane], instruction.alignment);
      store(column(effect.place)[lane], type, thread_at(lane), {column(effect.value)[lane]});
    }
  }
}

std::uint32_t Machine::branch(const Instruction& instruction) {
  const Column condition = column(instruction.condition);
  if (condition.step == 0) return condition[0] != 0 ? position_ + 1 : instruction.target;
  Group staying;
  Group leaving;
  for (std::size_t i = 0; i < group_.size(); ++i)
    (condition[i] != 0 ? staying : leaving).push_back(group_[i]);
  if (staying.empty()) return instruction.target;
  if (!leaving.empty()) merge_into((*ready_)[instruction.target], leaving);
  group_ = std::move(staying);
  return position_ + 1;
}

std::uint32_t Machine::step(const Instruction& instruction) {
  evaluate(instruction);
  switch (instruction.kind) {
    case Kind::bind:
      for (const Instruction::Effect& effect : instruction.effects)
        assign(effect.place, column(effect.value));
      break;
    case Kind::store:
      store_all(instruction);
      break;
    case Kind::branch:
      return branch(instruction);
    case Kind::assume:
      for (std::size_t i = 0; i < group_.size(); ++i) {
        if (column(instruction.condition)[i] == 0)
          stop(Fault::Kind::false_assumption, "the seeded inputs break one of the kernel's assumptions");
      }
      break;
    case Kind::allocate:
      allocate(instruction);
      break;
    case Kind::call: {
      if (!races && instruction.intrinsic->name != kMakeTensorMap)
        stop(Fault::Kind::not_modelled, fmt::format("the host calls {}", instruction.routine));
      Call call(*this, instruction, group_);
      instruction.intrinsic->run(call);
      break;
    }
    case Kind::parallel:
      share_out(instruction);
      return instruction.target;
    case Kind::launch:
      launch(instruction);
      return instruction.target;
    case Kind::exit:
      if (!sharer_) live_ -= group_.size();
      group_.clear();
      if (!sharer_ && races) release_if_complete(0);
      break;
  }
  return position_ + 1;
}

void Machine::run_groups(std::uint32_t start, Group threads) {
  Ready ready{{start, std::move(threads)}};
  Ready* const outer_ready = std::exchange(ready_, &ready);
  Group outer_group = std::move(group_);
  const std::uint32_t outer_position = position_;
  while (!ready.empty()) {
    auto first = ready.extract(ready.begin());
    group_ = std::move(first.mapped());
    std::uint32_t next = first.key();
    while (!group_.empty() && next < program.instructions.size() &&
           (ready.empty() || next < ready.begin()->first)) {
      position_ = next;
      if (races) races->tick();
      next = step(program.instructions[position_]);
    }
    if (!group_.empty() && next < program.instructions.size()) merge_into(ready[next], group_);
  }
  ready_ = outer_ready;
  group_ = std::move(outer_group);
  position_ = outer_position;
}

void Machine::park(const Group& threads, Bits key, bool retry) {
  if (threads.empty()) return;
  merge_into(parked_[key][position_ + (retry ? 0 : 1)], threads);
  Group rest;
  std::ranges::set_difference(group_, threads, std::back_inserter(rest));
  group_ = std::move(rest);
}

Group Machine::wake(Bits key) {
  Group woken;
  if (const auto waiting = parked_.extract(key)) {
    for (const auto& [position, threads] : waiting.mapped()) {
      merge_into((*ready_)[position], threads);
      merge_into(woken, threads);
    }
  }
  return woken;
}

void Machine::release_if_complete(Bits barrier) {
  Synchronisation::Barrier& state = sync.barriers[barrier];
  // With no count, it waits for every thread that has not left the kernel.
  if (state.arrived == 0 || std::cmp_less(state.arrived, state.expected != 0 ? state.expected : live_))
    return;
  races->acquire(wake(barrier), state.arriving);
  state = {};
}

// Each lane is an iteration. They see the variables of one thread, and `other_order` picks another.
void Machine::share_out(const Instruction& loop) {
  std::vector<Bits> extents;
  Bits total = 1;
  for (const Instruction::Effect& counter : loop.effects) {
    extents.push_back(std::clamp<Bits>(column(counter.value)[0], 0, INT32_MAX));
    charge(total *= extents.back());
  }
  const Bits at_once = loop.one_at_a_time ? 1 : trial.other_order ? kWarpSize : kIterationsAtOnce;
  const std::size_t threads = width_;
  result.has_sums |= loop.one_at_a_time;
  sharer_ = trial.other_order ? group_.back() : group_.front();
  for (Bits done = 0; done < total; done += at_once) {
    width_ = std::min(at_once, total - done);
    const Bits first = trial.other_order ? total - done - static_cast<Bits>(width_) : done;
    Bits inner = 1;
    for (std::size_t axis = extents.size(); axis-- > 0; inner *= extents[axis]) {
      std::vector<Bits>& counter = slots_[loop.effects[axis].place];
      counter.resize(width_);
      for (std::size_t i = 0; i < width_; ++i)
        counter[i] = (first + static_cast<Bits>(i)) / inner % extents[axis];
    }
    run_groups(position_ + 1, first_threads(width_));
  }
  sharer_.reset();
  width_ = threads;
}

void Machine::run_block(std::uint32_t start, const std::array<Bits, 6>& extents, std::int64_t number) {
  check_interrupt();
  const bool is_ascend = program.stage.is_for_ascend;
  live_ = width_ =
      is_ascend ? 1 + (program.has_one_vector_core ? 1 : extents[3]) : extents[3] * extents[4] * extents[5];
  Bits inner = 1;
  for (std::uint32_t axis = 0; axis < kThreadSlots; ++axis) {
    set_slot(axis, number % extents.at(axis));
    number /= extents.at(axis);
    std::vector<Bits>& index = slots_[kThreadSlots + axis];
    index.resize(extents.at(kThreadSlots + axis) == 1 ? 1 : width_);
    for (Bits thread = 0; std::cmp_less(thread, index.size()); ++thread)
      index[thread] =
          (is_ascend ? std::max<Bits>(thread - 1, 0) : thread) / inner % extents.at(kThreadSlots + axis);
    inner *= extents.at(kThreadSlots + axis);
  }
  for (Memory& memory : memories_) memory.begin_block(width_);
  races.emplace(width_, program.stage.barriers_pending);
  sync = {};
  sync.copies.assign(width_, std::deque<std::vector<PendingStore>>(1));
  charge(static_cast<std::int64_t>(width_ * (memories_.size() + 100)));
  run_groups(start, first_threads(width_));
  if (!parked_.empty()) {
    const auto& [next, threads] = *parked_.begin()->second.begin();
    position_ = program.instructions[next - 1].kind == Kind::call && !is_ascend ? next - 1 : next;
    stop(Fault::Kind::hang, is_ascend
                                ? fmt::format("a core of {} waits for a flag that is never set", block_name())
                                : fmt::format("thread {} of {} waits at a barrier that never completes",
                                              threads.front(), block_name()));
  }
  races.reset();
  width_ = 1;
}

void Machine::launch(const Instruction& launch) {
  std::array<Bits, 6> extents{};
  for (std::size_t i = 0; i < extents.size(); ++i)
    extents.at(i) = std::clamp<Bits>(column(launch.effects[i].value)[0], 0, INT32_MAX);
  const auto product = [&](std::size_t first) {
    return static_cast<double>(extents.at(first)) * extents.at(first + 1) * extents.at(first + 2);
  };
  if (product(kThreadSlots) < 1 || product(kThreadSlots) > kMostThreads || product(0) > 0x1p40 ||
      result.sample.size() == kMostLaunches)
    stop(Fault::Kind::too_long, "a launch is too large, or there are too many");
  const auto blocks = static_cast<std::int64_t>(product(0));
  const std::size_t number = result.sample.size();
  const std::int64_t work_before = result.work;
  result.blocks += blocks;
  result.sample.emplace_back();
  if (trial.sample) {
    if (number < trial.sample->size()) result.sample.back() = (*trial.sample)[number];
    if (trial.other_order) std::ranges::reverse(result.sample.back());
    for (const std::int64_t block : result.sample.back()) {
      if (block < blocks) run_block(position_ + 1, extents, block);
    }
    return;
  }
  const BlockOrder order(blocks);
  for (std::int64_t turn = 0; turn < blocks; ++turn) {
    // The last block is worth more work than the rest.
    if (result.work - work_before > trial.enough_work * (turn == 1 ? 4 : 1)) break;
    result.sample.back().push_back(order.at(turn));
    run_block(position_ + 1, extents, order.at(turn));
  }
}

void Machine::run_host() { run_groups(0, first_threads(1)); }

}  // namespace kw::tir::values
