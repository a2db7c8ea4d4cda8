#pragma once

#include <cstdint>
#include <string_view>

namespace kw {

// A mangled name refers back to its own parts, so a few hundred characters can stand for terabytes of text.
// This estimates the text's length without making it. 0 for a name that cannot be read.
std::uint64_t demangled_size_estimate(std::string_view mangled);

}  // namespace kw
