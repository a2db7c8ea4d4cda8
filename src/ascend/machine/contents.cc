#include "ascend/machine/contents.h"

namespace kw::ascend {
namespace {

// Any part of it means something by itself.
bool is_a_run(const Value& value) { return value.is_view() || value.kind == Value::Kind::formula; }

}  // namespace

std::optional<Value> Contents::find(std::uint32_t space, std::int64_t address, std::int64_t bytes) const {
  auto entry = entries_.upper_bound({space, address});
  if (entry == entries_.begin()) return std::nullopt;
  --entry;
  const auto [entry_space, begin] = entry->first;
  if (entry_space != space || address + bytes > entry->second.end) return std::nullopt;
  Value value = entry->second.value;
  if (!is_a_run(value))
    return begin == address && address + bytes == entry->second.end ? std::optional(value) : std::nullopt;
  value.scalar.constant = limited(limited(value.scalar.constant) + address - begin);
  return value;
}

void Contents::remember(std::uint32_t space, std::int64_t address, std::int64_t bytes, const Value& value) {
  forget(space, address, address + bytes);
  entries_[{space, address}] = {address + bytes, value};
}

Contents::Entries::const_iterator Contents::first_past(std::uint32_t space, std::int64_t address) const {
  const auto first = entries_.lower_bound({space, address});
  if (first == entries_.begin()) return first;
  const auto before = std::prev(first);
  return before->first.first == space && before->second.end > address ? before : first;
}

void Contents::forget(std::uint32_t space, std::int64_t begin, std::int64_t end) {
  if (entries_.empty() || begin >= end) return;
  const auto first = first_past(space, begin);
  const Entries::const_iterator after = entries_.lower_bound({space, end});
  if (first == after) return;
  const auto [head_start, head] = *first;
  auto [tail_start, tail] = *std::prev(after);
  entries_.erase(first, after);
  if (head_start.second < begin && is_a_run(head.value)) entries_[head_start] = {begin, head.value};
  if (tail.end > end && is_a_run(tail.value)) {
    tail.value.scalar.constant = limited(limited(tail.value.scalar.constant) + end - tail_start.second);
    entries_[{space, end}] = tail;
  }
}

Contents Contents::part(std::uint32_t space, std::int64_t begin, std::int64_t end) const {
  Contents part;
  for (auto entry = first_past(space, begin); entry != entries_.end() && entry->first < std::pair(space, end);
       ++entry)
    if (is_a_run(entry->second.value) || entry->second.value.is_known_integer())
      part.entries_.insert(part.entries_.end(), *entry);
  return part;
}

std::vector<Value> Contents::values() const {
  std::vector<Value> all;
  all.reserve(entries_.size());
  for (const auto& [start, entry] : entries_) all.push_back(entry.value);
  return all;
}

}  // namespace kw::ascend
