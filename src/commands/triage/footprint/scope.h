// What the names in a function mean at one statement, and under which loops and conditions it runs.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/triage/footprint/accesses.h"

namespace kw::tir {

// A tensor, as one buffer or pointer sees it. A bare pointer has no strides.
struct View {
  std::string tensor;
  std::string type;
  std::vector<Term> shape;
  std::vector<Term> strides;
};

// A copy is made for each block, so that what the block binds or assumes ends with it.
class Scope {
 public:
  explicit Scope(Indices& indices) : indices_(&indices) {}

  void bind(std::string_view name, Term value) { names_[name] = {value, {}}; }
  void bind(std::string_view name, View view) {
    names_[name] = {kUnknown, std::make_shared<View>(std::move(view))};
  }
  // Null unless `name` is a tensor's buffer or pointer. "A.data" is "A".
  const View* view(std::string_view name) const;

  Term value(const Expression* expression) const;
  // Of T.Buffer, T.decl_buffer or T.match_buffer, whose shape is the argument at `first`.
  View declared_view(const Expression& call, std::size_t first, std::string tensor) const;

  void assume(Term condition) { guards.push_back(condition); }
  // Returns the counter.
  Term enter_loop(Term begin, Term end, Term step);

  std::vector<Term> guards;
  std::vector<std::shared_ptr<Loop>> loops;

 private:
  struct Meaning {
    Term value;
    std::shared_ptr<const View> view;
  };

  Term value_of_call(const Expression& call) const;

  Indices* indices_;
  std::map<std::string_view, Meaning> names_;
};

// A string literal's content; empty for anything else.
std::string_view string_of(const Expression* expression);

}  // namespace kw::tir
