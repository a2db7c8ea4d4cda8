// A loop that only another thread can end never ends if that thread is in the same wavefront, masked off
// until the loop is over. There are two kinds:
//
//   a lock   while (atomicCAS(word, 0, 1)) {} ... atomicExch(word, 0);   the winner waits for the losers
//   a spin   if (warp == 0) while (!*flag) {} else *flag = 1;            the writer waits for the reader
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include "hip/polls.h"

namespace kw::semantic::hip {
namespace {

using namespace llvm;

constexpr unsigned kSharedSpace = 3;

// The writes that may be to the memory that the spin reads.
Sites writers_for(const Spin& spin, const Flow& flow) {
  const auto origin = [](const Instruction& access) -> const Value* {
    const Value* object = getUnderlyingObject(address_of(access), 0);
    // clang passes a kernel's pointers through an integer.
    while (isa<IntToPtrInst, PtrToIntInst>(object)) object = cast<User>(object)->getOperand(0);
    return isa<Instruction>(object) && !isa<AllocaInst>(object) ? nullptr : object;
  };
  Sites writers;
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

  // A word that a thread sets without ever waiting for it is a signal, whatever its readers do with it.
  [[nodiscard]] bool is_lock() const {
    const auto signals = [&](const Instruction* writer) {
      const Column& written = threads_[address_of(*writer)];
      return timing_of(*writer) &&
             threads_.any_pair(waiters_, threads_.reaching(writer->getParent()) & ~waiters_, threads_.lanes(),
                               [&](unsigned t, unsigned u) { return polled_[t] == written[u]; });
    };
    return !releases_.empty() && none_of(writers_, signals);
  }

  // Lanes that take different locks need turns too: two wavefronts may each win some, and wait for the rest.
  [[nodiscard]] std::optional<Wait> judge_lock() const {
    if (lies_in(poll_, "one_lane_at_a_time") || !several_wait(threads_.lanes())) return std::nullopt;
    Sites steps = spin_.polls;
    append_range(steps, releases_);
    if (spin_.ticket != nullptr) steps.push_back(spin_.ticket);
    // A `try_lock()` lies deeper than the loop that calls it.
    const Instruction* const latch =
        spin_.loop->getLoopLatch() == nullptr ? nullptr : spin_.loop->getLoopLatch()->getTerminator();
    if (latch != nullptr && latch->getDebugLoc() && latch->getDebugLoc().getLine() > 0)
      steps.push_back(latch);
    return Wait{.kind = Wait::Kind::lock,
                .within_warp = several_wait(kWarp),
                .place = place_in_project(poll_),
                .other = place_in_project(*releases_.front()),
                .sections = sections_of(steps),
                .is_unlikely = spin_.gives_up,
                .is_apart = is_apart(poll_) && is_apart(*releases_.front())};
  }

  [[nodiscard]] std::optional<Wait> judge_spin() const {
    std::optional<Wait> found;
    for (const Instruction* writer : writers_) {
      const std::optional<Timing> timing = timing_of(*writer);
      if (!timing) continue;
      for (const Instruction* poll : spin_.polls) {
        const std::optional<Wait> wait = judge_pair(*poll, *writer, *timing);
        const auto weight = [](const Wait& each) {
          return std::tuple(!each.is_apart, !each.is_unlikely, each.within_warp);
        };
        if (wait && (!found || weight(*wait) > weight(*found))) found = wait;
      }
    }
    return found ? found : judge_unmatched();
  }

 private:
  // Where a write stands to the loop that may be waiting for it.
  enum class Timing : std::uint8_t { beside, after, inside, next_round };

  [[nodiscard]] bool several_wait(unsigned width) const {
    return threads_.any_pair(waiters_, waiters_, width, [](unsigned, unsigned) { return true; });
  }

  [[nodiscard]] bool takes_the_word() const {
    return spin_.ticket != nullptr ||
           any_of(spin_.polls, [](const Instruction* poll) { return writes(*poll); });
  }

  [[nodiscard]] std::optional<Timing> timing_of(const Instruction& writer) const {
    const auto when = [](bool holds, Timing timing) { return holds ? std::optional(timing) : std::nullopt; };
    const Instruction* const start = &spin_.loop->getHeader()->front();
    // The optimiser moves a branch that always ends the loop out of it.
    if (spin_.loop->contains(&writer)) return when(spin_.remembers, Timing::inside);
    if (flow_.precedes(&writer, start)) return when(follows_freely(writer, true), Timing::next_round);
    if (flow_.precedes(start, &writer)) return when(follows_freely(writer, false), Timing::after);
    return Timing::beside;
  }

  // A lock whose release cannot be told from other writes, and a wait that the function's callers must end.
  [[nodiscard]] std::optional<Wait> judge_unmatched() const {
    const bool is_kernel = poll_.getFunction()->getCallingConv() == CallingConv::AMDGPU_KERNEL;
    const auto release = find_if(writers_, [&](const Instruction* writer) {
      return any_of(spin_.polls, [](const Instruction* poll) { return writes(*poll); }) &&
             is_shared_access(*writer) && follows_freely(*writer, false);
    });
    const bool is_released = release != writers_.end();
    if (is_kernel ? !is_released || lies_in(poll_, "one_lane_at_a_time") : !is_released && !writers_.empty())
      return std::nullopt;
    if (!several_wait(threads_.lanes())) return std::nullopt;
    return Wait{.kind = Wait::Kind::spin,
                .within_warp = several_wait(kWarp),
                .place = place_in_project(poll_),
                .other = is_released ? place_in_project(**release) : Place(),
                .is_unlikely = true,
                .is_apart = is_released && is_apart(poll_) && is_apart(**release)};
  }

  [[nodiscard]] std::optional<Wait> judge_pair(const Instruction& poll, const Instruction& writer,
                                               Timing timing) const {
    const Column& polled = threads_[address_of(poll)];
    const Column& written = threads_[address_of(writer)];
    const bool is_lds =
        getUnderlyingObject(address_of(poll), 0)->getType()->getPointerAddressSpace() == kSharedSpace;
    const std::vector<const Column*> forks = forks_towards(writer, timing);
    const auto is_held = [&](unsigned t, unsigned u) {
      return !waiters_[u] || any_of(forks, [&](const Column* fork) { return (*fork)[t] != (*fork)[u]; });
    };
    const auto blocks = [&](unsigned t, unsigned u) {
      // Two indexes into global memory that cannot be compared are usually those of two blocks.
      const bool is_guess = polled[t].unknown != written[u].unknown;
      const bool may_guess =
          is_shared_access(writer) && (timing == Timing::beside || (is_lds && t / kWarp != u / kWarp));
      return (is_guess ? may_guess : polled[t] == written[u]) && is_held(t, u);
    };
    // But not if the writer never waits, or if each has a word of its own, and looks up whose to wait for or
    // is as far from it as the other.
    const auto may_block = [&](unsigned t, unsigned u) {
      const bool has_own_word = written[t] != written[u] && (polled[t].unknown != polled[u].unknown ||
                                                             polled[t].offset == written[u].offset);
      return polled[t].unknown != written[u].unknown && is_shared_access(writer) &&
             (has_own_word || !waiters_[u]) && is_held(t, u);
    };
    const ThreadSet writing = threads_.reaching(writer.getParent());
    const bool is_likely = threads_.any_pair(waiters_, writing, threads_.lanes(), blocks);
    if (!is_likely && !threads_.any_pair(waiters_, writing, threads_.lanes(), may_block)) return std::nullopt;
    return Wait{.kind = Wait::Kind::spin,
                .within_warp = threads_.any_pair(waiters_, writing, kWarp, blocks) ||
                               threads_.any_pair(waiters_, writing, kWarp, may_block),
                .place = place_in_project(poll),
                .other = place_in_project(writer),
                .is_unlikely = !is_likely || spin_.gives_up || timing > Timing::after,
                .is_apart = is_apart(poll) && is_apart(writer)};
  }

  // Walks on from the loop, and along each path only as far as `stops` allows.
  template <typename Stops>
  void walk(Stops stops, bool goes_round = false) const {
    SmallPtrSet<const BasicBlock*, 16> seen;
    for (SmallVector<const BasicBlock*> pending{spin_.loop->getHeader()}; !pending.empty();) {
      const BasicBlock* const block = pending.pop_back_val();
      if (!seen.insert(block).second || any_of(*block, stops)) continue;
      for (const BasicBlock* next : successors(block)) {
        if (goes_round || !flow_.is_back_edge(block, next)) pending.push_back(next);
      }
    }
  }

  // The first write, on each path, by which the thread that won the word gives it back.
  [[nodiscard]] Sites find_releases() const {
    Sites releases;
    if (!takes_the_word()) return releases;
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
  [[nodiscard]] bool follows_freely(const Instruction& writer, bool goes_round) const {
    bool is_reached = false;
    const auto stops = [&](const Instruction& instruction) {
      is_reached |= &instruction == &writer;
      return is_barrier(instruction);
    };
    walk(stops, goes_round);
    return is_reached;
  }

  // The conditions by which one thread may stay in the loop while another makes for the writer.
  [[nodiscard]] std::vector<const Column*> forks_towards(const Instruction& writer, Timing timing) const {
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
        if (timing == Timing::next_round) return !stays(next) && !spin_.loop->contains(fork);
        return (timing == Timing::inside ? spin_.loop->contains(fork) : !stays(next)) &&
               flow_.leads(next, writer.getParent());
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
  Sites writers_;
  Sites releases_;
};

}  // namespace

std::vector<std::vector<Place>> sections_of(const Sites& steps) {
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

Sites spin_sites(const Flow& flow) {
  Sites sites;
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
    const bool is_lock = judge.is_lock();
    if (is_lock) locks.push_back(spin.loop);
    if (const std::optional<Wait> wait = is_lock ? judge.judge_lock() : judge.judge_spin())
      waits.push_back(*wait);
  }
}

}  // namespace kw::semantic::hip
