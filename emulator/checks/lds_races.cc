#include "checks/lds_races.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "device/wavefront.h"

namespace kw::emulator {
namespace {

using Access = AccessHistory::Access;

constexpr std::size_t kMostLogged = 512;
constexpr std::size_t kMostSearched = 128;

// Calls visit(lane, index of the word in the access, word of LDS, its bytes that are touched).
template <typename Visit>
[[gnu::flatten]] void for_each_word(const Footprint& footprint, Visit&& visit) {
  if (footprint.is_aligned && footprint.bytes >= 4) {
    for (u32 index = 0; index < footprint.bytes / 4; ++index)
      for_each_lane(footprint.lanes,
                    [&](u32 lane) { visit(lane, index, footprint.offsets[lane] / 4 + index, 15U); });
    return;
  }
  for_each_lane(footprint.lanes, [&](u32 lane) {
    const u32 first = footprint.offsets[lane];
    u32 index = 0;
    for (u32 bytes = ((1U << footprint.bytes) - 1) << first % 4; bytes != 0; bytes >>= 4, ++index)
      visit(lane, std::min(index, (footprint.bytes - 1) / 4), first / 4 + index, bytes & 15);
  });
}

u64 columns_of(const Footprint& footprint) {
  __m256i low = _mm256_setzero_si256();
  __m256i high = low;
  const __m256i one = _mm256_set1_epi32(1);
  for (u32 lane = 0; lane < kLanes; lane += 8) {
    const __m256i column = _mm256_and_si256(_mm256_srli_epi32(load_eight(footprint.offsets.word() + lane), 2),
                                            _mm256_set1_epi32(63));
    low = _mm256_or_si256(low, _mm256_sllv_epi32(one, column));
    high = _mm256_or_si256(high, _mm256_sllv_epi32(one, _mm256_sub_epi32(column, _mm256_set1_epi32(32))));
  }
  const __m256i pairs = _mm256_or_si256(_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high));
  const __m128i half = _mm_or_si128(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
  u64 columns = static_cast<u64>(_mm_extract_epi64(half, 0) | _mm_extract_epi64(half, 1));
  for (u32 more = (footprint.bytes - 1) / 4 + (footprint.is_aligned ? 0 : 1); more > 0; --more)
    columns |= std::rotl(columns, 1);
  return columns;
}

[[gnu::always_inline]] inline Extent extent_of(const Footprint& footprint, const Wavefront& wave) {
  const bool is_narrow = footprint.end - footprint.first <= 2 * kLanes * footprint.bytes;
  return {is_narrow ? kAllLanes : columns_of(footprint), footprint.first, 1U << wave.index, footprint.end};
}

bool conflicts(const Access& earlier, u32 ordered_until, u32 own_wavefront, u32 bytes) {
  return earlier.time > ordered_until && (earlier.wavefronts & ~own_wavefront) != 0 &&
         (earlier.bytes & bytes) != 0;
}

[[gnu::cold, gnu::noinline]] Origin describe_race(const Wavefront& wave, u32 lane, u32 word, const char* verb,
                                                  const Access& earlier, const char* earlier_verb) {
  const u32 other = first_lane(earlier.wavefronts & ~(1U << wave.index));
  return {
      Rule::race,
      fmt::format(
          "wavefront {} {} the word at byte {} of LDS, which wavefront {} {}, with no barrier between them",
          wave.index, verb, 4 * word, other, earlier_verb),
      witness(wave, lane),
      {{fmt::format("wavefront {} {} it", other, earlier_verb), site_of(wave, earlier.offset)}}};
}

[[gnu::cold, gnu::noinline]] void report_write(const Wavefront& wave, u32 lane, u32 word,
                                               const Access& earlier, const char* earlier_verb) {
  if (!is_reported(Rule::race, site_of(wave)))
    report(describe_race(wave, lane, word, "writes", earlier, earlier_verb));
}

}  // namespace

void Extent::add(const Extent& other) {
  columns |= other.columns;
  first = std::min(first, other.first);
  wavefronts |= other.wavefronts;
  end = std::max(end, other.end);
}

bool Extent::meets(const Extent& other) const {
  return (wavefronts & ~other.wavefronts) != 0 && first < other.end && other.first < end &&
         (columns & other.columns) != 0;
}

void AccessHistory::forget() {
  for_each_lane(all_.wavefronts, [&](u32 wavefront) {
    logs_[wavefront].extent = {};
    logs_[wavefront].count = 0;
  });
  entered_ = all_ = {};
}

// Inlined, and copied field by field, since a wide load of what narrow stores have just written stalls.
[[gnu::always_inline]] inline void AccessHistory::add(const Footprint& footprint, const Extent& extent,
                                                      const Access& access) {
  Log& log = logs_[first_lane(access.wavefronts)];
  const std::size_t index = log.count++ % kMostLogged;
  if (index == log.entries.size()) [[unlikely]] {
    log.entries.emplace_back();
    log.footprints.emplace_back();
  }
  if (log.count > kMostLogged && !forgets_oldest_) enter(log, index);
  log.entries[index].extent = {extent.columns, extent.first, extent.wavefronts, extent.end};
  log.entries[index].access = {access.time, access.wavefronts, 0, access.is_atomic, access.offset};
  Footprint& kept = log.footprints[index];
  copy_lanes(kept.offsets.word(), footprint.offsets.word());
  kept.lanes = footprint.lanes;
  kept.bytes = footprint.bytes;
  kept.is_aligned = footprint.is_aligned;
  log.extent.add(extent);
  all_.add(extent);
}

void AccessHistory::enter(Log& log, std::size_t index) {
  const auto& [extent, access] = log.entries[index];
  entered_.add(extent);
  for_each_word(
      log.footprints[index], [words = words_.data(), added = access](u32, u32, u32 word, u32 bytes) {
        Access& known = words[word];
        // Accesses are merged only where no wavefront is then blamed for another's bytes.
        if (known.time < added.time ||
            (known.time == added.time && known.bytes != bytes && known.wavefronts != added.wavefronts)) {
          known = {added.time, added.wavefronts, static_cast<u8>(bytes), added.is_atomic, added.offset};
        } else if (known.time == added.time) {
          known.wavefronts |= added.wavefronts;
          known.bytes |= static_cast<u8>(bytes);
          known.is_atomic &= added.is_atomic;
        }
      });
}

bool AccessHistory::enter_near(const Extent& extent) {
  for_each_lane(all_.wavefronts & ~extent.wavefronts, [&](u32 wavefront) {
    Log& log = logs_[wavefront];
    if (!log.extent.meets(extent)) return;
    // A log that is near, or too long to search each time, is entered whole.
    const std::span entries = std::span(log.entries).first(std::min(log.count, kMostLogged));
    if (entries.size() < kMostSearched &&
        std::ranges::none_of(entries, [&](const Logged& each) { return each.extent.meets(extent); }))
      return;
    for (std::size_t index = 0; index < entries.size(); ++index) enter(log, index);
    log.extent = {};
    log.count = 0;
  });
  return entered_.meets(extent);
}

void LdsRaces::reset(u32 lds_bytes, u32 wavefronts) {
  // The clock runs on from block to block, so old entries need no clearing until it is about to wrap.
  if (now_ > 1U << 31) *this = {};
  has_several_ = wavefronts > 1;
  writes_.resize(lds_bytes / 4 + 1);
  reads_.resize(lds_bytes / 4 + 1);
  barrier();
}

void LdsRaces::barrier() {
  ordered_until_.fill(now_++);
  has_plain_writes_ = false;
  writes_.forget();
  reads_.forget();
}

void LdsRaces::acquire(const Wavefront& wave) { ordered_until_[wave.index] = now_++; }

Access LdsRaces::access_by(const Wavefront& wave, bool is_atomic) const {
  return {now_, static_cast<u16>(1U << wave.index), 0, is_atomic, wave.instruction->offset};
}

bool LdsRaces::may_read_early(const Wavefront& wave, const Footprint& footprint) {
  if (!has_several_) return false;
  const Extent extent = extent_of(footprint, wave);
  reads_.add(footprint, extent, access_by(wave, false));
  return writes_.is_near(extent);
}

void LdsRaces::find_early_reads(const Wavefront& wave, const Footprint& footprint, const OnRace& on_race) {
  const auto raise = [&](u32 lane, u32 index, u32 word) __attribute__((noinline)) {
    on_race(lane, index,
            [&] { return describe_race(wave, lane, word, "reads", writes_.at(word), "writes"); });
  };
  for_each_word(footprint, [&, until = ordered_until_[wave.index], own = 1U << wave.index](
                               u32 lane, u32 index, u32 word, u32 bytes) {
    if (conflicts(writes_.at(word), until, own, bytes)) [[unlikely]]
      raise(lane, index, word);
  });
}

bool LdsRaces::may_write_early(const Wavefront& wave, const Footprint& footprint, bool is_atomic) {
  if (!has_several_) return false;
  has_plain_writes_ |= !is_atomic;
  const Extent extent = extent_of(footprint, wave);
  const bool is_near_reads = reads_.is_near(extent);
  const bool is_near_writes = has_plain_writes_ && writes_.is_near(extent);
  writes_.add(footprint, extent, access_by(wave, is_atomic));
  return is_near_reads || is_near_writes;
}

void LdsRaces::check_write(const Wavefront& wave, const Footprint& footprint,
                           const std::array<u64, 4>& changed, bool is_atomic) {
  for_each_word(footprint, [&, until = ordered_until_[wave.index], own = 1U << wave.index](
                               u32 lane, u32 index, u32 word, u32 bytes) {
    Access& last = writes_.at(word);
    if (!bit(changed[index], lane)) {
      // Its own later reads would see this value in any order.
      if (last.wavefronts != own) last.bytes &= static_cast<u8>(~bytes);
      return;
    }
    if (conflicts(last, until, own, bytes) && !(is_atomic && last.is_atomic)) [[unlikely]]
      report_write(wave, lane, word, last, "also writes");
    if (conflicts(reads_.at(word), until, own, bytes)) [[unlikely]]
      report_write(wave, lane, word, reads_.at(word), "reads");
  });
}

void LdsRaces::collide(const Wavefront& wave, const Footprint& footprint, u32 loser) {
  if (is_reported(Rule::race, site_of(wave))) return;
  const u32 offset = footprint.offsets[loser];
  const u64 lanes = footprint.lanes & lanes_where([&](u32 lane) {
                      return footprint.offsets[lane] - offset + footprint.bytes - 1 < 2 * footprint.bytes - 1;
                    });
  report({Rule::race,
          fmt::format("{} write different values to byte {} of LDS at once", lanes_text(lanes), offset),
          witness(wave, loser)});
}

}  // namespace kw::emulator
