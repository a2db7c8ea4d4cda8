// A device's kernels, copies and graphs as one list. There may be millions, so each takes eight bytes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "model/run.h"

namespace kw::timeline {

struct Work {
  const DeviceSpan* span = nullptr;
  const KernelLaunch* launch = nullptr;  // a graph has neither this nor a copy
  const MemoryCopy* copy = nullptr;
};

// Most files are in order already, and a stable sort takes a buffer of half their size.
template <class Item, class Key>
void put_in_order(std::vector<Item>& items, Key key) {
  if (!std::ranges::is_sorted(items, {}, key)) std::ranges::stable_sort(items, {}, key);
}

class WorkList {
 public:
  WorkList() = default;
  // What was placed on the device and passes the test, in order of start.
  template <class Test>
  WorkList(const Run& run, std::uint16_t device, Test is_wanted) : run_(&run) {
    const std::size_t count = run.launches.size() + run.copies.size() + run.graphs.size();
    numbers_.reserve(count);
    for (std::size_t number = 0; number < count; ++number) {
      const Work work = numbered(number);
      if (work.span->placed() && work.span->device == device && is_wanted(work)) numbers_.push_back(number);
    }
    put_in_order(numbers_, [&](std::size_t number) { return numbered(number).span->start_ns; });
  }

  [[nodiscard]] std::size_t size() const { return numbers_.size(); }
  Work operator[](std::size_t position) const { return numbered(numbers_[position]); }

 private:
  // Launches come first, then copies, then graphs.
  [[nodiscard]] Work numbered(std::size_t number) const {
    if (number < run_->launches.size()) return {&run_->launches[number].span, &run_->launches[number]};
    number -= run_->launches.size();
    if (number < run_->copies.size()) return {&run_->copies[number].span, nullptr, &run_->copies[number]};
    return {&run_->graphs[number - run_->copies.size()]};
  }

  const Run* run_ = nullptr;
  std::vector<std::size_t> numbers_;
};

}  // namespace kw::timeline
