#include "profiles/agent/injection.h"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "binary/elf.h"

namespace kw {
namespace {

using Address = std::uint64_t;

// Files of /proc have no size, and vanish with their process.
std::string read_or_nothing(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

struct MappedRegion {
  Address start = 0;
  Address end = 0;
  std::uint64_t offset = 0;
  std::string path;

  [[nodiscard]] bool is_named(std::string_view prefix) const {
    return std::string_view(path).substr(path.rfind('/') + 1).starts_with(prefix);
  }
};

[[noreturn]] void explain_refusal(int pid) {
  if (const std::string tracer = process_status(pid, "TracerPid"); !tracer.empty() && tracer != "0")
    throw Error(fmt::format("process {} is already tracing it", tracer), "detach that debugger first");
  if (::geteuid() != 0 && !process_status(pid, "Uid").starts_with(fmt::format("{}\t", ::geteuid())))
    throw Error("it belongs to another user", "run kernwright as that user");
  const std::string scope(trim(read_or_nothing("/proc/sys/kernel/yama/ptrace_scope")));
  if (scope == "3") {
    throw Error("this system forbids ptrace (kernel.yama.ptrace_scope is 3)",
                "start the program with `kernwright profile --between-hooks -- COMMAND` instead");
  }
  if (::geteuid() != 0 && (scope == "1" || scope == "2")) {
    throw Error(fmt::format("this system lets only root trace it (kernel.yama.ptrace_scope is {})", scope),
                "run kernwright with sudo, or allow it with `sudo sysctl kernel.yama.ptrace_scope=0`");
  }
  throw Error(
      "the system refused to let it be traced",
      "a container needs `--cap-add=SYS_PTRACE`, and a program that has changed its user or made itself "
      "non-dumpable needs root");
}

std::vector<MappedRegion> regions_of(int pid) {
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  if (!maps && errno != ENOENT) explain_refusal(pid);
  std::vector<MappedRegion> regions;
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    MappedRegion& region = regions.emplace_back();
    char dash = 0;
    std::string other;
    fields >> std::hex >> region.start >> dash >> region.end >> other >> region.offset >> other >> other;
    std::getline(fields >> std::ws, region.path);
  }
  return regions;
}

#ifdef __x86_64__

std::string read_memory(int pid, Address from, std::size_t most) {
  std::string bytes(most, '\0');
  const iovec local{bytes.data(), most};
  const iovec remote{reinterpret_cast<void*>(from), most};  // NOLINT(performance-no-int-to-ptr)
  const ssize_t length = ::process_vm_readv(pid, &local, 1, &remote, 1, 0);
  if (length < 0 && errno == EPERM) explain_refusal(pid);
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(0, length)));
  return bytes;
}

std::string read_text(int pid, Address from) {
  const std::string bytes = from != 0 ? read_memory(pid, from, 1024) : "";
  return bytes.substr(0, bytes.find('\0'));
}

// The address comes from the file, so the code there is compared with it. The file may have been updated.
Address loader_function(int pid, const std::vector<MappedRegion>& regions, std::string_view name) {
  for (const MappedRegion& region : regions) {
    const bool may_have_it = region.is_named("libc.so") || region.is_named("libc-2") ||
                             region.is_named("libdl.so") || region.is_named("libdl-2");
    const std::string path = fmt::format("/proc/{}/root{}", pid, region.path);
    if (!may_have_it || region.offset != 0 || ::access(path.c_str(), R_OK) != 0) continue;
    const MappedFile file(path);
    const binary::Elf elf{ByteReader(file.bytes())};
    for (const binary::Symbol& symbol : elf.symbols()) {
      if (symbol.section == nullptr || symbol.name.substr(0, symbol.name.find('@')) != name) continue;
      const std::string_view code = as_text(elf.content(symbol));
      if (!code.empty() && read_memory(pid, region.start + symbol.value, code.size()) == code)
        return region.start + symbol.value;
    }
  }
  throw Error(fmt::format("its C library has no {}, or has been replaced since it started", name),
              "start the program again");
}

