// What the samples of a GPU's load say: how it changes within a long kernel, and how much crosses each link.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/load.h"
#include "model/run.h"

namespace kw::load {

inline constexpr std::size_t kPhases = 10;
// A launch must span at least so many samples.
inline constexpr std::int64_t kFewestSamples = 5;

// The mean of each gauge in each tenth of a kernel's launches. The links' are in bytes a second.
struct KernelPhases {
  std::uint64_t launches = 0;
  std::array<std::array<double, kGauges>, kPhases> means{};

  [[nodiscard]] std::optional<double> at(std::size_t phase, Gauge gauge) const;
  // From 0 to 1: how much of its end runs on under half of the SMs that it has had at work.
  [[nodiscard]] double tail() const;
};

struct LinkTraffic {
  std::uint16_t device = 0;
  Gauge link = Gauge::pcie_in;
  double bytes = 0;
  double mean_bytes_per_second = 0;
  double peak_bytes_per_second = 0;  // in one sample
};

class LoadTrace {
 public:
  explicit LoadTrace(std::vector<LoadSample> samples);

  [[nodiscard]] bool empty() const { return samples_.empty(); }
  [[nodiscard]] std::int64_t interval_ns() const { return interval_ns_; }
  // For each kernel, given by its shapes, over the launches that are long enough.
  [[nodiscard]] std::vector<std::optional<KernelPhases>> phases(
      const Run& run, const std::vector<std::vector<ShapeId>>& kernels) const;
  [[nodiscard]] std::vector<LinkTraffic> links() const;

 private:
  std::vector<LoadSample> samples_;  // by device and time
  std::int64_t interval_ns_ = 0;
};

}  // namespace kw::load
