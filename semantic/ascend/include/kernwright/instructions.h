// bisheng's instructions on bare addresses. Each is the routine of Ascend C that wraps it, with the mask that
// is set. The forms that pack their arguments into one word are not modelled.
#pragma once

#include "kernwright/cube.h"
#include "kernwright/reduce.h"
#include "kernwright/unmodelled.h"

namespace kw_::bare {

using namespace AscendC;
using Number = int64_t;

// An address that was made from a plain number is in the memory that the instruction uses.
template <class T, TPosition kAt>
struct Operand : LocalTensor<T> {
  Operand(const void* address) {
    const auto number = reinterpret_cast<uint64_t>(address);
    slot.origin = number < kAny ? kw_memory(memory_at(kAt)) + number : (char*)address;
    this->address_ = {0, 0, &slot, uint8_t(kAt)};
  }
  Operand(const Operand&) = delete;

  Slot slot;
};

template <TPosition kAt = TPosition::VECCALC, class T>
Operand<T, kAt> at(const T* address) {
  return {address};
}
template <class T>
GlobalTensor<T> in_gm(const T* address) {
  return {(T*)address};
}
template <TPosition kAt>
auto bytes_at(const void* address) {
  if constexpr (kAt == TPosition::GM)
    return in_gm((const uint8_t*)address);
  else
    return at<kAt>((const uint8_t*)address);
}

template <TPosition kTo, TPosition kFrom>
void bursts(void* to, const void* from, Number, Number count, Number length, Number from_gap, Number to_gap,
            Number = 0) {
  copy(bytes_at<kTo>(to), bytes_at<kFrom>(from), DataCopyParams(count, length, from_gap, to_gap));
}
template <class T>
void padded_load(void* to, const void* from, Number, Number count, Number length, Number left, Number right,
                 Number from_gap, Number to_gap) {
  load_padded(at((T*)to), in_gm((T*)from), DataCopyExtParams(count, length, from_gap, to_gap, 0),
              DataCopyPadParams(true, left, right, 0));
}
inline void padded_store(void* to, const void* from, Number, Number count, Number length, Number, Number,
                         Number from_gap, Number to_gap) {
  store_padded(in_gm((uint8_t*)to), at((uint8_t*)from),
               DataCopyExtParams(count, length, from_gap, to_gap, 0));
}
template <class T, class... Numbers>
void nd_to_nz(T* to, const T* from, Number, Numbers... fields) {
  to_fractals(at<TPosition::A1>(to), in_gm(from), Nd2NzParams(fields...));
}
template <TPosition kTo, class T>
void fractals(T* to, const T* from, Number first, Number repeats, Number stride, Number gap, Number,
              bool transposes, Number backwards) {
  LoadData(at<kTo>(to), at<TPosition::A1>(from),
           LoadData2DParams(first, repeats, stride, 0, gap, transposes, backwards));
}
template <TPosition kTo, class T>
void transposed(T* to, const T* from, Number first, Number repeats, Number stride, Number gap,
                Number backwards, Number fractal_gap) {
  LoadDataWithTranspose(at<kTo>(to), at<TPosition::A1>(from),
                        LoadData2dTransposeParams(first, repeats, stride, gap, fractal_gap, backwards));
}
template <class T, class U>
void multiply(T* c, const U* a, const U* b, Number m, Number k, Number n, Number unit, bool, bool has_bias,
              bool clears) {
  Mmad(at<TPosition::CO1>(c), at<TPosition::A2>(a), at<TPosition::B2>(b),
       MmadParams(m, n, k, unit, has_bias, clears));
}
template <class T, class U>
void result(T* to, const U* from, Number, Number n, Number m, Number to_stride, Number from_stride,
            Number unit, QuantMode_t quantises, Number, bool splits, bool by_rows) {
  DataCopyCO12DstParams p(n, m, to_stride, from_stride, quantises, 0, splits, by_rows);
  p.unitFlag = unit;
  DataCopy(in_gm(to), at<TPosition::CO1>(from), p);
}

template <class T, class U, class... Strides>
void of_one(T* to, const U* from, uint8_t repeats, Strides... strides) {
  unary<false>(false, 0, at(to), at(from), {}, repeats, UnaryRepeatParams(strides...));
}
template <class T, class Scalar, class... Strides>
void with_scalar(T* to, const T* from, Scalar scalar, uint8_t repeats, Strides... strides) {
  unary<false>(false, double(scalar), at(to), at(from), {}, repeats, UnaryRepeatParams(strides...));
}
template <class T, class... Strides>
void of_two(T* to, const T* a, const T* b, uint8_t repeats, Strides... strides) {
  binary<false>(false, at(to), at(a), at(b), {}, repeats, BinaryRepeatParams(strides...));
}
template <class T, class Scalar>
void fill(T* to, Scalar value, Number repeats, Number block_stride, Number, Number repeat_stride, Number) {
  Duplicate<T, false>(at(to), value, Mask(), repeats, block_stride, repeat_stride);
}
template <class T>
void spread(T* to, const T* from, Number block_stride, Number repeat_stride, Number repeats) {
  Brcb(at(to), at(from), repeats, BrcbRepeatParams(block_stride, repeat_stride));
}
template <class T>
void sums(T* to, const T* from, Number repeats, Number to_stride, Number block_stride, Number repeat_stride,
          Number) {
  WholeReduceSum<T, false>(at(to), at(from), Mask(), repeats, to_stride, block_stride, repeat_stride);
}
template <class T>
void extremes(T* to, const T* from, Number repeats, Number to_stride, Number block_stride,
              Number repeat_stride, Number order) {
  WholeReduceMax<T, false>(at(to), at(from), Mask(), repeats, to_stride, block_stride, repeat_stride,
                           ReduceOrder(order));
}
template <class T, class... Strides>
void by_blocks(T* to, const T* from, Number repeats, Strides... strides) {
  BlockReduceSum<T, false>(at(to), at(from), repeats, Mask(), strides...);
}
template <class T, class... Strides>
void by_pairs(T* to, const T* from, Number repeats, Strides... strides) {
  PairReduceSum<T, false>(at(to), at(from), repeats, Mask(), strides...);
}

}  // namespace kw_::bare

