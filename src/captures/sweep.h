// The variants that --sweep, --block, --grid and --shared ask for.
//
//   --sweep TILE=16,32 --block TILE,TILE --grid 1024/TILE,1024/TILE      two builds, each with its shape
//   --sweep block=64,128,256                                             one build; the grid follows the
//   block
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "captures/launch.h"

namespace kw::captures {

struct Variant {
  std::vector<std::pair<std::string, std::string>> values;

  std::string label() const;
  // As -DNAME=VALUE.
  std::vector<std::string> macro_flags() const;
};

// Every combination. With no sweep there is one variant, with no values.
std::vector<Variant> variants_of(const std::vector<std::string>& sweeps);

struct ShapeRequest {
  std::optional<std::string> grid;
  std::optional<std::string> block;
  std::optional<std::string> shared_bytes;
  std::vector<std::string> definitions;  // NAME=VALUE, which the expressions may use too

  bool is_empty() const { return !grid && !block && !shared_bytes; }
};

// Unless a grid is given, it is scaled so that the launch keeps its threads.
Shape shape_for(const ShapeRequest& request, const Variant& variant, const Shape& captured);

// Whole numbers and names, with + - * / and brackets. Division rounds up, as a grid does.
using Names = std::map<std::string, std::int64_t, std::less<>>;
std::int64_t evaluate(std::string_view expression, const Names& names);

}  // namespace kw::captures
