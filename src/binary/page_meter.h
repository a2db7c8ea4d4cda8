// Pages of a mapped file count as resident memory until they are given back. We read each byte about once, so
// all threads report what they touch, and whoever fills the meter drops the whole mapping. Pages still in use
// come back from the page cache; dropping only finished ranges would miss those that the kernel maps around
// each fault.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/files.h"

namespace kw::binary {

class PageMeter {
 public:
  // Null for bytes that are not a mapped file.
  explicit PageMeter(const MappedFile* file = nullptr) : file_(file) {}

  void touched(std::uint64_t bytes) {
    if (file_ == nullptr || touched_.fetch_add(bytes) + bytes < kResidentBytes) return;
    touched_ = 0;
    file_->release(file_->bytes());
  }

 private:
  static constexpr std::uint64_t kResidentBytes = 16 << 20;

  const MappedFile* file_;
  std::atomic<std::uint64_t> touched_{0};
};

}  // namespace kw::binary
