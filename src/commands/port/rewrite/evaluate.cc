#include "commands/port/rewrite/evaluate.h"

#include <algorithm>
#include <cctype>
#include <string_view>

#include "commands/port/rewrite/arithmetic.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Range;
using source::Tokens;
using Words = std::vector<std::string>;

constexpr int kMostSteps = 200;
constexpr std::size_t kMostWords = 1000;
constexpr Index kLongestFunction = 20000;  // In tokens. Keeps generated code from costing n².

Words words_of(const Tokens& tokens, Range range) {
  Words words;
  for (Index i = range.begin; i < range.end; ++i) {
    if (tokens.is(i, "std") && tokens.is(i + 1, "::")) {
      ++i;
    } else {
      words.emplace_back(tokens.text(i));
    }
  }
  return words;
}

Words words_of(std::string_view text) {
  const Tokens tokens(text);
  return words_of(tokens, {0, tokens.size()});
}

bool is_name(std::string_view word) {
  const bool is_builtin = word == "sizeof" || word == "static_cast" || word == "min" || word == "max";
  return (std::isalpha(static_cast<unsigned char>(word[0])) != 0 || word[0] == '_') && !is_builtin &&
         !size_of_type(word);
}

// The arguments in the brackets at words[i]; leaves `i` at the closing one.
std::vector<Words> arguments_at(const Words& words, std::size_t& i) {
  std::vector<Words> arguments(1);
  int depth = 0;
  while (++i < words.size()) {
    const std::string& word = words[i];
    if (word == "(" || word == "{") ++depth;
    if ((word == ")" || word == "}") && depth-- == 0) break;
    if (word == "," && depth == 0) {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(word);
    }
  }
  return arguments;
}

// The definition that `file` sees: that of -D, else its own, else that of the headers that it meets.
// Null when there is none, or when the candidates disagree.
template <typename Entry>
const Entry* visible(std::span<const Entry> entries, const FileRewrite& file, std::string Entry::* value) {
  // A tree of samples may define TILE in every folder. The compiler then says which one is meant.
  constexpr std::size_t kMostRivals = 500;
  if (entries.size() > kMostRivals) return nullptr;
  const auto rank = [&](const Entry& entry) {
    if (entry.file.empty()) return 3;
    if (entry.file == file.path) return 2;
    const std::string_view extension = entry.file.substr(entry.file.rfind('.') + 1);
    const bool is_header = extension.starts_with('h') || extension == "cuh";
    return is_header && file.project.may_meet(file.path, entry.file) ? 1 : 0;
  };
  const Entry* best = nullptr;
  int best_rank = 0;
  bool agree = true;
  for (const Entry& entry : entries) {
    const int entry_rank = rank(entry);
    if (entry_rank > best_rank) {
      best = &entry;
      best_rank = entry_rank;
      agree = true;
    } else if (best != nullptr && entry_rank == best_rank) {
      agree = agree && entry.*value == best->*value;
    }
  }
  return agree ? best : nullptr;
}

// The #define that holds the token, seen as a function.
std::optional<FunctionOutline> macro_at(const Tokens& tokens, Index at) {
  const source::Directive* directive = tokens.directive_of(at);
  if (directive == nullptr) return std::nullopt;
  const Index name = directive->body.begin;
  const bool has_parameters = tokens[name + 1].begin == tokens[name].end && tokens.is(name + 1, "(");
  const Index body = std::min(has_parameters ? tokens.partner(name + 1) : name, at - 1) + 1;
  return FunctionOutline{.head = name, .name = name, .body = {body, directive->body.end}};
}

bool uses_macro_parameter(const Tokens& tokens, const Words& words, Index at) {
  const std::optional<FunctionOutline> macro = macro_at(tokens, at);
  return macro && std::ranges::any_of(words, [&](const std::string& word) {
           return is_name(word) && find_token(tokens, {macro->name + 1, macro->body.begin}, word) != kNoToken;
         });
}

