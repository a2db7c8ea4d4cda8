#include "ascend/front/cpp_expressions.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/text.h"

namespace kw::ascend {
namespace {

// clang-format off
constexpr auto kOperators = std::to_array<BinaryOperator>({
    {"||", 1, Op::logical_or}, {"&&", 2, Op::logical_and}, {"|", 3, Op::bit_or}, {"^", 4, Op::bit_xor},
    {"&", 5, Op::bit_and}, {"==", 6, Op::equal}, {"!=", 6, Op::not_equal}, {"<", 7, Op::less},
    {"<=", 7, Op::less_equal}, {">", 7, Op::greater}, {">=", 7, Op::greater_equal}, {"<<", 8, Op::shift_left},
    {">>", 8, Op::shift_right}, {"+", 9, Op::add}, {"-", 9, Op::subtract}, {"*", 10, Op::multiply},
    {"/", 10, Op::divide}, {"%", 10, Op::remainder},
});

constexpr auto kAddressSpaces = std::to_array<std::pair<std::string_view, Memory>>({
    {"__gm__", Memory::gm}, {"__ubuf__", Memory::ub}, {"__cbuf__", Memory::l1}, {"__ca__", Memory::l0a},
    {"__cb__", Memory::l0b}, {"__cc__", Memory::l0c},
});

constexpr auto kQualifiers = std::to_array<std::string_view>({
    "const", "constexpr", "static", "volatile", "typename", "__restrict__", "__restrict", "__grid_constant__",
});
// clang-format on

// How far a `<` may be from its `>`. It keeps a long chain of comparisons from costing quadratic time.
constexpr std::size_t kMaxTemplateLexemes = 200;

const BinaryOperator* find_operator(std::string_view spelling) {
  const auto* found = std::ranges::find(kOperators, spelling, &BinaryOperator::spelling);
  return found == kOperators.end() ? nullptr : found;
}

Memory address_space(std::string_view text) {
  for (const auto& [spelling, memory] : kAddressSpaces)
    if (spelling == text) return memory;
  return Memory::none;
}

bool is_qualifier(std::string_view text) {
  return std::ranges::find(kQualifiers, text) != kQualifiers.end() || address_space(text) != Memory::none;
}

bool is_integer_keyword(std::string_view text) {
  return text == "unsigned" || text == "signed" || text == "long" || text == "short" || text == "int" ||
         text == "char";
}

std::optional<Builtin> builtin_named(std::string_view name) {
  if (name == "ASCEND_IS_AIC" || name == "ASC_IS_AIC") return Builtin::is_cube;
  if (name == "ASCEND_IS_AIV" || name == "ASC_IS_AIV") return Builtin::is_vector;
  if (name == "block_idx") return Builtin::block;
  if (name.starts_with("__DAV_") && name.ends_with("CUBE__")) return Builtin::is_cube;
  if (name.starts_with("__DAV_") && name.ends_with("VEC__")) return Builtin::is_vector;
  return std::nullopt;
}

constexpr Type kInt{.bits = 32};
constexpr Type kUnsigned{.bits = 32, .is_unsigned = true};

// Whether the text shows that this is an integer of at most 32 bits.
bool is_narrow_integer(const Node& node) {
  if (node.kind == Node::Kind::integer && node.type.bits == 0)
    return node.number >= INT32_MIN && node.number <= INT32_MAX;
  const Type& type = node.type;
  return type.bits != 0 && type.bits <= 32 && !type.is_float && !type.is_pointer &&
         type.memory == Memory::none && node.kind != Node::Kind::word;
}

bool is_unsigned_int(const Node& node) { return node.type.bits == 32 && node.type.is_unsigned; }

}  // namespace

std::size_t CppExpressions::template_length(std::size_t ahead) const {
  if (!at("<", ahead)) return 0;
  int angles = 0;
  int brackets = 0;
  for (std::size_t length = 0; length < kMaxTemplateLexemes; ++length) {
    const std::string_view text = peek(ahead + length).text;
    if (text.empty() || text == ";" || text == "{" || text == "}") return 0;
    if (text == "(" || text == "[") ++brackets;
    if ((text == ")" || text == "]") && --brackets < 0) return 0;
    if (brackets > 0) continue;
    if (text == "&&" || text == "||" || text == "?") return 0;
    if (text == "<") ++angles;
    if (text == ">" && --angles == 0) return length + 1;
  }
  return 0;
}

std::size_t CppExpressions::type_length(std::size_t ahead) const {
  std::size_t end = ahead;
  while (is_qualifier(peek(end).text)) ++end;
  const std::string_view first = peek(end).text;
  if (!at_name(end) || is_variable(first) || constants_.contains(first) || builtin_named(first)) return 0;
  if (is_integer_keyword(first)) {
    while (is_integer_keyword(peek(end).text)) ++end;
  } else {
    for (end += 1 + template_length(end + 1); at("::", end) && at_name(end + 1);)
      end += 2 + template_length(end + 2);
  }
  while (at("*", end) || at("&", end) || is_qualifier(peek(end).text)) ++end;
  return end - ahead;
}

Node* CppExpressions::type() {
  Memory memory = Memory::none;
  while (is_qualifier(peek().text)) memory = std::max(memory, address_space(take().text));
  Node* node = nullptr;
  if (is_integer_keyword(peek().text)) {
    node = word("int", peek().place);
    bool is_unsigned = false;
    while (is_integer_keyword(peek().text)) {
      const std::string_view text = take().text;
      is_unsigned |= text == "unsigned";
      if (text == "long" || text == "short" || text == "char") node->text = text;
    }
    node->type = scalar_type(node->text);
    node->type.is_unsigned = is_unsigned;
  } else {
    node = name();
  }
  if (node->text == "GM_ADDR") node->type = {.bits = 8, .is_unsigned = true, .is_pointer = true};
  while (at("*") || at("&") || is_qualifier(peek().text)) {
    const std::string_view text = take().text;
    node->type.is_pointer |= text == "*";
    node->type.is_reference |= text == "&";
    memory = std::max(memory, address_space(text));
  }
  node->type.memory = memory;
  return node;
}

Node* CppExpressions::name() {
  const Nesting nesting(*this);
  Node* node = word("", peek().place);
  accept("::");
  do {
    accept("template");
    node->qualifier = std::exchange(node->text, expect_name());
    node->parameters.clear();
    if (template_length(0) != 0) template_arguments(node);
  } while (accept("::"));
  node->type = scalar_type(node->text);
  return node;
}

void CppExpressions::template_arguments(Node* owner) {
  const bool outer = std::exchange(in_template_, true);
  expect("<");
  while (!at(">")) {
    const std::size_t length = type_length();
    const bool is_type = length > 1 && (at(",", length) || at(">", length)) && !at("::", 1);
    adopt_parameter(owner, is_type ? type() : conditional());
    if (!accept(",")) break;
  }
  expect(">");
  in_template_ = outer;
}

const Node* CppExpressions::expression() {
  const Nesting nesting(*this);
  const Node* left = conditional();
  const std::string_view text = peek().text;
  if (!text.ends_with('=') || peek().kind != source::Kind::Punctuator) return left;
  const BinaryOperator* compound = find_operator(text.substr(0, text.size() - 1));
  if (text != "=" && compound == nullptr) return left;
  take();
  Node* node = make(Kind::assign, left->place, {left, at("{") ? braced_list() : expression()});
  node->op = compound != nullptr ? compound->op : Op::none;
  return node;
}

const Node* CppExpressions::conditional() {
  const Node* condition = operation(1);
  if (!accept("?")) return condition;
  const Node* then = expression();
  expect(":");
  return make(Kind::select, condition->place, {condition, then, expression()});
}

const Node* CppExpressions::operation(int least_precedence) {
  const Node* left = unary();
  while (!(in_template_ && at(">"))) {
    const bool is_shift = at(">") && at(">", 1);
    const BinaryOperator* found = find_operator(is_shift ? ">>" : peek().text);
    if (found == nullptr || found->precedence < least_precedence) break;
    position_ += is_shift ? 2 : 1;
    const Node* right = operation(found->precedence + 1);
    const Op op = found->op;
    const bool converts = op != Op::shift_left && op != Op::shift_right && op < Op::logical_and &&
                          is_narrow_integer(*left) && is_narrow_integer(*right);
    if (!converts || !(is_unsigned_int(*left) || is_unsigned_int(*right))) {
      Node* node = binary(op, left, right);
      if (converts) node->type = kInt;
      left = node;
      continue;
    }
    // One unsigned operand makes the other so, and the result wraps: `i - 1 < n` is false for an `i` of 0.
    const auto as_unsigned = [&](const Node* operand) {
      if (is_unsigned_int(*operand)) return operand;
      Node* node = make(Kind::cast, operand->place, {operand});
      node->type = kUnsigned;
      return static_cast<const Node*>(node);
    };
    left = binary(op, as_unsigned(left), as_unsigned(right));
    if (op < Op::less) left = as_unsigned(left);
  }
  return left;
}

bool CppExpressions::at_cast() const {
  if (!at("(")) return false;
  const std::size_t length = type_length(1);
  if (length == 0 || !(at(")", length + 1) || (at("[", length + 1) && at("]", length + 2)))) return false;
  const std::string_view last = peek(length).text;
  return last == "*" || last == "&" || last == "void" || last.ends_with("_t") || is_integer_keyword(last) ||
         scalar_type(last).bits != 0;
}

const Node* CppExpressions::cast(const Node* target, const Node* operand) {
  Node* node = make(Kind::cast, target->place, {operand});
  node->type = target->type;
  return node;
}

const Node* CppExpressions::step(const Node* target, std::string_view spelling, bool after) {
  Node* node = make(Kind::assign, target->place, {target, integer(1, target->place)});
  node->op = spelling == "++" ? Op::add : Op::subtract;
  node->number = after ? 1 : 0;
  return node;
}

const Node* CppExpressions::unary() {
  const Nesting nesting(*this);
  const Place place = peek().place;
  if (at("-") || at("!") || at("~")) {
    const std::string_view spelling = take().text;
    return prefixed(spelling, unary());
  }
  if (at("++") || at("--")) {
    const std::string_view spelling = take().text;
    return step(unary(), spelling, false);
  }
  if (accept("+")) return unary();
  if (accept("*")) return make(Kind::index, place, {unary(), integer(0, place)});
  if (accept("&")) return make(Kind::address, place, {unary()});
  if (!at_cast()) return postfix(primary());
  take();
  const Node* target = type();
  if (at("[")) skip_group();
  expect(")");
  return at("{") ? braced_list() : cast(target, unary());
}

void CppExpressions::arguments(Node* call, std::string_view closer) {
  const bool outer = std::exchange(in_template_, false);
  while (!at(closer)) {
    if (at(".") && at("=", 2)) position_ += 3;  // a designated initialiser
    adopt(call, expression());
    if (!accept(",")) break;
  }
  expect(closer);
  in_template_ = outer;
}

const Node* CppExpressions::braced_list() {
  Node* list = make(Kind::list, take().place);
  arguments(list, "}");
  return list;
}

const Node* CppExpressions::postfix(const Node* operand) {
  while (true) {
    if (accept("[")) {
      Node* node = make(Kind::index, operand->place, {operand});
      adopt(node, expression());
      expect("]");
      operand = node;
    } else if (accept(".") || accept("->")) {
      accept("template");
      Node* node = make(Kind::member, operand->place, {operand});
      node->text = expect_name();
      if (const std::size_t length = template_length(0); length != 0 && at("(", length))
        template_arguments(node);
      if (accept("(")) {
        node->kind = Kind::method;
        arguments(node, ")");
      }
      operand = node;
    } else if (at("++") || at("--")) {
      operand = step(operand, take().text, true);
    } else {
      return operand;
    }
  }
}

const Node* CppExpressions::primary() {
  if (at("{")) return braced_list();
  if (accept("(")) {
    const bool outer = std::exchange(in_template_, false);
    const Node* inner = expression();
    expect(")");
    in_template_ = outer;
    return inner;
  }
  if (!at_name() && !at("::")) return literal();
  if (const Node* value = named_value()) return value;

  Node* node = name();
  if (accept("<<<")) {
    node->kind = Kind::launch;
    adopt(node, operation(9));
    while (!at(">")) skip_group();
    for (const char* spelling : {">", ">", ">", "("}) expect(spelling);
    arguments(node, ")");
    function_.launches = true;
    return node;
  }
  if (!accept("(")) return node;
  node->kind = Kind::call;
  arguments(node, ")");
  if (node->children.size() != 1) return node;
  if (node->text.ends_with("_cast") && node->parameters.size() == 1)
    return cast(node->parameters[0], node->children[0]);
  if (node->text == "sizeof" && node->children[0]->type.bits >= 8)
    return integer(node->children[0]->type.bits / 8, node->place);
  return node->type.bits != 0 ? cast(node, node->children[0]) : node;
}

// A name that stands for a value that we know how to get, or null.
const Node* CppExpressions::named_value() {
  const std::string_view text = peek().text;
  const Place place = peek().place;
  if (at("::", 1)) return nullptr;
  if (text == "defined" && in_directive_) return macro_test();
  if (text == "threadIdx" && at(".", 1)) {
    position_ += 2;
    const std::string_view axis = expect_name();
    return builtin(axis == "x"   ? Builtin::thread_x
                   : axis == "y" ? Builtin::thread_y
                                 : Builtin::thread_z,
                   place);
  }
  const Node* value = variable(text, place);
  if (value == nullptr && constants_.contains(text)) value = constants_[text];
  if (value == nullptr) {
    if (const auto which = builtin_named(text)) value = builtin(*which, place);
    if (text == "true" || text == "false" || text == "nullptr")
      value = integer(text == "true" ? 1 : 0, place);
    if (text.starts_with("EVENT_ID"))
      if (const auto id = parse_integer(text.substr(8))) value = integer(*id, place);
  }
  if (value != nullptr) take();
  return value;
}

const Node* CppExpressions::macro_test() {
  const Place place = take().place;
  const bool has_brackets = accept("(");
  const std::string_view macro = expect_name();
  if (has_brackets) expect(")");
  if (const auto which = builtin_named(macro)) return builtin(*which, place);
  return constants_.contains(macro) ? integer(1, place) : word(macro, place);
}

Node* read_routine_name(std::string_view text, const std::string& file, Place place,
                        TranslationUnit& program) {
  Node* node = CppExpressions(text, file, program, place).name();
  node->kind = Node::Kind::call;
  node->place = place;
  return node;
}

}  // namespace kw::ascend
