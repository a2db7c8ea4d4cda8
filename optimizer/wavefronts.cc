#include "wavefronts.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/UniformityAnalysis.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "seams.h"
#include "versions.h"
#include "words.h"

namespace kw::optimizer {

using namespace llvm;

namespace {

using Conditions = SmallSetVector<Value*, 4>;

// Each copy may be as large as the function.
constexpr std::size_t kMostCopies = 12;
constexpr StringLiteral kLeftAlone = "kernwright.left-alone";

// Where the test goes, and the conditions on which it also asks the lanes to agree.
struct Test {
  Instruction* before = nullptr;
  Conditions conditions;
};

struct Flow {
  Flow(Function& function, FunctionAnalysisManager& analyses)
      : dominators(analyses.getResult<DominatorTreeAnalysis>(function)),
        post_dominators(analyses.getResult<PostDominatorTreeAnalysis>(function)),
        loops(analyses.getResult<LoopAnalysis>(function)),
        uniformity(analyses.getResult<UniformityInfoAnalysis>(function)) {}

  // What only the lanes that pass `head` together can reach. After its loop, others join them.
  bool follows(const BasicBlock* head, const BasicBlock* block) const {
    const Loop* loop = loops.getLoopFor(head);
    return dominators.isReachableFromEntry(block) && dominators.dominates(head, block) &&
           (loop == nullptr || loop->contains(block));
  }

  Blocks region(BasicBlock* head) const {
    Blocks blocks;
    for (BasicBlock& block : *head->getParent()) {
      if (follows(head, &block)) blocks.insert(&block);
    }
    return blocks;
  }

  // The blocks of the region that some lanes may run without others, because of the branch that ends `fork`.
  Blocks split_by(BasicBlock* fork, const BasicBlock* head) const {
    Blocks reached;
    if (!uniformity.hasDivergentTerminator(*fork)) return reached;
    const BasicBlock* join = post_dominators.getNode(fork)->getIDom()->getBlock();
    const auto visit = [&](BasicBlock* from) {
      for (BasicBlock* next : successors(from)) {
        if (next != join && next != head && follows(head, next)) reached.insert(next);
      }
    };
    visit(fork);
    // NOLINTNEXTLINE(modernize-loop-convert): it grows.
    for (std::size_t i = 0; i < reached.size(); ++i) visit(reached[i]);
    return reached;
  }

  bool can_hoist(const Value* value, const Instruction* to, int depth = 0) const {
    constexpr int kDeepest = 12;
    const auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || dominators.dominates(instruction, to)) return true;
    return depth < kDeepest && !isa<PHINode>(instruction) && !instruction->mayReadFromMemory() &&
           isSafeToSpeculativelyExecute(instruction) &&
           all_of(instruction->operands(), [&](const Value* each) { return can_hoist(each, to, depth + 1); });
  }

  void hoist(Value* value, Instruction* to) const {
    auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || dominators.dominates(instruction, to)) return;
    for (Value* operand : instruction->operands()) hoist(operand, to);
    instruction->dropUBImplyingAttrsAndMetadata();
    instruction->moveBefore(to->getIterator());
  }

  // Whether `condition` is the same in all lanes, if they agree on what this adds to the test.
  bool settle(Value* condition, Test& test) const {
    if (uniformity.isUniform(condition)) return true;
    if (can_hoist(condition, test.before)) {
      test.conditions.insert(condition);
      return true;
    }
    auto* logic = dyn_cast<Instruction>(condition);
    return isa_and_present<BinaryOperator, SelectInst>(logic) &&
           all_of(logic->operands(), [&](Value* each) { return settle(each, test); });
  }

  // A test in `head` that makes `block` whole.
  std::optional<Test> test_in(BasicBlock* head, BasicBlock* block) const {
    if (!follows(head, block)) return std::nullopt;
    Test test{head->getTerminator(), {}};
    for (BasicBlock* fork : region(head)) {
      if (!split_by(fork, head).contains(block)) continue;
      auto* branch = dyn_cast<BranchInst>(fork->getTerminator());
      const bool is_repeated = loops.getLoopDepth(fork) > loops.getLoopDepth(head);
      if (branch == nullptr || !is_repeated || !settle(branch->getCondition(), test) ||
          test.conditions.empty())
        return std::nullopt;
    }
    if (test.conditions.empty()) test.before = &*head->getFirstNonPHIOrDbgOrAlloca();
    return test;
  }

