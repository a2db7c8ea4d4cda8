// The one reader of TileLang's IR. TVM prints TIR as Python with one statement to a line, and this
// makes a plain tree of it. No meaning is given to any of it here.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kw::tir {

// Views into the text that was parsed.
struct Expression {
  enum class Kind : std::uint8_t {
    literal,    // a number or a string
    name,       // dots and all: "T.min", "A.data"
    call,       // `text` is the callee
    subscript,  // `text` is the buffer
    keyword,    // `text`=item
    operation,  // `text` is the operator: "+", "not", ":" for a slice, "," for a tuple, list or dictionary.
                // A "lambda" has only its body
  };

  Kind kind = Kind::literal;
  std::string_view text;
  std::vector<Expression> items;

  // Null if there is none.
  const Expression* argument(std::size_t position) const;
  const Expression* keyword(std::string_view name) const;
  // In a dictionary: the value for the string or name `key`.
  const Expression* entry(std::string_view key) const;
  // A string literal's content; empty for anything else.
  std::string_view string() const;
};

struct Statement {
  std::string_view keyword;  // "def", "for", "if", "with" and so on; empty for an assignment or a call
  // What it binds or stores to. A parameter is a keyword whose item is its type.
  std::vector<Expression> targets;
  Expression value;             // of a function, its name
  std::string_view annotation;  // "T.int32" in `x: T.int32 = …`
  std::string_view line;        // without its indentation
  std::uint32_t number = 0;     // of that line
  std::uint32_t column = 0;
  std::vector<Statement> body;
};

// The functions of a module, less their assertions and their lists of reads and writes.
// Throws an Error that starts with "line:column: ".
std::vector<Statement> parse_functions(std::string_view text);

}  // namespace kw::tir
