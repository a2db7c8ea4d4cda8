// rocprofv3's SQLite database, its default output from ROCm 7. Each process has its own set of tables, whose
// names end in its id. The host's name, the command and the environment are never read.
#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "model/run.h"
#include "profiles/formats/sqlite.h"
#include "profiles/readers.h"
#include "profiles/rocprof/dispatch.h"

namespace kw::profiles {
namespace {

// Columns of JSON hold what the tables have no column for.
Json details_in(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Error&) {
    return {};
  }
}

class ProcessReader {
 public:
  ProcessReader(SqliteFile& file, std::string suffix, Run& run, std::size_t& untimed)
      : file_(file), suffix_(std::move(suffix)), run_(run), untimed_(untimed) {}

  void read() {
    for (auto row = select("string", {"id", "string"}); row.next();)
      strings_.emplace(id(row, 0), row.text(1));
    read_events();
    read_counters(read_dispatches());
    read_copies();
    read_regions();
    for (auto row = select("info_agent", {"id", "product_name", "name", "extdata"}); row.next();) {
      const auto device = std::ranges::find(run_.devices, id(row, 0), &RunDevice::ordinal);
      if (device != run_.devices.end())
        describe_agent(row.text(1), row.text(2), details_in(row.text(3))["cu_count"].integer(), *device);
    }
  }

 private:
  // A call and the work that it issued have the same place in the stack of events.
  struct Event {
    std::int64_t id = 0;
    std::uint32_t correlation = 0;
    std::uint32_t category = 0;
  };
  using ShapesByEvent = std::vector<std::pair<std::int64_t, ShapeId>>;

  static std::int64_t id(const SqliteRows& row, int column) { return row.integer(column).value_or(-1); }

  SqliteRows select(std::string_view table, std::initializer_list<std::string_view> columns) {
    return file_.select(fmt::format("rocpd_{}{}", table, suffix_), columns);
  }

  // A vector that doubles holds its content twice for a moment, which here would be the peak.
  template <class Item>
  void make_room(std::vector<Item>& items, std::string_view table) {
    items.reserve(items.size() + file_.count_rows(fmt::format("rocpd_{}{}", table, suffix_)));
  }

  std::string_view string(std::int64_t key) const {
    const auto found = strings_.find(key);
    return found != strings_.end() ? std::string_view(found->second) : std::string_view();
  }

  Event event(std::int64_t key) const {
    const auto found = std::ranges::lower_bound(events_, key, {}, &Event::id);
    return found != events_.end() && found->id == key ? *found : Event{};
  }

  void read_events() {
    make_room(events_, "event");
    for (auto row = select("event", {"id", "stack_id", "category_id", "extdata"}); row.next();) {
      events_.push_back({id(row, 0), row.count(1).value_or(0), row.count(2).value_or(0)});
      if (!string(id(row, 2)).starts_with("MARKER")) continue;
      if (const auto message = details_in(row.text(3))["message"].text())
        messages_[id(row, 0)] = run_.names.intern(*message);
    }
    std::ranges::sort(events_, {}, &Event::id);
  }

  // From the columns start, end, event_id, pid, queue_id.
  std::optional<DeviceSpan> span_of(const SqliteRows& row, int agent_column) {
    const auto times = row.interval();
    if (!times) {
      ++untimed_;
      return std::nullopt;
    }
    return DeviceSpan{times->first,
                      times->second,
                      event(id(row, 2)).correlation,
                      row.count(4).value_or(0),
                      run_.process_index(row.count(3).value_or(0)),
                      run_.device_index(static_cast<int>(row.count(agent_column).value_or(0)))};
  }

  ShapesByEvent read_dispatches() {
    std::unordered_map<std::int64_t, KernelShape> symbols;
    auto row = select("info_kernel_symbol", {"id", "kernel_name", "arch_vgpr_count", "accum_vgpr_count"});
    while (row.next()) {
      KernelShape& shape = symbols[id(row, 0)];
      shape.name = run_.names.intern(without_descriptor_suffix(row.text(1)));
      if (const auto vector = row.count(2)) shape.registers = *vector + row.count(3).value_or(0);
    }
    const bool has_counters = select("pmc_event", {"id"}).next();
    make_room(run_.launches, "kernel_dispatch");
    ShapesByEvent shapes;
    row = select("kernel_dispatch",
                 {"start", "end", "event_id", "pid", "queue_id", "agent_id", "kernel_id",
                  "group_segment_size", "private_segment_size", "workgroup_size_x", "workgroup_size_y",
                  "workgroup_size_z", "grid_size_x", "grid_size_y", "grid_size_z"});
    const auto extent = [&](int x) {
      return Extent3{row.count(x).value_or(0), row.count(x + 1).value_or(0), row.count(x + 2).value_or(0)};
    };
    while (row.next()) {
      const auto span = span_of(row, 5);
      if (!span) continue;
      KernelShape shape = symbols[id(row, 6)];
      shape.device = span->device;
      shape.static_shared_bytes = row.count(7);
      shape.local_bytes = row.count(8);
      set_launch_size(extent(9), extent(12), shape);
      run_.launches.push_back({*span, run_.intern(shape)});
      if (has_counters) shapes.emplace_back(id(row, 2), run_.launches.back().shape);
    }
    std::ranges::sort(shapes);
    return shapes;
  }

