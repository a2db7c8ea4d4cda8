// Elementwise work on the V pipe.
//
// A routine takes either a count of elements, or a mask, a number of repeats and strides. One repeat covers
// eight blocks of the widest operand. A block stride leads from block to block, and a repeat stride from
// repeat to repeat.
#pragma once

#include "kernwright/sync.h"
#include "kernwright/tensors.h"

namespace AscendC {

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD
};
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class MaskMode : uint8_t { NORMAL, COUNTER };

KW_RECORD(UnaryRepeatParams, (4, 5), uint16_t dstBlkStride = 1, srcBlkStride = 1;
          uint8_t dstRepStride = 8, srcRepStride = 8;
          bool halfBlock = false, repeatStrideMode = false, strideSizeMode = false; uint32_t blockNumber = 8);
KW_RECORD(BinaryRepeatParams, (6), uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1,
          dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
          bool repeatStrideMode = false, strideSizeMode = false; uint32_t blockNumber = 8);
KW_RECORD(CopyRepeatParams, (4), uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8);
KW_RECORD(BrcbRepeatParams, (2), uint16_t dstBlkStride = 1, dstRepStride = 8);

}  // namespace AscendC

namespace kw_ {

// The elements [first, end) of each repeat. In counter mode, `end` counts those of all the repeats.
struct Mask {
  constexpr Mask() = default;
  template <class Count, std::enable_if_t<!std::is_pointer_v<Count>, int> = 0>
  Mask(Count count) : end(count) {}
  Mask(const uint64_t* bits) : Mask(bits[1], bits[0]) {}
  Mask(uint64_t high, uint64_t low);

  int64_t first = 0, end = 128;
  bool has_holes = false;
};

inline Mask mask;
inline bool mask_counts;

inline Mask::Mask(uint64_t high, uint64_t low) {
  if (mask_counts || (high | low) == 0) {
    end = low;
    return;
  }
  first = low != 0 ? __builtin_ctzll(low) : 64 + __builtin_ctzll(high);
  end = high != 0 ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll(low);
  has_holes = __builtin_popcountll(high) + __builtin_popcountll(low) != end - first;
}

template <class... T>
constexpr int64_t kPerRepeat = [] {
  int widest = 16;
  ((widest = kBits<T> > widest ? kBits<T> : widest), ...);
  return kRepeat * 8 / widest;
}();

// One instruction in the form with a mask.
struct Repeats {
  Repeats(bool sets_mask, const Mask& given, int64_t count, int64_t per_repeat, double scalar = 0)
      : per_repeat(per_repeat), count(count) {
    if (sets_mask) mask = given;
    if (mask_counts) this->count = over(mask.end, per_repeat);
    kw_issue(kV, scalar);
  }

  template <class T>
  void operand(Local<T> tensor, int use, int64_t block_stride, int64_t repeat_stride) const {
    const int64_t step = repeat_stride * kBlock;
    if (mask_counts) {
      const int64_t whole = mask.end / per_repeat;
      blocks(tensor, use, 0, bytes_of<T>(per_repeat), block_stride, step, whole, 0);
      return blocks(tensor, use, 0, bytes_of<T>(mask.end % per_repeat), block_stride, step, 1, whole * step);
    }
    blocks(tensor, mask.has_holes ? use | kSomewhere : use, bytes_of<T>(mask.first),
           bytes_of<T>(mask.end < per_repeat ? mask.end : per_repeat), block_stride, step, count, 0);
  }

  int64_t per_repeat, count;

