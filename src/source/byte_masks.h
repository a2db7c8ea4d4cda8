// Questions about many bytes at once. An answer has one bit for each byte, the first byte lowest.
#pragma once

#include <cstdint>
#include <cstring>

namespace kw::source {

using Bytes16 [[gnu::vector_size(16)]] = unsigned char;
using Truths16 [[gnu::vector_size(16)]] = signed char;

inline Bytes16 load16(const char* text) {
  Bytes16 bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

inline std::uint64_t bits_of(Truths16 truths) {
#ifdef __SSE2__
  using Chars [[gnu::vector_size(16)]] = char;
  return static_cast<unsigned>(__builtin_ia32_pmovmskb128(reinterpret_cast<Chars>(truths)));
#else
  // The product gathers the top bits of eight bytes in its own top byte.
  const auto gather = [](std::uint64_t bytes) {
    return (bytes & 0x8080808080808080) * 0x2040810204081 >> 56;
  };
  std::uint64_t halves[2];
  std::memcpy(halves, &truths, sizeof halves);
  return gather(halves[0]) | gather(halves[1]) << 8;
#endif
}

// Where words and other visible bytes lie in a window of source. A word is an identifier or a number.
struct Window {
  static constexpr unsigned kWidth = 64;

  Window() = default;
  explicit Window(const char* text) {
    std::uint64_t word = 0;
    std::uint64_t visible = 0;
#pragma GCC unroll 4
    for (unsigned at = 0; at < kWidth; at += sizeof(Bytes16)) {
      const Bytes16 c = load16(text + at);
      const auto letter = (c | 0x20) - 'a' < 26;
      word |= bits_of(letter | (c - '0' < 10) | (c == '_') | (c == '$') | (c >= 0x80)) << at;
      visible |= bits_of(c > ' ') << at;
      newlines |= bits_of((c == '\n') | (c == '\r')) << at;
    }
    firsts = visible & ~(word & word << 1);
    lasts = visible & ~(word & word >> 1);
  }

  // Of each word, and each other visible byte.
  std::uint64_t firsts = 0;
  std::uint64_t lasts = 0;
  std::uint64_t newlines = 0;
};

}  // namespace kw::source
