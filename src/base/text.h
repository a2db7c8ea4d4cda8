// Small string helpers. None depends on the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kw {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Keeps empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
// Splits at runs of white space.
std::vector<std::string_view> split_words(std::string_view text);
// Lines without their LF or CRLF. A final line ending starts no further line.
std::vector<std::string_view> split_lines(std::string_view text);

template <typename Strings>
std::string join(const Strings& parts, std::string_view separator) {
  std::string joined;
  bool first = true;
  for (const auto& part : parts) {
    if (!first) joined += separator;
    joined += part;
    first = false;
  }
  return joined;
}

// The whole of `text` must be the number. An integer is decimal, or hexadecimal after "0x".
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

// "1 kernel", "1,200 kernels". Give `plural` where adding an s is wrong.
std::string count_of(std::uint64_t count, std::string_view singular, std::string_view plural = {});

// Text that a POSIX shell reads back as the same word, or the same command.
std::string shell_quote(std::string_view word);
std::string shell_command(const std::vector<std::string>& argv);

// The candidate that `typed` is most likely a slip for, if any is close.
std::optional<std::string> closest_match(std::string_view typed, const std::vector<std::string>& candidates);

}  // namespace kw
