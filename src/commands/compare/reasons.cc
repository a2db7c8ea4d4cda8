// A busy percentage is work over time, so it falls when the work does and rises when the time does.
// Read alone, it misleads. Differences are therefore explained by waste, by work and by parallelism.
#include "commands/compare/reasons.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "commands/compare/comparison.h"
#include "model/finding.h"
#include "performance/verdict/assessment.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/readings.h"
#include "performance/verdict/verdict.h"

namespace kw::compare {
namespace {

using verdict::Assessment;
using verdict::Cause;
using verdict::Facts;
using verdict::Maybe;
using verdict::product;
using verdict::ratio;
using verdict::Reading;

bool differs(Maybe a, Maybe b, double factor) {
  return a && b && std::max(*a, *b) > factor * std::min(*a, *b);
}

// The one number that measures a cause, and whether more of it is better.
struct Gauge {
  std::string_view key;
  bool more_is_better = false;
};

std::optional<Gauge> gauge_of(Cause cause) {
  switch (cause) {
    case Cause::small_grid:
      return Gauge{"threads", true};
    case Cause::tail_wave:
    case Cause::imbalance:
      return Gauge{"sm_utilisation_pct", true};
    case Cause::small_blocks:
      return Gauge{"block_threads", true};
    case Cause::low_occupancy:
      return Gauge{"theoretical_occupancy_pct", true};
    case Cause::uncoalesced:
      return Gauge{"sector_waste_factor"};
    case Cause::redundant_loads:
      return Gauge{"load_instructions"};
    case Cause::page_faults:
      return Gauge{"migration_ns"};
    case Cause::low_reuse:
      return Gauge{"l1_busy_cycles"};
    case Cause::debug_build:
    case Cause::indexing:
      return Gauge{"instructions"};
    case Cause::bank_conflicts:
      return Gauge{"bank_conflict_factor"};
    case Cause::local_memory:
      return Gauge{"local_share_pct"};
    case Cause::atomics:
      return Gauge{"global_atomics_per_block"};
    case Cause::divergence:
      return Gauge{"active_lanes", true};
    case Cause::barrier:
      return Gauge{"stall_barrier_pct"};
    case Cause::fp64:
      return Gauge{"fp64_busy_pct"};
    default:
      return std::nullopt;
  }
}

class Investigation {
 public:
  Investigation(const Assessment& before, const Assessment& after, Pair& pair)
      : before_(before), after_(after), pair_(pair), is_faster_(pair.judgement.speedup > 1) {}

  void run() {
    if (pair_.judgement.outcome != Outcome::inconclusive) pair_.why = reason();
    if (!pair_.judgement.speedup) pair_.why = by_l1_traffic();
    for (const Assessment* each : {&slow(), &fast()}) {
      const std::vector<Reading>& readings = each == &before_ ? old_readings_ : new_readings_;
      for (const Reading& reading : evidence_for(each->verdict.principal.cause, each->facts, readings))
        show_if_changed(reading.key);
    }
    for (const std::string_view key : {"instructions", "dram_bytes", "registers", "shared_bytes", "blocks",
                                       "block_threads", "sm_utilisation_pct", "l1_busy_cycles"}) {
      show_if_changed(key);
    }
  }

 private:
  [[nodiscard]] const Assessment& slow() const { return is_faster_ ? before_ : after_; }
  [[nodiscard]] const Assessment& fast() const { return is_faster_ ? after_ : before_; }

  [[nodiscard]] std::optional<Change> change_of(std::string_view key) const {
    const Reading* was = find_reading(old_readings_, key);
    const Reading* now = find_reading(new_readings_, key);
    return was != nullptr && now != nullptr ? std::optional(Change{*was, *now}) : std::nullopt;
  }

  void show(const Change& change) {
    constexpr std::size_t kMostRows = 7;
    const auto is_shown = [&](const Change& shown) { return shown.before.key == change.before.key; };
    if (pair_.changes.size() < kMostRows && std::ranges::none_of(pair_.changes, is_shown))
      pair_.changes.push_back(change);
  }

  void show_if_changed(std::string_view key) {
    const auto change = change_of(key);
    if (change && key != "duration_ns" && differs(change->before.value, change->after.value, 1.1))
      show(*change);
  }

  std::string reason() {
    for (const auto by :
         {&Investigation::by_cause, &Investigation::by_work, &Investigation::by_parallelism}) {
      if (std::string text = (this->*by)(); !text.empty()) return text;
    }
    if (before_.facts.has_load() && after_.facts.has_load())
      return "The work is much the same, so the warps wait for a different time.";
    if (pair_.before.launch != pair_.after.launch && !pair_.before.launch.empty() &&
        !pair_.after.launch.empty())
      return fmt::format("The launch went from {} to {}.", pair_.before.launch, pair_.after.launch);
    return "Only counters on both sides can say why.";
  }

  // The slow side's cause, if the fast side has less of it.
  std::string by_cause() {
    const auto gauge = gauge_of(slow().verdict.principal.cause);
    const auto change = gauge ? change_of(gauge->key) : std::nullopt;
    if (!change || !differs(change->before.value, change->after.value, 1.2)) return {};
    const bool rose = change->after.value > change->before.value;
    if ((rose == gauge->more_is_better) != is_faster_) return {};
    show(*change);
    return fmt::format("{} went from {} to {}.", change->before.label, change->before.text(),
                       change->after.text());
  }

