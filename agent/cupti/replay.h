// Measuring a launch. Whoever uses these classes must keep the program's other threads out of the
// driver meanwhile.
#pragma once

#include <cstdint>

#include "core/launch.h"
#include "core/selection.h"

namespace kw::agent {

// A stretch in which the GPU is ours and nothing is traced. The run file says from when to when,
// and the reader cuts it down to the time that the program's own kernel took.
class Pause {
 public:
  // Waits for the GPU to finish the program's work.
  Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

  // False if the GPU never fell idle, and nothing can be measured.
  bool began() const { return start_ != 0; }
  // One of the program's launches ran within the pause, and so is missing from the trace.
  void include(const LaunchCall& launch, std::uint64_t duration_ns);

 private:
  std::uint64_t start_ = 0;
  std::uint32_t correlation_ = 0;
  std::uint32_t stream_ = 0;
  std::uint64_t shape_ = 0;
  std::uint64_t kernel_ns_ = 0;
};

// Within a pause: construct this, let the driver launch the kernel, then call finish.
class Measurement {
 public:
  // Arms the counters. Before a replay it also samples the kernel on the side, if lines are wanted.
  Measurement(const LaunchCall& launch, Method method);

  // False if the counters could not be had, and the launch will be an ordinary one.
  bool armed() const { return armed_; }
  // Records the counters, and returns the kernel's duration, or 0.
  std::uint64_t finish(bool launched);

 private:
  const LaunchCall& launch_;
  bool armed_ = false;
};

// False once counters and samples have both been refused for good.
bool can_measure();

// Taking the counters costs more than measuring a kernel, and kernels fall due in bursts, so they are kept
// from one to the next. The questions may be asked at any time, by any thread.
namespace held_counters {
bool exist();
bool belong_to(CUcontext context);
bool unused_for(double seconds);
// The rest need the program's threads kept out.
bool awaited();
void release();
}  // namespace held_counters

}  // namespace kw::agent
