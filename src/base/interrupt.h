// Ctrl-C, SIGTERM and SIGHUP unwind the stack, so that destructors remove drafts and end children.
// The handler only sets a flag; parallel_for, Progress, run_program and file I/O poll it.
#pragma once

namespace kw {

// Deliberately no std::exception, so that "catch per input file" does not swallow it.
struct Interrupted {
  int signal;
};

// Called once by main. Work that does not poll within two seconds of a signal is ended there.
void install_interrupt_handlers();

// Throws Interrupted if a signal has come and no DeferInterrupts is alive.
void check_interrupt();

// The signal that has come, or 0.
int pending_interrupt();
// Whether it came from the terminal, which sends it to our children as well.
bool interrupt_came_from_terminal();
void clear_interrupt();

// Marks work that must finish once it has begun, such as putting the user's files back.
class DeferInterrupts {
 public:
  DeferInterrupts();
  DeferInterrupts(const DeferInterrupts&) = delete;
  DeferInterrupts& operator=(const DeferInterrupts&) = delete;
  ~DeferInterrupts();
};

bool interrupts_are_deferred();

// Ends the process by `signal`, which is how a shell learns to stop its own loop.
[[noreturn]] void exit_by_signal(int signal);

}  // namespace kw
