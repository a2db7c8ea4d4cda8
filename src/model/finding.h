// What we tell users about their code, and what we did not look at.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kw {

class Layout;

enum class Severity : std::uint8_t { note, warning, error };

std::string_view to_string(Severity severity);

// Any part may be missing: an empty string, or a line or column of 0.
struct Location {
  std::string file;
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::string kernel;
  std::string pass;
  std::optional<std::uint64_t> offset;  // in a binary file

  bool operator==(const Location&) const = default;
};

// "file:line:column", followed by whichever other parts there are.
std::string to_string(const Location& location);

// One fact that a finding rests on.
struct Evidence {
  std::string text;
  Location location;
  std::string excerpt;  // source or tool output, shown as it is
};

struct Finding {
  std::string rule;
  Severity severity = Severity::error;
  std::string message;
  Location location;
  std::vector<Evidence> evidence;
  std::string fix;

  // A picture of how it happens. JSON leaves it out, so the evidence must stand alone.
  std::shared_ptr<const Layout> illustration;
  // The payload's layout already says this, so pages do not list it again.
  bool shown_by_payload = false;
};

// A finding of a registered rule, with that rule's severity.
Finding make_finding(std::string_view rule, std::string message, Location location = {},
                     std::string fix = {});

struct Skipped {
  std::string what;
  std::string why;
  Location location;
};

}  // namespace kw