bool is_member(const Tokens& tokens, Index i) {
  return tokens.is(i - 1, ".") || tokens.is(i - 1, "->") || tokens.is(i - 1, "::");
}

bool may_change(const Tokens& tokens, Index name) {
  const std::string_view before = tokens.text(name - 1);
  const std::string_view after = tokens.text(tokens.is(name + 1, ".") ? name + 3 : name + 1);
  const bool compares = after == "==" || after == "!=" || after == "<=" || after == ">=";
  return (after.ends_with('=') && !compares) || after == "++" || after == "--" || before == "++" ||
         before == "--" || before == "&" || before == ">>";
}

// Whether the name is a whole argument of a call, which may take it by reference.
bool is_handed_on(const Tokens& tokens, Index name) {
  if (!tokens.is(name + 1, ",") && !tokens.is(name + 1, ")")) return false;
  if (!tokens.is(name - 1, ",") && !tokens.is(name - 1, "(")) return false;
  Index i = name - 1;
  for (; i < tokens.size() && !tokens.is(i, "("); --i) {
    if (tokens.is(i, "<<<") || tokens.is(i, ";")) return false;
    i = std::min(i, tokens.partner(i));
  }
  const std::string_view callee = tokens.text(i - 1);
  const bool by_value = callee == "dim3" || tokens.is(i - 2, "dim3") || callee.ends_with("printf") ||
                        callee.starts_with("cu") || callee.starts_with("hip") || callee == "min" ||
                        callee == "max" || callee.find("ceil") != std::string_view::npos ||
                        callee.find("CEIL") != std::string_view::npos;
  return tokens.is(i - 1, Kind::Identifier) && !by_value;
}

// The first token of the statement that declares the name at `i`, or kNoToken for a mere use.
Index declaration_start(const Tokens& tokens, Index i) {
  const auto follows_type = [&](Index name) {
    return tokens.is(name - 1, Kind::Identifier) && !tokens.is(name - 1, "return") &&
           !tokens.is(name - 1, "else");
  };
  if (!follows_type(i) && !tokens.is(i - 1, ",")) return kNoToken;
  bool typed = follows_type(i);
  Index start = i;
  for (; start > 0 && !tokens.is(start - 1, ";") && !tokens.is(start - 1, "{") && !tokens.is(start - 1, "}");
       --start) {
    if (tokens.is(start - 1, "(") || tokens.is(start - 1, "<<<")) return follows_type(i) ? start : kNoToken;
    if (tokens.is(start - 1, ")") && tokens.partner(start - 1) != kNoToken)
      start = tokens.partner(start - 1) + 1;
    typed |= tokens.is(start, Kind::Identifier) && follows_type(start);
  }
  return typed ? start : kNoToken;
}

}  // namespace

std::optional<std::int64_t> Evaluator::integer(Range expression) {
  steps_left_ = kMostSteps;
  const Words written = words_of(file_.tokens, expression);
  Words words;
  if (uses_macro_parameter(file_.tokens, written, expression.begin) || !expand_macros(written, words))
    return std::nullopt;
  return integer_of(words, expression.begin);
}

std::optional<BlockShape> Evaluator::shape(Range expression) {
  steps_left_ = kMostSteps;
  return shape_of(words_of(file_.tokens, expression), expression.begin);
}

bool Evaluator::expand_macros(const Words& words, Words& out) {
  source::Expander expander([&](std::string_view name) -> std::vector<const Macro*> {
    const Macro* const macro = visible(file_.project.macros(name), file_, &Macro::body);
    if (macro == nullptr || --steps_left_ < 0) return {};
    macros_.emplace_back(name);
    return {macro};
  });
  source::Words written;
  for (const std::string& word : words) written.push_back({word});
  try {
    for (source::Word& word : expander.expand(written)) {
      if (word.text == "::" && !out.empty() && out.back() == "std") {
        out.pop_back();
      } else {
        out.push_back(std::move(word.text));
      }
    }
  } catch (const source::ExpansionError&) {
    return false;
  }
  return out.size() <= kMostWords;
}