#define KW_INSTRUCTION(name, count, ...)           \
  template <class... Arguments>                    \
  void name(Arguments... arguments) {              \
    using P [[maybe_unused]] = AscendC::TPosition; \
    if constexpr (sizeof...(Arguments) == count)   \
      kw_::bare::__VA_ARGS__(arguments...);        \
    else                                           \
      kw_::unmodelled<false>(arguments...);        \
  }
#define KW_OF_ONE_ADDRESS(name) KW_INSTRUCTION(name, 7, of_one)
#define KW_OF_TWO_ADDRESSES(name) KW_INSTRUCTION(name, 10, of_two)

// clang-format off
KW_INSTRUCTION(copy_gm_to_ubuf, 7, bursts<P::VECCALC, P::GM>)
KW_INSTRUCTION(copy_ubuf_to_gm, 7, bursts<P::GM, P::VECCALC>)
KW_INSTRUCTION(copy_ubuf_to_ubuf, 7, bursts<P::VECCALC, P::VECCALC>)
KW_INSTRUCTION(copy_gm_to_cbuf, 8, bursts<P::A1, P::GM>)
KW_INSTRUCTION(copy_gm_to_ubuf_align_b8, 9, padded_load<uint8_t>)    KW_INSTRUCTION(copy_ubuf_to_gm_align_b8, 9, padded_store)
KW_INSTRUCTION(copy_gm_to_ubuf_align_b16, 9, padded_load<uint16_t>)  KW_INSTRUCTION(copy_ubuf_to_gm_align_b16, 9, padded_store)
KW_INSTRUCTION(copy_gm_to_ubuf_align_b32, 9, padded_load<uint32_t>)  KW_INSTRUCTION(copy_ubuf_to_gm_align_b32, 9, padded_store)
KW_INSTRUCTION(copy_gm_to_cbuf_multi_nd2nz_b8, 11, nd_to_nz)
KW_INSTRUCTION(copy_gm_to_cbuf_multi_nd2nz_b16, 11, nd_to_nz)
KW_INSTRUCTION(copy_gm_to_cbuf_multi_nd2nz_b32s, 11, nd_to_nz)
KW_INSTRUCTION(load_cbuf_to_ca, 9, fractals<P::A2>)  KW_INSTRUCTION(load_cbuf_to_ca_transpose, 8, transposed<P::A2>)
KW_INSTRUCTION(load_cbuf_to_cb, 9, fractals<P::B2>)  KW_INSTRUCTION(load_cbuf_to_cb_transpose, 8, transposed<P::B2>)
KW_INSTRUCTION(mad, 10, multiply)                    KW_INSTRUCTION(copy_matrix_cc_to_gm, 12, result)

KW_OF_ONE_ADDRESS(vabs) KW_OF_ONE_ADDRESS(vexp) KW_OF_ONE_ADDRESS(vln) KW_OF_ONE_ADDRESS(vrec) KW_OF_ONE_ADDRESS(vrelu)
KW_OF_ONE_ADDRESS(vrsqrt) KW_OF_ONE_ADDRESS(vsqrt) KW_OF_ONE_ADDRESS(vconv_bf162f32) KW_OF_ONE_ADDRESS(vconv_f162f32)
KW_OF_ONE_ADDRESS(vconv_f322bf16r) KW_OF_ONE_ADDRESS(vconv_f322f16) KW_OF_ONE_ADDRESS(vconv_f322f16r)
KW_OF_ONE_ADDRESS(vconv_s322f32)
KW_OF_TWO_ADDRESSES(vadd) KW_OF_TWO_ADDRESSES(vdiv) KW_OF_TWO_ADDRESSES(vmax) KW_OF_TWO_ADDRESSES(vmin)
KW_OF_TWO_ADDRESSES(vmul) KW_OF_TWO_ADDRESSES(vsub)
KW_INSTRUCTION(vadds, 8, with_scalar) KW_INSTRUCTION(vmaxs, 8, with_scalar) KW_INSTRUCTION(vmins, 8, with_scalar)
KW_INSTRUCTION(vmuls, 8, with_scalar) KW_INSTRUCTION(vector_dup, 7, fill)   KW_INSTRUCTION(vbrcb, 5, spread)
KW_INSTRUCTION(vcadd, 7, sums)        KW_INSTRUCTION(vcmax, 7, extremes)    KW_INSTRUCTION(vcmin, 7, extremes)
KW_INSTRUCTION(vcgadd, 6, by_blocks)  KW_INSTRUCTION(vcgmax, 6, by_blocks)  KW_INSTRUCTION(vcgmin, 6, by_blocks)
KW_INSTRUCTION(vcpadd, 6, by_pairs)
    // clang-format on

    inline void set_nd_para(uint64_t word) {
  AscendC::SetFixpipeNz2ndFlag(word, word >> 16, word >> 32);
}
