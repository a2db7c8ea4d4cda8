#include "loads.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/AMDGPUAddrSpace.h>

#include "seams.h"

namespace kw::optimizer {

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

APInt constant_term(const SCEV* sum) {
  if (const auto* constant = dyn_cast<SCEVConstant>(sum)) return constant->getAPInt();
  if (const auto* steps = dyn_cast<SCEVAddRecExpr>(sum)) return constant_term(steps->getStart());
  APInt total(sum->getType()->getIntegerBitWidth(), 0);
  if (isa<SCEVAddExpr>(sum)) {
    for (const SCEV* term : sum->operands()) total += constant_term(term);
  }
  return total;
}

}  // namespace

bool is_wavefront_barrier(const Instruction& instruction) {
  if (const auto* fence = dyn_cast<FenceInst>(&instruction))
    return fence->getSyncScopeID() == instruction.getContext().getOrInsertSyncScopeID("wavefront");
  return match(&instruction, m_Intrinsic<Intrinsic::amdgcn_wave_barrier>());
}

Loads::Address Loads::address_of(Value* source) {
  const auto [access, index] = words_.whole_of(source);
  return address_of(cast<Instruction>(access)->getOperand(0), 4 * index);
}

Loads::Address Loads::address_of(Value* pointer, unsigned bytes_past) {
  SmallVector<const SCEV*> offsets;
  for (;;) {
    const SCEV* sum = evolution_.getSCEV(pointer);
    const auto* base = dyn_cast<SCEVUnknown>(evolution_.getPointerBase(sum));
    if (base == nullptr || !expander_.isSafeToExpand(sum)) break;
    offsets.push_back(evolution_.removePointerBase(sum));
    pointer = base->getValue();
    auto* cast = dyn_cast<AddrSpaceCastOperator>(pointer);
    if (cast == nullptr || cast->getDestAddressSpace() != AMDGPUAS::FLAT_ADDRESS) break;
    pointer = cast->getPointerOperand();
  }
  Type* type = evolution_.getEffectiveSCEVType(pointer->getType());
  Address address{pointer, evolution_.getConstant(type, bytes_past),
                  pointer->getType()->getPointerAddressSpace()};
  if (auto* from_integer = dyn_cast<IntToPtrInst>(pointer);
      from_integer != nullptr && expander_.isSafeToExpand(evolution_.getSCEV(from_integer->getOperand(0)))) {
    offsets.push_back(evolution_.getSCEV(from_integer->getOperand(0)));
    address.base = nullptr;
  }
  for (const SCEV* offset : offsets)
    address.offset = evolution_.getAddExpr(address.offset, evolution_.getTruncateOrZeroExtend(offset, type));
  return address;
}

Instruction* Loads::last_of(const Sources& sources) const {
  Instruction* last = nullptr;
  for (Value* source : sources) {
    auto* access = cast<Instruction>(words_.whole_of(source).first);
    if (last == nullptr || last->comesBefore(access)) last = access;
  }
  return last;
}

bool Loads::can_merge(const Sources& sources) {
  SmallPtrSet<Instruction*, 4> waiting;
  const bool is_row = seam_of(sources[0]) == Seam::row_word;
  for (Value* source : sources) {
    auto* access = dyn_cast<Instruction>(words_.whole_of(source).first);
    const auto* load = dyn_cast_if_present<LoadInst>(access);
    if (is_row ? seam_of(source) != Seam::row_word : load == nullptr || !load->isSimple()) return false;
    if (!waiting.empty() && access->getParent() != (*waiting.begin())->getParent()) return false;
    waiting.insert(access);
    // A generic pointer may lead to a lane's own stack.
    const unsigned space = address_of(source).space;
    const bool is_shared = space == AMDGPUAS::LOCAL_ADDRESS || space == AMDGPUAS::GLOBAL_ADDRESS ||
                           space == AMDGPUAS::CONSTANT_ADDRESS;
    if (!(is_shared || is_row) || space != address_of(sources[0]).space || !is_word(source->getType()) ||
        source->getType()->getPrimitiveSizeInBits() != sources[0]->getType()->getPrimitiveSizeInBits())
      return false;
  }
  Instruction* at = last_of(sources);
  if (!wavefronts_.is_whole(at->getParent())) return false;
  for (; waiting.erase(at), !waiting.empty(); at = at->getPrevNode()) {
    if (at->mayWriteToMemory() && !is_wavefront_barrier(*at) && !isAssumeLikeIntrinsic(at)) return false;
  }
  return true;
}

