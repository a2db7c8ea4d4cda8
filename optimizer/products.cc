#include "products.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "mirror.h"
#include "seams.h"
#include "tidy.h"
#include "twins.h"

namespace kw::optimizer {

using namespace llvm;

namespace {

// The words of one MFMA's sums: four, or two of two f16. Those of a missing partner are null.
using SumWords = SmallVector<Value*, 4>;

// Moves between those words and the vector that MFMA works on. f16 sums stay f32 from one MFMA to the next.
class Accumulators {
 public:
  SumWords words_of(IRBuilder<>& builder, Value* vector, unsigned count) {
    SumWords words;
    for (int i = 0; i < static_cast<int>(count); ++i) {
      Value* part = count == 4
                        ? builder.CreateExtractElement(vector, i)
                        : builder.CreateFPTrunc(builder.CreateShuffleVector(vector, {2 * i, 2 * i + 1}),
                                                halves(builder));
      words.push_back(to_word(builder, part));
      places_[words.back()] = {vector, i, count};
    }
    return words;
  }

  Value* vector_of(const SumWords& words, Type* type, Instruction* user) {
    const auto each_word = [&](auto test) {
      return all_of(enumerate(words),
                    [&](auto word) { return word.value() == nullptr || test(word.value(), word.index()); });
    };
    Value* source = places_[words[0]].vector;
    if (source != nullptr && source->getType() == type && each_word([&](Value* word, std::size_t index) {
          return places_[word] == Place{source, static_cast<int>(index), static_cast<unsigned>(words.size())};
        }))
      return source;
    auto* first = dyn_cast<PHINode>(words[0]);
    if (first != nullptr && each_word([&](Value* word, std::size_t) {
          return isa<PHINode>(word) && cast<PHINode>(word)->getParent() == first->getParent();
        }))
      return phi_of(words, type);

    IRBuilder<> builder(user);
    Value* vector = Constant::getNullValue(type);
    for (const auto [index, word] : enumerate(words)) {
      if (word == nullptr) continue;
      if (words.size() == 4) {
        vector =
            builder.CreateInsertElement(vector, builder.CreateBitCast(word, type->getScalarType()), index);
        continue;
      }
      for (std::size_t half = 0; half < 2; ++half) {
        Value* narrow = builder.CreateExtractElement(builder.CreateBitCast(word, halves(builder)), half);
        vector = builder.CreateInsertElement(vector, builder.CreateFPExt(narrow, type->getScalarType()),
                                             2 * index + half);
      }
    }
    return vector;
  }

  // Whoever else uses the words of a phi now takes them from its vector.
  void finish() {
    for (const auto& [words, phi] : phis_in_order_) {
      IRBuilder<> builder(&*phi->getParent()->getFirstInsertionPt());
      for (const auto [old, now] : zip(words, words_of(builder, phi, words.size()))) {
        if (old != nullptr) old->replaceAllUsesWith(now);
      }
    }
  }

 private:
  struct Place {
    Value* vector = nullptr;
    int index = 0;
    unsigned count = 0;
    bool operator==(const Place&) const = default;
  };

  static Type* halves(IRBuilder<>& builder) { return FixedVectorType::get(builder.getHalfTy(), 2); }

  Value* phi_of(const SumWords& words, Type* type) {
    PHINode*& phi = phis_[{words, type}];
    if (phi != nullptr) return phi;
    auto* first = cast<PHINode>(words[0]);
    phi = PHINode::Create(type, first->getNumIncomingValues(), "sums", first->getIterator());
    phis_in_order_.emplace_back(words, phi);
    for (BasicBlock* from : first->blocks()) {
      SumWords incoming = words;
      for (Value*& word : incoming)
        word = word != nullptr ? cast<PHINode>(word)->getIncomingValueForBlock(from) : nullptr;
      const bool is_repeated = phi->getBasicBlockIndex(from) >= 0;
      phi->addIncoming(is_repeated ? phi->getIncomingValueForBlock(from)
                                   : vector_of(incoming, type, from->getTerminator()),
                       from);
    }
    return phi;
  }

