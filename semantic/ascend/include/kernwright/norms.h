// SoftMax, the norms and quantisation, by their contracts. They work on rows, and keep one block of 32 bytes
// for each row's sum or maximum. The scratch tensor may stand anywhere among the last arguments.
#pragma once

#include "kernwright/math.h"
#include "kernwright/records.h"

namespace AscendC {

KW_RECORD(SoftMaxShapeInfo, (4), uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0);
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
  bool isCheckTiling = true;
  uint32_t oriSrcM = 0, oriSrcK = 0;
  SoftmaxMode mode{};
};
constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;
KW_RECORD(SelectWithBytesMaskShapeInfo, (3), uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0);
KW_RECORD(MeanParams, (3), uint32_t outter = 1, inner = 0, n = 0);
KW_RECORD(DequantParams, (3), uint32_t m = 0, n = 0, calCount = 0);
enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

}  // namespace AscendC

namespace kw_ {

// One call of the SoftMax family.
struct Rows {
  // With no shape, the routine takes the one that its tensors were given, which is not followed.
  Rows(const AscendC::SoftMaxShapeInfo& shape, const AscendC::SoftmaxConfig& config)
      : count(shape.srcM),
        length(shape.srcK),
        is_packed(config.mode != AscendC::SoftmaxMode::SOFTMAX_NORMAL) {
    if ASCEND_IS_AIV {
      if (count == 0) kw_unmodelled(false);
      start_counted();
    }
  }

  template <class T>
  const Rows& all(Local<T> tensor, int use) const {
    return touch_part(tensor, use, bytes_of<T>(count * length));
  }
  template <class T>
  const Rows& one_each(Local<T> tensor, int use) const {
    return touch_part(tensor, use, is_packed ? bytes_of<T>(count) : count * kBlock);
  }

  int64_t count, length;
  bool is_packed;

 private:
  template <class T>
  const Rows& touch_part(Local<T> tensor, int use, int64_t bytes) const {
    if ASCEND_IS_AIV
      count == 0 ? touch_some(tensor, use) : touch(tensor, use, bytes);
    return *this;
  }
};

template <class T>
void each_of(Local<T> tensor, int use, int64_t count) {
  if ASCEND_IS_AIV
    touch_elements(tensor, use, count);
}

}  // namespace kw_

namespace AscendC {

template <class... Arguments>
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const Arguments&...) {
  return {};
}
template <class... Arguments>
constexpr SoftMaxTiling SoftMaxTilingFunc(const Arguments&...) {
  return {};
}

// Defines a routine without a scratch tensor and with one, which stands between OPERANDS and LAST.
#define KW_WITH_AND_WITHOUT_SCRATCH(TEMPLATE, Name, OPERANDS, LAST, ...) \
  template <KW_UNWRAP TEMPLATE>                                          \
  void Name(KW_UNWRAP OPERANDS, KW_UNWRAP LAST) {                        \
    using namespace kw_;                                                 \
    __VA_ARGS__;                                                         \
  }                                                                      \
  template <KW_UNWRAP TEMPLATE>                                          \
  void Name(KW_UNWRAP OPERANDS, kw_::Scratch scratch, KW_UNWRAP LAST) {  \
    using namespace kw_;                                                 \
    __VA_ARGS__;                                                         \
    use_scratch(scratch);                                                \
  }
#define KW_SOFTMAX_CONFIG const SoftmaxConfig& kConfig = SOFTMAX_DEFAULT_CFG
#define KW_SOFTMAX_LAST (const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {})

// clang-format off
KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false, bool = false, KW_SOFTMAX_CONFIG), SoftMax,
    (kw_::Local<T> to, kw_::Local<T> from), KW_SOFTMAX_LAST,
    Rows(shape, kConfig).all(from, kRead).all(to, kWrite))

KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false, bool = false, bool = false, KW_SOFTMAX_CONFIG, class U), SoftMax,
    (kw_::Local<T> to, kw_::Local<U> sum, kw_::Local<U> most, kw_::Local<T> from), KW_SOFTMAX_LAST,
    Rows(shape, kConfig).all(from, kRead).all(to, kWrite).one_each(sum, kWrite).one_each(most, kWrite))

KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false, bool = false, bool = false, KW_SOFTMAX_CONFIG, class U), SimpleSoftMax,
    (kw_::Local<T> to, kw_::Local<U> sum, kw_::Local<U> most, kw_::Local<T> from), KW_SOFTMAX_LAST,
    Rows(shape, kConfig).all(from, kRead).one_each(sum, kRead).one_each(most, kRead).all(to, kWrite))

