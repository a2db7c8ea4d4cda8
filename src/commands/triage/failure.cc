#include "commands/triage/failure.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ranges>
#include <utility>

#include "base/pattern.h"
#include "base/text.h"

namespace kw::triage {
namespace {

struct SignalWords {
  int number;
  std::string_view words;  // as shells, make and faulthandler put it
};

constexpr std::array kSignalWords{
    SignalWords{SIGSEGV, "Segmentation fault"}, SignalWords{SIGABRT, "Aborted"},
    SignalWords{SIGBUS, "Bus error"},           SignalWords{SIGFPE, "Floating"},
    SignalWords{SIGILL, "Illegal instruction"}, SignalWords{SIGKILL, "Killed"},
};

std::uint32_t line_number(std::string_view digits) {
  return static_cast<std::uint32_t>(parse_integer(digits).value_or(0));
}

std::string_view last_part(std::string_view output, std::size_t bytes) {
  return output.substr(output.size() - std::min(output.size(), bytes));
}

// The last thing that a dying program said about why: a failed check, an assertion or a `what()`.
void read_last_words(std::string_view output, Failure& failure) {
  static const Pattern check(R"(([^\s:\[\]"]+\.(?:cc|cpp|cxx|cu|c|h|hpp)):(\d+)[:\]] *(.*(?:Check failed|)"
                             R"(InternalError|Fatal|Assertion .* failed).*)$)");
  static const Pattern unplaced(
      R"(^\s*what\(\): +(.+)$|^(.*Check failed.*)$|^((?:free|malloc|double free).*)$)");
  for (const std::string_view line : split_lines(last_part(output, 65536))) {
    if (const auto match = check.search(line)) {
      failure.place = {.file = std::string((*match)[1]), .line = line_number((*match)[2])};
      failure.message = (*match)[3];
    } else if (const auto said = unplaced.search(line)) {
      failure.message = fmt::format("{}{}{}", (*said)[1], (*said)[2], (*said)[3]);
    }
  }
}

Culprit culprit_in(const Lowering& lowering, std::size_t step_from_one) {
  if (step_from_one == 0 || step_from_one > lowering.steps.size()) return {lowering.id, {}, lowering.phase};
  return {lowering.id, step_from_one - 1, lowering.steps[step_from_one - 1].name};
}

// With several threads compiling, only the one that failed is to blame.
void blame_work_in_progress(const PassTrace& trace, std::int64_t thread, Failure& failure) {
  if (const auto process = trace.processes.find(failure.pid); process != trace.processes.end())
    failure.device_source = process->second.compiling;
  std::vector<const Lowering*> open;
  for (const Lowering& lowering : trace.lowerings) {
    if (lowering.pid == failure.pid && lowering.is_under_way()) open.push_back(&lowering);
  }
  if (open.size() > 1 && thread != 0)
    std::erase_if(open, [&](const Lowering* lowering) { return lowering->thread != thread; });
  if (open.empty() || (open.size() > 1 && failure.kind == FailureKind::crash)) return;
  const Lowering& lowering = *open.front();
  failure.culprit = culprit_in(lowering, lowering.is_in_pass() ? lowering.steps.size() : 0);
}

// Handlers raise a signal again after they have seen it. The stop to trust is the last one that the
// processor caused, or else the first.
const DebuggerStop* stop_for(const DebuggerLog& log, const std::string& signal) {
  const DebuggerStop* best = nullptr;
  for (const DebuggerStop& stop : log.stops) {
    if (stop.signal == signal && (best == nullptr || stop.fault_address)) best = &stop;
  }
  return best;
}

std::optional<int> signal_named_in(std::string_view text, std::string_view before) {
  for (const auto& [number, words] : kSignalWords) {
    if (contains(text, fmt::format("{}{}", before, words))) return number;
  }
  return std::nullopt;
}

