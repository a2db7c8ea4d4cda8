#include "performance/load.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

namespace kw::load {
namespace {

auto place_of(const LoadSample& sample) { return std::pair(sample.device, sample.start_ns); }

double per_second(double bytes, std::int64_t nanoseconds) {
  return bytes * 1e9 / static_cast<double>(nanoseconds);
}

struct PhaseSums {
  KernelPhases sums;
  std::array<double, kPhases> weights{};

  // A sample that reaches past the launch also holds its neighbours' work, so it is left out.
  void add(const DeviceSpan& launch, std::span<const LoadSample> from_its_start) {
    const auto phase_at = [&](std::int64_t time) {
      return static_cast<double>(time - launch.start_ns) / static_cast<double>(launch.duration_ns) * kPhases;
    };
    bool was_sampled = false;
    for (const LoadSample& sample : from_its_start) {
      if (sample.device != launch.device || sample.end_ns() > launch.end_ns()) break;
      was_sampled = true;
      const double from = phase_at(sample.start_ns);
      const double to = phase_at(sample.end_ns());
      for (std::size_t phase = 0; phase < kPhases; ++phase) {
        const auto start = static_cast<double>(phase);
        if (const double weight = std::min(to, start + 1) - std::max(from, start); weight > 0)
          add(phase, sample, weight);
      }
    }
    sums.launches += was_sampled ? 1 : 0;
  }

  void add(std::size_t phase, const LoadSample& sample, double weight) {
    weights.at(phase) += weight;
    for (std::size_t i = 0; i < kGauges; ++i) {
      const auto gauge = static_cast<Gauge>(i);
      sums.means.at(phase).at(i) +=
          weight * (counts_bytes(gauge) ? per_second(sample[gauge], sample.duration_ns) : sample[gauge]);
    }
  }

  std::optional<KernelPhases> means() {
    for (std::size_t phase = 0; phase < kPhases; ++phase) {
      for (double& sum : sums.means.at(phase)) sum = weights.at(phase) > 0 ? sum / weights.at(phase) : NAN;
    }
    return sums.launches > 0 ? std::optional(sums) : std::nullopt;
  }
};

}  // namespace

std::optional<double> KernelPhases::at(std::size_t phase, Gauge gauge) const {
  const double mean = means.at(phase).at(static_cast<std::size_t>(gauge));
  return std::isnan(mean) ? std::nullopt : std::optional(mean);
}

double KernelPhases::tail() const {
  double most = 0;
  for (std::size_t phase = 0; phase < kPhases; ++phase)
    most = std::max(most, at(phase, Gauge::sms).value_or(0));
  std::size_t start = kPhases;
  for (std::size_t end = kPhases; end > 0 && at(end - 1, Gauge::sms).value_or(0) < most / 2; --end) {
    if (at(end - 1, Gauge::sms)) start = end - 1;
  }
  return static_cast<double>(kPhases - start) / kPhases;
}

LoadTrace::LoadTrace(std::vector<LoadSample> samples) : samples_(std::move(samples)) {
  std::ranges::stable_sort(samples_, {}, place_of);
  if (!empty()) interval_ns_ = samples_[samples_.size() / 2].duration_ns;
}

std::vector<std::optional<KernelPhases>> LoadTrace::phases(
    const Run& run, const std::vector<std::vector<ShapeId>>& kernels) const {
  constexpr std::uint64_t kEnoughLaunches = 1000;
  std::map<ShapeId, std::size_t> kernel_of;
  for (std::size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    for (const ShapeId shape : kernels[kernel]) kernel_of[shape] = kernel;
  }
  std::map<std::size_t, PhaseSums> sums;
  for (const KernelLaunch& launch : run.launches) {
    const DeviceSpan& span = launch.span;
    if (!span.placed() || span.duration_ns < kFewestSamples * interval_ns_ ||
        !kernel_of.contains(launch.shape))
      continue;
    PhaseSums& of_kernel = sums[kernel_of[launch.shape]];
    if (of_kernel.sums.launches == kEnoughLaunches) continue;
    of_kernel.add(span,
                  {std::ranges::lower_bound(samples_, std::pair(span.device, span.start_ns), {}, place_of),
                   samples_.end()});
  }
  std::vector<std::optional<KernelPhases>> found(kernels.size());
  for (auto& [kernel, of_kernel] : sums) found[kernel] = PhaseSums(of_kernel).means();
  return found;
}

std::vector<LinkTraffic> LoadTrace::links() const {
  std::map<std::pair<std::uint16_t, Gauge>, std::pair<LinkTraffic, double>> totals;  // with the nanoseconds
  for (const LoadSample& sample : samples_) {
    for (const Gauge link : {Gauge::pcie_in, Gauge::pcie_out, Gauge::nvlink_in, Gauge::nvlink_out}) {
      if (std::isnan(sample[link])) continue;
      auto& [traffic, nanoseconds] =
          totals.try_emplace({sample.device, link}, LinkTraffic{sample.device, link}, 0).first->second;
      traffic.bytes += sample[link];
      nanoseconds += static_cast<double>(sample.duration_ns);
      traffic.mean_bytes_per_second = traffic.bytes * 1e9 / nanoseconds;
      traffic.peak_bytes_per_second =
          std::max(traffic.peak_bytes_per_second, per_second(sample[link], sample.duration_ns));
    }
  }
  std::vector<LinkTraffic> links;
  links.reserve(totals.size());
  for (const auto& [key, total] : totals) links.push_back(total.first);
  return links;
}

}  // namespace kw::load
