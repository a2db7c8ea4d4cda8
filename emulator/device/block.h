// A block, which AMD calls a workgroup: wavefronts that share LDS and meet at barriers. One thread of the
// host runs them all, in turns.
#pragma once

#include <span>

#include "checks/lds_races.h"
#include "device/dispatch.h"
#include "device/wavefront.h"

namespace kw::emulator {

class Block {
 public:
  enum class Status : u8 {
    ended,
    working,
    polling,  // it goes on, but may be waiting for another block
    stuck,    // it has proved that it cannot go on until memory changes
  };

  explicit Block(AllocationCache& cache) : allocations(cache) {}

  // Blocks are used again and again, since their registers take long to allocate. One that is given a
  // batch becomes each block of it in turn.
  struct Batch {
    std::shared_ptr<Dispatch> dispatch;
    u64 first = 0;
    u64 count = 0;
  };
  void start(Batch batch);
  // Gives up those that it has not begun.
  Batch split();
  // Runs for a while. A fault is reported, and ends the block and its dispatch.
  Status run();
  bool is_stuck() const;

  const Dispatch& dispatch() const { return *dispatch_; }
  Touches& touches() { return dispatch_->touches; }
  Batch take_batch() { return {std::move(dispatch_), first_, end_ - first_}; }
  const CodeObject& code() const { return *dispatch_->code; }
  u64 number() const { return number_; }
  const Dimensions& position() const { return position_; }
  Dimensions thread(u32 index) const;
  std::span<const std::unique_ptr<Wavefront>> wavefronts() const {
    return std::span(wavefronts_).first(count_);
  }

  AllocationCache& allocations;
  std::vector<u8> lds;
  OwnedShadow lds_shadow;
  LdsRaces races;
  bool has_polled = false;

 private:
  void become(u64 number);
  void start_wavefront(Wavefront& wave);
  void take_turn(Wavefront& wave);
  void open_barrier();

  std::shared_ptr<Dispatch> dispatch_;
  u64 first_ = 0;
  u64 number_ = 0;
  u64 end_ = 0;
  Dimensions position_{};
  Dimensions size_{};
  std::vector<u32> thread_ids_;  // for a block of size_, as v0 holds them
  std::vector<std::unique_ptr<Wavefront>> wavefronts_;
  u32 count_ = 0;

  u64 instructions_ = 0;
  u64 matrix_instructions_ = 0;
  u64 lds_instructions_ = 0;
};

// gfx90a's barrier for a whole grid, which is part of its global wave sync unit.
void prepare_grid_barrier(u32 others);
void arrive_at_grid_barrier(Wavefront& wave, u32 others);

}  // namespace kw::emulator