bool Loads::is_uniform(const SCEV* term) const {
  return !SCEVExprContains(term, [&](const SCEV* part) {
    if (const auto* unknown = dyn_cast<SCEVUnknown>(part))
      return !wavefronts_.is_uniform(unknown->getValue());
    const auto* steps = dyn_cast<SCEVAddRecExpr>(part);
    return steps != nullptr && !wavefronts_.is_whole(steps->getLoop()->getHeader());
  });
}

bool Loads::is_whole_read(Value* read, Value*& holder, Value*& asked) {
  Value* operands[2] = {};
  if (!match(read, m_Intrinsic<Intrinsic::amdgcn_ds_bpermute>(m_Value(operands[0]), m_Value(operands[1]))) ||
      !wavefronts_.is_whole(cast<Instruction>(read)->getParent()) ||
      !all_of(operands, [&](Value* each) { return expander_.isSafeToExpand(evolution_.getSCEV(each)); }))
    return false;
  holder = operands[0];
  asked = operands[1];
  return true;
}

// All arithmetic wraps at the width of `type`, so cutting to that width commutes with it.
Loads::Terms Loads::split(const SCEV* sum, Type* type) {
  const SCEV* zero = evolution_.getZero(type);
  const auto cut = [&](const SCEV* term) { return evolution_.getTruncateOrNoop(term, type); };
  if (isa<SCEVIntegralCastExpr>(sum) &&
      evolution_.getTypeSizeInBits(sum->operands()[0]->getType()) >= evolution_.getTypeSizeInBits(type))
    return split(sum->operands()[0], type);
  if (isa<SCEVAddExpr>(sum)) {
    Terms all{zero, zero};
    for (const SCEV* operand : sum->operands()) {
      const Terms terms = split(operand, type);
      all = {evolution_.getAddExpr(all.uniform, terms.uniform),
             evolution_.getAddExpr(all.divergent, terms.divergent)};
    }
    return all;
  }
  if (isa<SCEVMulExpr>(sum) &&
      count_if(sum->operands(), [&](const SCEV* each) { return !is_uniform(each); }) == 1) {
    const SCEV* factor = evolution_.getOne(type);
    Terms terms{zero, zero};
    for (const SCEV* operand : sum->operands()) {
      if (is_uniform(operand)) {
        factor = evolution_.getMulExpr(factor, cut(operand));
      } else {
        terms = split(operand, type);
      }
    }
    return {evolution_.getMulExpr(factor, terms.uniform), evolution_.getMulExpr(factor, terms.divergent)};
  }
  if (const auto* steps = dyn_cast<SCEVAddRecExpr>(sum); steps != nullptr && steps->isAffine()) {
    const SCEV* from_zero =
        evolution_.getAddRecExpr(zero, cut(steps->getOperand(1)), steps->getLoop(), SCEV::FlagAnyWrap);
    if (is_uniform(from_zero)) {
      const Terms start = split(steps->getStart(), type);
      return {evolution_.getAddExpr(start.uniform, from_zero), start.divergent};
    }
  }

  // The low half of a generic pointer to LDS is the offset there.
  const auto* pointer = isa<SCEVPtrToIntExpr>(sum) ? dyn_cast<SCEVUnknown>(sum->operands()[0]) : nullptr;
  auto* generic = pointer != nullptr ? dyn_cast<AddrSpaceCastOperator>(pointer->getValue()) : nullptr;
  if (generic != nullptr && generic->getSrcAddressSpace() == AMDGPUAS::LOCAL_ADDRESS &&
      type->isIntegerTy(32)) {
    const SCEV* offset = evolution_.getPtrToIntExpr(evolution_.getSCEV(generic->getPointerOperand()), type);
    if (expander_.isSafeToExpand(offset)) return split(offset, type);
  }
  if (is_uniform(sum)) return {cut(sum), zero};

  // ldmatrix itself asks another lane for its address.
  const auto* unknown = dyn_cast<SCEVUnknown>(sum);
  Value* holder = nullptr;
  Value* asked = nullptr;
  if (unknown != nullptr && is_whole_read(unknown->getValue(), holder, asked)) {
    const Terms terms = split(evolution_.getSCEV(asked), type);
    return {terms.uniform,
            evolution_.getSCEV(fetch(holder, terms.divergent, cast<Instruction>(unknown->getValue())))};
  }
  return {zero, cut(sum)};
}

