#include "cupti/modules.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/recorder.h"
#include "core/settings.h"

namespace kw::agent {
namespace {

// A cubin's sections. What is not a sound ELF has none.
class Sections {
 public:
  explicit Sections(std::string_view cubin) : cubin_(cubin) {
    if (cubin.size() < sizeof file_ || !cubin.starts_with(ELFMAG)) return;
    std::memcpy(&file_, cubin.data(), sizeof file_);
    const std::string_view table = slice(file_.e_shoff, file_.e_shnum * sizeof(Elf64_Shdr));
    if (table.empty() || file_.e_shstrndx >= file_.e_shnum) return;
    headers_.resize(file_.e_shnum);
    std::memcpy(headers_.data(), table.data(), table.size());
  }

  std::vector<std::string_view> names() const {
    std::vector<std::string_view> all;
    all.reserve(headers_.size());
    for (const Elf64_Shdr& header : headers_) all.push_back(name_of(header));
    return all;
  }

  // The same ELF with nothing left in it but names and lines, so that no code or data reaches the run file.
  std::string only_lines() const {
    std::string out(sizeof file_, '\0');
    std::vector<Elf64_Shdr> headers = headers_;
    for (Elf64_Shdr& header : headers) {
      const bool is_kept = header.sh_type == SHT_STRTAB || header.sh_type == SHT_SYMTAB ||
                           name_of(header).ends_with(".debug_line");
      const std::string_view bytes = is_kept ? slice(header.sh_offset, header.sh_size) : "";
      header.sh_offset = out.size();
      header.sh_size = bytes.size();
      out += bytes;
    }
    Elf64_Ehdr file = file_;
    file.e_phoff = file.e_phnum = 0;
    file.e_shoff = out.size();
    std::memcpy(out.data(), &file, sizeof file);
    return out.append(reinterpret_cast<const char*>(headers.data()), headers.size() * sizeof(Elf64_Shdr));
  }

 private:
  std::string_view slice(std::uint64_t offset, std::uint64_t size) const {
    return offset <= cubin_.size() && size <= cubin_.size() - offset ? cubin_.substr(offset, size) : "";
  }

  std::string_view name_of(const Elf64_Shdr& header) const {
    const Elf64_Shdr& table = headers_[file_.e_shstrndx];
    std::string_view name = slice(table.sh_offset, table.sh_size);
    name.remove_prefix(std::min<std::size_t>(header.sh_name, name.size()));
    return name.substr(0, name.find('\0'));
  }

  std::string_view cubin_;
  Elf64_Ehdr file_{};
  std::vector<Elf64_Shdr> headers_;
};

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
