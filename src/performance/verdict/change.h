// Builds a Cure from the work that it takes off each unit.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "performance/verdict/cures.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/verdict.h"

namespace kw::verdict {

// Waste below this factor is within what misaligned edges and counter noise explain.
inline constexpr double kNegligibleWaste = 1.25;

class Change {
 public:
  Change(Cause cause, const Facts& facts) : before_(facts.load), cure_{cause, facts.load} {}

  // Divides `part` of each unit's work by `factor`.
  Change& cut(std::initializer_list<Unit> units, double factor, double part = 1) {
    for (const Unit unit : units) {
      if (Maybe& share = cure_.load[unit]) *share /= amdahl(std::min(part, 0.999), std::max(1.0, factor));
    }
    return *this;
  }

  // Takes `share` of the kernel's time off a unit, but never all of its work.
  Change& subtract(Unit unit, double share) {
    if (Maybe& left = cure_.load[unit]) *left = std::max(*left - share, *left / 5);
    return *this;
  }

  // Warps also stop waiting: `part` of their time becomes `factor` times shorter.
  Change& shorten_waits(double part, double factor) {
    cure_.pace = std::max(cure_.pace, amdahl(std::clamp(part, 0.0, 0.999), factor));
    return *this;
  }

  Cure finish() {
    for (const UnitTraits& unit : all_units()) {
      const double before = before_.of(unit.unit);
      const double after = cure_.load.of(unit.unit);
      if (after > 0 && after < before)
        cure_.pace = std::max(cure_.pace, amdahl(grip(unit.unit, before), before / after));
    }
    return cure_;
  }

 private:
  // How far a unit at this load sets the kernel's time. Queues build well before it is full.
  static double grip(Unit unit, double share) {
    constexpr double kQueuesForm = 0.72;  // fitted to tests/gpu/planted*.cu
    return std::pow(std::min(1.0, share / traits(unit).attainable / kQueuesForm), 1.5);
  }

  // Amdahl's law, for a part of the time that becomes `factor` times shorter.
  static double amdahl(double part, double factor) { return 1 / (1 - part * (1 - 1 / factor)); }

  const Load& before_;
  Cure cure_;
};

}  // namespace kw::verdict
