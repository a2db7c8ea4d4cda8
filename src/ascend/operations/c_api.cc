// Mainline TileLang's output for the Ascend 950: Huawei's C API, on raw pointers.
#include "ascend/operations/operation.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

constexpr std::int64_t kFractalBytes = kFractalRows * kBlockBytes;
constexpr std::int64_t kRegisterBytes = 256;
constexpr std::int64_t kMaxSlices = 4096;

Value moved(Machine& machine, Value view, Amount bytes) {
  const std::uint16_t bits = std::exchange(view.bits, 8);
  view = machine.advance(view, bytes.is_exact ? Value::of(bytes.most) : Value{});
  view.bits = bits;
  return view;
}

// (dst, src, rows, row bytes, left pad, right pad, pad mode, cache, source stride, destination stride)
void gm_to_ub(Call& call) {
  if (call.arguments.size() != 10) return call.give_up();
  const Amount padded = call.amount(3) + Extent::elements(call[0], call.amount(4) + call.amount(5)).length;
  const Extent source{call.amount(3), call.amount(8), call.amount(2)};
  call.on(Pipe::mte2).write(call[0], {padded, call.amount(9), call.amount(2)}).read(call[1], source);
  if (call.amount(4).is(0)) call.machine.note_copy(call[0], call.amount(9), call[1], source);
}

// (dst, src, rows, row bytes, cache, destination stride, source stride)
void ub_to_gm(Call& call) {
  if (call.arguments.size() != 7) return call.give_up();
  call.on(Pipe::mte3)
      .write(call[0], {call.amount(3), call.amount(5), call.amount(2)})
      .read(call[1], {call.amount(3), call.amount(6), call.amount(2)});
}

void set_fractal_stride(Call& call) {
  call.machine.registers.fractal_stride =
      call.amount(0).is(1) && call.amount(1).is(1) ? call.amount(2) : Amount(kHuge, false);
}

// (dst, src, source stride in bytes, cache, rows, columns, …)
void gm_to_l1(Call& call) {
  const std::size_t across = call.detail == "transpose" ? 1 : 0;
  Extent destination = fractal(call[0], call.amount(4), call.amount(5), 0);
  destination.stride = call.machine.registers.fractal_stride * kBlockBytes;
  call.on(Pipe::mte2)
      .write(call[0], destination)
      .read(call[1], {Extent::elements(call[1], call.amount(5 - across)).length, call.amount(2),
                      call.amount(4 + across)});
}

// (dst, value, {repeats, blocks, gap})
void fill_l1(Call& call) {
  if (call[2].kind != Value::Kind::list || call[2].node->children.size() != 3) return call.give_up();
  const auto field = [&](std::size_t i) {
    return call.machine.amount(call.machine.evaluate(*call[2].node->children[i]));
  };
  const Extent extent{field(1) * kBlockBytes, (field(1) + field(2)) * kBlockBytes, field(0)};
  call.on(Pipe::mte2).write(call[0], extent);
}

// (dst, src, first row, first column, rows, columns, source stride, destination stride), all in fractals
void l1_to_l0(Call& call) {
  const Amount rows = call.amount(4);
  const Amount columns = call.amount(5);
  const Amount stride = call.amount(7) * kFractalBytes;
  Extent destination{rows * kFractalBytes, stride, columns};
  if (call.detail == "transpose")
    destination = call[0].bits == 16 ? Extent{columns * kFractalBytes, stride, rows}
                                     : Extent::estimate(rows * columns * kFractalBytes);
  const Value source =
      moved(call.machine, call[1], (call.amount(3) * call.amount(6) + call.amount(2)) * kFractalBytes);
  call.on(Pipe::mte1)
      .write(call[0], destination)
      .read(source, {rows * kFractalBytes, call.amount(6) * kFractalBytes, columns});
}

