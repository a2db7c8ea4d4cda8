// What one core issues, in program order, once its loops and branches have been run.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ascend/front/syntax.h"
#include "ascend/machine/range.h"

namespace kw::ascend {

// `store` is no real pipe. It holds the scalar unit's writes to UB, which land some time after it moves on.
enum class Pipe : std::uint8_t { s, v, m, mte1, mte2, mte3, fix, store, all };

constexpr std::size_t kPipes = 8;

std::string_view to_string(Pipe pipe);
// "MTE2" or "PIPE_MTE2".
std::optional<Pipe> parse_pipe(std::string_view name);

// Within a block: 0 is Cube, and 1 and 2 are the Vector cores.
using Core = std::uint8_t;

constexpr Core kCube = 0;
constexpr std::size_t kCores = 3;

// One pipe of one core.
constexpr std::size_t lane_of(Core core, Pipe pipe) { return core * kPipes + static_cast<std::size_t>(pipe); }

constexpr std::size_t kLanes = kCores * kPipes;

// Who must set a cross-core flag before whose counter rises. The numbers are the hardware's.
enum class FlagMode : std::uint8_t {
  launch = 0,        // every core of this kind
  vector_pair = 1,   // both Vector cores of the block
  block = 2,         // Cube for both Vector cores, or both of them for Cube
  paired = 4,        // one core for one other
  every_core = 255,  // SyncAll
};

struct Buffer {
  std::string name;  // empty for memory that is reached by its bare address
  Memory memory = Memory::none;
  std::uint32_t space = 0;  // buffers with the same space may overlap
  std::int64_t begin = 0;
  std::optional<std::int64_t> bytes;
  Place place;

  // Tensors in GM only.
  std::uint16_t element_bits = 8;
  bool is_typed = false;
  bool is_written = false;
  bool is_read_by_scalar = false;
  bool steers = false;      // and found a value that we do not have
  bool is_blurred = false;  // some access to it is not exact
  bool is_record = false;   // GET_TILING_DATA has read it
  std::int64_t bytes_reached = 0;
  std::int64_t bytes_declared = 0;  // by SetGlobalBuffer
};

using BufferId = std::uint32_t;

enum class Use : std::uint8_t { read, write, accumulate };  // the last is atomic

constexpr bool conflict(Use a, Use b) { return a != b || a == Use::write; }

struct Access {
  Range range;
  BufferId buffer = 0;
  Use use = Use::read;
  Core owner = 0;          // whose memory it is; 0 for GM
  bool is_exact = true;    // or else the bytes touched are somewhere within `range`
  bool unit_flag = false;  // hardware orders it with others of its kind
};

struct Instruction {
  enum class Kind : std::uint8_t { work, set_event, wait_event, barrier, set_flag, wait_flag, lock, unlock };

  Kind kind = Kind::work;
  Pipe pipe = Pipe::s;  // that runs it
  Pipe peer = Pipe::s;  // the other end of an event
  FlagMode mode = FlagMode::block;
  std::int32_t id = 0;
  const Node* site = nullptr;
  std::uint32_t iteration = 0;
  std::uint32_t first_access = 0;
  std::uint32_t accesses = 0;
  // A hash of the routine and its scalar arguments. See dataflow.h.
  std::uint64_t fingerprint = 0;
};

// A loop counter's value, within the iteration `outer`. The first of a list is "in no loop".
struct Iteration {
  const Node* loop = nullptr;
  std::int64_t value = 0;
  std::uint32_t outer = 0;
};

struct CoreTrace {
  std::vector<Instruction> instructions;
  std::vector<Access> accesses;
  std::vector<Iteration> iterations{1};
  bool is_whole = true;        // it ran to the end
  bool has_stopped = false;    // it did not, and a finding or a skipped item says why
  bool may_hide_sync = false;  // something that was not understood may have been a flag or an event
  bool meets_other_blocks = false;

  std::span<const Access> accesses_of(const Instruction& instruction) const {
    return {accesses.data() + instruction.first_access, instruction.accesses};
  }
};

struct BlockTrace {
  std::int64_t block = 0;
  std::array<CoreTrace, kCores> cores;
};

}  // namespace kw::ascend
