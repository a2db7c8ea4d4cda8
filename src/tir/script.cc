#include "tir/script.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "base/pattern.h"
#include "base/text.h"

namespace kw::tir {
namespace {

using Kind = Expression::Kind;

constexpr int kDeepestExpression = 1000;
constexpr int kDeepestBlock = 200;

struct Operator {
  std::string_view text;
  int precedence;
};

constexpr int kNotPrecedence = 3;
constexpr int kSignPrecedence = 7;
constexpr std::array<Operator, 14> kOperators{{{"or ", 1},
                                               {"and ", 2},
                                               {"<=", 4},
                                               {">=", 4},
                                               {"==", 4},
                                               {"!=", 4},
                                               {"<", 4},
                                               {">", 4},
                                               {"+", 5},
                                               {"-", 5},
                                               {"*", 6},
                                               {"//", 6},
                                               {"/", 6},
                                               {"%", 6}}};

bool is_word_part(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || (c & 0x80) != 0;
}

Expression operation(std::string_view text, Expression operand) {
  Expression result{Kind::operation, text};
  result.items.push_back(std::move(operand));
  return result;
}

class LineParser {
 public:
  explicit LineParser(std::string_view line) : rest_(line) {}

  Statement statement() {
    Statement result{.line = rest_};
    for (const std::string_view keyword : {"def ", "for ", "if ", "elif ", "while ", "with ", "else:"}) {
      if (result.keyword.empty() && take(keyword)) result.keyword = keyword.substr(0, keyword.size() - 1);
    }
    if (result.keyword == "def") {
      result.value = {Kind::name, word()};
      expect("(");
      while (!take(")")) {
        Expression& parameter = result.targets.emplace_back(Kind::keyword, word());
        expect(":");
        parameter.items.push_back(expression(0, 0));
        take(",");
      }
    } else if (result.keyword == "for") {
      while (!take("in ")) {
        result.targets.push_back({Kind::name, word()});
        take(",");
      }
      result.value = expression(0, 0);
    } else if (result.keyword.empty()) {
      assignment(result);
    } else if (result.keyword != "else") {
      result.value = expression(0, 0);
      if (take("as ")) result.targets.push_back(expression(0, 0));
      expect(":");
    }
    return result;
  }

 private:
  bool take(std::string_view text) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void expect(std::string_view text) {
    if (!take(text)) fail("expected '{}' before '{}'", text, rest_.substr(0, 20));
  }