// Sets the signal and the process, if this was a crash of the command or of a process under it.
bool find_crashed_process(const Capture& capture, Failure& failure) {
  const Outcome& outcome = capture.outcome;
  const auto crashed = [&](int pid, std::string signal) {
    failure.pid = pid;
    failure.signal = std::move(signal);
    return true;
  };
  if (outcome.signal && outcome.signal != SIGKILL) return crashed(capture.pid, signal_name(*outcome.signal));
  // A failure inside the compiler outranks the crash of some other process.
  for (const RaisedException& raised : capture.trace.exceptions) {
    if (raised.uncaught && !raised.lowering.empty()) return false;
  }
  for (const auto& [pid, text] : capture.python_stacks) {
    if (const auto number = signal_named_in(text, "Fatal Python error: "))
      return crashed(pid, signal_name(*number));
  }
  if (!capture.trace.signals.empty())
    return crashed(capture.trace.signals.front().pid, signal_name(capture.trace.signals.front().number));
  if (outcome.timed_out) return false;
  if (outcome.signal) return crashed(capture.pid, signal_name(*outcome.signal));
  const auto& stops = capture.debugger.stops;
  // gdb could not go on from the stop, or the program's own handler turned the signal into a status.
  // An emulator or a runtime may fault on purpose, so an exception that came later outranks that.
  const bool went_on = capture.is_emulated(capture.pid) ||
                       std::ranges::any_of(capture.trace.exceptions, &RaisedException::uncaught);
  if (!stops.empty() && stops.back().signal != "SIGSTOP" &&
      (!outcome.exit_status || (stops.size() == 1 && !went_on)))
    return crashed(capture.pid, stops.back().signal);

  const std::string_view last_words = last_part(outcome.out, 2048);
  for (const auto& [number, words] : kSignalWords) {
    const bool from_shell = outcome.exit_status == 128 + number && contains(last_words, words);
    if (from_shell || contains(last_words, fmt::format("] {}", words)))
      return crashed(0, signal_name(number));
  }
  return false;
}

void describe_crash(const Capture& capture, Failure& failure) {
  failure.kind = FailureKind::crash;
  const DebuggerStop* stop =
      failure.pid == capture.pid ? stop_for(capture.debugger, failure.signal) : nullptr;
  if (stop != nullptr && capture.is_emulated(failure.pid)) {
    failure.fault_address = stop->fault_address;
  } else if (stop != nullptr) {
    adopt_stop(failure, *stop);
  }
  const auto& signals = capture.trace.signals;
  const auto own_account = std::ranges::find(signals, failure.pid, &FatalSignal::pid);
  if (failure.native.empty() && own_account != signals.end()) {
    failure.native = trim_native(name_addresses(own_account->addresses, own_account->maps));
    if (!failure.native.empty()) failure.native_source = "signal handler";
  }
  // pytest points faulthandler at its own output.
  const auto written = capture.python_stacks.find(failure.pid);
  if (written != capture.python_stacks.end()) {
    failure.python = trim_python(parse_faulthandler(written->second));
  } else if (contains(capture.outcome.out, "Fatal Python error")) {
    failure.python = trim_python(parse_faulthandler(capture.outcome.out));
  }
  if (failure.signal == "SIGABRT") read_last_words(capture.outcome.out, failure);
  blame_work_in_progress(capture.trace, own_account != signals.end() ? own_account->thread : 0, failure);
}

void describe_hang(const Capture& capture, Failure& failure) {
  failure.kind = FailureKind::hang;
  failure.pid = capture.python_stacks.empty() || capture.python_stacks.contains(capture.stuck_pid)
                    ? capture.stuck_pid
                    : capture.python_stacks.rbegin()->first;
  if (capture.python_stacks.contains(failure.pid))
    failure.python = trim_python(parse_faulthandler(capture.python_stacks.at(failure.pid)));
  blame_work_in_progress(capture.trace, 0, failure);
  if (capture.debugger.stops.empty() || capture.is_emulated(capture.stuck_pid)) return;

  const Lowering* lowering = capture.trace.find_lowering(failure.culprit.lowering);
  const std::int64_t wanted = lowering != nullptr ? lowering->thread : capture.stuck_pid;
  for (const ThreadStack& thread : capture.debugger.stops.back().threads) {
    Stack stack = trim_native(thread.frames);
    if (thread.id == wanted) {
      failure.native = std::move(stack);
      failure.native_source = "gdb";
    } else if (std::ranges::count(failure.other_threads, stack) == 0) {
      failure.other_threads.push_back(std::move(stack));
    }
  }
}

