#include "performance/timeline/host_calls.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/run.h"
#include "performance/timeline/timeline.h"
#include "performance/timeline/work.h"

namespace kw::timeline {
namespace {

// A launch takes microseconds. One this long, while the device idles, is loading its module.
constexpr std::int64_t kSlowLaunchNs = 200'000;

// Where a kernel was issued, with running totals for the kernels that its thread issued before it.
struct Issue {
  std::tuple<std::uint16_t, std::uint32_t, std::int64_t> place;  // process, thread, time
  std::int64_t kernel_ns = 0;
};

using Thread = std::pair<std::uint16_t, std::uint32_t>;  // in its process

bool is_backward(std::string_view name) {
  return contains(to_lower(name), "backward") || contains(name, "bwd");
}

// Autograd launches from a thread of its own, while the thread that called backward() waits in its range.
// So a thread that names no ranges, or only autograd's, works for the main thread.
std::set<Thread> find_helpers(const Run& run, const std::vector<Issue>& issues) {
  std::set<Thread> helpers;
  for (const Issue& issue : issues) {
    const auto [process, thread, time] = issue.place;
    if (process < run.processes.size() && thread != run.processes[process].pid)
      helpers.emplace(process, thread);
  }
  std::set<Thread> of_autograd;
  for (const HostSpan& range : run.ranges) {
    const std::string& name = run.names[range.name];
    if (contains(name, "autograd::") || contains(name, "Backward0"))
      of_autograd.emplace(range.process, range.thread);
  }
  for (const HostSpan& range : run.ranges) {
    if (!of_autograd.contains({range.process, range.thread})) helpers.erase({range.process, range.thread});
  }
  return helpers;
}

}  // namespace

CallKind kind_of_call(std::string_view name) {
  const auto has_any = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return contains(name, word); });
  };
  if (has_any({"Synchronize"})) return CallKind::sync;
  if (has_any({"EventElapsedTime"})) return CallKind::timing;
  if (has_any({"Launch", "Memset"})) return CallKind::launch;
  if (has_any({"Memcpy"})) return has_any({"Async", "DtoD"}) ? CallKind::copy : CallKind::blocking_copy;
  if (has_any({"Malloc", "Alloc", "Free", "HostRegister", "MemCreate", "MemMap"}))
    return CallKind::allocation;
  if (has_any({"ModuleLoad", "LibraryLoad", "GraphInstantiate", "cuLink"})) return CallKind::loading;
  return CallKind::other;
}

void Coverage::seal() {
  std::ranges::sort(intervals_);
  std::size_t kept = 0;
  for (const auto& interval : intervals_) {
    if (kept == 0 || interval.first > intervals_[kept - 1].second) intervals_[kept++] = interval;
    intervals_[kept - 1].second = std::max(intervals_[kept - 1].second, interval.second);
  }
  intervals_.resize(kept);
  length_before_.reserve(kept);
  std::int64_t length = 0;
  for (const auto& [start, end] : intervals_)
    length_before_.push_back(std::exchange(length, length + (end - start)));
}

std::int64_t Coverage::before(std::int64_t time) const {
  const auto next =
      std::ranges::upper_bound(intervals_, time, {}, [](const auto& interval) { return interval.first; });
  if (next == intervals_.begin()) return 0;
  const auto last = static_cast<std::size_t>(next - intervals_.begin()) - 1;
  return length_before_[last] + (std::min(time, intervals_[last].second) - intervals_[last].first);
}

const HostSpan* ProcessCalls::issuer(std::uint32_t correlation) const {
  const auto found = std::ranges::lower_bound(correlations, correlation);
  if (correlation == 0 || found == correlations.end() || *found != correlation) return nullptr;
  return by_correlation[static_cast<std::size_t>(found - correlations.begin())];
}

const HostSpan* ProcessCalls::wait_ending_within(std::int64_t from, std::int64_t to) const {
  const auto after = std::ranges::upper_bound(waits, to, {}, &HostSpan::end_ns);
  return after != waits.begin() && (*(after - 1))->end_ns() >= from ? *(after - 1) : nullptr;
}

HostCalls::HostCalls(const Run& run) : processes(std::max<std::size_t>(1, run.processes.size())) {
  for (NameId name = 0; name < run.names.size(); ++name)
    kind_by_name.push_back(kind_of_call(run.names[name]));
  for (const HostSpan& call : run.api_calls) {
    ProcessCalls& process = processes.at(call.process);
    const CallKind kind = kind_by_name.at(call.name);
    if (kind == CallKind::launch || kind == CallKind::copy || kind == CallKind::blocking_copy)
      process.by_correlation.push_back(&call);
    if (kind == CallKind::sync || kind == CallKind::blocking_copy) process.waits.push_back(&call);
    if (kind == CallKind::allocation) process.allocation.add(call);
    if (kind == CallKind::loading || (kind == CallKind::launch && call.duration_ns > kSlowLaunchNs))
      process.loading.add(call);
  }
  for (const HostSpan& pause : run.overhead) processes.at(pause.process).profiler.add(pause);
  for (ProcessCalls& process : processes) {
    put_in_order(process.by_correlation, &HostSpan::correlation);
    process.correlations.reserve(process.by_correlation.size());
    for (const HostSpan* call : process.by_correlation) process.correlations.push_back(call->correlation);
    std::ranges::sort(process.waits, {}, &HostSpan::end_ns);
    process.allocation.seal();
    process.loading.seal();
    process.profiler.seal();
  }
}

