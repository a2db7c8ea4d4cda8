// What bisheng adds to C++: qualifiers, small number types, pipes and events.
#pragma once

#include <cstddef>
#include <limits>
#include <type_traits>
#include <utility>

#include "kernwright/primitives.h"

#define __global__ __attribute__((used, annotate("kernel")))
#define __vector__ __attribute__((annotate("vector")))
#define __cube__ __attribute__((annotate("cube")))
#define __mix__(cubes, vectors) __attribute__((annotate("mix " #cubes " " #vectors)))
#define __aicore__
#define __aicpu__
#define __kfc_workspace__
#define __disable_kernel_type_autoinfer__
#define __host__
#define __host_aicore__
#define __simd_vf__
#define __simd_callee__
#define __simt_vf__
#define __simt_callee__
#define __forceinline__ inline
#define __schedmode__(mode)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __sync_alias__
#define __BLOCK_LOCAL__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __local_mem__
#define GM_ADDR uint8_t*
#define likely(condition) (!!(condition))
#define unlikely(condition) (!!(condition))
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)
#define PRELOAD(lines)
#define ascendc_assert(...)
// `kernel<<<blocks, …>>>(…)` is rewritten as a call, followed by this.
#define KW_LAUNCH(blocks, ...) ::kw_::kw_launch(blocks)

using half = _Float16;
using float16_t = half;
using bfloat16_t = __bf16;
using float32_t = float;

#define KW_BYTE_TYPE(Name) \
  struct Name {            \
    uint8_t storage;       \
  }
KW_BYTE_TYPE(hifloat8_t);
KW_BYTE_TYPE(fp8_e4m3fn_t);
KW_BYTE_TYPE(fp8_e5m2_t);
KW_BYTE_TYPE(fp8_e8m0_t);

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };
enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL = kw_::kAllPipes };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum pad_t {
  PAD_NONE,
  PAD_MODE1,
  PAD_MODE2,
  PAD_MODE3,
  PAD_MODE4,
  PAD_MODE5,
  PAD_MODE6,
  PAD_MODE7,
  PAD_MODE8
};
enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 };
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr int32_t ONE_BLK_SIZE = 32, ONE_BLOCK_SIZE = 32, DEFAULT_C0_SIZE = 32, BLOCK_CUBE = 16;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLOCK_SIZE = 256, DEFAULT_BLK_NUM = 8,
                  ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4;
constexpr int32_t ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2, MAX_REPEAT_TIMES = 255, CUBE_MAX_SIZE = 256;
constexpr int32_t ONE_REPEAT_FLOAT_SIZE = 64, ONE_REPEAT_HALF_SIZE = 128, BYTE_PER_FRACTAL = 512;
constexpr int32_t B32_DATA_NUM_PER_BLOCK = 8, B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t ONE_BLK_FLOAT_NUM = 8, ONE_BLK_HALF_NUM = 16;
constexpr int32_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16, MRG_SORT_ELEMENT_LEN = 4;
constexpr uint32_t TOTAL_UB_SIZE = 192 << 10, TOTAL_VEC_LOCAL_SIZE = 184 << 10, TOTAL_L1_SIZE = 512 << 10;
constexpr uint32_t TOTAL_L0A_SIZE = 64 << 10, TOTAL_L0B_SIZE = 64 << 10, TOTAL_L0C_SIZE = 128 << 10;
constexpr uint32_t F32_INF = 0x7F800000, F32_NEG_INF = 0xFF800000, F32_NAN = 0x7FC00000;
constexpr uint64_t MASK_PLACEHOLDER = 0, FULL_MASK = ~uint64_t{0};

struct int4b_t {
  int8_t storage;
};

template <class A, class B>
struct IsSameType : std::is_same<A, B> {};
template <bool kIf, class A, class B>
struct Conditional : std::conditional<kIf, A, B> {};
template <class T>
using PrimT = T;
template <class T, class... Choices>
constexpr bool SupportType() {
  return (std::is_same_v<T, Choices> || ...);
}

namespace Std {
using std::bool_constant, std::conditional, std::conditional_t, std::enable_if, std::enable_if_t,
    std::false_type, std::integral_constant, std::is_base_of, std::is_base_of_v, std::is_convertible,
    std::is_convertible_v, std::is_floating_point, std::is_floating_point_v, std::is_integral,
    std::is_integral_v, std::is_same, std::is_same_v, std::remove_cv_t, std::remove_reference_t,
    std::true_type;
template <class A, class B>
constexpr auto min(A a, B b) {
  return b < a ? b : a;
}
template <class A, class B>
constexpr auto max(A a, B b) {
  return a < b ? b : a;
}
}  // namespace Std

}  // namespace AscendC

using AscendC::int4b_t;

#ifdef __DAV_CUBE__
constexpr int32_t g_coreType = AscendC::AIC;
#else
constexpr int32_t g_coreType = AscendC::AIV;
#endif
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC

namespace kw_ {

constexpr int64_t kBlock = 32;     // bytes
constexpr int64_t kRepeat = 256;   // bytes that the vector unit takes at once
constexpr int64_t kFractal = 512;  // bytes
constexpr int64_t kAny = int64_t{1} << 38;

template <class T>
constexpr int kBits = std::is_same_v<T, int4b_t> ? 4 : 8 * sizeof(T);

// The type of an element, for kw_formula. It is 0 for those whose values are not followed.
template <class T>
constexpr int kType = std::is_same_v<T, float> ? 32 | kReal
                      : !std::is_integral_v<T> ? 0
                                               : kBits<T> | (std::is_unsigned_v<T> ? kUnsigned : 0);

constexpr int64_t over(int64_t number, int64_t unit) { return (number + unit - 1) / unit; }
constexpr int64_t rounded(int64_t number, int64_t unit) { return over(number, unit) * unit; }

template <class T>
constexpr int64_t bytes_of(int64_t elements) {
  if constexpr (kBits<T> == 4) return over(elements, 2);
  return elements * int64_t{sizeof(T)};
}

// The API's records of parameters take all their fields at once, or none. Overloads rely on how many that is.
template <class Fields, int... kCounts>
struct Record : Fields {
  constexpr Record() {}
  template <class... Values, std::enable_if_t<((sizeof...(Values) == kCounts) || ...), int> = 0>
  constexpr Record(Values... values) : Fields{values...} {}
};

}  // namespace kw_

#define KW_UNWRAP(...) __VA_ARGS__
#define KW_RECORD(Name, counts, ...)                          \
  struct Name##Fields {                                       \
    __VA_ARGS__;                                              \
  };                                                          \
  struct Name : kw_::Record<Name##Fields, KW_UNWRAP counts> { \
    using Record::Record;                                     \
  }
