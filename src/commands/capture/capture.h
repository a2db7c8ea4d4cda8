// `capture`: runs a program with the agent in it, replays what the agent saved, and keeps what comes back
// right.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/report.h"

namespace kw::capture {

struct Options {
  std::vector<std::string> command;
  std::optional<std::filesystem::path> output;
  std::optional<std::string> kernel;
  std::int64_t skip = 0;
  std::int64_t count = 1;
  bool is_whole = false;
};

Report run(const Options& options);

}  // namespace kw::capture
