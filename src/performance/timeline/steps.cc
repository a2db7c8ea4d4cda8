#include "performance/timeline/steps.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace kw::timeline {
namespace {

using Marks = std::vector<std::uint32_t>;  // into the launches
using Launches = std::span<const KernelLaunch* const>;

constexpr std::size_t kFewestSteps = 3;

// The launches of one kernel, from the first to the last that keeps its beat.
struct Beat {
  Marks marks;
  std::size_t stride = 0;
  std::size_t covered = 0;  // launches between marks that are a stride apart
};

Beat beat_of(const Marks& marks) {
  Marks strides;
  for (std::size_t i = 1; i < marks.size(); ++i) strides.push_back(marks[i] - marks[i - 1]);
  const auto middle = strides.begin() + std::ssize(strides) / 2;
  std::ranges::nth_element(strides, middle);
  Beat beat{.stride = *middle};
  std::size_t first = marks.size();
  std::size_t last = 0;
  std::size_t regular = 0;
  for (std::size_t i = 1; i < marks.size(); ++i) {
    const std::size_t stride = marks[i] - marks[i - 1];
    if (std::max(stride, beat.stride) - std::min(stride, beat.stride) > beat.stride / 6) continue;
    first = std::min(first, i - 1);
    last = i;
    beat.covered += stride;
    ++regular;
  }
  if (regular < kFewestSteps) return {};
  beat.marks.assign(marks.begin() + static_cast<std::ptrdiff_t>(first),
                    marks.begin() + static_cast<std::ptrdiff_t>(last) + 1);
  return beat;
}

// Layers beat faster than steps, and logging slower. The step is the slowest beat that many kernels keep.
std::optional<Beat> choose_beat(const std::vector<Marks>& marks_by_kernel) {
  std::vector<Beat> beats;
  std::size_t most_covered = 0;
  for (const Marks& marks : marks_by_kernel) {
    if (marks.size() <= kFewestSteps) continue;
    most_covered = std::max(most_covered, beats.emplace_back(beat_of(marks)).covered);
  }
  std::erase_if(beats,
                [&](const Beat& beat) { return beat.covered == 0 || beat.covered < most_covered * 3 / 4; });
  if (beats.empty()) return std::nullopt;
  std::map<std::size_t, std::size_t> votes;
  std::size_t most_votes = 0;
  for (const Beat& beat : beats) most_votes = std::max(most_votes, ++votes[beat.stride]);
  return std::move(*std::ranges::max_element(beats, {}, [&](const Beat& beat) {
    return std::tuple(votes[beat.stride] * 4 > most_votes, beat.stride, beat.covered);
  }));
}

// A benchmark that loops over one kernel after another has many beats, and none of them is the program's.
bool holds_the_work(const Beat& beat, Launches launches) {
  constexpr std::size_t kKernelsOfAModel = 5;
  const std::size_t first = beat.marks.front() - std::min<std::size_t>(beat.marks.front(), beat.stride - 1);
  const Launches inside =
      launches.subspan(first, std::min(launches.size(), beat.marks.back() + beat.stride) - first);
  const auto time_of = [](Launches some) {
    double total = 0;
    for (const KernelLaunch* launch : some)
      total += static_cast<double>(std::max<std::int64_t>(0, launch->span.duration_ns));
    return total;
  };
  std::set<ShapeId> kernels;
  for (std::size_t i = beat.marks[beat.marks.size() - 2]; i < beat.marks.back(); ++i)
    kernels.insert(launches[i]->shape);
  return time_of(inside) >= (kernels.size() >= kKernelsOfAModel ? 0.4 : 0.85) * time_of(launches);
}

// Takes out the steps that hold any of these moments, if at least `fewest` remain.
void leave_out(std::vector<Step>& steps, std::vector<std::int64_t> moments, std::size_t fewest) {
  std::ranges::sort(moments);
  const auto is_hit = [&](const Step& step) {
    const auto next = std::ranges::upper_bound(moments, step.from);
    return next != moments.end() && *next <= step.to;
  };
  if (steps.size() >= fewest + static_cast<std::size_t>(std::ranges::count_if(steps, is_hit)))
    std::erase_if(steps, is_hit);
}

// What repeats beside one long kernel or collective is a model's layers, and the step waits for that one.
bool lies_beside_one_launch(const std::vector<Step>& steps, Launches launches) {
  const Step all{steps.front().from, steps.back().to};
  return std::ranges::any_of(launches, [&](const KernelLaunch* launch) {
    const DeviceSpan& span = launch->span;
    return span.placed() && span.start_ns <= all.from && span.end_ns() >= all.to;
  });
}

void leave_out_slow_start(std::vector<Step>& steps) {
  const auto length = [](const Step& step) { return step.to - step.from; };
  const auto half = steps.begin() + std::ssize(steps) / 2;
  const std::int64_t longest_later = length(*std::ranges::max_element(half, steps.end(), {}, length));
  // Compiling may come after the first step, as when a second call has other shapes.
  const auto early = steps.begin() + std::min<std::ptrdiff_t>(std::ssize(steps) / 3, 4);
  const auto last_slow = std::find_if(std::reverse_iterator(early), steps.rend(),
                                      [&](const Step& step) { return length(step) / 2 > longest_later; });
  steps.erase(steps.begin(), last_slow.base());
}

// All that one replay of a graph launches belongs to one step.
bool beats_within_a_graph(const Beat& beat, Launches launches) {
  const auto in_one_replay = [&](std::uint32_t a, std::uint32_t b) {
    const DeviceSpan& first = launches[a]->span;
    return first.correlation != 0 && first.correlation == launches[b]->span.correlation &&
           first.process == launches[b]->span.process;
  };
  return std::ranges::adjacent_find(beat.marks, in_one_replay) != beat.marks.end();
}

// The first step of all compiles, tunes and allocates.
bool is_pytorch_step(std::string_view name) {
  return name.starts_with("ProfilerStep#") && name != "ProfilerStep#0";
}

// As vLLM and SGLang name one pass of the model.
bool is_serving_step(std::string_view name) {
  return name.starts_with("execute_") && (contains(name, "_generation_") || contains(name, "_cached_"));
}

// Each step ends with the last kernel that was launched in it.
std::vector<Step> marked_steps(const Run& run, const HostCalls& calls, Launches launches,
                               bool (*is_step)(std::string_view)) {
  const std::uint16_t process = launches.back()->span.process;
  std::vector<const HostSpan*> ranges;
  for (const HostSpan& range : run.ranges) {
    if (range.process == process && is_step(run.names[range.name])) ranges.push_back(&range);
  }
  if (ranges.empty()) return {};
  std::ranges::sort(ranges, {}, &HostSpan::start_ns);
  std::vector<Step> steps(ranges.size());
  std::vector<std::size_t> counts(ranges.size());
  std::int64_t previous = INT64_MIN;
  for (const KernelLaunch* launch : launches) {
    const HostSpan* call = calls.processes.at(launch->span.process).issuer(launch->span.correlation);
    const auto after = call != nullptr
                           ? std::ranges::upper_bound(ranges, call->start_ns, {}, &HostSpan::start_ns)
                           : ranges.begin();
    if (after != ranges.begin() && call->start_ns <= (*std::prev(after))->end_ns()) {
      const auto index = static_cast<std::size_t>(after - ranges.begin() - 1);
      if (counts[index]++ == 0)
        steps[index].from = std::min(std::max(previous, ranges[index]->start_ns), launch->span.start_ns - 1);
      steps[index].to = launch->span.start_ns;
    }
    previous = launch->span.start_ns;
  }
  // The profiler stops in a step that has hardly begun.
  const std::size_t most = std::ranges::max(counts);
  std::vector<Step> whole;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (counts[i] == 0 || (i + 1 == steps.size() && counts[i] < most / 4)) continue;
    if (!whole.empty()) steps[i].from = whole.back().to;
    if (steps[i].to > steps[i].from) whole.push_back(steps[i]);
  }
  return whole;
}

}  // namespace

