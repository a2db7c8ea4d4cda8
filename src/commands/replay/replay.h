// `replay`: runs saved launches again, as they were, edited or ported. The verdicts are `explain`'s; the
// command line joins the two.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "captures/buffers.h"
#include "captures/sweep.h"
#include "model/report.h"

namespace kw::replay {

// Profiles a command, and gives a verdict on each of its kernels.
using Profiler = std::function<Report(const std::vector<std::string>& command)>;

struct Options {
  std::filesystem::path capture;
  std::optional<std::string> kernel;  // a pattern
  std::optional<std::filesystem::path> source;
  std::optional<std::string> entry;
  std::optional<std::string> target;
  std::vector<std::string> compiler_flags;
  std::vector<std::string> sweeps;
  captures::ShapeRequest shape;
  std::vector<captures::TypeChoice> types;
  std::vector<std::string> kept;
  std::optional<double> tolerance;
  bool perturbs = true;
  std::uint64_t sampled_blocks = 0;
  std::uint32_t timeout_seconds = 0;
  Profiler profiler;  // empty for no verdict

  bool has_trials() const { return source || !sweeps.empty() || !shape.is_empty(); }
};

Report run(const Options& options);

}  // namespace kw::replay
