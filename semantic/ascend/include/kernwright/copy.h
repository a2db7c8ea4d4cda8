// DataCopy and DataCopyPad. The pipe follows from the two memories.
#pragma once

#include "kernwright/sync.h"
#include "kernwright/tensors.h"

namespace AscendC {

// A "stride" is the gap between two runs. It counts blocks of 32 bytes, except on the GM side of DataCopyPad.
KW_RECORD(
    DataCopyParams, (4), uint16_t blockCount = 1, blockLen = 0; union { uint16_t srcStride = 0, srcGap; };
    union { uint16_t dstStride = 0, dstGap; });
KW_RECORD(DataCopyExtParams, (5), uint16_t blockCount = 1;
          uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0);
KW_RECORD(DataCopyPadParams, (4), bool isPad = false; uint8_t leftPadding = 0, rightPadding = 0;
          uint64_t paddingValue = 0);
KW_RECORD(Nd2NzParams, (8), uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0,
          dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0);
KW_RECORD(Nz2NdParamsFull, (7), uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1,
          srcNStride = 0, dstDStride = 0, dstNdMatrixStride = 1);

template <class T>
struct DataCopyPadExtParams {
  constexpr DataCopyPadExtParams() {}
  constexpr DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T value)
      : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value) {}
  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue{};
};

enum class BlockMode { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR, BLOCK_MODE_SMALL_CHANNEL };
enum class DeqScale { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };
KW_RECORD(DataCopyEnhancedParams, (7), BlockMode blockMode{}; DeqScale deqScale{}; uint64_t deqValue = 0;
          uint8_t sidStoreMode = 0; bool isRelu = false; pad_t padMode{};
          uint64_t padValue = 0, deqTensorAddr = 0);

}  // namespace AscendC

namespace kw_ {

// What is stored in an operator's workspace is no result yet, and may have padding that is dropped later.
extern "C" bool kw_is_workspace(const void* address);

// False if the copy is the other kind of core's.
inline bool start_copy(int to, int from) {
  const bool is_of_vector = to == kUb || from == kUb;
  if (is_of_vector != (g_coreType == AscendC::AIV) && to != kUnwatched && from != kUnwatched) return false;
  if (from == kGm)
    kw_issue(kMte2, 0);
  else if (from == kL0c)
    kw_issue(kFix, 0);
  else if (to == kGm || (from == kUb && to != kUb))
    kw_issue(kMte3, 0);
  else if (from == kUb)
    kw_issue(kV, 0);
  else
    kw_issue(kMte1, 0);
  return true;
}

struct Runs {
  int64_t length, stride;
};

template <class To, class From>
void copy(const To& to, Runs written, const From& from, Runs read, int64_t runs, int64_t padding = 0) {
  const int destination = to.memory(), source = from.memory();
  if (!start_copy(destination, source)) return;
  using T = typename To::PrimType;
  if constexpr (kType<T> != 0 && std::is_same_v<T, typename From::PrimType>)
    if (source == kUb && destination == kUb) kw_formula(kSame, kType<T>, kType<T>, 0, 0);
  touch(from, destination == kGm && !kw_is_workspace(to.start()) ? kAllOfIt : kRead, read.length, read.stride,
        runs);
  touch(to, kWrite, written.length, written.stride, runs);
  if constexpr (std::is_integral_v<typename From::PrimType>)
    if (source == kGm && destination == kUb)
      kw_copied(to.start() + padding, written.stride, from.start(), read.length, read.stride, runs);
}

template <class To, class From>
void copy(const To& to, const From& from, const AscendC::DataCopyParams& p) {
  const int64_t length = p.blockLen * kBlock;
  copy(to, {length, length + p.dstStride * kBlock}, from, {length, length + p.srcStride * kBlock},
       p.blockCount);
}

template <class To, class From>
void copy(const To& to, const From& from, uint32_t count) {
  using T = typename To::PrimType;
  const int64_t length = bytes_of<T>(count) / kBlock * kBlock;
  if (to.memory() == kUb || from.memory() == kUb)
    if (g_coreType == AscendC::AIC) return;
  kw_whole_blocks(to.start(), kBits<T>, count);
  copy(to, {length, 0}, from, {length, 0}, 1);
}

// In UB each run is filled up to whole blocks.
template <class T, class Params, class Padding>
void load_padded(Local<T> to, Global<T> from, const Params& p, const Padding& padding) {
  const int64_t length = p.blockLen, left = bytes_of<T>(padding.leftPadding);
  const int64_t filled = rounded(left + length + bytes_of<T>(padding.rightPadding), kBlock);
  copy(to, {filled, filled + p.dstStride * kBlock}, from, {length, length + p.srcStride}, p.blockCount, left);
}

template <class T, class Params>
void store_padded(Global<T> to, Local<T> from, const Params& p) {
  const int64_t length = p.blockLen;
  copy(to, {length, length + p.dstStride}, from, {length, rounded(length, kBlock) + p.srcStride * kBlock},
       p.blockCount);
}

// Rows become columns one block wide.
template <class T, class From>
void to_fractals(Local<T> to, const From& from, const AscendC::Nd2NzParams& p) {
  if (!start_copy(to.memory(), from.memory())) return;
  const int64_t column = (int64_t{p.nValue} - 1) * p.dstNzNStride * kBlock + kBlock;
  for (int i = 0; i < p.ndNum && p.nValue > 0; ++i) {
    touch(from, kRead, bytes_of<T>(p.dValue), bytes_of<T>(p.srcDValue), p.nValue,
          bytes_of<T>(i * p.srcNdMatrixStride));
    touch(to, p.dstNzNStride == 1 ? kWrite : kWrite | kSomewhere, column, p.dstNzC0Stride * kBlock,
          over(bytes_of<T>(p.dValue), kBlock), bytes_of<T>(i * p.dstNzMatrixStride));
  }
}

}  // namespace kw_