// A plain futex wait may be for a lock of malloc's. Conditions and semaphores wait on a set of bits.
bool is_safe_sleep(std::uint64_t call, std::uint64_t second_argument) {
  constexpr std::array<std::uint64_t, 10> kSleeps = {
      SYS_poll,      SYS_ppoll,           SYS_select,     SYS_pselect6,    SYS_wait4,
      SYS_nanosleep, SYS_clock_nanosleep, SYS_epoll_wait, SYS_epoll_pwait, SYS_restart_syscall};
  return std::ranges::count(kSleeps, call) != 0 ||
         (call == SYS_futex && (static_cast<int>(second_argument) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
}

// The driver's come first.
std::vector<int> sleeping_threads(int pid) {
  std::vector<int> threads;
  std::error_code has_ended;
  for (const fs::directory_entry& task :
       fs::directory_iterator(fmt::format("/proc/{}/task", pid), has_ended)) {
    std::istringstream fields(read_or_nothing(task.path() / "syscall"));
    std::uint64_t call = 0;
    std::uint64_t argument = 0;
    // Where the system does not show it, it is known only once the thread has been stopped.
    if (!fields.str().empty() &&
        !(fields >> call >> std::hex >> argument >> argument && is_safe_sleep(call, argument)))
      continue;
    const std::string name = read_or_nothing(task.path() / "comm");
    const bool is_drivers = name.starts_with("cuda") && !name.starts_with("cuda-kernwright");
    threads.insert(is_drivers ? threads.begin() : threads.end(), std::stoi(task.path().filename()));
  }
  return threads;
}

// If we ended while the thread is ours, it would return to nowhere.
class NoSignals {
 public:
  NoSignals() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  NoSignals(const NoSignals&) = delete;
  NoSignals& operator=(const NoSignals&) = delete;
  ~NoSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  DeferInterrupts must_finish_;
  sigset_t before_{};
};

class BorrowedThread {
 public:
  BorrowedThread(int pid, int thread) : pid_(pid), thread_(thread) {
    if (::ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD) != 0) {
      if (errno != ESRCH) explain_refusal(pid);
      return;
    }
    ::ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    const std::optional<int> status = wait();
    if (!status) return;
    if (!is_own_stop(*status)) held_signal_ = WSTOPSIG(*status);
    is_stopped_ = ::ptrace(PTRACE_GETREGS, thread, 0, &registers_) == 0;
    // Most calls start again by themselves after a stop. The others would fail, though no signal has come.
    constexpr std::uint64_t kRestartUnlessHandled = -514;
    if (static_cast<std::int64_t>(registers_.orig_rax) >= 0 && registers_.orig_rax != SYS_close &&
        registers_.rax == static_cast<std::uint64_t>(-EINTR)) {
      registers_.rax = kRestartUnlessHandled;
    }
    top_ = registers_.rsp - kRedZoneBytes;
  }
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;

  ~BorrowedThread() {
    if (!is_stopped_) return;
    if (has_run_) {
      // The kernel restarts the sleep only on its way out of the kind of stop that cut it short.
      ::ptrace(PTRACE_INTERRUPT, thread_, 0, 0);
      ::ptrace(PTRACE_CONT, thread_, 0, 0);
      if (const std::optional<int> status = wait(); status && !is_own_stop(*status)) was_told_to_stop_ = true;
      ::ptrace(PTRACE_SETREGSET, thread_, NT_X86_XSTATE, &vector_registers_);
      ::ptrace(PTRACE_SETSIGMASK, thread_, sizeof blocked_, &blocked_);
    }
    ::ptrace(PTRACE_SETREGS, thread_, 0, &registers_);
    ::ptrace(PTRACE_DETACH, thread_, 0, held_signal_);
    if (was_told_to_stop_) ::kill(pid_, SIGSTOP);
  }

  [[nodiscard]] bool is_fit() const {
    constexpr Address kLeastStackBytes = 128 << 10;
    const auto result = static_cast<std::int64_t>(registers_.rax);
    const bool will_restart = result >= -516 && result <= -512;
    return is_stopped_ && held_signal_ == 0 && will_restart &&
           is_safe_sleep(registers_.orig_rax, registers_.rsi) &&
           std::ranges::any_of(regions_of(pid_), [&](const MappedRegion& stack) {
             return stack.start <= top_ && top_ < stack.end &&
                    (stack.path == "[stack]" || top_ - stack.start >= kLeastStackBytes);
           });
  }

  // Onto its stack, with a zero byte after it.
  Address put(std::string_view bytes) {
    std::string padded(bytes);
    padded.resize((bytes.size() / 16 + 1) * 16);
    top_ = (top_ & ~Address{15}) - padded.size();
    write(top_, padded.data(), padded.size());
    return top_;
  }

  // The function returns to the thread's own `syscall` instruction, where ptrace stops it with no signal.
  std::uint64_t call(Address function, std::uint64_t first = 0, std::uint64_t second = 0) {
    if (!has_run_) save_the_rest();
    const Address system_call = registers_.rip - 2;
    user_regs_struct now = registers_;
    now.rsp = (top_ & ~Address{15}) - sizeof system_call;
    write(now.rsp, &system_call, sizeof system_call);
    const Address after_return = now.rsp + sizeof system_call;
    now.rip = function;
    now.rdi = first;
    now.rsi = second;
    now.rax = 0;
    now.orig_rax = UINT64_MAX;  // nothing is to be restarted
    ::ptrace(PTRACE_SETREGS, thread_, 0, &now);
    do {
      run_to_system_call();
      ::ptrace(PTRACE_GETREGS, thread_, 0, &now);
    } while (now.rip != registers_.rip || now.rsp != after_return);

    const std::uint64_t result = std::exchange(now.orig_rax, SYS_getpid);
    ::ptrace(PTRACE_SETREGS, thread_, 0, &now);
    run_to_system_call();  // to its end
    return result;
  }

 private:
  static constexpr Address kRedZoneBytes = 128;

  static bool is_own_stop(int status) { return status >> 16 == PTRACE_EVENT_STOP; }

  // Nothing if the thread has ended.
  [[nodiscard]] std::optional<int> wait() const {
    int status = 0;
    return ::waitpid(thread_, &status, __WALL) == thread_ && WIFSTOPPED(status) ? std::optional(status)
                                                                                : std::nullopt;
  }

  // Signals wait meanwhile, or go to another thread.
  void save_the_rest() {
    const std::uint64_t all = UINT64_MAX;
    if (::ptrace(PTRACE_GETREGSET, thread_, NT_X86_XSTATE, &vector_registers_) != 0 ||
        ::ptrace(PTRACE_GETSIGMASK, thread_, sizeof blocked_, &blocked_) != 0 ||
        ::ptrace(PTRACE_SETSIGMASK, thread_, sizeof all, &all) != 0) {
      fail_errno("cannot save the state of its thread");
    }
    has_run_ = true;
  }

  void write(Address to, const void* bytes, std::size_t size) const {
    const iovec local{const_cast<void*>(bytes), size};
    const iovec remote{reinterpret_cast<void*>(to), size};  // NOLINT(performance-no-int-to-ptr)
    if (::process_vm_writev(pid_, &local, 1, &remote, 1, 0) != static_cast<ssize_t>(size))
      fail_errno("cannot write to its stack");
  }

  void run_to_system_call() {
    for (;;) {
      ::ptrace(PTRACE_SYSCALL, thread_, 0, 0);
      const std::optional<int> status = wait();
      is_stopped_ = status.has_value();
      if (!status) fail("it ended meanwhile");
      if (WSTOPSIG(*status) == (SIGTRAP | 0x80)) return;
      if (is_own_stop(*status)) continue;
      if (WSTOPSIG(*status) != SIGSTOP) fail("loading the agent raised signal {}", WSTOPSIG(*status));
      was_told_to_stop_ = true;
    }
  }

  NoSignals no_signals_;
  int pid_;
  int thread_;
  bool is_stopped_ = false;
  bool has_run_ = false;
  bool was_told_to_stop_ = false;
  long held_signal_ = 0;  // that it was about to take
  Address top_ = 0;       // of what is free of its stack
  user_regs_struct registers_{};
  std::uint64_t blocked_ = 0;
  std::vector<char> vector_bytes_ = std::vector<char>(32 << 10);
  iovec vector_registers_{vector_bytes_.data(), vector_bytes_.size()};
};

#endif

}  // namespace

