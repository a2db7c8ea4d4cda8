// How the compiles of a build tell `kernwright build` what they found: each leaves a file in the folder that
// KERNWRIGHT_BUILD_JOURNAL names, so any number of them can run at once.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/finding.h"

namespace kw {
class JsonWriter;
}

namespace kw::port {

inline constexpr const char* kJournalVariable = "KERNWRIGHT_BUILD_JOURNAL";

struct CompiledUnit {
  std::string file;
  std::string target;
  bool compiled = false;
  bool is_probe = false;               // A build system's test of the compiler.
  std::optional<int> cuda_arch;        // Absent for host code.
  std::optional<std::size_t> kernels;  // Absent until relocatable code is linked.
  std::size_t edits = 0;
  std::vector<Finding> findings;
  std::string unexamined;  // Why its hazards were not examined, if they were not.
};

// Whether the file is a build system's test of a compiler.
bool is_probe(const std::string& file);

// The member "units" of a report.
void write_units(JsonWriter& json, std::span<const CompiledUnit> units);

// Whether there is a build to tell.
bool add_to_journal(const CompiledUnit& unit);

// In the order of their files, whose paths are absolute.
std::vector<CompiledUnit> read_journal(const std::filesystem::path& folder);

}  // namespace kw::port
