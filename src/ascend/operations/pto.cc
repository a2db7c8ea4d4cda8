// TileLang-Ascend's `pto` library (tl_templates/pto/common.h). A tile is declared with its shape and
// then given an address, and the copies name on-chip memory by address alone.
#include "ascend/operations/operation.h"

namespace kw::ascend {
namespace {

constexpr std::int64_t kDynamic = -1;
constexpr std::int64_t kSliceOfK = 128;
constexpr std::int64_t kLargestK = 1 << 19;

Memory memory_of_tile(std::string_view type) {
  if (type.starts_with("TileUbData")) return Memory::ub;
  if (type.starts_with("TileMatL1")) return Memory::l1;
  if (type == "TileMatL0A") return Memory::l0a;
  if (type == "TileMatL0B") return Memory::l0b;
  return type == "TileAcc" ? Memory::l0c : Memory::none;
}

Value* tile_argument(Call& call) {
  Value* tile = call.arguments.size() == 2 ? call.machine.variable(*call.site.children[0]) : nullptr;
  const bool is_tile = tile != nullptr && tile->is_view() && tile->node != nullptr &&
                       tile->node->kind == Node::Kind::declare &&
                       memory_of_tile(tile->node->qualifier) != Memory::none;
  return is_tile ? tile : nullptr;
}

// TASSIGN(tile, address). The back end names a slice of `x` `x_temp_3`, which lets us hold it to x's size.
void assign_address(Call& call) {
  Value* tile = tile_argument(call);
  if (tile == nullptr || call[1].kind != Value::Kind::integer) return call.give_up();
  Analysis& analysis = call.machine.analysis();
  const Node& declaration = *tile->node;
  const Memory memory = memory_of_tile(declaration.qualifier);
  const Scalar address{limited(call[1].scalar.constant), call[1].scalar.sum};
  const std::size_t suffix = declaration.text.rfind("_temp_");
  std::optional<BufferId> buffer;
  if (suffix != std::string::npos) {
    std::string_view parent = std::string_view(declaration.text).substr(0, suffix);
    if (parent.ends_with("_zn")) parent.remove_suffix(3);
    buffer = analysis.buffer_named(parent);
    if (buffer && analysis.buffer(*buffer).memory != memory) buffer.reset();
  }
  if (!buffer && address.is_known())
    buffer = analysis.place_buffer(declaration, declaration.text, memory, address.constant, tile->bytes);
  tile->buffer = buffer.value_or(Analysis::whole(memory));
  tile->scalar = address;
}

void reshape(Call& call) {
  Value* tile = tile_argument(call);
  if (tile == nullptr || !call[1].is_view()) return call.give_up();
  tile->buffer = call[1].buffer;
  tile->scalar = call[1].scalar;
}

// A view from a buffer's address and an offset in elements. `type` is the template argument that has their
// type.
Value at_address(Call& call, Memory memory, std::size_t type, const Value& address, const Value& offset) {
  if (address.kind != Value::Kind::integer || type >= call.site.parameters.size()) return {};
  const Scalar start{limited(address.scalar.constant), address.scalar.sum};
  const BufferId buffer =
      start.is_known() ? call.machine.analysis().buffer_at(memory, start.constant) : Analysis::whole(memory);
  return call.machine.advance(Value::view(buffer, start, call.site.parameters[type]->type), offset);
}

// <Tgm, Tchip, five sizes, five strides, tile rows, tile columns>
//     (GM pointer, [shape, strides,] address, offset, valid rows, valid columns)
struct Transfer {
  Value gm;
  Value chip;
  Amount rows;
  Amount columns;
  Extent in_gm;
};

Amount row_stride(Call& call) {
  constexpr std::size_t kFirstStride = 7;
  constexpr std::size_t kRowStride = 10;
  if (!call.parameter(kRowStride).is(-1)) return call.parameter(kRowStride);
  std::size_t position = 0;
  for (std::size_t i = kFirstStride; i < kRowStride; ++i) position += call.parameter(i).is(-1) ? 1 : 0;
  if (call[2].kind != Value::Kind::list || position >= call[2].node->children.size()) return {kHuge, false};
  return call.machine.amount(call.machine.evaluate(*call[2].node->children[position]));
}

std::optional<Transfer> transfer(Call& call, Memory memory) {
  const std::size_t first = call.site.text.ends_with("_dynamic") ? 3 : 1;
  const bool is_matrix =
      (call.parameter(2) * call.parameter(3) * call.parameter(4)).is(1) && call.parameter(11).is(1);
  if (call.site.parameters.size() < 14 || call.arguments.size() < first + 2 || !is_matrix)
    return std::nullopt;
  const auto valid = [&](std::size_t axis) {
    const Amount tile = call.parameter(12 + axis);
    const Amount given = call.amount_or(first + 2 + axis, 0);
    if (memory != Memory::ub) {
      const bool uses_tail =
          call.parameter(5).is(call.parameter(12).most) && call.parameter(6).is(call.parameter(13).most);
      if (!uses_tail || given.is(0)) return call.parameter(5 + axis);
    }
    return given.is_exact ? given : given.at_most(tile);
  };
  return Transfer{call[0], at_address(call, memory, 1, call[first], call[first + 1]), valid(0), valid(1),
                  Extent::matrix(call[0], valid(0), valid(1), row_stride(call))};
}

Use store_use(const Call& call) { return call.detail == "add" ? Use::accumulate : Use::write; }

void gm_to_l1(Call& call) {
  const auto copy = transfer(call, Memory::l1);
  if (!copy) return call.give_up();
  // What the copy leaves of the tile is padded.
  call.on(Pipe::mte2)
      .write(copy->chip, Extent::elements(copy->chip, call.parameter(5) * call.parameter(6)))
      .read(copy->gm, copy->in_gm);
}

void l0c_to_gm(Call& call) {
  const auto copy = transfer(call, Memory::l0c);
  if (!copy) return call.give_up();
  call.on(Pipe::fix)
      .touch(copy->gm, store_use(call), copy->in_gm)
      .read(copy->chip, Extent::elements(copy->chip, call.parameter(5) * copy->columns));
}

void gm_to_ub(Call& call) {
  const auto copy = transfer(call, Memory::ub);
  if (!copy || call.parameter_word(0) != call.parameter_word(1)) return call.give_up();
  const Amount all_rows = call.parameter(12);
  const Amount all_columns = call.parameter(13);
  const Extent in_ub = Extent::matrix(copy->chip, copy->rows, copy->columns, all_columns);
  call.on(Pipe::mte2).write(copy->chip, in_ub).read(copy->gm, copy->in_gm);
  const bool pads = call.site.parameters.size() > 14 && call.parameter_word(14) != "Null";
  const bool is_whole = copy->rows.is(all_rows.most) && copy->columns.is(all_columns.most);
  if (pads && !is_whole && copy->rows.is_exact && copy->columns.is_exact)
    pto_pad(call, copy->chip, all_rows * all_columns);
  call.machine.note_copy(copy->chip, in_ub.stride, copy->gm, copy->in_gm);
}

void ub_to_gm(Call& call) {
  const auto copy = transfer(call, Memory::ub);
  if (!copy || call.parameter_word(0) != call.parameter_word(1)) return call.give_up();
  call.on(Pipe::mte3)
      .touch(copy->gm, store_use(call), copy->in_gm)
      .read(copy->chip, Extent::matrix(copy->chip, copy->rows, copy->columns, call.parameter(13)));
}

// copy_l1_to_l0a<T, rows, columns, source rows, source columns, transpose>(dst, src, first row, first column)
void l1_to_l0(Call& call) {
  const std::size_t across = call.site.parameters.size() > 5 && call.parameter(5).is(1) ? 1 : 0;
  const Amount all_rows = call.parameter(3 + across);
  const Amount row = call.amount(2 + across);
  const Amount column = call.amount(3 - across);
  call.on(Pipe::mte1).write(call[0], Extent::elements(call[0], call.parameter(1) * call.parameter(2)));
  if (!row.is_exact || !column.is_exact || !all_rows.is_exact || call[1].bits == 0) {
    call.read(call[1], Extent::estimate(call[1].bytes));
    return;
  }
  const Amount skipped = column * all_rows + row * (8 * kBlockBytes / call[1].bits);
  call.read(call.machine.advance(call[1], Value::of(skipped.most)),
            fractal(call[1], call.parameter(1 + across), call.parameter(2 - across), all_rows));
}

// mma<Tin, Tacc, M, N, K>(A, B, C, init)
void mma(Call& call) {
  multiply(call, {call[0], call[1], call[2]}, {call.parameter(2), call.parameter(3), call.parameter(4)},
           call.amount(3).is(1));
}

void gemm(Call& call) { pto_gemm(call, call.parameter(2), call.parameter(3), call.parameter(4)); }

// copy_ub_to_ub_strided<Tsrc, Tdst, rows, columns, …>(source, destination, their pitches, their offsets)
void ub_to_ub(Call& call) {
  call.on(Pipe::v);
  for (const std::size_t i : {0, 1}) {
    const Value view = at_address(call, Memory::ub, i, call[i], call[4 + i]);
    call.touch(view, i == 0 ? Use::read : Use::write,
               Extent::matrix(view, call.parameter(2), call.parameter(3), call.amount(2 + i)));
  }
}

// The one-row helpers, such as binary_tile<Op, T, count>(addresses…, offsets…, element size). `detail`
// has a letter for each operand and, after a space, the position of its type among the template arguments.
void by_addresses(Call& call) {
  const std::size_t operands = call.detail.find(' ');
  const auto sizes = call.numeric_parameters();
  if (sizes.empty()) return call.give_up();
  call.on(Pipe::v);
  for (std::size_t i = 0; i < operands; ++i) {
    const auto type = static_cast<std::size_t>(call.detail[operands + 1 + i] - '0');
    const Value view = at_address(call, Memory::ub, type, call[i], call[operands + i]);
    const Amount count = call.site.text == "tci" ? call.parameter(1) * call.parameter(2) : sizes[0];
    call.touch(view, call.detail[i] == 'w' ? Use::write : Use::read, Extent::elements(view, count),
               call.site.text == "tci" ? Alignment::unstated : Alignment::of_memory);
  }
}

// TROWEXPANDMUL_row_vec<T, rows, columns, count>(dst, src, unused, address, offset[, scratch])
void by_row_vector(Call& call) {
  const Value vector = at_address(call, Memory::ub, 0, call[3], call[4]);
  const auto tile = [](const Value& view) {
    return Extent::matrix(view, view.rows, view.columns, view.pitch);
  };
  call.on(Pipe::v)
      .write(call[0], tile(call[0]))
      .read(call[1], tile(call[1]))
      .read(vector, Extent::elements(vector, call.parameter(3)), Alignment::unstated);
  if (call[5].is_view()) call.write(call[5], Extent::estimate(call[5].bytes));
}

// Sort<T, count, …>(destination, source, scratch), each an address
void sort(Call& call) {
  call.on(Pipe::v);
  for (const std::size_t i : {0, 1, 2})
    call.touch(at_address(call, Memory::ub, 0, call[i], Value::of(0)), i == 1 ? Use::read : Use::write,
               Extent::estimate());
  call.barrier(Pipe::v);
}

// clang-format off
constexpr Operation kOperations[] = {
    {"TASSIGN", Side::pure, assign_address},
    {"TRESHAPE", Side::pure, reshape},
    {"ascend_pto::copy_gm_to_l1 copy_gm_to_l1_dynamic", Side::cube, gm_to_l1},
    {"ascend_pto::copy_l0c_to_gm copy_l0c_to_gm_dynamic", Side::cube, l0c_to_gm},
    {"ascend_pto::atomic_add_l0c_to_gm atomic_add_l0c_to_gm_dynamic", Side::cube, l0c_to_gm, "add"},
    {"ascend_pto::copy_l1_to_l0a ascend_pto::copy_l1_to_l0b", Side::cube, l1_to_l0},
    {"ascend_pto::mma", Side::cube, mma},
    {"ascend_pto::gemm_v0", Side::cube, gemm},
    {"ascend_pto::copy_gm_to_ub copy_gm_to_ub_dynamic", Side::vector, gm_to_ub},
    {"ascend_pto::copy_ub_to_gm copy_ub_to_gm_dynamic", Side::vector, ub_to_gm},
    {"ascend_pto::atomic_add_ub_to_gm atomic_add_ub_to_gm_dynamic", Side::vector, ub_to_gm, "add"},
    {"copy_ub_to_ub_strided", Side::vector, ub_to_ub},
    {"mov_tile", Side::vector, by_addresses, "rw 00"},
    {"cvt_tile", Side::vector, by_addresses, "rw 01"},
    {"unary_tile binarys_tile", Side::vector, by_addresses, "wr 11"},
    {"binary_tile", Side::vector, by_addresses, "wrr 111"},
    {"tci", Side::vector, by_addresses, "w 0"},
    {"TROWEXPANDMUL_row_vec TROWEXPANDSUB_row_vec TROWEXPANDDIV_row_vec", Side::vector, by_row_vector},
    {"ascend_pto::Sort SortDynamic", Side::vector, sort},
};
// clang-format on

}  // namespace

Operations pto_operations() { return kOperations; }

// <T, rows, columns, valid rows, valid columns>. A valid size that is DYNAMIC is a constructor's argument.
std::optional<Value> construct_tile(Machine& machine, const Node& declaration) {
  if (memory_of_tile(declaration.qualifier) == Memory::none || declaration.parameters.size() < 5)
    return std::nullopt;
  std::array<std::int32_t, 4> sizes{};
  std::size_t dynamic = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Node* given = declaration.parameters[i + 1];
    if (given->number == kDynamic && dynamic < declaration.children.size())
      given = declaration.children[dynamic++];
    const Amount size = machine.amount(machine.evaluate(*given));
    if (!size.is_exact || size.most <= 0 || size.most > INT32_MAX) return Value{};
    sizes.at(i) = static_cast<std::int32_t>(size.most);
  }
  Value tile = Value::view(Analysis::whole(Memory::none), {}, declaration.parameters[0]->type);
  const bool by_columns = declaration.qualifier.ends_with("DN");
  tile.node = &declaration;
  tile.rows = sizes[by_columns ? 3 : 2];
  tile.columns = sizes[by_columns ? 2 : 3];
  tile.pitch = sizes[by_columns ? 0 : 1];
  tile.bytes = static_cast<std::int32_t>(
      std::min<std::int64_t>(Extent::elements(tile, Amount(sizes[0]) * sizes[1]).length.most, INT32_MAX));
  return tile;
}

