// Explains hangs and misused events and flags.
#pragma once

#include "ascend/faults/words.h"
#include "ascend/schedule/channel.h"

namespace kw::ascend {

// A wait that never passes.
struct Stall {
  Step step;
  std::uint32_t turn;  // how many waits come before it on its channel
};

class SyncFaults {
 public:
  SyncFaults(Analysis& analysis, std::span<const BlockTrace> blocks);

  void deadlock(std::span<const Stall> stalls);
  void set_twice(Step first, Step second);
  // Two pipes wait for one flag, and nothing makes the first take its set first.
  void rival_waits(Step first, Step second);
  void counter_overflow(Step set, Core waiter);
  // Without `has_arrived`, the sets are still short of another core's.
  void leftover(Step set, std::size_t count, bool has_arrived);

 private:
  // How often a core does something, and the last time.
  struct Tally {
    std::uint64_t count = 0;
    Step last{};
  };

  // The sets that could satisfy a wait.
  struct Supply {
    std::uint64_t credits = 0;
    std::vector<Tally> setters;  // the cores that must all set it, the one that does so least first
  };

  const Instruction& at(Step step) const {
    return blocks_[step.position].cores[step.core].instructions[step.instruction];
  }
  Moment moment(Step step) const { return moment_of(blocks_[step.position], step.core, at(step)); }
  Tally tally(std::uint32_t position, Core core, const Instruction& like);
  Supply supply_of(Step wait);
  Finding starved(const Stall& stall, const Supply& supply, std::span<const Stall> stalls);
  Finding circular(std::span<const Stall> stalls);
  Sighting sighting(FaultKey::Kind kind, const Instruction& instruction) const;

  Analysis& analysis_;
  std::span<const BlockTrace> blocks_;
  bool are_whole_ = true;
  bool may_hide_sync_ = false;
};

}  // namespace kw::ascend
