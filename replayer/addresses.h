// Saved memory goes back to the addresses that it had. So a pointer keeps working wherever it hides: in a
// structure, in memory, in a tensor map, or with a tag in its low bits.
//
// Two things can still move: a module's variables, and a range that something else in this process has taken.
// Then every aligned word that points into the moved range is taken for a pointer, and moved with it.
#pragma once

#include <span>
#include <vector>

#include "gpu.h"

namespace kw::replayer {

struct Move {
  Range from;
  std::uint64_t to = 0;
};

using Moves = std::vector<Move>;

// By the first move that covers it.
std::uint64_t moved(const Moves& moves, std::uint64_t address);
Moves reversed(const Moves& moves);
void move_pointers(const Moves& moves, std::span<std::uint8_t> bytes);
bool has_pointer_into(Range range, Bytes bytes);

// For the life of the process. Returns the ranges that had to go elsewhere.
Moves reserve_addresses(const Gpu& gpu, const std::vector<const captures::SavedLaunch*>& launches);

}  // namespace kw::replayer
