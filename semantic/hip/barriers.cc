// A wavefront takes the arms of a branch in turn. If each arm has a barrier, or a shuffle with one mask, the
// first arm passes its own before the second has begun, where on NVIDIA it would have waited:
//
//   if (threadIdx.x < 32) { produce(); __syncthreads(); } else { __syncthreads(); consume(); }
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/CFG.h>

#include "hip/forks.h"

namespace kw::semantic::hip {
namespace {

using namespace llvm;

bool is_named_barrier(const Instruction& instruction) {
  return callee_of(instruction).starts_with(kBarrierCall);
}

bool waits(const Instruction& site) {
  return !is_named_barrier(site) || cast<ConstantInt>(site.getOperand(0))->isOne();
}

// thread_group::sync() chooses by the group's kind, which is the same in all its threads.
bool chooses_by_group(const BasicBlock& fork) {
  const std::vector<Place> stack = stack_of(*fork.getTerminator());
  return isa<SwitchInst>(fork.getTerminator()) && !stack.empty() &&
         stack.front().file == "kernwright/groups.h";
}

// A call whose meetings, if it has any, do not show: it is recursive, or goes into another unit.
bool may_hide_meeting(const Instruction& instruction) {
  const auto* const call = dyn_cast<CallBase>(&instruction);
  return call != nullptr &&
         (call->hasFnAttr(kHasBarrier) || call->hasFnAttr(kHasWarpCall) || calls_other_unit(*call));
}

bool is_met_in_turns(const Flow& flow, const Instruction& site) {
  for (const DomTreeNode* node = flow.dominators.getNode(site.getParent()); node->getIDom() != nullptr;
       node = node->getIDom()) {
    const BasicBlock* const fork = node->getIDom()->getBlock();
    if (condition_of(*fork) != nullptr && is_taken_in_turns(flow, {fork, node->getBlock()})) return true;
  }
  return false;
}

// Whether the two calls can be the same meeting.
bool are_alike(const Instruction& a, const Instruction& b) {
  return is_warp_call(a) ? is_warp_call(b) && a.getOperand(0) == b.getOperand(0) : !is_warp_call(b);
}

class SplitFinder {
 public:
  SplitFinder(const Flow& flow, const Threads& threads, std::vector<Wait>& found)
      : flow_(flow), threads_(threads), found_(found), sites_(barrier_sites(flow)) {
    copy_if(sites_, std::back_inserter(calls_),
            [](const Instruction* site) { return may_hide_meeting(*site); });
    erase_if(sites_, [](const Instruction* site) { return may_hide_meeting(*site); });
  }

  void run() {
    if (sites_.empty() && calls_.empty()) return;
    const PostDominatorTree joins(*flow_.order().front()->getParent());
    for (const BasicBlock* fork : threads_.forks()) {
      if (chooses_by_group(*fork)) continue;
      const DomTreeNode* const node = joins.getNode(fork);
      const BasicBlock* const join =
          node != nullptr && node->getIDom() != nullptr ? node->getIDom()->getBlock() : nullptr;
      compare_arms(*fork, join);
      if (!calls_.empty()) compare_calls(*fork, join);
    }
    if (threads_.is_unlikely()) return;
    for (const Instruction* first : sites_) {
      for (const Instruction* second : sites_) {
        if (first != second && are_alike(*first, *second) && waits(*first)) compare_arrivals(*first, *second);
      }
    }
    for (const Detour& detour : detours_) {
      const unsigned width = is_warp_call(*detour.taken.site) ? kWarp : threads_.lanes();
      if (!doubted_.contains(detour.fork) && parts_any(*detour.fork, width)) compare_with_later(detour);
    }
  }

 private:
  struct InArm {
    const BasicBlock* start;
    const Instruction* site;
  };

  // A site in one arm of a fork, where the other arm has nothing like it.
  struct Detour {
    const BasicBlock* fork;
    const BasicBlock* join;
    const BasicBlock* bypass;
    InArm taken;

    [[nodiscard]] Way way() const { return {fork, taken.start}; }
  };

