#include "ascend/schedule/schedule.h"

#include <fmt/core.h>

#include <deque>

#include "ascend/faults/sync_faults.h"
#include "ascend/schedule/hazards.h"

namespace kw::ascend {
namespace {

using Kind = Instruction::Kind;

constexpr std::size_t kCounterLimit = 15;

// A queue that allocates nothing until it is used, unlike std::deque.
template <typename T>
class Queue {
 public:
  bool empty() const { return head_ == items_.size(); }
  std::size_t size() const { return items_.size() - head_; }
  const T& front() const { return items_[head_]; }
  const T& back() const { return items_.back(); }
  void push(const T& item) { items_.push_back(item); }
  void pop() {
    if (++head_ < items_.size()) return;
    items_.clear();
    head_ = 0;
  }

 private:
  std::vector<T> items_;
  std::size_t head_ = 0;
};

// A set that has taken effect.
struct Credit {
  Clock clock;
  Step set;
};

struct Channel {
  Queue<Credit> credits;
  std::uint32_t granted = 0;
  std::uint32_t waits_issued = 0;
  std::uint32_t waits_done = 0;
  std::vector<std::pair<std::size_t, Tick>> waits;  // for a flag: the lane and tick of each
  std::uint32_t last_wait = 0;
  // For an event, in program order.
  std::uint32_t sets_issued = 0;
  std::uint32_t last_set = 0;
};

struct Queued {
  std::uint32_t instruction;
  std::uint32_t turn;    // for a wait: how many come before it on its channel
  std::uint32_t issuer;  // index of the scalar unit's clock when it was issued
};

// Sets of a flag that await the other cores' sets.
struct Outbox {
  Queue<Credit> sets;
  std::uint32_t sent = 0;
  std::optional<Credit> last;
};

struct CoreState {
  std::uint32_t next = 0;
  std::array<Queue<Queued>, kPipes> queues;
  std::size_t queued = 0;
  std::vector<Clock> issuers;
  std::map<ChannelKey, Channel> channels;
  std::map<std::pair<FlagMode, std::int32_t>, Outbox> outboxes;
};

struct BlockState {
  BlockState(Analysis& analysis, const BlockTrace& trace) : trace(trace), hazards(analysis, trace, pipes) {}

  const BlockTrace& trace;
  Pipes pipes;
  Hazards hazards;
  std::array<CoreState, kCores> cores;
};

class Scheduler {
 public:
  Scheduler(Analysis& analysis, std::span<const BlockTrace> traces, BetweenBlocks& between)
      : analysis_(analysis), between_(between), faults_(analysis, traces) {
    for (const BlockTrace& trace : traces) blocks_.emplace_back(analysis, trace);
    for (Core core = 1; core < kCores && analysis.has_core(core); ++core) vectors_.push_back(core);
  }

  Meetings run() {
    for (bool moved = true; moved && !analysis_.is_overspent();) {
      moved = false;
      for (std::uint32_t position = 0; position < blocks_.size(); ++position)
        for (Core core = 0; core < kCores; ++core) moved |= advance(position, core);
    }
    if (!analysis_.is_overspent()) report_what_is_left();
    return std::move(meetings_);
  }

 private:
  CoreState& state_of(Step step) { return blocks_[step.position].cores[step.core]; }
  const Instruction& instruction_at(Step step) const {
    return blocks_[step.position].trace.cores[step.core].instructions[step.instruction];
  }

  // Without the pass that orders a core's pipes, each instruction is taken to finish before the next.
  Pipe pipe_of(const Instruction& instruction) const {
    return instruction.pipe == Pipe::all || (analysis_.pending.core_sync && instruction.kind == Kind::work)
               ? Pipe::s
               : instruction.pipe;
  }

  Channel& channel(CoreState& state, const ChannelKey& key) {
    const auto [entry, is_new] = state.channels.try_emplace(key);
    if (is_new && key.kind == ChannelKey::Kind::lock) entry->second.credits.push({});
    return entry->second;
  }

  bool advance(std::uint32_t position, Core core) {
    CoreState& state = blocks_[position].cores[core];
    const std::size_t count = blocks_[position].trace.cores[core].instructions.size();
    bool moved = false;
    while (true) {
      // Drain first, so that a core's instructions run in program order wherever they can.
      while (state.queued > 0 && drain(position, core)) moved = true;
      if (state.next == count || !issue({position, core, state.next})) return moved;
      ++state.next;
      moved = true;
    }
  }

  bool drain(std::uint32_t position, Core core) {
    CoreState& state = blocks_[position].cores[core];
    const std::size_t before = state.queued;
    for (Queue<Queued>& queue : state.queues) {
      for (; !queue.empty(); queue.pop(), --state.queued) {
        const Queued& head = queue.front();
        if (!perform({position, core, head.instruction}, head.turn, state.issuers[head.issuer])) break;
      }
    }
    if (state.queued == 0) state.issuers.clear();
    return state.queued < before;
  }

