#include "capture/snapshot.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <optional>
#include <string_view>

namespace kw::agent {
namespace {

using captures::Allocation;
using captures::kPageBytes;
using captures::Range;

static_assert(kPageBytes == AccessTable::kPageBytes);

constexpr std::uint64_t kMaskBytes = kPageBytes / 8;
constexpr std::uint64_t kSlotBytes = sizeof(std::uint64_t) + 2 * kMaskBytes + kPageBytes;
constexpr std::uint64_t kMostSlots = 1 << 21;
constexpr std::uint64_t kLargestConstant = 64 << 10;  // constants are read without the probe's knowledge
constexpr std::uint64_t kMappingBytes = 2 << 20;
constexpr std::uint64_t kMostBytesOfAPool = 1 << 30;
constexpr std::uint64_t kMostReachableBytes = std::uint64_t{8} << 30;

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

void fetch(void* to, CUdeviceptr from, std::uint64_t size) { driver().cuMemcpy(address_of(to), from, size); }

template <class T>
std::optional<T> attribute(CUpointer_attribute which, std::uint64_t address) {
  T value{};
  return driver().cuPointerGetAttribute.attempt(&value, which, address) ? std::optional(value) : std::nullopt;
}

std::optional<Allocation> allocation_at(std::uint64_t address) {
  const auto start = attribute<std::uint64_t>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address);
  const auto size = start ? attribute<std::uint64_t>(CU_POINTER_ATTRIBUTE_RANGE_SIZE, address) : std::nullopt;
  if (!size || !Range{*start, *size}.holds(address)) return std::nullopt;
  Allocation found{{*start, *size}};
  if (attribute<unsigned>(CU_POINTER_ATTRIBUTE_IS_MANAGED, address).value_or(0) != 0) {
    found.place = captures::Place::managed;
  } else if (attribute<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CU_MEMORYTYPE_HOST) {
    found.place = captures::Place::pinned;
  }
  return found;
}

bool is_on_a_peer(const Allocation& allocation, std::uint64_t address) {
  const int own = current_device();
  return allocation.place == captures::Place::device &&
         attribute<int>(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address).value_or(own) != own;
}

// What is known to hold the address, or nothing.
const Range* owner_of(const captures::SavedLaunch& launch, std::uint64_t address) {
  for (const Allocation& known : launch.allocations) {
    if (known.range.holds(address)) return &known.range;
  }
  for (const captures::Variable& variable : launch.variables) {
    if (variable.range.holds(address)) return &variable.range;
  }
  return nullptr;
}

// Copies each page's part of a table, from the slots into the order of the launch's pages.
std::vector<std::uint8_t> gather(const void* table, std::uint64_t bytes_each,
                                 const std::vector<std::optional<std::uint64_t>>& slots) {
  std::vector<std::uint8_t> plane(slots.size() * bytes_each);
  for (std::size_t first = 0, end = 0; first < slots.size(); first = end) {
    for (end = first + 1; slots[first] && end < slots.size() && slots[end] == *slots[first] + (end - first);)
      ++end;
    if (slots[first])
      fetch(&plane[first * bytes_each], address_of(table) + *slots[first] * bytes_each,
            (end - first) * bytes_each);
  }
  return plane;
}

void find_touched_allocations(captures::SavedLaunch& launch, const Planes& planes) {
  std::uint64_t offset = 0;
  for (const Range& run : launch.pages) {
    for (std::uint64_t at = 0; at < run.size; at += 8) {
      const unsigned touched = planes.read[(offset + at) / 8] | planes.written[(offset + at) / 8];
      if (touched == 0) continue;
      const std::uint64_t address = run.address + at + std::countr_zero(touched);
      const Range* owner = owner_of(launch, address);
      if (const auto found = owner == nullptr ? allocation_at(address) : std::nullopt) {
        if (is_on_a_peer(*found, address)) throw Failure("it uses the memory of another GPU");
        owner = &launch.allocations.emplace_back(*found).range;
      }
      if (owner != nullptr) at = std::max(at, (owner->end() - 1 - run.address) / 8 * 8);
    }
    offset += run.size;
  }
}

// A reserved range of addresses, such as an expandable segment of PyTorch, is mapped only in part.
Range mapped_part(const Allocation& whole, std::uint64_t address) {
  const Range& allocation = whole.range;
  const std::uint64_t first = allocation.size <= kMostBytesOfAPool ? allocation.address : address;
  const std::uint64_t last = std::min(allocation.end(), first + kMostBytesOfAPool);
  if (whole.place != captures::Place::device) return {first, last - first};
  // cuMemcpy would take an unmapped address for the host's, and crash the program.
  const auto is_mapped = [](std::uint64_t byte) {
    char ignored = 0;
    return driver().cuMemcpyDtoH.attempt(&ignored, byte, 1);
  };
  std::uint64_t low = address / kMappingBytes * kMappingBytes;
  std::uint64_t high = low + kMappingBytes;
  if (!is_mapped(address)) return {};
  while (low > first && is_mapped(low - 1)) low -= kMappingBytes;
  while (high < last && is_mapped(high)) high += kMappingBytes;
  return {std::max(low, first), std::min(high, last) - std::max(low, first)};
}

class Reach {
 public:
  explicit Reach(captures::SavedLaunch& launch) : launch_(launch) {}

