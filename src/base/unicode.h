// Text as people really save it, and text that is safe to show.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace kw {

// UTF-8 with LF endings and no BOM, from UTF-8, UTF-16, UTF-32, GBK or Windows-1252, with any line ending.
std::string decode_text(std::string_view raw);

// Whether the start of `raw` could be text in one of those encodings.
bool looks_like_text(std::string_view raw);

struct CodePoint {
  char32_t value;
  std::size_t bytes;
  bool valid;  // an invalid byte has the value U+FFFD and a length of 1
};

// The first code point of `text`, which must not be empty.
CodePoint first_code_point(std::string_view text);
bool is_utf8(std::string_view text);

// Valid UTF-8 in which control codes are spelled out ("\x1b"), so that a name cannot drive a terminal.
// Line feeds stay, and tabs become spaces.
std::string printable(std::string_view text);

// In terminal columns.
std::size_t display_width(std::string_view text);
// The longest start of `text` that fits.
std::string_view prefix_of_width(std::string_view text, std::size_t width);
// Shortens from the middle, since long names differ at both ends.
std::string elide(std::string_view text, std::size_t width);

}  // namespace kw
