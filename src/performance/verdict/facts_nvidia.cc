// NVIDIA's counters. One fact can arrive under several names, depending on which tool, page and
// version collected it; each is tried in order of precision.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "model/run.h"
#include "performance/occupancy.h"
#include "performance/verdict/facts.h"

namespace kw::verdict {
namespace {

using Names = std::initializer_list<std::string_view>;

constexpr double kSchedulers = 4;

// Dense FP16 operations of one SM in one cycle, from NVIDIA's architecture white papers.
Maybe tensor_flops_in_a_cycle(const Target* target) {
  const int sm = target != nullptr ? parse_sm_version(target->name).value_or(SmVersion{}).number : 0;
  if (sm == 100 || sm == 103) return 8192;
  if (sm == 90) return 4096;
  if (sm == 80 || sm == 87) return 2048;
  return sm == 70 || sm == 75 || sm == 86 || sm == 89 || sm == 120 ? Maybe(1024) : std::nullopt;
}

class Translator {
 public:
  Translator(const MetricSet& metrics, Facts& facts) : metrics_(metrics), f_(facts) {}

  void run() {
    read_time();
    read_occupancy();
    read_dram();
    read_global_accesses();
    read_shared_and_local();
    read_memory_load();
    read_compute_load();
    read_atomic_load();
    read_instructions();
    read_tensor_work();
    read_stalls();
  }

 private:
  [[nodiscard]] Maybe get(std::string_view name) const { return counter(metrics_, name); }
  [[nodiscard]] Maybe percent(std::string_view name) const { return ratio(get(name), 100); }

  // A total over the GPU is the same whether it was counted by SM or by scheduler.
  [[nodiscard]] Maybe sm_total(std::string_view name) const {
    return either(get(fmt::format("smsp__{}", name)), get(fmt::format("sm__{}", name)));
  }

  // The share of elapsed time for which the first known of these counters was busy. A percentage
  // of active cycles leaves out the time when the SM had no work, so it is scaled by utilisation.
  [[nodiscard]] Maybe busy(Names counters) const {
    for (const std::string_view name : counters) {
      for (const std::string_view rollup : {"avg", "sum"}) {
        const auto stem = fmt::format("{}.{}.pct_of_peak_sustained_", name, rollup);
        if (const Maybe elapsed = percent(stem + "elapsed")) return elapsed;
        if (const Maybe active = percent(stem + "active")) return *active * active_share(name);
      }
    }
    return std::nullopt;
  }

  // Replay passes differ, as the first meets cold caches, so active cycles can exceed the elapsed
  // ones. The SM's own percentages were divided by those same active cycles, and must get them back.
  [[nodiscard]] double active_share(std::string_view name) const {
    const Maybe exact = name.starts_with("sm__") ? ratio(f_.active_cycles, f_.elapsed_cycles) : std::nullopt;
    return either(exact, f_.sm_utilisation).value_or(1);
  }

  void read_time() {
    if (const Maybe duration = get("gpu__time_duration.sum"); duration > 0) f_.duration_ns = duration;
    const Maybe active = get("sm__cycles_active.avg");
    const Maybe elapsed_on_all = get("sm__cycles_elapsed.sum");
    const Maybe clock =
        either(get("sm__cycles_elapsed.avg.per_second"), get("gpc__cycles_elapsed.avg.per_second"));
    if (!f_.sm_count) {
      const Maybe sms = ratio(elapsed_on_all, get("gpc__cycles_elapsed.max"));
      if (sms >= 1) f_.sm_count = std::round(*sms);
    }
    f_.elapsed_cycles =
        either(either(get("sm__cycles_elapsed.avg"), ratio(elapsed_on_all, f_.sm_count)),
               either(get("gpc__cycles_elapsed.max"), product(ratio(clock, 1e9), f_.duration_ns)));

    constexpr double kLongEnoughNs = 50e3;
    const bool passes_disagree = ratio(get("sm__cycles_active.max"), f_.elapsed_cycles) > 1.02;
    const Maybe seen_clock = either(clock, product(ratio(f_.elapsed_cycles, f_.duration_ns), 1e9));
    if (f_.duration_ns > kLongEnoughNs && !passes_disagree) f_.steady_clock_hz = seen_clock;
    f_.clock_hz = either(f_.steady_clock_hz, either(f_.clock_hz, seen_clock));
    f_.active_cycles = active;

    const auto utilisation = [&](Maybe cycles) -> Maybe {
      const Maybe share = ratio(cycles, f_.elapsed_cycles);
      return share ? Maybe(std::min(1.0, *share)) : std::nullopt;
    };
    f_.sm_utilisation =
        either(utilisation(active), percent("sm__cycles_active.avg.pct_of_peak_sustained_elapsed"));
    f_.busiest_sm_utilisation = utilisation(get("sm__cycles_active.max"));
    f_.fewest_blocks_on_sm = get("sm__ctas_launched.min");
    f_.most_blocks_on_sm = get("sm__ctas_launched.max");
    f_.active_blocks = ratio(ratio(get("sm__ctas_active.sum"), f_.sm_count), active);
    f_.l1_busy_cycles = product(percent("l1tex__throughput.avg.pct_of_peak_sustained_active"), active);
  }

