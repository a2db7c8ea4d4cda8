#include "commands/triage/debugger.h"

#include <elf.h>

#include <chrono>

#include "base/error.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/process.h"
#include "base/text.h"
#include "runtime/toolkits.h"

namespace kw::triage {
namespace {

// Reading PyTorch's symbols takes seconds, so libraries are read only once something has happened.
constexpr std::string_view kFirstProcessScript = R"(
run
set $stops = 0
while $_isvoid($_exitcode) && $_isvoid($_exitsignal)
  echo \n@stop\n
  sharedlibrary
  if $_siginfo.si_signo == 19
    thread apply all backtrace 200
  else
    backtrace 200
    if $_siginfo.si_code > 0 && $_siginfo.si_code < 128
      printf "@address %#lx\n", $_siginfo._sifields._sigfault.si_addr
    end
  end
  echo \n@end\n
  set $stops = $stops + 1
  if $stops == 50
    handle SIGSEGV nostop noprint
  end
  if $_siginfo.si_signo == 5
    signal SIGTRAP
  else
    continue
  end
end
if $_isvoid($_exitcode)
  printf "\n@signal %d\n", $_exitsignal
else
  printf "\n@status %d\n", $_exitcode
end
)";

// gdb halts whenever any of the processes ends; there is then no current thread.
constexpr std::string_view kEveryProcessScript = R"(
set detach-on-fork off
set schedule-multiple on
run
while $_thread == 0
  inferior 1
  continue
end
echo \n@stop\n
sharedlibrary
backtrace 200
echo \n@end\n
)";

std::vector<std::string> batch_command(const fs::path& debugger) {
  std::vector<std::string> argv{
      "env", "LC_ALL=C", "SHELL=/bin/sh", "DEBUGINFOD_URLS=", debugger, "-nx", "-batch"};
  // One flag each, so that a gdb too old for one of them goes on to the next.
  for (const char* setting :
       {"auto-load off", "auto-solib-add off", "disable-randomization off", "print thread-events off",
        "print frame-arguments none", "filename-display absolute", "width 0"}) {
    argv.insert(argv.end(), {"-iex", fmt::format("set {}", setting)});
  }
  return argv;
}

std::string ask_debugger(const fs::path& debugger, const std::vector<std::string>& subject,
                         const std::vector<std::string>& commands) {
  Program gdb{.argv = batch_command(debugger), .merge_err_into_out = true, .own_group = true};
  gdb.timeout = std::chrono::minutes(2);
  for (const std::string& command : commands) gdb.argv.insert(gdb.argv.end(), {"-ex", command});
  gdb.argv.insert(gdb.argv.end(), subject.begin(), subject.end());
  return run_program(gdb).out;
}

// "f (a=..., b=...)" without its arguments. A name from the symbol table has parentheses of its own.
std::string_view without_arguments(std::string_view call) {
  const auto open = call.rfind(" (");
  return call.ends_with(')') && open != std::string_view::npos ? call.substr(0, open) : call;
}

std::optional<Frame> parse_frame(std::string_view line) {
  static const Pattern frame_line(R"(^#\d+ +(?:0x[0-9a-f]+ in )?(.*?\))(?: at (.*):(\d+)| from (.*))?$)");
  const auto match = frame_line.search(line);
  if (!match) return std::nullopt;
  const std::string_view function = without_arguments((*match)[1]);
  return Frame{.function = function == "??" ? "" : std::string(function),
               .file = (*match)[2].empty() ? "" : fs::path((*match)[2]).lexically_normal().string(),
               .line = static_cast<std::uint32_t>(parse_integer((*match)[3]).value_or(0)),
               .library = std::string((*match)[4])};
}

void read_into_stop(std::string_view line, DebuggerStop& stop) {
  static const Pattern thread_line(R"(^Thread [\d.]+ \(.*(?:LWP|process) (\d+))");
  if (const auto thread = thread_line.search(line)) {
    stop.threads.push_back({.id = parse_integer((*thread)[1]).value_or(0)});
  } else if (auto frame = parse_frame(line)) {
    if (stop.threads.empty()) stop.threads.emplace_back();
    stop.threads.back().frames.push_back(std::move(*frame));
  } else if (line.starts_with("@address ")) {
    if (const auto address = parse_integer(line.substr(9))) stop.fault_address = *address;
  } else if (line == "@end") {
    stop.complete = true;
  }
}

}  // namespace

