// A list of tensors is a table of words: where its addresses start, each tensor's rank and shape, and then
// the addresses. An operator's lists have one tensor each. Without the host code, the table is data.
#pragma once

#include "kernwright/tensors.h"

namespace AscendC {

template <class T>
struct TensorDesc {
  void SetShapeAddr(uint64_t*) {}
  uint64_t GetDim() const { return table != nullptr ? uint32_t(table[1]) : kw_::kw_datum(0, 8); }
  uint64_t GetIndex() const { return 0; }
  uint64_t GetShape(uint32_t axis) const {
    return table != nullptr ? table[2 + axis] : kw_::kw_datum(0, INT32_MAX);
  }
  T* GetDataPtr() const {
    return table != nullptr ? (T*)table[table[0] / 8] : (kw_::kw_unmodelled(false), nullptr);
  }
  GlobalTensor<T> GetDataObj() const { return {GetDataPtr()}; }

  const uint64_t* table = nullptr;
};

class ListTensorDesc {
 public:
  ListTensorDesc(const void* table = nullptr, uint32_t = 0, uint32_t = 0) { Init(table); }
  void Init(const void* table, uint32_t = 0, uint32_t = 0) {
    table_ = kw_::kw_is_private(table) ? (const uint64_t*)table : nullptr;
  }
  uint32_t GetSize() const { return table_ != nullptr ? 1 : kw_::kw_datum(0, INT32_MAX); }
  template <class T>
  void GetDesc(TensorDesc<T>& tensor, uint32_t index) const {
    tensor.table = index == 0 ? table_ : nullptr;
  }
  template <class T>
  T* GetDataPtr(uint32_t index) const {
    return TensorDesc<T>{index == 0 ? table_ : nullptr}.GetDataPtr();
  }

 private:
  const uint64_t* table_;
};

}  // namespace AscendC
