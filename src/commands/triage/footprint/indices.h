// Integer expressions over loop counters, in the algebra that `check` uses. It keeps each one as a sum of
// atoms, and knows the bounds of each, so a guard that always holds folds away. What is added here is a
// term that is not known at all, and the loops that a term varies with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "ascend/machine/terms.h"

namespace kw::tir {

using ascend::Op;

struct Term {
  std::optional<ascend::Scalar> scalar;

  bool operator==(const Term& other) const {
    return scalar && other.scalar
               ? scalar->constant == other.scalar->constant && scalar->sum == other.scalar->sum
               : !scalar && !other.scalar;
  }
};

// Depends on data, or on something not modelled. So does every term made from it.
constexpr Term kUnknown;

inline Term constant(std::int64_t value) { return {ascend::Scalar{value}}; }
inline std::optional<std::int64_t> value_of(Term term) {
  return term.scalar && term.scalar->is_known() ? std::optional(term.scalar->constant) : std::nullopt;
}

// Bit N is the loop at depth N.
using Loops = std::uint64_t;
constexpr std::size_t kDeepestLoop = 64;

// By its symbol, or the name of its function in TIR.
std::optional<Op> binary_op(std::string_view name);

class Indices {
 public:
  // Of a new loop, from `begin` to before `end`.
  Term counter(std::size_t depth, Term begin, Term end);
  Term binary(Op op, Term left, Term right);
  Term negation(Term condition) { return binary(Op::equal, condition, constant(0)); }

  const ascend::Terms& algebra() const { return algebra_; }
  Loops loops_of(Term term) const;
  Loops loops_of(std::uint32_t atom) const;
  // Nothing for an atom that is no counter.
  std::optional<std::size_t> depth_of(std::uint32_t atom) const;

 private:
  ascend::Terms algebra_;
  std::uint64_t counters_ = 0;
  std::map<std::uint32_t, std::size_t> depths_;
  mutable std::map<std::uint32_t, Loops> loops_;
};

}  // namespace kw::tir
