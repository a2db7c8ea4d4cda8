#include "shifts.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include "demand.h"
#include "seams.h"
#include "tidy.h"
#include "versions.h"

namespace kw::optimizer {

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

// DPP's controls.
constexpr unsigned kFromAbove = 0x100;
constexpr unsigned kFromBelow = 0x110;
constexpr unsigned kFromRowBelow = 0x142;
constexpr unsigned kAllRows = 0xf;
constexpr unsigned kUpperRows = 0xa;

// Zero unless it is a constant.
unsigned delta_of(const CallInst* shift) {
  const auto* delta = dyn_cast<ConstantInt>(shift->getArgOperand(kDelta));
  return delta != nullptr ? delta->getZExtValue() : 0;
}

Value* without_cast(Value* value) {
  auto* cast = dyn_cast<BitCastInst>(value);
  return cast != nullptr ? cast->getOperand(0) : value;
}

// A lane with no source gets `otherwise`.
Value* read_by_dpp(IRBuilder<>& builder, Value* value, unsigned control, unsigned rows, Value* otherwise) {
  Type* word = builder.getInt32Ty();
  Value* read = builder.CreateIntrinsic(
      Intrinsic::amdgcn_update_dpp, {word},
      {builder.CreateBitCast(otherwise, word), builder.CreateBitCast(value, word), builder.getInt32(control),
       builder.getInt32(rows), builder.getInt32(0xf), builder.getInt1(match(otherwise, m_Zero()))});
  return builder.CreateBitCast(read, value->getType());
}

bool is_least_or_greatest(const Value* operation) {
  return isa<MinMaxIntrinsic>(operation) || match(operation, m_Intrinsic<Intrinsic::maxnum>()) ||
         match(operation, m_Intrinsic<Intrinsic::minnum>());
}

// The additions through which a term reaches the end of its sum, if nothing else sees them.
SmallVector<Instruction*> path_to_total(const Use& term) {
  SmallVector<Instruction*> path;
  for (User* sum = term.getUser(); match(sum, m_Add(m_Value(), m_Value())); sum = sum->user_back()) {
    path.push_back(cast<Instruction>(sum));
    if (!sum->hasOneUse()) break;
  }
  return path;
}

// In `carry + scan`, LLVM may have parted the two terms of the scan's last step. This adds them first again.
void regroup_last_step(CallInst* shift) {
  if (delta_of(shift) != 16 || !shift->hasOneUse()) return;
  auto* earlier = dyn_cast<SelectInst>(shift->user_back());
  Value* input = shift->getArgOperand(kWord);
  if (earlier == nullptr || !earlier->hasOneUse() || !isa<Instruction>(input)) return;
  Use& late = *earlier->use_begin();
  const SmallVector<Instruction*> late_path = path_to_total(late);
  for (Use& early : input->uses()) {
    const SmallVector<Instruction*> early_path = path_to_total(early);
    if (late_path.empty() || early_path.empty() || early_path.back() != late_path.back() ||
        early_path[0] == late_path[0])
      continue;
    for (Instruction* sum : concat<Instruction* const>(early_path, late_path))
      sum->dropPoisonGeneratingFlags();
    early.set(Constant::getNullValue(input->getType()));
    late.set(IRBuilder<>(earlier->getNextNode()).CreateAdd(input, earlier));
    return;
  }
}

// One step of a scan: `result = lane >= delta ? operation(input, shift_up(input, delta)) : input`.
struct ScanStep {
  Value* input;
  Instruction* operation;
};

struct Scan {
  ScanStep first;
  Instruction* result;
};

// What to do under one assumption.
class Plan {
 public:
  Plan(Function& function, const DominatorTree& dominators, Assumption assumption)
      : assumption_(assumption), demand_(dominators, assumption) {
    for (Instruction& instruction : instructions(function)) {
      if (const std::optional<ScanStep> first = first_step_of(&instruction))
        scans_.push_back({*first, &instruction});
      const Seam seam = seam_of(&instruction);
      if ((seam == Seam::shift_up || seam == Seam::shift_down) && stays_in_rows(cast<CallInst>(&instruction)))
        within_rows_.push_back(cast<CallInst>(&instruction));
    }
  }

