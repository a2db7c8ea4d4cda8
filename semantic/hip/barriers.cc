// A wavefront takes the arms of a branch in turn. If each arm has a barrier, or a shuffle with one mask, the
// first arm passes its own before the second has begun, where on NVIDIA it would have waited:
//
//   if (threadIdx.x < 32) { produce(); __syncthreads(); } else { __syncthreads(); consume(); }
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "../../optimizer/meetings.h"
#include "base/text.h"
#include "hip/threads.h"

namespace kw::semantic::hip {
namespace {

using namespace llvm;
using Sites = std::vector<const Instruction*>;

bool is_warp_call(const Instruction& instruction) { return callee_of(instruction).starts_with(kWarpCall); }
bool is_named_barrier(const Instruction& instruction) {
  return callee_of(instruction).starts_with(kBarrierCall);
}

bool waits(const Instruction& site) {
  return !is_named_barrier(site) || cast<ConstantInt>(site.getOperand(0))->isOne();
}

// thread_group::sync() chooses by the group's kind, which is the same in all its threads.
bool depends_on_group(const Instruction& barrier) {
  return any_of(predecessors(barrier.getParent()), [](const BasicBlock* earlier) {
    const std::vector<Place> stack = stack_of(*earlier->getTerminator());
    return isa<SwitchInst>(earlier->getTerminator()) && !stack.empty() &&
           stack.front().file == "kernwright/groups.h";
  });
}

// Whether the two calls can be the same meeting.
bool are_alike(const Instruction& a, const Instruction& b) {
  return is_warp_call(a) ? is_warp_call(b) && a.getOperand(0) == b.getOperand(0) : !is_warp_call(b);
}

class SplitFinder {
 public:
  SplitFinder(const Flow& flow, const Threads& threads, std::vector<Wait>& found)
      : flow_(flow), threads_(threads), found_(found), sites_(barrier_sites(flow)) {}

  void run() {
    if (sites_.empty()) return;
    const PostDominatorTree joins(*flow_.order().front()->getParent());
    for (const BasicBlock* fork : threads_.forks()) {
      const DomTreeNode* const node = joins.getNode(fork);
      compare_arms(*fork,
                   node != nullptr && node->getIDom() != nullptr ? node->getIDom()->getBlock() : nullptr);
    }
    for (const Instruction* first : sites_) {
      for (const Instruction* second : sites_) {
        if (first != second && are_alike(*first, *second) && waits(*first)) compare_arrivals(*first, *second);
      }
    }
    for (const Detour& detour : detours_) compare_with_later(detour);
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
  };

  // Some threads may pass the site by, and meet it from a later one. A barrier that all reach is not taken
  // for such: `if (i < n) { ... __syncthreads(); }` is a common slip, and no way to meet.
  void compare_with_later(const Detour& detour) {
    const Instruction& first = *detour.taken.site;
    const Value* const condition = condition_of(*detour.fork);
    const auto is_for_others = [&](const Detour& later, const Instruction* second) {
      const auto side = [](const Detour& each) {
        return each.fork->getTerminator()->getSuccessor(0) == each.bypass;
      };
      return later.taken.site == second && flow_.leads(detour.join, later.fork) &&
             (threads_[condition_of(*later.fork)].terms != threads_[condition].terms ||
              side(later) != side(detour));
    };
    const auto may_part = [&](unsigned t, unsigned u, bool within_warp) {
      return within_warp ? parts_lanes(condition, t, u) : threads_[condition][t] != threads_[condition][u];
    };
    const bool is_call = is_warp_call(first);
    if (doubted_.contains(detour.fork) || !parts_any(*detour.fork, is_call ? kWarp : threads_.lanes()))
      return;
    const auto mask_of = [&](const Instruction& site) { return is_call ? site.getOperand(1) : nullptr; };
    for (const Instruction* second : sites_) {
      if (second == &first || !are_alike(first, *second) || !flow_.leads(detour.join, second->getParent()) ||
          (!is_call &&
           none_of(detours_, [&](const Detour& later) { return is_for_others(later, second); })) ||
          !tried_
               .emplace(detour.fork, mask_of(first),
                        is_call ? mask_of(*second) : static_cast<const Value*>(second->getParent()))
               .second)
        continue;
      std::optional<Wait> wait = judge(
          first, *second,
          threads_.taking(detour.fork, detour.taken.start) & threads_.reaching(first.getParent()),
          threads_.taking(detour.fork, detour.bypass) & threads_.reaching(second->getParent()), may_part);
      if (!wait) continue;
      wait->is_unlikely = doubted_.insert(detour.fork).second;
      return add(std::move(*wait), first, *second);
    }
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
    if (auto wait = judge(first, second, here, there & ~here, [](unsigned, unsigned, bool) { return true; }))
      add(std::move(*wait), first, second);
  }