 private:
  template <class T>
  static void blocks(Local<T> tensor, int use, int64_t first, int64_t end, int64_t block_stride, int64_t step,
                     int64_t repeats, int64_t offset) {
    if (first != 0) use |= kAnyElement;
    if (block_stride == 1) return touch(tensor, use, end - first, step, repeats, offset + first);
    for (int64_t at = first / kBlock * kBlock; at < end; at += kBlock)
      touch(tensor, use, end - at < kBlock ? end - at : kBlock, step, repeats, offset + at * block_stride);
  }
};

// The form with a count leaves the mask full.
inline void start_counted(double scalar = 0) {
  mask = {};
  mask_counts = false;
  kw_issue(kV, scalar);
}

template <bool kUpdates, Rule kRule = kNoRule, class T, class... U>
void counted(int64_t count, double scalar, Local<T> to, Local<U>... from) {
  if ASCEND_IS_AIV {
    start_counted(scalar);
    if constexpr (kRule != kNoRule && kType<T> != 0 && ((kType<U> != 0) && ...))
      kw_formula(kRule, kType<T>, (kType<T>, ..., kType<U>), scalar, 0);
    (touch_elements(from, kRead, count), ...);
    if constexpr (kUpdates) touch_elements(to, kRead, count);
    touch_elements(to, kWrite | kElementwise, count);
  }
}

template <bool kUpdates, class T, class U>
void unary(bool sets_mask, double scalar, Local<T> to, Local<U> from, const Mask& mask, int64_t count,
           const AscendC::UnaryRepeatParams& p) {
  if ASCEND_IS_AIV {
    const Repeats repeats(sets_mask, mask, count, kPerRepeat<T, U>, scalar);
    repeats.operand(from, kRead, p.srcBlkStride, p.srcRepStride);
    if constexpr (kUpdates) repeats.operand(to, kRead, p.dstBlkStride, p.dstRepStride);
    repeats.operand(to, kWrite, p.dstBlkStride, p.dstRepStride);
  }
}

template <bool kUpdates, class T, class U>
void binary(bool sets_mask, Local<T> to, Local<U> a, Local<U> b, const Mask& mask, int64_t count,
            const AscendC::BinaryRepeatParams& p) {
  if ASCEND_IS_AIV {
    const Repeats repeats(sets_mask, mask, count, kPerRepeat<T, U>);
    repeats.operand(a, kRead, p.src0BlkStride, p.src0RepStride);
    repeats.operand(b, kRead, p.src1BlkStride, p.src1RepStride);
    if constexpr (kUpdates) repeats.operand(to, kRead, p.dstBlkStride, p.dstRepStride);
    repeats.operand(to, kWrite, p.dstBlkStride, p.dstRepStride);
  }
}

// A comparison's result has a bit for each element.
template <class T>
void touch_bits(Local<T> bits, int use, int64_t count) {
  touch(bits, use, over(count, 8));
}

}  // namespace kw_

namespace AscendC {

inline void SetMaskCount() { kw_::mask_counts = true; }
inline void SetMaskNorm() { kw_::mask_counts = false; }
inline void ResetMask() { kw_::mask = {}; }
template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  kw_::mask = {high, low};
}
template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(int32_t count) {
  kw_::mask = count;
}
template <class... Values>
void SetDeqScale(Values...) {}

struct AscendCUtils {
  template <class T, bool kSets = true>
  static void SetMask(uint64_t high, uint64_t low) {
    if (kSets) kw_::mask = {high, low};
  }
  template <class T, bool kSets = true>
  static void SetMask(int32_t count) {
    if (kSets) kw_::mask = count;
  }
  static void ResetMask() { kw_::mask = {}; }
  static void SetOverflow(uint64_t) {}
  static constexpr int32_t GetC0Size() { return kw_::kBlock; }
  static constexpr int32_t GetC0Count(int32_t bytes) { return kw_::kBlock / bytes; }
};

// Kernels pass these routines as template arguments, so the parameters have the types of the reference.
// TYPES names the template's first parameters. The destination holds T, and the sources U.
#define KW_ONE_TYPE class T
#define KW_TWO_TYPES class T, class U

#define KW_UNARY(Name, rule)                                                                  \
  template <class T, bool kSets = true>                                                       \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, const int32_t& count) {     \
    kw_::counted<false, kw_::rule>(count, 0, to, from);                                       \
  }                                                                                           \
  template <class T, bool kSets = true, class Mask = kw_::Mask>                               \
  void Name(const LocalTensor<T>& to, const LocalTensor<T>& from, Mask mask, uint8_t repeats, \
            const UnaryRepeatParams& p) {                                                     \
    kw_::unary<false>(kSets, 0, to, from, mask, repeats, p);                                  \
  }

