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

  // `work` passes each launch to be timed to its argument. Returns their nanoseconds, in order.
  using Timed = std::function<void(const std::function<void()>&)>;
  std::vector<double> time(const std::function<void(const Timed&)>& work) const;

 private:
  const Gpu& gpu_;
  std::optional<runtime::StatusApi> cupti_;
};

}  // namespace kw::replayer
