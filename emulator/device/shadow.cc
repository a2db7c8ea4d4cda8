#include "device/shadow.h"

#include <algorithm>

namespace kw::emulator {
namespace {

constexpr u32 kOriginSlots = 15;
constexpr std::size_t kMostPartlySetBytes = 1 << 16;

// The first word from `first` on that is not wholly set, or `end`.
u64 skip_set_words(const u8* states, u64 first, u64 end) {
  constexpr u64 kEightSet = 0x0101010101010101 * kWordIsSet;
  while (first + 8 <= end && (read_as<u64>(states + first) & kEightSet) == kEightSet) first += 8;
  while (first < end && (states[first] & kWordIsSet) == kWordIsSet) ++first;
  return first;
}

}  // namespace

void Shadow::attach(u8* states, u64 bytes) {
  states_ = states;
  bytes_ = bytes;
  set_below_.store(0, std::memory_order_relaxed);
  origins_.clear();
  if (has_bits_.load(std::memory_order_relaxed)) {
    has_bits_ = false;
    bits_.clear();
  }
}

bool Shadow::scan(u64 first, u64 end) {
  // Most memory is set from its start on before it is read, so one number soon answers for all of it.
  constexpr u64 kWordsAhead = 1 << 16;
  constexpr u64 kLongestRange = 1024;
  u64 known = set_below_.load(std::memory_order_relaxed);
  if (const u64 reached =
          4 * skip_set_words(states_, known / 4, std::min(bytes_ / 4, known / 4 + kWordsAhead));
      reached > known)
    set_below_.compare_exchange_strong(known, reached, std::memory_order_relaxed);
  const u64 end_word = (end + 3) / 4;
  return is_known_set_below(end) ||
         (end - first <= kLongestRange && skip_set_words(states_, first / 4, end_word) == end_word);
}

OriginPointer Shadow::origin_at(u64 byte) const {
  const u32 slot = states_[byte / 4] >> 4;
  if (slot == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  return origins_[slot - 1];
}

u8 Shadow::garbage_bits(u64 byte) const {
  if (!has_bits_) return 0;
  const std::lock_guard lock(mutex_);
  const auto found = bits_.find(byte);
  return found != bits_.end() ? found->second : 0;
}

void Shadow::keep_bits(u64 byte, u8 garbage_bits) {
  if (garbage_bits == 0 && !has_bits_) return;
  const std::lock_guard lock(mutex_);
  if (garbage_bits == 0 || bits_.size() == kMostPartlySetBytes) {
    bits_.erase(byte);
  } else {
    bits_[byte] = garbage_bits;
    has_bits_ = true;
  }
}

u64 Shadow::find_garbage(u64 first, u64 end) const {
  if (const std::lock_guard lock(mutex_); origins_.empty()) return end;
  while (first < end && (is_set(first) || states_[first / 4] <= kWordIsSet)) ++first;
  return first;
}

void Shadow::set(u64 first, u64 end) {
  // Another block may be setting the rest of a word at the same time.
  const auto set_part = [&](u64 from, u64 to) {
    const auto bits = static_cast<u8>(((1U << (to - from)) - 1) << from % 4);
    if ((states_[from / 4] & bits) != bits)
      std::atomic_ref(states_[from / 4]).fetch_or(bits, std::memory_order_relaxed);
  };
  const u64 whole_from = std::min((first + 3) / 4 * 4, end);
  const u64 whole_to = std::max(end / 4 * 4, whole_from);
  set_part(first, whole_from);
  if (whole_to > whole_from) std::memset(states_ + whole_from / 4, kWordIsSet, (whole_to - whole_from) / 4);
  set_part(whole_to, end);
}

u32 Shadow::slot_of(const OriginPointer& origin) {
  if (origin == nullptr) return 0;
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(origins_, [&](const OriginPointer& known) { return known->is_like(*origin); });
  if (found != origins_.end()) return static_cast<u32>(found - origins_.begin()) + 1;
  if (origins_.size() == kOriginSlots) origins_.pop_back();
  origins_.push_back(origin);
  return static_cast<u32>(origins_.size());
}

void Shadow::lower_set_below(u64 byte) {
  u64 known = set_below_.load(std::memory_order_relaxed);
  while (known > byte && !set_below_.compare_exchange_weak(known, byte / 4 * 4, std::memory_order_relaxed)) {
  }
}

void Shadow::unset(u64 byte, const OriginPointer& origin, u8 garbage_bits) {
  keep_bits(byte, garbage_bits);
  const u32 slot = slot_of(origin);
  const std::atomic_ref state(states_[byte / 4]);
  u8 old = state.load(std::memory_order_relaxed);
  while (!state.compare_exchange_weak(
      old, static_cast<u8>((old & kWordIsSet & ~(1U << byte % 4)) | slot << 4), std::memory_order_relaxed)) {
  }
  lower_set_below(byte);
}

void Shadow::copy_from(const Shadow& source, u64 from, u64 to, u64 count) {
  for (u64 done = 0; done < count; ++done) {
    const u64 at = from + done;
    if (const u64 set_end =
            std::min(4 * skip_set_words(source.states_, at / 4, (from + count) / 4), from + count);
        set_end > at) {
      set(to + done, to + done + set_end - at);
      done += set_end - at - 1;
    } else if (source.is_set(at)) {
      set(to + done, to + done + 1);
    } else if (source.states_[at / 4] != 0 || states_[(to + done) / 4] != 0) {
      unset(to + done, source.origin_at(at), source.garbage_bits(at));
    }
  }
}

}  // namespace kw::emulator
