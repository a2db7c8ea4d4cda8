#include "choices.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace kw::optimizer {

using namespace llvm;

namespace {

constexpr std::uint64_t kMostBytes = 64;

struct Read {
  Instruction* instruction;
  std::uint64_t offset;
  std::uint64_t bytes;
  Align alignment;
};

bool chooses_a_local(const Instruction& instruction) {
  const auto is_local = [](const Value* each) { return isa<AllocaInst>(getUnderlyingObject(each)); };
  return isa<PHINode, SelectInst>(instruction) && instruction.getType()->isPointerTy() &&
         any_of(instruction.operand_values(), is_local);
}

// Returns whether the pointer is only read through, at constant offsets.
bool collect_reads(Instruction* pointer, std::uint64_t offset, std::vector<Read>& reads) {
  const DataLayout& layout = pointer->getDataLayout();
  return all_of(pointer->uses(), [&](Use& use) {
    auto* user = cast<Instruction>(use.getUser());
    if (auto* step = dyn_cast<GetElementPtrInst>(user)) {
      APInt distance(layout.getIndexTypeSizeInBits(step->getType()), 0);
      return step->accumulateConstantOffset(layout, distance) && distance.ult(kMostBytes) &&
             collect_reads(step, offset + distance.getZExtValue(), reads);
    }
    const auto* load = dyn_cast<LoadInst>(user);
    const auto* copy = dyn_cast<MemCpyInst>(user);
    if (load != nullptr && load->isSimple()) {
      reads.push_back({user, offset, layout.getTypeStoreSize(load->getType()), load->getAlign()});
    } else if (copy != nullptr && !copy->isVolatile() && &use == &copy->getRawSourceUse() &&
               isa<ConstantInt>(copy->getLength())) {
      reads.push_back({user, offset, cast<ConstantInt>(copy->getLength())->getLimitedValue(kMostBytes + 1),
                       copy->getSourceAlign().valueOrOne()});
    } else {
      return false;
    }
    return offset + reads.back().bytes <= kMostBytes;
  });
}

// Whether every read is reached from `from`, in its block, with nothing written on the way.
bool can_all_be_made_at(Instruction* from, const std::vector<Read>& reads) {
  std::size_t left = reads.size();
  for (Instruction* at = from; at != nullptr; at = at->getNextNode()) {
    left -= count_if(reads, [&](const Read& read) { return read.instruction == at; });
    if (left == 0) return true;
    if (at->mayHaveSideEffects()) return false;
  }
  return false;
}

PHINode* as_branches(SelectInst* select) {
  Instruction* yes = nullptr;
  Instruction* no = nullptr;
  Value* condition = IRBuilder<>(select).CreateFreeze(select->getCondition());
  SplitBlockAndInsertIfThenElse(condition, select->getIterator(), &yes, &no);
  PHINode* phi = PHINode::Create(select->getType(), 2);
  phi->addIncoming(select->getTrueValue(), yes->getParent());
  phi->addIncoming(select->getFalseValue(), no->getParent());
  ReplaceInstWithInst(select, phi);
  return phi;
}

void read_on_each_side(PHINode* choice, const std::vector<Read>& reads) {
  IRBuilder<> builder(&*choice->getFunction()->getEntryBlock().begin());
  AllocaInst* chosen = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), kMostBytes));
  chosen->setAlignment(Align(kMostBytes));
  for (const auto [side, from] : zip(choice->incoming_values(), choice->blocks())) {
    builder.SetInsertPoint(from->getTerminator());
    for (const Read& read : reads) {
      Value* offset = builder.getInt32(read.offset);
      builder.CreateMemCpy(builder.CreatePtrAdd(chosen, offset), std::nullopt,
                           builder.CreatePtrAdd(side, offset), read.alignment, read.bytes);
    }
  }
  for (const Read& read : reads) read.instruction->setAAMetadata(AAMDNodes());
  builder.SetInsertPoint(choice->getParent()->getFirstInsertionPt());
  choice->replaceAllUsesWith(builder.CreateAddrSpaceCast(chosen, choice->getType()));
  choice->eraseFromParent();
}

}  // namespace

bool read_before_choosing(Function& function) {
  bool has_changed = false;
  for (Instruction* choice :
       to_vector(make_pointer_range(make_filter_range(instructions(function), chooses_a_local)))) {
    std::vector<Read> reads;
    if (!collect_reads(choice, 0, reads) || reads.empty() || !can_all_be_made_at(choice, reads)) continue;
    // Each side needs a block that leads nowhere else.
    if (isa<PHINode>(choice)) {
      BasicBlock* join = choice->getParent();
      if (!all_of(predecessors(join),
                  [](BasicBlock* from) { return isa<BranchInst>(from->getTerminator()); }))
        continue;
      for (BasicBlock* from : to_vector(predecessors(join))) {
        if (from->getSingleSuccessor() == nullptr) SplitEdge(from, join);
      }
    }
    auto* select = dyn_cast<SelectInst>(choice);
    read_on_each_side(select != nullptr ? as_branches(select) : cast<PHINode>(choice), reads);
    has_changed = true;
  }
  return has_changed;
}

}  // namespace kw::optimizer
