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

template <class T>
struct FixpipeParams {
  template <class... Values>
  FixpipeParams(Values...) {}
};

// clang-format off
KW_UNMODELLED(AscendAntiQuant) KW_UNMODELLED(BatchNorm) KW_UNMODELLED(BilinearInterpolation) KW_UNMODELLED(CastDeq)
KW_UNMODELLED(ConfusionTranspose) KW_UNMODELLED(CumSum) KW_UNMODELLED(DeepNorm) KW_UNMODELLED(DropOut)
KW_UNMODELLED(Gatherb) KW_UNMODELLED(GroupNorm) KW_UNMODELLED(LogSoftMax) KW_UNMODELLED(Pad) KW_UNMODELLED(Scatter)
KW_UNMODELLED(SoftmaxFlash) KW_UNMODELLED(SoftmaxGrad) KW_UNMODELLED(TopK) KW_UNMODELLED(UnPad)
KW_UNMODELLED(GetCmpMask) KW_UNMODELLED(SetCmpMask)
KW_UNMODELLED_SYNC(IBSet) KW_UNMODELLED_SYNC(IBWait) KW_UNMODELLED_SYNC(InitDetermineComputeWorkspace)
KW_UNMODELLED_SYNC(NotifyNextBlock) KW_UNMODELLED_SYNC(WaitPreBlock)
// clang-format on

}  // namespace AscendC

// bisheng's instructions on bare addresses.
// clang-format off
KW_UNMODELLED(copy_gm_to_ubuf) KW_UNMODELLED(copy_ubuf_to_gm) KW_UNMODELLED(copy_ubuf_to_ubuf) KW_UNMODELLED(copy_gm_to_cbuf)
KW_UNMODELLED(copy_ubuf_to_gm_align_b8) KW_UNMODELLED(copy_ubuf_to_gm_align_b16) KW_UNMODELLED(copy_ubuf_to_gm_align_b32)
KW_UNMODELLED(copy_gm_to_cbuf_multi_nd2nz_b16) KW_UNMODELLED(copy_gm_to_cbuf_multi_nd2nz_b32s) KW_UNMODELLED(copy_matrix_cc_to_gm)
KW_UNMODELLED(load_cbuf_to_ca) KW_UNMODELLED(load_cbuf_to_cb) KW_UNMODELLED(load_cbuf_to_cb_transpose) KW_UNMODELLED(mad)
KW_UNMODELLED(vadd) KW_UNMODELLED(vadds) KW_UNMODELLED(vbrcb) KW_UNMODELLED(vcadd) KW_UNMODELLED(vcgadd) KW_UNMODELLED(vcgmax)
KW_UNMODELLED(vcmax) KW_UNMODELLED(vconv_f162f32) KW_UNMODELLED(vconv_f322f16) KW_UNMODELLED(vdiv) KW_UNMODELLED(vector_dup)
KW_UNMODELLED(vexp) KW_UNMODELLED(vconv_f322bf16r) KW_UNMODELLED(vln) KW_UNMODELLED(vcpadd) KW_UNMODELLED(vmax) KW_UNMODELLED(vmul) KW_UNMODELLED(vmuls) KW_UNMODELLED(vsub)
    // clang-format on
