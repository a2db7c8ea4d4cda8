// Proves that a wavefront is in a loop that it cannot leave by itself.
//
// The probe follows one turn of the loop. If the wavefront comes back to the same place with the same
// registers, and the memory that it touched is as it was, then every later turn is the same until someone
// else changes that memory. Registers that do change, such as a count of tries, are allowed if no branch,
// address or stored value depends on them.
//
// A wavefront with such a proof sleeps until a word that it watches changes. When all have one, it is a hang.
#pragma once

#include <array>
#include <vector>

#include "device/memory.h"
#include "device/wavefront.h"

namespace kw::emulator {

struct Watch {
  const u8* where = nullptr;
  std::array<u8, 16> value{};
  u32 bytes = 0;
  u64 address = 0;
  AllocationPointer allocation;  // null in LDS
  u32 lane = 0;
  u64 active_lanes = 0;
  bool is_read = false;
  bool synchronises = false;
  std::vector<u32> offsets;  // of the instruction and its callers

  bool holds() const { return std::memcmp(where, value.data(), bytes) == 0; }
};

class SpinProbe {
 public:
  void reset();

  // Counts a run of instructions that has ended. It may start or end a probe, or put the wavefront to sleep.
  void after_run(Wavefront& wave, u32 start, u32 instructions) {
    executed_ += instructions;
    if (wave.is_probed || wave.has_polled || executed_ >= next_try_) [[unlikely]]
      advance(wave, start);
  }

  // While `wave.is_probed`, before each instruction, and before each lane's access to LDS or global memory.
  void follow(Wavefront& wave, const Instruction& instruction);
  void watch(const Wavefront& wave, u32 lane, const u8* where, u32 bytes, u64 address,
             const AllocationPointer& allocation);

  // After the access: the word that it really read there.
  void confirm(const u8* where, u32 word);

  // It has a proof, and nothing that it watches has changed.
  bool is_stuck() const;
  const std::vector<Watch>& watches() const { return proved_watches_; }

 private:
  void advance(Wavefront& wave, u32 start);
  void begin_turn(const Wavefront& wave);
  void end_turn(Wavefront& wave);
  void give_up(Wavefront& wave);

  u64 executed_ = 0;
  u64 next_try_ = 0;
  u64 next_poll_try_ = 0;
  u64 turn_began_ = 0;
  u32 failures_ = 0;
  u32 turns_ = 0;
  u32 anchor_ = 0;
  bool meets_barrier_ = false;
  bool is_proved_ = false;

  // For each register, the lanes that may differ from turn to turn: as assumed at the anchor, and by now.
  std::vector<u64> assumed_;
  std::vector<u64> varying_;
  std::vector<u32> registers_;
  std::vector<u8> scratch_;
  std::vector<Watch> watches_;
  std::vector<Watch> proved_watches_;
};

}  // namespace kw::emulator
