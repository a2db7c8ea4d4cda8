// Inlining is what makes a macro, a helper and a lambda all look alike. But LLVM also folds away what C++
// leaves undefined, and a shuffle becomes plain instructions. So each such place first gets a call that no
// pass understands, and that is still there afterwards to show what reaches it.
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <cstdlib>

#include "../../optimizer/call_graph.h"
#include "base/error.h"
#include "base/text.h"
#include "hip/polls.h"

namespace kw::semantic::hip {
namespace {

using namespace llvm;

constexpr unsigned kSharedSpace = 3;
constexpr std::uint64_t kLargestUnset = 128;  // In bytes. A larger variable stays in memory.

// On the whole module, or on one function of it.
void run_passes(Module& module, const char* passes, Function* only = nullptr) {
  auto* const options = LLVMCreatePassBuilderOptions();
  auto* const error = only != nullptr ? LLVMRunPassesOnFunction(wrap(only), passes, nullptr, options)
                                      : LLVMRunPasses(wrap(&module), passes, nullptr, options);
  LLVMDisposePassBuilderOptions(options);
  if (error != nullptr) fail("LLVM refused its passes: {}", LLVMGetErrorMessage(error));
}

// clang takes the part that a path shares with the working folder out of the file's name.
const std::string& path_of(const DIScope& scope) {
  static std::map<const DIFile*, std::string> paths;
  const auto [path, is_new] = paths.try_emplace(scope.getFile());
  if (!is_new) return path->second;
  const std::string name = scope.getFilename().str();
  const bool is_whole = name.starts_with('/') || scope.getDirectory().empty();
  return path->second = tidy_path(is_whole ? name : scope.getDirectory().str() + '/' + name);
}

// One declaration for each signature.
CallInst* plant(IRBuilder<>& builder, std::string_view name, Type* result, ArrayRef<Value*> arguments) {
  SmallVector<Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  auto* const type = FunctionType::get(result, types, false);
  auto* const callee = cast<Function>(
      builder.GetInsertBlock()
          ->getModule()
          ->getOrInsertFunction(fmt::format("{}.{}", name, static_cast<const void*>(type)), type)
          .getCallee());
  callee->setMemoryEffects(name == kUnsetCall ? MemoryEffects::none() : MemoryEffects::inaccessibleMemOnly());
  callee->setWillReturn();
  callee->setDoesNotThrow();
  if (name == kWarpCall || name == kBarrierCall) callee->setConvergent();
  return builder.CreateCall(callee, arguments);
}

// The namespace and the name, without template arguments.
std::pair<std::string, std::string> name_of(const Function& function) {
  ItaniumPartialDemangler demangler;
  const std::string symbol = function.getName().str();
  if (!function.getName().contains("kw") || demangler.partialDemangle(symbol.c_str())) return {};
  const auto take = [](char* text) {
    std::string copy = text != nullptr ? text : "";
    std::free(text);
    return copy;
  };
  return {take(demangler.getFunctionDeclContextName(nullptr, nullptr)),
          take(demangler.getFunctionBaseName(nullptr, nullptr))};
}

// Calls meet if they are one instruction on NVIDIA, whether CUDA, PTX or a library spells it.
void plant_warp_call(IRBuilder<>& builder, std::string_view name, Value* mask) {
  constexpr std::array kSpellings{"kwr_syncwarp bar_warp_sync warp_barrier",
                                  "kwr_shfl_sync shfl_idx read_lane",
                                  "kwr_shfl_up_sync shfl_up shuffle_up",
                                  "kwr_shfl_down_sync shfl_down",
                                  "kwr_shfl_xor_sync shfl_bfly read_flipped",
                                  "kwr_ballot_sync vote_ballot warp_ballot",
                                  "kwr_any_sync vote_any",
                                  "kwr_all_sync vote_all",
                                  "kwr_match_any_sync match_any"};
  const auto* const same =
      find_if(kSpellings, [&](const char* names) { return is_contained(split_words(names), name); });
  plant(builder, kWarpCall, builder.getVoidTy(),
        {builder.getInt64(std::hash<std::string_view>()(same != kSpellings.end() ? *same : name)), mask});
}

// Cooperative groups and CUB also use the functions that lie under CUDA's.
void mark_library_function(Function& function) {
  const DISubprogram* const subprogram = function.getSubprogram();
  const StringRef file = subprogram != nullptr ? StringRef(path_of(*subprogram)) : "";
  if (file != "kernwright/groups.h" && file != "kernwright/collectives.h" &&
      !file.starts_with("kernwright/cub"))
    return;
  for (Instruction& instruction : instructions(function)) {
    auto* const call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr || call->getCalledFunction() == nullptr) continue;
    const std::string name = name_of(*call->getCalledFunction()).second;
    if (!is_contained(split_words("warp_barrier warp_ballot read_lane read_flipped shuffle_up"), name))
      continue;
    IRBuilder<> builder(call);
    plant_warp_call(builder, name, call->getArgOperand(call->arg_size() - 1));
  }
}

void mark_support_function(Function& function) {
  const auto [scope, name] = name_of(function);
  if (name.empty() || function.arg_empty()) return;
  const auto start = [&](BasicBlock& block, IRBuilder<>& builder, DISubprogram* subprogram) {
    builder.SetInsertPoint(&block, block.getFirstNonPHIOrDbgOrAlloca());
    if (subprogram != nullptr)
      builder.SetCurrentDebugLocation(
          DILocation::get(function.getContext(), subprogram->getLine(), 0, subprogram));
  };
  IRBuilder<> builder(function.getContext());
  DISubprogram* const subprogram = function.getSubprogram();
  Argument* const last = function.getArg(static_cast<unsigned>(function.arg_size()) - 1);

  // A shuffle, a load and an atomic go word by word. Unrolled, that no longer goes through memory.
  const bool accesses = subprogram != nullptr && function.size() > 1 &&
                        is_contained<std::string_view>({"kernwright/ptx/atomic.h", "kernwright/ptx/memory.h",
                                                        "kernwright/cache_hints.h"},
                                                       path_of(*subprogram));
  if (accesses || (scope == "kwr" && (name == "by_words" || name == "read_lane" || name == "read_lowest")))
    run_passes(*function.getParent(),
               "sroa,simplifycfg,instcombine<no-verify-fixpoint>,loop(loop-rotate,indvars,loop-unroll-full)",
               &function);
  if (const bool is_tile = name == "wait_for_warps"; is_tile || name == "pass_named_barrier") {
    for (BasicBlock& block : function) block.dropAllReferences();
    while (!function.empty()) function.begin()->eraseFromParent();
    start(*BasicBlock::Create(function.getContext(), "", &function), builder, subprogram);
    plant(builder, kBarrierCall, builder.getVoidTy(),
          {builder.getInt1(is_tile || function.getName().contains("ILb1E")),
           is_tile ? builder.CreateMul(last, builder.getInt32(kWarp)) : last});
    builder.CreateRetVoid();
    return;
  }
  const bool is_cuda =
      scope.empty() && name.starts_with("kwr_") && (name.ends_with("_sync") || name == "kwr_syncwarp");
  const bool is_ptx = scope == "kwptx" &&
                      (name.starts_with("shfl_") || name.starts_with("vote_") || name.starts_with("match_") ||
                       name.starts_with("redux_") || name == "bar_warp_sync");
  Argument* const mask = is_cuda ? function.getArg(0) : last;
  if ((!is_cuda && !is_ptx) || !mask->getType()->isIntegerTy(32)) return;
  start(function.getEntryBlock(), builder, subprogram);
  plant_warp_call(builder, name, mask);
}

void mark_operation(Instruction& operation, std::vector<Probe>& probes) {
  const bool is_shift = operation.isShift() && !isa<Constant>(operation.getOperand(1));
  const bool is_cast = isa<FPToSIInst, FPToUIInst>(operation);
  if ((!is_shift && !is_cast) || !operation.getType()->isIntegerTy() || !operation.getDebugLoc()) return;
  IRBuilder<> builder(&operation);
  plant(builder, kProbeCall, builder.getVoidTy(),
        {builder.getInt64(probes.size()), operation.getOperand(is_shift ? 1 : 0)});
  probes.push_back({.kind = is_shift                     ? Probe::Kind::shift
                            : isa<FPToSIInst>(operation) ? Probe::Kind::signed_cast
                                                         : Probe::Kind::unsigned_cast,
                    .symbol = operation.getFunction()->getName().str(),
                    .place = stack_of(operation).front(),
                    .bits = operation.getType()->getIntegerBitWidth()});
  // Poison would take the code that depends on it along, other probes too.
  builder.SetInsertPoint(operation.getNextNode());
  Value* const frozen = builder.CreateFreeze(&operation);
  operation.replaceUsesWithIf(frozen, [&](const Use& use) { return use.getUser() != frozen; });
}

// LLVM takes an integer to bfloat16 by way of a float, and takes it that widening one makes a NaN quiet.
void mark_bfloat16(Instruction& call, std::vector<Probe>& probes) {
  StringRef member = callee_of(call);
  const bool widens = member == "_ZNK14__hip_bfloat16cvfEv";
  const bool narrows = member.consume_front("_ZN14__hip_bfloat16") &&
                       is_contained<StringRef>({"C1Ei", "C2Ei", "aSEi", "C1Ej", "C2Ej", "aSEj"}, member);
  if ((!widens && !narrows) || !call.getDebugLoc()) return;
  IRBuilder<> builder(call.getNextNode());
  plant(builder, kProbeCall, builder.getVoidTy(),
        {builder.getInt64(probes.size()), widens ? &call : call.getOperand(1)});
  probes.push_back({.kind = widens ? Probe::Kind::from_bfloat16 : Probe::Kind::to_bfloat16,
                    .symbol = call.getFunction()->getName().str(),
                    .place = stack_of(call).front()});
}

// The variable starts with a value of its own, which is still in use later only if nothing replaced it.
void mark_variable(AllocaInst& variable, std::vector<Probe>& probes) {
  Type* const type = variable.getAllocatedType();
  const StringRef name = variable.getName();
  if (name.empty() || name.contains('.') || name == "retval" || !variable.isStaticAlloca() ||
      variable.getDataLayout().getTypeAllocSize(type) > kLargestUnset)
    return;
  SmallVector<Instruction*> births;
  for (User* user : variable.users()) {
    const auto* const call = dyn_cast<IntrinsicInst>(user);
    if (call != nullptr && call->getIntrinsicID() == Intrinsic::lifetime_start)
      births.push_back(cast<Instruction>(user)->getNextNode());
  }
  if (births.empty()) births.push_back(&*variable.getParent()->getFirstNonPHIOrDbgOrAlloca());
  for (Instruction* birth : births) {
    IRBuilder<> builder(birth);
    builder.CreateStore(plant(builder, kUnsetCall, type, {builder.getInt64(probes.size())}), &variable);
  }
  probes.push_back({.kind = Probe::Kind::unset,
                    .symbol = variable.getFunction()->getName().str(),
                    .variable = name.str()});
}

void mark_values(Function& function, std::vector<Probe>& probes) {
  const DISubprogram* const subprogram = function.getSubprogram();
  if (subprogram == nullptr) return;
  const bool is_library = contains(path_of(*subprogram), "/include/c++/");
  if (!is_library && !is_projects(path_of(*subprogram))) return;
  SmallVector<Instruction*> written;
  for (Instruction& instruction : instructions(function)) written.push_back(&instruction);
  const std::size_t known = probes.size();
  for (Instruction* instruction : written) {
    if (is_library) {
      // Such as that of a pair's constructor. AMD's own instruction clamps to 32 bits.
      if (isa<FPToSIInst, FPToUIInst>(instruction) && !instruction->getType()->isIntegerTy(32))
        mark_operation(*instruction, probes);
      continue;
    }
    if (auto* const variable = dyn_cast<AllocaInst>(instruction)) mark_variable(*variable, probes);
    mark_operation(*instruction, probes);
    mark_bfloat16(*instruction, probes);
  }
  for (Probe& probe : drop_begin(probes, known)) probe.is_in_library = is_library;
}

// A record within a record that a function returned, such as a group's base, hides its members from the
// passes.
void unpack_records(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    auto* const member = dyn_cast<ExtractValueInst>(&instruction);
    if (member == nullptr || member->getType()->isAggregateType()) continue;
    if (Value* const value = FindInsertedValue(member->getAggregateOperand(), member->getIndices()))
      member->replaceAllUsesWith(value);
  }
}

