// The globals and the stack of one core: the objects, arrays and records that only its scalar unit sees.
//
// Each byte is known, unset, or a piece of a number that depends on data. So a record can be copied in any
// way, and its members come out as they went in.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ascend/machine/terms.h"

namespace kw::ascend {

class PrivateMemory {
 public:
  PrivateMemory(Terms& terms, std::string_view globals);

  std::int64_t size() const { return top_; }
  bool holds(std::int64_t offset, std::int64_t count) const {
    return offset >= 0 && count >= 0 && count <= top_ - offset;
  }
  // Adds unset bytes, and says where they start. Null past the limit.
  std::optional<std::int64_t> push(std::int64_t count);
  void pop_to(std::int64_t size) { top_ = size; }

  // Of 1 to 8 bytes, sign-extended. Null if none of them is set.
  std::optional<Scalar> load(std::int64_t offset, int count);
  void store(std::int64_t offset, int count, Scalar value);
  void write(std::int64_t offset, std::string_view bytes);
  void copy(std::int64_t to, std::int64_t from, std::int64_t count);
  void fill(std::int64_t offset, std::uint8_t byte, std::int64_t count);

 private:
  using Tag = std::uint32_t;

  // Several members that were loaded as one number, as the ABI does to pass a small record.
  struct Bundle {
    std::int64_t bytes = 0;
    std::array<Tag, 8> tags{};
  };

  Terms& terms_;
  std::vector<std::uint8_t> bytes_;
  std::vector<Tag> tags_;
  std::int64_t top_;
  std::unordered_map<std::uint32_t, Bundle> bundles_;  // by the sum that stands for each
};

}  // namespace kw::ascend
