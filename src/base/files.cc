#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"

namespace kw {
namespace {

struct OpenFile {
  Descriptor descriptor;
  std::optional<std::size_t> size;  // unknown for pipes, and for the files of /proc
};

OpenFile open_for_reading(const fs::path& path) {
  Descriptor file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0) {
    check_interrupt();
    fail_errno("cannot read " + path.string());
  }
  if (S_ISDIR(status.st_mode)) fail("{} is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return {std::move(file), std::nullopt};
  return {std::move(file), static_cast<std::size_t>(status.st_size)};
}

std::string read_to_end(const OpenFile& file, const fs::path& path, std::size_t max_bytes) {
  const auto refuse_above_limit = [&](std::size_t size) {
    if (size > max_bytes) fail("{} is larger than the limit of {}", path.string(), format_bytes(max_bytes));
  };
  refuse_above_limit(file.size.value_or(0));
  std::string content;
  content.reserve(file.size.value_or(0));
  std::array<char, 65536> chunk;
  while (true) {
    check_interrupt();
    const ssize_t count = ::read(file.descriptor.get(), chunk.data(), chunk.size());
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno("cannot read " + path.string());
    refuse_above_limit(content.size() + static_cast<std::size_t>(count));
    content.append(chunk.data(), static_cast<std::size_t>(count));
  }
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

void Descriptor::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

MappedFile::MappedFile(const fs::path& path) {
  const OpenFile file = open_for_reading(path);
  if (!file.size || path == "-") {
    piped_ = read_to_end(file, path, kMaxPipedBytes);
    bytes_ = as_bytes(piped_);
    return;
  }
  void* mapping = ::mmap(nullptr, *file.size, PROT_READ, MAP_PRIVATE, file.descriptor.get(), 0);
  if (mapping == MAP_FAILED) fail_errno("cannot map " + path.string());
  mapping_ = mapping;
  bytes_ = {static_cast<const std::uint8_t*>(mapping), *file.size};
}

MappedFile::~MappedFile() {
  if (mapping_ != nullptr) ::munmap(mapping_, bytes_.size());
}

void MappedFile::release(Bytes range) const {
  const auto base = reinterpret_cast<std::uintptr_t>(mapping_);
  const auto start = reinterpret_cast<std::uintptr_t>(range.data());
  // On memory that is not this mapping, MADV_DONTNEED would erase data.
  if (mapping_ == nullptr || start < base || start - base + range.size() > bytes_.size()) return;
  static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t first = (start - base) / page * page;
  ::madvise(static_cast<char*>(mapping_) + first, start - base + range.size() - first, MADV_DONTNEED);
}

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  return read_to_end(open_for_reading(path), path, max_bytes);
}

void write_all(int fd, std::string_view data, std::string_view name) {
  while (!data.empty()) {
    const ssize_t count = ::write(fd, data.data(), data.size());
    if (count >= 0) {
      data.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EINTR) {
      check_interrupt();
    } else {
      fail_errno(fmt::format("cannot write {}", name));
    }
  }
}

AtomicFile::AtomicFile(fs::path path, std::optional<fs::perms> permissions) : path_(std::move(path)) {
  std::error_code error;
  const fs::file_status existing = fs::status(path_, error);
  if (fs::is_directory(existing)) fail("cannot write {}: it is a folder", path_.string());
  if (fs::is_other(existing)) {
    file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_.is_open()) fail_errno("cannot write " + path_.string());
    return;
  }
  fs::create_directories(folder_of(path_), error);
  if (error) fail("cannot create {}: {}", folder_of(path_).string(), error.message());

  static std::atomic<unsigned> drafts{0};
  do {
    draft_ = folder_of(path_) / fmt::format(".kernwright-{}-{}.tmp", ::getpid(), drafts++);
    file_ = Descriptor(::open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              permissions ? static_cast<mode_t>(*permissions) : 0666));
  } while (!file_.is_open() && errno == EEXIST);
  if (!file_.is_open()) fail_errno("cannot write " + path_.string());
  if (!permissions && fs::is_regular_file(existing)) permissions = existing.permissions();
  if (permissions) ::fchmod(file_.get(), static_cast<mode_t>(*permissions));
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

void AtomicFile::write(std::string_view data) { write_all(file_.get(), data, path_.native()); }

void AtomicFile::commit(bool durable) {
  if (draft_.empty()) return;
  if (durable && ::fsync(file_.get()) != 0) fail_errno("cannot write " + path_.string());
  file_.close();
  if (::rename(draft_.c_str(), path_.c_str()) != 0) fail_errno("cannot write " + path_.string());
  draft_.clear();
  if (durable) ::fsync(Descriptor(::open(folder_of(path_).c_str(), O_RDONLY | O_CLOEXEC)).get());
}

void write_file(const fs::path& path, std::string_view content, std::optional<fs::perms> permissions) {
  AtomicFile file(path, permissions);
  file.write(content);
  file.commit();
}

TempDir::TempDir() {
  const char* parent = std::getenv("TMPDIR");
  std::string name =
      fs::absolute(parent != nullptr && *parent != '\0' ? parent : "/tmp") / "kernwright-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) fail_errno("cannot create the temporary folder " + name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative =
      fs::weakly_canonical(fs::absolute(path)).lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace kw