bool may_wait(const Instruction& instruction) {
  const std::string_view callee = callee_of(instruction);
  const bool is_amds = callee.starts_with("llvm.amdgcn.") && cast<CallBase>(instruction).isConvergent();
  return is_shared_access(instruction) || is_barrier(instruction) || is_warp_call(instruction) ||
         calls_other_unit(instruction) || is_amds || callee.starts_with("__ockl_wf");
}

// Says what lies behind each call that inlining will leave, here and in other units.
void describe_calls(Module& module, bool is_whole, Facts& facts) {
  const optimizer::Functions waiting = optimizer::call_by_name(module, may_wait);
  const optimizer::Functions barriers = optimizer::leading_to(module, is_barrier);
  const optimizer::Functions warp_calls = optimizer::leading_to(module, is_warp_call);
  const optimizer::Functions open = optimizer::leading_to(module, calls_other_unit);
  for (Function& function : module) {
    if (any_of(
            function.users(),
            [](const User* use) { return isa<CallBase>(use) && calls_other_unit(*cast<CallBase>(use)); }) &&
        function.isDeclaration())
      facts.imports.push_back(function.getName().str());
    if (function.isDeclaration()) continue;
    if (!waiting.contains(&function)) function.addFnAttr(kHarmless);
    if (barriers.contains(&function)) function.addFnAttr(kHasBarrier);
    if (warp_calls.contains(&function)) function.addFnAttr(kHasWarpCall);
    if (function.hasExternalLinkage() && (!open.contains(&function) || barriers.contains(&function)))
      facts.exports.push_back(
          {function.getName().str(), barriers.contains(&function), warp_calls.contains(&function)});
    for (Instruction& instruction : instructions(function)) {
      auto* const call = dyn_cast<CallBase>(&instruction);
      if (is_whole && call != nullptr && call->isIndirectCall())
        call->addFnAttr(Attribute::get(module.getContext(), kHarmless));
    }
  }
}

