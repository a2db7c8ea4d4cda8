#include "commands/triage/triage.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/command_line.h"
#include "base/error.h"
#include "base/host.h"
#include "base/text.h"
#include "commands/triage/payload.h"

namespace kw::triage {
namespace {

void check_options(const Options& options) {
  const auto forbid = [](bool both, std::string_view what) {
    if (both) fail("{} cannot be used together", what);
  };
  forbid(options.core && (options.patch || options.baseline || options.edited_source || options.lower_only),
         "--core and flags that run the command");
  forbid(options.edited_source && options.lower_only, "--aot and --lower-only");
  forbid(options.edited_source && options.patch, "--aot and --fix");
  forbid(options.from && (!options.command.empty() || options.core || options.bundle || options.patch ||
                          options.edited_source || options.shrink),
         "--from and a command, or flags that need one,");
  forbid(options.shrink && (options.patch || options.core), "--shrink and --fix or --core");
  if (options.patch && !options.source) fail("--fix needs --source DIR, the tree that the patch changes");
  if (!options.patch && (options.build || options.assume_yes)) fail("--build and --yes need --fix PATCH");
  if (!options.patch && options.reruns) fail("--reruns needs --fix PATCH");
  if (options.source && !fs::is_directory(*options.source))
    fail("--source {} is not a folder", options.source->string());
  if (options.command.empty() && !options.core && !options.from)
    throw Error("there is no command to run", "write `kernwright triage -- python kernel.py`");
  if (!options.command.empty()) program_of(options.command);
  if (options.edited_source && trim(read_file(*options.edited_source)).empty())
    fail("{} is empty", options.edited_source->string());
  if (options.baseline) read_bundle(*options.baseline);
  find_debugger(options.debugger);
}

// The folder for this run's records. One that we chose goes away again if nothing comes of the run.
class Bundle {
 public:
  explicit Bundle(const std::optional<fs::path>& chosen) : keep_(chosen.has_value()) {
    if (chosen) {
      path_ = fs::absolute(*chosen).lexically_normal();
      if (fs::exists(path_) && !(fs::is_directory(path_) && fs::is_empty(path_)))
        throw Error(fmt::format("{} already exists", chosen->string()),
                    "a bundle needs a new or empty folder");
      fs::create_directories(path_);
      return;
    }
    std::string name = fs::absolute(environment("TMPDIR").value_or("/tmp")) / "kernwright-triage-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) fail_errno("cannot create " + name);
    path_ = name;
  }
  Bundle(const Bundle&) = delete;
  Bundle& operator=(const Bundle&) = delete;
  ~Bundle() {
    if (std::error_code ignored; !keep_) fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }
  void keep() { keep_ = true; }
  bool is_kept() const { return keep_; }

 private:
  fs::path path_;
  bool keep_;
};

void add(Report& report, const Diagnosis& diagnosis) {
  if (diagnosis.cause) {
    report.findings.push_back(*diagnosis.cause);
    report.findings.back().shown_by_payload = true;
  }
  report.findings.insert(report.findings.end(), diagnosis.findings.begin(), diagnosis.findings.end());
  for (const Skipped& skipped : diagnosis.skipped) {
    const auto is_repeated = [&](const Skipped& other) {
      return other.what == skipped.what && other.location == skipped.location;
    };
    if (std::ranges::none_of(report.skipped, is_repeated)) report.skipped.push_back(skipped);
  }
}

void add(Report& report, const FixResult& fix, bool is_recovery) {
  report.findings.insert(report.findings.end(), fix.findings.begin(), fix.findings.end());
  report.skipped.insert(report.skipped.end(), fix.skipped.begin(), fix.skipped.end());
  report.incomplete = fix.could_not_try;
  if (fix.outcome == FixOutcome::kept || is_recovery) return;
  Finding finding = make_finding(
      fix.outcome == FixOutcome::rolled_back ? "triage.fix-rolled-back" : "triage.fix-not-applied",
      describe(fix));
  if (!fix.build_errors.empty()) finding.evidence.push_back({"the build's output", {}, fix.build_errors});
  finding.shown_by_payload = true;
  report.findings.push_back(std::move(finding));
}

// The report states what is wrong now, so a cured failure is in the payload and not a finding.
Result finish(std::shared_ptr<TriagePayload> payload) {
  Result result{.bundle = payload->bundle};
  const auto& fix = payload->fix;
  if (payload->diagnosis && !(fix && fix->outcome == FixOutcome::kept))
    add(result.report, *payload->diagnosis);
  if (fix && fix->rerun) add(result.report, *fix->rerun);
  if (fix) add(result.report, *fix, !payload->diagnosis);
  result.report.payload = std::move(payload);
  return result;
}

}  // namespace

Result run(const Options& options) {
  auto payload = std::make_shared<TriagePayload>();
  if (options.recover) {
    payload->fix = recover_fix(options);
    return finish(std::move(payload));
  }
  check_options(options);
  if (options.from) {
    payload->diagnosis = diagnose(options, fs::absolute(*options.from).lexically_normal());
    payload->bundle = payload->diagnosis->capture.folder;
    payload->next_steps = next_steps(options, *payload->diagnosis);
    return {.report = finish(std::move(payload)).report};  // nothing is written into that bundle
  }
  Bundle bundle(options.bundle);
  payload->command = shown_arguments(options.command);
  if (options.patch) {
    Attempt attempt = try_fix(options, bundle.path());
    payload->diagnosis = std::move(attempt.before);
    payload->fix = std::move(attempt.fix);
  } else {
    payload->diagnosis = diagnose(options, bundle.path());
    payload->next_steps = next_steps(options, *payload->diagnosis);
  }
  if (payload->diagnosis->cause || !payload->diagnosis->findings.empty()) bundle.keep();
  if (bundle.is_kept()) payload->bundle = bundle.path();
  return finish(std::move(payload));
}

}  // namespace kw::triage