  void read_occupancy() {
    static constexpr auto kLimits = std::to_array<std::pair<std::string_view, Limiter>>({
        {"launch__occupancy_limit_warps", Limiter::warps},
        {"launch__occupancy_limit_registers", Limiter::registers},
        {"launch__occupancy_limit_shared_mem", Limiter::shared_memory},
        {"launch__occupancy_limit_blocks", Limiter::blocks},
        {"launch__occupancy_limit_barriers", Limiter::barriers},
    });
    Maybe fewest;
    for (const auto& [name, limiter] : kLimits) {
      const Maybe blocks = get(name);
      if (blocks > 0 && (!fewest || blocks < fewest)) {
        fewest = blocks;
        f_.limiter = limiter;
      }
    }
    // The profile's own figures know the carve-out that was in force, so they overrule ours.
    const Maybe fitting =
        either(get("sm__maximum_warps_avg_per_active_cycle"), product(fewest, f_.warps_per_block()));
    if (fitting > 0) {
      f_.fitting_warps = fitting;
      f_.blocks_per_sm.reset();
    }
    const Maybe fitting_share = percent("sm__maximum_warps_per_active_cycle_pct");
    if (const Maybe most = ratio(fitting, fitting_share); !f_.max_warps && most >= 1)
      f_.max_warps = std::round(*most);
    f_.fitting_warps = either(f_.fitting_warps, product(fitting_share, f_.max_warps));
    f_.active_warps =
        either(get("sm__warps_active.avg.per_cycle_active"),
               product(percent("sm__warps_active.avg.pct_of_peak_sustained_active"), f_.max_warps));
    // Passes differ a little, so the measured figure can exceed what fits.
    if (f_.fitting_warps && f_.active_warps > f_.fitting_warps) f_.active_warps = f_.fitting_warps;
    f_.waves = get("launch__waves_per_multiprocessor");
  }

  void read_dram() {
    const Maybe seconds = ratio(f_.duration_ns, 1e9);
    f_.dram_read_bytes = get("dram__bytes_read.sum");
    f_.dram_bytes =
        either(either(get("dram__bytes.sum"), sum_of_known(f_.dram_read_bytes, get("dram__bytes_write.sum"))),
               product(get("dram__bytes.sum.per_second"), seconds));
    const Maybe rate = ratio(f_.dram_bytes, seconds);
    // An Orin has no dram__ counters, only its memory controller's two percentages.
    const Maybe share =
        either(busy({"gpu__dram_throughput", "dram__throughput", "dram__bytes"}),
               sum_of_known(busy({"mcc__dram_throughput_op_read"}), busy({"mcc__dram_throughput_op_write"})));
    f_.load[Unit::dram] = either(share, ratio(rate, f_.dram_peak_bytes_per_second));
    // Two printed decimals of a smaller share would make a poor peak.
    if (!f_.dram_peak_bytes_per_second && share > 0.01) f_.dram_peak_bytes_per_second = ratio(rate, share);

    f_.l2_bytes = either(get("lts__t_bytes.sum"), product(get("lts__t_sectors.sum"), kSectorBytes));
    const auto hit_rate = [&](std::string_view name) -> Maybe {
      const Maybe rate_seen = percent(name);  // replay passes differ, so it can exceed 100%
      return rate_seen ? Maybe(std::min(1.0, *rate_seen)) : std::nullopt;
    };
    f_.l1_hit_rate = hit_rate("l1tex__t_sector_hit_rate.pct");
    f_.l2_hit_rate = hit_rate("lts__t_sector_hit_rate.pct");
  }

  [[nodiscard]] Maybe l1_count(std::string_view what, std::string_view space, std::string_view op) const {
    const auto name = fmt::format("t_{}_pipe_lsu_mem_{}_op_{}.sum", what, space, op);
    return either(get("l1tex__" + name), sm_total("sass_l1tex_" + name));
  }

