#include "captures/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "base/parallel.h"

namespace kw::captures {
namespace {

template <typename Value>
void set_outputs(const Memory& memory, const Plane& plane, Value value_for) {
  if (!memory.is_traced()) return;
  in_pieces(memory.before.size(), [&](std::size_t first, std::size_t size) {
    for (std::size_t group = first / 8; group < (first + size) / 8; ++group) {
      const unsigned bits = memory.written.data()[group] & ~memory.read.data()[group];
      std::uint8_t* bytes = plane.data() + 8 * group;
      const std::uint8_t* results = memory.after.data() + 8 * group;
      for (unsigned byte = 0; bits >> byte != 0; ++byte) {
        if ((bits >> byte & 1) != 0) bytes[byte] = value_for(results[byte]);
      }
    }
  });
}

}  // namespace

Plane::Plane(std::size_t size) : bytes_(nullptr, Unmap{size}) {
  if (size == 0) return;
  void* mapped = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  ::madvise(mapped, size, MADV_HUGEPAGE);
  bytes_.reset(static_cast<std::uint8_t*>(mapped));
}

void Plane::Unmap::operator()(std::uint8_t* bytes) const { ::munmap(bytes, size); }

Plane Plane::copy_of(Bytes bytes) {
  Plane copy(bytes.size());
  copy.assign(bytes);
  return copy;
}

void Plane::assign(Bytes bytes) const {
  in_pieces(bytes.size(),
            [&](std::size_t first, std::size_t size) { std::memcpy(data() + first, &bytes[first], size); });
}

std::uint8_t Memory::changed_bits(std::size_t group) const {
  const std::uint8_t* old = before.data() + 8 * group;
  const std::uint8_t* now = after.data() + 8 * group;
  if (std::memcmp(old, now, 8) == 0) return 0;
  unsigned bits = 0;
  for (unsigned byte = 0; byte < 8; ++byte) bits |= old[byte] != now[byte] ? 1U << byte : 0;
  return bits;
}

void Memory::clear_outputs() const {
  set_outputs(*this, before, [](std::uint8_t) { return 0; });
}

void Memory::poison_outputs() const {
  set_outputs(*this, before, [](std::uint8_t result) { return result == kPoison ? kPoison - 1 : kPoison; });
}

void Memory::put_stale_outputs(const Plane& plane) const { set_outputs(*this, plane, std::identity()); }

bool is_filled_with(Bytes bytes, std::uint8_t value) {
  return bytes.empty() ||
         (bytes[0] == value && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

void in_pieces(std::size_t size, const std::function<void(std::size_t, std::size_t)>& work) {
  parallel_for((size + kPieceBytes - 1) / kPieceBytes, [&](std::size_t piece) {
    work(piece * kPieceBytes, std::min(kPieceBytes, size - piece * kPieceBytes));
  });
}

}  // namespace kw::captures
