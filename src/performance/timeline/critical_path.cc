#include "performance/timeline/critical_path.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "base/text.h"
#include "performance/timeline/host_calls.h"
#include "performance/timeline/steps.h"
#include "performance/timeline/work.h"
#include "performance/verdict/workload.h"

namespace kw::timeline {
namespace {

// Issuing one operation takes less than this, even from Python.
constexpr std::int64_t kLongestIssueNs = 100'000;
// A gap of this length is sure to hold a sample of the host. Shorter ones share theirs.
constexpr std::int64_t kSampledGapNs = 3'000'000;
// Between two kernels that are both queued already. A longer gap waits for another stream.
constexpr std::int64_t kLongestHandOverNs = 10'000;
// Faults come in trains, and the thread that takes them is held up in between as well.
constexpr std::int64_t kBetweenFaultsNs = 1'000'000;

double real(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds); }

// Reading one number back is the price of a sync, and no matter of bandwidth.
bool crosses_the_bus(const Work& work) {
  constexpr std::uint64_t kFewBytes = 256;
  return work.copy != nullptr &&
         (work.copy->kind == CopyKind::host_to_device ||
          (work.copy->kind == CopyKind::device_to_host && work.copy->bytes.value_or(kFewBytes) >= kFewBytes));
}

// When one device runs several kernels that compute.
Coverage find_overlaps(const std::vector<const KernelLaunch*>& launches,
                       const std::vector<bool>& communicates) {
  Coverage several;
  std::int64_t busy_until = INT64_MIN;
  for (const KernelLaunch* launch : launches) {
    const DeviceSpan& span = launch->span;
    if (!span.placed() || communicates[launch->shape]) continue;
    if (span.start_ns < busy_until) several.add(span.start_ns, std::min(busy_until, span.end_ns()));
    busy_until = std::max(busy_until, span.end_ns());
  }
  several.seal();
  return several;
}

std::vector<bool> find_communication(const Run& run) {
  std::vector<bool> communicates;
  for (const KernelShape& shape : run.shapes)
    communicates.push_back(verdict::is_communication(run.names[shape.name]));
  return communicates;
}

// In order of time. A launch that gave a pass of counters has a start and no duration.
std::vector<std::vector<const KernelLaunch*>> launches_by_device(const Run& run) {
  std::vector<std::vector<const KernelLaunch*>> by_device(run.devices.size());
  for (const KernelLaunch& launch : run.launches) {
    if (launch.span.start_ns != kUnknownTime) by_device.at(launch.span.device).push_back(&launch);
  }
  for (auto& launches : by_device)
    put_in_order(launches, [](const KernelLaunch* launch) { return launch->span.start_ns; });
  return by_device;
}

// The other ranks only wait for a slow one.
std::uint16_t critical_device(const Run& run, const Timeline& timeline) {
  for (const KernelLaunch& launch :
       timeline.slow_rank ? std::span(run.launches) : std::span<const KernelLaunch>()) {
    if (launch.span.process == timeline.slow_rank->process) return launch.span.device;
  }
  return std::ranges::max_element(timeline.devices, {}, &DeviceTime::busy_ns)->device;
}

class Walk {
 public:
  Walk(const Run& run, std::uint16_t device)
      : run_(run), calls_(run), origins_(run), communicates_(find_communication(run)) {
    path_.device = device;
    path_.kernels.resize(run.shapes.size());
    for (const KernelShape& shape : run.shapes)
      is_elementwise_.push_back(contains(run.names[shape.name], "elementwise_kernel"));
    find_compiling();
    find_steps(std::move(launches_by_device(run).at(device)));
    works_ = WorkList(run, device, [&](const Work& work) {
      return (work.copy == nullptr || work.copy->kind != CopyKind::unified) && !tunes(*work.span);
    });
    find_cover_for_transfers();
    find_faults_and_loaders();
  }