std::optional<std::int64_t> Evaluator::integer_of(const Words& expression, Index at) {
  Words numbers;
  for (std::size_t i = 0; i < expression.size(); ++i) {
    if (!is_name(expression[i])) {
      numbers.push_back(expression[i]);
      continue;
    }
    const std::optional<BlockShape> value = shape_of_name(expression[i], at);
    std::size_t axis = 0;
    if (i + 2 < expression.size() && expression[i + 1] == ".") {
      i += 2;
      axis = expression[i].size() == 1 ? std::string_view("xyz").find(expression[i]) : std::string_view::npos;
    }
    if (!value || axis >= value->size()) return std::nullopt;
    numbers.push_back(std::to_string((*value)[axis]));
  }
  return calculate(numbers);
}

std::optional<BlockShape> Evaluator::shape_of(const Words& expression, Index at) {
  Words words;
  if (uses_macro_parameter(file_.tokens, expression, at) || !expand_macros(expression, words) ||
      words.empty())
    return std::nullopt;
  if (words.size() == 1 && is_name(words[0])) return shape_of_name(words[0], at);

  // dim3(a, b), {a, b} and the (a, b) of a declaration are lists; (a + b) / 2 is not.
  std::size_t bracket = words[0] == "dim3" && words.size() > 1 ? 1 : 0;
  std::vector<Words> extents;
  if (words[bracket] == "(" || words[bracket] == "{") extents = arguments_at(words, bracket);
  if (extents.empty() || bracket + 1 != words.size()) extents = {words};

  BlockShape shape{1, 1, 1};
  if (extents.size() > shape.size()) return std::nullopt;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const std::optional<std::int64_t> extent = integer_of(extents[axis], at);
    if (!extent) return std::nullopt;
    shape[axis] = *extent;
  }
  return shape;
}

std::optional<BlockShape> Evaluator::shape_of_name(const std::string& name, Index at) {
  if (--steps_left_ < 0) return std::nullopt;
  if (const Local local = find_local(name, at); local.declared) {
    std::optional<BlockShape> shape;
    for (const auto& [axis, value] : local.assignments) {
      const std::optional<BlockShape> assigned =
          value.empty() ? BlockShape{1, 1, 1} : shape_of(words_of(file_.tokens, value), value.begin);
      if (!axis || !assigned) {
        shape = assigned;
      } else if (shape) {
        (*shape)[*axis] = assigned->front();
      }
    }
    return shape;
  }
  const Constant* constant = visible(file_.project.constants(name), file_, &Constant::value);
  return constant != nullptr ? shape_of(words_of(constant->value), kNoToken) : std::nullopt;
}

