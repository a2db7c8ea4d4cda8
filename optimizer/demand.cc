#include "demand.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include "seams.h"

namespace kw::optimizer {

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

constexpr LaneSet kWholeWarp = ~0U;
// Where code objects since version 5 have blockDim.x, among the implicit arguments.
constexpr unsigned kBlockWidthOffset = 12;
constexpr unsigned kEarlyBlockBits = 19;

bool is_block_width(Value* value) {
  return match(value, m_Load(m_PtrAdd(m_Intrinsic<Intrinsic::amdgcn_implicitarg_ptr>(),
                                      m_SpecificInt(kBlockWidthOffset))));
}

KnownBits with_low_bits(KnownBits bits, unsigned lane) {
  bits.insertBits(KnownBits::makeConstant(APInt(5, lane)), 0);
  return bits;
}

// The lane whose word `lane` gets, if this is a shuffle with a fixed pattern.
std::optional<unsigned> source_of(const User* shuffle, unsigned lane) {
  const Seam seam = seam_of(shuffle);
  std::uint64_t pattern = 0;
  if ((seam == Seam::shift_up || seam == Seam::shift_down) &&
      match(shuffle->getOperand(kDelta), m_ConstantInt(pattern))) {
    const unsigned source = seam == Seam::shift_up ? lane - pattern : lane + pattern;
    return source < 32 ? source : lane;
  }
  if (match(shuffle, m_Intrinsic<Intrinsic::amdgcn_ds_swizzle>(m_Value(), m_ConstantInt(pattern))) &&
      pattern < 0x8000)
    return (((lane & pattern) | pattern >> 5) ^ pattern >> 10) % 32;
  return std::nullopt;
}

// Whether a lane's operands matter only to its own result.
bool is_lanewise(const User* user) {
  const auto* instruction = cast<Instruction>(user);
  const auto* call = dyn_cast<CallBase>(user);
  return isa<PHINode>(user) ||
         (!instruction->mayReadOrWriteMemory() && (call == nullptr || !call->isConvergent()) &&
          isSafeToSpeculativelyExecuteWithVariableReplaced(instruction));
}

}  // namespace

Value* test_of(IRBuilder<>& builder, Assumption assumption) {
  Value* arguments = builder.CreateIntrinsic(Intrinsic::amdgcn_implicitarg_ptr, {});
  // With blockDim.y, so that the load is a scalar one.
  Value* shape = builder.CreateAlignedLoad(
      builder.getInt32Ty(), builder.CreatePtrAdd(arguments, builder.getInt64(kBlockWidthOffset)), Align(4));
  Value* faults = builder.CreateAnd(shape, 31);
  if (assumption == Assumption::early_block) {
    Value* block = builder.CreateIntrinsic(Intrinsic::amdgcn_workgroup_id_x, {});
    faults = builder.CreateOr(faults, builder.CreateLShr(block, kEarlyBlockBits));
  }
  return builder.CreateIsNull(faults);
}

KnownBits Demand::evaluate(Instruction* instruction, unsigned lane) {
  KnownBits unknown(instruction->getType()->getIntegerBitWidth());
  if (match(instruction, m_Intrinsic<Intrinsic::amdgcn_mbcnt_hi>(
                             m_AllOnes(), m_Intrinsic<Intrinsic::amdgcn_mbcnt_lo>(m_AllOnes(), m_Zero()))))
    return with_low_bits(KnownBits(6), lane).zext(32);
  if (assumption_ >= Assumption::rows_are_warps) {
    if (match(instruction, m_Intrinsic<Intrinsic::amdgcn_workitem_id_x>()))
      return with_low_bits(KnownBits(10), lane).zext(32);
    if (is_block_width(instruction) && unknown.getBitWidth() == 16)
      return with_low_bits(KnownBits(11), 0).zext(16);
  }
  if (assumption_ >= Assumption::early_block &&
      match(instruction, m_Intrinsic<Intrinsic::amdgcn_workgroup_id_x>()))
    return KnownBits(kEarlyBlockBits).zext(32);

  if (!isa<BinaryOperator, CastInst, ICmpInst, SelectInst>(instruction) ||
      !instruction->getOperand(0)->getType()->isIntegerTy())
    return unknown;
  const auto operand = [&](unsigned index) { return bits_of(instruction->getOperand(index))[lane]; };
  switch (instruction->getOpcode()) {
    case Instruction::And:
      return operand(0) & operand(1);
    case Instruction::Or:
      return operand(0) | operand(1);
    case Instruction::Xor:
      return operand(0) ^ operand(1);
    case Instruction::Add:
      return KnownBits::add(operand(0), operand(1));
    case Instruction::Sub:
      return KnownBits::sub(operand(0), operand(1));
    case Instruction::Mul:
      return KnownBits::mul(operand(0), operand(1));
    case Instruction::Shl:
      return KnownBits::shl(operand(0), operand(1));
    case Instruction::LShr:
      return KnownBits::lshr(operand(0), operand(1));
    case Instruction::SRem:
      return KnownBits::srem(operand(0), operand(1));
    case Instruction::ZExt:
    case Instruction::Trunc:
      return operand(0).zextOrTrunc(unknown.getBitWidth());
    case Instruction::SExt:
      return operand(0).sext(unknown.getBitWidth());
    case Instruction::Select:
      if (operand(0).isConstant()) return operand(operand(0).isZero() ? 2 : 1);
      return operand(1).intersectWith(operand(2));
    case Instruction::ICmp: {
      const std::optional<bool> truth =
          ICmpInst::compare(operand(0), operand(1), cast<ICmpInst>(instruction)->getPredicate());
      return truth ? KnownBits::makeConstant(APInt(1, *truth ? 1 : 0)) : unknown;
    }
    default:
      return unknown;
  }
}

