#include "performance/verdict/readings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "model/run.h"
#include "performance/occupancy.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/glossary.h"
#include "performance/verdict/verdict.h"

namespace kw::verdict {
namespace {

// "prefix 132 suffix", or nothing if the number is unknown.
std::string if_known(std::string_view prefix, Maybe value, std::string_view suffix = "") {
  return value ? fmt::format("{}{}{}", prefix, format_number(*value), suffix) : "";
}

std::string busy_key(Unit unit) { return fmt::format("{}_busy_pct", traits(unit).key); }

class Notebook {
 public:
  explicit Notebook(const Facts& facts) : f_(facts) {}

  std::vector<Reading> take(const KernelProfile& kernel, const LaunchCost& launch) && {
    note_time(kernel, launch);
    note_grid();
    note_occupancy();
    note_load();
    note_memory();
    note_instructions();
    return std::move(readings_);
  }

 private:
  void note(std::string key, std::string label, Maybe value, Quantity quantity, std::string yardstick,
            Provenance provenance = Provenance::derived) {
    if (!value || !std::isfinite(*value)) return;
    const double scale = quantity == Quantity::percent ? 100 : 1;
    readings_.push_back(
        {std::move(key), std::move(label), *value * scale, quantity, std::move(yardstick), provenance});
  }

  void note_time(const KernelProfile& kernel, const LaunchCost& launch) {
    note("duration_ns", "Duration", kernel.mean_ns(), Quantity::nanoseconds,
         kernel.launches > 1 ? "mean of " + count_of(kernel.launches, "launch", "launches") : "one launch");
    note("launch_gap_ns", "Idle before a launch", launch.gap_ns, Quantity::nanoseconds,
         "mean wait for the host; ideal 0");
    if (kernel.migration.copying_ns > 0) {
      note("migration_ns", "Page migration", kernel.migration.copying_ns, Quantity::nanoseconds,
           "copying while it runs, without the faults between; ideal 0");
      note("migrated_bytes", "Migrated", kernel.migration.bytes, Quantity::bytes,
           "of managed memory, in each launch");
    }
    if (launch.floor_ns) {
      note("launch_floor_ns", "Launch cost", launch.floor_ns, Quantity::nanoseconds,
           "an empty kernel, from --latency", Provenance::imported);
    } else if (f_.vendor == Vendor::nvidia && kernel.mean_ns().value_or(HUGE_VAL) < 5 * kUsualLaunchFloorNs) {
      note("launch_floor_ns", "Launch cost", kUsualLaunchFloorNs, Quantity::nanoseconds,
           "assumed; --latency takes this machine's", Provenance::modelled);
    }
  }

  void note_grid() {
    const std::string_view sms = f_.vendor == Vendor::amd ? " compute units" : " SMs";
    note("blocks", "Blocks", f_.blocks, Quantity::number,
         f_.sm_count ? if_known("for ", f_.sm_count, sms) + if_known(" that hold ", f_.blocks_per_sm, " each")
                     : "in the grid");
    note("block_threads", "Threads a block", f_.block_threads, Quantity::number,
         if_known("a warp has ", f_.lanes, "; 128 to 512 suit most kernels"));
    note("threads", "Threads", product(f_.blocks, f_.block_threads), Quantity::number,
         f_.sm_count && f_.max_warps ? if_known("the GPU holds ", *f_.sm_count * *f_.max_warps * f_.lanes)
                                     : "in the grid");
    note("waves", "Waves", f_.waves, Quantity::number,
         "1 fills the GPU once; a part wave leaves it part idle");
    note("sm_utilisation_pct", "SM utilisation", f_.sm_utilisation, Quantity::percent,
         "active over elapsed cycles; ideal 100%");
    note("sm_active_cycles", "SM active cycles", f_.active_cycles, Quantity::number,
         "on the average SM" + if_known(", of ", f_.elapsed_cycles, " elapsed"));
    note("busiest_sm_utilisation_pct", "Busiest SM's utilisation", f_.busiest_sm_utilisation,
         Quantity::percent, "equals the average when work is even");
    note("most_blocks_on_sm", "Most blocks on one SM", f_.most_blocks_on_sm, Quantity::number,
         if_known("the fewest is ", f_.fewest_blocks_on_sm, "; equal when spread evenly"));
  }

