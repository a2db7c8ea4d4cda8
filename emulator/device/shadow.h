// What is known about each byte of a memory that only the GPU writes: whether it was ever set.
//
// One byte describes a word. Its low four bits say which of the word's bytes are set. Its high four name
// an Origin, if the other bytes hold something that was made from garbage.
//
// Bit fields, and masks of lanes that the compiler spills, have good bits beside garbage in one byte. So for
// the few bytes that were made from garbage, a table says which bits the twin had otherwise.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "checks/findings.h"

namespace kw::emulator {

constexpr u8 kWordIsSet = 0x0F;

class Shadow {
 public:
  static constexpr u64 size_for(u64 bytes) { return bytes / 4 + 8; }

  // `states` starts as zeros.
  void attach(u8* states, u64 bytes);

  u8* states() { return states_; }

  bool is_set(u64 byte) const { return bit(states_[byte / 4], byte % 4); }
  // Quick, and may say no of a long range that is set.
  bool is_known_set(u64 first, u64 end) { return is_known_set_below(end) || scan(first, end); }
  bool is_known_set_below(u64 end) const { return end <= set_below_.load(std::memory_order_relaxed); }
  // Null for a byte that was simply never written.
  OriginPointer origin_at(u64 byte) const;
  // Of a byte that is not set. Zero if nothing is known, and all of it is garbage.
  u8 garbage_bits(u64 byte) const;
  // The first byte of the range that has an origin, or `end`.
  u64 find_garbage(u64 first, u64 end) const;

  void set(u64 first, u64 end);
  void unset(u64 byte, const OriginPointer& origin, u8 garbage_bits);
  void copy_from(const Shadow& source, u64 from, u64 to, u64 count);

 private:
  bool scan(u64 first, u64 end);
  u32 slot_of(const OriginPointer& origin);
  void lower_set_below(u64 byte);
  void keep_bits(u64 byte, u8 garbage_bits);

  u8* states_ = nullptr;
  u64 bytes_ = 0;
  std::atomic<u64> set_below_ = 0;
  mutable std::mutex mutex_;
  std::vector<OriginPointer> origins_;
  std::atomic<bool> has_bits_ = false;
  std::unordered_map<u64, u8> bits_;
};

// The shadow of LDS or of scratch memory, which each block and wavefront starts afresh.
class OwnedShadow : public Shadow {
 public:
  void reset(u64 bytes) {
    storage_.assign(size_for(bytes), 0);
    attach(storage_.data(), bytes);
  }

 private:
  std::vector<u8> storage_;
};

}  // namespace kw::emulator
