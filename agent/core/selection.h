// Which launches are measured, and how. Counters cost a tenth of a second for each kernel, so they go to
// the kernels that hold the time, at a launch like those that hold it, and only where that is safe.
//
//   A kernel of the user's own may run only once, so its first launch is replayed if that is harmless.
//   Any other is first watched in the trace. It falls due once it has a share of the recent time.
//   A kernel that is due is replayed where that is harmless. Elsewhere each pass takes a launch of its own.
//   If its launches later prove unlike the measured one, it falls due again.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/history.h"
#include "core/launch.h"

namespace kw::agent {

enum class Method : std::uint8_t { none, replay, one_pass };

class Selection {
 public:
  // A host that runs far ahead of the GPU has issued all its launches before the trace shows the first.
  // `look` asks for the GPU to catch up, and for review(), before the choice is made.
  enum class Request : std::uint8_t { nothing, look, measure };

  // Counts a launch. Cheap enough to ask of every one.
  Request note_launch(const LaunchCall& launch);
  // Takes in the trace's new records. `is_whole` says that the GPU is idle and all have been delivered.
  void review(bool is_whole);

  // The rest are for use while the program's other threads are kept out of the driver.
  Method method_for(const LaunchCall& launch);
  // Whether the launch is the next pass of the kernel that has the counters.
  bool continues_turn(const LaunchCall& launch);
  void took_pass(const LaunchCall& launch);
  void measured(const LaunchCall& launch, double duration_ns);
  // The GPU did not fall idle, or CUPTI failed. A kernel gets a few tries.
  void failed(const LaunchCall& launch);
  // The counters were given back, and any passes taken so far are lost.
  void end_turn();
  bool has_turn();

  // Whether the GPU has been given work since it was last idle that may wait for the host's next step.
  bool work_may_wait_for_host();
  // The program has waited for the GPU by itself.
  void note_sync();
  // The GPU was idle, and the program then stood still for this long.
  void note_pause(std::chrono::nanoseconds length);

  // For a graph's kernel, which can only be replayed. The first says whether it may be run on the side.
  bool admits_node(const LaunchCall& launch, bool graph_has_branches);
  bool is_any_due(const std::vector<KernelKey>& keys);

  // At the end, says which of the kernels that matter have no counters, and why.
  void report_unmeasured();

 private:
  struct Kernel {
    std::string name;
    bool is_users = false;   // so it may wait for anything. A library's kernel waits for nothing
    bool is_chosen = false;  // by --kernel, and not for communication
    bool ran_alone = false;  // so it does not wait for another stream
    bool may_meet = false;   // it was launched where another stream could run beside it
    bool reaches_host = false;
    bool starts_a_timing = false;  // XLA's autotuner holds the stream with it, until what it times is queued
    bool due = false;
    int tries = 0;
    std::uint64_t launches = 0;
    std::uint64_t next_look = 0;
    std::uint64_t last_seen = 0;  // in launches of all kernels
    std::uint64_t longest_absence = 0;
    double total_ns = 0;
    double weight_ns = 0;  // the same, fading
    Durations durations;
    std::vector<double> measured_ns;
    std::string_view obstacle;  // the notice for why it was last passed over

    bool may_wait() const { return is_users && (reaches_host || (may_meet && !ran_alone)); }
    bool lacks_counters() const;
  };
  struct Issue {
    std::uint32_t correlation = 0;
    KernelKey predecessor = kNoKernel;
  };

  Kernel* find_or_add(const LaunchCall& launch);
  bool wants_look(Kernel& kernel);
  bool must_wait_its_turn(const LaunchCall& launch);
  bool can_afford(const Kernel& kernel) const;
  void choose_next();

  std::mutex mutex_;
  std::unordered_map<KernelKey, Kernel> kernels_;
  std::vector<Issue> issues_ = std::vector<Issue>(1 << 17);  // by correlation, round and round
  std::deque<TracedWork> recent_;
  std::uint64_t launches_ = 0;
  std::uint64_t measured_ = 0;
  int looks_ = 0;
  bool work_may_wait_ = false;
  bool is_being_timed_ = false;
  std::optional<CUstream> awaiting_partner_;  // the stream of the last launch, if that may be waiting

  // CUPTI steps through the passes by itself, whichever kernel comes, so one kernel takes them all in turn.
  KernelKey turn_ = kNoKernel;
  KernelKey turn_place_ = kNoKernel;  // the predecessor of its last pass
  CUcontext turn_context_ = nullptr;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::duration<double> paused_{};
};

Selection& selection();
// Forgets all kernels, for a new recording.
void begin_new_selection();

}  // namespace kw::agent
