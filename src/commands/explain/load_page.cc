// The samples of the GPU's load: each long kernel in tenths, and the traffic on each link.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/explain/explanation.h"
#include "model/layout.h"

namespace kw::explain {
namespace {

using block::Cell;
using block::Fit;

struct GaugeWords {
  Gauge gauge;
  std::string_view key;
  std::string_view title;
};

constexpr std::array<GaugeWords, kGauges> kWords = {{
    {Gauge::sms, "active_sms_pct", "SMs"},
    {Gauge::warps, "warps_pct", "warps"},
    {Gauge::issue, "issue_pct", "issue"},
    {Gauge::tensor, "tensor_pct", "tensor"},
    {Gauge::dram, "dram_pct", "DRAM"},
    {Gauge::pcie_in, "pcie_in", "PCIe in"},
    {Gauge::pcie_out, "pcie_out", "PCIe out"},
    {Gauge::nvlink_in, "nvlink_in", "NVLink in"},
    {Gauge::nvlink_out, "nvlink_out", "NVLink out"},
}};

const GaugeWords& words_for(Gauge gauge) { return *std::ranges::find(kWords, gauge, &GaugeWords::gauge); }

Cell rate_cell(double bytes_per_second) { return {format_si(bytes_per_second, "B/s"), bytes_per_second}; }

// A link is shown only where it carries something.
bool is_worth_a_column(const load::KernelPhases& phases, Gauge gauge) {
  constexpr double kLeastBytesPerSecond = 1e9;
  for (std::size_t phase = 0; phase < load::kPhases; ++phase) {
    if (phases.at(phase, gauge) >= (counts_bytes(gauge) ? kLeastBytesPerSecond : 0)) return true;
  }
  return false;
}

}  // namespace

void lay_out_phases(const Explanation& explanation, const Assessment& kernel, Layout& page) {
  if (explanation.load.empty()) return;
  const load::KernelPhases* phases = explanation.phases_of(kernel);
  if (phases == nullptr) {
    const auto interval = static_cast<double>(explanation.load.interval_ns());
    return page.paragraph(fmt::format("Its load over time is not shown: no launch spans {} samples of {}.",
                                      load::kFewestSamples, format_duration(interval)),
                          Tone::muted);
  }
  block::Table table{.title = fmt::format("The GPU's load during it, of each unit's peak (mean of {})",
                                          count_of(phases->launches, "launch", "launches")),
                     .columns = {{"of its time"}}};
  for (std::size_t phase = 0; phase < load::kPhases; ++phase)
    table.rows.push_back({fmt::format("{}-{}%", 10 * phase, 10 * phase + 10)});
  for (const auto& [gauge, key, title] : kWords) {
    if (!is_worth_a_column(*phases, gauge)) continue;
    table.columns.push_back({std::string(title), Fit::number, counts_bytes(gauge) ? "B/s" : "%"});
    for (std::size_t phase = 0; phase < load::kPhases; ++phase) {
      const std::optional<double> mean = phases->at(phase, gauge);
      table.rows[phase].push_back(!mean ? Cell("-")
                                  : counts_bytes(gauge)
                                      ? rate_cell(*mean)
                                      : Cell(fmt::format("{:.0f}%", *mean * 100), *mean * 100));
    }
  }
  page.add(std::move(table));
  if (const double tail = phases->tail(); tail > 0.1) {
    page.paragraph(
        fmt::format("For the last {:.0f}% of its time, under half of its SMs are still at work. Split its "
                    "longest blocks, or start them first.",
                    tail * 100),
        Tone::warning);
  }
}

void lay_out_links(const Explanation& explanation, Layout& page) {
  if (explanation.load.empty()) return;
  const std::vector<load::LinkTraffic> links = explanation.load.links();
  block::Table table{.columns = {{"link"},
                                 {"traffic", Fit::number, "bytes"},
                                 {"mean rate", Fit::number, "B/s"},
                                 {"peak rate", Fit::number, "B/s"}}};
  for (const load::LinkTraffic& each : links) {
    const std::string device =
        explanation.run.devices.size() > 1 ? fmt::format("device {} ", each.device) : "";
    table.rows.push_back(
        {device + std::string(words_for(each.link).title),
         Cell(format_bytes(static_cast<std::uint64_t>(std::min(each.bytes, 1e18))), each.bytes),
         rate_cell(each.mean_bytes_per_second), rate_cell(each.peak_bytes_per_second)});
  }
  if (!table.rows.empty()) page.add(std::move(table));
  for (const auto& [link, name] :
       {std::pair(Gauge::pcie_in, "PCIe"), std::pair(Gauge::nvlink_in, "NVLink")}) {
    if (std::ranges::count(links, link, &load::LinkTraffic::link) == 0)
      page.paragraph(fmt::format("This GPU offers no counters of {}.", name), Tone::muted);
  }
}

void write_phases(JsonWriter& json, const load::KernelPhases& phases) {
  json.key("load").object([&] {
    json.field("launches", phases.launches);
    json.field("tail_pct", phases.tail() * 100);
    for (const GaugeWords& words : kWords) {
      const bool is_link = counts_bytes(words.gauge);
      json.key(fmt::format("{}{}", words.key, is_link ? "_bytes_per_second" : "")).array([&] {
        for (std::size_t phase = 0; phase < load::kPhases; ++phase)
          json.value(verdict::product(phases.at(phase, words.gauge), is_link ? 1 : 100));
      });
    }
  });
}

void write_links(JsonWriter& json, const load::LoadTrace& load) {
  json.objects("links", load.links(), [&](const load::LinkTraffic& each) {
    json.field("device", each.device);
    json.field("link", words_for(each.link).key);
    json.field("bytes", each.bytes);
    json.field("mean_bytes_per_second", each.mean_bytes_per_second);
    json.field("peak_bytes_per_second", each.peak_bytes_per_second);
  });
}

}  // namespace kw::explain
