// What a replay's results come to, in words and findings. `capture`, `replay` and `port` share them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "captures/job.h"
#include "model/finding.h"

namespace kw::captures {

std::string_view to_string(Agreement agreement);
std::string_view to_string(Flaw flaw);
std::string_view to_string(Inputs inputs);

// A kernel that faults gives different results.
Agreement agreement_of(const Result& result);

// "same results", or "close results (within 3.5e-07)".
std::string results_text(const Result& result);
// "element 7 of argument 2 is 0.5, and should be 0.25; 1,023 more differ". Empty if nothing is
// wrong.
std::string what_is_wrong(const Result& result);
Finding finding_for(const Result& result, const std::string& symbol, const std::string& subject);

// "1024x4", without the trailing ones.
std::string extent_text(const Extent& extent);

}  // namespace kw::captures
