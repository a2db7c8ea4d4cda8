#include "ascend/front/tir_expressions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "base/text.h"
#include "tir/routine_name.h"

namespace kw::ascend {
namespace {

struct BinaryOperator {
  std::string_view spelling;
  Op op;
};

// clang-format off
// TIR divides integers only by `//`, so `/` is for real numbers.
constexpr auto kOperators = std::to_array<BinaryOperator>({
    {"or", Op::logical_or}, {"and", Op::logical_and}, {"==", Op::equal}, {"!=", Op::not_equal},
    {"<", Op::less}, {"<=", Op::less_equal}, {">", Op::greater}, {">=", Op::greater_equal},
    {"+", Op::add}, {"-", Op::subtract}, {"*", Op::multiply}, {"/", Op::floor_divide},
    {"//", Op::floor_divide}, {"%", Op::floor_remainder},
});

constexpr auto kNamedOperators = std::to_array<BinaryOperator>({
    {"Add", Op::add}, {"Sub", Op::subtract}, {"Mul", Op::multiply}, {"Div", Op::divide},
    {"truncdiv", Op::divide}, {"Mod", Op::remainder}, {"truncmod", Op::remainder},
    {"FloorDiv", Op::floor_divide}, {"FloorMod", Op::floor_remainder}, {"min", Op::min}, {"max", Op::max},
    {"shift_left", Op::shift_left}, {"shift_right", Op::shift_right}, {"bitwise_and", Op::bit_and},
    {"bitwise_or", Op::bit_or}, {"bitwise_xor", Op::bit_xor}, {"LT", Op::less}, {"LE", Op::less_equal},
    {"GT", Op::greater}, {"GE", Op::greater_equal}, {"EQ", Op::equal}, {"NE", Op::not_equal},
    {"And", Op::logical_and}, {"Or", Op::logical_or},
});
// clang-format on

const BinaryOperator* find_in(std::span<const BinaryOperator> table, std::string_view spelling) {
  const auto found = std::ranges::find(table, spelling, &BinaryOperator::spelling);
  return found == table.end() ? nullptr : &*found;
}

// These carry the name of a library routine as a string, and take that routine's arguments.
bool names_a_routine(std::string_view name) {
  return name == "ascend_gemm_v0" || name == "ascend_mma" || name == "ascend_use_swizzle" ||
         name == "ascend_reduce";
}

}  // namespace

Place TirExpressions::place_of(const tir::Expression& given) const {
  const bool starts_with_item = given.kind == tir::Expression::Kind::operation;
  if (starts_with_item && !given.items.empty()) return place_of(given.items.front());
  const std::ptrdiff_t along =
      starts_with_item || given.text.empty() ? 0 : given.text.data() - statement_->line.data();
  return {statement_->number, statement_->column + static_cast<std::uint32_t>(along)};
}

const Node* TirExpressions::argument(const Node* call, std::size_t position, std::string_view keyword) {
  for (const Node* child : call->children)
    if (child->kind == Kind::keyword && child->text == keyword) return child->children[0];
  if (position >= call->children.size() || call->children[position]->kind == Kind::keyword) return nullptr;
  return call->children[position];
}

std::string_view TirExpressions::buffer_name(const Node* operand) {
  while (operand->kind != Kind::variable && !operand->children.empty()) operand = operand->children[0];
  return operand->text;
}

Node* TirExpressions::with_items(Node* owner, const tir::Expression& given) {
  for (const tir::Expression& item : given.items) adopt(owner, expression(item));
  return owner;
}

const Node* TirExpressions::number(const tir::Expression& given) {
  const Place place = place_of(given);
  if (given.text.starts_with('"')) return word(given.string(), place);
  const char* const end = given.text.data() + given.text.size();
  if (given.text.find_first_of(".e") == std::string_view::npos) {
    std::uint64_t whole = 0;
    const auto [stop, error] = std::from_chars(given.text.data(), end, whole);
    if (stop != end || error != std::errc{}) fail_at(place, "this is not a number of at most 64 bits");
    Node* node = integer(static_cast<std::int64_t>(whole), place);
    if (node->number < 0) node->type = {.bits = 64, .is_unsigned = true};
    return node;
  }
  Node* node = make(Kind::real, place);
  node->number = std::bit_cast<std::int64_t>(parse_number(given.text).value_or(0));
  return node;
}

const Node* TirExpressions::named(std::string_view name, Place place) {
  if (name.ends_with(".data"))
    name.remove_suffix(std::string_view(".data").size());  // one value with its buffer
  if (name == "True" || name == "False") return integer(name == "True" ? 1 : 0, place);
  const Node* use = variable(name, place);
  if (use == nullptr) return word(name, place);
  used_slots_.insert(use->number);
  return use;
}

const Node* TirExpressions::operation(const tir::Expression& given) {
  const Place place = place_of(given);
  if (given.text == ",") return with_items(make(Kind::list, place), given);
  const Node* first = expression(given.items.at(0));
  if (given.items.size() == 1) return prefixed(given.text == "not" ? "!" : "-", first);
  const Node* second = expression(given.items[1]);
  if (const BinaryOperator* found = find_in(kOperators, given.text)) return binary(found->op, first, second);
  if (given.text != ":") return make(Kind::index, place, {first, second});
  // A slice, or an entry of a dictionary.
  Node* node = make(Kind::keyword, place, {second, first});
  node->text = first->text;
  if (given.items.size() > 2) adopt(node, expression(given.items[2]));
  return node;
}

Node* TirExpressions::raw_call(const tir::Expression& given) {
  if (!given.text.starts_with("T.")) fail_at(place_of(given), "expected one of TIR's own calls");
  Node* call = word(given.text.substr(given.text.rfind('.') + 1), place_of(given));
  call->qualifier = "T";
  call->type = scalar_type(call->text);
  if (given.kind != tir::Expression::Kind::call) return call;
  call->kind = Kind::call;
  return with_items(call, given);
}

const Node* TirExpressions::expression(const tir::Expression& given) {
  using Given = tir::Expression::Kind;
  const Place place = place_of(given);
  switch (given.kind) {
    case Given::literal:
      return number(given);
    case Given::operation:
      return operation(given);
    case Given::call:
      return lower(raw_call(given));
    case Given::subscript:
      return with_items(make(Kind::index, place, {named(given.text, place)}), given);
    case Given::name:
      return given.text.starts_with("T.") && given.text != "T.data" ? raw_call(given)
                                                                    : named(given.text, place);
    case Given::keyword:
      break;
  }
  Node* node = with_items(make(Kind::keyword, place), given);
  node->text = given.text;
  return node;
}

const Node* TirExpressions::lower(Node* call) {
  const std::string_view name = call->text;
  const auto& given = call->children;
  operators_.emplace(name);
  if (const BinaryOperator* found = find_in(kNamedOperators, name); found != nullptr && given.size() == 2)
    return binary(found->op, given[0], given[1]);
  if ((name == "Select" || name == "if_then_else") && given.size() == 3)
    return make(Kind::select, call->place, {given[0], given[1], given[2]});
  if ((name == "Not" || name == "bitwise_not") && given.size() == 1)
    return prefixed(name == "Not" ? "!" : "~", given[0]);
  if ((name == "likely" || name == "evaluate") && given.size() == 1) return given[0];
  if (name == "loop_break") return make(Kind::leave_loop, call->place);
  if (name == "type_annotation" && given.size() == 1) return given[0];
  if ((call->type.bits != 0 && given.size() == 1) || (name == "Cast" && given.size() == 2)) {
    Node* node = make(Kind::cast, call->place, {given.back()});
    node->type = name == "Cast" ? scalar_type(given[0]->text) : call->type;
    return node;
  }
  if (name == "tvm_access_ptr" && given.size() == 5) {
    call->type = scalar_type(given[0]->text);
    call->children = {given[1], given[2], given[3]};
  }
  if (name == "region") call->kind = Kind::list;
  if (name == "ascend_copy" && given.size() >= 2)
    copies_.emplace_back(buffer_name(given[0]), buffer_name(given[1]));
  if (name == "call_extern" && given.size() >= 2 && given[1]->kind == Kind::word)
    return lower_routine(call, 1);
  if (names_a_routine(name) && !given.empty() && given[0]->kind == Kind::word) return lower_routine(call, 0);
  return call;
}

const Node* TirExpressions::template_argument(std::string_view text, Place place) {
  if (text == "true" || text == "false") return integer(text == "true" ? 1 : 0, place);
  if (const auto whole = parse_integer(text)) return integer(*whole, place);
  Node* node = word(tir::RoutineName(text).name, place);
  node->type = scalar_type(node->text);
  return node;
}

const Node* TirExpressions::lower_routine(const Node* call, std::size_t name_position) {
  const tir::RoutineName given(call->children[name_position]->text);
  Node* routine = make(Kind::call, call->place);
  routine->qualifier = given.scope;
  routine->text = given.name;
  for (const std::string_view each : given.arguments)
    routine->parameters.push_back(template_argument(each, call->place));
  for (std::size_t i = name_position + 1; i < call->children.size(); ++i) adopt(routine, call->children[i]);
  // TIR puts a copy's source first, and C++ its destination.
  const bool is_copy = routine->text.starts_with("copy_") || routine->text.starts_with("atomic_add_");
  if (is_copy && routine->children.size() >= 2) std::swap(routine->children[0], routine->children[1]);
  note_matrix_operands(routine);
  return routine;
}

// Until InferAllocScope has run, only its use shows which memory a buffer is for.
void TirExpressions::note_matrix_operands(const Node* call) {
  if ((call->text != "gemm_v0" && call->text != "mma") || call->children.size() < 3) return;
  const bool from_l1 = call->text == "gemm_v0";
  const std::array memories{from_l1 ? Memory::l1 : Memory::l0a, from_l1 ? Memory::l1 : Memory::l0b,
                            Memory::l0c};
  for (std::size_t i = 0; i < memories.size(); ++i)
    memories_[buffer_name(call->children[i])] = memories.at(i);
}

}  // namespace kw::ascend