// With the unit flag, hardware hands L0C between M and FIX a piece at a time, with no event.
void multiply_into(Call& call, const Value& a, const Value& b, std::array<Amount, 3> sizes, Amount unit_flag,
                   bool clears) {
  call.machine.registers.unit_flag = !unit_flag.is(0);
  multiply(call, {a, b, call[0]}, sizes, clears);
  call.machine.registers.unit_flag = false;
}

// (C, A, B, m, k, n, unit flag, two modes, clear)
void mmad(Call& call) {
  multiply_into(call, call[1], call[2], {call.amount(3), call.amount(5), call.amount(4)}, call.amount(6),
                call.amount(9).is(1));
}

// ascend_gemm_l1<M, K, N, slice, …>(C, A, B, clear, first lock, unit flag) moves slices of K through two
// slots at the start of L0A and L0B, each under a lock.
void gemm(Call& call) {
  const Amount m = call.parameter(0);
  const Amount k = call.parameter(1);
  const Amount n = call.parameter(2);
  const Amount depth = call.parameter(3);
  const Amount first_lock = call.amount_or(4, 0);
  if (!(k * depth * first_lock).is_exact || depth.most <= 0 || k.most / depth.most > kMaxSlices)
    return call.give_up();
  for (std::int64_t slice = 0; slice < k.most / depth.most; ++slice) {
    const auto locked = [&](Pipe pipe, const auto& work) {
      const auto id = static_cast<std::int32_t>((first_lock.most + slice % 2) & 0xFFFF);
      call.machine.issue(Instruction::Kind::lock, pipe, call.site).id = id;
      work();
      call.machine.issue(Instruction::Kind::unlock, pipe, call.site).id = id;
    };
    const auto in_l0 = [&](Memory memory, Amount width) {
      return Value::view(Analysis::whole(memory),
                         {Extent::elements(call[1], width * depth * (slice % 2)).length.most},
                         {.bits = call[1].bits});
    };
    const Value a = in_l0(Memory::l0a, m);
    const Value b = in_l0(Memory::l0b, n);
    locked(Pipe::mte1, [&] {
      call.on(Pipe::mte1)
          .write(a, Extent::elements(a, m * depth))
          .write(b, Extent::elements(b, n * depth))
          .read(call[1], Extent::elements(call[1], m * k))
          .read(call[2], Extent::elements(call[2], n * k));
    });
    locked(Pipe::m, [&] {
      multiply_into(call, a, b, {m, n, depth}, call.amount_or(5, 0), slice == 0 && call.amount(3).is(1));
    });
  }
}

// The copies from L0C start (dst, src, columns, rows, destination stride, source stride).
void drain_l0c(Call& call, Amount unit_flag) {
  const Amount column_bytes = Extent::elements(call[1], kFractalRows).length;
  call.machine.registers.unit_flag = !unit_flag.is(0);
  call.on(Pipe::fix).read(call[1], {call.amount(3) * column_bytes, call.amount(5) * column_bytes,
                                    call.amount(2).over(kFractalRows)});
  call.machine.registers.unit_flag = false;
}

void l0c_to_gm(Call& call) {
  if (call.arguments.size() != 14 || !call.amount(11).is(1)) return call.give_up();
  drain_l0c(call, call.amount(7));
  call.write(call[0], Extent::matrix(call[0], call.amount(3), call.amount(2), call.amount(4)));
}

// Then (…, Vector core, split, unit flag, …): split 1 gives each core half the rows, and 2 half the columns.
void l0c_to_ub(Call& call) {
  const Amount split = call.amount(7);
  if (call.arguments.size() != 15 || !call.amount(12).is(1) || !(split * call.amount(6)).is_exact)
    return call.give_up();
  drain_l0c(call, call.amount(8));
  const Extent half = Extent::matrix(call[0], call.amount(3).over(split.is(1) ? 2 : 1),
                                     call.amount(2).over(split.is(2) ? 2 : 1), call.amount(4));
  call.machine.check_alignment(call[0], Alignment::of_memory, call.site);
  for (const Core core : {Core{1}, Core{2}})
    if (!split.is(0) || call.amount(6).is(core - 1)) call.machine.touch(call[0], Use::write, half, core);
}

