#include "performance/headline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "model/kernel_owner.h"
#include "performance/verdict/owner_advice.h"

namespace kw::headline {
namespace {

using timeline::CriticalPath;
using timeline::SiteTimes;
using verdict::Assessment;
using verdict::Cause;

// Of the step.
constexpr double kWorthDoing = 0.02;
constexpr double kWorthListing = 0.01;

constexpr double kMostSaved = 0.99;
constexpr double kWidestRange = 3;  // its top over its bottom

// How much of its time each cure removes. These were fitted to the programs in tests/gpu/programs.
constexpr double kOfAllocating = 0.75;  // those calls are slower while they are traced
constexpr double kOfPinnedCopies = 0.9;
constexpr double kOfPageableCopiesByPinning = 0.7;
constexpr double kOfPageFaults = 0.8;
constexpr double kOfShortKernelsByFusing = 0.8;
constexpr double kLeastOfElementwiseKernels = 0.3;
constexpr double kMostOfElementwiseKernels = 0.9;
constexpr double kOfBusyTimeWithAHostsCure = 0.2;  // at most, as the kernel of a check that goes
// These two are judgements.
constexpr double kOfCollectives = 0.6;
constexpr double kOfALibrarysOwnFault = 1.0 / 3;

double speedup_from(double saved) { return 1 / std::max((1 - kMostSaved) / 2, 1 - saved); }

Interval rounded(double low, double high) {
  return {std::floor(std::max(1.0, low) * 100 + 1e-6) / 100,
          std::ceil(std::max(low, high) * 100 - 1e-6) / 100};
}

// A cure seldom removes all of a wait, and often takes some work away with it. Tracing also slows the host.
Interval range_around(double saved, double most_saved) {
  constexpr double kLeastOfTheGain = 0.4;
  constexpr double kMostOfTheGain = 1.6;
  const double gain = speedup_from(saved) - 1;
  const double high =
      rounded(1, std::min(1 + kMostOfTheGain * gain, speedup_from(std::max(saved, most_saved)))).high;
  return {std::max(rounded(1 + kLeastOfTheGain * gain, high).low, std::ceil(high / kWidestRange * 100) / 100),
          high};
}

// A line that copies, syncs or launches also keeps the host at work for that: it stages the data, wakes up,
// or passes through a framework. Such work goes with the line's cure, as far as it is no more than that could
// take.
CriticalPath with_host_work_where_it_belongs(CriticalPath path) {
  constexpr double kSlowestStagingBytesPerNs = 1.5;
  constexpr double kLongestWakingNs = 300'000;
  const auto move = [&](const timeline::Site& line, double most_ns, SiteTimes& to) {
    if (path.host_work.on_line_of(line) <= most_ns) path.host_work.move_line_of(line, to);
  };
  const timeline::Site copying = path.copied_bytes.heaviest();
  move(copying, path.copied_bytes.on_line_of(copying) / kSlowestStagingBytesPerNs, path.staging);
  if (path.staging.on_line_of(copying) > path.host_work.total())
    path.copies_with_slack.move_line_of(copying, path.staging);
  move(path.after_sync.heaviest(), static_cast<double>(path.refills) * kLongestWakingNs, path.after_sync);
  move(path.launching.heaviest(), path.launching.total(), path.launching);
  move(path.allocating.heaviest(), path.allocating.total(), path.allocating);
  return path;
}

bool is_roof(Cause cause) { return cause == Cause::at_memory_roof || cause == Cause::at_compute_roof; }

class Ranking {
 public:
  Ranking(const Run& run, const std::optional<CriticalPath>& path, const std::vector<Assessment>& kernels)
      : run_(run), path_(path), kernels_(kernels) {
    for (const Assessment& each : kernels) {
      SiteTimes& time = times_.emplace_back();
      for (const ShapeId shape : path ? each.kernel.shapes : std::vector<ShapeId>())
        time.add(path->kernels.at(shape));
      if (!path) time.add(timeline::Site{}, each.kernel.total_ns);
      whole_ += time.total();
    }
    if (path) whole_ = path->length_ns;
  }

