#include "commands/port/rewrite/ptx/variants.h"

#include <algorithm>

#include "base/text.h"
#include "commands/port/rewrite/ptx/asm_statement.h"
#include "commands/port/rewrite/ptx/refusal.h"

namespace kw::port::ptx {
namespace {

using source::Index;
using source::Kind;

constexpr int kMaxSteps = 1024;
constexpr int kMaxNesting = 16;

// `text` without its literals. A bar stands for those between two other parts.
Words key_of(WordSpan text) {
  Words key;
  bool after_literal = false;
  int depth = 0;
  for (const Word& word : text) {
    depth += static_cast<int>(word.text == "(") - static_cast<int>(word.text == ")");
    if (word.kind == Kind::String && depth == 0) {
      after_literal = true;
      continue;
    }
    if (after_literal && !key.empty()) key.push_back({"\"|\"", Kind::String, true});
    key.push_back(word);
    key.back().space_before |= after_literal;
    after_literal = false;
  }
  return key;
}

class Search {
 public:
  explicit Search(const FileRewrite& file) : file_(file), expander_(expander_for(file.project, file.path)) {}

  Variants run(WordSpan text, const std::optional<EnclosingMacro>& macro) {
    const Words key = key_of(text);
    Variants variants{to_text(key), {}};
    const bool depends_on_use = macro && mentions(text, parameter_names(macro->parameters));
    do {
      for (const Arguments& arguments :
           depends_on_use ? uses_of(file_.tokens, *macro, 0) : std::vector<Arguments>(1)) {
        count_step();
        const auto key_value = evaluate(key, arguments);
        const auto whole = evaluate(text, arguments);
        if (key_value && whole && std::ranges::count(variants.all, *key_value, &Variant::key_value) == 0) {
          variants.all.push_back({*key_value, *whole});
        }
      }
      variants.has_mixtures |= expander_.choice_count() > 1;
      count_step();
    } while (expander_.next_combination());
    return variants;
  }

 private:
  void count_step() {
    if (++steps_ <= kMaxSteps) return;
    throw Refusal(kSyntaxRule,
                  "the macros in this asm statement have too many uses and definitions to follow",
                  "Write the statement out with plain string literals.");
  }

  std::optional<std::string> evaluate(WordSpan words, const Arguments& arguments) {
    return join_literals(expander_.expand(expander_.substitute(words, arguments)));
  }

  // The arguments of every use of a macro that `home` defines. A header's macro that the header itself
  // does not use is looked for in all the project.
  // NOLINTNEXTLINE(misc-no-recursion): kMaxNesting bounds it.
  std::vector<Arguments> uses_of(const source::Tokens& home, const EnclosingMacro& macro, int depth) {
    const std::string_view name = home.text(macro.name);
    std::vector<Arguments> uses = uses_in(home, name, macro, depth);
    if (!uses.empty() || depth >= kMaxNesting || file_.path.ends_with(".cu")) return uses;
    for (const std::string_view text : file_.project.sources()) {
      if (text.data() == home.source().data() || !contains(text, name)) continue;
      for (Arguments& use : uses_in(source::Tokens(text), name, macro, depth)) uses.push_back(std::move(use));
    }
    return uses;
  }

  // Those in one file, followed outwards through the macros that pass them on.
  // NOLINTNEXTLINE(misc-no-recursion): kMaxNesting bounds it.
  std::vector<Arguments> uses_in(const source::Tokens& tokens, std::string_view name,
                                 const EnclosingMacro& macro, int depth) {
    std::vector<Arguments> uses;
    for (Index i = 0; i < tokens.size() && depth < kMaxNesting; ++i) {
      if (!tokens.is(i, name) || !tokens.is(i + 1, "(")) continue;
      const auto outer = macro_around(tokens, i);
      if (outer && tokens.is(outer->name, name)) continue;
      const Words inside = to_words(tokens.flat_text(tokens.inside(i + 1)));
      const bool passes_on = outer && mentions(inside, parameter_names(outer->parameters));
      for (const Arguments& passed :
           passes_on ? uses_of(tokens, *outer, depth + 1) : std::vector<Arguments>(1)) {
        uses.push_back(bind_arguments(macro.parameters, expander_.substitute(inside, passed)));
      }
      count_step();
    }
    return uses;
  }

  const FileRewrite& file_;
  Expander expander_;
  int steps_ = 0;
};

}  // namespace

std::optional<EnclosingMacro> macro_around(const source::Tokens& tokens, Index token) {
  const source::Directive* directive = tokens[token].in_directive ? tokens.directive_of(token) : nullptr;
  if (directive == nullptr || directive->name != "define" || directive->body.empty()) return std::nullopt;
  const Index name = directive->body.begin;
  EnclosingMacro definition{name, {name + 1, directive->body.end}, {}};
  if (tokens.is(name + 1, "(") && tokens[name + 1].begin == tokens[name].end &&
      tokens.partner(name + 1) != source::kNoToken) {
    for (const source::Range parameter : tokens.split(tokens.inside(name + 1))) {
      definition.parameters.push_back(tokens.flat_text(parameter));
    }
    definition.body.begin = tokens.partner(name + 1) + 1;
  }
  return definition;
}

Variants find_variants(const FileRewrite& file, WordSpan text, const std::optional<EnclosingMacro>& macro) {
  return Search(file).run(text, macro);
}

}  // namespace kw::port::ptx
