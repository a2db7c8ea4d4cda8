// Races in shared memory. The threads of a block are run in lockstep, which hides a missing barrier
// from the values. So each thread also has a vector clock: for every other thread, the time up to which
// it is known to have finished. Two accesses race if one writes and neither is before the other by those
// clocks. Threads that have met at a barrier share one clock, which keeps this cheap.
//
// TMA and wgmma go on after the thread that issued them has moved on. So their accesses are laid to an
// engine, which has a place in the clocks as if it were one more thread. Only a wait for it brings news of
// it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tir/values/memory.h"

namespace kw::tir::values {

using Thread = std::uint16_t;
using VectorClock = std::vector<std::uint32_t>;
constexpr int kWarpSize = 32;

struct SharedAccess {
  std::uint32_t time = 0;  // 0 if there was none
  Thread thread = 0;
  Line line = 0;
};

struct Race {
  SharedAccess earlier;
  bool earlier_writes = false;
  std::string_view engine;  // that made the earlier access, if no thread did
};

class RaceDetector {
 public:
  RaceDetector(std::size_t threads, bool barriers_pending);

  void tick() { ++now_; }
  std::uint32_t now() const { return now_; }
  // Adds to `clock` all that these threads have done, or have heard of.
  void release(std::span<const Thread> threads, VectorClock& clock) const;
  void acquire(std::span<const Thread> threads, const VectorClock& clock);
  void synchronize(std::span<const Thread> threads);
  void synchronize_warps(std::span<const Thread> threads);

  Thread add_engine(std::string_view name);
  // Lays the accesses of `work` to the engine. They come after all that the issuing thread has heard of.
  template <typename Work>
  void issue(Thread engine, const Work& work) {
    engine_ = engine;
    work();
    engine_ = 0;
  }
  // Adds to `clock` what the engine was given until `time`.
  static void release(Thread engine, std::uint32_t time, VectorClock& clock);

  std::optional<Race> read(std::size_t memory, std::size_t byte, Thread thread, Line line);
  // A write that changes nothing races with nothing, and should not be told.
  std::optional<Race> write(std::size_t memory, std::size_t byte, Thread thread, Line line);

 private:
  // An element is known by its first byte. Of its readers, the last and the last of another warp are kept.
  struct History {
    SharedAccess write;
    std::array<SharedAccess, 2> reads;
  };

  History& history(std::size_t memory, std::size_t byte);
  bool is_unordered(const SharedAccess& earlier, Thread thread) const;
  Race race_with(const SharedAccess& earlier, bool writes) const;

  struct Engine {
    std::string_view name;
    std::uint32_t awaited = 0;  // the latest time that any thread has waited for
  };

  bool barriers_pending_;
  Thread first_engine_;
  Thread engine_ = 0;
  std::vector<Engine> engines_;
  std::uint32_t now_ = 1;
  std::vector<std::shared_ptr<const VectorClock>> clocks_;
  std::vector<std::uint32_t> warp_times_;
  std::vector<std::vector<History>> histories_;
};

}  // namespace kw::tir::values
