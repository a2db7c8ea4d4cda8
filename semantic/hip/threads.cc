#include "hip/threads.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>

#include <algorithm>
#include <bit>

#include "hip/terms.h"

namespace kw::semantic::hip {
namespace {

using namespace llvm;

constexpr int kMostPasses = 8;
constexpr unsigned kWarpZeros = 5;

// What each turn of the loop adds to the phi, if that is all that happens to it.
const Value* step_of(const PHINode& phi, const Flow& flow) {
  const BasicBlock* const latch = flow.loops.getLoopFor(phi.getParent())->getLoopLatch();
  const auto* const next =
      latch == nullptr ? nullptr : dyn_cast<BinaryOperator>(phi.getIncomingValueForBlock(latch));
  return next != nullptr && next->getOpcode() == Instruction::Add && next->getOperand(0) == &phi
             ? next->getOperand(1)
             : nullptr;
}

bool is_invariant(const Loop& loop, const Value* value, int depth = 0) {
  constexpr int kDeepest = 6;
  return loop.isLoopInvariant(value) ||
         (depth < kDeepest && isa<GetElementPtrInst, CastInst, BinaryOperator>(value) &&
          all_of(
              cast<User>(value)->operand_values(),
              [&](const Value* part) { return is_invariant(loop, part, depth + 1); }));
}

}  // namespace

Flow::Flow(Function& function) : dominators(function), loops(dominators) {
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    index_[block] = static_cast<unsigned>(order_.size());
    order_.push_back(block);
  }
}

bool Flow::leads(const BasicBlock* from, const BasicBlock* to) const {
  const auto [sources, is_new] = leading_to_.try_emplace(to, order_.size());
  for (SmallVector<const BasicBlock*> pending(is_new ? 1 : 0, to); !pending.empty();) {
    const BasicBlock* const block = pending.pop_back_val();
    if (sources->second[index_.lookup(block)]) continue;
    sources->second[index_.lookup(block)] = true;
    // The body of a loop leads to what follows the loop.
    const bool is_left_loop = loops.isLoopHeader(block) && !loops.getLoopFor(block)->contains(to);
    for (const BasicBlock* earlier : predecessors(block)) {
      if (is_live(earlier) && (is_left_loop || !is_back_edge(earlier, block))) pending.push_back(earlier);
    }
  }
  return sources->second[index_.lookup(from)];
}

bool Flow::precedes(const Instruction* first, const Instruction* second) const {
  return first->getParent() == second->getParent() ? first->comesBefore(second)
                                                   : leads(first->getParent(), second->getParent());
}

const Value* condition_of(const BasicBlock& block) {
  const Instruction* const end = block.getTerminator();
  return end->getNumSuccessors() > 1 ? end->getOperand(0) : nullptr;
}

std::vector<const BasicBlock*> deciders_of(const BasicBlock& join, const Flow& flow) {
  const BasicBlock* const top = flow.dominators.getNode(&join)->getIDom()->getBlock();
  std::vector<const BasicBlock*> deciders;
  SmallPtrSet<const BasicBlock*, 16> seen{&join};
  for (SmallVector<const BasicBlock*> pending(predecessors(&join)); !pending.empty();) {
    const BasicBlock* const block = pending.pop_back_val();
    if (!flow.is_live(block) || !seen.insert(block).second) continue;
    if (condition_of(*block) != nullptr) deciders.push_back(block);
    if (block != top) pending.append(pred_begin(block), pred_end(block));
  }
  return deciders;
}

Threads::Threads(const Flow& flow, const Block& block, std::span<const Instruction* const> sites)
    : flow_(flow), block_(block), count_(block.shape[0] * block.shape[1] * block.shape[2]) {
  select_slice(sites);
  for (int pass = 0; pass < kMostPasses; ++pass) {
    run_pass();
    if (!refine_recurrences()) break;
  }
  for (const BasicBlock* fork : flow.order()) {
    const Value* const condition = condition_of(*fork);
    if (slice_.contains(fork) && condition != nullptr && !(*this)[condition].is_uniform())
      forks_.push_back(fork);
  }
}

void Threads::select_slice(std::span<const Instruction* const> sites) {
  SmallVector<const Value*> pending;
  for (const Instruction* site : sites) {
    pending.push_back(site->getParent());
    pending.append(site->value_op_begin(), site->value_op_end());
  }
  while (!pending.empty()) {
    const Value* const value = pending.pop_back_val();
    if (value == nullptr || !isa<Instruction, BasicBlock>(value) || !slice_.insert(value).second) continue;
    if (const auto* const block = dyn_cast<BasicBlock>(value)) {
      pending.push_back(condition_of(*block));
      pending.append(pred_begin(block), pred_end(block));
    } else {
      pending.append(cast<User>(value)->value_op_begin(), cast<User>(value)->value_op_end());
    }
  }
}