  std::vector<Range> follow() {
    for (const captures::Variable& variable : launch_.variables) found_.push_back(variable.range);
    for (const std::string& argument : launch_.arguments) scan(argument);
    std::string content;
    // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile
    for (std::size_t next = 0; next < found_.size(); ++next) {
      content.resize(found_[next].size);
      fetch(content.data(), found_[next].address, content.size());
      scan(content);
    }
    return found_;
  }

 private:
  void scan(std::string_view bytes) {
    for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      if (word >> 32 != 0 && word >> 48 == 0 && total_ < kMostReachableBytes) add(word);
    }
  }

  void add(std::uint64_t address) {
    if (std::ranges::any_of(found_, [&](const Range& range) { return range.holds(address); })) return;
    const std::optional<Allocation> allocation = allocation_at(address);
    if (!allocation) return;
    if (is_on_a_peer(*allocation, address)) throw Failure("it can reach the memory of another GPU");
    const Range part = mapped_part(*allocation, address);
    if (part.size == 0) return;
    found_.push_back(part);
    launch_.allocations.push_back({part, allocation->place});
    total_ += part.size;
  }

  captures::SavedLaunch& launch_;
  std::vector<Range> found_;
  std::uint64_t total_ = 0;
};

}  // namespace

AccessTrace::AccessTrace() {
  std::size_t free = 0;
  std::size_t total = 0;
  driver().cuMemGetInfo(&free, &total);
  table_.slots = std::clamp<std::uint64_t>(std::bit_floor(free / 2 / kSlotBytes), 64, kMostSlots);
  driver().cuMemAlloc(&memory_, kPageBytes + table_.slots * kSlotBytes);
  table_.pages = reinterpret_cast<unsigned long long*>(static_cast<char*>(table()) + kPageBytes);
  table_.read = reinterpret_cast<unsigned*>(table_.pages + table_.slots);
  table_.written = table_.read + table_.slots * AccessTable::kMaskWords;
  table_.overwritten =
      reinterpret_cast<unsigned char*>(table_.written + table_.slots * AccessTable::kMaskWords);
  driver().cuMemsetD8(memory_, 0, address_of(table_.overwritten) - memory_);
  driver().cuMemcpy(memory_, address_of(&table_), sizeof table_);
  driver().cuCtxSynchronize();
}

AccessTrace::~AccessTrace() { driver().cuMemFree.attempt(memory_); }

Planes AccessTrace::collect(captures::SavedLaunch& launch) const {
  AccessTable outcome{};
  fetch(&outcome, memory_, sizeof outcome);
  if (outcome.is_full != 0) {
    throw Failure("it touches more than the " + std::to_string(table_.slots * kPageBytes >> 20) +
                  " MiB that there was room to trace; try --whole");
  }
  std::vector<std::uint64_t> owners(table_.slots);
  fetch(owners.data(), address_of(table_.pages), owners.size() * sizeof owners[0]);
  std::map<std::uint64_t, std::uint64_t> slot_at;
  std::vector<Range> wanted;
  for (std::uint64_t slot = 0; slot < owners.size(); ++slot) {
    if (owners[slot] == 0) continue;
    slot_at.emplace(owners[slot] * kPageBytes, slot);
    wanted.push_back({owners[slot] * kPageBytes, kPageBytes});
  }
  std::erase_if(launch.variables, [&](const captures::Variable& variable) {
    const auto touched = slot_at.lower_bound(variable.range.address / kPageBytes * kPageBytes);
    return variable.range.size > kLargestConstant &&
           (touched == slot_at.end() || touched->first >= variable.range.end());
  });
  for (const captures::Variable& variable : launch.variables) wanted.push_back(variable.range);
  launch.pages = rounded_out(std::move(wanted), kPageBytes);

  std::vector<std::optional<std::uint64_t>> slots;
  for (const Range& run : launch.pages) {
    for (std::uint64_t page = run.address; page < run.end(); page += kPageBytes) {
      const auto found = slot_at.find(page);
      slots.push_back(found != slot_at.end() ? std::optional(found->second) : std::nullopt);
    }
  }
  Planes planes{.before = gather(table_.overwritten, kPageBytes, slots),
                .read = gather(table_.read, kMaskBytes, slots),
                .written = gather(table_.written, kMaskBytes, slots)};
  find_touched_allocations(launch, planes);
  planes.after = read_pages(launch);
  for (std::size_t i = 0; i < planes.after.size(); ++i) {
    if ((planes.written[i / 8] >> i % 8 & 1) == 0) planes.before[i] = planes.after[i];
  }
  return planes;
}

void find_reachable_memory(captures::SavedLaunch& launch) {
  launch.pages = rounded_out(Reach(launch).follow(), kPageBytes);
}

std::vector<std::uint8_t> read_pages(const captures::SavedLaunch& launch) {
  std::vector<Range> owners;
  for (const Allocation& allocation : launch.allocations) owners.push_back(allocation.range);
  for (const captures::Variable& variable : launch.variables) owners.push_back(variable.range);
  std::vector<std::uint8_t> plane(launch.saved_bytes(), captures::kFiller);
  std::uint64_t offset = 0;
  for (const Range& run : launch.pages) {
    for (const Range& owner : owners) {
      const std::uint64_t first = std::max(run.address, owner.address);
      const std::uint64_t end = std::min(run.end(), owner.end());
      if (first < end) fetch(&plane[offset + first - run.address], first, end - first);
    }
    offset += run.size;
  }
  return plane;
}

}  // namespace kw::agent