  std::map<Value*, Place> places_;
  std::map<std::pair<SumWords, Type*>, PHINode*> phis_;
  std::vector<std::pair<SumWords, PHINode*>> phis_in_order_;
};

// Two products that share their A, or one alone, and the MFMA of each warp.
struct Pair {
  std::array<CallInst*, 2> products;
  std::array<CallInst*, 2> mfma{};
  std::array<SumWords, 2> sums{};

  // The one that comes first in the code.
  [[nodiscard]] CallInst* earlier() const { return products[products[1]->comesBefore(products[0]) ? 1 : 0]; }
  [[nodiscard]] unsigned size() const { return products[0] == products[1] ? 1 : 2; }
  // Of each product.
  [[nodiscard]] unsigned sum_words() const {
    return cast<FixedVectorType>(products[0]->getType())->getNumElements();
  }
};

struct Step {
  WeakTrackingVH mfma;  // Null once it is gone.
  Function* twice;
};

// Where the target has an MFMA of twice the depth, two that follow each other on the same sums become one.
std::vector<CallInst*> join_steps(const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    auto* first = cast_if_present<CallInst>(static_cast<Value*>(step.mfma));
    if (first == nullptr || step.twice == nullptr || !first->hasOneUse()) continue;
    auto* second = dyn_cast<CallInst>(first->user_back());
    if (second == nullptr || second->getCalledOperand() != first->getCalledOperand() ||
        first->getCalledOperand() == step.twice || second->getParent() != first->getParent())
      continue;
    IRBuilder<> builder(second);
    CallInst* both = builder.CreateCall(
        step.twice, {first->getArgOperand(0), first->getArgOperand(1), second->getArgOperand(0),
                     second->getArgOperand(1), first->getArgOperand(2)});
    both->setCallingConv(step.twice->getCallingConv());
    second->replaceAllUsesWith(both);
    second->eraseFromParent();
    first->eraseFromParent();
  }
  std::vector<CallInst*> calls;
  for (const Step& step : steps) {
    if (step.mfma != nullptr) calls.push_back(cast<CallInst>(step.mfma));
  }
  return calls;
}

class Products {
 public:
  Products(Function& function, const Wavefronts& wavefronts, ScalarEvolution& evolution)
      : twins_(function, wavefronts, evolution) {}

  // A vector would keep each of its words alive in NVIDIA's layout for the sake of any other.
  void split_phis(BasicBlock& block) {
    for (PHINode* phi : to_vector(make_pointer_range(block.phis()))) {
      if (phi->getType()->isVectorTy() && phi->getType()->getScalarSizeInBits() == 32 &&
          !is_word(phi->getType()))
        twins_.words().origin(phi, 0);
    }
  }

  // LLVM may have turned the mask of one row round, and not that of the other.
  static void put_constants_first(BasicBlock& block) {
    for (Instruction& instruction : block) {
      auto* select = dyn_cast<SelectInst>(&instruction);
      if (select == nullptr || !isa<ConstantFP>(select->getFalseValue())) continue;
      select->setCondition(IRBuilder<>(select).CreateNot(select->getCondition()));
      select->swapValues();
    }
  }

  void pair_up(BasicBlock& block) {
    append_range(stores_, calls_of(block, Seam::store_rows));
    // Pairing moves what depends on a product further down, so the next one is always looked for afresh.
    for (Instruction* at = &block.front(); at != nullptr; at = at->getNextNode()) {
      if (seam_of(at) != Seam::product || paired_.contains(at)) continue;
      auto* first = cast<CallInst>(at);
      at = new FreezeInst(first->getArgOperand(kIsWhole), "", first->getIterator());  // Keeps the place.
      Pair& pair = pairs_.emplace_back(Pair{{first, first}});
      for (Instruction* second = first->getNextNode(); second != nullptr; second = second->getNextNode()) {
        if (seam_of(second) != Seam::product || paired_.contains(second)) continue;
        if (!share_a(first, cast<CallInst>(second)) || !bring_together(first, second)) continue;
        pair.products[1] = cast<CallInst>(second);
        break;
      }
      // A loop that zigzags meets the same two B in either order. One order is one twin.
      const auto b_of = [&](int which) { return word(pair.products[which], kB, 0); };
      if (pair.size() == 2 && orders_.contains({b_of(1), b_of(0)}))
        std::swap(pair.products[0], pair.products[1]);
      orders_.insert({b_of(0), b_of(1)});
      paired_[pair.products[0]] = pair.products[1];
      paired_[pair.products[1]] = pair.products[0];
    }
  }

