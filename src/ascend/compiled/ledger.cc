#include "ascend/compiled/ledger.h"

#include <fmt/core.h>

#include "ascend/operations/operation.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

std::string count(std::int64_t number, std::string_view noun) {
  return count_of(static_cast<std::uint64_t>(number), noun);
}

}  // namespace

void Ledger::report(FaultKey key, std::string_view rule, const Node& site, std::string message,
                    std::string fix, std::vector<Evidence> more) {
  Faults& faults = analysis_.faults;
  faults.report({.key = key, .certainty = has_lost_track_ ? Certainty::doubtful : Certainty::certain}, [&] {
    Finding finding = make_finding(rule, std::move(message), faults.locate(site.place), std::move(fix));
    finding.evidence.push_back(faults.cite(describe(machine_.moment(site)), site.place));
    std::ranges::move(more, std::back_inserter(finding.evidence));
    return finding;
  });
}

void Ledger::hold(BufferId buffer, kw_::Holder holder, Pipe producer, const Node& site) {
  holdings_[buffer] = {holder, producer, &site};
}

void Ledger::queue_fault(kw_::QueueFault fault, const std::string& queue, std::int64_t number,
                         const Node& site) {
  const FaultKey key{FaultKey::Kind::queue, site.id, static_cast<std::uint32_t>(fault)};
  const std::string call = name_of(site);
  switch (fault) {
    case kw_::kNoFreeBuffer: {
      std::map<std::uint32_t, Evidence> holders;
      for (const auto& [id, holding] : holdings_) {
        if (holding.holder == kw_::kFree || analysis_.buffer(id).name != queue) continue;
        holders[holding.since->id] = analysis_.faults.cite(
            holding.holder == kw_::kQueue ? "a buffer was put in the queue here, and never taken out"
                                          : "a buffer was taken here, and never freed",
            holding.since->place);
      }
      std::vector<Evidence> evidence;
      for (auto& [id, each] : holders) evidence.push_back(std::move(each));
      return report(
          key, "check.deadlock", site,
          fmt::format("{} waits for ever: `{}` has {}, and none is free", call, queue,
                      count(number, "buffer")),
          "Call `FreeTensor` once for each `AllocTensor`, on every path, or give the queue more buffers.",
          std::move(evidence));
    }
    case kw_::kEmpty:
      return report(key, "check.deadlock", site,
                    fmt::format("{} finds `{}` empty, and nothing will fill it", call, queue),
                    "Call `EnQue` once before each `DeQue`, on every path.");
    case kw_::kFull:
      return report(key, "check.queue", site,
                    fmt::format("{} finds `{}` full: its depth is {}", call, queue, number),
                    "Call `DeQue` once for each `EnQue`, or give the queue's type a greater depth.");
    case kw_::kNotInitialised:
      return report(key, "check.queue", site,
                    fmt::format("{} is called on `{}`, which has no buffers", call, queue),
                    "Call `InitBuffer` for it first, on every path.");
    case kw_::kNotHeld:
      return report(key, "check.queue", site,
                    fmt::format("{} gives `{}` a tensor that the kernel does not hold", call, queue),
                    "Pass the tensor that `AllocTensor` or `DeQue` returned, before it is freed.");
    case kw_::kFreedTwice:
      return report(key, "check.queue", site,
                    fmt::format("{} frees a tensor of `{}` that is already free", call, queue),
                    "Call `FreeTensor` once for each `AllocTensor`.");
    case kw_::kPoolTooSmall:
      return report(
          key, "check.capacity", site,
          fmt::format("{} takes {} more than the pool `{}` has", call, count(number, "byte"), queue),
          "Give the pool more in `InitBufPool`, or call its `Reset` before it is used again.");
  }
}

void Ledger::check_holder(BufferId id, bool writes, const Node& site) {
  const auto found = holdings_.find(id);
  if (found == holdings_.end()) return;
  const auto [holder, producer, since] = found->second;
  // The pipe that has filled a buffer may go on reading it.
  if (holder == kw_::kKernel || (holder == kw_::kQueue && pipe_ == producer && !writes)) return;
  const FaultKey key{FaultKey::Kind::not_held, since->id};
  if (analysis_.faults.is_settled(key)) return;
  const bool is_free = holder == kw_::kFree;
  report(
      key, "check.queue", site,
      fmt::format("{} {} a tensor of {} {}", name_of(site), writes ? "writes" : "reads",
                  name_of(analysis_.buffer(id)), is_free ? "after it is freed" : "before it is dequeued"),
      is_free
          ? fmt::format("Move the `FreeTensor` of line {} after the tensor's last use.", since->place.line)
          : "Take it out with `DeQue` first: that is the call that waits for it to be filled.",
      {analysis_.faults.cite(is_free ? "it was freed here" : "it was put in the queue here", since->place)});
}

