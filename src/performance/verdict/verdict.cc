#include "performance/verdict/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "base/statistics.h"
#include "model/target.h"
#include "performance/verdict/cures.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/workload.h"

namespace kw::verdict {
namespace {

constexpr double kWorthMentioning = 1.05;
constexpr double kWorthLeavingARoof = 1.3;
// Without counts of sectors, a fault that the profile cannot show may be larger than the one that it can.
constexpr double kWorthNamingBlind = 1.2;
constexpr double kWaitingWorthNamingBlind = 1.5;
// Launch shape alone cannot show that a unit is not full already, so it must be plainly poor.
constexpr double kPlainFromShapeAlone = 1.75;
// A unit this close to its attainable rate is the limit.
constexpr double kRoofPressure = 0.68;
constexpr double kUnmistakableRoof = 0.88;
// Below this share of its peak a unit leaves room for a cure to be worth naming, however small its estimate.
constexpr double kRoomUnderARoof = 0.7;
// A cure that leaves every unit below this has not found where the time goes, and is no verdict if it is
// small.
constexpr double kMostlyIdle = 0.2;
constexpr double kSmallGain = 1.5;
// However little it does, a kernel takes about this long to start and drain.
constexpr double kStartAndDrainNs = 3000;

struct Estimate {
  Cure cure;
  double speedup = 1;

