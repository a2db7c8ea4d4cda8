// SARIF 2.1.0, for code-scanning services. What was skipped becomes notifications of the invocation.
#include <fmt/core.h>

#include <map>

#include "base/host.h"
#include "base/json_writer.h"
#include "model/rule.h"
#include "render/render.h"

namespace kw::render {
namespace {

std::string uri_of(std::string_view path) {
  constexpr std::string_view kUnreserved =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  while (path.starts_with("./")) path.remove_prefix(2);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char c : path) {
    uri += kUnreserved.find(c) != std::string_view::npos
               ? std::string(1, c)
               : fmt::format("%{:02X}", static_cast<std::uint8_t>(c));
  }
  return uri;
}

void write_text(JsonWriter& json, std::string_view key, std::string_view text) {
  json.key(key).object([&] { json.field("text", text); });
}

void write_physical_location(JsonWriter& json, const Location& location) {
  json.key("artifactLocation").object([&] { json.field("uri", uri_of(location.file)); });
  if (location.line == 0 && !location.offset) return;
  json.key("region").object([&] {
    if (location.line != 0) json.field("startLine", location.line);
    if (location.line != 0 && location.column != 0) json.field("startColumn", location.column);
    if (location.offset) json.field("byteOffset", *location.offset);
  });
}

void write_location_members(JsonWriter& json, const Location& location) {
  if (!location.file.empty())
    json.key("physicalLocation").object([&] { write_physical_location(json, location); });
  std::vector<std::pair<std::string_view, std::string_view>> logical;
  if (!location.kernel.empty()) logical.emplace_back(location.kernel, "function");
  if (!location.pass.empty()) logical.emplace_back(location.pass, "module");
  if (logical.empty()) return;
  json.objects("logicalLocations", logical, [&](const auto& place) {
    json.field("name", place.first);
    json.field("kind", place.second);
  });
}

void write_locations(JsonWriter& json, const Location& location) {
  if (location == Location{}) return;
  json.key("locations").array([&] { json.object([&] { write_location_members(json, location); }); });
}

void write_rule(JsonWriter& json, std::string_view id) {
  json.field("id", id);
  const Rule* rule = find_rule(id);
  if (rule == nullptr) return;
  write_text(json, "shortDescription", rule->title);
  write_text(json, "fullDescription", rule->meaning);
  write_text(json, "help", rule->cure);
  json.key("defaultConfiguration").object([&] { json.field("level", to_string(rule->severity)); });
}

void write_result(JsonWriter& json, const Finding& finding, std::size_t rule_index) {
  std::string message = finding.message;
  std::vector<const Evidence*> located;
  for (const Evidence& evidence : finding.evidence) {
    if (!evidence.text.empty()) message += "\n" + evidence.text;
    if (!evidence.location.file.empty()) located.push_back(&evidence);
  }
  if (!finding.fix.empty()) message += "\nFix: " + finding.fix;

  json.field("ruleId", finding.rule);
  json.field("ruleIndex", rule_index);
  json.field("level", to_string(finding.severity));
  write_text(json, "message", message);
  write_locations(json, finding.location);
  if (located.empty()) return;
  int id = 0;
  json.objects("relatedLocations", located, [&](const Evidence* evidence) {
    json.field("id", id++);
    write_text(json, "message", evidence->text);
    write_location_members(json, evidence->location);
  });
}

void write_invocation(JsonWriter& json, const Report& report) {
  json.field("executionSuccessful", !report.incomplete);
  json.objects("toolExecutionNotifications", report.skipped, [&](const Skipped& skipped) {
    json.field("level", "warning");
    write_text(json, "message", fmt::format("Skipped {}: {}", skipped.what, skipped.why));
    write_locations(json, skipped.location);
  });
}

void write_run(JsonWriter& json, const Report& report) {
  std::map<std::string_view, std::size_t> rule_index;
  for (const Finding& finding : report.findings) rule_index[finding.rule];
  std::size_t next_index = 0;
  for (auto& [id, index] : rule_index) index = next_index++;

  json.key("tool").object([&] {
    json.key("driver").object([&] {
      json.field("name", "kernwright");
      json.field("version", version());
      json.objects("rules", rule_index, [&](const auto& entry) { write_rule(json, entry.first); });
    });
  });
  json.key("invocations").array([&] { json.object([&] { write_invocation(json, report); }); });
  json.objects("results", report.findings,
               [&](const Finding& finding) { write_result(json, finding, rule_index[finding.rule]); });
}

}  // namespace

void sarif(const Report& report, Output& out) {
  JsonWriter json(out, 4);
  json.object([&] {
    json.field("$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    json.field("version", "2.1.0");
    json.key("runs").array([&] { json.object([&] { write_run(json, report); }); });
  });
  out << '\n';
}

}  // namespace kw::render
