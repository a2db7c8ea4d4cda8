// The agent: the library that `profile`, `threads` and `capture` put into the user's program. The CUDA driver
// loads it while it starts, because CUDA_INJECTION64_PATH names it, and calls InitializeInjection. Into a
// program that is already running, `profile --attach` loads it and calls kernwright_agent_attach.
//
//   tracer     the timeline, from CUPTI's activity records
//   callbacks  sees each launch; selection chooses some where hazards allow, and replay measures them
//   graphs     does the same for the kernels of a CUDA graph
//   python     the line and the operator behind each call, and samples of the host between them
//   native     the same for C++
//   load       how busy the GPU's units and links are, over time
//   block_map  where blocks ran, for `threads`
//   recorder   writes it all to the run file
//   capture    saves launches with their memory, in place of all the above
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "capture/capture.h"
#include "core/abrupt_exit.h"
#include "core/callbacks.h"
#include "core/hazards.h"
#include "core/nvidia.h"
#include "core/origins.h"
#include "core/own_threads.h"
#include "core/recorder.h"
#include "core/selection.h"
#include "core/settings.h"
#include "cupti/counters.h"
#include "cupti/load.h"
#include "cupti/replay.h"
#include "cupti/tracer.h"
#include "profiles/agent/protocol.h"
#include "sanitizer/block_map.h"

namespace kw::agent {
namespace {

namespace notice = kwrun::notice;

namespace protocol = agent_protocol;

std::atomic<bool> is_subscribed = false;
std::atomic<bool> tracing_installed = false;

void install_tracing() {
  guarded(notice::kNoCupti, [] {
    cupti();
    try {
      subscribe();
      is_subscribed = true;
    } catch (const Failure& failure) {
      const bool taken = failure.code() == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
      recorder().notice(taken ? notice::kCuptiTaken : notice::kAgentFailed, failure.what());
      return;
    }
    guarded(notice::kAgentFailed, [] {
      tracer::install(on_tick);
      tracing_installed = true;
      if (!settings().between_hooks) tracer::start();
    });
  });
}

void end_recording() {
  guarded(notice::kAgentFailed, [] {
    if (tracing_installed) {
      wait_for_metric_plans();
      stop_sampling_host();
      stop_sampling_load();
      tracer::finish();
      if (can_measure()) {
        selection().review(false);
        selection().report_unmeasured();
      }
    }
    recorder().finish();
    debug("finished");
  });
}

void finish() {
  static std::atomic<bool> begun = false;
  if (recorder().in_own_process() && !begun.exchange(true)) end_recording();
}

// A recording in a program that was already running. Nothing of the program's is changed for it: no signal
// handler, and no way of exiting.
struct Attachment {
  std::atomic<bool> is_active = false;
  std::atomic<bool> program_exits = false;
  std::atomic<pid_t> process = 0;
} attachment;

void record_while_wanted(int run_file) {
  begin_new_recording();
  begin_new_selection();
  hazards::assume_all();
  install_tracing();
  while (tracing_installed && !attachment.program_exits &&
         protocol::is_held(run_file, protocol::Side::kernwright))
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  guarded(notice::kAgentFailed, [] {
    if (is_subscribed.exchange(false)) unsubscribe();
    if (!tracing_installed) return;
    tracer::stop();
    // The GPU is not waited for, since that could hold the program up. Most of what it has queued ends by
    // now.
    if (!attachment.program_exits) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  });
  end_recording();
  tracing_installed = false;
}

// The driver must not be taken down under our threads.
void detach_before_exit() {
  constexpr int kMostMilliseconds = 5000;
  if (getpid() != attachment.process) return;
  attachment.program_exits = true;
  for (int i = 0; i < kMostMilliseconds && attachment.is_active; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// This runs on a thread that was borrowed from the program, so it only starts one of our own.
const char* attach(const char* block) {
  if (capture::is_wanted() || (!settings().attached && !settings().run_file.empty()))
    return "it was started by kernwright, which is recording it already";
  if (attachment.process != 0 && attachment.process != getpid())
    return "it was forked from a process that had been attached to";
  if (attachment.is_active.exchange(true)) return "another `kernwright profile` is attached to it";
  adopt_settings(block);
  const int run_file = open(settings().run_file.c_str(), O_RDWR | O_CLOEXEC);
  if (run_file < 0 || !protocol::set_lock(run_file, protocol::Side::agent, F_WRLCK)) {
    if (run_file >= 0) close(run_file);
    attachment.is_active = false;
    return "it cannot write the run file; give --output a place that it can";
  }
  if (attachment.process.exchange(getpid()) == 0) std::atexit(detach_before_exit);
  const OwnThreads own;
  std::thread([run_file] {
    guarded(notice::kAgentFailed, [&] { record_while_wanted(run_file); });
    attachment.is_active = false;
    protocol::set_lock(run_file, protocol::Side::agent, F_UNLCK);  // a forked child may share the descriptor
    close(run_file);
  }).detach();
  return nullptr;
}

// True if this process is being traced. Whichever entry point is called first starts the agent.
bool start() noexcept {
  static std::once_flag once;
  try {
    if (settings().run_file.empty() || settings().attached) return false;
    std::call_once(once, [] {
      recorder();
      if (settings().block_map) {
        guarded(notice::kBlocksFailed, install_block_map);
      } else {
        install_tracing();
      }
      std::atexit(finish);
      before_abrupt_exit(finish);
      debug("started");
    });
  } catch (const std::exception&) {
    return false;  // out of memory before there was a file to say so in
  }
  return tracing_installed && recorder().in_own_process();
}

}  // namespace
}  // namespace kw::agent

// NOLINTBEGIN(readability-identifier-naming): NVIDIA chose these names.
extern "C" int InitializeInjection() {
  if (kw::agent::capture::is_wanted()) kw::agent::capture::install();
  kw::agent::start();
  return 1;
}

// NVTX is sent here, not straight to CUPTI, so that it reaches the copy that we settled on.
extern "C" int InitializeInjectionNvtx2(void* get_export_table) {
  using namespace kw::agent;
  if (!start()) return 0;
  void* forward = dlsym(cupti().library.handle, "InitializeInjectionNvtx2");
  return forward != nullptr ? reinterpret_cast<int (*)(void*)>(forward)(get_export_table) : 0;
}
// NOLINTEND(readability-identifier-naming)

extern "C" const char* kernwright_agent_attach(const char* settings) {
  try {
    return kw::agent::attach(settings);
  } catch (const std::exception&) {
    kw::agent::attachment.is_active = false;
    return "it has no memory or thread to spare";
  }
}

extern "C" void start_tracing() {
  using namespace kw::agent;
  if (start()) guarded(kw::kwrun::notice::kAgentFailed, enter_traced_stretch);
}

extern "C" void stop_tracing() {
  using namespace kw::agent;
  if (start()) guarded(kw::kwrun::notice::kAgentFailed, leave_traced_stretch);
}
