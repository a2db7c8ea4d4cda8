// Hardware counters for one launch. A GPU counts only a few things at a time, so CUPTI runs the
// kernel once for each pass, putting memory back in between: the program sees a single run.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "metric_plan.h"
#include "nvidia.h"
#include "turn.h"

namespace kw::agent {

// In every plan, since a replayed launch has no other time.
inline constexpr std::string_view kDurationMetric = "gpu__time_duration.sum";

// Planning takes a fifth of a second, so it starts in the background when a context appears.
void prepare_metric_plan(int device);
void wait_for_metric_plans();

class CounterSession {
 public:
  CounterSession(CUcontext context, int device);
  CounterSession(const CounterSession&) = delete;
  CounterSession& operator=(const CounterSession&) = delete;
  ~CounterSession();

  // The next kernel launched in the context is replayed.
  void start();
  // One value for each of the plan's metrics.
  std::vector<double> stop();

  const MetricPlan& plan() const { return plan_; }
  // Whether another process waits for this GPU's counters.
  bool awaited() const { return turn_.awaited(); }

 private:
  const MetricPlan& plan_;
  CounterTurn turn_;
  CUpti_RangeProfiler_Object* profiler_ = nullptr;
  std::vector<std::uint8_t> data_;
};

}  // namespace kw::agent
