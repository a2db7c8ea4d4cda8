#include "device/transfer.h"

namespace kw::emulator {
namespace {

constexpr u32 kScratchRow = 4 * kLanes;

bool is_uniform(const Group& group) { return group.end - group.first == group.bytes; }

template <typename T>
void gather_all(const Group& group, u32* __restrict values) {
  const u8* data = group.data;
  if (group.is_contiguous && group.lanes == kAllLanes) {
    data += group.first;
    for (std::size_t lane = 0; lane < kLanes; ++lane) values[lane] = read_as<T>(data + lane * sizeof(T));
  } else {
    // Two offsets come with one load. Left to itself, the compiler would take them out of vectors one by one.
    for (u32 lane = 0; lane < kLanes; lane += 4) {
      const auto first = read_as<u64>(group.offsets.word() + lane);
      const auto second = read_as<u64>(group.offsets.word() + lane + 2);
      const auto at = [data](u64 offset) {
        return static_cast<int>(read_as<T>(data + static_cast<u32>(offset)));
      };
      write_as(values + lane, _mm_setr_epi32(at(first), at(first >> 32), at(second), at(second >> 32)));
    }
  }
}

void gather_pairs(const Group& group, u32* values) {
  const auto two = [&](u32 lane) {
    const auto one = [&](u32 each) { return read_as<long long>(group.data + group.offsets[each]); };
    return _mm_set_epi64x(one(lane + 1), one(lane));
  };
  for (u32 lane = 0; lane < kLanes; lane += 8) {
    const __m256 a = _mm256_castsi256_ps(_mm256_set_m128i(two(lane + 4), two(lane)));
    const __m256 b = _mm256_castsi256_ps(_mm256_set_m128i(two(lane + 6), two(lane + 2)));
    store_eight(values + lane, _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)));
    store_eight(values + kLanes + lane, _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD)));
  }
}

// Transposes the 4 x 4 words in each half.
[[gnu::always_inline]] inline void transpose(__m256i (&rows)[4]) {
  const __m256i a = _mm256_unpacklo_epi32(rows[0], rows[1]);
  const __m256i b = _mm256_unpacklo_epi32(rows[2], rows[3]);
  const __m256i c = _mm256_unpackhi_epi32(rows[0], rows[1]);
  const __m256i d = _mm256_unpackhi_epi32(rows[2], rows[3]);
  rows[0] = _mm256_unpacklo_epi64(a, b);
  rows[1] = _mm256_unpackhi_epi64(a, b);
  rows[2] = _mm256_unpacklo_epi64(c, d);
  rows[3] = _mm256_unpackhi_epi64(c, d);
}

bool are_equal(__m256i a, __m256i b) { return _mm256_testz_si256(a ^ b, a ^ b) != 0; }

// In a tiled product, neighbouring lanes read one place of a row, and every sixteen the same columns.
void gather_quads(const Group& group, u32* values) {
  const u8* data = group.data;
  const auto one = [&](u32 lane) { return read_as<__m128i>(data + group.offsets[lane]); };
  for (u32 lane = 0; lane < kLanes; lane += 8) {
    const u32* offsets = group.offsets.word() + lane;
    __m256i rows[4];
    if (are_equal(load_eight(offsets), _mm256_set1_epi32(static_cast<int>(*offsets)))) {
      const __m256i quad = _mm256_zextsi128_si256(one(lane));
      for (u32 i = 0; i < 4; ++i)
        rows[i] = _mm256_permutevar8x32_epi32(quad, _mm256_set1_epi32(static_cast<int>(i)));
    } else if (lane >= 16 && are_equal(load_eight(offsets), load_eight(offsets - 16))) {
      for (u32 i = 0; i < 4; ++i) rows[i] = load_eight(values + i * kLanes + lane - 16);
    } else {
      for (u32 i = 0; i < 4; ++i) rows[i] = _mm256_set_m128i(one(lane + 4 + i), one(lane + i));
      transpose(rows);
    }
    for (u32 i = 0; i < 4; ++i) store_eight(values + i * kLanes + lane, rows[i]);
  }
}