  [[nodiscard]] double rank() const { return (1 - 1 / speedup) * cure.credit; }
};

// The largest of some limits, and a little more when they are close: they never overlap perfectly.
double smooth_max(std::initializer_list<double> limits) {
  double sum = 0;
  for (const double limit : limits) sum += std::pow(limit, 4);
  return std::pow(sum, 0.25);
}

// Memory, arithmetic and the dispatch of blocks work side by side, and warps wait for all three.
double modelled_time(double waiting, const Load& load) {
  double memory = 0;
  double arithmetic = 0;
  double dispatch = 0;
  for (const UnitTraits& unit : all_units()) {
    double& group = unit.unit == Unit::dispatch ? dispatch : unit.moves_data ? memory : arithmetic;
    group = std::max(group, load.of(unit.unit) / unit.attainable);
  }
  return smooth_max({waiting, memory, arithmetic, dispatch});
}

// The share of the time that no change inside the kernel removes. On a slow device it is seen as
// time when even the busiest SM is idle; beyond a few microseconds, that is gaps between blocks.
double fixed_share(const Facts& f) {
  constexpr double kSlowestStartNs = 8000;
  Maybe busiest = f.busiest_sm_utilisation;
  if (!busiest && f.blocks && f.blocks <= f.sm_count)
    busiest = product(f.sm_utilisation, ratio(f.sm_count, f.blocks));
  const double seen = std::min(1 - busiest.value_or(1), ratio(kSlowestStartNs, f.duration_ns).value_or(1));
  return std::clamp(std::max(seen, ratio(kStartAndDrainNs, f.duration_ns).value_or(0)), 0.0, 0.9);
}

double predict_speedup(const Facts& f, const Cure& cure) {
  const double fixed = fixed_share(f);
  const double body = 1 - fixed;
  const double left = modelled_time(body / cure.pace, cure.load) / modelled_time(body, f.load);
  return std::max(1.0, 1 / (fixed + body * left));
}

double to_hundredths(double value) { return std::round(value * 100) / 100; }

// The model is closer for small gains.
Interval range_around(double estimate) {
  const double spread = std::min(kWidestSpread, std::pow(estimate, 0.85));
  return {to_hundredths(estimate / spread), to_hundredths(estimate * spread)};
}

Diagnosis diagnosis(Cause cause, double speedup, Maybe time_ns) {
  return {cause, range_around(speedup), product(time_ns, 1 - 1 / speedup)};
}

// A kernel whose launch costs more than its work gains little from anything done inside it.
std::optional<Diagnosis> launch_bound(const KernelProfile& kernel, const LaunchCost& launch) {
  constexpr double kGraphNodeNs = 800;
  const Maybe mean = kernel.mean_ns();
  if (!mean) return std::nullopt;
  const bool is_nvidia = kernel.device.vendor == Vendor::nvidia;
  const double floor = launch.floor_ns.value_or(is_nvidia ? kUsualLaunchFloorNs : 0);
  if (*mean >= floor && launch.gap_ns.value_or(0) <= *mean) return std::nullopt;

  const double cost =
      std::max(*mean + launch.gap_ns.value_or(0), launch.gap_ns && !launch.floor_ns ? 0 : floor);
  const double fused = std::max({*mean - kStartAndDrainNs / 3, *mean / 2, kGraphNodeNs});
  const double speedup = std::max(kWorthMentioning, cost / fused);
  return Diagnosis{Cause::launch_bound, range_around(speedup), std::max(0.0, *mean - fused)};
}

// Unoptimised code makes every other figure a figure of that code. The optimiser leaves the arithmetic and
// the accesses to shared and global memory, and takes away the rest. The constants were fitted to two public
// kernels.
std::optional<Diagnosis> debug_build(const KernelProfile& kernel, const Facts& f) {
  constexpr double kUsualIssue = 0.35;
  constexpr double kUsualInstructionsLeft = 1 / 3.5;
  constexpr double kFewestInstructionsLeft = 1.0 / 40;
  constexpr double kInstructionsForEachFloat = 1.5;
  constexpr double kAccessesLeft = 0.5;  // neighbouring ones are merged
  constexpr double kLeastLeft = 1.0 / 200;
  if (!kernel.shape.debug_build) return std::nullopt;
  const double instructions_left = f.float_share() > 0.01
                                       ? std::clamp(kInstructionsForEachFloat * f.float_share().value_or(0),
                                                    kFewestInstructionsLeft, kUsualInstructionsLeft)
                                       : kUsualInstructionsLeft;
  const double accesses = f.load[Unit::load_store].value_or(kUsualIssue / 4) *
                          (f.shared_share.value_or(0) + f.global_share()) * kAccessesLeft;
  const double dram = f.load.of(Unit::dram) * (1 - f.local_share.value_or(0)) / traits(Unit::dram).attainable;
  const double left =
      std::max({f.load[Unit::issue].value_or(kUsualIssue) * instructions_left, accesses, dram, kLeastLeft});
  const double fixed = fixed_share(f);
  return diagnosis(Cause::debug_build, std::max(kWorthMentioning, 1 / (fixed + (1 - fixed) * left)),
                   kernel.mean_ns());
}

// The pages must still cross the bus once, so the gain allows for the prefetch.
std::optional<Diagnosis> page_faults(const KernelProfile& kernel) {
  constexpr double kPrefetchBytesPerNs = 16;  // between PCIe 3 and 4
  constexpr double kLeastShare = 0.1;
  // Faults are served between the copies, but a few pages far apart do not stall the kernel between them.
  constexpr double kStalledPerCopying = 5;
  const Migration& moved = kernel.migration;
  const double mean = kernel.mean_ns().value_or(0);
  if (mean <= 0 || moved.copying_ns < kLeastShare * mean) return std::nullopt;
  const double stalled = std::min({mean, moved.stalled_ns, kStalledPerCopying * moved.copying_ns});
  const double prefetch =
      std::min(moved.copying_ns, moved.bytes > 0 ? moved.bytes / kPrefetchBytesPerNs : HUGE_VAL);
  return diagnosis(Cause::page_faults, std::max(kWorthMentioning, mean / (mean - stalled + prefetch)), mean);
}

std::vector<Cause> causes_without_counters(const Facts& f) {
  std::vector<Cause> causes;
  if (f.vendor == Vendor::ascend) return causes;
  if (!f.sector_waste) causes.push_back(Cause::uncoalesced);
  if (!f.conflict_ways && f.shared_share != 0.0) causes.push_back(Cause::bank_conflicts);
  if (!f.local_sectors) causes.push_back(Cause::local_memory);
  if (!f.global_atomics) causes.push_back(Cause::atomics);
  if (!f.active_lanes) causes.push_back(Cause::divergence);
  if (f.load[Unit::some_pipe] && !f.load[Unit::fp64]) causes.push_back(Cause::fp64);
  if (f.load[Unit::some_pipe] && !f.load[Unit::special]) causes.push_back(Cause::special_function);
  if (f.vendor == Vendor::amd && !f.load[Unit::dram]) causes.push_back(Cause::at_memory_roof);
  return causes;
}

// A full cache proves nothing by itself: a kernel that wastes seven eighths of each access fills it too.
bool roof_may_be_waste(const Facts& f, Unit unit) {
  // Nor does a pipe without a name, which may be busy with loads, addresses or doubles, except in a kernel
  // that has the marks of a tuned product.
  constexpr double kFedFromL1 = 0.25;
  if (unit == Unit::some_pipe) {
    return f.load.pressure() < kUnmistakableRoof || f.load.of(Unit::l1) < kFedFromL1 ||
           !f.has_register_tiles();
  }
  // Nor do instructions whose kind was not counted.
  if (f.vendor == Vendor::nvidia && (unit == Unit::issue || unit == Unit::integer))
    return !f.float_instructions && !f.load[Unit::fp32] && !f.has_register_tiles();
  if (f.vendor != Vendor::nvidia || f.sector_waste || !traits(unit).moves_data) return false;
  // Scattered accesses keep DRAM well short of its peak, so near the peak it is a true roof.
  if (unit == Unit::dram) return f.load.pressure() < kUnmistakableRoof;
  return f.shared_share.value_or(0) < 0.5;
}

std::optional<Diagnosis> at_a_roof(const Facts& f, Maybe time_ns) {
  Load load = f.load;
  load[Unit::dispatch].reset();  // larger blocks lift that one
  const auto unit = load.busiest();
  if (!unit || load.pressure() < kRoofPressure || roof_may_be_waste(f, *unit)) return std::nullopt;
  const double share = std::min(1.0, load.of(*unit));
  if (f.vendor == Vendor::nvidia && *unit != Unit::atomic && share < kLeastShareOfARoof) return std::nullopt;
  const Cause cause = traits(*unit).moves_data ? Cause::at_memory_roof : Cause::at_compute_roof;
  return Diagnosis{cause, Interval{1, to_hundredths(1 / share)},
                   product(time_ns, std::max(0.0, 1 - load.pressure()))};
}

// An Ascend core's pipes run side by side, so time beyond the busiest pipe is time spent waiting.
// Its scalar pipe only feeds the others.
Diagnosis judge_ascend(const Facts& f, Maybe time_ns) {
  if (!f.has_load()) return {};
  Facts working = f;
  working.load[Unit::scalar].reset();
  if (f.load.busiest() != Unit::scalar) {
    if (const auto roof = at_a_roof(working, time_ns)) return *roof;
  }
  constexpr double kMostFromOverlap = 3;
  const double speedup =
      std::clamp(1 / std::max(working.load.pressure(), 0.01), kWorthMentioning, kMostFromOverlap);
  return diagnosis(Cause::latency, speedup, time_ns);
}

// These are proposed only on the evidence of their own counters.
bool is_counted(Cause cause) { return cause == Cause::uncoalesced || cause == Cause::bank_conflicts; }

std::vector<Estimate> ranked_estimates(const Facts& f) {
  std::vector<Cure> cures = parallelism_cures(f);
  for (const Cure& cure : work_cures(f)) cures.push_back(cure);
  std::vector<Estimate> estimates;
  for (const Cure& cure : cures) {
    const bool plain_enough =
        f.has_load() || !f.stalls.empty() || is_counted(cure.cause) || cure.pace >= kPlainFromShapeAlone;
    const double speedup = predict_speedup(f, cure);
    if (plain_enough && speedup >= kWorthMentioning) estimates.push_back({cure, speedup});
  }
  std::ranges::stable_sort(estimates, std::greater(), &Estimate::rank);
  std::set<Cause> seen;
  std::erase_if(estimates, [&](const Estimate& each) { return !seen.insert(each.cure.cause).second; });
  return estimates;
}

void find_least_time(const Facts& f, Maybe time_ns, Verdict& verdict) {
  Load least = f.load;
  least[Unit::dispatch].reset();
  for (const Cure& cure : work_cures(f)) {
    for (const UnitTraits& unit : all_units()) {
      if (least[unit.unit]) least[unit.unit] = std::min(least.of(unit.unit), cure.load.of(unit.unit));
    }
  }
  for (const UnitTraits& unit : all_units()) {
    if (least.of(unit.unit) > (verdict.least_by ? least.of(*verdict.least_by) : 0))
      verdict.least_by = unit.unit;
  }
  if (verdict.least_by) verdict.least_ns = product(time_ns, std::min(1.0, least.of(*verdict.least_by)));
}

// No work needs to pass through L1 a given number of times, or to work out so many indices, so a cure that
// relieves such a unit lifts that roof.
bool is_a_firm_roof(const Facts& f, const Estimate& best) {
  const Unit unit = f.load.busiest().value_or(Unit::dram);
  const bool is_overhead = unit == Unit::l1 || unit == Unit::load_store || f.spends_on_indices();
  const bool is_lifted = is_overhead && best.cure.load.of(unit) < f.load.of(unit);
  return !is_lifted && f.load.of(unit) >= kRoomUnderARoof;
}

// A thread for each row makes both a small grid and scattered accesses, and a warp for each row cures both. A
// grid cannot grow without that; accesses may also be coalesced by another layout, which leaves it small.
Maybe speedup_of_sharing_rows(const Facts& f, const Estimate& best) {
  if (best.cure.cause != Cause::small_grid && best.cure.cause != Cause::uncoalesced) return std::nullopt;
  const std::vector<Cure> for_warps = parallelism_cures(f);
  const std::vector<Cure> for_work = work_cures(f);
  const auto grid = std::ranges::find(for_warps, Cause::small_grid, &Cure::cause);
  const auto accesses = std::ranges::find(for_work, Cause::uncoalesced, &Cure::cause);
  if (grid == for_warps.end() || accesses == for_work.end()) return std::nullopt;
  Cure both{best.cure.cause, grid->load, grid->pace * accesses->pace};
  for (const UnitTraits& unit : all_units())
    both.load[unit.unit] = std::min(grid->load[unit.unit], accesses->load[unit.unit]);
  const double speedup = predict_speedup(f, both);
  return best.cure.cause == Cause::small_grid ? speedup : std::sqrt(speedup * best.speedup);
}

void choose_principal(const Facts& f, const std::vector<Estimate>& estimates, Maybe time_ns,
                      Verdict& verdict) {
  const auto roof = at_a_roof(f, time_ns);
  if (roof) verdict.principal = *roof;
  if (estimates.empty()) return;
  const Estimate& best = estimates.front();
  // A small gain is no verdict while the larger part of the time is unaccounted for.
  const bool is_blind = !f.sector_waste && f.vendor == Vendor::nvidia;
  if (roof && is_a_firm_roof(f, best) && 1 / (1 - best.rank()) < kWorthLeavingARoof) return;
  const bool only_hides_waits = best.cure.load == f.load;
  if (is_blind && 1 / (1 - best.rank()) < (only_hides_waits ? kWaitingWorthNamingBlind : kWorthNamingBlind))
    return;
  const bool sees_both_sides =
      f.load[Unit::l1] && (f.load[Unit::issue] || f.load[Unit::some_pipe] || f.load[Unit::load_store]);
  verdict.explains_little =
      sees_both_sides && fixed_share(f) < 0.5 && f.load.pressure() * best.speedup < kMostlyIdle;
  if (verdict.explains_little && best.speedup < kSmallGain && f.stalls.empty()) return;

  verdict.principal = diagnosis(best.cure.cause, best.speedup, time_ns);
  if (const Maybe both = speedup_of_sharing_rows(f, best); both > best.speedup * kWorthNamingBlind) {
    verdict.principal = diagnosis(best.cure.cause, *both, time_ns);
    verdict.cured_with_it = best.cure.cause == Cause::uncoalesced ? Cause::small_grid : Cause::uncoalesced;
  }
  if (is_counted(best.cure.cause)) verdict.basis = Basis::counters;
  // Without counters, some unit may be full already.
  const bool is_unseen = is_counted(best.cure.cause) && !f.load[Unit::l1];
  if (!f.has_load() || is_unseen || (f.vendor == Vendor::amd && !f.load[Unit::dram]))
    verdict.principal.speedup->low = 1;
}

void add_lesser_causes(const std::vector<Estimate>& estimates, Maybe time_ns, Verdict& verdict) {
  const double whole = time_ns.value_or(1);
  double left = whole - verdict.principal.saved_ns.value_or(0);
  for (const Estimate& estimate : estimates) {
    if (estimate.cure.cause == verdict.principal.cause || estimate.cure.cause == verdict.cured_with_it)
      continue;
    const double speedup = std::min(estimate.speedup, ratio(left, verdict.least_ns).value_or(HUGE_VAL));
    if (speedup < kWorthMentioning) continue;
    Diagnosis lesser = diagnosis(estimate.cure.cause, speedup, time_ns ? Maybe(left) : std::nullopt);
    lesser.speedup->low = 1;  // the principal cure may well take this one with it
    verdict.lesser.push_back(lesser);
    left /= speedup;
  }
}

}  // namespace

std::string_view to_string(Cause cause) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"small-grid",       "tail-wave",       "small-blocks",     "low-occupancy",  "imbalance",
       "uncoalesced",      "redundant-loads", "low-reuse",        "bank-conflicts", "local-memory",
       "atomics",          "divergence",      "barrier",          "latency",        "fp64",
       "special-function", "indexing",        "debug-build",      "page-faults",    "launch-bound",
       "at-memory-roof",   "at-compute-roof", "insufficient-data"});
  return kNames.at(static_cast<std::size_t>(cause));
}

