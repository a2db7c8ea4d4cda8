#include "performance/verdict/facts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/run.h"
#include "model/target.h"
#include "performance/occupancy.h"
#include "performance/verdict/workload.h"

namespace kw::verdict {
namespace {

constexpr std::array<UnitTraits, kUnitCount> kUnits{{
    {Unit::dram, "dram", "DRAM", true, 0.90},
    {Unit::l2, "l2", "L2", true, 0.80},
    {Unit::crossbar, "crossbar", "L1-to-L2 path", true, 0.80},
    {Unit::l1, "l1", "L1/shared memory", true, 0.95},
    {Unit::load_store, "load_store", "load/store pipe", true, 0.95},
    {Unit::atomic, "atomic", "L2 atomic unit", true, 0.60},
    {Unit::issue, "issue", "instruction issue", false, 0.92},
    {Unit::fp32, "fp32", "FP32 pipe", false, 0.92},
    {Unit::integer, "integer", "integer pipe", false, 0.92},
    {Unit::fp64, "fp64", "FP64 pipe", false, 0.90},
    {Unit::special, "special", "special-function pipe", false, 0.95},
    {Unit::tensor, "tensor", "tensor pipe", false, 0.85},
    {Unit::some_pipe, "sm_pipe", "fullest SM pipe", false, 0.90},
    {Unit::dispatch, "dispatch", "block dispatch", false, 0.85},
    {Unit::cube, "cube", "cube pipe", false, 0.95},
    {Unit::vector, "vector", "vector pipe", false, 0.95},
    {Unit::scalar, "scalar", "scalar pipe", false, 0.95},
    {Unit::mte1, "mte1", "MTE1 pipe (L1 to L0)", true, 0.95},
    {Unit::mte2, "mte2", "MTE2 pipe (global memory in)", true, 0.95},
    {Unit::mte3, "mte3", "MTE3 pipe (out to global memory)", true, 0.95},
    {Unit::fixpipe, "fixpipe", "FixPipe (cube results out)", true, 0.95},
}};

Maybe positive(double value) { return value > 0 ? Maybe(value) : std::nullopt; }

void add_launch_facts(const KernelProfile& kernel, Facts& facts) {
  const KernelShape& shape = kernel.shape;
  facts.vendor = kernel.device.vendor;
  facts.target = find_target(kernel.device.arch);
  facts.duration_ns = positive(kernel.mean_ns().value_or(0));
  facts.clock_hz = kernel.device.sm_clock_hz;
  facts.sm_count = positive(kernel.device.sm_count.value_or(0));
  facts.dram_peak_bytes_per_second = kernel.device.dram_bytes_per_second;
  facts.l2_capacity_bytes = positive(static_cast<double>(kernel.device.l2_bytes.value_or(0)));
  facts.blocks = positive(static_cast<double>(volume(shape.grid)));
  facts.block_threads = positive(static_cast<double>(volume(shape.block)));
  facts.registers = positive(shape.registers.value_or(0));
  facts.shorter_grid_side = positive(static_cast<double>(std::min(shape.grid[0], shape.grid[1])));
  facts.is_one_dimensional = volume(shape.grid) == shape.grid[0] && volume(shape.block) == shape.block[0];
  if (shape.static_shared_bytes || shape.dynamic_shared_bytes) {
    facts.block_shared_bytes =
        static_cast<double>(shape.static_shared_bytes.value_or(0)) + shape.dynamic_shared_bytes.value_or(0);
  }
  if (facts.vendor == Vendor::amd) facts.lanes = 64;
  if (facts.target == nullptr || !facts.target->sm) return;

  facts.lanes = facts.target->sm->lanes;
  facts.max_warps = facts.target->sm->max_warps;
  if (!shape.registers || !facts.block_threads) return;
  facts.demand = BlockDemand{
      .threads = static_cast<std::uint32_t>(volume(shape.block)),
      .registers = *shape.registers,
      .shared_bytes = shape.static_shared_bytes.value_or(0) + shape.dynamic_shared_bytes.value_or(0)};
  if (const auto fit = occupancy(*facts.target, *facts.demand); fit && fit->blocks_per_sm > 0) {
    facts.blocks_per_sm = fit->blocks_per_sm;
    facts.fitting_warps = fit->warps_per_sm;
    facts.limiter = fit->limiter;
  }
}

// Occupancy, grid, waves and the number of SMs are tied together, so some give the others.
void complete(Facts& facts) {
  const Maybe block_warps = facts.warps_per_block();
  facts.blocks_per_sm = either(facts.blocks_per_sm, ratio(facts.fitting_warps, block_warps));
  facts.fitting_warps = either(facts.fitting_warps, product(facts.blocks_per_sm, block_warps));
  // Printed waves have two decimals: enough to count the SMs only when there are several.
  if (!facts.sm_count && facts.waves > 1) {
    facts.sm_count =
        positive(std::round(ratio(facts.blocks, product(facts.waves, facts.blocks_per_sm)).value_or(0)));
  }
  // A few blocks have an SM each, so the idle SMs show how many there are.
  if (!facts.sm_count && facts.waves < 0.1 && facts.waves && facts.sm_utilisation < 0.5)
    facts.sm_count = positive(std::round(ratio(facts.blocks, facts.sm_utilisation).value_or(0)));
  facts.waves = either(ratio(facts.blocks, product(facts.sm_count, facts.blocks_per_sm)), facts.waves);
  if (facts.waves <= 0) facts.waves.reset();

  // NVIDIA's work distributor starts at most one block a cycle, for the whole GPU.
  if (facts.vendor == Vendor::nvidia && facts.has_load()) {
    if (const Maybe share = ratio(facts.blocks, facts.elapsed_cycles))
      facts.load[Unit::dispatch] = std::min(1.0, *share);
  }
}

// A coalesced access takes up to two turns of L1 for each turn of its pipe. Wide ones that miss take more,
// but then DRAM is busier still.
Maybe cache_work_per_instruction(const Facts& f, Unit cache) {
  constexpr double kMostWhenCoalesced = 3;
  constexpr double kBusy = 0.5;
  constexpr double kOverDram = 1.3;
  const Maybe feeding = either(f.load[Unit::load_store], f.load[Unit::some_pipe]);
  const Maybe each = ratio(f.load[cache], feeding);
  if (f.vendor != Vendor::nvidia || !f.load[Unit::dram] || !(each > kMostWhenCoalesced)) return std::nullopt;
  // A grid that leaves SMs idle loads only the other SMs' caches.
  const double share = f.load.of(cache) / (cache == Unit::l1 ? f.sm_utilisation.value_or(1) : 1);
  return share >= kBusy && f.load.of(cache) >= kOverDram * f.load.of(Unit::dram) ? each : std::nullopt;
}

}  // namespace

const std::array<UnitTraits, kUnitCount>& all_units() { return kUnits; }

const UnitTraits& traits(Unit unit) { return kUnits.at(static_cast<std::size_t>(unit)); }

std::optional<Unit> Load::busiest() const {
  std::optional<Unit> busiest;
  double highest = -1;
  for (const UnitTraits& unit : kUnits) {
    if (!(*this)[unit.unit] || of(unit.unit) / unit.attainable <= highest) continue;
    highest = of(unit.unit) / unit.attainable;
    busiest = unit.unit;
  }
  return busiest;
}

double Load::pressure() const {
  const auto unit = busiest();
  return unit ? of(*unit) / traits(*unit).attainable : 0;
}

double Facts::stall(std::string_view reason) const {
  const auto found = stalls.find(reason);
  return found == stalls.end() ? 0 : found->second;
}

double Facts::memory_stalls() const {
  return std::min(1.0,
                  stall("long_scoreboard") + stall("lg_throttle") + stall("tex_throttle") + stall("drain"));
}

Maybe Facts::warps_per_block() const {
  return block_threads ? Maybe(std::ceil(*block_threads / lanes)) : std::nullopt;
}

double Facts::lanes_over_threads() const {
  return ratio(product(warps_per_block(), lanes), block_threads).value_or(1);
}

double Facts::global_share() const { return (1 - shared_share.value_or(0)) * (1 - local_share.value_or(0)); }

Maybe Facts::float_share() const { return ratio(float_instructions, instructions); }

bool Facts::has_register_tiles() const {
  constexpr double kRegistersOfATiledKernel = 96;
  return registers >= kRegistersOfATiledKernel;
}

bool Facts::spends_on_indices() const {
  constexpr double kBusy = 0.5;
  constexpr double kAnyFloats = 0.005;
  constexpr double kFewFloats = 0.3;
  const auto unit = load.busiest();
  return (unit == Unit::issue || unit == Unit::integer) && load.of(Unit::integer) >= kBusy &&
         load_requests > 0 && float_share() > kAnyFloats && float_share() < kFewFloats &&
         !uses_tensor_cores() && !reduces_in_a_tree();
}

bool Facts::uses_tensor_cores() const {
  constexpr double kAnyTensorWork = 0.02;
  return load.of(Unit::tensor) >= kAnyTensorWork;
}

bool Facts::has_unpipelined_loads() const {
  constexpr double kWellFedTensorPipe = 0.55;
  constexpr double kWaitsForTiles = 0.3;
  constexpr double kMostOfTheTraffic = 0.25;
  return uses_tensor_cores() && load.of(Unit::tensor) < kWellFedTensorPipe * sm_utilisation.value_or(1) &&
         stall("long_scoreboard") + stall("barrier") >= kWaitsForTiles && stall("long_scoreboard") > 0 &&
         ratio(register_load_bytes, either(l2_bytes, dram_bytes)) >= kMostOfTheTraffic;
}

bool Facts::has_narrow_accesses() const {
  constexpr double kSectorsOfTwoBytes = 2.2;
  constexpr double kNearlyAllLanes = 0.8;
  // A broadcast touches as few sectors, but hits in L1 or uses only a part of each.
  const bool is_broadcast =
      l1_hit_rate.value_or(1) >= 0.5 ||
      ratio(register_load_bytes, load_sectors).value_or(kSectorBytes) < kSectorBytes * 0.75;
  return sectors_per_load > 0 && sectors_per_load <= kSectorsOfTwoBytes && !is_broadcast &&
         active_lanes >= kNearlyAllLanes * lanes && block_threads >= lanes && !uses_tensor_cores();
}

bool Facts::divides_integers() const {
  constexpr double kSpecialsInACycle = 0.5;
  constexpr double kFloatsAroundASpecial = 0.5;  // even __expf has one multiplication
  const Maybe specials =
      product(product(load[Unit::special], kSpecialsInACycle), product(elapsed_cycles, sm_count));
  return ratio(float_instructions, specials).value_or(1) < kFloatsAroundASpecial &&
         load.of(Unit::integer) > load.of(Unit::special) / 2;
}

bool Facts::reduces_in_a_tree() const {
  constexpr double kWaitsForRounds = 0.12;
  constexpr double kLanesLeftByHalving = 0.92;
  constexpr double kLoadsOfAWarp = 16;
  constexpr double kStreams = 0.1;
  constexpr double kCrowded = 0.5;
  if (vendor != Vendor::nvidia || !(block_shared_bytes > 0) || uses_tensor_cores()) return false;
  if (active_lanes > kLanesLeftByHalving * lanes || shared_atomic_share > 0.1) return false;
  if (active_lanes && load_requests && !stalls.empty()) {
    const double results = sum_of_known(store_requests, global_atomic_requests).value_or(0);
    return stall("barrier") >= kWaitsForRounds &&
           ratio(results, blocks) <= std::max(2.0, warps_per_block().value_or(0) / 4) &&
           ratio(load_requests, product(blocks, warps_per_block())) <= kLoadsOfAWarp;
  }
  // Without those counters its shape shows it: one value a thread in shared memory, in a row of blocks that
  // stream their input and yet keep the SMs busier than DRAM.
  const Maybe each = ratio(block_shared_bytes, block_threads);
  const auto is_near = [&](double bytes) { return each && std::abs(*each / bytes - 1) < 0.01; };
  const double in_sm = std::max({load.of(Unit::load_store), load.of(Unit::issue), load.of(Unit::some_pipe)});
  return is_one_dimensional && (is_near(sizeof(float)) || is_near(sizeof(double))) && in_sm >= kCrowded &&
         load.of(Unit::dram) >= kStreams && load.of(Unit::dram) < in_sm;
}

Maybe Facts::inferred_scatter() const {
  constexpr double kFloatsInASector = 8;
  if (sector_waste || inferred_conflicts()) return std::nullopt;
  const Maybe each =
      std::max(cache_work_per_instruction(*this, Unit::l1), cache_work_per_instruction(*this, Unit::l2));
  return each ? Maybe(std::min(*each, kFloatsInASector)) : std::nullopt;
}

Maybe Facts::inferred_conflicts() const {
  if (conflict_ways || !(block_shared_bytes > 0) || load.of(Unit::l2) > load.of(Unit::l1) / 2)
    return std::nullopt;
  const Maybe each = cache_work_per_instruction(*this, Unit::l1);
  return each ? Maybe(std::min(*each, lanes)) : std::nullopt;
}

bool Facts::has_load() const { return load.busiest().has_value(); }

Maybe counter(const MetricSet& metrics, std::string_view name) {
  const auto found = metrics.find(name);
  return found == metrics.end() || found->second.value < 0 ? std::nullopt : Maybe(found->second.value);
}

Facts gather_facts(const KernelProfile& kernel) {
  Facts facts;
  add_launch_facts(kernel, facts);
  if (!kernel.metrics.empty()) {
    if (facts.vendor == Vendor::nvidia) add_nvidia_facts(kernel.metrics, facts);
    if (facts.vendor == Vendor::amd) add_amd_facts(kernel, facts);
    if (facts.vendor == Vendor::ascend) add_ascend_facts(kernel.metrics, facts);
  }
  complete(facts);
  return facts;
}

}  // namespace kw::verdict
