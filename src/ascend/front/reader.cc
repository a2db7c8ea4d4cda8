#include "ascend/front/reader.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace kw::ascend {
namespace {

// Everything that walks the tree recurses, so its depth is bounded here, once.
constexpr int kMaxDepth = 250;
constexpr std::size_t kMaxNodes = 2'000'000;

Place place_of(source::Position position) {
  return {static_cast<std::uint32_t>(position.line), static_cast<std::uint32_t>(position.column)};
}

std::optional<std::int64_t> integer_literal(std::string_view text) {
  while (!text.empty() && contains("uUlL", text.substr(text.size() - 1))) text.remove_suffix(1);
  int base = 10;
  if (text.size() > 1 && text[0] == '0') {
    const char mark = text[1];
    base = mark == 'x' || mark == 'X' ? 16 : mark == 'b' ? 2 : 8;
    text.remove_prefix(base == 8 ? 1 : 2);
  }
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return static_cast<std::int64_t>(value);
}

// None, unless a suffix gives one.
Type type_of_literal(std::string_view text, std::int64_t value) {
  const std::string suffix = to_lower(text.substr(text.find_last_not_of("uUlL") + 1));
  const bool is_unsigned = contains(suffix, "u") || value < 0;
  if (contains(suffix, "l") || (is_unsigned && static_cast<std::uint64_t>(value) > UINT32_MAX))
    return {.bits = 64, .is_unsigned = is_unsigned};
  return is_unsigned ? Type{.bits = 32, .is_unsigned = true} : Type{};
}

std::optional<double> real_literal(std::string_view text) {
  const bool is_hex = text.starts_with("0x");
  if (is_hex) text.remove_prefix(2);
  if (text.find_first_of(is_hex ? "pP" : ".eE") == std::string_view::npos) return std::nullopt;
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value,
                  is_hex ? std::chars_format::hex : std::chars_format::general);
  return value;
}

}  // namespace

Reader::Reader(std::string_view text, const std::string& file, TranslationUnit& program, Place place)
    : file_(file), program_(program) {
  const source::Tokens tokens(text);
  const auto where = [&](source::Offset offset) {
    return place.line != 0 ? place : place_of(tokens.position_at(offset));
  };
  if (!tokens.diagnostics().empty())
    fail_at(where(tokens.diagnostics().front().offset), tokens.diagnostics().front().message);

  auto directive = tokens.directives().begin();
  for (source::Index i = 0; i < tokens.size(); ++i) {
    const source::Token& token = tokens[i];
    const std::string_view spelling = tokens.text(i);
    const Place here = where(token.begin);
    if (spelling == ">>" || spelling == ">>>") {
      // These may close templates, so the parser joins them again where they are a shift.
      for (std::uint32_t k = 0; k < spelling.size(); ++k)
        lexemes_.push_back({spelling.substr(k, 1), token.kind, {here.line, here.column + k}});
    } else {
      lexemes_.push_back({spelling, token.kind, here});
    }
    while (directive != tokens.directives().end() && directive->hash <= i) ++directive;
    const bool another_starts = directive != tokens.directives().end() && directive->hash == i + 1;
    if (token.in_directive && (!tokens[i + 1].in_directive || another_starts))
      lexemes_.push_back({.kind = source::Kind::Other, .place = here, .ends_directive = true});
  }
  lexemes_.push_back({.place = lexemes_.empty() ? where(0) : lexemes_.back().place});
}

Reader::Nesting::Nesting(Reader& reader) : reader_(reader) {
  if (++reader.nesting_ > kMaxDepth)
    reader.fail_at(reader.peek().place, fmt::format("this is nested more than {} deep", kMaxDepth));
}

