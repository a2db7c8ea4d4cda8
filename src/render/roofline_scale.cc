#include "render/roofline_scale.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace kw::render {
namespace {

bool can_be_drawn(double value) { return value > 1e-30 && value < 1e30; }

}  // namespace

double LogAxis::fraction_at(double value) const {
  return std::clamp(std::log(value / low) / std::log(high / low), 0.0, 1.0);
}

double LogAxis::value_at(double fraction) const { return low * std::pow(high / low, fraction); }

std::optional<RooflineScale> scale_of(const block::Roofline& roofline) {
  const double peak = roofline.peak_flops_per_second;
  if (!can_be_drawn(peak) || !can_be_drawn(roofline.peak_bytes_per_second)) return std::nullopt;
  const double ridge = peak / roofline.peak_bytes_per_second;
  RooflineScale scale{.intensity = {ridge / 100, ridge * 10}, .speed = {peak / 100, peak}};
  for (const block::RooflinePoint& point : roofline.points) {
    if (!can_be_drawn(point.flops_per_byte) || !can_be_drawn(point.flops_per_second)) continue;
    scale.points.push_back(point);
    scale.intensity.low = std::min(scale.intensity.low, point.flops_per_byte / 2);
    scale.intensity.high = std::max(scale.intensity.high, point.flops_per_byte * 2);
    scale.speed.low = std::min(scale.speed.low, point.flops_per_second / 2);
  }
  return scale;
}

double roof_at(const block::Roofline& roofline, double flops_per_byte) {
  return std::min(roofline.peak_flops_per_second, flops_per_byte * roofline.peak_bytes_per_second);
}

std::string describe(const block::Roofline& roofline, const block::RooflinePoint& point) {
  return fmt::format("{} at {} FLOP/B, {} of its roof", format_si(point.flops_per_second, "FLOP/s"),
                     format_number(point.flops_per_byte),
                     format_percent(point.flops_per_second / roof_at(roofline, point.flops_per_byte)));
}

}  // namespace kw::render
