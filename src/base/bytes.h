// Bounds-checked reading of little-endian binary data. No parser indexes raw memory itself.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace kw {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const std::uint8_t>;

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A cursor over bytes. A read past the end throws an Error that gives the offset in the file.
class ByteReader {
 public:
  // `origin` is where `data` starts in its file.
  explicit ByteReader(Bytes data, std::uint64_t origin = 0) : data_(data), origin_(origin) {}

  Bytes data() const { return data_; }
  std::uint64_t origin() const { return origin_; }
  std::uint64_t size() const { return data_.size(); }
  std::uint64_t position() const { return position_; }
  std::uint64_t remaining() const { return size() - position_; }
  bool at_end() const { return position_ == size(); }
  bool holds(std::uint64_t offset, std::uint64_t count) const {
    return offset <= size() && count <= size() - offset;
  }

  Bytes bytes_at(std::uint64_t offset, std::uint64_t count) const {
    if (!holds(offset, count)) fail_past_end(offset, count);
    return data_.subspan(offset, count);
  }
  ByteReader slice(std::uint64_t offset, std::uint64_t count) const {
    return ByteReader(bytes_at(offset, count), origin_ + offset);
  }
  template <typename T>
  T at(std::uint64_t offset) const {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, bytes_at(offset, sizeof(T)).data(), sizeof(T));
    return value;
  }
  // The NUL-terminated string that starts at `offset`.
  std::string_view string_at(std::uint64_t offset) const;

  Bytes take(std::uint64_t count) {
    const Bytes bytes = bytes_at(position_, count);
    position_ += count;
    return bytes;
  }
  template <typename T>
  T read() {
    const T value = at<T>(position_);
    position_ += sizeof(T);
    return value;
  }
  std::uint64_t read_uleb128();
  void skip(std::uint64_t count) { take(count); }
  void seek(std::uint64_t offset) {
    bytes_at(offset, 0);
    position_ = offset;
  }
  // Moves to the next multiple of `alignment`, or to the end if the padding is left out there.
  void align(std::uint64_t alignment);

 private:
  [[noreturn]] void fail_past_end(std::uint64_t offset, std::uint64_t count) const;

  Bytes data_;
  std::uint64_t origin_;
  std::uint64_t position_ = 0;
};

}  // namespace kw
