#include "seams.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace kw::optimizer {

using namespace llvm;

namespace {

constexpr StringLiteral kHidden = "kernwright.";

Seam seam_named(StringRef name) {
  if (!name.consume_front("_ZN5kwptx4seam")) return Seam::none;
  if (name.starts_with("7product")) return Seam::product;
  if (name.starts_with("8row_word")) return Seam::row_word;
  if (name.starts_with("10store_rows")) return Seam::store_rows;
  if (name.starts_with("10store_copy")) return Seam::store_copy;
  if (name.starts_with("8shift_up")) return Seam::shift_up;
  if (name.starts_with("10shift_down")) return Seam::shift_down;
  return name.starts_with("15wait_for_copies") ? Seam::wait_for_copies : Seam::none;
}

Seam hidden_seam(const Function* function) {
  StringRef name = function != nullptr ? function->getName() : "";
  return name.consume_front(kHidden) ? seam_named(name) : Seam::none;
}

Function* body_of(const Function& declaration) {
  return declaration.getParent()->getFunction(declaration.getName().drop_front(kHidden.size()));
}

void describe(Function& declaration, Seam seam) {
  for (const auto kind : {Attribute::NoUnwind, Attribute::WillReturn, Attribute::NoCallback,
                          Attribute::NoRecurse, Attribute::NoFree})
    declaration.addFnAttr(kind);
  if (seam == Seam::product || seam == Seam::shift_up || seam == Seam::shift_down) {
    declaration.setConvergent();
    declaration.setDoesNotAccessMemory();
  } else if (seam == Seam::row_word) {
    declaration.setMemoryEffects(MemoryEffects::argMemOnly(ModRefInfo::Ref));
  } else if (seam == Seam::store_rows) {
    declaration.setMemoryEffects(MemoryEffects::argMemOnly(ModRefInfo::Mod));
  } else if (seam == Seam::store_copy) {
    declaration.setOnlyWritesMemory();
  }
}

}  // namespace

Seam seam_of(const Value* value) {
  const auto* call = dyn_cast<CallInst>(value);
  return call != nullptr ? hidden_seam(call->getCalledFunction()) : Seam::none;
}

std::vector<CallInst*> calls_of(BasicBlock& block, Seam seam) {
  std::vector<CallInst*> calls;
  for (Instruction& instruction : block) {
    if (seam_of(&instruction) == seam) calls.push_back(cast<CallInst>(&instruction));
  }
  return calls;
}

std::vector<CallInst*> calls_of(Function& function, Seam seam) {
  std::vector<CallInst*> calls;
  for (BasicBlock& block : function) append_range(calls, calls_of(block, seam));
  return calls;
}

bool has_seams(Function& function) {
  return any_of(instructions(function), [](const Instruction& each) { return seam_of(&each) != Seam::none; });
}

bool hide_seams(Module& module) {
  std::vector<GlobalValue*> bodies;
  for (Function& body : module) {
    const Seam seam = seam_named(body.getName());
    if (seam == Seam::none || body.isDeclaration() ||
        module.getFunction((kHidden + body.getName()).str()) != nullptr)
      continue;
    Function* declaration =
        Function::Create(body.getFunctionType(), Function::ExternalLinkage, kHidden + body.getName(), module);
    describe(*declaration, seam);
    body.replaceAllUsesWith(declaration);
    // A lane that nobody reads need not have set its word.
    for (User* call : declaration->users()) cast<Instruction>(call)->dropUBImplyingAttrsAndMetadata();
    bodies.push_back(&body);
  }
  if (!bodies.empty()) appendToCompilerUsed(module, bodies);
  return !bodies.empty();
}

void inline_seams(Function& function) {
  std::vector<CallInst*> calls;
  for (Instruction& instruction : instructions(function)) {
    if (seam_of(&instruction) != Seam::none) calls.push_back(cast<CallInst>(&instruction));
  }
  // From the end, since inlining moves the rest of the block.
  for (CallInst* call : reverse(calls)) {
    call->setCalledFunction(body_of(*call->getCalledFunction()));
    InlineFunctionInfo unused;
    InlineFunction(*call, unused);
  }
}

bool drop_seams(Module& module) {
  bool dropped = false;
  for (Function& declaration : make_early_inc_range(module)) {
    if (hidden_seam(&declaration) == Seam::none) continue;
    declaration.replaceAllUsesWith(body_of(declaration));
    declaration.eraseFromParent();
  }
  removeFromUsedLists(module, [&](Constant* used) {
    const bool is_seam = seam_named(used->getName()) != Seam::none;
    dropped |= is_seam;
    return is_seam;
  });
  return dropped;
}

}  // namespace kw::optimizer