#define KW_WITH_SCALAR(Name, TYPES, U, updates, rule)                                              \
  template <TYPES, bool kSets = true, class Scalar>                                                \
  void Name(const LocalTensor<T>& to, const LocalTensor<U>& from, const Scalar& scalar,            \
            const int32_t& count) {                                                                \
    kw_::counted<updates, kw_::rule>(count, double(scalar), to, from);                             \
  }                                                                                                \
  template <TYPES, bool kSets = true, class Scalar, class Mask = kw_::Mask>                        \
  void Name(const LocalTensor<T>& to, const LocalTensor<U>& from, const Scalar& scalar, Mask mask, \
            uint8_t repeats, const UnaryRepeatParams& p, bool = false) {                           \
    kw_::unary<updates>(kSets, double(scalar), to, from, mask, repeats, p);                        \
  }

#define KW_BINARY(Name, TYPES, U, updates, rule)                                                   \
  template <TYPES, bool kSets = true>                                                              \
  void Name(const LocalTensor<T>& to, const LocalTensor<U>& a, const LocalTensor<U>& b,            \
            const int32_t& count) {                                                                \
    kw_::counted<updates, kw_::rule>(count, 0, to, a, b);                                          \
  }                                                                                                \
  template <TYPES, bool kSets = true, class Mask = kw_::Mask>                                      \
  void Name(const LocalTensor<T>& to, const LocalTensor<U>& a, const LocalTensor<U>& b, Mask mask, \
            uint8_t repeats, const BinaryRepeatParams& p) {                                        \
    kw_::binary<updates>(kSets, to, a, b, mask, repeats, p);                                       \
  }

// clang-format off
KW_UNARY(Abs, kMagnitude)   KW_UNARY(Exp, kNoRule)      KW_UNARY(Ln, kNoRule)       KW_UNARY(Not, kNoRule)
KW_UNARY(Reciprocal, kNoRule)KW_UNARY(Relu, kNoRule)     KW_UNARY(Rsqrt, kNoRule)    KW_UNARY(Sqrt, kNoRule)
KW_WITH_SCALAR(Adds, KW_ONE_TYPE, T, false, kSum)           KW_WITH_SCALAR(Muls, KW_ONE_TYPE, T, false, kProduct)
KW_WITH_SCALAR(Maxs, KW_ONE_TYPE, T, false, kGreater)       KW_WITH_SCALAR(Mins, KW_ONE_TYPE, T, false, kLesser)
KW_WITH_SCALAR(ShiftLeft, KW_ONE_TYPE, T, false, kNoRule)   KW_WITH_SCALAR(ShiftRight, KW_ONE_TYPE, T, false, kNoRule)
KW_WITH_SCALAR(LeakyRelu, KW_ONE_TYPE, T, false, kNoRule)   KW_WITH_SCALAR(Axpy, KW_TWO_TYPES, U, true, kNoRule)
KW_WITH_SCALAR(Cast, KW_TWO_TYPES, U, false, kConversion)   KW_BINARY(Add, KW_ONE_TYPE, T, false, kSum)
KW_BINARY(Sub, KW_ONE_TYPE, T, false, kDifference)          KW_BINARY(Mul, KW_ONE_TYPE, T, false, kProduct)
KW_BINARY(Div, KW_ONE_TYPE, T, false, kQuotient)            KW_BINARY(Max, KW_ONE_TYPE, T, false, kGreater)
KW_BINARY(Min, KW_ONE_TYPE, T, false, kLesser)              KW_BINARY(And, KW_ONE_TYPE, T, false, kNoRule)
KW_BINARY(Or, KW_ONE_TYPE, T, false, kNoRule)               KW_BINARY(AddRelu, KW_ONE_TYPE, T, false, kNoRule)
KW_BINARY(SubRelu, KW_ONE_TYPE, T, false, kNoRule)          KW_BINARY(FusedMulAdd, KW_ONE_TYPE, T, true, kNoRule)
KW_BINARY(FusedMulAddRelu, KW_ONE_TYPE, T, true, kNoRule)   KW_BINARY(MulAddDst, KW_TWO_TYPES, U, true, kNoRule)
KW_BINARY(MulCast, KW_TWO_TYPES, U, false, kNoRule)         KW_BINARY(AddReluCast, KW_TWO_TYPES, U, false, kNoRule)
KW_BINARY(SubReluCast, KW_TWO_TYPES, U, false, kNoRule)
    // clang-format on

    template <class T, bool kSets = true, class Scalar>
    void Duplicate(const LocalTensor<T>& to, Scalar value, int32_t count) {
  if constexpr (std::is_class_v<Scalar>) {
    kw_::counted<false>(count, 0, to);
    if ASCEND_IS_AIV
      kw_::touch_elements(value, kw_::kAnyElement, 1);
  } else {
    kw_::counted<false, kw_::kSame>(count, double(value), to);
  }
}
template <class T, bool kSets = true, class Scalar>
void Duplicate(const LocalTensor<T>& to, Scalar value, kw_::Mask mask, uint8_t repeats, uint16_t block_stride,
               uint8_t repeat_stride) {
  if ASCEND_IS_AIV
    kw_::Repeats(kSets, mask, repeats, kw_::kPerRepeat<T>, double(value))
        .operand(to, kw_::kWrite, block_stride, repeat_stride);
}