  void note_occupancy() {
    std::string limit =
        if_known("", f_.fitting_warps) + if_known(" of ", f_.max_warps) + " warps fit on an SM";
    if (f_.limiter && f_.fitting_warps < f_.max_warps) {
      limit += fmt::format("; limited by {}", f_.limiter == Limiter::blocks
                                                  ? "block slots"
                                                  : replace_all(to_string(*f_.limiter), "-", " "));
    }
    note("theoretical_occupancy_pct", "Theoretical occupancy", ratio(f_.fitting_warps, f_.max_warps),
         Quantity::percent, limit);
    note("achieved_occupancy_pct", "Achieved occupancy", ratio(f_.active_warps, f_.max_warps),
         Quantity::percent,
         if_known("", f_.active_warps, " warps on an active SM") +
             if_known("; ", f_.fitting_warps, " would fit"));
    if (!f_.demand || f_.target == nullptr || !f_.target->sm) return;
    const SmLimits& sm = *f_.target->sm;
    note("registers", "Registers a thread", f_.demand->registers, Quantity::number,
         fmt::format("{} or fewer allow full occupancy", sm.registers / sm.max_threads() / 8 * 8));
    note("shared_bytes", "Shared memory a block", f_.demand->shared_bytes, Quantity::bytes,
         "an SM has " + format_bytes(sm.shared_bytes));
  }

  void note_load() {
    for (const UnitTraits& unit : all_units()) {
      const bool is_model = unit.unit == Unit::dispatch;
      std::string label(unit.name);
      label.front() = static_cast<char>(std::toupper(label.front()));
      std::string yardstick =
          f_.vendor == Vendor::ascend ? "of the core's time; pipes overlap" : "of its peak rate";
      if (unit.unit == Unit::l1 || unit.unit == Unit::l2) yardstick += " (a utilisation, not a hit rate)";
      if (unit.unit == Unit::atomic) yardstick += "; float updates of one address fill it at 33%";
      if (is_model) yardstick = "modelled at one block a cycle";
      note(busy_key(unit.unit), label + " busy", f_.load[unit.unit], Quantity::percent, yardstick,
           is_model ? Provenance::modelled : Provenance::derived);
    }
  }

  void note_memory() {
    const Maybe peak = f_.dram_peak_bytes_per_second;
    note("dram_bytes", "DRAM traffic", f_.dram_bytes, Quantity::bytes,
         peak && f_.dram_bytes ? format_duration(*f_.dram_bytes / *peak * 1e9) + " at the peak rate"
                               : "read and written");
    note("dram_bytes_per_second", "DRAM bandwidth", ratio(product(f_.dram_bytes, 1e9), f_.duration_ns),
         Quantity::bytes_per_second,
         peak ? "the peak is " + format_si(*peak, "B/s") : "the peak is not in the profile");
    note("l2_bytes", "L2 traffic", f_.l2_bytes, Quantity::bytes,
         "above DRAM traffic where data is used again");
    note("l1_busy_cycles", "L1 traffic", f_.l1_busy_cycles, Quantity::number,
         "cycles of work on the average SM; fewer is better");
    note("load_instructions", "Global loads", f_.load_requests, Quantity::number,
         "counted once for each warp");
    note("l1_hit_rate_pct", "L1 hit rate", f_.l1_hit_rate, Quantity::percent,
         "0 when each byte is read once");
    note("l2_hit_rate_pct", "L2 hit rate", f_.l2_hit_rate, Quantity::percent, "the rest goes to DRAM");
    note("sector_waste_factor", "Sectors touched", f_.sector_waste, Quantity::factor,
         "the fewest that hold the data; ideal 1x");
    note("sectors_per_load", "Sectors a load", f_.sectors_per_load, Quantity::number,
         "4 for adjacent floats, 32 at worst");
    note("sectors_per_store", "Sectors a store", f_.sectors_per_store, Quantity::number,
         "4 for adjacent floats, 32 at worst");
    note("loads_per_float_instruction", "Loads an FP32 instruction",
         ratio(f_.load_requests, f_.float_instructions), Quantity::number, "a register tile needs under 0.5");
    if (f_.shared_share != 0.0) {
      note("bank_conflict_factor", "Shared-memory passes", f_.conflict_ways, Quantity::factor,
           "those needed without conflicts; 32x at worst");
      note("shared_share_pct", "Shared memory's part of L1",
           f_.vendor == Vendor::nvidia ? f_.shared_share : Maybe(), Quantity::percent,
           "the rest is global and local memory");
    }
    note("local_share_pct", "Local memory's part of traffic", f_.local_share, Quantity::percent,
         "spills and indexed arrays; ideal 0");
    if (f_.global_atomics > 0) {
      note("global_atomics_per_block", "Global atomics a block", ratio(f_.global_atomics, f_.blocks),
           Quantity::number, "1 once a block sums its own first");
    }
    if (f_.shared_atomics > 0) {
      note("shared_atomic_share_pct", "Shared atomics' part of L1", f_.shared_atomic_share, Quantity::percent,
           "updates of one address take turns");
    }
  }

