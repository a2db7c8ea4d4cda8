#include "ascend/footprints.h"

namespace kw::ascend {
namespace {

constexpr std::int64_t kMaxRuns = 4'000'000;

void merge(std::vector<ElementRange>& ranges) {
  std::ranges::sort(ranges, {}, &ElementRange::begin);
  std::vector<ElementRange> merged;
  for (const ElementRange& range : ranges) {
    if (merged.empty() || range.begin > merged.back().end) merged.push_back(range);
    merged.back().end = std::max(merged.back().end, range.end);
  }
  ranges = std::move(merged);
}

}  // namespace

void Footprints::add(const Analysis& analysis, const BlockTrace& block) {
  for (const CoreTrace& trace : block.cores) {
    for (const Access& access : trace.accesses) {
      if (runs_ > kMaxRuns || analysis.buffer(access.buffer).memory != Memory::gm) continue;
      if (ranges_.emplace(access.buffer, access.use != Use::read, access.range).second)
        runs_ += access.range.runs;
    }
  }
}

bool Footprints::fill(const Analysis& analysis, BufferId tensor, TensorUse& use) const {
  const std::int64_t bits = analysis.buffer(tensor).element_bits;
  for (auto entry = ranges_.lower_bound({tensor, false, {INT64_MIN}}); entry != ranges_.end(); ++entry) {
    const auto& [buffer, writes, range] = *entry;
    if (buffer != tensor) break;
    for (std::int64_t run = 0; run < range.runs; ++run) {
      const std::int64_t begin = range.begin + run * range.stride;
      (writes ? use.written : use.read)
          .push_back({floor_quotient(limited_product(begin, 8), bits),
                      ceiling_quotient(limited_product(begin + range.length, 8), bits)});
    }
  }
  merge(use.read);
  merge(use.written);
  return runs_ <= kMaxRuns;
}

}  // namespace kw::ascend
