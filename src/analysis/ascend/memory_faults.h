// Accesses outside their buffers, and buffers outside their memories.
#pragma once

#include "analysis/ascend/words.h"

namespace kw::ascend {

void check_capacity(Survey& survey, BufferId buffer);
// Also notes how far the buffer has been used.
bool is_in_bounds(Survey& survey, const Access& access);
// `is_assumed` if a branch on data has come before it.
void report_overrun(Survey& survey, const Access& access, const Moment& moment, bool is_assumed);

}  // namespace kw::ascend
