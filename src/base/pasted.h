// What a terminal, a browser or a chat program leaves in text that is copied from it.
#pragma once

#include <string>
#include <string_view>

namespace kw {

std::string without_colours(std::string_view text);

// No-break and full-width spaces become plain ones, and those of no width go.
std::string with_plain_spaces(std::string_view text);

}  // namespace kw
