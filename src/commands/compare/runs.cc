// Which kernel of one profile is compared with which of another.
#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/unicode.h"
#include "commands/compare/compare.h"
#include "commands/compare/comparison.h"
#include "commands/compare/reasons.h"
#include "commands/compare/whole_run.h"
#include "model/finding.h"
#include "model/run.h"
#include "performance/timeline/timeline.h"
#include "performance/verdict/assessment.h"

namespace kw::compare {
namespace {

using verdict::Assessment;
using Kernels = std::vector<Assessment>;

std::string name_and_launch(const Assessment& each) {
  return std::string(trim(each.short_name() + " " + verdict::launch_text(each.kernel.shape)));
}

std::string some_names(const std::vector<const Assessment*>& kernels) {
  constexpr std::size_t kMost = 6;
  constexpr std::size_t kLongest = 70;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(kMost, kernels.size()); ++i)
    names.push_back(shell_quote(elide(name_and_launch(*kernels[i]), kLongest)));
  return join(names, ", ") + (kernels.size() > kMost ? ", ..." : "");
}

template <typename Test>
std::vector<const Assessment*> select(const Kernels& kernels, const Test& test) {
  std::vector<const Assessment*> selected;
  for (const Assessment& each : kernels) {
    if (test(each)) selected.push_back(&each);
  }
  return selected;
}

std::string all_names(const Kernels& kernels) {
  return some_names(select(kernels, [](const Assessment&) { return true; }));
}

// A whole name comes first, so that "gemm" can be told from "gemm_tiled".
const Assessment& chosen_kernel(const Kernels& kernels, const std::string& choice, const std::string& file) {
  auto found = select(kernels, [&](const Assessment& each) {
    return choice == each.short_name() || choice == name_and_launch(each) || choice == each.kernel.name;
  });
  if (found.empty()) {
    const Pattern pattern(choice);
    found = select(kernels, [&](const Assessment& each) {
      return each.matches(pattern) || pattern.found_in(name_and_launch(each));
    });
  }
  if (found.empty())
    throw Error(fmt::format("{}: no kernel matches '{}'", file, choice), "it has " + all_names(kernels));
  if (found.size() > 1) {
    throw Error(fmt::format("{}: '{}' matches {}", file, choice, count_of(found.size(), "kernel")),
                "choose one of " + some_names(found));
  }
  return *found.front();
}

// Each launch's duration, from which a kernel's mean was taken.
class Durations {
 public:
  explicit Durations(const Run& run) : traced_(run.shapes.size()), counted_(run.shapes.size()) {
    for (const KernelLaunch& launch : run.launches) {
      if (launch.span.duration_ns >= 0) traced_.at(launch.shape).push_back(&launch.span);
    }
    for (const KernelCounters& counters : run.counters) {
      const auto time = counters.metrics.find("gpu__time_duration.sum");
      if (time != counters.metrics.end() && counters.launches == 1)
        counted_.at(counters.shape).push_back(time->second.value);
    }
  }

  // Device by device, in the order that they ran. Empty if the profile has only means of some.
  [[nodiscard]] std::vector<double> of(const verdict::KernelProfile& kernel) const {
    std::vector<double> traced;
    std::vector<double> counted;
    for (const ShapeId shape : kernel.shapes) {
      std::vector<const DeviceSpan*> spans = traced_[shape];
      std::ranges::stable_sort(spans, {}, &DeviceSpan::start_ns);
      for (const DeviceSpan* span : spans) traced.push_back(static_cast<double>(span->duration_ns));
      counted.insert(counted.end(), counted_[shape].begin(), counted_[shape].end());
    }
    if (!traced.empty()) return traced;
    return counted.size() == kernel.duration_ns.count ? counted : std::vector<double>();
  }

 private:
  std::vector<std::vector<const DeviceSpan*>> traced_;
  std::vector<std::vector<double>> counted_;
};

class Matcher {
 public:
  Matcher(std::vector<std::string> files, const std::vector<Run>& runs, const Options& options)
      : options_(options), comparison_{.subject = "kernel", .files = std::move(files)} {
    for (std::size_t file = 0; file < runs.size(); ++file) load(runs[file], comparison_.files[file]);
  }

  Comparison run() && {
    if (kernels_.size() == 1) {
      options_.pairs.empty() ? pair_the_only_two() : pair_by_choice(0);
    }
    for (std::size_t file = 1; file < kernels_.size(); ++file)
      options_.pairs.empty() ? pair_by_name(file) : pair_by_choice(file);
    if (kernels_.size() == 1 || !options_.pairs.empty()) comparison_.total_ns.clear();
    for (std::size_t file = 1; file < comparison_.total_ns.size(); ++file) judge_as_a_whole(file);
    return std::move(comparison_);
  }

