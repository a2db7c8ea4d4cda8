#include "commands/explain/explain.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/demangle.h"
#include "base/error.h"
#include "base/files.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/explain/explanation.h"
#include "model/report.h"
#include "model/run.h"
#include "model/target.h"
#include "performance/timeline/timeline.h"
#include "performance/verdict/assessment.h"
#include "profiles/kwrun/kwrun.h"
#include "profiles/latency_file.h"
#include "profiles/load.h"
#include "profiles/several.h"
#include "profiles/views.h"

namespace kw::explain {
namespace {

using verdict::Cause;
using verdict::Maybe;

Maybe launch_floor(const Options& options) {
  if (!options.latency) return std::nullopt;
  const auto saved = parse_latency_report(read_file(*options.latency));
  if (!saved || !saved->launch_floor_ns) {
    throw Error(fmt::format("{}: it is not a latency report with a launch floor", options.latency->string()),
                "make one with `kernwright latency --format json > latency.json`");
  }
  return saved->launch_floor_ns;
}

// The last identifier of the name, which is found in its mangled and its readable form alike.
std::string name_pattern(const Assessment& kernel) {
  std::string name = template_name(kernel.kernel.name);
  if (const std::size_t scope = name.rfind("::"); scope != std::string::npos) name.erase(0, scope + 2);
  name.erase(std::min(name.size(), name.find_first_not_of(
                                       "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")));
  constexpr std::size_t kLongEnough = 48;
  return name.empty() ? "." : name.substr(0, kLongEnough);
}

// A file may be named twice, by a link, or through its folder as well.
std::vector<std::filesystem::path> each_once(const std::vector<std::filesystem::path>& files,
                                             std::vector<RunNotice>& notices) {
  using Identity = std::optional<std::pair<dev_t, ino_t>>;
  const auto identity = [](const std::filesystem::path& path) {
    struct stat status{};
    return path != "-" && stat(path.c_str(), &status) == 0 ? Identity({status.st_dev, status.st_ino})
                                                           : Identity();
  };
  std::set<Identity> folders;
  for (const std::filesystem::path& file : files) {
    if (identity(file / ".")) folders.insert(identity(file));
  }
  std::set<Identity> seen;
  std::vector<std::filesystem::path> distinct;
  for (const std::filesystem::path& file : files) {
    const Identity own = identity(file);
    if (own && (!seen.insert(own).second ||
                (!folders.contains(own) && folders.contains(identity(file.parent_path() / "."))))) {
      notices.push_back({RunNotice::Kind::note, file.string() + " was given twice", "it is counted once"});
    } else {
      distinct.push_back(file);
    }
  }
  return distinct;
}

Run trimmed(Run run) {
  timeline::trim_dependent_launches(run);
  return run;
}

}  // namespace

Explanation::Explanation(Run source, Options chosen, std::vector<LoadSample> samples)
    : run(trimmed(std::move(source))),
      options(std::move(chosen)),
      timeline(timeline::analyse(run)),
      load(std::move(samples)) {
  if (holds_separate_runs(run)) {
    timeline.ranks.clear();
    timeline.slow_rank.reset();
  }
  if (options.metrics) metric_pattern.emplace(*options.metrics);
  const Maybe floor = launch_floor(options);
  kernels = verdict::assess(run, timeline, floor);
  put_kernels_in_context();
  for (const Assessment& each : kernels) {
    launches += each.kernel.launches;
    if (each.kernel.mean_ns()) kernel_ns = kernel_ns.value_or(0) + each.kernel.total_ns;
  }

  if (options.kernel) {
    const Pattern wanted(*options.kernel);
    std::erase_if(kernels, [&](const Assessment& each) { return !each.matches(wanted); });
    if (kernels.empty()) {
      throw Error(fmt::format("no kernel's name matches '{}'", *options.kernel),
                  "leave out --kernel to list them");
    }
  }
  if (!load.empty()) {
    std::vector<std::vector<ShapeId>> shapes;
    for (const Assessment& each : kernels) shapes.push_back(each.kernel.shapes);
    phases_ = load.phases(run, shapes);
  }
  if (options.baseline) {
    const Run before = read_capture(*options.baseline);
    baseline_ = verdict::assess(before, timeline::analyse(before), floor);
    baseline_matches_ = verdict::match_kernels(kernels, baseline_);
  }
}

void Explanation::put_kernels_in_context() {
  constexpr double kAllButHidden = 0.9;
  contexts_ = timeline::kernel_contexts(run);
  for (Assessment& each : kernels) {
    double hidden_ns = 0;
    for (const ShapeId shape : each.kernel.shapes) {
      hidden_ns += contexts_.at(shape).hidden_ns;
      each.kernel.in_triton = each.kernel.in_triton || contexts_.at(shape).in_triton;
    }
    // The kernel beside it would take as long as before.
    if (hidden_ns > kAllButHidden * each.kernel.total_ns) {
      each.verdict.principal = {each.verdict.principal.cause};
      each.verdict.lesser.clear();
    }
  }
  // Separate runs have no one answer.
  if (!holds_separate_runs(run))
    answer = headline::rank_cures(run, timeline::follow_critical_path(run, timeline), kernels);
}

timeline::Site Explanation::site_of(const Assessment& kernel) const {
  timeline::SiteTimes sites;
  for (const ShapeId shape : kernel.kernel.shapes) sites.add(contexts_.at(shape).sites);
  return sites.heaviest();
}

const load::KernelPhases* Explanation::phases_of(const Assessment& kernel) const {
  if (phases_.empty()) return nullptr;
  const auto& phases = phases_.at(static_cast<std::size_t>(&kernel - kernels.data()));
  return phases ? &*phases : nullptr;
}

Maybe Explanation::share_of_time(const Assessment& kernel) const {
  return kernel.kernel.mean_ns() ? verdict::ratio(kernel.kernel.total_ns, kernel_ns) : std::nullopt;
}

const Assessment* Explanation::baseline_of(const Assessment& kernel) const {
  return baseline_matches_.empty() ? nullptr
                                   : baseline_matches_.at(static_cast<std::size_t>(&kernel - kernels.data()));
}

std::vector<const Assessment*> Explanation::kernels_to_measure() const {
  constexpr std::size_t kMost = 5;
  constexpr double kLeastShare = 0.05;
  std::vector<const Assessment*> wanted;
  for (const Assessment& each : kernels) {
    const bool unsettled = each.verdict.principal.cause == Cause::insufficient_data ||
                           each.verdict.basis == verdict::Basis::launch_shape;
    const bool matters = wanted.empty() || share_of_time(each).value_or(1) >= kLeastShare;
    if (unsettled && matters && wanted.size() < kMost && !verdict::is_communication(each.kernel.name))
      wanted.push_back(&each);
  }
  return wanted;
}

std::string Explanation::collect_command(const std::vector<const Assessment*>& wanted) const {
  std::vector<std::string> names;
  for (const Assessment* each : wanted) {
    if (std::string name = name_pattern(*each); std::ranges::find(names, name) == names.end())
      names.push_back(std::move(name));
  }
  const std::string pattern = shell_quote(join(names, "|"));
  const Assessment& first = *wanted.at(0);
  if (first.facts.vendor == Vendor::amd) {
    const std::vector<std::string_view> counters = verdict::amd_counters_to_collect(first.kernel);
    if (counters.empty())
      return fmt::format("rocprofv3 --att --kernel-include-regex {} -- {}", pattern, options.program);
    return fmt::format("rocprofv3 --output-format csv --kernel-include-regex {} --pmc {} -- {}", pattern,
                       join(counters, " "), options.program);
  }
  if (first.facts.vendor == Vendor::ascend) {
    return fmt::format("msprof --ai-core=on --aic-metrics=PipeUtilization --application={}",
                       shell_quote(options.program));
  }
  const bool needs_root = first.facts.target != nullptr && first.facts.target->integrated;
  return fmt::format("kernwright profile{} --kernel {} -- {}", needs_root ? " --sudo" : "", pattern,
                     options.program);
}

std::string Explanation::process_name(std::uint16_t process) const {
  const RunProcess& which = run.processes.at(process);
  if (which.rank) return fmt::format("rank {}", *which.rank);
  return which.pid != 0 ? fmt::format("process {}", which.pid) : fmt::format("file {}", process + 1);
}

Report explain_run(Run run, const Options& options, std::vector<LoadSample> load) {
  auto explanation = std::make_shared<const Explanation>(std::move(run), options, std::move(load));
  Report report{.payload = explanation};
  add_findings(*explanation, report);
  return report;
}

Report explain_files(const std::vector<std::filesystem::path>& files, const Options& options) {
  const AreRanks are_ranks = options.are_ranks ? AreRanks::yes : AreRanks::if_shown;
  std::vector<Capture> captures;
  std::vector<RunNotice> repeats;
  std::optional<Error> first_error;
  std::vector<Skipped> unread;
  for (const std::filesystem::path& file :
       without_parts(profiles::fullest_views(each_once(files, repeats)))) {
    try {
      Run run = read_capture(file, are_ranks);
      expect_same_kind(captures, run);
      captures.push_back({file.string(), std::move(run)});
    } catch (const Error& error) {
      if (!first_error) first_error = error;
      unread.push_back({file.string(), error.what()});
    }
  }
  if (captures.empty()) throw first_error.value_or(Error("no profile was given"));
  std::vector<LoadSample> load =
      captures.size() == 1 ? read_load_samples(captures.front().name) : std::vector<LoadSample>();
  Run merged = combine(std::move(captures), are_ranks);
  merged.notices.insert(merged.notices.begin(), repeats.begin(), repeats.end());

  Report report = explain_run(std::move(merged), options, std::move(load));
  report.incomplete = !unread.empty();
  report.skipped.insert(report.skipped.begin(), unread.begin(), unread.end());
  return report;
}

}  // namespace kw::explain
