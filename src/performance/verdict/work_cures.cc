// Cures that take work off some unit. Each finds how much of the work is avoidable, and which units
// carry it. How much that gains then depends on how close those units were to being the limit.
#include <algorithm>
#include <initializer_list>
#include <optional>
#include <vector>

#include "performance/verdict/change.h"
#include "performance/verdict/cures.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/verdict.h"

namespace kw::verdict {
namespace {

// An SM issues four instructions a cycle, and its special-function pipe takes one every other cycle.
constexpr double kIssueSharePerSpecial = 1.0 / 8;

// The fitted constants. Unless a comment says otherwise, they were fitted to tests/gpu/planted*.cu.

// On an idle device much of a wait is plain latency, which stays. On a busy one it is all queueing.
constexpr double kQueueingWhenIdle = 0.7;
constexpr double kQueueingPerPressure = 0.5;
// A scattered request costs L1 a little more than its further sectors do.
constexpr double kL1CostOfScatter = 1.3;
constexpr double kStallsFromConflicts = 0.7;
// With no counter for the unit that a fault loads, it is taken to hold this much of the time.
constexpr double kShareOfAnUnseenUnit = 0.75;
constexpr double kWasteThatShowsAlone = 2;

// A few hand-picked counters can prove a fault without showing how busy it keeps the device.
double unseen_share(const Facts& f, double waste) {
  const bool is_unseen = f.vendor == Vendor::nvidia && !f.load[Unit::l1] && f.stalls.empty();
  return is_unseen && waste >= kWasteThatShowsAlone ? kShareOfAnUnseenUnit : 0;
}

// Caches absorb some waste: a sector that other threads use later crosses each level only once.
std::optional<Cure> coalesce(const Facts& f) {
  constexpr double kDramOnScatter = 0.55;  // the most that DRAM attains when each access opens a row
  if (const Maybe scatter = f.inferred_scatter())
    return Change(Cause::uncoalesced, f).cut({Unit::l1, Unit::crossbar, Unit::l2}, *scatter).finish();
  const double waste = f.sector_waste.value_or(1);
  if (waste < kNegligibleWaste) return std::nullopt;
  const double past_l1 = waste * (1 - f.l1_hit_rate.value_or(0));
  const Maybe needed_bytes = product(f.needed_sectors, kSectorBytes);
  // DRAM moves two sectors at a time, so it can waste twice as much as the sector count shows.
  const double in_dram = std::min(
      2 * waste, ratio(f.dram_bytes, needed_bytes).value_or(past_l1 * (1 - f.l2_hit_rate.value_or(0))));
  const double global = 1 - f.local_share.value_or(0);
  const double in_queues = std::min(1.0, kQueueingWhenIdle + kQueueingPerPressure * f.load.pressure());
  return Change(Cause::uncoalesced, f)
      .cut({Unit::l1}, waste * kL1CostOfScatter, f.global_share())
      .cut({Unit::crossbar, Unit::l2},
           std::max(past_l1, std::min(waste, ratio(f.l2_bytes, needed_bytes).value_or(1))), global)
      .cut({Unit::dram}, in_dram, global)
      .shorten_waits(f.memory_stalls() * in_queues * global, waste)
      .shorten_waits(unseen_share(f, waste), waste)
      .shorten_waits(f.memory_stalls() * global * std::min(1.0, f.load.of(Unit::dram) / kDramOnScatter),
                     in_dram)
      .finish();
}

// The rounds cost the same however much each thread brings to them, so they shrink as it brings more.
std::optional<Cure> shorten_the_tree(const Facts& f) {
  constexpr double kValuesForEachThread = 3;  // people take two, or four
  if (!f.reduces_in_a_tree()) return std::nullopt;
  return Change(Cause::barrier, f)
      .cut({Unit::l1, Unit::load_store, Unit::issue, Unit::fp32, Unit::integer, Unit::special,
            Unit::some_pipe, Unit::dispatch},
           kValuesForEachThread)
      .shorten_waits(1, kValuesForEachThread)
      .finish();
}

// Each request then brings eight times the bytes, so far fewer are issued and far more is in flight.
std::optional<Cure> widen_accesses(const Facts& f) {
  constexpr double kFewerRequests = 4;
  constexpr double kInstructionsPerElement = 0.6;  // the share that goes with the access and its address
  if (!f.has_narrow_accesses()) return std::nullopt;
  return Change(Cause::latency, f)
      .cut({Unit::load_store, Unit::l1, Unit::dispatch}, kFewerRequests, f.global_share())
      .cut({Unit::issue, Unit::integer}, kFewerRequests, kInstructionsPerElement)
      .shorten_waits(f.memory_stalls(), kFewerRequests)
      .finish();
}

std::optional<Cure> pad_shared_memory(const Facts& f) {
  const double ways = either(f.conflict_ways, f.inferred_conflicts()).value_or(1);
  if (ways < kNegligibleWaste || f.shared_share == 0.0) return std::nullopt;
  const double waits = f.stall("short_scoreboard") + f.stall("mio_throttle");
  return Change(Cause::bank_conflicts, f)
      .cut({Unit::l1}, ways, f.shared_share.value_or(1))
      .shorten_waits(std::max(waits * kStallsFromConflicts, unseen_share(f, ways)), ways)
      .finish();
}

std::optional<Cure> keep_in_registers(const Facts& f) {
  constexpr double kGone = 1000;
  const double share = f.local_share.value_or(0);
  if (share < 0.05) return std::nullopt;
  const double of_l1 = share * (1 - f.shared_share.value_or(0));
  const Maybe global_bytes = product(sum_of_known(f.load_sectors, f.store_sectors), kSectorBytes);
  constexpr double kSectorsPerAccess = 4;
  const double of_instructions =
      ratio(f.local_sectors, product(f.instructions, kSectorsPerAccess)).value_or(0);
  return Change(Cause::local_memory, f)
      .cut({Unit::l1, Unit::load_store}, kGone, of_l1)
      .cut({Unit::crossbar, Unit::l2}, ratio(f.l2_bytes, global_bytes).value_or(kGone), share)
      .cut({Unit::dram}, ratio(f.dram_bytes, global_bytes).value_or(1), share)
      .cut({Unit::issue}, kGone, std::min(0.5, of_instructions))
      .shorten_waits(f.memory_stalls() * share * 0.8, kGone)
      .finish();
}

// Updates of one address take turns. Summing within the block first leaves one update for each block.
bool combine_global_atomics(const Facts& f, Change& change) {
  // A float update of one address takes three cycles, so the unit is full when it reads a third.
  constexpr double kFullOnOneAddress = 0.3;
  const double per_block = ratio(f.global_atomics, f.blocks).value_or(0);
  const Maybe per_warp = ratio(f.global_atomic_requests, product(f.blocks, f.warps_per_block()));
  const bool is_combined_already = per_block < 2 || per_warp.value_or(1) < 0.5;
  if (is_combined_already || f.load.of(Unit::atomic) < 0.05) return false;

  const double traffic = sum_of_known(f.load_sectors, f.store_sectors).value_or(0);
  const double share = *f.global_atomics / (*f.global_atomics + traffic);
  // Updates that are spread over all of L2 go to many addresses, so far fewer of them combine.
  constexpr double kWhenScattered = 8;
  const bool scattered = f.load.of(Unit::l2) > f.load.of(Unit::atomic) / 4;
  const double factor = scattered ? std::min(per_block, kWhenScattered) : per_block;
  change.cut({Unit::atomic}, factor).cut({Unit::l2, Unit::crossbar, Unit::l1}, factor, share);
  if (!scattered) change.shorten_waits(f.load.of(Unit::atomic) / kFullOnOneAddress, factor);
  return true;
}

// Integer updates of one address take a pass each. Float updates are a compare-and-swap loop, which
// the losing lanes repeat, so they show as many instructions for each item, with lanes missing.
bool combine_shared_atomics(const Facts& f, Change& change) {
  constexpr double kPassesAlone = 2;
  constexpr double kPlainlyRetried = 12;
  const double share = f.shared_atomic_share.value_or(0);
  constexpr double kLeastShareOfSharedTraffic = 0.3;
  constexpr double kActiveLanesWhileRetrying = 0.8;
  if (share < kLeastShareOfSharedTraffic) return false;
  const Maybe passes = product(product(share, f.load[Unit::l1]), product(f.elapsed_cycles, f.sm_count));
  const Maybe items = std::max(f.load_requests, product(f.blocks, f.warps_per_block()));
  if (const double tries = ratio(f.shared_atomics, items).value_or(0);
      tries >= kPlainlyRetried && f.active_lanes.value_or(f.lanes) < kActiveLanesWhileRetrying * f.lanes) {
    change.cut({Unit::l1, Unit::load_store, Unit::issue, Unit::integer, Unit::fp32},
               std::min(tries, f.lanes / 2));
    return true;
  }
  const double turns = ratio(passes, f.shared_atomics).value_or(0) / kPassesAlone;
  if (turns < 2) return false;
  change.cut({Unit::l1}, turns, share);
  change.shorten_waits((f.stall("short_scoreboard") + f.stall("mio_throttle")) * 0.9, turns);
  return true;
}

std::optional<Cure> combine_atomics(const Facts& f) {
  Change change(Cause::atomics, f);
  const bool in_global = combine_global_atomics(f, change);
  const bool in_shared = combine_shared_atomics(f, change);
  return in_global || in_shared ? std::optional(change.finish()) : std::nullopt;
}

// A warp runs each side of a branch in turn, so it needs that many times the instructions.
std::optional<Cure> converge(const Facts& f) {
  const double launched_lanes = ratio(f.block_threads, f.warps_per_block()).value_or(f.lanes);
  const double factor = std::min(f.lanes, ratio(launched_lanes, f.active_lanes).value_or(1));
  if (factor < kNegligibleWaste) return std::nullopt;
  const double waits_for_others = f.memory_stalls() + f.stall("barrier") + f.stall("waitcnt");
  return Change(Cause::divergence, f)
      .cut({Unit::issue, Unit::fp32, Unit::integer, Unit::fp64, Unit::special, Unit::some_pipe,
            Unit::load_store},
           factor)
      .shorten_waits(f.stalls.empty() ? 0 : (1 - waits_for_others) * 0.8, factor)
      .finish();
}

// The share of the special-function pipe's work that converts between float and double. One double
// operation on floats needs two conversions, each four times its cost on a data-centre GPU.
double conversion_share(const Facts& f) {
  constexpr double kConversionLoadPerDouble = 9;
  return std::min(1.0,
                  ratio(f.load.of(Unit::fp64) * kConversionLoadPerDouble, f.load[Unit::special]).value_or(0));
}

std::optional<Cure> use_floats(const Facts& f) {
  if (f.load.of(Unit::fp64) < 0.02) return std::nullopt;
  constexpr double kFloatsPerDouble = 32;  // two on a data-centre GPU, where issue then limits the gain
  const double conversions = conversion_share(f);
  // Double functions also need longer polynomials and two registers for each constant.
  const double doubles = f.load.of(Unit::fp64);
  const double beside =
      doubles > f.load.of(Unit::special) ? std::max(0.0, f.load.of(Unit::issue) - doubles / 2) : 0;
  return Change(Cause::fp64, f)
      .subtract(Unit::issue, beside * doubles)
      .cut({Unit::fp64}, kFloatsPerDouble)
      .cut({Unit::special}, kFloatsPerDouble, conversions)
      .subtract(Unit::issue, f.load.of(Unit::special) * conversions * kIssueSharePerSpecial)
      .finish();
}

// An exact exp, log or division wraps its one special instruction in several ordinary ones.
std::optional<Cure> cheapen_special_functions(const Facts& f) {
  constexpr double kWrappingInstructions = 9;
  constexpr double kFewerCalls = 4;
  const double genuine = 1 - conversion_share(f);
  const double special = f.load.of(Unit::special) * genuine;
  if (special < 0.15) return std::nullopt;
  const double wrapping =
      ratio(special * kIssueSharePerSpecial * (1 + kWrappingInstructions), f.load[Unit::issue]).value_or(0);
  return Change(Cause::special_function, f)
      .cut({Unit::special}, kFewerCalls, genuine)
      .cut({Unit::issue, Unit::fp32, Unit::integer}, kFewerCalls, std::min(1.0, wrapping))
      .finish();
}

// A thread that takes several elements works out its indices, and checks its bounds, once for them all.
std::optional<Cure> index_less(const Facts& f) {
  constexpr double kElementsForEachIndex = 2;  // not fitted: the least that such a rewrite does
  if (!f.spends_on_indices()) return std::nullopt;
  return Change(Cause::indexing, f)
      .cut({Unit::integer, Unit::dispatch}, kElementsForEachIndex)
      .cut({Unit::issue}, kElementsForEachIndex, 1 - f.float_share().value_or(0))
      .finish();
}

}  // namespace

std::vector<Cure> work_cures(const Facts& facts) {
  std::vector<Cure> cures = reuse_cures(facts);
  for (const auto propose : {coalesce, shorten_the_tree, widen_accesses, pad_shared_memory, keep_in_registers,
                             combine_atomics, converge, use_floats, cheapen_special_functions, index_less}) {
    if (const auto cure = propose(facts)) cures.push_back(*cure);
  }
  return cures;
}

}  // namespace kw::verdict
