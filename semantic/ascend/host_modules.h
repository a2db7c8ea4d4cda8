// Compiles an operator's host code, or as much of it as its tiling can need.
#pragma once

#include <llvm-c/Types.h>

#include <map>

#include "ascend/compiled/host_tiling.h"

namespace kw::semantic {

struct HostModules {
  std::vector<LLVMModuleRef> modules;
  std::map<std::string, std::string> refused;  // clang's first error in each function that has no code
};

// Throws an Error with clang's first error, unless that is in a part that the tiling may not need.
HostModules compile_host_code(const ascend::host::Request& request, LLVMContextRef context);

}  // namespace kw::semantic
