// A view of a little-endian ELF64 file. Host programs and all three vendors' device code share this format.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace kw::binary {

struct Section {
  std::string_view name;
  std::uint32_t type = 0;
  std::uint32_t link = 0;
  std::uint32_t info = 0;
  std::uint64_t flags = 0;
  std::uint64_t address = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  bool in_file = false;  // false for one that has only a size, like .bss

  std::uint64_t file_bytes() const { return in_file ? size : 0; }
};

struct Symbol {
  std::string_view name;
  std::uint64_t value = 0;
  std::uint64_t size = 0;
  const Section* section = nullptr;  // null if the symbol is undefined or absolute
  std::uint8_t type = 0;
  std::uint8_t binding = 0;
  std::uint8_t other = 0;
};

struct Note {
  std::string_view owner;
  std::uint32_t type = 0;
  ByteReader content;
};

class Elf {
 public:
  // `data` may go on past the end of the ELF. Throws unless the headers and every section lie within it.
  explicit Elf(ByteReader data);

  const Elf64_Ehdr& header() const { return header_; }
  // The end of the last thing that the headers mention.
  std::uint64_t size() const { return size_; }

  const std::vector<Section>& sections() const { return sections_; }
  std::size_t index_of(const Section& section) const {
    return static_cast<std::size_t>(&section - sections_.data());
  }
  const Section* find(std::string_view name) const;

  ByteReader content(const Section& section) const;
  // A symbol's bytes, as far as its section holds them.
  Bytes content(const Symbol& symbol) const;

  // The whole of .symtab in its order, or of .dynsym in a stripped file.
  std::vector<Symbol> symbols() const;
  std::vector<Note> notes(const Section& section) const;
  // "clang version 15.0.5", from .comment. Empty if it names no clang.
  std::string_view compiler() const;

 private:
  void read_sections();
  const Section* find_by_type(std::uint32_t type) const;
  const Section& section_at(std::uint64_t index) const;

  ByteReader data_;
  Elf64_Ehdr header_;
  std::uint64_t size_ = sizeof(Elf64_Ehdr);
  std::vector<Section> sections_;
};

}  // namespace kw::binary
