// The JSON of `explain` and `profile`. docs/explain.md describes it; members are only ever added.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "base/text.h"
#include "commands/explain/explanation.h"
#include "performance/timeline/timeline.h"
#include "performance/verdict/assessment.h"
#include "performance/verdict/glossary.h"
#include "performance/verdict/owner_advice.h"
#include "performance/verdict/readings.h"

namespace kw::explain {
namespace {

using verdict::Maybe;
using verdict::Reading;

std::string_view to_string(Provenance provenance) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"measured", "imported", "derived", "modelled"});
  return kNames.at(static_cast<std::size_t>(provenance));
}

std::optional<std::int64_t> whole(Maybe value) {
  return value && std::abs(*value) < 9e18 ? std::optional<std::int64_t>(std::llround(*value)) : std::nullopt;
}

void write_extent(JsonWriter& json, std::string_view name, const Extent3& extent) {
  if (volume(extent) == 0) return json.key(name).null();
  json.field(name, std::vector<std::uint32_t>(extent.begin(), extent.end()));
}

void write_diagnosis(JsonWriter& json, const verdict::Diagnosis& diagnosis) {
  json.field("cause", to_string(diagnosis.cause));
  const auto& range = diagnosis.speedup;
  json.field("speedup", range ? std::optional(std::vector{range->low, range->high}) : std::nullopt);
  json.field("saved_ns", diagnosis.saved_ns);
}

void write_verdict(JsonWriter& json, const Explanation& explanation, const Assessment& each,
                   const std::vector<Reading>& readings) {
  const verdict::Verdict& verdict = each.verdict;
  const verdict::Advice advice = advise_owner(verdict.principal.cause, each.kernel, each.facts);
  write_diagnosis(json, verdict.principal);
  json.field("basis", to_string(verdict.basis));
  json.field("what", advice.what);
  json.field("change", advice.change);
  json.objects("evidence", evidence_for(verdict.principal.cause, each.facts, readings),
               [&](const Reading& reading) {
                 json.field("key", reading.key);
                 json.field("label", reading.label);
                 json.field("value", reading.value);
                 json.field("yardstick", reading.yardstick);
                 json.field("provenance", to_string(reading.provenance));
               });
  json.field("least_ns", verdict.least_ns);
  json.field_or_null("least_by", verdict.least_by ? traits(*verdict.least_by).key : "");
  json.objects("lesser", verdict.lesser,
               [&](const verdict::Diagnosis& lesser) { write_diagnosis(json, lesser); });
  json.key("not_ruled_out").array([&] {
    for (const verdict::Cause cause : verdict.not_ruled_out) json.value(to_string(cause));
  });
  const bool wants_more =
      verdict.principal.cause == verdict::Cause::insufficient_data || !verdict.not_ruled_out.empty();
  json.field_or_null("collect", wants_more && !verdict::is_communication(each.kernel.name)
                                    ? explanation.collect_command({&each})
                                    : "");
}

void write_numbers(JsonWriter& json, std::string_view name, const std::vector<Reading>& readings) {
  json.key(name).object([&] {
    for (const Reading& reading : readings) json.field(reading.key, reading.value);
  });
}

void write_kernel(JsonWriter& json, const Explanation& explanation, const Assessment& each) {
  const verdict::KernelProfile& kernel = each.kernel;
  const std::vector<Reading> readings = each.readings();
  json.field("name", kernel.name);
  json.field("symbol", kernel.symbol);
  json.field_or_null("run", kernel.device.source);
  write_site(json, explanation.run, explanation.site_of(each));
  write_extent(json, "grid", kernel.shape.grid);
  write_extent(json, "block", kernel.shape.block);
  json.field("launches", kernel.launches);
  json.field("duration_ns", kernel.mean_ns());
  json.field("duration_stddev_ns",
             kernel.duration_ns.count > 1 ? Maybe(kernel.duration_ns.standard_deviation) : std::nullopt);
  json.field("total_ns", whole(kernel.mean_ns() ? Maybe(kernel.total_ns) : std::nullopt));
  json.field("share_pct", verdict::product(explanation.share_of_time(each), 100));
  json.field("sm_utilisation_pct", verdict::product(each.facts.sm_utilisation, 100));
  const auto busiest = each.facts.load.busiest();
  json.field_or_null("busiest_unit", busiest ? traits(*busiest).key : "");
  json.key("verdict").object([&] { write_verdict(json, explanation, each, readings); });
  write_numbers(json, "numbers", readings);
  if (const Assessment* baseline = explanation.baseline_of(each))
    write_numbers(json, "baseline", baseline->readings());

  if (const load::KernelPhases* phases = explanation.phases_of(each)) write_phases(json, *phases);
  if (!kernel.stalls.empty()) {
    json.objects("lines", kernel.stalls, [&](const StallSamples& stall) {
      json.field_or_null("file", stall.file);
      json.field("line", stall.line > 0 ? std::optional(stall.line) : std::nullopt);
      json.field("reason", stall.reason);
      json.field("samples", stall.samples);
    });
  }
  if (!explanation.metric_pattern) return;
  json.key("metrics").object([&] {
    for (const auto& [name, metric] : kernel.metrics) {
      if (!explanation.metric_pattern->found_in(name)) continue;
      json.key(name).object([&, &shown = metric, unit = verdict::unit_of(name, metric)] {
        json.field("value", shown.value);
        json.field_or_null("unit", unit);
        json.field("provenance", to_string(shown.provenance));
      });
    }
  });
}

