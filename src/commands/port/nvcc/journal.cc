#include "commands/port/nvcc/journal.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/pattern.h"
#include "commands/port/nvcc/unit_files.h"

namespace kw::port {
namespace {

void write_members(JsonWriter& json, const CompiledUnit& unit) {
  json.field("file", unit.file);
  json.field("compiled", unit.compiled);
  json.field("cuda_arch", unit.cuda_arch);
  json.field("kernels", unit.kernels);
  json.field("edits", unit.edits);
}

void write_place(JsonWriter& json, const Location& place) {
  json.field("file", place.file.empty() ? "" : spelled(place.file));
  json.field("line", place.line);
  json.field("column", place.column);
  json.field("kernel", place.kernel);
}

void write_finding(JsonWriter& json, const Finding& finding) {
  json.field("rule", finding.rule);
  json.field("severity", static_cast<int>(finding.severity));
  json.field("message", finding.message);
  json.field("fix", finding.fix);
  write_place(json, finding.location);
  json.objects("evidence", finding.evidence, [&](const Evidence& evidence) {
    json.field("text", evidence.text);
    json.field("excerpt", evidence.excerpt);
    write_place(json, evidence.location);
  });
}

std::string text_of(const Json& json) { return json.text().value_or(""); }

template <typename Number>
std::optional<Number> number_of(const Json& json) {
  const auto number = json.integer();
  return number ? std::optional(static_cast<Number>(*number)) : std::nullopt;
}

Location read_place(const Json& json) {
  return {.file = text_of(json["file"]),
          .line = number_of<std::uint32_t>(json["line"]).value_or(0),
          .column = number_of<std::uint32_t>(json["column"]).value_or(0),
          .kernel = text_of(json["kernel"])};
}

Finding read_finding(const Json& json) {
  Finding finding{.rule = text_of(json["rule"]),
                  .severity = number_of<Severity>(json["severity"]).value_or(Severity::error),
                  .message = text_of(json["message"]),
                  .location = read_place(json),
                  .fix = text_of(json["fix"])};
  for (const Json& item : json["evidence"].items())
    finding.evidence.push_back({text_of(item["text"]), read_place(item), text_of(item["excerpt"])});
  return finding;
}

}  // namespace

bool is_probe(const std::string& file) {
  static const Pattern probes(
      "/(CMakeC\\w*Compiler\\w+\\.\\w+$|CMakeScratch/|CMakeTmp/|meson-private/|conftest\\.)");
  return probes.found_in(spelled(file));
}

void write_units(JsonWriter& json, std::span<const CompiledUnit> units) {
  json.objects("units", units, [&](const CompiledUnit& unit) { write_members(json, unit); });
}

bool add_to_journal(const CompiledUnit& unit) {
  // A server that a build started, such as sccache's, may outlive the folder.
  const std::optional<fs::path> folder = environment(kJournalVariable);
  if (!folder || !fs::is_directory(*folder)) return false;
  Output out;
  JsonWriter json(out, 0);
  json.object([&] {
    write_members(json, unit);
    json.field("path", spelled(unit.file));
    json.field("target", unit.target);
    json.field("unexamined", unit.unexamined);
    json.field("is_probe", unit.is_probe);
    json.objects("findings", unit.findings, [&](const Finding& finding) { write_finding(json, finding); });
  });
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  write_file(*folder / fmt::format("{:020}-{}.json", now, ::getpid()), out.take());
  return true;
}

std::vector<CompiledUnit> read_journal(const fs::path& folder) {
  std::vector<fs::path> files{fs::directory_iterator(folder), fs::directory_iterator()};
  std::ranges::sort(files);
  std::vector<CompiledUnit> units;
  for (const fs::path& file : files) {
    if (file.extension() != ".json") continue;  // The draft of a compile that was killed.
    const Json json = Json::parse(read_file(file));
    CompiledUnit& unit =
        units.emplace_back(CompiledUnit{.file = text_of(json["path"]),
                                        .target = text_of(json["target"]),
                                        .compiled = json["compiled"].boolean() == true,
                                        .is_probe = json["is_probe"].boolean() == true,
                                        .cuda_arch = number_of<int>(json["cuda_arch"]),
                                        .kernels = number_of<std::size_t>(json["kernels"]),
                                        .edits = number_of<std::size_t>(json["edits"]).value_or(0)});
    unit.unexamined = text_of(json["unexamined"]);
    for (const Json& finding : json["findings"].items()) unit.findings.push_back(read_finding(finding));
  }
  std::ranges::stable_sort(units, {}, &CompiledUnit::file);
  return units;
}

}  // namespace kw::port
