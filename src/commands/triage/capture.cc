#include "commands/triage/capture.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <functional>
#include <mutex>
#include <sstream>
#include <thread>

#include "base/embedded.h"
#include "base/error.h"
#include "base/host.h"
#include "base/interrupt.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/triage/process_tree.h"
#include "commands/triage/secrets.h"

namespace kw {
EmbeddedFiles triage_hooks();
}

namespace kw::triage {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kWordVariable = "KERNWRIGHT_TRIAGE_WORD_";

// For files that another process may be writing, or may never have made.
std::string content_so_far(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

bool wait_until(const std::function<bool()>& is_done, Clock::duration patience) {
  for (const auto deadline = Clock::now() + patience; !is_done(); std::this_thread::sleep_for(20ms)) {
    check_interrupt();
    if (Clock::now() > deadline) return false;
  }
  return true;
}

fs::path python_stack_file(const fs::path& folder, int pid) {
  return folder / "stacks" / fmt::format("python-{}.txt", pid);
}

// The handler that collects native frames needs the interpreter's lock, which a crashed process may
// never release. Such a process is ended here, or its crash would be taken for a hang.
void end_stuck_crashes(const std::stop_token& stop, const fs::path& folder) {
  constexpr int kSecondsToDie = 10;
  std::map<int, int> seconds_dying;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  while (!never.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); })) {
    for (const Process& process : descendants_of(::getpid())) {
      const bool in_debugger = process.state == 't';
      if (in_debugger || !contains(content_so_far(python_stack_file(folder, process.pid)), "Fatal Python"))
        continue;
      if (++seconds_dying[process.pid] >= kSecondsToDie) ::kill(process.pid, SIGKILL);
    }
  }
}

// Goes down from `top` for as long as a process seems only to be waiting for a child.
int process_at_fault(int top) {
  static const Pattern waits(R"(^((ba|da|z|k)?sh|g?make|ninja|timeout|time|xargs|nvcc|uv|.*\.sh)$)");
  const std::vector<Process> tree = descendants_of(top);
  const auto self = find_process(top);
  if (!self || self->state == 'R') return top;
  if (const auto busy = std::ranges::find(tree, 'R', &Process::state); busy != tree.end()) return busy->pid;
  Process current = *self;
  for (const Process& process : tree) {
    if (process.parent == current.pid && waits.found_in(current.name)) current = process;
  }
  return current.pid;
}

class Session {
 public:
  explicit Session(const CaptureRequest& request)
      : request_(request), log_(request.folder / "debugger.log"), secrets_(request.command) {
    result_.folder = request.folder;
    write_file(request.folder / kEventsFile, trace_header());
    for (const EmbeddedFile& file : triage_hooks()) write_file(own("hooks") / file.path, file.content);
    for (const char* name : {"cache", "tmp", "libraries"}) fs::create_directory(own(name));
    write_file(own("launch.sh"), launcher());
  }

  Capture run() {
    if (request_.debugger) {
      watch(under_debugger(*request_.debugger, own("launch.sh"), log_, request_.follow));
      if (started_pid() == 0) result_.debugger_trouble = why_debugger_failed();
    } else {
      result_.debugger_trouble = "no debugger was used";
    }
    if (!result_.debugger_trouble.empty())
      watch({"/bin/sh", "-c", R"(exec /bin/sh "$0" 3>&1 4<&0)", own("launch.sh")});
    collect();
    return std::move(result_);
  }

 private:
  fs::path own(std::string_view name) const { return scratch_.path() / name; }

  int started_pid() const {
    return static_cast<int>(parse_integer(trim(content_so_far(own("started")))).value_or(0));
  }

