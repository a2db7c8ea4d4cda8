#include "commands/profile/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/command_line.h"
#include "base/demangle.h"
#include "base/destination.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json_writer.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/profile/catalog.h"
#include "commands/profile/metric_sets.h"
#include "commands/profile/perfetto.h"
#include "model/layout.h"
#include "profiles/agent/attach.h"
#include "profiles/agent/protocol.h"
#include "profiles/agent/run.h"
#include "profiles/kwrun/format.h"

namespace kw {
namespace {

struct Profile {
  AgentRun run;
  std::vector<Finding> findings;  // what became of the program and of the measuring
  std::vector<std::string> kept;  // earlier outputs that a failed run has left as they were
};

AgentRequest request_for(const ProfileOptions& options) {
  namespace protocol = agent_protocol;
  AgentRequest request{.command = options.command,
                       .output = options.output,
                       .settings = {{protocol::kMetrics, join(metrics_of_set(options.set), ",")},
                                    {protocol::kNamedMetrics, join(options.metrics, ",")},
                                    {protocol::kSkip, std::to_string(options.skip)},
                                    {protocol::kCount, std::to_string(options.count)}},
                       .preload = options.between_hooks,
                       .sudo = options.sudo};
  if (options.kernel) request.settings.emplace_back(protocol::kKernel, kernel_expression(*options.kernel));
  if (!options.api_calls) request.settings.emplace_back(protocol::kNoApi, "1");
  if (options.lines) request.settings.emplace_back(protocol::kLines, "1");
  if (options.always_replay) request.settings.emplace_back(protocol::kAlwaysReplay, "1");
  if (options.between_hooks) request.settings.emplace_back(protocol::kBetweenHooks, "1");
  if (options.load_interval_us)
    request.settings.emplace_back(protocol::kLoadInterval, std::to_string(*options.load_interval_us));
  return request;
}

std::optional<std::string_view> rule_for(std::string_view notice_code) {
  namespace notice = kwrun::notice;
  if (notice_code == notice::kCountersDenied) return "profile.counters-denied";
  if (notice_code == notice::kNotRestored) return "profile.not-restored";
  if (notice_code == notice::kCuptiTaken) return "profile.cupti-taken";
  if (notice_code == notice::kNoCupti || notice_code == notice::kAgentFailed) return "profile.agent-failed";
  return std::nullopt;
}

// What the user must act on becomes a finding; the rest stays in the list of what was skipped.
void promote_notices(Profile& profile) {
  Recording& recording = profile.run.recording;
  for (const AgentNotice& notice : recording.agent_notices) {
    const std::optional<std::string_view> rule = rule_for(notice.code);
    if (!rule) continue;
    profile.findings.push_back(make_finding(*rule, notice.why, {}, notice.cure));
    for (RunNotice& listed : recording.run.notices) {
      if (listed.what == notice.what) listed.why = fmt::format("see {}", *rule);
    }
  }
}

void check_what_was_measured(const ProfileOptions& options, Profile& profile) {
  const Recording& recording = profile.run.recording;
  const bool asked = options.set != "none" || !options.metrics.empty() || options.lines;
  if (asked && (options.kernel || options.skip != 0) && recording.measured_kernels == 0 &&
      recording.agent_notices.empty() && !recording.run.launches.empty()) {
    profile.findings.push_back(make_finding(
        "profile.nothing-selected", "no launch was left to measure by --kernel and --skip", {},
        "--kernel is searched for in each kernel's name, and --skip counts the launches that it matches"));
  }

  std::vector<std::string> without_lines;
  for (const KernelCounters& counters : recording.run.counters) {
    const auto has_line = [](const StallSamples& stall) { return !stall.file.empty(); };
    if (counters.stalls.empty() || std::ranges::any_of(counters.stalls, has_line)) continue;
    without_lines.push_back(template_name(recording.run.names[recording.run.shapes[counters.shape].name]));
  }
  if (!without_lines.empty()) {
    profile.findings.push_back(make_finding(
        "profile.no-line-info",
        fmt::format("{} no line information, {} among them",
                    count_of(without_lines.size(), "kernel has", "kernels have"), without_lines.front()),
        {}, "build your kernels with `-lineinfo`; it does not change their code"));
  }
}

// If --kernel matches nothing, the whole run is shown, so that the right name can be read off.
std::optional<std::string> pattern_to_show(const ProfileOptions& options, const Run& run) {
  if (!options.kernel) return std::nullopt;
  const Pattern pattern(*options.kernel);
  const bool matches = std::ranges::any_of(
      run.shapes, [&](const KernelShape& shape) { return matches_kernel(pattern, run.names[shape.name]); });
  return matches ? options.kernel : std::nullopt;
}

class ProfilePayload final : public Payload {
 public:
  ProfilePayload(const ProfileOptions& options, const Profile& profile)
      : options_(options),
        outcome_(profile.run.outcome),
        runs_on_(profile.run.runs_on),
        records_(count_records(profile.run.recording.run)),
        measured_kernels_(profile.run.recording.measured_kernels),
        passes_(profile.run.recording.passes),
        paused_ns_(profile.run.recording.paused_ns),
        kept_(profile.kept) {
    for (const fs::path& file : profile.run.files) files_.push_back(file.string());
    collect_named_metrics(profile.run.recording.run);
  }

