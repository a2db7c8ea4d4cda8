// What the Python hooks saw, read back from their log (hooks/kernwright_triage/events.py).
// File names are relative to the run's folder.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "commands/triage/stack.h"
#include "model/finding.h"

namespace kw::triage {

// A later bundle serves as a baseline to an earlier program only if this is unchanged.
constexpr int kBundleVersion = 1;
constexpr std::string_view kEventsFile = "events.jsonl";

// TileLang-Ascend's switches.
constexpr const char* kAutoSync = "tl.ascend_auto_sync";
constexpr const char* kCombine = "tl.ascend_auto_cv_combine";
constexpr const char* kCrossCoreSync = "tl.ascend_auto_cross_core_sync";

// TileLang's.
constexpr const char* kNoBarriers = "tl.disable_thread_storage_sync";

// Stands for a pass, where the fault comes after the last one.
constexpr const char* kCodeGeneration = "code generation";

struct Snapshot {
  std::string text;
  std::string json;
};

struct Step {
  std::string name;
  int occurrence = 1;      // Simplify runs five times
  std::string expression;  // Python that makes this pass again, if known
  Snapshot before;
  Snapshot after;
  bool finished = false;

  bool changed_the_ir() const { return finished && before.text != after.text; }
  std::string label() const;  // the name, with the occurrence after the first
};

struct Lowering {
  std::string id;
  int pid = 0;
  std::int64_t thread = 0;
  std::string kernel;
  Location call;
  std::string target;
  std::string platform;
  // Python expressions, for a replay.
  std::string target_source;
  std::string current_target;
  std::int64_t opt_level = 0;
  std::map<std::string, std::string> config;  // each value as JSON
  std::vector<std::string> disabled_passes;
  std::string gpu;                        // that the script was using, as a value of CUDA_VISIBLE_DEVICES
  std::vector<std::string> kernel_files;  // the user's, among which the kernel is written

  std::vector<Step> steps;
  std::string phase;  // "code generation", once the passes have led there
  std::string source;
  bool abandoned = false;  // by an exception

  bool is_on(const std::string& key) const;
  bool is_in_pass() const { return !abandoned && !steps.empty() && !steps.back().finished; }
  // Passes that a script calls by hand belong to no call of `lower`, which alone has an end.
  bool is_under_way() const { return is_in_pass() || (!target.empty() && source.empty() && !abandoned); }
};

struct RaisedException {
  int pid = 0;
  bool uncaught = false;
  std::string type;
  std::string message;
  Stack frames;
  std::string lowering;
  std::size_t step = 0;  // from 1; 0 outside any pass
  std::string device_source;
};

struct FatalSignal {
  int pid = 0;
  std::int64_t thread = 0;
  int number = 0;
  std::vector<std::uint64_t> addresses;
  std::vector<std::string> maps;
};

struct PythonProcess {
  std::string executable;
  std::string version;
  std::string machine;
  std::string compiling;  // the source that it is waiting on a device compiler for
};

struct Installation {
  int pid = 0;
  bool is_fork = false;  // TileLang-Ascend
  std::string version;
  std::string package;
  std::string script;
  std::vector<std::string> libraries;
  std::string templates;  // the folder that holds tl_templates
};

struct TriedExperiment {
  std::string kind;
  std::string change;
  int pid = 0;
  bool ok = false;
  int signal = 0;
};

struct PassTrace {
  std::optional<std::int64_t> version;
  std::map<int, PythonProcess> processes;
  std::optional<Installation> tilelang;
  std::vector<Lowering> lowerings;
  std::vector<RaisedException> exceptions;
  std::vector<FatalSignal> signals;
  std::vector<TriedExperiment> experiments;
  std::vector<std::string> hook_errors;
  std::optional<Location> stopped_at;  // by --lower-only
  bool substituted = false;            // an edited source went to the device compiler

  const Lowering* find_lowering(std::string_view id) const;
};

// A line that a crash cut short is counted among the hook errors.
PassTrace parse_trace(std::string_view log);

// The first line of a log.
std::string trace_header();

// A file that a trace names. Throws if it lies outside `folder`, since a baseline may be anyone's.
std::string read_recorded(const fs::path& folder, const std::string& name);

}  // namespace kw::triage