  // Threads may go either way, and each way has a site that the other lacks.
  void compare_arms(const BasicBlock& fork, const BasicBlock* join) {
    std::vector<std::pair<const BasicBlock*, Sites>> arms;
    for (const BasicBlock* start : successors(&fork)) {
      if (!flow_.is_back_edge(&fork, start)) arms.emplace_back(start, sites_between(start, join));
    }
    for (const auto& [start, sites] : arms) {
      for (const auto& [other_start, others] : arms) {
        for (const Instruction* first : start != other_start ? sites : Sites()) {
          if (is_contained(others, first)) continue;
          if (join != nullptr && !is_named_barrier(*first) &&
              none_of(others, [&](const Instruction* second) { return are_alike(*first, *second); }))
            detours_.push_back({&fork, join, other_start, {start, first}});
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
    const Value* const condition = condition_of(fork);
    const auto differ = [&](unsigned t, unsigned u, bool) {
      return threads_[condition][t] != threads_[condition][u];
    };
    const auto may_part = [&](unsigned t, unsigned u, bool within_warp) {
      return within_warp ? parts_lanes(condition, t, u) : differ(t, u, false);
    };
    const ThreadSet here = threads_.taking(&fork, first.start) & threads_.reaching(first.site->getParent());
    const ThreadSet there =
        threads_.taking(&fork, second.start) & threads_.reaching(second.site->getParent());
    std::optional<Wait> wait = judge(*first.site, *second.site, here, there, may_part);
    if (!wait && is_warp_call(*first.site) && !doubted_.contains(&fork) && parts_any(fork, kWarp)) {
      wait = judge(*first.site, *second.site, here, there, differ);
      if (wait) wait->is_unlikely = doubted_.insert(&fork).second;
    }
    if (!wait) return;
    if (is_even(fork, join)) {
      Sites steps = sites_between(&fork, join);
      erase_if(steps, [&](const Instruction* site) { return site->getParent() == &fork; });
      for (const Instruction* site : wait->is_unlikely ? Sites() : steps) even_forks_.emplace(site, &fork);
      steps.push_back(fork.getTerminator());
      wait->sections = sections_of(steps);
    }
    add(std::move(*wait), *first.site, *second.site);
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

  void add(Wait wait, const Instruction& first, const Instruction& second) {
    if (wait.sections.empty() && !wait.is_unlikely && !wait.is_apart) reported_.insert({&first, &second});
    found_.push_back(std::move(wait));
  }

  // Both lie in a branch that was found already, and whose repair covers them.
  [[nodiscard]] bool are_covered(const Instruction& first, const Instruction& second) const {
    const auto fork = even_forks_.find(&first);
    const auto other = even_forks_.find(&second);
    return fork != even_forks_.end() && other != even_forks_.end() && fork->second == other->second;
  }

  [[nodiscard]] Sites sites_between(const BasicBlock* start, const BasicBlock* join) const {
    Sites inside;
    for (const Instruction* site : sites_) {
      if (flow_.leads(start, site->getParent()) && (join == nullptr || !flow_.leads(join, site->getParent())))
        inside.push_back(site);
    }
    return inside;
  }

  // `threadIdx.x < n` may end within a warp, but a program that has a barrier in each arm nearly always
  // gives it whole warps.
  [[nodiscard]] bool parts_lanes(const Value* condition, unsigned t, unsigned u) const {
    if (threads_[condition][t] == threads_[condition][u]) return false;
    const auto* const instruction = dyn_cast<Instruction>(condition);
    if (isa<SelectInst, BinaryOperator>(condition) && condition->getType()->isIntegerTy(1))
      return any_of(instruction->operand_values(),
                    [&](const Value* part) { return parts_lanes(part, t, u); });
    const auto* const comparison = dyn_cast<ICmpInst>(condition);
    if (comparison == nullptr || comparison->isEquality() || threads_[condition][t].is_known()) return true;
    return any_of(comparison->operand_values(), [&](const Value* side) {
      const Column& values = threads_[side];
      const unsigned next_warp = (t + kWarp) % threads_.count();
      return values[t] != values[u] &&
             (values[t].unknown != values[u].unknown || values[t] == values[next_warp]);
    });
  }

  template <typename MayPart>
  std::optional<Wait> judge(const Instruction& first, const Instruction& second, const ThreadSet& here,
                            const ThreadSet& there, MayPart may_part) const {
    if (reported_.contains(&first) || reported_.contains(&second) || are_covered(first, second))
      return std::nullopt;
    const bool is_call = is_warp_call(first);
    const bool is_named = is_named_barrier(first);
    const Column& own = threads_[is_call || is_named ? first.getOperand(1) : &first];
    const Column& others = is_call ? threads_[second.getOperand(1)] : own;
    const auto meet = [&](unsigned t, unsigned u, bool within_warp) {
      if (!is_call) {
        const bool is_one_warp = is_named && own[t].is_known() && own[t].offset <= kWarp;
        return (within_warp || !is_one_warp) && may_part(t, u, within_warp);
      }
      const auto names = [&](unsigned thread) {
        return !own[t].is_known() || (own[t].offset >> thread % kWarp & 1) != 0;
      };
      return own[t] == others[u] && names(t) && names(u) && may_part(t, u, true);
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
  std::set<const Instruction*> reported_;
  std::vector<Detour> detours_;
  // A fork and two masks have one answer, however many sites an unrolled loop gives them.
  std::set<std::tuple<const BasicBlock*, const Value*, const Value*>> tried_;
  std::set<const BasicBlock*> doubted_;
  std::map<const Instruction*, const BasicBlock*> even_forks_;  // The outermost around each site.
};

// Fills in what the repairs need to know of the kernel as a whole. Returns false if kwr::lanes_apart() holds
// something that needs lock step.
bool survey(const Function& function, Waits& waits) {
  bool is_sound = true;
  const auto [least, most] =
      function.getFnAttribute("amdgpu-flat-work-group-size").getValueAsString().split(',');
  if (most.getAsInteger(10, waits.most_threads) || waits.most_threads >= kMostThreads) waits.most_threads = 0;
  for (const Instruction& instruction : instructions(function)) {
    const auto* const call = dyn_cast<CallBase>(&instruction);
    const std::string_view callee = callee_of(instruction);
    if (call == nullptr || call->isInlineAsm()) continue;
    const bool is_amds = callee.starts_with("llvm.amdgcn.") || callee.starts_with("__ockl_");
    const bool is_unseen = !is_amds && !callee.starts_with("llvm.") && !callee.starts_with("__") &&
                           !callee.starts_with("kernwright.");
    const bool is_meeting =
        is_barrier(instruction) || is_warp_call(instruction) || is_unseen ||
        (callee.starts_with("llvm.amdgcn.") && call->isConvergent() && !contains(callee, "mbcnt"));
    if (is_unseen) waits.obstacle = "it makes a call whose code this unit does not show";
    if (contains(callee, "grid_")) waits.obstacle = "it needs a cooperative launch";
    if (!is_meeting && !is_amds) continue;
    const auto is_in = [&](const optimizer::Meeting& known) { return lies_in(instruction, known.name); };
    const bool is_collective =
        ((is_meeting && !is_warp_call(instruction) && callee != "llvm.amdgcn.wave.barrier") ||
         callee.starts_with("__ockl_wf")) &&
        none_of(optimizer::kMeetings, is_in);
    if (is_collective && waits.collective.empty()) waits.collective = name_called_by_project(instruction);
    is_sound &= !is_collective || !is_apart(instruction);
    for (const Place& place : stack_of(instruction)) {
      if (is_meeting) waits.meetings.insert(place);
      if (is_collective) waits.collectives.insert(place);
      if (place.file.starts_with('/') &&
          (contains(place.file, "/rocprim/") || contains(place.file, "/hipcub/")))
        waits.obstacle = "it calls hipCUB or rocPRIM, which count on full wavefronts";
    }
  }
  return is_sound;
}

bool reads_second_index(const Function& function) {
  return any_of(instructions(function), [](const Instruction& instruction) {
    const auto* const axis = callee_of(instruction) == "__ockl_get_local_id"
                                 ? dyn_cast<ConstantInt>(instruction.getOperand(0))
                                 : nullptr;
    return axis != nullptr && !axis->isZero();
  });
}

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
      if ((is_barrier(instruction) && !depends_on_group(instruction)) || is_warp_call(instruction))
        sites.push_back(&instruction);
    }
  }
  // A site with no like in another block has nothing to be split from.
  erase_if(sites, [all = sites](const Instruction* site) {
    return none_of(all, [&](const Instruction* other) {
      return other->getParent() != site->getParent() && are_alike(*site, *other);
    });
  });
  return sites;
}

void find_split_barriers(const Flow& flow, const Threads& threads, std::vector<Wait>& waits) {
  SplitFinder(flow, threads, waits).run();
}

Waits find_waits(Function& function, const std::set<Shape>& shapes, unsigned lanes) {
  Waits waits;
  const Flow flow(function);
  Sites sites = barrier_sites(flow);
  append_range(sites, spin_sites(flow));
  if (sites.empty()) return waits;
  const bool can_be_apart = survey(function, waits);

  std::vector<Block> blocks;
  for (const Shape& shape : shapes) blocks.push_back({shape, false, lanes});
  if (blocks.empty()) {
    const unsigned most = waits.most_threads != 0 ? waits.most_threads : kMostThreads;
    blocks.push_back({{most, 1, 1}, true, lanes});
    if (most > kWarp && reads_second_index(function))
      blocks.push_back({{kWarp, most / kWarp, 1}, true, lanes});
  }
  for (const Block& block : blocks) {
    const Threads threads(flow, block, sites);
    find_split_barriers(flow, threads, waits.found);
    find_spins(flow, threads, waits.found);
  }
  if (can_be_apart) std::erase_if(waits.found, [](const Wait& wait) { return wait.is_apart; });
  return waits;
}

}  // namespace kw::semantic::hip
