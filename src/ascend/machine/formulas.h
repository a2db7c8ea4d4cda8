// Indices that the vector unit works out, and that the scalar unit then reads:
//
//   Sub(lengths, ends, starts, count);
//   for (int i = 0; i < lengths.GetValue(row); ++i) …
//
// Computing every element would cost as much as the kernel does. So such an instruction leaves a formula,
// with what was known of its sources at the time, and an element is worked out when it is read.
#pragma once

#include <functional>

#include "ascend/machine/contents.h"
#include "kernwright/primitives.h"

namespace kw::ascend {

struct Formula {
  struct Source {
    Contents contents;
    std::uint32_t space = 0;
    std::int64_t address = 0;
  };

  kw_::Rule rule = kw_::kNoRule;
  int type = 0;  // bits, with kw_::kReal or kw_::kUnsigned
  int source_type = 0;
  double scalar = 0;  // stands in for a source that the rule lacks
  double step = 0;
  std::vector<Source> sources;
  std::int64_t cost = 1;  // of one element
};

class Formulas {
 public:
  using ReadTensor = std::function<Value(const Value& view)>;

  // What its destination then holds. Null if it would take too long to work out.
  std::optional<Value> add(Formula formula);
  // The bits of a number that Contents::find has found.
  std::optional<std::int64_t> bits_of(const Value& held, int bits, const ReadTensor& read) const;
  std::int64_t cost_of(const Value& held) const { return all_[held.buffer].cost; }

 private:
  std::vector<Formula> all_;
};

}  // namespace kw::ascend