Evaluator::Local Evaluator::find_local(std::string_view name, Index at) const {
  const Tokens& tokens = file_.tokens;
  const auto unknown = [] { return Local{.declared = true}; };
  const std::optional<FunctionOutline> macro = macro_at(tokens, at);
  const FunctionOutline* function = macro ? &*macro : function_at(functions_, at);
  if (function == nullptr) return {};
  if (function->body.size() > kLongestFunction) return unknown();

  Index declared = at - 1;
  Index start = kNoToken;
  for (; declared >= function->body.begin; --declared) {
    if (tokens.is(declared, "}")) declared = std::min(declared, tokens.partner(declared));
    if (!tokens.is(declared, name) || tokens[declared].in_directive != macro.has_value()) continue;
    start = declaration_start(tokens, declared);
    if (start != kNoToken) break;
  }
  if (start == kNoToken) {
    // It means what it means where the macro is used, which for a header may be anywhere.
    const auto has_its_own = [&](const FunctionOutline& each) {
      return find_token(tokens, {each.head, each.body.end}, name) != kNoToken;
    };
    if (macro) {
      bool is_global = file_.path.ends_with(".cu") && std::ranges::none_of(functions_, has_its_own);
      for (Index i = 0; is_global && i < tokens.size(); ++i)
        is_global = !tokens[i].in_directive || !tokens.is(i, name) || !tokens.is(i - 1, Kind::Identifier);
      return is_global ? Local{} : unknown();
    }
    return find_token(tokens, {function->head, function->body.begin}, name) == kNoToken ? Local{} : unknown();
  }

  const bool assigns = tokens.is(declared + 1, "=");
  Range initialiser{declared + (assigns ? 2 : 1), declared + 1};
  for (; initialiser.end < at && !tokens.is(initialiser.end, ";") && !tokens.is(initialiser.end, ",");
       ++initialiser.end) {
    if (const Index partner = tokens.partner(initialiser.end); partner != kNoToken)
      initialiser.end = std::max(initialiser.end, partner);
  }
  bool constant = false;
  bool integral = false;
  for (Index i = start; i < declared; ++i) {
    constant |= tokens.text(i).starts_with("const");
    integral |= is_integer_type(tokens.text(i)) || tokens.is(i, "dim3") || tokens.is(i, "auto");
  }
  // Under #if, another branch may declare it too.
  const bool conditional =
      !macro && tokens[initialiser.end + 1].in_directive && tokens.text(initialiser.end + 2).starts_with("e");
  if (!integral || conditional) return unknown();

  Local local{.declared = true};
  // A dim3 starts as 1, 1, 1.
  if (!initialiser.empty() || tokens.is(start, "dim3") || tokens.is(declared - 1, "dim3"))
    local.assignments.push_back({std::nullopt, initialiser});
  return constant || follow_assignments(declared, at, *function, local) ? local : unknown();
}

// Adds the assignments that every path to `at` makes. False if the variable may change in any other way.
bool Evaluator::follow_assignments(Index declared, Index at, const FunctionOutline& function,
                                   Local& local) const {
  const Tokens& tokens = file_.tokens;
  const std::string_view name = tokens.text(declared);
  Index end = at;        // What comes later counts only as far as a loop may lead back from it.
  Index branch_end = 0;  // Of a block that is over before `at`.
  for (Index i = declared + 1; i <= end && i < function.body.end; ++i) {
    if (tokens.is(i, "for") || tokens.is(i, "while") || tokens.is(i, "do")) {
      const Index body = tokens.is(i, "do") ? i + 1 : tokens.partner(i + 1) + 1;
      end = std::max(end, statement_at(tokens, body, function.body.end).end);
    }
    if (tokens.is(i, "{") && tokens.partner(i) < at) branch_end = std::max(branch_end, tokens.partner(i));
    if (tokens.is(i, "case") || (tokens.is(i, "#") && tokens.text(i + 1).starts_with("if"))) branch_end = at;
    if (!tokens.is(i, name) || is_member(tokens, i)) continue;
    if (!may_change(tokens, i) && (i >= at || !is_handed_on(tokens, i))) continue;

    const bool of_member = tokens.is(i + 1, ".");
    const Index sign = of_member ? i + 3 : i + 1;
    const bool starts_statement = tokens.is(i - 1, ";") || tokens.is(i - 1, "{") || tokens.is(i - 1, "}");
    if (i < branch_end || !starts_statement || !tokens.is(sign, "=")) return false;
    const Range value = statement_at(tokens, sign + 1, function.body.end);
    if (value.begin <= at && at < value.end && end == at)
      break;  // `at` is the value: it sees what came before.
    const std::size_t axis = std::string_view("xyz").find(tokens.text(i + 2));
    if (value.end >= at || value.empty() || (of_member && axis == std::string_view::npos)) return false;
    local.assignments.push_back({of_member ? std::optional(axis) : std::nullopt, value});
  }
  return true;
}

}  // namespace kw::port