// Unlike the ascendc routine, this one has one slot in L0, uses event id 1, and leaves out the
// FIX-to-M pair on the last slice of K.
void pto_gemm(Call& call, Amount m, Amount n, Amount k) {
  constexpr std::int32_t kId = 1;
  if (!k.is_exact || k.most > kLargestK || !call[0].is_view()) return call.give_up();
  const Value a = Value::view(Analysis::whole(Memory::l0a), {}, {.bits = call[0].bits});
  const Value b = Value::view(Analysis::whole(Memory::l0b), {}, {.bits = call[0].bits});
  call.handshake(Pipe::mte2, Pipe::mte1, kId);
  for (std::int64_t done = 0; done < k.most; done += kSliceOfK) {
    const Amount depth = std::min(kSliceOfK, k.most - done);
    call.handshake(Pipe::m, Pipe::mte1, kId);
    if (done + kSliceOfK < k.most) call.handshake(Pipe::fix, Pipe::m, kId);
    call.on(Pipe::mte1)
        .write(a, Extent::elements(a, m * depth))
        .write(b, Extent::elements(b, depth * n))
        .read(call[0], Extent::elements(call[0], m * k))
        .read(call[1], Extent::elements(call[1], k * n));
    call.handshake(Pipe::mte1, Pipe::m, kId);
    multiply(call, {a, b, call[2]}, {m, n, depth}, done == 0 && call.amount(3).is(1));
    call.handshake(Pipe::mte1, Pipe::mte2, kId);
  }
  call.handshake(Pipe::m, Pipe::fix, kId);
}

void pto_pad(Call& call, const Value& tile, Amount elements) {
  call.handshake(Pipe::mte2, Pipe::v, 0);
  call.on(Pipe::v).write(tile, Extent::elements(tile, elements));
  call.handshake(Pipe::v, Pipe::mte2, 0);
  call.handshake(Pipe::v, Pipe::mte3, 0);
  call.barrier(Pipe::v);
}

}  // namespace kw::ascend
