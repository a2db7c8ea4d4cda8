#include "apart.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include <map>

#include "call_graph.h"
#include "meetings.h"

namespace kw::optimizer {

using namespace llvm;

namespace {

// As in kernwright/apart.h.
enum LanePlace : std::uint8_t { kAtEnd, kAtWork, kAtBarrier };
enum LaneStep : std::uint8_t { kStay, kGoOn, kLeave };

const Meeting* meeting_of(const Function* callee) {
  const auto mangled = [](std::string_view name) { return std::to_string(name.size()) + std::string(name); };
  const auto* const found = find_if(kMeetings, [&](const Meeting& meeting) {
    const std::string scope = meeting.scope.empty() ? "" : 'N' + mangled(meeting.scope);
    return callee != nullptr && callee->getName().starts_with("_Z" + scope + mangled(meeting.name));
  });
  return found != kMeetings.end() ? found : nullptr;
}

bool is_poll(const Instruction& access) {
  return access.mayReadFromMemory() && !isa<FenceInst>(access) && (access.isAtomic() || access.isVolatile());
}

bool may_wait(const Instruction& instruction) {
  const auto* const call = dyn_cast<CallBase>(&instruction);
  return call != nullptr ? meeting_of(call->getCalledFunction()) != nullptr : is_poll(instruction);
}

// AMD's device libraries have loops of their own that poll, and that count on lock step.
void inline_callees(Function& region) {
  SmallVector<std::pair<CallBase*, SmallVector<Function*, 4>>, 0> pending;
  for (Instruction& instruction : instructions(region)) {
    if (auto* const call = dyn_cast<CallBase>(&instruction)) pending.push_back({call, {&region}});
  }
  while (!pending.empty()) {
    auto [call, callers] = pending.pop_back_val();
    Function* const callee = call->getCalledFunction();
    if (callee == nullptr || callee->isDeclaration() || callee->getName().starts_with("__oc") ||
        meeting_of(callee) != nullptr || is_contained(callers, callee))
      continue;
    InlineFunctionInfo inlined;
    InlineFunction(*call, inlined, false, nullptr, false);
    callers.push_back(callee);
    for (CallBase* inner : inlined.InlinedCallSites) pending.emplace_back(inner, callers);
  }
}

class Rounds {
 public:
  explicit Rounds(Function& region) : region_(region), builder_(region.getContext()) {}

  void build(Function& next_step) {
    const std::vector<Instruction*> polls = ends_of_polling_turns();
    std::vector<Instruction*> work;
    for (Instruction& instruction : instructions(region_)) work.push_back(&instruction);
    build_loop(next_step);
    for (Instruction* instruction : work) {
      auto* const call = dyn_cast<CallInst>(instruction);
      const Meeting* const meeting = call != nullptr ? meeting_of(call->getCalledFunction()) : nullptr;
      if (meeting != nullptr && meeting->kind != Meeting::Kind::none) {
        stop_at_call(*call, meeting->kind);
      } else if (auto* const leaving = dyn_cast<ReturnInst>(instruction)) {
        stop_at_end(*leaving);
      } else if (instruction->isLifetimeStartOrEnd()) {
        instruction->eraseFromParent();
      }
    }
    for (Instruction* poll : polls) stop_before(*poll, kAtWork, builder_.getInt32(0));
    keep_values_in_memory();
  }

 private:
  // The one call that all stops at a function share.
  struct Shared {
    unsigned number = 0;
    SmallVector<AllocaInst*> arguments;
    AllocaInst* result = nullptr;
  };

  std::vector<Instruction*> ends_of_polling_turns() {
    const auto polls = [](const BasicBlock* block) { return any_of(*block, is_poll); };
    const DominatorTree dominators(region_);
    const LoopInfo loops(dominators);
    SetVector<Instruction*> ends;
    for (const Loop* loop : loops.getLoopsInPreorder()) {
      SmallVector<BasicBlock*> latches;
      if (any_of(loop->blocks(), polls)) loop->getLoopLatches(latches);
      for (BasicBlock* latch : latches) ends.insert(latch->getTerminator());
    }
    return {ends.begin(), ends.end()};
  }