// The front part alone gives one sum for each row.
KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false, bool = false), SoftmaxGrad,
    (kw_::Local<T> to, kw_::Local<T> gradient, kw_::Local<T> from),
    (const SoftMaxTiling&, bool is_front = false, const SoftMaxShapeInfo& shape = {}),
    const Rows rows(shape, {});
    rows.all(gradient, kRead).all(from, kRead);
    is_front ? rows.one_each(to, kWrite) : rows.all(to, kWrite))

KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false, bool = false), SoftmaxGradFront,
    (kw_::Local<T> to, kw_::Local<T> gradient, kw_::Local<T> from), KW_SOFTMAX_LAST,
    Rows(shape, {}).all(gradient, kRead).all(from, kRead).one_each(to, kWrite))

// Only an update looks at the earlier sums and maxima, and gives the factor that corrects for them.
KW_WITH_AND_WITHOUT_SCRATCH((class T, bool kUpdates = false, bool = false, bool = false, bool = false, KW_SOFTMAX_CONFIG, class U),
    SoftmaxFlashV2,
    (kw_::Local<T> to, kw_::Local<U> sum, kw_::Local<U> most, kw_::Local<T> from, kw_::Local<T> factor,
     kw_::Local<U> old_sum, kw_::Local<U> old_most), KW_SOFTMAX_LAST,
    const Rows rows(shape, kConfig);
    rows.all(from, kRead);
    if (kUpdates) rows.one_each(old_sum, kRead).one_each(old_most, kRead).one_each(factor, kWrite);
    rows.all(to, kWrite).one_each(sum, kWrite).one_each(most, kWrite))

KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false), RmsNorm,
    (kw_::Local<T> to, kw_::Local<T> from, kw_::Local<T> gamma), (float, const RmsNormTiling& tiling),
    const int64_t count = int64_t{tiling.bLength} * tiling.sLength * tiling.hLength;
    reshape(to, count, from, count);
    each_of(gamma, kRead, tiling.hLength))

KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false), LayerNorm,
    (kw_::Local<T> to, kw_::Local<T> mean, kw_::Local<T> variance, kw_::Local<T> from, kw_::Local<T> gamma,
     kw_::Local<T> beta), (float, const LayerNormTiling& tiling),
    const int64_t rows = int64_t{tiling.bLength} * tiling.sLength;
    reshape(to, rows * tiling.hLength, from, rows * tiling.hLength);
    each_of(gamma, kRead, tiling.hLength), each_of(beta, kRead, tiling.hLength);
    each_of(mean, kWrite, rows), each_of(variance, kWrite, rows))

KW_WITH_AND_WITHOUT_SCRATCH((class T, class = T, auto...), Mean, (kw_::Local<T> to, kw_::Local<T> from), (const MeanParams& p),
    reshape(to, p.outter, from, p.outter * p.inner))

KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false), AscendQuant,
    (kw_::Local<int8_t> to, kw_::Local<T> from), (float scale, float, uint32_t count),
    counted<false>(count, scale, to, from))

KW_WITH_AND_WITHOUT_SCRATCH((class T, bool = false), AscendQuant,
    (kw_::Local<int8_t> to, kw_::Local<T> from), (float scale, float),
    counted<false>(from.GetSize(), scale, to, from))

// Each row of the result is filled up to whole blocks.
KW_WITH_AND_WITHOUT_SCRATCH((class T, class Scale, DeQuantMode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW), AscendDequant,
    (kw_::Local<T> to, kw_::Local<int32_t> from, kw_::Local<Scale> scales), (DequantParams p),
    reshape(to, p.m * rounded(p.n, kBlock / sizeof(T)), from, p.m * p.n);
    each_of(scales, kRead, p.calCount))
// clang-format on

// One of the two sources is a scalar.
template <class T, class U, bool = true, class A, class B>
void SelectWithBytesMask(const LocalTensor<T>& to, const A& a, const B& b, const LocalTensor<U>& mask,
                         kw_::Scratch scratch, const SelectWithBytesMaskShapeInfo& shape) {
  const int64_t count = int64_t{shape.firstAxis} * shape.srcLastAxis;
  if constexpr (std::is_class_v<A>)
    kw_::reshape(to, count, a, count);
  else
    kw_::reshape(to, count, b, count);
  kw_::each_of(mask, kw_::kRead, int64_t{shape.firstAxis} * shape.maskLastAxis);
  kw_::use_scratch(scratch);
}

}  // namespace AscendC
