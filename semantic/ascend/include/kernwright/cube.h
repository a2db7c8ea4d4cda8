// The Cube core's own instructions. L1 and the L0 memories hold matrices as fractals of 16 rows by 32 bytes.
#pragma once

#include "kernwright/copy.h"

namespace AscendC {

KW_RECORD(LoadData2DParams, (7), uint16_t startIndex = 0; uint8_t repeatTimes = 0; uint16_t srcStride = 0;
          uint8_t sid = 0; uint16_t dstGap = 0; bool ifTranspose = false; uint8_t addrMode = 0);
using LoadData2dParams = LoadData2DParams;
KW_RECORD(LoadData2DParamsV2, (8), uint32_t mStartPosition = 0, kStartPosition = 0;
          uint16_t mStep = 0, kStep = 0; int32_t srcStride = 0; uint16_t dstStride = 0;
          bool ifTranspose = false; uint8_t sid = 0);
KW_RECORD(LoadData2dTransposeParams, (5, 6), uint16_t startIndex = 0; uint8_t repeatTimes = 0;
          uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0; uint8_t addrMode = 0);
KW_RECORD(DataCopyCO12DstParams, (8), uint16_t nSize = 0, mSize = 0; uint32_t dstStride = 0;
          uint16_t srcStride = 0; QuantMode_t quantPre{}; uint8_t reluPre = 0;
          bool channelSplit = false, nz2ndEn = false;
          uint8_t sid = 0, unitFlag = 0, clipReluPre = 0, eltWiseOp = 0);
KW_RECORD(FixpipeParamsV220, (5, 11, 12), uint16_t nSize = 0, mSize = 0, srcStride = 0;
          uint32_t dstStride = 0; bool reluEn = false; QuantMode_t quantPre{}; uint64_t deqScalar = 0;
          uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0; uint8_t unitFlag = 0;
          bool isChannelSplit = false);

template <class T>
struct LoadData3DParamsV2 {
  uint8_t padList[4] = {};
  uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
  uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
  bool enTranspose = false, enSmallK = false;
  T padValue{};
  bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};
struct IsResetLoad3dConfig {
  bool isSetFMatrix = true, isSetPadding = true;
};
constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;
enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

struct MmadParams {
  constexpr MmadParams() {}
  constexpr MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t unit, bool has_bias, bool clears)
      : m(m), n(n), k(k), unitFlag(unit), cmatrixSource(has_bias), cmatrixInitVal(clears) {}
  constexpr MmadParams(uint16_t m, uint16_t n, uint16_t k, bool adds, int32_t, bool, bool, bool)
      : m(m), n(n), k(k), isBias(adds) {}
  uint16_t m = 0, n = 0, k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false, cmatrixInitVal = true, isBias = false, kDirectionAlign = false,
       disableGemv = false;
};

template <class T>
struct InitConstValueParams {
  constexpr InitConstValueParams() {}
  constexpr InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
      : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
  uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
  T initValue{};
};

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };
struct FixpipeConfig {
  CO2Layout format;
  bool isToUB = false;
};
constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

}  // namespace AscendC

namespace kw_ {

// What SetFixpipeNz2ndFlag has said.
inline uint16_t nd_matrices = 1, nd_source_stride, nd_destination_stride;

template <class T, class From>
void load_fractals(Local<T> to, const From& from, const AscendC::LoadData2DParams& p) {
  if (!start_copy(to.memory(), from.memory())) return;
  const int64_t stride = (p.addrMode == 0 ? kFractal : -kFractal) * p.srcStride;
  touch(from, kRead, kFractal, stride, p.repeatTimes, p.startIndex * kFractal);
  touch(to, kWrite, kFractal, (p.dstGap + 1) * kFractal, p.repeatTimes);
}

// An instruction that can use no other memory takes a tensor that was never set to be at its start.
template <class T>
AscendC::LocalTensor<T> in_l0c(AscendC::LocalTensor<T> tensor) {
  if (tensor.GetPosition() == int(AscendC::TPosition::MAX))
    tensor.address_.logicPos = int(AscendC::TPosition::CO1);
  return tensor;
}

// L0C holds columns of 16 elements.
template <class To, class U>
void drain(const To& to, Local<U> from, const AscendC::FixpipeParamsV220& p, bool by_rows) {
  using T = typename To::PrimType;
  if ASCEND_IS_AIC {
    kw_issue(kFix, 0);
    kw_unit_flag(p.unitFlag != 0);
    for (int i = 0; i < (by_rows ? p.ndNum : 1); ++i) {
      touch(in_l0c(from), kRead, bytes_of<U>(p.mSize * 16), bytes_of<U>(p.srcStride * 16), over(p.nSize, 16),
            i * p.srcNdStride * 1024);
      const int64_t width = p.isChannelSplit ? 8 : sizeof(T) == 1 ? 32 : 16;
      if (by_rows)
        touch(to, kWrite, bytes_of<T>(p.nSize), bytes_of<T>(p.dstStride), p.mSize,
              bytes_of<T>(i * p.dstNdStride));
      else
        touch(to, kWrite, bytes_of<T>(p.mSize * width), p.dstStride * kBlock, over(p.nSize, width));
    }
    kw_unit_flag(false);
  }
}

}  // namespace kw_

