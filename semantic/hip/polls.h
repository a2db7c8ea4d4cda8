// Which loops can end only when another thread writes.
#pragma once

#include <vector>

#include "hip/threads.h"

namespace kw::semantic::hip {

struct Spin {
  const llvm::Loop* loop = nullptr;
  Sites polls;  // The reads that decide whether it goes on.
  const llvm::Instruction* ticket =
      nullptr;             // A number that was drawn before the loop, and that it waits for.
  bool gives_up = false;   // After a number of turns.
  bool remembers = false;  // It ends by a variable, which a branch inside it may set.
};

// Outer loops come first.
std::vector<Spin> spins_of(const Flow& flow);

// Null for what touches no memory.
const llvm::Value* address_of(const llvm::Instruction& access);
// atomicAdd(p, 0) and atomicCAS(p, v, v) are ways to read.
bool writes(const llvm::Instruction& access);
// Atomic or volatile, on memory that other threads see.
bool is_shared_access(const llvm::Instruction& access);

}  // namespace kw::semantic::hip
