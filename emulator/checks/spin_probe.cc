#include "checks/spin_probe.h"

#include <algorithm>

#include "checks/findings.h"
#include "device/block.h"

namespace kw::emulator {
namespace {

// In instructions. A probe is slow, so a wavefront that only works hard is probed ever more rarely.
constexpr u64 kFirstTry = 1 << 13;
constexpr u64 kFirstTryAfterPoll = 1 << 6;
constexpr u64 kLongestTurn = 1 << 12;
constexpr u32 kMostDoublings = 9;
constexpr u32 kMostTurns = 6;
constexpr std::size_t kMostWatches = 1024;

bool all_hold(const std::vector<Watch>& watches) { return std::ranges::all_of(watches, &Watch::holds); }

}  // namespace

void SpinProbe::reset() {
  executed_ = failures_ = 0;
  next_try_ = kFirstTry;
  next_poll_try_ = 0;
  is_proved_ = false;
  watches_.clear();
  proved_watches_.clear();
}

bool SpinProbe::is_stuck() const { return is_proved_ && all_hold(proved_watches_) && all_hold(watches_); }

void SpinProbe::give_up(Wavefront& wave) {
  const u32 doublings = std::min(failures_++, kMostDoublings);
  // The odd part keeps the next try from falling on the same place in the same loop.
  next_try_ = executed_ + (kFirstTry << doublings) + 37 * failures_ % 1024;
  next_poll_try_ = executed_ + (kFirstTryAfterPoll << 2 * doublings) % (kFirstTry << kMostDoublings);
  is_proved_ = wave.is_probed = false;
  wave.update_watch();
}

void SpinProbe::advance(Wavefront& wave, u32 start) {
  const bool has_polled = std::exchange(wave.has_polled, false);
  wave.block->has_polled |= has_polled;
  if (wave.state == Wavefront::State::ended) return;
  if (wave.is_probed) {
    meets_barrier_ |= wave.state == Wavefront::State::at_barrier;
    if (executed_ - turn_began_ > kLongestTurn || wave.state == Wavefront::State::at_grid_barrier)
      return give_up(wave);
    if (wave.pc == anchor_) end_turn(wave);
    return;
  }
  // One poll may be no loop at all, so the first only starts the wait for a try.
  if (has_polled && next_poll_try_ == 0) next_poll_try_ = executed_ + kFirstTryAfterPoll;
  if (has_polled ? executed_ < next_poll_try_ : wave.pc > start) return;
  anchor_ = wave.pc;
  turns_ = 0;
  assumed_.assign(kRegisters, 0);
  begin_turn(wave);
  wave.is_probed = true;
  wave.update_watch();
}

void SpinProbe::begin_turn(const Wavefront& wave) {
  turn_began_ = executed_;
  meets_barrier_ = false;
  varying_ = assumed_;
  watches_.clear();
  registers_.assign(wave.scalars.begin(), wave.scalars.end());
  wave.block->dispatch().for_each_vector_register([&](u32 index) {
    registers_.insert(registers_.end(), wave.vectors.word(index), wave.vectors.word(index + 1));
  });
  scratch_ = wave.scratch.data;
}

void SpinProbe::end_turn(Wavefront& wave) {
  bool is_as_assumed = true;
  const auto compare = [&](u32 number, u64 changed) {
    const u64 varies = changed | varying_[number];
    is_as_assumed &= (varies & ~assumed_[number]) == 0;
    assumed_[number] |= varies;
  };
  const bool had_proof = std::exchange(is_proved_, false);
  // The first turn often differs from the rest, so nothing is learnt from it.
  if (turns_++ == 0) return begin_turn(wave);
  for (u32 number = 0; number < kScalarRegisters; ++number)
    compare(number, registers_[number] != wave.scalars[number] ? kAllLanes : 0);
  const u32* old = registers_.data() + kScalarRegisters;
  wave.block->dispatch().for_each_vector_register([&](u32 index) {
    compare(kScalarRegisters + index, differing_lanes(old, wave.vectors.word(index)));
    old += kLanes;
  });

  if (is_as_assumed && scratch_ == wave.scratch.data && all_hold(watches_)) {
    is_proved_ = true;
    proved_watches_ = std::move(watches_);
    watches_.clear();
    // The others need a wavefront that meets them at a barrier, so that one goes on, and is proved each turn.
    if (meets_barrier_) return begin_turn(wave);
    wave.state = Wavefront::State::spinning;
    wave.is_probed = false;
    wave.update_watch();
  } else if (had_proof || turns_ == kMostTurns) {
    give_up(wave);
  } else {
    begin_turn(wave);
  }
}

void SpinProbe::follow(Wavefront& wave, const Instruction& instruction) {
  const u64 active = wave.exec();
  u64 varies = instruction.unit == Unit::clock ? kAllLanes : 0;
  for_each_register(instruction.sources, [&](u32 number) { varies |= varying_[number]; });
  const bool is_by_lane = instruction.unit == Unit::vector || instruction.unit == Unit::memory;
  const bool is_scalar_access =
      instruction.unit == Unit::memory && instruction.results[0].kind == Operand::Kind::scalar;
  varies = is_by_lane && !is_scalar_access ? varies & active : varies != 0 ? kAllLanes : 0;

  const bool decides = instruction.unit == Unit::branch || instruction.unit == Unit::memory ||
                       !instruction.results[0].is_register();
  const bool only_compares = instruction.results[1].is_register();
  const bool names_other_registers =
      bit(wave.mode, kIndexesRegistersBit) || instruction.name.starts_with("s_movrel");
  if ((varies != 0 && decides && !only_compares) || (varying_[kExec] | varying_[kExec + 1]) != 0 ||
      names_other_registers || instruction.name == "s_sendmsg" || watches_.size() > kMostWatches)
    return give_up(wave);

  for (const Operand& result : instruction.results) {
    const bool replaces = is_by_lane && result.bits == 32;
    for_each_register(std::array{result}, [&](u32 number) {
      varying_[number] = !result.is_vector() ? (varies != 0 ? kAllLanes : 0)
                                             : (varying_[number] & ~(replaces ? active : 0)) | varies;
    });
  }
}

void SpinProbe::watch(const Wavefront& wave, u32 lane, const u8* where, u32 bytes, u64 address,
                      const AllocationPointer& allocation) {
  Watch watch{.where = where,
              .bytes = bytes,
              .address = address,
              .allocation = allocation,
              .lane = lane,
              .active_lanes = wave.exec(),
              .is_read = wave.instruction->results[0].is_register(),
              .synchronises = wave.instruction->synchronises};
  std::memcpy(watch.value.data(), where, bytes);
  if (!watches_.empty() && watches_.back().where == where && watches_.back().bytes == bytes &&
      watches_.back().value == watch.value)
    return;
  watch.offsets = site_of(wave).offsets;
  watches_.push_back(std::move(watch));
}

void SpinProbe::confirm(const u8* where, u32 word) {
  const auto watch = std::ranges::find(watches_.rbegin(), watches_.rend(), where, &Watch::where);
  if (watch != watches_.rend()) std::memcpy(watch->value.data(), &word, sizeof word);
}

}  // namespace kw::emulator
