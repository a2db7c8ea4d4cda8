#include "commands/port/verify/replays.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/demangle.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "captures/build.h"
#include "captures/judgement.h"
#include "captures/kwcap.h"
#include "captures/session.h"
#include "commands/port/verify/compile.h"

namespace kw::port {
namespace {

using Verdict = ProgramResult::Outcome;

bool is_named_as_capture(const fs::path& path) { return to_lower(path.extension().native()) == ".kwcap"; }

class CaptureTests {
 public:
  CaptureTests(Job& job, const fs::path& scratch)
      : job_(job), target_(job.options.target.substr(0, job.options.target.find(':'))) {
    for (std::size_t unit = 0; unit < job.units.size(); ++unit) {
      if (job.results.units[unit].kernels == 0 || !fs::exists(object_of(scratch, unit))) continue;
      for (captures::BuiltKernel& built : captures::kernels_of(object_of(scratch, unit), target_, scratch)) {
        unit_of_[built.image] = unit;
        kernels_.push_back(std::move(built));
      }
    }
  }

  void run(const fs::path& file) {
    const captures::CaptureFile capture(file);
    captures::Job job{.capture = fs::absolute(file),
                      .purpose = captures::Purpose::check,
                      .timeout_seconds = static_cast<std::uint32_t>(std::ceil(job_.options.timeout_seconds))};
    std::vector<captures::Trial> trials;
    for (std::uint32_t i = 0; i < capture->launches().size(); ++i) {
      const captures::SavedLaunch& launch = capture->launches()[i];
      try {
        const captures::BuiltKernel* built = find_kernel(kernels_, launch);
        if (built == nullptr) fail("no unit of the port that compiles has this kernel");
        trials.push_back({i, "", built->image, built->kernel.name, launch.shape});
        job.assignments.push_back({i});
      } catch (const Error& error) {
        unproved(file, launch.symbol, error.what());
      }
    }
    if (trials.empty()) return;
    captures::Session session = captures::run_session(std::move(job), target_, [&] { return trials; });
    gpu_ = session.is_emulated ? "emulated " + target_ : target_;
    for (std::int32_t i = 0; i < std::ssize(trials); ++i)
      judge(file, trials[i], session.launches[trials[i].launch], i);
  }

  // A unit is proved only as far as its kernels are.
  void give_credit() {
    std::map<std::size_t, std::vector<std::string>> untested;
    for (const captures::BuiltKernel& built : kernels_) {
      if (!tested_.contains(built.kernel.name))
        untested[unit_of_[built.image]].push_back(function_name(built.kernel.name));
    }
    for (const auto& [unit, has_passed] : units_) {
      if (has_passed) job_.results.units[unit].ran_on = gpu_;
    }
    for (const auto& [unit, names] : untested) {
      job_.report.skipped.push_back(
          {fmt::format("replaying {} of {}", count_of(names.size(), "kernel"), job_.units[unit].path),
           fmt::format("no capture has {}{}", names.front(), names.size() > 1 ? " or the others" : "")});
    }
  }

 private:
  void judge(const fs::path& file, const captures::Trial& trial, captures::LaunchNotes& notes,
             std::int32_t index) {
    const captures::Result& result =
        notes.results[notes.results.contains(index) ? index : captures::kOriginal];
    std::vector<Finding>& findings = job_.report.findings;
    findings.insert(findings.end(), notes.faults.begin(), notes.faults.end());
    if (!notes.faults.empty()) {
      const bool is_unsupported = notes.faults.front().rule == "emulate.unsupported";
      add(file, trial.symbol, is_unsupported ? Verdict::unproved : Verdict::failed,
          notes.faults.front().message);
    } else if (agreement_of(result) == captures::Agreement::different) {
      findings.push_back(finding_for(result, trial.symbol, "on " + gpu_));
      findings.back().location.file = job_.shown_in_port(job_.units[unit_of_[trial.image]].path);
      findings.back().fix = fmt::format("`kernwright replay {} --source FILE --target {}` looks closer.",
                                        shell_quote(file.native()), target_);
      add(file, trial.symbol, Verdict::failed, what_is_wrong(result));
    } else if (notes.changes_nothing) {
      unproved(file, trial.symbol, "the captured launch left its memory as it was");
    } else {
      add(file, trial.symbol, Verdict::passed, results_text(result));
    }
    tested_.insert(trial.symbol);
    units_.try_emplace(unit_of_[trial.image], true).first->second &=
        job_.results.programs.back().outcome == Verdict::passed;
  }

  void unproved(const fs::path& file, const std::string& symbol, const std::string& why) {
    job_.report.findings.push_back(
        make_finding("replay.unproved", why, {.file = file, .kernel = function_name(symbol)}));
    add(file, symbol, Verdict::unproved, why);
  }

  void add(const fs::path& file, const std::string& symbol, Verdict verdict, std::string detail) {
    job_.results.programs.push_back(
        {.name = fmt::format("{}: {}", file.filename().string(), function_name(symbol)),
         .outcome = verdict,
         .detail = std::move(detail),
         .gpu = gpu_.empty() ? target_ : gpu_});
  }

  Job& job_;
  std::string target_;
  std::string gpu_;
  std::vector<captures::BuiltKernel> kernels_;
  std::map<std::string, std::size_t> unit_of_;  // by image
  std::set<std::string> tested_;
  std::map<std::size_t, bool> units_;  // whether all their launches passed
};

}  // namespace

std::vector<fs::path> find_captures(const Job& job) {
  std::vector<fs::path> files;
  const std::vector<std::string>& named = job.options.test_command;
  if (named.empty()) {
    for (const auto& entry : job.tree.entries()) {
      if (is_named_as_capture(entry.path)) files.push_back(fs::path(job.tree.root()) / entry.path);
    }
    return files;
  }
  // A folder may share its name with a program, as `make` does.
  const auto may_be_program = [](const fs::path& word) {
    return !is_named_as_capture(word) && !fs::is_directory(word);
  };
  if (std::ranges::any_of(named, may_be_program)) return {};
  for (const fs::path word : named) {
    if (!fs::is_directory(word)) {
      files.push_back(word);
      continue;
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(word)) {
      if (is_named_as_capture(entry.path())) files.push_back(entry.path());
    }
  }
  if (files.empty() && contains(named.front(), "/")) fail("{} holds no .kwcap file", named.front());
  std::ranges::sort(files);
  return files;
}

void replay_captures(Job& job, const std::vector<fs::path>& files, const fs::path& scratch) {
  if (job.results.compiler.empty())
    return job.report.skipped.push_back({"replaying captures", "there is no HIP compiler"});
  CaptureTests tests(job, scratch);
  Progress progress("replaying", files.size());
  for (const fs::path& file : files) {
    try {
      tests.run(file);
    } catch (const Error& error) {
      job.report.skipped.push_back({"replaying " + file.string(), error.what()});
      job.report.incomplete = true;
    }
    progress.advance(file.filename().native());
  }
  tests.give_credit();
}

}  // namespace kw::port
