// `--shrink`: hooks/kernwright_triage/shrink.py edits the script, and asks this program about each edit.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/host.h"
#include "base/json_writer.h"
#include "base/progress.h"
#include "base/text.h"
#include "commands/triage/diagnosis.h"
#include "commands/triage/secrets.h"

namespace kw::triage {

namespace {

// The edits were tried in forks of one process, and a crash may depend on the state of its heap.
bool fails_by_itself(const Options& options, const std::string& python, const Diagnosis& diagnosis) {
  const TempDir scratch;
  const Diagnosis small = diagnose({.command = {python, diagnosis.shrunk},
                                    .debugger = "none",
                                    .timeout_seconds = options.timeout_seconds,
                                    .lower_only = true,
                                    .assume_npu = options.assume_npu,
                                    .isolate = false,
                                    .quiet = true},
                                   scratch.path());
  return small.cause && small.cause->rule == diagnosis.cause->rule &&
         small.culprit.pass == diagnosis.culprit.pass && small.broken_property == diagnosis.broken_property;
}

}  // namespace

std::string why_not_shrink(const Diagnosis& diagnosis) {
  const PassTrace& trace = diagnosis.capture.trace;
  const Lowering* lowering = diagnosis.guilty_lowering();
  if (lowering == nullptr || !trace.tilelang || !trace.processes.contains(lowering->pid))
    return "the failure is not in a kernel's lowering";
  if (diagnosis.fails_only_on_device() || !diagnosis.failure.device_source.empty() ||
      diagnosis.cause->rule == "triage.baseline-departure")
    return "lowering the kernel is not enough to show this failure";
  if (std::error_code missing; !fs::equivalent(trace.tilelang->script, diagnosis.kernel_place.file, missing))
    return "the kernel is not written in the script that is run; copy it into one that compiles it";
  return {};
}

void shrink(const Options& options, Diagnosis& diagnosis) {
  const auto give_up = [&](std::string why) {
    diagnosis.skipped.push_back({"a smaller kernel", std::move(why)});
  };
  if (!diagnosis.cause) return;
  if (std::string why = why_not_shrink(diagnosis); !why.empty()) return give_up(std::move(why));
  const PassTrace& trace = diagnosis.capture.trace;
  const std::string& script = trace.tilelang->script;
  const std::string& python = trace.processes.at(diagnosis.guilty_lowering()->pid).executable;

  notice("shrinking the kernel");
  const fs::path folder = diagnosis.capture.folder / "shrinking";
  Output plan;
  JsonWriter json(plan);
  json.object([&] {
    json.field("package", trace.tilelang->package);
    json.field("script", fs::absolute(script).string());
    json.field("program", this_program().string());
    json.field("pass", diagnosis.culprit.pass);
    json.field("property", diagnosis.broken_property);
    json.field("seconds", static_cast<std::int64_t>(std::ceil(20 + 3 * diagnosis.capture.outcome.seconds)));
    json.field("total_seconds", options.timeout_seconds);
    json.field("timed_out", (folder / "timed_out").string());
    json.field("result", (folder / "shrunk.py").string());
  });
  write_file(folder / "plan.json", plan.take());
  CaptureRequest request{
      .command = {python, "-c", "import kernwright_triage.shrink as s; s.main()", folder / "plan.json"},
      .folder = folder,
      .timeout_seconds = 2 * options.timeout_seconds + 300,
      .hook_options = {{"LOWER_ONLY", "1"}, {"ASSUME_NPU", options.assume_npu ? "1" : ""}},
      .quiet = true};
  const auto named = std::ranges::find_if(options.command, [&](const std::string& word) {
    std::error_code missing;
    return fs::equivalent(word, script, missing);
  });
  if (named != options.command.end())
    request.command.insert(request.command.end(), named + 1, options.command.end());
  const Capture run = capture(request);
  if (!fs::exists(folder / "shrunk.py")) {
    return give_up(run.outcome.succeeded()
                       ? "lowered again by itself, the script does not fail in the same way"
                       : fmt::format("its process {}; see {}", run.outcome.describe(),
                                     (folder / "output.log").string()));
  }
  diagnosis.shrunk = diagnosis.capture.folder / "shrunk.py";
  write_file(diagnosis.shrunk, Secrets(options.command).strike(read_file(folder / "shrunk.py")));
  if (fs::exists(folder / "timed_out")) {
    diagnosis.skipped.push_back(
        {"a still smaller kernel", fmt::format("shrinking stopped at --timeout {:g}, with edits left to try; "
                                               "run --shrink on shrunk.py to go on",
                                               options.timeout_seconds)});
  }
  fs::remove_all(folder);
  if (!fails_by_itself(options, python, diagnosis)) {
    diagnosis.skipped.push_back(
        {"whether the small kernel always fails", "run by itself, shrunk.py did not fail in the same way"});
  }
}

}  // namespace kw::triage
