// Numbers that depend on data. Each is a constant plus a sum of atoms, where an atom is something
// read from memory or an operation that is not linear. Equal expressions get the same atom, so when
// Cube and Vector both compute `(end - start + 63) / 64`, they are known to agree on it.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ascend/machine/arithmetic.h"

namespace kw::ascend {

struct Scalar {
  std::int64_t constant = 0;
  std::uint32_t sum = 0;  // names a Terms::Sum; 0 is the empty one

  bool is_known() const { return sum == 0; }
};

struct Bounds {
  std::int64_t least = -kHuge;
  std::int64_t most = kHuge;
};

class Terms {
 public:
  struct Atom {
    Op op = Op::none;  // `less` and `equal` compare `left` with 0
    Scalar left;
    Scalar right;
    Bounds bounds;
    std::uint64_t hash = 0;
    std::uint16_t depth = 0;
    std::int32_t computed_by = -1;  // the core, if no other can be known to have the same value
  };

  struct Part {
    std::uint32_t atom;
    std::int64_t factor;
  };

  struct Sum {
    std::vector<Part> parts;  // sorted by atom
    std::uint64_t hash = 0;
  };

  Terms();

  // The same `identity` gives the same number.
  Scalar unknown(std::uint64_t identity, Bounds bounds = {}, std::int32_t computed_by = -1);
  Scalar apply(Op op, Scalar a, Scalar b);
  // A function of `a` and `b` about which nothing else is known.
  Scalar opaque(std::uint64_t function, Scalar a, Scalar b, Bounds bounds = {});
  Scalar select(Scalar condition, Scalar then, Scalar otherwise);

  // Writes a sum as `scale` times one whose factors have no common divisor and start positive.
  struct Scaled {
    std::uint32_t sum;
    std::int64_t scale;
  };
  Scaled normalise(std::uint32_t sum);
  // The atom, if that is all that the sum holds.
  const Atom* sole_atom(std::uint32_t sum) const;
  // The atoms with no operands that a sum is made of.
  std::vector<std::uint32_t> roots(std::uint32_t sum) const;
  const Atom& atom(std::uint32_t id) const { return atoms_[id]; }
  const std::vector<Part>& parts(std::uint32_t sum) const { return sums_[sum].parts; }

  Bounds bounds(Scalar scalar) const;
  // The same from run to run, unlike Scalar::sum.
  std::uint64_t hash(Scalar scalar) const;
  std::size_t size() const { return sums_.size(); }

 private:
  Scalar intern(Atom atom);
  std::uint32_t intern(std::vector<Part> parts);
  Scalar derived(Op op, Scalar a, Scalar b, Bounds bounds);
  Scalar combine(Scalar a, std::int64_t factor, Scalar b);
  Scalar compare(Op op, Scalar difference);
  Bounds bounds_of(Op op, Scalar a, Scalar b) const;

  std::vector<Atom> atoms_;
  std::vector<Sum> sums_;
  std::unordered_map<std::uint64_t, std::uint32_t> atoms_by_hash_;
  std::unordered_map<std::uint64_t, std::uint32_t> sums_by_hash_;
};

}  // namespace kw::ascend
