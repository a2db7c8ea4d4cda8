// rocprofv3's JSON: {"rocprofiler-sdk-tool": [one object for each process]}. Records refer to agents, kernels
// and counters by number, and a tool that sorts keys puts the records first, so the numbers are resolved
// last.
#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/run.h"
#include "profiles/formats/json_cursor.h"
#include "profiles/formats/numbers.h"
#include "profiles/readers.h"
#include "profiles/rocprof/dispatch.h"

namespace kw::profiles {
namespace {

// The scalars of one record, under their own key and their parent's.
class Record {
 public:
  void read(JsonCursor& json) {
    fields_.clear();
    add(json);
  }
  void add(JsonCursor& json) {
    json.leaves([&](auto parent, auto key, auto text) { fields_.push_back({parent, key, text}); });
  }
  void clear() { fields_.clear(); }

  [[nodiscard]] std::string_view text(std::string_view parent, std::string_view key) const {
    for (const Field& field : fields_) {
      if (field.key == key && field.parent == parent) return field.text;
    }
    return {};
  }
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view parent, std::string_view key) const {
    return parse_fixed_point(text(parent, key), 0);
  }
  [[nodiscard]] std::uint32_t count(std::string_view parent, std::string_view key) const {
    return static_cast<std::uint32_t>(integer(parent, key).value_or(0));
  }
  [[nodiscard]] Extent3 extent(std::string_view name) const {
    return {count(name, "x"), count(name, "y"), count(name, "z")};
  }

 private:
  struct Field {
    std::string_view parent, key, text;
  };
  std::vector<Field> fields_;
};

class ProcessReader {
 public:
  explicit ProcessReader(JsonCursor& json) : json_(json) { run_.process_index(0); }

  Run read() && {
    json_.read_or_note([&] { json_.long_object([&](const std::string& key) { read_member(key); }); }, run_);
    resolve();
    if (untimed_ > 0)
      run_.notices.push_back(
          {RunNotice::Kind::skipped, count_of(untimed_, "record"), "they have no usable timestamps"});
    return std::move(run_);
  }

 private:
  template <typename Keep>
  void each_record(Keep keep) {
    json_.long_array([&] {
      json_.step([&] { record_.read(json_); });
      keep();
      expect_within_limits(run_);
    });
  }

  void read_member(const std::string& key) {
    if (key == "metadata") {
      json_.step([&] { record_.read(json_); });
      run_.processes.front().pid = record_.count("", "pid");
    } else if (key == "agents") {
      each_record([&] {
        RunDevice& agent = agents_[static_cast<int>(record_.count("id", "handle"))];
        agent.ordinal = static_cast<int>(record_.count("", "logical_node_id"));
        describe_agent(unescape_json(record_.text("", "product_name")), record_.text("", "name"),
                       record_.integer("", "cu_count"), agent);
      });
    } else if (key == "kernel_symbols") {
      each_record([&] {
        symbols_[std::string(record_.text("", "kernel_id"))] = {
            unescape_json(without_descriptor_suffix(record_.text("", "kernel_name"))),
            record_.count("", "arch_vgpr_count") + record_.count("", "accum_vgpr_count")};
      });
    } else if (key == "counters") {
      each_record(
          [&] { counter_names_[std::string(record_.text("id", "handle"))] = record_.text("", "name"); });
    } else if (key == "buffer_records" || key == "callback_records") {
      json_.long_object([&](const std::string& kind) { read_records(kind); });
    } else {
      json_.skip_long();
    }
  }

  void read_records(const std::string& kind) {
    if (kind == "kernel_dispatch") return each_record([&] { keep_dispatch(); });
    if (kind == "memory_copy") return each_record([&] { keep_copy(); });
    if (kind == "counter_collection") return json_.long_array([&] { read_counters(); });
    json_.skip_long();
  }

  DeviceSpan span_of(std::string_view agent) {
    DeviceSpan span{.stream = record_.count("queue_id", "handle"),
                    .device = run_.device_index(static_cast<int>(record_.count(agent, "handle")))};
    const auto start = record_.integer("", "start_timestamp");
    const auto end = record_.integer("", "end_timestamp");
    if (start > 0 && end >= start) {
      span.start_ns = start.value_or(0);
      span.duration_ns = end.value_or(0) - span.start_ns;
    }
    return span;
  }

  ShapeId shape_of(const DeviceSpan& span) {
    KernelShape shape{.name = run_.names.intern(record_.text("dispatch_info", "kernel_id")),
                      .device = span.device};
    shape.static_shared_bytes = record_.count("dispatch_info", "group_segment_size");
    shape.local_bytes = record_.count("dispatch_info", "private_segment_size");
    set_launch_size(record_.extent("workgroup_size"), record_.extent("grid_size"), shape);
    return run_.intern(shape);
  }