  std::string_view first(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view word() {
    take("");
    std::size_t length = std::ranges::find_if_not(rest_, is_word_part) - rest_.begin();
    if (length == 0) fail("expected a name before '{}'", rest_.substr(0, 20));
    if (is_digit(rest_.front()) && rest_[length - 1] == 'e' && length < rest_.size())  // 1e-05
      length = std::min(rest_.size(), rest_.find_first_not_of("0123456789", length + 1));
    return first(length);
  }

  void assignment(Statement& result) {
    result.targets.push_back(expression(0, 0));
    while (take(",")) result.targets.push_back(expression(0, 0));
    if (take(":")) result.annotation = expression(0, 0).text;
    if (take("=")) {
      result.value = expression(0, 0);
      if (take(",")) result.value = operation(",", std::move(result.value));
      while (!trim(rest_).empty() && result.targets.size() > 1) {
        result.value.items.push_back(expression(0, 0));
        take(",");
      }
    } else {
      result.value = std::move(result.targets.back());
      result.targets.pop_back();
    }
    if (!trim(rest_).empty() && !take("#")) fail("cannot read '{}'", rest_.substr(0, 20));
  }

  // `depth` counts a chain of operators too, since whoever walks the tree recurses along it.
  Expression expression(int weakest, int depth) {
    Expression left = operand(depth);
    while (true) {
      const auto* const found = std::ranges::find_if(
          kOperators, [&](const Operator& op) { return op.precedence >= weakest && take(op.text); });
      if (found == kOperators.end()) return left;
      left = operation(trim(found->text), std::move(left));
      left.items.push_back(expression(found->precedence + 1, ++depth));
    }
  }

  Expression operand(int depth) {
    if (++depth > kDeepestExpression) fail("an expression is nested too deeply");
    if (take("not ")) return operation("not", expression(kNotPrecedence, depth));
    if (take("-")) return operation("negate", expression(kSignPrecedence, depth));
    if (take("lambda ")) {
      for (; !take(":"); take(",")) word();
      return operation("lambda", expression(0, depth));
    }
    if (take("[")) return {Kind::operation, ",", items("]", depth)};
    if (take("{")) return {Kind::operation, ",", items("}", depth)};
    if (take("(")) {
      auto inner = items(")", depth);
      return inner.size() == 1 && !ended_with_comma_ ? std::move(inner.front())
                                                     : Expression{Kind::operation, ",", std::move(inner)};
    }
    if (rest_.starts_with('"')) {
      std::size_t end = 1;
      while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
      return {Kind::literal, first(end + 1)};
    }
    const std::string_view text = word();
    Expression result{text.front() >= '0' && text.front() <= '9' ? Kind::literal : Kind::name, text};
    for (bool is_call = false; (is_call = take("(")) || take("[");) {
      Expression applied{is_call ? Kind::call : Kind::subscript, text, items(is_call ? ")" : "]", depth)};
      if (result.kind == Kind::name) {
        result = std::move(applied);
      } else {
        result = operation("apply", std::move(result));
        result.items.push_back({Kind::operation, ",", std::move(applied.items)});
        if (++depth > kDeepestExpression) fail("an expression is nested too deeply");
      }
    }
    return result;
  }

  std::vector<Expression> items(std::string_view closer, int depth) {
    std::vector<Expression> found;
    bool comma = false;
    while (!take(closer)) {
      Expression item = expression(0, depth);
      if (take("=")) {
        item = {Kind::keyword, item.text};
        item.items.push_back(expression(0, depth));
      } else if (take(":")) {
        item = operation(":", std::move(item));
        item.items.push_back(expression(0, depth));
        if (take(":")) item.items.push_back(expression(0, depth));
      }
      found.push_back(std::move(item));
      comma = take(",");
    }
    ended_with_comma_ = comma;
    return found;
  }

  std::string_view rest_;
  bool ended_with_comma_ = false;
};

bool is_annotation(std::string_view line) {
  static const Pattern annotation(R"(^((assert|return) |pass$|T\.(reads|writes)\())");
  return annotation.found_in(line);
}

struct OpenBlock {
  std::size_t indent;
  std::vector<Statement>* body;
  std::size_t body_indent = 0;
};

}  // namespace

const Expression* Expression::argument(std::size_t position) const {
  return position < items.size() && items[position].kind != Kind::keyword ? &items[position] : nullptr;
}

const Expression* Expression::keyword(std::string_view name) const {
  for (const Expression& item : items) {
    if (item.kind == Kind::keyword && item.text == name) return &item.items.front();
  }
  return nullptr;
}

const Expression* Expression::entry(std::string_view key) const {
  for (const Expression& item : items) {
    if (item.kind == Kind::operation && item.text == ":" &&
        (item.items[0].string() == key || item.items[0].text == key))
      return &item.items[1];
  }
  return nullptr;
}

std::string_view Expression::string() const {
  const bool is_string = kind == Kind::literal && text.size() >= 2 && text.front() == '"';
  return is_string ? text.substr(1, text.size() - 2) : std::string_view();
}

std::vector<Statement> parse_functions(std::string_view text) {
  std::vector<Statement> functions;
  std::vector<OpenBlock> open;
  std::uint32_t number = 0;
  std::size_t indent = 0;
  const auto close_blocks = [&](std::size_t from_indent) {
    for (; !open.empty() && open.back().indent >= from_indent; open.pop_back()) {
      if (open.back().body_indent == 0) fail("expected an indented block");
    }
  };
  try {
    for (const std::string_view line : split_lines(text)) {
      ++number;
      const std::string_view code = trim(line);
      if (code.empty() || code.starts_with('#')) continue;
      indent = code.data() - line.data();
      close_blocks(indent);
      if (!open.empty() && open.back().body_indent == 0) open.back().body_indent = indent;
      if (!open.empty() && open.back().body_indent != indent)
        fail("this line is not indented as the one before it");
      if (is_annotation(code) || (open.empty() && !code.starts_with("def "))) continue;
      if (open.size() > kDeepestBlock) fail("blocks are nested too deeply");
      Statement& added =
          (open.empty() ? functions : *open.back().body).emplace_back(LineParser(code).statement());
      added.number = number;
      added.column = indent + 1;
      if (!open.empty() && added.keyword == "def") fail("this function is inside another");
      if (!added.keyword.empty()) open.push_back({indent, &added.body});
    }
    close_blocks(0);
  } catch (const Error& error) {
    fail("{}:{}: {}", number, indent + 1, error.what());
  }
  return functions;
}

}  // namespace kw::tir