  // The fewest sectors that these requests could touch. A request for a few bytes, such as a
  // broadcast, still takes one, so rounding up explains nearly a sector for each request.
  static Maybe fewest_sectors(Maybe sectors, Maybe requests, Maybe bytes) {
    if (!sectors || !requests || !bytes) return std::nullopt;
    const double full = *bytes / kSectorBytes;
    return *sectors <= full + *requests ? *sectors : std::max(full, *requests);
  }

  void read_global_accesses() {
    const auto per_request = [&](std::string_view op) {
      return either(
          ratio(l1_count("sectors", "global", op), l1_count("requests", "global", op)),
          get(fmt::format("l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_{}.ratio", op)));
    };
    f_.load_sectors = l1_count("sectors", "global", "ld");
    f_.load_requests = l1_count("requests", "global", "ld");
    f_.store_sectors = l1_count("sectors", "global", "st");
    f_.store_requests = l1_count("requests", "global", "st");
    f_.stored_bytes = sm_total("sass_data_bytes_mem_global_op_st.sum");
    f_.register_load_bytes = sm_total("sass_data_bytes_mem_global_op_ld.sum");
    if (const Maybe copies = sm_total("inst_executed_op_ldgsts.sum");
        !f_.register_load_bytes && copies == 0.0)
      f_.register_load_bytes = product(f_.load_sectors, kSectorBytes);
    f_.sectors_per_load = per_request("ld");
    f_.sectors_per_store = per_request("st");
    count_sectors_at_l2();
    f_.global_atomic_requests =
        either(sum_of_known(l1_count("requests", "global", "red"), l1_count("requests", "global", "atom")),
               sum_of_known(sm_total("sass_inst_executed_op_global_red.sum"),
                            sm_total("sass_inst_executed_op_global_atom.sum")));
    f_.global_atomics =
        sum_of_known(l1_count("sectors", "global", "red"), l1_count("sectors", "global", "atom"));
    f_.global_atomic_requests = either(f_.global_atomic_requests, f_.global_atomics);

    Maybe touched = either(get("memory_l2_theoretical_sectors_global"), get("memory_l2_sectors_global"));
    f_.needed_sectors =
        either(get("memory_l2_theoretical_sectors_global_ideal"), get("memory_l2_sectors_global_ideal"));
    if (!touched || !f_.needed_sectors) {
      const Maybe loaded = sum_of_known(sm_total("sass_data_bytes_mem_global_op_ld.sum"),
                                        sm_total("sass_data_bytes_mem_global_op_ldgsts.sum"));
      const Maybe loads = fewest_sectors(f_.load_sectors, f_.load_requests, loaded);
      const Maybe stores = fewest_sectors(f_.store_sectors, f_.store_requests, f_.stored_bytes);
      touched = sum_of_known(f_.load_sectors, f_.store_sectors);
      f_.needed_sectors = loads && stores ? Maybe(*loads + *stores) : std::nullopt;
    }
    const bool no_excess =
        touched == 0.0 || get("derived__memory_l2_theoretical_sectors_global_excessive") == 0.0;
    f_.sector_waste = no_excess ? 1.0 : either(ratio(touched, f_.needed_sectors), waste_from_averages());
  }

  // The memory chart alone counts sectors only as they reach L2. That is all of the stores', and no more than
  // the loads', so it can prove scatter but never its absence.
  void count_sectors_at_l2() {
    constexpr double kSectorsOfWidestAccess = 16;
    if (f_.load_sectors || f_.store_sectors || f_.sectors_per_load || f_.sectors_per_store) return;
    const Maybe loads = ratio(get("lts__t_sectors_srcunit_tex_op_read.sum"), f_.load_requests);
    const Maybe stores = ratio(get("lts__t_sectors_srcunit_tex_op_write.sum"), f_.store_requests);
    const Maybe local =
        sum_of_known(get("sass__inst_executed_local_loads"), get("sass__inst_executed_local_stores"));
    if (local > 0) return;
    if (loads > kSectorsOfWidestAccess && loads <= f_.lanes * 1.1) f_.sectors_per_load = loads;
    if (stores > kSectorsOfWidestAccess && stores <= f_.lanes * 1.1) f_.sectors_per_store = stores;
  }

