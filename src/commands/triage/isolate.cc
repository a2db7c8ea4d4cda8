// Experiments that narrow a fault down: the guilty pass alone, each switch flipped, an edited source.
#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/diff.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/triage/diagnosis.h"

namespace kw::triage {
namespace {

constexpr std::string_view kReproducer = R"("""{description}"""

import json
from pathlib import Path

import tilelang
from tilelang import tvm

module = tvm.ir.load_json(Path(__file__).with_name("reproduce.json").read_text())
config = json.loads({config})
with tvm.transform.PassContext(opt_level={opt_level}, config=config){target_scope}:
    print({action})
)";

// A JSON string is a Python string too.
std::string string_literal(std::string_view text) {
  Output out;
  JsonWriter(out, 0).value(text);
  return out.take();
}

std::string config_as_json(const Lowering& lowering) {
  std::vector<std::string> members;
  for (const auto& [key, value] : lowering.config) members.push_back(string_literal(key) + ": " + value);
  return "{" + join(members, ", ") + "}";
}

// One pass on its own input if that pass can be made again, and else the whole lowering.
void write_reproducer(const Lowering& lowering, Diagnosis& diagnosis) {
  const Step* step = diagnosis.guilty_step();
  const bool one_pass = step != nullptr && !step->expression.empty() && !step->before.json.empty();
  const std::string& input = one_pass ? step->before.json : lowering.steps.front().before.json;
  if (input.empty() || (!one_pass && lowering.target_source.empty())) {
    diagnosis.skipped.push_back(
        {"a reproducer", "TVM could not save this kernel's IR in a form that it can load"});
    return;
  }
  const std::string platform =
      lowering.platform.empty() ? "" : ", platform=" + string_literal(lowering.platform);
  const std::string config = config_as_json(lowering);
  const std::string script = fmt::format(
      kReproducer,
      fmt::arg("description", one_pass
                                  ? fmt::format("Runs {} alone, on the IR that it was given.", step->name)
                                  : "Lowers the kernel again, from the IR that entered the compiler."),
      fmt::arg("config", contains(config, "'") ? string_literal(config) : "r'" + config + "'"),
      fmt::arg("opt_level", lowering.opt_level),
      fmt::arg("target_scope", lowering.current_target.empty() ? "" : ", " + lowering.current_target),
      fmt::arg("action", one_pass ? step->expression + "(module)"
                                  : fmt::format("tilelang.lower(module, target={}{}).kernel_source",
                                                lowering.target_source, platform)));
  const fs::path& folder = diagnosis.capture.folder;
  write_file(folder / "reproduce.json", diagnosis.read(input));
  write_file(folder / "reproduce.py", script);
  diagnosis.reproducer = folder / "reproduce.py";
}

std::string plan_for(const Lowering& lowering, const Diagnosis& diagnosis, double seconds) {
  Output out;
  JsonWriter json(out);
  json.object([&] {
    json.field("package", diagnosis.capture.trace.tilelang->package);
    json.field("reproducer", diagnosis.reproducer);
    write_saved_kernel(json, {diagnosis.capture.folder, diagnosis.capture.trace, lowering});
    json.field("pass", diagnosis.culprit.step ? diagnosis.culprit.pass : "");
    json.field("seconds", static_cast<std::int64_t>(std::ceil(seconds)));
  });
  return out.take();
}

Experiment judge_code(const TriedExperiment& tried, const Lowering* lowering, const Capture& run,
                      const Diagnosis& diagnosis) {
  if (tried.kind == "replay") {
    const Step* guilty = diagnosis.guilty_step();
    if (guilty != nullptr && lowering != nullptr && lowering->steps.size() == 1) {
      const std::string& output = lowering->steps.front().after.text;
      const bool is_same =
          !output.empty() && read_recorded(run.folder, output) == diagnosis.read(guilty->after.text);
      return {tried.kind, tried.change, is_same ? "same" : "unknown",
              is_same ? "it makes the same IR" : "it makes other IR"};
    }
  }
  const Soundness sound =
      lowering != nullptr ? soundness_of({run.folder, run.trace, *lowering}) : Soundness{};
  if (!sound.broken.empty()) {
    const bool is_same = std::ranges::count(sound.broken, diagnosis.broken_property) > 0;
    return {tried.kind, tried.change, is_same ? "same" : "different", "it lowers, but " + sound.reason};
  }
  if (sound.keeps_values)
    return {tried.kind, tried.change, "passes", "it lowers, and gives the source's values"};
  return {tried.kind, tried.change, "unknown",
          "it lowers, but its values were not compared" + (sound.reason.empty() ? "" : ": " + sound.reason)};
}

Experiment judge(const TriedExperiment& tried, const Capture& run, const Diagnosis& diagnosis) {
  const auto& lowerings = run.trace.lowerings;
  const auto found = std::ranges::find(lowerings, tried.pid, &Lowering::pid);
  const Lowering* lowering = found == lowerings.end() ? nullptr : &*found;
  const bool is_wrong_code = !diagnosis.broken_property.empty();
  if (tried.ok && tried.kind == "replay" && !is_wrong_code)
    return {tried.kind, tried.change, "passes", "it finishes"};
  if (tried.ok) return judge_code(tried, lowering, run, diagnosis);

  std::string pass;
  if (lowering != nullptr && !lowering->steps.empty())
    pass = lowering->steps.back().finished ? lowering->phase : lowering->steps.back().name;
  const auto raised = std::ranges::find(run.trace.exceptions, tried.pid, &RaisedException::pid);
  const Failure& original = diagnosis.failure;
  std::string how = "an exception";
  bool is_same = false;
  if (tried.signal == SIGALRM) {
    how = "a timeout";
    is_same = original.kind == FailureKind::hang;
  } else if (tried.signal != 0) {
    how = signal_name(tried.signal);
    is_same = how == original.signal;
  } else if (raised != run.trace.exceptions.end()) {
    how = raised->type;
    is_same = original.kind == FailureKind::exception && contains(raised->message, original.message);
  }
  is_same = is_same && !is_wrong_code && pass == diagnosis.culprit.pass;
  return {tried.kind, tried.change, is_same ? "same" : "different",
          how + (pass.empty() ? "" : " in " + pass)};
}

void run_experiments(const Options& options, const Lowering& lowering, Diagnosis& diagnosis) {
  const PassTrace& trace = diagnosis.capture.trace;
  if (!trace.tilelang || !trace.processes.contains(lowering.pid)) return;
  notice("replaying the kernel with one change at a time (--no-isolate skips this)");
  constexpr double kMostExperiments = 12;
  const double seconds = std::min(options.timeout_seconds, diagnosis.failure.kind == FailureKind::hang
                                                               ? 30.0
                                                               : 20 + 3 * diagnosis.capture.outcome.seconds);
  const fs::path folder = diagnosis.capture.folder / "experiments";
  write_file(folder / "plan.json", plan_for(lowering, diagnosis, seconds));
  CaptureRequest request{.command = {trace.processes.at(lowering.pid).executable, "-c",
                                     "import sys, kernwright_triage.experiments as e; e.main(sys.argv[1])",
                                     folder / "plan.json"},
                         .folder = folder,
                         .timeout_seconds = 120 + kMostExperiments * seconds,
                         .hook_options = {{"ASSUME_NPU", options.assume_npu ? "1" : ""}},
                         .quiet = true};
  const Capture run = capture(request);
  for (const TriedExperiment& tried : run.trace.experiments)
    diagnosis.experiments.push_back(judge(tried, run, diagnosis));
  if (!run.outcome.succeeded()) {
    diagnosis.skipped.push_back(
        {"some experiments",
         fmt::format("their process {}; see {}", run.outcome.describe(), (folder / "output.log").string())});
  }

  // Unless the saved kernel fails as the script did, that it passes with a switch proves nothing.
  auto& experiments = diagnosis.experiments;
  const auto control = std::ranges::find(experiments, "control", &Experiment::kind);
  if (control == experiments.end()) return;
  if (control->outcome != "same") {
    std::erase_if(experiments,
                  [](const Experiment& tried) { return tried.kind == "switch" || tried.kind == "skip"; });
    diagnosis.skipped.push_back({"the pass switches", "the saved kernel does not fail as the script did"});
    return;
  }
  experiments.erase(control);
  std::vector<std::string> cures;
  for (const Experiment& tried : experiments) {
    if (tried.kind == "switch" && tried.outcome == "passes") cures.push_back("`" + tried.change + "`");
  }
  if (!cures.empty() && diagnosis.cause->fix.empty()) {
    diagnosis.cause->fix = fmt::format(
        "As a workaround, {} in `pass_configs` avoids it, and the kernel then gives its source's values.",
        join(cures, " or "));
  }
}

const Lowering& closest_kernel(const std::string& edited, const Diagnosis& diagnosis) {
  const auto edited_lines = lines_with_endings(edited);
  const Lowering* closest = nullptr;
  std::size_t most_shared = 0;
  for (const Lowering& lowering : diagnosis.capture.trace.lowerings) {
    if (lowering.source.empty()) continue;
    const std::string source = diagnosis.read(lowering.source);
    const auto lines = lines_with_endings(source);
    std::size_t shared = lines.size();
    for (const Hunk& hunk : diff_lines(lines, edited_lines)) shared -= hunk.old_end - hunk.old_begin;
    if (shared > most_shared && shared * 2 >= lines.size()) {
      most_shared = shared;
      closest = &lowering;
    }
  }
  if (closest == nullptr) {
    throw Error("the --aot file resembles no source that this run generated",
                "edit a copy of ir/*/kernel.cpp from a bundle");
  }
  return *closest;
}

}  // namespace

void write_saved_kernel(JsonWriter& json, const Recorded& kernel) {
  const Lowering& lowering = kernel.lowering;
  const std::string& input = lowering.steps.front().before.json;
  json.field("input", (kernel.folder / input).string());
  json.field("target", input.empty() ? "" : lowering.target_source);
  json.field("current_target", lowering.current_target);
  json.field("platform", lowering.platform);
  json.field("opt_level", lowering.opt_level);
  json.field("config", config_as_json(lowering));
}

void isolate(const Options& options, Diagnosis& diagnosis) {
  const Lowering* lowering = diagnosis.guilty_lowering();
  if (lowering == nullptr || lowering->steps.empty() || diagnosis.culprit.pass.empty()) return;
  if (diagnosis.fails_only_on_device()) return;  // lowering it again would show nothing
  write_reproducer(*lowering, diagnosis);
  const bool failed_there = diagnosis.failure.culprit.lowering == lowering->id;
  if (options.isolate && (failed_there || !diagnosis.broken_property.empty()))
    run_experiments(options, *lowering, diagnosis);
}

void try_edited_source(const Options& options, Diagnosis& diagnosis) {
  const std::string edited = replace_all(decode_text(read_file(*options.edited_source)), "\r\n", "\n");
  const Lowering& kernel = closest_kernel(edited, diagnosis);
  const fs::path folder = diagnosis.capture.folder / "aot";
  write_file(folder / "edited.cpp", edited);
  write_file(folder / "edited.diff",
             unified_diff(diagnosis.read(kernel.source), edited, "generated", "edited"));

  notice("running the command again, with the edited source in place of the generated one");
  CaptureRequest request = request_for(options, folder);
  request.hook_options.emplace_back("AOT_ORIGINAL", diagnosis.capture.folder / kernel.source);
  request.hook_options.emplace_back("AOT_EDITED", folder / "edited.cpp");
  const Capture run = capture(request);
  const Failure after = find_failure(run);
  const Failure& before = diagnosis.failure;

  Experiment result{"aot", "the edited source, compiled ahead of time"};
  if (!run.trace.substituted) {
    result.outcome = "unknown";
    result.detail = "the kernel never reached the device compiler";
  } else if (after.kind == FailureKind::none) {
    result.outcome = "passes";
    result.detail = before.kind == FailureKind::none
                        ? "the command succeeds, as it does unedited"
                        : "the command succeeds, so the fault is in the generated source";
  } else {
    const bool is_same = after.kind == before.kind && after.signal == before.signal &&
                         after.type == before.type && after.python == before.python;
    result.outcome = is_same ? "same" : "different";
    result.detail = after.device_source.empty() ? "the command " + run.outcome.describe()
                                                : "the device compiler rejects it";
  }
  diagnosis.experiments.push_back(result);
  diagnosis.findings.push_back(make_finding(
      "triage.aot-experiment",
      fmt::format(
          "with the edited source, {}. This locates the layer and is not a fix: TileLang will generate the "
          "old source again",
          result.detail),
      {.file = folder / "edited.diff", .kernel = kernel.kernel}));
}

}  // namespace kw::triage
