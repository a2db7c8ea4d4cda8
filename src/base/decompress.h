// Decompression that never writes more than the caller allowed, whatever the data claims.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/bytes.h"

namespace kw {

enum class Codec : std::uint8_t {
  zstd,
  lz4_block,    // no frame, so it cannot be streamed
  zlib,         // with a zlib or gzip header
  raw_deflate,  // as in a zip file
};

// For data whose size is known. Returns the bytes written; throws if it is corrupt or does not fit.
std::size_t decompress_into(Codec codec, Bytes compressed, std::span<std::uint8_t> destination);

// For data of unknown size, or too large to hold. Joined frames read as one.
class Decompressor {
 public:
  static std::unique_ptr<Decompressor> open(Codec codec, Bytes compressed);
  virtual ~Decompressor() = default;

  // Fills `destination` unless the data ends first, and returns the bytes written. Throws if it is corrupt.
  virtual std::size_t read(std::span<std::uint8_t> destination) = 0;
  // Once read() has come up short: whether the data ended within a frame.
  virtual bool was_cut_short() const = 0;
  virtual std::size_t compressed_bytes_read() const = 0;
};

// Throws if the data is corrupt, cut short, or larger than `max_bytes`.
std::string decompress(Codec codec, Bytes compressed, std::size_t max_bytes);

}  // namespace kw
