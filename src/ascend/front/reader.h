// What the C++ and the TIR parser share: a cursor over tokens, scopes, and making nodes.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ascend/front/syntax.h"
#include "source/tokens.h"

namespace kw::ascend {

void read_cpp(std::string_view text, const std::string& file, TranslationUnit& program);
void read_tir(std::string_view text, const std::string& file, TranslationUnit& program);
// Reads a routine's name with its template arguments, as TIR holds it in a string, as a call.
Node* read_routine_name(std::string_view text, const std::string& file, Place place,
                        TranslationUnit& program);

struct Lexeme {
  std::string_view text;
  source::Kind kind = source::Kind::End;
  Place place;
  bool ends_directive = false;  // an empty lexeme that stands for the end of a # line
};

struct BinaryOperator {
  std::string_view spelling;
  int precedence;
  Op op;
};

class Reader {
 public:
  // With `place`, the text is a piece of another, and everything in it is said to stand there.
  Reader(std::string_view text, const std::string& file, TranslationUnit& program, Place place = {});

 protected:
  using Kind = Node::Kind;

  // Bounds the parser's recursion.
  class Nesting {
   public:
    explicit Nesting(Reader& reader);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --reader_.nesting_; }

   private:
    Reader& reader_;
  };

  const Lexeme& peek(std::size_t ahead = 0) const;
  const Lexeme& previous() const { return lexemes_[position_ == 0 ? 0 : position_ - 1]; }
  const Lexeme& take();
  bool at(std::string_view spelling, std::size_t ahead = 0) const { return peek(ahead).text == spelling; }
  bool at_name(std::size_t ahead = 0) const { return peek(ahead).kind == source::Kind::Identifier; }
  bool at_end() const { return position_ + 1 >= lexemes_.size(); }
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  std::string_view expect_name();
  // Moves past one lexeme, or past a whole group if it opens a bracket.
  void skip_group();
  [[noreturn]] void fail_at(Place place, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

  Node* make(Kind kind, Place place, std::initializer_list<const Node*> children = {});
  void adopt(Node* parent, const Node* child);
  void adopt_parameter(Node* parent, const Node* parameter);
  Node* integer(std::int64_t number, Place place);
  Node* word(std::string_view text, Place place);
  Node* builtin(Builtin which, Place place);
  Node* binary(Op op, const Node* left, const Node* right);
  Node* opaque(std::string_view what, Place place);
  // A number or a string.
  Node* literal();
  // -x, ~x and !x, as binary operations.
  Node* prefixed(std::string_view spelling, const Node* operand);

  std::size_t open_scope() const { return declared_.size(); }
  void close_scope(std::size_t mark);
  Node* declare(std::string_view name, Place place);
  // A use of the variable, or null if there is none of that name.
  Node* variable(std::string_view name, Place place);
  bool is_variable(std::string_view name) const;

  const std::string& file_;
  TranslationUnit& program_;
  Procedure function_;  // the one being read
  std::size_t position_ = 0;

 private:
  std::vector<Lexeme> lexemes_;
  std::map<std::string_view, std::vector<const Node*>> variables_;
  std::vector<std::string_view> declared_;
  int nesting_ = 0;
};

}  // namespace kw::ascend
