// Finds the races between blocks. Only GM is shared, and blocks run in any order unless they meet.
#pragma once

#include "ascend/faults/words.h"
#include "ascend/schedule/clock.h"

namespace kw::ascend {

class BetweenBlocks {
 public:
  explicit BetweenBlocks(Analysis& analysis) : analysis_(analysis) {}

  // An instruction has started at `tick`, knowing `clock`. `position` is its block's place in the schedule.
  void add(const BlockTrace& block, std::uint32_t position, Core core, Pipe pipe,
           const Instruction& instruction, Tick tick, const Clock& clock);
  // The traces that add() saw must still be alive.
  void end_path();
  // An access counts as sure only if every path of its block makes it, and those were all the paths.
  void end_block(std::uint32_t paths, bool were_all);
  // Reports, and forgets the accesses.
  void check(const Meetings& meetings);

  // Reads are kept only of tensors known to be written. Whether a later block proved that too few.
  bool missed_reads() const;

 private:
  struct Shared {
    Access access;
    std::array<Tick, kMeetingKinds> meetings;
    Core core;
    Pipe pipe;
    Tick tick;
    std::uint32_t position;
    std::uint32_t iteration;
    std::uint32_t paths;
    std::int64_t block;
    const Node* site;
    std::uint64_t fingerprint;
    const CoreTrace* trace;  // until end_path()
  };

  static void merge_repeats(std::vector<Shared>& accesses, bool count_paths);
  bool clash(const Shared& a, const Shared& b, const Meetings& meetings);
  void check_tensor(std::span<const Shared> accesses, const Meetings& meetings);

  Analysis& analysis_;
  std::vector<Shared> of_path_;
  std::vector<Shared> of_block_;
  std::vector<Shared> all_;
  std::vector<Iteration> iterations_{1};
  std::set<BufferId> unkept_reads_;
  bool may_hide_sync_ = false;
  std::uint64_t work_ = 0;
};

}  // namespace kw::ascend
