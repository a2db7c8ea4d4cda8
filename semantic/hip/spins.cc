// A loop that only another thread can end never ends if that thread is in the same wavefront, masked off
// until the loop is over. There are two kinds:
//
//   a lock   while (atomicCAS(word, 0, 1)) {} ... atomicExch(word, 0);   the winner waits for the losers
//   a spin   if (warp == 0) while (!*flag) {} else *flag = 1;            the writer waits for the reader
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include "hip/threads.h"

namespace kw::semantic::hip {
namespace {

using namespace llvm;
using Instructions = std::vector<const Instruction*>;

constexpr unsigned kSharedSpace = 3;

// Null for what touches no memory.
const Value* address_of(const Instruction& access) {
  return isa<AtomicRMWInst, AtomicCmpXchgInst>(access) ? access.getOperand(0)
                                                       : getLoadStorePointerOperand(&access);
}

bool is_zero(const Value* value) { return isa<Constant>(value) && cast<Constant>(value)->isNullValue(); }

// atomicAdd(p, 0) and atomicCAS(p, v, v) are ways to read.
bool writes(const Instruction& access) {
  if (const auto* const update = dyn_cast<AtomicRMWInst>(&access)) {
    const auto operation = update->getOperation();
    return !is_zero(update->getValOperand()) ||
           (operation != AtomicRMWInst::Add && operation != AtomicRMWInst::Or &&
            operation != AtomicRMWInst::UMax);
  }
  return isa<StoreInst>(access) ||
         (isa<AtomicCmpXchgInst>(access) && access.getOperand(1) != access.getOperand(2));
}

// A counter moves on with each turn, so a loop that takes work from it needs no other thread.
bool counts(const Instruction& access) {
  const auto* const update = dyn_cast<AtomicRMWInst>(&access);
  return update != nullptr && writes(access) && update->getOperation() != AtomicRMWInst::Xchg &&
         update->getOperation() != AtomicRMWInst::Or && update->getOperation() != AtomicRMWInst::And;
}

bool is_shared_access(const Instruction& access) {
  return address_of(access) != nullptr && (access.isAtomic() || access.isVolatile()) &&
         !isa<AllocaInst>(getUnderlyingObject(address_of(access)));
}

struct Spin {
  const Loop* loop = nullptr;
  Instructions polls;                   // The reads that decide whether it goes on.
  const Instruction* ticket = nullptr;  // A number that was drawn before the loop, and that it waits for.
  bool gives_up = false;                // After a number of turns.
};

bool changes_in(const Loop& loop, const Value* value, int depth = 0) {
  constexpr int kDeepest = 12;
  const auto* const instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || !loop.contains(instruction)) return false;
  if (isa<PHINode>(instruction) || is_shared_access(*instruction) || depth > kDeepest) return true;
  return any_of(instruction->operand_values(),
                [&](const Value* operand) { return changes_in(loop, operand, depth + 1); });
}

// `do { was = old; old = atomicCAS(p, was, f(was)); } while (was != old)` fails only when another succeeds.
bool retries(const Loop& loop, const Instruction& poll, const Flow& flow) {
  if (!isa<AtomicCmpXchgInst>(poll) || !changes_in(loop, poll.getOperand(1))) return false;
  return loop.getLoopLatch() == nullptr || flow.dominators.dominates(poll.getParent(), loop.getLoopLatch()) ||
         isa<PHINode>(poll.getOperand(1));
}

bool is_counter(const Loop& loop, const Instruction& instruction) {
  const auto* const phi = dyn_cast<PHINode>(&instruction);
  if (phi == nullptr || phi->getParent() != loop.getHeader() || loop.getLoopLatch() == nullptr) return false;
  const Value* const next = phi->getIncomingValueForBlock(loop.getLoopLatch());
  return isa<BinaryOperator, GetElementPtrInst, FreezeInst>(next) && !phi->getType()->isIntegerTy(1) &&
         is_contained(
             cast<User>((isa<FreezeInst>(next) ? cast<User>(next)->getOperand(0) : next))->operand_values(),
             phi);
}

// A loop that does some work in each turn, and also looks at a flag, is not waiting.
bool only_polls(const Spin& spin) {
  constexpr std::size_t kLongest = 32;
  std::size_t length = 0;
  for (const BasicBlock* block : spin.loop->blocks()) {
    for (const Instruction& step : *block) {
      if (++length > kLongest || (address_of(step) != nullptr && !is_contained(spin.polls, &step)))
        return false;
    }
  }
  return true;
}

std::optional<Spin> spin_of(const Loop& loop, const Flow& flow) {
  Spin spin{&loop};
  SmallVector<const Value*> pending;
  for (const BasicBlock* block : loop.blocks()) {
    if (any_of(*block, is_barrier)) return std::nullopt;
    if (loop.isLoopExiting(block)) pending.push_back(condition_of(*block));
  }
  SmallPtrSet<const Value*, 16> seen;
  while (!pending.empty()) {
    const auto* const input = dyn_cast_or_null<Instruction>(pending.pop_back_val());
    if (input == nullptr || !seen.insert(input).second) continue;
    if (!loop.contains(input)) {
      if (counts(*input)) spin.ticket = input;
      if (isa<CastInst, BinaryOperator, FreezeInst>(input))
        pending.append(input->value_op_begin(), input->value_op_end());
      continue;
    }
    spin.gives_up |= is_counter(loop, *input);
    if (counts(*input) || retries(loop, *input, flow)) return std::nullopt;
    if (is_shared_access(*input)) {
      if (changes_in(loop, address_of(*input))) return std::nullopt;
      spin.polls.push_back(input);
      continue;
    }
    pending.append(input->value_op_begin(), input->value_op_end());
    if (!isa<PHINode>(input) || input->getParent() == loop.getHeader()) continue;
    for (const BasicBlock* decider : deciders_of(*input->getParent(), flow))
      pending.push_back(condition_of(*decider));
  }
  if (spin.polls.empty() || (spin.gives_up && !only_polls(spin))) return std::nullopt;
  // AMD's own libraries were written for wavefronts, and a tile that is wider than a warp is whole ones.
  const std::vector<Place> stack = stack_of(*spin.polls.front());
  const auto is_library = [](const Place& place) {
    return place.file == "kernwright/groups.h" ||
           (place.file.starts_with('/') && StringRef(place.file).contains("/rocprim/"));
  };
  return any_of(stack, is_library) ? std::nullopt : std::optional(spin);
}

// Outer loops come first.
std::vector<Spin> spins_of(const Flow& flow) {
  std::vector<Spin> spins;
  for (const Loop* loop : flow.loops.getLoopsInPreorder()) {
    if (const std::optional<Spin> spin = spin_of(*loop, flow)) spins.push_back(*spin);
  }
  return spins;
}

// The writes that may be to the memory that the spin reads.
Instructions writers_for(const Spin& spin, const Flow& flow) {
  const auto origin = [](const Instruction& access) -> const Value* {
    const Value* object = getUnderlyingObject(address_of(access), 0);
    // clang passes a kernel's pointers through an integer.
    while (isa<IntToPtrInst, PtrToIntInst>(object)) object = cast<User>(object)->getOperand(0);
    return isa<Instruction>(object) && !isa<AllocaInst>(object) ? nullptr : object;
  };
  Instructions writers;
  for (const BasicBlock* block : flow.order()) {
    for (const Instruction& access : *block) {
      if (!writes(access) || is_contained(spin.polls, &access)) continue;
      const auto may_alias = [&](const Instruction* poll) {
        return origin(access) == origin(*poll) ||
               (is_shared_access(access) && (origin(access) == nullptr || origin(*poll) == nullptr));
      };
      if (any_of(spin.polls, may_alias)) writers.push_back(&access);
    }
  }
  return writers;
}

class SpinJudge {
 public:
  SpinJudge(const Flow& flow, const Threads& threads, const Spin& spin)
      : flow_(flow),
        threads_(threads),
        spin_(spin),
        poll_(*spin.polls.front()),
        polled_(threads[address_of(poll_)]),
        waiters_(threads.reaching(spin.loop->getHeader())),
        writers_(writers_for(spin, flow)),
        releases_(find_releases()) {}

