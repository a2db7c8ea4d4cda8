#include "twins.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include "seams.h"
#include "tidy.h"

namespace kw::optimizer {

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

// Whether its result depends on its operands alone, and not on which lane runs it.
bool is_arithmetic(const Instruction& instruction) {
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    const Intrinsic::ID id = call->getIntrinsicID();
    return isTriviallyVectorizable(id) ||
           is_contained({Intrinsic::amdgcn_perm, Intrinsic::amdgcn_exp2, Intrinsic::amdgcn_log,
                         Intrinsic::amdgcn_rcp, Intrinsic::amdgcn_rsq, Intrinsic::amdgcn_cvt_pkrtz},
                        id);
  }
  return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, FreezeInst, InsertElementInst,
             ExtractElementInst, ShuffleVectorInst>(instruction);
}

// The control word, if it is a shuffle among the four lanes that share a row.
std::optional<unsigned> quad_perm_of(Value* value) {
  std::uint64_t control = 0;
  const bool is_dpp =
      match(value, m_Intrinsic<Intrinsic::amdgcn_update_dpp>(m_Value(), m_Value(), m_ConstantInt(control),
                                                             m_SpecificInt(15), m_SpecificInt(15)));
  return is_dpp && control < 0x100 ? std::optional(control) : std::nullopt;
}

unsigned operands_in(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr ? call->arg_size() : instruction.getNumOperands();
}

bool share_constant(const Sources& sources, unsigned operand) {
  const auto of = [&](Value* source) { return cast<Instruction>(source)->getOperand(operand); };
  return isa<Constant>(of(sources[0])) && all_equal(map_range(sources, of));
}

bool are_alike(const Sources& sources) {
  auto* first = cast<Instruction>(sources[0]);
  for (Value* source : sources) {
    auto* other = cast<Instruction>(source);
    if (!first->isSameOperationAs(other)) return false;
    const auto* call = dyn_cast<CallInst>(other);
    if (call != nullptr && call->getCalledOperand() != cast<CallInst>(first)->getCalledOperand())
      return false;
  }
  return all_of(seq(operands_in(*first)), [&](unsigned i) {
    const bool is_immediate =
        isa<CallInst>(first) && cast<CallInst>(first)->paramHasAttr(i, Attribute::ImmArg);
    return share_constant(sources, i) || (is_word(first->getOperand(i)->getType()) && !is_immediate);
  });
}

bool has_two_pairs(const Tile& tile) {
  return tile.sources[0] != tile.sources[2] || tile.sources[1] != tile.sources[3];
}

void collect_uses(Value* value, SmallVectorImpl<Use*>& uses) {
  for (Use& use : value->uses()) {
    if (isa<BitCastInst>(use.getUser())) {
      collect_uses(use.getUser(), uses);
    } else if (is_word(use.getUser()->getType())) {
      uses.push_back(&use);
    }
  }
}

}  // namespace

Twins::Twins(Function& function, const Wavefronts& wavefronts, ScalarEvolution& evolution)
    : function_(function),
      wavefronts_(wavefronts),
      lanes_(function),
      loads_(wavefronts, lanes_, words_, evolution) {
  // Until its place is settled, a conversion to NVIDIA's layout is one call.
  Type* word = Type::getInt32Ty(function.getContext());
  leave_ = Function::Create(FunctionType::get(StructType::get(word, word), {word, word}, false),
                            Function::ExternalLinkage, "kernwright.leave", function.getParent());
  leave_->setDoesNotAccessMemory();
  leave_->setDoesNotThrow();
  leave_->setWillReturn();
}

std::array<Value*, 2> Twins::leave(IRBuilder<>& builder, const Twin& twin) {
  Value* both = builder.CreateCall(leave_, twin);
  return {builder.CreateExtractValue(both, 0), builder.CreateExtractValue(both, 1)};
}

