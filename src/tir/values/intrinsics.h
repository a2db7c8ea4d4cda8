// The calls that are statements. Each is a row in the table of one file:
//
//   tiles.cc       T.copy, T.gemm and the other tile operations
//   warps.cc       what those become on a GPU: matrix instructions, asynchronous copies and TMA
//   reductions.cc  reductions and scans across threads
//   barriers.cc    barriers and mbarriers
//   ascend.cc      Ascend's copies and matrix products, before and after they are lowered, and its flags
//   vector.cc      Ascend's vector unit
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tir/values/machine.h"

namespace kw::tir::values {

// A T.region, with its numbers.
struct Window {
  struct Side {
    Bits start, extent, size, stride;
  };

  Bits base = 0;
  Type type;
  std::vector<Side> sides;

  // The places of the sides that are longer than 1.
  std::vector<std::size_t> long_sides() const;
  Bits count() const;
};

class Call {
 public:
  Call(Machine& on, const Instruction& called, Group by)
      : machine(on), instruction(called), threads(std::move(by)) {}

  std::size_t size() const { return instruction.operands.size(); }
  const Operand& operator[](std::size_t position) const;
  // For the thread at `lane`.
  Bits bits(std::size_t position, std::size_t part = 0) const;
  double number(std::size_t position) const { return as_number(bits(position), (*this)[position].type); }
  Window window(std::size_t position) const;
  std::optional<Bits> keyword(std::string_view name) const;
  Bits parameter(std::size_t position) const;  // a template argument; true is 1
  Type type_named_by(std::size_t position) const;
  Thread thread() const { return threads[lane]; }
  int detail() const { return instruction.intrinsic->detail; }

  Cell load(Bits pointer, Bits element, Type type) {
    return machine.load(advance(pointer, element, type), type, thread());
  }
  double read(Bits pointer, Bits element, Type type) {
    return as_number(load(pointer, element, type).value, type);
  }
  void store(Bits pointer, Bits element, Type type, Cell cell) {
    machine.store(advance(pointer, element, type), type, thread(), cell);
  }
  void write(Bits pointer, Bits element, Type type, double number) {
    store(pointer, element, type, {from_number(number, type)});
  }
  // The pointers to `extents` elements along the sides `along`, the last fastest; 0 for one outside the
  // buffer.
  std::vector<Bits> elements(const Window& window, std::span<const std::size_t> along,
                             std::span<const Bits> extents);
  std::vector<Bits> elements(const Window& window);
  // Counts the work of that many elements, which also bounds them.
  Bits counted(Bits count, Bits times = 1);
  [[noreturn]] void give_up(std::string_view why) const;

  static Bits advance(Bits pointer, Bits elements, Type type) {
    return static_cast<Bits>(static_cast<std::uint64_t>(pointer) +
                             static_cast<std::uint64_t>(elements) * type.bits);
  }

  Machine& machine;
  const Instruction& instruction;
  const Group threads;
  std::size_t lane = 0;
};

template <void (*function)(Call&)>
void in_each_thread(Call& call) {
  for (call.lane = 0; call.lane < call.threads.size(); ++call.lane) function(call);
}

// Row-major, with `b` as K rows of N. With `other_order` the sums run backwards, and are rounded to `sum` on
// the way.
struct Product {
  Bits m = 0, n = 0, k = 0;
  std::vector<double> a, b, c;

  Product(Call& call, Bits rows, Bits columns, Bits depth);
  void accumulate(Call& call, Type sum);
};

// What barriers.cc does for the others.
void arrive(Call& call, Bits mbarrier, Bits count, Bits bytes);
void finish_copies(Call& call, std::size_t groups_left);
// The engines that work for the current thread, for the race detector. A load's is known to its mbarrier.
Thread engine_of_load(Call& call, Bits mbarrier);
Thread engine_of_store(Call& call);
Thread engine_of_product(Call& call);

constexpr int kWarpgroupSize = 128;

constexpr std::string_view kMakeTensorMap = "__tvm_tensormap_create_tiled";

// A row with no function is a call that has no effect on values.
using Intrinsics = std::span<const Intrinsic>;
Intrinsics tile_intrinsics();
Intrinsics warp_intrinsics();
Intrinsics reduction_intrinsics();
Intrinsics barrier_intrinsics();
Intrinsics ascend_intrinsics();
Intrinsics vector_intrinsics();

// Null if it is not modelled.
const Intrinsic* find_intrinsic(std::string_view name, const LoweringStage& stage);

}  // namespace kw::tir::values
