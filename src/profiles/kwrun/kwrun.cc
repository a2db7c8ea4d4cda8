// Each process numbers its own names, shapes and devices, so the parser keeps a Writer for each
// and translates into the one Run as records go by.
#include "profiles/kwrun/kwrun.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "profiles/kwrun/chunks.h"
#include "profiles/kwrun/format.h"
#include "profiles/kwrun/lines.h"
#include "profiles/kwrun/native_frames.h"
#include "profiles/kwrun/parts.h"

namespace kw {
namespace {

using kwrun::Fields;
using kwrun::kLatestTime;
using kwrun::kLongestDuration;
using kwrun::RecordType;

struct WritingProcess {
  std::uint16_t process = 0;
  std::string program;
  bool ended = false;
  std::unordered_map<std::uint64_t, NameId> names{{0, 0}};
  std::unordered_map<std::uint64_t, ShapeId> shapes;
  std::unordered_map<std::uint64_t, FrameId> frames{{0, 0}};
  std::vector<std::pair<std::uint32_t, FrameId>> origins;  // by correlation
  std::map<std::uint32_t, std::uint16_t> devices;
  std::set<NameId> debug_builds;
  // Threads hand in their records separately, so the end of a range may come before its beginning.
  std::unordered_map<std::uint64_t, HostSpan> range_begins;
  std::unordered_map<std::uint64_t, std::int64_t> range_ends;
};

// A record refers to something that was defined in a lost chunk.
struct Undefined {};

template <class Id>
Id look_up(const std::unordered_map<std::uint64_t, Id>& table, std::uint64_t id) {
  const auto found = table.find(id);
  if (found == table.end()) throw Undefined{};
  return found->second;
}

CopyKind copy_kind(std::uint64_t code) {
  constexpr CopyKind kKinds[] = {
      CopyKind::other, CopyKind::host_to_device, CopyKind::device_to_host, CopyKind::device_to_device,
      CopyKind::peer,  CopyKind::memset,         CopyKind::unified};
  return code < std::size(kKinds) ? kKinds[code] : CopyKind::other;
}

template <class Container>
std::uint16_t next_index(const Container& items, std::string_view what) {
  if (items.size() >= UINT16_MAX) fail("it has more than {} {}", UINT16_MAX, what);
  return static_cast<std::uint16_t>(items.size());
}

class Parser {
 public:
  void add_file(std::string_view bytes) {
    recording_.damaged_bytes += kwrun::for_each_chunk(
        bytes, [&](std::uint32_t writer, ByteReader payload) { read_chunk(writer, payload); });
  }

  Recording finish() && {
    run().format = "kwrun";
    for (auto& [id, writer] : writers_) close_ranges(writer);
    attach_origins();
    native_frames_.expand(recording_);
    kwrun::keep_typical_counters(run(), measurements_);
    kwrun::cut_pauses(run(), std::move(pauses_));
    add_notices();
    return std::move(recording_);
  }

 private:
  Run& run() { return recording_.run; }

  void read_chunk(std::uint32_t writer_id, ByteReader payload) {
    time_ = 0;
    while (!payload.at_end()) {
      const std::uint64_t type = payload.read_uleb128();
      const std::uint64_t length = payload.read_uleb128();
      Fields fields(payload.slice(payload.position(), length));
      payload.skip(length);
      if (type > UINT8_MAX) continue;
      try {
        if (writer_id == 0) {
          read_launcher_record(static_cast<RecordType>(type), fields);
        } else {
          read_agent_record(writer(writer_id), static_cast<RecordType>(type), fields);
        }
      } catch (const Undefined&) {
        ++run().dropped_records;
      }
    }
  }

  WritingProcess& writer(std::uint32_t id) {
    const auto [entry, is_new] = writers_.try_emplace(id);
    if (is_new) {
      entry->second.process = next_index(run().processes, "processes");
      run().processes.emplace_back();
      pauses_.emplace_back();
    }
    return entry->second;
  }