std::array<Value*, 2> Twins::add_sums(IRBuilder<>& builder, const Twin& twin, bool are_equal) {
  std::array<Value*, 2> sums = leave(builder, twin);
  if (are_equal) sums[1] = sums[0];
  const Tile tile = Tile::of(sums[0], sums[1]);
  sums_.insert(tile);
  made_[tile] = {twin, nullptr};
  mark_as_from_sums(tile);
  return sums;
}

// Null if none is an instruction.
Instruction* Twins::last_of(const Sources& sources) const {
  Instruction* last = nullptr;
  for (Value* source : sources) {
    auto* instruction = dyn_cast<Instruction>(source);
    if (instruction != nullptr && (last == nullptr || wavefronts_.dominators().dominates(last, instruction)))
      last = instruction;
  }
  return last;
}

// Whether so few steps of arithmetic lead to it, in the block of `user`.
bool Twins::is_short(Value* value, const Instruction* user, int& steps_left) {
  auto* step = dyn_cast<Instruction>(value);
  if (step == nullptr || step->getParent() != user->getParent() || wavefronts_.is_uniform(step) ||
      !is_arithmetic(*step) || words_.whole_of(step).first != step)
    return true;
  --steps_left;
  return steps_left >= 0 && all_of(seq(operands_in(*step)), [&](unsigned i) {
           return is_word(step->getOperand(i)->getType()) &&
                  is_short(words_.origin(step->getOperand(i)), user, steps_left);
         });
}

Twins::Kind Twins::kind_of(const Tile& tile) {
  const Kind kind = shared_kind_of(tile);
  if (kind != Kind::opaque || all_equal(tile.sources)) return kind;
  Instruction* last = last_of(tile.sources);
  int steps_left = 12;
  const auto can_be_repeated = [&](Value* each) {
    return (each == last || wavefronts_.dominators().dominates(each, last)) &&
           is_short(each, last, steps_left);
  };
  const bool can_choose = last != nullptr && !isa<PHINode>(last) && wavefronts_.is_whole(last->getParent()) &&
                          all_of(tile.sources, can_be_repeated);
  return can_choose ? Kind::choice : Kind::opaque;
}

// What all its sources are.
Twins::Kind Twins::shared_kind_of(const Tile& tile) {
  const Sources& sources = tile.sources;
  if (sums_.contains(tile)) return Kind::sums;
  if (all_of(sources, [&](Value* each) { return wavefronts_.is_uniform(each); })) return Kind::uniform;
  if (loads_.can_merge(sources)) return Kind::load;
  auto* first = dyn_cast<Instruction>(sources[0]);
  const auto is_beside_first = [&](Value* each) {
    return isa<Instruction>(each) && cast<Instruction>(each)->getParent() == first->getParent();
  };
  if (first == nullptr || !wavefronts_.is_whole(first->getParent()) || !all_of(sources, is_beside_first))
    return Kind::opaque;
  if (all_of(sources, IsaPred<PHINode>)) {
    // Where lanes come from different blocks, each chooses for itself.
    const auto is_whole = [&](BasicBlock* from) { return wavefronts_.is_whole(from); };
    return all_of(predecessors(first->getParent()), is_whole) ? Kind::phi : Kind::opaque;
  }
  if (!are_alike(sources)) return Kind::opaque;
  if (quad_perm_of(first) && tile.order == Order::natural) return Kind::shuffle;
  return is_arithmetic(*first) ? Kind::arithmetic : Kind::opaque;
}

