#include "commands/triage/properties.h"

#include <fmt/core.h>

#include <algorithm>

namespace kw::triage {
namespace {

using Kind = Property::Kind;

constexpr std::string_view kGuardingPass = "tl.LegalizeSafeMemoryAccess";

// Passes add workspaces and give them stages, so theirs is no fixed footprint.
bool is_resized_by_passes(const Stages& stages, std::string_view tensor) {
  return stages.is_for_ascend() && tensor.starts_with("workspace");
}

// A stage clears itself only if `check` saw as much of it as of the result, leaving aside what
// later passes establish: the order of the pipes, and the addresses.
std::optional<bool> breaks_rule(Stages& stages, std::size_t stage, const std::string& rule) {
  const Verdict& verdict = stages.verdict(stage);
  if (std::ranges::count(verdict.faults, rule, &Finding::rule) > 0) return true;
  const auto blind_spots = [](const Verdict& of) {
    return std::ranges::count_if(of.skipped, [](const Skipped& skipped) {
      return !skipped.what.starts_with("races ") && !skipped.what.starts_with("the capacity ");
    });
  };
  if (!verdict.trouble.empty() || blind_spots(verdict) > blind_spots(stages.verdict(stages.size() - 1)))
    return std::nullopt;
  return false;
}

// Nothing if it cannot be told.
std::optional<bool> is_broken(Stages& stages, std::size_t stage, const Property& property) {
  if (property.kind == Kind::rule) return breaks_rule(stages, stage, property.subject);
  const Touched* meant = touched_at(stages, stages.reference(), property);
  const Touched* done = touched_at(stages, stage, property);
  if (meant == nullptr || done == nullptr) return std::nullopt;
  const auto unless_in_doubt = [&](bool verdict, const Touched& other) {
    return other.doubt.empty() ? std::optional(verdict) : std::nullopt;
  };
  if (property.kind == Kind::keeps_writes || property.kind == Kind::keeps_reads)
    return without(meant->certain, done->certain).empty() ? unless_in_doubt(false, *meant)
                                                          : unless_in_doubt(true, *done);

  // With the guards off, staying inside is the user's promise, which need not hold for our symbols.
  const auto guarded_from = stages.first_stage_after(kGuardingPass);
  const bool is_guarded = guarded_from && !stages.lowering().is_on("tl.disable_safe_memory_legalize");
  if (property.kind == Kind::adds_no_writes) {
    if (!is_guarded && !stages.is_for_ascend()) return false;
    return without(done->certain, meant->certain).empty() ? unless_in_doubt(false, *done)
                                                          : unless_in_doubt(true, *meant);
  }
  if (!is_guarded && !stages.signature()->symbols.empty()) return false;
  if (is_guarded && stage < *guarded_from) return false;
  return done->stray ? true : unless_in_doubt(false, *done);
}

void judge_tensor(Stages& stages, const std::string& tensor, Judgement& judgement) {
  std::vector<Kind> kinds{Kind::keeps_writes, Kind::adds_no_writes, Kind::keeps_reads};
  if (!stages.is_for_ascend()) kinds.insert(kinds.end(), {Kind::writes_inside, Kind::reads_inside});
  std::string doubt;
  for (const Kind kind : kinds) {
    const Property property{kind, tensor};
    std::optional<bool> verdict;
    for (const std::size_t result : stages.results()) {
      verdict = is_broken(stages, result, property);
      if (verdict == true) judgement.breaches.push_back({property, result});
      if (verdict) break;
    }
    if (kind == Kind::keeps_writes && verdict &&
        !touched_at(stages, stages.reference(), property)->certain.empty())
      judgement.is_checked = true;
    for (const std::size_t stage : {stages.reference(), stages.results().back()}) {
      if (verdict || !doubt.empty()) break;
      const Touched* touched = touched_at(stages, stage, property);
      doubt = touched != nullptr ? touched->doubt : stages.extent(stage).trouble;
      if (touched == nullptr && doubt.empty()) doubt = "it could not be found in " + stages[stage].file;
    }
  }
  if (!doubt.empty())
    judgement.skipped.push_back({fmt::format("which parts of {} are touched", tensor), doubt});
}

}  // namespace

std::string Property::name() const {
  return kind == Kind::rule ? subject
                            : fmt::format("the {} of {}", is_about_writes() ? "writes" : "reads", subject);
}

const Touched* touched_at(Stages& stages, std::size_t stage, const Property& property) {
  const Footprint& footprint = stages.extent(stage).footprint;
  const auto tensor = footprint.find(property.subject);
  if (tensor == footprint.end()) return nullptr;
  return property.is_about_writes() ? &tensor->second.written : &tensor->second.read;
}

Judgement judge_result(Stages& stages, bool with_footprints) {
  const std::size_t result = stages.results().front();
  const Verdict& last = stages.verdict(result);
  Judgement judgement{.is_checked = stages.is_for_ascend() && last.trouble.empty(), .skipped = last.skipped};
  if (!last.trouble.empty()) judgement.skipped.push_back({"the rules of `check`", last.trouble});
  if (!stages.source_trouble().empty())
    judgement.skipped.push_back({"the rules of `check` on the generated source", stages.source_trouble()});
  for (const Finding& fault : last.faults) {
    const auto is_known = [&](const Breach& breach) { return breach.property.subject == fault.rule; };
    if (std::ranges::none_of(judgement.breaches, is_known))
      judgement.breaches.push_back({{Kind::rule, fault.rule}, result});
  }
  if (!with_footprints) return judgement;
  const Extent& meant = stages.extent(stages.reference());
  if (!meant.trouble.empty())
    judgement.skipped.push_back({"which parts of the tensors are touched", meant.trouble});
  for (const auto& [tensor, footprint] : meant.footprint) {
    if (!is_resized_by_passes(stages, tensor)) judge_tensor(stages, tensor, judgement);
  }
  // A changed footprint comes first: it is certain to be a pass's doing, and may cause the other faults.
  std::ranges::stable_sort(judgement.breaches, {}, [](const Breach& breach) {
    return breach.property.kind == Kind::rule ? 1 : breach.property.is_about_writes() ? 0 : 2;
  });
  return judgement;
}

Origin find_origin(Stages& stages, const Breach& breach) {
  Origin origin{breach.result};
  for (std::size_t stage = breach.result; stage-- > 0 && !origin.last_sound;) {
    const auto broken = is_broken(stages, stage, breach.property);
    if (broken == true) origin.first_broken = stage;
    if (broken == false) origin.last_sound = stage;
  }
  return origin;
}

}  // namespace kw::triage