  Test earliest_test(BasicBlock* block) const {
    Test earliest;
    for (const DomTreeNode* node = dominators.getNode(block); node != nullptr; node = node->getIDom()) {
      if (std::optional<Test> test = test_in(node->getBlock(), block)) earliest = std::move(*test);
    }
    return earliest;
  }

  DominatorTree& dominators;
  PostDominatorTree& post_dominators;
  LoopInfo& loops;
  UniformityInfo& uniformity;
};

Value* ballot(IRBuilder<>& builder, Value* vote) {
  // LLVM 22 takes a ballot of `a < b || a > b` to hold of a NaN. Empty assembly hides what the vote is.
  if (!isa<Constant, ICmpInst>(vote))
    vote = builder.CreateIsNotNull(hidden_word(builder, builder.CreateZExt(vote, builder.getInt32Ty())));
  return builder.CreateIntrinsic(Intrinsic::amdgcn_ballot, {builder.getInt64Ty()}, {vote});
}

Value* holds_in_all_lanes(IRBuilder<>& builder, Value* vote) {
  return builder.CreateICmpEQ(ballot(builder, vote), builder.getInt64(~0ULL));
}

// Of the copy that runs where a test fails.
void leave_alone(const Blocks& region, bool may_be_whole) {
  for (BasicBlock* block : region) {
    for (CallInst* product : calls_of(*block, Seam::product)) {
      product->setMetadata(kLeftAlone, MDNode::get(block->getContext(), {}));
      if (!may_be_whole) product->setArgOperand(kMayBeWhole, ConstantInt::getFalse(block->getContext()));
    }
  }
  mark_as_seldom_run(region.front());
}

// Returns the first block of the copy that all 64 lanes enter.
BasicBlock* make_copy(const Flow& flow, const Test& test, bool is_promised) {
  BasicBlock* head = test.before->getParent();
  const Blocks followers = flow.region(head);
  for (Value* condition : test.conditions) flow.hoist(condition, test.before);
  BasicBlock* rest = head->splitBasicBlock(test.before);
  Blocks region;
  region.insert(rest);
  for (BasicBlock* block : followers) {
    if (block != head) region.insert(block);
  }

  IRBuilder<> builder(head->getTerminator());
  Value* passes = is_promised ? builder.getTrue() : holds_in_all_lanes(builder, builder.getTrue());
  ValueToValueMapTy copy_of;
  for (Value* condition : test.conditions) {
    Value* votes = ballot(builder, builder.CreateFreeze(condition));
    Value* all = builder.CreateICmpEQ(votes, builder.getInt64(~0ULL));
    passes = builder.CreateAnd(passes, builder.CreateOr(all, builder.CreateIsNull(votes)));
    copy_of[condition] = all;
  }
  BasicBlock* whole = copy_region(region, copy_of);
  ReplaceInstWithInst(head->getTerminator(), BranchInst::Create(whole, rest, passes));
  leave_alone(region, !test.conditions.empty());
  return whole;
}

// Whether the test stands in each round of the products' loop only because of the branch that ends the round.
bool is_parted_by_latch(const Loop* loop, const Test& test) {
  return loop != nullptr && test.before->getParent() == loop->getHeader() && test.conditions.empty() &&
         loop->isLoopSimplifyForm() && loop->getExitingBlock() == loop->getLoopLatch() &&
         loop->getExitBlock() != nullptr && isa<BranchInst>(loop->getLoopLatch()->getTerminator());
}

