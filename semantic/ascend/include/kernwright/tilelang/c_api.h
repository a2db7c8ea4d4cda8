// What mainline TileLang's output for the Ascend 950 names: Huawei's C API, and SIMT's short vectors.
#pragma once

#include "kernwright/tilelang/language.h"

#define ASC_IS_AIC (::kw_::is_cube)
#define ASC_IS_AIV (::kw_::is_vector)

// clang-format off
#define KW_VECTORS(name, T) KW_PACKED(name##2, T x, y) KW_PACKED(name##4, T x, y, z, w)
KW_VECTORS(char, int8_t) KW_VECTORS(uchar, uint8_t) KW_VECTORS(short, int16_t) KW_VECTORS(ushort, uint16_t)
KW_VECTORS(int, int32_t) KW_VECTORS(uint, uint32_t) KW_VECTORS(longlong, int64_t) KW_VECTORS(ulonglong, uint64_t)
KW_VECTORS(float, float) KW_PACKED(half2, half x, y) KW_PACKED(bfloat16x2_t, bfloat16_t x, y)
KW_PACKED(float8_e4m3x2_t, float8_e4m3_t x, y) KW_PACKED(float8_e5m2x2_t, float8_e5m2_t x, y)
float2 make_float2(float, float);

namespace tl {
KW_PACKED(float_e4m3_t, uint8_t data) KW_PACKED(float_e5m2_t, uint8_t data)
template <class T> T read_gm_bypass_dcache(const T*);
}  // namespace tl
using fp8_e4_t = float8_e4m3_t;
using fp8_e5_t = float8_e5m2_t;
using fp8_e8_t = uint8_t;
using fp8_e4_2_t = uint16_t; using fp8_e4_4_t = uint32_t; using fp8_e4_8_t = uint64_t;
using fp8_e5_2_t = uint16_t; using fp8_e5_4_t = uint32_t; using fp8_e5_8_t = uint64_t;
using fp8_e8_2_t = uint16_t; using fp8_e8_4_t = uint32_t; using fp8_e8_8_t = uint64_t;

// The output gives these by number.
enum asc_load_l2_cache_mode : int; enum asc_store_l2_cache_mode : int; enum asc_unit_flag_mode : int;
enum asc_quant_mode : int; enum asc_relu_pre_mode : int; enum asc_dual_dst_mode : int;

namespace kw_ {
struct Thread { uint32_t x, y, z; };
}
extern const kw_::Thread threadIdx;
int64_t asc_get_sub_block_id();
namespace cce {
template <class... Sizes> kw_::Unknown dim3(Sizes...);
}

KW_OF_NUMBERS(asc_init) KW_OF_NUMBERS(asc_sync) KW_OF_NUMBERS(asc_sync_pipe) KW_OF_NUMBERS(asc_sync_notify)
KW_OF_NUMBERS(asc_sync_wait) KW_OF_NUMBERS(asc_sync_intra_arrive) KW_OF_NUMBERS(asc_sync_intra_wait) KW_OF_NUMBERS(asc_vf_call)
KW_OF_A_TYPE(asc_copy_gm2ub_align) KW_OF_A_TYPE(asc_copy_ub2gm_align) KW_OF_A_TYPE(asc_copy_ub2l1)
KW_OF_A_TYPE(asc_copy_gm2l1_nd2nz) KW_OF_A_TYPE(asc_copy_l0c2gm) KW_OF_A_TYPE(asc_copy_l0c2ub)
KW_OF_A_TYPE(asc_set_gm2l1_nz_para) KW_OF_A_TYPE(asc_set_l0c_copy_nz_para)
template <auto kM, auto kK, auto kN, auto kSlice, auto kTransposed, class..., class... A> void ascend_gemm_l1(A...);
template <auto kRows, auto kColumns, auto kPaddedRows, class..., class... A> void ascend_nd2nz_scatter(A...);
// clang-format on