  CriticalPath follow() && {
    path_.start_ns = steps_.front().from;

    std::int64_t busy_until =
        path_.steps > 0 || works_.size() == 0 ? path_.start_ns : works_[0].span->start_ns;
    std::set<NameId> seen;
    for (; next_ < works_.size(); ++next_) {
      const Work work = works_[next_];
      const DeviceSpan& span = *work.span;
      const bool is_new = work.launch != nullptr && seen.insert(run_.shapes[work.launch->shape].name).second;
      const bool counts = is_in_a_step(span.start_ns);
      const std::int64_t added =
          std::max<std::int64_t>(0, span.end_ns() - std::max(busy_until, span.start_ns));
      // Without steps, start-up is whatever leads to a kernel's first launch.
      if (counts && span.start_ns > busy_until && !(is_new && path_.steps == 0)) charge_gap(busy_until, work);
      if (counts) {
        path_.length_ns += real(added);
        path_.busy_ns += real(added);
        path_.launches += work.launch != nullptr ? 1 : 0;
        if (crosses_the_bus(work))
          path_.copied_bytes.add(origins_.site_of(issuer(span)),
                                 static_cast<double>(work.copy->bytes.value_or(0)));
      } else {
        settle(INT64_MAX);
        ++unsettled_;
      }
      busy_until = std::max(busy_until, span.end_ns());
    }
    settle(INT64_MAX);
    share_out_short_gaps();
    count_syncs();
    return std::move(path_);
  }

 private:
  const HostSpan* issuer(const DeviceSpan& span) const {
    return calls_.processes.at(span.process).issuer(span.correlation);
  }

  bool is_in_a_step(std::int64_t time) const {
    const auto step = std::ranges::lower_bound(steps_, time, {}, &Step::to);
    return step != steps_.end() && step->from < time;
  }

  // XLA tunes on threads of its own, while the program's waits in the compiler.
  void find_compiling() {
    for (std::size_t process = 0; process < run_.processes.size(); ++process) {
      const std::vector<const HostSpan*>& samples = origins_.samples(static_cast<std::uint16_t>(process));
      for (std::size_t i = 1; i < samples.size(); ++i) {
        if (origins_.of(samples[i - 1]->stack).tunes)
          compiling_.add(samples[i - 1]->start_ns, samples[i]->start_ns);
      }
    }
    compiling_.seal();
  }

  bool tunes(const DeviceSpan& span) const {
    const HostSpan* call = issuer(span);
    if (call == nullptr) return false;
    const Origins::Stack& stack = origins_.of(call->stack);
    return stack.tunes || (stack.site.file == 0 && compiling_.within(call->start_ns, call->start_ns + 1) > 0);
  }

  bool computes(const Work& work) const {
    return work.launch != nullptr && !communicates_[work.launch->shape];
  }

  void find_steps(std::vector<const KernelLaunch*> launches) {
    overlaps_ = find_overlaps(launches, communicates_);
    std::erase_if(launches, [&](const KernelLaunch* launch) { return tunes(launch->span); });
    steps_ = find_steady_steps(run_, calls_, launches);
    // A call without a stack borrows the nearest sample's line, so any line may seem to launch now and then.
    constexpr std::size_t kOnceInSteps = 8;
    std::map<Site, std::size_t> counts;
    for (const KernelLaunch* launch : launches) ++counts[line_of(origins_.site_of(issuer(launch->span)))];
    for (const auto& [line, count] : counts) {
      if (count * kOnceInSteps >= steps_.size()) launching_lines_.insert(line);
    }
    path_.steps = steps_.size();
    if (steps_.empty() && !launches.empty())
      steps_.push_back({launches.front()->span.start_ns - 1, launches.back()->span.start_ns});
    if (steps_.empty()) steps_.push_back({INT64_MIN, INT64_MAX});
  }

  void find_cover_for_transfers() {
    Coverage transfers;
    for (std::size_t i = 0; i < works_.size(); ++i) {
      if (!computes(works_[i])) transfers.add(works_[i].span->start_ns, works_[i].span->end_ns());
    }
    transfers.seal();
    for (std::size_t i = 0; i < works_.size(); ++i) {
      const DeviceSpan& span = *works_[i].span;
      if (computes(works_[i]) && transfers.within(span.start_ns, span.end_ns()) > 0)
        beside_transfers_.add(span.start_ns, span.end_ns());
    }
    beside_transfers_.seal();
  }

