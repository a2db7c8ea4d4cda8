#include "source/preprocessor/macros.h"

#include <algorithm>

namespace kw::source {
namespace {

constexpr std::size_t kMaxExpandedBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxCombinations = 1024;
constexpr int kMaxDepth = 128;

void append(Words& out, WordSpan words, bool space_before) {
  out.insert(out.end(), words.begin(), words.end());
  if (!words.empty()) out[out.size() - words.size()].space_before = space_before;
}

}  // namespace

Words to_words(std::string_view text) {
  // The semicolon keeps a leading # from starting a directive.
  const std::string padded = "; " + std::string(text);
  const Tokens tokens(padded);
  Words words;
  words.reserve(tokens.size());
  for (Index i = 1; i < tokens.size(); ++i) {
    words.push_back({std::string(tokens.text(i)), tokens[i].kind, tokens[i - 1].end < tokens[i].begin});
  }
  return words;
}

std::string to_text(WordSpan words) {
  std::string text;
  for (const Word& word : words) {
    if (word.space_before && !text.empty()) text += ' ';
    text += word.text;
  }
  return text;
}

std::string to_string_literal(std::string_view value) {
  std::string literal = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n' || c == '\r') literal += '\\';
    literal += c == '\n' ? 'n' : (c == '\r' ? 'r' : c);
  }
  return literal + '"';
}

std::size_t closing_bracket(WordSpan words, std::size_t open) {
  int depth = 0;
  for (std::size_t i = open; i < words.size(); ++i) {
    if (words[i].text == "(") ++depth;
    if (words[i].text == ")" && --depth == 0) return i;
  }
  return words.size();
}

bool mentions(WordSpan words, std::span<const std::string> names) {
  return std::ranges::any_of(words,
                             [&](const Word& word) { return std::ranges::count(names, word.text) > 0; });
}

std::vector<std::string> parameter_names(std::span<const std::string> parameters) {
  std::vector<std::string> names;
  for (const std::string& parameter : parameters) {
    names.push_back(parameter == "..." ? "__VA_ARGS__" : parameter.substr(0, parameter.find_first_of(" .")));
  }
  return names;
}

Arguments bind_arguments(std::span<const std::string> parameters, WordSpan inside) {
  const std::vector<std::string> names = parameter_names(parameters);
  Arguments arguments;
  for (const std::string& name : names) arguments[name];
  std::size_t current = 0;
  int depth = 0;
  for (const Word& word : inside) {
    if (current >= names.size()) break;
    depth += static_cast<int>(word.text == "(") - static_cast<int>(word.text == ")");
    if (word.text == "," && depth == 0 && !parameters[current].ends_with("...")) {
      ++current;
    } else {
      arguments[names[current]].push_back(word);
    }
  }
  return arguments;
}

const Macro* Expander::choose(const Word& word) {
  if (word.kind != Kind::Identifier || mentions({&word, 1}, active_) || mentions({&word, 1}, unknowns_)) {
    return nullptr;
  }
  const std::vector<const Macro*> candidates = definitions_(word.text);
  if (candidates.size() <= 1) return candidates.empty() ? nullptr : candidates[0];
  const auto made = std::ranges::find(choices_, word.text, &Choice::name);
  if (made != choices_.end()) return candidates[made->index];
  choices_.push_back({word.text, 0, candidates.size()});
  return candidates[0];
}

bool Expander::next_combination() {
  count_work(kMaxExpandedBytes / kMaxCombinations);
  while (!choices_.empty() && ++choices_.back().index == choices_.back().count) choices_.pop_back();
  return !choices_.empty();
}

// NOLINTNEXTLINE(misc-no-recursion): kMaxDepth bounds it.
Words Expander::expand(WordSpan words) {
  if (++depth_ > kMaxDepth) throw ExpansionError("they nest too deeply");
  Words out;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool follows_string = !out.empty() && out.back().kind == Kind::String;
    if (follows_string && words[i].text == "(") {
      const std::size_t end = std::min(closing_bracket(words, i) + 1, words.size());
      append(out, words.subspan(i, end - i), words[i].space_before);
      i = end - 1;
      continue;
    }
    const Word& word = words[i];
    const Macro* macro = choose(word);
    const bool is_called = i + 1 < words.size() && words[i + 1].text == "(";
    if (macro == nullptr || (macro->takes_arguments && !is_called)) {
      out.push_back(word);
      continue;
    }
    Arguments arguments;
    if (macro->takes_arguments) {
      const std::size_t close = closing_bracket(words, i + 1);
      arguments = bind_arguments(macro->parameters, words.subspan(i + 2, close - i - 2));
      i = close;
    }
    const Words body = substitute(to_words(macro->body), arguments);
    active_.push_back(word.text);
    append(out, expand(body), word.space_before);
    active_.pop_back();
  }
  --depth_;
  return out;
}

void Expander::count_work(std::size_t bytes) {
  work_ += bytes;
  if (work_ > kMaxExpandedBytes) throw ExpansionError("the result is too large");
}

void Expander::stringify(const Words& argument, Words& out) const {
  if (!mentions(argument, unknowns_)) {
    out.push_back({to_string_literal(to_text(argument)), Kind::String, true});
  } else if (argument.size() == 1) {
    out.push_back({"#", Kind::Punctuator, true});
    append(out, argument, false);
  } else {
    throw ExpansionError("`" + to_text(argument) + "` is made a string before its parameters are known");
  }
}

// NOLINTNEXTLINE(misc-no-recursion): expand() bounds it.
Words Expander::substitute(WordSpan body, const Arguments& arguments, bool expand_arguments) {
  const auto is = [&](std::size_t i, std::string_view text) {
    return i < body.size() && body[i].text == text;
  };
  Words out;
  bool left_was_empty = false;
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (is(i, "##") || (is(i, "#") && i + 1 < body.size() && arguments.contains(body[i + 1].text))) continue;
    Words part;
    const auto argument = arguments.find(body[i].text);
    const bool is_pasted = is(i - 1, "##") || is(i + 1, "##");
    if (argument == arguments.end()) {
      part = {body[i]};
    } else if (is(i - 1, "#")) {
      stringify(argument->second, part);
    } else {
      part = is_pasted || !expand_arguments ? argument->second : expand(argument->second);
    }
    for (const Word& word : part) count_work(word.text.size() + sizeof word);

    const bool joins =
        is(i - 1, "##") && !left_was_empty && !out.empty() && !part.empty() && out.back().text != ",";
    if (joins) out.back().text += part[0].text;
    append(out, WordSpan(part).subspan(joins ? 1 : 0), body[i].space_before);
    left_was_empty = part.empty();
  }
  return out;
}

}  // namespace kw::source
