#include "tir/values/races.h"

#include <algorithm>

namespace kw::tir::values {
namespace {

void join(VectorClock& into, const VectorClock& other) {
  into.resize(std::max(into.size(), other.size()));
  for (std::size_t i = 0; i < other.size(); ++i) into[i] = std::max(into[i], other[i]);
}

}  // namespace

RaceDetector::RaceDetector(std::size_t threads, bool barriers_pending)
    : barriers_pending_(barriers_pending),
      clocks_(threads, std::make_shared<VectorClock>(threads)),
      warp_times_(threads / kWarpSize + 1) {}

void RaceDetector::release(std::span<const Thread> threads, VectorClock& clock) const {
  const VectorClock* last = nullptr;
  for (const Thread thread : threads) {
    if (clocks_[thread].get() != last) join(clock, *clocks_[thread]);
    last = clocks_[thread].get();
    clock[thread] = now_;
    // What the rest of its warp did before they last met comes along too.
    const std::size_t first = thread - thread % kWarpSize;
    if (thread != threads.front() && thread != first) continue;
    for (std::size_t other = first; other < std::min(first + kWarpSize, clock.size()); ++other)
      clock[other] = std::max(clock[other], warp_times_[thread / kWarpSize]);
  }
}

void RaceDetector::acquire(std::span<const Thread> threads, const VectorClock& clock) {
  std::shared_ptr<const VectorClock> before;
  std::shared_ptr<VectorClock> after;
  for (const Thread thread : threads) {
    if (clocks_[thread] != before) {
      before = clocks_[thread];
      after = std::make_shared<VectorClock>(*before);
      join(*after, clock);
    }
    clocks_[thread] = after;
  }
}

void RaceDetector::synchronize(std::span<const Thread> threads) {
  auto clock = std::make_shared<VectorClock>();
  release(threads, *clock);
  for (const Thread thread : threads) clocks_[thread] = clock;
  tick();
}

void RaceDetector::synchronize_warps(std::span<const Thread> threads) {
  for (const Thread thread : threads) warp_times_[thread / kWarpSize] = now_;
  tick();
}

RaceDetector::History& RaceDetector::history(std::size_t memory, std::size_t byte) {
  if (histories_.size() <= memory) histories_.resize(memory + 1);
  if (histories_[memory].size() <= byte) histories_[memory].resize(byte + byte / 2 + 1);
  return histories_[memory][byte];
}

bool RaceDetector::is_unordered(const SharedAccess& earlier, Thread thread) const {
  if (earlier.time == 0 || earlier.thread == thread || (barriers_pending_ && earlier.time != now_))
    return false;
  const bool is_same_warp = earlier.thread / kWarpSize == thread / kWarpSize;
  if (is_same_warp && (earlier.time == now_ || earlier.time <= warp_times_[thread / kWarpSize])) return false;
  return (*clocks_[thread])[earlier.thread] < earlier.time;
}

std::optional<Race> RaceDetector::read(std::size_t memory, std::size_t byte, Thread thread, Line line) {
  History& past = history(memory, byte);
  if (past.reads[0].thread / kWarpSize != thread / kWarpSize) past.reads[1] = past.reads[0];
  past.reads[0] = {now_, thread, line};
  if (is_unordered(past.write, thread)) return Race{past.write, true};
  return std::nullopt;
}

std::optional<Race> RaceDetector::write(std::size_t memory, std::size_t byte, Thread thread, Line line) {
  History& past = history(memory, byte);
  for (const SharedAccess& reader : past.reads) {
    if (is_unordered(reader, thread)) return Race{reader, false};
  }
  // Where one statement has several threads write one element, any of them may win.
  if (past.write.time != now_ && is_unordered(past.write, thread)) return Race{past.write, true};
  past = {{now_, thread, line}};
  return std::nullopt;
}

}  // namespace kw::tir::values