  // A counter with several dimensions has a row for each instance. Only each shape's means are kept.
  void read_counters(const ShapesByEvent& shapes) {
    struct Sum {
      double value = 0;
      std::uint32_t launches = 0;
    };
    struct Counter {
      std::string name;
      std::vector<bool> was_seen;  // for each launch
      std::map<ShapeId, Sum> sums;
    };
    std::map<std::int64_t, Counter> counters;
    for (auto row = select("info_pmc", {"id", "name"}); row.next();) counters[id(row, 0)].name = row.text(1);
    for (auto row = select("pmc_event", {"event_id", "pmc_id", "value"}); row.next();) {
      const auto launch = std::ranges::lower_bound(shapes, std::pair(id(row, 0), ShapeId{0}));
      const auto counter = counters.find(id(row, 1));
      if (launch == shapes.end() || launch->first != id(row, 0) || counter == counters.end()) continue;
      Sum& sum = counter->second.sums[launch->second];
      sum.value += row.number(2).value_or(0);
      counter->second.was_seen.resize(shapes.size());
      auto was_seen = counter->second.was_seen[static_cast<std::size_t>(launch - shapes.begin())];
      if (!was_seen) ++sum.launches;
      was_seen = true;
    }
    std::map<ShapeId, KernelCounters> means;
    for (const auto& [key, counter] : counters) {
      for (const auto& [shape, sum] : counter.sums) {
        KernelCounters& mean = means.try_emplace(shape, KernelCounters{.shape = shape}).first->second;
        mean.launches = std::max(mean.launches, sum.launches);
        mean.metrics[counter.name].value = sum.value / sum.launches;
      }
    }
    for (auto& [shape, mean] : means) run_.counters.push_back(std::move(mean));
  }

  void read_copies() {
    auto row = select("memory_copy", {"start", "end", "event_id", "pid", "queue_id", "src_agent_id",
                                      "dst_agent_id", "name_id", "size"});
    while (row.next()) {
      const CopyKind kind = amd_copy_kind(string(id(row, 7)));
      if (kind == CopyKind::other) continue;  // from host to host
      const auto span = span_of(row, kind == CopyKind::device_to_host ? 5 : 6);
      if (span)
        run_.copies.push_back(
            {*span, id(row, 8) >= 0 ? std::optional<std::uint64_t>(id(row, 8)) : std::nullopt, kind});
    }
  }

  void read_regions() {
    make_room(run_.api_calls, "region");
    for (auto row = select("region", {"start", "end", "event_id", "pid", "tid", "name_id"}); row.next();) {
      const Event its = event(id(row, 2));
      const auto message = messages_.find(its.id);
      const bool is_range = message != messages_.end();
      const auto times = row.interval();
      if (!times || (!is_range && !string(its.category).starts_with("HIP_RUNTIME_API"))) continue;
      (is_range ? run_.ranges : run_.api_calls)
          .push_back({times->first, times->second,
                      is_range ? message->second : run_.names.intern(string(id(row, 5))),
                      row.count(4).value_or(0), its.correlation,
                      run_.process_index(row.count(3).value_or(0))});
    }
  }

  SqliteFile& file_;
  std::string suffix_;
  Run& run_;
  std::size_t& untimed_;
  std::unordered_map<std::int64_t, std::string> strings_;
  std::unordered_map<std::int64_t, NameId> messages_;  // of ROCTx ranges, by event
  std::vector<Event> events_;
};

}  // namespace

Run read_rocpd(SqliteFile file) {
  Run run;
  std::size_t untimed = 0;
  for (std::string& suffix : file.suffixes_of("rocpd_kernel_dispatch"))
    ProcessReader(file, std::move(suffix), run, untimed).read();
  file.add_notices(untimed, run);
  finish_amd_run(run);
  return run;
}

}  // namespace kw::profiles
