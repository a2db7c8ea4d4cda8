// Finding the code that both warps of a wavefront run together.
//
// MFMA's layout spreads each warp's matrix over all 64 lanes, so it can be used only where all 64 are active.
// That holds until a branch can tell lanes apart, and again where they meet. mirror.h makes it true of most
// kernels' first line. In the others, and after a branch such as `if (row >= m) return`, it is tested once,
// as early as will do. The test chooses between two copies of the code that follows:
//
//   if (all 64 lanes are here) { the loop, in MFMA's layout } else { the loop, as it was }
//
// A condition that differs between lanes in principle, but not between a loop's rounds, joins the test. That
// is the usual `if (tile_row < m)` around the body of a wmma loop.
//
// Warps that share out a loop, as in `for (k = warp; k < n; k += warps)`, may leave it in different rounds.
// They stay in the first copy for as long as both go on, and the one that is left finishes in the second.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassManager.h>

namespace kw::optimizer {

// What is known of a function's lanes. New instructions may be added while it is in use, but no blocks.
class Wavefronts {
 public:
  // Makes the copies. `prepare` puts loops into simple form, with phis at their exits. `proved`, if there is
  // one, is a block that all 64 lanes enter with no test.
  Wavefronts(llvm::Function& function, llvm::FunctionAnalysisManager& analyses,
             llvm::FunctionPassManager& prepare, llvm::BasicBlock* proved);

  [[nodiscard]] bool any_whole() const { return !whole_.empty(); }
  // Whether all 64 lanes are active whenever the block runs.
  [[nodiscard]] bool is_whole(const llvm::BasicBlock* block) const { return whole_.contains(block); }
  // Whether all lanes have the same value, wherever it is used.
  [[nodiscard]] bool is_uniform(const llvm::Value* value) const {
    return llvm::isa<llvm::Constant>(value) || uniform_.contains(value);
  }

  // The place for work that needs all lanes and serves `user`: outside each loop of which `is_invariant`
  // holds.
  llvm::Instruction* outside_loops(llvm::Instruction* user,
                                   llvm::function_ref<bool(const llvm::Loop&)> is_invariant) const;

  [[nodiscard]] llvm::DominatorTree& dominators() const { return *dominators_; }
  [[nodiscard]] llvm::LoopInfo& loops() const { return *loops_; }

 private:
  llvm::DominatorTree* dominators_ = nullptr;
  llvm::LoopInfo* loops_ = nullptr;
  llvm::SmallPtrSet<const llvm::BasicBlock*, 32> whole_;
  llvm::SmallPtrSet<const llvm::Value*, 32> uniform_;
};

}  // namespace kw::optimizer
