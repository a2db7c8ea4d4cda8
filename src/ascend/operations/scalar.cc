// What the scalar unit does by itself: single elements, arithmetic, and asking who it is.
#include "ascend/operations/operation.h"

namespace kw::ascend {
namespace {

void nothing(Call& /*call*/) {}

void get_value(Call& call) {
  call.result = call.machine.load(call.machine.advance(call[0], call[1]), call.site);
}
void set_value(Call& call) { call.machine.store(call.machine.advance(call[0], call[1]), call[2], call.site); }
void load(Call& call) { call.result = call.machine.load(call[0], call.site); }
void store(Call& call) { call.machine.store(call[0], call[1], call.site); }

void block(Call& call) { call.result = Value::of(call.machine.block()); }

// Ascend C numbers the Vector cores across the whole launch.
void core_index(Call& call) {
  const Machine& machine = call.machine;
  const std::int64_t per_block = call.machine.analysis().kernel->vector_cores;
  call.result =
      Value::of(machine.core() == kCube ? machine.block() : machine.block() * per_block + machine.core() - 1);
}

void sub_block(Call& call) {
  call.result = Value::of(call.machine.core() == kCube ? 0 : call.machine.core() - 1);
}

void sub_blocks(Call& call) {
  call.result = Value::of(call.machine.core() == kCube ? 1 : call.machine.analysis().kernel->vector_cores);
}

void blocks(Call& call) {
  const auto count = call.machine.analysis().blocks;
  call.result = count ? Value::of(*count) : call.machine.opaque(call.site, {}, false);
}

void extreme(Call& call) {
  call.result = call.machine.apply(call.detail == "min" ? Op::min : Op::max, call[0], call[1]);
}

void absolute(Call& call) {
  call.result = call.machine.apply(Op::max, call[0], call.machine.apply(Op::subtract, Value::of(0), call[0]));
}

void real_function(Call& call) { call.result = call.machine.opaque(call.site, call.arguments, true); }

void atomic_mode(Call& call) { call.machine.registers.atomic = call.detail == "on"; }

// Catlass's GemmIdentityBlockSwizzle: tiles are taken in bands, and every other band runs backwards.
void swizzle(Call& call) {
  std::vector<std::int64_t> given = call.numeric_parameters();
  if (given.size() == 5) given.push_back(1);
  if (given.size() == 6) given.push_back(0);
  const auto is_size = [](std::int64_t size) { return size > 0 && size <= INT32_MAX; };
  if (given.size() != 7 || !std::all_of(given.begin(), given.end() - 1, is_size) ||
      !call[0].is_known_integer()) {
    call.result = call.machine.opaque(call.site, call.arguments, false);
    return;
  }
  const std::int64_t rows = ceiling_quotient(given[0], given[3]);
  const std::int64_t columns = ceiling_quotient(given[1], given[4]);
  const std::int64_t width = given[5];
  const bool by_rows = given[6] == 0;
  const std::int64_t across = by_rows ? rows : columns;
  const std::int64_t along = by_rows ? columns : rows;
  const std::int64_t task = *fold(Op::floor_remainder, call[0].scalar.constant, rows * columns);
  const std::int64_t band = task / (width * along);
  const std::int64_t in_band = task % (width * along);
  const std::int64_t band_width = std::min(width, across - band * width);
  const std::int64_t a = band * width + in_band % band_width;
  const std::int64_t b = band % 2 == 0 ? in_band / band_width : along - in_band / band_width - 1;
  call.result = Value::of(by_rows ? a * columns + b : b * columns + a);
}

// clang-format off
constexpr Operation kOperations[] = {
    {".GetValue", Side::pure, get_value},
    {".SetValue", Side::any, set_value},
    {"read_gm_bypass_dcache", Side::pure, load},
    {"write_gm_bypass_dcache", Side::any, store},

    {"get_block_idx", Side::pure, block},
    {"GetBlockIdx", Side::pure, core_index},
    {"GetSubBlockIdx get_subblockid asc_get_sub_block_id", Side::pure, sub_block},
    {"GetSubBlockNum GetTaskRation get_subblockdim", Side::pure, sub_blocks},
    {"GetBlockNum get_block_num", Side::pure, blocks},
    {"thread_block_swizzle", Side::pure, swizzle},

    {"min", Side::pure, extreme, "min"},
    {"max", Side::pure, extreme, "max"},
    {"abs", Side::pure, absolute},
    {"exp expf exp2 exp2f log logf log2 log2f sqrt sqrtf rsqrt rsqrtf fabs fabsf floor floorf ceil ceilf round roundf "
     "tanh tanhf sigmoid sin sinf cos cosf powf T::pow fmaxf fminf erf erff T::infinity "
     "numeric_limits::max numeric_limits::lowest", Side::pure, real_function},

    {"SetAtomicAdd SetAtomicMax SetAtomicMin asc_set_atomic_add_float asc_set_atomic_add_float16 "
     "asc_set_atomic_add_bfloat asc_set_atomic_add_int8 asc_set_atomic_add_int16 asc_set_atomic_add_int32 "
     "asc_set_atomic_max_float asc_set_atomic_max_float16 asc_set_atomic_max_bfloat asc_set_atomic_max_int8 "
     "asc_set_atomic_max_int16 asc_set_atomic_max_int32 asc_set_atomic_min_float asc_set_atomic_min_float16 "
     "asc_set_atomic_min_bfloat asc_set_atomic_min_int8 asc_set_atomic_min_int16 asc_set_atomic_min_int32",
     Side::any, atomic_mode, "on"},
    {"SetAtomicNone DisableDmaAtomic asc_set_atomic_none", Side::any, atomic_mode, "off"},

    // Modes, caches and debugging output, none of which orders or moves a tile.
    {".Destroy SetSyncBaseAddr set_ffts_base_addr set_mask_norm set_vector_mask SetDeqScale set_deqscale asc_init "
     "asc_set_l0c_copy_nz_para asc_set_copy_pad_val asc_enable_hf32 asc_disable_hf32 asc_set_hf32_round_mode "
     "asc_set_mmad_direction_m asc_set_mmad_direction_n DataCacheCleanAndInvalid PRINTF printf DumpTensor TPRINT "
     "device_assert device_assert_with_msg ascend_set_deq_scale ascend_printf ascend_dump_tensor "
     "ascend_datacachecleanandinvalid_experiment T::assume", Side::pure, nothing},
};
// clang-format on

}  // namespace

Operations scalar_operations() { return kOperations; }

}  // namespace kw::ascend