  std::vector<Cure> cures() && {
    if (whole_ <= 0) return {};
    if (path_) {
      const CriticalPath path = with_host_work_where_it_belongs(*path_);
      add_host_cures(path);
      add_launch_cure(path);
      add_sync_cure(path);
      add_transfer_cures(path);
    }
    add_kernel_cures();
    add_fusion();
    std::erase_if(cures_, [](const Cure& cure) { return cure.saved < kWorthListing; });
    std::ranges::stable_sort(cures_, std::greater(), &Cure::saved);
    put_causes_before_symptoms();
    return std::move(cures_);
  }

  std::optional<Cure> heaviest_kernel() const {
    if (kernels_.empty()) return std::nullopt;
    const auto index =
        static_cast<std::size_t>(std::ranges::max_element(times_, {}, &SiteTimes::total) - times_.begin());
    const verdict::Diagnosis& principal = kernels_[index].verdict.principal;
    Cure cure = about(index);
    if (!principal.speedup) return cure;
    const double share = whole_ > 0 ? cure.share : 1;
    cure.speedup = rounded(speedup_from(share * (1 - 1 / principal.speedup->low)),
                           speedup_from(share * (1 - 1 / principal.speedup->high)));
    return cure;
  }

 private:
  std::string per_step(double nanoseconds) const {
    const auto steps = static_cast<double>(std::max<std::uint64_t>(1, path_->steps));
    return fmt::format("{} of {} {}", format_duration(nanoseconds / steps), path_->steps > 0 ? "each" : "the",
                       format_duration(whole_ / steps)) +
           (path_->steps > 0 ? " step" : "");
  }

  // What only fills the GPU's idle time cannot make the step much shorter than its busy time.
  enum class Removes : std::uint8_t { idle_time, work };

  void add(std::string_view cause, Removes removes, const SiteTimes& held, double saved_ns, std::string what,
           std::string change) {
    const double saved = std::min(saved_ns / whole_, kMostSaved);
    const double most_saved =
        removes == Removes::work ? 1 : 1 - (1 - kOfBusyTimeWithAHostsCure) * path_->busy_ns / whole_;
    cures_.push_back({.cause = std::string(cause),
                      .share = std::min(1.0, std::max(held.total(), saved_ns) / whole_),
                      .saved = saved,
                      .speedup = range_around(saved, most_saved),
                      .site = held.heaviest(),
                      .what = std::move(what),
                      .change = std::move(change)});
  }

  void add_host_cures(const CriticalPath& path) {
    add("input-pipeline", Removes::idle_time, path.loading_data, path.loading_data.total(),
        fmt::format("The GPU waits for the next batch for {}.", per_step(path.loading_data.total())),
        "Load in more workers (`num_workers`, `persistent_workers`, `pin_memory`), or make each sample "
        "cheaper: decode once and cache it, or transform on the GPU.");
    const bool sees_the_host = !run_.api_calls.empty() || !run_.samples.empty();
    const bool is_blocked = path.host_work.heaviest().os_call != 0;
    add("host-bound", Removes::idle_time, path.host_work, path.host_work.total(),
        fmt::format("The GPU has nothing to do for {}{}", per_step(path.host_work.total()),
                    is_blocked      ? ", while the host waits in a system call."
                    : sees_the_host ? ", while the host is at other work."
                                    : ". The profile does not show what the host does meanwhile."),
        is_blocked ? "Leave that wait to another thread, queue the GPU's work before it, or do it less often."
        : sees_the_host
            ? "Make that work faster, move it to the GPU or to another thread, or do it less often."
            : "Look for slow host work, syncs or many short launches between the kernels.");
    add("host-bound", Removes::idle_time, path.allocating, kOfAllocating * path.allocating.total(),
        fmt::format("The GPU has nothing to do for {}, while the host allocates or frees memory.",
                    per_step(path.allocating.total())),
        "Allocate once and reuse the buffers, or use `cudaMallocAsync`. In PyTorch, do not call "
        "`empty_cache` in the loop.");
  }

