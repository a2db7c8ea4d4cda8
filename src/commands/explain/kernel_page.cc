// One kernel's verdict: the cause, the numbers that prove it, what to change and what to expect.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "commands/explain/explanation.h"
#include "model/layout.h"
#include "performance/occupancy.h"
#include "performance/verdict/assessment.h"
#include "performance/verdict/glossary.h"
#include "performance/verdict/owner_advice.h"
#include "performance/verdict/readings.h"

namespace kw::explain {
namespace {

using block::Fit;
using verdict::Cause;
using verdict::Facts;
using verdict::Maybe;
using verdict::Reading;

block::Facts facts_block(const std::vector<Reading>& readings, const Assessment* baseline) {
  const std::vector<Reading> before = baseline != nullptr ? baseline->readings() : std::vector<Reading>();
  block::Facts block;
  for (const Reading& reading : readings) {
    const Reading* earlier = verdict::find_reading(before, reading.key);
    const std::string prefix = earlier != nullptr ? fmt::format("baseline {}; ", earlier->text()) : "";
    block.facts.push_back({reading.label, reading.text(), prefix + reading.yardstick});
  }
  return block;
}

std::string time_sentence(const Assessment& each, const Assessment* baseline) {
  const Maybe mean = each.kernel.mean_ns();
  if (!mean) return "The profile does not give its duration.";
  std::string text = "Takes " + format_duration(*mean);
  if (baseline != nullptr && baseline->kernel.mean_ns())
    text += fmt::format(" (baseline {})", format_duration(*baseline->kernel.mean_ns()));
  if (each.verdict.least_ns && each.verdict.least_by) {
    text +=
        fmt::format("; its work needs at least {} ({} at its peak rate)",
                    format_duration(*each.verdict.least_ns), verdict::traits(*each.verdict.least_by).name);
  }
  return text + ".";
}

std::string expectation(const verdict::Verdict& verdict) {
  if (!verdict.principal.speedup)
    return "Expect no gain: it runs beside another kernel, which would take as long.";
  std::string text = fmt::format("Expect: {} (modelled", speedup_text(verdict.principal));
  if (verdict.basis == verdict::Basis::launch_shape) text += " from the launch shape alone";
  text += ").";
  if (verdict.cured_with_it) {
    text += fmt::format(" That also counts on curing `{}`, as a warp or a block for each row would.",
                        to_string(*verdict.cured_with_it));
  }
  if (verdict.explains_little)
    text += " Even then every unit would be mostly idle, so a larger cause may remain.";
  if (verdict.not_ruled_out.empty() || verdict.basis != verdict::Basis::counters) return text;
  std::vector<std::string_view> causes;
  for (const Cause cause : verdict.not_ruled_out) causes.push_back(to_string(cause));
  return fmt::format("{} The profile has no counters for: {}.", text, join(causes, ", "));
}

// Profiles do not say which block ran where, so unless it was measured, blocks are dealt out in turn.
void lay_out_grid(const Assessment& each, Layout& page) {
  constexpr double kMostSms = 1024;
  const Facts& f = each.facts;
  block::Heatmap map{.cell_name = "SM", .unit = "blocks"};
  if (!each.kernel.blocks_on_sm.empty()) {
    map.title = "Blocks on each SM (measured)";
    map.values.assign(each.kernel.blocks_on_sm.begin(), each.kernel.blocks_on_sm.end());
  } else if (f.blocks && f.sm_count && *f.sm_count <= kMostSms) {
    map.title = "Blocks on each SM (a model: dealt out in turn";
    if (f.fewest_blocks_on_sm && f.most_blocks_on_sm) {
      map.title += fmt::format("; measured {} to {}", format_number(*f.fewest_blocks_on_sm),
                               format_number(*f.most_blocks_on_sm));
    }
    map.title += ")";
    const double extra = std::fmod(*f.blocks, *f.sm_count);
    for (int sm = 0; sm < *f.sm_count; ++sm)
      map.values.push_back(std::floor(*f.blocks / *f.sm_count) + (sm < extra ? 1 : 0));
  }
  if (!map.values.empty()) page.add(std::move(map));
}

void lay_out_block_sizes(const Facts& f, Layout& page) {
  if (!f.demand || f.target == nullptr) return;
  block::Table table{.title = "Other block sizes (modelled, with the same registers and shared memory)",
                     .columns = {{"threads", Fit::number},
                                 {"blocks an SM", Fit::number},
                                 {"occupancy", Fit::number},
                                 {"limited by"}}};
  std::vector<std::uint32_t> sizes{32, 64, 128, 256, 512, 1024};
  if (std::ranges::find(sizes, f.demand->threads) == sizes.end())
    sizes.insert(std::ranges::upper_bound(sizes, f.demand->threads), f.demand->threads);
  for (const std::uint32_t threads : sizes) {
    BlockDemand demand = *f.demand;
    demand.threads = threads;
    const auto fit = occupancy(*f.target, demand);
    if (!fit) continue;
    const bool is_now = threads == f.demand->threads;
    table.rows.push_back(
        {{fmt::format("{}{}", is_now ? "now " : "", threads), threads, is_now ? Tone::strong : Tone::plain},
         {std::to_string(fit->blocks_per_sm), fit->blocks_per_sm},
         {format_percent(fit->fraction()), fit->fraction()},
         std::string(to_string(fit->limiter))});
  }
  page.add(std::move(table));
}

void lay_out_lesser_causes(const Assessment& each, Layout& page) {
  if (each.verdict.lesser.empty()) return;
  block::Table table{.title = "Lesser causes (each gain comes on top of those above it)",
                     .columns = {{"cause"}, {"gain", Fit::number}, {"change", Fit::prose}}};
  for (const verdict::Diagnosis& lesser : each.verdict.lesser) {
    table.rows.push_back({std::string(to_string(lesser.cause)), speedup_text(lesser),
                          verdict::advise_owner(lesser.cause, each.kernel, each.facts).change});
  }
  page.add(std::move(table));
}

void lay_out_charts(const Facts& f, Layout& page) {
  const auto add_chart = [&](std::string title, std::vector<block::Bar> bars) {
    std::erase_if(bars, [](const block::Bar& bar) { return bar.value < 0.01; });
    std::ranges::stable_sort(bars, std::greater(), &block::Bar::value);
    for (block::Bar& bar : bars) bar.value_text = format_percent(bar.value);
    if (!bars.empty()) page.add(block::Bars{std::move(title), std::move(bars), 1});
  };
  std::vector<block::Bar> units;
  for (const verdict::UnitTraits& unit : verdict::all_units())
    units.push_back({std::string(unit.name), f.load.of(unit.unit)});
  add_chart("How busy each unit is, of its peak rate", std::move(units));
  if (page.medium() != Medium::browser) return;  // a terminal has these among the numbers

  std::vector<block::Bar> stalls;
  for (const auto& [reason, share] : f.stalls) stalls.push_back({reason, share});
  add_chart("What warps wait for", std::move(stalls));
  add_chart("Occupancy", {{"theoretical", verdict::ratio(f.fitting_warps, f.max_warps).value_or(0)},
                          {"achieved", verdict::ratio(f.active_warps, f.max_warps).value_or(0)}});
}

void lay_out_stalled_lines(const std::vector<StallSamples>& stalls, Layout& page) {
  constexpr std::size_t kMostLines = 5;
  const bool has_lines =
      std::ranges::any_of(stalls, [](const StallSamples& stall) { return stall.line > 0; });
  double all = 0;
  for (const StallSamples& stall : stalls) all += static_cast<double>(stall.samples);
  block::Table table{.title = "Where warps wait",
                     .columns = {{"line", Fit::name}, {"samples", Fit::number, "%"}, {"why", Fit::prose}}};
  for (const StallSamples& stall : stalls) {
    if (table.rows.size() == kMostLines) break;
    if (stall.reason == "selected" || stall.samples == 0) continue;
    const double share = static_cast<double>(stall.samples) / all;
    table.rows.push_back({stall.file.empty()
                              ? (has_lines ? "(in a function that it calls)" : "(build with -lineinfo)")
                              : fmt::format("{}:{}", stall.file, stall.line),
                          {format_percent(share), share * 100},
                          fmt::format("{}: {}", stall.reason, verdict::stall_meaning(stall.reason))});
  }
  if (!table.rows.empty()) page.add(std::move(table));
}

}  // namespace

void lay_out_kernel(const Explanation& explanation, const Assessment& kernel, Layout& page) {
  const Cause cause = kernel.verdict.principal.cause;
  const verdict::Advice advice = verdict::advise_owner(cause, kernel.kernel, kernel.facts);
  const Assessment* baseline = explanation.baseline_of(kernel);
  const std::vector<Reading> readings = kernel.readings();
  const bool in_full = explanation.options.details || page.medium() == Medium::browser;

  page.heading(fmt::format("{}: {}", kernel.label(), to_string(cause)));
  page.paragraph(fmt::format("{} {}", advice.what, time_sentence(kernel, baseline)));
  const timeline::Site site = explanation.site_of(kernel);
  if (const std::string where = site_text(explanation.run, site); !where.empty())
    page.paragraph(fmt::format("Launched from {}{}.", where, shapes_text(explanation.run, site)));
  page.add(facts_block(verdict::evidence_for(cause, kernel.facts, readings), baseline));
  if (cause != Cause::insufficient_data)
    page.add(block::List{{"Change: " + advice.change, expectation(kernel.verdict)}});
  lay_out_stalled_lines(kernel.kernel.stalls, page);
  lay_out_phases(explanation, kernel, page);

  const bool is_about_the_grid = cause == Cause::small_grid || cause == Cause::tail_wave;
  if (in_full || is_about_the_grid || explanation.kernels.size() == 1) lay_out_grid(kernel, page);
  if (in_full || cause == Cause::low_occupancy || cause == Cause::small_blocks)
    lay_out_block_sizes(kernel.facts, page);
  // With only a few counters, nothing shows which of the causes is the larger.
  const bool is_unranked = kernel.verdict.basis == verdict::Basis::counters && !kernel.facts.has_load();
  if (in_full || is_unranked) lay_out_lesser_causes(kernel, page);
  if (!in_full) return;
  lay_out_charts(kernel.facts, page);
  page.heading("All numbers", 2);
  page.add(facts_block(readings, baseline));
}

// Each kernel goes under the roof of the units that do most of its arithmetic.
void lay_out_roofline(const Explanation& explanation, Layout& page) {
  const std::size_t most = page.medium() == Medium::browser ? 12 : explanation.options.top;
  for (const bool of_tensor_cores : {true, false}) {
    block::Roofline chart{.title = fmt::format("Roofline ({} arithmetic against DRAM traffic)",
                                               of_tensor_cores ? "tensor-core" : "FP32")};
    const RunDevice* device = nullptr;
    for (const Assessment& each :
         std::span(explanation.kernels).first(std::min(most, explanation.kernels.size()))) {
      const Facts& f = each.facts;
      if ((f.uses_tensor_cores() || f.tensor_flops > f.flops.value_or(0)) != of_tensor_cores) continue;
      const Maybe flops = of_tensor_cores ? f.tensor_flops : f.flops;
      const Maybe peak = of_tensor_cores ? f.peak_tensor_flops_per_second : f.peak_flops_per_second;
      const Maybe intensity = verdict::ratio(flops, f.dram_bytes);
      const Maybe rate = verdict::ratio(verdict::product(flops, 1e9), f.duration_ns);
      if (!(intensity > 0 && rate > 0 && peak > 0 && f.dram_peak_bytes_per_second > 0)) continue;
      if (device == nullptr) {
        device = &each.kernel.device;
        chart.peak_bytes_per_second = *f.dram_peak_bytes_per_second;
      }
      if (each.kernel.device.name != device->name) continue;
      chart.peak_flops_per_second = std::max(chart.peak_flops_per_second, *peak);
      chart.points.push_back({each.label(), *intensity, *rate});
    }
    if (!chart.points.empty()) page.add(std::move(chart));
  }
}

}  // namespace kw::explain
