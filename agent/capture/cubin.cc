#include "capture/cubin.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace kw::agent {
namespace {

constexpr std::string_view kCodePrefix = ".text.";

// From sm_70 on, an instruction has 128 bits. The low 9 name it, and the next 3 give the form of its
// operands. These numbers are what nvcc 13.0 emits for sm_75 to sm_120.
struct Instruction {
  std::uint64_t low;
  std::uint64_t high;

  unsigned opcode() const { return low & 0x1FF; }
  bool is_one_of(std::initializer_list<unsigned> opcodes) const {
    return std::ranges::count(opcodes, opcode()) != 0;
  }
  bool is_texture_access() const { return is_one_of({0x160, 0x163, 0x166, 0x199, 0x19D}); }
  bool is_bulk_copy() const { return is_one_of({0x1B4, 0x1B5, 0x1B6, 0x1BA, 0x1BB}); }
  bool is_float_arithmetic() const { return is_one_of({0x020, 0x021, 0x023}); }
  bool flushes() const { return (high >> 16 & 1) != 0; }
};

template <class T>
T read_at(std::string_view bytes, std::size_t offset) {
  T value{};
  bytes.substr(offset).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

struct Section {
  std::string_view name;
  std::string_view content;
  Elf64_Shdr header;
};

std::string_view string_at(std::string_view table, std::size_t offset) {
  return table.substr(offset, table.find('\0', offset) - offset);
}

std::vector<Section> sections_of(std::string_view cubin) {
  if (!cubin.starts_with(ELFMAG)) return {};
  const auto elf = read_at<Elf64_Ehdr>(cubin, 0);
  const auto header = [&](std::size_t i) {
    return read_at<Elf64_Shdr>(cubin, elf.e_shoff + i * sizeof(Elf64_Shdr));
  };
  const std::string_view names =
      cubin.substr(header(elf.e_shstrndx == SHN_XINDEX ? header(0).sh_link : elf.e_shstrndx).sh_offset);
  std::vector<Section> sections(elf.e_shnum != 0 ? elf.e_shnum : header(0).sh_size);
  for (std::size_t i = 0; i < sections.size(); ++i) {
    const Elf64_Shdr h = header(i);
    sections[i] = {string_at(names, h.sh_name), cubin.substr(std::min(h.sh_offset, cubin.size()), h.sh_size),
                   h};
  }
  return sections;
}

void read_instructions(std::string_view text, KernelCode& code) {
  std::size_t arithmetic = 0;
  std::size_t flushing = 0;
  for (std::size_t at = 0; at < text.size(); at += sizeof(Instruction)) {
    const auto instruction = read_at<Instruction>(text, at);
    code.uses_textures |= instruction.is_texture_access();
    code.uses_bulk_copies |= instruction.is_bulk_copy();
    arithmetic += instruction.is_float_arithmetic();
    flushing += instruction.is_float_arithmetic() && instruction.flushes();
  }
  // Without -ftz a library function flushes here and there, and with it one here and there does not.
  code.flushes_denormals = 4 * flushing > 3 * arithmetic;
}

}  // namespace

std::vector<std::string> kernels_in(std::string_view cubin) {
  std::vector<std::string> names;
  for (const Section& section : sections_of(cubin)) {
    if (section.name.starts_with(kCodePrefix)) names.emplace_back(section.name.substr(kCodePrefix.size()));
  }
  return names;
}

KernelCode read_kernel(std::string_view cubin, std::string_view name) {
  KernelCode code;
  const std::vector<Section> sections = sections_of(cubin);
  for (const Section& section : sections) {
    if (section.name.starts_with(kCodePrefix) && section.name.substr(kCodePrefix.size()) == name)
      read_instructions(section.content, code);
    if (section.header.sh_type != SHT_SYMTAB) continue;
    for (std::size_t at = 0; at < section.content.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = read_at<Elf64_Sym>(section.content, at);
      const std::string_view text = string_at(sections.at(section.header.sh_link).content, symbol.st_name);
      code.divides_precisely |= text.find("_rn_ftz_f32_slowpath") != std::string_view::npos;
      if (symbol.st_size == 0 || symbol.st_shndx >= sections.size() || text.starts_with('$')) continue;
      const std::string_view home = sections[symbol.st_shndx].name;
      if (home.starts_with(".nv.global") || home == ".nv.constant3") code.variables.emplace_back(text);
    }
  }
  return code;
}

}  // namespace kw::agent