  void wrap(std::shared_ptr<const Payload> explained) { explained_ = std::move(explained); }

  void write_json(JsonWriter& json) const override {
    json.key("program").object([&] {
      json.field("command", shown_arguments(options_.command));
      json.field("attached_pid", options_.attach);
      json.field("exit_status", options_.attach ? std::nullopt : outcome_.exit_status);
      json.field("signal", outcome_.signal ? std::optional(signal_name(*outcome_.signal)) : std::nullopt);
      json.field("wall_ns", static_cast<std::int64_t>(outcome_.seconds * 1e9));
    });
    json.key("recording").object([&] {
      json.field("files", files_);
      json.field("not_replaced", kept_);
      json.field("set", options_.set);
      json.field("measured_kernels", measured_kernels_);
      json.field("passes", passes_ != 0 ? std::optional(passes_) : std::nullopt);
      json.field("measuring_ns", paused_ns_);
      json.field("kernel_records", records_.kernels);
      json.field("copy_records", records_.copies);
      json.field("api_records", records_.calls);
      json.field("range_records", records_.ranges);
      json.field("dropped_records", records_.dropped);
    });
    json.objects("requested_metrics", named_, [&](const NamedValue& entry) {
      json.field("kernel", entry.kernel);
      json.field("blocks", entry.blocks);
      json.field("name", entry.metric);
      json.field("value", entry.value);
    });
    if (explained_) {
      explained_->write_json(json);
    } else {
      json.key("kernels").array([] {});
    }
  }

  void lay_out(Layout& page) const override {
    if (page.medium() != Medium::spreadsheet) page.add(facts());
    if (explained_) explained_->lay_out(page);
    if (named_.empty() || page.medium() == Medium::spreadsheet) return;
    using block::Fit;
    block::Table table{"Metrics asked for",
                       {{"kernel", Fit::name}, {"blocks", Fit::number}, {"metric"}, {"value", Fit::number}}};
    for (const NamedValue& entry : named_) {
      table.rows.push_back({entry.kernel,
                            {format_count(entry.blocks), entry.blocks},
                            entry.metric,
                            {format_number(entry.value), entry.value}});
    }
    page.add(std::move(table));
  }

  std::string summary() const override {
    return explained_ ? explained_->summary() : "No GPU work was recorded.";
  }

 private:
  struct Records {
    std::uint64_t kernels, copies, calls, ranges, dropped;
  };
  struct NamedValue {
    std::string kernel;
    std::uint64_t blocks;
    std::string metric;
    double value;
  };

  static Records count_records(const Run& run) {
    return {run.launches.size(), run.copies.size(), run.api_calls.size(), run.ranges.size(),
            run.dropped_records};
  }

  void collect_named_metrics(const Run& run) {
    for (const KernelCounters& counters : run.counters) {
      const KernelShape& shape = run.shapes[counters.shape];
      for (const std::string& metric : options_.metrics) {
        const auto found = counters.metrics.find(metric);
        if (found == counters.metrics.end()) continue;
        named_.push_back(
            {function_name(run.names[shape.name]), volume(shape.grid), metric, found->second.value});
      }
    }
  }

