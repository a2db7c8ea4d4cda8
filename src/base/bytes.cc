#include "base/bytes.h"

#include <algorithm>

#include "base/error.h"

namespace kw {

std::string_view ByteReader::string_at(std::uint64_t offset) const {
  bytes_at(offset, 1);
  const std::string_view rest = as_text(data_.subspan(offset));
  const std::size_t length = rest.find('\0');
  if (length == std::string_view::npos) fail("the string at offset {:#x} has no end", origin_ + offset);
  return rest.substr(0, length);
}

std::uint64_t ByteReader::read_uleb128() {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = read<std::uint8_t>();
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail("the number before offset {:#x} is longer than 64 bits", origin_ + position_);
}

void ByteReader::align(std::uint64_t alignment) {
  if (alignment > 1) skip(std::min(remaining(), (alignment - position_ % alignment) % alignment));
}

void ByteReader::fail_past_end(std::uint64_t offset, std::uint64_t count) const {
  fail("cut short or corrupt: {} bytes are needed at offset {:#x}, but the data ends at {:#x}", count,
       origin_ + offset, origin_ + size());
}

}  // namespace kw
