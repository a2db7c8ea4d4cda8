// Giving cp.async its overlap back.
//
// AMD copies through registers: a load, a wait for it, and a store to LDS. Made in one place, they stall the
// wavefront ahead of the arithmetic that was meant to hide them. PTX lets the bytes arrive at any time up to
// the next cp.async.wait, so the store moves down to there. A copy under `if (next < tiles)` leaves its bytes
// in registers, and is stored under the same condition.
#pragma once

#include <llvm/IR/Function.h>

namespace kw::optimizer {

void delay_copies(llvm::Function& function);

// Of the barriers round a run of ldmatrix or wmma loads, only the first and the last order anything.
void merge_wavefront_barriers(llvm::Function& function);

}  // namespace kw::optimizer