// A sync earns its cost when the host then reads a result or a time. Work that is merely issued after it
// would have been kept in order by the stream anyway.
Syncs count_syncs(const Run& run, const HostCalls& calls) {
  std::vector<std::pair<std::uint16_t, std::uint32_t>> reads;
  for (const MemoryCopy& copy : run.copies) {
    if (copy.kind == CopyKind::device_to_host || copy.kind == CopyKind::unified)
      reads.emplace_back(copy.span.process, copy.span.correlation);
  }
  std::ranges::sort(reads);

  std::vector<const HostSpan*> in_order;
  for (const HostSpan& call : run.api_calls) {
    const CallKind kind = calls.kind_by_name[call.name];
    if (kind != CallKind::other && kind != CallKind::allocation && kind != CallKind::loading)
      in_order.push_back(&call);
  }
  std::ranges::stable_sort(in_order, {},
                           [](const HostSpan* call) { return std::pair(call->process, call->start_ns); });

  struct Since {
    bool issued = true;  // work may have been issued before the recording began
    bool read = false;
    bool unread_sync = false;
    std::int64_t end_of_last_sync = kUnknownTime;
  };
  std::vector<Since> processes(calls.processes.size());
  Syncs syncs;
  for (const HostSpan* call : in_order) {
    Since& since = processes[call->process];
    if (calls.kind_by_name[call->name] == CallKind::timing) {
      since.unread_sync = false;
    } else if (calls.kind_by_name[call->name] != CallKind::sync) {
      const bool is_read = std::ranges::binary_search(reads, std::pair(call->process, call->correlation));
      if (std::exchange(since.unread_sync, false) && !is_read) {
        ++syncs.with_nothing_read;
        syncs.needless_at.push_back(call->start_ns);
      }
      since.issued = true;
      since.read |= is_read;
    } else if (call->start_ns >= since.end_of_last_sync) {  // else the driver call inside a runtime call
      ++syncs.count;
      syncs.waited_ns += call->duration_ns;
      if (!since.issued) {
        ++syncs.with_nothing_queued;
        syncs.needless_at.push_back(call->start_ns);
      }
      since = {.issued = false,
               .unread_sync = since.unread_sync || (since.issued && !since.read),
               .end_of_last_sync = call->end_ns()};
    }
  }
  return syncs;
}

std::vector<RangeTotal> total_ranges(const Run& run, const HostCalls& calls) {
  if (run.ranges.empty()) return {};
  std::vector<Issue> issues;
  const auto add_issue = [&](const DeviceSpan& span) {
    if (const HostSpan* call = calls.processes.at(span.process).issuer(span.correlation)) {
      issues.push_back(
          {{call->process, call->thread, call->start_ns}, std::max<std::int64_t>(0, span.duration_ns)});
    }
  };
  for (const KernelLaunch& launch : run.launches) add_issue(launch.span);
  for (const DeviceSpan& graph : run.graphs) add_issue(graph);
  std::ranges::sort(issues, {}, &Issue::place);
  std::vector<std::int64_t> kernel_ns_before{0};
  for (const Issue& issue : issues) kernel_ns_before.push_back(kernel_ns_before.back() + issue.kernel_ns);

  const std::set<Thread> helpers = find_helpers(run, issues);
  std::map<NameId, RangeTotal> by_name;
  for (const HostSpan& range : run.ranges) {
    RangeTotal& total = by_name[range.name];
    ++total.count;
    total.host_ns += range.duration_ns;
    const auto add_launches_of = [&](std::uint32_t thread) {
      const auto issued_before = [&](std::int64_t time) {
        const auto found =
            std::ranges::lower_bound(issues, std::tuple(range.process, thread, time), {}, &Issue::place);
        return static_cast<std::size_t>(found - issues.begin());
      };
      const std::size_t first = issued_before(range.start_ns);
      const std::size_t last = std::max(first, issued_before(range.end_ns() + 1));
      total.launches += last - first;
      total.kernel_ns += kernel_ns_before[last] - kernel_ns_before[first];
    };
    add_launches_of(range.thread);
    if (helpers.empty() || helpers.contains({range.process, range.thread})) continue;
    if (range.thread != run.processes.at(range.process).pid && !is_backward(run.names[range.name])) continue;
    for (const auto& [process, thread] : helpers) {
      if (process == range.process) add_launches_of(thread);
    }
  }

  std::vector<RangeTotal> totals;
  for (auto& [name, total] : by_name) {
    total.name = run.names[name];
    totals.push_back(std::move(total));
  }
  std::ranges::stable_sort(totals, std::greater(),
                           [](const RangeTotal& total) { return std::pair(total.kernel_ns, total.host_ns); });
  return totals;
}

}  // namespace kw::timeline