// Puts a copy ahead of the loop, which runs while all 64 lanes go on. Returns its first block.
BasicBlock* copy_common_rounds(const Loop& loop) {
  BasicBlock* head = loop.getLoopPreheader();
  BasicBlock* exit = loop.getExitBlock();
  BasicBlock* rest = head->splitBasicBlock(head->getTerminator());
  Blocks region;
  region.insert(rest);
  region.insert_range(loop.blocks());
  ValueToValueMapTy copy_of;
  BasicBlock* whole = copy_region(region, copy_of);
  IRBuilder<> builder(head->getTerminator());
  ReplaceInstWithInst(head->getTerminator(),
                      BranchInst::Create(whole, rest, holds_in_all_lanes(builder, builder.getTrue())));

  auto* latch = cast<BasicBlock>(copy_of[loop.getLoopLatch()]);
  auto* branch = cast<BranchInst>(latch->getTerminator());
  builder.SetInsertPoint(branch);
  Value* goes_on = branch->getCondition();
  if (branch->getSuccessor(0) == exit) {
    goes_on = builder.CreateNot(goes_on);
    branch->swapSuccessors();
  }
  BasicBlock* parting = BasicBlock::Create(head->getContext(), "", head->getParent());
  branch->setCondition(holds_in_all_lanes(builder, goes_on));
  branch->setSuccessor(1, parting);
  BranchInst::Create(rest, exit, goes_on, parting);
  exit->replacePhiUsesWith(latch, parting);
  for (PHINode& phi : loop.getHeader()->phis()) {
    PHINode* start = PHINode::Create(phi.getType(), 2, "", rest->begin());
    start->addIncoming(phi.getIncomingValueForBlock(rest), head);
    start->addIncoming(cast<PHINode>(copy_of[&phi])->getIncomingValueForBlock(latch), parting);
    phi.setIncomingValueForBlock(rest, start);
  }
  leave_alone(region, false);
  return whole;
}

// A lone product has nothing to share with another.
bool is_worth_a_copy(const Flow& flow, const Test& test, BasicBlock* block) {
  BasicBlock* head = test.before->getParent();
  std::size_t products = 0;
  for (BasicBlock* each : flow.region(head)) products += calls_of(*each, Seam::product).size();
  return products > 1 || flow.loops.getLoopDepth(block) > flow.loops.getLoopDepth(head);
}

}  // namespace

Wavefronts::Wavefronts(Function& function, FunctionAnalysisManager& analyses, FunctionPassManager& prepare,
                       BasicBlock* proved) {
  std::vector<BasicBlock*> heads;
  if (proved != nullptr) heads.push_back(proved);
  for (bool copied = true; copied;) {
    prepare.run(function, analyses);
    const Flow flow(function, analyses);
    dominators_ = &flow.dominators;
    loops_ = &flow.loops;
    const ReversePostOrderTraversal<Function*> order(&function);
    whole_.clear();
    if (containsIrreducibleCFG<const BasicBlock*>(order, flow.loops)) return;

    for (BasicBlock* head : heads) {
      Blocks region = flow.region(head);
      for (BasicBlock* fork : flow.region(head)) region.set_subtract(flow.split_by(fork, head));
      whole_.insert_range(region);
    }
    copied = false;
    for (BasicBlock* block : order) {
      const std::vector<CallInst*> products = calls_of(*block, Seam::product);
      if (products.empty() || is_whole(block) || products[0]->hasMetadata(kLeftAlone)) continue;
      const Test test = flow.earliest_test(block);
      const Loop* loop = flow.loops.getLoopFor(block);
      const bool shares_rounds = is_parted_by_latch(loop, test);
      if (heads.size() == kMostCopies || !(shares_rounds || is_worth_a_copy(flow, test, block))) continue;
      const bool is_promised =
          products[0]->getArgOperand(kIsWhole) == ConstantInt::getTrue(function.getContext());
      heads.push_back(shares_rounds ? copy_common_rounds(*loop) : make_copy(flow, test, is_promised));
      analyses.invalidate(function, PreservedAnalyses::none());
      copied = true;
      break;
    }
  }

  const UniformityInfo& uniformity = analyses.getResult<UniformityInfoAnalysis>(function);
  for (const Argument& argument : function.args()) {
    if (uniformity.isUniform(&argument)) uniform_.insert(&argument);
  }
  // Lanes may leave another loop in different rounds, each with its own value.
  for (const Instruction& instruction : instructions(function)) {
    const Loop* loop = loops_->getLoopFor(instruction.getParent());
    if (uniformity.isUniform(&instruction) && (loop == nullptr || is_whole(instruction.getParent())))
      uniform_.insert(&instruction);
  }
}

Instruction* Wavefronts::outside_loops(Instruction* user,
                                       function_ref<bool(const Loop&)> is_invariant) const {
  for (const Loop* loop = loops_->getLoopFor(user->getParent()); loop != nullptr;
       loop = loop->getParentLoop()) {
    if (!is_whole(loop->getLoopPreheader()) || !is_invariant(*loop)) break;
    user = loop->getLoopPreheader()->getTerminator();
  }
  return user;
}

}  // namespace kw::optimizer
