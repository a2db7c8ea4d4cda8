// From a call stack to what a person wants of it: the line of their own code, the operator, and whether the
// host is fetching data or tuning kernels.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/run.h"

namespace kw::timeline {

struct Site {
  NameId file = 0;  // 0 where the profile has no stacks
  std::uint32_t line = 0;
  NameId operation = 0;  // "aten::linear", or 0
  NameId shapes = 0;     // of its inputs, or of its forward operator's: "(64x512, 512x512)"
  NameId os_call = 0;    // that the thread is blocked in: "[read]"

  auto operator<=>(const Site&) const = default;
};

// Time, by the site that it is charged to.
class SiteTimes {
 public:
  void add(const Site& site, double nanoseconds);
  void add(const SiteTimes& other, double factor = 1);
  // These two match nothing where there is no line.
  [[nodiscard]] double on_line_of(const Site& site) const;
  void move_line_of(const Site& site, SiteTimes& to);
  [[nodiscard]] double total() const { return total_; }
  // The line with the most time, the operator that has most of that, and its heaviest shapes.
  [[nodiscard]] Site heaviest() const;

 private:
  std::map<Site, double> times_;
  double total_ = 0;
};

class Origins {
 public:
  struct Stack {
    Site site;
    bool loads_data = false;
    bool tunes = false;  // inside an autotuner, or a compiler that has one
    bool runs_backward = false;
    bool in_triton = false;
  };

  explicit Origins(const Run& run);

  [[nodiscard]] const Stack& of(FrameId stack) const { return stacks_.at(stack); }
  // A call from a thread without Python, such as autograd's, gets the line at which the main thread waits.
  [[nodiscard]] Site site_of(const HostSpan* call) const;
  // Those of the thread that issues the most, in order of time.
  [[nodiscard]] const std::vector<const HostSpan*>& samples(std::uint16_t process) const {
    return samples_.at(process);
  }

 private:
  std::vector<Stack> stacks_;
  std::vector<std::vector<const HostSpan*>> samples_;
};

// Whether a function or a range is named like one that fetches the next batch.
bool is_named_like_a_loader(std::string_view name);

}  // namespace kw::timeline
