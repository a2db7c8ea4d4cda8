// Shifts by a whole word, as in `ballot << (32 - lane)` at lane 0.
//
// C++ leaves them undefined. NVIDIA's hardware shifts every bit out, and CUDA code counts on that;
// AMD's takes the count modulo 32. The port writes `ballot << kwr::ShiftCount(32 - lane)`.
#pragma once

#include <type_traits>

// clang lets device code call whatever is constexpr.
#ifdef __NVCC__
#define KERNWRIGHT_CONSTEXPR __host__ __device__ constexpr
#else
#define KERNWRIGHT_CONSTEXPR constexpr
#endif

namespace kwr {

class ShiftCount {
  // Other types have shifts of their own, and get the plain count.
  template <class T>
  using Promoted = std::enable_if_t<std::is_integral<T>::value, decltype(+T())>;

 public:
  KERNWRIGHT_CONSTEXPR explicit ShiftCount(unsigned count) : count_(count) {}
  KERNWRIGHT_CONSTEXPR operator unsigned() const { return count_; }

  template <class T>
  friend KERNWRIGHT_CONSTEXPR Promoted<T> operator<<(T value, ShiftCount by) {
    return by.count_ < 8 * sizeof(+value) ? value << by.count_ : 0;
  }
  template <class T>
  friend KERNWRIGHT_CONSTEXPR Promoted<T> operator>>(T value, ShiftCount by) {
    constexpr unsigned bits = 8 * sizeof(+value);
    return by.count_ < bits ? value >> by.count_ : value >> (bits - 1) >> 1;
  }

 private:
  unsigned count_;
};

}  // namespace kwr

#undef KERNWRIGHT_CONSTEXPR
