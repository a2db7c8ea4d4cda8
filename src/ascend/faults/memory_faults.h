// Accesses outside their buffers, and buffers outside their memories.
#pragma once

#include "ascend/faults/words.h"

namespace kw::ascend {

void check_capacity(Analysis& analysis, BufferId buffer);
// Also notes how far the buffer has been used.
bool is_in_bounds(Analysis& analysis, const Access& access);
// `is_assumed` if a branch on data has come before it.
void report_overrun(Analysis& analysis, const Access& access, const Moment& moment, bool is_assumed);

// For the bytes from `begin` on that InitBuffer gives to `arena`.
void check_arena(Analysis& analysis, const Node& arena, Memory memory, std::int64_t begin, std::int64_t size);
// For a buffer that is taken from an arena. `is_followed` if another arena starts at its `end`.
void check_within_arena(Analysis& analysis, BufferId id, const Node& arena, std::int64_t end,
                        bool is_followed);

}  // namespace kw::ascend
