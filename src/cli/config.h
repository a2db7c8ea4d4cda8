// kernwright.toml holds a project's defaults: common flags at the top, and a table for each command.
#pragma once

#include "cli/command.h"

namespace kw::cli {

// Fills in the flags that were not given, from the nearest kernwright.toml at or above the current
// folder and within its repository. Says on stderr what it took.
void apply_project_defaults(Arguments& arguments);

}  // namespace kw::cli
