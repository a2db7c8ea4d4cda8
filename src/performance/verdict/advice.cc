#include "performance/verdict/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.h"
#include "base/units.h"
#include "model/target.h"
#include "performance/occupancy.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/verdict.h"
#include "performance/verdict/workload.h"

namespace kw::verdict {
namespace {

// A cause is only ever named when the facts that its sentence quotes are known.
std::string number(Maybe value) { return value ? format_number(*value) : "?"; }
std::string factor(Maybe value) { return value ? format_ratio(*value) : "?"; }
std::string percent(Maybe value) { return value ? format_percent(*value) : "?"; }

Advice small_grid(const Facts& f) {
  std::string what = "The grid is too small to fill the GPU";
  if (f.blocks < f.sm_count && f.blocks) {
    what += fmt::format(": {} of {} SMs get no block at all", number(*f.sm_count - *f.blocks),
                        number(f.sm_count));
  } else if (f.waves) {
    what += fmt::format(": it takes {} of the places for blocks", percent(f.waves));
  }
  what += f.has_load()
              ? ". Low throughput figures follow from that; they do not point at memory or arithmetic."
              : ".";
  if (f.block_threads && *f.block_threads < f.lanes) {
    return {
        fmt::format("{} A block of {} also leaves part of its warp's {} lanes empty.", what,
                    count_of(static_cast<std::uint64_t>(*f.block_threads), "thread"), number(f.lanes)),
        "Launch blocks of 128 to 256 threads, and enough of them to give each thread one or a few items."};
  }
  const Maybe full = product(f.sm_count, f.blocks_per_sm);
  return {what,
          fmt::format("Launch more threads{}: give each thread less, split long loops or reductions across "
                      "blocks, or batch several inputs into one launch. Smaller blocks may reach "
                      "more SMs, but add no warps.",
                      full ? fmt::format(" ({} blocks of this size fill the GPU)", number(full)) : "")};
}

Advice tail_wave(const Facts& f) {
  const double waves = f.waves.value_or(1);
  if (waves <= 1) {
    const double per_sm = ratio(f.blocks, f.sm_count).value_or(1);
    return {
        fmt::format("The blocks do not divide among the SMs: a few SMs get {} and the rest {}, which then "
                    "stand idle.",
                    number(std::ceil(per_sm)), number(std::floor(per_sm))),
        fmt::format("Make the grid a multiple of the {} SMs, or cut the work into many smaller blocks.",
                    number(f.sm_count))};
  }
  const Maybe wave = product(f.sm_count, f.blocks_per_sm);
  return {fmt::format("The grid runs in {} waves. The last is only {} full, and takes as long as a full one.",
                      number(std::ceil(waves)), percent(waves - std::floor(waves))),
          fmt::format(
              "Make the grid a whole number of waves{} and loop over the work inside, or cut the work into "
              "many smaller blocks so that the tail is short.",
              wave ? fmt::format(" ({} blocks each)", number(wave)) : "")};
}

Advice low_occupancy(const Facts& f) {
  const bool by_registers = f.limiter == Limiter::registers;
  const std::string_view resource = by_registers                          ? "registers"
                                    : f.limiter == Limiter::shared_memory ? "shared memory"
                                                                          : "barriers";
  Advice advice{
      fmt::format(
          "Only {} of {} warps fit on an SM, for lack of {}: too few to hide the time that each one waits.",
          number(f.fitting_warps), number(f.max_warps), resource),
      by_registers
          ? "Use fewer registers, with `__launch_bounds__` or less unrolling, and check that nothing spills."
          : fmt::format("Use less {} in each block, or share it among more threads.", resource)};
  if (!f.demand || f.target == nullptr || !f.target->sm || !f.blocks_per_sm) return advice;
  const auto twice = static_cast<std::uint32_t>(std::clamp(*f.blocks_per_sm * 2, 1.0, 1024.0));
  const SmLimits& sm = *f.target->sm;
  if (const auto registers = registers_to_fit(*f.target, *f.demand, twice); by_registers && registers) {
    advice.change += fmt::format(" At {} registers a thread, {} blocks fit.", *registers, twice);
  } else if (f.limiter == Limiter::shared_memory && sm.shared_bytes / twice > sm.reserved_shared_bytes) {
    advice.change += fmt::format(" At {} a block, {} blocks fit.",
                                 format_bytes(sm.shared_bytes / twice - sm.reserved_shared_bytes), twice);
  }
  return advice;
}

Advice imbalance(const Facts& f) {
  if (ratio(f.sm_utilisation, f.busiest_sm_utilisation).value_or(f.sm_utilisation.value_or(1)) < 0.8) {
    return {fmt::format("A few blocks run long after the rest have finished: the average SM works for only "
                        "{} of the time.",
                        percent(f.sm_utilisation)),
            "Split the heavy blocks' work, start the heaviest first, or let blocks take small pieces from a "
            "queue."};
  }
  return {fmt::format("Some warps or blocks run much longer than others and hold their places: {} warps are "
                      "active where {} fit.",
                      number(f.active_warps), number(f.fitting_warps)),
          "Spread the long work over all of a block's threads, or group items of like cost in one block."};
}

Advice uncoalesced(const Facts& f) {
  const bool only_stores = f.sectors_per_load && f.sectors_per_load < 5 && f.sectors_per_store > 5;
  return {f.sector_waste
              ? fmt::format("Neighbouring threads touch addresses that are far apart, so memory moves {} the "
                            "sectors that the data needs.",
                            factor(f.sector_waste))
              : "The caches are far busier than the instructions that use them. That points to neighbouring "
                "threads whose addresses are far apart, though the profile has no count of sectors.",
          fmt::format("Make consecutive `threadIdx.x` {} consecutive addresses: swap the indices, store a "
                      "structure of arrays, or transpose a tile through shared memory.",
                      only_stores ? "write" : "access")};
}

Advice bank_conflicts(const Facts& f) {
  return {f.conflict_ways
              ? fmt::format("Threads of a warp use different addresses in the same shared-memory bank, so "
                            "accesses take {} the passes that they need.",
                            factor(f.conflict_ways))
              : "Shared memory is far busier than the instructions that use it. That points to threads of a "
                "warp in the same bank, though the profile has no count of conflicts.",
          "Pad each row by one element (`tile[32][33]`), swizzle the column with the row, or let "
          "consecutive threads use consecutive words."};
}

Advice barrier(const Facts& f) {
  if (f.reduces_in_a_tree()) {
    return {
        "The kernel has the shape of a reduction in shared memory. Its rounds, each with a barrier and "
        "half the threads of the last, take longer than reading the input.",
        "Let each thread add up 4 or more values in a register first, and finish with warp shuffles "
        "(`__shfl_down_sync`, or `cub::BlockReduce`)."};
  }
  return {fmt::format("Warps spend {} of their time at barriers, waiting for the slowest of their block.",
                      percent(f.stall("barrier") + f.stall("membar"))),
          "Give every warp equal work between barriers, do more between them, use warp shuffles for the "
          "last steps of a reduction, or use smaller blocks."};
}

Advice atomics(const Facts& f) {
  if (f.shared_atomic_share > 0.3 && f.load.of(Unit::l1) > f.load.of(Unit::atomic)) {
    return {"Threads update the same shared-memory addresses with atomics, and take turns.",
            "Combine a warp's values with shuffles first, or give each warp its own copy and merge the "
            "copies at the end."};
  }
  return {
      fmt::format("Atomic updates queue at L2, where those of one address take turns. Each block makes {}.",
                  number(ratio(f.global_atomics, f.blocks))),
      "Sum within the warp (`__shfl_down_sync`) and the block (shared memory) first, then make one atomic "
      "update "
      "for each block and address."};
}

Advice low_reuse(const Facts& f) {
  if (f.uses_tensor_cores()) {
    return {fmt::format(
                "The tiles are too small. Each is loaded again for many blocks, and that traffic keeps the "
                "tensor cores down to {} busy.",
                percent(f.load[Unit::tensor])),
            "Give each block a larger tile, such as 128x128 or 128x256 (`BLOCK_M` and `BLOCK_N` in Triton), "
            "stage it "
            "in shared memory, and let each warp keep several fragments of the result."};
  }
  if (f.has_register_tiles()) {
    return {
        "Each thread has a tile of results, yet reading shared memory still keeps the arithmetic waiting.",
        "Store the tiles so that each thread reads them 16 bytes at a time, give each warp a compact part "
        "of the block's tile, and load the next tile while this one is multiplied."};
  }
  return {
      "Shared memory is kept busy re-reading the tile, since each value that a thread reads serves few "
      "operations. That is no roof: the arithmetic has room.",
      "Compute a tile of results in each thread, such as 8x1 and then 8x8, so that a value read once into a "
      "register serves a whole row or column. Read 16 bytes at a time."};
}

Advice special_function(const Facts& f) {
  if (f.divides_integers()) {
    return {
        "Integer division and remainder take most of the time. Each is about twenty instructions.",
        "Make the divisor a compile-time constant or a power of two, take indices from a 2-D or 3-D grid, or "
        "multiply by a reciprocal that the host worked out. Fast math does nothing for integers."};
  }
  return {"Divisions, roots, exponentials, sines and type conversions take most of the time.",
          "Hoist them out of loops, multiply by a reciprocal, and use `__expf`, `__fdividef` or "
          "`--use_fast_math` where the accuracy allows."};
}

Advice latency(const Facts& f) {
  if (f.has_unpipelined_loads()) {
    return {
        fmt::format("Each tile is loaded and only then multiplied, so the tensor cores wait and are {} busy.",
                    percent(f.load[Unit::tensor])),
        "Pipeline the loads: copy the next tiles with `cp.async` or TMA while this one is multiplied "
        "(`num_stages` of 3 or 4 in Triton)."};
  }
  if (f.has_narrow_accesses()) {
    return {
        "Each thread loads only one or two bytes at a time, so requests are many and little data is in "
        "flight.",
        "Load and store 16 bytes at a time: give each thread 8 halves or 16 bytes as one `uint4`."};
  }
  if (f.vendor == Vendor::ascend && f.load.busiest() == Unit::scalar) {
    return {fmt::format("The scalar pipe is the busiest, at {}. The other pipes wait for the instructions "
                        "that it issues.",
                        percent(f.load[Unit::scalar])),
            "Use larger tiles so that there are fewer instructions, hoist address arithmetic out of loops, "
            "and replace "
            "`GetValue` and `SetValue` with vector operations."};
  }
  if (f.vendor == Vendor::ascend) {
    const Unit unit = f.load.busiest().value_or(Unit::vector);
    return {fmt::format("No pipe is full: the busiest is the {}, at {}. The pipes wait for each other.",
                        traits(unit).name, percent(f.load[unit])),
            "Double-buffer the tiles so that copies overlap computation, and use larger tiles."};
  }
  if (f.stall("wait") + f.stall("short_scoreboard") > f.stall("long_scoreboard") + f.stall("waitcnt")) {
    return {
        "No unit is full. Each instruction waits for the result of the one before it.",
        "Give each thread several independent chains, such as separate accumulators, and unroll the loop."};
  }
  return {"No unit is full. Warps wait for loads, with too few of them in flight at once.",
          "Have each thread issue several independent loads before it uses any: take 2 to 4 elements a "
          "thread, use "
          "`float4`, unroll, or prefetch the next iteration."};
}

Advice at_a_roof(const Facts& f) {
  Load load = f.load;
  load[Unit::dispatch].reset();
  const Unit unit = load.busiest().value_or(Unit::dram);
  const std::string what = fmt::format(
      "The kernel is {} a roof: {}{} is {} busy, and tuning cannot make the same work much faster.",
      load.pressure() > 0.85 ? "at" : "near",
      unit == Unit::dram || unit == Unit::l2 || unit == Unit::l1 || unit == Unit::issue ? "" : "the ",
      traits(unit).name, percent(load[unit]));
  if (unit == Unit::mte2 || unit == Unit::mte1)
    return {what,
            "Move fewer bytes: use larger tiles so that each is loaded less often, fuse operators, or use a "
            "narrower type."};
  if (unit == Unit::atomic)
    return {what, "Use fewer, longer-lived blocks, so that each address gets fewer updates."};
  if (unit == Unit::l1 || unit == Unit::load_store)
    return {
        what,
        "Make fewer accesses: keep values that are used again in registers, and load 16 bytes at a time."};
  if (traits(unit).moves_data)
    return {
        what,
        "Only moving fewer bytes helps: fuse it with the kernel before or after, or use a narrower type."};
  if (unit == Unit::tensor || unit == Unit::cube)
    return {what, "Only less arithmetic helps: a narrower type, sparsity, or another algorithm."};
  return {what,
          "Only fewer instructions help: a cheaper algorithm, packed half precision, or the matrix units."};
}

Advice insufficient_data(const KernelProfile& kernel, const Facts& f) {
  if (is_communication(kernel.name)) {
    return {
        "This is a collective. Its time is mostly spent waiting for the network and for other ranks.",
        "Give `explain` every rank's file to find the slow one, and overlap communication with computation."};
  }
  const auto unit = f.load.busiest();
  std::string what =
      "The profile does not show how busy the device's units are, and the launch shape reveals no fault.";
  if (unit) {
    const std::string busiest = fmt::format("{}, at {}", traits(*unit).name, percent(f.load[*unit]));
    what = f.load.pressure() < 0.5
               ? fmt::format(
                     "No unit is near its limit (the busiest is {}), so warps mostly wait. The "
                     "profile does not show for what.",
                     busiest)
               : fmt::format(
                     "The busiest unit is {}. The profile does not show how much of that work is "
                     "needed, so it may be a roof or waste.",
                     busiest);
    constexpr double kAllIdle = 0.05;
    if (f.load.pressure() < kAllIdle && f.waves >= 1 && !f.global_atomics)
      what += " With full SMs this idle, suspect atomics on one address, or data in the host's memory.";
  }
  const bool has_all = f.vendor == Vendor::amd && amd_counters_to_collect(kernel).empty();
  return {what, has_all ? "Look at its instructions with a thread trace (`rocprofv3 --att`)."
                        : "Collect the missing counters."};
}

}  // namespace

Advice advise(Cause cause, const KernelProfile& kernel, const Facts& f) {
  switch (cause) {
    case Cause::small_grid:
      return small_grid(f);
    case Cause::tail_wave:
      return tail_wave(f);
    case Cause::small_blocks:
      return {fmt::format("Blocks of {} threads are too small: an SM runs out of block slots long before it "
                          "runs out of room for warps.",
                          number(f.block_threads)),
              fmt::format("Use blocks of 128 to 256 threads, a multiple of {}.", number(f.lanes))};
    case Cause::low_occupancy:
      return low_occupancy(f);
    case Cause::imbalance:
      return imbalance(f);
    case Cause::uncoalesced:
      return uncoalesced(f);
    case Cause::redundant_loads:
      return {
          "The same data is loaded again and again. The caches serve it, but the loads themselves fill the "
          "path to them.",
          "Compute several outputs in each thread, so that one load serves them all from a register, and "
          "load 16 "
          "bytes at a time. Tiles in shared memory help, but alone they save no load instruction and gain "
          "less."};
    case Cause::low_reuse:
      return low_reuse(f);
    case Cause::bank_conflicts:
      return bank_conflicts(f);
    case Cause::local_memory:
      return {fmt::format("{} of the memory traffic is threads' own variables: arrays indexed at run time, "
                          "or registers that spilled.",
                          percent(f.local_share)),
              "Index small arrays only with constants (unroll the loop), or recompute the values. If "
              "registers spill, relax "
              "`__launch_bounds__`. `kernwright inspect` shows the stack and the spills."};
    case Cause::atomics:
      return atomics(f);
    case Cause::divergence:
      return {fmt::format("Threads of a warp take different paths, which run in turn: {} of {} lanes work in "
                          "the average instruction.",
                          number(f.active_lanes), number(f.lanes)),
              "Branch on something that a whole warp shares, sort the items by path, or replace short "
              "branches with arithmetic."};
    case Cause::barrier:
      return barrier(f);
    case Cause::latency:
      return latency(f);
    case Cause::fp64:
      return {
          f.load.of(Unit::special) > f.load.of(Unit::fp64)
              ? "Floats are converted to double and back, and the conversions fill the special-function pipe."
              : "Double-precision arithmetic fills its pipe, which is narrower than the one for floats.",
          "Write constants as floats (`0.5f`) and call `expf` or `sqrtf`. If the precision is needed, keep "
          "everything in "
          "double and take this as the roof."};
    case Cause::special_function:
      return special_function(f);
    case Cause::indexing:
      return {fmt::format("Only {} of the instructions are float arithmetic. Integer ones fill the SM, most "
                          "likely to work out indices and check bounds.",
                          percent(f.float_share())),
              "Give each thread several neighbouring elements and load 16 bytes at a time. Step pointers "
              "instead of multiplying, keep indices in 32 bits, make sizes constants, and check bounds once "
              "for each tile."};
    case Cause::debug_build:
      return {
          "The kernel was compiled with `-G`, which turns optimisation off, so its other figures say little.",
          "Build without `-G` (or the Debug configuration), add `-lineinfo` to keep source lines, and "
          "profile again."};
    case Cause::page_faults:
      return {fmt::format(
                  "The kernel waits for managed memory: {} moves while it runs, a few pages at each fault.",
                  format_bytes(static_cast<std::uint64_t>(std::min(kernel.migration.bytes, 1e19)))),
              "Call `cudaMemPrefetchAsync` before the launch, or keep the data on the device and stop "
              "touching it "
              "from the host between launches. The range allows for the prefetch."};
    case Cause::launch_bound:
      return {"Launching the kernel costs more than running it, so nothing done inside it will gain much.",
              f.vendor == Vendor::ascend ? "Fuse it with its neighbours, or run the model in graph mode."
                                         : "Fuse it with its neighbours, batch more work into each launch, "
                                           "or replay the sequence as a graph."};
    case Cause::at_memory_roof:
    case Cause::at_compute_roof:
      return at_a_roof(f);
    case Cause::insufficient_data:
      break;
  }
  return insufficient_data(kernel, f);
}

}  // namespace kw::verdict
