// Walks each device's work in order of time. Every gap is charged to what the host was doing that
// kept the next piece of work from being there already.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "model/run.h"
#include "performance/timeline/host_calls.h"
#include "performance/timeline/timeline.h"
#include "performance/timeline/work.h"

namespace kw::timeline {
namespace {

// Issuing one operation takes less than this, even from Python. A longer gap is other work.
constexpr std::int64_t kLongestIssueNs = 100'000;
constexpr std::uint64_t kFewestLaunchesInAStretch = 16;

class Accountant {
 public:
  Accountant(const HostCalls& calls, std::vector<LaunchGaps>& gaps_by_shape, const DeviceSpan& first)
      : calls_(calls), gaps_by_shape_(gaps_by_shape), busy_until_(first.start_ns) {
    time_.device = first.device;
    time_.first_ns = first.start_ns;
  }

  void add(const Work& work) {
    const DeviceSpan& span = *work.span;
    const std::int64_t gap = std::max<std::int64_t>(0, span.start_ns - busy_until_);
    const bool is_launch_cost = gap == 0 || charge_gap(work);
    if (is_launch_cost && work.launch != nullptr) {
      ++gaps_by_shape_[work.launch->shape].launches;
      gaps_by_shape_[work.launch->shape].total_ns += gap;
    }

    const std::int64_t added =
        std::max<std::int64_t>(0, span.end_ns() - std::max(busy_until_, span.start_ns));
    time_.busy_ns += added;
    busy_until_ = std::max(busy_until_, span.end_ns());

    if (!is_launch_cost || span.duration_ns > kLongestIssueNs) return close_stretch();
    if (stretch_.launches++ == 0) stretch_.start_ns = span.start_ns - gap - time_.first_ns;
    stretch_.length_ns += gap + added;
    stretch_.idle_ns += gap;
  }

  DeviceTime finish() && {
    close_stretch();
    std::ranges::stable_sort(time_.launch_bound, std::greater(), &Stretch::idle_ns);
    return std::move(time_);
  }

 private:
  // Returns whether the gap is only the ordinary cost of launching.
  bool charge_gap(const Work& work) {
    const ProcessCalls& host = calls_.processes.at(work.span->process);
    const std::int64_t from = busy_until_;
    const std::int64_t to = work.span->start_ns;
    const std::int64_t pause = host.profiler.within(from, to);
    time_.profiler_ns += pause;
    std::int64_t left = to - from - pause;
    const auto charge = [&](GapCause cause, std::int64_t amount) {
      amount = std::clamp<std::int64_t>(amount, 0, left);
      time_.idle_by_cause.at(static_cast<std::size_t>(cause)) += amount;
      left -= amount;
    };

    const HostSpan* issuer = host.issuer(work.span->correlation);
    if (issuer == nullptr || issuer->end_ns() <= from) {
      charge(issuer == nullptr ? GapCause::unknown : GapCause::queued, left);
      return pause == 0 && to - from <= kLongestIssueNs;
    }
    charge(GapCause::allocation, host.allocation.within(from, to));
    charge(GapCause::loading, host.loading.within(from, to) - pause);  // a replay lies inside its launch call
    if (work.copy != nullptr && work.copy->pageable)
      charge(GapCause::pageable_copy, to - std::max(from, issuer->start_ns));
    const bool follows_wait = host.wait_ending_within(from, std::max(from, issuer->start_ns)) != nullptr;
    const bool is_launch_cost = !follows_wait && left == to - from && left <= kLongestIssueNs;
    if (follows_wait) charge(GapCause::sync, kLongestIssueNs);
    charge(left <= kLongestIssueNs && !follows_wait ? GapCause::launch : GapCause::host, left);
    return is_launch_cost;
  }

  void close_stretch() {
    if (stretch_.launches >= kFewestLaunchesInAStretch && stretch_.idle_ns > stretch_.length_ns / 2) {
      time_.launch_bound.push_back(stretch_);
    }
    stretch_ = {};
  }

  const HostCalls& calls_;
  std::vector<LaunchGaps>& gaps_by_shape_;
  DeviceTime time_;
  std::int64_t busy_until_;
  Stretch stretch_;
};

}  // namespace

void account_for_devices(const Run& run, const HostCalls& calls, Timeline& timeline) {
  timeline.gaps_by_shape.resize(run.shapes.size());
  for (std::size_t device = 0; device < run.devices.size(); ++device) {
    const WorkList works(run, static_cast<std::uint16_t>(device), [](const Work&) { return true; });
    if (works.size() == 0) continue;
    Accountant accountant(calls, timeline.gaps_by_shape, *works[0].span);
    for (std::size_t i = 0; i < works.size(); ++i) accountant.add(works[i]);
    timeline.devices.push_back(std::move(accountant).finish());
  }
}

}  // namespace kw::timeline