  std::uint16_t device(WritingProcess& writer, std::uint32_t ordinal) {
    const auto [entry, is_new] = writer.devices.try_emplace(ordinal);
    if (is_new) {
      entry->second = next_index(run().devices, "devices");
      run().devices.emplace_back().ordinal = static_cast<int>(ordinal);
    }
    return entry->second;
  }

  std::int64_t read_time(Fields& fields) {
    time_ += static_cast<std::uint64_t>(fields.difference());
    if (time_ > kLatestTime) throw Error("it has a time out of range");
    return static_cast<std::int64_t>(time_);
  }

  DeviceSpan read_span(const WritingProcess& writer, Fields& fields) {
    return {read_time(fields), fields.duration(), fields.small(), fields.small(), writer.process};
  }

  void read_launcher_record(RecordType type, Fields& fields) {
    if (type == RecordType::session) {
      fields.text();  // the id
      recording_.command.resize(fields.count());
      for (std::string& word : recording_.command) word = fields.text();
    } else if (type == RecordType::exit) {
      fields.difference();  // the status and the signal, which no report on a saved run needs
      fields.number();
      recording_.rank_files = fields.small();
    } else if (type == RecordType::native_lines) {
      read_native_lines(fields);
    }
  }

  void read_native_lines(Fields& fields) {
    const kwrun::NativeFrames::CodeAddress address{run().names.intern(fields.text()), fields.number()};
    std::vector<HostFrame> lines(fields.count());
    for (HostFrame& frame : lines)
      frame = {0, run().names.intern(fields.text()), run().names.intern(fields.text()), fields.small()};
    native_frames_.add_lines(address, std::move(lines));
  }

  void read_agent_record(WritingProcess& writer, RecordType type, Fields& fields) {
    switch (type) {
      case RecordType::process:
        return read_process(writer, fields);
      case RecordType::process_end:
        writer.ended = true;
        return;
      case RecordType::name: {
        const std::uint64_t id = fields.number();
        writer.names[id] = run().names.intern(fields.text());
        return;
      }
      case RecordType::device:
        return read_device(writer, fields);
      case RecordType::shape:
        return read_shape(writer, fields);
      case RecordType::kernel:
        return read_kernel(writer, fields);
      case RecordType::copy:
        return read_copy(writer, fields);
      case RecordType::api_call:
        return read_api_call(writer, fields);
      case RecordType::mark:
        return read_mark(writer, fields);
      case RecordType::replay:
        return read_replay(writer, fields);
      case RecordType::counters:
        return read_counters(writer, fields);
      case RecordType::stalls:
        return read_stalls(writer, fields);
      case RecordType::debug_build:
        writer.debug_builds.insert(look_up(writer.names, fields.number()));
        return;
      case RecordType::line_table: {
        const std::uint64_t module = fields.number();
        return source_lines_.add_table(module, fields.text());
      }
      case RecordType::stalled_places:
        return read_stalled_places(writer, fields);
      case RecordType::blocks:
        return read_blocks(writer, fields);
      case RecordType::frame:
        return read_frame(writer, fields);
      case RecordType::native_frame:
        return read_native_frame(writer, fields);
      case RecordType::load:
        return read_load(writer, fields);
      case RecordType::origin: {
        const std::uint32_t correlation = fields.small();
        writer.origins.emplace_back(correlation, look_up(writer.frames, fields.number()));
        return;
      }
      case RecordType::sample:
        return read_sample(writer, fields);
      case RecordType::notice:
        return read_notice(fields);
      case RecordType::dropped:
        run().dropped_records += fields.number(kLongestDuration);
        return;
      default:
        return;
    }
  }

  void read_process(WritingProcess& writer, Fields& fields) {
    RunProcess& process = run().processes[writer.process];
    process.pid = fields.small();
    if (const std::int64_t rank = fields.difference(); rank >= 0 && rank <= INT32_MAX) {
      process.rank = static_cast<int>(rank);
    }
    fields.text();  // the session
    writer.program = fields.text();
  }

