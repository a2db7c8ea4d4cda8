// The files that one run is recorded in.
//
// A run never records over an earlier one. If `-o main.kwrun` is taken, it goes to the first free name such
// as main-2.kwrun, and moves to main.kwrun only once it has succeeded. The run's own file moves first, and
// its ranks' files are found under either name, so main.kwrun opens whole at every moment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/process.h"
#include "profiles/agent/run.h"

namespace kw {

class RunFile {
 public:
  // An empty `asked` means the first free name of run.kwrun, run-2.kwrun, ...
  RunFile(const fs::path& asked, const std::vector<std::string>& command);

  const fs::path& path() const { return path_; }
  // The run's own file, then one for each rank.
  std::vector<fs::path> files() const;
  // The name that was asked for, for as long as an earlier run holds it.
  const std::optional<fs::path>& earlier() const { return earlier_; }

  void begin(const std::string& session, const AgentRequest& request) const;
  void end(const Outcome& outcome) const;
  void append(const std::string& records) const;

  void replace_earlier();

 private:
  fs::path path_;
  std::optional<fs::path> earlier_;
};

}  // namespace kw
