// Ascend's copies, matrix products and cross-core flags. The lowered routines follow TileLang-Ascend's
// tl_templates/ascend/common.h. Within a core everything is done as it is issued: `check` judges the pipes.
#include <algorithm>

#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

constexpr Bits kBlockBits = 256;  // UB is addressed, and L1 is laid out, in blocks of 32 bytes
constexpr Bits kFractalRows = 16;

Bits round_up(Bits value, Bits unit) { return (value + unit - 1) / unit * unit; }

template <void (*function)(Call&), bool on_cube>
void on_side(Call& call) {
  for (call.lane = 0; call.lane < call.threads.size(); ++call.lane) {
    if ((call.thread() == kCube) == on_cube) function(call);
  }
}

// Where an element lies in a matrix in L1: in columns one block wide, once the copies are lowered.
Bits in_l1(Call& call, Bits row, Bits column, Bits rows, Bits columns, Type type) {
  if (!call.machine.program.has_fractals) return row * columns + column;
  const Bits width = kBlockBits / type.bits;
  return (column / width * round_up(rows, kFractalRows) + row) * width + column % width;
}

void move(Call& call, Bits from, Type from_type, Bits to, Type to_type, bool adds, bool rectifies = false) {
  Cell cell = call.load(from, 0, from_type);
  if (rectifies) cell.value = compute(Op::max, from_type, cell.value, 0);
  cell.value = convert(cell.value, from_type, to_type);
  adds ? void(call.machine.update(to, to_type, call.thread(), Op::add, cell.value))
       : call.store(to, 0, to_type, cell);
}

// The sides of two regions that go together, and how far the shorter of each pair reaches.
struct Matched {
  std::vector<std::size_t> from, to;
  std::vector<Bits> extents;
};

Matched match(const Window& source, const Window& destination) {
  Matched sides{source.long_sides(), destination.long_sides()};
  if (sides.from.size() != sides.to.size()) {
    sides = {};
    for (std::size_t i = std::min(source.sides.size(), destination.sides.size()); i > 0; --i) {
      sides.from.push_back(source.sides.size() - i);
      sides.to.push_back(destination.sides.size() - i);
    }
  }
  for (std::size_t i = 0; i < sides.from.size(); ++i)
    sides.extents.push_back(
        std::min(source.sides[sides.from[i]].extent, destination.sides[sides.to[i]].extent));
  return sides;
}

// Between the cube core and a vector core that has a tile of half the size, each vector core takes its half.
void take_half(Call& call, Window& whole, const Window& half) {
  const std::vector<std::size_t> sides = whole.long_sides();
  if (sides.empty() || whole.count() != 2 * half.count()) return;
  Window::Side& rows = whole.sides[sides[0]];
  rows.extent /= 2;
  rows.start += (call.thread() - 1) * rows.extent;
}

// T.ascend_copy(source, destination, relu, transpose, padding), and T.ascend_atomic_add(destination, source).
void copy_region(Call& call) {
  const bool adds = call.detail() == 1;
  Window source = call.window(adds ? 1 : 0);
  Window destination = call.window(adds ? 0 : 1);
  const Space from_space = call.machine.memory_at(source.base).space;
  const Space to_space = call.machine.memory_at(destination.base).space;
  if ((from_space == Space::local || to_space == Space::local) == (call.thread() == kCube)) return;
  if (from_space == Space::fragment && to_space == Space::local) take_half(call, source, destination);
  if (from_space == Space::local && to_space == Space::fragment) take_half(call, destination, source);
  if (!adds && call.size() > 3 && call.bits(3) != 0 && source.sides.size() >= 2) {
    // The corner is given as the source lies, and the extents as the destination does.
    std::swap(source.sides.end()[-1], source.sides.end()[-2]);
    if (destination.sides.size() < 2) call.give_up("on these shapes");
    for (const std::ptrdiff_t side : {-1, -2})
      source.sides.end()[side].extent = destination.sides.end()[side].extent;
  }
  const Matched sides = match(source, destination);
  const bool is_reshaped = source.count() == destination.count() &&
                           !std::ranges::equal(sides.from, sides.to, [&](std::size_t a, std::size_t b) {
                             return source.sides[a].extent == destination.sides[b].extent;
                           });
  const std::vector<Bits> from =
      is_reshaped ? call.elements(source) : call.elements(source, sides.from, sides.extents);
  const std::vector<Bits> to =
      is_reshaped ? call.elements(destination) : call.elements(destination, sides.to, sides.extents);
  if (from_space == Space::global &&
      (std::ranges::count(from, 0) > 0 || std::ssize(to) < destination.count())) {
    const Cell padding{call.size() > 4 && to_space == Space::local
                           ? convert(call.bits(4), call[4].type, destination.type)
                           : 0};
    for (const Bits pointer : call.elements(destination)) {
      if (pointer != 0) call.store(pointer, 0, destination.type, padding);
    }
  }
  const bool rectifies = !adds && call.size() > 2 && call.bits(2) != 0;
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (from[i] != 0 && to[i] != 0)
      move(call, from[i], source.type, to[i], destination.type, adds, rectifies);
  }
}

