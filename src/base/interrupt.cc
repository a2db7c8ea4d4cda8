#include "base/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <initializer_list>
#include <string_view>

namespace kw {
namespace {

constexpr unsigned kGraceSeconds = 2;

std::atomic<int> pending{0};
std::atomic<bool> from_terminal{false};
std::atomic<int> deferrals{0};

void on_interrupt(int signal, siginfo_t* info, void* /*context*/) {
  from_terminal = info->si_code == SI_KERNEL;
  pending = signal;
  ::alarm(kGraceSeconds);
}

void on_grace_over(int /*signal*/) {
  if (pending == 0) return;
  if (deferrals > 0) {
    ::alarm(kGraceSeconds);
    return;
  }
  constexpr std::string_view kMessage = "kernwright: interrupted\n";
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  exit_by_signal(pending);
}

}  // namespace

void install_interrupt_handlers() {
  struct sigaction action{};
  action.sa_sigaction = on_interrupt;
  action.sa_flags = SA_SIGINFO;  // no SA_RESTART: a blocked read must wake up
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    ::sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) ::sigaction(signal, &action, nullptr);  // nohup keeps its meaning
  }
  std::signal(SIGALRM, on_grace_over);
  // A closed pipe and a file size limit become write errors, which are reported like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void check_interrupt() {
  const int signal = pending.load(std::memory_order_relaxed);
  if (signal == 0 || deferrals > 0) return;
  ::alarm(0);  // the clean-up that follows may take its time
  throw Interrupted{signal};
}

int pending_interrupt() { return pending; }
bool interrupt_came_from_terminal() { return from_terminal; }
void clear_interrupt() { pending = 0; }

DeferInterrupts::DeferInterrupts() { ++deferrals; }
DeferInterrupts::~DeferInterrupts() { --deferrals; }
bool interrupts_are_deferred() { return deferrals > 0; }

void exit_by_signal(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::_exit(128 + signal);
}

}  // namespace kw