  [[nodiscard]] Assumption assumption() const { return assumption_; }
  // The trips through LDS that it saves.
  [[nodiscard]] std::size_t gain() const {
    return 4 * scans_.size() + count_if(within_rows_, [](CallInst* shift) { return delta_of(shift) > 1; });
  }

  void carry_out() const {
    for (const Scan& scan : reverse(scans_)) scan_by_rows(scan);
    for (CallInst* shift : within_rows_) {
      IRBuilder<> builder(shift);
      const unsigned control = (seam_of(shift) == Seam::shift_up ? kFromBelow : kFromAbove) + delta_of(shift);
      shift->replaceAllUsesWith(
          read_by_dpp(builder, shift->getArgOperand(kWord), control, kAllRows, builder.getInt32(0)));
    }
  }

 private:
  bool stays_in_rows(CallInst* shift) {
    const unsigned delta = delta_of(shift);
    if (delta == 0 || delta >= 16) return false;
    const LaneSet in_row = seam_of(shift) == Seam::shift_up ? 0xffffU << delta & 0xffffU : 0xffffU >> delta;
    return (demand_.needs(shift) & ~(in_row << 16 | in_row)) == 0;
  }

  // What a select gives to the lanes from `delta` on, and to those below.
  std::optional<std::pair<Value*, Value*>> split_at(Value* value, unsigned delta) {
    auto* select = dyn_cast<SelectInst>(value);
    if (select == nullptr) return std::nullopt;
    for (const bool upper : {true, false}) {
      if (demand_.where(select->getCondition(), upper) == ~0U << delta &&
          demand_.where(select->getCondition(), !upper) == ~(~0U << delta))
        return std::pair(select->getOperand(upper ? 1 : 2), select->getOperand(upper ? 2 : 1));
    }
    return std::nullopt;
  }

  std::optional<ScanStep> step_of(Value* result, unsigned delta) {
    const auto outer = split_at(result, delta);
    auto* operation = dyn_cast<Instruction>(outer ? outer->first : result);
    // DPP combines in another order, which would change the last bits of a sum of floats.
    if (operation == nullptr ||
        !(is_least_or_greatest(operation) ||
          is_contained({Instruction::Add, Instruction::And, Instruction::Or, Instruction::Xor},
                       operation->getOpcode())))
      return std::nullopt;
    for (unsigned side = 0; side < 2; ++side) {
      Value* input = operation->getOperand(side);
      Value* earlier = operation->getOperand(1 - side);
      // The low lanes read their own word, which does no harm to a least or a greatest.
      bool spares_low_lanes = outer ? outer->second == input : is_least_or_greatest(operation);
      if (const auto inner = outer ? std::nullopt : split_at(earlier, delta)) {
        earlier = inner->first;
        spares_low_lanes =
            inner->second == ConstantExpr::getIdentity(operation, input->getType()) ||
            inner->second == ConstantExpr::getIdentity(operation, input->getType(), false, true);
      }
      auto* shift = dyn_cast<CallInst>(without_cast(earlier));
      if (spares_low_lanes && shift != nullptr && seam_of(shift) == Seam::shift_up &&
          delta_of(shift) == delta && without_cast(shift->getArgOperand(kWord)) == without_cast(input) &&
          shift->getParent() == cast<Instruction>(result)->getParent())
        return ScanStep{input, operation};
    }
    return std::nullopt;
  }