  // A graph keeps every kernel, with a microsecond between them. Fusing or batching also saves their
  // start-up. That is the cure in JAX, and for a loop around one or two launches, where a graph would have
  // little to replay.
  void add_launch_cure(const CriticalPath& path) {
    constexpr double kBetweenNodesNs = 1000;
    constexpr double kKernelStartUpNs = 1500;
    const auto launches = static_cast<double>(path.launches);
    const double idle = path.launching.total();
    if (idle <= 0) return;
    const std::string what = fmt::format(
        "With {} {}{}, the GPU waits for the next one for {}.",
        format_number(launches / static_cast<double>(std::max<std::uint64_t>(1, path.steps))),
        path.launches == path.steps ? "launch" : "launches", path.steps > 0 ? " a step" : "", per_step(idle));
    const bool is_jax = std::ranges::any_of(
        run_.frames, [&](const HostFrame& frame) { return contains(run_.names[frame.file], "jax/_src/"); });
    if (!is_jax && path.launches > 2 * path.steps) {
      return add(
          "launch-bound", Removes::idle_time, path.launching,
          idle * idle / (idle + launches * kBetweenNodesNs), what,
          "Replay the step as a CUDA graph (`torch.compile(mode=\"reduce-overhead\")`, `torch.cuda.graph`). "
          "Fusing or batching its operations can gain more than that.");
    }
    const double start_up =
        std::min({kOfShortKernelsByFusing * path.busy_ns, launches * kKernelStartUpNs, idle});
    add("launch-bound", Removes::work, path.launching, idle + start_up, what,
        is_jax ? "Put the loop or the whole step under `jax.jit`, with `lax.scan` or `vmap` for a long loop."
               : "Give each launch more work: batch the loop's items into one call, or move the loop into "
                 "the kernel.");
  }

  void add_sync_cure(const CriticalPath& path) {
    const auto steps = static_cast<double>(std::max<std::uint64_t>(1, path.steps));
    // Without its syncs the host would run ahead, by as long as it now waits, and fill the gaps that follow.
    const double refill = path.after_sync.total();
    const double waited = path.syncs.total();
    const double saved =
        refill > 0 ? std::min(path.late_host_ns(), std::max(refill, waited) + std::min(refill, waited) / 2)
                   : 0;
    add("sync", Removes::idle_time, path.after_sync, saved,
        fmt::format("{} the GPU's queue{}, which costs about {}.",
                    count_of(path.syncs_at_site, "sync empties", "syncs empty"),
                    path.steps > 0 && path.sync_count > path.steps
                        ? fmt::format(" ({} a step in all)",
                                      format_number(static_cast<double>(path.sync_count) / steps))
                        : "",
                    per_step(saved)),
        "Keep values on the GPU, and read them back together or only every so many steps. `.item()`, "
        "`.cpu()`, "
        "`print` and an `if` on a tensor each wait for the GPU.");
  }

  void add_transfer_cures(const CriticalPath& path) {
    SiteTimes copies = path.pageable_copies;
    copies.add(path.staging);
    const double pageable = copies.total();
    copies.add(path.pinned_copies);
    // A copy from pageable memory also holds up the host.
    add("copies", Removes::work, copies, pageable + kOfPinnedCopies * path.pinned_copies.total(),
        fmt::format("Copies between host and GPU take {}, with no kernel beside them.",
                    per_step(copies.total())),
        pageable > copies.total() / 2
            ? fmt::format("Keep the data on the GPU if it is used again, or copy less of it. Pinned memory "
                          "alone (`pin_memory`, `cudaMallocHost`) would gain about {:.1f}x.",
                          speedup_from(kOfPageableCopiesByPinning * pageable / whole_))
            : "Keep the data on the GPU if it is used again. Else copy it a step ahead on a second stream, "
              "or in a narrower type.");
    add("page-faults", Removes::work, path.page_faults, kOfPageFaults * path.page_faults.total(),
        fmt::format("Pages of managed memory migrate on demand for {}.", per_step(path.page_faults.total())),
        "Move them ahead of use with `cudaMemPrefetchAsync`, or keep the host from touching them between "
        "launches.");
    add("communication", Removes::work, path.communication, kOfCollectives * path.communication.total(),
        fmt::format("Collectives take {}, with no computation beside them.",
                    per_step(path.communication.total())),
        "Overlap them with computation, send fewer and larger messages or a narrower type, or accumulate "
        "gradients "
        "over several steps. If one rank is late, the others' wait shows here.");
  }

