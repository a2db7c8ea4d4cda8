// Tells whether two stores write the same data, without computing any.
//
// A kernel that ignores `vid` has both Vector cores store one result, and a persistent kernel may
// compute a tile twice. Such stores race, and harmlessly. Each piece of on-chip memory carries a
// hash of how it was made from GM, and two stores with the same hash are the same.
#pragma once

#include "ascend/analysis.h"

namespace kw::ascend {

// Adds to each instruction's fingerprint those of the data that it reads.
void follow_data(Analysis& analysis, BlockTrace& block);

}  // namespace kw::ascend
