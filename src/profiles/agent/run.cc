#include "profiles/agent/run.h"

#include <fmt/core.h>
#include <regex.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/pattern.h"
#include "base/text.h"
#include "profiles/agent/host_lines.h"
#include "profiles/agent/protocol.h"
#include "profiles/agent/run_file.h"

namespace kw {
namespace {

namespace protocol = agent_protocol;

using Environment = std::vector<std::pair<std::string, std::optional<std::string>>>;

Environment agent_environment(const AgentRequest& request, const fs::path& run_file,
                              const std::string& session) {
  const std::string agent = agent_library().string();
  Environment variables;
  // We may be running under another `kernwright`, whose settings are not ours.
  for (const char* name : protocol::kSettings) variables.emplace_back(name, std::nullopt);
  for (const auto& [name, value] : request.settings) variables.emplace_back(name, value);
  variables.emplace_back("CUDA_INJECTION64_PATH", agent);
  variables.emplace_back("NVTX_INJECTION64_PATH", agent);
  variables.emplace_back(protocol::kRunFile, fs::absolute(run_file).string());
  variables.emplace_back(protocol::kSession, session);
  if (const auto rank = protocol::rank_in_environment()) {
    variables.emplace_back(protocol::kOwnRank, std::to_string(*rank));
  }
  if (request.preload) {
    if (agent.find_first_of(" :") != std::string::npos) {
      fail("{} cannot be preloaded, because its path has a space or a colon", agent);
    }
    const std::optional<std::string> others = environment("LD_PRELOAD");
    variables.emplace_back("LD_PRELOAD", others ? *others + ":" + agent : agent);
  }
  return variables;
}

// The environment goes through a private file: on sudo's command line, any secret in it would be
// shown to every user and kept in the system's log.
void wrap_in_sudo(Program& program, const fs::path& private_folder) {
  std::map<std::string, std::optional<std::string>> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      variables[std::string(text.substr(0, equals))] = text.substr(equals + 1);
  }
  for (const auto& [name, value] : program.environment) variables[name] = value;
  std::string content;
  for (const auto& [name, value] : variables) {
    if (value) content += name + '=' + *value + '\0';
  }
  const fs::path file = private_folder / "environment";
  write_file(file, content, fs::perms::owner_read | fs::perms::owner_write);

  program.environment.clear();
  program.argv.insert(
      program.argv.begin(),
      {"sudo", "--", (private_library_folder() / "kernwright-as-user").string(), file.string()});
}

// Schedulers warn a job with SIGUSR1 or SIGUSR2, which would otherwise end us and not reach it.
class UserSignalRelay {
 public:
  UserSignalRelay() = default;
  UserSignalRelay(const UserSignalRelay&) = delete;
  UserSignalRelay& operator=(const UserSignalRelay&) = delete;
  ~UserSignalRelay() { child = 0; }

  static void start(int pid) {
    child = pid;
    for (const int signal : {SIGUSR1, SIGUSR2}) {
      std::signal(signal, [](int received) {
        if (const int target = child; target != 0) ::kill(target, received);
      });
    }
  }

 private:
  static inline std::atomic<int> child = 0;
};

fs::path part_of_this_build(const char* name, std::string_view needs) {
  fs::path path = private_library_folder() / name;
  if (!fs::exists(path)) {
    throw Error(fmt::format("{} is missing", path.string()),
                fmt::format("it is built only where {} are found: run ./dev setup, and build again", needs));
  }
  return path;
}

}  // namespace

fs::path agent_library() {
  return part_of_this_build("libkernwright-agent.so", "the headers of CUDA and CUPTI");
}

fs::path block_probe() {
  return part_of_this_build("block-probe.fatbin", "nvcc and the Sanitizer API's headers");
}

