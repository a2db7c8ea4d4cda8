#include "captures/kwcap.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "base/decompress.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/units.h"
#include "captures/decode.h"

namespace kw::captures {
namespace {

constexpr std::string_view kMagic = "\x89KWCAP\r\n";
constexpr std::uint64_t kEndMark = ~std::uint64_t{0};
constexpr std::uint64_t kMostDescriptionBytes = 64 << 20;
constexpr std::uint64_t kMostCubinBytes = 1 << 30;
constexpr std::uint64_t kMostSavedBytes = std::uint64_t{64} << 30;
constexpr std::uint64_t kAddressLimit = std::uint64_t{1} << 57;
constexpr std::size_t kMostArgumentBytes = 32 << 10;

enum PartOfLaunch : std::uint8_t { kDescription, kCubin, kBefore, kChange, kRead, kWritten, kParts };

std::uint32_t checksum(Bytes bytes) { return ::crc32_z(0, bytes.data(), bytes.size()); }

// What a kernel left alone becomes zeros, which cost nothing to store.
void exclusive_or(const Plane& plane, const Plane& with) {
  in_pieces(plane.size(), [&](std::size_t first, std::size_t size) {
    auto* words = reinterpret_cast<std::uint64_t*>(plane.data() + first);
    const auto* others = reinterpret_cast<const std::uint64_t*>(with.data() + first);
    for (std::size_t i = 0; i < size / 8; ++i) words[i] ^= others[i];
  });
}

void check(bool holds, std::string_view what) {
  if (!holds) fail("{}", what);
}

bool is_sound(const Range& range) { return range.address < kAddressLimit && range.size < kAddressLimit; }

void check_description(const SavedLaunch& launch) {
  std::uint64_t end = 0;
  for (const Range& run : launch.pages) {
    check(is_sound(run) && run.address > end && run.size != 0 && (run.address | run.size) % kPageBytes == 0,
          "its pages are out of order");
    end = run.end();
  }
  if (launch.saved_bytes() > kMostSavedBytes) fail("a launch claims over {}", format_bytes(kMostSavedBytes));
  for (const Allocation& allocation : launch.allocations)
    check(is_sound(allocation.range) && allocation.place <= Place::managed, "an allocation makes no sense");
  for (const Variable& variable : launch.variables) {
    const auto run = std::ranges::upper_bound(launch.pages, variable.range.address, {}, &Range::end);
    check(is_sound(variable.range) && run != launch.pages.end() && run->holds(variable.range.address) &&
              variable.range.end() <= run->end(),
          "a variable lies outside its pages");
  }
  std::size_t argument_bytes = 0;
  for (const std::string& argument : launch.arguments)
    argument_bytes += std::max<std::size_t>(argument.size(), 1);
  check(argument_bytes <= kMostArgumentBytes, "its arguments are too large");
  check(std::ranges::count(launch.shape.grid, 0) + std::ranges::count(launch.shape.block, 0) == 0,
        "a launch has no threads");
}

Capture opened(const MappedFile& file, const fs::path& path) {
  try {
    return Capture(file.bytes());
  } catch (const Error& error) {
    throw error.in(path.string());
  }
}

}  // namespace

bool is_capture(std::string_view content) { return content.starts_with(kMagic); }

CaptureWriter::CaptureWriter(Sink sink) : sink_(std::move(sink)) {
  sink_(std::string(kMagic) + encoded(kFormatVersion));
}

std::uint64_t CaptureWriter::add(const SavedLaunch& launch, std::string_view cubin, Memory memory) {
  memory.clear_outputs();
  exclusive_or(memory.after, memory.before);
  const std::string description = encoded(launch);
  std::uint64_t total = 0;
  for (const Bytes part :
       std::initializer_list<Bytes>{as_bytes(description), as_bytes(cubin), memory.before.bytes(),
                                    memory.after.bytes(), memory.read.bytes(), memory.written.bytes()})
    total += write_part(part);
  return total;
}

void CaptureWriter::finish() { sink_(encoded(kEndMark)); }

std::uint64_t CaptureWriter::write_part(Bytes plain) {
  std::vector<std::string> blocks((plain.size() + kPieceBytes - 1) / kPieceBytes);
  in_pieces(plain.size(), [&](std::size_t first, std::size_t size) {
    std::string packed(ZSTD_compressBound(size), '\0');
    const std::size_t length = ZSTD_compress(packed.data(), packed.size(), &plain[first], size, 3);
    if (ZSTD_isError(length) != 0) fail("zstd failed: {}", ZSTD_getErrorName(length));
    packed.resize(length);
    blocks[first / kPieceBytes] =
        encoded(static_cast<std::uint32_t>(length)) + encoded(checksum(as_bytes(packed))) + packed;
  });
  const std::string size = encoded(std::uint64_t{plain.size()});
  blocks.insert(blocks.begin(), size + encoded(checksum(as_bytes(size))));
  std::uint64_t total = 0;
  for (const std::string& block : blocks) {
    sink_(block);
    total += block.size();
  }
  return total;
}

Capture::Capture(Bytes file) {
  if (file.empty()) fail("the file is empty");
  if (!kMagic.starts_with(as_text(file).substr(0, kMagic.size())))
    throw Error("this is not a capture", "`kernwright capture` writes them");
  ByteReader in(file);
  if (in.holds(kMagic.size(), sizeof kFormatVersion) &&
      in.at<std::uint32_t>(kMagic.size()) != kFormatVersion) {
    throw Error(fmt::format("this capture has version {}, and this kernwright reads version {}",
                            in.at<std::uint32_t>(kMagic.size()), kFormatVersion),
                "it is damaged, or needs a newer kernwright");
  }
  try {
    in.skip(kMagic.size() + sizeof kFormatVersion);
    while (in.at<std::uint64_t>(in.position()) != kEndMark) {
      for (int i = 0; i < kParts; ++i) parts_.push_back(read_part(in));
      const Part* parts = &parts_[parts_.size() - kParts];
      check(parts[kDescription].plain_bytes <= kMostDescriptionBytes &&
                parts[kCubin].plain_bytes <= kMostCubinBytes,
            "a launch's description or code is too large");
      const SavedLaunch& launch =
          launches_.emplace_back(decoded<SavedLaunch>(unpack(parts[kDescription]).bytes()));
      check_description(launch);
      const std::uint64_t saved = launch.saved_bytes();
      const std::uint64_t mask = launch.is_traced ? saved / 8 : 0;
      check(parts[kBefore].plain_bytes == saved && parts[kChange].plain_bytes == saved &&
                parts[kRead].plain_bytes == mask && parts[kWritten].plain_bytes == mask,
            "a launch's memory is not the size that it describes");
    }
    check(in.remaining() == sizeof kEndMark, "something follows its end");
    check(!launches_.empty(), "it holds no launch");
  } catch (const Error& error) {
    throw Error(fmt::format("the capture is cut short or damaged: {}", error.what()),
                "copy or capture it again");
  }
}

Capture::Part Capture::read_part(ByteReader& in) {
  const std::uint64_t start = in.position();
  const std::uint32_t of_size = checksum(in.bytes_at(start, sizeof(std::uint64_t)));
  Part part{.plain_bytes = in.read<std::uint64_t>()};
  if (in.read<std::uint32_t>() != of_size) fail("the checksum at byte {} is wrong", start);
  std::vector<std::uint32_t> checksums;
  for (std::uint64_t done = 0; done < part.plain_bytes; done += kPieceBytes) {
    const auto length = in.read<std::uint32_t>();
    checksums.push_back(in.read<std::uint32_t>());
    part.blocks.push_back(in.take(length));
  }
  parallel_for(checksums.size(), [&](std::size_t i) {
    if (checksum(part.blocks[i]) != checksums[i])
      fail("the checksum of the block at byte {} is wrong", part.blocks[i].data() - in.data().data());
  });
  part.stored = in.bytes_at(start, in.position() - start);
  return part;
}

Plane Capture::unpack(const Part& part) {
  Plane plane(part.plain_bytes);
  in_pieces(plane.size(), [&](std::size_t first, std::size_t size) {
    check(decompress_into(Codec::zstd, part.blocks[first / kPieceBytes],
                          plane.bytes().subspan(first, size)) == size,
          "a block of the capture is too short");
  });
  return plane;
}

std::string Capture::cubin(std::size_t launch) const {
  return std::string(as_text(unpack(parts_.at(launch * kParts + kCubin)).bytes()));
}

Memory Capture::memory(std::size_t launch) const {
  const Part* parts = &parts_.at(launch * kParts);
  Memory memory{unpack(parts[kBefore]), unpack(parts[kChange]), unpack(parts[kRead]),
                unpack(parts[kWritten])};
  exclusive_or(memory.after, memory.before);
  return memory;
}

Bytes Capture::stored(std::size_t launch) const {
  const Bytes last = parts_.at(launch * kParts + kWritten).stored;
  return {parts_[launch * kParts].stored.data(), last.data() + last.size()};
}

CaptureFile::CaptureFile(const fs::path& path) : file_(path), capture_(opened(file_, path)) {}

}  // namespace kw::captures
