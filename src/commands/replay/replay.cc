#include "commands/replay/replay.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

#include "base/demangle.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/text.h"
#include "captures/build.h"
#include "captures/judgement.h"
#include "captures/kwcap.h"
#include "captures/session.h"
#include "commands/replay/outcome.h"

namespace kw::replay {
namespace {

using captures::Agreement;
using captures::SavedLaunch;
using captures::Trial;

std::string first_errors(std::string_view said) {
  constexpr std::size_t kLines = 20;
  std::vector<std::string_view> lines = split_lines(said);
  const auto first =
      std::ranges::find_if(lines, [](std::string_view line) { return contains(line, "error"); });
  if (first != lines.end()) lines.erase(lines.begin(), first);
  lines.resize(std::min(lines.size(), kLines));
  return join(lines, "\n");
}

class ReplayCommand {
 public:
  explicit ReplayCommand(const Options& options)
      : options_(options), capture_(options.capture), variants_(captures::variants_of(options.sweeps)) {}

  Report run() {
    choose_launches();
    const auto make_trials = [&] { return trials_ = plan_trials(); };
    if (options_.has_trials()) check_request();
    const captures::Session session = captures::run_session(
        job(captures::Purpose::measure), options_.target,
        options_.has_trials() ? std::function<std::vector<Trial>()>(make_trials) : nullptr);
    replay_.gpu = session.gpu;
    replay_.target = options_.target;
    replay_.is_emulated = session.is_emulated;
    replay_.has_trials = options_.has_trials();
    replay_.times_by_events = session.times_by_events;
    replay_.sampled_blocks = session.is_emulated ? options_.sampled_blocks : 0;
    for (const std::uint32_t index : chosen_) {
      const auto notes = session.launches.find(index);
      gather(index, notes != session.launches.end() ? notes->second : captures::LaunchNotes());
    }
    check_keys();
    if (options_.profiler) get_verdicts();
    report_.payload = payload_of(std::move(replay_));
    return std::move(report_);
  }

 private:
  const SavedLaunch& launch(std::uint32_t index) const { return capture_->launches()[index]; }

  void choose_launches() {
    const std::optional<Pattern> pattern(options_.kernel);
    std::set<std::string> names;
    for (std::uint32_t i = 0; i < capture_->launches().size(); ++i) {
      names.insert(template_name(launch(i).symbol));
      if (!pattern || matches_kernel(*pattern, launch(i).symbol)) chosen_.push_back(i);
    }
    if (chosen_.empty())
      throw Error(fmt::format("no captured kernel matches '{}'", *options_.kernel),
                  "there are " + join(names, ", "));
    if (!options_.source) return;
    // The flags come from the first launch, so it should be one of this source.
    const MappedFile source(*options_.source);
    named_in_source_ =
        std::ranges::stable_partition(
            chosen_,
            [&](std::uint32_t i) { return contains(source.text(), captures::bare_name(launch(i).symbol)); })
            .begin() -
        chosen_.begin();
  }

  // Mistakes are better told before the GPU is started.
  void check_request() {
    for (const captures::Variant& variant : variants_) {
      shape_for(options_.shape, variant, launch(chosen_.front()).shape);
      if (!options_.source && !variant.macro_flags().empty() && options_.shape.is_empty())
        throw Error("a sweep over a macro needs --source", "`--sweep block=128,256` needs none");
    }
    const auto is_other = [&](std::uint32_t i) { return launch(i).symbol != launch(chosen_.front()).symbol; };
    if (options_.entry && std::ranges::any_of(chosen_, is_other))
      throw Error("--entry stands for one kernel, and the capture has several", "choose it with --kernel");
    if (!options_.source) return;
    recipe_ = captures::recipe_for(*options_.source, options_.target, launch(chosen_.front()),
                                   capture_->cubin(chosen_.front()), options_.compiler_flags);
    replay_.source = options_.source->string();
    replay_.compiler_flags = recipe_->flags;
  }

  captures::Job job(captures::Purpose purpose) const {
    captures::Job job{.capture = fs::absolute(options_.capture),
                      .purpose = purpose,
                      .has_trials = options_.has_trials(),
                      .perturbs = options_.perturbs,
                      .sampled_blocks = options_.sampled_blocks,
                      .types = options_.types,
                      .kept = options_.kept,
                      .tolerance = options_.tolerance.value_or(-1),
                      .timeout_seconds = options_.timeout_seconds};
    for (const std::uint32_t index : chosen_) job.assignments.push_back({index});
    return job;
  }

  using Builds = std::map<std::vector<std::string>, captures::Build>;