void Threads::run_pass() {
  for (const BasicBlock* block : flow_.order()) {
    if (!slice_.contains(block)) continue;
    ThreadSet arrivals = block->isEntryBlock() ? ~ThreadSet() >> (kMostThreads - count_) : ThreadSet();
    for (const BasicBlock* earlier : predecessors(block)) {
      if (flow_.is_live(earlier) && !flow_.is_back_edge(earlier, block)) arrivals |= taking(earlier, block);
    }
    reaching_[block] = arrivals;
    for (const Instruction& instruction : *block) {
      if (slice_.contains(&instruction)) columns_[&instruction] = evaluate(instruction);
    }
  }
}

// Threads are first taken to keep a loop's phi equal. Those that a turn of the loop parts stay apart.
bool Threads::refine_recurrences() {
  bool has_changed = false;
  for (auto& [phi, recurrence] : recurrences_) {
    const Value* const step = step_of(*phi, flow_);
    const Recurrence before = recurrence;
    for (const Use& next : phi->incoming_values()) {
      if (!flow_.is_back_edge(phi->getIncomingBlock(next), phi->getParent())) continue;
      const Column& values = (*this)[step != nullptr ? step : next.get()];
      for (const Term& term : values.terms)
        recurrence.zeros = std::min(recurrence.zeros, step != nullptr ? zeros_of(term) : 0);
      if (values.is_uniform()) continue;
      recurrence.classes.resize(count_);
      DenseMap<std::uint64_t, unsigned> firsts;
      for (unsigned t = 0; t < count_; ++t)
        recurrence.classes[t] =
            firsts.try_emplace(mix(recurrence.classes[t], values[t]) >> 1, t).first->second;
    }
    has_changed |= before.classes != recurrence.classes || before.zeros != recurrence.zeros;
  }
  return has_changed;
}

const Column& Threads::operator[](const Value* value) const {
  const auto [column, is_new] = columns_.try_emplace(value);
  if (!is_new) return column->second;
  const auto* const number = dyn_cast<ConstantInt>(value);
  Term& term = column->second.terms[0];
  if (number != nullptr && number->getType()->isIntegerTy() && number->getBitWidth() <= 64) {
    term = known(number->getSExtValue());
  } else if (isa<ConstantExpr>(value) && value->getType()->isPointerTy()) {
    const DataLayout& layout = flow_.order().front()->getDataLayout();
    APInt offset(layout.getIndexTypeSizeInBits(value->getType()), 0);
    term = unknown(identity(value->stripAndAccumulateConstantOffsets(layout, offset, true)));
    term.offset = offset.getSExtValue();
  } else if (isa<Argument>(value) && block_.arguments_differ) {
    column->second.terms.resize(count_);
    for (unsigned t = 0; t < count_; ++t) column->second.terms[t] = unknown(mix(identity(value), t));
  } else {
    term = unknown(identity(value));
  }
  return column->second;
}

ThreadSet Threads::reaching(const BasicBlock* block) const {
  const auto found = reaching_.find(block);
  return found != reaching_.end() ? found->second : ThreadSet();
}

ThreadSet Threads::taking(const BasicBlock* from, const BasicBlock* to) const {
  ThreadSet threads = reaching(from);
  const Value* const condition = condition_of(*from);
  if (condition == nullptr) return threads;
  const auto goes_elsewhere = [&](const Term& term) {
    if (!term.is_known()) return false;
    const auto* const choice = dyn_cast<SwitchInst>(from->getTerminator());
    if (choice == nullptr) return from->getTerminator()->getSuccessor(term.offset != 0 ? 0 : 1) != to;
    for (const auto& option : choice->cases()) {
      if (option.getCaseValue()->getSExtValue() == term.offset) return option.getCaseSuccessor() != to;
    }
    return choice->getDefaultDest() != to;
  };
  const Column& values = (*this)[condition];
  if (values.is_uniform()) return goes_elsewhere(values[0]) ? ThreadSet() : threads;
  for (unsigned t = 0; t < count_; ++t) threads[t] = threads[t] && !goes_elsewhere(values[t]);
  return threads;
}

template <typename Compute>
Column Threads::for_each_thread(bool is_uniform, Compute compute) const {
  Column column{std::vector<Term>(is_uniform ? 1 : count_)};
  for (unsigned t = 0; t < column.terms.size(); ++t) column.terms[t] = compute(t);
  if (std::ranges::adjacent_find(column.terms, std::not_equal_to()) == column.terms.end())
    return {{column.terms[0]}};
  return column;
}

