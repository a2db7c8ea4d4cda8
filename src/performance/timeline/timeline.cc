#include "performance/timeline/timeline.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/statistics.h"
#include "model/run.h"
#include "performance/timeline/host_calls.h"
#include "performance/timeline/work.h"
#include "performance/verdict/workload.h"

namespace kw::timeline {
namespace {

std::vector<CopyTotal> total_copies(const Run& run) {
  std::map<std::pair<CopyKind, bool>, CopyTotal> by_kind;
  for (const MemoryCopy& copy : run.copies) {
    CopyTotal& total =
        by_kind.try_emplace({copy.kind, copy.pageable}, CopyTotal{copy.kind, copy.pageable, 0, 0})
            .first->second;
    ++total.count;
    total.duration_ns += std::max<std::int64_t>(0, copy.span.duration_ns);
    total.bytes = total.bytes && copy.bytes ? std::optional(*total.bytes + *copy.bytes) : std::nullopt;
  }
  std::vector<CopyTotal> totals;
  for (const auto& [kind, total] : by_kind) totals.push_back(total);
  std::ranges::stable_sort(totals, std::greater(), &CopyTotal::duration_ns);
  return totals;
}

std::vector<RankTime> total_ranks(const Run& run) {
  if (run.processes.size() < 2) return {};
  std::vector<bool> communicates;
  for (const KernelShape& shape : run.shapes)
    communicates.push_back(verdict::is_communication(run.names[shape.name]));

  std::vector<RankTime> ranks(run.processes.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i].process = static_cast<std::uint16_t>(i);
  for (const KernelLaunch& launch : run.launches) {
    RankTime& rank = ranks.at(launch.span.process);
    (communicates[launch.shape] ? rank.communication_ns : rank.compute_ns) +=
        std::max<std::int64_t>(0, launch.span.duration_ns);
  }
  for (const DeviceSpan& graph : run.graphs) ranks.at(graph.process).compute_ns += graph.duration_ns;
  std::erase_if(ranks, [](const RankTime& rank) { return rank.compute_ns + rank.communication_ns == 0; });
  std::ranges::stable_sort(ranks, {}, [&](const RankTime& rank) { return run.processes[rank.process].rank; });
  if (ranks.size() < 2) ranks.clear();
  return ranks;
}

// A collective ends on all ranks at once, so the rank that arrives last spends the least time in
// it, whatever made it late. Without collectives, the slow rank is the one with the most kernel time.
std::optional<SlowRank> find_slow_rank(const std::vector<RankTime>& ranks) {
  constexpr double kNoticeable = 0.05;
  if (ranks.empty()) return std::nullopt;
  const bool all_communicate =
      std::ranges::all_of(ranks, [](const RankTime& rank) { return rank.communication_ns > 0; });
  for (const bool by_waiting : {true, false}) {
    if (by_waiting && !all_communicate) continue;
    const auto lateness = [&](const RankTime& rank) {
      return by_waiting ? -rank.communication_ns : rank.compute_ns;
    };
    const RankTime& slowest = *std::ranges::max_element(ranks, {}, lateness);
    std::vector<double> others;
    for (const RankTime& rank : ranks) {
      if (&rank != &slowest) others.push_back(static_cast<double>(lateness(rank)));
    }
    const double behind = static_cast<double>(lateness(slowest)) - median(others);
    if (behind > kNoticeable * static_cast<double>(slowest.compute_ns + slowest.communication_ns)) {
      return SlowRank{slowest.process, static_cast<std::int64_t>(behind), by_waiting};
    }
  }
  return std::nullopt;
}

}  // namespace

std::string_view to_string(GapCause cause) {
  static constexpr std::array<std::string_view, kGapCauseCount> kNames{
      "launch", "sync", "pageable_copy", "allocation", "loading", "host", "queued", "unknown"};
  return kNames.at(static_cast<std::size_t>(cause));
}

std::int64_t DeviceTime::idle_ns() const {
  return std::accumulate(idle_by_cause.begin(), idle_by_cause.end(), std::int64_t{0});
}

void trim_dependent_launches(Run& run) {
  std::map<std::tuple<std::uint16_t, std::uint16_t, std::uint32_t>, std::vector<DeviceSpan*>> streams;
  for (KernelLaunch& launch : run.launches) {
    DeviceSpan& span = launch.span;
    if (span.placed() && run.devices.at(span.device).vendor == Vendor::nvidia)
      streams[{span.process, span.device, span.stream}].push_back(&span);
  }
  // Around the profiler's pauses, launches are placed too roughly to tell.
  std::vector<std::int64_t> pauses;
  for (const HostSpan& pause : run.overhead) pauses.push_back(pause.start_ns);
  std::ranges::sort(pauses);
  const auto meets_a_pause = [&](const DeviceSpan& span) {
    const auto next = std::ranges::lower_bound(pauses, span.start_ns);
    return next != pauses.end() && *next <= span.end_ns();
  };
  for (auto& [stream, spans] : streams) {
    put_in_order(spans, &DeviceSpan::start_ns);
    std::int64_t previous_end = INT64_MIN;
    for (DeviceSpan* span : spans) {
      const std::int64_t end = span->end_ns();
      if (span->start_ns < previous_end && previous_end < end && !meets_a_pause(*span)) {
        span->start_ns = previous_end;
        span->duration_ns = end - previous_end;
      }
      previous_end = std::max(previous_end, end);
    }
  }
}

Timeline analyse(const Run& run) {
  const HostCalls calls(run);
  Timeline timeline;
  account_for_devices(run, calls, timeline);
  timeline.copies = total_copies(run);
  timeline.syncs = count_syncs(run, calls);
  timeline.ranges = total_ranges(run, calls);
  timeline.ranks = total_ranks(run);
  timeline.slow_rank = find_slow_rank(timeline.ranks);
  return timeline;
}

}  // namespace kw::timeline
