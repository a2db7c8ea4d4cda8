#include "model/finding.h"

#include <fmt/core.h>

#include <utility>

#include "base/demangle.h"
#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "model/rule.h"

namespace kw {

std::string_view to_string(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "note";
}

std::string to_string(const Location& location) {
  std::string place = location.file;
  if (location.line != 0) place += fmt::format("{}{}", place.empty() ? "line " : ":", location.line);
  if (location.line != 0 && location.column != 0) place += fmt::format(":{}", location.column);
  if (location.offset) place += fmt::format("+{:#x}", *location.offset);

  std::vector<std::string> parts;
  if (!place.empty()) parts.push_back(place);
  // With a line to go to, the bare file:line:column is what editors can follow.
  if (!location.kernel.empty() && location.line == 0)
    parts.push_back(elide(function_name(location.kernel), 60));
  if (!location.pass.empty()) parts.push_back("pass " + location.pass);
  return join(parts, ": ");
}

Finding make_finding(std::string_view rule, std::string message, Location location, std::string fix) {
  const Rule* registered = find_rule(rule);
  if (registered == nullptr) fail("internal error: the rule {} is not registered", rule);
  return {.rule = std::string(rule),
          .severity = registered->severity,
          .message = std::move(message),
          .location = std::move(location),
          .fix = std::move(fix)};
}

}  // namespace kw
