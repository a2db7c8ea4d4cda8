#include "base/json_writer.h"
#include "render/render.h"

namespace kw::render {
namespace {

void write_location(JsonWriter& json, const Location& location) {
  const auto unless_zero = [](std::uint32_t number) {
    return number != 0 ? std::optional(number) : std::nullopt;
  };
  json.key("location").object([&] {
    json.field_or_null("file", location.file);
    json.field("line", unless_zero(location.line));
    json.field("column", unless_zero(location.column));
    json.field_or_null("kernel", location.kernel);
    json.field_or_null("pass", location.pass);
    json.field("offset", location.offset);
  });
}

void write_finding(JsonWriter& json, const Finding& finding) {
  json.field("rule", finding.rule);
  json.field("severity", to_string(finding.severity));
  json.field("message", finding.message);
  write_location(json, finding.location);
  json.objects("evidence", finding.evidence, [&](const Evidence& evidence) {
    json.field("text", evidence.text);
    if (evidence.location == Location{}) {
      json.key("location").null();
    } else {
      write_location(json, evidence.location);
    }
    json.field_or_null("excerpt", evidence.excerpt);
  });
  json.field_or_null("fix", finding.fix);
}

}  // namespace

void json(const Report& report, Output& out) {
  JsonWriter json(out);
  json.object([&] {
    json.field("schema", kSchemaVersion);
    json.field("command", report.command);
    json.field_or_null("summary", report.payload ? report.payload->summary() : "");
    if (report.payload) report.payload->write_json(json);
    json.objects("findings", report.findings, [&](const Finding& finding) { write_finding(json, finding); });
    json.objects("skipped", report.skipped, [&](const Skipped& skipped) {
      json.field("what", skipped.what);
      json.field("why", skipped.why);
      write_location(json, skipped.location);
    });
  });
  out << '\n';
}

}  // namespace kw::render
