#include "commands/triage/footprint/operands.h"

#include <algorithm>
#include <array>

#include "base/pattern.h"
#include "base/text.h"

namespace kw::tir {
namespace {

using Kind = Expression::Kind;

// They touch the whole of each region that they are given, and nothing else.
constexpr std::array<std::string_view, 8> kTileOperations{"T.copy",       "T.ascend_copy", "T.tma_copy",
                                                          "T.async_copy", "T.fill",        "T.atomicadd",
                                                          "T.atomicmax",  "T.atomicmin"};
constexpr std::int64_t kWriteBit = 2;
constexpr std::int64_t kMostTensorMapDimensions = 5;

const Expression* subscript_in(const Expression& call) {
  const Expression* first = call.argument(0);
  return first != nullptr && first->kind == Kind::subscript ? first : nullptr;
}

}  // namespace

void Operands::read(const Expression& expression, const Scope& scope) {
  if (expression.kind == Kind::call) return call(expression, scope);
  if (expression.kind == Kind::subscript) return element(expression, false, scope);
  if (const View* view = expression.kind == Kind::name ? scope.view(expression.text) : nullptr)
    escape(view->tensor, scope);
  for (const Expression& item : expression.items) read(item, scope);
}

void Operands::write(const Expression& target, const Scope& scope) { element(target, true, scope); }

void Operands::escape(const std::string& tensor, const Scope& scope) {
  for (const bool writes : {false, true}) add(tensor, writes, kUnknown, kUnknown, kUnknown, scope);
}

void Operands::call(const Expression& call, const Scope& scope) {
  static const Pattern atomic(R"(^T\.atomic_(?:add|max|min|store)(?:x(\d))?(?:_ret)?_elem_op$)");
  const std::string_view name = call.text;
  const auto& items = call.items;
  if ((name == "T.if_then_else" || name == "T.Select") && items.size() == 3) {
    read(items[0], scope);
    const Term condition = scope.value(items.data());
    for (const std::size_t branch : {1, 2}) {
      Scope taken = scope;
      taken.assume(branch == 1 ? condition : indices_.negation(condition));
      read(items[branch], taken);
    }
    return;
  }
  // Until 0.1.9 the element's type comes first.
  if (const std::size_t to = string_of(call.argument(0)).empty() ? 0 : 1;
      name == "T.ptx_cp_async" && (items.size() == to + 3 || items.size() == to + 4)) {
    Scope taken = scope;
    if (items.size() == to + 4) taken.assume(scope.value(&items.back()));
    pointer(items[to + 1], scope.value(&items[to + 2]), false, taken);
    if (items.size() == to + 4) read(items.back(), scope);
    return;
  }
  if (const auto match = atomic.search(name); match && items.size() >= 2) {
    const Term lanes = constant(parse_integer((*match)[1]).value_or(1));
    pointer(items[0], lanes, true, scope);
    return pointer(items[1], lanes, false, scope);
  }
  if (name == "T.prefetch_tma_descriptor" || string_of(call.argument(1)) == "tl::prefetch_tma_descriptor")
    return;
  if (tile_operation(call, scope) || tensor_map_copy(call, scope) || bulk_copy(call, scope)) return;
  if (const Expression* place = subscript_in(call);
      place != nullptr && scope.view(place->text) != nullptr &&
      (name == "T.region" || name == "T.access_ptr" || name == "T.address_of" || name == "T.match_buffer")) {
    escape(scope.view(place->text)->tensor, scope);
    for (const Expression& index : place->items) read(index, scope);
    return;
  }
  for (const Expression& item : items) read(item, scope);
}

void Operands::element(const Expression& subscript, bool writes, const Scope& scope) {
  for (const Expression& index : subscript.items) read(index, scope);
  const View* view = scope.view(subscript.text);
  if (view == nullptr) return;
  const Term one = constant(1);
  Scope lanes = scope;
  std::vector<Span> spans;
  for (const Expression& index : subscript.items) {
    if (index.kind != Kind::operation || index.text != ":") {
      spans.push_back({scope.value(&index), one});
      continue;
    }
    const Term start = scope.value(index.argument(0));
    const Term end = scope.value(index.argument(1));
    spans.push_back(index.items.size() == 2
                        ? Span{start, indices_.binary(Op::subtract, end, start)}
                        : Span{lanes.enter_loop(start, end, scope.value(index.argument(2))), one});
  }
  box(*view, spans, writes, lanes);
}

// T.region(A[starts], read or write, extents...)
bool Operands::tile_operation(const Expression& call, const Scope& scope) {
  if (std::ranges::count(kTileOperations, call.text) == 0) return false;
  std::vector<const Expression*> regions;
  std::optional<Term> common_size;
  for (const Expression& item : call.items) {
    if (item.text != "T.region") continue;
    const Expression* place = subscript_in(item);
    if (place == nullptr || item.items.size() != place->items.size() + 2) return false;
    Term size = constant(1);
    for (std::size_t i = 2; i < item.items.size(); ++i)
      size = indices_.binary(Op::multiply, size, scope.value(&item.items[i]));
    if (common_size.value_or(size) != size) return false;  // which of the two sizes counts is up to the pass
    common_size = size;
    regions.push_back(&item);
  }
  for (const Expression* region : regions) {
    const Expression& place = region->items.front();
    std::vector<Span> spans;
    for (std::size_t i = 0; i < place.items.size(); ++i) {
      read(place.items[i], scope);
      spans.push_back({scope.value(&place.items[i]), scope.value(&region->items[i + 2])});
    }
    const bool writes = (value_of(scope.value(&region->items[1])).value_or(0) & kWriteBit) != 0;
    if (const View* view = scope.view(place.text)) box(*view, spans, writes, scope);
  }
  for (const Expression& item : call.items) {
    if (item.text != "T.region") read(item, scope);
  }
  return true;
}

// T.create_tma_descriptor(type, rank, address, shape..., strides in bytes..., box..., ...), innermost
// dimension first. The hardware clips the box to the shape.
bool Operands::tensor_map_copy(const Expression& call, const Scope& scope) {
  const bool writes = call.text == "T.tma_store";
  const Expression* map = call.argument(0);
  if ((!writes && call.text != "T.tma_load") || map == nullptr || map->text != "T.create_tma_descriptor")
    return false;
  const auto field = [&](std::int64_t position) { return scope.value(map->argument(position)); };
  const std::int64_t rank = value_of(field(1)).value_or(0);
  if (rank < 1 || rank > kMostTensorMapDimensions || map->items.size() < 3) return false;
  const View* base = map->items[2].kind == Kind::name ? scope.view(map->items[2].text) : nullptr;
  if (base == nullptr) return false;
  View view{base->tensor, base->type};
  Scope inside = scope;
  std::vector<Span> spans;
  for (std::int64_t i = rank; i-- > 0;) {
    const Term start = scope.value(call.argument((writes ? 2 : 3) + i));
    const Term end =
        indices_.binary(Op::min, indices_.binary(Op::add, start, field(3 + 2 * rank + i)), field(3 + i));
    const Term first = indices_.binary(Op::max, start, constant(0));
    inside.assume(indices_.binary(Op::less, first, end));
    view.shape.push_back(field(3 + i));
    view.strides.push_back(indices_.binary(Op::divide, field(3 + rank + i), field(3 + rank)));
    spans.push_back({first, indices_.binary(Op::subtract, end, first)});
  }
  box(view, spans, writes, inside);
  for (std::size_t i = 1; i < call.items.size(); ++i) read(call.items[i], scope);
  return true;
}

// T.tma_store(global, shared, bytes, ...) and T.tma_load(shared, global, barrier, bytes, ...)
bool Operands::bulk_copy(const Expression& call, const Scope& scope) {
  static const Pattern whole_bytes(R"(^[a-z]+(8|16|32|64)(_\w+)?$)");
  const bool writes = call.text == "T.tma_store";
  if ((!writes && call.text != "T.tma_load") || call.items.size() < 4) return false;
  if (call.items[0].text != "T.tvm_access_ptr" || call.items[1].text != "T.tvm_access_ptr") return false;
  const Expression& address = call.items[writes ? 0 : 1];
  const auto type = whole_bytes.search(address.items.empty() ? "" : string_of(address.items[0].argument(0)));
  if (!type) return false;
  const Term element_bytes = constant(*parse_integer((*type)[1]) / 8);
  pointer(address, indices_.binary(Op::divide, scope.value(&call.items[writes ? 2 : 3]), element_bytes),
          writes, scope);
  return true;
}

void Operands::pointer(const Expression& address, Term count, bool writes, const Scope& scope) {
  const Expression* place = subscript_in(address);
  if (place != nullptr && (address.text == "T.access_ptr" || address.text == "T.address_of")) {
    std::vector<Span> spans;
    for (const Expression& index : place->items) {
      read(index, scope);
      spans.push_back({scope.value(&index), spans.size() + 1 == place->items.size() ? count : constant(1)});
    }
    if (const View* view = scope.view(place->text)) box(*view, spans, writes, scope);
  } else if (address.text == "T.tvm_access_ptr" && address.items.size() >= 3 &&
             address.items[1].kind == Kind::name) {
    read(address.items[2], scope);
    const View* view = scope.view(address.items[1].text);
    if (view == nullptr) return;
    const View flat{
        view->tensor, std::string(string_of(address.items[0].argument(0))), {kUnknown}, {constant(1)}};
    box(flat, {{scope.value(&address.items[2]), count}}, writes, scope);
  } else {
    read(address, scope);
  }
}

// Until a pass adds guards, a tile may hang over any edge of its tensor, and only the part inside counts.
void Operands::box(const View& view, const std::vector<Span>& spans, bool writes, Scope scope) {
  const Tensor& tensor = signature_.tensors.at(view.tensor);
  if (spans.empty() || spans.size() != view.strides.size() || view.type != tensor.type)
    return add(view.tensor, writes, kUnknown, kUnknown, kUnknown, scope);
  const Term zero = constant(0);
  const Term one = constant(1);
  Term offset = zero;
  Term length = one;
  Term in_bounds = one;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    auto [index, count] = spans[i];
    const bool is_flat = spans.size() == 1 && view.strides[i] == one;  // the tensor's own size bounds it
    const Term end = indices_.binary(Op::add, index, count);
    if (count != one && i + 1 == spans.size() && view.strides[i] == one) {
      if (!is_flat) index = indices_.binary(Op::max, index, zero);
      length = is_flat ? count
                       : indices_.binary(Op::subtract, indices_.binary(Op::min, end, view.shape[i]), index);
    } else if (count != one) {
      index = scope.enter_loop(index, end, one);
    }
    if (!is_flat) {
      const Term fits = indices_.binary(Op::logical_and, indices_.binary(Op::less_equal, zero, index),
                                        indices_.binary(Op::less, index, view.shape[i]));
      in_bounds = indices_.binary(Op::logical_and, in_bounds, fits);
    }
    offset = indices_.binary(Op::add, offset, indices_.binary(Op::multiply, index, view.strides[i]));
  }
  add(view.tensor, writes, offset, length, in_bounds, scope);
}

void Operands::add(const std::string& tensor, bool writes, Term offset, Term length, Term in_bounds,
                   const Scope& scope) {
  found_.push_back({tensor,
                    writes,
                    offset,
                    length,
                    scope.guards,
                    in_bounds,
                    {scope.loops.begin(), scope.loops.end()},
                    line_});
}

}  // namespace kw::tir
