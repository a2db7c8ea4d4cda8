#include "base/decompress.h"

#define ZLIB_CONST
#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <new>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"

namespace kw {
namespace {

using ZstdContext = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;

ZstdContext make_zstd_context() {
  ZstdContext context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context;
}

std::size_t checked_zstd(std::size_t result) {
  if (ZSTD_isError(result) != 0) fail("corrupt zstd data: {}", ZSTD_getErrorName(result));
  return result;
}

// zlib and LZ4 count in int.
int at_most_int(std::size_t size) { return static_cast<int>(std::min<std::size_t>(size, INT_MAX)); }

class ZstdStream final : public Decompressor {
 public:
  explicit ZstdStream(Bytes compressed) : input_{compressed.data(), compressed.size(), 0} {}

  std::size_t read(std::span<std::uint8_t> destination) override {
    ZSTD_outBuffer output{destination.data(), destination.size(), 0};
    while (output.pos < output.size && (within_frame_ || input_.pos < input_.size)) {
      const std::size_t before = input_.pos + output.pos;
      within_frame_ = checked_zstd(ZSTD_decompressStream(context_.get(), &output, &input_)) != 0;
      if (input_.pos + output.pos == before) break;
    }
    return output.pos;
  }
  bool was_cut_short() const override { return within_frame_; }
  std::size_t compressed_bytes_read() const override { return input_.pos; }

 private:
  ZstdContext context_ = make_zstd_context();
  ZSTD_inBuffer input_;
  bool within_frame_ = true;
};

class DeflateStream final : public Decompressor {
 public:
  DeflateStream(Bytes compressed, bool has_header) : input_(compressed), has_header_(has_header) {
    constexpr int kDetectZlibOrGzip = 32;
    if (inflateInit2(&stream_, has_header ? MAX_WBITS + kDetectZlibOrGzip : -MAX_WBITS) != Z_OK)
      throw std::bad_alloc();
  }
  DeflateStream(const DeflateStream&) = delete;
  DeflateStream& operator=(const DeflateStream&) = delete;
  ~DeflateStream() override { inflateEnd(&stream_); }

  std::size_t read(std::span<std::uint8_t> destination) override {
    std::size_t written = 0;
    while (written < destination.size() && !ended_) {
      stream_.next_in = input_.data() + consumed_;
      stream_.avail_in = static_cast<uInt>(at_most_int(input_.size() - consumed_));
      stream_.next_out = destination.data() + written;
      stream_.avail_out = static_cast<uInt>(at_most_int(destination.size() - written));
      const int status = inflate(&stream_, Z_NO_FLUSH);
      consumed_ = static_cast<std::size_t>(stream_.next_in - input_.data());
      written = static_cast<std::size_t>(stream_.next_out - destination.data());
      if (status == Z_BUF_ERROR) break;
      if (status == Z_STREAM_END) {
        ended_ = !has_header_ || !as_text(input_.subspan(consumed_)).starts_with("\x1f\x8b");
        inflateReset(&stream_);
      } else if (status != Z_OK) {
        fail("corrupt deflate data: {}", stream_.msg != nullptr ? stream_.msg : zError(status));
      }
    }
    return written;
  }
  bool was_cut_short() const override { return !ended_; }
  std::size_t compressed_bytes_read() const override { return consumed_; }

 private:
  z_stream stream_{};
  Bytes input_;
  bool has_header_;
  std::size_t consumed_ = 0;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::open(Codec codec, Bytes compressed) {
  if (codec == Codec::lz4_block) fail("an LZ4 block cannot be read without its size");
  if (codec == Codec::zstd) return std::make_unique<ZstdStream>(compressed);
  return std::make_unique<DeflateStream>(compressed, codec == Codec::zlib);
}

std::size_t decompress_into(Codec codec, Bytes compressed, std::span<std::uint8_t> destination) {
  if (codec == Codec::zstd) {
    thread_local const ZstdContext context = make_zstd_context();
    return checked_zstd(ZSTD_decompressDCtx(context.get(), destination.data(), destination.size(),
                                            compressed.data(), compressed.size()));
  }
  if (codec == Codec::lz4_block) {
    const int written =
        LZ4_decompress_safe(as_text(compressed).data(), reinterpret_cast<char*>(destination.data()),
                            at_most_int(compressed.size()), at_most_int(destination.size()));
    if (written < 0) fail("corrupt LZ4 data");
    return static_cast<std::size_t>(written);
  }
  const auto stream = Decompressor::open(codec, compressed);
  const std::size_t written = stream->read(destination);
  if (std::array<std::uint8_t, 1> extra{}; stream->read(extra) != 0)
    fail("the compressed data is larger than it claims");
  if (stream->was_cut_short()) fail("the compressed data is cut short");
  return written;
}

std::string decompress(Codec codec, Bytes compressed, std::size_t max_bytes) {
  const auto stream = Decompressor::open(codec, compressed);
  std::string result;
  std::array<std::uint8_t, 65536> chunk;
  while (const std::size_t count = stream->read(chunk)) {
    check_interrupt();
    if (count > max_bytes - result.size())
      fail("the data expands past the limit of {}", format_bytes(max_bytes));
    result += as_text({chunk.data(), count});
  }
  if (stream->was_cut_short()) fail("the compressed data is cut short");
  return result;
}

}  // namespace kw
