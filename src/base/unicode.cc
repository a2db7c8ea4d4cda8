#include "base/unicode.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

namespace kw {
namespace {

using namespace std::string_view_literals;

constexpr char32_t kReplacement = 0xFFFD;

void append_utf8(std::string& text, char32_t value) {
  if (value > 0x10FFFF || (value >= 0xD800 && value < 0xE000)) value = kReplacement;
  const auto put = [&](char32_t byte) { text += static_cast<char>(byte); };
  if (value < 0x80) return put(value);
  const unsigned continuations = 1U + (value >= 0x800 ? 1 : 0) + (value >= 0x10000 ? 1 : 0);
  put((0xFF80U >> continuations & 0xFFU) | value >> (6 * continuations));
  for (unsigned i = continuations; i-- > 0;) put(0x80U | (value >> (6 * i) & 0x3FU));
}

struct WideEncoding {
  std::size_t unit_bytes;
  bool big_endian;
};

std::optional<WideEncoding> wide_encoding_of(std::string_view raw) {
  if (raw.starts_with("\xFF\xFE\0\0"sv)) return WideEncoding{4, false};
  if (raw.starts_with("\0\0\xFE\xFF"sv)) return WideEncoding{4, true};
  if (raw.starts_with("\xFF\xFE")) return WideEncoding{2, false};
  if (raw.starts_with("\xFE\xFF")) return WideEncoding{2, true};
  // With no BOM, mostly-ASCII UTF-16 has a zero in every other byte and in none between.
  const std::size_t units = std::min<std::size_t>(raw.size() / 2, 512);
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < 2 * units; ++i) zeros[i % 2] += raw[i] == '\0' ? 1 : 0;
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (units < 2 || more * 2 <= units || fewer * 50 > units) return std::nullopt;
  return WideEncoding{2, zeros[0] > zeros[1]};
}

std::string from_wide(std::string_view raw, WideEncoding encoding) {
  const auto unit = [&](std::size_t at) {
    char32_t value = 0;
    for (std::size_t i = 0; i < encoding.unit_bytes; ++i) {
      value = value << 8U |
              static_cast<std::uint8_t>(raw[at + (encoding.big_endian ? i : encoding.unit_bytes - 1 - i)]);
    }
    return value;
  };
  std::string text;
  for (std::size_t at = 0; at + encoding.unit_bytes <= raw.size(); at += encoding.unit_bytes) {
    char32_t value = unit(at);
    if (encoding.unit_bytes == 2 && value >> 10U == 0x36 && at + 4 <= raw.size() &&
        unit(at + 2) >> 10U == 0x37) {
      at += 2;
      value = 0x10000 + ((value & 0x3FFU) << 10U | (unit(at) & 0x3FFU));
    }
    append_utf8(text, value);
  }
  return text;
}

std::optional<std::string> convert(std::string_view raw, const char* encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::string source(raw);
  std::string text(3 * raw.size(), '\0');
  char* from = source.data();
  char* to = text.data();
  std::size_t from_left = source.size();
  std::size_t to_left = text.size();
  ::iconv(converter, &from, &from_left, &to, &to_left);
  ::iconv_close(converter);
  if (from_left != 0) return std::nullopt;
  text.resize(text.size() - to_left);
  return text;
}

// Chinese text has its high bytes in runs; in European text they stand alone between ASCII ones.
bool high_bytes_come_in_pairs(std::string_view raw) {
  std::size_t high = 0;
  std::size_t paired = 0;
  for (std::size_t i = 0; i < raw.size(); ++i) {
    if (static_cast<std::uint8_t>(raw[i]) < 0x80) continue;
    ++high;
    ++i;
    if (i < raw.size() && static_cast<std::uint8_t>(raw[i]) >= 0x80) ++paired;
  }
  return 2 * paired > high;
}

// UTF-8 with a stray byte or a cut end is still UTF-8.
bool is_mostly_utf8(std::string_view raw) {
  std::size_t good = 0;
  std::size_t bad = 0;
  while (!raw.empty()) {
    const CodePoint point = first_code_point(raw);
    good += point.bytes > 1 ? 1 : 0;
    bad += point.valid ? 0 : 1;
    raw.remove_prefix(point.bytes);
  }
  return good > 2 * bad;
}

std::string from_narrow(std::string_view raw) {
  if (is_utf8(raw)) return std::string(raw);
  const bool mostly_utf8 = is_mostly_utf8(raw);
  if (!mostly_utf8) {
    if (auto text = convert(raw, high_bytes_come_in_pairs(raw) ? "GB18030" : "CP1252"))
      return *std::move(text);
  }
  std::string text;
  while (!raw.empty()) {
    const CodePoint point = first_code_point(raw);
    const bool keep = mostly_utf8 && point.valid;
    append_utf8(text, keep ? point.value : static_cast<std::uint8_t>(raw.front()));  // else Latin-1
    raw.remove_prefix(keep ? point.bytes : 1);
  }
  return text;
}

void unify_line_endings(std::string& text) {
  if (text.find('\r') == std::string::npos) return;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = std::string_view(text).substr(i);
    if (rest.starts_with("\r\n") || rest.starts_with("\r\r\n")) continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
}

std::size_t width_of(char32_t value) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> kWide{{{0x1100, 0x115F},
                                                                {0x2E80, 0xA4CF},
                                                                {0xAC00, 0xD7A3},
                                                                {0xF900, 0xFAFF},
                                                                {0xFF00, 0xFF60},
                                                                {0x1F300, 0x1FAFF},
                                                                {0x20000, 0x3FFFD}}};
  if (value < 0x300) return 1;
  if (value < 0x370) return 0;  // combining accents
  return std::ranges::any_of(kWide, [&](auto range) { return value >= range.first && value <= range.second; })
             ? 2
             : 1;
}

