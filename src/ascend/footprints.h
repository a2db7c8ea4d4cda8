// Which elements of each tensor a kernel reads and writes, over all its blocks.
#pragma once

#include "ascend/analysis.h"

namespace kw::ascend {

class Footprints {
 public:
  void add(const Analysis& analysis, const BlockTrace& block);
  // False if there were too many pieces to list.
  bool fill(const Analysis& analysis, BufferId tensor, TensorUse& use) const;

 private:
  std::set<std::tuple<BufferId, bool, Range>> ranges_;  // the flag is true for a write
  std::int64_t runs_ = 0;
};

}  // namespace kw::ascend