const Lexeme& Reader::peek(std::size_t ahead) const {
  return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& Reader::take() {
  if (at_end()) fail_at(peek().place, "the file ends too early");
  return lexemes_[position_++];
}

bool Reader::accept(std::string_view spelling) {
  if (!at(spelling)) return false;
  ++position_;
  return true;
}

void Reader::expect(std::string_view spelling) {
  if (!accept(spelling)) fail_expecting(fmt::format("`{}`", spelling));
}

std::string_view Reader::expect_name() {
  if (!at_name()) fail_expecting("a name");
  return take().text;
}

void Reader::skip_group() {
  std::size_t open = 0;
  do {
    const std::string_view text = take().text;
    if (text == "(" || text == "[" || text == "{") ++open;
    if (open > 0 && (text == ")" || text == "]" || text == "}")) --open;
  } while (open > 0);
}

void Reader::fail_at(Place place, std::string_view message) const {
  fail("{}:{}:{}: {}", file_, place.line, place.column, message);
}

void Reader::fail_expecting(std::string_view what) const {
  const std::string found = peek().text.empty()
                                ? std::string(at_end() ? "the end of the file" : "the end of the line")
                                : fmt::format("`{}`", elide(peek().text, 30));
  fail_at(peek().place, fmt::format("expected {}, but found {}", what, found));
}

Node* Reader::make(Kind kind, Place place, std::initializer_list<const Node*> children) {
  if (program_.nodes.size() >= kMaxNodes)
    fail_at(place, "the file has more than the limit of 2 million terms");
  Node& node = program_.nodes.emplace_back();
  node.kind = kind;
  node.place = place;
  node.id = static_cast<std::uint32_t>(program_.nodes.size() - 1);
  for (const Node* child : children) adopt(&node, child);
  return &node;
}

void Reader::adopt(Node* parent, const Node* child) {
  if (child->depth >= kMaxDepth)
    fail_at(child->place, fmt::format("this is nested more than {} deep", kMaxDepth));
  parent->depth = std::max<std::uint16_t>(parent->depth, child->depth + 1);
  parent->children.push_back(child);
}

void Reader::adopt_parameter(Node* parent, const Node* parameter) {
  adopt(parent, parameter);
  parent->children.pop_back();
  parent->parameters.push_back(parameter);
}

Node* Reader::integer(std::int64_t number, Place place) {
  Node* node = make(Kind::integer, place);
  node->number = number;
  return node;
}

Node* Reader::word(std::string_view text, Place place) {
  Node* node = make(Kind::word, place);
  node->text = text;
  return node;
}

Node* Reader::builtin(Builtin which, Place place) {
  Node* node = make(Kind::builtin, place);
  node->number = static_cast<std::int64_t>(which);
  return node;
}

Node* Reader::binary(Op op, const Node* left, const Node* right) {
  Node* node = make(Kind::binary, left->place, {left, right});
  node->op = op;
  return node;
}

Node* Reader::opaque(std::string_view what, Place place) {
  Node* node = make(Kind::opaque, place);
  node->text = what;
  return node;
}

Node* Reader::literal() {
  const Lexeme& lexeme = peek();
  if (lexeme.kind == source::Kind::String || lexeme.kind == source::Kind::Character)
    return word(lexeme.kind == source::Kind::String ? source::string_value(take().text) : take().text,
                lexeme.place);
  if (lexeme.kind != source::Kind::Number) fail_expecting("an expression");
  const std::string digits = replace_all(take().text, "'", "");
  if (const auto number = integer_literal(digits)) {
    Node* node = integer(*number, lexeme.place);
    node->type = type_of_literal(digits, *number);
    return node;
  }
  const auto real = real_literal(digits);
  if (!real) fail_at(lexeme.place, fmt::format("`{}` is not a number of at most 64 bits", elide(digits, 30)));
  Node* node = make(Kind::real, lexeme.place);
  node->number = std::bit_cast<std::int64_t>(*real);
  return node;
}

Node* Reader::prefixed(std::string_view spelling, const Node* operand) {
  const Place place = operand->place;
  if (spelling == "!") return binary(Op::equal, operand, integer(0, place));
  if (spelling == "-" && operand->kind == Kind::integer && operand->number > 0) {
    Node* node = integer(-operand->number, place);
    if (operand->type.bits == 64) node->type = operand->type;
    return node;
  }
  return binary(Op::subtract, integer(spelling == "-" ? 0 : -1, place), operand);
}

void Reader::close_scope(std::size_t mark) {
  for (; declared_.size() > mark; declared_.pop_back()) variables_[declared_.back()].pop_back();
}

Node* Reader::declare(std::string_view name, Place place) {
  Node* node = make(Kind::declare, place);
  node->text = name;
  node->number = function_.slots++;
  variables_[name].push_back(node);
  declared_.push_back(name);
  return node;
}

bool Reader::is_variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found != variables_.end() && !found->second.empty();
}

Node* Reader::variable(std::string_view name, Place place) {
  if (!is_variable(name)) return nullptr;
  const Node* declaration = variables_[name].back();
  Node* node = make(Kind::variable, place);
  node->text = name;
  node->number = declaration->number;
  node->type = declaration->type;
  return node;
}

}  // namespace kw::ascend
