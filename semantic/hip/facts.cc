#include "hip/facts.h"

#include <filesystem>

#include "base/json_writer.h"

namespace kw::semantic::hip {
namespace {

void write_place(JsonWriter& json, const Place& place) {
  json.field("file", place.file);
  json.field("line", place.line);
  json.field("column", place.column);
}

template <typename Repairs>
void write_repairs(JsonWriter& json, const Repairs& repairs) {
  json.objects("repairs", repairs, [&](const Repair& repair) {
    json.field("kind", repair.kind);
    json.field("file", repair.file);
    json.field("begin", repair.begin);
    json.field("end", repair.end);
    json.field("before", repair.before);
    json.field("after", repair.after);
    json.field("header", repair.header);
    json.field("removes", repair.removes);
  });
}

}  // namespace

std::string tidy_path(std::string_view path) {
  static const std::string here = std::filesystem::current_path().string() + '/';
  const std::string tidy = std::filesystem::path(path).lexically_normal();
  return tidy.starts_with(here) ? tidy.substr(here.size()) : tidy;
}

bool is_projects(std::string_view path) {
  return !path.empty() && !path.starts_with('/') && !path.starts_with('<') && !path.starts_with("../") &&
         (!path.starts_with("kernwright/") || path.starts_with("kernwright/external/"));
}

std::string to_json(const Facts& facts) {
  Output out;
  JsonWriter json(out);
  json.object([&] {
    json.key("error").object([&] {
      json.field_or_null("message", facts.error);
      write_place(json, facts.error_place);
    });
    json.field("files", std::vector(facts.files.begin(), facts.files.end()));
    write_repairs(json, facts.repairs);
    json.objects("hazards", facts.hazards, [&](const Hazard& hazard) {
      json.field("rule", hazard.rule);
      write_place(json, hazard.place);
      json.field("message", hazard.message);
      json.key("other").object([&] { write_place(json, hazard.other); });
      write_repairs(json, hazard.repairs);
      json.field("remedy", hazard.remedy);
      json.field_or_null("if_called", hazard.if_called);
      json.field("callees", hazard.callees);
      json.field("within_warp", hazard.within_warp);
    });
    json.objects("exports", facts.exports, [&](const Export& function) {
      json.field("symbol", function.symbol);
      json.field("has_barrier", function.has_barrier);
      json.field("has_warp_call", function.has_warp_call);
    });
    json.field("imports", facts.imports);
    json.objects("launches", facts.launches, [&](const LaunchInstance& launch) {
      write_place(json, launch.place);
      json.field("kernel", launch.kernel);
      if (launch.block) json.field("block", std::vector(launch.block->begin(), launch.block->end()));
      json.field("dynamic_bytes", launch.dynamic_bytes);
      json.field("static_bytes", launch.static_bytes);
    });
    json.objects("opt_ins", facts.opt_ins, [&](const OptIn& opt_in) {
      write_place(json, opt_in.place);
      json.field("bytes", opt_in.bytes);
    });
    json.objects("stretches", facts.stretches, [&](const Stretch& stretch) {
      write_place(json, stretch.first);
      json.field("kind", stretch.kind);
      json.field("last_line", stretch.last_line);
    });
    json.objects("functions", facts.functions, [&](const DeviceFunction& function) {
      write_place(json, function.place);
      json.field("name", function.name);
      json.field("analysed", function.is_analysed);
    });
  });
  return out.take();
}

}  // namespace kw::semantic::hip