// For a phi, in the order of its first source's blocks.
std::vector<Tile> Twins::inputs_of(const Tile& tile, Kind kind) {
  std::vector<Tile> inputs;
  const auto add = [&](auto input_of) {
    Tile input = tile;
    for (Value*& source : input.sources) source = words_.origin(input_of(cast<Instruction>(source)));
    inputs.push_back(input);
  };
  if (kind == Kind::phi) {
    for (BasicBlock* from : cast<PHINode>(tile.sources[0])->blocks())
      add([&](Instruction* phi) { return cast<PHINode>(phi)->getIncomingValueForBlock(from); });
  } else if (kind == Kind::shuffle) {
    add([](Instruction* shuffle) { return shuffle->getOperand(1); });
  } else if (kind == Kind::choice) {
    const auto [a, b, c, d] = tile.sources;
    inputs = has_two_pairs(tile) ? std::vector<Tile>{{{a, b, a, b}, tile.order}, {{c, d, c, d}, tile.order}}
                                 : std::vector<Tile>{{{a, a, a, a}, tile.order}, {{b, b, b, b}, tile.order}};
  } else if (kind == Kind::arithmetic) {
    for (const unsigned i : seq(operands_in(*cast<Instruction>(tile.sources[0])))) {
      if (!share_constant(tile.sources, i)) add([&](Instruction* each) { return each->getOperand(i); });
    }
  }
  return inputs;
}

Instruction* Twins::outside_loops(const Tile& tile, Instruction* user) const {
  return wavefronts_.outside_loops(user, [&](const Loop& loop) {
    return all_of(tile.sources, [&](Value* source) { return loop.isLoopInvariant(source); });
  });
}

// Phis make cycles, so everything is taken to need none until an opaque input proves otherwise.
bool Twins::needs_no_conversion(const Tile& root) {
  std::map<Tile, std::vector<Tile>> users;
  std::vector<Tile> failed;
  for (std::vector<Tile> open{root}; !open.empty();) {
    const Tile tile = open.back();
    open.pop_back();
    const auto [entry, is_new] = needs_no_conversion_.try_emplace(tile, true);
    if (!entry->second) failed.push_back(tile);
    if (!is_new) continue;
    const Kind kind = kind_of(tile);
    if (kind == Kind::opaque) failed.push_back(tile);
    for (const Tile& input : inputs_of(tile, kind)) {
      Instruction* user = last_of(tile.sources);
      if (outside_loops(input, user) != user) continue;
      users[input].push_back(tile);
      open.push_back(input);
    }
  }
  while (!failed.empty()) {
    const Tile tile = failed.back();
    failed.pop_back();
    needs_no_conversion_[tile] = false;
    append_range(failed, std::exchange(users[tile], {}));
  }
  return needs_no_conversion_[root];
}

bool Twins::is_free(const Tile& tile, Instruction* user) {
  return outside_loops(tile, user) != user || needs_no_conversion(tile);
}

// Whether sums pass through it on their way from one product to the next, as in `output *= scale`.
bool Twins::carries_sums(const Tile& tile, std::set<Tile>& seen) {
  if (!seen.insert(tile).second) return false;
  const Kind kind = kind_of(tile);
  if (kind == Kind::arithmetic && !all_of(tile.sources, [](Value* each) { return each->hasOneUser(); }))
    return false;
  return kind == Kind::sums ||
         (kind != Kind::shuffle && kind != Kind::choice &&
          any_of(inputs_of(tile, kind), [&](const Tile& input) { return carries_sums(input, seen); }));
}

Twin Twins::get(const Tile& tile, Instruction* user) {
  if (const auto known = made_.find(tile); known != made_.end()) return known->second.twin;
  const Kind kind = kind_of(tile);
  std::set<Tile> seen;
  if (kind == Kind::uniform || !(needs_no_conversion(tile) || carries_sums(tile, seen)))
    return convert(tile, user);
  const Made made = rebuild(tile, kind);
  made_[tile] = made;
  return made.twin;
}

Twin Twins::convert(const Tile& tile, Instruction* user) {
  for (const Twin& twin : converted_[tile]) {
    if (all_of(twin, [&](Value* word) { return wavefronts_.dominators().dominates(word, user); }))
      return twin;
  }
  IRBuilder<> builder(outside_loops(tile, user));
  std::map<Value*, Value*> word_of;
  Sources words = tile.sources;
  for (Value*& word : words) {
    if (!word_of.contains(word)) word_of[word] = to_word(builder, word);
    word = word_of[word];
  }
  if (kind_of(tile) != Kind::uniform)
    return converted_[tile].emplace_back(lanes_.to_mfma(builder, words, tile.order));
  Value* chosen = lanes_.choose(builder, words);
  return converted_[tile].emplace_back(Twin{chosen, chosen});
}

