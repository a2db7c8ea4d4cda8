// Keeping a local variable out of scratch, where `?:` chooses between it and memory.
//
//   const uint4 zero = {};
//   tile[i] = row < m ? *(const uint4*)&a[at] : zero;
//
// Both sides are lvalues, so clang chooses an address and then reads it. That gives `zero` a place in
// scratch, and makes the read a flat one. Here each side reads for itself, and the choice is between the
// values.
#pragma once

#include <llvm/IR/Function.h>

namespace kw::optimizer {

// Returns whether it changed anything. The values pass through new local variables, which SROA removes.
bool read_before_choosing(llvm::Function& function);

}  // namespace kw::optimizer
