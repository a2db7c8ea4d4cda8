// Work on the V pipe. Most rows need only a letter for each operand in memory, in order:
//
//   w r   written or read: as many elements as the count says, or as the destination tile has
//   u     read and then written
//   M m   a mask, with one bit for each of those
//   W R   the whole operand, whatever the count
//   x y   written or read in a pattern that is not modelled; scratch space is one
//   e     written like x, and from any element on, as the sum of a reduction is
//   v     a scalar, which TIR may give as an element of a buffer
//   s     a further argument that is no count;  b  the routine ends with a barrier
#include "ascend/operations/operation.h"
#include "base/text.h"

namespace kw::ascend {
namespace {

constexpr std::int64_t kRepeatBytes = 256;

bool is_tile(const Value& view) {
  return view.rows > 0 && view.node != nullptr && view.node->kind == Node::Kind::declare;
}

Extent whole(const Value& view) {
  return view.rows > 0 ? Extent::matrix(view, view.rows, view.columns, view.pitch) : Extent::estimate();
}

// The number of elements, unless the call is in the form with masks and repeats.
std::optional<Amount> count_of_elements(const Call& call) {
  const bool is_tir = call.site.qualifier == "T";
  const auto expected =
      static_cast<std::size_t>(std::ranges::count_if(call.detail, [](char role) { return role != 'b'; }));
  if (!is_tir && call.arguments.size() > expected + 1) return std::nullopt;
  for (std::size_t i = call.arguments.size(); i > 0 && !call[i - 1].is_view(); --i)
    if (call[i - 1].kind == Value::Kind::integer) return call.amount(i - 1);
  return std::nullopt;
}

Extent extent_of(char role, const Value& view, const Value& destination, std::optional<Amount> count) {
  if (role == 'x' || role == 'y' || role == 'e') return Extent::estimate(is_tile(view) ? view.bytes : kHuge);
  if (role == 'r' && is_tile(view) && is_tile(destination) && view.rows >= destination.rows &&
      view.columns >= destination.columns)
    return Extent::matrix(view, destination.rows, destination.columns, view.pitch);
  if (role == 'W' || role == 'R' || is_tile(view) || !count) return whole(view);
  return role == 'M' || role == 'm' ? Extent{count->over(8)} : Extent::elements(view, *count);
}

// Reductions and the routines that are scalar loops depart from the memory's rule, each in its own way.
Alignment alignment_of(char role, const Call& call) {
  if (role == 'e') return Alignment::element;
  const bool is_plain = contains("wruMm", {&role, 1}) && call.site.text != "TCI";
  return is_plain ? Alignment::of_memory : Alignment::unstated;
}

// The back ends read such an element with the scalar unit, after waiting for the pipes.
void read_scalar_operand(Call& call, const Value& view, const Value& index) {
  Analysis& analysis = call.machine.analysis();
  analysis.program.uses_pto ? call.handshake(Pipe::v, Pipe::s, 0) : call.barrier(Pipe::all);
  Value start = view;
  start.scalar = {analysis.buffer(view.buffer).begin};
  call.machine.load(call.machine.advance(start, index), call.site);
}

void by_roles(Call& call) {
  std::vector<std::pair<char, const Value*>> operands;
  std::size_t next = 0;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (!call[i].is_view()) continue;
    next = call.detail.find_first_not_of("sb", next);
    if (next == std::string_view::npos) return call.give_up();
    const char role = call.detail[next++];
    if (role == 'v')
      read_scalar_operand(call, call[i], call[i + 1]);
    else
      operands.emplace_back(role, &call[i]);
  }
  const bool starts_with_name = call.site.qualifier == "T" && call[0].kind == Value::Kind::word;
  const std::size_t needed = std::min<std::size_t>(2, call.detail.find_first_of("svxb", 1));
  for (std::size_t i = 0; i < std::min(needed, call.detail.size()); ++i)
    if (!call[i + (starts_with_name ? 1 : 0)].is_view() && call.site.text != "ascend_merge_sort")
      return call.give_up();
  if (operands.empty()) return call.give_up();