 private:
  void load(const Run& run, const std::string& file) {
    Kernels& kernels = kernels_.emplace_back(verdict::assess(run, timeline::analyse(run)));
    durations_.emplace_back(run);
    paces_.push_back(pace_of(run));
    if (kernels.empty()) fail("{}: the profile has no kernels, only copies or graphs", file);
    if (options_.kernel) {
      const Pattern wanted(*options_.kernel);
      std::erase_if(kernels, [&](const Assessment& each) { return !each.matches(wanted); });
      if (kernels.empty()) fail("{}: no kernel's name matches '{}'", file, *options_.kernel);
    }
    std::optional<double>& total = comparison_.total_ns.emplace_back(0);
    for (const Assessment& each : kernels)
      total = total && each.kernel.mean_ns() ? std::optional(*total + each.kernel.total_ns) : std::nullopt;

    for (const RunNotice& notice : run.notices) {
      if (notice.kind == RunNotice::Kind::note) continue;
      comparison_.skipped.push_back({notice.what, notice.why, {.file = file}});
      if (notice.kind == RunNotice::Kind::truncated) warn_of_loss(file, "is truncated: " + notice.why);
    }
    if (run.dropped_records > 0) warn_of_loss(file, "lost " + count_of(run.dropped_records, "record"));

    std::set<int> ranks;
    for (const RunProcess& process : run.processes) {
      if (process.rank) ranks.insert(*process.rank);
    }
    if (kernels_.size() == 1) first_ranks_ = ranks.size();
    if (!ranks.empty() && ranks.size() < first_ranks_)
      warn_of_loss(file, fmt::format("has {} of the {} ranks of the first", ranks.size(), first_ranks_));
  }

  void judge_as_a_whole(std::size_t file) {
    const auto total = judge_total(comparison_, file, paces_.front(), paces_[file]);
    if (!total) return;
    comparison_.totals.push_back(*total);
    if (options_.kernel) return;  // the question is about those kernels alone
    const auto is_loss = [](const Finding& finding) { return finding.rule == "compare.incomplete"; };
    if (std::ranges::any_of(comparison_.findings, is_loss)) return;
    if (auto whole = judge_whole(comparison_, *total, paces_.front(), paces_[file]))
      comparison_.wholes.push_back(std::move(*whole));
  }

  void warn_of_loss(const std::string& file, const std::string& what) {
    comparison_.findings.push_back(make_finding("compare.incomplete", "the profile " + what, {.file = file}));
  }

  static Side side_of(std::size_t file, const Assessment& each) {
    return {.file = file,
            .name = each.kernel.name,
            .label = each.label(),
            .launch = verdict::launch_text(each.kernel.shape),
            .time_ns = each.kernel.duration_ns,
            .launches = each.kernel.launches,
            .cause = each.verdict.principal.cause};
  }

  void add_pair(const Assessment& before, std::size_t file, const Assessment& after) {
    Pair& pair = comparison_.pairs.emplace_back(Pair{side_of(0, before), side_of(file, after)});
    pair.judgement = judge_times(pair.before.time_ns, pair.after.time_ns);
    judge_like_with_like(durations_.front().of(before.kernel), durations_[file].of(after.kernel), pair);
    explain_difference(before, after, pair);
    for (Finding& finding : unlike_conditions(before, after)) {
      // The device and its clocks are the same story for every kernel of a file.
      if (warned_.emplace(file, finding.rule + finding.location.kernel).second)
        comparison_.findings.push_back(std::move(finding));
    }
  }

  void pair_the_only_two() {
    const Kernels& kernels = kernels_.front();
    if (kernels.size() != 2) {
      throw Error(fmt::format("{}: it has {}, so name a second profile, or two kernels with --pair OLD=NEW",
                              comparison_.files.front(), count_of(kernels.size(), "kernel")),
                  "it has " + all_names(kernels));
    }
    const bool in_file_order = kernels[0].kernel.shapes.front() < kernels[1].kernel.shapes.front();
    add_pair(kernels[in_file_order ? 0 : 1], 0, kernels[in_file_order ? 1 : 0]);
  }

  void pair_by_choice(std::size_t file) {
    for (const std::string& choice : options_.pairs) {
      const std::size_t equals = choice.find('=');
      if (equals == std::string::npos || equals == 0 || equals + 1 == choice.size())
        fail("--pair takes OLD=NEW, the names of two kernels, not '{}'", choice);
      add_pair(chosen_kernel(kernels_.front(), choice.substr(0, equals), comparison_.files.front()), file,
               chosen_kernel(kernels_[file], choice.substr(equals + 1), comparison_.files[file]));
    }
  }

  void pair_by_name(std::size_t file) {
    const Kernels& before = kernels_.front();
    const Kernels& after = kernels_[file];
    const std::vector<const Assessment*> matches = verdict::match_kernels(before, after);
    const std::set<const Assessment*> taken(matches.begin(), matches.end());
    if (std::ranges::count(matches, nullptr) == std::ssize(matches)) {
      throw Error(fmt::format("{} and {} have no kernel's name in common", comparison_.files.front(),
                              comparison_.files[file]),
                  fmt::format("match them with --pair OLD=NEW. The first has {}; the other has {}",
                              all_names(before), all_names(after)));
    }
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (matches[i] != nullptr) add_pair(before[i], file, *matches[i]);
      if (matches[i] == nullptr) comparison_.unmatched.push_back({side_of(0, before[i]), file});
    }
    for (const Assessment& each : after) {
      if (!taken.contains(&each)) comparison_.unmatched.push_back({side_of(file, each), 0});
    }
  }

  const Options& options_;
  Comparison comparison_;
  std::vector<Kernels> kernels_;
  std::vector<Durations> durations_;
  std::vector<Pace> paces_;
  std::size_t first_ranks_ = 0;
  std::set<std::pair<std::size_t, std::string>> warned_;
};

}  // namespace

Comparison compare_runs(std::vector<std::string> files, const std::vector<Run>& runs,
                        const Options& options) {
  return Matcher(std::move(files), runs, options).run();
}

}  // namespace kw::compare
