#include "base/json_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/unicode.h"

namespace kw {
namespace {

template <typename T>
void write_number(Output& out, T number) {
  std::array<char, 32> digits;
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  out << std::string_view(digits.data(), end);
}

bool needs_care(char c) {
  const auto byte = static_cast<std::uint8_t>(c);
  return (std::uint8_t{byte < 0x20} | std::uint8_t{byte >= 0x7F} | std::uint8_t{c == '"'} |
          std::uint8_t{c == '\\'}) != 0;
}

// How much of its start can be copied as it is. The inner loop has no branch, so it compiles to vector code.
std::size_t plain_length(std::string_view text) {
  constexpr std::size_t kBlockBytes = 32;
  std::size_t length = 0;
  for (; length + kBlockBytes <= text.size(); length += kBlockBytes) {
    std::uint8_t seen = 0;
    for (std::size_t i = 0; i < kBlockBytes; ++i)
      seen |= static_cast<std::uint8_t>(needs_care(text[length + i]));
    if (seen != 0) break;
  }
  while (length < text.size() && !needs_care(text[length])) ++length;
  return length;
}

}  // namespace

void JsonWriter::null() {
  separate();
  out_ << "null";
}

void JsonWriter::value(bool flag) {
  separate();
  out_ << (flag ? "true" : "false");
}

void JsonWriter::value(double number) {
  constexpr double kLargestExactInteger = 0x1p53;
  if (!std::isfinite(number)) return null();
  if (std::abs(number) <= kLargestExactInteger && number == std::trunc(number)) {
    return signed_integer(static_cast<std::int64_t>(number));  // 1000000, not 1e+06
  }
  separate();
  write_number(out_, number);
}

void JsonWriter::value(std::string_view text) {
  separate();
  quoted(text);
}

JsonWriter& JsonWriter::key(std::string_view name) {
  // Most of a large report is short keys within a line, and one append is much cheaper than six.
  std::array<char, 64> text;
  if (depth_ > spread_levels_ && name.size() <= text.size() - 8 && plain_length(name) == name.size()) {
    const std::string_view opening = std::exchange(container_is_empty_, false) ? "\"" : ", \"";
    char* end = std::ranges::copy(name, std::ranges::copy(opening, text.data()).out).out;
    out_ << std::string_view(text.data(), std::copy_n("\": ", 3, end));
  } else {
    value(name);
    out_ << ": ";
  }
  after_key_ = true;
  return *this;
}

void JsonWriter::field_or_null(std::string_view name, std::string_view text_or_empty) {
  if (text_or_empty.empty()) return key(name).null();
  field(name, text_or_empty);
}

void JsonWriter::signed_integer(std::int64_t number) {
  separate();
  write_number(out_, number);
}

void JsonWriter::unsigned_integer(std::uint64_t number) {
  separate();
  write_number(out_, number);
}

void JsonWriter::quoted(std::string_view text) {
  out_ << '"';
  while (true) {
    const std::size_t plain = plain_length(text);
    out_ << text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;

    const CodePoint point = first_code_point(text);
    if (point.value == '"' || point.value == '\\') {
      out_ << '\\' << text.front();
    } else if (point.value == '\n') {
      out_ << "\\n";
    } else if (point.value < 0xA0 || !point.valid) {
      out_ << fmt::format("\\u{:04x}", static_cast<unsigned>(point.value));
    } else {
      out_ << text.substr(0, point.bytes);
    }
    text.remove_prefix(point.bytes);
  }
  out_ << '"';
}

void JsonWriter::open(char bracket) {
  separate();
  out_ << bracket;
  ++depth_;
  container_is_empty_ = true;
}

void JsonWriter::close(char bracket) {
  const bool was_spread = depth_-- <= spread_levels_;
  if (was_spread && !container_is_empty_) new_line();
  out_ << bracket;
  container_is_empty_ = false;
}

void JsonWriter::separate() {
  if (std::exchange(after_key_, false) || depth_ == 0) return;
  const bool first = std::exchange(container_is_empty_, false);
  if (!first) out_ << ',';
  if (depth_ <= spread_levels_) {
    new_line();
  } else if (!first) {
    out_ << ' ';
  }
}

void JsonWriter::new_line() {
  out_ << '\n';
  for (std::size_t level = 0; level < depth_; ++level) out_ << "  ";
}

}  // namespace kw
