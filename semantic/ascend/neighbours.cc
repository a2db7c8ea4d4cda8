#include "ascend/neighbours.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

namespace kw::semantic {
namespace {

using Kind = Unknown::Kind;

constexpr std::int64_t kLarge = 1024;
constexpr std::int64_t kTile = 16;
constexpr std::int64_t kFew = 2;
constexpr std::size_t kMaxRank = 5;
constexpr double kMaxElements = 1 << 28;

}  // namespace

// The largest first.
std::vector<std::int64_t> Neighbours::sizes() const {
  std::set<std::int64_t> all;
  for (std::size_t i = 0; i < guess_.size(); ++i)
    if (unknowns_[i].kind == Kind::shape && !unknowns_[i].is_given)
      all.insert(guess_[i].begin(), guess_[i].end());
  return {all.rbegin(), all.rend()};
}

std::vector<std::size_t> Neighbours::attributes() const {
  std::vector<std::size_t> all;
  for (std::size_t i = 0; i < guess_.size(); ++i)
    if ((unknowns_[i].kind == Kind::integer || unknowns_[i].kind == Kind::list) && !unknowns_[i].is_given &&
        !guess_[i].empty())
      all.push_back(i);
  return all;
}

void Neighbours::add(Guess changed) {
  for (std::size_t i = 0; i < changed.size(); ++i) {
    if (changed[i] == guess_[i]) continue;
    double elements = 1;
    for (const std::int64_t size : changed[i]) elements *= static_cast<double>(size);
    if (unknowns_[i].is_given ||
        (unknowns_[i].kind == Kind::shape && (elements < 1 || elements > kMaxElements)))
      return;
  }
  if (changed != guess_ && std::ranges::count(made_, changed) == 0) made_.push_back(std::move(changed));
}

void Neighbours::set(std::size_t unknown, Sizes sizes) {
  Guess changed = guess_;
  changed[unknown] = std::move(sizes);
  add(std::move(changed));
}

// An attribute that is 1 or 2 seldom means the size that is.
void Neighbours::replace(std::int64_t from, std::int64_t to) {
  Guess changed = guess_;
  for (std::size_t i = 0; i < changed.size(); ++i)
    if (!unknowns_[i].is_given &&
        (unknowns_[i].kind == Kind::shape || (unknowns_[i].kind != Kind::choice && from > kFew)))
      std::ranges::replace(changed[i], from, to);
  add(std::move(changed));
}

void Neighbours::enlarge(std::size_t tensor, std::int64_t factor) {
  const Sizes& shape = guess_[tensor];
  if (unknowns_[tensor].kind != Kind::shape) return;
  // A pool must also do for the awkward sizes, which have about twice the rows.
  const auto roomy = [&](std::int64_t size) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size * factor * 9 / 4)));
  };
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Sizes larger = shape;
    larger[axis] = axis == 0 ? roomy(shape[0]) : shape[axis] * factor;
    set(tensor, std::move(larger));
    if (axis > 0 || shape.size() >= kMaxRank) continue;
    Sizes stacked = shape;
    stacked.insert(stacked.begin(), roomy(1));
    set(tensor, std::move(stacked));
  }
}

void Neighbours::shrink() {
  for (const std::int64_t size : sizes()) {
    if (size <= kLarge) break;
    for (const std::int64_t smaller : {rows_, kSearchColumns}) {
      // The host code may hold a size against all the elements of another tensor.
      Guess changed = guess_;
      for (std::size_t i = 0; i < changed.size(); ++i) {
        if (unknowns_[i].kind != Kind::shape || unknowns_[i].is_given) continue;
        if (std::reduce(changed[i].begin(), changed[i].end(), std::int64_t{1}, std::multiplies()) == size)
          changed[i] = {size};
        std::ranges::replace(changed[i], size, smaller);
      }
      add(std::move(changed));
    }
  }
}

void Neighbours::make_usual() {
  for (const std::int64_t count : {rows_, kFew}) {
    Guess flat = guess_;
    for (std::size_t i = 0; i < flat.size(); ++i)
      if (unknowns_[i].holds_indices && !unknowns_[i].is_given && !flat[i].empty()) flat[i] = {count};
    add(std::move(flat));
  }
  for (const std::int64_t usual : {kSearchColumns, kTile}) {
    for (const std::size_t i : attributes())
      if (std::ranges::max(guess_[i]) <= 1 && std::ranges::min(guess_[i]) >= 0)
        set(i, Sizes(guess_[i].size(), usual));
    for (const std::int64_t size : sizes())
      if (size % kTile != 0 && std::abs(size - rows_) > 1) replace(size, (size / usual + 1) * usual);
  }
  // The rows may be a length, of which a kernel takes whole tiles.
  for (const std::int64_t length : {kSearchColumns, kLarge}) replace(rows_, length);
}

void Neighbours::halve_and_double() {
  for (const std::int64_t size : sizes())
    if (size % 2 == 0) replace(size, size / 2);
  for (const std::size_t i : attributes())
    if (guess_[i].size() == 1 && guess_[i][0] > 0) set(i, {2 * guess_[i][0]});
  for (const std::int64_t size : sizes()) replace(size, 2 * size);
}

void Neighbours::spread() {
  for (const std::size_t i : attributes())
    for (const std::int64_t number : {0, 1, 2, 3, 8}) set(i, Sizes(guess_[i].size(), number));
  for (const std::int64_t other : {8, 64, 512, 2048, 8192})
    for (const std::int64_t size : sizes()) replace(size, other);
}

}  // namespace kw::semantic
