// What the steady steps of a run wait for.
//
// Each moment of the busiest device is charged to one thing. While it idles, that is whatever kept the host
// from issuing the next work. While it runs, it is the work that runs alone, and only if the host waits for
// it or stays ahead of it: a kernel that ends sooner behind a late host just leaves a longer gap.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/run.h"
#include "performance/timeline/origins.h"
#include "performance/timeline/timeline.h"

namespace kw::timeline {

// All times are sums over the steps.
struct CriticalPath {
  std::uint16_t device = 0;
  std::uint64_t steps = 0;  // 0 if there are none, and this is the run from its first kernel to its last
  std::int64_t start_ns = 0;
  double length_ns = 0;
  double busy_ns = 0;
  double left_out_ns = 0;  // start-up, tuning, steps that the profiler disturbed, and the end
  std::uint64_t launches = 0;

  // Idle time, by what the host was doing.
  SiteTimes loading_data;
  SiteTimes host_work;
  SiteTimes allocating;
  SiteTimes launching;
  SiteTimes after_sync;
  SiteTimes staging;  // of pageable memory

  SiteTimes syncs;                  // the host's time in them
  std::uint64_t refills = 0;        // gaps that follow one
  std::uint64_t sync_count = 0;     // in the steps
  std::uint64_t syncs_at_site = 0;  // in the whole run, at the line that costs most

  // Work that nothing else runs beside.
  SiteTimes pageable_copies;
  SiteTimes pinned_copies;
  SiteTimes page_faults;
  SiteTimes communication;
  std::vector<SiteTimes> kernels;  // by shape
  SiteTimes fusable;               // of each row of elementwise kernels, all but the time of its longest

  SiteTimes copies_with_slack;  // that end while the host is late anyway
  SiteTimes copied_bytes;       // by all copies between host and device

  [[nodiscard]] double late_host_ns() const {
    return loading_data.total() + host_work.total() + allocating.total() + launching.total() +
           after_sync.total();
  }
};

// Nothing for a profile without start times.
std::optional<CriticalPath> follow_critical_path(const Run& run, const Timeline& timeline);

// For each shape, over the whole run and all devices.
struct KernelContext {
  SiteTimes sites;
  double hidden_ns = 0;  // beside another kernel
  bool in_triton = false;
};
std::vector<KernelContext> kernel_contexts(const Run& run);

}  // namespace kw::timeline
