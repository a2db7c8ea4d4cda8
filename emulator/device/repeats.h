// Timing loops launch one kernel hundreds of times on the same data. Such a launch need not run again:
//
//     for (int i = 0; i < 300; ++i) multiply<<<grid, block>>>(c, a, b);
//
// The second launch reads what the first read, so it would write to `c` what is there, and find the faults
// that were found. That holds if it has the same code, shape and arguments, and if nothing has since written
// to an allocation that the first one touched. A kernel that also reads what it writes must first be seen
// to leave that memory as it found it.
//
// The host can change its own memory unseen, and a clock changes by itself, so a launch that uses either
// always runs. So does one that overlapped another writer, with which it may have been talking.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "device/memory.h"

namespace kw::emulator {

struct Dispatch;

// The allocations that one launch has read and written.
class Touches {
 public:
  struct Touch {
    std::weak_ptr<Allocation> allocation;
    bool is_read = false;
    bool is_written = false;
  };

  // Its arguments and its packet are in the host's memory, and are compared byte for byte.
  Touches(Range arguments, Range packet) : arguments_(arguments), packet_(packet) {}

  // Before each access, of the bytes from `first` to `end`.
  void read(const AllocationPointer& allocation, u64 first, u64 end) {
    if (allocation->is_hosts()) {
      if (!arguments_.holds(first, end) && !packet_.holds(first, end)) leave_the_gpu();
    } else if (allocation->last_reader.load(std::memory_order_relaxed) != stamp_) {
      add(allocation, false);
    }
  }
  void write(const AllocationPointer& allocation) {
    if (allocation->last_writer.load(std::memory_order_relaxed) != stamp_) add(allocation, true);
  }
  // The launch has met something that the GPU's memory does not decide.
  void leave_the_gpu() {
    if (is_self_contained_.load(std::memory_order_relaxed)) is_self_contained_ = false;
  }

  // Once it has ended.
  bool is_self_contained() const { return is_self_contained_; }
  u64 stamp() const { return stamp_; }
  const std::vector<Touch>& all() const { return touches_; }

 private:
  void add(const AllocationPointer& allocation, bool is_write);

  const u64 stamp_ = next_stamp();
  const Range arguments_;
  const Range packet_;
  std::atomic<bool> is_self_contained_ = true;
  std::mutex mutex_;
  std::vector<Touch> touches_;
};

// Calls `run`, unless the launch is proved to repeat an earlier one. Then it gives it that one's counts.
void run_unless_repeated(Dispatch& dispatch, const std::function<void()>& run);

}  // namespace kw::emulator