  Builds build_all() {
    Builds builds;
    for (const captures::Variant& variant : variants_) builds[variant.macro_flags()];
    std::vector<std::string> symbols;
    if (options_.entry) symbols.push_back(*options_.entry);
    for (const std::uint32_t index : std::span(chosen_).first(options_.entry ? 0 : named_in_source_))
      symbols.push_back(launch(index).symbol);
    const auto start = std::chrono::steady_clock::now();
    Progress progress("compiling", builds.size());
    parallel_for(builds.size(), [&](std::size_t i) {
      auto& [macros, built] = *std::next(builds.begin(), static_cast<std::ptrdiff_t>(i));
      built = captures::build(*recipe_, macros, symbols, scratch_.path() / std::to_string(i));
      progress.advance(join(macros, " "));
    });
    replay_.compile_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    const bool is_any_built =
        std::ranges::any_of(builds, [](const auto& one) { return one.second.failure.empty(); });
    for (const auto& [macros, built] : builds) {
      if (built.failure.empty()) continue;
      Finding& finding = report_.findings.emplace_back(
          make_finding("replay.compile-error",
                       "it does not compile" + (macros.empty() ? "" : " with " + join(macros, " ")),
                       {.file = *replay_.source}));
      finding.evidence = {{.excerpt = first_errors(built.failure)}};
      if (!is_any_built) return {};
      finding.severity = Severity::warning;
    }
    return builds;
  }

  std::vector<Trial> plan_trials() {
    const Builds builds = recipe_ ? build_all() : Builds();
    std::vector<Trial> trials;
    if (recipe_ && builds.empty()) return trials;
    std::set<std::string> offered;
    for (const std::uint32_t index : chosen_) {
      for (const captures::Variant& variant : variants_) {
        Trial trial{index, variant.label(), "", launch(index).symbol,
                    shape_for(options_.shape, variant, launch(index).shape)};
        if (recipe_) {
          const auto& kernels = builds.at(variant.macro_flags()).kernels;
          for (const captures::BuiltKernel& built : kernels) offered.insert(template_name(built.kernel.name));
          const captures::BuiltKernel* built = find_kernel(kernels, launch(index), options_.entry);
          if (built == nullptr) continue;
          std::tie(trial.image, trial.symbol) = std::pair(built->image, built->kernel.name);
        }
        trials.push_back(std::move(trial));
      }
    }
    if (trials.empty()) {
      throw Error(
          fmt::format("{} has no kernel {}", *replay_.source,
                      options_.entry.value_or(template_name(launch(chosen_.front()).symbol))),
          offered.empty() ? "" : fmt::format("it has {}; --entry names the one to run", join(offered, ", ")));
    }
    check_that_variants_differ(trials);
    return trials;
  }

  static void check_that_variants_differ(const std::vector<Trial>& trials) {
    const auto is_like_the_first = [&](const Trial& trial) {
      return trial.shape == trials[0].shape && read_file(trial.image) == read_file(trials[0].image);
    };
    const auto own = std::span(trials).first(std::ranges::count(trials, trials[0].launch, &Trial::launch));
    if (own.size() > 1 && !trials[0].image.empty() && std::ranges::all_of(own, is_like_the_first)) {
      throw Error("every variant of the sweep has the same code and shape",
                  "the source must use the macro, and define it only under #ifndef");
    }
  }

  void gather(std::uint32_t index, const captures::LaunchNotes& notes) {
    ReplayedLaunch replayed{launch(index), notes.buffers};
    const std::string name = function_name(launch(index).symbol);
    const auto original = notes.results.find(captures::kOriginal);
    const bool has_original = original != notes.results.end();
    const captures::Result not_run{
        .failure =
            has_original
                ? "the captured kernel itself failed: " + original->second.failure
                : fmt::format(
                      "its code was made for the {}, and does not run on this {}; --source builds it anew",
                      launch(index).gpu, replay_.gpu)};
    for (std::int32_t i = 0; i < std::ssize(trials_); ++i) {
      if (trials_[i].launch == index)
        replayed.attempts.push_back({trials_[i], notes.results.contains(i) ? notes.results.at(i) : not_run});
    }
    if (!options_.has_trials())
      replayed.attempts.push_back({{index, "", "", launch(index).symbol, launch(index).shape},
                                   has_original ? original->second : not_run});
    if (replayed.attempts.empty()) {
      if (!trials_.empty()) {
        report_.skipped.push_back({name, "it is not in " + *replay_.source});
        ++replay_.launches_left_out;
      }
      return;
    }
    report_.findings.insert(report_.findings.end(), notes.faults.begin(), notes.faults.end());
    // A process has one list of faults, and a sweep cannot tell whose they are.
    for (Attempt& attempt : replayed.attempts) {
      if (!notes.faults.empty()) attempt.result.failure = "the emulator found a fault";
    }
    replayed.unproved = why_unproved(replayed, notes, has_original ? &original->second : nullptr);
    add_findings(replayed, notes.faults.empty());
    replay_.launches.push_back(std::move(replayed));
  }

