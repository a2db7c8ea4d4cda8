// Turns clang's AST of a file into the checker's tree. Macros, constants, templates, overloads and
// conversions are settled by then. What the checker cannot run becomes an opaque node, which its report lists
// as skipped.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/ExprCXX.h>

#include <deque>
#include <map>

#include "ascend/front/parsed.h"

namespace kw::semantic {

// The numbers that the parses for Cube and for Vector must agree on.
struct Numbering {
  std::vector<std::string> files;
  std::map<std::string, std::size_t> procedures;                     // by signature
  std::map<std::size_t, std::map<std::string, std::int64_t>> slots;  // by procedure, and where it is declared

  // In a macro's body, it is where the macro is used. In a stand-in, it is the start of the file.
  ascend::Place place_of(clang::SourceLocation location, const clang::SourceManager& sources);
  std::string spell(ascend::Place place) const;
};

class Translator {
 public:
  Translator(clang::ASTContext& context, Numbering& numbering) : context_(context), numbering_(numbering) {}

  // By their numbers.
  std::vector<ascend::ParsedProcedure> procedures();
  // Whether an error there only says that a call fits no stand-in, and the call is in the tree all the same.
  bool has_kept_call_at(clang::SourceLocation location) const;
  // Whether clang has given a variable up, and with it whatever uses it.
  bool has_lost_a_variable() const { return has_lost_a_variable_; }

 private:
  using Kind = ascend::Node::Kind;
  using Node = ascend::ParsedNode;

  class Nesting {
   public:
    Nesting(Translator& translator, const clang::Stmt& code);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  template <typename... Children>
  static Node make(Kind kind, ascend::Place place, Children&&... children) {
    Node node{kind, place};
    (node.children.push_back(std::forward<Children>(children)), ...);
    return node;
  }
  static Node integer(std::int64_t number, ascend::Place place) {
    return {.kind = Kind::integer, .place = place, .number = number};
  }
  static Node named(Kind kind, std::string_view text, ascend::Place place) {
    return {.kind = kind, .place = place, .text = std::string(text)};
  }
  ascend::Place at(clang::SourceLocation location) {
    return numbering_.place_of(location, context_.getSourceManager());
  }

  // statements.cc
  void find_functions(const clang::DeclContext& scope);
  // The `number` of a node that names it, which is 0 unless its body can be followed.
  std::int64_t link_to(const clang::FunctionDecl& function);
  void function(const clang::FunctionDecl& given);
  void note_kept_calls(const clang::Stmt& body);
  Node statement(const clang::Stmt* given, ascend::Place otherwise);
  Node discarded(const clang::Expr& given);
  Node loop(const clang::Stmt& given, Node start, Node condition, Node step, const clang::Stmt* body);
  Node do_loop(const clang::DoStmt& given);
  Node declarations(const clang::DeclStmt& given);
  Node declared(const clang::VarDecl& variable);
  void declare(const clang::VarDecl& variable, std::vector<Node>& into);
  void declare_reference(const clang::VarDecl& variable, std::vector<Node>& into);
  std::int64_t slot_named(const std::string& key);
  std::string key_of(clang::SourceLocation location) const;

  // expressions.cc
  bool is_stand_in(const clang::Decl& declaration) const;
  ascend::Type type_of(clang::QualType given) const;
  Node condition(const clang::Expr& given);
  Node expression(const clang::Expr& given);
  Node leaf(const clang::Expr& given);
  std::optional<Node> constant(const clang::Expr& given);
  Node whole_number(const llvm::APSInt& number, clang::QualType type, ascend::Place place);
  Node reference(const clang::DeclRefExpr& given);
  Node member(const clang::MemberExpr& given);
  Node converted(Node operand, clang::QualType type);
  Node cast(const clang::CastExpr& given);
  Node unary(clang::UnaryOperatorKind op, const clang::Expr& operand, const clang::Expr& whole);
  Node binary(clang::BinaryOperatorKind op, const clang::Expr& left, const clang::Expr& right,
              clang::QualType type);
  Node construction(const clang::CXXConstructExpr& given);
  Node overloaded_operator(const clang::CXXOperatorCallExpr& given);
  Node call(const clang::Expr& callee, llvm::ArrayRef<const clang::Expr*> arguments);
  void add_template_argument(const clang::TemplateArgument& argument, Node& owner);

  clang::ASTContext& context_;
  Numbering& numbering_;
  std::deque<std::pair<std::size_t, const clang::FunctionDecl*>> waiting_;
  std::map<const clang::FunctionDecl*, std::size_t> numbers_;
  std::vector<clang::SourceRange> kept_calls_;
  bool has_lost_a_variable_ = false;

  // Of the function in hand.
  std::size_t number_ = 0;
  ascend::ParsedProcedure procedure_;
  std::map<const clang::Decl*, std::int64_t> slots_;
  int depth_ = 0;
};

}  // namespace kw::semantic
