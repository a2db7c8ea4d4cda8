// Running a program with the agent in it, for `profile` and `threads`.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/process.h"
#include "model/finding.h"
#include "profiles/kwrun/kwrun.h"

namespace kw {

struct AgentRequest {
  std::vector<std::string> command;
  std::filesystem::path output;  // empty: the first of run.kwrun, run-2.kwrun, ... that is free
  std::vector<std::pair<const char*, std::string>> settings;  // see agent/protocol.h
  bool preload = false;                                       // so that the program can look up start_tracing
  bool sudo = false;
};

struct AgentRun {
  Outcome outcome;
  std::vector<std::filesystem::path> files;  // the run's own, then one for each rank
  std::optional<std::filesystem::path>
      earlier;  // the file asked for, if this run failed and left it as it was
  Recording recording;
  bool runs_on = false;  // a program that was attached to, whose outcome is that of the recording
};

// The program's output goes to our stderr; our stdin and our signals go to it.
AgentRun run_with_agent(const AgentRequest& request);

// The parts of that which attaching needs too. The second fills in the files and what they hold.
class RunFile;
std::string new_session_id();
AgentRun collect_run(RunFile& run_file, AgentRun run);

// Throws an Error that says what is missing if this build has no such part.
std::filesystem::path agent_library();
std::filesystem::path block_probe();

// --kernel as the agent takes it: a POSIX extended expression. Throws an Error if it is not one.
std::string kernel_expression(const std::string& typed);

bool has_gpu_work(const AgentRun& run);
// Only such a run may replace an earlier one's files.
bool went_well(const AgentRun& run);

// What shows that the run was cut short, so that its records may not be all. Nothing if it is whole.
std::optional<std::string> how_it_was_cut(const AgentRun& run);

// Why a run has nothing of the GPU in it.
Skipped why_nothing_was_recorded(const AgentRun& run);

}  // namespace kw
