// The SQLite export of Nsight Systems. Tables exist only once they were needed, and names are ids
// into StringIds. The tables that describe the host and its environment are never read.
#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "model/run.h"
#include "profiles/formats/sqlite.h"
#include "profiles/readers.h"

namespace kw::profiles {
namespace {

// A global id packs, from the top: machine, process (24 bits), thread (24 bits).
constexpr unsigned kIdBits = 24;
constexpr std::uint64_t kIdMask = (std::uint64_t{1} << kIdBits) - 1;

constexpr std::int64_t kAnyProcess = -1;
constexpr std::int64_t kPageableMemory = 0;
constexpr std::int64_t kMigratedByUser = 1;  // by cudaMemPrefetchAsync
constexpr std::int64_t kPushPopRange = 59;
constexpr std::int64_t kStartEndRange = 60;

CopyKind copy_kind(std::int64_t code) {
  switch (code) {
    case 1:
    case 3:
      return CopyKind::host_to_device;  // 3 to 7 involve CUDA arrays
    case 2:
    case 4:
      return CopyKind::device_to_host;
    case 5:
    case 6:
    case 7:
    case 8:
      return CopyKind::device_to_device;
    case 10:
      return CopyKind::peer;
    case 11:
    case 12:
    case 13:
      return CopyKind::unified;
    default:
      return CopyKind::other;
  }
}

// A prefetch is a copy that the program asked for. Only the other migrations are page faults.
CopyKind prefetch_kind(std::optional<std::int64_t> code) {
  if (code == 11) return CopyKind::host_to_device;
  return code == 12 ? CopyKind::device_to_host : CopyKind::peer;
}

Extent3 extent(const SqliteRows& row, int first) {
  return {row.count(first).value_or(0), row.count(first + 1).value_or(0), row.count(first + 2).value_or(0)};
}

class ExportReader {
 public:
  explicit ExportReader(SqliteFile file) : file_(std::move(file)) { run_.format = "nsys-sqlite"; }

  Run read() && {
    for (auto row = file_.select("StringIds", {"id", "value"}); row.next();) {
      strings_.emplace(row.integer(0).value_or(0), row.text(1));
    }
    for (auto row = file_.select("TARGET_INFO_CUDA_DEVICE", {"pid", "cudaId", "gpuId"}); row.next();) {
      const std::int64_t ordinal = row.integer(1).value_or(0);
      const int gpu = static_cast<int>(row.count(2).value_or(0));
      gpus_.emplace(std::pair(row.integer(0).value_or(kAnyProcess), ordinal), gpu);
      gpus_.emplace(std::pair(kAnyProcess, ordinal), gpu);
    }
    read_kernels();
    read_copies();
    read_host_spans("CUPTI_ACTIVITY_KIND_RUNTIME", run_.api_calls);
    read_host_spans("CUPTI_ACTIVITY_KIND_OVERHEAD", run_.overhead);
    read_ranges();
    read_devices();

    file_.add_notices(bad_rows_, run_);
    if (run_.launches.empty() && run_.graphs.empty()) read_diagnostics();
    return std::move(run_);
  }

 private:
  NameId name_of(std::optional<std::int64_t> id) {
    const auto found = strings_.find(id.value_or(-1));
    return found == strings_.end() ? 0 : run_.names.intern(found->second);
  }

  std::uint16_t process_of(std::optional<std::int64_t> global_id) {
    const auto id = static_cast<std::uint64_t>(global_id.value_or(0));
    return run_.process_index(static_cast<std::int64_t>(id >> kIdBits & kIdMask));
  }

  // Under CUDA_VISIBLE_DEVICES each process calls its own GPU device 0, so devices go by the system's
  // numbers.
  std::uint16_t device_of(std::uint16_t process, std::uint32_t ordinal) {
    auto gpu = gpus_.find({run_.processes[process].pid, ordinal});
    if (gpu == gpus_.end()) gpu = gpus_.find({kAnyProcess, ordinal});
    return run_.device_index(gpu != gpus_.end() ? gpu->second : static_cast<int>(ordinal));
  }

  // Start and duration, from the first two columns.
  std::optional<std::pair<std::int64_t, std::int64_t>> interval(const SqliteRows& row) {
    const auto times = row.interval();
    if (!times) ++bad_rows_;
    return times;
  }

  // From the columns start, end, correlationId, streamId, globalPid, deviceId.
  std::optional<DeviceSpan> device_span(const SqliteRows& row) {
    const auto times = interval(row);
    if (!times) return std::nullopt;
    return DeviceSpan{times->first,
                      times->second,
                      row.count(2).value_or(0),
                      row.count(3).value_or(0),
                      process_of(row.integer(4)),
                      device_of(process_of(row.integer(4)), row.count(5).value_or(0))};
  }

  // From the columns start, end, globalTid.
  std::optional<HostSpan> host_span(const SqliteRows& row, NameId name) {
    const auto times = interval(row);
    if (!times) return std::nullopt;
    const auto id = static_cast<std::uint64_t>(row.integer(2).value_or(0));
    return HostSpan{times->first,
                    times->second,
                    name,
                    static_cast<std::uint32_t>(id & kIdMask),
                    0,
                    process_of(row.integer(2))};
  }