bool Twins::store(CallInst* rows) {
  const auto tile_at = [&](unsigned operand) {
    return Tile::of(words_.origin(rows->getArgOperand(operand)),
                    words_.origin(rows->getArgOperand(operand + 1)));
  };
  if (!isa<ConstantInt>(rows->getArgOperand(kHasSecond))) return false;
  SmallVector<Tile, 2> tiles{tile_at(kFirstWord)};
  if (match(rows->getArgOperand(kHasSecond), m_One())) tiles.push_back(tile_at(kSecondWord));
  if (!all_of(tiles, [&](const Tile& tile) { return made_.contains(tile) || needs_no_conversion(tile); }))
    return false;
  const auto pointers =
      loads_.twin_of_pointers(rows->getArgOperand(kAddress), rows->getArgOperand(kAddress + 1), rows);
  if (!pointers) return false;
  for (int warp = 0; warp < 2; ++warp) {
    IRBuilder<> builder(rows);
    Value* words = PoisonValue::get(FixedVectorType::get(builder.getInt32Ty(), tiles.size()));
    for (const auto [index, tile] : enumerate(tiles))
      words = builder.CreateInsertElement(words, get(tile, rows)[warp], index);
    builder.CreateAlignedStore(words, (*pointers)[warp], Align(4));
  }
  return true;
}

Twin Twins::get_input(const Tile& input, const Tile& of, Instruction* user) {
  const Twin twin = get(input, user);
  if (!made_.contains(input)) return twin;
  users_[input].push_back(of);
  if (from_sums_.contains(input)) mark_as_from_sums(of);
  return twin;
}

Twins::Made Twins::rebuild(const Tile& tile, Kind kind) {
  if (kind == Kind::choice) {
    Instruction* after = last_of(tile.sources)->getNextNode();
    const std::vector<Tile> inputs = inputs_of(tile, kind);
    const Twin one = get(inputs[0], after);
    const Twin other = get(inputs[1], after);
    IRBuilder<> builder(after);
    const auto choose = [&](int warp) {
      return lanes_.choose(builder, has_two_pairs(tile)
                                        ? Sources{one[warp], one[warp], other[warp], other[warp]}
                                        : Sources{one[warp], other[warp], one[warp], other[warp]});
    };
    return {{choose(0), choose(1)}, nullptr};
  }
  auto* first = cast<Instruction>(tile.sources[0]);
  if (kind == Kind::load) {
    const bool is_direct = seam_of(first) == Seam::row_word || loads_.has_steady_addresses(tile.sources);
    return {is_direct ? loads_.merge(tile.sources, tile.order)
                      : convert(tile, last_of(tile.sources)->getNextNode()),
            nullptr};
  }
  if (kind == Kind::phi) {
    IRBuilder<> builder(first);
    open_phis_.push_back(tile);
    const auto make_phi = [&] {
      PHINode* phi = builder.CreatePHI(builder.getInt32Ty(), first->getNumOperands());
      for (BasicBlock* from : cast<PHINode>(first)->blocks())
        phi->addIncoming(PoisonValue::get(phi->getType()), from);
      return phi;
    };
    return {{make_phi(), make_phi()}, nullptr};
  }

  Instruction* last = last_of(tile.sources);
  std::vector<Twin> inputs;
  for (const Tile& input : inputs_of(tile, kind)) inputs.push_back(get_input(input, tile, last));
  IRBuilder<> builder(last);
  Twin twin;
  for (int warp = 0; warp < 2; ++warp) {
    if (kind == Kind::shuffle) {
      twin[warp] = lanes_.permute_quarters(builder, inputs[0][warp], *quad_perm_of(first));
      continue;
    }
    Instruction* copy = first->clone();
    copy->dropUBImplyingAttrsAndMetadata();
    for (Value* source : tile.sources) copy->andIRFlags(source);
    auto input = inputs.begin();
    for (const unsigned i : seq(operands_in(*first))) {
      if (!share_constant(tile.sources, i))
        copy->setOperand(i, from_word(builder, (*input++)[warp], first->getOperand(i)->getType()));
    }
    twin[warp] = to_word(builder, builder.Insert(copy));
  }
  return {twin, last};
}