Value* Loads::once(std::vector<const void*> key, Instruction* at, function_ref<Value*(IRBuilder<>&)> make) {
  std::vector<Value*>& earlier = made_[std::move(key)];
  for (Value* value : earlier) {
    if (wavefronts_.dominators().dominates(value, at)) return value;
  }
  IRBuilder<> builder(at);
  Value* value = make(builder);
  earlier.push_back(value);
  return value;
}

Value* Loads::fetch(Value* holder, const SCEV* value, Instruction* user) {
  const auto is_steady = [&](const Loop& loop) { return evolution_.isLoopInvariant(value, &loop); };
  Instruction* at = wavefronts_.outside_loops(user, is_steady);
  Value* own =
      once({value}, at, [&](IRBuilder<>&) { return expander_.expandCodeFor(value, value->getType(), at); });
  at = wavefronts_.outside_loops(
      user, [&](const Loop& loop) { return loop.isLoopInvariant(own) && loop.isLoopInvariant(holder); });
  return once({holder, own}, at, [&](IRBuilder<>& builder) { return Lanes::read(builder, holder, own); });
}

// Reading from a lane what that lane read from a third is one read, from the third. Takes such a term out of
// each source's, if all read the same value.
const SCEV* Loads::fetch_through(std::array<Terms, 4>& terms, Value* holder, Instruction* user) {
  const SCEV* none = evolution_.getZero(terms[0].divergent->getType());
  std::array<const SCEV*, 4> reads{};
  Sources holders{};
  Sources values{};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const SCEV*& sum = terms[i].divergent;
    for (const SCEV* term : isa<SCEVAddExpr>(sum) ? sum->operands() : ArrayRef(sum)) {
      const auto* unknown = dyn_cast<SCEVUnknown>(term);
      if (unknown != nullptr && is_whole_read(unknown->getValue(), holders[i], values[i])) reads[i] = term;
    }
  }
  if (is_contained(reads, nullptr) || !all_equal(values)) return none;

  Sources thirds{};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    thirds[i] = fetch(holder, evolution_.getSCEV(holders[i]), user);
    terms[i].divergent = evolution_.getMinusSCEV(terms[i].divergent, reads[i]);
  }
  Instruction* at = wavefronts_.outside_loops(user, [&](const Loop& loop) {
    return all_of(thirds, [&](Value* third) { return loop.isLoopInvariant(third); });
  });
  Value* third = once({thirds[0], thirds[1], thirds[2], thirds[3]}, at,
                      [&](IRBuilder<>& builder) { return lanes_.choose(builder, thirds); });
  return evolution_.getSCEV(fetch(third, evolution_.getUnknown(values[0]), user));
}

