// What to do about a diagnosis, as commands that a program can run as they stand.
#include <fmt/core.h>

#include "base/command_line.h"
#include "base/host.h"
#include "base/text.h"
#include "commands/triage/diagnosis.h"

namespace kw::triage {

namespace {

// By its name only if that leads here.
std::string our_name() {
  const auto found = find_program("kernwright");
  std::error_code missing;
  return found && fs::equivalent(*found, this_program(), missing) ? "kernwright" : this_program().string();
}

}  // namespace

std::vector<NextStep> next_steps(const Options& options, const Diagnosis& diagnosis) {
  std::vector<NextStep> steps;
  if (!diagnosis.cause) return steps;
  const PassTrace& trace = diagnosis.capture.trace;
  const Lowering* lowering = diagnosis.guilty_lowering();
  const auto triage = [&](std::vector<std::string> words, const std::vector<std::string>& command) {
    words.insert(words.begin(), {our_name(), "triage"});
    if (options.assume_npu) words.emplace_back("--assume-npu");
    words.emplace_back("--");
    words.insert(words.end(), command.begin(), command.end());
    return words;
  };
  // A command whose arguments may hold a secret is not repeated.
  const auto again = [&](std::string why, std::vector<std::string> flags) {
    if (!options.command.empty() && shown_arguments(options.command).size() == options.command.size() &&
        !contains(shown_command(options.command), kOmittedArguments))
      steps.push_back({std::move(why), triage(std::move(flags), options.command)});
  };
  if (contains(diagnosis.cause->fix, "--lower-only"))
    again("examine the kernel without a device", {"--lower-only"});
  if (lowering == nullptr) {
    if (diagnosis.failure.kind == FailureKind::hang)
      again("see whether it is only slow",
            {"--timeout", fmt::format("{:.0f}", 4 * options.timeout_seconds + 1)});
    return steps;
  }
  if (!options.shrink && why_not_shrink(diagnosis).empty())
    again("shrink the kernel to a small one that fails in the same way",
          {"--lower-only", "--no-isolate", "--shrink"});
  if (const auto process = trace.processes.find(lowering->pid); process != trace.processes.end()) {
    const std::string& python = process->second.executable;
    if (!diagnosis.shrunk.empty())
      steps.push_back(
          {"test the small kernel", triage({"--lower-only", "--no-isolate"}, {python, diagnosis.shrunk})});
    if (!diagnosis.reproducer.empty())
      steps.push_back({"run the pass alone, on the IR that it was given", {python, diagnosis.reproducer}});
  }
  if (diagnosis.broken_property.starts_with("check."))
    steps.push_back({"see every finding in the generated source",
                     {our_name(), "check", diagnosis.capture.folder / lowering->source}});
  return steps;
}

}  // namespace kw::triage
