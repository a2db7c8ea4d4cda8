// The video instructions, on whole words and on packed halves or bytes, without selectors.
// D, A and B are uint32_t or int32_t, and say only whether each operand's fields are signed.
#pragma once

#include "integer.h"

namespace kwptx {
namespace detail {

enum class Video { add, sub, average, absdiff, minimum, maximum };

template <Video Operation>
KERNWRIGHT_PTX int64_t video_operation(int64_t a, int64_t b) {
  switch (Operation) {
    case Video::add:
      return a + b;
    case Video::sub:
      return a - b;
    case Video::average:
      return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
    case Video::absdiff:
      return a < b ? b - a : a - b;
    case Video::minimum:
      return a < b ? a : b;
    default:
      return a > b ? a : b;
  }
}

template <class D, Mods M>
KERNWRIGHT_PTX D finish_video(int64_t value, D c) {
  if (has<M, sat>) value = saturate<D>(value);
  if (has<M, then_add>) value += c;
  return static_cast<D>(value);
}

template <Video Operation, int Count, class D, class A, class B, Mods M>
KERNWRIGHT_PTX uint32_t packed_video(uint32_t a, uint32_t b, uint32_t c) {
  constexpr int bits = 32 / Count;
  uint32_t result = has<M, then_add> ? c : 0;
  for (int i = 0; i < Count; ++i) {
    int64_t value = video_operation<Operation>(packed_field<Field<bits, is_signed<A>>>(a, i),
                                               packed_field<Field<bits, is_signed<B>>>(b, i));
    if (has<M, sat>) value = saturate<Field<bits, is_signed<D>>>(value);
    result += has<M, then_add> ? value : (value & ((1 << bits) - 1)) << bits * i;
  }
  return result;
}

template <Mods M>
KERNWRIGHT_PTX uint32_t video_shift_count(uint32_t count) {
  return has<M, clamp> ? (count < 32 ? count : 32) : count % 32;
}

}  // namespace detail

#define KERNWRIGHT_PTX_VIDEO(name, operation)                                                   \
  template <class D, class A, class B, Mods M = none>                                           \
  KERNWRIGHT_PTX Reg<D> name(In<A> a, In<B> b, In<D> c = 0) {                                   \
    return detail::finish_video<D, M>(detail::video_operation<operation>(a.value, b.value), c); \
  }                                                                                             \
  template <class D, class A, class B, Mods M = none>                                           \
  KERNWRIGHT_PTX Reg<D> name##2(In<uint32_t> a, In<uint32_t> b, In<uint32_t> c) {               \
    return detail::packed_video<operation, 2, D, A, B, M>(a, b, c);                             \
  }                                                                                             \
  template <class D, class A, class B, Mods M = none>                                           \
  KERNWRIGHT_PTX Reg<D> name##4(In<uint32_t> a, In<uint32_t> b, In<uint32_t> c) {               \
    return detail::packed_video<operation, 4, D, A, B, M>(a, b, c);                             \
  }

KERNWRIGHT_PTX_VIDEO(vadd, detail::Video::add)
KERNWRIGHT_PTX_VIDEO(vsub, detail::Video::sub)
KERNWRIGHT_PTX_VIDEO(vavrg, detail::Video::average)
KERNWRIGHT_PTX_VIDEO(vabsdiff, detail::Video::absdiff)
KERNWRIGHT_PTX_VIDEO(vmin, detail::Video::minimum)
KERNWRIGHT_PTX_VIDEO(vmax, detail::Video::maximum)
#undef KERNWRIGHT_PTX_VIDEO

template <class D, class A, class B, Mods M>
KERNWRIGHT_PTX Reg<D> vshl(In<A> a, In<B> count, In<D> c = 0) {
  const uint64_t shifted = static_cast<uint64_t>(a.value) << detail::video_shift_count<M>(count);
  return detail::finish_video<D, M>(static_cast<int64_t>(shifted), c);
}

template <class D, class A, class B, Mods M>
KERNWRIGHT_PTX Reg<D> vshr(In<A> a, In<B> count, In<D> c = 0) {
  return detail::finish_video<D, M>(int64_t{a.value} >> detail::video_shift_count<M>(count), c);
}

}  // namespace kwptx