  // How far to go in taking two threads for parted, and two masks for equal.
  struct Doubts {
    const BasicBlock* fork = nullptr;  // Null if the threads are known to part.
    bool bound_parts_lanes = false;    // `threadIdx.x < n` may end within a warp.
    bool masks_may_agree = false;      // Though their terms differ.
  };

  // Some threads may pass the site by, and meet it from a later one, or from the same in a later turn. A
  // barrier that all reach is not taken for such: `if (i < n) { ... __syncthreads(); }` is a common slip, and
  // no way to meet.
  void compare_with_later(const Detour& detour) {
    const Instruction& first = *detour.taken.site;
    const bool is_call = is_warp_call(first);
    const ThreadSet here =
        threads_.taking(detour.fork, detour.taken.start) & threads_.reaching(first.getParent());
    const ThreadSet passing = threads_.taking(detour.fork, detour.bypass);
    for (const Instruction* second : sites_) {
      if (!are_alike(first, *second) || (is_named_barrier(first) && !is_named_barrier(*second))) continue;
      if (second == &first ? !flow_.loops.getLoopFor(detour.join) || !is_taken_in_turns(flow_, detour.way())
                           : !flow_.leads(detour.join, second->getParent()))
        continue;
      const auto [is_for_others, is_opposite] =
          second == &first ? std::pair(true, false) : guard_of(*second, detour);
      if (!is_for_others && !is_call) continue;
      const Value* const mask = is_call ? first.getOperand(1) : nullptr;
      const Value* const later = is_call ? second->getOperand(1) : second->getParent();
      if (!tried_.emplace(detour.fork, mask, later, is_opposite).second) continue;
      const bool masks_may_agree =
          is_call && (is_opposite ? !names_one_arm(flow_, mask, *detour.fork)
                                  : threads_[mask].is_uniform() && threads_[later].is_uniform() &&
                                        !comes_from_a_vote(mask) && !comes_from_a_vote(later));
      std::optional<Wait> wait = judge(first, *second, here, passing & threads_.reaching(second->getParent()),
                                       {detour.fork, is_opposite, masks_may_agree});
      if (wait && wait->within_warp && keeps_warps_whole(flow_, *detour.fork, detour.join))
        wait = between_warps(std::move(*wait), *detour.fork);
      if (!wait) continue;
      wait->is_unlikely = doubted_.insert(detour.fork).second;
      return add_from(*detour.fork, std::move(*wait), first, *second);
    }
  }

  // Whether the site lies under a condition that may admit those who passed the detour by, and just those.
  [[nodiscard]] std::pair<bool, bool> guard_of(const Instruction& site, const Detour& detour) const {
    const auto side = [](const Detour& each) {
      return each.fork->getTerminator()->getSuccessor(0) == each.bypass;
    };
    bool is_for_others = false;
    for (const Detour& later : detours_) {
      if (later.taken.site != &site || !flow_.leads(detour.join, later.fork)) continue;
      if (are_opposite(threads_, detour.way(), later.way())) return {true, true};
      is_for_others |= side(later) != side(detour) || threads_[condition_of(*later.fork)].terms !=
                                                          threads_[condition_of(*detour.fork)].terms;
    }
    return {is_for_others, false};
  }

  // What is left of a wait if the fork parts no warp.
  [[nodiscard]] std::optional<Wait> between_warps(Wait wait, const BasicBlock& fork) const {
    wait.within_warp = false;
    return wait.kind == Wait::Kind::barrier && threads_.lanes() > kWarp && parts_any(fork, threads_.lanes())
               ? std::optional(std::move(wait))
               : std::nullopt;
  }

  // Whether two threads in one group of `width` may go different ways.
  [[nodiscard]] bool parts_any(const BasicBlock& fork, unsigned width) const {
    const Column& ways = threads_[condition_of(fork)];
    for (unsigned t = 0; t < threads_.count(); ++t) {
      if (ways[t] != ways[t - t % width]) return true;
    }
    return false;
  }