// The uncaught one; or, where a test runner caught it, the last from the compiler that was printed.
const RaisedException* fatal_exception(const Capture& capture) {
  const auto latest_first = capture.trace.exceptions | std::views::reverse;
  const auto is_printed = [&](const RaisedException& raised) {
    const auto lines = split_lines(trim(raised.message));
    return !lines.empty() && contains(capture.outcome.out, lines.back().substr(0, 60));
  };
  for (const RaisedException& raised : latest_first) {
    if (raised.uncaught) return &raised;
  }
  const RaisedException* chosen = nullptr;
  for (const RaisedException& raised : latest_first) {
    // One exception is logged by the pass or the device compiler, and again by the lowering around it.
    const bool is_same = chosen != nullptr && chosen->message == raised.message;
    if (chosen == nullptr ? is_printed(raised) : is_same) chosen = &raised;
  }
  return chosen;
}

// TVM 0.17 puts the native stack, outermost first, and the failed check's place into the message.
void read_tvm_message(Failure& failure) {
  static const Pattern frame(R"(^ +\d+: (.+)$)");
  static const Pattern place(R"re(^  File "(.+)", line (\d+)$)re");
  if (!failure.message.starts_with("Traceback (most recent call last):")) return;
  const std::string whole = std::exchange(failure.message, {});
  Stack stack;
  for (const std::string_view line : split_lines(whole) | std::views::drop(1)) {
    if (const auto function = frame.search(line)) {
      stack.insert(stack.begin(), {.function = std::string((*function)[1])});
    } else if (const auto at = place.search(line)) {
      failure.place = {.file = std::string((*at)[1]), .line = line_number((*at)[2])};
    } else if (!line.starts_with(' ') || !failure.message.empty()) {
      failure.message += fmt::format("{}\n", line);
    }
  }
  failure.message = std::string(trim(failure.message));
  if (failure.message.starts_with(failure.type + ": ")) failure.message.erase(0, failure.type.size() + 2);
  failure.native = trim_native(stack);
  if (!stack.empty()) failure.native_source = "exception";
}

// Later TVMs splice their native frames into the Python traceback instead.
void split_traceback(const Stack& frames, Failure& failure) {
  static const Pattern native_file(R"(^<unknown>$|\.(cc|cpp|h|hpp|pxi|pyx)$)");
  Stack native;
  for (Frame frame : trim_python(frames)) {
    if (frame.file == "<unknown>") frame = {.function = frame.function};
    const bool is_native = frame.file.empty() || native_file.found_in(frame.file);
    if (failure.place.file.empty() && frame.line != 0)
      failure.place = {.file = frame.file, .line = frame.line};
    if (is_native && !failure.python.empty()) continue;
    (is_native ? native : failure.python).push_back(std::move(frame));
  }
  if (native.empty()) return;
  failure.native = trim_native(native);
  failure.native_source = "exception";
}

void describe_exception(const Capture& capture, Failure& failure) {
  failure.kind = FailureKind::exception;
  const RaisedException* raised = fatal_exception(capture);
  if (raised == nullptr) return read_last_words(capture.outcome.out, failure);
  failure.pid = raised->pid;
  failure.type = raised->type;
  failure.message = raised->message;
  failure.device_source = raised->device_source;
  read_tvm_message(failure);
  split_traceback(raised->frames, failure);
  if (const Lowering* lowering = capture.trace.find_lowering(raised->lowering))
    failure.culprit = culprit_in(*lowering, raised->step);
}

}  // namespace

std::string_view to_string(FailureKind kind) {
  constexpr std::array<std::string_view, 4> kNames{"none", "crash", "exception", "hang"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void adopt_stop(Failure& failure, const DebuggerStop& stop) {
  failure.signal = stop.signal;
  if (stop.signal == "SIGSEGV" || stop.signal == "SIGBUS") failure.fault_address = stop.fault_address;
  if (stop.threads.empty()) return;
  failure.native = trim_native(stop.threads.front().frames);
  failure.native_source = "gdb";
}

Failure find_failure(const Capture& capture) {
  Failure failure;
  const Outcome& outcome = capture.outcome;
  if (!outcome.timed_out) failure.exit_status = outcome.exit_status;
  if (outcome.succeeded()) return failure;

  if (find_crashed_process(capture, failure)) {
    describe_crash(capture, failure);
  } else if (outcome.timed_out) {
    describe_hang(capture, failure);
  } else {
    describe_exception(capture, failure);
  }
  if (!failure.device_source.empty()) failure.culprit.pass.clear();
  return failure;
}

}  // namespace kw::triage
