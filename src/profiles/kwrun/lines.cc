#include "profiles/kwrun/lines.h"

#include <fmt/core.h>

#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "binary/elf.h"

namespace kw::kwrun {

void SourceLines::add_table(std::uint64_t module, std::string elf) {
  const auto [entry, is_new] = tables_.try_emplace(module);
  if (!is_new) return;
  Table& table = entry->second;
  table.elf = std::move(elf);
  try {
    table.lines = binary::read_line_tables(binary::Elf(ByteReader(as_bytes(table.elf))));
  } catch (const Error&) {
    tables_.erase(entry);
  }
}

StallSamples SourceLines::place(std::uint64_t module, std::string_view function, std::uint64_t offset) const {
  const auto table = tables_.find(module);
  if (table == tables_.end()) return {};
  const auto lines = table->second.lines.find(function);
  const binary::SourceLine* at =
      lines != table->second.lines.end() ? binary::line_at(lines->second, offset) : nullptr;
  if (at == nullptr) return {};
  return {.file = at->folder.empty() ? std::string(at->file) : fmt::format("{}/{}", at->folder, at->file),
          .line = at->line};
}

}  // namespace kw::kwrun