  // Our variables are set here, so that they reach the command and not the Python inside gdb.
  // "started" proves that the command began: without it, gdb failed and a plain run repeats nothing.
  std::string launcher() const {
    const auto python_path = environment("PYTHONPATH");
    std::vector<std::pair<std::string, std::string>> variables{
        {"PYTHONPATH", own("hooks").string() + (python_path ? ":" + *python_path : "")},
        {"PYTHONUNBUFFERED", "1"},
        {"TMPDIR", own("tmp")},
        {"TILELANG_CACHE_DIR", own("cache")},
        {"KERNWRIGHT_TRIAGE_RUN", request_.folder}};
    for (const auto& [name, value] : request_.hook_options)
      variables.emplace_back("KERNWRIGHT_TRIAGE_" + name, value);
    if (request_.list_libraries) {
      variables.emplace_back("LD_DEBUG", "files");
      variables.emplace_back("LD_DEBUG_OUTPUT", own("libraries") / "process");
      // Bytecode is matched to its source by size and second, which a quick patch need not change.
      variables.emplace_back("PYTHONDONTWRITEBYTECODE", "1");
    }
    std::string script = "unset TILELANG_TMP_DIR\n";
    for (const char* changed_for_gdb : {"LC_ALL", "SHELL", "DEBUGINFOD_URLS", "LINES", "COLUMNS"}) {
      if (const auto value = environment(changed_for_gdb)) {
        variables.emplace_back(changed_for_gdb, *value);
      } else {
        script += fmt::format("unset {}\n", changed_for_gdb);
      }
    }
    for (const auto& [name, value] : variables)
      script += fmt::format("export {}={}\n", name, shell_quote(value));
    script += "set --\n";
    for (std::size_t i = 0; i < request_.command.size(); ++i)
      script += fmt::format("set -- \"$@\" \"${0}{1}\"; unset {0}{1}\n", kWordVariable, i);
    return script + fmt::format("echo $$ >{}\nexec \"$@\" >&3 2>&3 <&4 3>&- 4<&-\n",
                                shell_quote(own("started").native()));
  }

  // The command and the secrets travel in the environment, since even a private file outlives `kill -9`.
  decltype(Program::environment) private_variables() const {
    decltype(Program::environment) variables{{"KERNWRIGHT_TRIAGE_SECRETS", join(secrets_.values(), "\x1f")}};
    for (std::size_t i = 0; i < request_.command.size(); ++i)
      variables.emplace_back(fmt::format("{}{}", kWordVariable, i), request_.command[i]);
    return variables;
  }

  void watch(std::vector<std::string> argv) {
    const Guardian guardian;
    bool ended_in_time = false;
    const std::jthread watchdog(end_stuck_crashes, request_.folder);
    const std::jthread lookout(watch_for_unhooked, own("started"), own("hooks"), std::ref(result_.unhooked));
    result_.outcome = run_program({.argv = std::move(argv),
                                   .environment = private_variables(),
                                   .out = request_.quiet ? Stream::capture : Stream::capture_and_forward,
                                   .merge_err_into_out = true,
                                   .max_captured_bytes = std::size_t{8} << 20,
                                   .inherit_stdin = request_.pass_input && ::isatty(STDIN_FILENO) == 0,
                                   .own_group = true,
                                   .timeout = std::chrono::duration<double>(request_.timeout_seconds),
                                   .on_start = request_.on_start,
                                   .on_timeout = [&](int pid) {
                                     ended_in_time = ends_in_its_own_time(pid);
                                     if (!ended_in_time) take_stacks();
                                   }});
    if (ended_in_time) result_.outcome.timed_out = false;
  }

  // The time that gdb took to start is not held against the command.
  bool ends_in_its_own_time(int debugger) const {
    if (!result_.debugger_trouble.empty()) return false;
    const auto has_ended = [&] { return !find_process(debugger); };
    wait_until([&] { return started_pid() != 0 || has_ended(); }, 60s);
    if (started_pid() == 0) return false;
    const auto used = fs::file_time_type::clock::now() - fs::last_write_time(own("started"));
    const auto left = std::chrono::duration<double>(request_.timeout_seconds) - used;
    return wait_until(has_ended, std::chrono::duration_cast<Clock::duration>(left));
  }

  std::string why_debugger_failed() const {
    const std::string log = content_so_far(log_);
    const std::string name = request_.debugger->filename();
    if (contains(log, "ptrace") || contains(log, "Operation not permitted"))
      return name + " may not trace processes here (ptrace is denied)";
    const auto lines = split_lines(trim(log));
    return fmt::format("{} could not start the command{}{}", name, lines.empty() ? "" : ": ",
                       lines.empty() ? "" : lines.back());
  }