  const std::optional<Amount> count = count_of_elements(call);
  call.on(Pipe::v);
  for (const auto& [role, view] : operands) {
    const Extent extent = extent_of(role, *view, *operands[0].second, count);
    if (contains("uwMWxe", {&role, 1})) call.write(*view, extent, alignment_of(role, call));
    if (contains("urmRy", {&role, 1})) call.read(*view, extent, alignment_of(role, call));
  }
  if (call.detail.ends_with('b')) call.barrier(Pipe::v);
}

// reduce_sum<T, M, N, dim>(dst, src, scratch)
void reduce(Call& call) {
  const bool keeps_rows = call.parameter_word(3) == "AR" || call.parameter(3).is(-1);
  call.on(Pipe::v)
      .write(call[0], Extent::elements(call[0], call.parameter(keeps_rows ? 1 : 2)), Alignment::unstated)
      .read(call[1], Extent::elements(call[1], call.parameter(1) * call.parameter(2)));
  if (call.amount(call.arguments.size() - 1).is(0))
    call.read(call[0], Extent::elements(call[0], call.parameter(keeps_rows ? 1 : 2)), Alignment::unstated);
  for (std::size_t i = 2; call[i].is_view(); ++i) call.write(call[i], Extent::estimate());
}

// reduce_sum_half<T>(dst, src, mask, repeats, source stride)
void reduce_half(Call& call) {
  call.on(Pipe::v)
      .write(call[0], Extent::elements(call[0], call.amount(3)), Alignment::element)
      .read(call[1],
            {Extent::elements(call[1], call.amount(2)).length, call.amount(4) * kBlockBytes, call.amount(3)});
}

// Broadcast(dst, src, scratch, destination shape, source shape)
void broadcast(Call& call) {
  const std::size_t shapes = call[2].is_view() ? 3 : 2;
  call.on(Pipe::v);
  for (std::size_t i = 0; i < 2; ++i) {
    Extent extent = Extent::estimate();
    if (call[shapes + i].kind == Value::Kind::list) {
      Amount count = 1;
      for (const Node* size : call[shapes + i].node->children)
        count = count * call.machine.amount(call.machine.evaluate(*size));
      extent = Extent::elements(call[i], count);
    }
    call.touch(call[i], i == 0 ? Use::write : Use::read, extent);
  }
  if (shapes == 3) call.write(call[2], Extent::estimate());
}

// brcb(dst, src, repeats, block stride, repeat stride)
void spread_to_blocks(Call& call) {
  const Extent written = call.amount(3).is(1)
                             ? Extent{kRepeatBytes, call.amount(4) * kBlockBytes, call.amount(2)}
                             : Extent::estimate();
  call.on(Pipe::v).write(call[0], written).read(call[1], Extent::elements(call[1], call.amount(2) * 8));
}

// mul_mask(dst, a, b, mask, mask, repeats, three block strides, three repeat strides)
void masked(Call& call) {
  call.on(Pipe::v);
  for (std::size_t i = 0; i < 3; ++i) {
    const Amount block_stride = call.amount(6 + i);
    const Extent extent{block_stride.is(0) ? kBlockBytes : kRepeatBytes, call.amount(9 + i) * kBlockBytes,
                        call.amount(5)};
    call.touch(call[i], i == 0 ? Use::write : Use::read,
               block_stride.is(0) || block_stride.is(1) ? extent : Extent::estimate());
  }
}

// Only a 16 by 16 tile of two-byte elements is transposed on the V pipe. The rest is a scalar loop.
void transpose(Call& call) {
  const Amount count = call.site.parameters.size() >= 3 ? call.parameter(1) * call.parameter(2) : 256;
  const bool is_vector = count.is(256) && call[0].bits == 16;
  const Alignment alignment = is_vector ? Alignment::of_memory : Alignment::element;
  call.on(is_vector ? Pipe::v : Pipe::s)
      .write(call[0], Extent::elements(call[0], count), alignment)
      .read(call[1], Extent::elements(call[1], count), alignment);
}

// clang-format off
constexpr Operation kOperations[] = {
    {"Exp Ln Abs Reciprocal Sqrt Rsqrt Relu Not TEXP TLOG TABS TRECIP TSQRT TRSQRT TRELU TNOT TNEG TMOV "
     "ascend_exp ascend_ln ascend_abs ascend_reciprocal ascend_sqrt ascend_rsqrt ascend_relu ascend_bitwise_not "
     "ascend_abs_experiment", Side::vector, by_roles, "wr"},
    {"Add Sub Mul Div Max Min And Or TADD TSUB TMUL TDIV TMAX TMIN TAND TOR tand tor "
     "ascend_add ascend_sub ascend_mul ascend_div ascend_max ascend_min ascend_bitwise_and ascend_bitwise_or "
     "ascend_sub_experiment", Side::vector, by_roles, "wrr"},
    {"Adds Muls Maxs Mins LeakyRelu ShiftLeft ShiftRight Cast TADDS TSUBS TMULS TDIVS TMAXS TMINS TLRELU "
     "TSHLS TSHRS TCVT ascend_adds ascend_subs ascend_muls ascend_divs ascend_maxs ascend_mins ascend_leaky_relu "
     "ascend_bitwise_lshift ascend_bitwise_rshift ascend_cast ascend_mins_experiment",
     Side::vector, by_roles, "wrv"},
    {"Axpy TAXPY axpy ascend_axpy", Side::vector, by_roles, "urv"},
    {"MulAddDst ascend_pto::MulAddDst ascend_mul_add_dst", Side::vector, by_roles, "urrx"},
    {"Sin Cos Sigmoid Silu Round ascend_sin ascend_cos ascend_sigmoid ascend_silu ascend_round", Side::vector, by_roles, "wrx"},
    {"ClampMax ClampMin Clamp ascend_clamp ascend_clamp_max ascend_clamp_min", Side::vector, by_roles, "wrxss"},
    {"Power Xor TXOR ascend_pow ascend_bitwise_xor", Side::vector, by_roles, "wrrx"},
    {"TSIGMOID TSILU", Side::vector, by_roles, "Wux"},  // these work in their source
    {"ascend_pto::pow", Side::vector, by_roles, "WuRx"},
    {"Duplicate Fill CreateVecIndex ArithProgression TEXPANDS TCI ascend_fill ascend_createvecindex "
     "ascend_arith_progression", Side::vector, by_roles, "wss"},
    {"Compare TCMP compare ascend_compare", Side::vector, by_roles, "Mrrs"},
    {"CompareScalar TCMPS compare_scalar ascend_compare_scalar", Side::vector, by_roles, "Mrvs"},
    {"Select ascend_select", Side::vector, by_roles, "wmrrs"},
    {"TSEL", Side::vector, by_roles, "wmrrx"},
    {"TSELS", Side::vector, by_roles, "wmrx"},
    {"Gather ascend_gather", Side::vector, by_roles, "wyrs"},
    {"TGATHER TGATHERB", Side::vector, by_roles, "WyRx"},
    {"TROWMAX TROWMIN TROWSUM TCOLMAX TCOLMIN TCOLSUM TROWEXPAND TCOLEXPAND TTRANS ascend_pto::transpose "
     "ascend_broadcast ascend_transpose ascend_brcb_experiment", Side::vector, by_roles, "WRx"},
    {"TROWEXPANDMUL TROWEXPANDSUB TROWEXPANDDIV TSORT32 ascend_row_expand_mul", Side::vector, by_roles, "WRRx"},
    {"ascend_row_expand_mul_experiment ascend_row_expand_sub_experiment ascend_row_expand_div_experiment "
     "Sort32 ascend_sort32 GatherMask_experiment ascend_gather_mask_experiment ascend_gather_mask GatherMask",
     Side::vector, by_roles, "xyyx"},
    {"Gatherb ascend_gatherb", Side::vector, by_roles, "xyyb"},
    {"BlockReduceMax BlockReduceMin BlockReduceSum WholeReduceMax WholeReduceMin Sum_experiment "
     "Sort TopK ascend_block_reduce_max ascend_block_reduce_min ascend_block_reduce_sum ascend_wholereducemax "
     "ascend_wholereducemin ascend_sum_experiment ascend_sort ascend_topk", Side::vector, by_roles, "xyx"},
    {"WholeReduceSum ReduceSum ascend_wholereducesum ascend_reducesum_experiment ascend_reducesum_mask_experiment",
     Side::vector, by_roles, "eyx"},
    {"MergeSort ascend_merge_sort", Side::vector, by_roles, "xxyyyyb"},
    {"BilinearInterpolation ascend_bilinear_interpolation", Side::vector, by_roles, "xyyyx"},
    {"InitSortBuf ascend_init_sort_buf", Side::vector, by_roles, "xb"},
    {"Fill_experiment ascend_fill_experiment", Side::vector, by_roles, "x"},

    {"reduce_sum reduce_max reduce_min", Side::vector, reduce},
    {"reduce_sum_half", Side::vector, reduce_half},
    {"Broadcast", Side::vector, broadcast},
    {"brcb", Side::vector, spread_to_blocks},
    {"mul_mask sub_mask div_mask", Side::vector, masked},
    {"transpose Transpose", Side::vector, transpose},
};
// clang-format on

}  // namespace

Operations vector_operations() { return kOperations; }

}  // namespace kw::ascend
