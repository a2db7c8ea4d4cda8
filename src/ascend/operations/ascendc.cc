// TileLang-Ascend's `ascendc` library (tl_templates/ascend/common.h), and Ascend C's buffer objects.
#include "ascend/faults/memory_faults.h"
#include "ascend/operations/operation.h"

namespace kw::ascend {
namespace {

constexpr std::int64_t kSliceOfK = 128;
constexpr std::int64_t kMaxSlices = 4096;

Memory memory_at(std::string_view position) {
  if (position == "A1" || position == "B1") return Memory::l1;
  if (position == "A2") return Memory::l0a;
  if (position == "B2") return Memory::l0b;
  if (position == "CO1") return Memory::l0c;
  return position.starts_with("VEC") ? Memory::ub : Memory::none;
}

// The memory of `view` as a tensor object, which indexing moves along rather than reads.
Value as_tensor(const Value& view, const Call& call) {
  if (!view.is_view() || call.site.parameters.empty()) return {};
  Value tensor = Value::view(view.buffer, view.scalar, call.site.parameters[0]->type);
  tensor.node = &call.site;
  return tensor;
}

// pipe.InitBuffer(arena, bytes) hands out the memory in order.
void init_buffer(Call& call) {
  Value* arena = call.arguments.size() == 3 ? call.machine.variable(*call.site.children[1]) : nullptr;
  if (arena == nullptr || !arena->is_view() || !call.amount(2).is_exact) return call.give_up();
  const Memory memory = call.machine.analysis().buffer(arena->buffer).memory;
  std::int64_t& next = call.machine.registers.handed_out.at(static_cast<std::size_t>(memory));
  arena->scalar = {next};
  arena->bytes = static_cast<std::int32_t>(std::clamp<std::int64_t>(call.amount(2).most, 0, INT32_MAX));
  // The size is a uint32_t, so a negative one is vast.
  const std::int64_t bytes = Amount(call.amount(2).most & UINT32_MAX).rounded_up(kBlockBytes).most;
  check_arena(call.machine.analysis(), *call.site.children[1], memory, next, bytes);
  next = limited(next + bytes);
}

// arena.GetWithOffset<T>(elements, byte offset), and arena.Get<T>()
void carve(Call& call) {
  Value tensor = as_tensor(call[0], call);
  if (!tensor.is_view() || tensor.bits == 0) return call.give_up();
  tensor.scalar =
      call.machine
          .apply(Op::add, Value::of(tensor.scalar), call.arguments.size() > 2 ? call[2] : Value::of(0))
          .scalar;
  tensor.scalar.constant = limited(tensor.scalar.constant);
  const Amount bytes =
      call.arguments.size() > 1 ? Extent::elements(tensor, call.amount(1)).length : call[0].bytes;
  Analysis& analysis = call.machine.analysis();
  if (tensor.scalar.is_known() && bytes.is_exact && bytes.most >= 0) {
    tensor.buffer =
        analysis.place_buffer(call.site, call.machine.name_being_declared(),
                              analysis.buffer(tensor.buffer).memory, tensor.scalar.constant, bytes.most);
    const Memory memory = analysis.buffer(tensor.buffer).memory;
    const std::int64_t end = call[0].scalar.constant + Amount(call[0].bytes).rounded_up(kBlockBytes).most;
    if (call[0].bytes > 0) {
      check_within_arena(analysis, tensor.buffer, *call.site.children[0], end,
                         call.machine.registers.handed_out.at(static_cast<std::size_t>(memory)) > end);
    }
  }
  call.machine.check_alignment(tensor, Alignment::block, call.site);
  call.result = tensor;
}

// It hands the memory out again, after a wait that is not modelled.
void reset_pipe(Call& call) {
  call.machine.registers.handed_out = {};
  call.give_up(true);
}

void reinterpret(Call& call) { call.result = as_tensor(call[0], call); }

void address_of(Call& call) {
  call.result = call.arguments.size() > 1 ? call.machine.advance(call[0], call[1]) : call[0];
  call.result.node = nullptr;
}

void bind_tensor(Call& call) {
  Value* tensor = call.machine.variable(*call.site.children[0]);
  if (tensor == nullptr || !tensor->is_view() || !call[1].is_view()) return call.give_up();
  tensor->buffer = call[1].buffer;
  tensor->scalar = call[1].scalar;
  if (call.machine.analysis().buffer(tensor->buffer).memory == Memory::gm)
    call.machine.analysis().set_element_bits(tensor->buffer, tensor->bits);
}

// The routines that fill L1 and drain L0C take a valid size of 0 to mean the whole tile.
Amount valid_or_all(const Call& call, std::size_t i, std::int64_t all) {
  const Amount valid = call.amount_or(i, 0);
  return valid.is(0) ? Amount(all) : valid.is_exact ? valid : valid.at_most(all);
}

// copy_gm_to_l1<T, rows, columns>(dst, src, GM stride, valid rows, valid columns, clear)
void gm_to_l1(Call& call) {
  const auto tile = call.numeric_parameters();
  if (tile.size() < 2 || call.arguments.size() < 3) return call.give_up();
  const Amount rows = valid_or_all(call, 3, tile[0]);
  const Amount columns = valid_or_all(call, 4, tile[1]);
  Machine& machine = call.machine;
  const bool is_tir = machine.analysis().program.dialect == Dialect::tir;
  const bool clears =
      is_tir ? call[0].is_view() && call[0].scalar.constant == machine.analysis().buffer(call[0].buffer).begin
             : call.amount_or(5, 1).is(1);
  if (clears && rows.is_exact && columns.is_exact && (rows.most != tile[0] || columns.most != tile[1])) {
    call.on(Pipe::mte2).write(call[0], Extent::elements(call[0], Amount(tile[0]) * tile[1]));
    call.barrier(Pipe::mte2);
  }
  call.on(Pipe::mte2)
      .write(call[0], fractal(call[0], rows, columns, tile[0]))
      .read(call[1], Extent::matrix(call[1], rows, columns, call.amount(2)));
}

// copy_l1_to_l0a<T, source rows, source columns, transpose>(dst, src, rows, columns)
void l1_to_l0(Call& call) {
  const auto tile = call.numeric_parameters();
  const bool is_old = call.arguments.size() == 2;  // 2025 releases have the last two as template arguments
  if (tile.size() < (is_old ? 4 : 2)) return call.give_up();
  const Amount rows = is_old ? tile[2] : call.amount(2);
  const Amount columns = is_old ? tile[3] : call.amount(3);
  const bool transposes = is_old ? call.parameter_word(1) == "nZ" : tile.size() > 2 && tile[2] != 0;
  call.on(Pipe::mte1)
      .write(call[0], Extent::elements(call[0], rows * columns))
      .read(call[1],
            transposes ? fractal(call[1], columns, rows, tile[0]) : fractal(call[1], rows, columns, tile[0]));
}

// copy_l0c_to_gm<Tsrc, Tdst, layout, rows, columns, relu>(dst, src, GM stride, valid rows, valid columns)
void l0c_to_gm(Call& call) {
  const auto tile = call.numeric_parameters();
  if (tile.size() < 2 || call.arguments.size() < 3) return call.give_up();
  const bool has_valid = call.arguments.size() > 4;
  const Amount rows = has_valid ? valid_or_all(call, 3, tile[0]) : tile[0];
  const Amount columns = has_valid ? valid_or_all(call, 4, tile[1]) : tile[1];
  call.on(Pipe::fix)
      .touch(call[0], call.detail == "add" ? Use::accumulate : Use::write,
             Extent::matrix(call[0], rows, columns, call.amount(2)))
      .read(call[1], Extent::elements(call[1], Amount(tile[0]) * columns));
}

struct UbTile {
  std::int64_t all_rows;
  std::int64_t all_columns;
  Amount rows;
  Amount columns;
  bool is_slice = false;  // which is not padded
};

// <T, columns, rows>(dst, src, GM stride, valid rows, valid columns)
// In TIR the whole buffer's rows and columns follow, from argument `buffer_shape`. Only pto heeds them.
std::optional<UbTile> ub_tile(const Call& call, std::size_t buffer_shape) {
  const auto tile = call.numeric_parameters();
  if (tile.empty() || call.arguments.size() < 3) return std::nullopt;
  const std::int64_t all_rows = tile.size() > 1 ? tile[1] : 1;
  const auto valid = [&](std::size_t i, std::int64_t all) {
    const Amount given = call.amount_or(i, all);
    return given.is_exact ? given : given.at_most(all);
  };
  const Amount pitch =
      call.machine.analysis().program.uses_pto ? call.amount_or(buffer_shape + 1, tile[0]) : tile[0];
  if (pitch.is_exact && pitch.most > tile[0])
    return UbTile{all_rows, pitch.most, valid(3, all_rows), valid(4, tile[0]), true};
  return UbTile{all_rows, tile[0], valid(3, all_rows), valid(4, tile[0])};
}

// In UB each row starts on a 32-byte boundary, and the gap between rows is given in whole blocks.
Extent in_ub(const Value& view, const UbTile& tile) {
  const Amount row = Extent::elements(view, tile.columns).length;
  const Amount all = Extent::elements(view, tile.all_columns).length;
  if (!row.is_exact) return {row, all, tile.rows};
  return {row,
          row.rounded_up(kBlockBytes) +
              std::max<std::int64_t>(all.most - row.most, 0) / kBlockBytes * kBlockBytes,
          tile.rows};
}

void gm_to_ub(Call& call) {
  const auto tile = ub_tile(call, 6);
  if (!tile) return call.give_up();
  const Amount all = Amount(tile->all_rows) * tile->all_columns;
  const bool is_partial = !tile->is_slice && tile->rows.is_exact && tile->columns.is_exact &&
                          (tile->rows.most != tile->all_rows || tile->columns.most != tile->all_columns);
  const bool uses_pto = call.machine.analysis().program.uses_pto;
  if (is_partial && !uses_pto && (call[0].bits == 16 || call[0].bits == 32)) {
    call.handshake(Pipe::mte2, Pipe::v, 0);
    call.handshake(Pipe::mte3, Pipe::v, 0);
    call.on(Pipe::v).write(call[0], Extent::elements(call[0], all));
    call.handshake(Pipe::v, Pipe::mte2, 0);
  }
  const Extent source = Extent::matrix(call[1], tile->rows, tile->columns, call.amount(2));
  const Extent destination = in_ub(call[0], *tile);
  call.on(Pipe::mte2).write(call[0], destination).read(call[1], source);
  if (is_partial && uses_pto) pto_pad(call, call[0], all);
  call.machine.note_copy(call[0], destination.stride, call[1], source);
}

void ub_to_gm(Call& call) {
  const auto tile = ub_tile(call, 5);
  if (!tile) return call.give_up();
  call.on(Pipe::mte3)
      .touch(call[0], call.detail == "add" ? Use::accumulate : Use::write,
             Extent::matrix(call[0], tile->rows, tile->columns, call.amount(2)))
      .read(call[1], in_ub(call[1], *tile));
}

// copy_ub_to_ub<Tdst, Tsrc, count>(dst, src, rows, columns and stride of the source, and of the destination)
void ub_to_ub(Call& call) {
  const auto is_dense = [&](std::size_t i) {
    return call.amount(i).is_exact && call.amount(i + 1).is(call.amount(i).most);
  };
  const bool is_flat = call.arguments.size() < 8 || (is_dense(3) && is_dense(6));
  const auto extent = [&](const Value& view, std::size_t stride) {
    return is_flat ? Extent::elements(view, call.parameter(2))
                   : Extent::matrix(view, call.amount(2), call.amount(3), call.amount(stride));
  };
  call.on(Pipe::v).write(call[0], extent(call[0], 7)).read(call[1], extent(call[1], 4));
  if (call.machine.analysis().program.uses_pto) return;
  // Each row is a Cast, or a DataCopy if the types are the same.
  Machine& machine = call.machine;
  if (!is_flat && call.amount(2).most > 1) {
    machine.check_alignment(machine.advance(call[0], call[7]), Alignment::of_memory, call.site);
    machine.check_alignment(machine.advance(call[1], call[4]), Alignment::of_memory, call.site);
  }
  if (call.parameter_word(0) == call.parameter_word(1) && call.site.parameters.size() > 2)
    machine.check_whole_blocks(call[0], is_flat ? machine.evaluate(*call.site.parameters[2]) : call[3],
                               call.site);
}

// Until AscendWorkspaceReduction routes them through GM, TIR has copies from one core to another.
void between_cores(Call& call) {
  if (!call.machine.analysis().pending.cross_core_sync) call.give_up();
}

// mma<Tin, Tacc, M, N>(A, B, C, init, K); 2025 releases have K as a template argument.
void mma(Call& call) {
  multiply(call, {call[0], call[1], call[2]},
           {call.parameter(2), call.parameter(3), call.amount_or(4, call.parameter(4))},
           call.amount(3).is(1));
}

// gemm_v0<Tin, Tacc, M, N, K, transpose A, transpose B>(A, B, C, …) moves slices of K through two
// slots at the start of L0A and L0B.
void gemm(Call& call) {
  const Amount m = call.parameter(2);
  const Amount n = call.parameter(3);
  const Amount k = call.parameter(4);
  if (!k.is_exact || k.over(kSliceOfK).most > kMaxSlices || !call[0].is_view()) return call.give_up();
  if (call.machine.analysis().program.uses_pto) return pto_gemm(call, m, n, k);

  call.handshake(Pipe::mte2, Pipe::mte1, 0);
  call.handshake(Pipe::fix, Pipe::m, 0);
  for (const std::int32_t slot : {0, 1}) call.set(Pipe::m, Pipe::mte1, slot);
  for (std::int64_t done = 0; done < k.most; done += kSliceOfK) {
    const auto slot = static_cast<std::int32_t>(done / kSliceOfK % 2);
    const Amount depth = std::min(kSliceOfK, k.most - done);
    const auto in_l0 = [&](Memory memory, Amount width) {
      return Value::view(Analysis::whole(memory),
                         {Extent::elements(call[0], width * kSliceOfK * slot).length.most},
                         {.bits = call[0].bits});
    };
    const Value a = in_l0(Memory::l0a, m);
    const Value b = in_l0(Memory::l0b, n);
    call.wait(Pipe::m, Pipe::mte1, slot);
    call.on(Pipe::mte1)
        .write(a, Extent::elements(a, m * depth))
        .write(b, Extent::elements(b, depth * n))
        .read(call[0], Extent::elements(call[0], m * k))
        .read(call[1], Extent::elements(call[1], k * n));
    call.handshake(Pipe::mte1, Pipe::m, slot);
    call.barrier(Pipe::m);
    multiply(call, {a, b, call[2]}, {m, n, depth}, done == 0 && call.amount(call.arguments.size() - 1).is(1));
    call.set(Pipe::m, Pipe::mte1, slot);
  }
  for (const std::int32_t slot : {0, 1}) call.wait(Pipe::m, Pipe::mte1, slot);
  call.handshake(Pipe::mte1, Pipe::mte2, 0);
  call.handshake(Pipe::m, Pipe::fix, 0);
}

// Ascend C's own DataCopy(dst, src, count), between GM and UB or within UB.
void data_copy(Call& call) {
  const auto memory = [&](std::size_t i) { return call.machine.analysis().buffer(call[i].buffer).memory; };
  const bool is_simple = call.arguments.size() == 3 && call[2].kind == Value::Kind::integer;
  if (!is_simple || std::max(memory(0), memory(1)) != Memory::ub) return call.give_up();
  if (call.machine.core() == kCube) return;
  call.on(memory(1) == Memory::gm   ? Pipe::mte2
          : memory(0) == Memory::gm ? Pipe::mte3
                                    : Pipe::v)
      .write(call[0], Extent::elements(call[0], call.amount(2)))
      .read(call[1], Extent::elements(call[1], call.amount(2)));
  call.machine.check_whole_blocks(call[0], call[2], call.site);
}

constexpr Operation kOperations[] = {
    {".InitBuffer", Side::pure, init_buffer},
    {".Reset", Side::pure, reset_pipe},
    {".GetWithOffset .Get", Side::pure, carve},
    {".ReinterpretCast", Side::pure, reinterpret},
    {".GetPhyAddr .data", Side::pure, address_of},
    {".SetGlobalBuffer", Side::pure, bind_tensor},
    {"copy_gm_to_l1", Side::cube, gm_to_l1},
    {"copy_l1_to_l0a copy_l1_to_l0b", Side::cube, l1_to_l0},
    {"copy_l0c_to_gm", Side::cube, l0c_to_gm},
    {"atomic_add_l0c_to_gm", Side::cube, l0c_to_gm, "add"},
    {"mma", Side::cube, mma},
    {"gemm_v0", Side::cube, gemm},
    {"copy_gm_to_ub", Side::vector, gm_to_ub},
    {"copy_ub_to_gm", Side::vector, ub_to_gm},
    {"atomic_add_ub_to_gm", Side::vector, ub_to_gm, "add"},
    {"copy_ub_to_ub", Side::vector, ub_to_ub},
    {"copy_ub_to_l1 copy_l0c_to_ub", Side::any, between_cores},
    {"DataCopy", Side::any, data_copy},
};

}  // namespace

Operations ascendc_operations() { return kOperations; }

void multiply(Call& call, const std::array<Value, 3>& matrices, std::array<Amount, 3> sizes, bool clears) {
  const auto& [a, b, c] = matrices;
  const auto [m, n, k] = sizes;
  call.on(Pipe::m)
      .write(c, Extent::elements(c, m * n))
      .read(a, Extent::elements(a, m * k))
      .read(b, Extent::elements(b, k * n));
  if (!clears) call.read(c, Extent::elements(c, m * n));
}

std::optional<Value> construct(Machine& machine, const Node& declaration) {
  if (declaration.qualifier == "TPipe") machine.registers.handed_out = {};
  if (declaration.parameters.empty()) return std::nullopt;
  const Node& first = *declaration.parameters[0];
  if (declaration.qualifier == "TBuf") return Value::view(Analysis::whole(memory_at(first.text)), {}, {});
  if (declaration.qualifier != "GlobalTensor" || !declaration.children.empty())
    return construct_tile(machine, declaration);
  Value tensor = Value::view(Analysis::whole(Memory::none), {}, first.type);
  tensor.node = &declaration;
  return tensor;
}

}  // namespace kw::ascend