  [[nodiscard]] bool is_lock() const { return !releases_.empty(); }

  [[nodiscard]] std::optional<Wait> judge_lock() const {
    const auto may_share = [&](unsigned t, unsigned u) {
      return polled_[t].unknown != polled_[u].unknown || polled_[t] == polled_[u];
    };
    if (lies_in(poll_, "one_lane_at_a_time") ||
        !threads_.any_pair(waiters_, waiters_, threads_.lanes(), may_share))
      return std::nullopt;
    Instructions steps = spin_.polls;
    append_range(steps, releases_);
    if (spin_.ticket != nullptr) steps.push_back(spin_.ticket);
    // A `try_lock()` lies deeper than the loop that calls it.
    const Instruction* const latch =
        spin_.loop->getLoopLatch() == nullptr ? nullptr : spin_.loop->getLoopLatch()->getTerminator();
    if (latch != nullptr && latch->getDebugLoc() && latch->getDebugLoc().getLine() > 0)
      steps.push_back(latch);
    return Wait{.kind = Wait::Kind::lock,
                .within_warp = threads_.any_pair(waiters_, waiters_, kWarp, may_share),
                .place = place_in_project(poll_),
                .other = place_in_project(*releases_.front()),
                .sections = sections_of(steps),
                .is_unlikely = spin_.gives_up,
                .is_apart = is_apart(poll_) && is_apart(*releases_.front())};
  }

