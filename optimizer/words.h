// Seeing through the vectors and casts that wrap a kernel's 32-bit registers.
//
// `frag.x[3]` may reach a product as an element of a vector phi, cast to an integer and put into another
// vector. Here each such register has one name: the value that computed it.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>

namespace kw::optimizer {

// Whether one register holds it.
bool is_word(const llvm::Type* type);
llvm::Value* to_word(llvm::IRBuilder<>& builder, llvm::Value* value);
llvm::Value* from_word(llvm::IRBuilder<>& builder, llvm::Value* word, llvm::Type* type);
// The same 32 bits, of which LLVM then knows nothing.
llvm::Value* hidden_word(llvm::IRBuilder<>& builder, llvm::Value* word);

class Words {
 public:
  // A value of at most 32 bits, without what only wraps it.
  llvm::Value* origin(llvm::Value* value);
  // The same for word `index` of a wider one. A wide phi is split on the way.
  llvm::Value* origin(llvm::Value* wide, unsigned index);

  // For an origin that is part of a wider value: that value and the index. Otherwise itself and zero.
  [[nodiscard]] std::pair<llvm::Value*, unsigned> whole_of(llvm::Value* origin) const;

  // Has the users of `wide` take these words instead.
  static void replace(llvm::Instruction* wide, llvm::ArrayRef<llvm::Value*> words,
                      llvm::IRBuilder<>& builder);

 private:
  void split(llvm::PHINode* phi);

  std::map<std::pair<llvm::Value*, unsigned>, llvm::Value*> parts_;
  std::map<llvm::Value*, std::pair<llvm::Value*, unsigned>> wholes_;
};

}  // namespace kw::optimizer
