#include "capture/latency_file.h"

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "base/text.h"
#include "base/unicode.h"

namespace kw {

std::optional<LatencyFile> parse_latency_report(std::string_view bytes) {
  constexpr std::size_t kLargestReport = std::size_t{4} << 20U;
  if (bytes.size() > kLargestReport || !looks_like_text(bytes)) return std::nullopt;
  const std::string text = decode_text(bytes);
  if (!trim(text).starts_with('{') || !contains(text, "\"latency\"") || contains(text, "\"traceEvents\""))
    return std::nullopt;
  const Json report = Json::parse(text);
  if (report["command"].text() != "latency") return std::nullopt;

  const auto positive = [](const Json& value) { return value.number() > 0 ? value.number() : std::nullopt; };
  LatencyFile saved;
  for (const char* name : {"device", "api", "driver", "cpu", "kernel", "tracer"})
    saved.conditions[name] = report[name].text().value_or("");
  saved.launch_floor_ns = positive(report["launch_floor_ns"]);
  for (const Json& item : report["measurements"].items()) {
    LatencyFile::Measurement& measurement = saved.measurements.emplace_back();
    measurement.name = item["name"].text().value_or("");
    measurement.mean_ns = positive(item["mean_ns"]);
    for (const Json& repeat : item["repeats_ns"].items()) {
      if (const auto time = positive(repeat)) measurement.repeats_ns.push_back(*time);
    }
  }
  return saved;
}

}  // namespace kw
