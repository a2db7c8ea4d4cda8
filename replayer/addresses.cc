#include "addresses.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace kw::replayer {
namespace {

constexpr std::uint64_t kReservationBytes = 32 << 20;  // CUDA's driver takes addresses in such steps

template <typename Visit>
void for_each_word(Bytes bytes, Visit visit) {
  captures::in_pieces(bytes.size(), [&](std::size_t first, std::size_t size) {
    for (std::uint64_t at = first, word = 0; at + sizeof word <= first + size; at += sizeof word) {
      std::memcpy(&word, &bytes[at], sizeof word);
      visit(at, word);
    }
  });
}

}  // namespace

std::uint64_t moved(const Moves& moves, std::uint64_t address) {
  for (const Move& move : moves) {
    if (move.from.holds(address)) return move.to + (address - move.from.address);
  }
  return address;
}

Moves reversed(const Moves& moves) {
  Moves back;
  for (const Move& move : moves) back.push_back({{move.to, move.from.size}, move.from.address});
  return back;
}

void move_pointers(const Moves& moves, std::span<std::uint8_t> bytes) {
  if (moves.empty()) return;
  for_each_word(bytes, [&](std::size_t at, std::uint64_t word) {
    if (const std::uint64_t now = moved(moves, word); now != word) std::memcpy(&bytes[at], &now, sizeof now);
  });
}

bool has_pointer_into(Range range, Bytes bytes) {
  std::atomic<bool> is_found = false;
  for_each_word(bytes, [&](std::size_t, std::uint64_t word) {
    if (range.holds(word)) is_found = true;
  });
  return is_found;
}

Moves reserve_addresses(const Gpu& gpu, const std::vector<const captures::SavedLaunch*>& launches) {
  std::vector<Range> ranges;
  for (const captures::SavedLaunch* launch : launches) {
    ranges.insert(ranges.end(), launch->pages.begin(), launch->pages.end());
    // The parts of an allocation must move together, if they move.
    for (const captures::Allocation& allocation : launch->allocations) {
      const auto first = std::ranges::upper_bound(launch->pages, allocation.range.address, {}, &Range::end);
      const auto end = std::ranges::lower_bound(launch->pages, allocation.range.end(), {}, &Range::address);
      if (first < end)
        ranges.push_back({allocation.range.address, std::prev(end)->end() - allocation.range.address});
    }
  }
  Moves moves;
  for (const Range& range : rounded_out(std::move(ranges), kReservationBytes)) {
    if (const std::uint64_t given = gpu.reserve(range); given != range.address)
      moves.push_back({range, given});
  }
  return moves;
}

}  // namespace kw::replayer
