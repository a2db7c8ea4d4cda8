// The high-level routines of the V pipe, by their contracts: they read their sources, write their results,
// and may write any of their scratch space. Without a scratch tensor they use the UB that InitBuffer has not
// handed out.
#pragma once

#include "kernwright/vector.h"

namespace kw_ {

using Scratch = const AscendC::LocalTensor<uint8_t>&;

inline void use_scratch(Scratch scratch) {
  if ASCEND_IS_AIV
    touch_some(scratch, kWrite | kScratch);
}

template <class T, class U>
void reshape(Local<T> to, int64_t written, Local<U> from, int64_t read) {
  if ASCEND_IS_AIV {
    start_counted();
    touch_elements(from, kRead, read);
    touch_elements(to, kWrite, written);
  }
}

inline int64_t product(const uint32_t* sizes, int rank) {
  return rank == 0 ? 1 : sizes[0] * product(sizes + 1, rank - 1);
}

}  // namespace kw_

namespace AscendC {

#define KW_FUNCTION(Name) KW_FUNCTION_BY(Name, kNoRule)
#define KW_FUNCTION_BY(Name, rule)                                                                        \
  template <class T, auto... kModes>                                                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t count) {                       \
    kw_::counted<false, kw_::rule>(count, 0, to, from);                                                   \
  }                                                                                                       \
  template <class T, auto... kModes>                                                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from) {                                       \
    Name<T>(to, from, from.GetSize());                                                                    \
  }                                                                                                       \
  template <class T, auto... kModes>                                                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Scratch scratch, uint32_t count) { \
    Name<T>(to, from, count);                                                                             \
    kw_::use_scratch(scratch);                                                                            \
  }                                                                                                       \
  template <class T, auto... kModes>                                                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Scratch scratch) {                 \
    Name<T>(to, from, scratch, from.GetSize());                                                           \
  }

#define KW_CLAMP(Name)                                                                                \
  template <class T, bool = false, class Scalar>                                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, Scalar limit, uint32_t count) {     \
    kw_::counted<false>(count, double(limit), to, from);                                              \
  }                                                                                                   \
  template <class T, bool = false, class Scalar>                                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Scratch scratch, Scalar limit, \
            uint32_t count) {                                                                         \
    Name<T>(to, from, limit, count);                                                                  \
    kw_::use_scratch(scratch);                                                                        \
  }

#define KW_OF_TWO(Name)                                                                                   \
  template <class T, bool = false>                                                                        \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& a, const LocalTensor<T>& b, uint32_t count) { \
    kw_::counted<false>(count, 0, to, a, b);                                                              \
  }                                                                                                       \
  template <class T, bool = false>                                                                        \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& a, const LocalTensor<T>& b,                   \
            kw_::Scratch scratch, uint32_t count) {                                                       \
    Name<T>(to, a, b, count);                                                                             \
    kw_::use_scratch(scratch);                                                                            \
  }

// The shape is {rows, columns}. AR reduces each row, and RA each column.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

#define KW_BY_PATTERN(Name)                                                                       \
  template <class T, class Axes, bool kReuses = false>                                            \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, const uint32_t shape[], bool) { \
    const int64_t read = shape[0] * kw_::rounded(shape[1], kw_::kBlock / sizeof(T));              \
    kw_::reshape(to, shape[std::is_same_v<Axes, Pattern::Reduce::AR> ? 0 : 1], from, read);       \
    if constexpr (kReuses && g_coreType == AIV)                                                   \
      kw_::touch_elements(from, kw_::kWrite | kw_::kScratch | kw_::kSomewhere, read);             \
  }                                                                                               \
  template <class T, class Axes, bool kReuses = false>                                            \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Scratch scratch,           \
            const uint32_t shape[], bool padded) {                                                \
    Name<T, Axes, kReuses>(to, from, shape, padded);                                              \
    kw_::use_scratch(scratch);                                                                    \
  }

// clang-format off
KW_FUNCTION(Acos) KW_FUNCTION(Acosh) KW_FUNCTION(Asin) KW_FUNCTION(Asinh) KW_FUNCTION(Atan) KW_FUNCTION(Atanh)
KW_FUNCTION(Digamma) KW_FUNCTION(Cos) KW_FUNCTION(Cosh) KW_FUNCTION(Erf) KW_FUNCTION(Erfc) KW_FUNCTION(FasterGelu)
KW_FUNCTION(FasterGeluV2) KW_FUNCTION(Lgamma) KW_FUNCTION(Frac) KW_FUNCTION(Gelu) KW_FUNCTION(Log) KW_FUNCTION(Log10)
KW_FUNCTION(Log2) KW_FUNCTION(Round) KW_FUNCTION(Sigmoid) KW_FUNCTION(Sign) KW_FUNCTION(Silu) KW_FUNCTION(Sin)
KW_FUNCTION(Sinh) KW_FUNCTION(Tan) KW_FUNCTION(Tanh) KW_FUNCTION(Trunc) KW_FUNCTION_BY(Ceil, kCeiling) KW_FUNCTION_BY(Floor, kFloor)
KW_CLAMP(ClampMax) KW_CLAMP(ClampMin)
KW_OF_TWO(Fmod) KW_OF_TWO(GeGLU) KW_OF_TWO(Power) KW_OF_TWO(ReGlu) KW_OF_TWO(Xor) KW_OF_TWO(Hypot)
KW_BY_PATTERN(ReduceSum) KW_BY_PATTERN(ReduceMax) KW_BY_PATTERN(ReduceMin) KW_BY_PATTERN(ReduceMean)
KW_BY_PATTERN(ReduceProd) KW_BY_PATTERN(ReduceAny) KW_BY_PATTERN(ReduceAll)
    // clang-format on

    template <class T, bool = false, class Scalar>
    void Swish(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t count, Scalar beta) {
  kw_::counted<false>(count, double(beta), to, from);
}
template <class T, bool = false, class Scalar, std::enable_if_t<!std::is_class_v<Scalar>, int> = 0>
void Power(const LocalTensor<T>& to, const LocalTensor<T>& from, Scalar exponent, uint32_t count) {
  kw_::counted<false>(count, double(exponent), to, from);
}
template <class T, bool = false, class Scalar, std::enable_if_t<!std::is_class_v<Scalar>, int> = 0>
void Power(const LocalTensor<T>& to, Scalar base, const LocalTensor<T>& from, uint32_t count) {
  Power<T>(to, from, base, count);
}
template <class T, bool = false, class A, class B,
          std::enable_if_t<std::is_class_v<A> != std::is_class_v<B>, int> = 0>
