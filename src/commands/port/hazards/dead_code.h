// Tokens show what AMD lacks in every branch and every function. CUTLASS holds thousands of Hopper's
// instructions, of which a kernel for Ampere uses none. The compiler knows which lines reach the GPU, and an
// error in any other line blocks nothing.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "commands/port/job.h"

namespace kw::port {

struct Stretch {
  enum class Kind : std::uint8_t { skipped, unused, used, uninstantiated };  // The last three are functions.

  Kind kind = Kind::skipped;
  std::uint32_t first = 0;  // Lines of the source.
  std::uint32_t last = 0;
};

// What one unit made of each file that it read, by entry.
using Reading = std::map<std::size_t, std::vector<Stretch>>;

// Gives each file one note in place of such findings. `readings` has the units that were read, by index.
void excuse_dead_code(Job& job, const std::map<std::size_t, Reading>& readings);

}  // namespace kw::port
