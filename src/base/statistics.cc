#include "base/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

namespace kw {
namespace {

// Two-sided 95%. Degrees of freedom are rounded down, which can only widen an interval.
double students_t(double degrees_of_freedom) {
  constexpr std::array kFirstTen{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228};
  const double whole = std::max(1.0, std::floor(degrees_of_freedom + 1e-9));
  if (whole <= 10) return kFirstTen[static_cast<std::size_t>(whole) - 1];
  return 1.95996 + 2.37228 / whole + 2.8225 / (whole * whole);  // the Cornish-Fisher expansion
}

double square(double value) { return value * value; }

}  // namespace

double mean(Samples samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

double standard_deviation(Samples samples) {
  if (samples.size() < 2) return 0;
  const double centre = mean(samples);
  double squares = 0;
  for (const double sample : samples) squares += square(sample - centre);
  return std::sqrt(squares / static_cast<double>(samples.size() - 1));
}

double median(Samples samples) {
  std::vector<double> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted);
  return percentile_of_sorted(sorted, 0.5);
}

double percentile_of_sorted(Samples sorted, double fraction) {
  const double rank = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], rank - std::floor(rank));
}

Moments moments_of(Samples samples) { return {samples.size(), mean(samples), standard_deviation(samples)}; }

std::optional<Interval> ratio_interval(const Moments& a, const Moments& b) {
  if (a.count < 2 || b.count < 2 || !(a.mean > 0 && b.mean > 0)) return std::nullopt;
  const auto count_a = static_cast<double>(a.count);
  const auto count_b = static_cast<double>(b.count);
  const double variance_a = square(a.standard_deviation / a.mean) / count_a;
  const double variance_b = square(b.standard_deviation / b.mean) / count_b;
  const double variance = variance_a + variance_b;
  const double ratio = a.mean / b.mean;
  if (!(variance > 0)) return Interval{ratio, ratio};
  const double freedom =
      square(variance) / (square(variance_a) / (count_a - 1) + square(variance_b) / (count_b - 1));
  const double margin = std::exp(students_t(freedom) * std::sqrt(variance));
  return Interval{ratio / margin, ratio * margin};
}

}  // namespace kw
