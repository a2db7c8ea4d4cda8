// The `explain` command: from any profile to one verdict for each kernel.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/load.h"
#include "model/report.h"
#include "model/run.h"

namespace kw::explain {

struct Options {
  std::size_t top = 3;                 // kernels that get a full verdict in text; JSON has them all
  std::optional<std::string> kernel;   // a pattern: only these kernels
  std::optional<std::string> metrics;  // a pattern: show these raw values
  bool details = false;                // lesser causes, every number, other block sizes
  bool are_ranks = false;              // add the files up, though nothing shows that they are one job
  std::optional<std::filesystem::path> baseline;
  std::optional<std::filesystem::path> latency;
  std::string program = "PROGRAM";  // the command line to quote when more counters are needed
};

// Several files are added up if they are the ranks of one job, and are otherwise kept apart.
Report explain_files(const std::vector<std::filesystem::path>& files, const Options& options);

Report explain_run(Run run, const Options& options, std::vector<LoadSample> load = {});

}  // namespace kw::explain
