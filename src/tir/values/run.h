// Runs a compiled module on seeded inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tir/values/memory.h"

namespace kw::tir::values {

// By launch: the numbers of the blocks that are run.
using Sample = std::vector<std::vector<std::int64_t>>;

// Work is counted in nodes that a thread computes. About 200 million make a second.
struct Trial {
  Inputs inputs = Inputs::small;
  // The same kernel, with each choice that its meaning leaves open made the other way.
  bool other_junk = false;    // in memory that nothing has written
  bool other_order = false;   // of blocks, threads, iterations and the terms of sums; and the last bit of exp
  bool is_reference = false;  // others are held to this run, so it notes what it leaves to a device
  std::optional<Sample> sample;  // else blocks are run until `enough_work` is done
  std::int64_t enough_work = 20'000'000;
  std::int64_t most_work = 600'000'000;
};

struct Fault {
  enum class Kind : std::uint8_t {
    out_of_bounds,  // of a tensor
    overrun,        // of a buffer on the chip
    misaligned,
    race,
    hang,
    false_assumption,
    too_long,
    not_modelled
  };

  Kind kind = Kind::not_modelled;
  std::string message;
  std::string buffer;
  std::string routine;  // that was running
  Line line = 0;
  Line other_line = 0;      // of a race's earlier access
  bool lacks_wait = false;  // the race is with TMA or wgmma

  // The run says nothing about the kernel.
  bool is_inconclusive() const { return kind == Kind::too_long || kind == Kind::not_modelled; }
};

struct UnsetRead {
  std::string buffer;
  Line line = 0;
};

struct Execution {
  std::vector<Memory> tensors;                          // by parameter; a scalar's is empty
  std::vector<std::pair<std::string, double>> scalars;  // parameters and free dimensions
  std::optional<Fault> fault;
  std::optional<UnsetRead> unset_read;  // the first
  Sample sample;
  std::int64_t blocks = 0;  // in the grids
  std::int64_t work = 0;
  bool is_steered = false;      // by integers that we made up
  bool has_sums = false;        // whose order is open
  std::string padding_routine;  // Ascend: the first copy whose rows lay further apart than it was asked
  std::string_view left_to_the_device;  // why a device may rightly give other values, if it may
  std::vector<std::string> opaque;      // operations that stand only for some function of their operands
};

// A tensor past the first `seeded` is a workspace that a pass has added, and starts as junk.
Execution run(const FlatProgram& program, const Trial& trial, std::size_t seeded = SIZE_MAX);

}  // namespace kw::tir::values
