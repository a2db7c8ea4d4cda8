// Each process becomes one track group for its threads, and each of its GPUs one for its streams.
// Categories and argument names are those of PyTorch's traces, so tools made for them read ours.
#include "commands/profile/perfetto.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/demangle.h"
#include "base/json_writer.h"

namespace kw {
namespace {

std::string copy_name(const MemoryCopy& copy) {
  const char* host = copy.pageable ? "Pageable" : "Pinned";
  switch (copy.kind) {
    case CopyKind::host_to_device:
      return fmt::format("Memcpy HtoD ({} -> Device)", host);
    case CopyKind::device_to_host:
      return fmt::format("Memcpy DtoH (Device -> {})", host);
    case CopyKind::device_to_device:
      return "Memcpy DtoD (Device -> Device)";
    case CopyKind::peer:
      return "Memcpy PtoP (Device -> Device)";
    case CopyKind::memset:
      return "Memset (Device)";
    default:
      return "Memcpy";
  }
}

class TraceWriter {
 public:
  TraceWriter(const Run& run, JsonWriter& json) : run_(run), json_(json) {
    const auto consider = [&](std::int64_t start) {
      if (start != kUnknownTime) origin_ = std::min(origin_, start);
    };
    for (const KernelLaunch& launch : run.launches) consider(launch.span.start_ns);
    for (const MemoryCopy& copy : run.copies) consider(copy.span.start_ns);
    for (const HostSpan& call : run.api_calls) consider(call.start_ns);
    for (const HostSpan& range : run.ranges) consider(range.start_ns);
  }

  void write_events() {
    write_kernels();
    for (const MemoryCopy& copy : run_.copies) {
      device_event(copy.span, copy.kind == CopyKind::memset ? "gpu_memset" : "gpu_memcpy", copy_name(copy),
                   [&] { json_.field("bytes", copy.bytes); });
    }
    std::ranges::sort(asked_for_);
    for (const HostSpan& call : run_.api_calls) write_call(call);
    for (const HostSpan& range : run_.ranges) {
      slice("user_annotation", run_.names[range.name], host_track(range), range.start_ns, range.duration_ns,
            [] {});
    }
    name_tracks();
  }

  void write_load(const LoadSample& sample) {
    static constexpr std::array<const char*, kGauges> kNames = {
        "active SMs %",   "issue %",         "DRAM %",   "PCIe in GB/s", "PCIe out GB/s",
        "NVLink in GB/s", "NVLink out GB/s", "tensor %", "warps %"};
    if (sample.start_ns < origin_) return;
    json_.object([&] {
      json_.field("ph", "C");
      json_.field("name", "load");
      place({device_group(sample.device), 0}, sample.start_ns);
      json_.key("args").object([&] {
        for (std::size_t i = 0; i < kGauges; ++i) {
          const auto gauge = static_cast<Gauge>(i);
          const double value =
              sample[gauge] * (counts_bytes(gauge) ? 1 / static_cast<double>(sample.duration_ns) : 100);
          if (!std::isnan(value)) json_.field(kNames.at(i), std::round(value * 10) / 10);
        }
      });
    });
  }

 private:
  struct Track {
    std::size_t group;
    std::uint32_t id;
    auto operator<=>(const Track&) const = default;
  };

  Track host_track(const HostSpan& span) const { return {span.process + std::size_t{1}, span.thread}; }
  std::size_t device_group(std::size_t device) const { return run_.processes.size() + 1 + device; }
  static std::uint64_t flow_id(std::uint64_t process, std::uint32_t correlation) {
    return process << 32 | correlation;
  }

  void place(Track track, std::int64_t start_ns) {
    json_.field("pid", track.group);
    json_.field("tid", track.id);
    json_.field("ts", static_cast<double>(start_ns - origin_) / 1e3);
  }

  template <class Arguments>
  void slice(const char* category, const std::string& name, Track track, std::int64_t start_ns,
             std::int64_t duration_ns, Arguments arguments) {
    json_.object([&] {
      json_.field("ph", "X");
      json_.field("cat", category);
      json_.field("name", name);
      place(track, start_ns);
      json_.field("dur", static_cast<double>(duration_ns) / 1e3);
      json_.key("args").object(arguments);
    });
  }

