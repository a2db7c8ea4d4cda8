#include "performance/verdict/workload.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/demangle.h"
#include "base/statistics.h"
#include "model/run.h"

namespace kw::verdict {
namespace {

// Welford's running mean and variance, so that no launch's time needs to be kept.
class RunningMoments {
 public:
  void add(double value, std::uint64_t times = 1) {
    count_ += times;
    sum_ += value * static_cast<double>(times);
    const double step = value - mean_;
    mean_ = sum_ / static_cast<double>(count_);
    squares_ += step * (value - mean_) * static_cast<double>(times);
    ++samples_;
  }

  // A mean that stands for several launches says nothing of their spread, so it counts once.
  [[nodiscard]] Moments moments() const {
    const double variance = samples_ > 1 ? squares_ / static_cast<double>(count_ - 1) : 0;
    return {samples_, mean_, std::sqrt(std::max(0.0, variance))};
  }
  [[nodiscard]] double total_over(std::uint64_t launches) const {
    return sum_ + mean_ * static_cast<double>(launches - std::min(launches, count_));
  }

 private:
  std::uint64_t count_ = 0;
  std::uint64_t samples_ = 0;
  double sum_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

struct Tally {
  RunningMoments traced;
  RunningMoments counted;
  std::uint64_t counted_launches = 0;
  std::map<std::string_view, double> weights;  // of each metric's mean so far
  std::map<std::tuple<std::string_view, std::uint32_t, std::string_view>, std::uint64_t> stalls;
};

void add_counters(KernelProfile& kernel, Tally& tally, const KernelCounters& counters) {
  tally.counted_launches += counters.launches;
  for (const auto& [name, metric] : counters.metrics) {
    if (!std::isfinite(metric.value)) continue;
    if (name == "gpu__time_duration.sum") tally.counted.add(metric.value, counters.launches);
    Metric& mean = kernel.metrics.try_emplace(name, metric).first->second;
    const double weight = tally.weights[name] += counters.launches;
    mean.value += (metric.value - mean.value) * counters.launches / weight;
  }
  for (const StallSamples& stall : counters.stalls) {
    tally.stalls[{stall.file, stall.line, stall.reason}] += stall.samples;
  }
  if (!counters.blocks_on_sm.empty()) kernel.blocks_on_sm = counters.blocks_on_sm;
}

// Each page goes to the launch that was running on its device when it began to move.
void add_migrations(const Run& run, const std::vector<std::size_t>& index_by_shape,
                    std::vector<KernelProfile>& kernels) {
  const auto place = [](const DeviceSpan& span) {
    return std::tuple(span.device, span.process, span.start_ns);
  };
  const auto is_page = [](const MemoryCopy& copy) {
    return copy.kind == CopyKind::unified && copy.span.placed();
  };
  if (std::ranges::none_of(run.copies, is_page)) return;
  std::vector<const KernelLaunch*> launches;
  for (const KernelLaunch& launch : run.launches) {
    if (launch.span.placed()) launches.push_back(&launch);
  }
  const auto place_of_launch = [&](const KernelLaunch* launch) { return place(launch->span); };
  std::ranges::sort(launches, {}, place_of_launch);

  std::map<const KernelLaunch*, std::pair<std::int64_t, std::int64_t>> windows;
  for (const MemoryCopy& copy : run.copies) {
    const auto after = std::ranges::upper_bound(launches, place(copy.span), {}, place_of_launch);
    if (!is_page(copy) || after == launches.begin()) continue;
    const KernelLaunch* launch = *std::prev(after);
    const std::int64_t end_ns = std::min(copy.span.end_ns(), launch->span.end_ns());
    if (launch->span.device != copy.span.device || launch->span.process != copy.span.process ||
        end_ns <= copy.span.start_ns)
      continue;
    KernelProfile& kernel = kernels[index_by_shape.at(launch->shape)];
    const auto count = static_cast<double>(kernel.launches);
    kernel.migration.copying_ns += static_cast<double>(end_ns - copy.span.start_ns) / count;
    kernel.migration.bytes += static_cast<double>(copy.bytes.value_or(0)) / count;
    auto& window = windows.try_emplace(launch, copy.span.start_ns, end_ns).first->second;
    window = {std::min(window.first, copy.span.start_ns), std::max(window.second, end_ns)};
  }
  for (const auto& [launch, window] : windows) {
    KernelProfile& kernel = kernels[index_by_shape.at(launch->shape)];
    kernel.migration.stalled_ns +=
        static_cast<double>(window.second - window.first) / static_cast<double>(kernel.launches);
  }
}

void finish(KernelProfile& kernel, const Tally& tally) {
  // A traced launch ran undisturbed, so its time is preferred to that of a replay.
  const RunningMoments& times = tally.traced.moments().count > 0 ? tally.traced : tally.counted;
  kernel.launches = std::max(kernel.launches, tally.counted_launches);
  kernel.duration_ns = times.moments();
  kernel.total_ns = times.total_over(kernel.launches);
  // A summary has only the totals, and not when the first and last pages moved.
  const auto copying = kernel.metrics.find("migration__time");
  const auto bytes = kernel.metrics.find("migration__bytes");
  if (copying != kernel.metrics.end() && bytes != kernel.metrics.end())
    kernel.migration = {copying->second.value, kernel.duration_ns.mean, bytes->second.value};
  for (const auto& [place, samples] : tally.stalls) {
    const auto& [file, line, reason] = place;
    kernel.stalls.push_back({std::string(file), line, std::string(reason), samples});
  }
  std::ranges::stable_sort(kernel.stalls, std::greater(), &StallSamples::samples);
}

}  // namespace

std::vector<KernelProfile> profile_kernels(const Run& run) {
  using Identity = std::tuple<NameId, Extent3, Extent3, std::uint64_t, std::string_view, std::string_view,
                              std::string_view>;
  std::map<Identity, std::size_t> index_by_identity;
  std::map<NameId, std::string> demangled;
  std::vector<KernelProfile> kernels;
  std::vector<std::size_t> index_by_shape;
  for (const KernelShape& shape : run.shapes) {
    const RunDevice& device = run.devices.at(shape.device);
    const std::uint64_t shared =
        std::uint64_t{shape.static_shared_bytes.value_or(0)} + shape.dynamic_shared_bytes.value_or(0);
    const auto [entry, is_new] = index_by_identity.try_emplace(
        {shape.name, shape.grid, shape.block, shared, device.name, device.arch, device.source},
        kernels.size());
    if (is_new) {
      KernelProfile& kernel = kernels.emplace_back();
      kernel.symbol = run.names[shape.name];
      std::string& name = demangled[shape.name];
      if (name.empty()) name = demangle(kernel.symbol);
      kernel.name = name;
      kernel.shape = shape;
      kernel.device = device;
    }
    kernels[entry->second].shapes.push_back(static_cast<ShapeId>(index_by_shape.size()));
    index_by_shape.push_back(entry->second);
  }

  std::vector<Tally> tallies(kernels.size());
  for (const KernelLaunch& launch : run.launches) {
    const std::size_t index = index_by_shape.at(launch.shape);
    ++kernels[index].launches;
    if (launch.span.duration_ns >= 0) tallies[index].traced.add(static_cast<double>(launch.span.duration_ns));
  }
  add_migrations(run, index_by_shape, kernels);
  for (const KernelCounters& counters : run.counters) {
    const std::size_t index = index_by_shape.at(counters.shape);
    add_counters(kernels[index], tallies[index], counters);
  }
  for (std::size_t i = 0; i < kernels.size(); ++i) finish(kernels[i], tallies[i]);

  std::erase_if(kernels, [](const KernelProfile& kernel) { return kernel.launches == 0; });
  std::ranges::stable_sort(kernels, std::greater(), &KernelProfile::total_ns);
  return kernels;
}

}  // namespace kw::verdict