template <class T, bool kSets = true>
void Copy(const LocalTensor<T>& to, const LocalTensor<T>& from, kw_::Mask mask, uint8_t count,
          const CopyRepeatParams& p) {
  if ASCEND_IS_AIV {
    const kw_::Repeats repeats(kSets, mask, count, kw_::kPerRepeat<T>);
    // For this routine alone, the counter is the length of each repeat.
    if (kw_::mask_counts) {
      const auto rows = [&](const LocalTensor<T>& tensor, int use, int64_t block_stride,
                            int64_t repeat_stride) {
        const int64_t bytes = kw_::bytes_of<T>(kw_::mask.end);
        const int64_t reach = (kw_::over(bytes, kw_::kBlock) - 1) * block_stride * kw_::kBlock + kw_::kBlock;
        kw_::touch(tensor, block_stride > 1 ? use | kw_::kSomewhere : use, block_stride == 1 ? bytes : reach,
                   repeat_stride * kw_::kBlock, count);
      };
      rows(from, kw_::kRead, p.srcStride, p.srcRepeatSize);
      return rows(to, kw_::kWrite, p.dstStride, p.dstRepeatSize);
    }
    repeats.operand(from, kw_::kRead, p.srcStride, p.srcRepeatSize);
    repeats.operand(to, kw_::kWrite, p.dstStride, p.dstRepeatSize);
  }
}

// Each of eight elements fills a block.
template <class T>
void Brcb(const LocalTensor<T>& to, const LocalTensor<T>& from, uint8_t repeats, const BrcbRepeatParams& p) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    kw_issue(kV, 0);
    touch_elements(from, kRead, repeats * 8);
    if (p.dstBlkStride == 1) return touch(to, kWrite, kRepeat, p.dstRepStride * kBlock, repeats);
    for (int i = 0; i < 8; ++i)
      touch(to, kWrite, kBlock, p.dstRepStride * kBlock, repeats, i * p.dstBlkStride * kBlock);
  }
}

template <class T, class U>
void Compare(const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             uint32_t count) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    start_counted(double(mode));
    touch_elements(a, kRead, count);
    touch_elements(b, kRead, count);
    touch_bits(bits, kWrite, count);
  }
}
template <class T, class U, bool kSets = true>
void Compare(const LocalTensor<U>& bits, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             kw_::Mask mask, uint8_t count, const BinaryRepeatParams& p) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    const Repeats repeats(kSets, mask, count, kPerRepeat<T>, double(mode));
    repeats.operand(a, kRead, p.src0BlkStride, p.src0RepStride);
    repeats.operand(b, kRead, p.src1BlkStride, p.src1RepStride);
    touch_bits(bits, kWrite, repeats.count * kPerRepeat<T>);
  }
}
template <class T, class U, class Scalar>
void CompareScalar(const LocalTensor<U>& bits, const LocalTensor<T>& a, Scalar, CMPMODE mode,
                   uint32_t count) {
  Compare(bits, a, a, mode, count);
}
template <class T, class U, bool kSets = true, class Scalar>
void CompareScalar(const LocalTensor<U>& bits, const LocalTensor<T>& a, Scalar, CMPMODE mode, kw_::Mask mask,
                   uint8_t count, const UnaryRepeatParams& p) {
  Compare<T, U, kSets>(bits, a, a, mode, mask, count,
                       {1, p.srcBlkStride, p.srcBlkStride, 8, p.srcRepStride, p.srcRepStride});
}
#define Compares CompareScalar