  std::vector<CallInst*> finish() {
    for (Pair& pair : pairs_) add_mfma(pair);
    for (Pair& pair : pairs_) set_operands(pair);
    llvm::erase_if(stores_, [&](CallInst* rows) { return !twins_.store(rows); });
    twins_.follow_sums();
    std::vector<Step> steps;
    for (const Pair& pair : pairs_) {
      for (const auto [mfma, sums] : zip(pair.mfma, pair.sums)) {
        mfma->setArgOperand(2, accumulators_.vector_of(sums, mfma->getType(), mfma));
        steps.push_back({mfma, dyn_cast<Function>(pair.products[0]->getArgOperand(kMfmaTwice))});
      }
    }
    accumulators_.finish();
    for (CallInst* rows : stores_) rows->eraseFromParent();
    twins_.finish();
    return join_steps(steps);
  }

 private:
  Value* word(CallInst* product, ProductOperand operand, unsigned index) {
    return twins_.words().origin(product->getArgOperand(operand), index);
  }

  bool share_a(CallInst* first, CallInst* second) {
    return first->getCalledOperand() == second->getCalledOperand() &&
           all_of(seq(4U), [&](unsigned i) { return word(first, kA, i) == word(second, kA, i); });
  }

  // Moves `first` down to `second`, and what depends on it past both. Whatever has an effect stays in its
  // order.
  bool bring_together(Instruction* first, Instruction* second) const {
    SetVector<Value*> dependents;
    dependents.insert(first);
    const auto uses_any = [&](const Instruction* user) {
      return user != nullptr &&
             any_of(user->operands(), [&](Value* operand) { return dependents.contains(operand); });
    };
    bool moves_store = false;
    for (Instruction* at = first->getNextNode();; at = at->getNextNode()) {
      const bool depends = uses_any(at) || uses_any(paired_.lookup(at));
      const bool has_effect = at->mayHaveSideEffects() || at->mayReadFromMemory();
      if (depends ? at == second || (has_effect && !isa<StoreInst>(at)) : has_effect && moves_store)
        return false;
      if (at == second) break;
      moves_store |= depends && has_effect;
      if (depends) dependents.insert(at);
    }
    for (Value* dependent : reverse(drop_begin(dependents))) cast<Instruction>(dependent)->moveAfter(second);
    first->moveBefore(second->getIterator());
    return true;
  }

  // The operands come later, once the sums of all products are known.
  void add_mfma(Pair& pair) {
    IRBuilder<> builder(pair.earlier());
    auto* mfma = cast<Function>(pair.products[0]->getArgOperand(kMfma)->stripPointerCasts());
    SmallVector<Value*> unset;
    for (const Argument& parameter : mfma->args()) unset.push_back(PoisonValue::get(parameter.getType()));
    std::array<SumWords, 2> results;
    for (int warp = 0; warp < 2; ++warp) {
      pair.mfma[warp] = builder.CreateCall(mfma, unset);
      pair.mfma[warp]->setCallingConv(mfma->getCallingConv());
      results[warp] = accumulators_.words_of(builder, pair.mfma[warp], pair.sum_words());
    }
    if (is_mirrored(*pair.products[0])) results[1] = results[0];
    const unsigned in_row = pair.sum_words() / 2;
    for (unsigned which = 0; which < pair.size(); ++which) {
      CallInst* product = pair.products[which];
      const auto is_repeated = [&](ProductOperand operand, unsigned index, unsigned distance) {
        return word(product, operand, index) == word(product, operand, index + distance);
      };
      SumWords words(pair.sum_words());
      for (unsigned i = 0; i < in_row; ++i) {
        const bool are_equal =
            is_repeated(kA, 0, 1) && is_repeated(kA, 2, 1) && is_repeated(kSums, i, in_row);
        const Twin twin = {results[0][which * in_row + i], results[1][which * in_row + i]};
        const std::array<Value*, 2> rows = twins_.add_sums(builder, twin, are_equal);
        words[i] = rows[0];
        words[in_row + i] = rows[1];
      }
      Words::replace(product, words, builder);
    }
  }