  // Some threads surely pass `first` by, and go on to `second`.
  void compare_arrivals(const Instruction& first, const Instruction& second) {
    const ThreadSet here = threads_.reaching(first.getParent());
    const ThreadSet there = threads_.reaching(second.getParent());
    if ((there & ~here).none() || flow_.precedes(&second, &first)) return;
    // A barrier for a part of the block does not wait for those who go on to the whole block's.
    const bool is_passed_by = (here & ~there).none();
    if (is_passed_by && is_named_barrier(first) && !is_named_barrier(second)) return;
    if (auto wait = judge(first, second, here, there & ~here, {})) {
      add_from(*flow_.dominators.findNearestCommonDominator(first.getParent(), second.getParent()),
               std::move(*wait), first, second);
    }
  }

  // Threads may go either way, and each way has a site that the other lacks.
  void compare_arms(const BasicBlock& fork, const BasicBlock* join) {
    std::vector<std::pair<const BasicBlock*, Sites>> arms;
    for (const BasicBlock* start : successors(&fork)) {
      if (!flow_.is_back_edge(&fork, start)) arms.emplace_back(start, between(sites_, start, join));
    }
    for (const auto& [start, sites] : arms) {
      for (const auto& [other_start, others] : arms) {
        for (const Instruction* first : start != other_start ? sites : Sites()) {
          if (is_contained(others, first)) continue;
          if (waits(*first) &&
              none_of(others, [&](const Instruction* second) { return are_alike(*first, *second); }))
            detours_.push_back({&fork, join != nullptr ? join : other_start, other_start, {start, first}});
          for (const Instruction* second : others) {
            if (are_alike(*first, *second) && (waits(*first) || waits(*second)) &&
                !flow_.precedes(first, second))
              compare_sites(fork, join, {start, first}, {other_start, second});
          }
        }
      }
    }
  }

  void compare_sites(const BasicBlock& fork, const BasicBlock* join, InArm first, InArm second) {
    const Instruction& a = *first.site;
    const Instruction& b = *second.site;
    const ThreadSet here = threads_.taking(&fork, first.start) & threads_.reaching(a.getParent());
    const ThreadSet there = threads_.taking(&fork, second.start) & threads_.reaching(b.getParent());
    std::optional<Wait> wait = judge(a, b, here, there, {&fork});
    if (wait && threads_.is_unlikely() && (!wait->within_warp || keeps_warps_whole(flow_, fork, join)))
      return;
    if ((!wait || !wait->within_warp) && !threads_.is_unlikely() && !doubted_.contains(&fork) &&
        parts_any(fork, kWarp)) {
      const bool masks_may_agree = is_warp_call(a) && !names_one_arm(flow_, a.getOperand(1), fork) &&
                                   !names_one_arm(flow_, b.getOperand(1), fork);
      const std::optional<Wait> doubt = judge(a, b, here, there, {&fork, true, masks_may_agree});
      if (doubt && doubt->within_warp && doubted_.insert(&fork).second &&
          !keeps_warps_whole(flow_, fork, join)) {
        wait = doubt;
        wait->is_unlikely = true;
      }
    }
    if (!wait) return;
    wait->is_unlikely |= threads_.is_unlikely();
    if (!is_even(fork, join)) return add_from(fork, std::move(*wait), a, b);
    Sites steps = between(sites_, &fork, join);
    erase_if(steps, [&](const Instruction* site) { return site->getParent() == &fork; });
    for (const Instruction* site : steps) even_forks_.emplace(site, &fork);
    steps.push_back(fork.getTerminator());
    wait->sections = sections_of(steps);
    found_.push_back(std::move(*wait));
  }

  // A call that hides its code may meet whatever the other arm has.
  void compare_calls(const BasicBlock& fork, const BasicBlock* join) {
    if (!parts_any(fork, threads_.lanes())) return;
    for (const BasicBlock* start : successors(&fork)) {
      for (const BasicBlock* other_start : successors(&fork)) {
        if (start == other_start || flow_.is_back_edge(&fork, start) ||
            flow_.is_back_edge(&fork, other_start))
          continue;
        const Sites others =
            between(to_vector(concat<const Instruction* const>(sites_, calls_)), other_start, join);
        for (const Instruction* call : between(calls_, start, join)) {
          for (const Instruction* other : is_contained(others, call) ? Sites() : others)
            compare_call(*call, *other, parts_any(fork, kWarp));
        }
      }
    }
  }