  void note_instructions() {
    note("instructions", "Instructions", f_.instructions, Quantity::number, "counted once for each warp");
    note("active_lanes", "Active lanes", f_.active_lanes, Quantity::number,
         if_known("of ", f_.lanes, " in the average instruction"));
    if (f_.flops > 0) {
      note("fp32_flops_per_second", "FP32 rate", ratio(product(f_.flops, 1e9), f_.duration_ns),
           Quantity::flops_per_second,
           f_.peak_flops_per_second ? "the peak is " + format_si(*f_.peak_flops_per_second, "FLOP/s")
                                    : "a multiply-add counts as two");
    }
    if (f_.tensor_flops > 0) {
      const Maybe peak = f_.peak_tensor_flops_per_second;
      note("tensor_flops_per_second", "Tensor rate", ratio(product(f_.tensor_flops, 1e9), f_.duration_ns),
           Quantity::flops_per_second,
           fmt::format("{}the peak is {}",
                       f_.tensor_flops_are_modelled ? "from the pipe's busy time, as FP16; " : "",
                       peak ? format_si(*peak, "FLOP/s") : "not in the profile"),
           f_.tensor_flops_are_modelled ? Provenance::modelled : Provenance::derived);
    }
    std::vector<std::pair<double, std::string_view>> stalls;
    for (const auto& [reason, share] : f_.stalls) {
      if (share >= 0.03 && reason != "selected") stalls.emplace_back(share, reason);
    }
    std::ranges::sort(stalls, std::greater());
    for (const auto& [share, reason] : stalls) {
      note(fmt::format("stall_{}_pct", reason), fmt::format("Stall: {}", reason), share, Quantity::percent,
           fmt::format("of warps' time: {}", stall_meaning(reason)));
    }
  }

