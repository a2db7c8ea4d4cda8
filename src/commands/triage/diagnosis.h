// What one run of the command showed. `diagnose` makes the run and then calls each examination
// below, every one of which lives in a file of its own and adds what it finds.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/json_writer.h"
#include "commands/triage/capture.h"
#include "commands/triage/failure.h"
#include "commands/triage/options.h"
#include "commands/triage/values/wrong_values.h"
#include "model/finding.h"

namespace kw::triage {

struct Experiment {
  std::string kind;  // replay, control, switch, skip, aot
  std::string change;
  std::string outcome;  // same, different, passes, unknown
  std::string detail;
};

struct NextStep {
  std::string why;
  std::vector<std::string> argv;
};

// A compiled kernel that gave its source's values.
struct DeviceRun {
  std::string device;
  std::int64_t elements = 0;
  double largest_error = 0;  // over a tensor's typical size
};

constexpr std::string_view kGeneratedSource = "the generated source on a device";
constexpr std::string_view kOnDevice = " on the device";

struct Diagnosis {
  Capture capture;
  Failure failure;
  bool is_reexamined = false;  // from a bundle, with no run
  std::vector<std::pair<std::string, std::optional<std::string>>> variables;
  std::vector<Finding> findings;
  std::vector<Skipped> skipped;

  std::optional<Finding> cause;  // the finding that best answers "what broke?"; not in `findings`
  Culprit culprit;
  std::string ir_diff;          // what the guilty pass did
  std::string broken_property;  // for wrong code: a rule of `check`, or what of a tensor changed
  Location kernel_place;        // the user's own line
  Location compiler_place;      // the pass's source, or the routine's
  // By lowering and step, for the guilty kernel or else the first few. The bundle may be gone by the time
  // they are shown.
  std::map<std::string, std::vector<std::string>> pass_diffs;
  std::size_t kernels_checked = 0;
  std::size_t kernels_checked_in_part = 0;  // among those
  std::size_t kernels_like_baseline = 0;
  std::size_t kernels_computing_as_baseline = 0;  // though their IR is not alike
  std::map<std::string, Coverage> compared;       // by lowering: the values that were found right
  std::map<std::string, DeviceRun> on_device;     // by lowering
  std::set<std::string> changed_routines;         // that kernels call, and that are not as modelled

  std::vector<Experiment> experiments;
  std::string reproducer;
  std::string shrunk;

  // Makes `finding` the cause, unless there is already one at least as severe. Says whether it did.
  bool blame(Finding finding, const Culprit& where);
  // The same, but it also outranks a script's own failure: its results were wrong, or never came.
  bool blame_for_results(Finding finding, const Culprit& where);
  const Lowering* guilty_lowering() const { return capture.trace.find_lowering(culprit.lowering); }
  const Step* guilty_step() const;
  bool fails_only_on_device() const { return broken_property.ends_with(kOnDevice); }
  std::string read(const std::string& name) const { return read_recorded(capture.folder, name); }
};

CaptureRequest request_for(const Options& options, const fs::path& folder);
Diagnosis diagnose(const Options& options, const fs::path& folder);

void examine_environment(const Options& options, Diagnosis& diagnosis);  // environment.cc
void explain_failure(const Options& options, Diagnosis& diagnosis);      // explain.cc
void suggest_fix(const Options& options, const Failure& failure, const PassTrace& trace,
                 Finding& finding);                                                    // suggest.cc
void explain_lack_of_room(const Diagnosis& diagnosis, Finding& finding);               // capacity.cc
void examine_properties(Diagnosis& diagnosis);                                         // wrong_code.cc
void examine_on_device(const Options& options, Diagnosis& diagnosis);                  // values/on_device.cc
void examine_messages(Diagnosis& diagnosis);                                           // messages.cc
void compare_with_baseline(const fs::path& baseline, Diagnosis& diagnosis);            // baseline.cc
void isolate(const Options& options, Diagnosis& diagnosis);                            // isolate.cc
void try_edited_source(const Options& options, Diagnosis& diagnosis);                  // isolate.cc
void shrink(const Options& options, Diagnosis& diagnosis);                             // shrink.cc
std::vector<NextStep> next_steps(const Options& options, const Diagnosis& diagnosis);  // next_steps.cc

// Empty if `--shrink` can work on this failure.
std::string why_not_shrink(const Diagnosis& diagnosis);

// The members from which the hooks lower a kernel again.
void write_saved_kernel(JsonWriter& json, const Recorded& kernel);

// Throws unless `folder` is a bundle that this program can read.
PassTrace read_bundle(const fs::path& folder);

struct Soundness {
  std::vector<std::string> broken;  // the names of properties
  std::string reason;               // the first of them, in words; or else why the values were not compared
  bool keeps_values = false;        // to the last pass
};

Soundness soundness_of(const Recorded& kernel);
bool can_be_judged(const Lowering& lowering);

// Numbered lines around `line`, which is marked.
std::string excerpt_around(std::string_view text, std::uint32_t line);
// The start of a long text, and how much was left out.
std::string first_lines(std::string_view text, std::size_t count);

}  // namespace kw::triage