  std::string why_unproved(const ReplayedLaunch& replayed, const captures::LaunchNotes& notes,
                           const captures::Result* original) const {
    const Attempt& best = replayed.best();
    const captures::Comparison& comparison = best.result.comparison;
    if (!notes.faults.empty() && notes.faults.front().rule == "emulate.unsupported")
      return notes.faults.front().message;
    if (!best.result.failure.empty()) return "";
    std::uint64_t written = 0;
    for (const captures::BufferSummary& buffer : notes.buffers) written += buffer.written_bytes;
    if (best.is_right() && options_.has_trials() && notes.changes_nothing &&
        best.result.perturbed_rounds == 0)
      return "the captured launch left its memory as it was, so a kernel that does nothing would agree too";
    if (best.is_right() && replay_.sampled_blocks != 0 && comparison.bytes_not_reached >= written)
      return "the sampled blocks wrote nothing";
    if (best.is_right()) return "";
    if (replay_.sampled_blocks != 0 && comparison.first.is_updated)
      return fmt::format("{}, but other blocks may add to it; run them all", what_is_wrong(best.result));
    if (original == nullptr || original->comparison.agreement != Agreement::different ||
        original->comparison.first.key != comparison.first.key)
      return "";
    if (original->varies) {
      return fmt::format(
          "the captured kernel itself writes other values to {} in each run; --type {}=ignore leaves it out",
          comparison.first.buffer, comparison.first.key);
    }
    return options_.has_trials() ? "the captured kernel itself is wrong here: " + what_is_wrong(*original)
                                 : "";
  }

  void add_findings(const ReplayedLaunch& replayed, bool tells_of_failures) {
    const SavedLaunch& captured = replayed.launch;
    const std::string name = function_name(captured.symbol);
    const Attempt& best = replayed.best();
    if (!replayed.unproved.empty()) {
      report_.findings.push_back(make_finding("replay.unproved", replayed.unproved, {.kernel = name}));
    } else if (!best.is_right() && tells_of_failures) {
      report_.findings.push_back(finding_for(best.result, captured.symbol, best.trial.label));
    }
    if (!best.is_right()) return;
    const auto skip = [&](std::string_view what, std::string why) {
      report_.skipped.push_back(
          {fmt::format("{} of {}", what, template_name(captured.symbol)), std::move(why)});
    };
    if (options_.has_trials() && !captured.is_traced)
      skip("poisoning the outputs", "its accesses were not traced");
    if (options_.has_trials() && !options_.target && options_.perturbs && best.result.perturbed_rounds == 0) {
      skip("perturbed inputs", "it has none that can be changed safely");
    } else if (const std::span<const std::string> names = best.result.unvaried; !names.empty()) {
      constexpr std::size_t kMostNames = 4;
      skip(fmt::format(
               "other values in {}{}", fmt::join(names.first(std::min(names.size(), kMostNames)), ", "),
               names.size() > kMostNames ? fmt::format(" and {} more", names.size() - kMostNames) : ""),
           "they are sizes, offsets, pointers or of an unknown type, or the original or --keep needs them as "
           "they are");
    }
    for (const captures::BufferSummary& buffer : replayed.buffers) {
      if (buffer.type == captures::ignored().name) skip(buffer.name, "--type says to ignore it");
    }
    const auto is_on_host = [](const captures::Allocation& one) {
      return one.place != captures::Place::device;
    };
    if (!replay_.is_emulated && std::ranges::any_of(captured.allocations, is_on_host))
      skip("the true time",
           "the program had some of its memory pinned or managed, and here all of it is on the GPU");
  }

  void check_keys() const {
    std::set<std::string> keys;
    for (const ReplayedLaunch& replayed : replay_.launches) {
      for (const captures::BufferSummary& buffer : replayed.buffers) keys.insert(buffer.key);
    }
    for (const captures::TypeChoice& choice : options_.types) {
      if (!keys.empty() && !keys.contains(choice.key))
        throw Error(fmt::format("--type {}={} names no buffer", choice.key, choice.type),
                    "there are " + join(keys, ", "));
    }
    for (const ReplayedLaunch& replayed : replay_.launches) {
      for (std::size_t i = 1; i <= replayed.launch.arguments.size(); ++i) keys.insert(std::to_string(i));
    }
    for (const std::string& key : options_.kept) {
      if (!keys.empty() && !keys.contains(key))
        throw Error(fmt::format("--keep {} names no input", key), "there are " + join(keys, ", "));
    }
  }

  void get_verdicts() {
    captures::Job profiled = job(captures::Purpose::profile);
    profiled.may_move = true;
    profiled.assignments.clear();
    std::vector<Trial> winners;
    for (const ReplayedLaunch& replayed : replay_.launches) {
      if (!replayed.best().result.failure.empty()) continue;
      winners.push_back(replayed.best().trial);
      profiled.assignments.push_back({winners.back().launch});
    }
    if (winners.empty()) return;
    Report explained = options_.profiler(captures::replayer_command(profiled, winners, scratch_.path()));
    replay_.verdicts = std::move(explained.payload);
    std::ranges::move(explained.skipped, std::back_inserter(report_.skipped));
  }

  const Options& options_;
  captures::CaptureFile capture_;
  std::vector<captures::Variant> variants_;
  std::vector<std::uint32_t> chosen_;
  std::size_t named_in_source_ = 0;  // the first so many of them
  std::optional<captures::Recipe> recipe_;
  TempDir scratch_;
  std::vector<Trial> trials_;
  Replay replay_;
  Report report_;
};

}  // namespace

Report run(const Options& options) {
  if (fs::is_other(options.capture) || options.capture == "-") fail("a capture must be a file, not a pipe");
  return ReplayCommand(options).run();
}

}  // namespace kw::replay