std::vector<Step> find_steady_steps(const Run& run, const HostCalls& calls,
                                    const std::vector<const KernelLaunch*>& launches) {
  if (launches.empty()) return {};
  for (const auto is_step : {is_pytorch_step, is_serving_step}) {
    std::vector<Step> steps = marked_steps(run, calls, launches, is_step);
    if (steps.empty()) continue;
    leave_out_slow_start(steps);
    return steps;
  }
  std::vector<std::int64_t> first_launches;
  std::vector<std::int64_t> first_of_shapes;  // each may be another variant, compiled on demand
  std::vector<bool> has_shape(run.shapes.size());
  std::vector<bool> has_name(run.names.size());
  for (const KernelLaunch* launch : launches) {
    const NameId name = run.shapes[launch->shape].name;
    if (!has_name[name]) first_launches.push_back(launch->span.start_ns);
    if (!has_shape[launch->shape]) first_of_shapes.push_back(launch->span.start_ns);
    has_name[name] = true;
    has_shape[launch->shape] = true;
  }
  const auto beat_by = [&](std::size_t keys, auto key_of) -> std::optional<Beat> {
    std::vector<Marks> marks(keys);
    for (std::uint32_t i = 0; i < launches.size(); ++i) marks[key_of(launches[i]->shape)].push_back(i);
    std::optional<Beat> found = choose_beat(marks);
    const bool is_a_step =
        found && holds_the_work(*found, launches) && !beats_within_a_graph(*found, launches);
    return is_a_step ? std::move(found) : std::nullopt;
  };
  std::optional<Beat> beat = beat_by(run.shapes.size(), [](ShapeId shape) { return shape; });
  // Where sizes vary from step to step, only the names come back.
  if (!beat) beat = beat_by(run.names.size(), [&](ShapeId shape) { return run.shapes[shape].name; });
  if (!beat) return {};

  std::vector<Step> steps;
  steps.reserve(beat->marks.size());
  for (std::size_t i = 1; i < beat->marks.size(); ++i)
    steps.push_back({launches[beat->marks[i - 1]]->span.start_ns, launches[beat->marks[i]]->span.start_ns});
  leave_out(steps, std::move(first_launches), steps.size() / 2);
  leave_out(steps, std::move(first_of_shapes), steps.size() * 2 / 3);
  leave_out_slow_start(steps);
  std::vector<std::int64_t> pauses;
  for (const HostSpan& pause : run.overhead) pauses.push_back(pause.start_ns);
  leave_out(steps, std::move(pauses), std::max(kFewestSteps, steps.size() / 10));
  if (!steps.empty() && lies_beside_one_launch(steps, launches)) steps.clear();
  return steps;
}

}  // namespace kw::timeline
