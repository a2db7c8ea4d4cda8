#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace kw::triage {

struct Options {
  std::vector<std::string> command;
  std::optional<fs::path> bundle;
  std::optional<fs::path> core;
  std::optional<fs::path> from;  // a bundle, to examine in place of a run
  std::optional<fs::path> baseline;
  std::optional<fs::path> edited_source;  // for an ahead-of-time experiment
  std::optional<fs::path> source;         // the compiler's source tree
  std::optional<std::string> debugger;    // "none", or a program; else gdb or cuda-gdb
  double timeout_seconds = 600;
  bool lower_only = false;
  bool assume_npu = false;
  bool isolate = true;
  bool use_device = true;
  bool shrink = false;
  bool quiet = false;  // the command's output is only recorded

  std::optional<fs::path> patch;
  std::optional<std::string> build;
  std::optional<std::int64_t> reruns;  // with the patch; else as many as the failure's rate calls for
  bool assume_yes = false;
  bool recover = false;

  std::function<void(int pid)> on_start;  // told of each run of the command
};

}  // namespace kw::triage
