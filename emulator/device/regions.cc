#include "device/regions.h"

#include <fmt/core.h>

#include <algorithm>

namespace kw::emulator {
namespace {

// Offsets have 32 bits, so a group sees this far to each side of its first lane in a larger allocation.
constexpr u64 kReach = u64{1} << 30;

// Returns the size of the memory.
u64 find_memory(Wavefront& wave, u64 address, Group& group) {
  Block& block = *wave.block;
  group.shadow_base = 0;
  group.allocation = nullptr;
  group.base = join_words(0, high_word(address));
  if (high_word(address) == kSharedAperture) {
    group.space = Space::lds;
    group.data = block.lds.data();
    group.shadow = &block.lds_shadow;
    return block.lds.size();
  }
  if (high_word(address) == kPrivateAperture) {
    group.space = Space::scratch;
    group.data = wave.scratch.data.data();
    group.shadow = &wave.scratch.shadow;
    return wave.scratch.bytes_per_lane;
  }
  group.space = Space::global;
  group.allocation = &block.allocations.find(address);
  Allocation* allocation = group.allocation->get();
  if (allocation == nullptr) return 0;
  const u64 offset = address - allocation->base;
  group.shadow_base = (offset - std::min(offset, kReach)) / 16 * 16;
  group.base = allocation->base + group.shadow_base;
  group.data = allocation->data() + group.shadow_base;
  group.shadow = allocation->shadow ? &*allocation->shadow : nullptr;
  return std::min(allocation->size - group.shadow_base, 2 * kReach);
}

template <typename Combine>
u32 reduce(__m256i values, Combine&& combine) {
  __m128i half = combine(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
  half = combine(half, _mm_shuffle_epi32(half, 0x4E));
  return static_cast<u32>(_mm_cvtsi128_si32(combine(half, _mm_shuffle_epi32(half, 0xB1))));
}

__m256i splat(u32 value) { return _mm256_set1_epi32(static_cast<int>(value)); }

// The first so many lanes, one after the other.
bool is_contiguous(const Group& group) {
  const auto count = static_cast<u32>(std::popcount(group.lanes));
  if (group.end - group.first != count * group.bytes || (group.lanes & (group.lanes + 1)) != 0) return false;
  const u64 gaps =
      lanes_where([&](u32 lane) { return group.offsets[lane] != group.first + lane * group.bytes; });
  return (gaps & group.lanes) == 0;
}

// Gives the group these lanes.
template <bool AllLanes>
void measure(const Addresses& addresses, u64 lanes, Group& group) {
  const __m256i base = splat(static_cast<u32>(group.base));
  const __m256i start = _mm256_sub_epi32(splat(addresses.low[first_lane(lanes)]), base);
  __m256i least = start;
  __m256i most = start;
  __m256i bits = start;
  for (u32 lane = 0; lane < kLanes; lane += 8) {
    __m256i offsets = _mm256_sub_epi32(load_eight(addresses.low.word() + lane), base);
    if (!AllLanes) offsets = _mm256_blendv_epi8(start, offsets, spread_eight(lanes, lane));
    store_eight(group.offsets.word() + lane, offsets);
    least = _mm256_min_epu32(least, offsets);
    most = _mm256_max_epu32(most, offsets);
    bits |= offsets;
  }
  group.lanes = lanes;
  group.first = reduce(least, [](__m128i a, __m128i b) { return _mm_min_epu32(a, b); });
  // It saturates, so that an offset just below zero does not look small.
  const u32 last = reduce(most, [](__m128i a, __m128i b) { return _mm_max_epu32(a, b); });
  group.end = std::min(last, ~0U - group.bytes) + group.bytes;
  group.is_aligned = _mm256_testz_si256(bits, splat(std::min(group.bytes, 4U) - 1)) != 0;
  group.is_contiguous = group.space != Space::scratch && is_contiguous(group);
}

// Whether the group's offsets, which were made from low words alone, stand for the whole addresses.
bool has_one_high_word(const Addresses& addresses, const Group& group) {
  if (addresses.is_in_lds) return true;
  const u32 high = addresses.high[first_lane(group.lanes)];
  if (high_word(group.base + group.first) != high || high_word(group.base + group.end - 1) != high)
    return false;
  __m256i strays = _mm256_setzero_si256();
  for (u32 lane = 0; lane < kLanes; lane += 8)
    strays |= load_eight(addresses.high.word() + lane) ^ splat(high);
  return _mm256_testz_si256(strays, strays) != 0 ||
         (group.lanes & lanes_where([&](u32 lane) { return addresses.high[lane] != high; })) == 0;
}

}  // namespace

bool find_group(Wavefront& wave, const Addresses& addresses, u64 lanes, u32 bytes, Group& group) {
  const u64 size = find_memory(wave, addresses.at(first_lane(lanes)), group);
  if (size < bytes) return false;
  group.bytes = bytes;
  lanes == kAllLanes ? measure<true>(addresses, lanes, group) : measure<false>(addresses, lanes, group);
  if (group.end <= size && has_one_high_word(addresses, group)) [[likely]]
    return true;

  const u64 inside =
      lanes & lanes_where([&](u32 lane) { return addresses.at(lane) - group.base <= size - bytes; });
  if (!bit(inside, first_lane(lanes))) return false;
  measure<false>(addresses, inside, group);
  return true;
}

Memory::Whereabouts describe_stray(const Wavefront& wave, u64 address, u32 bytes) {
  const auto offset = static_cast<i32>(address);
  if (high_word(address) == kSharedAperture)
    return {fmt::format("at byte {} of LDS, of which the block has {} bytes", offset, wave.block->lds.size()),
            true};
  if (high_word(address) == kPrivateAperture)
    return {fmt::format("at byte {} of its stack, which has {} bytes", offset, wave.scratch.bytes_per_lane),
            false};
  return memory().describe(address, bytes);
}

std::string describe_byte(const Group& group, u32 lane, u32 byte) {
  const std::string memory = group.space == Space::lds       ? "LDS"
                             : group.space == Space::scratch ? "its stack"
                                                             : describe(**group.allocation);
  return fmt::format("byte {} of {}", group.shadow_base + group.offsets[lane] + byte, memory);
}

}  // namespace kw::emulator
