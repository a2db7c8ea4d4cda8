// Plays traces against the hardware's rules, and reports the hangs, races and misused flags.
//
// The scalar unit hands each instruction to its pipe's queue, and a wait stalls only that queue. The
// n-th wait on an event or flag takes the n-th set, whatever the timing. So one schedule is enough:
// if any hangs, all do, and its clocks hold every ordering that the hardware promises.
#pragma once

#include "ascend/schedule/between_blocks.h"

namespace kw::ascend {

// `blocks` is one block, or all of them if they meet.
Meetings schedule(Analysis& analysis, std::span<const BlockTrace> blocks, BetweenBlocks& between);

}  // namespace kw::ascend
