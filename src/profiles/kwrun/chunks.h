// The lower half of the .kwrun reader: chunks, and the fields of a record.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/error.h"
#include "model/kernel.h"

namespace kw::kwrun {

// Times are nanoseconds since 1970. These bounds keep their sums far from overflow.
inline constexpr std::uint64_t kLatestTime = std::uint64_t{1} << 62;
inline constexpr std::uint64_t kLongestDuration = std::uint64_t{1} << 52;

class Fields {
 public:
  explicit Fields(ByteReader bytes) : bytes_(bytes) {}

  std::uint64_t number(std::uint64_t most = UINT64_MAX) {
    const std::uint64_t value = bytes_.read_uleb128();
    if (value > most)
      fail("the number before offset {} is out of range", bytes_.origin() + bytes_.position());
    return value;
  }
  std::uint32_t small() { return static_cast<std::uint32_t>(number(UINT32_MAX)); }
  std::int64_t duration() { return static_cast<std::int64_t>(number(kLongestDuration)); }
  // Of items that follow, each at least a byte long.
  std::uint64_t count() { return number(bytes_.remaining()); }
  std::int64_t difference() {
    const std::uint64_t zigzag = number();
    return static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }
  double real() { return bytes_.read<double>(); }
  std::string text() { return std::string(as_text(bytes_.take(number()))); }
  // Later writers have added fields to the end of some records.
  bool has_more() const { return !bytes_.at_end(); }
  Extent3 extent() { return {small(), small(), small()}; }

 private:
  ByteReader bytes_;
};

// Visits each intact chunk, and returns how many bytes were torn or damaged.
std::uint64_t for_each_chunk(std::string_view file,
                             const std::function<void(std::uint32_t writer, ByteReader payload)>& visit);

// The id in the launcher's first record, or "" if the file does not open with one.
std::string session_of(std::string_view file);
// Whether that record says that the GPU's load is sampled.
bool samples_load(std::string_view file);

}  // namespace kw::kwrun
