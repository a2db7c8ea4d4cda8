// PyTorch's profiler trace: Chrome's trace-event JSON, as Kineto writes it.
//
// The file streams past once. Of each event we keep a few dozen bytes or nothing, so memory follows
// the number of launches and not the size of the file.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"
#include "model/run.h"
#include "model/target.h"
#include "profiles/formats/json_cursor.h"
#include "profiles/formats/numbers.h"
#include "profiles/pytorch/stacks.h"
#include "profiles/readers.h"

namespace kw::profiles {
namespace {

// What is kept of a trace stays under about 1 GiB. A kernel, copy, API call or annotation counts as one
// event.
constexpr std::size_t kMostEvents = 16'000'000;
constexpr std::size_t kMostDistinct = 1'000'000;  // names, launch shapes and counter values
constexpr std::size_t kMostNameBytes = std::size_t{256} << 20U;

[[noreturn]] void fail_too_large(std::string_view limit) {
  throw Error(fmt::format("this trace holds more than the limit of {}", limit),
              "record fewer steps, with torch.profiler's schedule");
}

enum class Category : std::uint8_t { unknown, other, kernel, copy, memset, api, range, counters, op, python };

// The capitalised names are those of PyTorch 1.x.
Category category_of(std::string_view name) {
  if (name == "kernel" || name == "Kernel") return Category::kernel;
  if (name == "cuda_runtime" || name == "cuda_driver" || name == "Runtime") return Category::api;
  if (name == "gpu_memcpy" || name == "Memcpy") return Category::copy;
  if (name == "gpu_memset" || name == "Memset") return Category::memset;
  if (name == "user_annotation") return Category::range;
  if (name == "cpu_op" || name == "Operator") return Category::op;
  if (name == "python_function") return Category::python;
  if (name == "cuda_profiler_range") return Category::counters;
  return Category::other;
}

// The text of the members that matter. Numbers are converted only for events that are kept.
struct Event {
  Category category = Category::unknown;
  std::string_view phase, name, pid, tid, start, duration;
  std::string_view device, stream, correlation, registers, shared, bytes;
  std::string_view input_dims, node, forward_thread;
  Extent3 grid{};
  Extent3 block{};
  std::vector<std::pair<std::string_view, std::string_view>> metrics;
};

std::optional<std::int64_t> integer(std::string_view text) { return parse_fixed_point(text, 0); }

std::optional<std::uint32_t> count(std::string_view text) {
  const auto value = integer(text);
  if (!value || *value < 0 || *value > UINT32_MAX) return std::nullopt;
  return static_cast<std::uint32_t>(*value);
}

// Thread and correlation ids only need to tell things apart, so their low bits will do.
std::uint32_t identifier(std::string_view text) {
  return static_cast<std::uint32_t>(integer(text).value_or(0));
}

CopyKind copy_kind(std::string_view name) {
  static constexpr auto kKinds = std::to_array<std::pair<std::string_view, CopyKind>>({
      {"HtoD", CopyKind::host_to_device},
      {"DtoH", CopyKind::device_to_host},
      {"DtoD", CopyKind::device_to_device},
      {"PtoP", CopyKind::peer},
  });
  for (const auto& [word, kind] : kKinds) {
    if (name.find(word) != std::string_view::npos) return kind;
  }
  return CopyKind::other;
}

class TraceReader {
 public:
  explicit TraceReader(JsonCursor& json) : json_(json) {
    run_.format = "kineto";
    run_.process_index(0);
  }

  Run read() && {
    try {
      read_document();
    } catch (const JsonCursor::EndOfInput&) {
      note_damage("the file ends in the middle of the trace");
    } catch (const JsonCursor::Malformed& fault) {
      note_damage(fmt::format("the JSON is malformed at byte {}", fault.offset));
    }
    if (!saw_events_) {
      throw Error("this JSON file is not a PyTorch trace: it has no 'traceEvents'",
                  "write one with torch.profiler's export_chrome_trace()");
    }
    if (events_without_times_ > 0) {
      run_.notices.push_back({RunNotice::Kind::skipped, fmt::format("{} event(s)", events_without_times_),
                              "they have no usable 'ts' and 'dur'"});
    }
    for (RunDevice& device : run_.devices) {
      const auto known = std::ranges::find(described_, device.ordinal, &RunDevice::ordinal);
      if (known != described_.end()) device = *known;
      if (saw_hip_) device.vendor = Vendor::amd;
    }
    std::move(stacks_).attach_to(run_);
    return std::move(run_);
  }

 private:
  void note_damage(std::string why) {
    if (!saw_events_) throw Error("this is not a readable PyTorch trace: " + why);
    run_.notices.push_back({RunNotice::Kind::truncated, "the rest of the trace", std::move(why)});
  }