const Demand::Bits& Demand::bits_of(Value* value) {
  constexpr int kDeepest = 16;
  const auto [entry, is_new] = bits_.try_emplace(value);
  Bits& bits = entry->second;
  if (!is_new) return bits;
  const auto* constant = dyn_cast<ConstantInt>(value);
  bits.fill(constant != nullptr ? KnownBits::makeConstant(constant->getValue())
                                : KnownBits(value->getType()->getIntegerBitWidth()));
  if (auto* instruction = dyn_cast<Instruction>(value); instruction != nullptr && depth_ < kDeepest) {
    ++depth_;
    for (unsigned lane = 0; lane < bits.size(); ++lane) bits[lane] = evaluate(instruction, lane);
    --depth_;
  }
  return bits;
}

LaneSet Demand::where(Value* condition, bool value) {
  if (!condition->getType()->isIntegerTy()) return kWholeWarp;
  LaneSet lanes = 0;
  for (const auto [lane, bit] : enumerate(bits_of(condition))) {
    if (!bit.isConstant() || bit.isZero() != value) lanes |= 1U << lane;
  }
  return lanes;
}

LaneSet Demand::takes(const BasicBlock* from, const BasicBlock* to) {
  const auto* branch = dyn_cast<BranchInst>(from->getTerminator());
  if (branch == nullptr || from->getUniqueSuccessor() != nullptr) return runs(from);
  return runs(from) & where(branch->getCondition(), branch->getSuccessor(0) == to);
}

LaneSet Demand::runs(const BasicBlock* block) {
  if (const auto known = runs_.find(block); known != runs_.end()) return known->second;
  if (block->isEntryBlock() || !dominators_.isReachableFromEntry(block)) return kWholeWarp;
  const BasicBlock* above = dominators_.getNode(block)->getIDom()->getBlock();
  const bool is_behind_edge =
      is_contained(successors(above), block) && dominators_.dominates(BasicBlockEdge(above, block), block);
  const LaneSet lanes = is_behind_edge ? takes(above, block) : runs(above);
  return runs_[block] = lanes;
}

LaneSet Demand::needed_by(const Use& use) {
  auto* user = cast<Instruction>(use.getUser());
  const LaneSet onward = needs_.lookup(user) & runs(user->getParent());
  if (source_of(user, 0)) {
    LaneSet sources = 0;
    for (unsigned lane = 0; lane < 32; ++lane)
      sources |= (onward >> lane & 1) << source_of(user, lane).value_or(0);
    return sources;
  }
  if (const auto* phi = dyn_cast<PHINode>(user))
    return onward & takes(phi->getIncomingBlock(use), phi->getParent());
  if (isa<SelectInst>(user) && use.getOperandNo() > 0)
    return onward & where(user->getOperand(0), use.getOperandNo() == 1);
  if (is_lanewise(user)) return onward;
  // readlane also reads lanes that are off.
  return isa<CallBase>(user) && cast<CallBase>(user)->isConvergent() ? kWholeWarp : runs(user->getParent());
}

// Loops make cycles, so the sets start empty and grow until they hold.
LaneSet Demand::needs(Instruction* value) {
  SetVector<Value*> slice;
  if (!needs_.contains(value)) slice.insert(value);
  for (std::size_t i = 0; i < slice.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    for (User* user : slice[i]->users()) {
      if (!needs_.contains(user) && (is_lanewise(user) || source_of(user, 0))) slice.insert(user);
    }
  }
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (Value* each : reverse(slice)) {
      LaneSet lanes = 0;
      for (const Use& use : each->uses()) lanes |= needed_by(use);
      has_grown |= std::exchange(needs_[each], lanes) != lanes;
    }
  }
  return needs_[value];
}

}  // namespace kw::optimizer
