// The tilings that CANN's high-level routines get from the host. How CANN chooses them is not public, and the
// routines are modelled by their contracts, so any answer that keeps to the contract serves. The report says
// that the verdict rests on such an answer.
#pragma once

#include <algorithm>

#include "kernwright/host/context.h"
#include "kernwright/records.h"

namespace kw_ {

inline void invent(const std::string& what) {
  std::vector<std::string>& all = kw_host()->inventions;
  if (std::find(all.begin(), all.end(), what) == all.end()) all.push_back(what);
}

constexpr uint32_t kScratchBytes = 256;
inline uint32_t scratch_bytes() { return invent("scratch sizes of our own"), kScratchBytes; }

// Of the arguments that could, the last two take the largest and the smallest size.
template <class... Arguments>
bool give_sizes(Arguments&&... arguments) {
  std::vector<uint32_t*> sizes;
  const auto note = [&](auto&& argument) {
    if constexpr (std::is_same_v<decltype(argument), uint32_t&>) sizes.push_back(&argument);
  };
  (note(std::forward<Arguments>(arguments)), ...);
  return *sizes.at(sizes.size() - 2) = *sizes.back() = scratch_bytes(), true;
}

}  // namespace kw_

namespace matmul_tiling {

enum class TPosition {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  TSCM
};
enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class DequantType { SCALAR, TENSOR };
// clang-format off
enum class DataType {
  DT_FLOAT = 0, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64,
  DT_DOUBLE, DT_BOOL, DT_BF16 = 27, DT_BFLOAT16 = DT_BF16, DT_UNDEFINED, DT_INT4, DT_HIFLOAT8 = 34, DT_FLOAT8_E5M2,
  DT_FLOAT8_E4M3FN, DT_MAX = 42,
};
// clang-format on

struct PlatformInfo {
  platform_ascendc::SocVersion socVersion{};
  uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

// Cores share the rows of C.
class MatmulApiTiling {
 public:
  template <class... Platform>
  explicit MatmulApiTiling(const Platform&...) {}

  int32_t SetShape(int32_t m, int32_t n, int32_t k) { return m_ = m, n_ = n, k_ = k, 0; }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
    return made_.M = m, made_.N = n, made_.Ka = ka, made_.Kb = kb, 0;
  }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return made_.singleCoreM = m, made_.singleCoreN = n, made_.singleCoreK = k, 0;
  }
  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return made_.baseM = m, made_.baseN = n, made_.baseK = k, 0;
  }
  int32_t SetDim(int32_t cores) { return cores_ = cores, 0; }
  int32_t SetBias(bool has_bias = false) { return made_.isBias = has_bias, 0; }
  int32_t EnableBias(bool has_bias = false) { return SetBias(has_bias); }
  int32_t SetTraverse(MatrixTraverse order) {
    return made_.iterateOrder = order == MatrixTraverse::FIRSTN, 0;
  }
#define KW_SETTING(Name)              \
  template <class... Arguments>       \
  int32_t Name(const Arguments&...) { \
    return 0;                         \
  }
  // clang-format off
  KW_SETTING(SetAType) KW_SETTING(SetBType) KW_SETTING(SetCType) KW_SETTING(SetBiasType) KW_SETTING(SetBufferSpace)
  KW_SETTING(SetDequantType) KW_SETTING(SetMatmulConfigParams) KW_SETTING(SetSplitRange) KW_SETTING(SetDoubleBuffer)
  KW_SETTING(SetSingleRange) KW_SETTING(SetAlignSplit);
  // clang-format on

  int32_t GetBaseM() const { return made_.baseM; }
  int32_t GetBaseN() const { return made_.baseN; }
  int32_t GetBaseK() const { return made_.baseK; }

  template <class Tiling>
  int64_t GetTiling(Tiling& tiling) {
    kw_::invent("a Matmul tiling of our own");
    const auto unless_set = [](int32_t& field, int32_t value) { field = field > 0 ? field : value; };
    const auto over = [](int32_t a, int32_t b) { return (a + b - 1) / b; };
    unless_set(m_, made_.M), unless_set(n_, made_.N), unless_set(k_, made_.Ka);
    unless_set(made_.M, m_), unless_set(made_.N, n_), unless_set(made_.Ka, k_), unless_set(made_.Kb, k_);
    if (m_ <= 0 || n_ <= 0 || k_ <= 0 || cores_ <= 0) return -1;
    unless_set(made_.singleCoreM, std::min(m_, over(over(m_, cores_), 16) * 16));
    unless_set(made_.singleCoreN, n_), unless_set(made_.singleCoreK, k_);
    unless_set(made_.baseM, std::min(over(made_.singleCoreM, 16) * 16, 128));
    unless_set(made_.baseN, std::min(over(made_.singleCoreN, 16) * 16, 128));
    unless_set(made_.baseK, std::min(over(made_.singleCoreK, 16) * 16, 64));
    made_.usedCoreNum = std::min(cores_, over(m_, made_.singleCoreM) * over(n_, made_.singleCoreN));
    made_.depthA1 = made_.depthB1 = made_.stepM = made_.stepN = made_.stepKa = made_.stepKb = 1;
    made_.dbL0A = made_.dbL0B = made_.dbL0C = 1;
    static_cast<::TCubeTiling&>(tiling) = made_;
    return 0;
  }

 private:
  ::TCubeTiling made_{};
  int32_t m_ = 0, n_ = 0, k_ = 0, cores_ = 1;
};
using MultiCoreMatmulTiling = MatmulApiTiling;
using MatmulApiTilingBase = MatmulApiTiling;

}  // namespace matmul_tiling