Column Threads::evaluate(const Instruction& instruction) {
  if (const auto* const phi = dyn_cast<PHINode>(&instruction))
    return flow_.loops.isLoopHeader(phi->getParent()) ? evaluate_loop_phi(*phi) : evaluate_join(*phi);
  if (const auto* const address = dyn_cast<GetElementPtrInst>(&instruction))
    return evaluate_address(*address);

  // Threads in lock step that read one address see one value, unless the memory is each thread's own.
  const auto* const load = dyn_cast<LoadInst>(&instruction);
  bool is_private = isa<AtomicRMWInst, AtomicCmpXchgInst, AllocaInst>(instruction);
  if (const auto* const call = dyn_cast<CallBase>(&instruction)) {
    if (std::optional<Column> index = evaluate_index(*call)) return std::move(*index);
    const std::string_view callee = callee_of(*call);
    if (callee.starts_with("llvm.amdgcn.") && call->isConvergent()) return evaluate_exchange(*call);
    is_private = call->isInlineAsm() ||
                 (!call->onlyReadsMemory() && !is_barrier(*call) && !callee.starts_with("llvm."));
  }
  if (is_private)
    return for_each_thread(false, [&](unsigned t) { return unknown(mix(identity(&instruction), t)); });

  SmallVector<const Column*> operands;
  for (const Value* operand : instruction.operand_values()) operands.push_back(&(*this)[operand]);
  SmallVector<Term> terms;
  Term result;
  return for_each_thread(
      all_of(operands, [](const Column* column) { return column->is_uniform(); }), [&](unsigned t) {
        if (t > 0 && all_of(operands, [&](const Column* column) { return (*column)[t] == (*column)[t - 1]; }))
          return result;
        terms.clear();
        for (const Column* column : operands) terms.push_back((*column)[t]);
        if (is_barrier(instruction) || (load != nullptr && !load->isSimple()))
          return result = unknown(load != nullptr ? mix(identity(load), terms[0]) : identity(&instruction));
        return result = apply(instruction, terms);
      });
}

Column Threads::evaluate_loop_phi(const PHINode& phi) {
  const Recurrence& recurrence = recurrences_[&phi];
  const BasicBlock* const entry = flow_.loops.getLoopFor(phi.getParent())->getLoopPredecessor();
  const Column& first =
      (*this)[entry != nullptr ? phi.getIncomingValueForBlock(entry) : phi.getIncomingValue(0)];
  const bool only_steps = step_of(phi, flow_) != nullptr;
  return for_each_thread(first.is_uniform() && recurrence.classes.empty(), [&](unsigned t) {
    const std::uint64_t hash = mix(identity(&phi), recurrence.classes.empty() ? 0 : recurrence.classes[t]);
    if (!only_steps) return unknown(mix(hash, first[t]));
    return Term{mix(hash, first[t].unknown), first[t].offset,
                std::min({first[t].zeros, recurrence.zeros, 63U})};
  });
}

Column Threads::evaluate_join(const PHINode& phi) const {
  SmallVector<const Column*> inputs;
  for (const BasicBlock* decider : deciders_of(*phi.getParent(), flow_))
    inputs.push_back(&(*this)[condition_of(*decider)]);
  const auto is_uniform = [](const Column* column) { return column->is_uniform(); };
  const bool is_decided_alike = all_of(inputs, is_uniform);
  erase_if(inputs, is_uniform);
  bool ends_loop = false;  // Threads may leave it in different turns.
  SmallVector<std::pair<ThreadSet, const Column*>> ways;
  for (const BasicBlock* earlier : phi.blocks()) {
    const Loop* const loop = flow_.loops.getLoopFor(earlier);
    ends_loop |= loop != nullptr && !loop->contains(&phi) &&
                 !is_invariant(*loop, phi.getIncomingValueForBlock(earlier));
    ways.emplace_back(taking(earlier, phi.getParent()), &(*this)[phi.getIncomingValueForBlock(earlier)]);
  }
  const ThreadSet present = reaching(phi.getParent());
  const bool all_agree = is_decided_alike && all_of(ways, [&](const auto& way) {
                           return is_uniform(way.second) && (way.first == present || way.first.none());
                         });
  return for_each_thread(all_agree, [&](unsigned t) {
    SmallVector<Term, 4> values;
    for (const auto& [takers, column] : ways) {
      if (all_agree ? takers.any() : takers[t]) values.push_back((*column)[t]);
    }
    if (!values.empty() && all_equal(values) && (!ends_loop || is_decided_alike || values[0].is_known()))
      return values[0];
    std::uint64_t hash = identity(&phi);
    for (const Term& value : values) hash = mix(hash, value);
    for (const Column* input : inputs) hash = mix(hash, (*input)[t]);
    return unknown(hash);
  });
}