std::optional<fs::path> find_debugger(const std::optional<std::string>& wanted) {
  if (wanted == "none") return std::nullopt;
  // cuda-gdb is not taken unasked. It attaches to the GPU, and where it may not, cuInit fails under it.
  if (!wanted) return find_program("gdb");
  auto named = wanted == "cuda-gdb" ? runtime::find_cuda_program(*wanted) : find_program(*wanted);
  if (!named)
    throw Error(fmt::format("cannot find the debugger {}", *wanted), "--debugger none runs without");
  return named;
}

std::vector<std::string> under_debugger(const fs::path& debugger, const fs::path& launcher,
                                        const fs::path& log, Follow follow) {
  const fs::path script = launcher.parent_path() / "script.gdb";
  write_file(script,
             fmt::format("handle all nostop noprint pass\n"
                         "handle SIGINT nostop noprint pass\n"
                         "handle SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT SIGSYS stop print pass\n"
                         "handle SIGSTOP stop print nopass\n{}",
                         follow == Follow::first_process ? kFirstProcessScript : kEveryProcessScript));
  std::vector<std::string> argv{"/bin/sh", "-c", R"(exec "$@" 3>&1 4<&0 >"$0" 2>&1 </dev/null)", log};
  for (std::string& word : batch_command(debugger)) argv.push_back(std::move(word));
  argv.insert(argv.end(), {"-x", script, "--args", "/bin/sh", launcher});
  return argv;
}

std::string attach_debugger(const fs::path& debugger, int pid) {
  return ask_debugger(debugger, {"-p", std::to_string(pid)},
                      {R"(echo \n@stop\n)", "sharedlibrary", "thread apply all backtrace 200"});
}

std::string debug_core(const fs::path& debugger, const fs::path& core, std::optional<fs::path> program) {
  const MappedFile dump(core);
  if (dump.bytes().size() < sizeof(Elf64_Ehdr) || !dump.text().starts_with(ELFMAG) ||
      ByteReader(dump.bytes()).at<Elf64_Ehdr>(0).e_type != ET_CORE) {
    throw Error(fmt::format("{} is not a core dump", core.string()),
                "unpack a compressed one first, as `coredumpctl dump -o FILE` does");
  }
  const std::string core_flag = "--core=" + fs::absolute(core).string();
  if (!program) {
    static const Pattern first_mapping(R"((?m)^\s*0x\w+\s+0x\w+\s+0x\w+\s+0x0\s+(/.*?)\s*$)");
    const std::string mappings = ask_debugger(debugger, {core_flag}, {"info proc mappings"});
    if (const auto match = first_mapping.search(mappings)) program = (*match)[1];
  }
  if (!program || !fs::exists(*program)) {
    throw Error(fmt::format("cannot find the program that dumped {}", core.string()),
                "name it after the flags: --core FILE -- PROGRAM");
  }
  std::string log =
      ask_debugger(debugger, {core_flag, "--se=" + fs::absolute(*program).string()},
                   {"sharedlibrary", R"(echo \n@stop\n)", "backtrace 200",
                    R"(printf "@address %#lx\n", $_siginfo.si_code > 0 && $_siginfo.si_code < 128)"
                    R"( ? (long)$_siginfo._sifields._sigfault.si_addr : -1)"});
  // gdb quotes the start of the command line, which may have line breaks in it.
  static const Pattern command_line(R"((?s)Core was generated by `.*?'\.\n)");
  if (const auto match = command_line.search(log)) log = replace_all(log, std::string((*match)[0]), "");
  return log;
}

DebuggerLog parse_debugger_log(std::string_view text) {
  static const Pattern signal_line(R"((?:received|terminated with) signal (\w+),)");
  DebuggerLog log;
  std::string signal;
  for (const std::string_view line : split_lines(text)) {
    if (const auto match = signal_line.search(line)) {
      signal = (*match)[1];
    } else if (line == "@stop") {
      log.stops.push_back({.signal = signal});
    } else if (line.starts_with("@status ")) {
      log.exit_status = parse_integer(line.substr(8));
    } else if (line.starts_with("@signal ")) {
      log.exit_signal = parse_integer(line.substr(8));
    } else if (!log.stops.empty() && !log.stops.back().complete) {
      read_into_stop(line, log.stops.back());
    }
  }
  return log;
}

}  // namespace kw::triage
