// Turns expressions into the nodes of the instruction that is being made. statements.cc does the rest.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "tir/script.h"
#include "tir/values/program.h"

namespace kw::tir::values {

struct Value {
  Type type;
  std::vector<NodeId> lanes;
  Type pointee = unsigned_type(8);

  // A scalar stands for every lane.
  NodeId operator[](std::size_t lane) const { return lanes.at(lanes.size() == 1 ? 0 : lane); }
};

// A variable, or a buffer and the variable that points to its data.
struct Symbol {
  std::uint32_t slot = 0;
  VectorType type{kPointer};  // of the variable
  VectorType element{unsigned_type(8)};
  std::string_view scope = "global";
  bool is_declared_only = false;  // the printer names a variable before the statement that binds it
  const Expression* shape = nullptr;
  const Expression* strides = nullptr;
  const Expression* offset = nullptr;

  bool is_local() const { return scope.starts_with("local") && scope != "local.fragment"; }
};

// Where the lanes of `buffer[indices]` lie.
struct Place {
  Value pointers;
  std::vector<NodeId> inside;  // for each lane, if the compiler has yet to guard it
  int alignment = 0;
};

class Expressions {
 public:
  explicit Expressions(FlatProgram& program) : program_(program) {}

 protected:
  Value value(const Expression& expression);
  NodeId scalar(const Expression& expression) { return value(expression)[0]; }
  Value cast(const Value& from, Type type);
  Place place(const Expression& subscript);
  Operand operand(const Expression& expression);
  // `A[0:64, 0:32]`, as TileLang wrote the region of a reduction until 0.1.10.
  Operand sliced_region(const Expression& slices);
  // Nothing unless the call is one that gives a value. In calls.cc.
  std::optional<Value> value_of_call(const Expression& call);

  NodeId add(Node node);
  NodeId constant(Bits value, Type type = kInt32) {
    return add({Op::constant, type, kNoNode, kNoNode, kNoNode, value});
  }
  NodeId binary(Op op, NodeId a, NodeId b);
  NodeId both(NodeId a, NodeId b) { return a == kNoNode ? b : b == kNoNode ? a : binary(Op::bit_and, a, b); }
  NodeId read_slot(std::uint32_t slot, Type type);
  NodeId thread() { return add({Op::thread, kInt32}); }
  std::optional<Bits> constant_of(NodeId node) const;

  // Ends the instruction, and returns its place in the program.
  std::uint32_t emit(Instruction::Kind kind);

  const Symbol* find(std::string_view name) const;
  const Symbol& symbol(std::string_view name) const;
  // Gives it a slot, unless it has been declared already.
  Symbol& define(std::string_view name, VectorType type);
  static const Expression& argument(const Expression& call, std::size_t position);
  static VectorType type_of(std::string_view name);

  FlatProgram& program_;
  Instruction next_;
  std::vector<std::pair<std::string_view, Symbol>> symbols_;  // innermost last
  std::uint32_t first_parallel_slot_ = 0;                     // inside a loop that threads share out
  std::map<std::uint32_t, const Expression*> safe_values_;    // by slot: what a load outside gives

 private:
  Value literal(std::string_view text, std::optional<Type> type, bool negated = false);
  Value operation(const Expression& expression);
  Value binary(Op op, const Value& a, const Value& b);
  Value select(const Expression& condition, const Expression& then, const Expression& otherwise);
  Value guarded(const Value& condition, bool wanted, const Expression& expression);
  Value load(const Value& pointers, Type type, const std::vector<NodeId>& inside, int alignment);
  Value load(const Expression& subscript);
  Value ramp(const Value& base, const Value& stride, std::optional<Bits> lanes);
  NodeId advance(NodeId pointer, NodeId elements, int bits);
  NodeId guard_for(std::size_t lane, std::size_t lanes) const;
  std::vector<Axis> axes_of(const Symbol& buffer);
  NodeId first_element(const Symbol& buffer);

  Value reinterpret(const Value& from, VectorType to);
  Value math(Bits function, const Expression& call, std::size_t first);
  std::optional<Value> pointer_call(std::string_view name, const Expression& call);
  std::optional<Value> vector_call(std::string_view name, const Expression& call);
  std::optional<Value> memory_call(std::string_view name, const Expression& call);
  std::optional<Value> warp_call(std::string_view name, const Expression& call);

  std::vector<NodeId> guards_;  // under which the expression is computed: none, one, or one for each lane
  std::map<std::tuple<Op, int, NodeId, NodeId, NodeId, Bits>, NodeId> known_;
  std::vector<std::pair<std::string_view, Value>> lets_;
  int depth_ = 0;
};

// "A.data" gives "A".
std::string_view without_data(std::string_view name);

}  // namespace kw::tir::values
