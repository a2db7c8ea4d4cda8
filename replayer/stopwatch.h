// Times kernels as `profile` does, by CUPTI's record of each, so the two agree. Without CUPTI, a pair of
// events around each launch stands in, and adds a few microseconds.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "gpu.h"

namespace kw::replayer {

class Stopwatch {
 public:
  // Make it before any module is loaded.
  explicit Stopwatch(const Gpu& gpu);

  bool uses_events() const { return !cupti_; }

  // `work` passes each launch to be timed to its argument. Returns their nanoseconds, in order. If CUPTI
  // loses a record, the work is done again, with events from then on.
  using Timed = std::function<void(const std::function<void()>&)>;
  using Work = std::function<void(const Timed&)>;
  std::vector<double> time(const Work& work);

 private:
  std::optional<std::vector<double>> time_by_cupti(const Work& work) const;
  std::vector<double> time_by_events(const Work& work) const;

  const Gpu& gpu_;
  std::optional<runtime::StatusApi> cupti_;
};

}  // namespace kw::replayer
