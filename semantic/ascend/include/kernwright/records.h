// The tiling records that CANN itself defines. The kernel and the host tiling share them.
#pragma once

#include <cstdint>

// The kernel reads a field by its name, and the host by get_ and set_.
#ifdef KW_IS_HOST
#define KW_FIELD(name)                        \
  int32_t name;                               \
  int32_t get_##name() const { return name; } \
  void set_##name(int32_t value) { name = value; }
#else
#define KW_FIELD(name) int32_t name;
#endif

namespace AscendC::tiling {

// clang-format off
struct TCubeTiling {
  KW_FIELD(usedCoreNum) KW_FIELD(M) KW_FIELD(N) KW_FIELD(Ka) KW_FIELD(Kb) KW_FIELD(singleCoreM) KW_FIELD(singleCoreN)
  KW_FIELD(singleCoreK) KW_FIELD(baseM) KW_FIELD(baseN) KW_FIELD(baseK) KW_FIELD(depthA1) KW_FIELD(depthB1)
  KW_FIELD(stepM) KW_FIELD(stepN) KW_FIELD(isBias) KW_FIELD(transLength) KW_FIELD(iterateOrder) KW_FIELD(shareMode)
  KW_FIELD(shareL1Size) KW_FIELD(shareL0CSize) KW_FIELD(shareUbSize) KW_FIELD(batchM) KW_FIELD(batchN)
  KW_FIELD(singleBatchM) KW_FIELD(singleBatchN) KW_FIELD(stepKa) KW_FIELD(stepKb) KW_FIELD(depthAL1CacheUB)
  KW_FIELD(depthBL1CacheUB) KW_FIELD(dbL0A) KW_FIELD(dbL0B) KW_FIELD(dbL0C)
  int32_t ALayoutInfoB, ALayoutInfoS, ALayoutInfoN, ALayoutInfoG, ALayoutInfoD, BLayoutInfoB, BLayoutInfoS,
      BLayoutInfoN, BLayoutInfoG, BLayoutInfoD, CLayoutInfoB, CLayoutInfoS1, CLayoutInfoN, CLayoutInfoG, CLayoutInfoS2,
      BatchNum, mxTypePara;
};
// clang-format on

struct SoftMaxTiling {
  uint32_t srcM, srcK, srcSize, outMaxM, outMaxK, outMaxSize, splitM, splitK, splitSize, reduceM, reduceK,
      reduceSize, rangeM, tailM, tailSplitSize, tailReduceSize;
};

struct RmsNormTiling {
  uint32_t bLength, sLength, hLength, originalHLength;
  float reciprocalOfHLength;
  uint32_t mainBshLength, mainBsLength, mainBsLengthAlign, loopRound, inputTailPos, tailBshLength,
      tailBsLength;
};

struct LayerNormTiling {
  uint32_t bLength, sLength, hLength, originalHLength, inputXSize, meanVarSize, numberOfTmpBuf,
      meanTmpTensorPos, meanTmpTensorSize, varianceTmpTensorPos, varianceTmpTensorSize, tmpBufSize,
      oneTmpSize, firstTmpStartPos, secondTmpStartPos, thirdTmpStartPos, loopRound, inputRoundSize,
      inputTailSize, inputTailPos, meanVarRoundSize, meanVarTailSize, meanVarTailPos, bshCurLength,
      bsCurLength;
  float lastDimValueBack;
};

struct ConfusionTransposeTiling {
  uint32_t param[18];
};

struct CopyTransposeTiling {
  uint32_t dstShapeB, dstShapeN, dstShapeS, dstShapeHN, dstShapeH, srcShapeB, srcShapeN, srcShapeS,
      srcShapeHN, originalShapeNLen, shapeSHValue, shapeNsValue, shapeNsnValue,
      invalidParamCopyTransposeTiling, shapeBHValue, paramsAlign;
};

// Only the library reads these.
#define KW_OPAQUE_TILING(Name) \
  struct Name {                \
    uint32_t words[32];        \
  };
// clang-format off
KW_OPAQUE_TILING(BatchNormTiling) KW_OPAQUE_TILING(DeepNormTiling) KW_OPAQUE_TILING(GroupNormTiling)
KW_OPAQUE_TILING(LayerNormGradTiling) KW_OPAQUE_TILING(LayerNormGradBetaTiling) KW_OPAQUE_TILING(LogSoftMaxTiling)
KW_OPAQUE_TILING(PadTiling) KW_OPAQUE_TILING(TopkTiling) KW_OPAQUE_TILING(UnPadTiling)
// clang-format on

}  // namespace AscendC::tiling

using AscendC::tiling::BatchNormTiling, AscendC::tiling::ConfusionTransposeTiling,
    AscendC::tiling::DeepNormTiling, AscendC::tiling::GroupNormTiling,
    AscendC::tiling::LayerNormGradBetaTiling, AscendC::tiling::LayerNormGradTiling,
    AscendC::tiling::LayerNormTiling, AscendC::tiling::LogSoftMaxTiling, AscendC::tiling::PadTiling,
    AscendC::tiling::RmsNormTiling, AscendC::tiling::SoftMaxTiling, AscendC::tiling::TCubeTiling,
    AscendC::tiling::TopkTiling, AscendC::tiling::UnPadTiling;
#ifndef KW_HAS_ITS_OWN_CopyTransposeTiling
using AscendC::tiling::CopyTransposeTiling;
#endif
