// What a replay found, ready to be reported.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "captures/job.h"
#include "model/report.h"

namespace kw::replay {

struct Attempt {
  captures::Trial trial;
  captures::Result result;

  bool is_right() const;
  // With warm caches.
  std::optional<double> speedup() const;
  std::optional<double> cold_speedup() const;
  double noise() const;
};

struct ReplayedLaunch {
  captures::SavedLaunch launch;
  std::vector<captures::BufferSummary> buffers;
  std::vector<Attempt> attempts;  // the variants; without any, the captured code alone
  std::string unproved;           // why its outcome is unknown, if it is

  // The fastest that is right, or else the first.
  const Attempt& best() const;
};

struct Replay {
  std::string gpu;
  std::optional<std::string> target;
  bool is_emulated = false;
  bool has_trials = false;
  bool times_by_events = false;
  std::uint64_t sampled_blocks = 0;
  std::optional<std::string> source;
  std::vector<std::string> compiler_flags;
  std::optional<double> compile_seconds;
  std::vector<ReplayedLaunch> launches;
  std::size_t launches_left_out = 0;  // whose kernel is not in the source
  std::shared_ptr<const Payload> verdicts;
};

std::shared_ptr<const Payload> payload_of(Replay replay);

}  // namespace kw::replay
