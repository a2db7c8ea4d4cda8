// What one core has done with its on-chip buffers, in program order: who holds each buffer of a queue, and
// which bytes have been written. The faults found here need no schedule.
#pragma once

#include <map>
#include <unordered_map>

#include "ascend/machine/machine.h"
#include "kernwright/primitives.h"

namespace kw::ascend {

class Ledger {
 public:
  explicit Ledger(Machine& machine) : machine_(machine), analysis_(machine.analysis()) {}

  // `producer` is the pipe that fills a buffer that is put in a queue.
  void hold(BufferId buffer, kw_::Holder holder, Pipe producer, const Node& site);
  void queue_fault(kw_::QueueFault fault, const std::string& queue, std::int64_t count, const Node& site);

  void start_instruction(Pipe pipe) {
    pipe_ = pipe;
    meaningful_elements_ = kHuge;
  }
  // An operand of that instruction. `use` has the bits of kw_::Use.
  void touch(const Value& view, int use, const Extent& extent, const Node& site);
  void may_have_written(const Value& view);
  // Code that we cannot see may have written, freed or dequeued anything.
  void lose_track() { has_lost_track_ = true; }

 private:
  struct Holding {
    kw_::Holder holder;
    Pipe producer;
    const Node* since;  // null for a buffer that has never been handed out
  };

  void check_holder(BufferId id, bool writes, const Node& site);
  void check_written(const Value& view, int use, const Range& range, const Node& site);
  void mark_written(std::uint32_t space, std::int64_t begin, std::int64_t end);
  // The end of the last written byte within [begin, end), or else `begin`.
  std::int64_t written_up_to(std::uint32_t space, std::int64_t begin, std::int64_t end);
  void report(FaultKey key, std::string_view rule, const Node& site, std::string message, std::string fix,
              std::vector<Evidence> more = {});

  Machine& machine_;
  Analysis& analysis_;
  std::unordered_map<BufferId, Holding> holdings_;
  std::unordered_map<std::uint32_t, std::map<std::int64_t, std::int64_t>> written_;  // by space: begin to end
  Pipe pipe_ = Pipe::s;
  std::int64_t meaningful_elements_ = kHuge;  // of what the instruction has read
  bool has_lost_track_ = false;
};

}  // namespace kw::ascend
