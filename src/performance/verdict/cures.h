// What the kernel would ask of the device if one cause were cured.
#pragma once

#include <vector>

#include "performance/verdict/facts.h"
#include "performance/verdict/verdict.h"

namespace kw::verdict {

// Below this share of its peak, a unit could do the same work half as fast again, and is no roof.
inline constexpr double kLeastShareOfARoof = 2.0 / 3;

// The model is good to about this factor either way.
inline constexpr double kWidestSpread = 1.72;

struct Cure {
  Cause cause;
  Load load;        // the work that remains, in shares of the present time
  double pace = 1;  // the speed-up if no unit filled up
  // Waiting is a symptom of most causes, so a cure of the waiting itself ranks below its estimate.
  double credit = 1;
};

// Cures that read the same data fewer times.
std::vector<Cure> reuse_cures(const Facts& facts);

// Cures that take work off some unit, with those above.
std::vector<Cure> work_cures(const Facts& facts);

// Cures that keep more of the device busy with the same work.
std::vector<Cure> parallelism_cures(const Facts& facts);

}  // namespace kw::verdict
