// One reader for each family of formats. A text reader gives nothing if the text is not its own.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/error.h"
#include "model/run.h"

namespace kw::profiles {

inline constexpr std::string_view kNcuReportMagic{"NVR\0", 4};
inline constexpr std::string_view kSqliteMagic{"SQLite format 3\0", 16};

Run read_ncu_report(std::string_view bytes);
std::optional<Run> read_ncu_csv(std::string_view text);
std::optional<Run> read_ncu_text(std::string_view text);

class SqliteFile;
Run read_nsys(SqliteFile file);
Run read_rocpd(SqliteFile file);
Run read_ascend_database(SqliteFile file);

// Has `nsys` export the report into a temporary folder, and reads that.
inline constexpr std::string_view kNsysReportMagic = "NVIDIA Tegra Profiler Report";
Run read_nsys_report(const std::filesystem::path& path);

// What `nsys stats` prints or saves, and the statistics of rocprof.
std::optional<Run> read_nsys_stats(std::string_view text);
std::optional<Run> read_rocprof_stats(std::string_view text);

// Called with the bytes that a streaming reader is done with.
using Release = std::function<void(std::string_view)>;
// The launches of `nsys stats`, a window at a time. Nothing if the text holds anything else after its header.
std::optional<Run> stream_nsys_trace(std::string_view text, const Release& release);
bool is_xplane(std::string_view bytes);
Run read_xplane(std::string_view bytes, const Release& release);

// What is kept of a trace stays under about 1 GiB. A streaming reader calls this for each event.
inline void expect_within_limits(const Run& run, std::size_t other_events = 0) {
  if (other_events + run.launches.size() + run.copies.size() + run.api_calls.size() + run.ranges.size() >
          16'000'000 ||
      run.names.size() + run.shapes.size() + run.counters.size() > 1'000'000) {
    throw Error("this trace holds more than the limit of 16 million events or a million distinct kernels",
                "record fewer steps");
  }
}

// Fills as much of the buffer as it can and returns how much that was; 0 is the end.
using ChunkSource = std::function<std::size_t(std::span<char>)>;
class JsonCursor;
// Reads one trace, and leaves the cursor after it.
Run read_kineto(JsonCursor& json);
Run read_rocprof_json(JsonCursor& json);
Run read_ascend_trace(JsonCursor& json);

std::optional<Run> read_rocprof_csv(std::string_view text);

// Names the devices, from the agent_info.csv that rocprofv3 writes beside its other files.
void describe_amd_devices(std::string_view agent_info, Run& run);

// Adds the copies, HIP calls or ROCTx ranges of another of those files.
void add_rocprof_trace(std::string_view text, Run& run);

std::optional<Run> read_ascend_tasks(std::string_view text);
// `msprof op` spreads one operator over several files; either text may be empty.
std::optional<Run> read_ascend_operator(std::string_view basic_info, std::string_view pipes);

}  // namespace kw::profiles
