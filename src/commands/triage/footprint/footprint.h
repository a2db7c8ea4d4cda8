// Which elements of its tensors a kernel reads and writes. No pass may change that, and a pass that
// drops an iteration, a guard or a dimension does.
//
//   script -> accesses (scope, operands, indices) -> footprint      for GPUs; `check` does it for Ascend
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ascend/checker.h"
#include "commands/triage/footprint/accesses.h"

namespace kw::triage {

// Sorted, with gaps between them.
using Ranges = std::vector<ascend::ElementRange>;

Ranges without(const Ranges& these, const Ranges& those);
std::int64_t count_elements(const Ranges& ranges);

struct Touched {
  Ranges certain;
  std::string doubt;                  // why there may be more, if there may
  std::optional<std::int64_t> stray;  // an offset that lies outside the tensor
};

struct TensorFootprint {
  Touched read;
  Touched written;
};

using Footprint = std::map<std::string, TensorFootprint, std::less<>>;

// Work past this many steps for one tensor, about a quarter of a second's, leaves it in doubt.
constexpr std::int64_t kMostFootprintSteps = 50'000'000;

// Throws an Error if `text` is not TIR that can be followed.
Footprint footprint_of(std::string_view text, const tir::Signature& signature,
                       std::int64_t most_steps = kMostFootprintSteps);

}  // namespace kw::triage
