#include "commands/check/limits.h"

#include <fmt/core.h>

#include <cctype>
#include <set>

#include "base/pattern.h"
#include "base/text.h"
#include "base/unicode.h"

namespace kw::check {
namespace {

// Not the digit of `A2`, `float16` or `2d`, nor the number of an item.
bool has_a_number(std::string_view line) {
  const auto is_letter = [&](std::size_t i) {
    return i < line.size() && std::isalpha(static_cast<unsigned char>(line[i])) != 0;
  };
  constexpr std::string_view kDigits = "0123456789";
  for (std::size_t at = line.find_first_of(kDigits); at != std::string_view::npos;) {
    const std::size_t end = line.find_first_not_of(kDigits, at);
    if (at > 0 && !is_letter(at - 1) && !is_letter(end)) return true;
    at = line.find_first_of(kDigits, end);
  }
  return false;
}

std::optional<std::size_t> line_of_a_limit(std::string_view text) {
  static const Pattern kHeading("约束|限制|constraint|restriction|limitation");
  static const Pattern kAlignment("对齐|整除|倍|align|multiple of|divisible");
  std::size_t number = 0;
  std::size_t depth = 0;  // of the heading for constraints, while we are under it
  for (const std::string_view whole : split_lines(text)) {
    ++number;
    const std::string line = to_lower(trim(whole));
    if (line.starts_with('#')) {
      const std::size_t level = line.find_first_not_of('#');
      if (level <= depth) depth = 0;
      if (depth == 0 && kHeading.found_in(line)) depth = level;
    } else if (depth > 0 && (has_a_number(line) || kAlignment.found_in(line))) {
      return number;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_stated_limits(const fs::path& folder) {
  std::set<fs::path> pages;
  std::error_code absent;
  for (const fs::path& place : {folder, folder / "docs"})
    for (const fs::directory_entry& entry : fs::directory_iterator(place, absent))
      if (entry.is_regular_file() && to_lower(entry.path().extension().string()) == ".md")
        pages.insert(entry.path());
  // The stages of one operator may share a page.
  if (const fs::path shared = folder / "../README.md"; pages.empty() && fs::is_regular_file(shared))
    pages.insert(shared);
  for (const fs::path& page : pages)
    if (const auto line = line_of_a_limit(decode_text(read_file(page))))
      return fmt::format("{}:{}", page.lexically_relative(folder).string(), *line);
  return std::nullopt;
}

}  // namespace kw::check
