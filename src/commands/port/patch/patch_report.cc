#include "commands/port/patch/patch_report.h"

#include <fmt/core.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"

namespace kw::port {
namespace {

struct Size {
  std::size_t files = 0;
  std::size_t added = 0;
  std::size_t removed = 0;
};

Size size_of(const Patch& patch, bool of_new_files) {
  Size size;
  for (const Patch::File& file : patch.files) {
    if (file.is_new == of_new_files)
      size = {size.files + 1, size.added + file.added, size.removed + file.removed};
  }
  return size;
}

block::Cell counted(std::size_t count) { return {format_count(count), count}; }

}  // namespace

void write_patch(JsonWriter& json, const Patch& patch) {
  json.key("patch").object([&] {
    json.objects("files", patch.files, [&](const Patch::File& file) {
      json.field("file", file.path);
      json.field("new", file.is_new);
      json.field("added_lines", file.added);
      json.field("removed_lines", file.removed);
    });
    json.objects("targets", patch.targets, [&](const Patch::Target& target) {
      json.field("file", target.path);
      json.field("program", target.is_program);
      json.field("units", target.units);
    });
    json.field("build_files", patch.build_files);
    json.field("amd_prefix", patch.amd_prefix);
  });
}

block::Table patch_table(const Patch& patch) {
  block::Table table{
      .title = "Patch",
      .columns = {
          {"file", block::Fit::name}, {"added", block::Fit::number}, {"removed", block::Fit::number}}};
  for (const Patch::File& file : patch.files) {
    if (!file.is_new) table.rows.push_back({file.path, counted(file.added), counted(file.removed)});
  }
  if (const Size fresh = size_of(patch, true); fresh.files > 0)
    table.rows.push_back({fmt::format("kernwright/ ({})", count_of(fresh.files, "new file")),
                          counted(fresh.added), counted(0)});
  return table;
}

block::Table target_table(const Patch& patch) {
  block::Table table{.title = "Targets",
                     .columns = {{"target", block::Fit::name}, {"GPU units", block::Fit::number}}};
  for (const Patch::Target& target : patch.targets)
    table.rows.push_back({target.path, counted(target.units.size())});
  return table;
}

std::string patch_summary(const Patch& patch, const Options& options) {
  const Size changed = size_of(patch, false);
  const std::string where = options.out && !options.diff ? fmt::format(" in {}", options.out->string()) : "";
  if (patch.files.empty()) return fmt::format("The port{} is up to date", where);
  return fmt::format("The port{} changes {} (+{} -{} lines) and adds {}", where,
                     count_of(changed.files, "file"), format_count(changed.added),
                     format_count(changed.removed), size_of(patch, true).files);
}

}  // namespace kw::port