  void find_faults_and_loaders() {
    std::vector<const DeviceSpan*> migrations;
    for (const MemoryCopy& copy : run_.copies) {
      if (copy.kind == CopyKind::unified && copy.span.placed()) migrations.push_back(&copy.span);
    }
    std::ranges::sort(migrations, {}, &DeviceSpan::start_ns);
    for (std::size_t i = 0; i < migrations.size(); ++i) {
      const bool in_a_train =
          i > 0 && migrations[i]->start_ns - migrations[i - 1]->end_ns() < kBetweenFaultsNs;
      faults_.add(migrations[in_a_train ? i - 1 : i]->start_ns, migrations[i]->end_ns());
    }
    for (const HostSpan& range : run_.ranges) {
      if (is_named_like_a_loader(run_.names[range.name])) loaders_.add(range);
    }
    faults_.seal();
    loaders_.seal();
  }

  static Site line_of(const Site& site) { return {site.file, site.line}; }

  // Of the work since the host was last late, what ended by this time was waited for. The rest had slack.
  void settle(std::int64_t waited_until) {
    for (; unsettled_ < next_; ++unsettled_) {
      const Work work = works_[unsettled_];
      if (work.span->end_ns() <= waited_until) {
        charge_work(work);
      } else if (crosses_the_bus(work)) {
        path_.copies_with_slack.add(origins_.site_of(issuer(*work.span)), real(work.span->duration_ns));
      }
    }
  }

  void charge_work(const Work& work) {
    const DeviceSpan& span = *work.span;
    const auto outside = [&](const Coverage& other) {
      return real(span.duration_ns - other.within(span.start_ns, span.end_ns()));
    };
    const Site site = origins_.site_of(issuer(span));
    if (crosses_the_bus(work)) {
      (work.copy->pageable ? path_.pageable_copies : path_.pinned_copies)
          .add(site, outside(beside_transfers_));
    } else if (work.launch != nullptr && communicates_[work.launch->shape]) {
      path_.communication.add(site, outside(beside_transfers_));
    } else if (work.launch != nullptr) {
      const double faulting = real(faults_.within(span.start_ns, span.end_ns()));
      path_.page_faults.add(site, faulting);
      const double alone = outside(overlaps_) - faulting;
      path_.kernels[work.launch->shape].add(site, alone);
      // A row of them, fused, moves about as much memory as its longest.
      const double time = is_elementwise_[work.launch->shape] ? alone : 0;
      path_.fusable.add(site, std::min(time, longest_in_row_));
      longest_in_row_ = time > 0 ? std::max(time, longest_in_row_) : 0;
    }
  }

  // How long work that had been issued still waited, with nothing on record before it. The host is not to
  // blame.
  static std::int64_t time_in_the_queue(std::int64_t from, const Work& next, const HostSpan* call) {
    constexpr std::int64_t kLongestStartNs = 1'000'000;
    constexpr std::uint64_t kStagedAtOnceBytes = 1 << 20;
    if (call == nullptr) return 0;
    // The call of a small copy blocks only while it waits for its stream.
    const bool is_small_copy =
        next.copy != nullptr && next.copy->bytes.value_or(UINT64_MAX) < kStagedAtOnceBytes;
    const std::int64_t waited =
        next.span->start_ns - std::max(from, is_small_copy ? call->start_ns : call->end_ns());
    return waited > kLongestStartNs ? waited : 0;
  }

