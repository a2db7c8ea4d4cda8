// From addresses in AMD code objects to source lines, by llvm-symbolizer.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace kw::runtime {

struct CodeAddress {
  std::filesystem::path file;
  std::uint64_t offset = 0;
};

struct Frame {
  std::string function;  // Without its scope or template arguments.
  std::string file;
  std::uint32_t line = 0;  // Zero where the compiler merged lines.
};

// For each address, the functions that are inlined there, the innermost first. None with no line table.
// `tools` holds LLVM's programs. Throws an Error if the symbolizer fails.
std::vector<std::vector<Frame>> symbolize(std::span<const CodeAddress> addresses,
                                          const std::filesystem::path& tools);

}  // namespace kw::runtime
