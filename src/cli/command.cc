#include "cli/command.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace kw::cli {

const std::vector<Flag>& common_flags() {
  static const std::vector<Flag> flags{
      {.name = "format",
       .value = "FORMAT",
       .help = "The form of the report",
       .choices = {"text", "json", "markdown", "sarif", "html", "csv"},
       .fallback = "text"},
      {.name = "report",
       .value = "FILE",
       .help = "Write the report to FILE, whole or not at all, and not to stdout",
       .command_line_only = true},
      {.name = "strict", .help = "Exit with status 1 on a warning, or if anything was skipped"},
      {.name = "color",
       .value = "WHEN",
       .help = "Colour the text; auto follows the terminal and NO_COLOR",
       .choices = {"auto", "always", "never"},
       .fallback = "auto",
       .implied = "always"},
      {.name = "no-config", .help = "Ignore kernwright.toml", .command_line_only = true},
      {.name = "help", .letter = 'h', .help = "Show this help", .command_line_only = true},
  };
  return flags;
}

std::vector<const Flag*> flags_of(const Command& command) {
  std::vector<const Flag*> flags;
  for (const auto* group : {&command.flags, &common_flags()}) {
    for (const Flag& flag : *group) flags.push_back(&flag);
  }
  return flags;
}

const Flag& Arguments::declared(std::string_view flag) const {
  for (const Flag* candidate : flags_of(*command_)) {
    if (candidate->name == flag) return *candidate;
  }
  fail("internal error: {} does not declare --{}", command_->name, flag);
}

void Arguments::add(const Flag& flag, std::string value) {
  if (!flag.choices.empty() && std::ranges::find(flag.choices, value) == flag.choices.end()) {
    fail("--{} must be one of {}, not '{}'", flag.name, join(flag.choices, ", "), value);
  }
  values_.emplace_back(flag.name, std::move(value));
}

bool Arguments::has(std::string_view flag) const { return !texts(flag).empty(); }

std::vector<std::string> Arguments::texts(std::string_view flag) const {
  const std::string_view wanted = declared(flag).name;
  std::vector<std::string> given;
  for (const auto& [name, value] : values_) {
    if (name == wanted) given.push_back(value);
  }
  return given;
}

std::optional<std::string> Arguments::text(std::string_view flag) const {
  if (std::vector<std::string> given = texts(flag); !given.empty()) return std::move(given.back());
  const std::string_view fallback = declared(flag).fallback;
  return fallback.empty() ? std::nullopt : std::optional<std::string>(fallback);
}

std::optional<std::int64_t> Arguments::integer(std::string_view flag, std::int64_t least,
                                               std::int64_t most) const {
  const auto given = text(flag);
  if (!given) return std::nullopt;
  const auto value = parse_integer(*given);
  if (!value || *value < least || *value > most)
    fail("--{} must be a whole number from {} to {}, not '{}'", flag, least, most, *given);
  return value;
}

std::optional<double> Arguments::number(std::string_view flag, double least, double most) const {
  const auto given = text(flag);
  if (!given) return std::nullopt;
  const auto value = parse_number(*given);
  if (!value || *value < least || *value > most)
    fail("--{} must be a number from {} to {}, not '{}'", flag, least, most, *given);
  return value;
}

}  // namespace kw::cli
