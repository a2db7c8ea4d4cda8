// The host's side of a timeline, indexed for the questions that the device's side raises.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "model/run.h"
#include "performance/timeline/timeline.h"

namespace kw::timeline {

enum class CallKind : std::uint8_t { other, launch, copy, blocking_copy, sync, timing, allocation, loading };

// For CUDA's runtime and driver, and HIP: "cudaMemcpyAsync_v3020", "cuLaunchKernel", "hipFree".
CallKind kind_of_call(std::string_view name);

// A set of intervals that says how much of any other interval it covers.
class Coverage {
 public:
  void add(const HostSpan& span) { intervals_.emplace_back(span.start_ns, span.end_ns()); }
  void add(std::int64_t from, std::int64_t to) { intervals_.emplace_back(from, to); }
  void seal();  // after the last add()
  [[nodiscard]] std::int64_t within(std::int64_t from, std::int64_t to) const {
    return before(to) - before(from);
  }

 private:
  [[nodiscard]] std::int64_t before(std::int64_t time) const;

  std::vector<std::pair<std::int64_t, std::int64_t>> intervals_;
  std::vector<std::int64_t> length_before_;
};

// One process's API calls.
struct ProcessCalls {
  std::vector<const HostSpan*> by_correlation;
  std::vector<std::uint32_t> correlations;  // of those calls, side by side, which makes a search quick
  std::vector<const HostSpan*> waits;       // by their ends
  Coverage allocation;
  Coverage loading;
  Coverage profiler;

  // The call that issued this work, if it was recorded.
  [[nodiscard]] const HostSpan* issuer(std::uint32_t correlation) const;
  // The last wait that ended in this interval, if any did.
  [[nodiscard]] const HostSpan* wait_ending_within(std::int64_t from, std::int64_t to) const;
};

struct HostCalls {
  explicit HostCalls(const Run& run);

  std::vector<CallKind> kind_by_name;
  std::vector<ProcessCalls> processes;
};

// The parts of analyse(), a file for each.
void account_for_devices(const Run& run, const HostCalls& calls, Timeline& timeline);
Syncs count_syncs(const Run& run, const HostCalls& calls);
std::vector<RangeTotal> total_ranges(const Run& run, const HostCalls& calls);

}  // namespace kw::timeline
