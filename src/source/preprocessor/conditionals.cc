#include "source/preprocessor/conditionals.h"

#include <algorithm>
#include <cctype>
#include <unordered_map>

namespace kw::source {
namespace {

using LookUp = std::function<std::optional<MacroState>(std::string_view)>;

class Condition final : public IntegerExpression {
 public:
  Condition(std::vector<std::string_view> words, LookUp look_up)
      : IntegerExpression(std::move(words)), look_up_(std::move(look_up)) {}

 private:
  Integer operand() override {
    if (!peek().starts_with('_') &&
        (peek().empty() || std::isalpha(static_cast<unsigned char>(peek()[0])) == 0))
      return IntegerExpression::operand();
    if (accept("defined")) {
      const bool is_bracketed = accept("(");
      const std::optional<MacroState> macro = look_up_(take());
      if (is_bracketed) expect(")");
      return macro ? Integer(macro->defined) : std::nullopt;
    }
    const std::string_view name = take();
    if (!accept("(")) return look_up_(name).value_or(MacroState()).value;
    for (int depth = 1; depth > 0 && !peek().empty(); take())
      depth += static_cast<int>(peek() == "(") - static_cast<int>(peek() == ")");
    return std::nullopt;
  }

  LookUp look_up_;
};

class ChainReader {
 public:
  ChainReader(const Tokens& tokens, const KnownMacros& known) : tokens_(tokens), known_(known) {}

  std::vector<Chain> run() && {
    for (const Directive& directive : tokens_.directives()) {
      if (directive.name.starts_with("if")) {
        open(directive);
      } else if (directive.name == "define" || directive.name == "undef") {
        record(directive);
      } else if (!open_.empty() && (directive.name.starts_with("el") || directive.name == "endif")) {
        advance(directive);
      }
    }
    return std::move(chains_);
  }

 private:
  struct Open {
    std::optional<std::size_t> chain;  // Absent inside a branch that is not taken.
    Taken earlier = Taken::No;         // Whether an earlier branch was.
    Taken reached = Taken::No;         // This branch, with those around it.
  };

  [[nodiscard]] Taken reached(std::size_t depth) const {
    return depth == 0 ? Taken::Yes : open_[depth - 1].reached;
  }

  void open(const Directive& directive) {
    const bool is_read = reached(open_.size()) != Taken::No;
    open_.emplace_back();
    if (!is_read) return;
    open_.back().chain = chains_.size();
    chains_.push_back({.branches = {}, .whole = {directive.hash, tokens_.size()}});
    add_branch(directive);
  }

  void advance(const Directive& directive) {
    const bool ends = directive.name == "endif";
    if (const auto index = open_.back().chain) {
      chains_[*index].branches.back().code.end = directive.hash;
      if (ends) chains_[*index].whole.end = directive.body.end;
      if (!ends) add_branch(directive);
    }
    if (ends) open_.pop_back();
  }

  void add_branch(const Directive& directive) {
    Open& top = open_.back();
    saw_watched_ = false;
    const Taken condition = test(directive);
    const Taken room = top.earlier == Taken::Yes  ? Taken::No
                       : top.earlier == Taken::No ? Taken::Yes
                                                  : Taken::Maybe;
    const Taken taken = std::min(condition, room);
    top.earlier = std::max(top.earlier, condition);
    top.reached = std::min(taken, reached(open_.size() - 1));
    Chain& chain = chains_[*top.chain];
    chain.tests_watched |= saw_watched_;
    const Index begin =
        known_.skips_unread_conditions && room == Taken::No ? directive.hash : directive.body.end;
    chain.branches.push_back({directive.hash, {begin, tokens_.size()}, taken});
  }

  Taken test(const Directive& directive) {
    if (directive.name == "else") return Taken::Yes;
    Integer value;
    if (directive.name.ends_with("def")) {
      const std::string_view name = tokens_.text(directive.body.begin);
      const bool is_include_guard = directive.hash == 0 && tokens_.is(directive.body.end + 1, "define") &&
                                    tokens_.is(directive.body.end + 2, name);
      const auto macro = look_up(name);
      if (macro || is_include_guard) value = (macro && macro->defined) != directive.name.ends_with("ndef");
    } else {
      value = evaluate(directive.body);
    }
    return !value ? Taken::Maybe : *value != 0 ? Taken::Yes : Taken::No;
  }

  void record(const Directive& directive) {
    const std::string_view name = tokens_.text(directive.body.begin);
    const Taken here = reached(open_.size());
    const bool is_watched = std::ranges::any_of(
        open_, [&](const Open& open) { return open.chain && chains_[*open.chain].tests_watched; });
    if (here == Taken::Yes && directive.name == "define") {
      saw_watched_ = is_watched;
      const Integer value = evaluate({directive.body.begin + 1, directive.body.end});
      macros_[name] = MacroState{true, value, saw_watched_};
    } else if (here != Taken::No) {
      macros_[name] = std::nullopt;
    } else if (is_watched) {
      // Such as a feature macro that only a newer architecture gets.
      macros_.try_emplace(name, MacroState{false, 0, true});
    }
  }

  std::optional<MacroState> look_up(std::string_view name) {
    std::optional<MacroState> state = known_.predefined(name);
    if (!state) {
      if (const auto found = macros_.find(name); found != macros_.end()) {
        state = found->second;
      } else if (known_.may_be_defined && !known_.may_be_defined(name)) {
        state = {false, 0, false};
      }
    }
    saw_watched_ |= state && state->is_watched;
    return state;
  }

  Integer evaluate(Range expression) {
    std::vector<std::string_view> words;
    for (Index i = expression.begin; i < expression.end; ++i) words.push_back(tokens_.text(i));
    return Condition(std::move(words), [&](std::string_view name) { return look_up(name); }).evaluate();
  }

  const Tokens& tokens_;
  const KnownMacros& known_;
  std::vector<Chain> chains_;
  std::vector<Open> open_;
  std::unordered_map<std::string_view, std::optional<MacroState>> macros_;
  bool saw_watched_ = false;
};

}  // namespace

std::vector<Chain> read_chains(const Tokens& tokens, const KnownMacros& known) {
  return ChainReader(tokens, known).run();
}

std::vector<Range> skipped_code(const std::vector<Chain>& chains) {
  std::vector<Range> skipped;
  for (const Chain& chain : chains) {
    for (const Branch& branch : chain.branches) {
      if (branch.taken == Taken::No && !branch.code.empty()) skipped.push_back(branch.code);
    }
  }
  std::ranges::sort(skipped, {}, &Range::begin);
  return skipped;
}

bool covers(const std::vector<Range>& ranges, Index token) {
  const auto found = std::ranges::upper_bound(ranges, token, {}, &Range::end);
  return found != ranges.end() && found->begin <= token;
}

}  // namespace kw::source
