// The expansion of macros, for code whose #if branches are not settled.
//
// A macro with several definitions is expanded once with each, so that the choice can be left to the
// compiler.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "source/tokens.h"

namespace kw::source {

struct Macro {
  std::string_view file;  // Empty for -D.
  bool takes_arguments = false;
  std::vector<std::string> parameters;
  std::string body;  // On one line, without comments.
};

// A token that owns its text.
struct Word {
  std::string text;
  Kind kind = Kind::Identifier;
  bool space_before = false;
};
using Words = std::vector<Word>;
using WordSpan = std::span<const Word>;

// What each parameter of a macro stands for.
using Arguments = std::map<std::string, Words, std::less<>>;

[[nodiscard]] Words to_words(std::string_view text);
[[nodiscard]] std::string to_text(WordSpan words);
[[nodiscard]] std::string to_string_literal(std::string_view value);
// The index of the ) for the ( at `open`, or words.size().
[[nodiscard]] std::size_t closing_bracket(WordSpan words, std::size_t open);
[[nodiscard]] bool mentions(WordSpan words, std::span<const std::string> names);

// As the body calls them: `...` is __VA_ARGS__.
[[nodiscard]] std::vector<std::string> parameter_names(std::span<const std::string> parameters);
// `inside` is what stands between the brackets of a use of the macro.
[[nodiscard]] Arguments bind_arguments(std::span<const std::string> parameters, WordSpan inside);

// An expansion grows without bound, or needs what is not known yet.
class ExpansionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Expander {
 public:
  using Definitions = std::function<std::vector<const Macro*>(std::string_view name)>;

  // `unknowns` are the parameters of the macro that the words stand in. They are left as they are.
  explicit Expander(Definitions definitions, std::span<const std::string> unknowns = {})
      : definitions_(std::move(definitions)), unknowns_(unknowns) {}

  // The brackets that follow a string, which are an asm statement's operands, are not expanded.
  [[nodiscard]] Words expand(WordSpan words);
  // With `expand_arguments` false, an argument goes in as it was written.
  [[nodiscard]] Words substitute(WordSpan body, const Arguments& arguments, bool expand_arguments = true);

  // Moves to the next combination of the definitions met so far. False after the last.
  bool next_combination();
  // How many macros with several definitions the last expansion met.
  [[nodiscard]] std::size_t choice_count() const { return choices_.size(); }

 private:
  struct Choice {
    std::string name;
    std::size_t index = 0;
    std::size_t count = 0;
  };

  [[nodiscard]] const Macro* choose(const Word& word);
  void count_work(std::size_t bytes);
  void stringify(const Words& argument, Words& out) const;

  Definitions definitions_;
  std::span<const std::string> unknowns_;
  std::vector<Choice> choices_;
  std::vector<std::string> active_;
  std::size_t work_ = 0;
  int depth_ = 0;
};

}  // namespace kw::source
