// Which probes can meet a value that C++ leaves undefined. `x << (n & 31)` cannot, and neither can
// `(unsigned char)fminf(fmaxf(x, 0), 255)`, so those stay as they were written and cost nothing.
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LazyValueInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cmath>

#include "hip/ir.h"

namespace kw::semantic::hip {
namespace {

using namespace llvm;

constexpr int kDeepest = 8;
constexpr unsigned kExactInFloat = 25;  // Bits, with the sign.

struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;  // An interval that is not finite may also hold a NaN.

  [[nodiscard]] bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
};

double value_of(const ConstantFP& constant) {
  APFloat value = constant.getValueAPF();
  bool is_inexact = false;
  value.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven, &is_inexact);
  return value.convertToDouble();
}

bool is_extremum(const Instruction& instruction) {
  return callee_of(instruction).starts_with("llvm.minnum.") ||
         callee_of(instruction).starts_with("llvm.maxnum.");
}

// Whether the value may come to fminf() or fmaxf() as it is. Any arithmetic would make a NaN quiet.
bool reaches_extremum(const Value& value) {
  SmallPtrSet<const User*, 8> seen;
  SmallVector<const User*> pending;
  if (isa<Instruction>(value)) append_range(pending, value.users());
  while (!pending.empty()) {
    const auto* const user = cast<Instruction>(pending.pop_back_val());
    if (!seen.insert(user).second) continue;
    if (is_extremum(*user)) return true;
    const auto* const store = dyn_cast<StoreInst>(user);
    if (store != nullptr && isa<AllocaInst>(getUnderlyingObject(store->getPointerOperand())) &&
        any_of(instructions(*user->getFunction()), is_extremum))
      return true;
    if (isa<PHINode, SelectInst, FreezeInst, UnaryOperator>(user) ||
        callee_of(*user).starts_with("llvm.fabs."))
      append_range(pending, user->users());
  }
  return false;
}

class Ranges {
 public:
  Ranges(Function& function, const TargetLibraryInfoImpl& library)
      : library_(library),
        assumptions_(function),
        dominators_(function),
        loops_(dominators_),
        evolution_(function, library_, assumptions_, dominators_, loops_),
        values_(&assumptions_, &function.getDataLayout()) {}

  bool may_be_undefined(const Probe& probe, Value* operand, Instruction* at) {
    if (probe.kind == Probe::Kind::shift) return integers(operand, at).getUnsignedMax().uge(probe.bits);
    if (probe.kind == Probe::Kind::from_bfloat16) return reaches_extremum(*operand);
    if (probe.kind == Probe::Kind::to_bfloat16)
      return integers(operand, at).getMinSignedBits() > kExactInFloat;
    return !fits(probe, reals(operand, at));
  }

 private:
  static bool fits(const Probe& probe, Interval values) {
    const bool is_signed = probe.kind == Probe::Kind::signed_cast;
    const double end = std::ldexp(1, static_cast<int>(probe.bits) - (is_signed ? 1 : 0));
    return values.low > (is_signed ? -end - 1 : -1) && values.high < end;
  }

