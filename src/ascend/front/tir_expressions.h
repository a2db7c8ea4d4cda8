// The expressions of printed TIR. Each operator becomes the call that the C++ back ends would print
// for it, so that one table of operations serves both.
#pragma once

#include <set>

#include "ascend/front/tree_builder.h"
#include "tir/script.h"

namespace kw::ascend {

class TirExpressions : public TreeBuilder {
 public:
  using TreeBuilder::TreeBuilder;

 protected:
  const Node* expression(const tir::Expression& given);
  // Takes `T.name(...)` as it stands, for the calls that are really statements.
  Node* raw_call(const tir::Expression& call);
  // Of something in the current statement.
  Place place_of(const tir::Expression& given) const;

  const tir::Statement* statement_ = nullptr;

  // A call's argument, given by position or by name. Null if it is absent.
  static const Node* argument(const Node* call, std::size_t position, std::string_view keyword = {});
  // The buffer that an operand lies in.
  static std::string_view buffer_name(const Node* operand);

  // What the function has been seen to use.
  std::set<std::string, std::less<>> operators_;
  std::set<std::int64_t> used_slots_;
  std::vector<std::pair<std::string_view, std::string_view>> copies_;  // source, destination
  std::map<std::string_view, Memory> memories_;  // that buffers must be in, by their use

 private:
  const Node* operation(const tir::Expression& given);
  const Node* number(const tir::Expression& given);
  const Node* named(std::string_view name, Place place);
  Node* with_items(Node* owner, const tir::Expression& given);
  const Node* lower(Node* call);
  const Node* template_argument(std::string_view text, Place place);
  const Node* lower_routine(const Node* call, std::size_t name_position);
  void note_matrix_operands(const Node* call);
};

}  // namespace kw::ascend
