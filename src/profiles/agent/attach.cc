#include "profiles/agent/attach.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "profiles/agent/injection.h"
#include "profiles/agent/protocol.h"
#include "profiles/agent/run_file.h"

namespace kw {
namespace {

namespace protocol = agent_protocol;
using Clock = std::chrono::steady_clock;

bool is_alive(int pid) {
  const std::string state = process_status(pid, "State");
  return !state.empty() && !state.starts_with('Z');
}

// A launcher such as torchrun leaves the GPU to its children.
void find_descendants_with_cuda(int pid, std::vector<std::string>& found) {
  std::error_code has_ended;
  for (const fs::directory_entry& task :
       fs::directory_iterator(fmt::format("/proc/{}/task", pid), has_ended)) {
    std::ifstream children(task.path() / "children");
    for (int child = 0; children >> child;) {
      if (has_loaded(child, "libcuda.so")) found.push_back(std::to_string(child));
      find_descendants_with_cuda(child, found);
    }
  }
}

void expect_fit(int pid) {
  if (!is_alive(pid)) throw Error("there is no such process", "`nvidia-smi` lists those that use a GPU");
  if (to_lower(process_status(pid, "State")).starts_with('t') && process_status(pid, "TracerPid") == "0")
    throw Error("it is stopped", fmt::format("let it go on with `kill -CONT {}`", pid));
  if (has_loaded(pid, "libcuda.so")) return;
  std::vector<std::string> others;
  find_descendants_with_cuda(pid, others);
  throw Error("it has not started CUDA", others.empty()
                                             ? "`nvidia-smi` lists the processes that have"
                                             : "attach to one that it started: " + join(others, ", "));
}

void expect_to_see(int pid, const fs::path& file) {
  std::error_code is_missing;
  if (fs::equivalent(file, fmt::format("/proc/{}/root{}", pid, fs::canonical(file).string()), is_missing))
    return;
  throw Error(fmt::format("it cannot see {}", file.string()),
              "if it runs in a container, run kernwright in there");
}

std::string settings_for(const AgentRequest& request, const fs::path& run_file, const std::string& session) {
  std::string block;
  const auto add = [&](std::string_view name, const std::string& value) {
    block += fmt::format("{}={}", name, value) + '\0';
  };
  for (const auto& [name, value] : request.settings) add(name, value);
  add(protocol::kRunFile, fs::canonical(run_file));
  add(protocol::kSession, session);
  if (const auto cupti = environment(protocol::kCupti)) add(protocol::kCupti, fs::absolute(*cupti));
  if (environment(protocol::kDebug)) add(protocol::kDebug, "1");
  return block;
}

// The lock that is held through the result keeps the agent recording.
Descriptor start_agent(const AgentRequest& request, int pid, const RunFile& run_file) {
  const std::string session = new_session_id();
  run_file.begin(session, request);
  Descriptor file(::open(run_file.path().c_str(), O_RDWR | O_CLOEXEC));
  if (!protocol::set_lock(file.get(), protocol::Side::kernwright, F_WRLCK))
    fail_errno("cannot lock " + run_file.path().string());
  struct stat owner{};
  if (::geteuid() == 0 && ::stat(fmt::format("/proc/{}", pid).c_str(), &owner) == 0 && owner.st_uid != 0 &&
      ::fchown(file.get(), owner.st_uid, owner.st_gid) != 0) {
    fail_errno("cannot give its user " + run_file.path().string());
  }
  expect_to_see(pid, agent_library());
  expect_to_see(pid, run_file.path());
  const std::string refusal = call_in_process(pid, fs::canonical(agent_library()), protocol::kAttachSymbol,
                                              settings_for(request, run_file.path(), session));
  if (!refusal.empty()) throw Error(refusal);
  return file;
}

void wait_for_agent(int pid, const Descriptor& file, std::chrono::duration<double> at_most) {
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < at_most && pending_interrupt() == 0 && is_alive(pid) &&
         protocol::is_held(file.get(), protocol::Side::agent)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

Error about(int pid, const Error& error) { return error.in(fmt::format("cannot attach to process {}", pid)); }

}  // namespace

std::vector<std::string> command_to_attach_to(int pid) {
  try {
    expect_fit(pid);
  } catch (const Error& error) {
    throw about(pid, error);
  }
  std::ifstream file(fmt::format("/proc/{}/cmdline", pid));
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) {
    if (!word.empty()) words.push_back(word);  // a program that renames itself pads with zeros
  }
  return words;
}

AgentRun attach_agent(const AgentRequest& request, int pid, std::chrono::duration<double> duration) {
  constexpr std::chrono::seconds kLongestLeaving{40};
  agent_library();
  RunFile run_file(request.output, request.command);
  Descriptor file;
  try {
    file = start_agent(request, pid, run_file);
  } catch (const Error& error) {
    fs::remove(run_file.path());
    throw about(pid, error);
  }
  notice(fmt::format("recording process {} for {}; Ctrl-C ends the recording, not the program", pid,
                     format_duration(duration.count() * 1e9)));
  const Clock::time_point start = Clock::now();
  wait_for_agent(pid, file, duration);
  clear_interrupt();
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  protocol::set_lock(file.get(), protocol::Side::kernwright, F_UNLCK);
  wait_for_agent(pid, file, kLongestLeaving);
  check_interrupt();

  run_file.end({});
  return collect_run(run_file, {.outcome = {.exit_status = 0, .seconds = seconds}, .runs_on = is_alive(pid)});
}

}  // namespace kw
