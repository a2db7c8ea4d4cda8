// LLVM's C interface serves here, and compiles in a tenth of the time.
#include "ascend/load.h"

#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Demangle/Demangle.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "ascend/host_modules.h"
#include "ascend/probes.h"
#include "base/error.h"
#include "kernwright/host/context.h"

namespace kw::semantic {
namespace {

void must(LLVMErrorRef error) {
  if (error == nullptr) return;
  // LLVM goes on to list every symbol of the module.
  const std::string_view message = LLVMGetErrorMessage(error);
  fail("the host code cannot be loaded: {}", message.substr(0, message.find(": {")));
}

std::string name_of(LLVMValueRef value) {
  std::size_t length = 0;
  const char* letters = LLVMGetValueName2(value, &length);
  return {letters, length};
}

// It is shared with the children that run the tiling.
auto& missing_name() {
  using Name = std::array<char, 256>;
  static auto* const name = static_cast<Name*>(
      mmap(nullptr, sizeof(Name), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (name == MAP_FAILED) fail_errno("cannot map memory");
  return *name;
}

const pid_t kLoader = getpid();

[[noreturn]] void call_missing(const char* name, const char* why) {
  std::snprintf(missing_name().data(), missing_name().size(), "%s", name);
  fmt::print(stderr, "{}\n", why);
  if (getpid() == kLoader) _exit(2);
  std::abort();
}

// A function that no file defines gets a body that says so.
void define_missing(LLVMModuleRef module, const HostModules& all) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  std::array parameters{LLVMPointerTypeInContext(context, 0), LLVMPointerTypeInContext(context, 0)};
  LLVMTypeRef type =
      LLVMFunctionType(LLVMVoidTypeInContext(context), parameters.data(), parameters.size(), 0);
  LLVMValueRef complain = LLVMAddFunction(module, "kw_call_missing", type);
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
  for (LLVMValueRef each = LLVMGetFirstFunction(module); each != nullptr; each = LLVMGetNextFunction(each)) {
    const std::string symbol = name_of(each);
    const auto defines = [&](LLVMModuleRef other) {
      LLVMValueRef function = LLVMGetNamedFunction(other, symbol.c_str());
      return function != nullptr && LLVMIsDeclaration(function) == 0 &&
             LLVMGetLinkage(function) != LLVMInternalLinkage;
    };
    if (LLVMIsDeclaration(each) == 0 || !symbol.starts_with("_Z") ||
        dlsym(RTLD_DEFAULT, symbol.c_str()) != nullptr || std::ranges::any_of(all.modules, defines))
      continue;
    std::string name = llvm::demangle(symbol);
    name.resize(
        std::min(name.size(), name.find_first_of("([", name.find_last_of(')', name.rfind("::")) + 1)));
    const auto refused = all.refused.find(name);
    const std::string why =
        refused != all.refused.end()
            ? refused->second
            : fmt::format("it calls `{}`, which has no code; --host-source adds a file", name);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, each, ""));
    std::array arguments{LLVMBuildGlobalString(builder, name.c_str(), ""),
                         LLVMBuildGlobalString(builder, why.c_str(), "")};
    LLVMBuildCall2(builder, type, complain, arguments.data(), arguments.size(), "");
    LLVMBuildUnreachable(builder);
    LLVMSetVisibility(each, LLVMDefaultVisibility);
    LLVMSetLinkage(each, LLVMInternalLinkage);
  }
  LLVMDisposeBuilder(builder);
}

// Gives the global constructors names that can be looked up.
void take_constructors(LLVMModuleRef module, std::vector<std::string>& names) {
  LLVMValueRef list = LLVMGetNamedGlobal(module, "llvm.global_ctors");
  if (list == nullptr) return;
  for (unsigned i = 0; LLVMValueRef entry = LLVMGetAggregateElement(LLVMGetInitializer(list), i); ++i) {
    LLVMValueRef function = LLVMGetAggregateElement(entry, 1);
    names.push_back(fmt::format("kw_constructor_{}", names.size()));
    LLVMSetValueName2(function, names.back().data(), names.back().size());
    LLVMSetLinkage(function, LLVMExternalLinkage);
  }
  LLVMDeleteGlobal(list);
}

// What no file defines is then null, and matters only to a tiling that uses it.
void weaken_declarations(LLVMModuleRef module) {
  const auto weaken = [](LLVMValueRef value) {
    if (LLVMIsDeclaration(value) != 0 &&
        (LLVMIsAFunction(value) == nullptr || LLVMGetIntrinsicID(value) == 0))
      LLVMSetLinkage(value, LLVMExternalWeakLinkage);
  };
  for (LLVMValueRef each = LLVMGetFirstFunction(module); each != nullptr; each = LLVMGetNextFunction(each))
    weaken(each);
  for (LLVMValueRef each = LLVMGetFirstGlobal(module); each != nullptr; each = LLVMGetNextGlobal(each))
    weaken(each);
}

// Host code runs for microseconds, so it is not worth optimising.
LLVMOrcLLJITBuilderRef quick_compiler() {
  const char* triple = LLVMGetDefaultTargetTriple();
  LLVMTargetRef target = nullptr;
  if (char* message = nullptr; LLVMGetTargetFromTriple(triple, &target, &message) != 0) fail("{}", message);
  LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
  LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
      builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(LLVMCreateTargetMachine(
                   target, triple, "", "", LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall)));
  return builder;
}

}  // namespace

std::string take_missing_function() {
  std::string name = missing_name().data();
  missing_name() = {};
  return name;
}

std::vector<std::string> load_host_code(const ascend::host::Request& request, void* (*host)()) {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMContextRef context = LLVMContextCreate();
  const HostModules all = compile_host_code(request, context);
  missing_name() = {};

  LLVMOrcLLJITRef jit = nullptr;
  must(LLVMOrcCreateLLJIT(&jit, quick_compiler()));
  LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit);
  const auto define = [&](const char* name, auto* function) {
    LLVMOrcCSymbolMapPair symbol{
        LLVMOrcLLJITMangleAndIntern(jit, name),
        {reinterpret_cast<LLVMOrcExecutorAddress>(function), {LLVMJITSymbolGenericFlagsExported, 0}}};
    must(LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(&symbol, 1)));
  };
  define("kw_host", host);
  define("kw_branched", branched);
  define("kw_compared", compared);
  define("kw_missing_axis", kw_missing_axis);
  define("kw_call_missing", call_missing);
  LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context);
  std::vector<std::string> constructors;
  std::vector<std::string> words;
  for (LLVMModuleRef module : all.modules) {
    collect_words(module, words);
    define_missing(module, all);
  }
  for (LLVMModuleRef module : all.modules) {
    add_probes(module);
    // The C++ library exports no copy of what it always inlines.
    must(LLVMRunPasses(module, "always-inline,globaldce", nullptr, LLVMCreatePassBuilderOptions()));
    take_constructors(module, constructors);
    weaken_declarations(module);
    must(LLVMOrcLLJITAddLLVMIRModule(jit, library, LLVMOrcCreateNewThreadSafeModule(module, shared)));
  }
  for (const std::string& name : constructors) {
    LLVMOrcExecutorAddress address = 0;
    must(LLVMOrcLLJITLookup(jit, &address, name.c_str()));
    reinterpret_cast<void (*)()>(address)();  // NOLINT(performance-no-int-to-ptr)
  }
  return words;
}

}  // namespace kw::semantic
