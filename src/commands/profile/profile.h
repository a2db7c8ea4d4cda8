// `profile`: runs a program with the agent in it. The verdicts are `explain`'s; the command line
// joins the two.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/load.h"
#include "model/report.h"
#include "model/run.h"

namespace kw {

struct ProfileOptions {
  std::vector<std::string> command;
  std::optional<int> attach;  // to this process, whose command that is
  double duration_seconds = 0;
  std::optional<std::int64_t> load_interval_us;
  std::filesystem::path output;
  std::optional<std::filesystem::path> trace;
  std::string set = "basic";
  std::vector<std::string> metrics;
  std::optional<std::string> kernel;
  std::int64_t skip = 0;
  std::int64_t count = 0;
  bool api_calls = true;
  bool lines = false;
  bool always_replay = false;
  bool between_hooks = false;
  bool sudo = false;
};

// Turns the recorded run into the report that `profile` adds to. The pattern narrows it to some kernels.
using Explainer = std::function<Report(Run, std::vector<LoadSample>, std::optional<std::string> pattern)>;

Report profile(ProfileOptions options, const Explainer& explain);

}  // namespace kw
