#include "commands/port/rewrite/ptx/site.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "commands/port/rewrite/functions.h"
#include "commands/port/rewrite/ptx/asm_statement.h"
#include "commands/port/rewrite/ptx/layout.h"
#include "commands/port/rewrite/ptx/lowering.h"
#include "commands/port/rewrite/ptx/refusal.h"
#include "commands/port/rewrite/ptx/unsupported.h"
#include "commands/port/rewrite/ptx/variants.h"

namespace kw::port::ptx {
namespace {

using source::Directive;
using source::Index;
using source::Kind;
using source::Range;

constexpr std::string_view kUsePlainLiterals = "Write the statement out with plain string literals.";

class SiteRewrite {
 public:
  SiteRewrite(FileRewrite& file, const Site& site, Scopes& scopes)
      : file_(file),
        tokens_(file.tokens),
        site_(site),
        scopes_(scopes),
        close_(tokens_.partner(site.open)),
        macro_(macro_around(tokens_, site.first)) {
    if (macro_) parameters_ = parameter_names(macro_->parameters);
    const bool has_semicolon = tokens_.is(close_ + 1, ";") &&
                               (macro_ ? close_ + 1 < macro_->body.end : !tokens_[close_ + 1].in_directive);
    range_ = {site.first, close_ + (has_semicolon ? 2 : 1)};
    const std::string_view body = site.forwarder != nullptr ? site.forwarder->body : std::string_view();
    with_semicolon_ = has_semicolon || body.ends_with(';') || body.ends_with('}');
  }

  void run() {
    if (is_body_of_forwarder()) return retire_forwarder();
    const auto directives = tokens_.directives();
    const auto first = std::ranges::upper_bound(directives, site_.first, {}, &Directive::hash);
    const auto last = std::ranges::upper_bound(directives, close_, {}, &Directive::hash);
    if (first != last) return rewrite_branches({first, last});
    if (const auto code = translate(file_.edits.edited_text(tokens_.inside(site_.open)), line_count())) {
      replace_keeping_comment(file_, range_, *code);
    }
  }

 private:
  [[nodiscard]] std::size_t line_within(Index token) const {
    return tokens_.position(token).line - tokens_.position(site_.first).line;
  }
  [[nodiscard]] std::size_t line_count() const { return line_within(range_.end - 1) + 1; }

  [[nodiscard]] bool is_gpu_file() const {
    const std::string_view text = tokens_.source();
    return contains(text, "__device__") || contains(text, "__global__");
  }

  [[nodiscard]] bool is_device_code(std::string_view text) const {
    if (macro_) return is_gpu_file() || trim(text) == "ret;";
    const std::vector<FunctionOutline> functions = find_functions(tokens_);
    const FunctionOutline* function = function_at(functions, site_.first);
    return function != nullptr &&
           (function->runs_on_device ||
            find_token(tokens_, {function->body.begin, site_.first}, "__device__") != source::kNoToken);
  }

  [[nodiscard]] bool is_body_of_forwarder() const {
    if (!macro_ || site_.forwarder != nullptr) return false;
    const auto candidates = definitions(file_.project, file_.path, tokens_.text(macro_->name));
    return std::ranges::all_of(candidates, [](const Macro* each) { return forwards_to_asm(*each); }) &&
           candidates.size() == 1;
  }

  // Its uses have been replaced. One that is added later must not reach AMD's assembler.
  void retire_forwarder() {
    const AsmStatement whole{.text = to_words(tokens_.flat_text(tokens_.inside(site_.open))), .operands = {}};
    if (!looks_like_ptx(whole.literal_text())) return;
    replace_keeping_comment(
        file_, range_,
        {fmt::format("static_assert(false, \"kernwright lowered {} where it was used\"){}",
                     tokens_.text(macro_->name), with_semicolon_ ? ";" : "")});
  }

