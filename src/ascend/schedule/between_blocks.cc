#include "ascend/schedule/between_blocks.h"

#include "ascend/faults/race_words.h"

namespace kw::ascend {
namespace {

constexpr std::size_t kMaxKept = 2'000'000;

}  // namespace

void BetweenBlocks::add(const BlockTrace& block, std::uint32_t position, Core core, Pipe pipe,
                        const Instruction& instruction, Tick tick, const Clock& clock) {
  const CoreTrace& trace = block.cores[core];
  may_hide_sync_ |= trace.may_hide_sync;
  for (const Access& access : trace.accesses_of(instruction)) {
    const Buffer& buffer = analysis_.buffer(access.buffer);
    if (buffer.memory != Memory::gm) continue;
    if (!buffer.is_written) {
      unkept_reads_.insert(access.buffer);
    } else if (of_path_.size() + of_block_.size() + all_.size() < kMaxKept) {
      of_path_.push_back({access, clock.meetings, core, pipe, tick, position, instruction.iteration, 1,
                          block.block, instruction.site, instruction.fingerprint, &trace});
    } else {
      analysis_.faults.skip("races between some blocks", "there are more than 2 million accesses to compare",
                            {});
    }
  }
}

bool BetweenBlocks::missed_reads() const {
  return std::ranges::any_of(unkept_reads_, [&](BufferId id) { return analysis_.buffer(id).is_written; });
}

// Of the accesses to the same bytes between the same meetings, the last is the least ordered.
void BetweenBlocks::merge_repeats(std::vector<Shared>& accesses, bool count_paths) {
  const auto identity = [](const Shared& each) {
    return std::tie(each.access.buffer, each.access.range, each.position, each.access.use,
                    each.access.is_exact, each.core, each.pipe, each.meetings);
  };
  std::ranges::sort(accesses, [&](const Shared& a, const Shared& b) {
    return std::pair(identity(a), a.tick) < std::pair(identity(b), b.tick);
  });
  std::size_t kept = 0;
  for (Shared each : accesses) {
    if (kept > 0 && identity(accesses[kept - 1]) == identity(each)) {
      --kept;
      if (count_paths) each.paths += accesses[kept].paths;
    }
    accesses[kept++] = each;
  }
  accesses.resize(kept);
}

void BetweenBlocks::end_path() {
  analysis_.spend(of_path_.size());
  merge_repeats(of_path_, false);
  for (Shared& each : of_path_) {
    std::uint32_t from = std::exchange(
        each.iteration, each.iteration == 0 ? 0 : static_cast<std::uint32_t>(iterations_.size()));
    while (from != 0) {
      Iteration iteration = each.trace->iterations[from];
      from = iteration.outer;
      iteration.outer = from == 0 ? 0 : static_cast<std::uint32_t>(iterations_.size() + 1);
      iterations_.push_back(iteration);
    }
    of_block_.push_back(each);
  }
  of_path_.clear();
}

void BetweenBlocks::end_block(std::uint32_t paths, bool were_all) {
  if (paths > 1) merge_repeats(of_block_, true);
  for (Shared& each : of_block_) {
    each.access.is_exact &= were_all && each.paths == paths;
    all_.push_back(each);
  }
  of_block_.clear();
}

bool BetweenBlocks::clash(const Shared& a, const Shared& b, const Meetings& meetings) {
  ++work_;
  if (a.block == b.block || !conflict(a.access.use, b.access.use)) return false;
  if (!first_overlap(a.access.range, b.access.range, work_)) return false;
  if (a.access.use == b.access.use && a.access.range == b.access.range &&
      analysis_.are_the_same(a.fingerprint, b.fingerprint))
    return false;
  const auto precedes = [&](const Shared& first, const Shared& second) {
    for (std::size_t kind = 0; kind < kMeetingKinds; ++kind) {
      const Tick known = second.meetings[kind];
      if (known > 0 &&
          meetings[kind][known - 1][first.position].finished[lane_of(first.core, first.pipe)] >= first.tick)
        return true;
    }
    return false;
  };
  return !precedes(a, b) && !precedes(b, a);
}

// A sweep by address. Reads are open apart from writes, so that they are never compared with each other.
void BetweenBlocks::check_tensor(std::span<const Shared> accesses, const Meetings& meetings) {
  const FaultKey key{FaultKey::Kind::race_between_blocks, accesses[0].access.buffer};
  std::array<std::vector<const Shared*>, 3> open;  // by Use
  bool has_doubt = false;
  for (const Shared& next : accesses) {
    if (has_doubt && !next.access.is_exact) continue;
    for (const Use use : {Use::read, Use::write, Use::accumulate}) {
      if (!conflict(use, next.access.use)) continue;
      std::vector<const Shared*>& others = open.at(static_cast<std::size_t>(use));
      std::erase_if(others, [&](const Shared* other) {
        return other->access.range.end() <= next.access.range.begin || (has_doubt && !other->access.is_exact);
      });
      for (const Shared* other : others) {
        if (!clash(*other, next, meetings)) continue;
        const bool is_sure = other->access.is_exact && next.access.is_exact && !may_hide_sync_;
        const auto contender = [&](const Shared& each) {
          return Contender{{each.block, each.core, each.pipe, each.site, iterations_, each.iteration},
                           each.access};
        };
        analysis_.faults.report(
            {.key = key,
             .certainty = is_sure ? Certainty::certain : Certainty::doubtful,
             .spans_cores = true},
            [&] { return describe_race_between_blocks(analysis_, contender(*other), contender(next)); });
        if (is_sure || may_hide_sync_) return;
        has_doubt = true;
      }
    }
    open.at(static_cast<std::size_t>(next.access.use)).push_back(&next);
    analysis_.spend(work_ / kComparisonsForAStep);
    work_ %= kComparisonsForAStep;
    if (analysis_.is_overspent()) return;
  }
}

void BetweenBlocks::check(const Meetings& meetings) {
  std::ranges::sort(all_, {}, [](const Shared& each) {
    return std::tuple(each.access.buffer, each.access.range.begin, each.block);
  });
  for (auto first = all_.begin(); first != all_.end();) {
    const auto last = std::find_if(
        first, all_.end(), [&](const Shared& each) { return each.access.buffer != first->access.buffer; });
    check_tensor({first, last}, meetings);
    first = last;
  }
  all_.clear();
  iterations_.resize(1);
}

}  // namespace kw::ascend