  // One end of the arrow from an API call to the work that it asked for.
  void arrow(const char* phase, std::uint64_t id, Track track, std::int64_t start_ns) {
    json_.object([&] {
      json_.field("ph", phase);
      json_.field("cat", "ac2g");
      json_.field("name", "launch");
      json_.field("id", id);
      json_.field("bp", "e");
      place(track, start_ns);
    });
  }

  template <class Arguments>
  void device_event(const DeviceSpan& span, const char* category, const std::string& name,
                    Arguments arguments) {
    if (!span.placed()) return;
    const Track track{device_group(span.device), span.stream};
    streams_.insert(track);
    slice(category, name, track, span.start_ns, span.duration_ns, [&] {
      json_.field("device", run_.devices[span.device].ordinal);
      json_.field("stream", span.stream);
      json_.field("correlation", span.correlation);
      arguments();
    });
    if (run_.api_calls.empty()) return;
    asked_for_.push_back(flow_id(span.process, span.correlation));
    arrow("f", asked_for_.back(), track, span.start_ns);
  }

  void write_kernels() {
    std::vector<std::string> names;
    for (const KernelShape& shape : run_.shapes) names.push_back(demangle(run_.names[shape.name]));
    const auto extent = [&](const char* key, const Extent3& value) {
      json_.field(key, std::vector(value.begin(), value.end()));
    };
    for (const KernelLaunch& launch : run_.launches) {
      const KernelShape& shape = run_.shapes[launch.shape];
      device_event(launch.span, "kernel", names[launch.shape], [&] {
        extent("grid", shape.grid);
        extent("block", shape.block);
        json_.field("registers per thread", shape.registers);
        json_.field("shared memory", std::uint64_t{shape.static_shared_bytes.value_or(0)} +
                                         shape.dynamic_shared_bytes.value_or(0));
      });
    }
  }

  void write_call(const HostSpan& call) {
    const std::string& name = run_.names[call.name];
    slice(name.starts_with("cuda") ? "cuda_runtime" : "cuda_driver", name, host_track(call), call.start_ns,
          call.duration_ns, [&] { json_.field("correlation", call.correlation); });
    const std::uint64_t id = flow_id(call.process, call.correlation);
    if (std::ranges::binary_search(asked_for_, id)) arrow("s", id, host_track(call), call.start_ns);
  }

  void name_track(const char* what, Track track, const std::string& name) {
    json_.object([&] {
      json_.field("ph", "M");
      json_.field("name", what);
      json_.field("pid", track.group);
      json_.field("tid", track.id);
      json_.key("args").object([&] { json_.field("name", name); });
    });
  }

  void name_tracks() {
    for (std::size_t i = 0; i < run_.processes.size(); ++i) {
      const RunProcess& process = run_.processes[i];
      name_track(
          "process_name", {i + 1, 0},
          process.rank ? fmt::format("rank {}", *process.rank) : fmt::format("process {}", process.pid));
    }
    for (std::size_t i = 0; i < run_.devices.size(); ++i) {
      name_track("process_name", {device_group(i), 0},
                 fmt::format("GPU {} {}", run_.devices[i].ordinal, run_.devices[i].name));
    }
    for (const Track& stream : streams_)
      name_track("thread_name", stream, fmt::format("stream {}", stream.id));
  }

  const Run& run_;
  JsonWriter& json_;
  std::int64_t origin_ = INT64_MAX;
  std::vector<std::uint64_t> asked_for_;
  std::set<Track> streams_;
};

}  // namespace

bool is_perfetto_trace(std::string_view content) {
  return content.starts_with("{\n  \"displayTimeUnit\": \"ns\",\n  \"traceEvents\": [");
}

void write_perfetto_trace(const Run& run, const std::vector<LoadSample>& load, Output& out) {
  JsonWriter json(out);
  json.object([&] {
    json.field("displayTimeUnit", "ns");
    json.key("traceEvents").array([&] {
      TraceWriter trace(run, json);
      trace.write_events();
      for (const LoadSample& sample : load) trace.write_load(sample);
    });
  });
  out << '\n';
  out.flush();
}

}  // namespace kw
