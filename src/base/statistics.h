// Every function here needs at least one sample.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace kw {

using Samples = std::span<const double>;

double mean(Samples samples);
double standard_deviation(Samples samples);  // of a sample: divided by n - 1, and 0 for n = 1
double median(Samples samples);
// Interpolates between neighbours. `fraction` is from 0 to 1.
double percentile_of_sorted(Samples sorted, double fraction);

struct Interval {
  double low;
  double high;
};

// What a confidence interval needs to know about a set of samples.
struct Moments {
  std::uint64_t count = 0;
  double mean = 0;
  double standard_deviation = 0;
};

Moments moments_of(Samples samples);

// The 95% confidence interval of mean(a) / mean(b): Welch's t on the logarithm of the ratio.
// There is none unless both have two samples and a positive mean.
std::optional<Interval> ratio_interval(const Moments& a, const Moments& b);

}  // namespace kw
