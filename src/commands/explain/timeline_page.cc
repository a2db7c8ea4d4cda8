// The timeline's part of the page: busy and idle time, copies, ranges and ranks.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "commands/explain/explanation.h"
#include "model/layout.h"
#include "performance/timeline/timeline.h"

namespace kw::explain {
namespace {

using block::Cell;
using block::Fit;

constexpr std::array<std::string_view, timeline::kGapCauseCount> kIdleLabels{
    "idle: launches come too slowly", "idle: after a sync",      "idle: staging pageable memory",
    "idle: allocating or freeing",    "idle: loading code",      "idle: other host work",
    "idle: between queued work",      "idle: cause not recorded"};

Cell time_cell(std::int64_t nanoseconds) {
  return {format_duration(static_cast<double>(nanoseconds)), nanoseconds};
}
Cell count_cell(std::uint64_t count) { return {format_count(count), count}; }

void lay_out_device_time(const timeline::Timeline& timeline, Layout& page) {
  std::vector<std::pair<std::int64_t, std::string_view>> parts{{0, "busy"}};
  for (const std::string_view label : kIdleLabels) parts.emplace_back(0, label);
  double span = 0;
  for (const timeline::DeviceTime& device : timeline.devices) {
    span += static_cast<double>(device.span_ns());
    parts.front().first += device.busy_ns;
    for (std::size_t i = 0; i < kIdleLabels.size(); ++i) parts[i + 1].first += device.idle_by_cause.at(i);
  }
  std::stable_sort(parts.begin() + 1, parts.end(), std::greater());

  block::Table table{.columns = {{"device time"}, {"time", Fit::number, "ns"}}};
  block::Bars bars{.full_scale = span};
  if (timeline.devices.size() > 1) bars.title = "Added over " + count_of(timeline.devices.size(), "device");
  for (const auto& [time, label] : parts) {
    table.rows.push_back({std::string(label), time_cell(time)});
    const auto value = static_cast<double>(time);
    if (value <= span / 2000) continue;
    bars.bars.push_back({std::string(label), value,
                         fmt::format("{} ({})", format_duration(value), format_percent(value / span)),
                         label == "busy" ? Tone::good : Tone::warning});
  }
  if (page.medium() == Medium::spreadsheet) return page.add(std::move(table));
  page.add(std::move(bars));
}

void lay_out_stretches(const timeline::Timeline& timeline, std::size_t most, Layout& page) {
  block::Table table{.title = "Launch-bound stretches",
                     .columns = {{"from", Fit::number, "ns"},
                                 {"length", Fit::number, "ns"},
                                 {"launches", Fit::number},
                                 {"idle", Fit::number, "ns"}}};
  for (const timeline::DeviceTime& device : timeline.devices) {
    for (const timeline::Stretch& stretch : device.launch_bound) {
      if (table.rows.size() == most) break;
      table.rows.push_back({time_cell(stretch.start_ns), time_cell(stretch.length_ns),
                            count_cell(stretch.launches), time_cell(stretch.idle_ns)});
    }
  }
  if (!table.rows.empty()) page.add(std::move(table));
}

void lay_out_copies(const timeline::Timeline& timeline, Layout& page) {
  block::Table table{.columns = {{"copies"},
                                 {"count", Fit::number},
                                 {"size", Fit::number, "bytes"},
                                 {"time", Fit::number, "ns"},
                                 {"rate", Fit::number, "B/s"}}};
  for (const timeline::CopyTotal& copies : timeline.copies) {
    const auto rate = verdict::ratio(copies.bytes, static_cast<double>(copies.duration_ns) / 1e9);
    table.rows.push_back({fmt::format("{}{}", copy_name(copies.kind), copies.pageable ? ", pageable" : ""),
                          count_cell(copies.count),
                          copies.bytes ? Cell(format_bytes(*copies.bytes), *copies.bytes) : Cell("-"),
                          time_cell(copies.duration_ns),
                          rate ? Cell(format_si(*rate, "B/s"), *rate) : Cell("-")});
  }
  if (!table.rows.empty()) page.add(std::move(table));
}

void lay_out_ranges(const timeline::Timeline& timeline, std::size_t most, Layout& page) {
  block::Table table{.columns = {{"range", Fit::name},
                                 {"count", Fit::number},
                                 {"on the host", Fit::number, "ns"},
                                 {"launches", Fit::number},
                                 {"in kernels", Fit::number, "ns"}}};
  for (const timeline::RangeTotal& range : timeline.ranges) {
    if (table.rows.size() == most) break;
    table.rows.push_back({range.name, count_cell(range.count), time_cell(range.host_ns),
                          count_cell(range.launches), time_cell(range.kernel_ns)});
  }
  if (!table.rows.empty()) page.add(std::move(table));
}

void lay_out_ranks(const Explanation& explanation, Layout& page) {
  const auto& slow = explanation.timeline.slow_rank;
  block::Table table{
      .columns = {{"process"}, {"in kernels", Fit::number, "ns"}, {"in collectives", Fit::number, "ns"}}};
  for (const timeline::RankTime& rank : explanation.timeline.ranks) {
    const bool is_slow = slow && slow->process == rank.process;
    table.rows.push_back({{explanation.process_name(rank.process) + (is_slow ? " (slowest)" : ""),
                           is_slow ? Tone::warning : Tone::plain},
                          time_cell(rank.compute_ns),
                          time_cell(rank.communication_ns)});
  }
  if (!table.rows.empty()) page.add(std::move(table));
}

}  // namespace

std::string_view copy_name(CopyKind kind) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"other", "host to device", "device to host", "device to device",
                                       "peer to peer", "unified memory", "memset"});
  return kNames.at(static_cast<std::size_t>(kind));
}

void lay_out_timeline(const Explanation& explanation, Layout& page) {
  const timeline::Timeline& timeline = explanation.timeline;
  const bool in_full = explanation.options.details || page.medium() != Medium::terminal;
  if (!timeline.devices.empty()) {
    page.heading("Timeline");
    lay_out_device_time(timeline, page);
    lay_out_stretches(timeline, in_full ? 100 : 3, page);
    lay_out_copies(timeline, page);
    lay_out_links(explanation, page);
    lay_out_ranges(timeline, in_full ? SIZE_MAX : 6, page);
  }
  lay_out_ranks(explanation, page);
}

}  // namespace kw::explain
