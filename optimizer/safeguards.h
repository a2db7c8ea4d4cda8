// What a port's own flags ask of every compiler, so that with this one no build can forget it.
// docs/support-headers.md says what goes wrong without each.
#pragma once

#include <llvm/IR/Module.h>

namespace kw::optimizer {

// Returns false, and changes nothing, if the module uses no support header.
bool add_safeguards(llvm::Module& module);

}  // namespace kw::optimizer
