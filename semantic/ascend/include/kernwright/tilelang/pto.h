// TileLang-Ascend's `pto` library, and the part of PTO that its output names.
#pragma once

#include "kernwright/tilelang/language.h"

#define AICORE
#define PTO_INLINE inline

// clang-format off
namespace kw_ {
template <class T>
struct Tile : Object {
  T GetValue(int64_t) const;
  KW_OF_A_TYPE(SetValue)
  T* data() const;
};
}  // namespace kw_

// The name of a tile's class says which memory it is in. A valid size that is DYNAMIC goes to the constructor.
#define KW_TILE(Name)                                                                               \
  template <class T, int kRows, int kColumns, int kValidRows = kRows, int kValidColumns = kColumns, \
            pto::PadValue = pto::PadValue::Null>                                                    \
  struct Name : kw_::Tile<T> {                                                                      \
    template <class... Sizes> explicit Name(Sizes...);                                              \
  };

namespace pto {

constexpr int DYNAMIC = -1;
enum class PadValue { Null, Zero, Max, Min };
enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class CmpMode { EQ, NE, LT, LE, GT, GE };
enum class MaskPattern { P0101, P1010, P0001, P0010, P0100, P1000, P1111 };

template <auto...> struct Shape : kw_::Object { template <class... Sizes> explicit Shape(Sizes...); };
template <auto...> struct Stride : kw_::Object { template <class... Sizes> explicit Stride(Sizes...); };
KW_TILE(TileAcc)

// TileLang's output does not use these, and they are not modelled.
enum class TileType { Vec, Mat, Left, Right, Acc, Bias, Scaling };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class Layout { ND, DN, NZ };
template <TileType, class, auto...> using Tile = kw_::Unknown;
template <class, class, class, auto...> using GlobalTensor = kw_::Unknown;

KW_OF_A_TYPE(TASSIGN) KW_OF_A_TYPE(TRESHAPE) KW_OF_A_TYPE(TMOV) KW_OF_A_TYPE(TCVT) KW_OF_A_TYPE(TEXPANDS)
KW_OF_A_TYPE(TEXP) KW_OF_A_TYPE(TLOG) KW_OF_A_TYPE(TABS) KW_OF_A_TYPE(TRECIP) KW_OF_A_TYPE(TSQRT) KW_OF_A_TYPE(TRSQRT)
KW_OF_A_TYPE(TRELU) KW_OF_A_TYPE(TADD) KW_OF_A_TYPE(TSUB) KW_OF_A_TYPE(TMUL) KW_OF_A_TYPE(TDIV) KW_OF_A_TYPE(TMAX)
KW_OF_A_TYPE(TMIN) KW_OF_A_TYPE(TADDS) KW_OF_A_TYPE(TSUBS) KW_OF_A_TYPE(TMULS) KW_OF_A_TYPE(TDIVS) KW_OF_A_TYPE(TMAXS)
KW_OF_A_TYPE(TMINS) KW_OF_A_TYPE(TROWMAX) KW_OF_A_TYPE(TROWSUM) KW_OF_A_TYPE(TROWEXPAND) KW_OF_A_TYPE(TCOLEXPAND)

}  // namespace pto

namespace tl::ascend_pto {

using pto::TileAcc;
KW_TILE(TileMatL1) KW_TILE(TileMatL1ZN) KW_TILE(TileMatL0A) KW_TILE(TileMatL0B) KW_TILE(TileUbDataND) KW_TILE(TileUbDataDN)

KW_OF_TWO_TYPES(copy_gm_to_l1) KW_OF_TWO_TYPES(copy_gm_to_l1_dynamic) KW_OF_TWO_TYPES(copy_l0c_to_gm)
KW_OF_TWO_TYPES(copy_l0c_to_gm_dynamic) KW_OF_TWO_TYPES(copy_gm_to_ub) KW_OF_TWO_TYPES(copy_gm_to_ub_dynamic)
KW_OF_TWO_TYPES(copy_ub_to_gm) KW_OF_TWO_TYPES(copy_ub_to_gm_dynamic) KW_OF_TWO_TYPES(copy_ub_to_ub_strided)
KW_OF_A_TYPE(copy_l1_to_l0a) KW_OF_A_TYPE(copy_l1_to_l0b) KW_OF_TWO_TYPES(mma) KW_OF_TWO_TYPES(gemm_v0)
KW_OF_NUMBERS(set_flag_pipeline) KW_OF_NUMBERS(wait_flag_pipeline) KW_OF_NUMBERS(set_cross_flag) KW_OF_NUMBERS(wait_cross_flag)

}  // namespace tl::ascend_pto
// clang-format on