// This form leaves its bits in a register, which the two routines after it read and write.
template <class T, bool kSets = true>
void Compare(const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode, kw_::Mask mask,
             const BinaryRepeatParams& p) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    const Repeats repeats(kSets, mask, 1, kPerRepeat<T>, double(mode));
    repeats.operand(a, kRead, p.src0BlkStride, p.src0RepStride);
    repeats.operand(b, kRead, p.src1BlkStride, p.src1RepStride);
  }
}
template <class T>
void GetCmpMask(const LocalTensor<T>& to) {
  if ASCEND_IS_AIV
    kw_::kw_issue(kw_::kV, 0), kw_::touch(to, kw_::kWrite, 16);
}
template <class T>
void SetCmpMask(const LocalTensor<T>& from) {
  if ASCEND_IS_AIV
    kw_::kw_issue(kw_::kV, 0), kw_::touch(from, kw_::kSomewhere, 16);
}

// In the first mode every repeat uses the same bits.
template <class T, class U, class Other>
void Select(const LocalTensor<T>& to, const LocalTensor<U>& bits, const LocalTensor<T>& a, const Other& b,
            SELMODE mode, uint32_t count) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    start_counted();
    touch_bits(bits, kRead,
               mode == SELMODE::VSEL_CMPMASK_SPR && count > kPerRepeat<T> ? kPerRepeat<T> : count);
    touch_elements(a, kRead, count);
    if constexpr (std::is_class_v<Other>) touch_elements(b, kRead, count);
    touch_elements(to, kWrite, count);
  }
}
template <class T, class U, bool kSets = true, class Other>
void Select(const LocalTensor<T>& to, const LocalTensor<U>& bits, const LocalTensor<T>& a, const Other& b,
            SELMODE mode, kw_::Mask mask, uint8_t count, const BinaryRepeatParams& p) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    const Repeats repeats(kSets, mask, count, kPerRepeat<T>);
    touch(bits, kSomewhere, (mode == SELMODE::VSEL_CMPMASK_SPR ? 1 : repeats.count) * kPerRepeat<T> / 8);
    repeats.operand(a, kRead, p.src0BlkStride, p.src0RepStride);
    if constexpr (std::is_class_v<Other>) repeats.operand(b, kRead, p.src1BlkStride, p.src1RepStride);
    repeats.operand(to, kWrite, p.dstBlkStride, p.dstRepStride);
  }
}

// The scalar unit writes the first block, and V the rest.
template <class T, class First, class Step>
void ArithProgression(const LocalTensor<T>& to, First first, Step step, int32_t count) {
  using namespace kw_;
  if ASCEND_IS_AIV {
    handshake(kS, kV);
    start_counted(double(first));
    if constexpr (kType<T> != 0) kw_formula(kProgression, kType<T>, kType<T>, double(first), double(step));
    touch_elements(to, kWrite, count);
  }
}
template <class T, class First, class Step>
void Arange(const LocalTensor<T>& to, First first, Step step, int32_t count) {
  ArithProgression(to, first, step, count);
}
template <class T, class Scalar>
void CreateVecIndex(const LocalTensor<T>& to, Scalar first, uint32_t count) {
  ArithProgression(to, first, 1, count);
}
template <class T, class Scalar>
void CreateVecIndex(const LocalTensor<T>& to, Scalar first, kw_::Mask mask, uint8_t repeats,
                    uint16_t block_stride, uint8_t repeat_stride) {
  if ASCEND_IS_AIV
    kw_::handshake(kw_::kS, kw_::kV);
  Duplicate(to, first, mask, repeats, block_stride, repeat_stride);
}

}  // namespace AscendC

inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_vector_mask(uint64_t high, uint64_t low) { kw_::mask = {high, low}; }