  // Of the scan that ends in `result`.
  std::optional<ScanStep> first_step_of(Instruction* result) {
    if (result->getType()->getPrimitiveSizeInBits() != 32 || result->getType()->isVectorTy())
      return std::nullopt;
    std::optional<ScanStep> step = step_of(result, 16);
    for (unsigned delta = 8; step && delta > 0; delta /= 2) {
      const auto* input = dyn_cast<Instruction>(step->input);
      if (input == nullptr || input->getParent() != result->getParent()) return std::nullopt;
      const Instruction* later = step->operation;
      step = step_of(step->input, delta);
      const auto callee = [](const Instruction* each) {
        return isa<CallInst>(each) ? cast<CallInst>(each)->getCalledOperand() : nullptr;
      };
      if (step &&
          (step->operation->getOpcode() != later->getOpcode() || callee(step->operation) != callee(later)))
        return std::nullopt;
    }
    return step;
  }

  static void scan_by_rows(const Scan& scan) {
    IRBuilder<> builder(scan.result);
    Instruction* operation = scan.first.operation;
    Constant* identity = ConstantExpr::getIdentity(operation, operation->getType(), false, true);
    Value* value = scan.first.input;
    for (const unsigned control :
         {kFromBelow + 1, kFromBelow + 2, kFromBelow + 4, kFromBelow + 8, kFromRowBelow}) {
      Instruction* next = operation->clone();
      next->dropPoisonGeneratingAnnotations();
      next->setOperand(0,
                       read_by_dpp(builder, value, control, control == kFromRowBelow ? kUpperRows : kAllRows,
                                   identity != nullptr ? identity : value));
      next->setOperand(1, value);
      value = builder.Insert(next);
    }
    scan.result->replaceAllUsesWith(value);
  }

  Assumption assumption_;
  Demand demand_;
  std::vector<Scan> scans_;
  std::vector<CallInst*> within_rows_;
};

// In a long kernel the shuffles are too small a part to pay for compiling it twice.
bool can_be_copied(const Function& function) {
  constexpr unsigned kLongest = 4000;
  const auto* version = mdconst::extract_or_null<ConstantInt>(
      function.getParent()->getModuleFlag("amdhsa_code_object_version"));
  return function.getInstructionCount() <= kLongest && version != nullptr && version->getZExtValue() >= 500;
}

// The test comes as late as it can, so that nothing waits for its load.
void keep_copy_for_other_blocks(Function& function, Assumption assumption) {
  BasicBlock& entry = function.getEntryBlock();
  Instruction* from = &*find_if(entry, [](const Instruction& each) {
    return each.isTerminator() || seam_of(&each) == Seam::shift_up || seam_of(&each) == Seam::shift_down;
  });
  IRBuilder<> builder(&*entry.getFirstNonPHIOrDbgOrAlloca());
  ValueToValueMapTy copy_of;
  BranchInst* fork = copy_rest(from, test_of(builder, assumption), copy_of);
  fork->setMetadata(LLVMContext::MD_prof, MDBuilder(function.getContext()).createLikelyBranchWeights());
  mark_as_seldom_run(fork->getSuccessor(1));
}

}  // namespace

void lower_shifts(Function& function) {
  // Later targets have no DPP between rows.
  if (!function.getFnAttribute("target-cpu").getValueAsString().starts_with("gfx9")) return;
  if (calls_of(function, Seam::shift_up).empty() && calls_of(function, Seam::shift_down).empty()) return;
  for (CallInst* shift : calls_of(function, Seam::shift_up)) regroup_last_step(shift);
  const DominatorTree dominators(function);
  std::optional<Plan> best(std::in_place, function, dominators, Assumption::none);
  for (const Assumption assumption : {Assumption::rows_are_warps, Assumption::early_block}) {
    if (!can_be_copied(function)) break;
    Plan plan(function, dominators, assumption);
    if (plan.gain() > best->gain()) best.emplace(std::move(plan));
  }
  if (best->assumption() != Assumption::none) keep_copy_for_other_blocks(function, best->assumption());
  best->carry_out();
  remove_dead_code(function);
}

}  // namespace kw::optimizer
