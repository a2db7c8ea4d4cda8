#include "versions.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace kw::optimizer {

using namespace llvm;

BasicBlock* copy_region(const Blocks& region, ValueToValueMapTy& copy_of) {
  SmallVector<BasicBlock*> copies;
  for (BasicBlock* block : region) {
    copies.push_back(CloneBasicBlock(block, copy_of, ".copy", block->getParent()));
    copy_of[block] = copies.back();
  }
  remapInstructionsInBlocks(copies, copy_of);
  for (const auto [block, copy] : zip(region, copies)) {
    for (BasicBlock* next : successors(block)) {
      if (region.contains(next)) continue;
      for (PHINode& phi : next->phis()) {
        Value* value = phi.getIncomingValueForBlock(block);
        Value* copied = copy_of.lookup(value);
        phi.addIncoming(copied != nullptr ? copied : value, copy);
      }
    }
  }
  return copies.front();
}

BranchInst* copy_rest(Instruction* from, Value* condition, ValueToValueMapTy& copy_of) {
  BasicBlock* head = from->getParent();
  BasicBlock* rest = head->splitBasicBlock(from);
  Blocks region;
  region.insert_range(depth_first(rest));
  BranchInst* fork = BranchInst::Create(rest, copy_region(region, copy_of), condition);
  ReplaceInstWithInst(head->getTerminator(), fork);
  return fork;
}

void mark_as_seldom_run(BasicBlock* block) {
  IRBuilder<> builder(block, block->getFirstInsertionPt());
  builder.CreateIntrinsic(Intrinsic::amdgcn_s_sleep, {builder.getInt32(0)})
      ->setOnlyAccessesInaccessibleMemory();
}

}  // namespace kw::optimizer