  // The time for which the slow side's busiest unit had work.
  std::string by_work() {
    const auto unit = slow().facts.load.busiest();
    if (!unit) return {};
    const auto work = [&](const Assessment& each) {
      return product(each.facts.load[*unit], each.facts.duration_ns);
    };
    const Maybe saving = ratio(work(fast()), work(slow()));
    if (!saving || *saving > 1 / std::sqrt(std::max(*pair_.judgement.speedup, 1 / *pair_.judgement.speedup)))
      return {};
    const bool share_fell = is_faster_ && after_.facts.load[*unit] < before_.facts.load[*unit];
    return fmt::format("There is {} work: at its peak rate the {} needed {}, and now needs {}.{}",
                       is_faster_ ? "less" : "more", traits(*unit).name, format_duration(*work(before_)),
                       format_duration(*work(after_)),
                       share_fell ? " That is why it is less busy; it is no sign of more waiting." : "");
  }

  std::string by_parallelism() {
    const auto in_flight = [](const Facts& f) { return product(f.active_warps, f.sm_utilisation); };
    if (!(ratio(in_flight(fast().facts), in_flight(slow().facts)) > 1.2)) return {};
    return fmt::format("{} warps are in flight: {} on the average SM, where there were {}.",
                       is_faster_ ? "More" : "Fewer", format_number(*in_flight(after_.facts)),
                       format_number(*in_flight(before_.facts)));
  }

  // Without durations, cycles still show whether a fall in "L1 throughput" is any change in traffic.
  std::string by_l1_traffic() {
    const auto busy = change_of("l1_busy_cycles");
    const auto active = change_of("sm_active_cycles");
    if (!busy || !active || differs(busy->before.value, busy->after.value, 1.1) ||
        !differs(active->before.value, active->after.value, 1.2)) {
      return {};
    }
    show(*busy);
    show(*active);
    return fmt::format(
        "L1 carries the same traffic over {} the active cycles, so its throughput percentage changes. That "
        "is "
        "a utilisation, not a hit rate.",
        format_ratio(active->after.value / active->before.value));
  }

  const Assessment& before_;
  const Assessment& after_;
  Pair& pair_;
  bool is_faster_;
  std::vector<Reading> old_readings_ = before_.readings();
  std::vector<Reading> new_readings_ = after_.readings();
};

// Each profiler states different things about a device, so only what both state can differ.
bool are_different_devices(const RunDevice& a, const RunDevice& b) {
  const auto both_differ = [](const std::string& x, const std::string& y) {
    return !x.empty() && !y.empty() && x != y;
  };
  return a.vendor != b.vendor || both_differ(a.name, b.name) || both_differ(a.arch, b.arch) ||
         (a.sm_count && b.sm_count && a.sm_count != b.sm_count);
}

// Tuning changes how many threads do the work, but not how much they store.
std::string size_difference(const Facts& before, const Facts& after) {
  constexpr double kAnotherSize = 1.25;
  if (before.stored_bytes > 0 && after.stored_bytes > 0) {
    if (!differs(before.stored_bytes, after.stored_bytes, kAnotherSize)) return {};
    return fmt::format("it stores {} against {}", format_si(*before.stored_bytes, "B"),
                       format_si(*after.stored_bytes, "B"));
  }
  const Maybe was = product(before.blocks, before.block_threads.value_or(1));
  const Maybe now = product(after.blocks, after.block_threads.value_or(1));
  if (!differs(was, now, kAnotherSize)) return {};
  return fmt::format("it launches {} {} against {}", format_number(*was),
                     before.block_threads ? "threads" : "blocks", format_number(*now));
}

// Work that is split over more launches looks faster for each launch, though it may take longer.
bool gain_is_lost_in_more_launches(const Assessment& before, const Assessment& after) {
  constexpr double kNoticeable = 1.1;
  const Maybe was = before.kernel.mean_ns();
  const Maybe now = after.kernel.mean_ns();
  return was && now && *now < *was * kNoticeable &&
         after.kernel.total_ns > before.kernel.total_ns * kNoticeable;
}

}  // namespace

void explain_difference(const Assessment& before, const Assessment& after, Pair& pair) {
  Investigation(before, after, pair).run();
}

std::vector<Finding> unlike_conditions(const Assessment& before, const Assessment& after) {
  constexpr double kAnotherClock = 1.05;
  std::vector<Finding> findings;
  if (are_different_devices(before.kernel.device, after.kernel.device)) {
    findings.push_back(make_finding(
        "compare.different-gpu",
        fmt::format("the devices differ: {} against {}", verdict::device_text(before.kernel.device),
                    verdict::device_text(after.kernel.device))));
  } else if (differs(before.facts.steady_clock_hz, after.facts.steady_clock_hz, kAnotherClock)) {
    findings.push_back(make_finding(
        "compare.different-clocks",
        fmt::format("the SM clocks differ: {} against {}", format_si(*before.facts.steady_clock_hz, "Hz"),
                    format_si(*after.facts.steady_clock_hz, "Hz"))));
  }
  if (const std::string how = size_difference(before.facts, after.facts); !how.empty()) {
    findings.push_back(make_finding("compare.different-size", "the problem size may differ: " + how,
                                    {.kernel = after.label()}));
  }
  if (gain_is_lost_in_more_launches(before, after)) {
    findings.push_back(make_finding(
        "compare.more-launches",
        fmt::format(
            "the speed-up is for one launch; in all it went from {} in {} to {} in {}",
            format_duration(before.kernel.total_ns), count_of(before.kernel.launches, "launch", "launches"),
            format_duration(after.kernel.total_ns), count_of(after.kernel.launches, "launch", "launches")),
        {.kernel = after.label()}));
  }
  return findings;
}

}  // namespace kw::compare
