// Runs programs on the emulated AMD GPU of emulator/, and collects what it says of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/process.h"
#include "model/finding.h"

namespace kw::runtime {

inline constexpr std::string_view kEmulatedTargets[] = {"gfx90a", "gfx942", "gfx950"};

struct EmulatedKernel {
  std::string name;  // mangled
  std::uint64_t launches = 0;
  std::uint64_t unfinished = 0;
  std::string last_seen;       // where an unfinished launch stood, if it had stopped making progress
  std::uint64_t repeated = 0;  // proved to do what an earlier launch did, and counted without being run
  // Executed by wavefronts, over all launches.
  std::uint64_t instructions = 0;
  std::uint64_t matrix_instructions = 0;
  std::uint64_t lds_instructions = 0;
};

struct Emulation {
  Outcome outcome;
  std::string product;                  // empty if no process opened the GPU
  std::vector<EmulatedKernel> kernels;  // the busiest first
  std::vector<Finding> findings;
};

// Why this host cannot emulate `target`, or nothing if it can.
std::optional<std::string> emulation_obstacle(std::string_view target);

// The program and all its descendants see one GPU of that architecture. Long kernels show their progress.
Emulation emulate(Program program, const std::string& target);

}  // namespace kw::runtime