  BasicBlock* add_block() { return BasicBlock::Create(region_.getContext(), "", &region_); }

  AllocaInst* add_variable(Type* type) {
    return new AllocaInst(type, region_.getDataLayout().getAllocaAddrSpace(), "",
                          region_.getEntryBlock().begin());
  }

  Value* load(AllocaInst* variable) { return builder_.CreateLoad(variable->getAllocatedType(), variable); }

  void build_loop(Function& next_step) {
    // The addresses of variables are made before the loop, so that the variables can become registers again.
    BasicBlock* const start = &region_.getEntryBlock();
    BasicBlock* const entry = BasicBlock::Create(region_.getContext(), "", &region_, start);
    for (Instruction& instruction : make_early_inc_range(instructions(region_))) {
      const auto* const variable = dyn_cast<AllocaInst>(instruction.stripPointerCasts());
      if (variable != nullptr && isa<AllocaInst, AddrSpaceCastInst>(instruction) &&
          isa<Constant>(variable->getArraySize()) && !isa<GetElementPtrInst>(instruction.getOperand(0)))
        instruction.moveBefore(*entry, entry->end());
    }
    if (DISubprogram* const subprogram = region_.getSubprogram())
      builder_.SetCurrentDebugLocation(DILocation::get(region_.getContext(), 0, 0, subprogram));
    BasicBlock* const head = add_block();
    BasicBlock* const calls = add_block();
    BasicBlock* const exit = add_block();
    resume_ = add_block();
    join_ = add_block();

    builder_.SetInsertPoint(entry);
    for (AllocaInst** variable : {&place_, &members_, &call_, &piece_}) {
      *variable = add_variable(builder_.getInt32Ty());
      builder_.CreateStore(builder_.getInt32(variable == &place_ ? kAtWork : 0), *variable);
    }
    builder_.CreateBr(head);

    builder_.SetInsertPoint(head);
    SwitchInst* const steps =
        builder_.CreateSwitch(builder_.CreateCall(&next_step, {load(place_), load(members_)}), join_);
    steps->addCase(builder_.getInt32(kGoOn), calls);
    steps->addCase(builder_.getInt32(kLeave), exit);
    builder_.SetInsertPoint(calls);
    calls_ = builder_.CreateSwitch(load(call_), resume_);
    builder_.SetInsertPoint(resume_);
    pieces_ = builder_.CreateSwitch(load(piece_), start);

    // No pass copies a block with a convergent call, so the loop keeps one way back, which all lanes take at
    // once.
    builder_.SetInsertPoint(join_);
    builder_.CreateIntrinsic(Intrinsic::amdgcn_wave_barrier, {});
    builder_.CreateBr(head);

    builder_.SetInsertPoint(exit);
    result_ = region_.getReturnType()->isVoidTy() ? nullptr : add_variable(region_.getReturnType());
    builder_.CreateRet(result_ != nullptr ? load(result_) : nullptr);
  }

  // Ends a piece before the instruction, which starts the next.
  void stop_before(Instruction& next, unsigned place, Value* members, unsigned call = 0) {
    BasicBlock* const block = next.getParent();
    ConstantInt* const piece = builder_.getInt32(pieces_->getNumCases() + 1);
    pieces_->addCase(piece, block->splitBasicBlock(&next));
    block->getTerminator()->setSuccessor(0, join_);
    builder_.SetInsertPoint(block->getTerminator());
    builder_.CreateStore(builder_.getInt32(place), place_);
    builder_.CreateStore(members, members_);
    builder_.CreateStore(builder_.getInt32(call), call_);
    builder_.CreateStore(piece, piece_);
  }

