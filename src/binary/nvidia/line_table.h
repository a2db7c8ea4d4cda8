// Which source line each instruction of a cubin came from, by its DWARF line table.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "binary/elf.h"

namespace kw::binary {

// The code from `offset` in its function up to the next such row. Line 0 is no line.
struct SourceLine {
  std::uint64_t offset = 0;
  std::string_view file;  // without its folder
  std::uint32_t line = 0;
  std::string_view folder;
};

// By mangled function name. Code that was inlined from a toolkit's header, such as atomicAdd, is charged to
// the line that called it. Empty without -lineinfo. Throws if the table is damaged.
using LineTables = std::map<std::string_view, std::vector<SourceLine>>;
LineTables read_line_tables(const Elf& cubin);

// Null if no line covers the offset.
const SourceLine* line_at(const std::vector<SourceLine>& lines, std::uint64_t offset);

// Whether it was compiled with -G, and without -dopt.
inline bool is_debug_build(const Elf& cubin) { return cubin.find(".nv_debug_info_reg_sass") != nullptr; }

}  // namespace kw::binary