  void compare_call(const Instruction& call, const Instruction& other, bool within_warp) {
    Wait wait{.kind = within_warp && !is_barrier(other) ? Wait::Kind::warp_call : Wait::Kind::barrier,
              .within_warp = within_warp,
              .place = place_in_project(call),
              .other = place_in_project(other),
              .is_unlikely = true};
    for (const Instruction* side : {&call, &other}) {
      if (calls_other_unit(*side)) {
        wait.callees.emplace_back(callee_of(*side));
      } else if (!within_warp && !is_barrier(*side) && !cast<CallBase>(side)->hasFnAttr(kHasBarrier)) {
        return;
      }
    }
    std::ranges::sort(wait.callees);
    if (none_of(found_, [&](const Wait& known) {
          return known.place == wait.place && known.callees == wait.callees &&
                 known.within_warp == within_warp;
        }))
      found_.push_back(std::move(wait));
  }

  // Whether every way from the fork to the join passes as many sites of each kind. No lane then waits there
  // for one that has gone on.
  [[nodiscard]] bool is_even(const BasicBlock& fork, const BasicBlock* join) const {
    using Tally = std::map<const Value*, unsigned>;
    std::map<const BasicBlock*, Tally> tallies;
    SmallVector<std::pair<const BasicBlock*, Tally>> pending;
    for (const BasicBlock* start : successors(&fork)) pending.emplace_back(start, Tally());
    while (!pending.empty()) {
      auto [block, tally] = pending.pop_back_val();
      const auto [known, is_new] = tallies.emplace(block, tally);
      if (known->second != tally) return false;
      if (!is_new || block == join) continue;
      for (const Instruction& site : *block) {
        if (is_warp_call(site) || is_barrier(site))
          ++tally[is_warp_call(site) ? site.getOperand(0) : nullptr];
      }
      for (const BasicBlock* next : successors(block)) pending.emplace_back(next, tally);
    }
    return join != nullptr;
  }

  // Lanes may wait for each other anywhere from the fork on, so a repair must take in every later site.
  void add_from(const BasicBlock& fork, Wait wait, const Instruction& first, const Instruction& second) {
    const Loop* const loop = flow_.loops.getLoopFor(&fork);
    const BasicBlock* const top = loop != nullptr ? loop->getOutermostLoop()->getLoopPredecessor() : &fork;
    if (top != nullptr) {
      Sites steps = between(sites_, top, nullptr);
      erase_if(steps, [&](const Instruction* site) { return site->getParent() == top; });
      steps.push_back(top->getTerminator());
      wait.sections = sections_of(steps);
    }
    if (!wait.is_unlikely && !wait.is_apart) reported_.insert({&first, &second});
    found_.push_back(std::move(wait));
  }

  // Both lie in a branch that was found already, and whose repair covers them.
  [[nodiscard]] bool are_covered(const Instruction& first, const Instruction& second) const {
    const auto fork = even_forks_.find(&first);
    const auto other = even_forks_.find(&second);
    return fork != even_forks_.end() && other != even_forks_.end() && fork->second == other->second;
  }

  [[nodiscard]] Sites between(ArrayRef<const Instruction*> sites, const BasicBlock* start,
                              const BasicBlock* join) const {
    Sites inside;
    for (const Instruction* site : sites) {
      if (flow_.leads(start, site->getParent()) && (join == nullptr || !flow_.leads(join, site->getParent())))
        inside.push_back(site);
    }
    return inside;
  }

