// The answer about one unit. src/commands/port/hazards/analysis.cc reads it back.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kw::semantic::hip {

// Code that a macro wrote is at the macro's use.
struct Place {
  std::string file;
  unsigned line = 0;
  unsigned column = 0;

  auto operator<=>(const Place&) const = default;
};

// Puts `before` and `after` around bytes [begin, end) of a file of the project.
struct Repair {
  std::string kind;  // For the report: "shift", "cast".
  std::string file;
  unsigned begin = 0;
  unsigned end = 0;
  std::string before;
  std::string after;
  std::string header;    // That the new text needs.
  bool removes = false;  // The bytes themselves go.

  auto operator<=>(const Repair&) const = default;
};

struct Hazard {
  std::string rule;
  Place place;
  std::string message;
  Place other;  // What the code at `place` waits for.
  std::vector<Repair> repairs;
  std::string remedy;  // What the repairs do and cost or, if there are none, why not.

  // What only other units can settle. It is real if another calls `if_called`, and if each of `callees` has
  // a barrier or, with `within_warp`, a warp call.
  std::string if_called;
  std::vector<std::string> callees;
  bool within_warp = false;
};

// A device function that other units can call. One whose own calls leave this unit is not listed.
struct Export {
  std::string symbol;
  bool has_barrier = false;
  bool has_warp_call = false;
};

using Shape = std::array<unsigned, 3>;

struct LaunchInstance {
  Place place;
  std::string kernel;
  std::string symbol;
  std::optional<Shape> block;
  std::optional<std::int64_t> dynamic_bytes;
  std::optional<std::int64_t> static_bytes;
};

// A call that raises a kernel's limit on dynamic shared memory.
struct OptIn {
  Place place;  // Where it is spelled, in a macro or not.
  std::optional<std::int64_t> bytes;
};

struct DeviceFunction {
  Place place;
  std::string name;
  bool is_analysed = false;
};

// Lines that an #if skipped, or of a function that the device uses or does not, or of a template with no
// instance; or of an `if` that asks the device how much shared memory it has.
struct Stretch {
  std::string_view kind;
  Place first;
  unsigned last_line = 0;
};

struct Facts {
  std::string error;  // The compiler's first. Nothing is known then but the repairs that may mend it.
  Place error_place;
  std::set<std::string> files;  // All that were read.
  std::set<Repair> repairs;
  std::vector<Hazard> hazards;
  std::vector<Export> exports;
  std::vector<std::string> imports;  // The symbols of the device functions that it calls in other units.
  std::vector<LaunchInstance> launches;
  std::vector<OptIn> opt_ins;
  std::vector<DeviceFunction> functions;
  std::vector<Stretch> stretches;
};

// Relative to the working folder if the file lies there, with no `.` or `..`.
std::string tidy_path(std::string_view path);
// Of a tidy path: it is neither a system header nor a support header.
bool is_projects(std::string_view path);

std::string to_json(const Facts& facts);

}  // namespace kw::semantic::hip
