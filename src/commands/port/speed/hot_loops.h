// Each compiled kernel's hot loop: its instructions, the lines that they come from, and llvm-mca's cycles.
//
// Nothing has run, so "hot" is a guess from the code's shape. It is the loop in which matrix instructions are
// densest, or else the longest of the most deeply nested, or else the whole kernel.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "runtime/symbolizer.h"

namespace kw::port {

using runtime::Frame;

struct Instruction {
  std::uint64_t address = 0;
  std::string text;
  std::vector<Frame> frames;  // The innermost inlined function first. Empty with no line table.

  [[nodiscard]] bool is_matrix() const { return text.starts_with("v_mfma") || text.starts_with("v_wmma"); }
};

struct HotLoop {
  std::string kernel;
  std::vector<Instruction> instructions;  // Without those of the loops inside it.
  // Of one round, for one wavefront with every access a hit.
  double cycles = 0;
  double matrix_cycles = 0;
  bool tests_for_both_warps = false;  // In each round, where the pass could not prove that they are there.
};

// `tools` holds LLVM's programs. Throws an Error if one of them fails.
std::vector<HotLoop> find_hot_loops(const std::filesystem::path& code_object, const std::string& target,
                                    const std::filesystem::path& tools);

}  // namespace kw::port
