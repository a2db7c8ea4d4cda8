#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "base/bytes.h"
#include "base/demangle.h"
#include "base/error.h"

namespace kw {
namespace {

std::string describe(int code) {
  std::array<std::uint8_t, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// PCRE2 refuses a null pointer even with a length of 0.
PCRE2_SPTR start_of(std::string_view text) { return as_bytes(text.empty() ? "" : text).data(); }

}  // namespace

Pattern::Pattern(std::string_view expression) : expression_(expression) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(start_of(expression), expression.size(), 0, &error, &offset, nullptr);
  if (code == nullptr) {
    fail("'{}' is not a regular expression: {} at character {}", expression, describe(error), offset);
  }
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
}

std::optional<std::vector<std::string_view>> Pattern::search(std::string_view text) const {
  const auto* code = static_cast<const pcre2_code*>(code_.get());
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create_from_pattern(code, nullptr), pcre2_match_data_free);
  const int matched = pcre2_match(code, start_of(text), text.size(), 0, 0, match.get(), nullptr);
  if (matched == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (matched < 0) fail("cannot match '{}': {}", expression_, describe(matched));

  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
  std::vector<std::string_view> groups(pcre2_get_ovector_count(match.get()));
  for (std::size_t i = 0; i < static_cast<std::size_t>(matched); ++i) {
    if (bounds[2 * i] != PCRE2_UNSET)
      groups[i] = text.substr(bounds[2 * i], bounds[2 * i + 1] - bounds[2 * i]);
  }
  return groups;
}

bool matches_kernel(const Pattern& pattern, std::string_view name) {
  return pattern.found_in(name) || pattern.found_in(demangle(name)) || pattern.found_in(template_name(name));
}

}  // namespace kw
