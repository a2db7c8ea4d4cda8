// The calls that the support headers leave for this pass: see support/kernwright/ptx/seams.h.
//
// Each is an ordinary inline function. While LLVM unrolls loops and moves arrays into registers, its calls go
// to a declaration instead, which keeps them small and easy to find. Whatever the pass does not replace is
// inlined at the end, and is then what any other compiler would have made.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <vector>

namespace kw::optimizer {

enum class Seam { none, product, row_word, store_rows, store_copy, wait_for_copies, shift_up, shift_down };

// The parameters of kwptx::seam::product.
enum ProductOperand : unsigned { kA, kB, kSums, kMfma, kMfmaTwice, kIsWhole, kMayBeWhole, kDepth };
// Those of store_rows. Each but the last is followed by its like for the lower row.
enum RowsOperand : unsigned { kAddress = 0, kFirstWord = 2, kSecondWord = 4, kHasSecond = 6 };
// Those of shift_up and shift_down.
enum ShiftOperand : unsigned { kWord, kDelta };

Seam seam_of(const llvm::Value* value);
std::vector<llvm::CallInst*> calls_of(llvm::BasicBlock& block, Seam seam);
std::vector<llvm::CallInst*> calls_of(llvm::Function& function, Seam seam);
bool has_seams(llvm::Function& function);

bool hide_seams(llvm::Module& module);
void inline_seams(llvm::Function& function);
// Once no call is left.
bool drop_seams(llvm::Module& module);

}  // namespace kw::optimizer