  // One #if chain may stand inside the statement. Each of its branches gets the whole translation.
  void rewrite_branches(std::span<const Directive> chain) {
    const auto is_alternative = [](const Directive& each) { return each.name.starts_with("el"); };
    if (chain.size() < 2 || !chain.front().name.starts_with("if") || chain.back().name != "endif" ||
        !std::ranges::all_of(chain.subspan(1, chain.size() - 2), is_alternative)) {
      const AsmStatement whole{.text = to_words(tokens_.flat_text(tokens_.inside(site_.open))),
                               .operands = {}};
      if (!looks_like_ptx(whole.literal_text())) return;
      throw Refusal(kSyntaxRule, "this asm statement holds directives other than one #if ... #endif",
                    "Move the conditions outside, with a whole statement in each branch.");
    }
    const Range head{site_.first, chain.front().hash};
    const Range tail{chain.back().body.end, range_.end};
    const auto translate_with = [&](Range branch) {
      return translate(
          fmt::format("{} {} {}", file_.edits.edited_text({site_.open + 1, head.end}),
                      file_.edits.edited_text(branch), file_.edits.edited_text({tail.begin, close_})),
          1);
    };
    std::vector<Range> branches;
    for (std::size_t i = 0; i + 1 < chain.size(); ++i)
      branches.push_back({chain[i].body.end, chain[i + 1].hash});
    const bool has_else = chain[chain.size() - 2].name == "else";
    if (!has_else) branches.push_back({});

    std::vector<CodeLines> code;
    for (const Range branch : branches) {
      if (const auto lines = translate_with(branch)) code.push_back(*lines);
    }
    if (code.empty()) return;
    if (code.size() != branches.size()) {
      throw Refusal(kSyntaxRule, "only some branches of the #if in this asm statement hold PTX",
                    "Move the conditions outside, with a whole statement in each branch.");
    }
    for (std::size_t i = 0; i + 1 < chain.size(); ++i) {
      const Index hash = chain[i + 1].hash;
      if (branches[i].empty())
        file_.edits.replace_bytes({tokens_[hash].begin, tokens_[hash].begin}, code[i][0] + "\n");
      replace_keeping_comment(file_, branches[i], code[i]);
    }
    if (!has_else) {
      const source::Offset endif = tokens_[chain.back().hash].begin;
      file_.edits.replace_bytes({endif, endif}, fmt::format("#else\n{}\n", code.back()[0]));
    }
    replace_keeping_comment(file_, head, {});
    replace_keeping_comment(file_, tail, {});
  }

  // Nothing if the statement is not PTX.
  std::optional<CodeLines> translate(std::string_view inside, std::size_t lines) {
    const std::optional<AsmStatement> statement = read(to_words(inside));
    if (!statement || statement->has_foreign_constraint()) return std::nullopt;
    const std::optional<std::string> text = join_literals(statement->text);
    if (!text) return translate_variants(*statement);
    if (is_blank(*text)) return translate_blank(*statement);
    if (!looks_like_ptx(*text)) {
      // `ret` and `call` are a CPU's words too, so their place decides.
      if (auto refusal = find_unsupported(*text); refusal && is_device_code(*text))
        throw Refusal(std::move(*refusal));
      return std::nullopt;
    }
    const Lowered lowered = lower_and_report(*text, *statement, surroundings());
    const std::vector<std::size_t> starts = line_starts();
    return arrange(lowered, with_semicolon_, lines, [&](std::size_t offset) {
      return static_cast<std::size_t>(std::ranges::upper_bound(starts, offset) - starts.begin());
    });
  }

