#include "copies.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include <deque>

#include "loads.h"
#include "seams.h"
#include "versions.h"

namespace kw::optimizer {

using namespace llvm;

namespace {

constexpr std::size_t kMostInFlight = 8;  // Each holds up to four registers.

// Whether the copies ahead of it must have arrived.
bool must_land(const Instruction& instruction) {
  const Seam seam = seam_of(&instruction);
  const bool is_unknown_call =
      seam == Seam::none && isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction);
  return seam == Seam::wait_for_copies || is_unknown_call ||
         (instruction.isAtomic() && !is_wavefront_barrier(instruction));
}

// Returns the stores that got as far as the block's end.
std::deque<Instruction*> delay_within(BasicBlock& block) {
  std::deque<Instruction*> stores;
  for (Instruction& instruction : make_early_inc_range(block)) {
    if (seam_of(&instruction) == Seam::store_copy) stores.push_back(&instruction);
    for (; stores.size() > (must_land(instruction) ? 0 : kMostInFlight); stores.pop_front())
      stores.front()->moveBefore(instruction.getIterator());
  }
  for (Instruction* store : stores) store->moveBefore(block.getTerminator()->getIterator());
  return stores;
}

// The last place in the same round of its loop that all paths from `block` reach with no need of its copies.
// Null if there is no product on the way, to hide them.
Instruction* landing_after(BasicBlock* block, const LoopInfo& loops,
                           const PostDominatorTree& post_dominators) {
  const Loop* loop = loops.getLoopFor(block);
  const auto is_in_round = [&](const BasicBlock* each) {
    return loop == nullptr || (loop->contains(each) && each != loop->getHeader());
  };
  Instruction* landing = nullptr;
  bool passes_product = false;
  Blocks passed;
  passed.insert(block);
  for (std::size_t next = 0;;) {
    BasicBlock* join = post_dominators.getNode(block)->getIDom()->getBlock();
    if (join == nullptr || !is_in_round(join)) return landing;
    block = join;
    if (loops.getLoopFor(join) != loop) continue;
    for (; next < passed.size(); ++next) {
      for (BasicBlock* each : successors(passed[next])) {
        if (each == join) continue;
        if (!is_in_round(each) || each == passed[0] || any_of(*each, must_land)) return landing;
        passes_product |= !calls_of(*each, Seam::product).empty();
        passed.insert(each);
      }
    }
    for (Instruction& instruction : *join) {
      if (passes_product && (must_land(instruction) || instruction.isTerminator())) landing = &instruction;
      if (must_land(instruction)) return landing;
      passes_product |= seam_of(&instruction) == Seam::product;
    }
    passed.insert(join);
  }
}

struct Move {
  std::deque<Instruction*> stores;
  Instruction* landing;
  Value* is_pending = nullptr;  // Null if they always are.
};

// Gives the stores' operands, and whether they were reached, to a landing that other paths reach too.
void carry_to_landing(Move& move, BasicBlock* fork) {
  const auto carry = [&](Value* value, Value* otherwise) {
    SSAUpdater updater;
    updater.Initialize(value->getType(), "pending");
    updater.AddAvailableValue(fork, otherwise);
    updater.AddAvailableValue(move.stores[0]->getParent(), value);
    return updater.GetValueInMiddleOfBlock(move.landing->getParent());
  };
  LLVMContext& context = fork->getContext();
  move.is_pending = carry(ConstantInt::getTrue(context), ConstantInt::getFalse(context));
  for (Instruction* store : move.stores) {
    for (Use& operand : cast<CallInst>(store)->args())
      operand.set(carry(operand, PoisonValue::get(operand->getType())));
  }
}

}  // namespace

void delay_copies(Function& function) {
  const DominatorTree dominators(function);
  const PostDominatorTree post_dominators(function);
  const LoopInfo loops(dominators);
  std::vector<Move> moves;
  DenseMap<Instruction*, std::size_t> in_flight;
  for (BasicBlock* block : post_order(&function)) {
    Move move{delay_within(*block), nullptr};
    if (!move.stores.empty()) move.landing = landing_after(block, loops, post_dominators);
    if (move.landing == nullptr) continue;
    in_flight[move.landing] += move.stores.size();
    if (in_flight[move.landing] > kMostInFlight) continue;
    BasicBlock* fork = dominators.findNearestCommonDominator(block, move.landing->getParent());
    if (fork != block) carry_to_landing(move, fork);
    moves.push_back(std::move(move));
  }
  for (const Move& move : reverse(moves)) {
    Instruction* to = move.is_pending != nullptr
                          ? SplitBlockAndInsertIfThen(move.is_pending, move.landing->getIterator(), false)
                          : move.landing;
    for (Instruction* store : move.stores) store->moveBefore(to->getIterator());
  }
}

void merge_wavefront_barriers(Function& function) {
  for (BasicBlock& block : function) {
    // The barriers since the last write, in groups that a read separates.
    std::vector<std::vector<Instruction*>> groups(1);
    const auto merge = [&] {
      if (groups.back().empty()) groups.pop_back();
      for (std::size_t i = 1; i + 1 < groups.size(); ++i) {
        for (Instruction* barrier : groups[i]) barrier->eraseFromParent();
      }
      groups.assign(1, {});
    };
    for (Instruction& instruction : block) {
      if (is_wavefront_barrier(instruction)) {
        groups.back().push_back(&instruction);
      } else if (instruction.mayWriteToMemory() || instruction.isTerminator()) {
        merge();
      } else if (instruction.mayReadFromMemory() && !groups.back().empty()) {
        groups.emplace_back();
      }
    }
  }
}

}  // namespace kw::optimizer
