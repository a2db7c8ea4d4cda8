// The first screen: where the time goes, and a line for each kernel.
#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "commands/explain/explanation.h"
#include "model/layout.h"
#include "performance/verdict/assessment.h"
#include "performance/verdict/glossary.h"
#include "profiles/several.h"

namespace kw::explain {
namespace {

using block::Cell;
using block::Fit;
using verdict::Cause;
using verdict::Maybe;

constexpr std::size_t kRowsInATerminal = 10;
constexpr std::size_t kShortName = 20;
constexpr std::size_t kKernelsInABrowser = 25;

Cell time_cell(Maybe nanoseconds) {
  return nanoseconds ? Cell(format_duration(*nanoseconds), *nanoseconds) : Cell("-");
}

Tone tone_of(Cause cause) {
  if (cause == Cause::insufficient_data) return Tone::muted;
  return cause == Cause::at_memory_roof || cause == Cause::at_compute_roof ? Tone::good : Tone::warning;
}

std::string busiest_text(const verdict::Facts& facts) {
  const auto unit = facts.load.busiest();
  return unit ? fmt::format("{} {:.0f}%", traits(*unit).key, facts.load.of(*unit) * 100) : "-";
}

std::string totals_line(const Explanation& explanation) {
  std::set<std::string> devices;
  for (const RunDevice& device : explanation.run.devices) devices.insert(verdict::device_text(device));
  std::string text =
      fmt::format("{}: {}", join(devices, ", "), count_of(explanation.launches, "launch", "launches"));
  if (explanation.kernel_ns) text += fmt::format(", {} in kernels", format_duration(*explanation.kernel_ns));

  double busy = 0;
  double span = 0;
  for (const timeline::DeviceTime& device : explanation.timeline.devices) {
    busy += static_cast<double>(device.busy_ns);
    span += static_cast<double>(device.span_ns());
  }
  if (span > 0) {
    const auto count = static_cast<double>(explanation.timeline.devices.size());
    text += fmt::format("; busy for {} of {}", format_percent(busy / span), format_duration(span / count));
  }
  return text;
}

void lay_out_kernel_table(const Explanation& explanation, Layout& page) {
  const bool is_terminal = page.medium() == Medium::terminal;
  const bool is_export = page.medium() == Medium::spreadsheet;
  const std::size_t most = is_terminal && !explanation.options.details
                               ? std::max(kRowsInATerminal, explanation.options.top)
                               : SIZE_MAX;
  block::Table table{.columns = {{"kernel", Fit::name},
                                 {"launch", Fit::name},
                                 {"runs", Fit::number},
                                 {"mean", Fit::number, "ns"},
                                 {"share", Fit::number, "%"},
                                 {"cause"}}};
  // An Ascend core's pipes say more than its launch, which is nearly always one block for each core.
  const bool by_pipe = is_terminal && explanation.kernels.front().facts.vendor == Vendor::ascend;
  if (by_pipe) table.columns[1] = {"busiest"};
  if (is_export) {
    table.columns.insert(table.columns.end(),
                         {{"speed-up low"}, {"speed-up high"}, {"total", Fit::number, "ns"}});
  } else {
    table.columns.push_back({"gain", Fit::number});
  }

  for (const Assessment& each : explanation.kernels) {
    if (table.rows.size() == most) break;
    const Maybe share = explanation.share_of_time(each);
    const verdict::Diagnosis& principal = each.verdict.principal;
    auto& row = table.rows.emplace_back();
    row = {is_export ? each.kernel.name : each.short_name(),
           by_pipe ? busiest_text(each.facts) : verdict::launch_text(each.kernel.shape),
           {format_count(each.kernel.launches), each.kernel.launches},
           time_cell(each.kernel.mean_ns()),
           share ? Cell(format_percent(*share), *share * 100) : Cell("-"),
           {std::string(to_string(principal.cause)), tone_of(principal.cause)}};
    if (!is_export) {
      row.emplace_back(speedup_text(principal));
      continue;
    }
    row.push_back(principal.speedup ? Cell("", principal.speedup->low) : Cell(""));
    row.push_back(principal.speedup ? Cell("", principal.speedup->high) : Cell(""));
    row.push_back(time_cell(each.kernel.mean_ns() ? Maybe(each.kernel.total_ns) : std::nullopt));
  }
  // Long names need the room more than launch shapes do.
  const auto shown = std::span(explanation.kernels).first(table.rows.size());
  const auto is_long = [](const Assessment& each) { return each.short_name().size() > kShortName; };
  const bool shows_labels = is_terminal && !by_pipe && std::ranges::any_of(shown, is_long);
  if (shows_labels) {
    table.erase_column(1);
    for (std::size_t i = 0; i < shown.size(); ++i) table.rows[i].front().text = shown[i].label();
  }
  if (holds_separate_runs(explanation.run) && !shows_labels) {
    table.columns.push_back({"run", Fit::name});
    for (std::size_t i = 0; i < shown.size(); ++i) table.rows[i].emplace_back(shown[i].kernel.device.source);
  }
  const std::size_t hidden = explanation.kernels.size() - table.rows.size();
  page.add(std::move(table));
  if (hidden > 0)
    page.paragraph(fmt::format("and {} more; `--details` lists all", format_count(hidden)), Tone::muted);
}

void lay_out_raw_metrics(const Explanation& explanation, Layout& page) {
  block::Table table{.title = "Raw metrics",
                     .columns = {{"kernel", Fit::name}, {"metric"}, {"value", Fit::number}, {"unit"}}};
  for (const Assessment& each : explanation.kernels) {
    for (const auto& [name, metric] : each.kernel.metrics) {
      if (!explanation.metric_pattern->found_in(name)) continue;
      table.rows.push_back({each.label(),
                            name,
                            {fmt::format("{:.12g}", metric.value), metric.value},
                            std::string(verdict::unit_of(name, metric))});
    }
  }
  if (table.rows.empty())
    return page.paragraph(fmt::format("No metric's name matches `{}`.", *explanation.options.metrics),
                          Tone::warning);
  page.add(std::move(table));
}

// One long table, which a spreadsheet can filter and pivot.
void lay_out_all_readings(const Explanation& explanation, Layout& page) {
  block::Table table{.columns = {{"kernel"}, {"launch"}, {"reading"}, {"value"}, {"yardstick"}}};
  for (const Assessment& each : explanation.kernels) {
    for (const verdict::Reading& reading : each.readings()) {
      table.rows.push_back({each.kernel.name,
                            verdict::launch_text(each.kernel.shape),
                            reading.key,
                            {"", reading.value},
                            reading.yardstick});
    }
  }
  page.add(std::move(table));
}

// A kernel that has neither counters nor a cause would only repeat its line of the table.
bool has_more_to_say(const Explanation& explanation, const Assessment& kernel) {
  return kernel.verdict.principal.cause != Cause::insufficient_data || !kernel.kernel.metrics.empty() ||
         explanation.options.details || explanation.kernels.size() == 1 ||
         explanation.phases_of(kernel) != nullptr;
}

}  // namespace

std::string speedup_text(const verdict::Diagnosis& diagnosis) {
  if (!diagnosis.speedup) return "-";
  const auto [low, high] = *diagnosis.speedup;
  const auto figure = [](double factor, int more_digits = 0) {
    return fmt::format("{:.{}f}", factor,
                       std::min(2, more_digits + (factor < 1.095  ? 2
                                                  : factor < 9.95 ? 1
                                                                  : 0)));
  };
  const int more_digits = figure(low) == figure(high) ? 1 : 0;
  return fmt::format("{}-{}x", low == 1 ? "1" : figure(low, more_digits), figure(high, more_digits));
}

void Explanation::lay_out(Layout& page) const {
  page.paragraph(totals_line(*this), Tone::strong);
  lay_out_headline(*this, page);
  if (page.medium() == Medium::browser && !timeline.devices.empty()) lay_out_lanes(*this, page);
  if (!kernels.empty()) lay_out_kernel_table(*this, page);

  const auto lay_out_verdicts = [&](std::size_t from, std::size_t to) {
    for (std::size_t i = from; i < std::min(to, kernels.size()); ++i) {
      if (has_more_to_say(*this, kernels[i])) lay_out_kernel(*this, kernels[i], page);
    }
  };
  if (page.medium() == Medium::spreadsheet) {
    if (options.details) lay_out_all_readings(*this, page);
  } else {
    lay_out_verdicts(0, options.top);
    lay_out_roofline(*this, page);
  }
  lay_out_timeline(*this, page);
  if (page.medium() == Medium::browser) lay_out_verdicts(options.top, kKernelsInABrowser);
  if (metric_pattern) lay_out_raw_metrics(*this, page);

  if (const auto wanted = kernels_to_measure(); !wanted.empty()) {
    page.add(block::Code{.text = collect_command(wanted),
                         .language = "sh",
                         .title = "To collect the counters that are missing"});
  }
}

std::string Explanation::summary() const {
  if (const auto sentence = headline_sentence(*this)) return *sentence;
  if (kernels.empty()) return "The profile has no kernels of its own, only copies or graphs.";
  // The first thing to fix is where the most time is to be had, which need not be the longest kernel.
  const Assessment& first = *std::ranges::max_element(kernels, {}, [](const Assessment& each) {
    return each.verdict.principal.saved_ns.value_or(0) * static_cast<double>(each.kernel.launches);
  });
  constexpr double kWorthFixing = 0.02;
  const double saved =
      first.verdict.principal.saved_ns.value_or(0) * static_cast<double>(first.kernel.launches);
  const Assessment& chosen = saved >= kWorthFixing * kernel_ns.value_or(0) ? first : kernels.front();

  const verdict::Diagnosis& principal = chosen.verdict.principal;
  std::string name = elide(chosen.label(), kLongestName);
  if (const Maybe share = share_of_time(chosen); share && kernels.size() > 1)
    name += fmt::format(" ({} of kernel time)", format_percent(*share));
  if (verdict::is_communication(chosen.kernel.name))
    return name +
           " is a collective, which waits for the network and for other ranks. Give every rank's timeline.";
  if (principal.cause == Cause::insufficient_data)
    return fmt::format("{}: insufficient-data. Collect counters next.", name);
  if (tone_of(principal.cause) == Tone::good)
    return fmt::format("{} is {}: only less work will make it much faster.", name,
                       to_string(principal.cause));
  return fmt::format("Fix first: {} in {}; expect {}.", to_string(principal.cause), name,
                     speedup_text(principal));
}

}  // namespace kw::explain