  // Without the bytes that threads asked for, 16 sectors a request may be perfect float4 loads.
  // Only what lies outside 4 to 16 is certain.
  [[nodiscard]] Maybe waste_from_averages() const {
    constexpr double kSectorsOfFloats = 4;
    constexpr double kSectorsOfWidestAccess = 16;
    const Maybe sectors = either(ratio(sum_of_known(f_.load_sectors, f_.store_sectors),
                                       sum_of_known(f_.load_requests, f_.store_requests)),
                                 either(f_.sectors_per_load, f_.sectors_per_store));
    if (sectors && *sectors <= kSectorsOfFloats * 1.1) return 1;
    const auto used = [&](std::string_view op) {
      const auto stem = fmt::format("smsp__sass_average_data_bytes_per_sector_mem_global_op_{}", op);
      const Maybe share = either(percent(stem + ".pct"), ratio(get(stem + ".ratio"), kSectorBytes));
      return share > 0 ? share : std::nullopt;
    };
    if (used("ld") || used("st")) {
      const double loaded = either(f_.load_sectors, f_.sectors_per_load).value_or(used("ld") ? 1 : 0);
      const double stored = either(f_.store_sectors, f_.sectors_per_store).value_or(used("ld") ? 0 : 1);
      return ratio(loaded + stored, loaded * used("ld").value_or(1) + stored * used("st").value_or(1));
    }
    return sectors > kSectorsOfWidestAccess * 1.02 ? ratio(sectors, kSectorsOfFloats) : std::nullopt;
  }

  void read_shared_and_local() {
    const auto shared = [&](std::string_view stem) {
      const auto of = [&](std::string_view op) {
        return get(fmt::format("l1tex__data_{}_mem_shared{}.sum", stem, op));
      };
      return either(of(""), sum_of_known(of("_op_ld"), of("_op_st")));
    };
    const Maybe passes = shared("pipe_lsu_wavefronts");
    const Maybe conflicts = shared("bank_conflicts_pipe_lsu");
    const Maybe atomic_passes = get("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum");
    f_.shared_atomics = either(sm_total("inst_executed_op_shared_atom.sum"),
                               sm_total("sass_inst_executed_op_shared_atom.sum"));

    // The hardware counter also counts collisions with cache fills, so the source-level one is preferred.
    f_.conflict_ways = ratio(get("memory_l1_wavefronts_shared"), get("memory_l1_wavefronts_shared_ideal"));
    if (get("derived__memory_l1_wavefronts_shared_excessive") == 0.0 || conflicts == 0.0)
      f_.conflict_ways = 1;
    if (!f_.conflict_ways && passes && conflicts) {
      // The passes of contended atomics count as conflicts too, but padding would not cure them.
      const double contended = std::max(0.0, atomic_passes.value_or(0) - f_.shared_atomics.value_or(0));
      const double avoidable = std::max(0.0, *conflicts - contended);
      f_.conflict_ways = ratio(passes, std::max(*passes - avoidable, *passes / f_.lanes));
    }

    // The data path does one pass, or "wavefront", a cycle.
    const Maybe all_passes = product(busy({"l1tex__data_pipe_lsu_wavefronts", "l1tex__throughput"}),
                                     product(f_.elapsed_cycles, f_.sm_count));
    const auto share_of_passes = [&](Maybe part) -> Maybe {
      const Maybe share = ratio(part, all_passes);
      return share ? Maybe(std::min(1.0, *share)) : std::nullopt;
    };
    f_.shared_share = share_of_passes(either(get("memory_l1_wavefronts_shared"), passes));
    if (!f_.shared_share && sum_of_known(get("launch__shared_mem_per_block_static"),
                                         get("launch__shared_mem_per_block_dynamic")) == 0.0) {
      f_.shared_share = 0;
    }
    f_.shared_atomic_share = share_of_passes(atomic_passes);

    f_.local_sectors = sum_of_known(l1_count("sectors", "local", "ld"), l1_count("sectors", "local", "st"));
    f_.local_share = ratio(f_.local_sectors,
                           sum_of_known(f_.local_sectors, sum_of_known(f_.load_sectors, f_.store_sectors)));
  }