  void read_document() {
    if (json_.step([&] { return json_.peek(); }) == '[') return read_events();
    json_.step([&] { json_.expect('{'); });
    while (!json_.step([&] { return json_.take('}'); })) {
      const std::string key = json_.step([&] {
        std::string name(json_.string());
        json_.expect(':');
        return name;
      });
      if (key == "traceEvents") {
        read_events();
      } else if (key == "deviceProperties") {
        described_ = json_.step([&] { return read_devices(); });
      } else if (key == "distributedInfo") {
        run_.processes.front().rank = json_.step([&] { return read_rank(); });
      } else {
        json_.step([&] { json_.scalar(); });
      }
      json_.step([&] { json_.skip_separator(); });
    }
  }

  std::optional<int> read_rank() {
    std::optional<int> rank;
    json_.object([&](std::string_view key) {
      const auto value = count(json_.scalar());
      if (key == "rank" && value) rank = static_cast<int>(*value);
    });
    return rank;
  }

  std::vector<RunDevice> read_devices() {
    std::vector<RunDevice> devices;
    for (json_.expect('['); !json_.take(']'); json_.take(',')) {
      if (devices.size() > UINT16_MAX) fail_too_large("65,536 devices");
      RunDevice& device = devices.emplace_back();
      std::string_view major;
      std::string_view minor;
      json_.object([&](std::string_view key) {
        const std::string_view value = json_.scalar();
        if (key == "id") device.ordinal = static_cast<int>(identifier(value));
        if (key == "name") device.name = unescape_json(value);
        if (key == "computeMajor") major = value;
        if (key == "computeMinor") minor = value;
        if (key == "numSms" && count(value) > 0U) device.sm_count = static_cast<int>(identifier(value));
        if (key == "warpSize" && value == "64") device.vendor = Vendor::amd;
      });
      if (device.name.find("AMD") != std::string::npos) device.vendor = Vendor::amd;
      // On ROCm these two numbers do not name one architecture: 9.0 is gfx906, gfx908 or gfx90a.
      if (device.vendor == Vendor::nvidia && count(major) && count(minor)) {
        device.arch = fmt::format("sm_{}{}", major, minor);
      }
    }
    return devices;
  }

  void read_events() {
    json_.step([&] { json_.expect('['); });
    saw_events_ = true;
    Event event;
    while (json_.step([&] { return read_event(event); })) {
      if (event.phase == "X" && event.category > Category::other) keep(event);
    }
  }

  // False at the end of the array.
  bool read_event(Event& event) {
    json_.take(',');
    if (json_.take(']')) return false;
    event = {};
    json_.object([&](std::string_view key) {
      const bool has_use_for_args = event.category != Category::other && event.category != Category::python;
      if (key == "args" && has_use_for_args && json_.peek() == '{') {
        json_.object([&](std::string_view name) { read_argument(name, event); });
      } else if (key == "ts") {
        event.start = time_text(start_text_);
      } else if (key == "dur") {
        event.duration = time_text(duration_text_);
      } else {
        const std::string_view value = json_.scalar();
        if (key == "ph") event.phase = value;
        if (key == "cat") event.category = category_of(value);
        if (key == "name") event.name = value;
        if (key == "pid") event.pid = value;
        if (key == "tid") event.tid = value;
      }
    });
    return true;
  }

  // A time whose decimals a decimal comma split off is put together again in `storage`.
  std::string_view time_text(std::string& storage) {
    const std::string_view whole = json_.scalar();
    const std::string_view decimals = json_.decimals_after_comma();
    return decimals.empty() ? whole : (storage = fmt::format("{}.{}", whole, decimals));
  }

  void read_argument(std::string_view name, Event& event) {
    if (name == "Input Dims") {
      const std::string_view from_here = json_.ahead();
      json_.scalar();
      event.input_dims = from_here.substr(0, from_here.size() - json_.ahead().size());
      return;
    }
    if (event.category != Category::op && (name == "grid" || name == "block") && json_.take('[')) {
      Extent3& extent = name == "grid" ? event.grid : event.block;
      extent = {1, 1, 1};
      for (std::size_t axis = 0; !json_.take(']'); ++axis, json_.take(',')) {
        const auto size = count(json_.scalar());
        if (axis < extent.size()) extent.at(axis) = size.value_or(0);
      }
      return;
    }
    const std::string_view value = json_.scalar();
    if (name == "correlation") event.correlation = value;
    if (event.category == Category::api) return;
    if (name == "Sequence number") event.node = value;
    if (name == "Fwd thread id") event.forward_thread = value;
    if (event.category == Category::op) return;
    if (name == "device") event.device = value;
    if (name == "stream") event.stream = value;
    if (name == "registers per thread") event.registers = value;
    if (name == "shared memory") event.shared = value;
    if (name == "bytes") event.bytes = value;
    if (event.category != Category::kernel && name.find("__") != std::string_view::npos) {
      event.metrics.emplace_back(name, value);
    }
  }