  // Branches bound a loop's counter from above, and its recurrence from below, so both are asked.
  ConstantRange integers(Value* value, Instruction* at, int depth = 0) {
    const SCEV* const recurrence = evolution_.getSCEV(value);
    ConstantRange range = values_.getConstantRange(value, at, false)
                              .intersectWith(evolution_.getUnsignedRange(recurrence))
                              .intersectWith(evolution_.getSignedRange(recurrence));
    auto* const instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || depth > kDeepest || range.isSingleElement()) return range;
    const auto operand = [&](unsigned i) { return integers(instruction->getOperand(i), at, depth + 1); };
    if (const auto* const binary = dyn_cast<BinaryOperator>(value))
      return range.intersectWith(operand(0).binaryOp(binary->getOpcode(), operand(1)));
    if (isa<ZExtInst, SExtInst, TruncInst>(value))
      return range.intersectWith(operand(0).castOp(cast<CastInst>(value)->getOpcode(), range.getBitWidth()));
    return isa<FreezeInst>(value) ? range.intersectWith(operand(0)) : range;
  }

  Interval reals(Value* value, Instruction* at, int depth = 0) {
    if (const auto* const constant = dyn_cast<ConstantFP>(value))
      return constant->isNaN() ? Interval() : Interval{value_of(*constant), value_of(*constant)};
    auto* const instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || depth > kDeepest) return {};
    const auto operand = [&](unsigned i) { return reals(instruction->getOperand(i), at, depth + 1); };
    if (isa<FPExtInst>(value)) return operand(0);
    if (isa<SIToFPInst, UIToFPInst>(value)) {
      const ConstantRange range = integers(instruction->getOperand(0), at);
      if (isa<SIToFPInst>(value))
        return rounded(
            {range.getSignedMin().signedRoundToDouble(), range.getSignedMax().signedRoundToDouble()});
      return rounded({range.getUnsignedMin().roundToDouble(), range.getUnsignedMax().roundToDouble()});
    }
    if (isa<SelectInst>(value)) {
      const Interval a = operand(1);
      const Interval b = operand(2);
      return a.is_finite() && b.is_finite() ? Interval{std::min(a.low, b.low), std::max(a.high, b.high)}
                                            : Interval();
    }
    if (isa<BinaryOperator>(value)) return arithmetic(instruction->getOpcode(), operand(0), operand(1));

    const auto is = [&](std::initializer_list<StringRef> names) {
      const StringRef callee = callee_of(*instruction);
      return any_of(names, [&](StringRef name) { return callee.starts_with(name); });
    };
    // These two give the other operand in place of a NaN.
    if (is({"llvm.minnum.", "llvm.maxnum."})) {
      const Interval a = operand(0);
      const Interval b = operand(1);
      return is({"llvm.minnum."}) ? Interval{std::min(a.low, b.low), std::min(a.high, b.high)}
                                  : Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    }
    if (is({"llvm.floor.", "llvm.ceil.", "llvm.rint.", "llvm.round", "llvm.trunc.", "llvm.nearbyint."})) {
      const Interval a = operand(0);
      return {std::floor(a.low), std::ceil(a.high)};
    }
    return {};
  }

  static Interval arithmetic(unsigned opcode, Interval a, Interval b) {
    if (!a.is_finite() || !b.is_finite()) return {};
    if (opcode == Instruction::FAdd) return rounded({a.low + b.low, a.high + b.high});
    if (opcode == Instruction::FSub) return rounded({a.low - b.high, a.high - b.low});
    if (opcode == Instruction::FDiv && (b.low > 0 || b.high < 0)) {
      b = {1 / b.high, 1 / b.low};
    } else if (opcode != Instruction::FMul) {
      return {};
    }
    const auto [low, high] =
        std::ranges::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return rounded({low, high});
  }

  // Wide enough for a float's rounding.
  static Interval rounded(Interval exact) {
    constexpr double kSlack = 0x1p-22;
    return {exact.low - std::abs(exact.low) * kSlack, exact.high + std::abs(exact.high) * kSlack};
  }

  TargetLibraryInfo library_;
  AssumptionCache assumptions_;
  DominatorTree dominators_;
  LoopInfo loops_;
  ScalarEvolution evolution_;
  LazyValueInfo values_;
};

// A variable that stays in memory, such as an array that a loop fills, is only stored to.
bool is_read(const Instruction& unset) {
  SmallPtrSet<const User*, 8> seen;
  SmallVector<const User*> pending(unset.users());
  while (!pending.empty()) {
    const User* const user = pending.pop_back_val();
    if (!seen.insert(user).second) continue;
    const auto* const store = dyn_cast<StoreInst>(user);
    if (isa<ExtractValueInst>(user)) {
      pending.append(user->user_begin(), user->user_end());
    } else if (store == nullptr || !isa<AllocaInst>(getUnderlyingObject(store->getPointerOperand()))) {
      return true;
    }
  }
  return false;
}

}  // namespace

void judge_probes(Module& module, std::vector<Probe>& probes) {
  const TargetLibraryInfoImpl library(module.getTargetTriple());
  for (Function& function : module) {
    std::optional<Ranges> ranges;
    for (Instruction& call : instructions(function)) {
      const bool is_unset = callee_of(call).starts_with(kUnsetCall);
      if (!is_unset && !callee_of(call).starts_with(kProbeCall)) continue;
      Probe& probe = probes.at(cast<ConstantInt>(call.getOperand(0))->getZExtValue());
      if (probe.may_be_undefined) continue;
      if (!is_unset && !ranges) ranges.emplace(function, library);
      probe.may_be_undefined =
          is_unset ? is_read(call) : ranges->may_be_undefined(probe, call.getOperand(1), &call);
      if (probe.is_in_library) probe.place = place_in_project(call);
    }
  }
}

}  // namespace kw::semantic::hip
