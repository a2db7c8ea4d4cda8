// What is known about one kernel, in the terms that the verdicts reason in. Each vendor's counters
// are translated once, here. Anything may be unknown, and shares run from 0 to 1.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/target.h"
#include "performance/occupancy.h"
#include "performance/verdict/workload.h"

namespace kw::verdict {

using Maybe = std::optional<double>;

inline constexpr double kSectorBytes = 32;

// The parts of a device that can each be the limit, because each has a top rate of its own.
enum class Unit : std::uint8_t {
  dram,
  l2,
  crossbar,    // requests from the L1 caches to L2
  l1,          // its data path, which also serves shared memory
  load_store,  // the pipe that takes memory instructions
  atomic,      // the atomic unit of the busiest L2 slice
  issue,
  fp32,
  integer,
  fp64,
  special,  // transcendentals and type conversions
  tensor,
  some_pipe,  // the busiest pipe of the SM, where the profile does not say which that is
  dispatch,   // hands blocks to the SMs
  // Ascend's pipes.
  cube,
  vector,
  scalar,
  mte1,
  mte2,
  mte3,
  fixpipe,
};

inline constexpr std::size_t kUnitCount = static_cast<std::size_t>(Unit::fixpipe) + 1;

struct UnitTraits {
  Unit unit;
  std::string_view key;   // in JSON
  std::string_view name;  // in a sentence
  bool moves_data;
  double attainable;  // the share of its peak rate that well-tuned code reaches
};

const std::array<UnitTraits, kUnitCount>& all_units();
const UnitTraits& traits(Unit unit);

// How much of the kernel's time each unit would need at its peak rate.
class Load {
 public:
  Maybe& operator[](Unit unit) { return shares_.at(static_cast<std::size_t>(unit)); }
  const Maybe& operator[](Unit unit) const { return shares_.at(static_cast<std::size_t>(unit)); }
  [[nodiscard]] double of(Unit unit) const { return (*this)[unit].value_or(0); }

  // The unit closest to what it can attain, and how close it is.
  [[nodiscard]] std::optional<Unit> busiest() const;
  [[nodiscard]] double pressure() const;

  bool operator==(const Load&) const = default;

 private:
  std::array<Maybe, kUnitCount> shares_{};
};

struct Facts {
  Vendor vendor = Vendor::nvidia;
  const Target* target = nullptr;

  Maybe duration_ns;  // of the launch that the counters describe, or else the mean
  Maybe clock_hz;
  Maybe steady_clock_hz;  // only where the kernel ran long enough to show it
  Maybe active_cycles;    // on the average SM
  Maybe elapsed_cycles;
  Load load;
  Maybe l1_busy_cycles;  // on the average SM

  // The launch, and how it fits the device.
  Maybe sm_count, blocks, block_threads;
  Maybe block_shared_bytes;  // that the kernel asked for
  Maybe registers;           // of one thread
  Maybe shorter_grid_side;   // of x and y, in blocks
  bool is_one_dimensional = false;
  double lanes = 32;
  std::optional<BlockDemand> demand;
  Maybe blocks_per_sm;  // that fit at once
  std::optional<Limiter> limiter;
  Maybe max_warps, fitting_warps, active_warps;  // on one SM: its limit, this kernel's, measured
  Maybe active_blocks;                           // on an SM that has any
  Maybe waves;
  Maybe sm_utilisation;          // active over elapsed cycles, on the average SM
  Maybe busiest_sm_utilisation;  // the same on the SM that was active longest
  Maybe fewest_blocks_on_sm, most_blocks_on_sm;