std::string kernel_expression(const std::string& typed) {
  if (typed.empty()) fail("--kernel is empty");
  // The two Perl idioms that people type from habit, and that POSIX would silently misread.
  std::string expression = replace_all(replace_all(typed, "\\d", "[0-9]"), "(?:", "(");
  regex_t compiled;
  if (const int error = ::regcomp(&compiled, expression.c_str(), REG_EXTENDED | REG_NOSUB); error != 0) {
    std::array<char, 128> reason{};
    ::regerror(error, &compiled, reason.data(), reason.size());
    fail("--kernel '{}' is not a regular expression: {}", typed, to_lower(reason.data()));
  }
  ::regfree(&compiled);
  const Pattern also_valid_for_reports(typed);
  return expression;
}

AgentRun run_with_agent(const AgentRequest& request) {
  program_of(request.command);
  const bool through_sudo = request.sudo && find_program("sudo");
  if (request.sudo && !through_sudo && ::geteuid() != 0) fail("--sudo was given, but sudo is not installed");

  const std::string session = new_session_id();
  agent_library();
  RunFile run_file(request.output, request.command);
  Program program{.argv = request.command,
                  .environment = agent_environment(request, run_file.path(), session),
                  .out = Stream::forward,
                  .err = Stream::forward,
                  .inherit_stdin = true,
                  .on_start = UserSignalRelay::start,
                  .pass_signals = true};
  std::optional<TempDir> private_folder;
  if (through_sudo) wrap_in_sudo(program, private_folder.emplace().path());

  run_file.begin(session, request);
  AgentRun run;
  {
    const UserSignalRelay relay;
    run.outcome = run_program(program);
  }
  run_file.end(run.outcome);
  return collect_run(run_file, std::move(run));
}

std::string new_session_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

AgentRun collect_run(RunFile& run_file, AgentRun run) {
  try {
    run.recording = read_recording_file(run_file.path());
    if (const std::string lines = look_up_host_lines(run.recording.unknown_addresses); !lines.empty()) {
      run_file.append(lines);
      run.recording = {};
      run.recording = read_recording_file(run_file.path());
    }
  } catch (const Error& error) {
    throw error.in(run_file.path().string());
  }
  run.files = run_file.files();
  if (went_well(run)) run_file.replace_earlier();
  run.earlier = run_file.earlier();
  run.files = run_file.files();
  if (run.earlier && !has_gpu_work(run)) {
    for (const fs::path& file : std::exchange(run.files, {})) fs::remove(file);
  }
  return run;
}

bool has_gpu_work(const AgentRun& run) {
  return !run.recording.run.launches.empty() || !run.recording.run.copies.empty();
}

bool went_well(const AgentRun& run) {
  return run.outcome.succeeded() && has_gpu_work(run) && run.recording.damaged_bytes == 0 &&
         without_parts(run.files).size() == 1;
}

std::optional<std::string> how_it_was_cut(const AgentRun& run) {
  const Recording& recording = run.recording;
  std::vector<std::string> signs;
  if (run.outcome.signal) signs.push_back("the program " + run.outcome.describe());
  if (recording.damaged_bytes != 0)
    signs.push_back(count_of(recording.damaged_bytes, "byte") + " of its records are truncated or damaged");
  if (recording.run.dropped_records != 0)
    signs.push_back("it lost " + count_of(recording.run.dropped_records, "record"));
  if (signs.empty() && !recording.unended.empty()) {
    signs.push_back(recording.unended.front() +
                    " was killed, left through _exit, could not write its records or is still running");
  }
  return signs.empty() ? std::nullopt : std::optional(join(signs, ", and "));
}

Skipped why_nothing_was_recorded(const AgentRun& run) {
  const std::optional<std::string> cut = how_it_was_cut(run);
  if (cut && run.recording.agent_notices.empty())
    return {"everything", "the run was cut short before any work of the GPU was recorded: " + *cut};
  if (run.recording.run.processes.empty()) {
    return {"everything",
            "the program never started CUDA; check that it finds a GPU (`kernwright doctor`), and that no "
            "wrapper "
            "clears CUDA_INJECTION64_PATH or starts it in a container"};
  }
  if (!run.recording.agent_notices.empty()) {
    const AgentNotice& first = run.recording.agent_notices.front();
    return {first.what, first.cure.empty() ? first.why : first.why + "; " + first.cure};
  }
  return {"everything", "the program started CUDA, but gave the GPU no work while it was being recorded"};
}

}  // namespace kw
