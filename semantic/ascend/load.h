// Compiles an operator's host code, and loads it into this process.
#pragma once

#include <string>
#include <vector>

namespace kw::semantic {

// Runs its global constructors, which register it. `host` is what kw_host() returns to it. Gives the short
// words that it holds.
std::vector<std::string> load_host_code(const std::vector<std::string>& sources,
                                        const std::vector<std::string>& flags, void* (*host)());

}  // namespace kw::semantic
