#include "commands/triage/diagnosis.h"

#include <algorithm>

#include "base/diff.h"
#include "base/error.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/text.h"
#include "commands/triage/places.h"
#include "commands/triage/secrets.h"
#include "runtime/toolkits.h"

namespace kw::triage {
namespace {

void read_core(const Options& options, const fs::path& folder, Diagnosis& diagnosis) {
  auto debugger = find_debugger(options.debugger);
  if (!debugger && !options.debugger) debugger = runtime::find_cuda_program("cuda-gdb");
  if (!debugger) throw Error("--core needs gdb to read the dump", "install gdb, or name one with --debugger");
  const auto program = options.command.empty() ? std::nullopt : find_program(options.command.front());
  const std::string log = Secrets(options.command).strike(debug_core(*debugger, *options.core, program));
  write_file(folder / "debugger.log", log);
  diagnosis.capture.folder = folder;
  DebuggerLog parsed = parse_debugger_log(log);
  if (parsed.stops.empty() || parsed.stops.front().threads.empty())
    fail("gdb found no stack in {}; see {}", options.core->string(), (folder / "debugger.log").string());
  if (contains(log, "may not match"))
    diagnosis.skipped.push_back({"the match of dump and program", "gdb says that they may differ"});
  diagnosis.failure.kind = FailureKind::crash;
  adopt_stop(diagnosis.failure, parsed.stops.front());
  diagnosis.skipped.push_back({"the Python stack and the IR", "a core dump holds neither; run the command"});
}

// Following every child is slow and can upset gdb, so it is kept for a second run, when the first
// has shown that a child crashes.
void catch_crash_in_child(const Options& options, Diagnosis& diagnosis) {
  notice("a child process crashed; running the command again to catch it in gdb");
  CaptureRequest request = request_for(options, diagnosis.capture.folder / "children");
  request.follow = Follow::every_process;
  request.quiet = true;
  request.pass_input = false;
  request.timeout_seconds = std::min(options.timeout_seconds, 20 + 5 * diagnosis.capture.outcome.seconds);
  for (const DebuggerStop& stop : capture(request).debugger.stops) {
    if (stop.signal == diagnosis.failure.signal) adopt_stop(diagnosis.failure, stop);
  }
}

void say_what_the_stacks_lack(Diagnosis& diagnosis) {
  const Failure& failure = diagnosis.failure;
  const Capture& run = diagnosis.capture;
  if (failure.kind != FailureKind::crash && failure.kind != FailureKind::hang) return;
  std::string why = run.debugger_trouble;
  if (why.empty() && run.is_emulated(failure.pid)) why = "the program is emulated, so gdb sees only qemu";
  if (why.empty() && failure.signal == "SIGKILL") why = "SIGKILL cannot be caught; was memory exhausted?";
  if (why.empty()) why = "gdb could not stop the process at fault; give its own command to triage";
  if (failure.native.empty()) {
    diagnosis.skipped.push_back({"the native stack", why});
  } else if (failure.native_source == "signal handler") {
    diagnosis.skipped.push_back({"source lines and inlined calls in the native stack", why});
  }
}

// A helper's own Python is of no interest once the compiler's has been recorded.
std::optional<Skipped> lost_with_the_path(const Options& options, const Capture& run) {
  const bool was_seen = std::ranges::any_of(run.unhooked, [&](const auto& each) {
    return each.second.loads_tilelang || run.trace.lowerings.empty();
  });
  const auto place =
      was_seen || run.trace.processes.empty() ? where_path_is_replaced(options.command) : std::nullopt;
  if (!was_seen && !place) return std::nullopt;
  return Skipped{
      "the IR and the Python stack",
      fmt::format("{} replaces PYTHONPATH, so Python does not load the hooks; keep its old value, as in "
                  "`PYTHONPATH=\"$PYTHONPATH:DIR\"`, or set it before `kernwright`",
                  place ? "this script" : "something in the command"),
      place.value_or(Location{})};
}

void say_what_was_not_recorded(const Options& options, Diagnosis& diagnosis) {
  static const Pattern python(R"((^|[/\s])(python[\d.]*|pytest)(\s|$))");
  const PassTrace& trace = diagnosis.capture.trace;
  auto& skipped = diagnosis.skipped;
  const bool runs_python =
      options.command.front().ends_with(".py") || python.found_in(join(options.command, " "));
  if (auto lost = lost_with_the_path(options, diagnosis.capture)) {
    skipped.push_back(std::move(*lost));
  } else if (trace.processes.empty() && runs_python) {
    skipped.push_back({"the IR and the Python stack",
                       "Python did not load the hooks; they need version 3.8, no -I, -E or -S, and a command "
                       "that does not replace PYTHONPATH"});
  } else if (trace.lowerings.empty() && diagnosis.failure.kind == FailureKind::none &&
             (trace.tilelang || options.lower_only)) {
    skipped.push_back({"the compiler", "the command lowered no kernel"});
  }
  if (!trace.hook_errors.empty()) {
    skipped.push_back({count_of(trace.hook_errors.size(), "record"),
                       "the hooks failed while " + trace.hook_errors.front()});
  }
  if (trace.stopped_at) {
    skipped.push_back({"the rest of the script",
                       "--lower-only stops where the compiled kernel is first needed", *trace.stopped_at});
  }
  for (const Lowering& lowering : trace.lowerings) {
    if (lowering.abandoned && diagnosis.failure.kind == FailureKind::none) {
      skipped.push_back({"kernel " + lowering.kernel,
                         "its lowering raised an exception that the script caught", lowering.call});
    }
  }
}

void mention_tolerated_crashes(Diagnosis& diagnosis) {
  if (diagnosis.failure.kind != FailureKind::none) return;
  for (const auto& [pid, text] : diagnosis.capture.python_stacks) {
    if (!contains(text, "Fatal Python error")) continue;
    const Stack stack = trim_python(parse_faulthandler(text));
    diagnosis.findings.push_back(
        make_finding("triage.child-crash", fmt::format("process {} crashed, yet the command succeeded", pid),
                     stack.empty() ? Location{} : Location{stack.front().file, stack.front().line}));
  }
}

void keep_script(const Options& options, const Diagnosis& diagnosis) {
  const auto& tilelang = diagnosis.capture.trace.tilelang;
  if (!tilelang || !tilelang->script.ends_with(".py") || !fs::is_regular_file(tilelang->script)) return;
  write_file(diagnosis.capture.folder / "script.py",
             Secrets(options.command).strike(read_file(tilelang->script)));
}

std::string diff_of(const Step& step, const Diagnosis& diagnosis) {
  if (!step.changed_the_ir() || step.before.text.empty() || step.after.text.empty()) return {};
  return unified_diff(diagnosis.read(step.before.text), diagnosis.read(step.after.text),
                      "before " + step.name, "after " + step.name, 2);
}

void show_what_the_passes_did(Diagnosis& diagnosis) {
  constexpr std::size_t kMostKernels = 4;
  const Lowering* guilty = diagnosis.guilty_lowering();
  for (const Lowering& lowering : diagnosis.capture.trace.lowerings) {
    if (guilty != nullptr ? &lowering != guilty : diagnosis.pass_diffs.size() == kMostKernels) continue;
    for (const Step& step : lowering.steps)
      diagnosis.pass_diffs[lowering.id].push_back(diff_of(step, diagnosis));
  }
  if (const Step* step = diagnosis.guilty_step(); step != nullptr && diagnosis.ir_diff.empty())
    diagnosis.ir_diff = diff_of(*step, diagnosis);
}

void find_places(const Options& options, Diagnosis& diagnosis) {
  const Lowering* lowering = diagnosis.guilty_lowering();
  if (lowering == nullptr) return;
  const PassTrace& trace = diagnosis.capture.trace;
  Location& place = diagnosis.cause->location;
  const std::string& input = lowering->steps.empty() ? "" : lowering->steps.front().before.text;
  const Location opening = kernel_line(trace, *lowering, input.empty() ? "" : diagnosis.read(input));
  if (place.file.empty() || (place.file == lowering->call.file && place.line == lowering->call.line)) {
    place.file = opening.file;
    place.line = opening.line;
  }
  const bool is_users =
      place.file == opening.file || std::ranges::count(lowering->kernel_files, place.file) > 0;
  diagnosis.kernel_place = is_users ? Location{place.file, place.line} : opening;
  if (!diagnosis.compiler_place.file.empty()) return;
  const bool is_compilers = !is_users && !is_inside(place.file, diagnosis.capture.folder);
  // A check that fails inside TVM says less than the pass that led there.
  const bool wants_pass = diagnosis.culprit.step && (!is_compilers || contains(place.file, "/3rdparty/"));
  const auto pass = wants_pass ? pass_source(trace, options.source, diagnosis.culprit.pass) : std::nullopt;
  if (pass || is_compilers) diagnosis.compiler_place = pass.value_or(Location{place.file, place.line});
}

void examine_kernels(const Options& options, Diagnosis& diagnosis) {
  examine_properties(diagnosis);
  if (!diagnosis.is_reexamined) examine_on_device(options, diagnosis);
  examine_messages(diagnosis);
  if (options.baseline) compare_with_baseline(*options.baseline, diagnosis);
  show_what_the_passes_did(diagnosis);
  find_places(options, diagnosis);
}

void reexamine(const Options& options, const fs::path& folder, Diagnosis& diagnosis) {
  diagnosis.capture.folder = folder;
  diagnosis.capture.trace = read_bundle(folder);
  diagnosis.is_reexamined = true;
  if (fs::exists(folder / "output.log")) diagnosis.capture.outcome.out = diagnosis.read("output.log");
  for (const Lowering& lowering : diagnosis.capture.trace.lowerings) {
    if (!can_be_judged(lowering))
      diagnosis.skipped.push_back({"kernel " + lowering.kernel, "its lowering did not finish"});
  }
  examine_kernels(options, diagnosis);
}

}  // namespace

bool Diagnosis::blame(Finding finding, const Culprit& where) {
  finding.location.pass = where.pass;
  if (const Lowering* lowering = capture.trace.find_lowering(where.lowering)) {
    finding.location.kernel = lowering->kernel;
    if (finding.location.file.empty()) {
      finding.location.file = lowering->call.file;
      finding.location.line = lowering->call.line;
    }
  }
  if (cause && cause->severity >= finding.severity) {
    findings.push_back(std::move(finding));
    return false;
  }
  if (cause) findings.push_back(std::move(*cause));
  cause = std::move(finding);
  culprit = where;
  ir_diff.clear();
  broken_property.clear();
  compiler_place = {};
  return true;
}

bool Diagnosis::blame_for_results(Finding finding, const Culprit& where) {
  const bool script_failed = cause && (cause->rule == "triage.exception" || cause->rule == "triage.hang") &&
                             culprit.lowering.empty() && failure.device_source.empty();
  if (script_failed) findings.push_back(*std::exchange(cause, std::nullopt));
  return blame(std::move(finding), where);
}

const Step* Diagnosis::guilty_step() const {
  const Lowering* lowering = guilty_lowering();
  return lowering != nullptr && culprit.step ? &lowering->steps.at(*culprit.step) : nullptr;
}

std::string excerpt_around(std::string_view text, std::uint32_t line) {
  constexpr std::size_t kContext = 2;
  const auto lines = split_lines(text);
  if (line == 0 || line > lines.size()) return {};
  std::string excerpt;
  for (std::size_t n = line - std::min<std::size_t>(line - 1, kContext);
       n <= std::min(lines.size(), line + kContext); ++n) {
    excerpt += fmt::format("{} {:4} | {}\n", n == line ? '>' : ' ', n, lines[n - 1]);
  }
  return excerpt;
}

std::string first_lines(std::string_view text, std::size_t count) {
  auto lines = split_lines(text);
  if (lines.size() <= count) return std::string(text);
  const std::size_t left_out = lines.size() - count;
  lines.resize(count);
  return fmt::format("{}\n... and {}\n", join(lines, "\n"), count_of(left_out, "more line"));
}

CaptureRequest request_for(const Options& options, const fs::path& folder) {
  CaptureRequest request{
      .command = options.command,
      .folder = folder,
      .debugger = find_debugger(options.debugger),
      .timeout_seconds = options.timeout_seconds,
      .quiet = options.quiet,
      .pass_input = !options.patch && !options.quiet,  // there, the input answers our question
      .list_libraries = options.patch.has_value(),
      .on_start = options.on_start};
  if (options.lower_only) request.hook_options.emplace_back("LOWER_ONLY", "1");
  if (options.assume_npu) request.hook_options.emplace_back("ASSUME_NPU", "1");
  return request;
}

Diagnosis diagnose(const Options& options, const fs::path& folder) {
  Diagnosis diagnosis;
  if (options.core) {
    read_core(options, folder, diagnosis);
    explain_failure(options, diagnosis);
    return diagnosis;
  }
  if (options.from) {
    reexamine(options, folder, diagnosis);
    return diagnosis;
  }
  diagnosis.capture = capture(request_for(options, folder));
  if (!options.debugger && !find_debugger({})) diagnosis.capture.debugger_trouble = "gdb is not installed";
  const Failure& failure = diagnosis.failure = find_failure(diagnosis.capture);
  if (failure.kind == FailureKind::crash && failure.pid == 0 && failure.signal != "SIGKILL" &&
      diagnosis.capture.debugger_trouble.empty() && options.isolate) {
    catch_crash_in_child(options, diagnosis);
  }
  keep_script(options, diagnosis);
  examine_environment(options, diagnosis);
  explain_failure(options, diagnosis);
  mention_tolerated_crashes(diagnosis);
  say_what_the_stacks_lack(diagnosis);
  say_what_was_not_recorded(options, diagnosis);
  examine_kernels(options, diagnosis);
  if (!diagnosis.ir_diff.empty()) write_file(folder / "pass.diff", diagnosis.ir_diff);
  isolate(options, diagnosis);
  if (options.shrink) shrink(options, diagnosis);
  if (options.edited_source) try_edited_source(options, diagnosis);
  return diagnosis;
}

}  // namespace kw::triage
