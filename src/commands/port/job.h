// A port in progress: what its stages hand to each other, and what the report is made from.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "commands/port/build/units.h"
#include "commands/port/options.h"
#include "commands/port/rewrite/file_rewrite.h"
#include "commands/port/rewrite/rewrite.h"
#include "commands/port/speed/costs.h"
#include "commands/port/tree/tree.h"
#include "model/kernel.h"
#include "model/report.h"

namespace kw::port {

struct UnitResult {
  std::string file;
  std::optional<bool> compiled;  // Absent if it was not tried.
  bool is_relocatable = false;   // Its device code calls into another unit.
  std::size_t kernels = 0;
  std::string ran_on;  // The GPU on which a program with this unit passed.
  bool ran_as_twin = false;

  [[nodiscard]] std::string_view reached() const {
    if (!ran_on.empty()) return "run";
    return compiled == true ? "compiled" : "scanned";
  }
};

struct ProgramResult {
  enum class Outcome : std::uint8_t { passed, failed, unproved };

  std::string name;
  Outcome outcome = Outcome::unproved;
  std::string detail;
  std::optional<int> lines_compared;  // With the original's output.
  std::optional<int> numbers_ignored;
  std::string gpu;
  bool is_twin = false;
};

struct FileResult {
  std::string file;
  std::size_t edits = 0;
  std::string hand_edits;  // "kept", "merged", "conflict" or "deleted", after --update.
  std::string original;    // These two only for a page.
  std::string ported;
  std::vector<Finding> findings;
};

struct LaunchResult {
  Location location;
  LaunchSite launch;
};

// What the compiler examined.
struct Analysis {
  bool is_done = false;
  std::string lack;  // Why it is not, if it was wanted.
  std::size_t units = 0;
  std::size_t analysed_units = 0;
  std::map<std::string, std::size_t> repairs;                // By their kind.
  std::vector<std::pair<Location, std::string>> unanalysed;  // Device functions.
};

// What a port that keeps building for NVIDIA changes.
struct Patch {
  struct File {
    std::string path;
    bool is_new = false;
    std::size_t added = 0;  // Lines.
    std::size_t removed = 0;
  };
  struct Target {
    std::string path;
    bool is_program = false;
    std::vector<std::string> units;
  };

  std::vector<File> files;
  std::vector<Target> targets;
  std::vector<std::string> build_files;  // Those that know AMD_GPU.
  std::string amd_prefix;                // For a shell, before the build's command.
};

struct Results {
  std::vector<FileResult> files;  // Every source.
  std::size_t source_bytes = 0;
  std::size_t copied_files = 0;
  std::size_t suppressed = 0;
  std::string diff;
  std::optional<Patch> patch;

  int cuda_arch = 0;
  int cuda_version = 0;
  std::string arch_reason;
  Analysis analysis;

  std::string compiler;
  std::vector<UnitResult> units;  // One for each Job::units.
  Inventory inventory;
  std::vector<LaunchResult> launches;
  std::vector<KernelSpeed> speed;

  std::vector<ProgramResult> programs;  // The ports, then the twins.
};

struct Job {
  const Options& options;
  RewriteOptions rewrite_options;
  Report& report;
  Tree tree;
  std::vector<Unit> units;
  std::vector<Rewritten> files;  // One for each of the tree's entries.
  std::string root;              // The folder that holds the HIP tree. Absolute.
  std::filesystem::path shown_root;
  Results results;

  // The source as the port has it, before any hand edit.
  [[nodiscard]] std::string_view ported_text(std::size_t entry) const {
    return files[entry].text ? *files[entry].text : tree.entries()[entry].text;
  }
  [[nodiscard]] std::string shown_in_port(std::string_view path) const {
    return (shown_root / path).lexically_normal();
  }
};

}  // namespace kw::port
