// Reductions, gathers and transposes: the V pipe's routines whose result has another shape than their source.
#pragma once

#include "kernwright/vector.h"

namespace AscendC {

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
KW_RECORD(GatherMaskParams, (4), uint8_t src0BlockStride = 1; uint16_t repeatTimes = 0, src0RepeatStride = 8;
          uint8_t src1RepeatStride = 8);
KW_RECORD(GatherRepeatParams, (2), uint8_t dstBlkStride = 1, dstRepStride = 8);
KW_RECORD(TransDataTo5HDParams, (5), bool dstHighHalf = false, srcHighHalf = false; uint8_t repeatTimes = 1;
          uint16_t dstRepStride = 0, srcRepStride = 0);

}  // namespace AscendC

namespace kw_ {

// Each repeat gives a result for every `group` elements, in a place that has room for `room` of them.
template <class T>
void reduce(bool sets_mask, Local<T> to, Local<T> from, const Mask& given, int64_t count, int64_t to_stride,
            int64_t block_stride, int64_t repeat_stride, int64_t group, int64_t room) {
  if ASCEND_IS_AIV {
    const Repeats repeats(sets_mask, given, count, kPerRepeat<T>);
    repeats.operand(from, kRead, block_stride, repeat_stride);
    const int64_t used = mask_counts || mask.end > kPerRepeat<T> ? kPerRepeat<T> : mask.end;
    const int64_t results = group == kPerRepeat<T> ? room : over(used, group);
    touch(to, kWrite | kAnyElement | (mask_counts && room > 2 ? kSomewhere : 0), bytes_of<T>(results),
          bytes_of<T>(to_stride * room), repeats.count);
  }
}

// The last step of a reduction to one number goes through the scalar unit.
template <class T>
void finish_reduction(Local<T> to, int64_t results, bool through_scalar) {
  touch_elements(to, kWrite | kAnyElement, results);
  if (!through_scalar) return;
  handshake(kV, kS);
  handshake(kS, kV);
  handshake(kS, kMte3);
}

template <class T>
void reduce_counted(Local<T> to, Local<T> from, Local<T> scratch, int64_t count, int64_t results,
                    bool through_scalar) {
  if ASCEND_IS_AIV {
    start_counted();
    touch_elements(from, kAllOfIt, count);
    touch(scratch, kWrite | kScratch | kSomewhere, bytes_of<T>(2 * over(count, kPerRepeat<T>)));
    finish_reduction(to, results, through_scalar);
  }
}

template <class T>
void reduce_masked(Local<T> to, Local<T> from, Local<T> scratch, const Mask& mask, int64_t count,
                   int64_t stride, int64_t results, bool through_scalar) {
  if ASCEND_IS_AIV {
    Repeats(true, mask, count, kPerRepeat<T>).operand(from, kRead, 1, stride);
    touch(scratch, kWrite | kScratch | kSomewhere, bytes_of<T>(2 * count));
    finish_reduction(to, results, through_scalar);
  }
}

}  // namespace kw_

namespace AscendC {

#define KW_BY_GROUPS(Name, group)                                                                       \
  template <class T, bool kSets = true>                                                                 \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, int32_t repeats, kw_::Mask mask,      \
            int32_t to_stride, int32_t block_stride, int32_t repeat_stride) {                           \
    kw_::reduce(kSets, to, from, mask, uint8_t(repeats), to_stride, block_stride, repeat_stride, group, \
                kw_::kPerRepeat<T> / (group));                                                          \
  }

#define KW_EXTREME(Name)                                                                                  \
  template <class T, bool kSets = true>                                                                   \
  void Whole##Name(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Mask mask, int32_t repeats, \
                   int32_t to_stride, int32_t block_stride, int32_t repeat_stride,                        \
                   ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                                  \
    const int room = order == ReduceOrder::ORDER_ONLY_VALUE   ? 1                                         \
                     : order == ReduceOrder::ORDER_ONLY_INDEX ? 4 / sizeof(T)                             \
                                                              : 2;                                        \
    kw_::reduce(kSets, to, from, mask, uint8_t(repeats), to_stride, block_stride, repeat_stride,          \
                kw_::kPerRepeat<T>, room);                                                                \
  }                                                                                                       \
  template <class T>                                                                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<T>& scratch,          \
            int32_t count, bool with_index = false) {                                                     \
    kw_::reduce_counted(to, from, scratch, count, with_index ? 2 : 1, with_index);                        \
  }                                                                                                       \
  template <class T>                                                                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<T>& scratch,          \
            kw_::Mask mask, int32_t repeats, int32_t stride, bool with_index = false) {                   \
    kw_::reduce_masked(to, from, scratch, mask, repeats, stride, with_index ? 2 : 1, with_index);         \
  }

