#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace kw::agent {

// The sections of a cubin or a program. What is not a sound ELF has none.
class Sections {
 public:
  explicit Sections(std::string_view bytes) : bytes_(bytes) {
    if (bytes.size() < sizeof file_ || !bytes.starts_with(ELFMAG)) return;
    std::memcpy(&file_, bytes.data(), sizeof file_);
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
    return offset <= bytes_.size() && size <= bytes_.size() - offset ? bytes_.substr(offset, size) : "";
  }

  std::string_view name_of(const Elf64_Shdr& header) const {
    const Elf64_Shdr& table = headers_[file_.e_shstrndx];
    std::string_view name = slice(table.sh_offset, table.sh_size);
    name.remove_prefix(std::min<std::size_t>(header.sh_name, name.size()));
    return name.substr(0, name.find('\0'));
  }

  std::string_view bytes_;
  Elf64_Ehdr file_{};
  std::vector<Elf64_Shdr> headers_;
};

}  // namespace kw::agent
