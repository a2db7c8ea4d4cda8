#include "words.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/PatternMatch.h>

namespace kw::optimizer {

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

unsigned bits_in(const Type* type) { return type->getPrimitiveSizeInBits().getFixedValue(); }
unsigned bits_in(const Value* value) { return bits_in(value->getType()); }
bool is_words(const Value* value) { return bits_in(value) > 32 && bits_in(value) % 32 == 0; }
bool has_word_elements(const Value* vector) { return vector->getType()->getScalarSizeInBits() == 32; }

Value* extract_word(IRBuilder<>& builder, Value* wide, unsigned index) {
  Type* words = FixedVectorType::get(builder.getInt32Ty(), bits_in(wide) / 32);
  return builder.CreateExtractElement(builder.CreateBitCast(wide, words), index);
}

// The wider value and the index, if this only takes one word out of it.
std::optional<std::pair<Value*, unsigned>> as_part(Value* value) {
  Value* wide = nullptr;
  std::uint64_t at = 0;
  ArrayRef<int> mask;
  if (bits_in(value) != 32) return std::nullopt;
  if (match(value, m_ExtractElt(m_Value(wide), m_ConstantInt(at)))) {
    at *= 32;
  } else if (match(value, m_Shuffle(m_Value(wide), m_Value(), m_Mask(mask)))) {
    if (mask[0] < 0 || !equal(mask, seq<int>(mask[0], mask[0] + static_cast<int>(mask.size()))))
      return std::nullopt;
    at = std::uint64_t{wide->getType()->getScalarSizeInBits()} * mask[0];
  } else if (!value->getType()->isIntegerTy() ||
             !match(value, m_Trunc(m_CombineOr(m_LShr(m_Value(wide), m_ConstantInt(at)), m_Value(wide))))) {
    return std::nullopt;
  }
  if (!is_words(wide) || at % 32 != 0 || at >= bits_in(wide)) return std::nullopt;
  return std::pair(wide, at / 32);
}

}  // namespace

bool is_word(const Type* type) { return bits_in(type) > 0 && bits_in(type) <= 32; }

Value* to_word(IRBuilder<>& builder, Value* value) {
  return builder.CreateZExt(builder.CreateBitCast(value, builder.getIntNTy(bits_in(value))),
                            builder.getInt32Ty());
}

Value* from_word(IRBuilder<>& builder, Value* word, Type* type) {
  return builder.CreateBitCast(builder.CreateTrunc(word, builder.getIntNTy(bits_in(type))), type);
}

Value* hidden_word(IRBuilder<>& builder, Value* word) {
  Type* type = word->getType();
  CallInst* hidden =
      builder.CreateCall(InlineAsm::get(FunctionType::get(type, {type}, false), "", "=v,0", false), word);
  hidden->setDoesNotAccessMemory();
  hidden->setDoesNotThrow();
  hidden->addFnAttr(Attribute::WillReturn);
  return hidden;
}

Value* Words::origin(Value* value) {
  // An unset register must not spoil its neighbours.
  if (isa<UndefValue>(value)) return Constant::getNullValue(value->getType());
  if (auto* cast = dyn_cast<BitCastInst>(value)) return origin(cast->getOperand(0));
  const auto part = as_part(value);
  return part ? origin(part->first, part->second) : value;
}

Value* Words::origin(Value* wide, unsigned index) {
  if (const auto known = parts_.find({wide, index}); known != parts_.end()) return known->second;
  if (auto* cast = dyn_cast<BitCastInst>(wide)) return origin(cast->getOperand(0), index);
  Value* vector = nullptr;
  Value* element = nullptr;
  std::uint64_t at = 0;
  if (match(wide, m_InsertElt(m_Value(vector), m_Value(element), m_ConstantInt(at))) &&
      has_word_elements(wide))
    return at == index ? origin(element) : origin(vector, index);
  if (auto* shuffle = dyn_cast<ShuffleVectorInst>(wide); shuffle != nullptr && has_word_elements(wide) &&
                                                         is_words(shuffle->getOperand(0)) &&
                                                         shuffle->getMaskValue(index) >= 0) {
    const unsigned count = bits_in(shuffle->getOperand(0)) / 32;
    const auto source = static_cast<unsigned>(shuffle->getMaskValue(index));
    return origin(shuffle->getOperand(source / count), source % count);
  }
  if (auto* phi = dyn_cast<PHINode>(wide)) {
    split(phi);
    return parts_[{wide, index}];
  }

  IRBuilder<> builder(wide->getContext());
  if (isa<UndefValue>(wide)) return builder.getInt32(0);
  if (auto* instruction = dyn_cast<Instruction>(wide)) builder.SetInsertPoint(instruction->getNextNode());
  if (auto* argument = dyn_cast<Argument>(wide)) builder.SetInsertPointPastAllocas(argument->getParent());
  if (auto* constant = dyn_cast<Constant>(wide); constant != nullptr && has_word_elements(wide))
    return origin(constant->getAggregateElement(index));
  Value* word = extract_word(builder, wide, index);
  if (isa<Instruction>(word)) wholes_[word] = {wide, index};
  return parts_[{wide, index}] = word;
}

std::pair<Value*, unsigned> Words::whole_of(Value* origin) const {
  const auto found = wholes_.find(origin);
  return found != wholes_.end() ? found->second : std::pair(origin, 0U);
}

void Words::replace(Instruction* wide, ArrayRef<Value*> words, IRBuilder<>& builder) {
  for (User* user : wide->users()) {
    if (const auto part = as_part(user); part && part->first == wide)
      user->replaceAllUsesWith(builder.CreateBitCast(words[part->second], user->getType()));
  }
  Value* vector = PoisonValue::get(FixedVectorType::get(builder.getInt32Ty(), words.size()));
  for (const auto [index, word] : enumerate(words)) vector = builder.CreateInsertElement(vector, word, index);
  wide->replaceAllUsesWith(builder.CreateBitCast(vector, wide->getType()));
}

void Words::split(PHINode* phi) {
  IRBuilder<> builder(phi);
  SmallVector<Value*> words;
  for (unsigned index = 0; index < bits_in(phi) / 32; ++index)
    words.push_back(parts_[{phi, index}] =
                        builder.CreatePHI(builder.getInt32Ty(), phi->getNumIncomingValues()));
  for (const auto [index, word] : enumerate(words)) {
    for (BasicBlock* from : phi->blocks()) {
      auto* narrow = cast<PHINode>(word);
      Value* incoming = origin(phi->getIncomingValueForBlock(from), index);
      builder.SetInsertPoint(from->getTerminator());
      const bool is_repeated = narrow->getBasicBlockIndex(from) >= 0;
      narrow->addIncoming(is_repeated ? narrow->getIncomingValueForBlock(from) : to_word(builder, incoming),
                          from);
    }
  }
  builder.SetInsertPoint(phi->getParent()->getFirstInsertionPt());
  replace(phi, words, builder);
}

}  // namespace kw::optimizer
