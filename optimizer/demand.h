// Which lanes of a warp need a value.
//
// After `v += __shfl_down_sync(~0u, v, 8)` and its like, `if (threadIdx.x % 32 == 0)` stores v. Only lane 0
// needs the last sum, so only lanes 0 and 1 need the one before, and so on back. A shuffle may give the other
// lanes anything.
//
// To know where a condition holds, it is evaluated for each lane on the bits that are known there. Those of
// threadIdx.x are known only if the block's rows are whole warps, which the kernel must test.
#pragma once

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/KnownBits.h>

#include <array>
#include <cstdint>
#include <map>

namespace kw::optimizer {

// Bit N stands for lane N of a logical warp.
using LaneSet = std::uint32_t;

// Each includes those before it.
enum class Assumption {
  none,
  rows_are_warps,  // blockDim.x is a multiple of 32.
  early_block,     // blockIdx.x * blockDim.x + threadIdx.x is not negative as an int.
};

// Whether it holds. That is the same for a whole block.
llvm::Value* test_of(llvm::IRBuilder<>& builder, Assumption assumption);

class Demand {
 public:
  Demand(const llvm::DominatorTree& dominators, Assumption assumption)
      : dominators_(dominators), assumption_(assumption) {}

  // The lanes in which the condition may have this value.
  LaneSet where(llvm::Value* condition, bool value);
  LaneSet needs(llvm::Instruction* value);

 private:
  using Bits = std::array<llvm::KnownBits, 32>;

  const Bits& bits_of(llvm::Value* value);
  llvm::KnownBits evaluate(llvm::Instruction* instruction, unsigned lane);
  LaneSet takes(const llvm::BasicBlock* from, const llvm::BasicBlock* to);
  LaneSet runs(const llvm::BasicBlock* block);
  LaneSet needed_by(const llvm::Use& use);

  const llvm::DominatorTree& dominators_;
  Assumption assumption_;
  std::map<llvm::Value*, Bits> bits_;
  llvm::DenseMap<const llvm::BasicBlock*, LaneSet> runs_;
  llvm::DenseMap<const llvm::Value*, LaneSet> needs_;
  int depth_ = 0;
};

}  // namespace kw::optimizer