bool reorders_text(char32_t value) {
  return (value >= 0x202A && value <= 0x202E) || (value >= 0x2066 && value <= 0x2069);
}

}  // namespace

std::string decode_text(std::string_view raw) {
  constexpr std::string_view kBom = "\xEF\xBB\xBF";
  if (raw.starts_with(kBom)) raw.remove_prefix(kBom.size());
  const auto wide = wide_encoding_of(raw);
  std::string text = wide ? from_wide(raw, *wide) : from_narrow(raw);
  if (text.starts_with(kBom)) text.erase(0, kBom.size());
  unify_line_endings(text);
  return text;
}

bool looks_like_text(std::string_view raw) {
  const std::string_view start = raw.substr(0, 8192);
  const auto wide = wide_encoding_of(start);
  return wide ? from_wide(start, *wide).find('\0') == std::string::npos
              : start.find('\0') == std::string_view::npos;
}

CodePoint first_code_point(std::string_view text) {
  constexpr CodePoint kInvalid{kReplacement, 1, false};
  constexpr std::array<char32_t, 5> kSmallestOfLength{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) return {lead, 1, true};
  const std::size_t length = 2U + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return kInvalid;
  char32_t value = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((static_cast<std::uint8_t>(byte) & 0xC0U) != 0x80) return kInvalid;
    value = value << 6U | (static_cast<std::uint8_t>(byte) & 0x3FU);
  }
  if (value < kSmallestOfLength[length] || value > 0x10FFFF || (value >= 0xD800 && value < 0xE000))
    return kInvalid;
  return {value, length, true};
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    if (!point.valid) return false;
    text.remove_prefix(point.bytes);
  }
  return true;
}

std::string printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    const auto [value, bytes, valid] = first_code_point(text);
    if (value == '\t') {
      shown += "    ";
    } else if (!valid) {
      shown += fmt::format("\\x{:02x}", static_cast<std::uint8_t>(text.front()));
    } else if ((value < 0x20 && value != '\n') || (value >= 0x7F && value < 0xA0)) {
      if (!text.starts_with("\r\n")) shown += fmt::format("\\x{:02x}", static_cast<unsigned>(value));
    } else if (reorders_text(value)) {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned>(value));
    } else {
      shown += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return shown;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    width += width_of(point.value);
    text.remove_prefix(point.bytes);
  }
  return width;
}

std::string_view prefix_of_width(std::string_view text, std::size_t width) {
  std::size_t end = 0;
  while (end < text.size()) {
    const CodePoint point = first_code_point(text.substr(end));
    if (width_of(point.value) > width) break;
    width -= width_of(point.value);
    end += point.bytes;
  }
  return text.substr(0, end);
}

std::string elide(std::string_view text, std::size_t width) {
  const std::size_t full = display_width(text);
  if (full <= width) return std::string(text);
  if (width == 0) return {};
  const std::size_t tail_width = (width - 1) / 3;
  const std::string_view tail = text.substr(prefix_of_width(text, full - tail_width).size());
  const std::size_t head_width = width - 1 - std::min(width - 1, display_width(tail));
  return fmt::format("{}…{}", prefix_of_width(text, head_width), tail);
}

}  // namespace kw