// The device libraries are not linked, so what LLVM would learn from them is stated here.
void describe_library(Module& module) {
  const auto bound = [&](const char* name, unsigned end) {
    Function* const function = module.getFunction(name);
    if (function == nullptr) return;
    const unsigned bits = function->getReturnType()->getIntegerBitWidth();
    function->addRangeRetAttr({APInt(bits, 0), APInt(bits, end)});
  };
  bound("__ockl_get_local_id", 1024);
  bound("__ockl_get_local_size", 1025);
  bound("llvm.amdgcn.mbcnt.hi", 64);
}

}  // namespace

std::vector<Probe> flatten(Module& module, bool is_whole, Facts& facts) {
  std::vector<Probe> probes;
  describe_library(module);
  for (const auto& [symbol, function] : defined_functions(module)) {
    mark_support_function(*function);
    mark_library_function(*function);
    mark_values(*function, probes);
  }
  describe_calls(module, is_whole, facts);
  for (const auto& [symbol, function] : defined_functions(module)) {
    if (function->getCallingConv() == CallingConv::AMDGPU_KERNEL) continue;
    function->removeFnAttr(Attribute::OptimizeNone);
    function->removeFnAttr(Attribute::NoInline);
    function->addFnAttr(Attribute::AlwaysInline);
    if (is_whole && !function->use_empty()) {
      function->setComdat(nullptr);
      function->setLinkage(GlobalValue::InternalLinkage);
    }
  }
  run_passes(module,
             "function(sroa,early-cse,simplifycfg),"
             "cgscc(inline<only-mandatory>,function(sroa,early-cse,instsimplify,simplifycfg)),globaldce");
  for (Function& function : module) unpack_records(function);
  run_passes(module, "function(lower-constant-intrinsics,sroa,sccp,early-cse,simplifycfg,adce)");
  return probes;
}

