// The Matmul API, by its contract: a call reads its part of A and B, and writes its part of C. What the
// library does in L1 and L0, and between the cores, is trusted.
#pragma once

#include "kernwright/queues.h"
#include "kernwright/tiling.h"
#include "kernwright/unmodelled.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1, NONE };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

// These choose how the library works inside.
struct MatmulConfig {
  template <class... Options>
  constexpr MatmulConfig(Options...) {}
  bool doNorm{}, doBasicBlock{}, doMultiDataLoad{}, intrinsicsCheck{}, isNBatch{}, enVecND2NZ{}, enUnitFlag{},
      enableSetBias{};
  uint32_t basicM{}, basicN{}, basicK{}, singleCoreM{}, singleCoreN{}, singleCoreK{}, stepM{}, stepN{},
      doMTE2Preload{};
};
struct MatmulShapeParams {
  uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};
struct MatmulQuantParams {
  bool isPerTensor, hasAntiQuantOffset;
};
struct MatmulFuncParams {
  template <class... Options>
  constexpr MatmulFuncParams(Options...) {}
};
struct MatmulApiStaticTiling : TCubeTiling {
  MatmulConfig cfg;
};
#define KW_MATMUL_CONFIG(Name)              \
  template <auto..., class... Options>      \
  constexpr MatmulConfig Name(Options...) { \
    return {};                              \
  }
// clang-format off
KW_MATMUL_CONFIG(GetNormalConfig) KW_MATMUL_CONFIG(GetMDLConfig) KW_MATMUL_CONFIG(GetBasicConfig)
KW_MATMUL_CONFIG(GetSpecialMDLConfig) KW_MATMUL_CONFIG(GetIBShareNormConfig) KW_MATMUL_CONFIG(GetMMConfig)
constexpr MatmulConfig CFG_NORM{}, CFG_MDL{}, CFG_IBSHARE_NORM{};
// clang-format on

namespace AscendC {

template <TPosition kPosition, CubeFormat kFormat, class Element, bool kTransposed = false,
          LayoutMode kLayout = LayoutMode::NONE, bool = false>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = kPosition;
  static constexpr CubeFormat format = kFormat;
  static constexpr bool isTrans = kTransposed;
  static constexpr LayoutMode layout = kLayout;
};

template <auto...>
struct MatmulCallBackFunc {};