void write_device_time(JsonWriter& json, const timeline::DeviceTime& device) {
  constexpr std::size_t kMostStretches = 100;
  json.field("device", device.device);
  json.field("span_ns", device.span_ns());
  json.field("busy_ns", device.busy_ns);
  json.field("idle_ns", device.idle_ns());
  json.field("profiler_ns", device.profiler_ns);
  json.key("idle_by_cause_ns").object([&] {
    for (std::size_t i = 0; i < timeline::kGapCauseCount; ++i)
      json.field(to_string(static_cast<timeline::GapCause>(i)), device.idle_by_cause.at(i));
  });
  json.objects("launch_bound",
               std::span(device.launch_bound).first(std::min(kMostStretches, device.launch_bound.size())),
               [&](const timeline::Stretch& stretch) {
                 json.field("start_ns", stretch.start_ns);
                 json.field("length_ns", stretch.length_ns);
                 json.field("idle_ns", stretch.idle_ns);
                 json.field("launches", stretch.launches);
               });
}

void write_timeline(JsonWriter& json, const Explanation& explanation) {
  const timeline::Timeline& timeline = explanation.timeline;
  json.objects("devices", timeline.devices,
               [&](const timeline::DeviceTime& device) { write_device_time(json, device); });
  json.objects("copies", timeline.copies, [&](const timeline::CopyTotal& copies) {
    json.field("kind", replace_all(copy_name(copies.kind), " ", "-"));
    json.field("pageable", copies.pageable);
    json.field("count", copies.count);
    json.field("bytes", copies.bytes);
    json.field("total_ns", copies.duration_ns);
  });
  if (!explanation.load.empty()) write_links(json, explanation.load);
  json.key("syncs");
  if (explanation.run.api_calls.empty()) {
    json.null();
  } else {
    json.object([&] {
      json.field("count", timeline.syncs.count);
      json.field("waited_ns", timeline.syncs.waited_ns);
      json.field("with_nothing_queued", timeline.syncs.with_nothing_queued);
      json.field("with_nothing_read", timeline.syncs.with_nothing_read);
    });
  }
  json.objects("ranges", timeline.ranges, [&](const timeline::RangeTotal& range) {
    json.field("name", range.name);
    json.field("count", range.count);
    json.field("host_ns", range.host_ns);
    json.field("launches", range.launches);
    json.field("kernel_ns", range.kernel_ns);
  });
}

}  // namespace

void Explanation::write_json(JsonWriter& json) const {
  json.field("source_format", run.format);
  write_headline(json, *this);
  json.objects("devices", run.devices, [&](const RunDevice& device) {
    json.field("vendor", to_string(device.vendor));
    json.field_or_null("name", device.name);
    json.field_or_null("arch", device.arch);
    json.field("sm_count", device.sm_count);
  });
  json.field("launches", launches);
  json.field("kernel_time_ns", whole(kernel_ns));
  json.field("dropped_records", run.dropped_records);
  json.objects("kernels", kernels, [&](const Assessment& each) { write_kernel(json, *this, each); });
  json.key("timeline");
  if (timeline.devices.empty()) {
    json.null();
  } else {
    json.object([&] { write_timeline(json, *this); });
  }
  json.objects("ranks", timeline.ranks, [&](const timeline::RankTime& rank) {
    json.field("name", process_name(rank.process));
    json.field("rank", run.processes[rank.process].rank);
    json.field("compute_ns", rank.compute_ns);
    json.field("communication_ns", rank.communication_ns);
    json.field("slowest", timeline.slow_rank && timeline.slow_rank->process == rank.process);
  });
}

}  // namespace kw::explain