namespace AscendC {

template <class T>
void LoadData(const LocalTensor<T>& to, const LocalTensor<T>& from, const LoadData2DParams& p) {
  kw_::load_fractals(to, from, p);
}
template <class T>
void LoadData(const LocalTensor<T>& to, const GlobalTensor<T>& from, const LoadData2DParams& p) {
  kw_::load_fractals(to, from, p);
}

// Which part of the feature map the window takes is not modelled.
template <class T, const IsResetLoad3dConfig& = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U>
void LoadData(const LocalTensor<T>& to, const LocalTensor<T>& from, const LoadData3DParamsV2<U>& p) {
  using namespace kw_;
  if ASCEND_IS_AIC {
    kw_issue(kMte1, 0);
    touch(from, kSomewhere, p.l1H == 0 ? kAny : bytes_of<T>(int64_t{p.l1H} * p.l1W * p.channelSize));
    touch_elements(to, kWrite, int64_t{p.mExtension} * p.kExtension);
  }
}

// It takes square tiles, which are two fractals unless an element has 16 bits.
template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& to, const LocalTensor<T>& from,
                           const LoadData2dTransposeParams& p) {
  using namespace kw_;
  if ASCEND_IS_AIC {
    constexpr int64_t kFractals = kBits<T> == 16 ? 1 : kBits<T> == 4 ? 4 : 2, kTile = kFractals * kFractal;
    kw_issue(kMte1, 0);
    touch(from, kRead, kTile, (p.addrMode == 0 ? kTile : -kTile) * p.srcStride, p.repeatTimes,
          p.startIndex * kTile);
    for (int i = 0; i < kFractals; ++i)
      touch(to, kWrite, kFractal, (p.dstGap + 1) * kFractal, p.repeatTimes,
            i * (p.dstFracGap + 1) * kFractal);
  }
}

template <class T, class U = T>
void InitConstValue(const LocalTensor<T>& to, const InitConstValueParams<U>& p) {
  using namespace kw_;
  if ASCEND_IS_AIC {
    const int64_t unit = to.memory() == kL1 ? kBlock : kFractal;
    kw_issue(to.memory() == kL1 ? kMte2 : kMte1, double(p.initValue));
    touch(to, kWrite, p.blockNum * unit, (p.blockNum + p.dstGap) * unit, p.repeatTimes);
  }
}

template <class T, class U = T>
void Fill(const LocalTensor<T>& to, const InitConstValueParams<U>& p) {
  InitConstValue(to, p);
}

template <class T, class U, class V>
void Mmad(const LocalTensor<T>& c, const LocalTensor<U>& a, const LocalTensor<V>& b, const MmadParams& p) {
  using namespace kw_;
  if ASCEND_IS_AIC {
    const int64_t m = rounded(p.m, 16), n = rounded(p.n, 16), k = rounded(p.k, kBlock * 8 / kBits<U>);
    kw_issue(kM, 0);
    kw_unit_flag(p.unitFlag != 0);
    touch_elements(a, kRead, p.m == 1 ? k : m * k);
    touch_elements(b, kRead, k * n);
    if (p.isBias || !(p.cmatrixInitVal || p.cmatrixSource)) touch_elements(in_l0c(c), kRead, m * n);
    touch_elements(in_l0c(c), kWrite, m * n);
    kw_unit_flag(false);
  }
}
template <class T, class U, class V, class W>
void Mmad(const LocalTensor<T>& c, const LocalTensor<U>& a, const LocalTensor<V>& b, const LocalTensor<W>&,
          MmadParams p) {
  p.cmatrixSource = true;
  Mmad(c, a, b, p);
}

#define KW_DRAIN(To)                                                                                \
  template <class T, class U, const FixpipeConfig& kConfig = CFG_ROW_MAJOR>                         \
  void Fixpipe(const To<T>& to, const LocalTensor<U>& from, const FixpipeParamsV220& p) {           \
    kw_::drain(to, from, p, kConfig.format == CO2Layout::ROW_MAJOR);                                \
  }                                                                                                 \
  template <class T, class U, const FixpipeConfig& kConfig = CFG_ROW_MAJOR>                         \
  void Fixpipe(const To<T>& to, const LocalTensor<U>& from, const LocalTensor<uint64_t>& scales,    \
               const FixpipeParamsV220& p) {                                                        \
    Fixpipe<T, U, kConfig>(to, from, p);                                                            \
    if ASCEND_IS_AIC                                                                                \
      kw_::touch_elements(scales, kw_::kRead, p.nSize);                                             \
  }                                                                                                 \
  template <class T, class U>                                                                       \
  void DataCopy(const To<T>& to, const LocalTensor<U>& from, const DataCopyCO12DstParams& p) {      \
    kw_::drain(to, from,                                                                            \
               {p.nSize, p.mSize, p.srcStride, p.dstStride, false, p.quantPre, 0, kw_::nd_matrices, \
                kw_::nd_source_stride, kw_::nd_destination_stride, p.unitFlag, p.channelSplit},     \
               p.nz2ndEn);                                                                          \
  }

KW_DRAIN(GlobalTensor)
KW_DRAIN(LocalTensor)

inline void SetFixpipeNz2ndFlag(uint16_t count, uint16_t source_stride, uint16_t destination_stride) {
  kw_::nd_matrices = count;
  kw_::nd_source_stride = source_stride;
  kw_::nd_destination_stride = destination_stride;
}

// Modes that change values, and no address.
inline void SetFmatrix(uint16_t, uint16_t, const uint8_t[4], FmatrixMode) {}
inline void SetFixpipePreQuantFlag(uint64_t) {}
enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };
template <class Mode>
void SetHF32Mode(Mode) {}
template <class Mode>
void SetHF32TransMode(Mode) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}
inline void SetMMLayoutTransform(bool) {}
inline void SetLoadDataBoundary(uint32_t) {}
template <class T>
void SetLoadDataPaddingValue(T) {}
template <class T, bool = false, class... Arguments>
void SetFixPipeConfig(const LocalTensor<T>&, const Arguments&...) {}

}  // namespace AscendC
