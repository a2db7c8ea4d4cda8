// One run of `kernwright nvcc`: what its steps share.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/process.h"
#include "commands/port/build/nvcc_line.h"
#include "commands/port/nvcc/journal.h"
#include "commands/port/nvcc/toolkit.h"

namespace kw::port {

struct Session {
  const Toolkit& toolkit;
  const NvccLine& line;
  TempDir scratch;
  std::vector<CompiledUnit> units;

  [[nodiscard]] bool is_dry() const { return line.has("dryrun"); }

  // Prints "#$ text" under -v and -dryrun, as nvcc does. CMake reads these lines.
  void trace(std::string_view text) const;
  // The program keeps our standard streams. Gives its status, or 0 under -dryrun.
  [[nodiscard]] int execute(const std::vector<std::string>& argv) const;
};

// Throws if the two name one file.
void refuse_to_overwrite(const std::string& input, const std::string& output);

// As Session::execute, outside a session.
int stand_in_for(const std::vector<std::string>& argv);

}  // namespace kw::port
