// What a branch's condition says of the threads that go each way, where their terms do not settle it.
#pragma once

#include "hip/threads.h"

namespace kw::semantic::hip {

// One way out of a branch.
struct Way {
  const llvm::BasicBlock* fork = nullptr;
  const llvm::BasicBlock* start = nullptr;
};

// Whether two lanes may go different ways, other than at a bound such as `threadIdx.x < n`, which most often
// lies between warps.
bool parts_lanes(const Threads& threads, const llvm::Value* condition, unsigned t, unsigned u);

// Whether the second is taken by just those threads that do not take the first.
bool are_opposite(const Threads& threads, Way first, Way second);

// Whether a thread that passes this way by may take it in a later turn of its loop, as in `if (i == lane)`.
bool is_taken_in_turns(const Flow& flow, Way way);

// Whether the mask comes from a vote on the branch's condition, or from inside the branch, and so names no
// lane of another arm.
bool names_one_arm(const Flow& flow, const llvm::Value* mask, const llvm::BasicBlock& fork);
bool comes_from_a_vote(const llvm::Value* mask);

// Whether an arm has a matrix instruction, which NVIDIA allows only to whole warps.
bool keeps_warps_whole(const Flow& flow, const llvm::BasicBlock& fork, const llvm::BasicBlock* join);

}  // namespace kw::semantic::hip