  Cure about(std::size_t index) const {
    const Assessment& each = kernels_[index];
    const Cause cause = each.verdict.principal.cause;
    verdict::Advice advice = advise_owner(cause, each.kernel, each.facts);
    return {.cause = std::string(to_string(cause)),
            .share = whole_ > 0 ? times_[index].total() / whole_ : 0,
            .site = times_[index].heaviest(),
            .kernel = each.kernel.name,
            .kernel_label = each.label(),
            .what = std::move(advice.what),
            .change = std::move(advice.change)};
  }

  // One change serves all of a kernel's launch shapes, or all the kernels on one slow path of a library.
  void add_kernel_cures() {
    struct Group {
      Cure cure;
      double least_saved = 0;
      double most_saved = 0;
    };
    std::map<std::pair<std::string_view, Cause>, Group> groups;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      const Assessment& each = kernels_[i];
      const verdict::Diagnosis& principal = each.verdict.principal;
      const double share = times_[i].total() / whole_;
      const auto slow = verdict::slow_path_of(each.kernel.name, run_.names[times_[i].heaviest().operation],
                                              each.kernel.device);
      const bool is_the_hosts =
          path_ && (principal.cause == Cause::launch_bound || principal.cause == Cause::page_faults);
      if (share <= 0 || (!slow && (!principal.speedup || is_roof(principal.cause) || is_the_hosts))) continue;

      Interval gain = slow ? slow->speedup : *principal.speedup;
      double saved = share * (1 - 1 / std::sqrt(gain.low * gain.high));
      // What a library's kernel lacks can seldom be had from outside it.
      const KernelOwner owner = owner_of(each.kernel.name);
      if (!slow && owner != KernelOwner::user && owner != KernelOwner::framework) {
        gain.low = 1;
        saved *= kOfALibrarysOwnFault;
      }
      const auto [entry, is_new] =
          groups.try_emplace(slow ? std::pair(slow->what, slow->cause)
                                  : std::pair<std::string_view, Cause>(each.kernel.name, principal.cause));
      Group& group = entry->second;
      if (is_new) {
        group.cure = about(i);
        group.cure.share = 0;
      }
      if (is_new && slow) {
        group.cure.cause = to_string(slow->cause);
        group.cure.what = slow->what;
        group.cure.change = slow->change;
      }
      group.cure.share += share;
      group.cure.saved += saved;
      group.least_saved += share * (1 - 1 / gain.low);
      group.most_saved += share * (1 - 1 / gain.high);
    }
    for (auto& [key, group] : groups) {
      group.cure.speedup = rounded(speedup_from(group.least_saved), speedup_from(group.most_saved));
      cures_.push_back(std::move(group.cure));
    }
  }