  void read_memory_load() {
    Load& load = f_.load;
    load[Unit::l2] =
        std::max({busy({"lts__throughput"}), busy({"lts__t_sectors"}), busy({"lts__t_tag_requests"})});
    load[Unit::crossbar] = busy({"l1tex__m_l1tex2xbar_req_cycles_active"});
    load[Unit::load_store] =
        busy({"sm__inst_executed_pipe_lsu", "l1tex__lsuin_requests", "sm__memory_throughput"});
    load[Unit::l1] =
        std::max(busy({"l1tex__data_pipe_lsu_wavefronts"}), busy({"l1tex__lsu_writeback_active"}));
    if (!load[Unit::l1]) {
      // L1's roll-up includes the load/store pipe. Where "Mem Busy" is known, it bounds the data path.
      const Maybe bound = busy({"gpu__compute_memory_access_throughput", "gpu__compute_memory_throughput"});
      load[Unit::l1] = busy({"l1tex__throughput"});
      if (load[Unit::l1] && bound) load[Unit::l1] = std::min(load[Unit::l1], bound);
    }
    f_.l1_busy_cycles = either(f_.l1_busy_cycles, product(load[Unit::l1], f_.elapsed_cycles));
  }

  void read_atomic_load() {
    constexpr double kIdle = 0.3;
    Load& load = f_.load;
    const Maybe mean = busy({"lts__d_atomic_input_cycles_active"});
    // Many reports give only the mean of the slices, which hides one address in a few dozen idle slices. If
    // one slice could have done it all, and nothing else explains the time, one slice did.
    const Maybe if_on_one = product(mean, get("device__attribute_l2s_count"));
    const bool is_on_one = if_on_one && *if_on_one <= 1.05 && load.pressure() < kIdle;
    load[Unit::atomic] =
        either(percent("lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed"),
               is_on_one ? Maybe(std::min(1.0, *if_on_one)) : mean);
    // Counted at the instruction, a warp's 32 updates of one address are one sector. The busiest
    // slice of L2 sees them all, and takes a cycle for each.
    const Maybe on_busiest_slice =
        std::min(product(load[Unit::atomic], f_.elapsed_cycles), get("lts__t_sectors.max"));
    if (f_.global_atomics > 0) f_.global_atomics = std::max(f_.global_atomics, on_busiest_slice);
    if (!f_.global_atomics && load.busiest() == Unit::atomic)
      f_.global_atomics = product(load[Unit::atomic], f_.elapsed_cycles);
  }

  void read_compute_load() {
    Load& load = f_.load;
    // A scheduler's own percentage leaves out the time when it had no warp, so the count comes first.
    const Maybe slots = product(product(f_.elapsed_cycles, f_.sm_count), kSchedulers);
    load[Unit::issue] = either(either(busy({"sm__issue_active", "sm__inst_issued", "sm__inst_executed"}),
                                      ratio(sm_total("inst_executed.sum"), slots)),
                               busy({"smsp__issue_active"}));
    load[Unit::fp32] = busy({"sm__pipe_fma_cycles_active", "sm__inst_executed_pipe_fma"});
    load[Unit::integer] = busy({"sm__pipe_alu_cycles_active", "sm__inst_executed_pipe_alu"});
    load[Unit::fp64] = busy({"sm__pipe_fp64_cycles_active", "sm__inst_executed_pipe_fp64"});
    load[Unit::special] = busy({"sm__inst_executed_pipe_xu"});
    load[Unit::tensor] = busy({"sm__pipe_tensor_cycles_active", "sm__pipe_tensor_op_hmma_cycles_active"});

    // "Compute (SM) Throughput" is the busiest of many pipes, memory instructions among them. If it
    // equals "Memory Throughput", both are the load/store pipe, and it is no sign of arithmetic.
    const Maybe rollup = busy({"sm__throughput"});
    if (!rollup) return;
    const Maybe memory = busy({"gpu__compute_memory_throughput"});
    if (!load[Unit::load_store] && memory && std::abs(*memory - *rollup) < 0.0005)
      load[Unit::load_store] = rollup;
    double named = 0;
    for (const Unit unit : {Unit::issue, Unit::fp32, Unit::integer, Unit::fp64, Unit::special, Unit::tensor,
                            Unit::load_store}) {
      named = std::max(named, load.of(unit));
    }
    if (*rollup > named * 1.1) load[Unit::some_pipe] = rollup;
  }

