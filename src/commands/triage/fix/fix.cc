#include "commands/triage/fix/fix.h"

#include <algorithm>
#include <span>

#include "base/command_line.h"
#include "base/diff.h"
#include "base/error.h"
#include "base/host.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/triage/fix/journal.h"
#include "commands/triage/fix/rebuilt.h"
#include "commands/triage/fix/recurrence.h"
#include "commands/triage/process_tree.h"
#include "commands/triage/secrets.h"
#include "commands/triage/stages.h"

namespace kw::triage {
namespace {

constexpr std::size_t kMostPatchBytes = std::size_t{16} << 20;

fs::path source_tree(const fs::path& given) {
  if (!fs::is_directory(given)) fail("--source {} is not a folder", given.string());
  return fs::canonical(given);
}

std::string recovery_hint(const fs::path& tree) {
  return fmt::format("run `kernwright triage --recover --source {}`", shell_quote(tree.native()));
}

std::vector<FilePatch> read_patch(const fs::path& file, const fs::path& tree) {
  std::string text = read_file(file, kMostPatchBytes);
  // PowerShell's `>` writes UTF-16. Any other patch must match its files byte for byte.
  if (contains(text.substr(0, 4), std::string_view("\0", 1))) text = decode_text(text);
  try {
    auto patch = parse_patch(text);
    check_confinement(tree, patch);
    return patch;
  } catch (const Error& error) {
    throw error.in(file.string());
  }
}

Build build_for(const Options& options, const fs::path& tree) {
  if (options.build) return {*options.build, tree};
  for (const fs::path& folder : {tree / "build", tree}) {
    if (fs::exists(folder / "Makefile") || fs::exists(folder / "makefile") ||
        fs::exists(folder / "GNUmakefile"))
      return {fmt::format("make -j{}", core_count()), folder};
    if (fs::exists(folder / "build.ninja")) return {"ninja", folder};
  }
  throw Error(fmt::format("there is no Makefile in {0}/build or {0}", tree.string()), "give --build CMD");
}

// The build command is a line of shell by design: it is the user's own, typed for this purpose.
Outcome run_build(const Journal& journal) {
  const Build& build = journal.build();
  if (!fs::is_directory(build.folder))
    return {.exit_status = 1,
            .out = fmt::format("error: there is no folder {} to build in", build.folder.string())};
  notice(fmt::format("building in {}: {}", build.folder.string(), shown_shell_line(build.command)));
  const Guardian guardian;
  Outcome outcome = run_program({.argv = {"/bin/sh", "-c", build.command},
                                 .folder = build.folder,
                                 .out = Stream::capture_and_forward,
                                 .merge_err_into_out = true,
                                 .max_captured_bytes = std::size_t{1} << 20,
                                 .own_group = true,
                                 .on_start = [&](int pid) { journal.note_running(pid); }});
  outcome.out = Secrets({build.command}).strike(outcome.out);
  return outcome;
}

std::string first_error(std::string_view output) {
  const auto lines = split_lines(output);
  constexpr std::ptrdiff_t kLines = 8;
  auto first = std::ranges::find_if(lines, [](std::string_view line) { return contains(line, "error"); });
  if (first == lines.end()) first -= std::min(kLines, std::ssize(lines));
  return join(std::span(first, first + std::min(kLines, lines.end() - first)), "\n");
}

// The patch's files that do not hold what they should, by `side` of their change.
std::vector<std::string> altered_files(const Journal& journal, std::optional<FileState> Change::* side) {
  std::vector<std::string> altered;
  for (const Change& change : journal.changes()) {
    const auto now = file_state(journal.tree() / change.path);
    const auto& meant = change.*side;
    if (now.has_value() != meant.has_value() || (now && now->content != meant->content))
      altered.push_back(change.path);
  }
  return altered;
}

void restore_files(Journal& journal, FixResult& result) {
  const DeferInterrupts must_finish;
  for (const fs::path& copy : journal.undo()) {
    const std::string message =
        "a file was edited while the patch was in it; that version is now " + copy.string();
    notice(message);
    result.findings.push_back(make_finding("triage.edit-set-aside", message, {.file = copy}));
  }
  result.outcome = FixOutcome::rolled_back;
  result.steps.push_back({"restore", true, count_of(journal.changes().size(), "file") + ", byte for byte"});
}

void roll_back(Journal& journal, FixResult& result) {
  restore_files(journal, result);
  const Outcome rebuild = run_build(journal);
  result.steps.push_back({"rebuild", rebuild.succeeded(), "the build " + rebuild.describe()});
  if (!rebuild.succeeded()) {
    Finding finding =
        make_finding("triage.rebuild-failed",
                     "the original files are back, but they do not build, so the library may not match them",
                     {}, "repair the build and run it again");
    finding.evidence.push_back({"the build's output", {}, first_error(rebuild.out)});
    result.findings.push_back(std::move(finding));
  }
  for (const std::string& file : altered_files(journal, &Change::before)) {
    result.findings.push_back(make_finding(
        "triage.build-changes-source", fmt::format("{} was put back, and the rebuild changed it again", file),
        {.file = journal.tree() / file}));
  }
  journal.close();
}

// The same kernel in the rerun: the one at the same place in the order of lowering.
void show_what_changed(const Diagnosis& before, const Diagnosis& after, FixResult& result) {
  const auto& old_kernels = before.capture.trace.lowerings;
  const auto& new_kernels = after.capture.trace.lowerings;
  const auto text = [](const Diagnosis& run, const std::string& name) {
    return name.empty() ? "" : run.read(name);
  };
  for (std::size_t i = 0; i < std::min(old_kernels.size(), new_kernels.size()); ++i) {
    const Lowering& was = old_kernels[i];
    const Lowering& now = new_kernels[i];
    result.source_diff += unified_diff(text(before, was.source), text(after, now.source),
                                       was.kernel + ", unpatched", now.kernel + ", patched", 2);
    for (std::size_t n = 0; n < std::min(was.steps.size(), now.steps.size()); ++n) {
      const Step& step = was.steps[n];
      if (!now.steps[n].finished) break;
      const std::string diff =
          unified_diff(text(before, step.finished ? step.after.text : step.before.text),
                       text(after, now.steps[n].after.text),
                       fmt::format("{} {}, unpatched", step.finished ? "after" : "before", step.label()),
                       fmt::format("after {}, patched", now.steps[n].label()), 2);
      result.ir_diff += diff;
      if (!diff.empty()) break;
    }
  }
}

// The rerun has held each kernel to its own source. A patch to the front end or to the kernel can change that
// source too, and then it must be shown to mean what it did.
std::string changed_meaning(const Diagnosis& before, const Lowering& was, const Diagnosis& after,
                            const Lowering& now) {
  const bool is_guilty = &was == before.guilty_lowering();
  if (was.steps.empty() || was.steps.front().before.text.empty() || !can_be_judged(now) ||
      (is_guilty ? before.cause->rule == "triage.kernel-fault" : was.kernel != now.kernel) ||
      before.read(was.steps.front().before.text) == after.read(now.steps.front().before.text))
    return {};
  const ValueVerdict verdict = judge_values({after.capture.folder, after.capture.trace, now},
                                            Recorded{before.capture.folder, before.capture.trace, was});
  if (verdict.wrong) return "with the patch, " + verdict.wrong->finding.message;
  if (verdict.coverage || !is_guilty) return {};
  return fmt::format("the patch changes the source of kernel {}, which cannot be shown to keep its values{}",
                     was.kernel, verdict.skipped.empty() ? "" : ": " + verdict.skipped.back().why);
}

// Where the values cannot be compared, this still shows that the failing statement was only dropped.
std::string lost_tensor(const Diagnosis& after, const Lowering& kernel) {
  const auto compared = after.compared.find(kernel.id);
  if (!can_be_judged(kernel) || (compared != after.compared.end() && compared->second.is_whole)) return {};
  Stages stages(after.capture.folder, kernel);
  const auto is_used = [](const Touched& touched) {
    return !touched.certain.empty() || !touched.doubt.empty();
  };
  const Footprint& result = stages.extent(stages.results().front()).footprint;
  for (const auto& [name, meant] : stages.extent(stages.reference()).footprint) {
    const auto done = result.find(name);
    if (done != result.end() && (is_used(meant.read) || is_used(meant.written)) &&
        !is_used(done->second.read) && !is_used(done->second.written))
      return fmt::format("with the patch, kernel {} no longer uses {}, as its source does", kernel.kernel,
                         name);
  }
  return {};
}

// What a cure has been shown to keep.
std::string what_is_proved(const Diagnosis& before, const Diagnosis& after) {
  if (before.guilty_lowering() == nullptr)
    return after.capture.trace.lowerings.size() > before.capture.trace.lowerings.size()
               ? "; without it the kernel has no IR, so its meaning could not be compared"
               : "";
  const auto place =
      static_cast<std::size_t>(before.guilty_lowering() - before.capture.trace.lowerings.data());
  const std::string& kernel = after.capture.trace.lowerings.at(place).id;
  if (const auto run = after.on_device.find(kernel); run != after.on_device.end())
    return "; the kernel gives its source's values on the " + run->second.device;
  const auto compared = after.compared.find(kernel);
  if (compared == after.compared.end() || !compared->second.is_whole)
    return "; the kernel's values could not be compared with its source's";
  if (after.changed_routines.empty()) return "; the kernel gives its source's values";
  return fmt::format(" as far as the IR shows; {} {} not as modelled, so test it on a device",
                     join(after.changed_routines, " and "),
                     after.changed_routines.size() == 1 ? "is" : "are");
}

// Empty if the rerun shows the cure.
std::string what_still_fails(const Diagnosis& before, const Diagnosis& after) {
  if (after.cause && (after.cause->severity == Severity::error || after.cause->rule == before.cause->rule))
    return after.cause->message;
  for (const Finding& finding : after.findings) {
    if (finding.severity == Severity::error || finding.rule == before.cause->rule) return finding.message;
    // A crash that the command now ignores is hidden, not cured.
    if (finding.rule == "triage.child-crash" && before.failure.kind == FailureKind::crash)
      return finding.message;
  }
  if (after.capture.trace.lowerings.size() < before.capture.trace.lowerings.size())
    return "it lowered fewer kernels than before, so it did not repeat the test";
  if (const Lowering* guilty = before.guilty_lowering()) {
    const auto place = static_cast<std::size_t>(guilty - before.capture.trace.lowerings.data());
    if (after.capture.trace.lowerings[place].abandoned)
      return "the kernel's lowering still raises an exception, which is now caught";
    if (before.fails_only_on_device() && !after.on_device.contains(after.capture.trace.lowerings[place].id))
      return "the new code could not be shown to be right on the device";
    if (std::string loss = lost_tensor(after, after.capture.trace.lowerings[place]); !loss.empty())
      return loss;
  }
  for (std::size_t i = 0; i < before.capture.trace.lowerings.size(); ++i) {
    std::string change =
        changed_meaning(before, before.capture.trace.lowerings[i], after, after.capture.trace.lowerings[i]);
    if (!change.empty()) return change;
  }
  if (!before.broken_property.empty() && (after.kernels_checked < before.kernels_checked ||
                                          after.kernels_checked_in_part > before.kernels_checked_in_part))
    return "the new code could not be checked";
  return {};
}

// Returns the first failure among the runs after the first, which passed. Empty if there is none.
std::string rerun_again(const Options& options, const Diagnosis& before, std::int64_t runs,
                        FixResult& result) {
  for (std::int64_t run = 2; run <= runs; ++run) {
    notice(fmt::format("running it again, {} of {}, to rule out a pass by chance", run, runs));
    const fs::path folder = before.capture.folder / fmt::format("patched-{}", run);
    Diagnosis after = diagnose(options, folder);
    if (const std::string failing = what_still_fails(before, after); !failing.empty()) {
      result.rerun = std::move(after);
      return fmt::format("in run {} of {}, {}", run, runs, failing);
    }
    fs::remove_all(folder);
  }
  return {};
}

// Builds and reruns. Returns why the patch must go, or nothing if it may stay.
std::optional<std::string> verify(const Options& options, const Diagnosis& before, const Journal& journal,
                                  FixResult& result) {
  const auto build_start = journal.next_tick();
  const Outcome build = run_build(journal);
  const fs::path& bundle = before.capture.folder;
  write_file(bundle / "build.log", build.out);
  const std::string altered = build.succeeded() ? join(altered_files(journal, &Change::after), ", ") : "";
  result.steps.push_back({"build", build.succeeded() && altered.empty(),
                          fmt::format("`{}` {}", shown_shell_line(journal.build().command),
                                      altered.empty() ? build.describe() : "changed " + altered)});
  if (!altered.empty())
    return fmt::format(
        "it was never tested: {} changed during the build, so what was built is not this patch", altered);
  if (!build.succeeded()) {
    result.build_errors = first_error(build.out);
    return "it does not build";
  }

  notice("running the command again");
  Options again = options;
  again.on_start = [&](int pid) { journal.note_running(pid); };
  const Diagnosis& after = result.rerun.emplace(diagnose(again, bundle / "patched"));
  show_what_changed(before, after, result);
  if (!result.ir_diff.empty()) write_file(bundle / "fix-ir.diff", result.ir_diff);
  if (!result.source_diff.empty()) write_file(bundle / "fix-source.diff", result.source_diff);

  const Loading loading =
      check_loading(journal.tree(), journal.changes(), build_start, after.capture.libraries);
  result.rebuilt_libraries.assign(loading.rebuilt.begin(), loading.rebuilt.end());
  if (!loading.fault.empty()) {
    result.steps.push_back({"load", false, loading.fault});
    return "it was never tested: " + loading.fault;
  }
  if (!loading.rebuilt.empty()) result.steps.push_back({"load", true, join(result.rebuilt_libraries, ", ")});
  if (!loading.doubt.empty())
    result.skipped.push_back({"whether the patched code is what ran", loading.doubt});

  const std::int64_t runs = options.reruns.value_or(1);
  std::string failing = what_still_fails(before, after);
  if (failing.empty()) failing = rerun_again(again, before, runs, result);
  if (const std::string edited = join(altered_files(journal, &Change::after), ", ");
      failing.empty() && !edited.empty()) {
    result.steps.push_back({"rerun", false, edited + " changed meanwhile"});
    return fmt::format("{} changed while the command ran, so what passed may not be this patch", edited);
  }
  result.steps.push_back({"rerun", failing.empty(),
                          failing.empty()
                              ? "the failure is gone in " + count_of(static_cast<std::uint64_t>(runs), "run")
                              : failing});
  if (failing.empty()) return std::nullopt;
  const auto& cause = result.rerun->cause;
  if (!cause || cause->rule != before.cause->rule) return "it does not cure the failure: " + failing;
  return loading.doubt.empty() ? "it does not cure the failure" : "the failure remains, and " + loading.doubt;
}

// Nothing, with the reason in `result`, if the patch does not apply or no longer does what was shown.
std::optional<std::vector<Change>> planned_changes(const fs::path& tree, const std::vector<FilePatch>& patch,
                                                   FixResult& result) {
  try {
    std::vector<Change> changes = plan_changes(tree, patch);
    const std::string diff = describe_changes(changes);
    if (!result.files.empty() && diff != result.diff) fail("the files changed after the diff was made");
    result.diff = diff;
    result.files.clear();
    for (const Change& change : changes) result.files.push_back(change.path);
    return changes;
  } catch (const Error& error) {
    result.reason = fmt::format("it does not apply: {}", error.what());
    result.could_not_try = true;
    result.steps.push_back({"apply", false, error.what()});
    return std::nullopt;
  }
}

bool is_agreed(const Options& options, const fs::path& tree, FixResult& result) {
  if (options.assume_yes || confirm(result.diff, fmt::format("Apply this to {} and rebuild?", tree.string())))
    return true;
  result.reason = "it was not confirmed; answer y, or pass --yes";
  return false;
}

// How often the patched command must pass. Nothing if the failure is too rare for any number to tell.
std::optional<std::int64_t> reruns_for(const Options& options, const Diagnosis& before, FixResult& result) {
  if (options.reruns) return options.reruns;
  const Recurrence seen = measure_recurrence(options, before);
  const std::string rate = fmt::format("it failed so in {} of {} runs", seen.failures + 1, seen.runs + 1);
  FixStep& reproduction = result.steps.front();
  reproduction.detail += "; " + rate;
  const std::optional<std::int64_t> reruns = passes_that_show_a_cure(seen);
  if (!reruns) {
    reproduction.ok = false;
    result.reason = rate +
                    " without the patch, which is too seldom for a pass to show a cure; choose a number of "
                    "runs with --reruns";
    result.could_not_try = true;
  }
  return reruns;
}

void apply_and_verify(const Options& options, const Diagnosis& before, Journal& journal, FixResult& result) {
  std::optional<std::string> objection;
  try {
    journal.apply();
    result.steps.push_back({"apply", true, join(result.files, ", ")});
    objection = verify(options, before, journal, result);
    if (!objection) journal.mark_verified();
  } catch (const Interrupted&) {
    // A second Ctrl-C may stop the rebuild; the journal then stays for --recover.
    clear_interrupt();
    notice(fmt::format("interrupted; undoing the patch (if this is stopped too, {})",
                       recovery_hint(journal.tree())));
    roll_back(journal, result);
    throw;
  } catch (const std::exception& error) {
    objection = fmt::format("it could not be verified: {}", error.what());
    result.could_not_try = true;
  }
  if (objection) {
    result.reason = *objection;
    return roll_back(journal, result);
  }
  result.outcome = FixOutcome::kept;
  result.reason = "it builds, and cures the failure" + what_is_proved(before, *result.rerun);
  journal.close();
}

// A journal may have come with a checkout, and its build command is then a stranger's.
std::optional<std::string> why_not_rebuild(const Options& options, const Journal& journal) {
  const Build& build = journal.build();
  if (build.command.empty()) return "its build command held a secret, and was not saved";
  if (options.build || options.assume_yes || journal.was_written_here() || !fs::is_directory(build.folder) ||
      confirm(fmt::format("This journal may have come from elsewhere. Its build command is:\n  {}",
                          build.command),
              fmt::format("Run that in {}?", build.folder.string()))) {
    return std::nullopt;
  }
  return "its build command was not confirmed";
}

}  // namespace

Attempt try_fix(const Options& options, const fs::path& bundle) {
  const fs::path tree = source_tree(*options.source);
  const Descriptor lock = lock_tree(tree);
  if (Journal::find(tree))
    throw Error(fmt::format("an earlier fix in {} was interrupted", tree.string()), recovery_hint(tree));
  const std::vector<FilePatch> patch = read_patch(*options.patch, tree);
  const Build build = build_for(options, tree);

  Options first = options;
  first.isolate = false;  // the patch is the experiment
  Attempt attempt{diagnose(first, bundle)};
  FixResult& result = attempt.fix;
  const auto& cause = attempt.before.cause;
  result.steps.push_back({"reproduce", cause.has_value(), cause ? cause->message : "the command succeeds"});
  if (!cause) {
    result.reason = "the command does not fail without it, so a cure could not be shown";
    result.could_not_try = true;
  } else if (planned_changes(tree, patch, result) && is_agreed(options, tree, result)) {
    Options trial = options;
    trial.reruns = reruns_for(first, attempt.before, result);
    // The question and those runs take time, in which the files may have been edited.
    if (auto changes = trial.reruns ? planned_changes(tree, patch, result) : std::nullopt) {
      write_file(bundle / "fix.patch", Secrets(options.command).strike(result.diff));
      Journal journal = Journal::begin(tree, std::move(*changes), build);
      apply_and_verify(trial, attempt.before, journal, result);
    }
  }
  result.diff = Secrets(options.command).strike(result.diff);
  return attempt;
}

std::optional<FixResult> recover_fix(const Options& options) {
  const fs::path tree = source_tree(options.source.value_or("."));
  const Descriptor lock = lock_tree(tree);
  auto journal = Journal::find(tree);
  if (!journal && !options.source)
    throw Error("there is no interrupted fix in this folder", "name the source tree with --source DIR");
  if (!journal) return std::nullopt;

  journal->end_leftover_process();
  if (options.build) journal->set_build({*options.build, tree});
  FixResult result{.diff = describe_changes(journal->changes())};
  for (const Change& change : journal->changes()) result.files.push_back(change.path);
  if (journal->is_verified()) {
    result.outcome = FixOutcome::kept;
    result.reason = "it had been verified before the interruption";
    journal->close();
  } else if (const auto why = why_not_rebuild(options, *journal)) {
    result.reason = "the files are back, but they were not rebuilt, so build them before you use the library";
    result.skipped.push_back({"the rebuild", *why});
    restore_files(*journal, result);
    journal->close();
  } else {
    result.reason = "it was interrupted before it could be verified";
    roll_back(*journal, result);
  }
  return result;
}

}  // namespace kw::triage
