// The phrases that findings are made of.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "ascend/analysis.h"
#include "model/layout.h"

namespace kw::ascend {

// When and where an instruction runs.
struct Moment {
  std::int64_t block;
  Core core;
  Pipe pipe;  // `all` where it does not matter
  const Node* site;
  std::span<const Iteration> iterations;
  std::uint32_t iteration;
};

Moment moment_of(const BlockTrace& block, Core core, const Instruction& instruction);

// "Cube", "Vector 1".
std::string name_of(Core core);
// "`x_ub`", or the name of the memory.
std::string name_of(const Buffer& buffer);
// "`Exp`", "a scalar access".
std::string name_of(const Node& site);
// "i = 2, k = 0", or nothing outside loops.
std::string iteration_of(const Moment& moment);
// "block 0, Cube, pipe FIX, i = 2".
std::string describe(const Moment& moment);
// "bytes 0 to 8,191 of `workspace` (elements 0 to 2,047)".
std::string describe(const Buffer& buffer, const Range& range);
// "reads", "writes".
std::string_view verb_of(Use use);
// "once", "4 times".
std::string times(std::uint64_t count);

// How this dialect writes each kind of synchronisation.
std::string spell_event(const Analysis& analysis, Pipe from, Pipe to);
std::string spell_barrier(const Analysis& analysis, Pipe pipe);
std::string spell_flag_set(const Analysis& analysis, Pipe pipe);
std::string spell_flag_wait(const Analysis& analysis, Pipe pipe);

// A few instructions on their pipes, in steps that show only their order.
class Sketch {
 public:
  explicit Sketch(std::string title);
  void add(const Moment& moment, std::string_view action, double start, double length, Tone tone);
  std::shared_ptr<const Layout> finish();

  bool names_blocks = false;

 private:
  block::Timeline timeline_;
};

}  // namespace kw::ascend
