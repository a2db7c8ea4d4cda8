#include "commands/triage/trace.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace kw::triage {
namespace {

std::string text_of(const Json& value) { return value.text().value_or(""); }
int int_of(const Json& value) { return static_cast<int>(value.integer().value_or(0)); }

std::vector<std::string> texts_of(const Json& array) {
  std::vector<std::string> texts;
  for (const Json& item : array.items()) texts.push_back(text_of(item));
  return texts;
}

Location location_of(const Json& event) {
  return {.file = text_of(event["file"]), .line = static_cast<std::uint32_t>(int_of(event["line"]))};
}

Snapshot snapshot_of(const Json& files) { return {text_of(files["text"]), text_of(files["json"])}; }

Lowering lowering_of(const Json& event) {
  Lowering lowering{.id = text_of(event["lowering"]),
                    .pid = int_of(event["pid"]),
                    .thread = int_of(event["thread"]),
                    .kernel = text_of(event["kernel"]),
                    .call = location_of(event),
                    .target = text_of(event["target"]),
                    .platform = text_of(event["platform"]),
                    .target_source = text_of(event["target_source"]),
                    .current_target = text_of(event["current_target"]),
                    .opt_level = int_of(event["opt_level"]),
                    .disabled_passes = texts_of(event["disabled_passes"]),
                    .gpu = text_of(event["gpu"]),
                    .kernel_files = texts_of(event["kernel_files"])};
  for (const auto& [key, value] : event["config"].members()) lowering.config[key] = text_of(value);
  return lowering;
}

RaisedException exception_of(const Json& event) {
  RaisedException raised{.pid = int_of(event["pid"]),
                         .uncaught = event["event"].text() == "exception",
                         .type = text_of(event["type"]),
                         .message = text_of(event["message"]),
                         .lowering = text_of(event["lowering"]),
                         .step = static_cast<std::size_t>(std::max(0, int_of(event["step"]))),
                         .device_source = text_of(event["device_source"])};
  for (const Json& frame : event["frames"].items()) {
    const Location place = location_of(frame);
    raised.frames.push_back({text_of(frame["function"]), place.file, place.line});
  }
  return raised;
}

FatalSignal signal_of(const Json& event) {
  FatalSignal signal{.pid = int_of(event["pid"]),
                     .thread = int_of(event["thread"]),
                     .number = int_of(event["number"]),
                     .maps = texts_of(event["maps"])};
  for (const std::string& address : texts_of(event["addresses"]))
    signal.addresses.push_back(static_cast<std::uint64_t>(parse_integer(address).value_or(0)));
  return signal;
}

void advance(Lowering& lowering, const std::string& kind, const Json& event) {
  if (kind == "enter") {
    const std::string name = text_of(event["name"]);
    const auto earlier = std::ranges::count(lowering.steps, name, &Step::name);
    lowering.steps.push_back({.name = name,
                              .occurrence = static_cast<int>(earlier) + 1,
                              .expression = text_of(event["expression"]),
                              .before = snapshot_of(event["before"])});
    lowering.abandoned = false;
  } else if (kind == "leave" && !lowering.steps.empty()) {
    lowering.steps.back().finished = true;
  } else if (kind == "output" && !lowering.steps.empty()) {
    lowering.steps.back().after = snapshot_of(event["after"]);
  } else if (kind == "phase") {
    lowering.phase = text_of(event["name"]);
  } else if (kind == "lowered") {
    lowering.source = text_of(event["source"]);
  } else if (kind == "throw" || kind == "abandoned") {
    lowering.abandoned = true;
  }
}

void record(PassTrace& trace, const Json& event) {
  const std::string kind = text_of(event["event"]);
  const int pid = int_of(event["pid"]);
  if (kind == "bundle") {
    trace.version = event["version"].integer();
  } else if (kind == "process") {
    trace.processes[pid] = {text_of(event["executable"]), text_of(event["version"]),
                            text_of(event["machine"])};
  } else if (kind == "tilelang") {
    trace.tilelang = {pid,
                      event["fork"].boolean() == true,
                      text_of(event["version"]),
                      text_of(event["package"]),
                      text_of(event["script"]),
                      texts_of(event["libraries"]),
                      text_of(event["templates"])};
  } else if (kind == "lowering") {
    trace.lowerings.push_back(lowering_of(event));
  } else if (kind == "signal") {
    trace.signals.push_back(signal_of(event));
  } else if (kind == "experiment") {
    trace.experiments.push_back({text_of(event["kind"]), text_of(event["change"]), int_of(event["child"]),
                                 event["ok"].boolean() == true, int_of(event["signal"])});
  } else if (kind == "hook-error") {
    trace.hook_errors.push_back(text_of(event["what"]) + ": " + text_of(event["message"]));
  } else if (kind == "stopped") {
    trace.stopped_at = location_of(event);
  } else if (kind == "substituted") {
    trace.substituted = true;
  } else if (kind.starts_with("device-")) {
    trace.processes[pid].compiling = text_of(event["source"]);
  }
  if (!event["type"].is_null()) trace.exceptions.push_back(exception_of(event));

  const auto lowering = std::ranges::find(trace.lowerings.rbegin(), trace.lowerings.rend(),
                                          text_of(event["lowering"]), &Lowering::id);
  if (lowering != trace.lowerings.rend()) advance(*lowering, kind, event);
}

}  // namespace

std::string Step::label() const {
  return occurrence == 1 ? name : fmt::format("{} (run {})", name, occurrence);
}

bool Lowering::is_on(const std::string& key) const {
  const auto value = config.find(key);
  return value != config.end() && (value->second == "true" || value->second == "1");
}

const Lowering* PassTrace::find_lowering(std::string_view id) const {
  const auto found = std::ranges::find(lowerings, id, &Lowering::id);
  return found == lowerings.end() ? nullptr : &*found;
}

PassTrace parse_trace(std::string_view log) {
  PassTrace trace;
  for (const std::string_view line : split_lines(log)) {
    if (trim(line).empty()) continue;
    try {
      record(trace, Json::parse(line));
    } catch (const Error& error) {
      trace.hook_errors.push_back(fmt::format("reading a line of {}: {}", kEventsFile, error.what()));
    }
  }
  return trace;
}

std::string trace_header() {
  return fmt::format("{{\"event\": \"bundle\", \"version\": {}}}\n", kBundleVersion);
}

std::string read_recorded(const fs::path& folder, const std::string& name) {
  if (name.empty() || !is_inside(folder / name, folder))
    fail("{} names a file '{}' that is not in the bundle", (folder / kEventsFile).string(), name);
  return read_file(folder / name);
}

}  // namespace kw::triage
