// This process's part of the run file. Records gather in memory and leave as one chunk at each
// flush. Names and launch shapes are written once and referred to by number afterwards, which
// brings a launch down to about 15 bytes.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "profiles/kwrun/format.h"

namespace kw::agent {

using kwrun::Record;
using kwrun::RecordType;
using Extent = std::array<std::uint32_t, 3>;

struct Shape {
  std::uint64_t name = 0;
  std::uint32_t device = 0;
  Extent grid{};
  Extent block{};
  std::uint32_t registers = 0;
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t dynamic_shared_bytes = 0;
  std::uint32_t local_bytes = 0;

  auto operator<=>(const Shape&) const = default;
};

class Recorder {
 public:
  // Holds the recorder's lock, so that related records stay together.
  class Writer {
   public:
    explicit Writer(Recorder& recorder) : recorder_(recorder), lock_(recorder.mutex_) {}

    std::uint64_t name(std::string_view text);
    std::uint64_t shape(const Shape& shape);
    // One step of a call stack. `caller` is 0 for the outermost, and an operator has no file.
    std::uint64_t frame(std::uint64_t caller, std::string_view file, std::string_view function,
                        std::uint32_t line);
    // The same in machine code, whose line `kernwright` looks up afterwards.
    std::uint64_t native_frame(std::uint64_t caller, std::string_view module, std::uint64_t offset);
    // Starts a record with its time, stored as the distance from the chunk's previous one.
    Record event(RecordType type, std::uint64_t time);
    void add(const Record& record);

   private:
    std::uint64_t numbered(RecordType type, const std::array<std::uint64_t, 4>& fields, std::size_t count);

    Recorder& recorder_;
    std::lock_guard<std::mutex> lock_;
  };

  // Describes this process in the file.
  Recorder();

  Writer writer() { return Writer(*this); }
  // Says what could not be done, once however often it happens.
  void notice(std::string_view code, const std::string& detail) noexcept;
  void describe_device(int ordinal);
  void flush();
  void finish();  // nothing is written after this

  // False in a forked child, which has a copy of us but neither our threads nor our GPU.
  bool in_own_process() const;

 private:
  void write_chunk();

  std::mutex mutex_;
  std::string path_;
  int pid_;
  std::uint32_t writer_id_;
  std::string payload_;
  std::uint64_t last_time_ = 0;
  bool is_closed_ = false;
  std::uint64_t next_name_ = 1;
  std::uint64_t next_shape_ = 1;
  std::uint64_t next_frame_ = 1;
  std::map<std::string, std::uint64_t, std::less<>> names_;
  std::map<Shape, std::uint64_t> shapes_;
  std::map<std::array<std::uint64_t, 4>, std::uint64_t> frames_;
  std::set<std::string> notices_;
  std::set<int> devices_;
  std::set<int> devices_in_use_;
};

// Numbers that were given out by one recorder mean nothing to the next.
Recorder& recorder();
// For each time that `profile` attaches.
void begin_new_recording();

// Every way into the agent goes through this: whatever fails, the program carries on.
template <class Action>
void guarded(std::string_view notice_code, Action&& action) noexcept {
  try {
    action();
  } catch (const std::exception& error) {
    recorder().notice(notice_code, error.what());
  }
}

}  // namespace kw::agent
