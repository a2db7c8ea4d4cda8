#include "profiles/pytorch/stacks.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/text.h"

namespace kw::profiles {
namespace {

constexpr std::size_t kMostSpans = 4'000'000;
constexpr std::int64_t kShortestSamplingNs = 100'000;
constexpr std::int64_t kMostSamplesOfAThread = 200'000;

auto place_of(const HostSpan& span) { return std::tuple(span.thread, span.start_ns, -span.duration_ns); }

// The spans that are open on a thread, asked for in the order of thread and time.
template <class Span>
class OpenSpans {
 public:
  explicit OpenSpans(std::vector<Span>& spans) : coming_(spans) {
    if (!std::ranges::is_sorted(spans, {}, place_of)) std::ranges::sort(spans, {}, place_of);
  }

  // `on_open` gets a span and the one around it, if any.
  template <class Action>
  const std::vector<Span*>& at(std::uint32_t thread, std::int64_t time, Action on_open) {
    for (; !coming_.empty() && std::pair(coming_[0].thread, coming_[0].start_ns) <= std::pair(thread, time);
         coming_ = coming_.subspan(1)) {
      if (coming_[0].thread != thread || coming_[0].end_ns() < time) continue;
      close(thread, time);
      on_open(coming_[0], open_.empty() ? nullptr : open_.back());
      open_.push_back(coming_.data());
    }
    close(thread, time);
    return open_;
  }

 private:
  void close(std::uint32_t thread, std::int64_t time) {
    while (!open_.empty() && (open_.back()->thread != thread || open_.back()->end_ns() < time))
      open_.pop_back();
  }

  std::span<Span> coming_;
  std::vector<Span*> open_;
};

class Frames {
 public:
  explicit Frames(Run& run) : run_(run) {}

  FrameId of_function(FrameId caller, NameId name) {
    const auto [entry, is_new] = functions_.try_emplace(name);
    if (is_new) entry->second = parse(run_.names[name]);
    HostFrame frame = entry->second;
    frame.caller = caller;
    return frame.file == 0 ? caller : intern(frame);
  }

  FrameId of_operator(FrameId caller, NameId name) {
    constexpr std::string_view kEngine = "autograd::engine::evaluate_function: ";
    const std::string_view text = run_.names[name];
    return intern(
        {caller, 0, text.starts_with(kEngine) ? run_.names.intern(text.substr(kEngine.size())) : name});
  }

 private:
  HostFrame parse(std::string_view name) {
    const std::size_t close = name.rfind("): ");
    const std::size_t open = name.rfind('(', close);
    if (close == std::string_view::npos || open == std::string_view::npos) return {};
    const std::optional<std::int64_t> line = parse_integer(name.substr(open + 1, close - open - 1));
    if (!line || *line < 0 || *line > UINT32_MAX) return {};
    return {0, run_.names.intern(name.substr(0, open)), run_.names.intern(name.substr(close + 3)),
            static_cast<std::uint32_t>(*line)};
  }

  FrameId intern(const HostFrame& frame) {
    const auto [entry, is_new] = ids_.try_emplace(frame, static_cast<FrameId>(run_.frames.size()));
    if (is_new) run_.frames.push_back(frame);
    return entry->second;
  }

  Run& run_;
  std::map<NameId, HostFrame> functions_;
  std::map<HostFrame, FrameId> ids_;
};

// The moments are in the order of thread and time.
template <class Moment>
void find_python_stacks(const std::vector<Moment*>& moments, std::vector<HostSpan>& calls, Frames& frames) {
  OpenSpans functions(calls);
  for (HostSpan* moment : moments) {
    const auto& open =
        functions.at(moment->thread, moment->start_ns, [&](HostSpan& span, const HostSpan* around) {
          span.stack = frames.of_function(around != nullptr ? around->stack : 0, span.name);
        });
    moment->stack = open.empty() ? 0 : open.back()->stack;
  }
}

// The outermost operators that made autograd's nodes. Each thread numbers its own, and the trace does not say
// whose a backward function's is, so with several such threads none is taken.
class ForwardPass {
 public:
  explicit ForwardPass(std::vector<TracedOperator>& in_order) {
    const TracedOperator* outermost = nullptr;
    for (TracedOperator& each : in_order) {
      if (outermost != nullptr && outermost->thread == each.thread && each.start_ns < outermost->end_ns())
        continue;
      outermost = &each;
      if (each.node && !each.is_backward) operators_.push_back(&each);
    }
    const bool is_one_thread = operators_.empty() || operators_.front()->thread == operators_.back()->thread;
    if (!is_one_thread || !std::ranges::is_sorted(operators_, {}, &TracedOperator::node)) operators_.clear();
  }

