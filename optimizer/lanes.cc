#include "lanes.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

namespace kw::optimizer {

using namespace llvm;

namespace {

Value* select(IRBuilder<>& builder, Value* condition, Value* yes, Value* no) {
  return yes == no ? yes : builder.CreateSelect(condition, yes, no);
}

// Both directions are this exchange. A lane can offer only one word to each ds_bpermute, so half of the lanes
// swap their two before, and half after.
std::array<Value*, 2> exchange(IRBuilder<>& builder, const std::array<Value*, 2>& words, Value* swap_before,
                               Value* holder, unsigned other_holder, Value* swap_after) {
  Value* first = Lanes::read(builder, holder, select(builder, swap_before, words[1], words[0]));
  Value* second = Lanes::read(builder, builder.CreateXor(holder, 4 * other_holder),
                              select(builder, swap_before, words[0], words[1]));
  return {select(builder, swap_after, second, first), select(builder, swap_after, first, second)};
}

}  // namespace

Value* lane_number(IRBuilder<>& builder) {
  Value* all = builder.getInt32(~0U);
  Value* low = builder.CreateIntrinsic(Intrinsic::amdgcn_mbcnt_lo, {all, builder.getInt32(0)});
  return builder.CreateIntrinsic(Intrinsic::amdgcn_mbcnt_hi, {all, low});
}

void number_lanes_once(Function& function) {
  using namespace PatternMatch;
  IRBuilder<> builder(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value* lane = lane_number(builder);
  const auto low = m_Intrinsic<Intrinsic::amdgcn_mbcnt_lo>(m_AllOnes(), m_Zero());
  for (Instruction& each : instructions(function)) {
    if (&each != lane && match(&each, m_Intrinsic<Intrinsic::amdgcn_mbcnt_hi>(m_AllOnes(), low)))
      each.replaceAllUsesWith(lane);
  }
}

Lanes::Lanes(Function& function) {
  IRBuilder<> builder(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value* lane = lane_number(builder);
  // `count` bits of the lane's number from bit `from` on, moved to bit `to`.
  const auto bits = [&](unsigned from, unsigned count, unsigned to) {
    return builder.CreateShl(builder.CreateAnd(builder.CreateLShr(lane, from), (1U << count) - 1), to);
  };
  const auto holder = [&](ArrayRef<Value*> parts) { return builder.CreateShl(builder.CreateOr(parts), 2); };

  quarter_ = bits(4, 2, 0);
  line_ = bits(0, 4, 0);
  second_source_ = builder.CreateIsNotNull(bits(1, 1, 0));
  upper_half_ = builder.CreateIsNotNull(bits(5, 1, 0));
  Value* group = builder.CreateOr(bits(2, 2, 3), bits(0, 1, 2));
  for (unsigned warp = 0; warp < 2; ++warp) {
    holders_[0][warp] = holder({group, quarter_, builder.getInt32(32 * warp)});
    holders_[1][warp] = holder({group, bits(4, 1, 1), builder.getInt32(32 * warp)});
    holders_[2][warp] = holder({group, bits(4, 1, 1), builder.getInt32(32 * warp + 1)});
  }
  offsets_ = {bits(4, 2, 2), bits(4, 1, 3)};
  inward_ = holder({group, quarter_, bits(1, 1, 5)});
  outward_ = holder({bits(0, 2, 4), bits(3, 2, 2), bits(5, 1, 1), bits(2, 1, 0)});
}

Value* Lanes::choose(IRBuilder<>& builder, const Sources& sources) const {
  Value* lower = select(builder, second_source_, sources[1], sources[0]);
  if (sources[2] == sources[0] && sources[3] == sources[1]) return lower;
  return builder.CreateSelect(upper_half_, select(builder, second_source_, sources[3], sources[2]), lower);
}

Twin Lanes::to_mfma(IRBuilder<>& builder, const Sources& sources, Order order) const {
  if (order == Order::natural && sources[0] != sources[1])
    return exchange(builder, {sources[0], sources[1]}, upper_half_, inward_, 32, second_source_);
  Twin twin;
  for (int warp = 0; warp < 2; ++warp) {
    Sources fetched;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const std::size_t first = find(sources, sources[i]) - sources.begin();
      fetched[i] = first < i ? fetched[first] : read(builder, holder(order, warp), sources[i]);
    }
    twin[warp] = choose(builder, fetched);
  }
  return twin;
}

std::array<Value*, 2> Lanes::to_nvidia(IRBuilder<>& builder, const Twin& twin) const {
  return exchange(builder, twin, second_source_, outward_, 2, upper_half_);
}

Value* Lanes::permute_quarters(IRBuilder<>& builder, Value* word, unsigned quad_perm) const {
  Value* other =
      builder.CreateAnd(builder.CreateLShr(builder.getInt32(quad_perm), builder.CreateShl(quarter_, 1)), 3);
  return read(builder, builder.CreateShl(builder.CreateOr(builder.CreateShl(other, 4), line_), 2), word);
}

Value* Lanes::read(IRBuilder<>& builder, Value* holder, Value* value) {
  if (isa<Constant>(value)) return value;
  if (value->getType()->isIntegerTy(32))
    return builder.CreateIntrinsic(Intrinsic::amdgcn_ds_bpermute, {holder, value});
  const auto half = [&](unsigned shift) {
    Value* word =
        read(builder, holder, builder.CreateTrunc(builder.CreateLShr(value, shift), builder.getInt32Ty()));
    return builder.CreateShl(builder.CreateZExt(word, value->getType()), shift);
  };
  Value* low = half(0);
  return builder.CreateOr(low, half(32));
}

}  // namespace kw::optimizer