  const Shared& share(const CallInst& call) {
    Shared& shared = shared_[call.getCalledFunction()];
    if (shared.number != 0) return shared;
    shared.number = static_cast<unsigned>(shared_.size());
    BasicBlock* const block = add_block();
    calls_->addCase(builder_.getInt32(shared.number), block);
    builder_.SetInsertPoint(block);
    auto* const copy = cast<CallInst>(call.clone());
    // A lane that nobody reads need not have set its word.
    copy->dropUBImplyingAttrsAndUnknownMetadata();
    for (Use& argument : copy->args())
      argument.set(load(shared.arguments.emplace_back(add_variable(argument->getType()))));
    builder_.SetCurrentDebugLocation(call.getDebugLoc());
    builder_.Insert(copy);
    if (!copy->getType()->isVoidTy())
      builder_.CreateStore(copy, shared.result = add_variable(copy->getType()));
    builder_.CreateBr(resume_);
    return shared;
  }

  void stop_at_call(CallInst& call, Meeting::Kind kind) {
    const Shared& shared = share(call);
    builder_.SetInsertPoint(&call);
    for (const auto [argument, variable] : zip(call.args(), shared.arguments))
      builder_.CreateStore(argument, variable);
    if (kind == Meeting::Kind::barrier) {
      stop_before(call, kAtBarrier, builder_.getInt32(0), shared.number);
    } else {
      stop_before(call, kAtBarrier + shared.number,
                  call.getArgOperand(kind == Meeting::Kind::mask_first ? 0 : call.arg_size() - 1),
                  shared.number);
    }
    builder_.SetInsertPoint(&call);
    if (shared.result != nullptr) call.replaceAllUsesWith(load(shared.result));
    call.eraseFromParent();
  }

  void stop_at_end(ReturnInst& leaving) {
    builder_.SetInsertPoint(&leaving);
    if (result_ != nullptr) builder_.CreateStore(leaving.getReturnValue(), result_);
    builder_.CreateStore(builder_.getInt32(kAtEnd), place_);
    builder_.CreateBr(join_);
    leaving.eraseFromParent();
  }

  // A piece no longer dominates those that follow it.
  void keep_values_in_memory() {
    const DominatorTree dominators(region_);
    std::vector<Instruction*> stranded;
    for (Instruction& value : instructions(region_)) {
      if (any_of(value.uses(), [&](const Use& use) { return !dominators.dominates(&value, use); }))
        stranded.push_back(&value);
    }
    for (Instruction* value : stranded) DemoteRegToStack(*value);
  }

  Function& region_;
  IRBuilder<> builder_;
  BasicBlock* resume_ = nullptr;
  BasicBlock* join_ = nullptr;
  SwitchInst* calls_ = nullptr;
  SwitchInst* pieces_ = nullptr;
  // Each lane's own: the arguments of next_step(), the shared call that it waits at, and where it goes on.
  AllocaInst* place_ = nullptr;
  AllocaInst* members_ = nullptr;
  AllocaInst* call_ = nullptr;
  AllocaInst* piece_ = nullptr;
  AllocaInst* result_ = nullptr;
  std::map<const Function*, Shared> shared_;
};

}  // namespace

bool take_lanes_apart(Module& module) {
  Function* const marker = module.getFunction("kernwright_lanes_apart");
  if (marker == nullptr) return false;
  MapVector<Function*, Function*> regions;
  for (User* call : make_early_inc_range(marker->users())) {
    regions[cast<CallInst>(call)->getFunction()] = cast<Function>(call->getOperand(0)->stripPointerCasts());
    cast<CallInst>(call)->eraseFromParent();
  }
  call_by_name(module, may_wait);
  // One region may hold another, whose code then becomes its own.
  for (const auto& [region, next_step] : regions) inline_callees(*region);
  for (const auto& [region, next_step] : regions) Rounds(*region).build(*next_step);
  return true;
}

}  // namespace kw::optimizer
