// Runs instructions for the threads of one block.
//
// Threads that are at the same instruction form a group, and run it together. A branch may split a group,
// and the group that is furthest back always goes first, so the parts meet again where the branch ends.
// A thread that waits at a barrier is set aside until it is woken, which lets the other side of a
// warp-specialised kernel run. Ascend's cube core and two vector cores are simply three threads.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "tir/values/arithmetic.h"
#include "tir/values/races.h"
#include "tir/values/run.h"

namespace kw::tir::values {

using Group = std::vector<Thread>;  // in ascending order
constexpr Thread kCube = 0;

// Ends a run.
struct Stop {
  Fault fault;
};

struct PendingStore {
  Bits pointer;
  Type type;
  Cell cell;
};

// What the threads of a block share through their intrinsics.
struct Synchronisation {
  struct Barrier {
    Bits expected = 0;
    Bits arrived = 0;
    Bits bytes = 0;  // that an mbarrier still expects
    Bits phase = 0;
    Thread engine = 0;  // that does the TMA loads of this mbarrier
    VectorClock arriving;
    VectorClock completed;
  };

  // TMA's stores for one thread, or wgmma for one warpgroup, with the times of the groups that it has
  // committed.
  struct Batches {
    Thread engine = 0;
    std::deque<std::uint32_t> commits;
  };

  std::map<Bits, Barrier> barriers;  // a named barrier by its number, and an mbarrier by its address
  // For each thread, its groups of asynchronous copies. The last is still open.
  std::vector<std::deque<std::vector<PendingStore>>> copies;
  std::map<Thread, Batches> bulk_stores, products;
  std::map<Bits, Bits> flags;  // Ascend: the sets that have not been waited for
};

// Gives a tensor of known shape its strides and its size. Returns the values for strides that are symbols.
std::vector<std::pair<int, Bits>> lay_out(const Parameter& tensor, Memory& memory);

class Machine {
 public:
  Machine(const FlatProgram& to_run, const Trial& how, Execution& into);

  void set_slot(std::uint32_t slot, Bits value) { slots_[slot] = {value}; }
  void run_host();

  // For intrinsics.
  Column column(NodeId node) const { return columns_[node]; }
  Memory& memory_at(Bits pointer);
  Cell load(Bits pointer, Type type, Thread thread);
  // Without an origin, the value comes from this line.
  void store(Bits pointer, Type type, Thread thread, Cell cell);
  // Loads or stores a run of a thread's own floats. If it says no, they must be moved one by one.
  bool move_floats(Bits pointer, Thread thread, std::span<float> values, bool writes);
  Bits update(Bits pointer, Type type, Thread thread, Op op, Bits operand);
  // An asynchronous copy leaves junk where it goes, until the thread waits for it.
  void store_later(Bits pointer, Type type, Thread thread, Cell cell);
  void check_alignment(Bits pointer, int bits);
  void charge(std::int64_t work);
  [[noreturn]] void stop(Fault::Kind kind, std::string message, std::string buffer = {},
                         Line other_line = 0) const;

  // Takes threads out of the current group. Once woken, they go on, or with `retry` run this instruction
  // again.
  void park(const Group& threads, Bits key, bool retry = false);
  Group wake(Bits key);
  std::size_t live_threads() const { return live_; }
  // Lets the threads at a barrier go if all that it counts have come.
  void release_if_complete(Bits barrier);

  const FlatProgram& program;
  const Trial& trial;
  Execution& result;
  Synchronisation sync;
  std::optional<RaceDetector> races;
  std::map<Bits, std::vector<Bits>> tensor_maps;

 private:
  using Ready = std::map<std::uint32_t, Group>;  // by the instruction that is next

  void run_groups(std::uint32_t start, Group threads);
  // Returns the next instruction of what is left of `group_`.
  std::uint32_t step(const Instruction& instruction);
  void evaluate(const Instruction& instruction);
  void evaluate_effect(const Node& node, std::span<Bits> out);
  std::size_t read_slot(const Node& node, std::span<Bits> out) const;
  void assign(std::uint32_t slot, Column value);
  void store_all(const Instruction& instruction);
  std::uint32_t branch(const Instruction& instruction);
  void allocate(const Instruction& instruction);
  void share_out(const Instruction& loop);
  void launch(const Instruction& launch);
  void run_block(std::uint32_t start, const std::array<Bits, 6>& extents, std::int64_t number);
  Thread thread_at(std::size_t lane) const { return sharer_.value_or(group_[lane]); }
  std::size_t in_turn(std::size_t i) const { return trial.other_order ? group_.size() - 1 - i : i; }
  void report(const std::optional<Race>& race, const Memory& memory, Thread thread, bool writes) const;
  bool is_watched() const;
  std::string block_name() const;
  Line line() const;

  std::vector<Memory>& memories_;
  std::vector<std::vector<Bits>> slots_;  // one value for all threads, or one for each
  std::vector<Bits> registers_;
  std::vector<Column> columns_;
  Group group_;
  std::uint32_t position_ = 0;
  std::size_t width_ = 1;  // the threads of the block, or the iterations that run at once
  std::size_t live_ = 1;
  std::optional<Thread> sharer_;  // in a parallel loop, the thread whose own storage the iterations see
  Ready* ready_ = nullptr;
  std::map<Bits, Ready> parked_;
};

}  // namespace kw::tir::values