  void read_kernels() {
    auto row = file_.select(
        "CUPTI_ACTIVITY_KIND_KERNEL",
        {"start", "end", "correlationId", "streamId", "globalPid", "deviceId", "demangledName", "shortName",
         "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "registersPerThread", "staticSharedMemory",
         "dynamicSharedMemory", "localMemoryPerThread", "graphNodeId"});
    while (row.next()) {
      const auto span = device_span(row);
      if (!span) continue;
      KernelShape shape;
      shape.name = name_of(row.integer(6));
      if (shape.name == 0) shape.name = name_of(row.integer(7));
      shape.device = span->device;
      shape.grid = extent(row, 8);
      shape.block = extent(row, 11);
      shape.registers = row.count(14);
      shape.static_shared_bytes = row.count(15);
      shape.dynamic_shared_bytes = row.count(16);
      shape.local_bytes = row.count(17);
      run_.launches.push_back({*span, run_.intern(shape), row.integer(18).value_or(0) != 0});
    }
    row = file_.select("CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
                       {"start", "end", "correlationId", "streamId", "globalPid", "deviceId"});
    while (row.next()) {
      if (const auto span = device_span(row)) run_.graphs.push_back(*span);
    }
  }

  void read_copies() {
    for (const bool is_memset : {false, true}) {
      auto row = file_.select(is_memset ? "CUPTI_ACTIVITY_KIND_MEMSET" : "CUPTI_ACTIVITY_KIND_MEMCPY",
                              {"start", "end", "correlationId", "streamId", "globalPid", "deviceId", "bytes",
                               "copyKind", "srcKind", "dstKind", "migrationCause"});
      while (row.next()) {
        const auto span = device_span(row);
        if (!span) continue;
        MemoryCopy& copy = run_.copies.emplace_back();
        copy.span = *span;
        if (const auto bytes = row.integer(6); bytes >= 0) copy.bytes = *bytes;
        copy.kind = is_memset ? CopyKind::memset : copy_kind(row.integer(7).value_or(0));
        if (copy.kind == CopyKind::unified && row.integer(10) == kMigratedByUser)
          copy.kind = prefetch_kind(row.integer(7));
        copy.pageable = row.integer(8) == kPageableMemory || row.integer(9) == kPageableMemory;
      }
    }
  }

  void read_host_spans(std::string_view table, std::vector<HostSpan>& spans) {
    auto row = file_.select(table, {"start", "end", "globalTid", "nameId", "correlationId"});
    while (row.next()) {
      auto span = host_span(row, name_of(row.integer(3)));
      if (!span) continue;
      span->correlation = row.count(4).value_or(0);
      spans.push_back(*span);
    }
  }

  void read_ranges() {
    auto row = file_.select("NVTX_EVENTS", {"start", "end", "globalTid", "textId", "text", "eventType"});
    while (row.next()) {
      const auto type = row.integer(5);
      const bool was_closed = row.integer(1).has_value();
      if (!was_closed || (type != kPushPopRange && type != kStartEndRange)) continue;
      const NameId name = row.text(4).empty() ? name_of(row.integer(3)) : run_.names.intern(row.text(4));
      if (const auto span = host_span(row, name)) run_.ranges.push_back(*span);
    }
  }

  void read_devices() {
    auto row = file_.select("TARGET_INFO_GPU", {"id", "name", "computeMajor", "computeMinor", "smCount",
                                                "clockRate", "memoryBandwidth", "l2CacheSize"});
    while (row.next()) {
      for (RunDevice& device : run_.devices) {
        if (row.integer(0) != device.ordinal) continue;
        device.name = row.text(1);
        if (row.count(2) > 0U) device.arch = fmt::format("sm_{}{}", row.text(2), row.text(3));
        if (const auto sms = row.count(4); sms > 0U) device.sm_count = static_cast<int>(*sms);
        if (const auto hz = row.integer(5); hz > 0) device.sm_clock_hz = static_cast<double>(*hz);
        if (const auto rate = row.integer(6); rate > 0)
          device.dram_bytes_per_second = static_cast<double>(*rate);
        if (const auto bytes = row.integer(7); bytes > 0) device.l2_bytes = bytes;
      }
    }
  }

  // The profiler's own warnings often say why it saw no kernels. Those that hold a path stay out.
  void read_diagnostics() {
    constexpr std::int64_t kInformation = 1;
    for (auto row = file_.select("DIAGNOSTIC_EVENT", {"severity", "text"}); row.next();) {
      if (row.integer(0) <= kInformation || row.text(1).find_first_of("/\\") != std::string_view::npos)
        continue;
      // That a program uses no OpenGL or NVTX explains nothing.
      if (contains(row.text(1), "Does the process use") && !contains(row.text(1), "CUDA")) continue;
      run_.notices.push_back({RunNotice::Kind::note, "Nsight Systems reported", std::string(row.text(1))});
    }
  }

  SqliteFile file_;
  Run run_;
  std::unordered_map<std::int64_t, std::string> strings_;
  std::map<std::pair<std::int64_t, std::int64_t>, int> gpus_;  // by process and CUDA's number
  std::size_t bad_rows_ = 0;
};

}  // namespace

Run read_nsys(SqliteFile file) { return ExportReader(std::move(file)).read(); }

}  // namespace kw::profiles