  void take_stacks() {
    const int top = started_pid();
    if (top == 0) return;
    result_.stuck_pid = process_at_fault(top);
    for (const Lowering& lowering : parse_trace(content_so_far(request_.folder / kEventsFile)).lowerings) {
      if (lowering.is_in_pass() && find_process(lowering.pid)) result_.stuck_pid = lowering.pid;
    }
    for (const Process& process : descendants_of(::getpid())) {
      const fs::path file = python_stack_file(request_.folder, process.pid);
      if (!fs::exists(file) || ::kill(process.pid, SIGURG) != 0) continue;
      if (wait_until([&] { return !content_so_far(file).empty(); }, 1s)) std::this_thread::sleep_for(50ms);
    }
    if (!result_.debugger_trouble.empty()) return;
    if (result_.stuck_pid != top) {
      attached_ = attach_debugger(*request_.debugger, result_.stuck_pid);
    } else if (::kill(top, SIGSTOP) == 0) {
      const auto is_written = [&] {
        const auto stops = parse_debugger_log(content_so_far(log_)).stops;
        return !find_process(top) || std::ranges::any_of(stops, [](const DebuggerStop& stop) {
          return stop.signal == "SIGSTOP" && stop.complete;
        });
      };
      wait_until(is_written, 60s);
    }
  }

  void collect() {
    if (!attached_.empty()) write_file(log_, attached_);
    result_.outcome.out = secrets_.strike(result_.outcome.out);
    write_file(request_.folder / "output.log", result_.outcome.out);

    result_.pid = started_pid();
    result_.trace = parse_trace(read_file(request_.folder / kEventsFile));
    for (const auto& [pid, process] : result_.trace.processes) {
      result_.unhooked.erase(pid);
      const fs::path file = python_stack_file(request_.folder, pid);
      if (std::string text = content_so_far(file); !text.empty()) {
        result_.python_stacks[pid] = std::move(text);
      } else {
        fs::remove(file);
      }
    }
    std::error_code not_empty;
    fs::remove(request_.folder / "stacks", not_empty);
    if (result_.debugger_trouble.empty()) take_outcome_from_debugger();
    if (request_.list_libraries) list_libraries();
  }

  void take_outcome_from_debugger() {
    result_.debugger = parse_debugger_log(content_so_far(log_));
    const DebuggerLog& log = result_.debugger;
    // A stop with no signal is the debugger's own doing.
    const bool says_how_it_ended =
        log.exit_status || log.exit_signal || (!log.stops.empty() && !log.stops.back().signal.empty());
    if (!says_how_it_ended && !result_.outcome.timed_out && request_.follow == Follow::first_process) {
      throw Error(fmt::format("the debugger lost track of the command; see {}", log_.string()),
                  "--debugger none runs without it");
    }
    result_.outcome.exit_status = log.exit_status;
    result_.outcome.signal = log.exit_signal;
  }

  // The dynamic loader's own account, which holds for any language and needs no debugger.
  void list_libraries() {
    static const Pattern loaded(R"(\t(?:calling init|initialize program): (.+)$)");
    for (const auto& entry : fs::directory_iterator(own("libraries"))) {
      const std::string account = content_so_far(entry.path());
      for (const std::string_view line : split_lines(account)) {
        const auto match = loaded.search(line);
        if (!match) continue;
        const fs::path path = find_program((*match)[1]).value_or(fs::path((*match)[1]));
        std::error_code missing;
        if (const fs::path real = fs::canonical(path, missing); !missing) result_.libraries.insert(real);
      }
    }
  }

  const CaptureRequest& request_;
  const TempDir scratch_;
  const fs::path log_;
  const Secrets secrets_;
  std::string attached_;
  Capture result_;
};

}  // namespace

bool Capture::is_emulated(int process) const {
  utsname host{};
  ::uname(&host);
  const auto python = trace.processes.find(process);
  return python != trace.processes.end() && python->second.machine != host.machine;
}

Capture capture(const CaptureRequest& request) { return Session(request).run(); }

}  // namespace kw::triage
