// `--shrink`: hooks/kernwright_triage/shrink.py edits the script, and asks this program about each edit.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/json_writer.h"
#include "base/progress.h"
#include "base/text.h"
#include "commands/triage/diagnosis.h"
#include "commands/triage/secrets.h"

namespace kw::triage {

void shrink(const Options& options, Diagnosis& diagnosis) {
  const Trace& trace = diagnosis.capture.trace;
  const Lowering* lowering = diagnosis.guilty_lowering();
  const auto give_up = [&](std::string why) {
    diagnosis.skipped.push_back({"a smaller kernel", std::move(why)});
  };
  if (!diagnosis.cause) return;
  if (lowering == nullptr || !trace.tilelang || !trace.processes.contains(lowering->pid))
    return give_up("the failure is not in a kernel's lowering");
  const std::string& script = trace.tilelang->script;
  if (std::error_code missing; !fs::equivalent(script, diagnosis.kernel_place.file, missing))
    return give_up("the kernel is not written in the script that is run; copy it into one that compiles it");

  notice("shrinking the kernel");
  const fs::path folder = diagnosis.capture.folder / "shrinking";
  Output plan;
  JsonWriter json(plan);
  json.object([&] {
    json.field("package", trace.tilelang->package);
    json.field("script", fs::absolute(script).string());
    json.field("program", fs::read_symlink("/proc/self/exe").string());
    json.field("pass", diagnosis.culprit.pass);
    json.field("property", diagnosis.broken_property);
    json.field("seconds", static_cast<std::int64_t>(std::ceil(20 + 3 * diagnosis.capture.outcome.seconds)));
    json.field("total_seconds", options.timeout_seconds);
    json.field("result", (folder / "shrunk.py").string());
  });
  write_file(folder / "plan.json", plan.take());
  CaptureRequest request{.command = {trace.processes.at(lowering->pid).executable, "-c",
                                     "import kernwright_triage.shrink as s; s.main()", folder / "plan.json"},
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
  fs::remove_all(folder);
}

}  // namespace kw::triage
