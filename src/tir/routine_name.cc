#include "tir/routine_name.h"

#include <algorithm>

#include "base/text.h"

namespace kw::tir {

RoutineName::RoutineName(std::string_view text) {
  const std::size_t open = std::min(text.find('<'), text.size());
  const std::vector<std::string_view> parts = split(trim(text.substr(0, open)), ':');
  if (!parts.empty()) name = parts.back();
  if (parts.size() > 2) scope = parts[parts.size() - 3];
  int depth = 0;
  for (std::size_t i = open, start = open + 1; i < text.size(); ++i) {
    depth += text[i] == '<' ? 1 : text[i] == '>' ? -1 : 0;
    if (depth > 1 || (depth == 1 && text[i] != ',')) continue;
    arguments.push_back(trim(text.substr(start, i - start)));
    start = i + 1;
    if (depth <= 0) break;
  }
}

}  // namespace kw::tir