// What a lane adds to the uniform terms of the first source.
Value* Loads::own_offset(std::array<Terms, 4> terms, Value* holder, Value* in_row, Instruction* user) {
  const SCEV* common = fetch_through(terms, holder, user);
  std::array<const SCEV*, 4> offsets;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    offsets[i] = evolution_.getAddExpr(evolution_.getSCEV(fetch(holder, terms[i].divergent, user)),
                                       evolution_.getMinusSCEV(terms[i].uniform, terms[0].uniform));
  }
  Instruction* at = wavefronts_.outside_loops(user, [&](const Loop& loop) {
    return all_of(offsets, [&](const SCEV* offset) { return evolution_.isLoopInvariant(offset, &loop); });
  });
  Value* own = once({offsets[0], offsets[1], offsets[2], offsets[3], in_row}, at, [&](IRBuilder<>& builder) {
    Sources values;
    for (std::size_t i = 0; i < offsets.size(); ++i)
      values[i] = expander_.expandCodeFor(offsets[i], offsets[i]->getType(), at);
    Value* chosen = lanes_.choose(builder, values);
    return in_row != nullptr ? builder.CreateAdd(chosen, builder.CreateZExt(in_row, chosen->getType()))
                             : chosen;
  });
  return expander_.expandCodeFor(evolution_.getAddExpr(common, evolution_.getUnknown(own)), own->getType(),
                                 user);
}

std::optional<std::array<Loads::Index, 4>> Loads::take_indices(std::array<Address, 4>& addresses,
                                                               const Loop* loop) {
  if (loop == nullptr) return std::nullopt;
  std::array<Index, 4> indices;
  std::array<const SCEV*, 4> rest{};
  for (const auto [address, index, others] : zip(addresses, indices, rest)) {
    const SCEV* sum = address.offset;
    for (const SCEV* term : isa<SCEVAddExpr>(sum) ? sum->operands() : ArrayRef(sum)) {
      if (is_uniform(term) || evolution_.isLoopInvariant(term, loop)) continue;
      const ArrayRef<const SCEV*> factors = isa<SCEVMulExpr>(term) ? term->operands() : ArrayRef(term);
      const SCEV* scale = factors.size() == 1 ? evolution_.getOne(term->getType()) : factors[0];
      if (factors.size() > 2 || !isa<SCEVConstant>(scale) ||
          !isa<SCEVSignExtendExpr, SCEVZeroExtendExpr>(factors.back()))
        continue;
      index = {factors.back()->operands()[0], scale, isa<SCEVSignExtendExpr>(factors.back())};
      others = evolution_.getMinusSCEV(sum, term);
    }
    if (index.sum == nullptr || !index.sum->getType()->isIntegerTy(32) || index.scale != indices[0].scale)
      return std::nullopt;
  }
  // LLVM widens some as unsigned, and others as signed. zext(x) is sext(x - 2^31) + 2^31, and the reverse.
  for (const auto [address, index, others] : zip(addresses, indices, rest)) {
    address.offset = others;
    if (index.is_signed == indices[0].is_signed) continue;
    const APInt half = APInt::getSignedMinValue(32);
    const unsigned width = others->getType()->getIntegerBitWidth();
    const SCEV* shift = evolution_.getConstant(index.is_signed ? half.sext(width) : half.zext(width));
    address.offset = evolution_.getAddExpr(others, evolution_.getMulExpr(index.scale, shift));
    index = {evolution_.getAddExpr(index.sum, evolution_.getConstant(half)), index.scale, !index.is_signed};
  }
  return indices;
}

// In bytes.
Value* Loads::own_index(const std::array<Index, 4>& indices, Value* holder, Instruction* user) {
  Type* type = indices[0].sum->getType();
  std::array<Terms, 4> terms;
  transform(indices, terms.begin(), [&](const Index& each) { return split(each.sum, type); });
  Value* own = own_offset(terms, holder, nullptr, user);
  Value* shared = expander_.expandCodeFor(terms[0].uniform, type, user);
  IRBuilder<> builder(user);
  Value* widened = builder.CreateIntCast(builder.CreateAdd(own, shared), indices[0].scale->getType(),
                                         indices[0].is_signed);
  return builder.CreateMul(widened, cast<SCEVConstant>(indices[0].scale)->getValue());
}

bool Loads::has_steady_addresses(const Sources& sources) {
  const Loop* loop = wavefronts_.loops().getLoopFor(last_of(sources)->getParent());
  if (loop == nullptr) return true;
  const auto is_steady = [&](const SCEV* sum) {
    return evolution_.isLoopInvariant(split(sum, sum->getType()).divergent, loop);
  };
  std::array<Address, 4> addresses;
  transform(sources, addresses.begin(), [&](Value* source) { return address_of(source); });
  const auto indices = take_indices(addresses, loop);
  if (indices && !all_of(*indices, [&](const Index& index) { return is_steady(index.sum); })) return false;
  return all_of(addresses, [&](const Address& address) {
    return (address.base == nullptr || wavefronts_.is_uniform(address.base) ||
            loop->isLoopInvariant(address.base)) &&
           is_steady(address.offset);
  });
}

