// Which functions lead to an instruction, through calls by name and by pointer. The analysis of a port reads
// this too, so that it sees through the same pointers as the pass.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/CallPromotionUtils.h>

namespace kw::optimizer {

using Functions = llvm::SetVector<llvm::Function*>;
using InstructionTest = llvm::function_ref<bool(const llvm::Instruction&)>;

// Those that hold an instruction that passes the test, and their callers. `reach` gets each before its
// callers are looked for.
inline Functions leading_to(llvm::Module& module, InstructionTest test,
                            llvm::function_ref<void(llvm::Function&)> reach = {}) {
  Functions found;
  for (llvm::Function& function : module) {
    if (llvm::any_of(llvm::instructions(function), test)) found.insert(&function);
  }
  for (std::size_t i = 0; i < found.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    if (reach) reach(*found[i]);
    for (llvm::User* user : found[i]->users()) {
      if (auto* const call = llvm::dyn_cast<llvm::CallBase>(user)) found.insert(call->getFunction());
    }
  }
  return found;
}

// Turns `p(x)` into `p == f ? f(x) : p(x)` for each f that leads to such an instruction, and that p may point
// to. Returns all that lead to one.
inline Functions call_by_name(llvm::Module& module, InstructionTest test) {
  llvm::SmallVector<llvm::CallBase*> indirect;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call != nullptr && call->isIndirectCall()) indirect.push_back(call);
    }
  }
  return leading_to(module, test, [&](llvm::Function& target) {
    if (indirect.empty() || !target.hasAddressTaken()) return;
    for (llvm::CallBase* call : indirect) {
      if (call->getFunctionType() == target.getFunctionType() &&
          call->getCallingConv() == target.getCallingConv())
        llvm::promoteCallWithIfThenElse(*call, &target);
    }
  });
}

}  // namespace kw::optimizer
