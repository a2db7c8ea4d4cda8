// Making every wavefront whole, so that no test is needed and a lone warp has a matrix core too.
//
// A block of 32 or 96 threads leaves the upper half of its last wavefront empty. The kernel's first
// instruction turns those lanes on, and gives each the threadIdx of the lane 32 below it. The two halves then
// compute the same values in lock step, and store them to the same addresses with the same instruction, so
// nobody can tell that the mirror is there. What could tell keeps a kernel from having one: a call, assembly,
// a volatile access, an atomic whose result is used, and code that counts all 64 lanes.
//
// A block of 48 threads has part of a warp. Its empty lanes leave again at once, and CUDA forbids that warp
// to reach an mma.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace kw::optimizer {

// Marks the kernels that know of lanes only through the support headers. Inlining would hide that.
void mark_kernels_of_warps(llvm::Module& module);

// Returns the block that all 64 lanes enter, or null if the function can have no mirror.
llvm::BasicBlock* mirror_lone_warp(llvm::Function& function);

// Whether only a warp and its mirror reach this product, so that one MFMA serves both.
bool is_mirrored(const llvm::CallInst& product);

}  // namespace kw::optimizer