  const Facts& f_;
  std::vector<Reading> readings_;
};

// "busiest" stands for the busiest unit, and "stall" for the commonest stall.
std::string_view keys_that_prove(Cause cause) {
  switch (cause) {
    case Cause::small_grid:
      return "blocks waves sm_utilisation_pct achieved_occupancy_pct busiest block_threads";
    case Cause::tail_wave:
      return "waves blocks sm_utilisation_pct achieved_occupancy_pct busiest";
    case Cause::small_blocks:
      return "block_threads theoretical_occupancy_pct achieved_occupancy_pct dispatch_busy_pct busiest";
    case Cause::low_occupancy:
      return "theoretical_occupancy_pct shared_bytes registers stall busiest";
    case Cause::imbalance:
      return "sm_utilisation_pct busiest_sm_utilisation_pct achieved_occupancy_pct waves busiest";
    case Cause::uncoalesced:
      return "sector_waste_factor sectors_per_load sectors_per_store busiest stall sm_pipe_busy_pct "
             "dram_busy_pct";
    case Cause::redundant_loads:
      return "busiest l1_hit_rate_pct loads_per_float_instruction dram_busy_pct stall";
    case Cause::low_reuse:
      return "busiest tensor_flops_per_second fp32_flops_per_second shared_share_pct dram_busy_pct stall";
    case Cause::debug_build:
      return "instructions issue_busy_pct fp32_flops_per_second local_share_pct busiest";
    case Cause::page_faults:
      return "migration_ns migrated_bytes duration_ns";
    case Cause::bank_conflicts:
      return "bank_conflict_factor l1_busy_pct shared_share_pct stall sm_pipe_busy_pct";
    case Cause::local_memory:
      return "local_share_pct busiest dram_bytes registers stall";
    case Cause::atomics:
      return "global_atomics_per_block shared_atomic_share_pct busiest stall issue_busy_pct";
    case Cause::divergence:
      return "active_lanes issue_busy_pct instructions busiest";
    case Cause::barrier:
      return "stall_barrier_pct stall_membar_pct issue_busy_pct block_threads busiest dram_busy_pct";
    case Cause::latency:
      return "stall busiest tensor_flops_per_second issue_busy_pct achieved_occupancy_pct "
             "dram_bytes_per_second";
    case Cause::fp64:
      return "fp64_busy_pct special_busy_pct fp32_busy_pct stall";
    case Cause::special_function:
      return "special_busy_pct issue_busy_pct fp32_busy_pct stall";
    case Cause::indexing:
      return "integer_busy_pct issue_busy_pct instructions fp32_flops_per_second dram_busy_pct";
    case Cause::launch_bound:
      return "duration_ns launch_gap_ns launch_floor_ns blocks";
    case Cause::at_memory_roof:
      return "busiest dram_bytes_per_second sector_waste_factor bank_conflict_factor dram_bytes";
    case Cause::at_compute_roof:
      return "busiest tensor_flops_per_second active_lanes fp32_flops_per_second dram_busy_pct";
    case Cause::insufficient_data:
      return "busiest sm_utilisation_pct waves achieved_occupancy_pct theoretical_occupancy_pct dram_bytes "
             "l2_hit_rate_pct stall";
  }
  return {};
}

}  // namespace

std::string Reading::text() const {
  switch (quantity) {
    // Close to the whole, the remainder is what matters, so it gets another digit.
    case Quantity::percent:
      return value > 90 && value < 99.995 ? fmt::format("{:.2f}%", value) : format_percent(value / 100);
    case Quantity::factor:
      return format_ratio(value);
    case Quantity::nanoseconds:
      return format_duration(value);
    case Quantity::bytes:
      return format_bytes(static_cast<std::uint64_t>(std::clamp(value, 0.0, 1e19)));
    case Quantity::bytes_per_second:
      return format_si(value, "B/s");
    case Quantity::flops_per_second:
      return format_si(value, "FLOP/s");
    case Quantity::number:
      break;
  }
  return format_number(value);
}

std::vector<Reading> take_readings(const KernelProfile& kernel, const Facts& facts,
                                   const LaunchCost& launch) {
  return Notebook(facts).take(kernel, launch);
}

const Reading* find_reading(const std::vector<Reading>& readings, std::string_view key) {
  const auto found = std::ranges::find(readings, key, &Reading::key);
  return found == readings.end() ? nullptr : &*found;
}

std::vector<Reading> evidence_for(Cause cause, const Facts& facts, const std::vector<Reading>& readings) {
  constexpr std::size_t kFewest = 3;
  constexpr std::size_t kMost = 5;
  std::vector<Reading> evidence;
  const auto add = [&](std::string_view key, std::size_t up_to) {
    const Reading* reading = find_reading(readings, key);
    if (reading != nullptr && evidence.size() < up_to && find_reading(evidence, key) == nullptr)
      evidence.push_back(*reading);
  };

  std::vector<UnitTraits> units(all_units().begin(), all_units().end());
  std::ranges::stable_sort(units, std::greater(), [&](const UnitTraits& unit) {
    return facts.load.of(unit.unit) / unit.attainable;
  });
  if (facts.vendor == Vendor::ascend && cause != Cause::launch_bound) {
    for (const UnitTraits& unit : units) add(busy_key(unit.unit), kMost);
  }
  const auto stall = std::ranges::find_if(
      readings, [](const Reading& reading) { return reading.key.starts_with("stall_"); });
  for (const std::string_view key : split_words(keys_that_prove(cause))) {
    if (key == "busiest") add(busy_key(units.front().unit), kMost);
    add(key == "stall" && stall != readings.end() ? stall->key : key, kMost);
  }
  for (const std::string_view key : {"bank_conflict_factor", "sectors_per_load", "sectors_per_store", "waves",
                                     "theoretical_occupancy_pct", "blocks", "block_threads", "duration_ns"})
    add(key, kFewest);
  return evidence;
}

}  // namespace kw::verdict