std::string process_status(int pid, std::string_view key) {
  const std::string status = read_or_nothing(fmt::format("/proc/{}/status", pid));
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with(':'))
      return std::string(trim(line.substr(key.size() + 1)));
  }
  return "";
}

bool has_loaded(int pid, std::string_view prefix) {
  return std::ranges::any_of(regions_of(pid),
                             [&](const MappedRegion& region) { return region.is_named(prefix); });
}

#ifdef __x86_64__

std::string call_in_process(int pid, const fs::path& library, const char* function,
                            std::string_view argument) {
  constexpr int kTries = 400;
  if (contains(process_status(pid, "x86_Thread_features"), "shstk"))
    fail("it uses a shadow stack, which would take our call for an attack");
  const std::vector<MappedRegion> regions = regions_of(pid);
  const Address open_library = loader_function(pid, regions, "dlopen");
  const Address find_symbol = loader_function(pid, regions, "dlsym");
  const Address last_error = loader_function(pid, regions, "dlerror");

  for (int tries = 0; tries < kTries; ++tries) {
    for (const int id : sleeping_threads(pid)) {
      BorrowedThread thread(pid, id);
      if (!thread.is_fit()) continue;
      const Address handle = thread.call(open_library, thread.put(library.string()), RTLD_NOW | RTLD_LOCAL);
      const Address entry = handle != 0 ? thread.call(find_symbol, handle, thread.put(function)) : 0;
      if (entry == 0) fail("it cannot load the agent: {}", read_text(pid, thread.call(last_error)));
      return read_text(pid, thread.call(entry, thread.put(argument)));
    }
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  throw Error("none of its threads fell asleep within 2 s, and a running one cannot safely load the agent",
              "try again");
}

#else

std::string call_in_process(int /*pid*/, const fs::path& /*library*/, const char* /*function*/,
                            std::string_view /*argument*/) {
  throw Error("attaching works only on x86-64",
              "start the program with `kernwright profile --between-hooks -- COMMAND` instead");
}

#endif

}  // namespace kw