namespace AscendC {

enum class ReducePattern { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

template <class... Arguments>
bool TopKTilingFunc(const Arguments&...) {
  return true;
}
template <class Platform>
uint32_t GetSortTmpSize(const Platform&, uint32_t count, uint32_t) {
  return 8 * count;  // a pair for each element
}
template <class... Arguments>
uint32_t GetConcatTmpSize(const Arguments&...) {
  return 0;
}

#define KW_SCRATCH_SIZES(Routine)                            \
  template <class... Arguments>                              \
  bool Get##Routine##MaxMinTmpSize(Arguments&&... all) {     \
    return kw_::give_sizes(std::forward<Arguments>(all)...); \
  }
#define KW_SIZES_AND_TILING(Routine)                       \
  template <class... Arguments>                            \
  uint32_t Get##Routine##MaxTmpSize(const Arguments&...) { \
    return kw_::scratch_bytes();                           \
  }                                                        \
  template <class... Arguments>                            \
  uint32_t Get##Routine##MinTmpSize(const Arguments&...) { \
    return kw_::scratch_bytes();                           \
  }                                                        \
  template <class... Arguments>                            \
  void Routine##TilingFunc(const Arguments&...) {}

// clang-format off
KW_SCRATCH_SIZES(AscendAntiQuant) KW_SCRATCH_SIZES(AscendDequant) KW_SCRATCH_SIZES(AscendQuant) KW_SCRATCH_SIZES(Acos)
KW_SCRATCH_SIZES(Asin) KW_SCRATCH_SIZES(Atan) KW_SCRATCH_SIZES(Ceil) KW_SCRATCH_SIZES(Cos) KW_SCRATCH_SIZES(Erf)
KW_SCRATCH_SIZES(Floor) KW_SCRATCH_SIZES(Gelu) KW_SCRATCH_SIZES(LayerNorm) KW_SCRATCH_SIZES(Log) KW_SCRATCH_SIZES(Power)
KW_SCRATCH_SIZES(Round) KW_SCRATCH_SIZES(Sigmoid) KW_SCRATCH_SIZES(Sign) KW_SCRATCH_SIZES(Sin) KW_SCRATCH_SIZES(SwiGLU)
KW_SCRATCH_SIZES(Tan) KW_SCRATCH_SIZES(Tanh) KW_SCRATCH_SIZES(Xor)
KW_SCRATCH_SIZES(Acosh) KW_SCRATCH_SIZES(Asinh) KW_SCRATCH_SIZES(Atanh) KW_SCRATCH_SIZES(BroadCast) KW_SCRATCH_SIZES(Clamp)
KW_SCRATCH_SIZES(Cosh) KW_SCRATCH_SIZES(CumSum) KW_SCRATCH_SIZES(Digamma) KW_SCRATCH_SIZES(Erfc) KW_SCRATCH_SIZES(Exp)
KW_SCRATCH_SIZES(Fmod) KW_SCRATCH_SIZES(Frac) KW_SCRATCH_SIZES(GeGLU) KW_SCRATCH_SIZES(Lgamma) KW_SCRATCH_SIZES(Log10)
KW_SCRATCH_SIZES(Log2) KW_SCRATCH_SIZES(Mean) KW_SCRATCH_SIZES(ReduceMax) KW_SCRATCH_SIZES(ReduceMean)
KW_SCRATCH_SIZES(ReduceMin) KW_SCRATCH_SIZES(ReduceSum) KW_SCRATCH_SIZES(ReGlu) KW_SCRATCH_SIZES(RmsNorm)
KW_SCRATCH_SIZES(Sinh) KW_SCRATCH_SIZES(Sum) KW_SCRATCH_SIZES(TopK) KW_SCRATCH_SIZES(Trunc)
KW_SIZES_AND_TILING(Gelu) KW_SIZES_AND_TILING(LogSoftMax) KW_SIZES_AND_TILING(SoftMaxGrad) KW_SIZES_AND_TILING(DropOut)
KW_SIZES_AND_TILING(SelectWithBytesMask) KW_SIZES_AND_TILING(SoftMax) KW_SIZES_AND_TILING(SoftMaxFlash) KW_SIZES_AND_TILING(SoftMaxFlashV2)
// clang-format on

}  // namespace AscendC