  // False if the scalar unit must stall.
  bool issue(Step step) {
    CoreState& state = state_of(step);
    const Instruction& instruction = instruction_at(step);
    const Pipe pipe = pipe_of(instruction);
    const Clock& issuer = blocks_[step.position].pipes.known[lane_of(step.core, Pipe::s)];
    if (instruction.pipe == Pipe::all && state.queued > 0) return false;
    Channel* awaited = is_wait(instruction) ? &channel(state, channel_of(instruction)) : nullptr;
    const std::uint32_t turn = awaited != nullptr ? awaited->waits_issued : 0;

    Queue<Queued>& queue = state.queues[static_cast<std::size_t>(pipe)];
    if (!queue.empty() || !perform(step, turn, issuer)) {
      if (pipe == Pipe::s) return false;
      if (state.issuers.empty() || state.issuers.back().finished != issuer.finished ||
          state.issuers.back().meetings != issuer.meetings)
        state.issuers.push_back(issuer);
      queue.push({step.instruction, turn, static_cast<std::uint32_t>(state.issuers.size() - 1)});
      ++state.queued;
    }
    if (awaited != nullptr) ++awaited->waits_issued;
    if (instruction.kind == Kind::set_event) {
      Channel& event = channel(state, channel_of(instruction));
      if (event.sets_issued++ > event.waits_issued)
        faults_.set_twice({step.position, step.core, event.last_set}, step);
      event.last_set = step.instruction;
    }
    return true;
  }

  // Starts an instruction on its pipe. False if it is a wait that cannot pass yet.
  bool perform(Step step, std::uint32_t turn, const Clock& issuer) {
    BlockState& block = blocks_[step.position];
    const Instruction& instruction = instruction_at(step);
    const Pipe pipe = pipe_of(instruction);
    const std::size_t lane = lane_of(step.core, pipe);
    Clock& known = block.pipes.known[lane];
    if (is_wait(instruction) && !take_credit(step, turn, lane, issuer)) return false;
    known.learn(issuer);

    if (instruction.kind == Kind::work) {
      const Tick tick = ++block.pipes.started[lane];
      block.hazards.visit(step.core, pipe, step.instruction);
      between_.add(block.trace, step.position, step.core, pipe, instruction, tick, known);
    } else if (instruction.kind == Kind::barrier) {
      for (std::size_t each = 0; each < kPipes; ++each)
        if (instruction.pipe == Pipe::all || instruction.pipe == static_cast<Pipe>(each))
          known.learn(block.pipes.drained(step.core * kPipes + each));
    } else if (!is_wait(instruction)) {
      Credit credit{block.pipes.drained(lane), step};
      if (pipe == Pipe::s) credit.clock.learn(block.pipes.drained(lane_of(step.core, Pipe::store)));
      if (instruction.kind == Kind::set_flag)
        send(credit);
      else
        channel(state_of(step), channel_of(instruction)).credits.push(credit);
    }
    if (pipe == Pipe::s) known.finished[lane] = block.pipes.started[lane];
    return true;
  }

  bool take_credit(Step step, std::uint32_t turn, std::size_t lane, const Clock& issuer) {
    const Instruction& instruction = instruction_at(step);
    Channel& awaited = channel(state_of(step), channel_of(instruction));
    if (awaited.waits_done != turn || awaited.credits.empty()) return false;
    Pipes& pipes = blocks_[step.position].pipes;
    if (!awaited.waits.empty() && awaited.waits.back().first != lane &&
        std::max(pipes.known[lane].finished[awaited.waits.back().first],
                 issuer.finished[awaited.waits.back().first]) < awaited.waits.back().second)
      faults_.rival_waits({step.position, step.core, awaited.last_wait}, step);
    awaited.last_wait = step.instruction;
    pipes.known[lane].learn(awaited.credits.front().clock);
    awaited.credits.pop();
    ++awaited.waits_done;
    if (instruction.kind == Kind::wait_flag) awaited.waits.emplace_back(lane, ++pipes.started[lane]);
    return true;
  }

  void grant(std::uint32_t position, Core core, const ChannelKey& key, const Credit& credit) {
    if (!analysis_.has_core(core)) return;
    Channel& target = channel(blocks_[position].cores[core], key);
    // The counter stays in range only if each set must follow the wait that makes room for it.
    if (target.granted >= kCounterLimit) {
      const std::size_t needed = target.granted - kCounterLimit;
      if (needed >= target.waits.size() ||
          credit.clock.finished[target.waits[needed].first] < target.waits[needed].second)
        faults_.counter_overflow(credit.set, core);
    }
    ++target.granted;
    target.credits.push(credit);
  }

  // Takes the oldest set of each core, and joins them.
  Credit collect(std::uint32_t position, std::span<const Core> cores,
                 std::pair<FlagMode, std::int32_t> flag) {
    std::optional<Credit> all;
    for (const Core core : cores) {
      Queue<Credit>& sets = blocks_[position].cores[core].outboxes[flag].sets;
      if (all)
        all->clock.learn(sets.front().clock);
      else
        all = sets.front();
      sets.pop();
    }
    return *all;
  }

