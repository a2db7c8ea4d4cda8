#include "base/units.h"

#include <fmt/core.h>

#include <cmath>
#include <initializer_list>

namespace kw {
namespace {

std::string three_figures(double value) {
  const double size = std::abs(value);
  return fmt::format("{:.{}f}", value, (size < 9.995 ? 1 : 0) + (size < 99.95 ? 1 : 0));
}

std::string without_trailing_zeros(std::string number) {
  if (number.find('.') == std::string::npos) return number;
  number.erase(number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.pop_back();
  return number;
}

// Divides `value` until it is below `step`, and returns the unit that it is then in.
std::string_view scale(double& value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; unit + 1 != units.end() && std::abs(value) >= step - 0.5; ++unit) value /= step;
  return *unit;
}

}  // namespace

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string format_bytes(std::uint64_t bytes) {
  auto value = static_cast<double>(bytes);
  const std::string_view unit = scale(value, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
  return fmt::format("{} {}", without_trailing_zeros(three_figures(value)), unit);
}

std::string format_duration(double nanoseconds) {
  double value = nanoseconds;
  const std::string_view unit = scale(value, 1000, {"ns", "us", "ms", "s"});
  const std::string number = three_figures(value);
  return fmt::format("{} {}", unit == "ns" ? without_trailing_zeros(number) : number, unit);
}

std::string format_percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string format_ratio(double ratio) { return three_figures(ratio) + "x"; }

std::string format_number(double value) {
  const double size = std::abs(value);
  if (!std::isfinite(value) || size >= 1e15 || size < 1) return fmt::format("{:.3g}", value);
  if (size < 1000) return without_trailing_zeros(three_figures(value));
  return (value < 0 ? "-" : "") + format_count(static_cast<std::uint64_t>(std::llround(size)));
}

std::string format_si(double value, std::string_view unit) {
  const std::string_view prefix = scale(value, 1000, {"", "k", "M", "G", "T", "P"});
  const char* gap = prefix.empty() && unit.empty() ? "" : " ";
  return fmt::format("{}{}{}{}", without_trailing_zeros(three_figures(value)), gap, prefix, unit);
}

}  // namespace kw