  // Each of these kernels may be as fast as memory allows, and still most of their traffic is needless.
  void add_fusion() {
    constexpr std::size_t kFewestKernels = 3;
    if (!path_) return;
    SiteTimes time;
    std::vector<std::size_t> fusable;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      const Cause cause = kernels_[i].verdict.principal.cause;
      const bool streams = is_roof(cause) || cause == Cause::insufficient_data || cause == Cause::latency;
      if (!streams || times_[i].total() <= 0 || !contains(kernels_[i].kernel.name, "elementwise_kernel"))
        continue;
      time.add(times_[i]);
      fusable.push_back(i);
    }
    if (fusable.size() < kFewestKernels) return;
    add("at-memory-roof", Removes::work, time,
        std::clamp(path_->fusable.total(), kLeastOfElementwiseKernels * time.total(),
                   kMostOfElementwiseKernels * time.total()),
        fmt::format(
            "{} elementwise kernels take {}. Each reads its inputs from memory and writes its result back.",
            fusable.size(), per_step(time.total())),
        "Fuse them with `torch.compile`, or use a narrower type.");
    cures_.back().kernel = kernels_[fusable.front()].kernel.name;
    cures_.back().kernel_label = fmt::format("{} elementwise kernels", fusable.size());
  }

  void put_causes_before_symptoms() {
    constexpr std::uint64_t kManySyncsAStep = 3;
    // How much a cause must save, of what its symptom's cure would.
    constexpr double kSyncsBesideLaunches = 0.15;
    constexpr double kWorkBesideSyncs = 0.7;
    const auto find = [&](std::string_view cause) { return std::ranges::find(cures_, cause, &Cure::cause); };
    const auto promote = [&](auto cure) { std::rotate(cures_.begin(), cure, cure + 1); };
    if (cures_.empty() || !path_) return;
    // A step cannot become a graph while it waits for the GPU again and again.
    if (const auto sync = find("sync"); cures_.front().cause == "launch-bound" && sync != cures_.end()) {
      // What repeats faster than this is a layer, and no step.
      constexpr double kShortestStepNs = 1e6;
      const bool often = path_->sync_count >= kManySyncsAStep * std::max<std::uint64_t>(1, path_->steps) ||
                         static_cast<double>(path_->sync_count) * kShortestStepNs > whole_;
      if (!often || sync->saved < 2 * kWorthDoing ||
          sync->saved < kSyncsBesideLaunches * cures_.front().saved)
        return;
      // At best the launches' gaps go with them.
      Interval& gain = *sync->speedup;
      const double both = speedup_from(sync->saved + cures_.front().saved);
      gain.high = std::max(gain.high, std::min(rounded(1, both).high, kWidestRange * gain.low));
      promote(sync);
    } else if (cures_.front().cause == "sync") {
      // Without the sync the host's work would be hidden, but it is the work that is slow.
      for (const std::string_view cause : {"host-bound", "input-pipeline"}) {
        const auto work = find(cause);
        if (work != cures_.end() && work->saved >= kWorkBesideSyncs * cures_.front().saved) promote(work);
      }
    }
  }

  const Run& run_;
  const std::optional<CriticalPath>& path_;
  const std::vector<Assessment>& kernels_;
  std::vector<SiteTimes> times_;  // of each kernel, as far as the step waits for it
  double whole_ = 0;
  std::vector<Cure> cures_;
};

}  // namespace

Headline rank_cures(const Run& run, std::optional<CriticalPath> path,
                    const std::vector<Assessment>& kernels) {
  Headline headline{.path = std::move(path)};
  Ranking ranking(run, headline.path, kernels);
  const std::optional<Cure> heaviest = ranking.heaviest_kernel();
  headline.cures = std::move(ranking).cures();
  headline.is_worth_doing = !headline.cures.empty() && headline.cures.front().saved >= kWorthDoing;
  // A small gain is no answer while most of the time is in a kernel that nothing is known about.
  constexpr double kFarMore = 10;
  const bool is_unknown = heaviest && heaviest->cause == to_string(Cause::insufficient_data) &&
                          !verdict::is_communication(heaviest->kernel);
  if (headline.is_worth_doing && is_unknown && heaviest->share > kFarMore * headline.cures.front().saved)
    headline.is_worth_doing = false;
  if (!headline.is_worth_doing && heaviest) headline.cures.insert(headline.cures.begin(), *heaviest);
  return headline;
}

}  // namespace kw::headline
