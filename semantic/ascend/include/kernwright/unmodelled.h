// Routines that are declared, so that a kernel compiles, and whose effects are not modelled. A call to one is
// listed as skipped. It may have written any tensor that it is given, and no finding rests on its not having
// done so.
#pragma once

#include "kernwright/records.h"
#include "kernwright/tensors.h"

namespace kw_ {

template <class T>
void may_write(const AscendC::LocalTensor<T>& tensor) {
  kw_may_write(tensor.start());
}
template <class T>
void may_write(T* pointer) {
  kw_may_write((const void*)pointer);
}
template <class Other>
void may_write(const Other&) {}

template <bool kMayBeSync, class... Arguments>
void unmodelled(const Arguments&... arguments) {
  (may_write(arguments), ...);
  kw_unmodelled(kMayBeSync);
}

}  // namespace kw_

#define KW_UNMODELLED_AS(Name, may_be_sync, ...) \
  template <__VA_ARGS__, class... Arguments>     \
  void Name(const Arguments&... arguments) {     \
    kw_::unmodelled<may_be_sync>(arguments...);  \
  }
#define KW_UNMODELLED(Name) KW_UNMODELLED_AS(Name, false, class T = void, auto... kModes)
#define KW_UNMODELLED_SYNC(Name) KW_UNMODELLED_AS(Name, true, bool = true)

namespace AscendC {

// The form for chips before A2, which code for both still names.
template <class T>
struct FixpipeParams {
  struct Part {
    template <class... Values>
    Part(Values...) {}
  };
  template <class... Values>
  FixpipeParams(Values...) {}
  Part nz2ndParams, quantParams;
};
template <class To, class From, class T>
void Fixpipe(const To& to, const From&, const FixpipeParams<T>&) {
  kw_::unmodelled<false>(to);
}

KW_RECORD(PadParams, (3), uint16_t leftPad = 0, rightPad = 0; int32_t padValue = 0);
KW_RECORD(UnPadParams, (2), uint16_t leftPad = 0, rightPad = 0);
KW_RECORD(DropOutShapeInfo, (3), uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0);
KW_RECORD(AntiQuantShapeInfo, (4), uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0,
          scaleWidth = 0);

// clang-format off
KW_UNMODELLED(AddDeqRelu) KW_UNMODELLED(AdjustSoftMaxRes) KW_UNMODELLED(AscendAntiQuant) KW_UNMODELLED(BatchNorm)
KW_UNMODELLED(BilinearInterpolation) KW_UNMODELLED(CastDeq) KW_UNMODELLED(ConfusionTranspose) KW_UNMODELLED(DeepNorm)
KW_UNMODELLED(DropOut) KW_UNMODELLED(GroupNorm) KW_UNMODELLED(LayerNormGrad) KW_UNMODELLED(LayerNormGradBeta)
KW_UNMODELLED(LoadDataWithSparse) KW_UNMODELLED(LogSoftMax) KW_UNMODELLED(MmadWithSparse) KW_UNMODELLED(MrgSort4)
KW_UNMODELLED(Pad) KW_UNMODELLED(ProposalConcat) KW_UNMODELLED(ProposalExtract) KW_UNMODELLED(ReduceXorSum)
KW_UNMODELLED(RpSort16) KW_UNMODELLED(Scatter) KW_UNMODELLED(SoftmaxFlash)
KW_UNMODELLED(UnPad) KW_UNMODELLED(VectorPadding)
KW_UNMODELLED_SYNC(IBSet) KW_UNMODELLED_SYNC(IBWait) KW_UNMODELLED_SYNC(InitDetermineComputeWorkspace)
KW_UNMODELLED_SYNC(NotifyNextBlock) KW_UNMODELLED_SYNC(WaitPreBlock)
// clang-format on

}  // namespace AscendC
