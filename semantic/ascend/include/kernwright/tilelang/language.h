// What all of TileLang's C++ takes for granted: bisheng's qualifiers, number types, pipes and instructions.
//
// The headers of this folder only declare. What a routine does is a row of src/ascend/operations, which TIR
// shares, and that row also judges the arguments, since releases differ in them. The headers include nothing
// of the system's, so they parse in a few milliseconds.
#pragma once

#define __CCE_AICORE__ 220
#define __global__ __attribute__((annotate("kernel")))
#define __vector__ __attribute__((annotate("AIV_ONLY")))
#define __cube__ __attribute__((annotate("AIC_ONLY")))
#define __mix__(cubes, vectors) __attribute__((annotate("AIC_" #cubes "_" #vectors)))
#define __simd_vf__ __attribute__((annotate("vector function")))
#define __simt_vf__ __simd_vf__
#define __aicore__
#define __host__
#define __simd_callee__
#define __simt_callee__
#define __grid_constant__
#define __launch_bounds__(...)
#define __schedmode__(mode)
#define __forceinline__ inline

// clang remembers which macro gave a type this attribute, which has no other effect.
#define __gm__
#define __ssbuf__
#define __ubuf__ __attribute__((noderef))
#define __cbuf__ __attribute__((noderef))
#define __ca__ __attribute__((noderef))
#define __cb__ __attribute__((noderef))
#define __cc__ __attribute__((noderef))

#define GM_ADDR uint8_t*
#define KW_LAUNCH(blocks, ...) ::kw_::launch(blocks)
#define KERNEL_TASK_TYPE_DEFAULT(type) ::kw_::task_type(#type)
#define ASCEND_IS_AIC (::kw_::is_cube)
#define ASCEND_IS_AIV (::kw_::is_vector)
#define INFINITY __builtin_inff()
#define CUDART_INF_F __builtin_inff()
#define CUDART_INF __builtin_inf()
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_NAN __builtin_nan("")

// A routine takes any arguments. These differ in the template arguments that it takes.
#define KW_OF_NUMBERS(name)      \
  template <auto..., class... A> \
  void name(A...);
#define KW_OF_A_TYPE(name)                     \
  template <class = void, auto..., class... A> \
  void name(A...);
#define KW_OF_TWO_TYPES(name)                                \
  template <class = void, class = void, auto..., class... A> \
  void name(A...);

// For a routine that no header declares: up to three types, and then numbers, perhaps with types among them.
// clang-format off
#define KW_OF_ANYTHING(name)                                                                        \
  template <class..., class... A> static kw_::Unknown name(A...);                                   \
  template <auto, auto..., class... A> static kw_::Unknown name(A...);                              \
  template <class, auto, auto..., class... A> static kw_::Unknown name(A...);                       \
  template <class, class, auto, auto..., class... A> static kw_::Unknown name(A...);                \
  template <class, class, class, auto, auto..., class... A> static kw_::Unknown name(A...);         \
  template <auto, class, auto..., class... A> static kw_::Unknown name(A...);                       \
  template <class, auto, class, auto..., class... A> static kw_::Unknown name(A...);
// clang-format on

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long;
using size_t = uint64_t;
using uintptr_t = uint64_t;
using uchar = uint8_t;
using ushort = uint16_t;
using uint = uint32_t;
using half = _Float16;
using float16_t = half;
using bfloat16_t = __bf16;
using float32_t = float;
using aclrtStream = void*;

namespace kw_ {

extern const bool is_cube, is_vector;
void launch(int64_t blocks);
void task_type(const char* type);
void not_printed();

struct Unknown;

// The base of every class here. The file's own uses say which further members it has.
struct Object {
  KW_UNDECLARED_MEMBERS
};

// The type of whatever no header declares. It can be used in any way, and its value is not followed.
struct Unknown : Object {
  Unknown() = default;
  template <class A>
  explicit Unknown(A);
  template <class A, class B, class... More>
  Unknown(A, B, More...);
  template <class T>
  operator T() const;
  template <class T>
  Unknown operator=(T);
  template <class T>
  Unknown& operator[](T) const;
  Unknown& operator*() const;
  Unknown operator-() const;
  Unknown operator~() const;
};

template <class A, class B>
concept EitherIsUnknown = __is_base_of(Unknown, A) || __is_base_of(Unknown, B);

#define KW_OPERATOR(op)            \
  template <class A, class B>      \
    requires EitherIsUnknown<A, B> \
  Unknown operator op(A, B);
#define KW_ARITHMETIC(op) KW_OPERATOR(op) KW_OPERATOR(op## =)
// clang-format off
KW_ARITHMETIC(+) KW_ARITHMETIC(-) KW_ARITHMETIC(*) KW_ARITHMETIC(/) KW_ARITHMETIC(%) KW_ARITHMETIC(&) KW_ARITHMETIC(|)
KW_ARITHMETIC(^) KW_ARITHMETIC(<<) KW_ARITHMETIC(>>) KW_ARITHMETIC(<) KW_ARITHMETIC(>)
template <class A, class B> requires EitherIsUnknown<A, B> bool operator==(A, B);
template <class A, class B> requires EitherIsUnknown<A, B> bool operator!=(A, B);
// clang-format on

// The base of the small floats and the short vectors, of which only the size matters.
struct Packed : Unknown {
  using Unknown::Unknown;
  using Unknown::operator=;
};

}  // namespace kw_

#define KW_PACKED(Name, ...)  \
  struct Name : kw_::Packed { \
    using Packed::Packed;     \
    using Packed::operator=;  \
    __VA_ARGS__;              \
  };
// clang-format off
KW_PACKED(int4b_t, uint8_t data) KW_PACKED(hifloat8_t, uint8_t data) KW_PACKED(float4_e2m1x2_t, uint8_t data)
KW_PACKED(float8_e4m3_t, uint8_t data) KW_PACKED(float8_e5m2_t, uint8_t data) KW_PACKED(float8_e8m0_t, uint8_t data)
using fp8_e4m3fn_t = float8_e4m3_t;
using fp8_e5m2_t = float8_e5m2_t;
using fp8_e8m0_t = float8_e8m0_t;

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

extern const int64_t block_idx;
int64_t get_block_idx(), get_block_num(), get_subblockid(), get_subblockdim();

KW_OF_NUMBERS(set_flag) KW_OF_NUMBERS(wait_flag) KW_OF_NUMBERS(pipe_barrier) KW_OF_NUMBERS(ffts_cross_core_sync)
KW_OF_NUMBERS(wait_flag_dev) KW_OF_NUMBERS(set_intra_block) KW_OF_NUMBERS(wait_intra_block) KW_OF_NUMBERS(set_ffts_base_addr)
KW_OF_NUMBERS(set_mask_norm) KW_OF_NUMBERS(set_vector_mask) KW_OF_NUMBERS(set_deqscale)
int rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length);

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::size_t;
template <class A, class B> auto min(A a, B b) -> decltype(a + b);
template <class A, class B> auto max(A a, B b) -> decltype(a + b);
template <class T> T abs(T);
template <class T> struct numeric_limits {
  static constexpr T infinity() { return __builtin_inf(); }
  static T max(), lowest();
};
template <class A, class B> constexpr bool is_same_v = __is_same(A, B);
}  // namespace std
using std::min, std::max, std::abs;
// clang-format on
