#include "profiles/formats/json_cursor.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace kw::profiles {
namespace {

constexpr std::size_t kFirstWindow = std::size_t{256} << 10U;
constexpr std::size_t kLargestWindow = std::size_t{256} << 20U;

std::uint32_t take_hex4(std::string_view& text) {
  const std::string_view digits = text.substr(0, 4);
  std::uint32_t value = '?';
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  text.remove_prefix(digits.size());
  return value;
}

void append_utf8(std::string& text, std::uint32_t code) {
  const int continuations = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const std::uint32_t lead = continuations == 0 ? 0 : 0xFF80U >> continuations;
  text += static_cast<char>(lead | code >> (6 * continuations));
  for (int i = continuations - 1; i >= 0; --i) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3FU));
}

}  // namespace

std::string_view JsonCursor::scalar() {
  const char first = peek();
  if (first == '"') return string();
  if (first == '{' || first == '[') {
    skip_composite();
    return {};
  }
  const char* start = at_;
  while (at_ != end_ && *at_ > ' ' && *at_ != ',' && *at_ != '}' && *at_ != ']') ++at_;
  if (at_ == end_) throw EndOfWindow{};
  if (at_ == start) fail();
  return {start, static_cast<std::size_t>(at_ - start)};
}

char JsonCursor::peek_next_document() {
  try {
    return step([&] {
      if (take('\xEF') && take('\xBB')) take('\xBF');
      return peek();
    });
  } catch (const EndOfInput&) {
    return 0;
  }
}

void JsonCursor::skip_long() {
  if (step([&] { return peek(); }) == '[') return long_array([&] { step([&] { scalar(); }); });
  step([&] { scalar(); });
}

void JsonCursor::read_or_note(const std::function<void()>& read, Run& run) {
  try {
    read();
  } catch (const EndOfInput&) {
    run.notices.push_back(
        {RunNotice::Kind::truncated, "the rest of the trace", "the file ends in the middle of it"});
  } catch (const Malformed& fault) {
    run.notices.push_back({RunNotice::Kind::truncated, "the rest of the trace",
                           fmt::format("the JSON is malformed at byte {}", fault.offset)});
  }
}

void JsonCursor::skip_composite() {
  for (std::size_t depth = 0; at_ != end_;) {
    const char c = *at_++;
    if (c == '"') {
      skip_rest_of_string();
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return;
    }
  }
  throw EndOfWindow{};
}

// False when the input has no more to give.
bool JsonCursor::move_window(std::size_t keep_from) {
  const std::size_t kept = static_cast<std::size_t>(end_ - window_.data()) - keep_from;
  if (kept > 0) std::memmove(window_.data(), window_.data() + keep_from, kept);
  window_offset_ += keep_from;
  if (kept * 2 >= window_.size()) {
    if (window_.size() >= kLargestWindow) throw Error("one value in this trace is larger than 128 MiB");
    window_.resize(std::max(kFirstWindow, window_.size() * 2));
  }
  const std::size_t added = source_(std::span(window_).subspan(kept));
  at_ = window_.data();
  end_ = at_ + kept + added;
  return added > 0;
}

void JsonCursor::fail() const {
  throw Malformed{window_offset_ + static_cast<std::uint64_t>(at_ - window_.data())};
}

std::string unescape_json(std::string_view text, Breaks breaks) {
  std::string plain;
  for (std::size_t at = 0; (at = text.find('\\')) != std::string_view::npos && at + 1 < text.size();) {
    plain += text.substr(0, at);
    const char escape = text[at + 1];
    text.remove_prefix(at + 2);
    if (escape != 'u') {
      const bool is_control = std::string_view("bfnrt").find(escape) != std::string_view::npos;
      plain += escape == 'n' && breaks == Breaks::kept ? '\n' : is_control ? ' ' : escape;
      continue;
    }
    std::uint32_t code = take_hex4(text);
    if (code >= 0xD800 && code < 0xDC00 && text.starts_with("\\u")) {
      text.remove_prefix(2);
      code = 0x10000 + ((code - 0xD800) << 10U) + (take_hex4(text) & 0x3FFU);
    }
    append_utf8(plain, code);
  }
  return plain.append(text);
}

}  // namespace kw::profiles