void Twins::complete_phis() {
  for (; !open_phis_.empty(); open_phis_.pop_front()) {
    const Tile tile = open_phis_.front();
    const std::vector<Tile> inputs = inputs_of(tile, Kind::phi);
    for (const auto [from, input] : zip(cast<PHINode>(tile.sources[0])->blocks(), inputs)) {
      const Twin incoming = get_input(input, tile, from->getTerminator());
      for (const auto [phi, word] : zip(made_[tile].twin, incoming))
        cast<PHINode>(phi)->setIncomingValueForBlock(from, word);
    }
  }
}

void Twins::mark_as_from_sums(const Tile& tile) {
  if (!from_sums_.insert(tile).second) return;
  from_sums_in_order_.push_back(tile);
  for (const Tile& user : std::vector(users_[tile])) mark_as_from_sums(user);
}

// Where both sources go through the same operation, and that takes no conversion, it gets a twin too.
void Twins::draw_in_users(const Tile& tile) {
  SmallVector<Use*> firsts;
  SmallVector<Use*> seconds;
  collect_uses(tile.sources[0], firsts);
  collect_uses(tile.sources[1], seconds);
  std::vector<Tile> candidates;
  for (const Use* first : firsts) {
    for (const Use* second : seconds) {
      const bool is_same_place =
          first->getOperandNo() == second->getOperandNo() || isa<PHINode>(first->getUser());
      if (is_same_place && first != second)
        candidates.push_back(Tile::of(first->getUser(), second->getUser()));
    }
  }
  std::set<Value*> taken;
  for (const Tile& user : candidates) {
    if (taken.contains(user.sources[0]) || taken.contains(user.sources[1]) || !needs_no_conversion(user))
      continue;
    taken.insert(user.sources.begin(), user.sources.end());
    if (kind_of(user) != Kind::uniform) get(user, nullptr);
  }
}

void Twins::follow_sums() {
  complete_phis();
  for (std::size_t i = 0; i < from_sums_in_order_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    draw_in_users(Tile(from_sums_in_order_[i]));
    complete_phis();
  }
  for (const Tile& tile : from_sums_in_order_) {
    if (sums_.contains(tile) || tile.order != Order::natural) continue;
    const Made& made = made_[tile];
    BasicBlock* block = cast<Instruction>(tile.sources[0])->getParent();
    IRBuilder<> builder(made.ready != nullptr ? made.ready : &*block->getFirstInsertionPt());
    const std::array<Value*, 2> words = leave(builder, made.twin);
    for (int i = 0; i < 2; ++i) {
      Value* value = from_word(builder, words[i], tile.sources[i]->getType());
      tile.sources[i]->replaceUsesWithIf(
          value, [&](Use& use) { return wavefronts_.dominators().dominates(value, use); });
    }
  }
}

void Twins::finish() {
  loads_.finish();
  remove_dead_code(function_);
  sink_out_of_loops(*leave_, function_, wavefronts_);
  const Lanes lanes(function_);  // What was unused of the first is gone.
  for (User* user : make_early_inc_range(leave_->users())) {
    auto* call = cast<CallInst>(user);
    IRBuilder<> builder(call);
    const std::array<Value*, 2> words =
        lanes.to_nvidia(builder, {call->getArgOperand(0), call->getArgOperand(1)});
    for (User* part : make_early_inc_range(call->users())) {
      part->replaceAllUsesWith(words[cast<ExtractValueInst>(part)->getIndices()[0]]);
      cast<Instruction>(part)->eraseFromParent();
    }
    call->eraseFromParent();
  }
  leave_->eraseFromParent();
}

}  // namespace kw::optimizer