void Power(const LocalTensor<T>& to, const A& a, const B& b, kw_::Scratch scratch, uint32_t count) {
  Power<T>(to, a, b, count);
  kw_::use_scratch(scratch);
}
template <class T, bool = false>
void SwiGLU(const LocalTensor<T>& to, const LocalTensor<T>& a, const LocalTensor<T>& b, float beta,
            uint32_t count) {
  kw_::counted<false>(count, beta, to, a, b);
}
template <class T, bool = false>
void SwiGLU(const LocalTensor<T>& to, const LocalTensor<T>& a, const LocalTensor<T>& b, float beta,
            kw_::Scratch scratch, uint32_t count) {
  SwiGLU<T>(to, a, b, beta, count);
  kw_::use_scratch(scratch);
}

template <class T, int32_t kRank, int32_t kAxis, bool = false>
void Broadcast(const LocalTensor<T>& to, const LocalTensor<T>& from, const uint32_t to_shape[],
               const uint32_t from_shape[]) {
  kw_::reshape(to, kw_::product(to_shape, kRank), from, kw_::product(from_shape, kRank));
}
template <class T, int32_t kRank, int32_t kAxis, bool = false>
void Broadcast(const LocalTensor<T>& to, const LocalTensor<T>& from, const uint32_t to_shape[],
               const uint32_t from_shape[], kw_::Scratch scratch) {
  Broadcast<T, kRank, kAxis>(to, from, to_shape, from_shape);
  kw_::use_scratch(scratch);
}
template <class T, int32_t kRank, int32_t kAxis, bool = false, class... Arguments>
void BroadCast(const Arguments&... arguments) {
  Broadcast<T, kRank, kAxis>(arguments...);
}

KW_RECORD(CumSumInfo, (2), uint32_t outter = 0, inner = 0);
struct CumSumConfig {
  bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
};
constexpr CumSumConfig defaultCumSumConfig{true, false, true};

template <class T, const CumSumConfig& kConfig = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& to, const LocalTensor<T>& last_row, const LocalTensor<T>& from,
            const CumSumInfo& p) {
  kw_::reshape(to, p.outter * p.inner, from, p.outter * p.inner);
  if constexpr (kConfig.outputLastRow && g_coreType == AIV)
    kw_::touch_elements(last_row, kw_::kWrite, p.inner);
}
template <class T, const CumSumConfig& kConfig = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& to, const LocalTensor<T>& last_row, const LocalTensor<T>& from,
            kw_::Scratch scratch, const CumSumInfo& p) {
  CumSum<T, kConfig>(to, last_row, from, p);
  kw_::use_scratch(scratch);
}

// clang-format off
enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE, TRANSPOSE_NZ2ND_0213, TRANSPOSE_NZ2NZ_0213, TRANSPOSE_NZ2NZ_012_WITH_N, TRANSPOSE_NZ2ND_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITHOUT_N, TRANSPOSE_NZ2NZ_012_WITHOUT_N, TRANSPOSE_ND2ND_ONLY, TRANSPOSE_ND_UB_GM,
  TRANSPOSE_GRAD_ND_UB_GM, TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW,
};
// clang-format on
KW_RECORD(TransposeParamsExt, (5), uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
          TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16);

template <class T>
void Transpose(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Scratch scratch,
               const TransposeParamsExt& p) {
  if (p.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) return kw_::reshape(to, 256, from, 256);
  const int64_t count = int64_t{p.nSize} * p.cSize * p.hSize * p.wSize;
  kw_::reshape(to, count, from, count);
  kw_::use_scratch(scratch);
}

KW_RECORD(SumParams, (3), uint32_t outter = 1, inner = 0, n = 0);

template <class T, auto...>
void Sum(const LocalTensor<T>& to, const LocalTensor<T>& from, const SumParams& p) {
  kw_::reshape(to, p.outter, from, p.outter * p.inner);
}
template <class T, auto...>
void Sum(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Scratch scratch, const SumParams& p) {
  Sum<T>(to, from, p);
  kw_::use_scratch(scratch);
}

}  // namespace AscendC