  // Sets of one flag on two pipes may take effect in either order, and then the n-th wait proves less.
  void note_overtaking(const Outbox& outbox, const Credit& credit) {
    if (!outbox.last) return;
    const Instruction& earlier = instruction_at(outbox.last->set);
    const Instruction& later = instruction_at(credit.set);
    const std::size_t lane = lane_of(credit.set.core, earlier.pipe);
    if (earlier.pipe == later.pipe || credit.clock.finished[lane] >= outbox.last->clock.finished[lane])
      return;
    analysis_.faults.skip(
        fmt::format("the order in which flag {} is set", later.id),
        "it is set on two pipes that nothing orders, and was checked only as if the sets took turns",
        later.site->place);
  }

  void send(const Credit& credit) {
    const auto [position, core, index] = credit.set;
    const Instruction& set = instruction_at(credit.set);
    ChannelKey key = channel_of(set);
    const std::pair flag{set.mode, set.id};
    Outbox& outbox = state_of(credit.set).outboxes[flag];
    note_overtaking(outbox, credit);
    outbox.last = credit;

    if (set.mode == FlagMode::paired) {
      key.id = core == kCube ? set.id % kSecondVectorIds : set.id + (core - 1) * kSecondVectorIds;
      return grant(position, core == kCube ? static_cast<Core>(1 + set.id / kSecondVectorIds) : kCube, key,
                   credit);
    }
    if (set.mode == FlagMode::block && core == kCube) {
      for (const Core vector : vectors_) grant(position, vector, key, credit);
      return;
    }
    outbox.sets.push(credit);
    if (set.mode == FlagMode::launch || set.mode == FlagMode::every_core)
      return arrive(set, core, outbox.sent++);
    const auto has_set = [&, position = position](Core each) {
      return !blocks_[position].cores[each].outboxes[flag].sets.empty();
    };
    if (core == kCube || !std::ranges::all_of(vectors_, has_set)) return;
    const Credit both = collect(position, vectors_, flag);
    if (set.mode == FlagMode::block) return grant(position, kCube, key, both);
    for (const Core vector : vectors_) grant(position, vector, key, both);
  }

  void arrive(const Instruction& set, Core core, std::uint32_t round) {
    const std::size_t kind = set.mode == FlagMode::every_core ? 2 : core == kCube ? 0 : 1;
    std::vector<Core> members = kind == 0 ? std::vector<Core>{} : vectors_;
    if (kind != 1 && analysis_.has_core(kCube)) members.push_back(kCube);
    if (++arrivals_[{kind, set.id, round}] < members.size() * blocks_.size()) return;

    std::vector<Credit> credits;
    std::vector<Clock>& brought = meetings_.at(kind).emplace_back();
    Clock common;
    common.meetings.at(kind) = static_cast<Tick>(meetings_.at(kind).size());
    for (std::uint32_t position = 0; position < blocks_.size(); ++position) {
      credits.push_back(collect(position, members, {set.mode, set.id}));
      // Knowing of a meeting stands for knowing of the earlier ones too.
      if (const std::size_t count = meetings_.at(kind).size(); count > 1)
        credits.back().clock.learn(meetings_.at(kind)[count - 2][position]);
      brought.push_back(credits.back().clock);
      common.learn_meetings(credits.back().clock);
    }
    for (std::uint32_t position = 0; position < blocks_.size(); ++position) {
      credits[position].clock.learn_meetings(common);
      for (const Core member : members) grant(position, member, channel_of(set), credits[position]);
    }
  }

  void report_what_is_left() {
    std::vector<Stall> stalls;
    for (std::uint32_t position = 0; position < blocks_.size(); ++position) {
      for (Core core = 0; core < kCores; ++core) {
        CoreState& state = blocks_[position].cores[core];
        for (const Queue<Queued>& queue : state.queues)
          if (!queue.empty())
            stalls.push_back({{position, core, queue.front().instruction}, queue.front().turn});
        const Step next{position, core, state.next};
        if (state.next < blocks_[position].trace.cores[core].instructions.size() &&
            is_wait(instruction_at(next)))
          stalls.push_back({next, channel(state, channel_of(instruction_at(next))).waits_issued});
      }
    }
    if (!stalls.empty()) return faults_.deadlock(stalls);
    for (BlockState& block : blocks_) {
      for (Core core = 0; core < kCores; ++core) {
        for (const auto& [key, each] : block.cores[core].channels)
          if (!each.credits.empty() && key.kind != ChannelKey::Kind::lock)
            faults_.leftover(each.credits.back().set, each.credits.size(), true);
        for (const auto& [flag, outbox] : block.cores[core].outboxes)
          if (!outbox.sets.empty()) faults_.leftover(outbox.sets.back().set, outbox.sets.size(), false);
      }
    }
  }

  Analysis& analysis_;
  BetweenBlocks& between_;
  SyncFaults faults_;
  std::deque<BlockState> blocks_;
  std::vector<Core> vectors_;
  std::map<std::tuple<std::size_t, std::int32_t, std::uint32_t>, std::size_t> arrivals_;
  Meetings meetings_;
};

}  // namespace

Meetings schedule(Analysis& analysis, std::span<const BlockTrace> blocks, BetweenBlocks& between) {
  return Scheduler(analysis, blocks, between).run();
}

}  // namespace kw::ascend