// The lowered copies take their source, their destination, and then these.
struct Rows {
  Bits pitch;  // in GM
  Bits count;
  Bits length;

  Rows(Call& call, Bits rows, Bits columns, bool zero_is_all)
      : pitch(call.bits(2)), count(call.bits(3)), length(call.bits(4)) {
    if (zero_is_all && count == 0) count = rows;
    if (zero_is_all && length == 0) length = columns;
    if (call.counted(count, length) == 0) count = 0;
  }
};

// In UB each row starts on a block, and the gap to the next is given in whole blocks.
Bits pitch_in_ub(Call& call, Bits columns, Bits length, Type type) {
  const LoweringStage& stage = call.machine.program.stage;
  if (stage.exact_pitch || stage.does_as_asked(call.instruction.routine)) return columns;
  const Bits block = kBlockBits / type.bits;
  const Bits pitch = round_up(length, block) + (columns - length) / block * block;
  std::string& first = call.machine.result.padding_routine;
  if (pitch != columns && call.bits(3) > 1 && first.empty()) first = call.instruction.routine;
  return pitch;
}

// <type, columns, rows>(…, padding)
void gm_to_ub(Call& call) {
  const Type type = call[1].type;
  const Bits columns = call.parameter(1);
  const Bits tile_rows = call.instruction.parameters.size() > 2 ? call.parameter(2) : 1;
  const Rows rows(call, tile_rows, columns, false);
  if ((rows.count != tile_rows || rows.length != columns) && (type.bits == 16 || type.bits == 32)) {
    const Cell padding{convert(call.bits(5), call[5].type, type)};
    for (Bits i = 0, count = call.counted(tile_rows, columns); i < count; ++i)
      call.store(call.bits(1), i, type, padding);
  }
  const Bits pitch = pitch_in_ub(call, columns, rows.length, type);
  for (Bits row = 0; row < rows.count; ++row) {
    const Bits from = Call::advance(call.bits(0), row * rows.pitch, type),
               to = Call::advance(call.bits(1), row * pitch, type);
    for (Bits i = 0; i < rows.length; ++i) call.store(to, i, type, call.load(from, i, type));
  }
}

void ub_to_gm(Call& call) {
  const Type type = call[1].type;
  const Rows rows(call, 0, 0, false);
  const Bits pitch = pitch_in_ub(call, call.parameter(1), rows.length, type);
  for (Bits row = 0; row < rows.count; ++row) {
    const Bits from = Call::advance(call.bits(0), row * pitch, type),
               to = Call::advance(call.bits(1), row * rows.pitch, type);
    for (Bits i = 0; i < rows.length; ++i)
      move(call, Call::advance(from, i, type), type, Call::advance(to, i, type), type, call.detail() == 1);
  }
}

