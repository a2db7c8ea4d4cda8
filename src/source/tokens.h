// A C++ file as tokens, before preprocessing.
//
// Nothing is expanded and nothing is dropped: a token is a byte range of the original text, and
// what lies between two tokens is white space, comments and line splices. A rewrite that touches
// only tokens therefore leaves every other byte as it was, in whatever encoding it was written.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kw::source {

using Index = std::uint32_t;   // Of a token.
using Offset = std::uint32_t;  // Of a byte.

inline constexpr Index kNoToken = std::numeric_limits<Index>::max();
inline constexpr std::size_t kMaxSourceBytes = std::size_t{1} << 30;

enum class Kind : std::uint8_t {
  Identifier,  // Keywords too.
  Number,
  String,  // With its prefix and quotes; raw strings too.
  Character,
  HeaderName,  // <a.h> or "a.h" after #include.
  Punctuator,  // The longest match, with CUDA's <<< and >>>.
  Other,       // A stray quote or backslash.
  End,         // What every index outside the file refers to.
};

// A token's first two bytes, folded into one: it settles most comparisons without a look at the text.
// The head of a one-byte token is that byte, and no longer token's head is ASCII.
using Head = std::uint8_t;

constexpr Head head_of(char first, char second) { return static_cast<Head>(0x80 | (first * 11 + second)); }
constexpr Head head_of(std::string_view spelling) {
  return spelling.size() > 1 ? head_of(spelling[0], spelling[1]) : static_cast<Head>(spelling[0]);
}

class Heads {
 public:
  Heads() = default;
  Heads(std::initializer_list<std::string_view> spellings) {
    for (const std::string_view spelling : spellings) add(spelling);
  }

  void add(std::string_view spelling) { members_[head_of(spelling)] = true; }
  [[nodiscard]] bool contains(Head head) const { return members_[head]; }

 private:
  std::array<bool, 256> members_{};
};

struct Token {
  Offset begin = 0;
  Offset end = 0;
  Index partner = kNoToken;  // The matching bracket of ( ) [ ] { }.
  Kind kind = Kind::End;
  Head head = 0;
  bool in_directive = false;  // From a directive's # to the end of its logical line.
  bool disabled = false;      // Under #if 0.
};

struct ByteRange {
  Offset begin = 0;
  Offset end = 0;
};

// Tokens [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] Index size() const { return end - begin; }
};

struct Directive {
  std::string_view name;  // "define", "if", ...; empty for a lone #.
  Index hash = 0;         // The # itself.
  Range body;             // What follows the name.
};

// Both count from 1; the column counts bytes, as compilers do.
struct Position {
  int line = 1;
  int column = 1;
};

// An unclosed string, comment, bracket or conditional. Lexing goes on past it.
struct Diagnostic {
  Offset offset = 0;
  std::string message;
};

class Tokens {
 public:
  // `text` must outlive this object. Throws std::length_error past kMaxSourceBytes.
  explicit Tokens(std::string_view text);

  [[nodiscard]] std::string_view source() const { return text_; }
  [[nodiscard]] Index size() const { return static_cast<Index>(tokens_.size()); }
  // Whether the bytes occur anywhere, comments included. A quick way to rule a file out.
  [[nodiscard]] bool mentions(std::string_view bytes) const;

  // Any index is valid, `i - 1` at the first token and kNoToken included: it gives an End token.
  [[nodiscard]] const Token& operator[](Index i) const { return i < size() ? tokens_[i] : end_; }

  [[nodiscard]] std::string_view text(Index i) const {
    const Token& token = (*this)[i];
    return {text_.data() + token.begin, token.end - token.begin};
  }
  [[nodiscard]] bool is(Index i, std::string_view spelling) const {
    if (spelling.empty()) return i >= size();
    return (*this)[i].head == head_of(spelling) &&
           ((spelling.size() == 1 && head_of(spelling) < 0x80) || text(i) == spelling);
  }
  [[nodiscard]] bool is(Index i, Kind kind) const { return (*this)[i].kind == kind; }
  [[nodiscard]] Index partner(Index i) const { return (*this)[i].partner; }

  // The first token from `i` on that has one of these heads, or size(). Far quicker than reading each one.
  [[nodiscard]] Index next(const Heads& heads, Index i) const {
    const std::span<const Token> all = tokens_;
    while (i < all.size() && !heads.contains(all[i].head)) ++i;
    return i;
  }
  // The tokens that start with one of `prefixes`, which have two bytes or more.
  [[nodiscard]] std::vector<Index> starting_with(std::initializer_list<std::string_view> prefixes) const;
  // The first token from `i` on that is outside directives and not disabled, or size().
  [[nodiscard]] Index next_code(Index i) const {
    const std::span<const Token> all = tokens_;
    while (i < all.size() && (all[i].in_directive || all[i].disabled)) ++i;
    return i;
  }

  // From the first token to the last, with the comments between them.
  [[nodiscard]] std::string_view text(Range range) const;
  // The same on one line: comments, line breaks and splices give way to one space.
  [[nodiscard]] std::string flat_text(Range range) const;

  // What lies between the bracket at `open` and its partner; empty if it has none.
  [[nodiscard]] Range inside(Index open) const;
  // Splits at each `separator` outside brackets. In f(a<b, c>(d)) the comma belongs to the
  // template: a < after a name counts as a bracket when closing_angle() finds its end.
  [[nodiscard]] std::vector<Range> split(Range range, std::string_view separator = ",") const;
  // The token that holds the > for the < at `open` (it may be >> or >>>), or kNoToken where the <
  // reads as a comparison.
  [[nodiscard]] Index closing_angle(Index open, Index limit = kNoToken) const;

  [[nodiscard]] std::span<const Directive> directives() const { return directives_; }
  // The directive that holds token `i`, or null.
  [[nodiscard]] const Directive* directive_of(Index i) const;
  [[nodiscard]] std::span<const ByteRange> comments() const { return comments_; }
  [[nodiscard]] std::span<const Diagnostic> diagnostics() const { return diagnostics_; }

  // The first token that ends after `offset`.
  [[nodiscard]] Index token_at(Offset offset) const;
  [[nodiscard]] Position position(Index i) const { return position_at((*this)[i].begin); }
  [[nodiscard]] Position position_at(Offset offset) const;
  // Without its line ending; empty past the end of the file.
  [[nodiscard]] std::string_view line_text(int line) const;
  // The file's own line ending: "\n", "\r\n" or "\r".
  [[nodiscard]] std::string_view newline() const { return newline_; }

 private:
  friend class Lexer;

  [[nodiscard]] const std::vector<Offset>& line_starts() const;

  std::string_view text_;
  std::string_view newline_ = "\n";
  std::vector<Token> tokens_;
  std::vector<Directive> directives_;
  std::vector<ByteRange> comments_;
  std::vector<Diagnostic> diagnostics_;
  mutable std::vector<Offset> line_starts_;  // Built on first use: most files never need it.
  Token end_;
};

// The characters that a String token stands for: no prefix or quotes, escapes and splices resolved.
[[nodiscard]] std::string string_value(std::string_view literal);

}  // namespace kw::source
