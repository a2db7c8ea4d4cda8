#include "cupti/modules.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/recorder.h"
#include "core/sections.h"
#include "core/settings.h"

namespace kw::agent {
namespace {

struct LineTables {
  std::mutex mutex;
  std::map<std::uint64_t, std::string> unwritten;  // by the cubin's checksum
};

LineTables& line_tables() {
  static auto* const instance = new LineTables;
  return *instance;
}

void record_debug_build(const std::vector<std::string_view>& sections) {
  constexpr std::string_view kCode = ".text.";
  Recorder::Writer writer = recorder().writer();
  for (const std::string_view section : sections) {
    if (section.starts_with(kCode))
      writer.add(Record(RecordType::debug_build).number(writer.name(section.substr(kCode.size()))));
  }
}

}  // namespace

void note_module(const CUpti_ModuleResourceData& module) {
  const Sections sections({module.pCubin, module.pCubin != nullptr ? module.cubinSize : 0});
  const std::vector<std::string_view> names = sections.names();
  const auto has = [&](std::string_view name) { return std::ranges::find(names, name) != names.end(); };
  // Only -G, and without -dopt, maps variables to registers.
  if (has(".nv_debug_info_reg_sass")) record_debug_build(names);
  if (!settings().lines || !has(".debug_line")) return;

  std::string table = sections.only_lines();
  debug("module with lines, " + std::to_string(table.size()) + " bytes");
  if (table.size() > kwrun::kMaxChunkBytes / 2) return;
  CUpti_GetCubinCrcParams crc{CUpti_GetCubinCrcParamsSize, module.cubinSize, module.pCubin};
  cupti().cuptiGetCubinCrc(&crc);
  const std::lock_guard lock(line_tables().mutex);
  line_tables().unwritten.emplace(crc.cubinCrc, std::move(table));
}

void record_line_table(std::uint64_t cubin_crc) {
  const std::lock_guard lock(line_tables().mutex);
  const auto table = line_tables().unwritten.extract(cubin_crc);
  if (table) recorder().writer().add(Record(RecordType::line_table).number(cubin_crc).text(table.mapped()));
}

}  // namespace kw::agent