  void read_instructions() {
    f_.instructions = either(sm_total("inst_executed.sum"), get("inst_executed"));
    const auto lanes = [&](std::string_view which) {
      return either(get(fmt::format("smsp__thread_inst_executed{}_per_inst_executed.ratio", which)),
                    ratio(sm_total(fmt::format("sass_thread_inst_executed{}.sum", which)),
                          sm_total("sass_inst_executed.sum")));
    };
    f_.active_lanes = either(lanes(""), ratio(get("thread_inst_executed"), get("inst_executed")));
    // Short branches become predicates. Ordinary code loses a few lanes that way too.
    constexpr double kOrdinaryPredication = 4;
    if (const Maybe on = lanes("_pred_on"); on && f_.active_lanes) {
      f_.active_lanes = std::min(*f_.active_lanes, *on + kOrdinaryPredication);
    }

    const auto operations = [&](std::string_view op) {
      const auto name = fmt::format("sass_thread_inst_executed_op_{}_pred_on.sum", op);
      return either(sm_total(name), product(sm_total(name + ".per_cycle_elapsed"), f_.elapsed_cycles));
    };
    const Maybe fused = operations("ffma");
    const double plain = operations("fadd").value_or(0) + operations("fmul").value_or(0);
    if (fused) {
      f_.float_instructions = (*fused + plain) / f_.lanes;
      f_.flops = 2 * *fused + plain;
    }
    f_.peak_flops_per_second = product(
        product(sm_total("sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained"), 2), f_.clock_hz);
  }

  // The counts by type overlap each other, so the largest stands for the kernel.
  void read_tensor_work() {
    constexpr std::string_view kPrefix = "sm__ops_path_tensor_";
    for (auto it = metrics_.lower_bound(kPrefix); it != metrics_.end() && it->first.starts_with(kPrefix);
         ++it) {
      const std::string stem = it->first.substr(0, it->first.find('.')) + ".sum";
      const Maybe count = either(get(stem), product(get(stem + ".per_cycle_elapsed"), f_.elapsed_cycles));
      if (!(count > f_.tensor_flops.value_or(0))) continue;
      f_.tensor_flops = count;
      const Maybe in_a_cycle =
          either(get(stem + ".peak_sustained"),
                 ratio(count, product(percent(stem + ".pct_of_peak_sustained_elapsed"), f_.elapsed_cycles)));
      f_.peak_tensor_flops_per_second = product(in_a_cycle, f_.clock_hz);
    }
    if (!f_.uses_tensor_cores()) return;
    if (f_.tensor_flops) {
      const Maybe rate = ratio(product(f_.tensor_flops, 1e9), f_.duration_ns);
      f_.peak_tensor_flops_per_second =
          either(f_.peak_tensor_flops_per_second, ratio(rate, f_.load[Unit::tensor]));
      return;
    }
    const Maybe in_a_cycle = product(tensor_flops_in_a_cycle(f_.target), f_.sm_count);
    f_.tensor_flops = product(product(in_a_cycle, f_.elapsed_cycles), f_.load[Unit::tensor]);
    f_.peak_tensor_flops_per_second = product(in_a_cycle, f_.clock_hz);
    f_.tensor_flops_are_modelled = true;
  }

  // Returns the sum of what it found.
  double collect_stalls(std::string_view prefix, std::string_view suffix) {
    double total = 0;
    for (auto it = metrics_.lower_bound(prefix); it != metrics_.end() && it->first.starts_with(prefix);
         ++it) {
      std::string_view reason = std::string_view(it->first).substr(prefix.size());
      if (!reason.ends_with(suffix) || reason.ends_with("_not_issued") || it->second.value < 0) continue;
      reason.remove_suffix(suffix.size());
      // Such as long_scoreboard_pipe_l1tex: a part of another reason.
      if (reason.find("_pipe_") != std::string_view::npos && reason != "math_pipe_throttle") continue;
      total += f_.stalls[std::string(reason)] = it->second.value;
    }
    return total;
  }

  void read_stalls() {
    double whole = collect_stalls("smsp__average_warps_issue_stalled_", "_per_issue_active.ratio");
    if (!f_.stalls.empty()) {
      // Without the cycles between instructions, a few reasons alone cannot be turned into shares.
      constexpr std::size_t kNearlyAllReasons = 12;
      const Maybe cycles = get("smsp__average_warp_latency_per_inst_issued.ratio");
      whole = cycles || f_.stalls.size() >= kNearlyAllReasons ? std::max(whole, cycles.value_or(0)) : 0;
    } else if (collect_stalls("smsp__warp_issue_stalled_", "_per_warp_active.pct") > 0) {
      whole = 100;
    } else {
      whole = collect_stalls("smsp__pcsamp_warps_issue_stalled_", "");
    }
    if (whole <= 0) f_.stalls.clear();
    for (auto& [reason, share] : f_.stalls) share /= whole;
  }

  const MetricSet& metrics_;
  Facts& f_;
};

}  // namespace

void add_nvidia_facts(const MetricSet& metrics, Facts& facts) { Translator(metrics, facts).run(); }

}  // namespace kw::verdict
