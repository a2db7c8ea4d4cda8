// The geometry of a roofline, which the terminal and the page share.
#pragma once

#include <optional>
#include <vector>

#include "model/layout.h"

namespace kw::render {

struct LogAxis {
  double low;
  double high;

  double fraction_at(double value) const;  // held within 0 and 1
  double value_at(double fraction) const;
};

struct RooflineScale {
  LogAxis intensity;                         // FLOP per byte
  LogAxis speed;                             // FLOP per second, up to the peak
  std::vector<block::RooflinePoint> points;  // those that a logarithmic axis can show
};

// None if the roof is unknown.
std::optional<RooflineScale> scale_of(const block::Roofline& roofline);

double roof_at(const block::Roofline& roofline, double flops_per_byte);

// "2.1 TFLOP/s at 0.25 FLOP/B, 80.0% of its roof".
std::string describe(const block::Roofline& roofline, const block::RooflinePoint& point);

}  // namespace kw::render