  void read_device(WritingProcess& writer, Fields& fields) {
    const std::uint32_t ordinal = fields.small();
    RunDevice device{.ordinal = static_cast<int>(ordinal)};
    device.name = fields.text();
    const std::uint32_t major = fields.small();
    const std::uint32_t minor = fields.small();
    if (major != 0) device.arch = fmt::format("sm_{}{}", major, minor);
    if (const std::uint64_t sms = fields.number(UINT16_MAX)) device.sm_count = static_cast<int>(sms);
    if (const double khz = fields.small()) device.sm_clock_hz = khz * 1e3;
    const double memory_hz = fields.small() * 1e3;
    const double bus_bytes = fields.small() / 8.0;
    if (const std::uint32_t l2_bytes = fields.small()) device.l2_bytes = l2_bytes;
    const bool integrated = fields.number() != 0;
    on_jetson_ = on_jetson_ || integrated;
    // A Jetson's driver reports the GPU's clock as the memory's, so the product would be wrong.
    if (!integrated && memory_hz * bus_bytes > 0) device.dram_bytes_per_second = 2 * memory_hz * bus_bytes;

    // Processes number one GPU as they like, but agree on its UUID.
    const std::string uuid = fields.has_more() ? fields.text() : "";
    if (const auto known = devices_by_uuid_.find(uuid); known != devices_by_uuid_.end()) {
      writer.devices[ordinal] = known->second;
      return;
    }
    const std::uint16_t index = this->device(writer, ordinal);
    run().devices[index] = std::move(device);
    if (!uuid.empty()) devices_by_uuid_[uuid] = index;
  }

  void read_shape(WritingProcess& writer, Fields& fields) {
    const std::uint64_t id = fields.number();
    const NameId name = look_up(writer.names, fields.number());
    writer.shapes[id] = run().intern({.name = name,
                                      .device = device(writer, fields.small()),
                                      .grid = fields.extent(),
                                      .block = fields.extent(),
                                      .registers = fields.small(),
                                      .static_shared_bytes = fields.small(),
                                      .dynamic_shared_bytes = fields.small(),
                                      .local_bytes = fields.small(),
                                      .debug_build = writer.debug_builds.contains(name)});
  }

  void add_launch(DeviceSpan span, ShapeId shape, bool from_graph) {
    span.device = run().shapes[shape].device;
    run().launches.push_back({span, shape, from_graph});
  }

  void read_kernel(WritingProcess& writer, Fields& fields) {
    const DeviceSpan span = read_span(writer, fields);
    const ShapeId shape = look_up(writer.shapes, fields.number());
    add_launch(span, shape, fields.number() != 0);
  }

  void read_copy(WritingProcess& writer, Fields& fields) {
    DeviceSpan span = read_span(writer, fields);
    span.device = device(writer, fields.small());
    run().copies.push_back({span, fields.number(), copy_kind(fields.number()), fields.number() != 0});
  }

  void read_api_call(WritingProcess& writer, Fields& fields) {
    HostSpan call{.start_ns = read_time(fields), .duration_ns = fields.duration(), .process = writer.process};
    call.correlation = fields.small();
    call.thread = fields.small();
    call.name = look_up(writer.names, fields.number());
    run().api_calls.push_back(call);
  }

  void read_frame(WritingProcess& writer, Fields& fields) {
    const std::uint64_t id = fields.number();
    run().frames.push_back({look_up(writer.frames, fields.number()), look_up(writer.names, fields.number()),
                            look_up(writer.names, fields.number()), fields.small()});
    writer.frames[id] = static_cast<FrameId>(run().frames.size() - 1);
  }

  void read_native_frame(WritingProcess& writer, Fields& fields) {
    const std::uint64_t id = fields.number();
    const FrameId caller = look_up(writer.frames, fields.number());
    const kwrun::NativeFrames::CodeAddress address{look_up(writer.names, fields.number()), fields.number()};
    native_frames_.add_frame(writer.frames[id] = static_cast<FrameId>(run().frames.size()), address);
    run().frames.push_back({.caller = caller});
  }

