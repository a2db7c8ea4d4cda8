// Chooses contents for the tensors that steer a kernel: its indices, lengths and offsets.
#pragma once

#include <functional>

#include "commands/check/choices.h"

namespace kw::check {

class Steering {
 public:
  // Checks one kernel, and says what it had to choose.
  using Check = std::function<Checked(const ascend::CheckOptions&)>;

  // `open` is the check with no contents, and is returned unless it is undecided and some contents decide it.
  // `rows` is how many tokens the kernel has, if that is known. Contents that served once are tried first.
  Checked choose(Checked open, const ascend::CheckOptions& options, const Check& check, std::int64_t rows = 0,
                 std::size_t max_tries = kMaxTries);

  static constexpr std::size_t kMaxTries = 24;

  enum class Pattern : std::uint8_t { indices, ones, ends, zeros, offsets, lengths };
  using Choice = std::map<std::string, Pattern>;

 private:
  Choice last_;
};

}  // namespace kw::check
