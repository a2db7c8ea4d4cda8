#include "profiles/formats/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace kw::profiles {
namespace {

constexpr char kNoSeparator = '\0';
constexpr char kAmbiguous = '?';

bool looks_numeric(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return !text.empty() && is_digit(text.front()) &&
         text.find_first_not_of("0123456789.,' eE+-") == std::string_view::npos;
}

// The decimal separator that a value implies by itself.
char implied_decimal(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::size_t last = text.find_last_of(".,");
  if (last == std::string_view::npos) return kNoSeparator;
  const char separator = text[last];
  const std::size_t first = text.find_first_of(".,' ");
  if (first != last) {
    if (text[first] != separator) return separator;
    return separator == '.' ? ',' : '.';  // it repeats, so it groups
  }
  const bool could_group = text.size() - last == 4 && last <= 3 && text.front() != '0' &&
                           std::ranges::all_of(text.substr(last + 1), is_digit);
  return could_group ? kAmbiguous : separator;
}

std::optional<double> to_double(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

std::string with_plain_separators(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, char>, 4> kTwins{
      {{"\u00A0", ' '}, {"\u202F", ' '}, {"\u2009", ' '}, {"\u2019", '\''}}};
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    if (text.front() == '\xEF') {
      constexpr char32_t kFullWidthOffset = U'！' - U'!';
      if (const CodePoint code = first_code_point(text); code.value >= U'！' && code.value <= U'～') {
        plain += static_cast<char>(code.value - kFullWidthOffset);
        text.remove_prefix(code.bytes);
        continue;
      }
    }
    const auto* twin =
        static_cast<unsigned char>(text.front()) < 0x80
            ? kTwins.end()
            : std::ranges::find_if(
                  kTwins, [&](const auto& candidate) { return text.starts_with(candidate.first); });
    plain += twin == kTwins.end() ? text.front() : twin->second;
    text.remove_prefix(twin == kTwins.end() ? 1 : twin->first.size());
  }
  return plain;
}

void NumberStyle::observe(std::string_view text) {
  const std::string plain = with_plain_separators(trim(text));
  if (!looks_numeric(plain)) return;
  const char decimal = implied_decimal(plain);
  seen_point_ |= decimal == '.';
  seen_comma_ |= decimal == ',';
}

std::optional<std::string> NumberStyle::in_c_locale(std::string_view text, Fallback fallback) const {
  std::string plain = with_plain_separators(trim(text));
  if (!looks_numeric(plain)) return std::nullopt;

  char decimal = implied_decimal(plain);
  if (decimal == kAmbiguous) {
    if (seen_point_ != seen_comma_) {
      decimal = seen_point_ ? '.' : ',';
    } else if (fallback == Fallback::whole_number) {
      decimal = kNoSeparator;
    } else if (fallback == Fallback::decimal_point && !seen_comma_ && plain.find('.') != std::string::npos) {
      decimal = '.';
    } else {
      throw Error(fmt::format("the number '{}' is ambiguous: its separator may mark decimals or "
                              "thousands, and the file {}",
                              plain,
                              seen_point_ ? "mixes decimal points with decimal commas"
                                          : "has no other value that shows which"),
                  "include more of the profile, or export it again with LC_ALL=C");
    }
  }
  std::erase_if(plain,
                [&](char c) { return c != decimal && (c == '.' || c == ',' || c == ' ' || c == '\''); });
  std::ranges::replace(plain, ',', '.');
  if (plain.starts_with('+')) plain.erase(0, 1);
  return plain;
}

std::optional<double> NumberStyle::parse(std::string_view text, Fallback fallback) const {
  const auto plain = in_c_locale(text, fallback);
  return plain ? to_double(*plain) : std::nullopt;
}

std::optional<std::int64_t> NumberStyle::parse_fixed(std::string_view text, int decimals) const {
  const auto plain = in_c_locale(text, decimals == 0 ? Fallback::whole_number : Fallback::decimal_point);
  return plain ? parse_fixed_point(*plain, decimals) : std::nullopt;
}

std::optional<std::int64_t> parse_fixed_point(std::string_view text, int decimals) {
  // Half the range of an int64, so that adding a start to a duration cannot overflow.
  constexpr std::int64_t kLargest = INT64_MAX / 2;

  std::string_view digits = text;
  const bool negative = digits.starts_with('-');
  if (negative) digits.remove_prefix(1);
  if (digits.empty() || !is_digit(digits.front())) return std::nullopt;

  // A trace is mostly timestamps, and so few digits need no test for overflow.
  constexpr std::size_t kSafeDigits = 17;
  std::int64_t value = 0;
  std::size_t whole = 0;
  for (const std::size_t most = std::min(digits.size(), kSafeDigits); whole < most && is_digit(digits[whole]);
       ++whole)
    value = value * 10 + (digits[whole] - '0');
  digits.remove_prefix(whole);

  int missing_decimals = decimals;
  bool in_fraction = false;
  for (const char c : digits) {
    if (c == '.' && !in_fraction) {
      in_fraction = true;
    } else if (!is_digit(c)) {
      const auto real = to_double(text);
      const double scaled = real.value_or(HUGE_VAL) * std::pow(10.0, decimals);
      if (std::abs(scaled) >= static_cast<double>(kLargest)) return std::nullopt;
      return std::llround(scaled);
    } else if (in_fraction && missing_decimals <= 0) {
      if (missing_decimals-- == 0 && c >= '5') ++value;
    } else {
      if (value >= kLargest / 10) return std::nullopt;
      value = value * 10 + (c - '0');
      if (in_fraction) --missing_decimals;
    }
  }
  for (; missing_decimals > 0; --missing_decimals) {
    if (value >= kLargest / 10) return std::nullopt;
    value *= 10;
  }
  return negative ? -value : value;
}

}  // namespace kw::profiles
