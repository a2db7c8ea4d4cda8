// A kernel, evaluated for every thread of one block at once.
//
// Each value is, for each thread, an unknown plus a known offset. `blockIdx.x * 128 + threadIdx.x` is
// (u, 0), (u, 1), ..., and since u is a multiple of 128, dividing by 32 gives (v, 0) for the first warp and
// (v, 1) for the second. Threads with equal terms have equal values; threads with different ones may not. So
// unlike a uniformity analysis, this tells a branch between warps from one between lanes, and both from one
// between wavefronts, which is harmless.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "hip/ir.h"

namespace kw::semantic::hip {

inline constexpr unsigned kWarp = 32;
inline constexpr unsigned kMostThreads = 1024;

struct Term {
  std::uint64_t unknown = 0;  // A hash of how it was computed; 0 if the value is known.
  std::int64_t offset = 0;
  unsigned zeros = 64;  // The low bits of the unknown that are zero.

  [[nodiscard]] bool is_known() const { return unknown == 0; }
  bool operator==(const Term& other) const { return unknown == other.unknown && offset == other.offset; }
};

// A term for each thread, or one for all.
struct Column {
  std::vector<Term> terms{Term()};

  [[nodiscard]] bool is_uniform() const { return terms.size() == 1; }
  const Term& operator[](unsigned thread) const { return terms[is_uniform() ? 0 : thread]; }
};

using ThreadSet = std::bitset<kMostThreads>;

// The paths through a function, where no loop goes round again.
class Flow {
 public:
  explicit Flow(llvm::Function& function);

  [[nodiscard]] std::span<llvm::BasicBlock* const> order() const { return order_; }
  [[nodiscard]] bool is_live(const llvm::BasicBlock* block) const { return index_.contains(block); }
  [[nodiscard]] bool is_back_edge(const llvm::BasicBlock* from, const llvm::BasicBlock* to) const {
    return index_.lookup(to) <= index_.lookup(from);
  }
  [[nodiscard]] bool leads(const llvm::BasicBlock* from, const llvm::BasicBlock* to) const;
  [[nodiscard]] bool precedes(const llvm::Instruction* first, const llvm::Instruction* second) const;

  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;

 private:
  std::vector<llvm::BasicBlock*> order_;
  llvm::DenseMap<const llvm::BasicBlock*, unsigned> index_;
  mutable std::map<const llvm::BasicBlock*, std::vector<bool>> leading_to_;
};

// Null for a block that does not branch.
const llvm::Value* condition_of(const llvm::BasicBlock& block);
// The blocks whose branches decide which way control comes to `join`.
std::vector<const llvm::BasicBlock*> deciders_of(const llvm::BasicBlock& join, const Flow& flow);

struct Block {
  Shape shape;
  bool is_assumed = false;  // The threads are numbered so, but blockDim is unknown.
  unsigned lanes = 64;
  bool is_unlikely = false;       // Only the plainest waits between lanes count.
  bool arguments_differ = false;  // From thread to thread, as those of a device function may.
};

using Sites = std::vector<const llvm::Instruction*>;

class Threads {
 public:
  // Evaluates what it takes to know who reaches each of `sites`, and with which operands.
  Threads(const Flow& flow, const Block& block, std::span<const llvm::Instruction* const> sites);

  [[nodiscard]] unsigned count() const { return count_; }
  [[nodiscard]] unsigned lanes() const { return block_.lanes; }
  [[nodiscard]] bool is_unlikely() const { return block_.is_unlikely; }
  const Column& operator[](const llvm::Value* value) const;
  // The threads that may come there.
  [[nodiscard]] ThreadSet reaching(const llvm::BasicBlock* block) const;
  [[nodiscard]] ThreadSet taking(const llvm::BasicBlock* from, const llvm::BasicBlock* to) const;
  // The blocks, on the way to a site, at whose end threads may go different ways.
  [[nodiscard]] std::span<const llvm::BasicBlock* const> forks() const { return forks_; }

  // Whether `test` holds for a thread of `first` and another of `second` that lie in one group of `width`.
  template <typename Test>
  bool any_pair(const ThreadSet& first, const ThreadSet& second, unsigned width, Test test) const {
    for (unsigned start = 0; start < count_; start += width) {
      llvm::SmallVector<unsigned, 64> others;
      for (unsigned u = start; u < start + width; ++u) {
        if (second[u]) others.push_back(u);
      }
      for (unsigned t = start; t < start + width && !others.empty(); ++t) {
        if (first[t] && llvm::any_of(others, [&](unsigned u) { return t != u && test(t, u); })) return true;
      }
    }
    return false;
  }

 private:
  // What is known of a loop's phi from earlier passes: which threads it keeps equal.
  struct Recurrence {
    std::vector<unsigned> classes;
    unsigned zeros = 64;
  };

  void select_slice(std::span<const llvm::Instruction* const> sites);
  void run_pass();
  bool refine_recurrences();
  template <typename Compute>
  Column for_each_thread(bool is_uniform, Compute compute) const;
  Column evaluate(const llvm::Instruction& instruction);
  Column evaluate_loop_phi(const llvm::PHINode& phi);
  Column evaluate_join(const llvm::PHINode& phi) const;
  [[nodiscard]] std::optional<Column> evaluate_index(const llvm::CallBase& call) const;
  [[nodiscard]] Column evaluate_exchange(const llvm::CallBase& call) const;
  [[nodiscard]] Column evaluate_address(const llvm::GetElementPtrInst& address) const;

  const Flow& flow_;
  Block block_;
  unsigned count_;
  llvm::SmallPtrSet<const llvm::Value*, 32> slice_;  // Instructions and blocks.
  mutable std::unordered_map<const llvm::Value*, Column> columns_;
  std::unordered_map<const llvm::BasicBlock*, ThreadSet> reaching_;
  std::map<const llvm::PHINode*, Recurrence> recurrences_;
  std::vector<const llvm::BasicBlock*> forks_;
};

// For each inlined function that holds all of `steps`, innermost first: where in it they are.
std::vector<std::vector<Place>> sections_of(const Sites& steps);
inline bool is_apart(const llvm::Instruction& instruction) { return lies_in(instruction, "lanes_apart"); }

// barriers.cc and spins.cc each name the instructions that they care for, and then judge them.
bool is_barrier(const llvm::Instruction& instruction);
inline bool is_warp_call(const llvm::Instruction& instruction) {
  return callee_of(instruction).starts_with(kWarpCall);
}
Sites barrier_sites(const Flow& flow);
void find_split_barriers(const Flow& flow, const Threads& threads, std::vector<Wait>& waits);
Sites spin_sites(const Flow& flow);
void find_spins(const Flow& flow, const Threads& threads, std::vector<Wait>& waits);

}  // namespace kw::semantic::hip
