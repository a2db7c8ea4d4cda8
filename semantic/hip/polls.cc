// A loop whose end depends on an atomic or a volatile read is taken to wait, unless it has one of the ways to
// get on alone:
//
//   while ((i = atomicAdd(next, 1)) < n) ...                 it takes work from a counter
//   do was = old; while ((old = atomicCAS(p, was, f(was))) != was);   it fails only when another succeeds
//   while (atomicCAS(keys + slot, 0, key)) slot = next(slot);         it looks at another word in each turn
//   for (i = 0; i < n && !*stop; ++i) ...                    it works for a number of turns
#include "hip/polls.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>

namespace kw::semantic::hip {
namespace {

using namespace llvm;
using namespace llvm::PatternMatch;

constexpr int kDeepest = 12;

bool is_zero(const Value* value) { return isa<Constant>(value) && cast<Constant>(value)->isNullValue(); }

bool is_private(const Value* address) { return isa<AllocaInst>(getUnderlyingObject(address)); }

bool is_header_phi(const Loop& loop, const Value* value) {
  return isa<PHINode>(value) && cast<PHINode>(value)->getParent() == loop.getHeader();
}

// An update that leaves another value each time.
bool counts(const Instruction& access) {
  const auto* const update = dyn_cast<AtomicRMWInst>(&access);
  return update != nullptr && writes(access) &&
         is_contained({AtomicRMWInst::Add, AtomicRMWInst::Sub, AtomicRMWInst::Xor, AtomicRMWInst::FAdd,
                       AtomicRMWInst::FSub, AtomicRMWInst::UIncWrap, AtomicRMWInst::UDecWrap},
                      update->getOperation());
}

// What the value is computed from in one turn, back to the phis that the last turn left.
SmallVector<const Instruction*> inputs_in_turn(const Loop& loop, const Value* value) {
  SmallVector<const Instruction*> inputs;
  for (SmallVector<const Value*> pending{value}; !pending.empty();) {
    const auto* const input = dyn_cast<Instruction>(pending.pop_back_val());
    if (input == nullptr || !loop.contains(input) || is_contained(inputs, input)) continue;
    inputs.push_back(input);
    if (!is_header_phi(loop, input)) pending.append(input->value_op_begin(), input->value_op_end());
  }
  return inputs;
}

bool may_be_zero(const Value* step) {
  return isa<ZExtInst, SExtInst>(step)
             ? cast<User>(step)->getOperand(0)->getType()->isIntegerTy(1)
             : isa<SelectInst, PHINode>(step) && any_of(cast<User>(step)->operand_values(), is_zero);
}

// Whether `next` may be the phi's own value, as after `j += ready[j] != 0`.
bool may_stay(const Loop& loop, const Value* phi, const Value* next, int depth = 0) {
  const auto* const step = dyn_cast<Instruction>(next);
  if (step == phi) return true;
  if (step == nullptr || !loop.contains(step) || is_header_phi(loop, step) || depth > kDeepest / 2)
    return false;
  const auto stays = [&](const Value* value) { return may_stay(loop, phi, value, depth + 1); };
  if (isa<PHINode, SelectInst, FreezeInst>(step)) return any_of(step->operand_values(), stays);
  return is_contained({Instruction::Add, Instruction::Sub}, step->getOpcode()) &&
         stays(step->getOperand(0)) && may_be_zero(step->getOperand(1));
}

bool may_stay(const Loop& loop, const PHINode& phi) {
  return any_of(phi.incoming_values(), [&](const Value* next) { return may_stay(loop, &phi, next); });
}

bool moves_on(const Loop& loop, const Instruction& poll) {
  int phis = 0;  // Of the two ends of a binary search, either may stay.
  for (const Instruction* input : inputs_in_turn(loop, address_of(poll))) {
    if (counts(*input) || (writes(poll) && is_shared_access(*input))) return true;
    if (is_header_phi(loop, input) && (++phis > 1 || !may_stay(loop, *cast<PHINode>(input)))) return true;
  }
  return false;
}

// A lock may count too, but is then only compared with a constant. So is a read by adding nothing.
bool takes_work(const Instruction& poll) {
  const auto is_test = [](const User* user) { return match(user, m_ICmp(m_Value(), m_Constant())); };
  const auto is_equality = [&](const User* user) {
    return is_test(user) && cast<ICmpInst>(user)->isEquality();
  };
  return counts(poll) && !all_of(poll.users(), is_test) && none_of(poll.users(), is_equality);
}

// Whether the value is always what memory last held, with no bit changed.
bool is_as_read(const Loop& loop, const Value* value) {
  SmallPtrSet<const Value*, 8> seen;
  bool is_read_again = false;
  for (SmallVector<const Value*> pending{value}; !pending.empty();) {
    const Value* const next = pending.pop_back_val();
    const auto* const copy = dyn_cast<Instruction>(next);
    if (copy == nullptr || !loop.contains(copy) || !seen.insert(copy).second) continue;
    if (address_of(*copy) != nullptr) {
      is_read_again = true;
    } else if (isa<PHINode, SelectInst, CastInst, FreezeInst, ExtractValueInst>(copy)) {
      append_range(pending, drop_begin(copy->operand_values(), isa<SelectInst>(copy) ? 1 : 0));
    } else {
      return false;
    }
  }
  return is_read_again;
}

bool retries(const Loop& loop, const Instruction& poll, const Flow& flow) {
  if (const auto* const update = dyn_cast<AtomicRMWInst>(&poll)) {
    const bool is_bound =
        is_contained({AtomicRMWInst::Max, AtomicRMWInst::Min, AtomicRMWInst::UMax, AtomicRMWInst::UMin},
                     update->getOperation());
    return is_bound && !loop.isLoopInvariant(update->getValOperand());
  }
  if (!isa<AtomicCmpXchgInst>(poll) || !is_as_read(loop, poll.getOperand(1))) return false;
  return loop.getLoopLatch() == nullptr || flow.dominators.dominates(poll.getParent(), loop.getLoopLatch()) ||
         isa<PHINode>(poll.getOperand(1));
}

bool is_counter(const Loop& loop, const Instruction& instruction) {
  if (!is_header_phi(loop, &instruction) || loop.getLoopLatch() == nullptr) return false;
  const auto& phi = cast<PHINode>(instruction);
  const Value* next = phi.getIncomingValueForBlock(loop.getLoopLatch());
  if (isa<FreezeInst>(next)) next = cast<User>(next)->getOperand(0);
  return isa<BinaryOperator, GetElementPtrInst>(next) && !phi.getType()->isIntegerTy(1) &&
         is_contained(cast<User>(next)->operand_values(), &phi) && !may_stay(loop, phi);
}

// A loop that does some work in each turn, and also looks at a flag, is not waiting.
bool is_idle(const Spin& spin) {
  constexpr std::size_t kLongest = 32;
  std::size_t length = 0;
  bool works = false;
  for (const BasicBlock* block : spin.loop->blocks()) {
    for (const Instruction& step : *block) {
      if (callee_of(step) == "llvm.amdgcn.s.sleep") return true;
      works |= ++length > kLongest || (address_of(step) != nullptr && !is_contained(spin.polls, &step));
    }
  }
  return !works;
}

// What the loop stores in the local array that `load` reads.
void add_stored_values(const Loop& loop, const LoadInst& load, SmallVector<const Value*>& values) {
  const Value* const array = getUnderlyingObject(load.getPointerOperand());
  for (const BasicBlock* block : loop.blocks()) {
    for (const Instruction& step : *block) {
      if (isa<StoreInst>(step) && getUnderlyingObject(address_of(step)) == array)
        values.push_back(step.getOperand(0));
    }
  }
}

// AMD's own libraries were written for wavefronts.
bool is_amds(const Instruction& poll) {
  return any_of(stack_of(poll), [](const Place& place) {
    return place.file.starts_with('/') && StringRef(place.file).contains("/rocprim/");
  });
}

std::optional<Spin> spin_of(const Loop& loop, const Flow& flow) {
  Spin spin{&loop};
  SmallVector<const Value*> pending;
  bool has_shared_access = false;
  for (const BasicBlock* block : loop.blocks()) {
    if (any_of(*block, is_barrier)) return std::nullopt;
    has_shared_access = has_shared_access || any_of(*block, is_shared_access);
    if (loop.isLoopExiting(block)) pending.push_back(condition_of(*block));
  }
  SmallPtrSet<const Value*, 16> seen;
  while (has_shared_access && !pending.empty()) {
    const auto* const input = dyn_cast_or_null<Instruction>(pending.pop_back_val());
    if (input == nullptr || !seen.insert(input).second) continue;
    if (!loop.contains(input)) {
      if (counts(*input)) spin.ticket = input;
      if (isa<CastInst, BinaryOperator, FreezeInst>(input)) append_range(pending, input->operand_values());
      continue;
    }
    if (is_shared_access(*input)) {
      if (takes_work(*input) || retries(loop, *input, flow) || moves_on(loop, *input)) return std::nullopt;
      spin.polls.push_back(input);
      continue;
    }
    spin.gives_up |= is_counter(loop, *input);
    append_range(pending, input->operand_values());
    if (isa<LoadInst>(input) && is_private(address_of(*input)))
      add_stored_values(loop, *cast<LoadInst>(input), pending);
    spin.remembers |= isa<PHINode, SelectInst>(input);
    if (!isa<PHINode>(input) || is_header_phi(loop, input)) continue;
    for (const BasicBlock* decider : deciders_of(*input->getParent(), flow))
      pending.push_back(condition_of(*decider));
  }
  if (spin.polls.empty() || (spin.gives_up && !is_idle(spin)) || is_amds(*spin.polls.front()))
    return std::nullopt;
  return spin;
}

}  // namespace

const Value* address_of(const Instruction& access) {
  return isa<AtomicRMWInst, AtomicCmpXchgInst>(access) ? access.getOperand(0)
                                                       : getLoadStorePointerOperand(&access);
}

bool writes(const Instruction& access) {
  const auto* const update = dyn_cast<AtomicRMWInst>(&access);
  if (update == nullptr) {
    return isa<StoreInst>(access) ||
           (isa<AtomicCmpXchgInst>(access) && access.getOperand(1) != access.getOperand(2));
  }
  const auto operation = update->getOperation();
  if (is_contained({AtomicRMWInst::And, AtomicRMWInst::UMin}, operation))
    return !match(update->getValOperand(), m_AllOnes());
  return !is_zero(update->getValOperand()) ||
         !is_contained({AtomicRMWInst::Add, AtomicRMWInst::Sub, AtomicRMWInst::FAdd, AtomicRMWInst::Or,
                        AtomicRMWInst::Xor, AtomicRMWInst::UMax, AtomicRMWInst::Max},
                       operation);
}

bool is_shared_access(const Instruction& access) {
  return address_of(access) != nullptr && (access.isAtomic() || access.isVolatile()) &&
         !is_private(address_of(access));
}

std::vector<Spin> spins_of(const Flow& flow) {
  std::vector<Spin> spins;
  for (const Loop* loop : flow.loops.getLoopsInPreorder()) {
    if (const std::optional<Spin> spin = spin_of(*loop, flow)) spins.push_back(*spin);
  }
  return spins;
}

}  // namespace kw::semantic::hip