namespace AscendC {

#define KW_DATA_COPY(To, From)                                                   \
  template <class T>                                                             \
  void DataCopy(const To<T>& to, const From<T>& from, uint32_t count) {          \
    kw_::copy(to, from, count);                                                  \
  }                                                                              \
  template <class T>                                                             \
  void DataCopy(const To<T>& to, const From<T>& from, const DataCopyParams& p) { \
    kw_::copy(to, from, p);                                                      \
  }

KW_DATA_COPY(LocalTensor, GlobalTensor)
KW_DATA_COPY(GlobalTensor, LocalTensor)
KW_DATA_COPY(LocalTensor, LocalTensor)

template <class T, class U, std::enable_if_t<!std::is_same_v<T, U>, int> = 0>
void DataCopy(const LocalTensor<T>& to, const LocalTensor<U>& from, const DataCopyParams& p) {
  kw_::copy(to, from, p);
}
template <class T>
void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, const Nd2NzParams& p) {
  kw_::to_fractals(to, from, p);
}
template <class T>
void DataCopy(const LocalTensor<T>& to, const LocalTensor<T>& from, const Nd2NzParams& p) {
  kw_::to_fractals(to, from, p);
}

template <class T>
void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, const Nz2NdParamsFull& p) {
  using namespace kw_;
  if (!start_copy(kGm, from.memory())) return;
  for (int i = 0; i < p.ndNum; ++i) {
    touch(from, kRead, bytes_of<T>(p.nValue * 16), bytes_of<T>(p.srcNStride * 16), over(p.dValue, 16),
          bytes_of<T>(i * p.srcNdMatrixStride * 256));
    touch(to, kWrite, bytes_of<T>(p.dValue), bytes_of<T>(p.dstDStride), p.nValue,
          bytes_of<T>(i * p.dstNdMatrixStride));
  }
}

template <class T>
void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from, const DataCopyParams& p,
                 const DataCopyPadParams& padding) {
  kw_::load_padded(to, from, p, padding);
}
template <class T, class U = T>
void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from, const DataCopyExtParams& p,
                 const DataCopyPadExtParams<U>& padding) {
  kw_::load_padded(to, from, p, padding);
}
template <class T>
void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& p) {
  kw_::store_padded(to, from, p);
}
template <class T>
void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from, const DataCopyExtParams& p) {
  kw_::store_padded(to, from, p);
}

template <class T>
void SetPadValue(T) {}
template <class T = float>
void SetAtomicAdd() {
  kw_::kw_atomic(true);
}
template <class T = float>
void SetAtomicMax() {
  kw_::kw_atomic(true);
}
template <class T = float>
void SetAtomicMin() {
  kw_::kw_atomic(true);
}
template <class T>
void SetAtomicType() {}
inline void SetAtomicNone() { kw_::kw_atomic(false); }
inline void DisableDmaAtomic() { kw_::kw_atomic(false); }

// These two fill what is left of UB, and copy it out.
template <class T, class Value = T>
void InitOutput(GlobalTensor<T> to, uint32_t count, Value value = {}) {
  if ASCEND_IS_AIV {
    kw_::handshake(kw_::kV, kw_::kMte3);
    kw_::kw_issue(kw_::kMte3, double(value));
    kw_::touch_elements(to, kw_::kWrite, count);
  }
}
template <class T, class Value>
void InitGlobalMemory(GlobalTensor<T>& to, uint64_t count, Value value) {
  InitOutput(to, count, value);
  if ASCEND_IS_AIV
    kw_::handshake(kw_::kMte3, kw_::kS);
}
template <class T, class Value>
void Fill(GlobalTensor<T>& to, uint64_t count, Value value) {
  InitGlobalMemory(to, count, value);
}

}  // namespace AscendC

inline void set_atomic_none() { kw_::kw_atomic(false); }
