// Sorting works on pairs of a score and an index, of 8 bytes each, and on 32 of them a repeat.
#pragma once

#include "kernwright/math.h"
#include "kernwright/records.h"

namespace kw_ {

constexpr int64_t kPair = 8;
constexpr int64_t kSorted = 32;
inline uint16_t merged[4];  // how many pairs the last merge took from each list

}  // namespace kw_

namespace AscendC {

struct MrgSort4Info {
  MrgSort4Info() = default;
  MrgSort4Info(const uint16_t lengths[4], bool stops, uint16_t valid, uint16_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(stops),
        validBit(valid),
        repeatTimes(repeats) {}
  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;
  uint8_t repeatTimes = 1;
};

template <class T>
struct MrgSortSrcList {
  MrgSortSrcList() = default;
  MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c,
                 const LocalTensor<T>& d)
      : src1(a), src2(b), src3(c), src4(d) {}
  LocalTensor<T> src1, src2, src3, src4;
};

template <class T>
uint32_t GetSortLen(uint32_t count) {
  return count * kw_::kPair / sizeof(T);
}
template <class T>
uint32_t GetSortOffset(uint32_t count) {
  return GetSortLen<T>(count);
}

template <class T>
void Sort32(const LocalTensor<T>& to, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
            int32_t repeats) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    kw_issue(kV, 0);
    touch_elements(scores, kRead, repeats * kSorted);
    touch_elements(indices, kRead, repeats * kSorted);
    touch(to, kWrite, repeats * kSorted * kPair);
  }
}

template <class T, bool kAll>
void Sort(const LocalTensor<T>& to, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
          const LocalTensor<T>& scratch, int32_t repeats) {
  Sort32(to, scores, indices, repeats);
  if constexpr (kAll && g_coreType == AIV)
    kw_::touch(scratch, kw_::kWrite | kw_::kSomewhere, repeats * kw_::kSorted * kw_::kPair);
}

template <class T>
void Concat(LocalTensor<T>& joined, const LocalTensor<T>& scores, const LocalTensor<T>&, int32_t) {
  joined = scores;
}

template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& pairs,
             int32_t repeats) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    start_counted();
    touch(pairs, kRead, repeats * kSorted * kPair);
    touch_elements(scores, kWrite, repeats * kSorted);
    touch_elements(indices, kWrite, repeats * kSorted);
  }
}

// A merge that stops when one list runs out takes a number of pairs that depends on data.
template <class T>
void MrgSort(const LocalTensor<T>& to, const MrgSortSrcList<T>& lists, const MrgSort4Info& p) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    const LocalTensor<T> each[] = {lists.src1, lists.src2, lists.src3, lists.src4};
    const int unsure = p.ifExhaustedSuspension ? kSomewhere : 0;
    int64_t all = 0;
    for (int i = 0; i < 4; ++i) {
      const int64_t length = p.validBit >> i & 1 ? p.elementLengths[i] : 0;
      merged[i] = unsure ? kw_datum(0, length) : length;
      all += length * kPair;
    }
    kw_issue(kV, 0);
    for (int i = 0; i < 4; ++i)
      if (p.validBit >> i & 1)
        touch(each[i], kAnyElement | unsure, p.elementLengths[i] * kPair, all, p.repeatTimes);
    touch(to, kWrite | unsure, all * p.repeatTimes);
  }
}

template <class T, bool kStops = false>
void MrgSort(const LocalTensor<T>& to, const MrgSortSrcList<T>& lists, const uint16_t lengths[4],
             uint32_t taken[4], uint16_t valid, int32_t repeats) {
  MrgSort(to, lists, {lengths, kStops, valid, uint16_t(repeats)});
  for (int i = 0; kStops && i < 4; ++i) taken[i] = kw_::merged[i];
}

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
KW_RECORD(TopKInfo, (3), int32_t outter = 1, inner = 0, n = 0);

// Each row of the results is filled up to whole blocks, unless the rows are short.
template <class T, bool kHasIndices = false, bool kHasFinished = false, bool = false,
          TopKMode kMode = TopKMode::TOPK_NORMAL>
void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& from,
          const LocalTensor<int32_t>& from_indices, const LocalTensor<bool>& finished, int32_t k,
          const TopkTiling&, const TopKInfo& p, bool = true) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    const int64_t unit = kMode == TopKMode::TOPK_NORMAL ? kBlock : 1;
    start_counted();
    touch_elements(from, kRead, p.outter * p.inner);
    if (kHasIndices) touch_elements(from_indices, kRead, p.inner);
    if (kHasFinished) touch_elements(finished, kRead, p.outter);
    touch(values, kWrite, p.outter * rounded(bytes_of<T>(k), unit));
    touch(indices, kWrite, p.outter * rounded(bytes_of<int32_t>(k), unit));
  }
}
template <class T, bool kHasIndices = false, bool kHasFinished = false, bool = false,
          TopKMode kMode = TopKMode::TOPK_NORMAL>
void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& from,
          const LocalTensor<int32_t>& from_indices, const LocalTensor<bool>& finished, kw_::Scratch scratch,
          int32_t k, const TopkTiling& tiling, const TopKInfo& p, bool = true) {
  TopK<T, kHasIndices, kHasFinished, false, kMode>(values, indices, from, from_indices, finished, k, tiling,
                                                   p);
  kw_::use_scratch(scratch);
}

inline void GetMrgSortResult(uint16_t& a, uint16_t& b, uint16_t& c, uint16_t& d) {
  a = kw_::merged[0], b = kw_::merged[1], c = kw_::merged[2], d = kw_::merged[3];
}

}  // namespace AscendC
