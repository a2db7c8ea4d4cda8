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
      first_engine_((threads / kWarpSize + 1) * kWarpSize),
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
  for (std::size_t i = first_engine_; i < clock.size() && !threads.empty(); ++i)
    engines_[i - first_engine_].awaited = std::max(engines_[i - first_engine_].awaited, clock[i]);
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

Thread RaceDetector::add_engine(std::string_view name) {
  constexpr std::size_t kMostEngines = 4096;  // the rest share the last
  if (engines_.size() < kMostEngines) engines_.push_back({name});
  return first_engine_ + engines_.size() - 1;
}

void RaceDetector::release(Thread engine, std::uint32_t time, VectorClock& clock) {
  if (clock.size() <= engine) clock.resize(engine + 1);
  clock[engine] = std::max(clock[engine], time);
}

Race RaceDetector::race_with(const SharedAccess& earlier, bool writes) const {
  return {earlier, writes,
          earlier.thread >= first_engine_ ? engines_[earlier.thread - first_engine_].name : ""};
}

RaceDetector::History& RaceDetector::history(std::size_t memory, std::size_t byte) {
  if (histories_.size() <= memory) histories_.resize(memory + 1);
  if (histories_[memory].size() <= byte) histories_[memory].resize(byte + byte / 2 + 1);
  return histories_[memory][byte];
}

bool RaceDetector::is_unordered(const SharedAccess& earlier, Thread thread) const {
  if (earlier.thread >= first_engine_) {
    if (earlier.thread == engine_) return false;
    if (barriers_pending_) return engines_[earlier.thread - first_engine_].awaited < earlier.time;
    const VectorClock& heard = *clocks_[thread];
    return earlier.thread >= heard.size() || heard[earlier.thread] < earlier.time;
  }
  if (earlier.time == 0 || earlier.thread == thread || (barriers_pending_ && earlier.time != now_))
    return false;
  const bool is_same_warp = earlier.thread / kWarpSize == thread / kWarpSize;
  if (is_same_warp && (earlier.time == now_ || earlier.time <= warp_times_[thread / kWarpSize])) return false;
  return (*clocks_[thread])[earlier.thread] < earlier.time;
}

std::optional<Race> RaceDetector::read(std::size_t memory, std::size_t byte, Thread thread, Line line) {
  History& past = history(memory, byte);
  const Thread last = past.reads[0].thread;
  if (engine_ != 0 ? last != engine_ : last / kWarpSize != thread / kWarpSize) past.reads[1] = past.reads[0];
  past.reads[0] = {now_, engine_ != 0 ? engine_ : thread, line};
  if (is_unordered(past.write, thread)) return race_with(past.write, true);
  return std::nullopt;
}

std::optional<Race> RaceDetector::write(std::size_t memory, std::size_t byte, Thread thread, Line line) {
  History& past = history(memory, byte);
  for (const SharedAccess& reader : past.reads) {
    if (is_unordered(reader, thread)) return race_with(reader, false);
  }
  // Where one statement has several threads write one element, any of them may win.
  if (past.write.time != now_ && is_unordered(past.write, thread)) return race_with(past.write, true);
  past = {{now_, engine_ != 0 ? engine_ : thread, line}};
  return std::nullopt;
}

}  // namespace kw::tir::values