void drop_traps(Module& module) {
  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      const std::string_view callee = callee_of(instruction);
      const bool ends =
          isa<UnreachableInst>(instruction.getParent()->getTerminator()) && !instruction.isTerminator();
      if (!ends && !callee.starts_with(kProbeCall)) continue;
      if (!instruction.use_empty()) instruction.replaceAllUsesWith(PoisonValue::get(instruction.getType()));
      instruction.eraseFromParent();
    }
  }
  run_passes(module, "function(simplifycfg,loop-simplify,lcssa)");
}

std::int64_t static_shared_bytes(const Function& kernel) {
  SmallPtrSet<const Value*, 16> seen;
  std::uint64_t bytes = 0;
  SmallVector<const Value*> pending;
  for (const Instruction& instruction : instructions(kernel))
    pending.append(instruction.value_op_begin(), instruction.value_op_end());
  while (!pending.empty()) {
    const Value* const value = pending.pop_back_val();
    if (const auto* const expression = dyn_cast<ConstantExpr>(value))
      pending.append(expression->value_op_begin(), expression->value_op_end());
    const auto* const variable = dyn_cast<GlobalVariable>(value);
    if (variable != nullptr && variable->getAddressSpace() == kSharedSpace && seen.insert(variable).second)
      bytes += kernel.getDataLayout().getTypeAllocSize(variable->getValueType());
  }
  return static_cast<std::int64_t>(bytes);
}