// (dst, src, runs, length, source gap, destination gap), in blocks
void ub_to_l1(Call& call) {
  const auto extent = [&](std::size_t gap) {
    return Extent{call.amount(3) * kBlockBytes, (call.amount(3) + call.amount(gap)) * kBlockBytes,
                  call.amount(2)};
  };
  call.on(Pipe::mte3).write(call[0], extent(5)).read(call[1], extent(4));
}

// ascend_nd2nz_scatter<rows, columns[, padded rows], …>(src, dst)
void scatter(Call& call) {
  const auto sizes = call.numeric_parameters();
  if (sizes.size() < 2) return call.give_up();
  Extent destination = fractal(call[1], sizes[0], sizes[1], 0);
  destination.stride = Amount(sizes.size() > 2 ? sizes[2] : sizes[0] + 1) * kBlockBytes;
  call.on(Pipe::v)
      .read(call[0], Extent::elements(call[0], Amount(sizes[0]) * sizes[1]))
      .write(call[1], destination);
}

void dimensions(Call& call) { call.result = {.kind = Value::Kind::list, .node = &call.site}; }

// asc_vf_call<function>(dim3(threads), arguments…)
void call_threads(Call& call) {
  const Procedure* function = call.site.parameters.empty()
                                  ? nullptr
                                  : call.machine.analysis().links[call.site.parameters[0]->id].function;
  if (function == nullptr) return call.give_up();
  std::array<std::int64_t, 3> threads{1, 1, 1};
  const bool has_threads = call[0].kind == Value::Kind::list;
  for (std::size_t i = 0; has_threads && i < std::min(threads.size(), call[0].node->children.size()); ++i) {
    const Amount count = call.machine.amount(call.machine.evaluate(*call[0].node->children[i]));
    if (!count.is_exact || count.most <= 0) return call.give_up();
    threads.at(i) = count.most;
  }
  call.machine.run_vector_function(*function, call.arguments.subspan(has_threads ? 1 : 0), threads,
                                   call.site);
}

// A mask is followed as the number of bytes that it selects from the start of a register.
void make_mask(Call& call) {
  const std::int64_t lane_bytes = *parse_integer(call.detail);
  const std::string_view pattern = call[0].word();
  std::optional<std::int64_t> lanes;
  if (pattern == "PAT_ALL") lanes = kRegisterBytes;
  if (pattern.starts_with("PAT_VL")) lanes = parse_integer(pattern.substr(6));
  if (call[0].is_known_integer()) lanes = call[0].scalar.constant;
  if (lanes)
    call.result = Value::of(std::clamp<std::int64_t>(limited_product(*lanes, lane_bytes), 0, kRegisterBytes));
}

// The reference gives the plain form 32 bytes, and the forms that move one element its size.
Alignment alignment_of_register(const Call& call) {
  if (call.detail.empty()) return Alignment::element;
  return call.site.text == "vlds_norm" || call.site.text == "vsts_norm" ? Alignment::of_memory
                                                                        : Alignment::unstated;
}

// A load fills a whole register, and lanes past the data are often ignored, so its length is an estimate.
void load_register(Call& call) {
  const Value source =
      call[1].kind == Value::Kind::integer ? call.machine.advance(call[0], call[1]) : call[0];
  call.on(Pipe::v).read(
      source,
      call.detail.empty() ? Extent::elements(source, 1) : Extent::estimate(*parse_integer(call.detail)),
      alignment_of_register(call));
}

// (register, pointer, offset, mask); `detail` is how many bytes of the register make one in memory.
void store_register(Call& call) {
  const Value destination = call.machine.advance(call[1], call[2]);
  Extent extent = Extent::elements(destination, 1);
  if (!call.detail.empty()) {
    const std::int64_t packing = *parse_integer(call.detail);
    extent = call[3].is_known_integer() ? Extent{call.amount(3).over(packing)}
                                        : Extent::estimate(kRegisterBytes / packing);
  }
  call.on(Pipe::v).write(destination, extent, alignment_of_register(call));
}