  const std::vector<TracedOperator*>& operators() const { return operators_; }

  // An operator that makes no node records the same number as the next, and one may make several.
  const TracedOperator* maker_of(const TracedOperator& backward) const {
    if (!backward.is_backward || !backward.node) return nullptr;
    const auto after = std::ranges::upper_bound(operators_, backward.node, {}, &TracedOperator::node);
    const TracedOperator* maker = after != operators_.begin() ? *std::prev(after) : nullptr;
    return maker != nullptr && maker->start_ns < backward.start_ns ? maker : nullptr;
  }

 private:
  std::vector<TracedOperator*> operators_;
};

// Evenly spaced over the time in which each thread that calls the driver has Python functions.
std::vector<HostSpan> moments_to_sample(const Run& run, const std::vector<HostSpan>& functions) {
  std::map<std::uint32_t, std::pair<std::int64_t, std::int64_t>> extents;
  for (const HostSpan& call : run.api_calls) extents.try_emplace(call.thread, INT64_MAX, INT64_MIN);
  for (const HostSpan& function : functions) {
    const auto found = extents.find(function.thread);
    if (found == extents.end()) continue;
    found->second = {std::min(found->second.first, function.start_ns),
                     std::max(found->second.second, function.end_ns())};
  }
  std::erase_if(extents, [](const auto& entry) { return entry.second.first > entry.second.second; });
  std::vector<HostSpan> samples;
  for (const auto& [thread, extent] : extents) {
    const std::int64_t most = std::max<std::int64_t>(1, kMostSamplesOfAThread / std::ssize(extents));
    const std::int64_t period = std::max(kShortestSamplingNs, extent.second / most - extent.first / most);
    for (std::int64_t time = extent.first; time < extent.second - period; time += period)
      samples.push_back({.start_ns = time, .thread = thread});
  }
  return samples;
}

}  // namespace

bool TraceStacks::has_room() const { return operators_.size() + functions_.size() < kMostSpans; }

std::string shapes_text(std::string_view input_dims) {
  constexpr std::size_t kMostTensors = 4;
  constexpr std::size_t kLongestShape = 60;
  std::vector<std::string> shapes;
  std::string shape;
  for (const char c : input_dims) {
    if (c >= '0' && c <= '9') shape += c;
    if (c == ',' && !shape.empty()) shape += 'x';
    if (c == ']' && !shape.empty()) shapes.push_back(std::exchange(shape, {}));
    if (shapes.size() > kMostTensors || shape.size() > kLongestShape) {
      shapes.resize(std::min(shapes.size(), kMostTensors));
      shapes.emplace_back("...");
      break;
    }
  }
  return shapes.empty() ? "" : "(" + join(shapes, ", ") + ")";
}

bool TraceStacks::is_inside_last_operator(const HostSpan& span) const {
  return !operators_.empty() && operators_.back().thread == span.thread &&
         operators_.back().start_ns <= span.start_ns && span.end_ns() <= operators_.back().end_ns();
}

void TraceStacks::add_function(const HostSpan& span) { functions_.push_back(span); }

void TraceStacks::attach_to(Run& run) && {
  if (operators_.empty() && functions_.empty()) return;
  if (!has_room()) {
    run.notices.push_back({RunNotice::Kind::skipped, "operators and lines of Python",
                           "the trace has over " + count_of(kMostSpans, "call") + "; record fewer steps"});
    return;
  }
  run.samples = moments_to_sample(run, functions_);
  std::vector<HostSpan*> moments;
  for (HostSpan& call : run.api_calls) moments.push_back(&call);
  for (HostSpan& sample : run.samples) moments.push_back(&sample);
  // The operators are sorted here, before anything points at them.
  OpenSpans operators(operators_);
  const ForwardPass forward(operators_);
  std::ranges::sort(moments, {}, [](const HostSpan* moment) { return place_of(*moment); });

  Frames frames(run);
  find_python_stacks(moments, functions_, frames);
  find_python_stacks(forward.operators(), functions_, frames);
  for (HostSpan* moment : moments) {
    const auto& open = operators.at(moment->thread, moment->start_ns, [](HostSpan&, const HostSpan*) {});
    if (open.empty()) continue;
    const TracedOperator* source = forward.maker_of(*open.front());
    if (source != nullptr && source->stack != 0) moment->stack = source->stack;
    moment->stack = frames.of_operator(moment->stack, open.front()->name);
    if (const NameId shapes = (source != nullptr ? source : open.front())->shapes; shapes != 0)
      moment->stack = frames.of_operator(moment->stack, shapes);
  }
  std::erase_if(run.samples, [](const HostSpan& sample) { return sample.stack == 0; });
}

}  // namespace kw::profiles