Twin Loads::pointers(std::array<Address, 4> addresses, Order order, bool is_row, Instruction* at) {
  const auto indices = take_indices(addresses, wavefronts_.loops().getLoopFor(at->getParent()));
  Value* base = addresses[0].base;
  if (base != nullptr && (!wavefronts_.is_uniform(base) ||
                          any_of(addresses, [&](const Address& each) { return each.base != base; })))
    base = nullptr;

  Type* type = addresses[0].offset->getType();
  std::array<Terms, 4> terms;
  transform(addresses, terms.begin(), [&](const Address& each) {
    if (each.base == base) return split(each.offset, type);
    return split(evolution_.getAddExpr(evolution_.getPtrToIntExpr(evolution_.getUnknown(each.base), type),
                                       each.offset),
                 type);
  });

  // The constant comes last, where it becomes the instruction's own offset.
  const SCEV* uniform = terms[0].uniform;
  const SCEV* constant = evolution_.getConstant(constant_term(uniform));
  Value* shared_offset = expander_.expandCodeFor(evolution_.getMinusSCEV(uniform, constant), type, at);
  // LLVM would give each address that holds `round % 3` a counter of its own. Empty assembly hides it.
  if (type->isIntegerTy(32) && SCEVExprContains(uniform, IsaPred<SCEVUDivExpr>)) {
    shared_offset =
        once({shared_offset}, at, [&](IRBuilder<>& builder) { return hidden_word(builder, shared_offset); });
  }
  const bool is_second = is_row && order == Order::wide_second;
  const APInt immediate = cast<SCEVConstant>(constant)->getAPInt() + (is_second ? 4 : 0);

  Twin twin;
  for (int warp = 0; warp < 2; ++warp) {
    Value* holder = lanes_.holder(is_second ? Order::wide_first : order, warp);
    Value* own = own_offset(terms, holder, is_row ? lanes_.offset_in_row(order) : nullptr, at);
    IRBuilder<> builder(at);
    Value* pointer = base != nullptr ? builder.CreatePtrAdd(builder.CreatePtrAdd(base, own), shared_offset)
                                     : builder.CreateIntToPtr(builder.CreateAdd(own, shared_offset),
                                                              builder.getPtrTy(addresses[0].space));
    if (indices) pointer = builder.CreatePtrAdd(pointer, own_index(*indices, holder, at));
    twin[warp] = builder.CreatePtrAdd(pointer, builder.getInt(immediate));
  }
  return twin;
}

Twin Loads::merge(const Sources& sources, Order order) {
  Instruction* at = last_of(sources);
  const bool is_row = seam_of(at) == Seam::row_word;
  std::array<Address, 4> addresses;
  Align alignment(is_row && order == Order::wide_first ? 8 : 4);
  for (const auto [source, address] : zip(sources, addresses)) {
    address = address_of(source);
    const auto [access, index] = words_.whole_of(source);
    if (!is_row)
      alignment = std::min(alignment, commonAlignment(cast<LoadInst>(access)->getAlign(), 4 * index));
  }
  Twin twin = pointers(addresses, order, is_row, at);
  IRBuilder<> builder(at);
  for (Value*& word : twin)
    word = to_word(builder, builder.CreateAlignedLoad(sources[0]->getType(), word, alignment));
  return twin;
}

std::optional<Twin> Loads::twin_of_pointers(Value* first, Value* second, Instruction* at) {
  const Address upper = address_of(first, 0);
  const Address lower = address_of(second, 0);
  if (upper.space != lower.space) return std::nullopt;
  return pointers({upper, lower, upper, lower}, Order::natural, false, at);
}

}  // namespace kw::optimizer
