// What a statement may name: parameters, variables and buffers, and the memory that a buffer is given.
#pragma once

#include <map>
#include <set>
#include <span>

#include "tir/values/expressions.h"

namespace kw::tir::values {

using Statements = std::span<const Statement>;

template <typename Visit>
void walk(const Expression& expression, const Visit& visit) {
  visit(expression);
  for (const Expression& item : expression.items) walk(item, visit);
}

template <typename Visit>
void walk(Statements statements, const Visit& visit) {
  for (const Statement& statement : statements) {
    visit(statement);
    walk(statement.body, visit);
  }
}

class Buffers : public Expressions {
 public:
  using Expressions::Expressions;

 protected:
  std::uint32_t here() const { return program_.instructions.size(); }
  void assign(std::uint32_t slot, const Value& value);
  void bind(std::string_view name, const Value& value);
  void declare_parameter(const Expression& parameter);
  void survey_matrices(Statements body);
  void definition(std::string_view name, const Expression& given);
  void attributes(const Expression& all);

 private:
  Symbol buffer_from(const Expression& call, std::size_t shape) const;
  std::vector<Dimension> dimensions(const Expression* list);
  void match(std::string_view name, std::uint32_t slot, const Expression& call, std::size_t shape);
  Space space_of(std::string_view name, const Symbol& buffer) const;
  NodeId new_memory(std::string_view name, Space space, NodeId bits);
  void allocate(std::string_view name, const Symbol& buffer, const Expression& call);
  void declare_buffer(std::string_view name, const Expression& call);

  std::map<std::string_view, std::uint32_t> shared_slots_;  // by the name that each was allocated under
  std::set<std::string_view> in_l1_;
  const Expression* addresses_ = nullptr;
  std::map<std::string_view, Bits> arenas_;
  std::map<std::string_view, const Expression*> first_values_;
  std::map<std::uint32_t, const Expression*> barrier_counts_;
};

}  // namespace kw::tir::values
