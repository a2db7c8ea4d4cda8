// LLVM's C interface serves here, and compiles in a tenth of the time.
#include "ascend/load.h"

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "ascend/compile.h"
#include "ascend/probes.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "kernwright/host/context.h"

namespace kw::semantic {
namespace {

void must(LLVMErrorRef error) {
  if (error == nullptr) return;
  // LLVM goes on to list every symbol of the module.
  const std::string_view message = LLVMGetErrorMessage(error);
  fail("the host code cannot be loaded: {}", message.substr(0, message.find(": {")));
}

bool only_infers_shapes(const fs::path& file) {
  const std::string name = to_lower(file.filename().string());
  return contains(name, "infer") || contains(name, "proto");
}

LLVMModuleRef compile_together(const std::vector<std::string>& sources, const std::vector<std::string>& flags,
                               LLVMContextRef context) {
  std::string text;
  for (const std::string& source : sources)
    text += fmt::format("#include \"{}\"\n", fs::absolute(source).lexically_normal().string());
  // The parser looks one token ahead, so the last declaration needs something after it.
  text += fmt::format(";;\n#include \"{}\"\n", kExports);
  return compile_module({"host code.cpp", text, "#include \"kernwright/host/host.h\"\n", flags}, context);
}

// The standard headers take most of the time, so the files are first tried as one.
std::vector<LLVMModuleRef> compile_all(const std::vector<std::string>& sources,
                                       const std::vector<std::string>& flags, LLVMContextRef context) {
  try {
    return {compile_together(sources, flags, context)};
  } catch (const Error& error) {
    // One file's names and macros may clash with another's.
    const std::string_view message = error.what();
    const bool is_missing = contains(message, "file not found") || contains(message, "no member named") ||
                            contains(message, "undeclared identifier");
    if (is_missing && !only_infers_shapes(message.substr(0, message.find(':')))) throw;
  }
  std::vector<LLVMModuleRef> modules;
  for (const std::string& source : sources) {
    try {
      modules.push_back(compile_together({source}, flags, context));
    } catch (const Error&) {
      // Without it, the shapes of the outputs count as guesses.
      if (!only_infers_shapes(source)) throw;
    }
  }
  return modules;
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

std::vector<std::string> load_host_code(const std::vector<std::string>& sources,
                                        const std::vector<std::string>& flags, void* (*host)()) {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMContextRef context = LLVMContextCreate();
  // There is one thread, and the JIT has no storage for threads.
  std::vector<std::string> all_flags{"-fPIC", "-Dthread_local="};
  all_flags.insert(all_flags.end(), flags.begin(), flags.end());
  const std::vector<LLVMModuleRef> modules = compile_all(sources, all_flags, context);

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
  LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context);
  std::vector<std::string> constructors;
  std::vector<std::string> words;
  for (LLVMModuleRef module : modules) {
    collect_words(module, words);
    add_probes(module);
    // The C++ library exports no copy of what it always inlines.
    must(LLVMRunPasses(module, "always-inline", nullptr, LLVMCreatePassBuilderOptions()));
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
