// Puts what the interpreter found into words.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/triage/values/bisection.h"
#include "commands/triage/values/routines.h"

namespace kw::triage {

// One kernel of one run.
struct Recorded {
  const fs::path& folder;
  const PassTrace& trace;
  const Lowering& lowering;
};

struct Accusation {
  Finding finding;
  Culprit culprit;
  std::string property;             // "the values of C", "a race in shared memory"
  std::optional<Location> routine;  // in a header, if the fault is there
};

struct ValueVerdict {
  std::optional<Accusation> wrong;
  std::vector<Finding> own_faults;  // of the source, apart from what a pass then does to it
  std::optional<Coverage> coverage;
  std::vector<Skipped> skipped;
  std::vector<InstalledRoutine> changed_routines;  // that the kernel calls, and that are not as modelled
};

// Holds the kernel to its own source, or to that of `original`: the same kernel in another run.
ValueVerdict judge_values(const Recorded& kernel, const std::optional<Recorded>& original = {});

}  // namespace kw::triage