std::map<std::string, Function*> defined_functions(Module& module) {
  std::map<std::string, Function*> functions;
  for (Function& function : module) {
    if (!function.isDeclaration()) functions.emplace(function.getName(), &function);
  }
  return functions;
}

std::vector<Place> stack_of(const Instruction& instruction) {
  std::vector<Place> stack;
  for (const DILocation* at = instruction.getDebugLoc(); at != nullptr; at = at->getInlinedAt()) {
    stack.push_back({path_of(*at->getScope()), at->getLine(), at->getColumn()});
  }
  return stack;
}

bool lies_in(const Instruction& instruction, std::string_view function) {
  for (const DILocation* at = instruction.getDebugLoc(); at != nullptr; at = at->getInlinedAt()) {
    const DISubprogram& frame = *at->getScope()->getSubprogram();
    if (frame.getName().split('<').first == StringRef(function) && !is_projects(path_of(frame))) return true;
  }
  return false;
}

Place place_in_project(const Instruction& instruction) {
  for (Place& place : stack_of(instruction)) {
    if (is_projects(place.file) && place.line > 0) return place;
  }
  return {};
}

std::string name_called_by_project(const Instruction& instruction) {
  std::string name = demangle(callee_of(instruction));
  for (const DILocation* at = instruction.getDebugLoc();
       at != nullptr && !is_projects(path_of(*at->getScope())); at = at->getInlinedAt())
    name = at->getScope()->getSubprogram()->getName();
  return name.empty() ? "through a pointer" : '`' + name.substr(0, name.find_first_of("<(")) + '`';
}

bool calls_other_unit(const Instruction& instruction) {
  const std::string_view callee = callee_of(instruction);
  return !callee.empty() && cast<CallBase>(instruction).getCalledFunction()->isDeclaration() &&
         !callee.starts_with("llvm.") && !callee.starts_with("__") && !callee.starts_with("kernwright");
}

std::string_view callee_of(const Instruction& instruction) {
  const auto* const call = dyn_cast<CallBase>(&instruction);
  return call != nullptr && call->getCalledFunction() != nullptr ? call->getCalledFunction()->getName() : "";
}

}  // namespace kw::semantic::hip
