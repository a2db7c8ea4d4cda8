#include "safeguards.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Support/CommandLine.h>

namespace kw::optimizer {

using namespace llvm;

namespace {

bool is_of_support_headers(const Function& function) {
  return function.getName().starts_with("_ZN3kwr") || function.getName().starts_with("_ZN5kwptx") ||
         function.getName().contains("kwr_");
}

// A lane may pass on a value that it never set, and that nobody reads.
template <class FunctionOrCall>
void allow_unset_values(FunctionOrCall& holder) {
  holder.removeRetAttr(Attribute::NoUndef);
  for (unsigned i = 0; i < holder.arg_size(); ++i) holder.removeParamAttr(i, Attribute::NoUndef);
}

void set_unless_given(StringRef name, StringRef value) {
  cl::Option* const option = cl::getRegisteredOptions().lookup(name);
  if (option != nullptr && option->getNumOccurrences() == 0) option->addOccurrence(0, name, value);
}

}  // namespace

bool add_safeguards(Module& module) {
  if (!module.getTargetTriple().isAMDGCN() || none_of(module, is_of_support_headers)) return false;
  set_unless_given("amdgpu-sdwa-peephole", "0");
  set_unless_given("amdgpu-max-memory-clause", "1");
  for (Function& function : module) {
    if (!function.isIntrinsic()) allow_unset_values(function);
    for (Instruction& instruction : instructions(function)) {
      if (auto* const call = dyn_cast<CallBase>(&instruction)) allow_unset_values(*call);
    }
  }
  return true;
}

}  // namespace kw::optimizer
