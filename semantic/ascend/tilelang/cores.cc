#include "ascend/tilelang/cores.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace kw::semantic {
namespace {

using ascend::ParsedNode;
using Kind = ascend::Node::Kind;
using Nodes = std::vector<ParsedNode>;

ParsedNode by_core(ParsedNode cube, ParsedNode vector) {
  ParsedNode branch{Kind::branch, cube.place};
  branch.children.push_back(
      {.kind = Kind::builtin, .place = cube.place, .number = static_cast<int>(ascend::Builtin::is_cube)});
  branch.children.push_back(std::move(cube));
  branch.children.push_back(std::move(vector));
  return branch;
}

auto position(const ParsedNode& node) {
  return std::tuple(node.place.file, node.place.line, node.place.column);
}

ParsedNode joined(ParsedNode cube, ParsedNode vector);

Nodes joined_statements(Nodes cube, Nodes vector, ascend::Place place) {
  Nodes all;
  ParsedNode only_cube{Kind::block, place};
  ParsedNode only_vector{Kind::block, place};
  const auto end_the_difference = [&] {
    if (only_cube.children.empty() && only_vector.children.empty()) return;
    all.push_back(by_core(std::exchange(only_cube, {Kind::block, place}),
                          std::exchange(only_vector, {Kind::block, place})));
  };
  for (auto a = cube.begin(), b = vector.begin(); a != cube.end() || b != vector.end();) {
    if (b == vector.end() || (a != cube.end() && position(*a) < position(*b))) {
      only_cube.children.push_back(std::move(*a++));
    } else if (a == cube.end() || position(*b) < position(*a)) {
      only_vector.children.push_back(std::move(*b++));
    } else {
      end_the_difference();
      all.push_back(joined(std::move(*a++), std::move(*b++)));
    }
  }
  end_the_difference();
  return all;
}

ParsedNode joined(ParsedNode cube, ParsedNode vector) {
  if (cube == vector) return cube;
  if (cube.kind == Kind::block && vector.kind == Kind::block) {
    cube.children = joined_statements(std::move(cube.children), std::move(vector.children), cube.place);
    return cube;
  }
  const std::ptrdiff_t head = cube.kind == Kind::loop ? 3 : 1;  // the children that are no body
  if (cube.kind != vector.kind || (cube.kind != Kind::loop && cube.kind != Kind::branch) ||
      !std::equal(cube.children.begin(), cube.children.begin() + head, vector.children.begin()))
    return by_core(std::move(cube), std::move(vector));
  for (std::size_t i = head; i < cube.children.size(); ++i)
    cube.children[i] = joined(std::move(cube.children[i]), std::move(vector.children[i]));
  return cube;
}

}  // namespace

ascend::ParsedProcedure for_both_cores(ascend::ParsedProcedure cube, ascend::ParsedProcedure vector) {
  ascend::ParsedProcedure& both = vector.is_defined ? vector : cube;
  // Host code runs on neither, and a function that only one of them has is called only there.
  if (both.launches || (!both.is_kernel && cube.is_defined != vector.is_defined)) return std::move(both);
  ParsedNode body = joined(std::move(cube.body), std::move(vector.body));
  both.body = std::move(body);
  both.slots = std::max(cube.slots, vector.slots);
  if (both.task_type.empty()) both.task_type = cube.task_type;
  return std::move(both);
}

}  // namespace kw::semantic
