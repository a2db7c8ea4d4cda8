// Reading whole files, and writing them so that a reader sees the old content or the new, never half.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace kw {

namespace fs = std::filesystem;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor() { close(); }

  int get() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }
  void close();

 private:
  int fd_;
};

// A file's bytes: mapped if it is a regular file, and read if it is a pipe or "-" (standard input).
// A missing file or a folder is an Error that names it. An empty file is the caller's to judge.
class MappedFile {
 public:
  static constexpr std::size_t kMaxPipedBytes = std::size_t{2} << 30;

  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }
  std::string_view text() const { return as_text(bytes_); }

  // Drops the pages of `range` from resident memory. They come back if they are read again.
  void release(Bytes range) const;

 private:
  Bytes bytes_;
  void* mapping_ = nullptr;
  std::string piped_;
};

// Refuses a file above `max_bytes` before reading it.
std::string read_file(const fs::path& path, std::size_t max_bytes = std::size_t{1} << 30);

// Writes all of `data`. `name` is what an error calls the destination.
void write_all(int fd, std::string_view data, std::string_view name);

// A file that appears under its name only at commit(). A device or pipe is written in place.
class AtomicFile {
 public:
  // Creates missing folders. Without `permissions`, an existing file keeps its own.
  explicit AtomicFile(fs::path path, std::optional<fs::perms> permissions = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view data);
  // With `durable`, the content also survives a power cut.
  void commit(bool durable = false);

 private:
  fs::path path_;
  fs::path draft_;
  Descriptor file_;
};

void write_file(const fs::path& path, std::string_view content, std::optional<fs::perms> permissions = {});

// A private folder under TMPDIR, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Whether `path` is `folder` or lies under it, once links and ".." are resolved.
bool is_inside(const fs::path& path, const fs::path& folder);

}  // namespace kw