  [[nodiscard]] std::optional<Wait> judge_spin() const {
    std::optional<Wait> found;
    const Instruction* const start = &spin_.loop->getHeader()->front();
    for (const Instruction* writer : writers_) {
      const bool comes_after = flow_.precedes(start, writer);
      if (flow_.precedes(writer, start) || spin_.loop->contains(writer) ||
          (comes_after && !follows_freely(*writer)))
        continue;
      for (const Instruction* poll : spin_.polls) {
        const std::optional<Wait> wait = judge_pair(*poll, *writer, comes_after);
        const auto weight = [](const Wait& each) {
          return std::tuple(!each.is_apart, !each.is_unlikely, each.within_warp);
        };
        if (wait && (!found || weight(*wait) > weight(*found))) found = wait;
      }
    }
    return found;
  }

 private:
  [[nodiscard]] std::optional<Wait> judge_pair(const Instruction& poll, const Instruction& writer,
                                               bool comes_after) const {
    const Column& polled = threads_[address_of(poll)];
    const Column& written = threads_[address_of(writer)];
    const bool is_lds =
        getUnderlyingObject(address_of(poll), 0)->getType()->getPointerAddressSpace() == kSharedSpace;
    const std::vector<const Column*> forks = forks_towards(writer);
    const auto is_held = [&](unsigned t, unsigned u) {
      return !waiters_[u] || any_of(forks, [&](const Column* fork) { return (*fork)[t] != (*fork)[u]; });
    };
    const auto blocks = [&](unsigned t, unsigned u) {
      // Two indexes into global memory that cannot be compared are usually those of two blocks.
      const bool is_guess = polled[t].unknown != written[u].unknown;
      const bool may_guess = is_shared_access(writer) && (!comes_after || (is_lds && t / kWarp != u / kWarp));
      return (is_guess ? may_guess : polled[t] == written[u]) && is_held(t, u);
    };
    // But not if each has a word of its own, and looks up whose to wait for, or is as far from it as the
    // other.
    const auto may_block = [&](unsigned t, unsigned u) {
      return polled[t].unknown != written[u].unknown && is_shared_access(writer) &&
             written[t] != written[u] &&
             (polled[t].unknown != polled[u].unknown || polled[t].offset == written[u].offset) &&
             is_held(t, u);
    };
    const ThreadSet writing = threads_.reaching(writer.getParent());
    const bool is_likely = threads_.any_pair(waiters_, writing, threads_.lanes(), blocks);
    if (!is_likely && !threads_.any_pair(waiters_, writing, threads_.lanes(), may_block)) return std::nullopt;
    return Wait{.kind = Wait::Kind::spin,
                .within_warp = is_likely ? threads_.any_pair(waiters_, writing, kWarp, blocks)
                                         : threads_.any_pair(waiters_, writing, kWarp, may_block),
                .place = place_in_project(poll),
                .other = place_in_project(writer),
                .is_unlikely = !is_likely || spin_.gives_up,
                .is_apart = is_apart(poll) && is_apart(writer)};
  }

