#include "commands/port/rewrite/ptx/macros.h"

#include <algorithm>

namespace kw::port::ptx {

std::vector<const Macro*> definitions(const Project& project, std::string_view file, std::string_view name) {
  const std::span<const Macro> all = project.macros(name);
  const bool has_own = std::ranges::count(all, file, &Macro::file) > 0;
  std::vector<const Macro*> distinct;
  for (const Macro& macro : all) {
    const auto same = [&](const Macro* other) {
      return other->body == macro.body && other->parameters == macro.parameters;
    };
    const bool visible = !has_own || macro.file == file || macro.file.empty();
    if (visible && std::ranges::none_of(distinct, same)) distinct.push_back(&macro);
  }
  return distinct;
}

Expander expander_for(const Project& project, std::string_view file, std::span<const std::string> unknowns) {
  return Expander([&project, file](std::string_view name) { return definitions(project, file, name); },
                  unknowns);
}

}  // namespace kw::port::ptx
