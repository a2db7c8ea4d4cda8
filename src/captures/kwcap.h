// The .kwcap file. docs/kwcap.md has its layout.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "captures/launch.h"
#include "captures/memory.h"

namespace kw::captures {

inline constexpr std::uint32_t kFormatVersion = 1;

bool is_capture(std::string_view content);

class CaptureWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  explicit CaptureWriter(Sink sink);

  // Returns the bytes that the launch takes in the file.
  std::uint64_t add(const SavedLaunch& launch, std::string_view cubin, Memory memory);
  void finish();

 private:
  std::uint64_t write_part(Bytes plain);

  Sink sink_;
};

// A view of a file's bytes, which must outlive it.
class Capture {
 public:
  // Checks every checksum and every description. Throws an Error if the file is cut short or damaged.
  explicit Capture(Bytes file);

  const std::vector<SavedLaunch>& launches() const { return launches_; }
  std::string cubin(std::size_t launch) const;
  Memory memory(std::size_t launch) const;

  // What one launch takes of the file, to be put between another file's header and end.
  Bytes stored(std::size_t launch) const;

 private:
  struct Part {
    std::uint64_t plain_bytes = 0;
    std::vector<Bytes> blocks;
    Bytes stored;
  };

  static Part read_part(ByteReader& in);
  static Plane unpack(const Part& part);

  std::vector<SavedLaunch> launches_;
  std::vector<Part> parts_;
};

class CaptureFile {
 public:
  // Errors name the file.
  explicit CaptureFile(const fs::path& path);

  const Capture& operator*() const { return capture_; }
  const Capture* operator->() const { return &capture_; }

 private:
  MappedFile file_;
  Capture capture_;
};

}  // namespace kw::captures