// <to, from, length>(…, rows, columns and pitch of the source, and of the destination)
void ub_to_ub(Call& call) {
  const bool is_dense = call.size() < 8 || (call.bits(3) == call.bits(4) && call.bits(6) == call.bits(7));
  const Bits rows = is_dense ? 1 : call.bits(2), columns = is_dense ? call.parameter(2) : call.bits(3);
  for (Bits i = 0, count = call.counted(rows, columns); i < count; ++i) {
    const auto at = [&](std::size_t side, std::size_t pitch) {
      return Call::advance(call.bits(side), is_dense ? i : i / columns * call.bits(pitch) + i % columns,
                           call[side].type);
    };
    move(call, at(0, 4), call[0].type, at(1, 7), call[1].type, false);
  }
}

// <type, rows, columns>. A partial copy to the start of a buffer clears the tile first.
void gm_to_l1(Call& call) {
  const Type type = call[1].type;
  const Bits tile_rows = call.parameter(1), columns = call.parameter(2);
  const Rows rows(call, tile_rows, columns, true);
  if ((rows.count != tile_rows || rows.length != columns) && call[1].starts_buffer) {
    for (Bits i = 0, count = call.counted(tile_rows, columns); i < count; ++i)
      call.store(call.bits(1), i, type, {});
  }
  const Bits from = call.bits(0), to = call.bits(1);
  for (Bits row = 0; row < rows.count; ++row) {
    for (Bits i = 0; i < rows.length; ++i)
      call.store(to, in_l1(call, row, i, tile_rows, columns, type), type,
                 call.load(from, row * rows.pitch + i, type));
  }
}

// <type, rows, columns, transposed>(…, rows, columns). L0 is kept row-major here.
void l1_to_l0(Call& call) {
  const Type type = call[1].type;
  const bool is_transposed = call.instruction.parameters.size() > 3 && call.parameter(3) != 0;
  const Bits tile_rows = call.parameter(1), tile_columns = call.parameter(2), columns = call.bits(3);
  const Bits from = call.bits(0), to = call.bits(1);
  for (Bits i = 0, count = call.counted(call.bits(2), columns); i < count; ++i) {
    const Bits row = is_transposed ? i % columns : i / columns,
               column = is_transposed ? i / columns : i % columns;
    call.store(to, i, type, call.load(from, in_l1(call, row, column, tile_rows, tile_columns, type), type));
  }
}

// <from, to, layout, rows, columns, relu>
void l0c_to_gm(Call& call) {
  const Bits columns = call.parameter(4);
  const Rows rows(call, call.parameter(3), columns, true);
  const bool rectifies = call.instruction.parameters.size() > 5 && call.parameter(5) != 0;
  for (Bits row = 0; row < rows.count; ++row) {
    for (Bits i = 0; i < rows.length; ++i) {
      move(call, Call::advance(call.bits(0), row * columns + i, call[0].type), call[0].type,
           Call::advance(call.bits(1), row * rows.pitch + i, call[1].type), call[1].type, call.detail() == 1,
           rectifies);
    }
  }
}

// gemm_v0<in, out, M, N, K, transpose A, transpose B>(A, B, C, clear) reads L1, and mma<in, out, M, N>(A, B,
// C, clear, K) L0.
void multiply(Call& call) {
  const bool from_l1 = call.detail() == 1;
  Product product(call, call.parameter(2), call.parameter(3), from_l1 ? call.parameter(4) : call.bits(4));
  const auto read = [&](std::size_t operand, std::vector<double>& into, Bits rows, Bits columns) {
    const Type type = call[operand].type;
    const Bits base = call.bits(operand);
    const bool is_in_l1 = from_l1 && operand < 2;
    const bool is_transposed = is_in_l1 && call.parameter(5 + operand) != 0;
    for (Bits i = 0; i < rows; ++i) {
      for (Bits j = 0; j < columns; ++j) {
        const Bits element = !is_in_l1       ? i * columns + j
                             : is_transposed ? in_l1(call, j, i, columns, rows, type)
                                             : in_l1(call, i, j, rows, columns, type);
        into[i * columns + j] = call.read(base, element, type);
      }
    }
  };
  read(0, product.a, product.m, product.k);
  read(1, product.b, product.k, product.n);
  if (call.bits(3) == 0) read(2, product.c, product.m, product.n);
  product.accumulate(call, call[2].type);
  const Bits sums = call.bits(2);
  for (Bits i = 0; i < product.m * product.n; ++i) call.write(sums, i, call[2].type, product.c[i]);
}

