// How a kernel gets its tiling record, its tiling key and its cores.
#pragma once

#include "kernwright/language.h"
#include "kernwright/records.h"

// CANN's build makes a plain record of each of these definitions in the host code.
#define BEGIN_TILING_DATA_DEF(Name) struct Name {
#define TILING_DATA_FIELD_DEF(Type, name) Type name;
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name) Type name[count];
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
#define END_TILING_DATA_DEF \
  }                         \
  ;
#define REGISTER_TILING_DATA_CLASS(Operator, Name)

#define REGISTER_TILING_DEFAULT(...) using TheTilingRecord = __VA_ARGS__
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(Type, name, source) \
  Type name;                                            \
  kw_::kw_read_tiling(&name, source, sizeof name);
#define GET_TILING_DATA(name, source) GET_TILING_DATA_WITH_STRUCT(TheTilingRecord, name, source)
#define GET_TILING_DATA_MEMBER(Type, member, name, source) \
  GET_TILING_DATA_WITH_STRUCT(Type, whole_##name, source)  \
  auto& name = whole_##name.member;
#define GET_TILING_DATA_PTR_WITH_STRUCT(Type, name, source) \
  GET_TILING_DATA_WITH_STRUCT(Type, whole_##name, source)   \
  const Type* name = &whole_##name;
#define __tiling_data_ptr__

#define TILING_KEY_IS(key) (kw_::kw_tiling_key_is(key))

enum KernelMetaType {
  KERNEL_TYPE_AIV_ONLY = kw_::kVectorOnly,
  KERNEL_TYPE_MIX_AIV_1_0 = kw_::kVectorOnly,
  // Only the 310P has these kinds of core.
  KERNEL_TYPE_VECTOR_CORE = kw_::kVectorOnly,
  KERNEL_TYPE_MIX_VECTOR_CORE = kw_::kVectorOnly,
  KERNEL_TYPE_AIC_ONLY = kw_::kCubeOnly,
  KERNEL_TYPE_MIX_AIC_1_0 = kw_::kCubeOnly,
  KERNEL_TYPE_MIX_AIC_1_1 = kw_::kOneVector,
  KERNEL_TYPE_MIX_AIC_1_2 = kw_::kTwoVectors,
};
#define KERNEL_TASK_TYPE(key, type) kw_::kw_task_type(key, type);
#define KERNEL_TASK_TYPE_DEFAULT(type) KERNEL_TASK_TYPE(kw_::kEveryKey, type)

// The declarations of a template kernel's arguments tell CANN's build what to instantiate.
#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

// The values of the macros ORIG_DTYPE_X and FORMAT_X, which the preprocessor compares.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_COMPLEX64 16
#define DT_BF16 27
#define DT_INT4 29
#define DT_COMPLEX32 33
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36
#define FORMAT_NCHW 0
#define FORMAT_NHWC 1
#define FORMAT_ND 2
#define FORMAT_NC1HWC0 3
#define FORMAT_FRACTAL_Z 4
#define FORMAT_NDHWC 27
#define FORMAT_FRACTAL_NZ 29
#define FORMAT_NCDHW 30
#define FORMAT_NDC1HWC0 32
