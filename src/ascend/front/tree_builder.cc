#include "ascend/front/tree_builder.h"

#include <algorithm>

#include "base/error.h"

namespace kw::ascend {
namespace {

constexpr std::size_t kMaxNodes = 2'000'000;

}  // namespace

TreeBuilder::Nesting::Nesting(TreeBuilder& builder, Place place) : builder_(builder) {
  if (++builder.nesting_ > kMaxDepth)
    builder.fail_at(place, fmt::format("this is nested more than {} deep", kMaxDepth));
}

void TreeBuilder::fail_at(Place place, std::string_view message) const {
  fail("{}:{}:{}: {}", unit_.files[0].name, place.line, place.column, message);
}

Node* TreeBuilder::make(Kind kind, Place place, std::initializer_list<const Node*> children) {
  if (unit_.nodes.size() >= kMaxNodes) fail_at(place, "the file has more than the limit of 2 million terms");
  Node& node = unit_.nodes.emplace_back();
  node.kind = kind;
  node.place = place;
  node.id = static_cast<std::uint32_t>(unit_.nodes.size() - 1);
  for (const Node* child : children) adopt(&node, child);
  return &node;
}

void TreeBuilder::adopt(Node* parent, const Node* child) {
  if (child->depth >= kMaxDepth)
    fail_at(child->place, fmt::format("this is nested more than {} deep", kMaxDepth));
  parent->depth = std::max<std::uint16_t>(parent->depth, child->depth + 1);
  parent->children.push_back(child);
}

Node* TreeBuilder::integer(std::int64_t number, Place place) {
  Node* node = make(Kind::integer, place);
  node->number = number;
  return node;
}

Node* TreeBuilder::word(std::string_view text, Place place) {
  Node* node = make(Kind::word, place);
  node->text = text;
  return node;
}

Node* TreeBuilder::builtin(Builtin which, Place place) {
  Node* node = make(Kind::builtin, place);
  node->number = static_cast<std::int64_t>(which);
  return node;
}

Node* TreeBuilder::binary(Op op, const Node* left, const Node* right) {
  Node* node = make(Kind::binary, left->place, {left, right});
  node->op = op;
  return node;
}

Node* TreeBuilder::opaque(std::string_view what, Place place) {
  Node* node = make(Kind::opaque, place);
  node->text = what;
  return node;
}

Node* TreeBuilder::prefixed(std::string_view spelling, const Node* operand) {
  const Place place = operand->place;
  if (spelling == "!") return binary(Op::equal, operand, integer(0, place));
  if (spelling == "-" && operand->kind == Kind::integer && operand->number > 0) {
    Node* node = integer(-operand->number, place);
    if (operand->type.bits == 64) node->type = operand->type;
    return node;
  }
  return binary(Op::subtract, integer(spelling == "-" ? 0 : -1, place), operand);
}

void TreeBuilder::close_scope(std::size_t mark) {
  for (; declared_.size() > mark; declared_.pop_back()) variables_[declared_.back()].pop_back();
}

Node* TreeBuilder::declare(std::string_view name, Place place) {
  Node* node = make(Kind::declare, place);
  node->text = name;
  node->number = function_.slots++;
  variables_[name].push_back(node);
  declared_.push_back(name);
  return node;
}

Node* TreeBuilder::variable(std::string_view name, Place place) {
  const auto found = variables_.find(name);
  if (found == variables_.end() || found->second.empty()) return nullptr;
  const Node* declaration = found->second.back();
  Node* node = make(Kind::variable, place);
  node->text = name;
  node->number = declaration->number;
  node->type = declaration->type;
  return node;
}

}  // namespace kw::ascend
