// Reductions by __shfl_down_sync and scans by __shfl_up_sync, on DPP.
//
// DPP shifts rows of 16 lanes, so a shift of all 32 by 2, 4 or 8 goes through LDS. Two uses need none of
// that:
//
//   - In a reduction, no lane that matters reads across the rows. demand.h finds which matter.
//   - A scan in five steps is a scan of each row in four, and then lane 15 added to the upper row. That would
//     sum floats in another order, so they keep their shuffles.
//
// Where that rests on threadIdx.x % 32 being the lane, blocks of other shapes run a copy with the old
// shuffles.
#pragma once

#include <llvm/IR/Function.h>

namespace kw::optimizer {

void lower_shifts(llvm::Function& function);

}  // namespace kw::optimizer