// Calls visit(lane, word of the access, its position) for an aligned group.
template <typename Visit>
void for_each_word(const Group& group, Visit&& visit) {
  for (u32 word = 0; word < (group.bytes + 3) / 4; ++word)
    for_each_lane(group.lanes, [&](u32 lane) { visit(lane, word, group.position(lane, 4 * word)); });
}

// One lane's bytes, in a row.
using LaneBytes = std::array<u32, kMostWords>;

void copy_bytes(void* to, const void* from, u32 count) {
  switch (count) {
    case 1:
      return write_as(to, read_as<u8>(from));
    case 2:
      return write_as(to, read_as<u16>(from));
    case 4:
      return write_as(to, read_as<u32>(from));
    case 8:
      return write_as(to, read_as<u64>(from));
    case 12:
      return write_as(to, read_as<std::array<u32, 3>>(from));
    default:
      return write_as(to, read_as<__m128i>(from));
  }
}

// Calls visit(byte of the access, position, count) for each piece of a lane's access that lies in one place.
template <typename Visit>
void for_each_piece(const Group& group, u32 lane, Visit&& visit) {
  const u32 step = group.space != Space::scratch ? group.bytes
                   : group.is_aligned            ? std::min(group.bytes, 4U)
                                                 : 1;
  for (u32 byte = 0; byte < group.bytes; byte += step) visit(byte, group.position(lane, byte), step);
}

// Spills, and all variables at -O0: every lane has the same offset, so the words are rows.
bool is_rows(const Group& group) {
  return group.space == Space::scratch && group.is_aligned && group.bytes >= 4 && is_uniform(group);
}

u32* row(const Group& group, u32 word) {
  return reinterpret_cast<u32*>(group.data + (group.first / 4 + word) * std::size_t{kScratchRow});
}

template <typename T>
void scatter_words(const Group& group, const u32* values) {
  u8* data = group.data;
  const u32* offsets = group.offsets.word();
  const auto write = [=](u32 lane) { write_as(data + offsets[lane], static_cast<T>(values[lane])); };
  if (group.lanes != kAllLanes) return for_each_lane(group.lanes, write);
  if (!group.is_contiguous) {
    for (u32 lane = 0; lane < kLanes; ++lane) write(lane);
    return;
  }
  u8* __restrict to = data + group.first;
  for (std::size_t lane = 0; lane < kLanes; ++lane)
    write_as(to + lane * sizeof(T), static_cast<T>(values[lane]));
}

}  // namespace

void gather(const Group& group, u32* values, bool may_fill) {
  const u32 words = (group.bytes + 3) / 4;
  if (is_rows(group)) {
    for (u32 word = 0; word < words; ++word)
      copy_lanes(values + word * kLanes, row(group, word), may_fill ? kAllLanes : group.lanes);
    return;
  }
  if (may_fill && group.space != Space::scratch) {
    if (is_uniform(group)) {
      LaneBytes bytes{};
      copy_bytes(bytes.data(), group.data + group.first, group.bytes);
      for (u32 word = 0; word < words; ++word) broadcast(values + word * kLanes, bytes[word]);
      return;
    }
    if (group.bytes == 4) return gather_all<u32>(group, values);
    if (group.bytes == 16) return gather_quads(group, values);
    if (group.bytes == 8) return gather_pairs(group, values);
    if (group.bytes == 2) return gather_all<u16>(group, values);
    if (group.bytes == 1) return gather_all<u8>(group, values);
  }
  for_each_lane(group.lanes, [&](u32 lane) {
    LaneBytes bytes{};
    for_each_piece(group, lane, [&](u32 byte, u64 position, u32 count) {
      copy_bytes(reinterpret_cast<u8*>(bytes.data()) + byte, group.data + position, count);
    });
    for (u32 word = 0; word < words; ++word) values[word * kLanes + lane] = bytes[word];
  });
}

