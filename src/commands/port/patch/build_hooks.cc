#include "commands/port/patch/build_hooks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/diff.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/port/nvcc/fixed_paths.h"

namespace kw::port {
namespace {

constexpr std::string_view kMakeHook =
    R"(ifdef AMD_GPU  # `make AMD_GPU=gfx942` builds for that GPU, with ROCm.
include $(dir $(lastword $(MAKEFILE_LIST))){}amd.mk
endif
)";

constexpr std::string_view kCMakeHook =
    R"(if(AMD_GPU OR DEFINED ENV{{AMD_GPU}})  # -DAMD_GPU=gfx942 builds for that GPU, with ROCm.
  include("${{CMAKE_CURRENT_LIST_DIR}}/{}amd.cmake")
endif()
)";

// PyTorch looks for ROCm as it is imported.
constexpr std::string_view kPythonHook = R"(import os
import runpy

if os.environ.get("AMD_GPU"):  # AMD_GPU=gfx942 builds for that GPU, with ROCm.
    runpy.run_path(os.path.join(os.path.dirname(__file__), "{}amd.py"), run_name="setup")

)";

// After what has to come first, or reads best there.
std::size_t place_of_hook(std::string_view text, BuildSystem system) {
  static const Pattern make_head(R"(^(?:\xEF\xBB\xBF)?(?:(?:[ ]*#(?:.*\\\r?\n)*+.*+\n)*+[ \r]*\n)*+)");
  static const Pattern cmake_head(
      R"((?i)^(?:\xEF\xBB\xBF)?(?:(?:\s++|#\[(=*)\[(?s:.*?)\]\1\]|#.*+)*+cmake_minimum_required\s*\([^)]*\)[ \t\r]*(?:#(?!\[).*)?\n)?)");
  static const Pattern python_head(
      R"(^(?:\xEF\xBB\xBF)?(?:[ \t\r]*(?:#.*)?\n|[rRuU]?("""|''')(?s:.*?)\1.*\n|from __future__ import (?:\([^)]*\))?.*\n)*+)");
  const Pattern& head = system == BuildSystem::make    ? make_head
                        : system == BuildSystem::cmake ? cmake_head
                                                       : python_head;
  const auto found = head.search(text);
  return found ? found->front().size() : 0;
}

}  // namespace

std::string with_hook(std::string_view text, BuildSystem system, std::string_view path) {
  std::string result(text);
  if (contains(text, "kernwright/amd.")) return result;
  std::string folder;
  for (auto depth = std::ranges::count(path, '/'); depth > 0; --depth) folder += "../";
  folder += "kernwright/";
  const std::string hook = system == BuildSystem::make    ? fmt::format(kMakeHook, folder)
                           : system == BuildSystem::cmake ? fmt::format(kCMakeHook, folder)
                                                          : fmt::format(kPythonHook, folder);
  return result.insert(place_of_hook(text, system),
                       contains(text, "\r\n") ? replace_all(hook, "\n", "\r\n") : hook);
}

std::string with_movable_paths(std::string_view text, BuildSystem system, std::set<std::string>& paths) {
  const std::string root = system == BuildSystem::make ? "$(AMD_ROOT)" : "${AMD_ROOT}";
  const std::string unmoved = replace_all(text, root, "");
  std::string result;
  for (const std::string_view whole : lines_with_endings(unmoved)) {
    std::string line(whole);
    for (std::string_view path = fixed_path_in(line); !path.empty(); path = fixed_path_in(line)) {
      paths.emplace(path);
      line.insert(static_cast<std::size_t>(path.data() - line.data()), root);
    }
    result += line;
  }
  return result;
}

}  // namespace kw::port