  // Walks on from the loop, and along each path only as far as `stops` allows.
  template <typename Stops>
  void walk(Stops stops) const {
    SmallPtrSet<const BasicBlock*, 16> seen;
    for (SmallVector<const BasicBlock*> pending{spin_.loop->getHeader()}; !pending.empty();) {
      const BasicBlock* const block = pending.pop_back_val();
      if (!seen.insert(block).second || any_of(*block, stops)) continue;
      for (const BasicBlock* next : successors(block)) {
        if (!flow_.is_back_edge(block, next)) pending.push_back(next);
      }
    }
  }

  // The first write, on each path, by which the thread that won the word gives it back.
  [[nodiscard]] Instructions find_releases() const {
    Instructions releases;
    if (spin_.ticket == nullptr &&
        none_of(spin_.polls, [](const Instruction* poll) { return writes(*poll); }))
      return releases;
    walk([&](const Instruction& access) {
      if (!is_contained(writers_, &access)) return false;
      const Column& written = threads_[address_of(access)];
      const ThreadSet both = waiters_ & threads_.reaching(access.getParent());
      for (unsigned t = 0; t < threads_.count(); ++t) {
        if (!both[t] || written[t] != polled_[t]) continue;
        releases.push_back(&access);
        return true;
      }
      return false;
    });
    return releases;
  }

  // Past a barrier the waiter has left the loop, so it cannot be waiting for that write.
  [[nodiscard]] bool follows_freely(const Instruction& writer) const {
    bool is_reached = false;
    walk([&](const Instruction& instruction) {
      is_reached |= &instruction == &writer;
      return is_barrier(instruction);
    });
    return is_reached;
  }

  // The conditions by which one thread may stay in the loop while another makes for the writer.
  [[nodiscard]] std::vector<const Column*> forks_towards(const Instruction& writer) const {
    std::vector<const Column*> forks;
    for (const BasicBlock* fork : threads_.forks()) {
      // Threads that come to a cuda::barrier or a cuda::pipeline together also leave it together.
      if (std::ranges::count(stack_of(*fork->getTerminator()), "kernwright/pipeline.h", &Place::file) > 0)
        continue;
      const auto stays = [&](const BasicBlock* next) {
        return spin_.loop->contains(fork) ? spin_.loop->contains(next)
                                          : flow_.leads(next, spin_.loop->getHeader());
      };
      const auto leaves = [&](const BasicBlock* next) {
        return !stays(next) && flow_.leads(next, writer.getParent());
      };
      if (any_of(successors(fork), stays) && any_of(successors(fork), leaves))
        forks.push_back(&threads_[condition_of(*fork)]);
    }
    return forks;
  }

  const Flow& flow_;
  const Threads& threads_;
  const Spin& spin_;
  const Instruction& poll_;
  const Column& polled_;
  ThreadSet waiters_;
  Instructions writers_;
  Instructions releases_;
};

}  // namespace

std::vector<std::vector<Place>> sections_of(const Instructions& steps) {
  std::vector<std::vector<Place>> sections;
  for (const DILocation* frame = steps.front()->getDebugLoc(); frame != nullptr;
       frame = frame->getInlinedAt()) {
    std::vector<Place> places;
    for (const Instruction* step : steps) {
      const std::vector<Place> stack = stack_of(*step);
      std::size_t depth = 0;
      for (const DILocation* at = step->getDebugLoc(); at != nullptr; at = at->getInlinedAt(), ++depth) {
        if (at->getInlinedAt() == frame->getInlinedAt() && at->getLine() > 0) places.push_back(stack[depth]);
      }
    }
    if (places.size() == steps.size() && is_projects(places.front().file)) sections.push_back(places);
  }
  return sections;
}

Instructions spin_sites(const Flow& flow) {
  Instructions sites;
  for (const Spin& spin : spins_of(flow)) {
    append_range(sites, spin.polls);
    append_range(sites, writers_for(spin, flow));
  }
  return sites;
}

void find_spins(const Flow& flow, const Threads& threads, std::vector<Wait>& waits) {
  SmallVector<const Loop*> locks;
  for (const Spin& spin : spins_of(flow)) {
    // A lock may look before it tries, in a loop of its own.
    if (any_of(locks, [&](const Loop* lock) { return lock->contains(spin.loop); })) continue;
    const SpinJudge judge(flow, threads, spin);
    if (judge.is_lock()) locks.push_back(spin.loop);
    if (const std::optional<Wait> wait = judge.is_lock() ? judge.judge_lock() : judge.judge_spin())
      waits.push_back(*wait);
  }
}

}  // namespace kw::semantic::hip
