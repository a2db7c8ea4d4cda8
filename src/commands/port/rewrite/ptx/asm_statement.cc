#include "commands/port/rewrite/ptx/asm_statement.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace kw::port::ptx {
namespace {

using source::Kind;

// Splits at the colons outside brackets. Two of them in a row are one token.
std::vector<WordSpan> sections_of(WordSpan inside) {
  std::vector<WordSpan> sections;
  std::size_t start = 0;
  for (std::size_t i = 0; i < inside.size(); ++i) {
    const std::string& text = inside[i].text;
    if (text == "(") i = closing_bracket(inside, i);
    if (text != ":" && text != "::") continue;
    sections.push_back(inside.subspan(start, i - start));
    if (text == "::") sections.emplace_back();
    start = i + 1;
  }
  sections.push_back(inside.subspan(start));
  return sections;
}

// nvcc does not insist on the commas between operands, and real code leaves some out.
bool read_operands(WordSpan words, bool are_outputs, std::span<const std::string> macro_parameters,
                   std::vector<AsmOperand>& operands) {
  while (!words.empty()) {
    AsmOperand operand;
    operand.is_output = are_outputs;
    if (words.size() > 3 && words[0].text == "[" && words[2].text == "]") {
      operand.name = words[1].text;
      words = words.subspan(3);
    }
    const std::size_t open = std::ranges::find(words, "(", &Word::text) - words.begin();
    const std::size_t close = closing_bracket(words, open);
    if (open == 0 || close == words.size()) return false;
    // The lowering needs no constraint, so one that comes from a parameter may stay unknown.
    const WordSpan constraint = words.first(open);
    const auto is_known = [&](const Word& word) {
      return word.kind == Kind::String || word.text == "#" || source::mentions({&word, 1}, macro_parameters);
    };
    if (!std::ranges::all_of(constraint, is_known)) return false;
    operand.constraint = join_literals(constraint).value_or("");
    operand.expression = to_text(words.subspan(open + 1, close - open - 1));
    operands.push_back(std::move(operand));
    words = words.subspan(close + 1);
    if (!words.empty() && words[0].text == ",") words = words.subspan(1);
  }
  return true;
}

// The inside of `{ ... }` or of `do { ... } while (0)`, and any other words as they are.
WordSpan without_block(WordSpan words) {
  constexpr std::size_t kLoopEnd = 4;
  if (!words.empty() && words.back().text == ";") words = words.first(words.size() - 1);
  if (words.size() > kLoopEnd && words[0].text == "do") {
    const std::string& condition = words[words.size() - 2].text;
    if (condition == "0" || condition == "false") words = words.subspan(1, words.size() - kLoopEnd - 1);
  }
  const bool is_block = words.size() > 1 && words.front().text == "{" && words.back().text == "}";
  return is_block ? words.subspan(1, words.size() - 2) : words;
}

WordSpan after_keywords(WordSpan words) {
  const auto end = std::find_if_not(words.begin() + 1, words.end(),
                                    [](const Word& word) { return is_asm_qualifier(word.text); });
  return {end, words.end()};
}

}  // namespace

std::string AsmStatement::literal_text() const {
  std::string result;
  for (const Word& word : text) result += word.kind == Kind::String ? source::string_value(word.text) : " ";
  return result;
}

bool AsmStatement::agree_with(const AsmStatement& other) {
  if (to_text(text) != to_text(other.text) ||
      !std::ranges::equal(operands, other.operands, {}, &AsmOperand::expression, &AsmOperand::expression)) {
    return false;
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].constraint != other.operands[i].constraint) operands[i].constraint.clear();
  }
  return true;
}

bool AsmStatement::has_foreign_constraint() const {
  return std::ranges::any_of(operands, [](const AsmOperand& operand) {
    return operand.constraint.find_first_not_of("=+&hrlqfdniC0123456789") != std::string::npos;
  });
}

bool is_asm_keyword(std::string_view word) { return word == "asm" || word == "__asm__" || word == "__asm"; }

bool is_asm_qualifier(std::string_view word) {
  return word == "volatile" || word == "__volatile__" || word == "__volatile" || word == "inline" ||
         word == "__inline__";
}

std::optional<AsmStatement> read_asm(WordSpan inside, std::span<const std::string> macro_parameters) {
  std::vector<WordSpan> sections = sections_of(inside);
  sections.resize(std::max<std::size_t>(sections.size(), 4));
  AsmStatement statement;
  statement.text.assign(sections[0].begin(), sections[0].end());
  statement.clobbers_memory = std::ranges::count(sections[3], "\"memory\"", &Word::text) > 0;
  const bool readable = read_operands(sections[1], true, macro_parameters, statement.operands) &&
                        read_operands(sections[2], false, macro_parameters, statement.operands);
  return readable ? std::optional(std::move(statement)) : std::nullopt;
}

std::optional<std::string> join_literals(WordSpan words) {
  std::string result;
  for (const Word& word : words) {
    if (word.kind != Kind::String) return std::nullopt;
    result += source::string_value(word.text);
  }
  return result;
}

std::optional<WordSpan> inside_of_asm(WordSpan words) {
  words = without_block(words);
  if (words.empty() || !is_asm_keyword(words[0].text)) return std::nullopt;
  words = after_keywords(words);
  if (!words.empty() && words.back().text == ";") words = words.first(words.size() - 1);
  if (words.empty() || words[0].text != "(" || closing_bracket(words, 0) + 1 != words.size())
    return std::nullopt;
  return words.subspan(1, words.size() - 2);
}

bool forwards_to_asm(const Macro& macro) {
  if (!contains(macro.body, "asm")) return false;
  const Words body = to_words(macro.body);
  if (!macro.takes_arguments)
    return !body.empty() && is_asm_keyword(body[0].text) && after_keywords(body).empty();
  const auto inside = inside_of_asm(body);
  if (!inside) return false;
  const std::vector<std::string> parameters = parameter_names(macro.parameters);
  const auto statement = read_asm(*inside, parameters);
  return mentions(statement ? WordSpan(statement->text) : *inside, parameters);
}

}  // namespace kw::port::ptx
