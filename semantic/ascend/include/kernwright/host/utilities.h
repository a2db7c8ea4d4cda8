// The helpers that CANN's own operators share, in the namespace Ops::Base.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernwright/host/context.h"

namespace Ops::Base {

template <class T>
T CeilDiv(T a, T b) {
  return b == 0 ? a : (a + b - 1) / b;
}
template <class T>
T FloorDiv(T a, T b) {
  return b == 0 ? a : a / b;
}
template <class T>
T CeilAlign(T a, T b) {
  return CeilDiv(a, b) * b;
}
template <class T>
T FloorAlign(T a, T b) {
  return b == 0 ? 0 : a / b * b;
}
template <class Context>
uint32_t GetUbBlockSize(Context*) {
  return 32;
}
template <class Context>
uint32_t GetVRegSize(Context*) {
  return 256;
}
template <class Context>
uint32_t GetCacheLineSize(Context*) {
  return 256;
}
template <class Context>
uint32_t GetAicCoreNum(Context*) {
  return kw_::kw_host()->platform.cube_cores;
}
template <class Context>
uint32_t GetAivCoreNum(Context*) {
  return kw_::kw_host()->platform.GetCoreNum();
}
template <class Context>
uint32_t GetUbSize(Context*) {
  return kw_::kw_host()->platform.memories[int(fe::LocalMemType::UB)];
}
template <class Context>
uint32_t GetWorkspaceSize(Context*) {
  return kw_::kLibraryWorkspaceBytes;
}
template <class T>
bool IsFloatEqual(T a, T b) {
  return a == b || std::abs(a - b) <= std::numeric_limits<T>::epsilon();
}
template <class Rank, class Axis>
bool CheckAxisBounds(Rank rank, Axis axis) {
  return rank == 0 ? axis == 0 : int64_t(axis) >= -int64_t(rank) && int64_t(axis) < int64_t(rank);
}
template <class Context>
bool IsRegbaseSocVersion(const Context*) {
  return kw_::kw_host()->platform.is_950;
}
inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
  static const gert::Shape one{1};
  return shape.IsScalar() ? one : shape;
}
inline bool IsUnknownRank(const gert::Shape&) { return false; }
inline bool IsUnknownShape(const gert::Shape&) { return false; }
inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline void SetUnknownShape(int64_t rank, gert::Shape& shape) {
  for (shape.SetScalar(); rank > 0; --rank) shape.AppendDim(ge::UNKNOWN_DIM);
}

inline bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* both) {
  const bool is_first_longer = a->GetDimNum() >= b->GetDimNum();
  gert::Shape longer = is_first_longer ? *a : *b;
  const gert::Shape& shorter = is_first_longer ? *b : *a;
  for (size_t i = 0; i < shorter.GetDimNum(); ++i) {
    int64_t& size = longer[i + longer.GetDimNum() - shorter.GetDimNum()];
    if (size == 1) size = shorter[i];
    if (size != shorter[i] && shorter[i] != 1) return false;
  }
  return *both = longer, true;
}
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs = 2) {
  gert::Shape all;
  for (size_t i = 0; i < inputs && context->GetInputShape(i) != nullptr; ++i)
    if (!BroadcastShape(&all, context->GetInputShape(i), &all)) return ge::GRAPH_FAILED;
  for (gert::Tensor& output : context->outputs) output.shape = all;
  return ge::GRAPH_SUCCESS;
}
inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
  return InferShape4Broadcast(context, 1);
}

// The contents of an input.
inline bool GetConstIntToShape(const gert::Node* context, size_t input, gert::Shape& numbers) {
  const gert::Tensor* tensor = context->GetInputTensor(input);
  if (tensor == nullptr || tensor->GetAddr() == nullptr) return false;
  numbers.SetScalar();
  for (int64_t i = 0; i < tensor->GetShapeSize(); ++i)
    numbers.AppendDim(ge::bits_of(tensor->type) == 64 ? tensor->GetData<int64_t>()[i]
                                                      : tensor->GetData<int32_t>()[i]);
  return true;
}
template <class Context>
bool GetConstIntToShape(const Context* context, size_t input, gert::Shape& numbers) {
  return GetConstIntToShape(static_cast<const gert::Node*>(context), input, numbers);
}
template <class T>
bool GetConstInt(const gert::Node* context, size_t input, T& number) {
  gert::Shape all;
  return GetConstIntToShape(context, input, all) && (number = all[0], true);
}

// For messages.
inline const char* GetSafeStr(const char* text) { return text != nullptr ? text : "nil"; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }
template <class Subject>
const char* GetOpInfo(const Subject&) {
  return "";
}

inline std::string ToString(int code) { return std::to_string(code); }
inline std::string ToString(const gert::Shape& shape) {
  std::string text;
  for (const int64_t size : shape.GetDims()) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

}  // namespace Ops::Base