  [[nodiscard]] std::optional<AsmStatement> read(Words inside) const {
    Expander expander = expander_for(file_.project, file_.path, parameters_);
    if (const Macro* macro = site_.forwarder; macro != nullptr && macro->takes_arguments) {
      const Words whole =
          expander.substitute(to_words(macro->body), bind_arguments(macro->parameters, inside), false);
      const WordSpan forwarded = inside_of_asm(whole).value_or(WordSpan());
      inside.assign(forwarded.begin(), forwarded.end());
    }
    if (auto statement = read_asm(inside, parameters_)) return statement;
    const Words expanded = expander.expand(inside);
    auto statement = read_asm(expanded, parameters_);
    while (statement && expander.next_combination()) {
      const auto other = read_asm(expander.expand(inside), parameters_);
      if (!other || !statement->agree_with(*other)) statement.reset();
    }
    if (statement) return statement;
    const std::string literals = AsmStatement{.text = expanded, .operands = {}}.literal_text();
    if (!looks_like_ptx(literals)) return std::nullopt;
    if (auto refusal = find_unsupported(literals)) throw Refusal(std::move(*refusal));
    throw Refusal(kSyntaxRule, "cannot tell the operands of this asm statement from its macros",
                  "Write the operand lists out.");
  }

  // For each line after the first, the offset in the PTX at which its text starts.
  [[nodiscard]] std::vector<std::size_t> line_starts() const {
    std::vector<std::size_t> starts;
    std::size_t offset = 0;
    for (Index i = site_.open + 1; tokens_.is(i, Kind::String); ++i) {
      starts.resize(std::max(starts.size(), line_within(i)), offset);
      const std::string value = source::string_value(tokens_.text(i));
      const bool is_raw = tokens_.text(i).starts_with('R');
      for (const char c : value) {
        ++offset;
        if (is_raw && c == '\n') starts.push_back(offset);
      }
    }
    return starts;
  }

  [[nodiscard]] Surroundings surroundings() const {
    Index previous = site_.first - 1;
    while (!macro_ && tokens_[previous].in_directive) --previous;
    const bool starts_statement = tokens_.is(previous, ";") || tokens_.is(previous, "{") ||
                                  tokens_.is(previous, "}") || (macro_ && macro_->body.begin == site_.first);
    return {.token = site_.first,
            .block_end = starts_statement ? site_.block_end : 0,
            .in_macro = macro_.has_value(),
            .guard_commas = macro_.has_value() || site_.in_round_brackets,
            .macro_parameters = parameters_,
            .file_text = tokens_.source()};
  }

  Lowered lower_and_report(std::string_view text, const AsmStatement& statement, const Surroundings& around) {
    Lowered lowered = lower(text, statement.operands, around, scopes_);
    for (const Caveat& caveat : lowered.caveats)
      file_.warning(kDiffersRule, site_.first, caveat.message, caveat.fix);
    file_.need_header(kSupportHeader);
    return lowered;
  }

  std::optional<CodeLines> translate_variants(const AsmStatement& statement) {
    const Variants variants = find_variants(file_, statement.text, macro_);
    if (std::ranges::none_of(variants.all, looks_like_ptx, &Variant::text)) {
      const std::string literals = statement.literal_text();
      const bool may_be_ptx = looks_like_ptx(literals) || (is_blank(literals) && is_gpu_file());
      if (!variants.all.empty() || !may_be_ptx) return std::nullopt;
      if (auto refusal = find_unsupported(literals)) throw Refusal(std::move(*refusal));
      throw Refusal(
          kSyntaxRule,
          fmt::format("cannot tell what text `{}` adds to this asm statement: no definition in the project, "
                      "or use of the macro, makes it a string",
                      variants.key),
          std::string(kUsePlainLiterals));
    }
    Surroundings around = surroundings();
    around.block_end = 0;
    std::string known;
    std::string branches;
    for (const Variant& variant : variants.all) {
      const std::string value = to_string_literal(variant.key_value);
      std::string code;
      try {
        code = on_one_line(lower_and_report(variant.text, statement, around));
      } catch (const Refusal& refusal) {
        // Should the compiler ever choose this text, the assertion below stops it.
        const bool none_is_left = known.empty() && &variant == &variants.all.back();
        if (!variants.has_mixtures || refusal.rule() == kNvidiaOnlyRule || none_is_left) throw;
      }
      scopes_.advance_to(site_.first + 1);
      if (code.empty()) continue;
      if (variants.all.size() > 1)
        code = fmt::format("if constexpr (kwptx::is_one_of({}, {})) {}", variants.key, value, code);
      known += ", " + value;
      branches += " " + code;
    }
    Lowered choice;
    choice.pieces.push_back(
        {0, fmt::format("static_assert(kwptx::is_one_of({}{}), \"new PTX: port this file again\");{}",
                        variants.key, known, branches)});
    return arrange(choice, with_semicolon_, 1, [](std::size_t) { return 0; });
  }