  void read_load(WritingProcess& writer, Fields& fields) {
    LoadSample sample{read_time(fields), fields.duration(), device(writer, fields.small())};
    for (std::size_t i = 0; i < kGauges; ++i) {
      const std::uint64_t value = fields.number(kLongestDuration);
      const float unit = counts_bytes(static_cast<Gauge>(i)) ? 1 : 0.001F;
      sample.values.at(i) = value != 0 ? static_cast<float>(value - 1) * unit : NAN;
    }
    if (sample.duration_ns > 0) recording_.load.push_back(sample);
  }

  void read_sample(WritingProcess& writer, Fields& fields) {
    run().samples.push_back({.start_ns = read_time(fields),
                             .thread = fields.small(),
                             .process = writer.process,
                             .stack = look_up(writer.frames, fields.number())});
  }

  // A call's stack is written as it is made, and the call itself when CUPTI hands it in.
  void attach_origins() {
    std::vector<const WritingProcess*> by_process(run().processes.size());
    for (auto& [id, writer] : writers_) {
      std::ranges::sort(writer.origins);
      by_process[writer.process] = &writer;
    }
    for (HostSpan& call : run().api_calls) {
      const auto& origins = by_process[call.process]->origins;
      const auto found = std::ranges::lower_bound(origins, std::pair(call.correlation, FrameId{0}));
      if (found != origins.end() && found->first == call.correlation) call.stack = found->second;
    }
  }

  void read_mark(WritingProcess& writer, Fields& fields) {
    const std::int64_t time = read_time(fields);
    const std::uint64_t code = fields.number();
    const std::uint64_t id = fields.number();
    const std::uint32_t thread = fields.small();
    if (code == static_cast<std::uint64_t>(kwrun::MarkCode::begin)) {
      writer.range_begins[id] = {time, 0, look_up(writer.names, fields.number()), thread, 0, writer.process};
    } else if (code == static_cast<std::uint64_t>(kwrun::MarkCode::end)) {
      writer.range_ends[id] = time;
    }
  }

  void close_ranges(WritingProcess& writer) {
    const std::size_t first = run().ranges.size();
    for (auto& [id, range] : writer.range_begins) {
      const auto end = writer.range_ends.find(id);
      if (end == writer.range_ends.end() || end->second < range.start_ns) continue;
      range.duration_ns = end->second - range.start_ns;
      run().ranges.push_back(range);
    }
    std::ranges::sort(run().ranges.begin() + static_cast<std::ptrdiff_t>(first), run().ranges.end(), {},
                      &HostSpan::start_ns);
  }

  // The replayed launch is not in the trace. It takes its place at the start of the pause.
  void read_replay(WritingProcess& writer, Fields& fields) {
    DeviceSpan span = read_span(writer, fields);
    const std::uint64_t shape = fields.number();
    const std::int64_t kernel_ns = fields.duration();
    pauses_[writer.process].push_back({span.start_ns, span.duration_ns, kernel_ns});
    recording_.paused_ns += static_cast<std::uint64_t>(span.duration_ns);
    if (shape == 0) return;
    span.duration_ns = kernel_ns != 0 ? kernel_ns : kUnknownTime;
    add_launch(span, look_up(writer.shapes, shape), false);
  }

  // Counters and stalls of one launch come in two records.
  KernelCounters& counters_of(ShapeId shape) {
    const auto [entry, is_new] = counters_by_shape_.try_emplace(shape, run().counters.size());
    if (is_new) {
      run().counters.push_back({.shape = shape});
      ++recording_.measured_kernels;
    }
    return run().counters[entry->second];
  }

  void read_counters(WritingProcess& writer, Fields& fields) {
    const ShapeId shape = look_up(writer.shapes, fields.number());
    counters_of(shape);
    MetricSet& metrics = measurements_[shape].emplace_back();
    recording_.passes = std::max(recording_.passes, fields.number());
    for (std::uint64_t left = fields.count(); left != 0; --left) {
      const std::string& name = run().names[look_up(writer.names, fields.number())];
      const double value = fields.real();
      if (std::isfinite(value)) metrics[name] = {.value = value, .provenance = Provenance::measured};
    }
  }

