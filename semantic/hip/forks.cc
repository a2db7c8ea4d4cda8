#include "hip/forks.h"

#include <llvm/IR/PatternMatch.h>

namespace kw::semantic::hip {
namespace {

using namespace llvm;
using namespace llvm::PatternMatch;

// The value and all that it is computed from, through the instructions that `passes` allows.
SmallVector<const Instruction*> inputs_of(const Value* value, function_ref<bool(const Instruction&)> passes) {
  SmallVector<const Instruction*> inputs;
  SmallPtrSet<const Value*, 16> seen;
  for (SmallVector<const Value*> pending{value}; !pending.empty();) {
    const auto* const input = dyn_cast<Instruction>(pending.pop_back_val());
    if (input == nullptr || !seen.insert(input).second) continue;
    inputs.push_back(input);
    if (passes(*input)) append_range(pending, input->operand_values());
  }
  return inputs;
}

bool is_vote(const Instruction& instruction) {
  return callee_of(instruction).starts_with("llvm.amdgcn.ballot") ||
         callee_of(instruction).starts_with("llvm.amdgcn.icmp");
}

SmallVector<const Instruction*> votes_in(const Value* mask) {
  auto inputs = inputs_of(mask, [](const Instruction& input) {
    return isa<CastInst, BinaryOperator, PHINode, SelectInst, FreezeInst>(input);
  });
  erase_if(inputs, [](const Instruction* input) { return !is_vote(*input); });
  return inputs;
}

// The comparisons and other truths that a condition is made of.
SmallVector<const Instruction*> truths_in(const Value* condition) {
  const auto joins_truths = [](const Instruction& step) {
    return match(&step, m_ICmp(m_ZExt(m_Value()), m_Zero())) || isa<ZExtInst, FreezeInst>(step) ||
           (step.getType()->isIntegerTy(1) && isa<BinaryOperator, SelectInst>(step));
  };
  auto inputs = inputs_of(condition, joins_truths);
  erase_if(inputs, [&](const Instruction* input) { return joins_truths(*input); });
  return inputs;
}

// The comparison that holds on this way, if the condition is one.
std::optional<CmpInst::Predicate> relation_on(Way way) {
  const auto* const comparison = dyn_cast<CmpInst>(condition_of(*way.fork));
  if (comparison == nullptr || !isa<BranchInst>(way.fork->getTerminator())) return std::nullopt;
  return way.fork->getTerminator()->getSuccessor(0) == way.start ? comparison->getPredicate()
                                                                 : comparison->getInversePredicate();
}

bool is_matrix_instruction(const Instruction& instruction) {
  return isa<CallBase>(instruction) && cast<CallBase>(instruction).isConvergent() &&
         any_of(stack_of(instruction), [](const Place& place) {
           return is_contained<std::string_view>(
               {"kernwright/ptx/mma.h", "kernwright/ptx/matrix.h", "kernwright/wmma.h"}, place.file);
         });
}

// Whether the value follows a counter of the loop: one that owes nothing to what the turns read.
bool follows_counter(const Loop& loop, const Value* value, bool must_rise) {
  const auto computes = [&](const Instruction& step) {
    return loop.contains(&step) && isa<CastInst, BinaryOperator, FreezeInst>(step);
  };
  return any_of(inputs_of(value, computes), [&](const Instruction* phi) {
    if (!isa<PHINode>(phi) || phi->getParent() != loop.getHeader() || loop.getLoopLatch() == nullptr)
      return false;
    const Value* const next = cast<PHINode>(phi)->getIncomingValueForBlock(loop.getLoopLatch());
    if (must_rise) return match(next, m_Add(m_Specific(phi), m_StrictlyPositive()));
    return all_of(inputs_of(next, computes), [&](const Instruction* step) {
      return step == phi || computes(*step) || !loop.contains(step);
    });
  });
}

}  // namespace

bool parts_lanes(const Threads& threads, const Value* condition, unsigned t, unsigned u) {
  if (threads[condition][t] == threads[condition][u]) return false;
  if (isa<SelectInst, BinaryOperator>(condition) && condition->getType()->isIntegerTy(1)) {
    return any_of(cast<User>(condition)->operand_values(),
                  [&](const Value* part) { return parts_lanes(threads, part, t, u); });
  }
  const auto* const comparison = dyn_cast<ICmpInst>(condition);
  if (comparison == nullptr || comparison->isEquality() || threads[condition][t].is_known()) return true;
  return any_of(comparison->operand_values(), [&](const Value* side) {
    const Column& values = threads[side];
    const unsigned next_warp = (t + kWarp) % threads.count();
    return values[t] != values[u] &&
           (values[t].unknown != values[u].unknown || values[t] == values[next_warp]);
  });
}

bool are_opposite(const Threads& threads, Way first, Way second) {
  const auto* const a = dyn_cast<Instruction>(condition_of(*first.fork));
  const auto* const b = dyn_cast<Instruction>(condition_of(*second.fork));
  const auto side = [](Way way) { return way.fork->getTerminator()->getSuccessor(0) == way.start; };
  if (a == b) return side(first) != side(second);
  const auto ours = relation_on(first);
  const auto theirs = relation_on(second);
  if (!ours || !theirs) return false;
  const auto same = [&](unsigned i, unsigned j) {
    return threads[a->getOperand(i)].terms == threads[b->getOperand(j)].terms;
  };
  const CmpInst::Predicate opposite = CmpInst::getInversePredicate(*ours);
  return (*theirs == opposite && same(0, 0) && same(1, 1)) ||
         (*theirs == CmpInst::getSwappedPredicate(opposite) && same(0, 1) && same(1, 0));
}

bool is_taken_in_turns(const Flow& flow, Way way) {
  const Value* const condition = condition_of(*way.fork);
  for (const Loop* loop = flow.loops.getLoopFor(way.fork); loop != nullptr; loop = loop->getParentLoop()) {
    if (loop->isLoopExiting(way.fork)) continue;
    // A test of what each turn reads most often has one answer for a warp.
    const auto changes = [&](const Value* value) { return follows_counter(*loop, value, false); };
    const bool is_true_here = way.fork->getTerminator()->getSuccessor(0) == way.start;
    const auto comes_later = [&](const Instruction* truth) {
      const auto* const comparison = dyn_cast<ICmpInst>(truth);
      if (comparison == nullptr) return changes(truth);
      if (comparison->isEquality()) return any_of(comparison->operand_values(), changes);
      const bool left_is_greater =
          ICmpInst::isGT(comparison->getPredicate()) || ICmpInst::isGE(comparison->getPredicate());
      return follows_counter(*loop, comparison->getOperand(left_is_greater == is_true_here ? 0 : 1), true);
    };
    if (any_of(truths_in(condition), comes_later)) return true;
  }
  return false;
}

bool names_one_arm(const Flow& flow, const Value* mask, const BasicBlock& fork) {
  const auto tested = truths_in(condition_of(fork));
  const auto is_tested = [&](const Instruction* truth) {
    return any_of(tested, [&](const Instruction* other) {
      return other == truth || (isa<CmpInst>(truth) && isa<CmpInst>(other) &&
                                is_contained(other->operand_values(), truth->getOperand(0)) &&
                                is_contained(other->operand_values(), truth->getOperand(1)));
    });
  };
  return any_of(votes_in(mask), [&](const Instruction* vote) {
    return flow.dominators.properlyDominates(&fork, vote->getParent()) ||
           any_of(truths_in(vote->getOperand(0)), is_tested);
  });
}

bool comes_from_a_vote(const Value* mask) { return !votes_in(mask).empty(); }

bool keeps_warps_whole(const Flow& flow, const BasicBlock& fork, const BasicBlock* join) {
  return any_of(flow.order(), [&](const BasicBlock* block) {
    return flow.dominators.properlyDominates(&fork, block) &&
           (join == nullptr || !flow.dominators.dominates(join, block)) &&
           any_of(*block, is_matrix_instruction);
  });
}

}  // namespace kw::semantic::hip