template <class A, class B, class C, class Bias = C, const auto& = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class MatmulImpl {
 public:
  void Init(const TCubeTiling* tiling, TPipe* = nullptr) {
    if (tiling == nullptr) return;
    tiling_ = *tiling;
    SetOrgShape(tiling->M, tiling->N, tiling->Ka, tiling->Kb);
    SetSingleShape(tiling->singleCoreM, tiling->singleCoreN, tiling->singleCoreK);
  }
  void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
  void SetOrgShape(int m, int n, int ka, int kb, int c_stride = 0) {
    all_m_ = m, all_n_ = n, all_ka_ = ka, all_kb_ = kb, c_stride_ = c_stride != 0 ? c_stride : n;
  }
  void SetSingleShape(int m, int n, int k) { m_ = m, n_ = n, k_ = k; }
  void SetTail(int m = -1, int n = -1, int k = -1) {
    SetSingleShape(m < 0 ? m_ : m, n < 0 ? n_ : n, k < 0 ? k_ : k);
  }

  template <class Tensor>
  void SetTensorA(const Tensor& a, bool transposed = false) {
    a_ = a.start(), a_transposed_ = transposed, tile_ = 0;
  }
  template <class Tensor>
  void SetTensorB(const Tensor& b, bool transposed = false) {
    b_ = b.start(), b_transposed_ = transposed, tile_ = 0;
  }
  template <class Tensor>
  void SetBias(const Tensor& bias) {
    bias_ = bias.start();
  }
  void DisableBias() { bias_ = nullptr; }
  void ClearBias() { bias_ = nullptr; }

  template <bool kWaits = true, class Tensor>
  void IterateAll(const Tensor& c, uint8_t atomic = 0, bool is_dense = false, bool = false, bool = false) {
    read_operands();
    write(c, atomic, 0, m_, n_, is_dense ? n_ : c_stride_);
    if (kWaits) wait();
  }
  template <bool kWaits = true>
  bool Iterate(bool = false) {
    if (tile_ == 0) read_operands();
    if (kWaits) wait();
    if (tile_++ < tile_rows() * tile_columns()) return true;
    tile_ = 0;
    return false;
  }
  template <bool kWaits = true, class Tensor>
  void GetTensorC(const Tensor& c, uint8_t atomic = 0, bool is_dense = false) {
    const int64_t tile = tile_ > 0 ? tile_ - 1 : 0;
    const bool rows_first = tiling_.iterateOrder == 0;
    const int64_t row = (rows_first ? tile % tile_rows() : tile / tile_columns()) * tiling_.baseM;
    const int64_t column = (rows_first ? tile / tile_rows() : tile % tile_columns()) * tiling_.baseN;
    const int64_t m = Std::min(m_ - row, int64_t{tiling_.baseM}),
                  n = Std::min(n_ - column, int64_t{tiling_.baseN});
    is_dense ? write(c, atomic, 0, m, n, n) : write(c, atomic, row * c_stride_ + column, m, n, c_stride_);
    if (kWaits || c.memory() != kw_::kGm) wait();
  }
  void WaitIterateAll() { wait(); }
  void WaitGetTensorC() { wait(); }
  void End() { tile_ = 0; }

  void SetQuantVector(const GlobalTensor<uint64_t>& scales) { scales_ = scales.start(); }
  template <class... Arguments>
  void SetWorkspace(const Arguments&...) {}
  void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}
  void SetQuantScalar(uint64_t) {}
  void SetSubBlockIdx(uint8_t) {}
  // clang-format off
  KW_UNMODELLED_SYNC(IterateBatch) KW_UNMODELLED_SYNC(IterateNBatch) KW_UNMODELLED_SYNC(WaitIterateBatch)
  KW_UNMODELLED(SetAntiQuantVector) KW_UNMODELLED(SetSelfDefineData) KW_UNMODELLED(SetUserDefInfo)
      // clang-format on
      void SetHF32(bool = false, int32_t = 0) {}

 private:
  int64_t tile_rows() const { return kw_::over(m_, tiling_.baseM); }
  int64_t tile_columns() const { return kw_::over(n_, tiling_.baseN); }

  template <class Matrix>
  static void matrix(const char* start, int use, int64_t rows, int64_t columns, int64_t all_rows,
                     int64_t all_columns) {
    using namespace kw_;
    using T = typename Matrix::T;
    if constexpr (Matrix::format == CubeFormat::NZ)
      kw_touch(start, use, kBits<T>, rows * kBlock, rounded(all_rows, 16) * kBlock,
               over(bytes_of<T>(columns), kBlock));
    else
      kw_touch(start, use | kAnyElement, kBits<T>, bytes_of<T>(columns), bytes_of<T>(all_columns), rows);
  }

  // A Vector core has no M pipe, so that pipe plays the Cube core that serves it.
  static constexpr int kReader = g_coreType == AIC ? kw_::kMte2 : kw_::kM;
  static constexpr int kWriter = g_coreType == AIC ? kw_::kFix : kw_::kM;

  static void wait() {
    if ASCEND_IS_AIV
      kw_::kw_barrier(kw_::kAllPipes);
  }

  void read_operands() const {
    using namespace kw_;
    if ASCEND_IS_AIV
      kw_barrier(kAllPipes);
    kw_issue(kReader, 0);
    a_transposed_ ? matrix<A>(a_, kRead, k_, m_, all_ka_, all_m_)
                  : matrix<A>(a_, kRead, m_, k_, all_m_, all_ka_);
    b_transposed_ ? matrix<B>(b_, kRead, n_, k_, all_n_, all_kb_)
                  : matrix<B>(b_, kRead, k_, n_, all_kb_, all_n_);
    if (bias_ != nullptr)
      kw_touch(bias_, kRead, kBits<typename Bias::T>, bytes_of<typename Bias::T>(n_), 0, 1);
    if (scales_ != nullptr) kw_touch(scales_, kRead, 64, bytes_of<uint64_t>(n_), 0, 1);
    kw_barrier(g_coreType == AIC ? kAllPipes : kReader);
  }

  template <class Tensor>
  void write(const Tensor& c, uint8_t atomic, int64_t offset, int64_t m, int64_t n, int64_t stride) const {
    using namespace kw_;
    if (atomic != 0) kw_atomic(true);
    if ASCEND_IS_AIC
      kw_issue(kM, 0);  // the product itself, which marks a kernel as one for Cube
    // A Vector core fetches its own result into UB.
    if (g_coreType == AIV && c.memory() != kGm)
      kw_issue(kMte2, 0);
    else
      kw_issue(kWriter, 0);
    if (c.memory() != kGm)
      touch_elements(c, kWrite | kSomewhere, m * n);
    else
      matrix<C>(c.start() + bytes_of<typename C::T>(offset), kWrite, m, n, all_m_, stride);
    if (atomic != 0) kw_atomic(false);
    kw_barrier(kWriter);
  }

  TCubeTiling tiling_{};
  const char *a_ = nullptr, *b_ = nullptr, *bias_ = nullptr, *scales_ = nullptr;
  bool a_transposed_ = false, b_transposed_ = false;
  int64_t all_m_ = 0, all_n_ = 0, all_ka_ = 0, all_kb_ = 0, c_stride_ = 0, m_ = 0, n_ = 0, k_ = 0, tile_ = 0;
};

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
using Matmul = MatmulImpl<A, B, C, Bias, kConfig, Callbacks>;

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig&, int32_t = 0) {
  return {};
}

}  // namespace AscendC

namespace matmul = AscendC;

namespace kw_ {

inline void register_matmuls() {}
template <class Object, class... Rest>
void register_matmuls(Object& object, Rest&&... rest);
template <class Tiling, class... Rest>
void register_tiling(Tiling&&, Rest&&... rest) {
  register_matmuls(rest...);
}
template <class Object, class... Rest>
void register_matmuls(Object& object, Rest&&... rest) {
  if constexpr (sizeof...(Rest) > 0) {
    object.Init([](auto&& tiling, auto&&...) { return (const TCubeTiling*)tiling; }(rest...));
    register_tiling(rest...);
  }
}

}  // namespace kw_

// Unless the kernel is for Cube alone, Cube serves the Vector cores' calls from here on, and they make them.
#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)          \
  kw_::kw_task_type(kw_::kUnlessStated, kw_::kCubeOnly); \
  if ASCEND_IS_AIV                                       \
    return;                                              \
  kw_::register_matmuls(__VA_ARGS__)
#else
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)            \
  kw_::kw_task_type(kw_::kUnlessStated, kw_::kTwoVectors); \
  if ASCEND_IS_AIC                                         \
    return;                                                \
  kw_::register_matmuls(__VA_ARGS__)
#endif