// In mode 2, the cube core's flag reaches each vector core, and it waits for theirs together. Mode 1 joins
// the vector cores. Mode 0 joins the blocks, which are run one after another here, so it lets the setter
// pass.
Bits flag_key(Bits flag, Thread from, Thread to) {
  return (fit(flag, unsigned_type(16)) * 4 + from) * 4 + to;
}

void set_flag(Call& call) {
  const bool is_automatic = call.detail() == 1;
  const Bits flag = call.bits(is_automatic ? 2 : 1);
  const Bits mode = is_automatic ? call.bits(0) : call.size() > 2 ? call.bits(2) : 2;
  const auto cores = static_cast<Thread>(call.machine.sync.copies.size());
  const Thread own = call.thread();
  for (Thread other = 0; other < cores; ++other) {
    if ((other == kCube) == (own == kCube)) continue;
    ++call.machine.sync.flags[mode == 2 ? flag_key(flag, own, other) : flag_key(flag, other, own)];
  }
  call.machine.wake(1);
}

void wait_for_flag(Call& call) {
  const auto cores = static_cast<Thread>(call.machine.sync.copies.size());
  std::vector<Bits*> counts;
  for (Thread other = 0; other < cores; ++other) {
    if ((other == kCube) != (call.thread() == kCube))
      counts.push_back(&call.machine.sync.flags[flag_key(call.bits(0), other, call.thread())]);
  }
  if (std::ranges::any_of(counts, [](const Bits* count) { return *count == 0; }))
    return call.machine.park({call.thread()}, 1, true);
  for (Bits* count : counts) --*count;
}

// Until CombineCV gives a flag to one side, the cores go through the statements together, and need none.
template <void (*function)(Call&)>
void between_cores(Call& call) {
  if (call.instruction.is_on_one_side) in_each_thread<function>(call);
}

// clang-format off
constexpr Intrinsic kAscend[] = {
    {"ascend_copy", in_each_thread<copy_region>},
    {"ascend_atomic_add", in_each_thread<copy_region>, 1},
    {"copy_gm_to_ub", on_side<gm_to_ub, false>},
    {"copy_ub_to_gm", on_side<ub_to_gm, false>},
    {"atomic_add_ub_to_gm", on_side<ub_to_gm, false>, 1},
    {"copy_ub_to_ub", on_side<ub_to_ub, false>},
    {"copy_gm_to_l1", on_side<gm_to_l1, true>},
    {"copy_l1_to_l0a", on_side<l1_to_l0, true>},
    {"copy_l1_to_l0b", on_side<l1_to_l0, true>},
    {"copy_l0c_to_gm", on_side<l0c_to_gm, true>},
    {"atomic_add_l0c_to_gm", on_side<l0c_to_gm, true>, 1},
    {"ascend_gemm_v0", on_side<multiply, true>, 1},
    {"ascend_mma", on_side<multiply, true>},
    {"ascend_set_cross_flag", between_cores<set_flag>},
    {"ascend_auto_set_cross_flag", between_cores<set_flag>, 1},
    {"ascend_wait_cross_flag", between_cores<wait_for_flag>},
    {"ascend_auto_wait_cross_flag", between_cores<wait_for_flag>},
    {"ascend_set_flag"}, {"ascend_wait_flag"}, {"ascend_auto_set_flag"}, {"ascend_auto_wait_flag"},
    {"ascend_pipe_barrier"}, {"ascend_auto_barrier"}, {"ascend_sync_all"}, {"ascend_printf"}, {"ascend_dump_tensor"},
    {"ascend_set_deq_scale"}, {"ascend_datacachecleanandinvalid_experiment"},
};
// clang-format on

}  // namespace

Intrinsics ascend_intrinsics() { return kAscend; }

}  // namespace kw::tir::values
