// Buffered output, so that a report of any size is streamed and never held whole.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace kw {

class Output {
 public:
  using Drain = std::function<void(std::string_view)>;

  // Collects everything, for take().
  Output() = default;
  explicit Output(Drain drain) : drain_(std::move(drain)) {}

  Output& operator<<(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= kChunkBytes) flush();
    return *this;
  }
  Output& operator<<(char c) {
    buffer_ += c;
    return *this;
  }

  // The owner calls this at the end; a destructor could not report a full disk.
  void flush() {
    if (!drain_) return;
    drain_(buffer_);
    buffer_.clear();
  }
  std::string take() { return std::exchange(buffer_, {}); }

 private:
  static constexpr std::size_t kChunkBytes = 65536;

  Drain drain_;
  std::string buffer_;
};

}  // namespace kw
