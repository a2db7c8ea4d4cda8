#include "captures/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "base/parallel.h"

namespace kw::captures {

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
  in_pieces(bytes.size(), [&](std::size_t first, std::size_t size) {
    std::memcpy(copy.data() + first, &bytes[first], size);
  });
  return copy;
}

std::uint8_t Memory::written_bits(std::size_t group) const {
  if (is_traced()) return written.data()[group];
  const std::uint8_t* old = before.data() + 8 * group;
  const std::uint8_t* now = after.data() + 8 * group;
  if (std::memcmp(old, now, 8) == 0) return 0;
  unsigned bits = 0;
  for (unsigned byte = 0; byte < 8; ++byte) bits |= old[byte] != now[byte] ? 1U << byte : 0;
  return bits;
}

void Memory::fill_outputs(const Plane& plane, std::uint8_t value) const {
  if (!is_traced()) return;
  in_pieces(plane.size(), [&](std::size_t first, std::size_t size) {
    for (std::size_t group = first / 8; group < (first + size) / 8; ++group) {
      const unsigned bits = written.data()[group] & ~read.data()[group];
      std::uint8_t* bytes = plane.data() + 8 * group;
      if (bits == 0xFF) std::memset(bytes, value, 8);
      for (unsigned byte = 0; bits != 0xFF && bits >> byte != 0; ++byte) {
        if ((bits >> byte & 1) != 0) bytes[byte] = value;
      }
    }
  });
}

void in_pieces(std::size_t size, const std::function<void(std::size_t, std::size_t)>& work) {
  parallel_for((size + kPieceBytes - 1) / kPieceBytes, [&](std::size_t piece) {
    work(piece * kPieceBytes, std::min(kPieceBytes, size - piece * kPieceBytes));
  });
}

}  // namespace kw::captures
