// Lost precision or speed breaks no rule. What can be said is where this run first parts from a good one.
#include <algorithm>
#include <functional>
#include <utility>

#include "base/diff.h"
#include "base/error.h"
#include "base/text.h"
#include "commands/triage/diagnosis.h"

namespace kw::triage {
namespace {

struct Departure {
  std::string message;
  Culprit culprit;
  std::string good;
  std::string ours;
  bool is_at_input = false;
};

class PassByPass {
 public:
  PassByPass(const fs::path& good_folder, const Lowering& good, const fs::path& folder, const Lowering& ours)
      : good_folder_(good_folder), good_(good), folder_(folder), ours_(ours) {}

  std::optional<Departure> first_departure() const {
    std::string agreed = ours(ours_.steps.front().before.text);
    if (const std::string input = good(good_.steps.front().before.text); input != agreed)
      return Departure{
          "the kernel differs from the baseline's before any pass has run", {ours_.id}, input, agreed, true};

    auto unmatched = good_.steps.begin();
    for (std::size_t i = 0; i < ours_.steps.size() && ours_.steps[i].finished; ++i) {
      const Step& step = ours_.steps[i];
      const Culprit here{ours_.id, i, step.name};
      const auto twin = std::find_if(unmatched, good_.steps.end(), [&](const Step& other) {
        return other.name == step.name && other.occurrence == step.occurrence && other.finished;
      });
      if (twin == good_.steps.end()) {
        if (!step.changed_the_ir()) continue;
        return Departure{fmt::format("pass {} changed the IR, and the baseline never ran it", step.label()),
                         here, agreed, ours(step.after.text)};
      }
      if (const auto lost = std::find_if(unmatched, twin, std::mem_fn(&Step::changed_the_ir)); lost != twin) {
        return Departure{fmt::format("the baseline ran pass {} here, and this run did not", lost->label()),
                         {ours_.id, {}, lost->name},
                         good(lost->after.text),
                         agreed};
      }
      unmatched = twin + 1;
      agreed = ours(step.after.text);
      if (std::string expected = good(twin->after.text); expected != agreed) {
        return Departure{
            fmt::format("pass {} is the first whose output departs from the baseline's", step.label()), here,
            std::move(expected), agreed};
      }
    }
    if (good_.source.empty() || ours_.source.empty() || good(good_.source) == ours(ours_.source))
      return std::nullopt;
    return Departure{"every pass agrees with the baseline, and the generated source does not",
                     {ours_.id, {}, kCodeGeneration},
                     good(good_.source),
                     ours(ours_.source)};
  }

  std::vector<Evidence> changed_settings() const {
    std::vector<Evidence> changes;
    const auto compare = [&](std::string_view name, const std::string& was, const std::string& now) {
      if (was != now) changes.push_back({fmt::format("{} was {}, and is {}", name, was, now)});
    };
    const auto setting = [](const Lowering& lowering, const std::string& key) {
      return lowering.config.contains(key) ? lowering.config.at(key) : "unset";
    };
    auto keys = good_.config;
    keys.insert(ours_.config.begin(), ours_.config.end());
    for (const auto& [key, value] : keys) compare(key, setting(good_, key), setting(ours_, key));
    compare("the target", good_.target, ours_.target);
    return changes;
  }

 private:
  std::string good(const std::string& name) const { return read_recorded(good_folder_, name); }
  std::string ours(const std::string& name) const { return read_recorded(folder_, name); }

