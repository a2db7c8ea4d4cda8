// The agent records only a code and a detail. The words are here, so that old files get new advice.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/demangle.h"
#include "base/text.h"
#include "profiles/kwrun/format.h"
#include "profiles/kwrun/parts.h"

namespace kw::kwrun {
namespace {

struct Wording {
  std::string_view code;
  std::string_view what;
  std::string_view why;  // {} is the agent's detail
  std::string_view cure;
};

constexpr std::string_view kCureOnJetson =
    "Jetson gives its counters to root alone: run `kernwright profile --sudo -- COMMAND`";

constexpr std::string_view kCureByReplay =
    "add --always-replay if nothing else writes the program's memory, or if this run's results do not matter";

constexpr Wording kWordings[] = {
    {notice::kNoCupti, "all GPU activity", "CUPTI could not be loaded: {}",
     "install the CUDA toolkit or run `pip install nvidia-cuda-cupti` (nvidia-cuda-cupti-cu12 for CUDA 12), "
     "or set KERNWRIGHT_CUPTI to a libcupti.so"},
    {notice::kCuptiTaken, "some or all GPU activity",
     "another tool holds CUPTI, most likely torch.profiler, and a process can have only one: {}",
     "switch off torch.profiler and any other profiler or debugger for this run, or give its trace to "
     "`kernwright explain`"},
    {notice::kCountersDenied, "hardware counters", "the driver gives them to administrators only: {}",
     "run `kernwright profile --sudo -- COMMAND`; or allow all users with `echo 'options nvidia "
     "NVreg_RestrictProfilingToAdminUsers=0' | sudo tee /etc/modprobe.d/nvidia-profiling.conf`, rebuild the "
     "initramfs and reboot; in a container root is not enough, so start it with `--cap-add=SYS_ADMIN`"},
    {notice::kCountersBusy, "hardware counters of some kernels", "another program was using them: {}",
     "stop the other profiler, or pause DCGM with `dcgmi profile --pause`"},
    {notice::kCountersFailed, "hardware counters of some kernels", "{}",
     "set KERNWRIGHT_AGENT_DEBUG=1 to see each step; MIG, vGPU and sandboxed containers may have no "
     "counters"},
    {notice::kUnknownMetrics, "some of --metrics", "there is no {}",
     "`kernwright profile --list-metrics` lists those of this GPU"},
    {notice::kNotReplayed, "counters of communication kernels",
     "replaying a kernel that waits for another GPU would hang: {}", ""},
    {notice::kCountReached, "counters of later kernels", "the limit of {} was reached",
     "raise --count, or choose kernels with --kernel and --skip"},
    {notice::kTooFewLaunches, "counters of kernels with few launches",
     "without a replay each pass takes a launch of its own, and there were too few of {}",
     "run more steps, choose the kernel with --kernel, or add --always-replay"},
    {notice::kMayWait, "counters of kernels that may wait for others",
     "measuring runs a kernel alone, which would break one that waits for another stream or for the host: {}",
     "add --always-replay if they wait for nothing"},
    {notice::kUnlikeLaunches, "counters of kernels whose launches differ",
     "passes taken from launches of unlike length would not add up: {}", kCureByReplay},
    {notice::kOutOfTime, "counters of some kernels",
     "measuring had used its share of the run's time before {}",
     "run for longer, or choose them with --kernel"},
    {notice::kNotRepeated, "what needs an extra run of a kernel",
     "putting memory back could undo what others write meanwhile, or take seconds, so there is nothing on {}",
     kCureByReplay},
    {notice::kUnknownPython, "lines of Python", "the frames of Python {} cannot be read",
     "CPython 3.10 to 3.14 can, in the usual build with its global lock"},
    {notice::kNoHostSamples, "where the host is while the GPU idles", "the system refused {}",
     "allow that system call in the container's seccomp profile; perf_event_open also needs "
     "kernel.perf_event_paranoid to be 2 or less"},
    {notice::kNoLoad, "the GPU's load over time", "{}",
     "PM sampling needs the CUPTI of CUDA 12.6 or later, and the GPU's counters to itself"},
    {notice::kNoMigrations, "page faults of managed memory", "{}", ""},
    {notice::kNoSamples, "source lines of some kernels", "CUPTI placed no sample in {}",
     "choose one kernel with --kernel, and give it more work if it is very short"},
    {notice::kNeverIdle, "counters of some kernels", "earlier work still kept the GPU busy after {} s",
     "measuring needs the GPU to itself, so stop persistent kernels or synchronise more often"},
    {notice::kGraphNotMeasured, "counters of some kernels in CUDA graphs", "{}",
     "launch those kernels once outside the graph"},
    {notice::kNotRestored, "the program's results", "GPU memory could not be put back after an extra run: {}",
     "do not trust what it computed in this run; `--set none` without `--lines` runs nothing twice"},
    {notice::kSamplingFailed, "source lines of some kernels", "{}", ""},
    {notice::kBlocksFailed, "the block map", "{}",
     "it needs libsanitizer-public.so from the CUDA toolkit or from `pip install nvidia-cuda-sanitizer-api`; "
     "KERNWRIGHT_SANITIZER can name it"},
    {notice::kBlocksInGraph, "launches from CUDA graphs", "the probe cannot follow {} into a graph",
     "launch the kernel once outside the graph"},
    {notice::kUnfinished, "some kernels and copies", "{} had not finished when the program ended",
     "synchronise before the program exits"},
    {notice::kAgentFailed, "part of the run", "the agent failed: {}",
     "set KERNWRIGHT_AGENT_DEBUG=1 to see each step"},
};

std::string first_few(std::string_view code, std::vector<std::string> details) {
  constexpr std::size_t kShown = 3;
  if (code == notice::kNotReplayed || code == notice::kBlocksInGraph || code == notice::kTooFewLaunches ||
      code == notice::kNoSamples || code == notice::kMayWait || code == notice::kUnlikeLaunches ||
      code == notice::kOutOfTime) {
    std::ranges::transform(details, details.begin(), template_name);
    std::set<std::string> seen;
    std::erase_if(details, [&](const std::string& name) { return !seen.insert(name).second; });
  }
  if (details.size() > kShown) {
    const std::size_t more = details.size() - kShown;
    details.resize(kShown);
    details.push_back(fmt::format("and {} more", more));
  }
  return join(details, ", ");
}

}  // namespace

std::vector<AgentNotice> word_notices(const std::map<std::string, std::vector<std::string>>& details,
                                      bool on_jetson) {
  std::vector<AgentNotice> notices;
  for (const auto& [code, said] : details) {
    const std::string detail = first_few(code, said);
    const auto* wording = std::ranges::find(kWordings, code, &Wording::code);
    if (wording == std::end(kWordings)) {
      notices.push_back({code, code, detail, ""});  // from a newer agent
      continue;
    }
    const bool needs_root = on_jetson && code == notice::kCountersDenied;
    notices.push_back({code, std::string(wording->what), replace_all(wording->why, "{}", detail),
                       std::string(needs_root ? kCureOnJetson : wording->cure)});
  }
  return notices;
}

}  // namespace kw::kwrun
