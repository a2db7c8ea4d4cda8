// What one core knows of the numbers in its UB and its local arrays: what the scalar unit stored
// there, and which bytes of GM a copy brought in. Without it, a length that Cube reads from GM and
// Vector reads from its copy in UB would look like two unrelated numbers.
#pragma once

#include <map>

#include "ascend/machine/value.h"

namespace kw::ascend {

class Contents {
 public:
  // A number, a formula, or a view of the bytes in GM that are at `address` now. Null if nothing is known.
  std::optional<Value> find(std::uint32_t space, std::int64_t address, std::int64_t bytes) const;
  void remember(std::uint32_t space, std::int64_t address, std::int64_t bytes, const Value& value);
  void forget(std::uint32_t space, std::int64_t begin, std::int64_t end);
  // The entries that reach into those bytes, less the numbers that are not known.
  Contents part(std::uint32_t space, std::int64_t begin, std::int64_t end) const;
  std::vector<Value> values() const;
  std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    std::int64_t end;
    Value value;
  };

  using Entries = std::map<std::pair<std::uint32_t, std::int64_t>, Entry>;

  Entries::const_iterator first_past(std::uint32_t space, std::int64_t address) const;

  Entries entries_;  // they never overlap
};

}  // namespace kw::ascend
