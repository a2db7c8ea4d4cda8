// From the labels and scaled units that Nsight Compute prints back to raw names and base units.
#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "model/run.h"
#include "profiles/formats/numbers.h"
#include "profiles/nsight/ncu_launch.h"

namespace kw::profiles {
namespace {

struct Label {
  std::string_view label;
  std::string_view metric;  // "~E" and "~A" stand for the two long suffixes
};

// Labels from 2019 and 2020 follow their later spelling.
constexpr auto kLabels = std::to_array<Label>({
    {"Duration", "gpu__time_duration.sum"},
    {"Compute (SM) Throughput", "sm__throughput~E"},
    {"Compute (SM) [%]", "sm__throughput~E"},
    {"SM [%]", "sm__throughput~E"},
    {"SOL SM", "sm__throughput~E"},
    {"Memory Throughput", "gpu__compute_memory_throughput~E"},
    {"Memory [%]", "gpu__compute_memory_throughput~E"},
    {"SOL Memory", "gpu__compute_memory_throughput~E"},
    {"DRAM Throughput", "gpu__dram_throughput~E"},
    {"SOL DRAM", "gpu__dram_throughput~E"},
    {"SOL FB", "gpu__dram_throughput~E"},
    {"L1/TEX Cache Throughput", "l1tex__throughput~A"},
    {"SOL L1/TEX Cache", "l1tex__throughput~A"},
    {"SOL TEX", "l1tex__throughput~A"},
    {"L2 Cache Throughput", "lts__throughput~E"},
    {"SOL L2 Cache", "lts__throughput~E"},
    {"SOL L2", "lts__throughput~E"},
    {"Elapsed Cycles", "gpc__cycles_elapsed.max"},
    {"SM Frequency", "gpc__cycles_elapsed.avg.per_second"},
    {"DRAM Frequency", "dram__cycles_elapsed.avg.per_second"},
    {"Memory Frequency", "dram__cycles_elapsed.avg.per_second"},
    {"SM Active Cycles", "sm__cycles_active.avg"},
    {"Average SM Active Cycles", "sm__cycles_active.avg"},
    {"Total SM Elapsed Cycles", "sm__cycles_elapsed.sum"},

    {"Grid Size", "launch__grid_size"},
    {"Block Size", "launch__block_size"},
    {"Threads", "launch__thread_count"},
    {"# SMs", "launch__sm_count"},
    {"Registers Per Thread", "launch__registers_per_thread"},
    {"Waves Per SM", "launch__waves_per_multiprocessor"},
    {"Shared Memory Configuration Size", "launch__shared_mem_config_size"},
    {"Static Shared Memory Per Block", "launch__shared_mem_per_block_static"},
    {"Dynamic Shared Memory Per Block", "launch__shared_mem_per_block_dynamic"},
    {"Driver Shared Memory Per Block", "launch__shared_mem_per_block_driver"},

    {"Theoretical Occupancy", "sm__maximum_warps_per_active_cycle_pct"},
    {"Theoretical Active Warps per SM", "sm__maximum_warps_avg_per_active_cycle"},
    {"Achieved Occupancy", "sm__warps_active~A"},
    {"Achieved Active Warps Per SM", "sm__warps_active.avg.per_cycle_active"},
    {"Block Limit SM", "launch__occupancy_limit_blocks"},
    {"Block Limit Registers", "launch__occupancy_limit_registers"},
    {"Block Limit Shared Mem", "launch__occupancy_limit_shared_mem"},
    {"Block Limit Warps", "launch__occupancy_limit_warps"},
    {"Block Limit Barriers", "launch__occupancy_limit_barriers"},

    {"L1/TEX Hit Rate", "l1tex__t_sector_hit_rate.pct"},
    {"L1 Hit Rate", "l1tex__t_sector_hit_rate.pct"},
    {"L2 Hit Rate", "lts__t_sector_hit_rate.pct"},
    {"Mem Busy", "gpu__compute_memory_access_throughput~E"},
    {"Max Bandwidth", "gpu__compute_memory_request_throughput~E"},
    {"Mem Pipes Busy", "sm__memory_throughput~E"},

    {"Executed Ipc Active", "sm__inst_executed.avg.per_cycle_active"},
    {"Executed Ipc Elapsed", "sm__inst_executed.avg.per_cycle_elapsed"},
    {"Issued Ipc Active", "sm__inst_issued.avg.per_cycle_active"},
    {"Issue Slots Busy", "sm__inst_issued~A"},
    {"SM Busy", "sm__instruction_throughput~A"},
    {"One or More Eligible", "smsp__issue_active~A"},
    {"No Eligible", "smsp__issue_inst0~A"},
    {"Issued Warp Per Scheduler", "smsp__issue_active.avg.per_cycle_active"},
    {"Active Warps Per Scheduler", "smsp__warps_active.avg.per_cycle_active"},
    {"Eligible Warps Per Scheduler", "smsp__warps_eligible.avg.per_cycle_active"},
    {"Warp Cycles Per Issued Instruction", "smsp__average_warp_latency_per_inst_issued.ratio"},
    {"Avg. Active Threads Per Warp", "smsp__thread_inst_executed_per_inst_executed.ratio"},
    {"Avg. Not Predicated Off Threads Per Warp",
     "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"},
    {"Executed Instructions", "smsp__inst_executed.sum"},
    {"Issued Instructions", "smsp__inst_issued.sum"},
    {"Branch Instructions", "smsp__inst_executed_op_branch.sum"},
    {"Branch Efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct"},
});

struct Scale {
  std::string_view printed;
  std::string_view base;
  double factor;
};

// Bytes go in powers of 1000: 1,024 prints as 1.02 Kbyte.
constexpr auto kScales = std::to_array<Scale>({
    {"ns", "ns", 1},
    {"nsecond", "ns", 1},
    {"us", "ns", 1e3},
    {"usecond", "ns", 1e3},
    {"\u00B5s", "ns", 1e3},
    {"\u03BCs", "ns", 1e3},
    {"ms", "ns", 1e6},
    {"msecond", "ns", 1e6},
    {"s", "ns", 1e9},
    {"second", "ns", 1e9},
    {"hz", "Hz", 1},
    {"cycle/second", "Hz", 1},
    {"Khz", "Hz", 1e3},
    {"cycle/msecond", "Hz", 1e3},
    {"Mhz", "Hz", 1e6},
    {"cycle/usecond", "Hz", 1e6},
    {"Ghz", "Hz", 1e9},
    {"cycle/nsecond", "Hz", 1e9},
    {"byte", "byte", 1},
    {"Kbyte", "byte", 1e3},
    {"Mbyte", "byte", 1e6},
    {"Gbyte", "byte", 1e9},
    {"Tbyte", "byte", 1e12},
    {"Kibyte", "byte", 1024},
    {"Mibyte", "byte", 1024.0 * 1024},
    {"Gibyte", "byte", 1024.0 * 1024 * 1024},
});

constexpr auto kCountUnits =
    std::to_array<std::string_view>({"cycle", "inst", "warp", "block", "thread", "sector", "sectors",
                                     "request", "SM", "register", "branches", "cluster", "sample", "pass"});

const Scale* find_scale(std::string_view unit) {
  const auto* scale = std::ranges::find(kScales, unit, &Scale::printed);
  return scale == kScales.end() ? nullptr : scale;
}

// The base unit and the factor that leads to it, for units such as "Gbyte/s" and "sector/ns".
std::pair<std::string, double> to_base_unit(std::string_view unit) {
  if (const Scale* whole = find_scale(unit)) return {std::string(whole->base), whole->factor};
  const std::size_t slash = unit.find('/');
  if (slash == std::string_view::npos) return {std::string(unit), 1};

  auto [base, factor] = to_base_unit(unit.substr(0, slash));
  const std::string_view per = unit.substr(slash + 1);
  if (const Scale* time = find_scale(per); time != nullptr && time->base == "ns") {
    return {base + "/s", factor * 1e9 / time->factor};
  }
  return {base + "/" + std::string(per), factor};
}

}  // namespace

std::string metric_behind_label(std::string_view label, std::string_view unit) {
  // One label, two meanings: a percentage under Speed Of Light, a rate under Memory Workload.
  if (label == "Memory Throughput" && unit.find('/') != std::string_view::npos) {
    return "dram__bytes.sum.per_second";
  }
  const auto* known = std::ranges::find(kLabels, label, &Label::label);
  if (known == kLabels.end()) return {};
  const std::size_t tilde = known->metric.find('~');
  std::string name(known->metric.substr(0, tilde));
  if (tilde != std::string_view::npos) {
    name += known->metric.ends_with('E') ? ".avg.pct_of_peak_sustained_elapsed"
                                         : ".avg.pct_of_peak_sustained_active";
  }
  return name;
}

bool is_ncu_unit(std::string_view word) {
  const std::string_view head = word.substr(0, word.find('/'));
  return head == "%" || find_scale(head) != nullptr ||
         std::ranges::find(kCountUnits, head) != kCountUnits.end();
}

void add_printed_metric(NcuLaunch& launch, std::string_view label, std::string_view unit,
                        std::string_view value, const NumberStyle& style) {
  if (label == "device__attribute_display_name") launch.device_name = value;
  std::string name = metric_behind_label(label, unit);
  if (name.empty()) name = label;

  auto [base_unit, factor] = to_base_unit(unit);
  if (name == "gpu__time_duration.sum" && base_unit != "ns") return;  // a time of unknown scale

  // The tool prints fractions with two decimals, so three digits after a separator are a group.
  // A scaled value or a percentage never has a group, so someone has retyped that one.
  const bool may_have_groups = factor == 1 && unit != "%";
  const auto number = style.parse(value, may_have_groups ? Fallback::whole_number : Fallback::refuse);
  if (!number) return;
  launch.metrics.try_emplace(std::move(name), Metric{*number * factor, std::move(base_unit)});
}

}  // namespace kw::profiles
