// Runs kernwright-replayer on a job, again and again if kernels kill it, and gathers what it tells.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "captures/job.h"
#include "model/finding.h"

namespace kw::captures {

struct LaunchNotes {
  std::vector<BufferSummary> buffers;
  bool changes_nothing = false;
  std::map<std::int32_t, Result> results;  // by trial
  std::vector<Finding> faults;             // that the emulator found
};

struct Session {
  std::string gpu;
  bool is_emulated = false;
  bool times_by_events = false;
  std::map<std::uint32_t, LaunchNotes> launches;
};

// `make_trials` is called on this thread while the replayer starts. Throws an Error if there is no GPU.
Session run_session(Job job, const std::optional<std::string>& amd_target,
                    const std::function<std::vector<Trial>()>& make_trials = {});

// The command that does the job on an NVIDIA GPU, for as long as `folder` lasts.
std::vector<std::string> replayer_command(const Job& job, const std::vector<Trial>& trials,
                                          const fs::path& folder);

}  // namespace kw::captures
