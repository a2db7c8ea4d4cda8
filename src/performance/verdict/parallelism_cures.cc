// Cures that keep more of the device busy with the same work.
//
// By Little's law, a kernel that fills no unit runs as fast as it has warps in flight. Each cause
// here is one reason why fewer are in flight than the device could hold, and its pace is the factor
// that it alone is to blame for.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "model/target.h"
#include "performance/occupancy.h"
#include "performance/verdict/cures.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/verdict.h"

namespace kw::verdict {
namespace {

std::optional<Cure> cure(Cause cause, const Facts& f, double pace, double credit = 1) {
  return pace > 1.02 ? std::optional(Cure{cause, f.load, pace, credit}) : std::nullopt;
}

// Where occupancy is unknown, a grid still cannot hold more than its own warps.
Maybe grid_fill(const Facts& f) {
  if (f.waves) return f.waves;
  if (f.blocks < f.sm_count)
    return either(ratio(product(f.blocks, f.warps_per_block()), product(f.sm_count, f.max_warps)),
                  ratio(f.blocks, f.sm_count));
  // A few blocks are too few for any GPU, so where its size is unknown, a small one is assumed.
  constexpr double kFewBlocks = 4;
  constexpr double kThreadsOfASmallGpu = 16 * 1024;
  if (f.vendor == Vendor::nvidia && !f.sm_count && f.blocks <= kFewBlocks)
    return ratio(product(f.blocks, f.block_threads), kThreadsOfASmallGpu);
  return std::nullopt;
}

// Full warps do the same work in fewer instructions, and ask L2 for whole sectors.
std::optional<Cure> with_full_warps(std::optional<Cure> cure, const Facts& f) {
  if (!cure) return std::nullopt;
  for (const Unit unit : {Unit::issue, Unit::fp32, Unit::integer, Unit::fp64, Unit::special, Unit::load_store,
                          Unit::l1, Unit::some_pipe}) {
    if (Maybe& share = cure->load[unit]) *share /= f.lanes_over_threads();
  }
  constexpr double kFloatsInASector = 8;
  for (const Unit unit : {Unit::crossbar, Unit::l2}) {
    if (Maybe& share = cure->load[unit])
      *share /= std::max(1.0, kFloatsInASector / f.block_threads.value_or(f.lanes));
  }
  return cure;
}

std::optional<Cure> enlarge_grid(const Facts& f) {
  Maybe fill = grid_fill(f);
  if (!(fill > 0)) return std::nullopt;
  // Blocks of part of a warp can take most of the places for blocks, and still bring few threads.
  const bool has_part_warps = *fill < 1 && f.block_threads && *f.block_threads < f.lanes;
  if (has_part_warps) {
    const Maybe blocks_on_an_sm = either(ratio(f.blocks, f.sm_count), product(f.waves, f.blocks_per_sm));
    fill = either(ratio(product(blocks_on_an_sm, f.block_threads), product(f.max_warps, f.lanes)), fill);
  }
  // A grid that gives every SM a fair share of warps is often that size by design, and more work in
  // flight in each thread would do as well as more threads.
  constexpr double kFullCreditUpToFill = 0.2;
  constexpr double kCreditLostPerFill = 1.5;
  constexpr double kLeastCredit = 0.55;
  const double credit =
      f.blocks >= f.sm_count && f.has_load()
          ? std::clamp(1 - kCreditLostPerFill * (*fill - kFullCreditUpToFill), kLeastCredit, 1.0)
          : 1;
  // Memory answers more slowly once the whole GPU is asking.
  constexpr double kCrowdingExponent = 0.1;
  const auto result =
      cure(Cause::small_grid, f, std::pow(*fill, kCrowdingExponent * f.memory_stalls() - 1), credit);
  return has_part_warps ? with_full_warps(result, f) : result;
}

// The last wave takes as long as a full one.
double tail_factor(const Facts& f) { return f.waves > 1 ? std::ceil(*f.waves - 1e-9) / *f.waves : 1; }

// The warps that would be in flight if every SM stayed full, over those that were.
Maybe shortfall(const Facts& f) {
  const Maybe spread = ratio(f.sm_utilisation, f.busiest_sm_utilisation);
  const double fill = std::min(1.0, f.waves.value_or(1));
  return ratio(product(f.fitting_warps, fill),
               product(f.active_warps, either(spread, f.duration_ns > 50e3 ? f.sm_utilisation : 1)));
}

// Within one wave, some SMs still get a block more than the others, and finish that much later.
double uneven_deal(const Facts& f) {
  const double per_sm = std::max(1.0, ratio(f.blocks, f.sm_count).value_or(1));
  return std::ceil(per_sm) / per_sm;
}

std::optional<Cure> even_out_waves(const Facts& f) {
  if (f.waves && *f.waves <= 1) {
    const Maybe measured = ratio(f.busiest_sm_utilisation.value_or(1), f.sm_utilisation);
    return cure(Cause::tail_wave, f, std::min(uneven_deal(f), measured.value_or(1)));
  }
  // Blocks finish at different times and blur the waves, so the measured loss is the limit.
  return cure(Cause::tail_wave, f, std::min(tail_factor(f), shortfall(f).value_or(HUGE_VAL)));
}

// Short-lived warps leave their slots empty while the next block starts. That is not imbalance.
bool warps_are_short_lived(const Facts& f) {
  constexpr double kShortLifeCycles = 2500;
  const Maybe block_cycles =
      ratio(product(product(f.sm_utilisation, f.elapsed_cycles),
                    product(f.sm_count, either(f.active_blocks, ratio(f.active_warps, f.warps_per_block())))),
            f.blocks);
  return !block_cycles || *block_cycles < kShortLifeCycles;
}

std::optional<Cure> balance(const Facts& f) {
  // Warps that wait for memory finish at different times even when their work is equal.
  constexpr double kShortfallOfEqualWork = 1.2;
  constexpr double kShortfallFromMemory = 0.3;
  const double ordinary_shortfall = kShortfallOfEqualWork + kShortfallFromMemory * f.memory_stalls();
  if (!f.waves || f.blocks < f.sm_count) return std::nullopt;
  const Maybe between_sms = ratio(f.busiest_sm_utilisation, f.sm_utilisation);
  const Maybe lost = warps_are_short_lived(f) ? between_sms : shortfall(f);
  const double from_shape = *f.waves > 1 ? tail_factor(f) : uneven_deal(f);
  const double unexplained = lost.value_or(1) / from_shape;
  if (unexplained < ordinary_shortfall) return std::nullopt;
  return cure(Cause::imbalance, f, unexplained > from_shape ? *lost : unexplained);
}

double room_to_gain(const Facts& f, Maybe warps_now) { return ratio(f.max_warps, warps_now).value_or(1); }

std::optional<Cure> enlarge_blocks(const Facts& f) {
  constexpr double kLargestSmallBlock = 64;
  if (!f.block_threads || *f.block_threads > kLargestSmallBlock) return std::nullopt;
  const bool slots_run_out = f.limiter == Limiter::blocks || f.limiter == Limiter::warps;
  // Tiny blocks also end faster than new ones start, so fewer are resident than would fit.
  const Maybe warps_now = f.active_warps && warps_are_short_lived(f) ? f.active_warps : f.fitting_warps;
  const double room = slots_run_out && f.waves > 1 ? std::min(room_to_gain(f, warps_now), *f.waves) : 1;

  auto result = cure(Cause::small_blocks, f, f.waves && *f.waves < 1 ? 1 : room * f.lanes_over_threads());
  if (!result) return std::nullopt;
  constexpr double kUsualBlock = 256;
  if (Maybe& dispatch = result->load[Unit::dispatch]) *dispatch *= *f.block_threads / kUsualBlock;
  return with_full_warps(result, f);
}

std::optional<Cure> raise_occupancy(const Facts& f) {
  const bool by_resources = f.limiter && f.limiter != Limiter::blocks && f.limiter != Limiter::warps;
  if (!by_resources || !f.waves) return std::nullopt;
  double pace = std::min(room_to_gain(f, f.fitting_warps), *f.waves);
  if (f.has_register_tiles()) {
    // A matrix kernel's registers are its accumulators, and it hides latency by pipelining.
    constexpr double kBusyMultiplying = 0.25;
    const bool multiplies_tiles = f.block_shared_bytes > 0 && f.load.of(Unit::fp32) >= kBusyMultiplying;
    if (!f.has_load() || f.uses_tensor_cores() || multiplies_tiles) return std::nullopt;
    pace = std::min(pace, 4.0);  // it cannot shed all of them without spilling
  }
  // More warps only lengthen a queue.
  const double queueing =
      std::min(1.0, f.stall("mio_throttle") + f.stall("lg_throttle") + f.stall("math_pipe_throttle"));
  return cure(Cause::low_occupancy, f, 1 / (queueing + (1 - queueing) / pace));
}

// Some waiting at barriers is only the wait for memory of the block's slowest warp.
std::optional<Cure> sync_less(const Facts& f) {
  double waiting = f.stall("barrier") + f.stall("membar");
  if (waiting < 0.2 || waiting < f.memory_stalls() / 2) return std::nullopt;
  // Barriers queue with shared-memory instructions. Where those are few, the queue is theirs.
  if (f.load[Unit::l1] && f.load.of(Unit::l1) < 0.1) waiting += f.stall("mio_throttle");
  return cure(Cause::barrier, f, 1 / (1 - std::min(waiting, 0.95) * 0.95), 0.9);
}

// Independent loads or arithmetic in each thread overlap the waits that now come one after another.
std::optional<Cure> overlap_waits(const Facts& f) {
  constexpr double kIndependentChains = 3;
  constexpr double kCredit = 0.6;
  if (f.has_unpipelined_loads()) return cure(Cause::latency, f, kIndependentChains);
  double waiting =
      f.stall("long_scoreboard") + f.stall("short_scoreboard") + f.stall("wait") + f.stall("waitcnt");
  // With no stall reasons, full SMs whose units are all idle can only be waiting.
  const bool is_amd = f.vendor == Vendor::amd;
  const bool saw_both_sides =
      is_amd ? f.load[Unit::fp32] && f.load[Unit::load_store]
             : (f.load[Unit::issue] || f.load[Unit::some_pipe] || f.load[Unit::load_store]) &&
                   (f.load[Unit::l1] || f.load[Unit::l2]);
  if (!saw_both_sides) return std::nullopt;
  if (f.stalls.empty() && (f.sector_waste || is_amd)) waiting = 1 - f.load.pressure();
  return cure(Cause::latency, f, 1 / (1 - std::clamp(waiting, 0.0, 1.0) * (1 - 1 / kIndependentChains)),
              kCredit);
}

}  // namespace

std::vector<Cure> parallelism_cures(const Facts& facts) {
  std::vector<Cure> cures;
  for (const auto propose :
       {enlarge_grid, even_out_waves, balance, enlarge_blocks, raise_occupancy, sync_less, overlap_waits}) {
    if (const auto proposed = propose(facts)) cures.push_back(*proposed);
  }
  return cures;
}

}  // namespace kw::verdict
