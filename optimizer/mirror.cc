#include "mirror.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Support/AMDGPUAddrSpace.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "lanes.h"
#include "seams.h"
#include "versions.h"

namespace kw::optimizer {

using namespace llvm;

namespace {

constexpr StringLiteral kKnowsOnlyWarps = "kernwright-knows-only-warps";
constexpr StringLiteral kMirrored = "kernwright.mirrored";

bool is_support(const Function& function) {
  static const Regex kOurs("^_Z+N?K?(3kwr|5kwptx|[0-9]+kwr_)");
  return kOurs.match(function.getName());
}

bool sees_lanes(const Function& callee) {
  const Intrinsic::ID id = callee.getIntrinsicID();
  const bool is_barrier = id == Intrinsic::amdgcn_s_barrier || id == Intrinsic::amdgcn_wave_barrier;
  return id == Intrinsic::amdgcn_mbcnt_lo || (callee.isIntrinsic() && callee.isConvergent() && !is_barrier) ||
         callee.getName().contains("9__lane_id") || callee.getName().starts_with("_Z8__ballot");
}

bool knows_only_warps(const Function& kernel) {
  SetVector<const Function*> reached;
  reached.insert(&kernel);
  for (std::size_t i = 0; i < reached.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    for (const Instruction& instruction : instructions(reached[i])) {
      const auto* call = dyn_cast<CallBase>(&instruction);
      if (call == nullptr || call->isInlineAsm()) continue;
      const Function* callee = call->getCalledFunction();
      if (callee == nullptr || (sees_lanes(*callee) && !is_support(*reached[i]))) return false;
      if (!sees_lanes(*callee)) reached.insert(callee);
    }
  }
  return true;
}

// The mirror can be kept out of these.
bool is_blind_update(const Instruction& instruction) {
  return isa<AtomicRMWInst>(instruction) && instruction.use_empty();
}

bool would_show_mirror(const Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (call == nullptr) {
    const bool is_shared = instruction.isAtomic() || instruction.isVolatile();
    return is_shared && !isa<FenceInst>(instruction) && !is_blind_update(instruction);
  }
  if (const auto* assembly = dyn_cast<InlineAsm>(call->getCalledOperand()))
    return !assembly->getAsmString().empty();
  if (!isa<IntrinsicInst>(call)) return seam_of(call) == Seam::none;
  // A copy of many bytes is a loop, and AMD's own intrinsics include atomics.
  return isa<MemMoveInst>(call) || call->isVolatile() ||
         (call->getCalledFunction()->isTargetIntrinsic() && !call->onlyAccessesInaccessibleMemory() &&
          !sees_lanes(*call->getCalledFunction()) && !call->isConvergent());
}

unsigned most_threads(const Function& kernel) {
  unsigned most = 1024;
  kernel.getFnAttribute("amdgpu-flat-work-group-size")
      .getValueAsString()
      .split(',')
      .second.getAsInteger(10, most);
  return most;
}

// The backend may move a local array to LDS, and find a thread's part by the hardware's threadIdx, which the
// mirror lacks. It leaves alone a kernel that names dynamic LDS.
void keep_arrays_out_of_lds(IRBuilder<>& builder) {
  constexpr StringLiteral kName = "kernwright.dynamic.lds";
  Module& module = *builder.GetInsertBlock()->getModule();
  Type* bytes = ArrayType::get(builder.getInt8Ty(), 0);
  Value* lds = module.getOrInsertGlobal(kName, bytes, [&] {
    return new GlobalVariable(module, bytes, false, GlobalValue::ExternalLinkage, nullptr, kName, nullptr,
                              GlobalValue::NotThreadLocal, AMDGPUAS::LOCAL_ADDRESS);
  });
  auto* type = FunctionType::get(builder.getVoidTy(), {lds->getType()}, false);
  builder.CreateCall(InlineAsm::get(type, "", "s", true), lds)->setOnlyAccessesInaccessibleMemory();
}

// A small kernel gets a copy for a lone warp, in which the mirror costs nothing.
void set_lone_warp_apart(Function& kernel, BasicBlock* body, Value* is_lone) {
  constexpr std::size_t kMostProducts = 8;
  const std::vector<CallInst*> products = calls_of(kernel, Seam::product);
  if (most_threads(kernel) > 32) {
    if (products.size() > kMostProducts) return;
    ValueToValueMapTy copy_of;
    copy_rest(&body->front(), is_lone, copy_of);
  }
  for (CallInst* product : products) product->setMetadata(kMirrored, MDNode::get(kernel.getContext(), {}));
}

}  // namespace

void mark_kernels_of_warps(Module& module) {
  for (Function& function : module) {
    if (function.getCallingConv() == CallingConv::AMDGPU_KERNEL && knows_only_warps(function))
      function.addFnAttr(kKnowsOnlyWarps);
  }
}

BasicBlock* mirror_lone_warp(Function& function) {
  if (!function.hasFnAttribute(kKnowsOnlyWarps) || any_of(instructions(function), would_show_mirror))
    return nullptr;
  MapVector<Intrinsic::ID, std::vector<Instruction*>> indices;
  std::vector<Instruction*> updates;
  for (Instruction& instruction : instructions(function)) {
    if (is_blind_update(instruction)) updates.push_back(&instruction);
    const auto* call = dyn_cast<IntrinsicInst>(&instruction);
    if (call != nullptr && call->getCalledFunction()->getName().starts_with("llvm.amdgcn.workitem.id"))
      indices[call->getIntrinsicID()].push_back(&instruction);
  }

  BasicBlock& entry = function.getEntryBlock();
  BasicBlock* body = entry.splitBasicBlock(entry.getFirstNonPHIOrDbgOrAlloca());
  IRBuilder<> builder(entry.getTerminator());
  Value* was_launched = builder.CreateIntrinsic(Intrinsic::amdgcn_init_whole_wave, {});
  Value* launched = builder.CreateIntrinsic(Intrinsic::amdgcn_ballot, {builder.getInt64Ty()}, {was_launched});
  Value* is_lone = builder.CreateICmpEQ(launched, builder.getInt64(0xffffffff));
  Value* model = builder.CreateAnd(lane_number(builder),
                                   builder.CreateSelect(is_lone, builder.getInt32(31), builder.getInt32(63)));
  for (const auto& [axis, uses] : indices) {
    auto* index =
        cast<CallInst>(Lanes::read(builder, builder.CreateShl(model, 2), builder.CreateIntrinsic(axis, {})));
    index->addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, most_threads(function))));
    for (Instruction* old : uses) {
      old->replaceAllUsesWith(index);
      old->eraseFromParent();
    }
  }
  if (any_of(instructions(function), IsaPred<AllocaInst>)) keep_arrays_out_of_lds(builder);
  BasicBlock* leave = BasicBlock::Create(function.getContext(), "", &function);
  ReturnInst::Create(function.getContext(), leave);
  ReplaceInstWithInst(entry.getTerminator(),
                      BranchInst::Create(body, leave, builder.CreateOr(was_launched, is_lone)));

  for (Instruction* update : updates)
    update->moveBefore(SplitBlockAndInsertIfThen(was_launched, update->getIterator(), false)->getIterator());
  set_lone_warp_apart(function, body, is_lone);
  return body;
}

bool is_mirrored(const CallInst& product) { return product.hasMetadata(kMirrored); }

}  // namespace kw::optimizer
