// Cures that read the same data fewer times.
//
// A product of two n x n matrices needs 2n^3 operations and only 3n^2 values. A thread that computes one
// result loads two values for each multiply-add, and fills the path to L1 while the arithmetic pipe idles.
// With a tile of 8 x 8 results it loads 16 values for 64 of them. So a full cache is no roof where its
// traffic is re-reads: the kernel can go on until its arithmetic, or the first read of its data, is the
// limit.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "performance/verdict/change.h"
#include "performance/verdict/cures.h"
#include "performance/verdict/facts.h"
#include "performance/verdict/verdict.h"

namespace kw::verdict {
namespace {

// The fitted constants, from the public series of bench/series.tsv and from tests/gpu/planted*.cu.

// One rewrite seldom goes all the way. These are the loads that it saves, as a factor.
constexpr double kOneRegisterTiling = 3;
constexpr double kOneBlockTiling = 6;
// A cure that leaves more loads than this is not worth the registers.
constexpr double kLeastReuseToGain = 1.5;
// How busy the arithmetic is in a tuned kernel. That for tensor cores is known of good GEMMs, and not fitted.
constexpr double kTunedFp32Pipe = 0.6;
constexpr double kTunedTensorPipe = 0.75;
// How busy a unit on the path of the loads is when it slows them, and when it sets their pace.
constexpr double kCrowded = 0.5;
constexpr double kFullOfLoads = 0.6;
// Less will do if warps also spend this share of their time in its queue.
constexpr double kQueued = 0.35;

// How many times the kernel loads each byte that it reads at all.
double reuse(const Facts& f) {
  constexpr double kMostHits = 0.99;
  const double in_l1 = 1 / (1 - std::min(kMostHits, f.l1_hit_rate.value_or(0)));
  // L2 hits prove reuse only if the data could not simply have been there from an earlier kernel.
  const Maybe loaded = product(f.load_sectors, kSectorBytes);
  const Maybe distinct = std::max(f.dram_read_bytes, f.l2_capacity_bytes);
  const double in_l2 = f.dram_read_bytes && f.l2_capacity_bytes ? ratio(loaded, distinct).value_or(1) : 1;
  // A strided access hits in L1 on bytes that no thread had asked for yet. That is not reuse.
  return std::max(in_l1, in_l2) / f.sector_waste.value_or(1);
}

double load_in_l1(const Facts& f) { return std::max(f.load.of(Unit::l1), f.load.of(Unit::load_store)); }

// In a square grid of tiles, each row and each column of blocks reads the same operand. Where L2 cannot hold
// it for them, even DRAM's traffic is re-reads.
bool rereads_dram(const Facts& f) {
  constexpr double kFewestTilesOnASide = 8;
  constexpr double kReadsForEachWrite = 8;
  constexpr double kCyclesOfALongLoop = 50e3;
  if (!(f.shorter_grid_side >= kFewestTilesOnASide) || load_in_l1(f) < kCrowded) return false;
  if (const Maybe each = ratio(f.dram_read_bytes, product(f.store_sectors, kSectorBytes)))
    return *each >= kReadsForEachWrite;
  return ratio(f.elapsed_cycles, f.waves) >= kCyclesOfALongLoop && f.load.of(Unit::dram) < load_in_l1(f);
}

bool has_room_in_dram(const Facts& f) {
  constexpr double kIdleDram = 0.3;
  return f.load[Unit::dram].value_or(1) < std::max(kIdleDram, f.load.of(Unit::load_store) / 2) ||
         rereads_dram(f);
}

// Conflicts and scattered accesses fill L1's data path, but add no instructions to this pipe.
bool fills_the_load_pipe(const Facts& f) {
  return f.load.of(Unit::load_store) >= kFullOfLoads && has_room_in_dram(f);
}

// Without the launch's shared memory, the hit rate tells: a kernel that stages its tiles loads each only
// once.
std::optional<bool> stages_tiles(const Facts& f) {
  if (f.shared_share) return f.shared_share >= 0.5;
  if (f.block_shared_bytes) return f.block_shared_bytes > 0;
  return f.l1_hit_rate ? std::optional(f.l1_hit_rate < 0.5) : std::nullopt;
}

// The default set does not name the SM's busiest pipe. Beside an L1 that is as busy, it is the one that takes
// the loads or works out their addresses, unless the kernel has the registers for many operations on each.
Change relieve_l1(Cause cause, const Facts& f, double factor, double part) {
  constexpr double kAboutAsBusy = 0.85;
  Change change(cause, f);
  change.cut({Unit::l1, Unit::load_store, Unit::crossbar, Unit::l2}, factor, part);
  if (!f.has_register_tiles() && load_in_l1(f) >= kAboutAsBusy * f.load.of(Unit::some_pipe))
    change.cut({Unit::some_pipe}, factor, part);
  if (rereads_dram(f)) change.cut({Unit::dram}, factor);
  return change;
}

// Without sector counts, an L1 that is full of plain loads while DRAM idles can only be serving them again.
bool plainly_rereads(const Facts& f) {
  constexpr double kMostWorkPerLoad = 2;  // more is scatter
  const Maybe feeding = either(f.load[Unit::load_store], f.load[Unit::some_pipe]);
  return stages_tiles(f) == false && f.l1_hit_rate.value_or(1) >= 0.5 && has_room_in_dram(f) &&
         load_in_l1(f) >= kCrowded && ratio(load_in_l1(f), feeding).value_or(HUGE_VAL) <= kMostWorkPerLoad;
}

// Keeping a small tile of results in registers lets one load serve several of them.
std::optional<Cure> load_once(const Facts& f) {
  constexpr double kCountedReuse = 4;
  if (f.uses_tensor_cores()) return std::nullopt;
  const bool is_counted =
      f.sector_waste && (f.shared_share || stages_tiles(f) == false) && (f.l1_hit_rate || f.load_sectors);
  if (!is_counted && !plainly_rereads(f)) return std::nullopt;
  double factor = is_counted && f.load_requests ? std::min(kCountedReuse, reuse(f))
                  : is_counted                  ? std::min(kOneRegisterTiling, reuse(f))
                                                : kOneRegisterTiling;
  // A kernel that does several operations for each load has such a tile already.
  if (const Maybe each = ratio(f.float_instructions, f.load_requests); each > 1) factor /= *each * *each;
  if (factor < kLeastReuseToGain) return std::nullopt;
  const double loads =
      f.global_share() * ratio(f.load_requests, sum_of_known(f.load_requests, f.store_requests)).value_or(1);
  return relieve_l1(Cause::redundant_loads, f, factor, loads)
      .cut({Unit::issue, Unit::integer}, factor, loads / 2)  // the loads and their address arithmetic
      .finish();
}

// Where the arithmetic leaves more room than one rewrite takes up, the range's top still reaches it.
double gain_of_register_tiles(double room) {
  constexpr double kRoomOfAPlainProduct = 8;  // a kernel with more is no product, and has other work
  return std::max(std::min(room, kOneRegisterTiling), std::min(room, kRoomOfAPlainProduct) / kWidestSpread);
}

// A tile of twice the side halves the re-reads, until the arithmetic pipe is about as busy as in a tuned
// kernel.
std::optional<Cure> enlarge_tiles(const Facts& f) {
  constexpr double kAnyArithmetic = 0.02;
  constexpr double kMuchArithmetic = 0.15;
  const bool is_tensor = f.uses_tensor_cores();
  const double in_l1 = load_in_l1(f);
  double crowding = in_l1;
  // Data that was in L2 to begin with is read from it once, however busy that keeps it.
  if (is_tensor && ratio(f.l2_bytes, f.l2_capacity_bytes).value_or(2) >= 2)
    crowding = std::max({in_l1, f.load.of(Unit::l2), f.load.of(Unit::crossbar)});
  const bool needs_dram = f.load.of(Unit::dram) > crowding * 0.6 && !rereads_dram(f);
  const bool is_crowded = crowding >= kCrowded || (crowding >= kQueued && f.stall("mio_throttle") >= kQueued);
  if (f.vendor != Vendor::nvidia || !is_crowded || needs_dram || f.reduces_in_a_tree()) return std::nullopt;
  // Tiles that fill the registers can grow no further, and the tensor cores idle for another reason.
  if (f.has_register_tiles() && f.has_unpipelined_loads() && crowding < kLeastShareOfARoof)
    return std::nullopt;
  // The FP32 pipe also multiplies addresses, so a count of the operations comes first.
  const Maybe counted = ratio(ratio(product(f.flops, 1e9), f.duration_ns), f.peak_flops_per_second);
  // Where much is multiplied, fewer reads of the tile cure mild conflicts too.
  const double tolerable_ways = counted > kMuchArithmetic ? 2 : kLeastReuseToGain;
  const bool is_other_waste =
      !fills_the_load_pipe(f) && (f.conflict_ways.value_or(1) > tolerable_ways || f.inferred_conflicts());
  if (is_other_waste || f.shared_atomic_share > 0.1 || !(is_tensor || stages_tiles(f) == true))
    return std::nullopt;

  // Where the pipes are not counted apart, about one instruction in three is a multiply-add, or two in three
  // once each thread has a tile of results.
  const double issued = f.load[Unit::issue].value_or(in_l1 / 2);
  const Maybe multiplying = counted > kAnyArithmetic ? counted : f.load[Unit::fp32];
  const double fp32 =
      std::max(multiplying.value_or(issued * (f.has_register_tiles() ? 2 : 1) / 3), f.load.of(Unit::fp64));
  const double factor = is_tensor ? std::min(kOneBlockTiling, kTunedTensorPipe / f.load.of(Unit::tensor))
                                  : gain_of_register_tiles(kTunedFp32Pipe / std::max(fp32, kAnyArithmetic));
  const double least = is_tensor && crowding < kLeastShareOfARoof ? kLeastReuseToGain : kNegligibleWaste;
  if (factor < least || (!is_tensor && fp32 < kAnyArithmetic)) return std::nullopt;
  Change change = relieve_l1(Cause::low_reuse, f, factor, 1);
  change.cut({Unit::integer}, factor)
      .cut({Unit::issue}, factor, is_tensor ? 1 : 1 - std::min(1.0, fp32 / std::max(issued, kAnyArithmetic)));
  if (is_tensor && has_room_in_dram(f) && !rereads_dram(f)) change.cut({Unit::dram}, std::sqrt(factor));
  return change.shorten_waits(1, factor).finish();
}

}  // namespace

std::vector<Cure> reuse_cures(const Facts& facts) {
  std::vector<Cure> cures;
  for (const auto propose : {load_once, enlarge_tiles}) {
    if (const auto cure = propose(facts)) cures.push_back(*cure);
  }
  return cures;
}

}  // namespace kw::verdict
