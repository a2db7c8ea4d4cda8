// Every range of addresses that a kernel may touch. The GPU's addresses are the host's own, as they are
// under the real driver, and a kernel reaches nothing that is not listed here.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>

#include "device/shadow.h"

namespace kw::emulator {

constexpr u64 kPageBytes = 4096;

constexpr u64 round_up(u64 value, u64 step) { return (value + step - 1) / step * step; }

struct Range {
  u64 base = 0;
  u64 size = 0;

  bool holds(u64 first, u64 end) const { return first >= base && end <= base + size; }
};

// Each launch and each copy takes a number, which is higher than all before it.
u64 next_stamp();

struct Allocation {
  enum class Kind : u8 {
    device,      // hipMalloc
    pinned,      // hipHostMalloc, and the runtime's own
    registered,  // the host's memory: hipHostRegister, managed memory, and mappings
    code,        // a code object, with its variables
  };

  Allocation(Kind kind, u64 base, u64 size) : kind(kind), base(base), size(size) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  const Kind kind;
  const u64 base;
  const u64 size;
  u64 mapped_bytes = 0;  // unmapped with the last reference, so that a running kernel never loses them
  u64 pool = 0;
  std::optional<Shadow> shadow;
  std::atomic<u64> last_reader = 0;  // stamps
  std::atomic<u64> last_writer = 0;

  u8* data() const { return std::bit_cast<u8*>(base); }
  bool holds(u64 address) const { return address - base < size; }
  bool is_hosts() const { return kind == Kind::pinned || kind == Kind::registered; }
};

using AllocationPointer = std::shared_ptr<Allocation>;

// The space that is left after each allocation, so that an overrun does not land in the next.
constexpr u64 kGuardBytes = 64 << 10;

class Memory {
 public:
  // Zeros. Null if the host has no room.
  AllocationPointer allocate(Allocation::Kind kind, u64 size);
  void add_host_range(u64 base, u64 size);
  // False if nothing of that kind starts there.
  bool free(u64 base);
  bool remove_host_range(u64 base);
  void remove_host_ranges(u64 first, u64 end);

  AllocationPointer find(u64 address) const;
  u64 device_bytes() const { return device_bytes_; }
  // Changes whenever a range goes.
  u64 removals() const { return removals_.load(std::memory_order_acquire); }

  struct Whereabouts {
    std::string text;  // "4 bytes after a device allocation of 400 bytes"
    bool is_near;      // so the hardware would probably have let it pass
  };
  Whereabouts describe(u64 address, u32 bytes) const;

  // A copy by the DMA engines, which the shadows follow.
  void copy(void* to, const void* from, u64 size) const;

 private:
  mutable std::shared_mutex mutex_;
  std::map<u64, AllocationPointer> owned_;
  std::multimap<u64, AllocationPointer> host_ranges_;  // These may overlap.
  std::deque<Range> freed_;
  std::atomic<u64> next_address_ = u64{0x2000} << 32;
  std::atomic<u64> device_bytes_ = 0;
  std::atomic<u64> removals_ = 0;
};

Memory& memory();

std::string describe(const Allocation& allocation);

// One thread's last few allocations, so that most accesses take no lock.
class AllocationCache {
 public:
  // Points at null if there is none. It lasts until the next call.
  const AllocationPointer& find(u64 address) {
    for (u32 i = 0; i < kSize; ++i) {
      if (address - ranges_[i].base < ranges_[i].size) return entries_[i];
    }
    return fetch(address);
  }
  void forget_removed();
  void clear();

 private:
  static constexpr u32 kSize = 16;

  const AllocationPointer& fetch(u64 address);

  std::array<Range, kSize> ranges_{};
  std::array<AllocationPointer, kSize> entries_;
  u32 next_ = 0;
  u64 removals_ = 0;
};

}  // namespace kw::emulator