  // Memory.
  Maybe dram_bytes, dram_read_bytes, dram_peak_bytes_per_second, l2_bytes, l2_capacity_bytes;
  Maybe l1_hit_rate, l2_hit_rate;
  Maybe load_requests, load_sectors, store_requests, store_sectors;
  Maybe stored_bytes;  // that threads asked to write to global memory
  Maybe sectors_per_load, sectors_per_store;
  Maybe register_load_bytes;         // loaded into registers, and not copied ahead by cp.async or TMA
  Maybe sector_waste;                // sectors of global memory touched, over the fewest that would do
  Maybe needed_sectors;              // those fewest
  Maybe conflict_ways;               // passes over shared memory, over the fewest that would do
  Maybe shared_share;                // of the L1 data path's work
  Maybe local_sectors, local_share;  // the share is of all sectors through L1
  Maybe global_atomics;              // sectors updated
  Maybe global_atomic_requests;
  Maybe shared_atomics, shared_atomic_share;  // instructions; their share of the L1 data path's work

  // Instructions.
  Maybe instructions;  // one for each warp
  Maybe active_lanes;
  Maybe flops, peak_flops_per_second;  // FP32
  Maybe tensor_flops, peak_tensor_flops_per_second;
  bool tensor_flops_are_modelled = false;  // from the pipe's busy time, as if all its work were FP16
  Maybe float_instructions;                // one for each warp
  std::map<std::string, double, std::less<>> stalls;  // the share of warps' time, by reason

  [[nodiscard]] double stall(std::string_view reason) const;
  [[nodiscard]] double memory_stalls() const;
  [[nodiscard]] Maybe warps_per_block() const;
  // Above 1 where the block's size leaves lanes of its last warp empty.
  [[nodiscard]] double lanes_over_threads() const;
  // The share of the L1 data path's work that is for global memory.
  [[nodiscard]] double global_share() const;
  // The share of the instructions that are FP32 arithmetic.
  [[nodiscard]] Maybe float_share() const;
  [[nodiscard]] bool uses_tensor_cores() const;
  // It has the registers for a tile of results in each thread, and hides latency within each warp.
  [[nodiscard]] bool has_register_tiles() const;
  // A kernel on floats whose SMs are full of integer instructions.
  [[nodiscard]] bool spends_on_indices() const;
  // A matrix kernel that waits for each tile before it multiplies it.
  [[nodiscard]] bool has_unpipelined_loads() const;
  // A kernel that streams data one or two bytes to a thread.
  [[nodiscard]] bool has_narrow_accesses() const;
  // Its special-function work has too little float arithmetic around it to be anything else.
  [[nodiscard]] bool divides_integers() const;
  // Each block folds a few values a thread into one, by halves, with a barrier after each round.
  [[nodiscard]] bool reduces_in_a_tree() const;
  // The default set counts no sectors and no conflicts. These stand in for them: how many times busier a
  // cache is than the instructions that feed it, where that is more than wide accesses explain.
  [[nodiscard]] Maybe inferred_scatter() const;
  [[nodiscard]] Maybe inferred_conflicts() const;
  // Whether counters say how busy any unit was.
  [[nodiscard]] bool has_load() const;
};

Facts gather_facts(const KernelProfile& kernel);

// One for each vendor's counters.
void add_nvidia_facts(const MetricSet& metrics, Facts& facts);
void add_amd_facts(const KernelProfile& kernel, Facts& facts);
void add_ascend_facts(const MetricSet& metrics, Facts& facts);

// The counters to ask rocprofv3 for: those that this chip has, and that fit in one pass. Empty once the
// profile has them all.
std::vector<std::string_view> amd_counters_to_collect(const KernelProfile& kernel);

// Arithmetic in which anything unknown, or a division by zero, gives unknown.
inline Maybe ratio(Maybe a, Maybe b) { return a && b > 0 ? Maybe(*a / *b) : std::nullopt; }
inline Maybe product(Maybe a, Maybe b) { return a && b ? Maybe(*a * *b) : std::nullopt; }
// These two make do with one side.
inline Maybe sum_of_known(Maybe a, Maybe b) { return a && b ? Maybe(*a + *b) : a ? a : b; }
inline Maybe either(Maybe first, Maybe second) { return first ? first : second; }

// The value of a counter. Counters are never negative, so such a value counts as unknown.
Maybe counter(const MetricSet& metrics, std::string_view name);

}  // namespace kw::verdict
