// Checks whose values we choose, since the user gave none. A verdict then holds for those values, and says
// so.
#pragma once

#include <functional>

#include "ascend/compiled/host_tiling.h"
#include "commands/check/results.h"

namespace kw::check {

// The kernels of one operand.
struct Checked {
  std::vector<CheckedKernel> kernels;
  std::vector<Finding> findings;
  std::vector<Skipped> skipped;
  std::size_t unlaunched = 0;             // operators whose host code made no launch
  std::vector<Finding> doubted;           // each is also among the skipped
  std::vector<ascend::host::Need> needs;  // of the guessed tensors that it goes past
  std::vector<SetAside> set_aside;
  std::vector<std::string> left_out;
  std::vector<std::string> borrowed;

  Checked() = default;
  explicit Checked(ascend::CheckResult result);

  // Adds what was chosen to each kernel, and to the evidence of each finding.
  void note(const std::vector<std::string>& chosen);
  // Findings of its one kernel that may come from a choice are listed as skipped instead.
  void doubt(const std::function<bool(const Finding&)>& is_doubtful, const std::string& why);
  // Whether it has the same fault, doubted or not.
  bool has(const Finding& finding) const;
  // Kernels that share code share its faults, and those are listed once.
  void add(Checked more);
};

// A wrong shape or a wrong index can cause these in a sound kernel.
bool is_about_addresses(const Finding& finding);

bool is_between_cores(const Finding& finding);

// Those two kinds, and a read of what nothing wrote.
bool may_come_from_shapes(const Finding& finding);

// Whether nothing was found, and something was skipped.
bool is_undecided(const Checked& checked);

}  // namespace kw::check
