// What holds a kernel back, decided by asking what each cure would gain.
//
// The counters say how much of the kernel's time each unit of the device needs: its Load. A cure
// (cures.h) removes some of that work or adds warps to hide latency, and the kernel then speeds up
// until the next unit is full. The cause whose cure saves the most time is the verdict. If none
// saves much and some unit is nearly full, the kernel is at that unit's roof.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/statistics.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/workload.h"

namespace kw::verdict {

enum class Cause : std::uint8_t {
  small_grid,
  tail_wave,
  small_blocks,
  low_occupancy,
  imbalance,
  uncoalesced,
  redundant_loads,
  low_reuse,
  bank_conflicts,
  local_memory,
  atomics,
  divergence,
  barrier,
  latency,
  fp64,
  special_function,
  indexing,
  debug_build,
  page_faults,
  launch_bound,
  at_memory_roof,
  at_compute_roof,
  insufficient_data,
};

// "small-grid", "at-memory-roof", ...
std::string_view to_string(Cause cause);

// What a verdict rests on.
enum class Basis : std::uint8_t { counters, launch_shape, timing };

std::string_view to_string(Basis basis);

struct Diagnosis {
  Cause cause = Cause::insufficient_data;
  std::optional<Interval> speedup;
  Maybe saved_ns;  // of one launch, by the model's best estimate
};

struct Verdict {
  Diagnosis principal;
  // Each is reckoned on the time that those before it leave, so the savings cannot exceed the whole.
  std::vector<Diagnosis> lesser;
  Basis basis = Basis::counters;

  Maybe least_ns;  // what the work needs at the device's peak rates, once all known waste is gone
  std::optional<Unit> least_by;
  bool explains_little = false;        // even with the principal cause cured, every unit would be mostly idle
  std::optional<Cause> cured_with_it;  // by the same rewrite, so the range covers both
  std::vector<Cause> not_ruled_out;    // the profile lacks the counters that would show these
};

// What it costs to get the kernel started.
struct LaunchCost {
  Maybe floor_ns;  // measured by `kernwright latency`
  Maybe gap_ns;    // the mean idle time before a launch that the host issued too late
};

// What an empty kernel costs where nobody measured it: an H100 sustains a launch every 3.8 us.
inline constexpr double kUsualLaunchFloorNs = 3800;

Verdict judge(const KernelProfile& kernel, const Facts& facts, const LaunchCost& launch = {});

}  // namespace kw::verdict
