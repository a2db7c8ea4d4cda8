// A module of TIR, made ready to run: one flat list of instructions, for the host and its kernels.
//
// An instruction first computes its nodes, in order, for all the threads that have reached it. A node
// is scalar, since vectors are taken apart here. It has no branches either: in `T.if_then_else(c, A[i], 0)`
// the load has `c` for its guard, and a thread whose guard is false leaves memory alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tir/values/type.h"

namespace kw::tir::values {

// What passes have yet to give a form. The same text means one thing before such a pass, and another after.
struct LoweringStage {
  bool is_for_ascend = false;
  bool tiles_pending = true;                  // the threads of a block share out each T.parallel
  bool guards_pending = true;                 // a load outside a tensor gives 0, and a store there is dropped
  bool barriers_pending = true;               // only a race within one statement is a race
  bool scopes_pending = true;                 // Ascend: only its use shows which memory a buffer is in
  bool exact_pitch = false;                   // Ascend: copies do as they are asked, and not as common.h does
  bool engines_race = true;                   // or else TMA and wgmma are taken to finish as they are issued
  bool drops_warp_barriers = false;           // the code generator writes nothing for them
  std::vector<std::string> changed_routines;  // of the headers, whose text is not the one that was modelled

  // Such a routine does what its caller means. Any other does what its header says, faults and all.
  bool does_as_asked(std::string_view routine) const {
    return std::ranges::count(changed_routines, routine) > 0;
  }
};

using NodeId = std::uint32_t;  // within an instruction
constexpr NodeId kNoNode = UINT32_MAX;

// clang-format off
enum class Op : std::uint8_t {
  constant, slot, outer_slot, thread,
  add, subtract, multiply, divide, remainder, floor_divide, floor_remainder, min, max,
  shift_left, shift_right, bit_and, bit_or, bit_xor, less, less_equal, equal, not_equal,
  select, cast, reinterpret, math,
  load,     // pointer, -, guard; `value` is the alignment that it needs, in bits
  atomic,   // pointer, operand, guard; `value` is the Op that combines them, or `select` to exchange
  shuffle,  // value, the thread to take it from
  ballot,   // predicate
};
// clang-format on

struct Node {
  Op op = Op::constant;
  Type type;
  NodeId a = kNoNode;
  NodeId b = kNoNode;
  NodeId c = kNoNode;
  Bits value = 0;
};

struct Axis {
  NodeId start, extent, size, stride;
};

// An argument of an intrinsic.
struct Operand {
  std::string_view keyword;
  std::string_view text;      // a string, or the name of the buffer
  std::vector<NodeId> nodes;  // a value's lanes, a pointer, or a list
  Type type;                  // of the value, or of what is pointed at
  bool is_pointer = false;
  NodeId extent = kNoNode;     // of a pointer, in elements
  bool starts_buffer = false;  // its offset is the constant 0
  int access = 0;              // 1 to read, 2 to write
  std::vector<Axis> axes;      // of a region
};

class Call;

struct Intrinsic {
  std::string_view name;
  void (*run)(Call&);
  int detail = 0;
};

struct Instruction {
  enum class Kind : std::uint8_t {
    bind,      // each effect's `place` is a slot
    store,     // each effect's `place` is a node
    branch,    // to `target`, unless `condition`
    assume,    // `condition`
    allocate,  // memory number `target`, with `condition` for its size in bits
    call,
    parallel,  // `effects` are the counters' slots and extents; the body ends at `target`
    launch,    // `effects` are the grid's three extents and then the block's; the body ends at `target`
    exit,
  };

  struct Effect {
    std::uint32_t place = 0;
    NodeId value = kNoNode;
    NodeId guard = kNoNode;
  };

  Kind kind = Kind::bind;
  std::uint32_t line = 0;
  std::vector<Node> nodes;
  std::vector<Effect> effects;
  NodeId condition = kNoNode;
  std::uint32_t target = 0;
  int alignment = 0;            // of a vector that is stored, in bits
  bool one_at_a_time = false;   // the iterations of this parallel loop may depend on each other
  bool is_on_one_side = false;  // Ascend: it is for the cube core alone, or for the vector cores
  const Intrinsic* intrinsic = nullptr;
  std::string_view routine;                  // "copy_gm_to_ub"
  std::vector<std::string_view> parameters;  // its template arguments
  std::vector<Operand> operands;
};

enum class Space : std::uint8_t {
  global,
  shared,    // by a block, whose threads may race
  fragment,  // by a block, as far as the IR shows; also Ascend's L1 and L0
  local,     // to a thread, or to one of Ascend's cores
};

struct Allocation {
  std::string_view name;
  Space space = Space::global;
};

struct Dimension {
  Bits constant = 0;
  int symbol = -1;  // or the slot that holds it; with a `constant` of -1, the host computes it
  std::string_view name;
};

struct Parameter {
  std::string_view name;
  std::uint32_t slot = 0;
  Type type;
  bool is_tensor = false;
  std::vector<Dimension> shape;
  std::vector<Dimension> strides;
};

// Slots 0 to 2 hold the block's index, and 3 to 5 the thread's.
constexpr std::uint32_t kThreadSlots = 3;
constexpr std::uint32_t kFirstFreeSlot = 6;

// Its views point into the text.
struct FlatProgram {
  LoweringStage stage;
  std::vector<Instruction> instructions;
  std::vector<Parameter> parameters;
  std::vector<Allocation> allocations;
  std::uint32_t slots = kFirstFreeSlot;
  bool integers_steer = false;       // one that is loaded reaches an address, a branch or a call
  bool keeps_nan = false;            // it asks for a maximum or a minimum that does
  bool has_one_vector_core = false;  // Ascend: the kernel is written for one
  bool has_fractals = true;          // Ascend: matrices in L1 have the hardware's layout
  std::map<std::string, std::vector<Bits>> barrier_counts;  // until a pass writes their initialisation
};

// `host` is the text to take the host's function from, once `text` has lost it or packed it away. Throws
// an Error that says what was not understood.
FlatProgram compile(std::string_view text, const LoweringStage& stage, std::string_view host = {});

// In steering.cc.
bool integers_steer(const FlatProgram& program);

}  // namespace kw::tir::values