  [[nodiscard]] std::optional<Wait> judge(const Instruction& first, const Instruction& second,
                                          const ThreadSet& here, const ThreadSet& there,
                                          const Doubts& doubts) const {
    if (reported_.contains(&first) || reported_.contains(&second) || are_covered(first, second))
      return std::nullopt;
    const bool is_call = is_warp_call(first);
    const bool is_named = is_named_barrier(first);
    const Column& own = threads_[is_call || is_named ? first.getOperand(1) : &first];
    const Column& others = is_call ? threads_[second.getOperand(1)] : own;
    const Value* const condition = doubts.fork != nullptr ? condition_of(*doubts.fork) : nullptr;
    const auto may_part = [&](unsigned t, unsigned u, bool within_warp) {
      if (condition == nullptr) return true;
      return within_warp && !doubts.bound_parts_lanes ? parts_lanes(threads_, condition, t, u)
                                                      : threads_[condition][t] != threads_[condition][u];
    };
    const auto meet = [&](unsigned t, unsigned u, bool within_warp) {
      if (!is_call) {
        const bool is_one_warp = is_named && own[t].is_known() && own[t].offset <= kWarp;
        return (within_warp || !is_one_warp) && may_part(t, u, within_warp);
      }
      const auto names_both = [&](const Term& mask) {
        return !mask.is_known() || (mask.offset >> t % kWarp & mask.offset >> u % kWarp & 1) != 0;
      };
      const bool agree =
          own[t] == others[u] || (doubts.masks_may_agree && own[t].unknown != others[u].unknown);
      return agree && names_both(own[t]) && names_both(others[u]) && may_part(t, u, true);
    };
    const bool within_warp =
        threads_.any_pair(here, there, kWarp, [&](unsigned t, unsigned u) { return meet(t, u, true); });
    const auto across_warps = [&](unsigned t, unsigned u) {
      return t / kWarp != u / kWarp && meet(t, u, false);
    };
    if (!within_warp &&
        (is_warp_call(first) || !threads_.any_pair(here, there, threads_.lanes(), across_warps)))
      return std::nullopt;

    // Both may be one line of a helper. The calls of it then say more.
    const std::vector<Place> mine = stack_of(first);
    const std::vector<Place> theirs = stack_of(second);
    const auto [own_call, other_call] = std::ranges::mismatch(mine, theirs);
    const bool has_calls = place_in_project(first) == place_in_project(second) && own_call != mine.end() &&
                           other_call != theirs.end() && is_projects(own_call->file);
    return Wait{.kind = is_warp_call(first) ? Wait::Kind::warp_call : Wait::Kind::barrier,
                .within_warp = within_warp,
                .place = has_calls ? *own_call : place_in_project(first),
                .other = has_calls ? *other_call : place_in_project(second),
                .is_apart = is_apart(first) && is_apart(second)};
  }

  const Flow& flow_;
  const Threads& threads_;
  std::vector<Wait>& found_;
  Sites sites_;
  Sites calls_;  // Those that may hide a meeting.
  std::set<const Instruction*> reported_;
  std::vector<Detour> detours_;
  // A fork and two masks have one answer, however many sites an unrolled loop gives them.
  std::set<std::tuple<const BasicBlock*, const Value*, const Value*, bool>> tried_;
  std::set<const BasicBlock*> doubted_;
  std::map<const Instruction*, const BasicBlock*> even_forks_;  // The outermost around each site.
};

}  // namespace

bool is_barrier(const Instruction& instruction) {
  const std::string_view callee = callee_of(instruction);
  return callee == "llvm.amdgcn.s.barrier" || callee == "llvm.amdgcn.s.barrier.wait" ||
         callee.starts_with("__ockl_wgred_") || callee == "__ockl_grid_sync" || is_named_barrier(instruction);
}

Sites barrier_sites(const Flow& flow) {
  Sites sites;
  for (const BasicBlock* block : flow.order()) {
    for (const Instruction& instruction : *block) {
      if (is_barrier(instruction) || is_warp_call(instruction) || may_hide_meeting(instruction))
        sites.push_back(&instruction);
    }
  }
  // A site has nothing to be split from if it has no like in another block, and no later turn.
  erase_if(sites, [&flow, all = sites](const Instruction* site) {
    return !is_met_in_turns(flow, *site) && none_of(all, [&](const Instruction* other) {
      return other->getParent() != site->getParent() &&
             (may_hide_meeting(*site) || may_hide_meeting(*other) || are_alike(*site, *other));
    });
  });
  return sites;
}

void find_split_barriers(const Flow& flow, const Threads& threads, std::vector<Wait>& waits) {
  SplitFinder(flow, threads, waits).run();
}

}  // namespace kw::semantic::hip
