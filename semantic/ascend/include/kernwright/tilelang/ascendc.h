// TileLang-Ascend's `ascendc` library, and the part of Ascend C and Catlass that its output names.
#pragma once

#include "kernwright/tilelang/language.h"

#define CATLASS_GLOBAL __global__
#define CATLASS_DEVICE inline

// clang-format off
namespace Catlass::layout {
struct RowMajor; struct ColumnMajor; struct zN; struct nZ; struct zZ;
}
namespace layout = Catlass::layout;

namespace AscendC {

using ::int4b_t;

#define KW_EVENTS_FROM(pipe) pipe##_S, pipe##_V, pipe##_M, pipe##_MTE1, pipe##_MTE2, pipe##_MTE3, pipe##_FIX
enum class HardEvent {
  KW_EVENTS_FROM(S), KW_EVENTS_FROM(V), KW_EVENTS_FROM(M), KW_EVENTS_FROM(MTE1), KW_EVENTS_FROM(MTE2),
  KW_EVENTS_FROM(MTE3), KW_EVENTS_FROM(FIX)
};
enum class TPosition { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC };
using QuePosition = TPosition;
enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD, CAST_HYBRID };
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
namespace Pattern::Reduce { struct AR; struct RA; }

template <class T>
struct LocalTensor : kw_::Object {
  LocalTensor operator[](int64_t) const;
  T GetValue(int64_t) const;
  KW_OF_A_TYPE(SetValue)
  template <class U> LocalTensor<U> ReinterpretCast() const;
  template <class... Offset> kw_::Unknown GetPhyAddr(Offset...) const;
};

template <class T>
struct GlobalTensor : kw_::Object {
  KW_OF_A_TYPE(SetGlobalBuffer)
  GlobalTensor operator[](int64_t) const;
  T GetValue(int64_t) const;
  KW_OF_A_TYPE(SetValue)
  template <class... Offset> kw_::Unknown GetPhyAddr(Offset...) const;
};

template <TPosition>
struct TBuf : kw_::Object {
  template <class T> LocalTensor<T> Get();
  template <class T> LocalTensor<T> Get(int64_t elements);
  template <class T> LocalTensor<T> GetWithOffset(int64_t elements, int64_t offset);
};

struct TPipe : kw_::Object {
  KW_OF_A_TYPE(InitBuffer)
  void Destroy(), Reset();
};

int64_t GetBlockIdx(), GetBlockNum(), GetSubBlockIdx(), GetSubBlockNum(), GetTaskRation();

KW_OF_NUMBERS(SetFlag) KW_OF_NUMBERS(WaitFlag) KW_OF_NUMBERS(PipeBarrier) KW_OF_NUMBERS(CrossCoreSetFlag)
KW_OF_NUMBERS(CrossCoreWaitFlag) KW_OF_NUMBERS(SyncAll) KW_OF_NUMBERS(SetSyncBaseAddr)

KW_OF_A_TYPE(Exp) KW_OF_A_TYPE(Ln) KW_OF_A_TYPE(Abs) KW_OF_A_TYPE(Reciprocal) KW_OF_A_TYPE(Sqrt) KW_OF_A_TYPE(Rsqrt)
KW_OF_A_TYPE(Relu) KW_OF_A_TYPE(Not) KW_OF_A_TYPE(Add) KW_OF_A_TYPE(Sub) KW_OF_A_TYPE(Mul) KW_OF_A_TYPE(Div)
KW_OF_A_TYPE(Max) KW_OF_A_TYPE(Min) KW_OF_A_TYPE(And) KW_OF_A_TYPE(Or) KW_OF_A_TYPE(Adds) KW_OF_A_TYPE(Muls)
KW_OF_A_TYPE(Maxs) KW_OF_A_TYPE(Mins) KW_OF_A_TYPE(Duplicate) KW_OF_A_TYPE(Sigmoid) KW_OF_A_TYPE(DataCopy)
KW_OF_TWO_TYPES(Cast) KW_OF_TWO_TYPES(Axpy) KW_OF_TWO_TYPES(Compare) KW_OF_TWO_TYPES(CompareScalar) KW_OF_TWO_TYPES(Select)

}  // namespace AscendC

// The library opens the namespace, so a position or an event may be written without it.
using enum AscendC::TPosition;
using AscendC::HardEvent;

namespace tl::ascend {

KW_OF_A_TYPE(copy_gm_to_l1) KW_OF_A_TYPE(copy_l1_to_l0a) KW_OF_A_TYPE(copy_l1_to_l0b) KW_OF_A_TYPE(copy_gm_to_ub)
KW_OF_A_TYPE(copy_ub_to_gm) KW_OF_A_TYPE(atomic_add_ub_to_gm) KW_OF_TWO_TYPES(copy_ub_to_ub)
template <class Source, class Destination, class Layout, auto..., class... A> void copy_l0c_to_gm(A...);
template <class Source, class Destination, class Layout, auto..., class... A> void atomic_add_l0c_to_gm(A...);
KW_OF_TWO_TYPES(mma) KW_OF_TWO_TYPES(gemm_v0)
KW_OF_A_TYPE(reduce_sum) KW_OF_A_TYPE(reduce_max) KW_OF_A_TYPE(reduce_min) KW_OF_A_TYPE(Broadcast) KW_OF_A_TYPE(Fill)
template <auto...> uint32_t thread_block_swizzle(int64_t task);

}  // namespace tl::ascend
// clang-format on
