// Finds the races within one block. Instructions arrive in an order that agrees with
// happens-before, so each need only be compared with the earlier ones that its clock does not cover.
#pragma once

#include <map>
#include <unordered_map>

#include "ascend/faults/race_words.h"
#include "ascend/schedule/clock.h"

namespace kw::ascend {

class Hazards {
 public:
  Hazards(Analysis& analysis, const BlockTrace& block, Pipes& pipes)
      : analysis_(analysis), block_(block), pipes_(pipes) {}

  // The instruction has just started on `pipe`.
  void visit(Core core, Pipe pipe, std::uint32_t instruction);

 private:
  struct Entry {
    Tick tick;
    std::uint32_t instruction;
    std::uint32_t access;
  };

  // The reads, or the writes, that one pipe has made to one memory or tensor.
  struct Log {
    Core core;
    Pipe pipe;
    bool writes;
    std::vector<Entry> entries;
    // The latest entry for each footprint, by the power of two that its span is under. It is built
    // only when many entries are unordered, which they seldom are in a sound kernel.
    std::map<std::tuple<int, Range, Use, bool>, std::uint32_t> latest;
    std::uint64_t span_classes = 0;
    std::size_t indexed = 0;
  };

  struct Current {
    Core core;
    Pipe pipe;
    std::uint32_t instruction;
    const Access& access;
  };

  std::vector<Log>& logs_of(const Access& access);
  const Access& access_of(const Log& log, const Entry& entry) const {
    return block_.cores[log.core].accesses[entry.access];
  }
  bool is_always_ordered(const Log& log, const Current& now) const;
  bool is_ordered_by_compiler(const Log& log, const Current& now) const;
  bool clashes(const Log& log, const Entry& entry, const Current& now);
  const Entry* find_clash(Log& log, const Current& now);
  void index(Log& log);
  void compare(Log& log, const Current& now);
  FaultKey key_of(const Log& log, const Current& now) const;
  Race witness(const Log& log, const Entry& found, const Current& now);

  Analysis& analysis_;
  const BlockTrace& block_;
  Pipes& pipes_;
  std::unordered_map<std::uint64_t, std::vector<Log>> logs_;
  std::uint64_t work_ = 0;
};

}  // namespace kw::ascend
