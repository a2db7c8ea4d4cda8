// Compiles an operator's host code, and loads it into this process.
#pragma once

#include "ascend/compiled/host_tiling.h"

namespace kw::semantic {

// Runs its global constructors, which register it. `host` is what kw_host() returns to it. Gives the short
// words that it holds.
std::vector<std::string> load_host_code(const ascend::host::Request& request, void* (*host)());

// The function with no code that the host code has called, in any child, since this was last asked.
std::string take_missing_function();

}  // namespace kw::semantic