  void charge_gap(std::int64_t from, const Work& next) {
    const std::int64_t to = next.span->start_ns;
    const ProcessCalls& host = calls_.processes.at(next.span->process);
    std::int64_t left = to - from - host.profiler.within(from, to);
    const HostSpan* call = issuer(*next.span);
    // Until the host has once waited for it, the device may be at work that was queued before the recording
    // began.
    const std::int64_t unseen = std::min(left, time_in_the_queue(from, next, call));
    const bool has_caught_up = host.wait_ending_within(INT64_MIN, from) != nullptr;
    path_.length_ns += real(has_caught_up || path_.steps == 0 ? left : left - unseen);
    left -= unseen;
    const auto charge = [&](SiteTimes& times, const Site& site, std::int64_t amount) {
      amount = std::clamp<std::int64_t>(amount, 0, left);
      times.add(site, real(amount));
      left -= amount;
    };
    const Site site = origins_.site_of(call);
    if (call != nullptr ? call->end_ns() <= from : left <= kLongestHandOverNs) {
      // A graph shortens these by about half.
      const bool in_graph = next.launch != nullptr && next.launch->from_graph;
      if (left <= kLongestHandOverNs && !in_graph) charge(path_.launching, site, left / 2);
      return;
    }

    const std::int64_t issued = call != nullptr ? std::clamp(call->start_ns, from, to) : to;
    const Work last = next_ > 0 ? works_[next_ - 1] : Work{};
    const bool read_back = last.copy != nullptr && last.copy->kind == CopyKind::device_to_host;
    const HostSpan* wait = host.wait_ending_within(from, issued);
    if (wait == nullptr && read_back) wait = issuer(*last.span);
    const HostSpan* last_wait = host.wait_ending_within(INT64_MIN, to);
    // With no calls on record, nothing shows that the host did not wait. Nor does a gap that is tiny beside
    // the work before it: a full queue, or the profiler, has held the host back.
    const bool is_tiny = unsettled_ < next_ && left < (from - works_[unsettled_].span->start_ns) / 50;
    const bool was_ahead = call == nullptr || wait != nullptr || is_tiny;
    settle(was_ahead ? INT64_MAX : last_wait != nullptr ? last_wait->end_ns() : INT64_MIN);

    charge(path_.page_faults, site, faults_.within(from, to));
    if (next.copy != nullptr && next.copy->pageable && next.copy->kind == CopyKind::host_to_device)
      charge(path_.staging, site, to - issued);
    const std::span<const HostSpan* const> samples = samples_within(next.span->process, from, issued);
    const Site meanwhile = samples.empty() ? site : origins_.of(samples[samples.size() / 2]->stack).site;
    charge(path_.allocating, meanwhile, host.allocation.within(from, to));
    if (samples.empty()) charge(path_.loading_data, site, loaders_.within(from, to));
    if (wait != nullptr) charge(path_.after_sync, origins_.site_of(wait), kLongestIssueNs);
    path_.refills += wait != nullptr ? 1 : 0;
    if (left == 0) return;

    if (to - from >= kSampledGapNs && !samples.empty()) {
      for (const HostSpan* sample : samples) {
        const Origins::Stack& stack = origins_.of(sample->stack);
        (loads_data(*sample) ? path_.loading_data : path_.host_work)
            .add(stack.site, real(left) / real(std::ssize(samples)));
      }
    } else if (left <= kLongestIssueNs && wait == nullptr) {
      charge(path_.launching, site, left);
    } else {
      charge(short_gaps_, site, left);
      short_gap_samples_.insert(short_gap_samples_.end(), samples.begin(), samples.end());
    }
  }

  bool loads_data(const HostSpan& sample) const {
    return origins_.of(sample.stack).loads_data || loaders_.within(sample.start_ns, sample.start_ns + 1) > 0;
  }

  std::span<const HostSpan* const> samples_within(std::uint16_t process, std::int64_t from,
                                                  std::int64_t to) const {
    const std::vector<const HostSpan*>& all = origins_.samples(process);
    return {std::ranges::lower_bound(all, from, {}, &HostSpan::start_ns),
            std::ranges::lower_bound(all, to, {}, &HostSpan::start_ns)};
  }