  void keep_dispatch() {
    const DeviceSpan span = span_of("agent_id");
    if (!span.placed()) ++untimed_;
    run_.launches.push_back({span, shape_of(span)});
  }

  void keep_copy() {
    // In the order of rocprofiler_memory_copy_operation_t, after NONE and HOST_TO_HOST.
    constexpr std::array kKinds{CopyKind::host_to_device, CopyKind::device_to_host,
                                CopyKind::device_to_device};
    const std::uint32_t index = record_.count("", "operation") - 2;
    if (index >= kKinds.size()) return;
    const CopyKind kind = kKinds.at(index);
    MemoryCopy copy{.span = span_of(kind == CopyKind::device_to_host ? "src_agent_id" : "dst_agent_id"),
                    .kind = kind};
    if (const auto bytes = record_.integer("", "bytes"); bytes >= 0) copy.bytes = *bytes;
    run_.copies.push_back(copy);
  }

  void read_counters() {
    MetricSet metrics;
    json_.step([&] {
      metrics.clear();
      record_.clear();
      json_.object([&](std::string_view key) {
        if (key == "dispatch_data") return record_.add(json_);
        if (key != "records") return static_cast<void>(json_.scalar());
        Record sample;
        for (json_.expect('['); !json_.take(']'); json_.take(',')) {
          sample.read(json_);
          metrics[std::string(sample.text("counter_id", "handle"))].value +=
              parse_number(sample.text("", "value")).value_or(0);
        }
      });
    });
    const DeviceSpan span = span_of("agent_id");
    counted_.push_back({span, shape_of(span)});
    add_to_mean(counted_.back().shape, metrics);
    expect_within_limits(run_, counted_.size());
  }

  // Only one mean is kept for each shape and set of counters.
  void add_to_mean(ShapeId shape, const MetricSet& metrics) {
    std::string names;
    for (const auto& [name, metric] : metrics) names += name + ' ';
    const auto [entry, is_new] = means_.try_emplace({shape, std::move(names)}, run_.counters.size());
    if (is_new) return run_.counters.push_back({.shape = shape, .metrics = metrics});
    KernelCounters& mean = run_.counters[entry->second];
    ++mean.launches;
    for (auto& [name, metric] : mean.metrics)
      metric.value += (metrics.at(name).value - metric.value) / mean.launches;
  }

  void resolve() {
    if (run_.launches.empty()) run_.launches = std::move(counted_);
    for (RunDevice& device : run_.devices) {
      if (const auto agent = agents_.find(device.ordinal); agent != agents_.end()) device = agent->second;
    }
    for (KernelShape& shape : run_.shapes) {
      const auto symbol = symbols_.find(run_.names[shape.name]);
      const bool is_known = symbol != symbols_.end();
      shape.name = run_.names.intern(is_known ? symbol->second.first : "kernel " + run_.names[shape.name]);
      if (is_known) shape.registers = symbol->second.second;
    }
    for (KernelCounters& counters : run_.counters) {
      for (const auto& [number, metric] : std::exchange(counters.metrics, {})) {
        if (const auto name = counter_names_.find(number); name != counter_names_.end())
          counters.metrics[name->second] = metric;
      }
    }
  }

  JsonCursor& json_;
  Run run_;
  Record record_;
  std::map<int, RunDevice> agents_;
  std::map<std::string, std::pair<std::string, std::uint32_t>> symbols_;  // each name and its registers
  std::map<std::string, std::string> counter_names_;
  std::vector<KernelLaunch> counted_;
  std::map<std::pair<ShapeId, std::string>, std::size_t> means_;  // into the run's counters
  std::size_t untimed_ = 0;
};

struct Stopped {};

}  // namespace

Run read_rocprof_json(JsonCursor& json) {
  Run run;
  const auto read_process = [&] {
    Run process = ProcessReader(json).read();
    const bool is_cut =
        !process.notices.empty() && process.notices.front().kind == RunNotice::Kind::truncated;
    if (run.processes.empty()) {
      run = std::move(process);
    } else {
      merge_runs(run, process);
    }
    if (is_cut) throw Stopped{};
  };
  const auto read_member = [&](const std::string& key) {
    if (key != "rocprofiler-sdk-tool") return json.skip_long();
    json.step([&] { return json.peek(); }) == '[' ? json.long_array(read_process) : read_process();
  };
  try {
    json.read_or_note([&] { json.long_object(read_member); }, run);
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the run has the notice
  }
  finish_amd_run(run);
  return run;
}

}  // namespace kw::profiles
