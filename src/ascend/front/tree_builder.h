// Makes the nodes of a function in TIR, and keeps the scopes of its variables.
#pragma once

#include <initializer_list>
#include <map>
#include <string_view>
#include <vector>

#include "ascend/front/syntax.h"

namespace kw::ascend {

class TreeBuilder {
 public:
  explicit TreeBuilder(TranslationUnit& unit) : unit_(unit) {}

 protected:
  using Kind = Node::Kind;

  // Bounds the reader's recursion.
  class Nesting {
   public:
    Nesting(TreeBuilder& builder, Place place);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --builder_.nesting_; }

   private:
    TreeBuilder& builder_;
  };

  [[noreturn]] void fail_at(Place place, std::string_view message) const;

  Node* make(Kind kind, Place place, std::initializer_list<const Node*> children = {});
  void adopt(Node* parent, const Node* child);
  Node* integer(std::int64_t number, Place place);
  Node* word(std::string_view text, Place place);
  Node* builtin(Builtin which, Place place);
  Node* binary(Op op, const Node* left, const Node* right);
  Node* opaque(std::string_view what, Place place);
  // -x, ~x and !x, as binary operations.
  Node* prefixed(std::string_view spelling, const Node* operand);

  std::size_t open_scope() const { return declared_.size(); }
  void close_scope(std::size_t mark);
  Node* declare(std::string_view name, Place place);
  // A use of the variable, or null if there is none of that name.
  Node* variable(std::string_view name, Place place);

  TranslationUnit& unit_;
  Procedure function_;  // the one being read

 private:
  std::map<std::string_view, std::vector<const Node*>> variables_;
  std::vector<std::string_view> declared_;
  int nesting_ = 0;
};

}  // namespace kw::ascend