// clang-format off
KW_BY_GROUPS(BlockReduceSum, kw_::kBlock / sizeof(T))  KW_BY_GROUPS(BlockReduceMax, kw_::kBlock / sizeof(T))
KW_BY_GROUPS(BlockReduceMin, kw_::kBlock / sizeof(T))  KW_BY_GROUPS(PairReduceSum, 2)
KW_EXTREME(ReduceMax)  KW_EXTREME(ReduceMin)
    // clang-format on

    template <class T, bool kSets = true>
    void WholeReduceSum(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Mask mask, int32_t repeats,
                        int32_t to_stride, int32_t block_stride, int32_t repeat_stride) {
  kw_::reduce(kSets, to, from, mask, uint8_t(repeats), to_stride, block_stride, repeat_stride,
              kw_::kPerRepeat<T>, 1);
}
template <class T, bool kSets = true>
void RepeatReduceSum(const LocalTensor<T>& to, const LocalTensor<T>& from, int32_t repeats, int32_t mask,
                     int32_t, int32_t block_stride, int32_t to_stride, int32_t repeat_stride) {
  WholeReduceSum<T, kSets>(to, from, mask, repeats, to_stride, block_stride, repeat_stride);
}
template <class T, bool = true>
void ReduceSum(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<T>& scratch,
               int32_t count) {
  kw_::reduce_counted(to, from, scratch, count, 1, true);
}
template <class T>
void ReduceSum(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<T>& scratch,
               kw_::Mask mask, int32_t repeats, int32_t stride) {
  kw_::reduce_masked(to, from, scratch, mask, repeats, stride, 1, false);
}

// The offsets are data, so which part of the source is read is not known.
template <class T>
void Gather(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<uint32_t>& offsets,
            uint32_t, uint32_t count) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    start_counted();
    touch_elements(offsets, kRead, count);
    touch_some(from, kRead);
    touch_elements(to, kWrite, count);
  }
}
template <class T>
void Gather(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<uint32_t>& offsets,
            uint32_t, kw_::Mask mask, uint8_t count, uint16_t stride) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    const Repeats repeats(true, mask, count, kPerRepeat<T>);
    touch_some(offsets, kRead);
    touch_some(from, kRead);
    repeats.operand(to, kWrite, 1, stride);
  }
}

// Each offset names a block, and a repeat takes eight of them.
template <class T>
void Gatherb(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<uint32_t>& offsets,
             uint8_t repeats, const GatherRepeatParams& p) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    kw_issue(kV, 0);
    touch_elements(offsets, kRead, 8 * repeats);
    touch_some(from, kRead);
    for (int i = 0; i < 8; ++i)
      touch(to, kWrite, kBlock, p.dstRepStride * kBlock, repeats, i * p.dstBlkStride * kBlock);
  }
}

// The built-in patterns keep a half, a quarter or all of the elements. What a tensor keeps is data.
template <class T, class Pattern>
void GatherMask(const LocalTensor<T>& to, const LocalTensor<T>& from, const Pattern& pattern, bool counts,
                uint32_t mask, const GatherMaskParams& p, uint64_t& kept) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    start_counted();
    const int64_t each = counts ? mask : kPerRepeat<T>;
    touch(from, p.src0BlockStride == 1 ? kRead : kSomewhere,
          bytes_of<T>(each) * (p.src0BlockStride > 1 ? p.src0BlockStride : 1), p.src0RepeatStride * kBlock,
          p.repeatTimes);
    if constexpr (std::is_class_v<Pattern>) {
      touch(pattern, kRead, over(each, 8), p.src1RepeatStride * kBlock, p.repeatTimes);
      touch(to, kWrite | kSomewhere, bytes_of<T>(each * p.repeatTimes));
      kept = kw_datum(0, each * p.repeatTimes);
    } else {
      kept = each * p.repeatTimes / (pattern <= 2 ? 2 : pattern <= 6 ? 4 : 1);
      touch_elements(to, kWrite, kept);
    }
  }
}
template <class T, class U>
void GatherMask(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<U>& pattern,
                bool counts, uint32_t mask, const GatherMaskParams& p, uint64_t& kept) {
  GatherMask<T, const LocalTensor<U>>(to, from, pattern, counts, mask, p, kept);
}

template <class T>
void Transpose(const LocalTensor<T>& to, const LocalTensor<T>& from) {
  kw_::counted<false>(256, 0, to, from);
}

// Sixteen blocks a repeat, each with an address of its own. With one repeat the strides are offsets.
template <class T>
void TransDataTo5HD(const uint64_t* to, const uint64_t* from, const TransDataTo5HDParams& p) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    kw_issue(kV, 0);
    const int once = p.repeatTimes == 1 ? kBlock : 0;
    for (int i = 0; i < 16; ++i)
      kw_touch((char*)from[i] + once * p.srcRepStride, kSomewhere, kBits<T>, kBlock, p.srcRepStride * kBlock,
               p.repeatTimes);
    for (int i = 0; i < 16; ++i)
      kw_touch((char*)to[i] + once * p.dstRepStride, kWrite, kBits<T>, kBlock, p.dstRepStride * kBlock,
               p.repeatTimes);
  }
}
template <class T>
void TransDataTo5HD(const LocalTensor<T> (&to)[16], const LocalTensor<T> (&from)[16],
                    const TransDataTo5HDParams& p) {
  uint64_t to_list[16], from_list[16];
  for (int i = 0; i < 16; ++i) {
    to_list[i] = to[i].GetPhyAddr();
    from_list[i] = from[i].GetPhyAddr();
  }
  TransDataTo5HD<T>(to_list, from_list, p);
}

}  // namespace AscendC