  static bool is_read_by_rows(Value* word) {
    const auto* phi = dyn_cast<PHINode>(word);
    return seam_of(word) == Seam::row_word ||
           (phi != nullptr &&
            any_of(phi->incoming_values(), [](Value* each) { return seam_of(each) == Seam::row_word; }));
  }

  void set_operands(Pair& pair) {
    const auto [first, second] = pair.products;
    Instruction* user = pair.mfma[0];
    const Sources a = {word(first, kA, 0), word(first, kA, 1), word(first, kA, 2), word(first, kA, 3)};
    const Sources b = {word(first, kB, 0), word(second, kB, 0), word(first, kB, 1), word(second, kB, 1)};
    // The MFMA of a shallow shape ignores its second word. That word's zeros may be hidden behind a phi.
    const bool has_two_words =
        PatternMatch::match(first->getArgOperand(kDepth), PatternMatch::m_SpecificInt(2));
    const bool is_wide = has_two_words && (is_read_by_rows(a[0]) || is_read_by_rows(b[0])) &&
                         twins_.is_free({a, Order::wide_first}, user) &&
                         twins_.is_free({b, Order::wide_first}, user);
    for (const auto& [operand, sources] : {std::pair(0, b), std::pair(1, a)}) {
      const Twin low =
          twins_.get(is_wide ? Tile{sources, Order::wide_first} : Tile::of(sources[0], sources[1]), user);
      const Twin high =
          twins_.get(is_wide ? Tile{sources, Order::wide_second} : Tile::of(sources[2], sources[3]), user);
      for (int warp = 0; warp < 2; ++warp) {
        IRBuilder<> builder(pair.mfma[warp]);
        Value* both = builder.CreateInsertElement(pair.mfma[warp]->getArgOperand(operand), low[warp],
                                                  builder.getInt32(0));
        pair.mfma[warp]->setArgOperand(operand, builder.CreateInsertElement(both, high[warp], 1));
      }
    }

    const unsigned in_row = pair.sum_words() / 2;
    pair.sums.fill(SumWords(pair.sum_words()));
    for (unsigned i = 0; i < pair.size() * in_row; ++i) {
      CallInst* product = pair.products[i / in_row];
      const Twin twin = twins_.get(
          Tile::of(word(product, kSums, i % in_row), word(product, kSums, i % in_row + in_row)), user);
      for (int warp = 0; warp < 2; ++warp) pair.sums[warp][i] = twin[warp];
    }
  }

  Twins twins_;
  Accumulators accumulators_;
  std::vector<Pair> pairs_;
  std::vector<CallInst*> stores_;
  DenseMap<Instruction*, Instruction*> paired_;
  std::set<std::pair<Value*, Value*>> orders_;
};

}  // namespace

std::vector<CallInst*> lower_products(Function& function, const Wavefronts& wavefronts,
                                      ScalarEvolution& evolution) {
  remove_exit_phis(function, wavefronts);
  Products products(function, wavefronts, evolution);
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    if (!wavefronts.is_whole(block)) continue;
    products.split_phis(*block);
    Products::put_constants_first(*block);
    products.pair_up(*block);
  }
  return products.finish();
}

}  // namespace kw::optimizer