void scatter(const Group& group, const u32* values) {
  const u32 words = (group.bytes + 3) / 4;
  if (is_rows(group)) {
    for (u32 word = 0; word < words; ++word)
      copy_lanes(row(group, word), values + word * kLanes, group.lanes);
    return;
  }
  if (group.space != Space::scratch) {
    u8* data = group.data;
    const auto at = [&](u32 lane, u32 word) { return static_cast<int>(values[word * kLanes + lane]); };
    if (group.bytes == 4) return scatter_words<u32>(group, values);
    if (group.bytes == 2) return scatter_words<u16>(group, values);
    if (group.bytes == 1) return scatter_words<u8>(group, values);
    if (group.bytes == 8)
      return for_each_lane(group.lanes, [&](u32 lane) {
        write_as(data + group.offsets[lane], join_words(values[lane], values[kLanes + lane]));
      });
    if (group.bytes == 16)
      return for_each_lane(group.lanes, [&](u32 lane) {
        write_as(data + group.offsets[lane],
                 _mm_setr_epi32(at(lane, 0), at(lane, 1), at(lane, 2), at(lane, 3)));
      });
  }
  for_each_lane(group.lanes, [&](u32 lane) {
    LaneBytes bytes{};
    for (u32 word = 0; word < words; ++word) bytes[word] = values[word * kLanes + lane];
    for_each_piece(group, lane, [&](u32 byte, u64 position, u32 count) {
      copy_bytes(group.data + position, reinterpret_cast<u8*>(bytes.data()) + byte, count);
    });
  });
}

bool is_set(const Group& group) {
  if (group.shadow == nullptr) return true;
  const bool is_scratch = group.space == Space::scratch;
  const u64 first = is_scratch ? group.first / 4 * u64{kScratchRow} : group.shadow_base + group.first;
  const u64 end = is_scratch ? (group.end + 3) / 4 * u64{kScratchRow} : group.shadow_base + group.end;
  if (group.shadow->is_known_set(first, end)) return true;
  if (!group.is_aligned) return false;

  const u8* states = group.shadow->states() + group.shadow_base / 4;
  u32 missing = 0;
  if (group.bytes >= 4 && !is_scratch) {
    for (u32 lane = 0; lane < kLanes; ++lane) missing |= ~read_as<u32>(states + group.offsets[lane] / 4);
    return (missing & 0x0F0F0F0FU >> (32 - 2 * group.bytes)) == 0;
  }
  const u32 needed = field(kWordIsSet, 0, group.bytes);
  for_each_word(
      group, [&](u32, u32, u64 position) { missing |= needed << position % 4 & ~u32{states[position / 4]}; });
  return missing == 0;
}

void set(const Group& group) {
  Shadow* shadow = group.shadow;
  if (shadow == nullptr ||
      (group.space != Space::scratch && shadow->is_known_set_below(group.shadow_base + group.end)))
    return;
  if (group.is_contiguous) return shadow->set(group.shadow_base + group.first, group.shadow_base + group.end);
  if (is_rows(group) && group.lanes == kAllLanes)
    return shadow->set(u64{group.first} * kLanes, u64{group.end} * kLanes);
  u8* states = shadow->states() + group.shadow_base / 4;
  if (group.is_aligned && group.bytes >= 4)
    return for_each_word(group, [&](u32, u32, u64 position) { states[position / 4] = kWordIsSet; });
  if (group.is_aligned && group.space != Space::global) {
    const u32 bits = field(kWordIsSet, 0, group.bytes);
    return for_each_word(group, [&](u32, u32, u64 position) {
      states[position / 4] |= static_cast<u8>(bits << position % 4);
    });
  }
  for_each_lane(group.lanes, [&](u32 lane) {
    for_each_piece(group, lane, [&](u32, u64 position, u32 count) {
      shadow->set(group.shadow_base + position, group.shadow_base + position + count);
    });
  });
}

}  // namespace kw::emulator
