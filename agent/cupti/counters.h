// Hardware counters for one kernel. A GPU counts only a few things at a time, so it takes several passes.
// Either CUPTI replays one launch for each, putting memory back in between, or each takes a launch of its
// own.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/nvidia.h"
#include "core/turn.h"
#include "cupti/metric_plan.h"

namespace kw::agent {

// In every plan, since a replayed launch has no other time.
inline constexpr std::string_view kDurationMetric = "gpu__time_duration.sum";

// Planning takes a fifth of a second, so it starts in the background when a context appears.
void prepare_metric_plan(int device);
// Also forgets them, since the next recording may ask for other metrics.
void wait_for_metric_plans();

// The counters of one kernel, as far as they have been read.
struct Readings {
  std::vector<std::uint8_t> image;
  std::size_t next_pass = 0;
};

class CounterSession {
 public:
  // Without `replays`, each launch runs once and gives one pass.
  CounterSession(CUcontext context, int device, bool replays);
  CounterSession(const CounterSession&) = delete;
  CounterSession& operator=(const CounterSession&) = delete;
  ~CounterSession();

  // The next kernel launched in the context is measured.
  void start(Readings& readings);
  // One value for each of the plan's metrics, once the last pass is in.
  std::optional<std::vector<double>> stop(Readings& readings);

  bool replays() const { return replays_; }
  const MetricPlan& plan() const { return *plan_; }
  // Whether another process waits for this GPU's counters.
  bool awaited() const { return turn_.awaited(); }

 private:
  std::shared_ptr<const MetricPlan> plan_;
  CounterTurn turn_;
  CUpti_RangeProfiler_Object* profiler_ = nullptr;
  bool replays_;
};

}  // namespace kw::agent
