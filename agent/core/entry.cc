// The agent: the library that `profile`, `threads` and `capture` put into the user's program. The CUDA driver
// loads it while it starts, because CUDA_INJECTION64_PATH names it, and calls InitializeInjection.
//
//   tracer     the timeline, from CUPTI's activity records
//   callbacks  sees each launch; selection chooses some where hazards allow, and replay measures them
//   graphs     does the same for the kernels of a CUDA graph
//   python     the line and the operator behind each call, and samples of the host between them
//   block_map  where blocks ran, for `threads`
//   recorder   writes it all to the run file
//   capture    saves launches with their memory, in place of all the above
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "capture/capture.h"
#include "core/abrupt_exit.h"
#include "core/callbacks.h"
#include "core/nvidia.h"
#include "core/recorder.h"
#include "core/selection.h"
#include "core/settings.h"
#include "cupti/counters.h"
#include "cupti/replay.h"
#include "cupti/tracer.h"
#include "python/stacks.h"
#include "sanitizer/block_map.h"

namespace kw::agent {
namespace {

namespace notice = kwrun::notice;

bool tracing_installed = false;

void install_tracing() {
  guarded(notice::kNoCupti, [] {
    cupti();
    try {
      subscribe();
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

void finish() {
  static std::atomic<bool> begun = false;
  if (!recorder().in_own_process() || begun.exchange(true)) return;
  guarded(notice::kAgentFailed, [] {
    if (tracing_installed) {
      wait_for_metric_plans();
      python::stop_sampling();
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

// True if this process is being traced. Whichever entry point is called first starts the agent.
bool start() noexcept {
  static std::once_flag once;
  try {
    if (settings().run_file.empty()) return false;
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

extern "C" void start_tracing() {
  using namespace kw::agent;
  if (start()) guarded(kw::kwrun::notice::kAgentFailed, enter_traced_stretch);
}

extern "C" void stop_tracing() {
  using namespace kw::agent;
  if (start()) guarded(kw::kwrun::notice::kAgentFailed, leave_traced_stretch);
}