std::string_view to_string(Basis basis) {
  static constexpr auto kNames = std::to_array<std::string_view>({"counters", "launch-shape", "timing"});
  return kNames.at(static_cast<std::size_t>(basis));
}

Verdict judge(const KernelProfile& kernel, const Facts& facts, const LaunchCost& launch) {
  const Maybe time_ns = kernel.mean_ns();
  Verdict verdict;
  verdict.basis = facts.has_load() || !facts.stalls.empty() ? Basis::counters : Basis::launch_shape;
  if (is_communication(kernel.name)) return verdict;
  verdict.not_ruled_out = causes_without_counters(facts);
  find_least_time(facts, time_ns, verdict);

  if (const auto faults = page_faults(kernel)) {
    verdict.principal = *faults;
    verdict.basis = Basis::timing;
    return verdict;
  }
  if (const auto bound = launch_bound(kernel, launch)) {
    verdict.principal = *bound;
    verdict.basis = Basis::timing;
    return verdict;
  }
  if (const auto debug = debug_build(kernel, facts)) {
    verdict.principal = *debug;
    verdict.least_ns.reset();
    verdict.least_by.reset();
    return verdict;
  }
  if (facts.vendor == Vendor::ascend) {
    verdict.principal = judge_ascend(facts, time_ns);
    return verdict;
  }

  const std::vector<Estimate> estimates = ranked_estimates(facts);
  choose_principal(facts, estimates, time_ns, verdict);
  add_lesser_causes(estimates, time_ns, verdict);
  return verdict;
}

}  // namespace kw::verdict
