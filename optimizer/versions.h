// Copies of code, of which a test at run time chooses one.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

namespace kw::optimizer {

using Blocks = llvm::SmallSetVector<llvm::BasicBlock*, 16>;

// Returns the copy of the first block. Only phis can use the region's values from outside it.
llvm::BasicBlock* copy_region(const Blocks& region, llvm::ValueToValueMapTy& copy_of);

// Copies all that follows `from`, which is outside any loop and dominates it. The branch that is returned
// takes the original where `condition` holds.
llvm::BranchInst* copy_rest(llvm::Instruction* from, llvm::Value* condition,
                            llvm::ValueToValueMapTy& copy_of);

// Opens the block with `s_sleep 0`, which does nothing, and tells port's report to pass over this copy.
void mark_as_seldom_run(llvm::BasicBlock* block);

}  // namespace kw::optimizer