std::int64_t Ledger::written_up_to(std::uint32_t space, std::int64_t begin, std::int64_t end) {
  const auto& runs = written_[space];
  const auto after = runs.lower_bound(end);
  return after == runs.begin() ? begin : std::clamp(std::prev(after)->second, begin, end);
}

void Ledger::mark_written(std::uint32_t space, std::int64_t begin, std::int64_t end) {
  if (begin >= end) return;
  auto& runs = written_[space];
  auto first = runs.upper_bound(begin);
  if (first != runs.begin() && std::prev(first)->second >= begin) {
    if ((--first)->second >= end) return;
    begin = first->first;
  }
  const auto last = runs.upper_bound(end);
  if (last != first) end = std::max(end, std::prev(last)->second);
  runs.erase(first, last);
  runs[begin] = end;
}

// Kernels round their lengths up, and compute on padding that they then drop. So an operand is at fault only
// if none of it was written, or if whole blocks of it were not and they reach a result.
void Ledger::check_written(const Value& view, int use, const Range& range, const Node& site) {
  const Buffer& buffer = analysis_.buffer(view.buffer);
  const std::int64_t end = std::min(range.end(), buffer.bytes ? buffer.begin + *buffer.bytes : kHuge);
  const std::int64_t written = written_up_to(buffer.space, range.begin, end);
  if (written >= end) return;
  const std::int64_t padded = ceiling_quotient(written, kBlockBytes) * kBlockBytes;
  if (written > range.begin && ((use & kw_::kAllOfIt) == 0 || end - padded < kBlockBytes)) {
    meaningful_elements_ =
        std::min(meaningful_elements_, (padded - range.begin) * 8 / std::max<int>(view.bits, 1));
    return;
  }
  report({FaultKey::Kind::unwritten, view.buffer}, "check.unset-read", site,
         fmt::format("{} reads {} of {} that nothing has written", name_of(site),
                     count(end - written, "byte"), name_of(buffer)),
         "Fill it first, with a copy or with `Duplicate`, or read only the part that was filled.",
         {{fmt::format("they are {}", describe(buffer, Range::of(written, end - written)))}});
  mark_written(buffer.space, range.begin, end);
}

void Ledger::may_have_written(const Value& view) {
  if (!view.is_view()) return;
  const Buffer& buffer = analysis_.buffer(view.buffer);
  mark_written(buffer.space, buffer.begin, buffer.bytes ? buffer.begin + *buffer.bytes : kHuge);
}

void Ledger::touch(const Value& view, int use, const Extent& extent, const Node& site) {
  if (!view.is_view() || extent.length.most <= 0 || extent.runs.most <= 0) return;
  const Buffer& buffer = analysis_.buffer(view.buffer);
  if (buffer.memory <= Memory::gm || buffer.memory == Memory::local) return;
  const bool writes = (use & kw_::kWrite) != 0;
  check_holder(view.buffer, writes, site);

  // On the 950 one kind of core can fill the other's memory.
  if (analysis_.is_950() && analysis_.has_core(kCube) && analysis_.has_core(1)) return;
  const bool is_placed = view.scalar.is_known() && extent.stride.is_exact;
  const Range range =
      Range::of(view.scalar.constant, extent.length.most, extent.stride.most, extent.runs.most);
  if (!writes) {
    if (is_placed && extent.length.is_exact && extent.runs.is_exact) check_written(view, use, range, site);
  } else if (!is_placed) {
    may_have_written(view);
  } else if ((use & kw_::kScratch) == 0) {
    const std::int64_t meaningful =
        (use & kw_::kElementwise) != 0 ? limited_product(meaningful_elements_, view.bits) / 8 : kHuge;
    const std::int64_t limit = buffer.bytes && extent.is_estimate ? buffer.begin + *buffer.bytes : kHuge;
    mark_written(buffer.space, range.begin, std::min({range.end(), range.begin + meaningful, limit}));
  }
}

}  // namespace kw::ascend