// vsstb(register, pointer, block stride << 16 | advance, mask[, POST_UPDATE])
void store_blocks(Call& call) {
  if (!call[2].is_known_integer()) return call.give_up();
  const std::int64_t strides = call[2].scalar.constant;
  const Amount blocks = call[3].is_known_integer() ? call.amount(3).over(kBlockBytes)
                                                   : Amount(kRegisterBytes / kBlockBytes, false);
  call.on(Pipe::v).write(call[1], {kBlockBytes, ((strides >> 16) & 0xFFFF) * kBlockBytes, blocks});
  call.result = moved(call.machine, call[1], (strides & 0xFFFF) * kBlockBytes);
}

void atomic_element(Call& call) {
  call.on(Pipe::v).touch(call[0], Use::accumulate, Extent::elements(call[0], 1), Alignment::element);
}

// clang-format off
constexpr Operation kOperations[] = {
    {"asc_copy_gm2ub_align", Side::vector, gm_to_ub},
    {"asc_copy_ub2gm_align", Side::vector, ub_to_gm},
    {"asc_copy_ub2l1", Side::vector, ub_to_l1},
    {"asc_set_gm2l1_nz_para", Side::any, set_fractal_stride},
    {"asc_copy_gm2l1_nd2nz", Side::cube, gm_to_l1},
    {"asc_copy_gm2l1_dn2nz", Side::cube, gm_to_l1, "transpose"},
    {"asc_fill_l1", Side::cube, fill_l1},
    {"asc_copy_l12l0a asc_copy_l12l0b", Side::cube, l1_to_l0},
    {"asc_copy_l12l0a_transpose asc_copy_l12l0b_transpose", Side::cube, l1_to_l0, "transpose"},
    {"asc_mmad", Side::cube, mmad},
    {"ascend_gemm_l1", Side::cube, gemm},
    {"asc_copy_l0c2gm", Side::cube, l0c_to_gm},
    {"asc_copy_l0c2ub", Side::cube, l0c_to_ub},
    {"ascend_nd2nz_scatter ascend_nd2nz_scatter_callee", Side::vector, scatter},

    {"dim3", Side::pure, dimensions},
    {"asc_vf_call", Side::vector, call_threads},
    {"asc_create_mask_b8 update_mask_b8", Side::pure, make_mask, "1"},
    {"asc_create_mask_b16 update_mask_b16", Side::pure, make_mask, "2"},
    {"asc_create_mask_b32 update_mask_b32", Side::pure, make_mask, "4"},
    {"vlds_brc_elem", Side::vector, load_register},
    {"vlds_brc_datablock vlds_brc_elem2datablock plds_norm plds_upsample", Side::vector, load_register, "32"},
    {"vlds_unpack4 plds_downsample", Side::vector, load_register, "64"},
    {"vlds_unpack vlds_upsample", Side::vector, load_register, "128"},
    {"vlds_norm", Side::vector, load_register, "256"},
    {"vlds_downsample vld_x2", Side::vector, load_register, "512"},
    {"vsts_1st", Side::vector, store_register},
    {"vsts_norm", Side::vector, store_register, "1"},
    {"vsts_pack_b16 vsts_pack_b32", Side::vector, store_register, "2"},
    {"vsts_pack_quarter", Side::vector, store_register, "4"},
    {"psts_norm psts_pack", Side::vector, store_register, "8"},
    {"vsstb", Side::vector, store_blocks},
    {"asc_atomic_add asc_atomic_max asc_atomic_min", Side::vector, atomic_element},
};
// clang-format on

}  // namespace

Operations c_api_operations() { return kOperations; }

}  // namespace kw::ascend
