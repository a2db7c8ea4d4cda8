// Things that TileLang-Ascend says obscurely, or does not say at all.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/host.h"
#include "base/pattern.h"
#include "base/text.h"
#include "commands/triage/diagnosis.h"

namespace kw::triage {
namespace {

// The warning does not name its kernel, so it is pinned on one only if no other could have caused it.
Culprit combine_step(const PassTrace& trace) {
  std::vector<Culprit> candidates;
  for (const Lowering& lowering : trace.lowerings) {
    const auto step = std::ranges::find(lowering.steps, "tl.CombineCV", &Step::name);
    if (step != lowering.steps.end() && lowering.is_on(kCombine) && lowering.is_on(kCrossCoreSync))
      candidates.push_back({lowering.id, step - lowering.steps.begin(), step->name});
  }
  return candidates.size() == 1 ? candidates.front() : Culprit{.pass = "tl.CombineCV"};
}

void explain_loop_mismatches(Diagnosis& diagnosis) {
  static const Pattern warning(
      R"((Vec|Cube) loop times \(= ?(\d+) ?\) is not enough to catch up \w+ loop times )"
      R"(\(= ?(\d+) ?\)(?:(?:.*\n){1,2}.*workspace_name=(\w+))?)");
  std::set<std::string> said;
  std::string_view rest = diagnosis.capture.outcome.out;
  while (const auto match = warning.search(rest)) {
    const auto& part = *match;
    rest.remove_prefix(part[0].data() + part[0].size() - rest.data());
    const bool vector_is_short = part[1] == "Vec";
    std::string message = fmt::format(
        "Cube copies {} {} times and Vector {} times, so their cross-core flags cannot pair up turn by turn",
        part[4].empty() ? "a workspace" : part[4], part[vector_is_short ? 3 : 2],
        part[vector_is_short ? 2 : 3]);
    if (!said.insert(message).second) continue;
    Finding finding = make_finding(
        "triage.loop-mismatch", std::move(message), {},
        "give both sides the same number of turns, or give each turn a workspace slot of its own");
    finding.evidence = {
        {"CombineCV warned, and went on", {}, std::string(part[0].substr(0, part[0].find('\n')))},
        {"It puts the flags at the deepest level where the two loop counts agree, outside the loops that "
         "remain. That is harmless if the writer fills one tile piece by piece, and loses data if it "
         "overwrites a slot that has not been read."}};
    diagnosis.blame(std::move(finding), combine_step(diagnosis.capture.trace));
  }
}

void ignored(Diagnosis& diagnosis, const Lowering& lowering, std::string message, std::string fix) {
  const auto says_the_same = [&](const Finding& finding) { return finding.message == message; };
  if (std::ranges::any_of(diagnosis.findings, says_the_same)) return;
  Location place = lowering.call;
  place.kernel = lowering.kernel;
  diagnosis.findings.push_back(
      make_finding("triage.ignored-option", std::move(message), place, std::move(fix)));
}

// Cube writes global memory and Vector reads it, yet no flag passes between them.
bool wanted_flags_but_got_none(const Diagnosis& diagnosis, const Lowering& lowering) {
  if (lowering.source.empty() || lowering.steps.empty() || lowering.steps.back().after.text.empty())
    return false;
  const std::string ir = diagnosis.read(lowering.steps.back().after.text);
  const bool cube_writes_memory = contains(ir, "copy_l0c_to_gm");
  const bool vector_reads_memory = contains(ir, "copy_gm_to_ub");
  return cube_writes_memory && vector_reads_memory && !contains(ir, "cross_flag") &&
         !contains(ir, "workspace");
}

void find_ignored_options(const Lowering& lowering, bool is_fork, Diagnosis& diagnosis) {
  for (const std::string& name : lowering.disabled_passes) {
    if (std::ranges::count(lowering.steps, name, &Step::name) == 0) continue;
    ignored(
        diagnosis, lowering, fmt::format("{} is in disabled_pass, and ran all the same", name),
        "only a Sequential reads disabled_pass, and TileLang calls each pass directly; use its own switch");
  }
  if (!is_fork) return;
  if (lowering.is_on(kCrossCoreSync) && !lowering.is_on(kCombine)) {
    ignored(diagnosis, lowering, fmt::format("{} does nothing while {} is off", kCrossCoreSync, kCombine),
            fmt::format("turn {} on, or place the cross-core flags yourself", kCombine));
  } else if (lowering.is_on(kCrossCoreSync) && wanted_flags_but_got_none(diagnosis, lowering)) {
    ignored(diagnosis, lowering, fmt::format("{} added no flag", kCrossCoreSync),
            "it guards only tensors whose name contains `workspace`; rename those that the cores share");
  }
  if (environment("TILELANG_DISABLE_CACHE")) {
    ignored(diagnosis, lowering, "TileLang-Ascend does not read TILELANG_DISABLE_CACHE",
            "call tilelang.disable_cache(); triage gives each run an empty cache in any case");
  }
}

void find_unsupported_copies(const Lowering& lowering, Diagnosis& diagnosis) {
  const std::string source = diagnosis.read(lowering.source);
  const auto at = source.find("not implemented yet");
  if (at == std::string::npos) return;
  const auto line = static_cast<std::uint32_t>(std::count(source.data(), source.data() + at, '\n') + 1);
  const Location place{diagnosis.capture.folder / lowering.source, line};
  Finding finding = make_finding(
      "triage.wrong-code", "the generated source has the words `not implemented yet` in place of a copy",
      place, "route the copy through memories that have a direct path, or through global memory");
  finding.evidence.push_back({"the generated source", place, excerpt_around(source, line)});
  diagnosis.blame(std::move(finding), {lowering.id, {}, kCodeGeneration});
}

}  // namespace

void examine_messages(Diagnosis& diagnosis) {
  const PassTrace& trace = diagnosis.capture.trace;
  const bool is_fork = trace.tilelang && trace.tilelang->is_fork;
  explain_loop_mismatches(diagnosis);
  for (const Lowering& lowering : trace.lowerings) {
    find_ignored_options(lowering, is_fork, diagnosis);
    if (is_fork && !lowering.source.empty()) find_unsupported_copies(lowering, diagnosis);
  }
}

}  // namespace kw::triage