  block::Facts facts() const {
    block::Facts facts;
    const std::string ending =
        options_.attach ? fmt::format("process {} {}", *options_.attach, runs_on_ ? "runs on" : "ended")
                        : outcome_.describe();
    facts.facts.push_back({"Program",
                           fmt::format("{} after {}{}", ending, format_duration(outcome_.seconds * 1e9),
                                       options_.attach ? " of recording" : ""),
                           "", outcome_.succeeded() ? Tone::plain : Tone::bad});
    if (!files_.empty()) {
      facts.facts.push_back(
          {"Saved as", files_.front(),
           files_.size() > 1 ? "with " + count_of(files_.size() - 1, "rank file") + " beside it" : ""});
    }
    for (const std::string& file : kept_)
      facts.facts.push_back({"Not replaced", file, "because this run failed", Tone::warning});
    if (options_.trace && std::ranges::count(kept_, options_.trace->string()) == 0)
      facts.facts.push_back({"Timeline", options_.trace->string(), "open it at ui.perfetto.dev"});
    if (measured_kernels_ != 0) {
      const std::string passes = passes_ != 0 ? ", " + count_of(passes_, "pass", "passes") + " each" : "";
      facts.facts.push_back(
          {"Measured", count_of(measured_kernels_, "kernel") + passes,
           format_duration(static_cast<double>(paused_ns_)) + ", left out of the timeline"});
    }
    return facts;
  }

  ProfileOptions options_;
  Outcome outcome_;
  bool runs_on_;
  Records records_;
  std::uint64_t measured_kernels_;
  std::uint64_t passes_;
  std::uint64_t paused_ns_;
  std::vector<std::string> kept_;
  std::shared_ptr<const Payload> explained_;
  std::vector<std::string> files_;
  std::vector<NamedValue> named_;
};

Profile record_profile(const ProfileOptions& options) {
  check_metric_names(options.metrics);
  const AgentRequest request = request_for(options);
  std::optional<Destination> trace;
  if (options.trace) {
    std::vector<std::string> others = options.command;
    others.push_back(options.output);
    trace.emplace(*options.trace,
                  OutputKind{"--trace", "a timeline that kernwright wrote", is_perfetto_trace}, others);
  }

  Profile profile{options.attach ? attach_agent(request, *options.attach,
                                                std::chrono::duration<double>(options.duration_seconds))
                                 : run_with_agent(request)};
  if (profile.run.earlier) profile.kept.push_back(*profile.run.earlier);
  if (!profile.run.outcome.succeeded()) {
    profile.findings.push_back(
        make_finding("profile.program-failed", "the program " + profile.run.outcome.describe()));
  }
  promote_notices(profile);
  check_what_was_measured(options, profile);
  if (trace && trace->holds_earlier_output() && !went_well(profile.run)) {
    profile.kept.push_back(*options.trace);
  } else if (trace) {
    Output out([&](std::string_view bytes) { trace->write(bytes); });
    write_perfetto_trace(profile.run.recording.run, profile.run.recording.load, out);
    trace->commit();
  }
  return profile;
}

}  // namespace

Report profile(ProfileOptions options, const Explainer& explain) {
  if (const auto rank = agent_protocol::rank_in_environment(); rank && options.trace) {
    options.trace->replace_extension(fmt::format(".rank{}{}", *rank, options.trace->extension().string()));
  }
  Profile recorded = record_profile(options);
  Run& run = recorded.run.recording.run;
  const auto payload = std::make_shared<ProfilePayload>(options, recorded);
  Report report;
  if (!has_gpu_work(recorded.run)) {
    report.incomplete = true;
    report.skipped.push_back(why_nothing_was_recorded(recorded.run));
  } else {
    std::optional<std::string> pattern = pattern_to_show(options, run);
    report = explain(std::move(run), std::move(recorded.run.recording.load), std::move(pattern));
  }
  payload->wrap(std::exchange(report.payload, payload));
  report.findings.insert(report.findings.begin(), recorded.findings.begin(), recorded.findings.end());
  return report;
}

}  // namespace kw