  NameId intern(std::string_view name) {
    const bool has_escapes = name.find('\\') != std::string_view::npos;
    const std::size_t known = run_.names.size();
    const NameId id = has_escapes ? run_.names.intern(unescape_json(name)) : run_.names.intern(name);
    if (run_.names.size() > known) name_bytes_ += name.size();
    if (name_bytes_ > kMostNameBytes) fail_too_large("256 MiB of names");
    return id;
  }

  std::uint16_t device_of(const Event& event) {
    return run_.device_index(static_cast<int>(identifier(event.device.empty() ? event.pid : event.device)));
  }

  ShapeId shape_of(const Event& event) {
    KernelShape shape;
    shape.name = intern(event.name);
    shape.device = device_of(event);
    shape.grid = event.grid;
    shape.block = event.block;
    shape.registers = count(event.registers);
    shape.static_shared_bytes = count(event.shared);  // the trace gives static plus dynamic
    return run_.intern(shape);
  }

  void keep(const Event& event) {
    if (++events_ > kMostEvents) fail_too_large("16 million events");
    if (run_.names.size() + run_.shapes.size() + counter_values_ > kMostDistinct)
      fail_too_large("a million distinct names, launch shapes and counter values");
    // The times of these events are the profiled span divided evenly, so they mean nothing.
    if (event.category == Category::counters) return keep_counters(event);

    const auto start = parse_fixed_point(event.start, 3);
    const auto duration = parse_fixed_point(event.duration, 3);
    if (event.category == Category::op || event.category == Category::python) {
      // A built-in function has no line, and its name holds an address.
      const bool is_built_in =
          event.category == Category::python && event.name.find("): ") == std::string_view::npos;
      if (!start || !duration || *duration < 0 || is_built_in || !stacks_.has_room()) return;
      const HostSpan call{*start, *duration, intern(event.name), identifier(event.tid)};
      return event.category == Category::op ? keep_operator(call, event) : stacks_.add_function(call);
    }
    if (!start || !duration || *duration < 0) {
      ++events_without_times_;
      return;
    }
    if (event.category == Category::api || event.category == Category::range) {
      const bool is_api = event.category == Category::api;
      saw_hip_ |= is_api && event.name.starts_with("hip");
      run_.processes.front().pid = integer(event.pid).value_or(0);
      (is_api ? run_.api_calls : run_.ranges)
          .push_back({*start, *duration, intern(event.name), identifier(event.tid),
                      identifier(event.correlation), 0});
      return;
    }
    const DeviceSpan span{*start,
                          *duration,
                          identifier(event.correlation),
                          identifier(event.stream.empty() ? event.tid : event.stream),
                          0,
                          device_of(event)};
    if (event.category == Category::kernel) {
      run_.launches.push_back({span, shape_of(event)});
      return;
    }
    MemoryCopy& copy = run_.copies.emplace_back();
    copy.span = span;
    if (const auto bytes = integer(event.bytes); bytes >= 0) copy.bytes = *bytes;
    copy.kind = event.category == Category::memset ? CopyKind::memset : copy_kind(event.name);
    copy.pageable = event.name.find("Pageable") != std::string_view::npos;
  }

  void keep_operator(const HostSpan& call, const Event& event) {
    if (stacks_.is_inside_last_operator(call)) return;
    // Shapes are an extra, and must not bring a trace to its limit of names.
    const bool has_room = run_.names.size() < kMostDistinct / 2;
    stacks_.add_operator({call, has_room ? intern(shapes_text(event.input_dims)) : 0, count(event.node),
                          identifier(event.forward_thread) != 0});
  }

  void keep_counters(const Event& event) {
    KernelCounters& counters = run_.counters.emplace_back();
    counters.shape = shape_of(event);
    counter_values_ += 1 + event.metrics.size();
    for (const auto& [name, text] : event.metrics) {
      double value = 0;
      const auto error = std::from_chars(text.data(), text.data() + text.size(), value).ec;
      if (error == std::errc() && std::isfinite(value)) counters.metrics[std::string(name)].value = value;
    }
  }

  JsonCursor& json_;
  Run run_;
  TraceStacks stacks_;
  std::vector<RunDevice> described_;
  std::string start_text_;
  std::string duration_text_;
  std::size_t events_ = 0;
  std::size_t counter_values_ = 0;
  std::size_t name_bytes_ = 0;
  std::size_t events_without_times_ = 0;
  bool saw_events_ = false;
  bool saw_hip_ = false;
};

}  // namespace

Run read_kineto(JsonCursor& json) { return TraceReader(json).read(); }

}  // namespace kw::profiles
