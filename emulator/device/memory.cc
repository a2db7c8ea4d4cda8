#include "device/memory.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <ranges>

#include "checks/garbage.h"

namespace kw::emulator {
namespace {

// The driver aligns large allocations to this, and the kernels' `free` finds its slabs by it.
constexpr u64 kLargePageBytes = 2 << 20;
constexpr std::size_t kFreedRemembered = 4096;

std::string bytes_text(u64 count) { return fmt::format("{} byte{}", count, count == 1 ? "" : "s"); }

}  // namespace

Allocation::~Allocation() {
  if (mapped_bytes != 0) ::munmap(data(), mapped_bytes);
}

u64 next_stamp() {
  static std::atomic<u64> last = 0;
  return ++last;
}

Memory& memory() {
  static auto* the_memory = new Memory;  // Kernels may still be running when the process ends.
  return *the_memory;
}

std::string describe(const Allocation& allocation) {
  constexpr const char* kNames[] = {"a device allocation", "a pinned allocation",
                                    "a registered or managed range", "a code object"};
  return fmt::format("{} of {}", kNames[static_cast<u32>(allocation.kind)], bytes_text(allocation.size));
}

AllocationPointer Memory::allocate(Allocation::Kind kind, u64 size) {
  const bool has_shadow = kind == Allocation::Kind::device;
  const u64 shadow_at = round_up(size, kPageBytes);
  const u64 mapped =
      round_up(shadow_at + (has_shadow ? Shadow::size_for(size) : 0), kPageBytes) + 2 * kGuardBytes;
  // No address is given out twice, so a use after free cannot land in a newer allocation.
  const u64 alignment = size >= kLargePageBytes ? kLargePageBytes : kPageBytes;
  void* wanted =
      std::bit_cast<void*>(round_up(next_address_.fetch_add(mapped + alignment - kPageBytes), alignment));
  void* start =
      ::mmap(wanted, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;

  auto allocation = std::make_shared<Allocation>(kind, std::bit_cast<u64>(start), size);
  allocation->mapped_bytes = mapped;
  if (has_shadow) {
    allocation->shadow.emplace().attach(allocation->data() + shadow_at, size);
    device_bytes_ += size;
  }
  const std::lock_guard lock(mutex_);
  owned_.emplace(allocation->base, allocation);
  return allocation;
}

bool Memory::free(u64 base) {
  const std::lock_guard lock(mutex_);
  const auto node = owned_.extract(base);
  if (!node) return false;
  if (node.mapped()->shadow) device_bytes_ -= node.mapped()->size;
  if (freed_.size() == kFreedRemembered) freed_.pop_front();
  freed_.push_back({base, node.mapped()->size});
  ++removals_;
  return true;
}

void Memory::add_host_range(u64 base, u64 size) {
  const std::lock_guard lock(mutex_);
  host_ranges_.emplace(base, std::make_shared<Allocation>(Allocation::Kind::registered, base, size));
}

bool Memory::remove_host_range(u64 base) {
  const std::lock_guard lock(mutex_);
  const auto [first, end] = host_ranges_.equal_range(base);
  if (first == end) return false;
  host_ranges_.erase(std::prev(end));
  ++removals_;
  return true;
}

void Memory::remove_host_ranges(u64 first, u64 end) {
  const std::lock_guard lock(mutex_);
  host_ranges_.erase(host_ranges_.lower_bound(first), host_ranges_.lower_bound(end));
  ++removals_;
}

AllocationPointer Memory::find(u64 address) const {
  const std::shared_lock lock(mutex_);
  if (const auto after = owned_.upper_bound(address);
      after != owned_.begin() && std::prev(after)->second->holds(address))
    return std::prev(after)->second;
  for (auto range = host_ranges_.upper_bound(address); range != host_ranges_.begin();) {
    if ((--range)->second->holds(address)) return range->second;
  }
  return nullptr;
}

Memory::Whereabouts Memory::describe(u64 address, u32 bytes) const {
  const std::shared_lock lock(mutex_);
  for (const Range& range : freed_) {
    if (address - range.base < range.size)
      return {fmt::format("at byte {} of an allocation of {} that was freed", address - range.base,
                          bytes_text(range.size)),
              false};
  }
  const Allocation* nearest = nullptr;
  u64 least = kGuardBytes;
  const auto consider = [&](const auto& ranges) {
    const auto after = ranges.upper_bound(address);
    const auto first = after == ranges.begin() ? after : std::prev(after);
    for (const auto& [base, allocation] :
         std::ranges::subrange(first, after == ranges.end() ? after : std::next(after))) {
      const u64 distance =
          address < base ? base - address : address - std::min(address, base + allocation->size);
      if (distance < least) std::tie(nearest, least) = std::pair(allocation.get(), distance);
    }
  };
  consider(owned_);
  consider(host_ranges_);
  if (nearest == nullptr) return {fmt::format("at {:#x}, which is in no allocation", address), false};
  const std::string what = emulator::describe(*nearest);
  if (address < nearest->base) return {fmt::format("{} before {}", bytes_text(least), what), true};
  return {fmt::format("at byte {} of {}, ending {} past it", address - nearest->base, what,
                      bytes_text(address + bytes - nearest->base - nearest->size)),
          true};
}

void Memory::copy(void* to, const void* from, u64 size) const {
  const auto shadowed = [&](const void* start) -> std::pair<AllocationPointer, u64> {
    const auto address = std::bit_cast<u64>(start);
    const AllocationPointer found = find(address);
    if (found == nullptr || !found->shadow || !found->holds(address + size - 1)) return {};
    return {found, address - found->base};
  };
  const auto [source, read_at] = shadowed(from);
  const auto [target, written_at] = shadowed(to);
  if (source && target) {
    target->shadow->copy_from(*source->shadow, read_at, written_at, size);
  } else if (target) {
    target->shadow->set(written_at, written_at + size);
  } else if (source) {
    const u64 first = source->shadow->find_garbage(read_at, read_at + size);
    if (first != read_at + size) report_use(*source->shadow->origin_at(first), Use::reaches_host);
  }
  std::memmove(to, from, size);
  if (const AllocationPointer written = find(std::bit_cast<u64>(to))) written->last_writer = next_stamp();
}

const AllocationPointer& AllocationCache::fetch(u64 address) {
  const u32 index = next_++ % kSize;
  const AllocationPointer& found = entries_[index] = memory().find(address);
  ranges_[index] = found != nullptr ? Range{found->base, found->size} : Range{};
  return found;
}

void AllocationCache::clear() {
  ranges_ = {};
  entries_ = {};
  next_ = 0;
}

void AllocationCache::forget_removed() {
  if (const u64 now = memory().removals(); std::exchange(removals_, now) != now) clear();
}

}  // namespace kw::emulator
