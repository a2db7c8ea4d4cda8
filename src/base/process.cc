#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/command_line.h"
#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/interrupt.h"

namespace kw {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kTimeToObeySignal = std::chrono::milliseconds(1000);
constexpr long kPidfdOpen = 434;  // The same on every processor. Old headers lack it.

std::vector<std::string> child_environment(const Program& program) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  for (const auto& [name, value] : program.environment) {
    const std::string prefix = name + "=";
    std::erase_if(variables, [&](const std::string& entry) { return entry.starts_with(prefix); });
    if (value) variables.push_back(prefix + *value);
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// One of the child's outputs, and our end of it if we listen.
class Channel {
 public:
  Channel(Stream mode, std::size_t limit, int ours) : mode_(mode), limit_(limit) {
    if (mode == Stream::forward || mode == Stream::inherit) {
      childs_end_ = Descriptor(::fcntl(mode == Stream::inherit ? ours : STDERR_FILENO, F_DUPFD_CLOEXEC, 3));
    } else if (mode == Stream::discard) {
      childs_end_ = Descriptor(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    } else if (std::array<int, 2> ends{}; ::pipe2(ends.data(), O_CLOEXEC) == 0) {
      our_end_ = Descriptor(ends[0]);
      childs_end_ = Descriptor(ends[1]);
      ::fcntl(our_end_.get(), F_SETFL, O_NONBLOCK);
    }
    if (!childs_end_.is_open()) fail_errno("cannot open a pipe");
  }

  Descriptor& childs_end() { return childs_end_; }
  int our_end() const { return our_end_.get(); }

  // Reads at most what a pipe can hold, so that a child that never stops writing still times out.
  void drain() {
    std::array<char, 65536> chunk;
    for (int reads = 0; reads < 16 && our_end_.is_open(); ++reads) {
      const ssize_t count = ::read(our_end_.get(), chunk.data(), chunk.size());
      if (count < 0) return;
      if (count == 0) our_end_.close();
      const auto size = static_cast<std::size_t>(count);
      text_.append(chunk.data(), size);
      if (text_.size() > 2 * limit_) keep_the_end();
      if (mode_ == Stream::capture_and_forward) std::fwrite(chunk.data(), 1, size, stderr);
    }
  }

  std::string take() {
    drain();
    keep_the_end();
    return std::move(text_);
  }

 private:
  void keep_the_end() {
    if (text_.size() > limit_) text_.erase(0, text_.size() - limit_);
  }

  Stream mode_;
  std::size_t limit_;
  Descriptor childs_end_;
  Descriptor our_end_;
  std::string text_;
};

Descriptor input_file(const std::string& content) {
  Descriptor file(::memfd_create("stdin", MFD_CLOEXEC));
  if (!file.is_open()) fail_errno("cannot prepare a program's input");
  write_all(file.get(), content, "a program's input");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

// What the child of vfork does. It shares our memory, so it only makes system calls. Returns if one fails.
void become(const Program& program, const std::array<int, 3>& streams, const char* file, char** arguments,
            char** variables) {
  for (int stream = 0; stream < 3; ++stream) {
    if (streams[stream] < 0) continue;
    if (::dup2(streams[stream], stream) < 0 || ::fcntl(stream, F_SETFD, 0) < 0) return;
  }
  if (!program.folder.empty() && ::chdir(program.folder.c_str()) < 0) return;
  if (program.own_group && ::setpgid(0, 0) < 0) return;
  for (const int ignored_by_us : {SIGPIPE, SIGXFSZ}) std::signal(ignored_by_us, SIG_DFL);
  ::execve(file, arguments, variables);
}

// Not posix_spawn, which cannot change the folder before glibc 2.29.
pid_t spawn(const Program& program, int out, int err) {
  const Descriptor input = program.inherit_stdin ? Descriptor() : input_file(program.input);
  std::vector<std::string> arguments = program.argv;
  std::vector<std::string> variables = child_environment(program);
  std::vector<char*> argument_list = null_terminated(arguments);
  std::vector<char*> variable_list = null_terminated(variables);
  std::string file = arguments.front();
  if (file.find('/') == std::string::npos) {
    const auto found = find_program(file);
    file = found ? fs::absolute(*found) : "";
  }

  // It closes without a word when the program starts.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot open a pipe");
  const Descriptor failure(ends[0]);
  Descriptor childs_end(ends[1]);
  // NOLINTBEGIN(clang-analyzer-*,bugprone-unsafe-functions): fork would copy the page tables of a large
  // input.
  const pid_t pid = ::vfork();
  if (pid == 0) {
    become(program, {input.get(), out, err}, file.c_str(), argument_list.data(), variable_list.data());
    ::_exit(::write(ends[1], &errno, sizeof errno) < 0 ? 126 : 127);
  }
  // NOLINTEND(clang-analyzer-*,bugprone-unsafe-functions)
  int error = errno;
  childs_end.close();
  if (pid > 0) {
    if (TEMP_FAILURE_RETRY(::read(failure.get(), &error, sizeof error)) <= 0) return pid;
    TEMP_FAILURE_RETRY(::waitpid(pid, nullptr, 0));
  }
  const std::string action = "cannot run " + shown_arguments(program.argv).front();
  errno = error;
  fail_errno(action);
}

// A started child, which does not outlive this object.
class Child {
 public:
  Child(pid_t pid, bool own_group)
      : pid_(pid), own_group_(own_group), exit_event_(static_cast<int>(::syscall(kPidfdOpen, pid, 0))) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (!reaped_) reap();
  }

  pid_t pid() const { return pid_; }
  int exit_event() const { return exit_event_.get(); }  // -1 on kernels before 5.3
  void send(int signal) const { ::kill(own_group_ ? -pid_ : pid_, signal); }

  bool has_ended() const {
    siginfo_t info{};
    const int result = ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT);
    return result != 0 ? errno == ECHILD : info.si_pid != 0;
  }

  int reap() {
    send(SIGKILL);  // before the wait, while the id cannot have been reused
    int status = 0;
    while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    reaped_ = true;
    return status;
  }

 private:
  pid_t pid_;
  bool own_group_;
  Descriptor exit_event_;
  bool reaped_ = false;
};

// Returns whether the child timed out.
bool supervise(const Program& program, const Child& child, Channel& out, Channel& err) {
  const bool must_finish = interrupts_are_deferred() && pending_interrupt() != 0;
  std::optional<DeferInterrupts> signals_are_the_childs;
  if (program.pass_signals) signals_are_the_childs.emplace();
  const auto start = Clock::now();
  std::optional<Clock::time_point> give_up_at;

  while (!child.has_ended()) {
    std::array<pollfd, 3> events{
        {{out.our_end(), POLLIN, 0}, {err.our_end(), POLLIN, 0}, {child.exit_event(), POLLIN, 0}}};
    ::poll(events.data(), events.size(), child.exit_event() >= 0 ? 50 : 5);
    out.drain();
    err.drain();

    if (const int signal = pending_interrupt(); signal != 0 && !must_finish) {
      if (program.pass_signals) {
        if (program.own_group || !interrupt_came_from_terminal()) child.send(signal);
        clear_interrupt();
      } else if (!interrupts_are_deferred() && !give_up_at) {
        child.send(signal);
        give_up_at = Clock::now() + kTimeToObeySignal;
      }
    }
    if (give_up_at && Clock::now() > *give_up_at) break;
    if (program.timeout && Clock::now() - start > *program.timeout && !child.has_ended()) {
      if (program.on_timeout) program.on_timeout(child.pid());
      return true;
    }
  }
  if (program.pass_signals && !must_finish) clear_interrupt();
  return false;
}

}  // namespace

Outcome run_program(const Program& program) {
  if (program.argv.empty()) fail("there is no program to run");
  check_interrupt();
  Channel out(program.out, program.max_captured_bytes, STDOUT_FILENO);
  Channel err(program.merge_err_into_out ? Stream::discard : program.err, program.max_captured_bytes,
              STDERR_FILENO);
  const auto start = Clock::now();
  Child child(
      spawn(program, out.childs_end().get(), (program.merge_err_into_out ? out : err).childs_end().get()),
      program.own_group);
  out.childs_end().close();
  err.childs_end().close();
  if (program.on_start) program.on_start(child.pid());

  Outcome outcome;
  outcome.timed_out = supervise(program, child, out, err);
  const int status = child.reap();
  check_interrupt();
  if (WIFEXITED(status)) outcome.exit_status = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) outcome.signal = WTERMSIG(status);
  outcome.out = out.take();
  outcome.err = err.take();
  outcome.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return outcome;
}

std::string Outcome::describe() const {
  if (timed_out) return "timed out";
  if (signal) return "was killed by " + signal_name(*signal);
  return fmt::format("exited with status {}", exit_status.value_or(-1));
}

std::string signal_name(int signal) {
  // Linux's numbers on x86-64 and Arm, from 1. sigabbrev_np needs glibc 2.32.
  constexpr auto kNames = std::to_array<std::string_view>(
      {"HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
       "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
       "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"});
  if (signal < 1 || std::cmp_greater(signal, kNames.size())) return fmt::format("signal {}", signal);
  return fmt::format("SIG{}", kNames[static_cast<std::size_t>(signal) - 1]);
}

}  // namespace kw
