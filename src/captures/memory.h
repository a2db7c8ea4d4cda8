// A launch's memory on the host. Each plane covers SavedLaunch::pages, one run after the other.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/bytes.h"

namespace kw::captures {

// Zeroed bytes that cost nothing until they are touched: a plane may have gigabytes.
class Plane {
 public:
  explicit Plane(std::size_t size = 0);
  static Plane copy_of(Bytes bytes);

  // Of the same size.
  void assign(Bytes bytes) const;

  std::size_t size() const { return bytes_.get_deleter().size; }
  std::uint8_t* data() const { return bytes_.get(); }
  std::span<std::uint8_t> bytes() const { return {data(), size()}; }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::uint8_t* bytes) const;
  };
  std::unique_ptr<std::uint8_t, Unmap> bytes_;
};

inline constexpr std::uint8_t kPoison = 0xFF;  // a NaN in every floating type

struct Memory {
  Plane before;
  Plane after;
  Plane read;  // a bit for each byte; both masks are empty unless the launch was traced
  Plane written;

  bool is_traced() const { return read.size() != 0; }
  // Of the 8 bytes from 8 * `group`. Without a trace, all count as read, and those that changed as written.
  std::uint8_t read_bits(std::size_t group) const { return is_traced() ? read.data()[group] : 0xFF; }
  std::uint8_t written_bits(std::size_t group) const {
    return is_traced() ? written.data()[group] : changed_bits(group);
  }
  std::uint8_t changed_bits(std::size_t group) const;
  bool was_read(std::size_t offset) const { return (read_bits(offset / 8) >> offset % 8 & 1) != 0; }
  bool was_written(std::size_t offset) const { return (written_bits(offset / 8) >> offset % 8 & 1) != 0; }

  // An output is a byte that the kernel writes and never reads, so what was there cannot matter to it.
  void clear_outputs() const;
  // No byte gets the value that it should end with.
  void poison_outputs() const;
  // As a program's earlier launch would have left them.
  void put_stale_outputs(const Plane& plane) const;
};

bool is_filled_with(Bytes bytes, std::uint8_t value);

// Calls work(first, size) for pieces that cover `size` bytes, on all cores. Each begins at a multiple of 4
// MiB.
void in_pieces(std::size_t size, const std::function<void(std::size_t, std::size_t)>& work);

inline constexpr std::size_t kPieceBytes = 4 << 20;

}  // namespace kw::captures
