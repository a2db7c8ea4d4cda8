// An operator's own pages may rule out shapes that its tiling accepts, since the layer that calls the tiling
// has checks of its own.
#pragma once

#include <optional>
#include <string>

#include "base/files.h"

namespace kw::check {

// "README.md:41": the first line under a heading for constraints that has a number or speaks of alignment.
std::optional<std::string> find_stated_limits(const fs::path& folder);

}  // namespace kw::check
