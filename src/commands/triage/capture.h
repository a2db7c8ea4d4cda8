// One run of the user's command, watched from outside by gdb and from inside by the Python hooks.
// Either witness may be missing. This gathers their testimony; failure.h weighs it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/process.h"
#include "commands/triage/debugger.h"
#include "commands/triage/trace.h"
#include "commands/triage/unhooked.h"

namespace kw::triage {

struct CaptureRequest {
  std::vector<std::string> command;
  fs::path folder;  // where the records go
  std::optional<fs::path> debugger;
  Follow follow = Follow::first_process;
  double timeout_seconds = 0;
  std::vector<std::pair<std::string, std::string>> hook_options;  // see events.option
  bool quiet = false;
  bool pass_input = false;
  bool list_libraries = false;
  std::function<void(int pid)> on_start;
};

struct Capture {
  fs::path folder;
  Outcome outcome;  // of the command, never of gdb; `out` has both of its streams
  PassTrace trace;
  int pid = 0;
  int stuck_pid = 0;  // after a timeout, the process that `debugger` describes
  DebuggerLog debugger;
  std::string debugger_trouble;              // why gdb did not watch, if it did not
  std::map<int, std::string> python_stacks;  // faulthandler's text, by process
  std::set<fs::path> libraries;              // every program and library that was loaded
  UnhookedPythons unhooked;

  // Under qemu-user, gdb sees the emulator's stack and not the program's.
  bool is_emulated(int process) const;
};

Capture capture(const CaptureRequest& request);

}  // namespace kw::triage
