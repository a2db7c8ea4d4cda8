// The one form that every dialect is read into. Names of variables are already resolved to slots.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ascend/checker.h"

namespace kw::ascend {

constexpr std::size_t kMaxSourceBytes = std::size_t{16} << 20;
// Everything that walks the tree recurses, so each reader bounds its depth.
constexpr int kMaxDepth = 250;

// `local` is a scalar's own storage: registers or the stack.
enum class Memory : std::uint8_t { none, gm, ub, l1, l0a, l0b, l0c, local };

std::string_view to_string(Memory memory);

struct Node;
struct CompiledKernels;

struct Place {
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::uint32_t file = 0;        // in TranslationUnit::files
  const Node* caller = nullptr;  // in compiled code, the call that led here

  bool operator==(const Place&) const = default;
};

struct SourceFile {
  std::string name;
  std::string text;
};

struct Type {
  std::uint16_t bits = 0;  // of one element; 0 for `auto`, `void` and classes
  bool is_float = false;
  bool is_unsigned = false;
  bool is_bool = false;
  bool is_pointer = false;
  bool is_reference = false;  // to something that may be changed through it
  Memory memory = Memory::none;

  bool operator==(const Type&) const = default;
};

// As TIR names it: "half", "uint8_t", "bfloat16", "float16x8". Any other name has 0 bits.
Type scalar_type(std::string_view name);

// clang-format off
enum class Op : std::uint8_t {
  none, add, subtract, multiply, divide, remainder, floor_divide, floor_remainder,
  shift_left, shift_right, bit_and, bit_or, bit_xor, min, max,
  less, less_equal, greater, greater_equal, equal, not_equal, logical_and, logical_or,
};
// clang-format on

// What the hardware tells a core about itself.
enum class Builtin : std::uint8_t { is_cube, is_vector, block, sub_block, thread_x, thread_y, thread_z };

struct Node {
  enum class Kind : std::uint8_t {
    // Expressions, with their children.
    integer,
    real,      // `number` holds the bits of a double
    word,      // a string, a type, or a name that is no variable: PIPE_V
    variable,  // `number` is the slot
    builtin,   // `number` is a Builtin
    binary,    // left, right
    select,    // condition, then, else
    cast,      // operand
    index,     // base, indices; `*p` is `p[0]`
    address,   // operand
    member,    // object
    assign,    // target, value; `op` for `+=`, and `number` is 1 for `i++`
    call,      // arguments; like a word or a launch, it may name a function: see TranslationUnit::callee
    method,    // object, arguments
    list,      // items
    keyword,   // value: Python's `name=value`, and an entry of a dictionary
    // Statements. An expression is one too.
    block,     // statements
    declare,   // initialiser, or a constructor's arguments; `number` is the slot
    branch,    // condition, then, else
    loop,      // start, condition, step, body; `text` and `number` give the counter, if any
    parallel,  // extent, body: an elementwise loop, which becomes one vector instruction
    launch,    // blocks, arguments
    leave_loop,
    next_iteration,
    leave_function,  // value
    opaque,          // `text` says what was not understood
  };

  Kind kind = Kind::block;
  Op op = Op::none;
  std::uint16_t depth = 1;
  std::uint32_t id = 0;  // its index in TranslationUnit::nodes
  Place place;
  std::int64_t number = 0;
  Type type;
  std::string text;       // a name, without its namespaces
  std::string qualifier;  // the innermost namespace; for a declaration, the name of its type
  std::vector<const Node*> children;
  std::vector<const Node*> parameters;  // template arguments
};

struct Procedure {
  std::string name;
  Place place;
  std::vector<const Node*> parameters;
  const Node* body = nullptr;
  std::uint32_t slots = 0;
  bool is_kernel = false;
  bool is_vector_function = false;  // runs on the V pipe as a whole
  bool launches = false;            // it is host code

  // The cores of one block.
  bool has_cube = true;
  std::uint8_t vector_cores = 2;

  // TIR only.
  NamedIntegers addresses;
  NamedIntegers first_values;  // of scalar variables
  bool is_planned = true;      // AscendMemoryPlanning has run, so only AscendSyncInsert can be left
  PendingPasses pending;       // as far as the text shows
};

struct TranslationUnit {
  TranslationUnit() = default;
  TranslationUnit(TranslationUnit&&) noexcept = default;  // a copy's nodes would point into the original

  Dialect dialect = Dialect::ascendc;
  bool uses_pto = false;  // TIR too is written for one library or the other
  bool is_for_950 = false;
  std::deque<Node> nodes;
  std::vector<Procedure> functions;
  std::string missing_header;
  std::vector<const Node*> open_macros;  // that conditionals test, and that header may define
  std::vector<SourceFile> files;         // the one that was named, and those of its headers that hold code
  // Hand-written code has no nodes. Its functions are only names for the ways to start its kernels.
  std::shared_ptr<const CompiledKernels> compiled;

  // The function of this file that a node names, if any. Its `number` is then one more than the index.
  const Procedure* callee(const Node& node) const;
};

// Throws an Error that starts with "file:line:column".
TranslationUnit parse(std::string_view text, const std::string& file, const CheckOptions& options);

}  // namespace kw::ascend
