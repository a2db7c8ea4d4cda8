// The first GPU, through CUDA's driver or through HIP, which mirrors it. All work goes to the default stream.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"
#include "captures/job.h"
#include "runtime/status_api.h"

namespace kw::replayer {

using captures::Range;
using runtime::Handle;

class Gpu {
 public:
  static constexpr std::uint64_t kMappingBytes = 2 << 20;

  explicit Gpu(const captures::Job& job);

  const std::string& name() const { return name_; }
  bool is_amd() const { return is_amd_; }
  std::uint64_t cache_bytes() const;

  // Returns where the addresses are: those asked for, if they are free.
  std::uint64_t reserve(Range wanted) const;
  void map(Range range) const;
  void unmap(Range range) const noexcept;
  std::uint64_t allocate(std::uint64_t size) const;
  void free(std::uint64_t address) const noexcept;

  // Makes copies to and from these bytes quick, for as long as the result lives.
  std::shared_ptr<void> pin(std::span<std::uint8_t> bytes) const;

  void write(std::uint64_t address, Bytes bytes) const;
  // In the stream's order. The bytes must last until then.
  void write_later(std::uint64_t address, Bytes bytes) const;
  void read(std::uint64_t address, std::span<std::uint8_t> bytes) const;
  void copy(std::uint64_t to, Range from) const;
  void fill(Range range, std::uint8_t value) const;

  // Nothing if the image is for another kind of GPU.
  std::optional<Handle> load(const std::string& image) const;
  void unload(Handle module) const noexcept;
  Handle function(Handle module, const std::string& symbol, const captures::SavedLaunch& launch,
                  const captures::Shape& shape) const;
  std::optional<Range> variable(Handle module, const std::string& symbol) const;
  void launch(Handle function, const captures::SavedLaunch& launch, const captures::Shape& shape,
              void** arguments) const;
  // For every stream. SIGALRM ends the process if that takes too long.
  void wait() const { wait(timeout_seconds_); }
  void wait(unsigned most_seconds) const;

  // When the stream gets there.
  void call_on_host(void (*function)(void*)) const;
  Handle record_event() const;
  // Destroys both.
  double nanoseconds_between(Handle first, Handle second) const;

 private:
  template <typename... Arguments>
  void call(const char* in_cuda, const char* in_hip, Arguments... arguments) const {
    api_.call(is_amd_ ? in_hip : in_cuda, arguments...);
  }
  template <typename... Arguments>
  int status(const char* in_cuda, const char* in_hip, Arguments... arguments) const noexcept {
    auto* function = api_.library().find<int(Arguments...)>(is_amd_ ? in_hip : in_cuda);
    return function != nullptr ? function(arguments...) : -1;
  }

  bool is_amd_;
  unsigned timeout_seconds_;
  runtime::StatusApi api_;
  std::string name_;
};

}  // namespace kw::replayer
