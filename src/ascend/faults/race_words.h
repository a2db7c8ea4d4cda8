// Explains a race, and names its cure.
#pragma once

#include "ascend/faults/words.h"

namespace kw::ascend {

struct Race {
  struct Party {
    Core core;
    std::uint32_t instruction;
    Access access;
  };

  Party first;  // the one that is meant to come first
  Party second;
  bool reuses_slot = false;
};

struct Contender {
  Moment moment;
  Access access;
};

Finding describe_race(const Analysis& analysis, const BlockTrace& block, const Race& race);
Finding describe_race_between_blocks(const Analysis& analysis, const Contender& first,
                                     const Contender& second);

}  // namespace kw::ascend