  // Too long for a plain launch, and too short to be sure of a sample. A host that is at a line that launches
  // is in a framework's slow path to the driver. At any other line it is at work of its own.
  void share_out_short_gaps() {
    constexpr std::size_t kFewestSamples = 4;
    if (short_gap_samples_.size() < kFewestSamples) return path_.host_work.add(short_gaps_);
    const double each = short_gaps_.total() / real(std::ssize(short_gap_samples_));
    for (const HostSpan* sample : short_gap_samples_) {
      const Site& site = origins_.of(sample->stack).site;
      // The driver waits in ioctl, and a framework for its own threads.
      const std::string& os_call = run_.names[site.os_call];
      const bool is_blocked = !os_call.empty() && os_call != "[ioctl]" && os_call != "[futex]";
      const bool launches = !is_blocked && (origins_.of(sample->stack).runs_backward ||
                                            launching_lines_.contains(line_of(site)));
      SiteTimes& not_loading = launches ? path_.launching : path_.host_work;
      (loads_data(*sample) ? path_.loading_data : not_loading).add(site, each);
    }
  }

  void count_syncs() {
    const Site worst = line_of(path_.after_sync.heaviest());
    std::set<std::uint16_t> processes;
    for (std::size_t i = 0; i < works_.size(); ++i) processes.insert(works_[i].span->process);
    for (const std::uint16_t process : processes) {
      std::int64_t counted_until = INT64_MIN;
      for (const HostSpan* wait : calls_.processes[process].waits) {
        const Site site = origins_.site_of(wait);
        const bool is_another = wait->start_ns >= counted_until;  // else a runtime call around a driver call
        if (is_another && line_of(site) == worst) ++path_.syncs_at_site;
        if (is_in_a_step(wait->end_ns())) {
          path_.syncs.add(site, real(wait->end_ns() - std::max(wait->start_ns, counted_until)));
          path_.sync_count += is_another ? 1 : 0;
        }
        counted_until = wait->end_ns();
      }
    }
  }

  const Run& run_;
  HostCalls calls_;
  Origins origins_;
  std::vector<bool> communicates_;
  std::vector<bool> is_elementwise_;  // by shape
  WorkList works_;
  Coverage overlaps_;
  Coverage beside_transfers_;  // the kernels that run beside a copy or a collective
  Coverage faults_;
  Coverage loaders_;
  Coverage compiling_;
  std::set<Site> launching_lines_;
  std::vector<Step> steps_;

  CriticalPath path_;
  std::size_t next_ = 0;       // into works_
  std::size_t unsettled_ = 0;  // the first that is not charged yet
  double longest_in_row_ = 0;
  SiteTimes short_gaps_;
  std::vector<const HostSpan*> short_gap_samples_;
};

}  // namespace

std::optional<CriticalPath> follow_critical_path(const Run& run, const Timeline& timeline) {
  if (timeline.devices.empty()) return std::nullopt;
  CriticalPath path = Walk(run, critical_device(run, timeline)).follow();
  if (path.length_ns <= 0) return std::nullopt;
  const auto device = std::ranges::find(timeline.devices, path.device, &DeviceTime::device);
  if (device != timeline.devices.end())
    path.left_out_ns = std::max(0.0, real(device->span_ns()) - path.length_ns);
  return path;
}

std::vector<KernelContext> kernel_contexts(const Run& run) {
  const std::optional<HostCalls> calls = run.frames.size() > 1 ? std::optional<HostCalls>(run) : std::nullopt;
  const Origins origins(run);
  const std::vector<bool> communicates = find_communication(run);
  std::vector<KernelContext> contexts(run.shapes.size());
  for (const std::vector<const KernelLaunch*>& launches : launches_by_device(run)) {
    const Coverage overlaps = find_overlaps(launches, communicates);
    for (const KernelLaunch* launch : launches) {
      const DeviceSpan& span = launch->span;
      KernelContext& context = contexts[launch->shape];
      if (span.placed()) context.hidden_ns += real(overlaps.within(span.start_ns, span.end_ns()));
      if (!calls) continue;
      const HostSpan* call = calls->processes.at(span.process).issuer(span.correlation);
      context.in_triton = context.in_triton || (call != nullptr && origins.of(call->stack).in_triton);
      context.sites.add(origins.site_of(call), real(std::max<std::int64_t>(1, span.duration_ns)));
    }
  }
  return contexts;
}

}  // namespace kw::timeline
