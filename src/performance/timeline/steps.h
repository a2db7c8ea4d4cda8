// Finds the steady steps of a program, so that start-up, compiling and autotuning do not count.
//
// A step launches the same kernels each time. So a kernel that is launched once in each comes back after a
// like number of other launches, and its launches mark the steps. Times play no part in this: they are
// uneven in just those programs that need explaining. But the layers of one forward pass come back in the
// same way, so where the program marks its steps for the profiler, those marks are believed.
#pragma once

#include <cstdint>
#include <vector>

#include "model/run.h"
#include "performance/timeline/host_calls.h"

namespace kw::timeline {

// Holds the work that starts after `from`, up to and including `to`.
struct Step {
  std::int64_t from = 0;
  std::int64_t to = 0;
};

// `launches` are one device's, in order of time. A step is left out if it is warming up, or if the profiler
// paused in it and there are enough without. Empty if the program has no steps that hold most of its work.
std::vector<Step> find_steady_steps(const Run& run, const HostCalls& calls,
                                    const std::vector<const KernelLaunch*>& launches);

}  // namespace kw::timeline