  const fs::path& good_folder_;
  const Lowering& good_;
  const fs::path& folder_;
  const Lowering& ours_;
};

// What these prove with Z3, or take from a hash table, depends on the addresses that the process was given.
bool is_unsteady(std::string_view pass) {
  return pass == "tl.ThreadSync" || pass == "tl.MergeSharedMemoryAllocations";
}

bool has_whole_ir(const Lowering& lowering) {
  return !lowering.steps.empty() && std::ranges::none_of(lowering.steps, [](const Step& step) {
    return step.before.text.empty() || (step.finished && step.after.text.empty());
  });
}

// Two versions of TileLang print one kernel differently, so their texts cannot be compared. Their values can.
bool compare_values(const Recorded& good, const Lowering& ours, Diagnosis& diagnosis) {
  if (!can_be_judged(good.lowering) || !can_be_judged(ours)) return false;
  ValueVerdict verdict = judge_values({diagnosis.capture.folder, diagnosis.capture.trace, ours}, good);
  if (verdict.wrong) {
    // A pass that the kernel's own source shows to be wrong has been named already.
    if (diagnosis.broken_property == verdict.wrong->property && diagnosis.culprit.lowering == ours.id)
      return true;
    Finding& finding = verdict.wrong->finding;
    finding.message = "beside the baseline, " + finding.message;
    if (!verdict.wrong->culprit.step)
      finding = make_finding("triage.baseline-departure", finding.message, finding.location);
    diagnosis.blame_for_results(std::move(finding), verdict.wrong->culprit);
    return true;
  }
  if (!verdict.coverage || !verdict.coverage->is_whole) {
    const auto version = [](const PassTrace& trace) { return trace.tilelang ? trace.tilelang->version : ""; };
    if (version(good.trace) == version(diagnosis.capture.trace)) return false;
    diagnosis.skipped.push_back(
        {"the comparison with the baseline",
         "the two versions print the kernel differently, and its values could not all be compared" +
             (verdict.skipped.empty() ? "" : ": " + verdict.skipped.back().why),
         {.kernel = ours.kernel}});
    return true;
  }
  // So far it is the baseline's source that this kernel agrees with.
  if (const auto theirs = judge_values(good).wrong; theirs && !theirs->culprit.pass.empty()) {
    diagnosis.blame(
        make_finding("triage.baseline-departure",
                     "this run is right where the baseline is wrong: there, " + theirs->finding.message),
        {ours.id});
    return true;
  }
  ++diagnosis.kernels_computing_as_baseline;
  diagnosis.skipped.push_back({"the baseline's IR, pass by pass",
                               "the two inputs are not written alike, so only their values were compared",
                               {.kernel = ours.kernel}});
  return true;
}

}  // namespace

PassTrace read_bundle(const fs::path& folder) {
  const std::string hint = "make one from a good run with `kernwright triage -o DIR -- COMMAND`";
  if (!fs::is_regular_file(folder / kEventsFile))
    throw Error(fmt::format("{} is not a triage bundle: it has no {}", folder.string(), kEventsFile), hint);
  PassTrace trace = parse_trace(read_file(folder / kEventsFile));
  if (!trace.version) throw Error(fmt::format("{} is not a triage bundle", folder.string()), hint);
  if (*trace.version != kBundleVersion) {
    throw Error(fmt::format("{} is a bundle of version {}, and this kernwright reads version {}",
                            folder.string(), *trace.version, kBundleVersion),
                "use the kernwright that made it");
  }
  if (std::ranges::none_of(trace.lowerings, has_whole_ir))
    throw Error(fmt::format("the bundle {} holds no lowered kernel", folder.string()), hint);
  return trace;
}

void compare_with_baseline(const fs::path& baseline, Diagnosis& diagnosis) {
  const PassTrace recorded = read_bundle(baseline);
  std::vector<Lowering> unpaired = recorded.lowerings;
  std::erase_if(unpaired, std::not_fn(has_whole_ir));
  const fs::path& folder = diagnosis.capture.folder;
  for (const Lowering& ours : diagnosis.capture.trace.lowerings) {
    // Threads lower kernels in any order, so the same input outranks the same place in the queue.
    auto good = std::ranges::find_if(unpaired, [&](const Lowering& other) {
      return has_whole_ir(ours) && read_recorded(baseline, other.steps.front().before.text) ==
                                       diagnosis.read(ours.steps.front().before.text);
    });
    if (good == unpaired.end()) good = std::ranges::find(unpaired, ours.kernel, &Lowering::kernel);
    if (good == unpaired.end() || !has_whole_ir(ours)) {
      diagnosis.skipped.push_back(
          {"kernel " + ours.kernel, "it has no counterpart in the baseline", ours.call});
      continue;
    }
    const PassByPass comparison(baseline, *good, folder, ours);
    const auto departure = comparison.first_departure();
    if (!departure) {
      ++diagnosis.kernels_like_baseline;
    } else if (!departure->is_at_input || !compare_values({baseline, recorded, *good}, ours, diagnosis)) {
      Finding finding = make_finding("triage.baseline-departure", departure->message);
      finding.evidence = comparison.changed_settings();
      if (finding.evidence.empty() && !departure->is_at_input && departure->culprit.step &&
          is_unsteady(departure->culprit.pass)) {
        finding.evidence.push_back(
            {"this pass can give other IR from one run to the next, with nothing changed; "
             "record the baseline again before you take this for the cause"});
      }
      const std::string diff = unified_diff(departure->good, departure->ours, "baseline", "this run", 2);
      if (diagnosis.blame_for_results(std::move(finding), departure->culprit)) {
        diagnosis.ir_diff = diff;
      } else {
        diagnosis.findings.back().evidence.push_back({"the difference", {}, first_lines(diff, 24)});
      }
    }
    unpaired.erase(good);
  }
  if (diagnosis.capture.trace.lowerings.empty())
    diagnosis.skipped.push_back({"the comparison with the baseline", "this run lowered no kernel"});
}

}  // namespace kw::triage