  // An empty statement only talks to the optimiser, but NVIDIA's constraints mean other things to AMD.
  std::optional<CodeLines> translate_blank(const AsmStatement& statement) {
    const auto is_portable = [&](const AsmOperand& operand) {
      return operand.constraint.ends_with('n') || operand.constraint.ends_with('i') ||
             (operand.constraint.ends_with('r') && file_.options.gate);
    };
    if (std::ranges::all_of(statement.operands, is_portable) || !is_gpu_file()) return std::nullopt;
    Lowered lowered;
    for (const AsmOperand& operand : statement.operands) {
      lowered.pieces.push_back(
          {0, fmt::format("kwptx::{}({});", operand.is_output ? "keep" : "use", operand.expression)});
    }
    if (statement.clobbers_memory) lowered.pieces.push_back({0, "kwptx::clobber_memory();"});
    lowered.is_one_expression = lowered.pieces.size() == 1;
    file_.need_header(kSupportHeader);
    return arrange(lowered, with_semicolon_, 1, [](std::size_t) { return 0; });
  }

  static constexpr std::string_view kSupportHeader = "kernwright/ptx.h";

  FileRewrite& file_;
  const source::Tokens& tokens_;
  const Site& site_;
  Scopes& scopes_;
  Index close_;
  std::optional<EnclosingMacro> macro_;
  std::vector<std::string> parameters_;
  Range range_;
  bool with_semicolon_ = false;
};

// Whether the site is in a macro that this file never uses, and whose uses elsewhere will be reported.
bool waits_for_a_use(const FileRewrite& file, const Site& site) {
  const auto macro = macro_around(file.tokens, site.first);
  if (!macro) return false;
  const std::string_view name = file.tokens.text(macro->name);
  for (Index i = 0; i < file.tokens.size(); ++i) {
    if (file.tokens.is(i, name) && !file.tokens.is(i - 1, "define")) return false;
  }
  const auto is_reported = [](const Macro& each) { return refusal_for_use_of(each).has_value(); };
  return std::ranges::all_of(file.project.macros(name), is_reported);
}

}  // namespace

void rewrite_site(FileRewrite& file, const Site& site, Scopes& scopes) {
  try {
    SiteRewrite(file, site, scopes).run();
  } catch (const Refusal& refusal) {
    if (refusal.rule() == kNvidiaOnlyRule && waits_for_a_use(file, site)) {
      file.note(refusal.rule(), site.first,
                fmt::format("{}; this file does not use the macro", refusal.what()), refusal.fix());
    } else {
      file.error(refusal.rule(), site.first, refusal.what(), refusal.fix());
    }
  } catch (const source::ExpansionError& error) {
    file.error(kSyntaxRule, site.first,
               fmt::format("cannot expand the macros in this asm statement: {}", error.what()),
               "Write the statement out with plain string literals.");
  }
}

std::optional<Refusal> refusal_for_use_of(const Macro& macro) {
  if (!macro.takes_arguments || !contains(macro.body, "asm")) return std::nullopt;
  // A semicolon stands for the code between two asm statements.
  std::string text;
  for (const Word& word : to_words(macro.body)) {
    text += word.kind == Kind::String ? source::string_value(word.text) : ";";
  }
  const std::optional<Refusal> refusal = find_unsupported(text);
  return refusal && refusal->rule() == kNvidiaOnlyRule ? refusal : std::nullopt;
}

}  // namespace kw::port::ptx
