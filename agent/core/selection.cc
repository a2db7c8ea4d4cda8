#include "core/selection.h"

#include <algorithm>
#include <atomic>
#include <functional>

#include "core/hazards.h"
#include "core/recorder.h"
#include "core/settings.h"
#include "model/kernel_owner.h"
#include "python/frames.h"

namespace kw::agent {
namespace {

namespace notice = kwrun::notice;

constexpr std::size_t kMostKernels = 1 << 14;
constexpr std::size_t kMostRecentWork = 1 << 12;
constexpr int kMostTries = 4;

// Of the recent time, for a library's kernel to be measured.
constexpr double kLeastShare = 0.004;
// A shorter kernel is bound by its launch, which its time shows without counters.
constexpr double kShortestKernelNs = 4000;
// So that the heaviest are measured first, and still need not wait for one that is rarely launched.
constexpr std::size_t kMostDueAtOnce = 6;

// Measuring may take this long, and a share of the program's own time on top.
constexpr double kSecondsAtOnce = 1.5;
constexpr double kShareOfTheRun = 0.25;
// For the user's own kernels. A Python program may be trying hundreds of variants of one.
constexpr double kSecondsForOwnKernels = 15;
constexpr double kSecondsForOwnKernelsInPython = 2.5;

std::atomic<Selection*> newest_selection = nullptr;

// With these the user has asked for certain counters, whatever they cost.
bool is_asked_for() { return settings().kernel || settings().lines || settings().always_replay; }

}  // namespace

bool Selection::Kernel::lacks_counters() const {
  if (!is_chosen || tries >= kMostTries) return false;
  if (measured_ns.empty()) return true;
  if (durations.empty() || !settings().wants_counters()) return false;
  const Durations::Place& typical = durations.heaviest();
  return typical.is_steady() &&
         std::ranges::none_of(measured_ns, [&](double ns) { return are_alike(ns, typical.recent_ns); });
}

Selection::Kernel* Selection::find_or_add(const LaunchCall& launch) {
  if (const auto known = kernels_.find(launch.key); known != kernels_.end()) return &known->second;
  if (kernels_.size() == kMostKernels) {
    std::erase_if(kernels_, [&](const auto& entry) {
      return entry.second.measured_ns.empty() && entry.second.last_seen + kMostKernels / 2 < launches_;
    });
    if (kernels_.size() == kMostKernels) return nullptr;
  }
  Kernel& kernel = kernels_[launch.key];
  kernel.name = launch.name;
  const bool communicates = kwrun::is_communication_kernel(kernel.name);
  const bool selected = settings().selects(launch.name);
  if (communicates && selected) recorder().notice(notice::kNotReplayed, kernel.name);
  kernel.starts_a_timing = kernel.name.find("DelayKernel") != std::string::npos;
  kernel.is_chosen = selected && !communicates && !kernel.starts_a_timing;
  kernel.is_users = !communicates && owner_of(kernel.name) == KernelOwner::user;
  kernel.reaches_host = kernel.is_users && hazards::reaches_host_memory(launch);
  kernel.due = kernel.is_chosen && (kernel.is_users || is_asked_for());
  kernel.next_look = settings().skip + 2;
  kernel.last_seen = launches_;
  return &kernel;
}

// At launches 2, 4, 8 and so on, and less often once it is measured. A program of many library kernels runs
// long enough without.
bool Selection::wants_look(Kernel& kernel) {
  constexpr int kMostLooks = 200;
  constexpr std::uint64_t kLastLook = 64;
  constexpr std::size_t kFewKernels = 12;
  if (kernel.launches < kernel.next_look) return false;
  const std::uint64_t counted = kernel.launches - settings().skip;
  kernel.next_look = kernel.launches + (kernel.measured_ns.empty() || counted < 4 ? counted : 3 * counted);
  if (!kernel.is_chosen || kernel.reaches_host || kernel.tries >= kMostTries || !can_afford(kernel))
    return false;
  // A kernel that was replayed at its first launch is not in the trace yet.
  if (counted == 2 && !kernel.measured_ns.empty()) return false;
  if (kernel.may_wait()) return ++looks_ <= kMostLooks;
  return counted <= kLastLook && (kernel.is_users || kernels_.size() <= kFewKernels) &&
         ++looks_ <= kMostLooks;
}

Selection::Request Selection::note_launch(const LaunchCall& launch) {
  const std::lock_guard lock(mutex_);
  issues_[launch.correlation % issues_.size()] = {launch.correlation, launch.predecessor};
  Kernel* kernel = find_or_add(launch);
  if (kernel == nullptr) return Request::nothing;
  kernel->longest_absence = std::max(kernel->longest_absence, ++launches_ - kernel->last_seen);
  kernel->last_seen = launches_;
  if (kernel->is_users && !kernel->may_meet && !kernel->ran_alone)
    kernel->may_meet = hazards::may_have_company(launch);
  is_being_timed_ = is_being_timed_ || kernel->starts_a_timing;
  // This may be the very launch that the last one waits for.
  const bool may_be_awaited =
      is_being_timed_ || (awaiting_partner_ && *awaiting_partner_ != launch.config.hStream);
  awaiting_partner_ = kernel->may_wait() ? std::optional(launch.config.hStream) : std::nullopt;
  if (++kernel->launches > settings().skip && (!may_be_awaited || settings().always_replay)) {
    if (launch.key != turn_ && wants_look(*kernel)) return Request::look;
    if (kernel->due && !must_wait_its_turn(launch)) return Request::measure;
  }
  work_may_wait_ = work_may_wait_ || kernel->may_wait();
  return Request::nothing;
}

// The kernel that has the turn may never come again. It is given twice as long as it has ever stayed away.
bool Selection::must_wait_its_turn(const LaunchCall& launch) {
  if (turn_ == kNoKernel || (launch.key == turn_ && launch.context == turn_context_)) return false;
  const auto holder = kernels_.find(turn_);
  return holder != kernels_.end() &&
         launches_ - holder->second.last_seen <= 2 * holder->second.longest_absence + 2;
}

bool Selection::can_afford(const Kernel& kernel) const {
  if (is_asked_for()) return true;
  const std::chrono::duration<double> own_time = std::chrono::steady_clock::now() - start_ - paused_;
  const double for_users = python::is_running() ? kSecondsForOwnKernelsInPython : kSecondsForOwnKernels;
  return paused_.count() <
         std::max(kSecondsAtOnce + kShareOfTheRun * own_time.count(), kernel.is_users ? for_users : 0);
}

void Selection::review(bool is_whole) {
  constexpr double kFading = 0.9;
  const std::vector<TracedWork> arrived = collect_traced_work();
  const std::lock_guard lock(mutex_);
  if (!arrived.empty()) {
    for (auto& [key, kernel] : kernels_) kernel.weight_ns *= kFading;
  }
  for (const TracedWork& work : arrived) {
    if (recent_.size() == kMostRecentWork) recent_.pop_front();
    recent_.push_back(work);
    const auto found = kernels_.find(work.kernel);
    if (found == kernels_.end()) continue;
    const auto nanoseconds = static_cast<double>(work.end - work.start);
    const Issue& issue = issues_[work.correlation % issues_.size()];
    found->second.durations.add(issue.correlation == work.correlation ? issue.predecessor : kNoKernel,
                                nanoseconds);
    found->second.total_ns += nanoseconds;
    found->second.weight_ns += nanoseconds;
  }
  if (is_whole) {
    // Once the list is full, the partners of its oldest entries may have left it.
    const std::uint64_t cut = recent_.size() == kMostRecentWork ? recent_[kMostRecentWork / 2].start : 0;
    std::vector<TracedWork> work(recent_.begin(), recent_.end());
    for (TracedWork& each : work) each.kernel = each.start < cut ? kNoKernel : each.kernel;
    for (const KernelKey key : kernels_that_ran_alone(std::move(work))) {
      if (const auto found = kernels_.find(key); found != kernels_.end()) found->second.ran_alone = true;
    }
    recent_.clear();
  }
  choose_next();
}

void Selection::choose_next() {
  double whole = 0;
  for (const auto& [key, kernel] : kernels_) whole += kernel.weight_ns;
  std::vector<Kernel*> candidates;
  for (auto& [key, kernel] : kernels_) {
    if (kernel.durations.empty() || key == turn_) continue;
    kernel.due = false;
    if (!kernel.lacks_counters() || (kernel.may_wait() && !settings().always_replay)) continue;
    if (kernel.is_users || is_asked_for()) {
      kernel.due = can_afford(kernel);
    } else if (kernel.weight_ns >= kLeastShare * whole &&
               kernel.durations.heaviest().recent_ns >= kShortestKernelNs) {
      candidates.push_back(&kernel);
    } else {
      continue;
    }
    if (!can_afford(kernel)) kernel.obstacle = notice::kOutOfTime;
  }
  std::ranges::sort(candidates, std::greater(), &Kernel::weight_ns);
  candidates.resize(std::min(candidates.size(), kMostDueAtOnce));
  for (Kernel* kernel : candidates) kernel->due = can_afford(*kernel);
}

Method Selection::method_for(const LaunchCall& launch) {
  const std::lock_guard lock(mutex_);
  const auto found = kernels_.find(launch.key);
  if (found == kernels_.end()) return Method::none;
  Kernel& kernel = found->second;
  const auto pass_over = [&](std::string_view obstacle) {
    if (!obstacle.empty()) kernel.obstacle = obstacle;
    if (!obstacle.empty() && launch.key != turn_) kernel.due = false;
    work_may_wait_ = work_may_wait_ || kernel.may_wait();
    return Method::none;
  };
  if (!kernel.due || must_wait_its_turn(launch)) return pass_over({});
  if (kernel.measured_ns.empty() && measured_ >= settings().count) {
    recorder().notice(notice::kCountReached, std::to_string(settings().count));
    kernel.is_chosen = kernel.due = false;
    return pass_over({});
  }
  const auto is_known_typical = [&](KernelKey place) {
    return kernel.durations.knows(place) && kernel.durations.is_typical_after(place);
  };
  const bool suits = launch.key == turn_
                         ? launch.predecessor == turn_place_ ||
                               (is_known_typical(launch.predecessor) && is_known_typical(turn_place_))
                         : kernel.durations.is_typical_after(launch.predecessor);
  if (!suits) return pass_over({});
  if (settings().always_replay) return Method::replay;

  if (kernel.is_users) kernel.reaches_host = kernel.reaches_host || hazards::reaches_host_memory(launch);
  if (kernel.may_wait()) return pass_over(notice::kMayWait);
  if (launch.key == turn_) return Method::one_pass;
  if (!can_afford(kernel)) return pass_over(notice::kOutOfTime);
  if (hazards::memory_is_private() && (settings().lines || hazards::memory_is_quick_to_save()))
    return Method::replay;

  if (settings().lines) recorder().notice(notice::kNotRepeated, "source lines");
  if (launch.node != nullptr || !settings().wants_counters()) return pass_over(notice::kTooFewLaunches);
  // Passes from launches of other sizes would not add up.
  if (kernel.durations.empty()) return pass_over(notice::kTooFewLaunches);
  return kernel.durations.heaviest().is_steady() ? Method::one_pass : pass_over(notice::kUnlikeLaunches);
}

bool Selection::continues_turn(const LaunchCall& launch) {
  const std::lock_guard lock(mutex_);
  return turn_ == kNoKernel || (turn_ == launch.key && turn_context_ == launch.context);
}

void Selection::took_pass(const LaunchCall& launch) {
  const std::lock_guard lock(mutex_);
  turn_ = launch.key;
  turn_place_ = launch.predecessor;
  turn_context_ = launch.context;
  Kernel& kernel = kernels_.at(launch.key);
  kernel.obstacle = notice::kTooFewLaunches;
  kernel.due = true;  // a review during its first pass may have put others before it
}

void Selection::measured(const LaunchCall& launch, double duration_ns) {
  const std::lock_guard lock(mutex_);
  Kernel& kernel = kernels_.at(launch.key);
  if (kernel.measured_ns.empty()) ++measured_;
  // Alone and with cold caches, a kernel may never take the time that the trace shows.
  const auto is_alike = [&](double earlier) { return are_alike(earlier, duration_ns); };
  kernel.tries += std::ranges::any_of(kernel.measured_ns, is_alike) ? kMostTries : 1;
  kernel.measured_ns.push_back(duration_ns);
  kernel.due = false;
  turn_ = kNoKernel;
  choose_next();
}

void Selection::failed(const LaunchCall& launch) {
  const std::lock_guard lock(mutex_);
  Kernel& kernel = kernels_.at(launch.key);
  ++kernel.tries;
  kernel.due = false;
  work_may_wait_ = work_may_wait_ || kernel.may_wait();
}

void Selection::end_turn() {
  const std::lock_guard lock(mutex_);
  if (const auto holder = kernels_.find(turn_); holder != kernels_.end()) {
    holder->second.tries += 2;  // taking the counters again costs as much as two kernels
    holder->second.due = false;
  }
  turn_ = kNoKernel;
}

bool Selection::has_turn() {
  const std::lock_guard lock(mutex_);
  return turn_ != kNoKernel;
}

bool Selection::work_may_wait_for_host() {
  const std::lock_guard lock(mutex_);
  return work_may_wait_;
}

void Selection::note_sync() {
  const std::lock_guard lock(mutex_);
  awaiting_partner_.reset();
  is_being_timed_ = false;
}

void Selection::note_pause(std::chrono::nanoseconds length) {
  const std::lock_guard lock(mutex_);
  work_may_wait_ = false;
  paused_ += length;
}

bool Selection::admits_node(const LaunchCall& launch, bool graph_has_branches) {
  const std::lock_guard lock(mutex_);
  Kernel* kernel = find_or_add(launch);
  if (kernel == nullptr) return false;
  kernel->may_meet = kernel->may_meet || graph_has_branches || hazards::may_have_company(launch);
  return settings().always_replay || !kernel->may_wait();
}

bool Selection::is_any_due(const std::vector<KernelKey>& keys) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(keys, [&](KernelKey key) {
    const auto found = kernels_.find(key);
    return found != kernels_.end() && found->second.due;
  });
}

void Selection::report_unmeasured() {
  constexpr double kWorthTelling = 0.01;
  const std::lock_guard lock(mutex_);
  double whole = 0;
  for (const auto& [key, kernel] : kernels_) whole += kernel.total_ns;
  std::vector<const Kernel*> unmeasured;
  for (const auto& [key, kernel] : kernels_) {
    if (kernel.is_chosen && kernel.measured_ns.empty() && kernel.launches > settings().skip &&
        (kernel.total_ns >= kWorthTelling * whole || kernel.durations.empty() ||
         kernel.obstacle == notice::kOutOfTime)) {
      unmeasured.push_back(&kernel);
    }
  }
  std::ranges::sort(unmeasured, std::greater(), &Kernel::total_ns);
  for (const Kernel* kernel : unmeasured) {
    const std::string_view obstacle = kernel->may_wait() ? notice::kMayWait : kernel->obstacle;
    recorder().notice(obstacle.empty() ? notice::kTooFewLaunches : obstacle, kernel->name);
  }
}

void begin_new_selection() { newest_selection = new Selection; }

Selection& selection() {
  if (Selection* newest = newest_selection) return *newest;
  static auto* const instance = new Selection;
  return *instance;
}

}  // namespace kw::agent