  void read_stalls(WritingProcess& writer, Fields& fields) {
    KernelCounters& counters = counters_of(look_up(writer.shapes, fields.number()));
    const auto name = [&] { return run().names[look_up(writer.names, fields.number())]; };
    for (std::uint64_t left = fields.count(); left != 0; --left) {
      counters.stalls.push_back({name(), fields.small(), name(), fields.number(kLongestDuration)});
    }
  }

  void read_stalled_places(WritingProcess& writer, Fields& fields) {
    KernelCounters& counters = counters_of(look_up(writer.shapes, fields.number()));
    const auto name = [&]() -> const std::string& {
      return run().names[look_up(writer.names, fields.number())];
    };
    for (std::uint64_t left = fields.count(); left != 0; --left) {
      const std::uint64_t module = fields.number();
      const std::string& function = name();
      StallSamples stall = source_lines_.place(module, function, fields.number());
      stall.reason = name();
      stall.samples = fields.number(kLongestDuration);
      counters.stalls.push_back(std::move(stall));
    }
  }

  void read_blocks(WritingProcess& writer, Fields& fields) {
    BlockMap map{run().names[look_up(writer.names, fields.number())], device(writer, fields.small()),
                 fields.extent(), fields.extent()};
    if (volume(map.grid) == 0) throw Error("it has a block map of an empty grid");
    for (std::uint64_t left = fields.count(); left != 0; --left) {
      map.blocks.push_back({static_cast<std::uint32_t>(fields.number(UINT16_MAX)),
                            fields.number(kLongestDuration), fields.number(kLongestDuration)});
    }
    recording_.block_maps.push_back(std::move(map));
  }

  void read_notice(Fields& fields) {
    std::vector<std::string>& details = notices_[fields.text()];
    std::string detail = fields.text();
    if (std::ranges::find(details, detail) == details.end()) details.push_back(std::move(detail));
  }

  void add_notices() {
    using Kind = RunNotice::Kind;
    recording_.agent_notices = kwrun::word_notices(notices_, on_jetson_);
    for (const AgentNotice& notice : recording_.agent_notices) {
      run().notices.push_back(
          {Kind::skipped, notice.what, notice.cure.empty() ? notice.why : notice.why + "; " + notice.cure});
    }
    if (recording_.damaged_bytes != 0) {
      run().notices.push_back({Kind::truncated,
                               count_of(recording_.damaged_bytes, "byte") + " of the run file",
                               "they are cut short or damaged"});
    }
    for (const auto& [id, writer] : writers_) {
      if (writer.ended) continue;
      const std::string& process = recording_.unended.emplace_back(
          fmt::format("process {} ({})", run().processes[writer.process].pid, writer.program));
      if (writer.devices.empty()) continue;
      run().notices.push_back({Kind::truncated, "the end of " + process,
                               "it was killed or is still running, so up to its last second is missing"});
    }
  }

  Recording recording_;
  kwrun::SourceLines source_lines_;
  kwrun::NativeFrames native_frames_;
  std::map<std::uint32_t, WritingProcess> writers_;
  std::vector<std::vector<kwrun::Pause>> pauses_;
  std::map<ShapeId, std::size_t> counters_by_shape_;
  std::map<ShapeId, std::vector<MetricSet>> measurements_;
  std::map<std::string, std::uint16_t> devices_by_uuid_;
  std::map<std::string, std::vector<std::string>> notices_;
  std::uint64_t time_ = 0;
  bool on_jetson_ = false;
};

}  // namespace

Recording read_recording(const std::vector<std::string_view>& files) {
  Parser parser;
  for (const std::string_view file : files) parser.add_file(file);
  return std::move(parser).finish();
}

}  // namespace kw
