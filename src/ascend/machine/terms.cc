#include "ascend/machine/terms.h"

#include <numeric>
#include <set>

namespace kw::ascend {
namespace {

// Past these, an expression is kept as an atom about which nothing is known.
constexpr std::uint16_t kDeepestTerm = 48;
constexpr std::size_t kMaxParts = 16;

constexpr Bounds kTruth{0, 1};

// Arithmetic on limits keeps "no limit" as it is.
std::int64_t sum_of_limits(std::int64_t a, std::int64_t b, std::int64_t unlimited) {
  return a == unlimited || b == unlimited ? unlimited : limited(a + b);
}

Bounds product_of(Bounds a, Bounds b) {
  const auto [least, most] = std::minmax({limited_product(a.least, b.least), limited_product(a.least, b.most),
                                          limited_product(a.most, b.least), limited_product(a.most, b.most)});
  return {least, most};
}

}  // namespace

Terms::Terms() : sums_(1) {}

std::uint64_t Terms::hash(Scalar scalar) const {
  return mix(sums_[scalar.sum].hash, static_cast<std::uint64_t>(scalar.constant));
}

std::uint32_t Terms::intern(std::vector<Part> parts) {
  if (parts.empty()) return 0;
  std::uint64_t hash = 0;
  for (const Part& part : parts) hash += mix(atoms_[part.atom].hash, static_cast<std::uint64_t>(part.factor));
  const auto [entry, is_new] = sums_by_hash_.try_emplace(hash, sums_.size());
  if (is_new) sums_.push_back({std::move(parts), hash});
  return entry->second;
}

Scalar Terms::intern(Atom atom) {
  if (atom.bounds.least == atom.bounds.most) return {atom.bounds.least};
  for (const Scalar operand : {atom.left, atom.right})
    for (const Part& part : sums_[operand.sum].parts)
      atom.depth = std::max<std::uint16_t>(atom.depth, atoms_[part.atom].depth + 1);
  if (atom.depth > kDeepestTerm) atom = {.bounds = atom.bounds, .hash = atom.hash, .computed_by = 0};
  const auto [entry, is_new] = atoms_by_hash_.try_emplace(atom.hash, atoms_.size());
  if (is_new) atoms_.push_back(atom);
  return {0, intern(std::vector<Part>{{entry->second, 1}})};
}

Scalar Terms::unknown(std::uint64_t identity, Bounds bounds, std::int32_t computed_by) {
  return intern(Atom{.bounds = bounds, .hash = mix(1, identity), .computed_by = computed_by});
}

Scalar Terms::opaque(std::uint64_t function, Scalar a, Scalar b, Bounds bounds) {
  return intern(
      Atom{.left = a, .right = b, .bounds = bounds, .hash = mix(mix(mix(2, function), hash(a)), hash(b))});
}

Scalar Terms::derived(Op op, Scalar a, Scalar b, Bounds bounds) {
  const std::uint64_t identity = mix(mix(mix(3, static_cast<std::uint64_t>(op)), hash(a)), hash(b));
  return intern(Atom{.op = op, .left = a, .right = b, .bounds = bounds, .hash = identity});
}

Scalar Terms::select(Scalar condition, Scalar then, Scalar otherwise) {
  if (hash(then) == hash(otherwise)) return then;
  const Bounds a = bounds(then);
  const Bounds b = bounds(otherwise);
  return opaque(mix(hash(then), hash(otherwise)), condition, opaque(0, then, otherwise),
                {std::min(a.least, b.least), std::max(a.most, b.most)});
}

// a + factor * b
Scalar Terms::combine(Scalar a, std::int64_t factor, Scalar b) {
  const std::int64_t constant = limited(limited(a.constant) + limited_product(factor, b.constant));
  if (b.is_known() || factor == 0) return {constant, a.sum};
  std::vector<Part> parts = sums_[a.sum].parts;
  for (const Part& part : sums_[b.sum].parts) {
    auto place = std::ranges::lower_bound(parts, part.atom, {}, &Part::atom);
    if (place == parts.end() || place->atom != part.atom) place = parts.insert(place, {part.atom, 0});
    place->factor = limited(place->factor + limited_product(factor, part.factor));
    if (place->factor == 0) parts.erase(place);
  }
  if (parts.size() > kMaxParts) return opaque(static_cast<std::uint64_t>(factor), a, b);
  return {constant, intern(std::move(parts))};
}

Scalar Terms::compare(Op op, Scalar difference) {
  const Bounds range = bounds(difference);
  if (op == Op::less && (range.most < 0 || range.least >= 0)) return {range.most < 0 ? 1 : 0};
  if (op == Op::equal && (range.most < 0 || range.least > 0)) return {0};
  if (difference.is_known()) return {1};
  return derived(op, difference, {}, kTruth);
}

Scalar Terms::apply(Op op, Scalar a, Scalar b) {
  if (a.is_known() && b.is_known())
    if (const auto result = fold(op, a.constant, b.constant)) return {*result};
  switch (op) {
    case Op::add:
      return combine(a, 1, b);
    case Op::subtract:
      return combine(a, -1, b);
    case Op::multiply:
      if (a.is_known() || b.is_known())
        return a.is_known() ? combine({}, a.constant, b) : combine({}, b.constant, a);
      if (hash(b) < hash(a)) std::swap(a, b);
      break;
    case Op::less:
    case Op::equal:
      return compare(op, combine(a, -1, b));
    case Op::less_equal:
      return compare(Op::less, combine(combine(a, -1, b), -1, {1}));
    case Op::greater:
      return apply(Op::less, b, a);
    case Op::greater_equal:
      return apply(Op::less_equal, b, a);
    case Op::not_equal:
      return apply(Op::equal, apply(Op::equal, a, b), {0});
    case Op::logical_and:
    case Op::logical_or:
      if (a.is_known()) std::swap(a, b);
      if (!b.is_known()) break;
      return (b.constant != 0) == (op == Op::logical_or) ? Scalar{b.constant != 0 ? 1 : 0}
                                                         : apply(Op::not_equal, a, {0});
    default:
      break;
  }
  return derived(op, a, b, bounds_of(op, a, b));
}

Bounds Terms::bounds_of(Op op, Scalar a, Scalar b) const {
  const Bounds x = bounds(a);
  const Bounds y = bounds(b);
  if (op == Op::logical_and || op == Op::logical_or) return kTruth;
  if (op == Op::multiply) return product_of(x, y);
  if (op == Op::min) return {std::min(x.least, y.least), std::min(x.most, y.most)};
  if (op == Op::max) return {std::max(x.least, y.least), std::max(x.most, y.most)};
  if (op == Op::bit_and && (x.least >= 0 || y.least >= 0)) return {0, y.least >= 0 ? y.most : x.most};
  if (y.least <= 0) return {};
  if (op == Op::remainder || op == Op::floor_remainder) {
    const std::int64_t most = y.most == kHuge ? kHuge : y.most - 1;
    return {op == Op::remainder && x.least < 0 ? -most : 0, most};
  }
  if (op != Op::divide && op != Op::floor_divide) return {};
  return {x.least == -kHuge ? -kHuge : *fold(op, x.least, x.least < 0 ? y.least : y.most),
          x.most == kHuge ? kHuge : *fold(op, x.most, x.most < 0 ? y.most : y.least)};
}

Bounds Terms::bounds(Scalar scalar) const {
  Bounds total{limited(scalar.constant), limited(scalar.constant)};
  for (const Part& part : sums_[scalar.sum].parts) {
    const Bounds range = product_of(atoms_[part.atom].bounds, {part.factor, part.factor});
    total = {sum_of_limits(total.least, range.least, -kHuge), sum_of_limits(total.most, range.most, kHuge)};
  }
  return total;
}

Terms::Scaled Terms::normalise(std::uint32_t sum) {
  std::vector<Part> parts = sums_[sum].parts;
  std::int64_t scale = 0;
  for (const Part& part : parts) scale = std::gcd(scale, part.factor);
  if (parts.front().factor < 0) scale = -scale;
  if (scale == 1) return {sum, 1};
  for (Part& part : parts) part.factor /= scale;
  return {intern(std::move(parts)), scale};
}

const Terms::Atom* Terms::sole_atom(std::uint32_t sum) const {
  const std::vector<Part>& parts = sums_[sum].parts;
  return parts.size() == 1 && parts[0].factor == 1 ? &atoms_[parts[0].atom] : nullptr;
}

std::vector<std::uint32_t> Terms::roots(std::uint32_t sum) const {
  std::vector<std::uint32_t> found;
  std::set<std::uint32_t> seen;
  for (std::vector<std::uint32_t> waiting{sum}; !waiting.empty();) {
    const std::uint32_t next = waiting.back();
    waiting.pop_back();
    for (const Part& part : sums_[next].parts) {
      if (!seen.insert(part.atom).second) continue;
      const Atom& atom = atoms_[part.atom];
      if (atom.left.is_known() && atom.right.is_known()) found.push_back(part.atom);
      waiting.push_back(atom.left.sum);
      waiting.push_back(atom.right.sum);
    }
  }
  return found;
}

}  // namespace kw::ascend