std::optional<Column> Threads::evaluate_index(const CallBase& call) const {
  const std::string_view callee = callee_of(call);
  const bool is_index = callee == "__ockl_get_local_id" || callee.starts_with("llvm.amdgcn.workitem.id.");
  if (is_index || callee == "__ockl_get_local_size") {
    const auto axis = static_cast<std::size_t>(call.arg_empty() ? callee.back() - 'x'
                                                                : (*this)[call.getOperand(0)][0].offset) %
                      3;
    const Shape& shape = block_.shape;
    const unsigned stride = axis == 0 ? 1 : axis == 1 ? shape[0] : shape[0] * shape[1];
    if (is_index) return for_each_thread(false, [&](unsigned t) { return known(t / stride % shape[axis]); });
    return Column{{block_.is_assumed && shape[axis] > 1 ? unknown(mix(1, axis), axis == 0 ? kWarpZeros : 0)
                                                        : known(shape[axis])}};
  }
  if (callee == "llvm.amdgcn.wavefrontsize") return Column{{known(block_.lanes)}};
  if (callee == "__ockl_lane_u32")
    return for_each_thread(false, [&](unsigned t) { return known(t % block_.lanes); });
  if (!callee.starts_with("llvm.amdgcn.mbcnt.")) return std::nullopt;
  const Column& mask = (*this)[call.getOperand(0)];
  const Column& start = (*this)[call.getOperand(1)];
  return for_each_thread(false, [&](unsigned t) {
    if (!mask[t].is_known()) return unknown(mix(identity(&call), t));
    const std::uint64_t below =
        ((std::uint64_t{1} << t % block_.lanes) - 1) >> (callee.ends_with("hi") ? kWarp : 0);
    return sum(
        start[t],
        known(std::popcount(static_cast<std::uint32_t>(below & static_cast<std::uint64_t>(mask[t].offset)))));
  });
}

// An instruction that reads other lanes. The support headers keep each warp's reads inside it.
Column Threads::evaluate_exchange(const CallBase& call) const {
  const std::string_view callee = callee_of(call);
  const bool is_permute = callee == "llvm.amdgcn.ds.bpermute";
  const bool is_read = callee.starts_with("llvm.amdgcn.readlane");
  const bool is_scalar = is_read || callee.starts_with("llvm.amdgcn.ballot") ||
                         callee.starts_with("llvm.amdgcn.readfirstlane") ||
                         callee.starts_with("llvm.amdgcn.icmp") || callee.starts_with("llvm.amdgcn.fcmp");
  SmallVector<const Column*> operands;
  for (const Value* operand : call.args()) operands.push_back(&(*this)[operand]);
  return for_each_thread(false, [&](unsigned t) {
    if (is_permute || is_read) {
      const Term& lane = (*operands[is_permute ? 0 : 1])[t];
      const auto source =
          t - t % block_.lanes + static_cast<unsigned>(lane.offset / (is_permute ? 4 : 1)) % block_.lanes;
      if (lane.is_known() && source < count_) return (*operands[is_permute ? 1 : 0])[source];
      if (is_permute) return unknown(mix(mix(identity(&call), t / block_.lanes), lane));
    }
    // Below 0x8000, a swizzle's pattern is three masks for the lane's number.
    if (const std::int64_t masks = callee == "llvm.amdgcn.ds.swizzle" ? (*operands[1])[t].offset : -1;
        masks >= 0 && masks < 0x8000) {
      const unsigned source =
          t - t % kWarp + static_cast<unsigned>(((t & masks) | masks >> 5) ^ masks >> 10) % kWarp;
      if (source < count_) return (*operands[0])[source];
    }
    if (is_scalar) return unknown(mix(identity(&call), t / block_.lanes));
    const unsigned first = t - t % kWarp;
    const bool is_warp_uniform = all_of(operands, [&](const Column* column) {
      return (*column)[t] == (*column)[first] &&
             (*column)[first] == (*column)[std::min(first + kWarp, count_) - 1];
    });
    return unknown(mix(identity(&call), is_warp_uniform ? first : t));
  });
}

Column Threads::evaluate_address(const GetElementPtrInst& address) const {
  const unsigned bits = address.getDataLayout().getIndexTypeSizeInBits(address.getType());
  SmallMapVector<Value*, APInt, 4> indexes;
  APInt offset(bits, 0);
  const bool is_linear = address.collectOffset(address.getDataLayout(), bits, indexes, offset);
  const Column& base = (*this)[address.getPointerOperand()];
  SmallVector<std::pair<const Column*, Term>> parts;
  for (const auto& [index, scale] : indexes) parts.emplace_back(&(*this)[index], known(scale.getSExtValue()));
  const bool is_uniform =
      base.is_uniform() && all_of(parts, [](const auto& part) { return part.first->is_uniform(); });
  return for_each_thread(is_linear && is_uniform, [&](unsigned t) {
    if (!is_linear) return unknown(mix(identity(&address), t));
    Term total = sum(base[t], known(offset.getSExtValue()));
    for (const auto& [index, scale] : parts) total = sum(total, product((*index)[t], scale));
    return total;
  });
}

}  // namespace kw::semantic::hip
