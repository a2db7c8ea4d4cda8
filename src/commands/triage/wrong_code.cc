// Puts a broken property into words, and decides whether a pass or the kernel is to blame.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/pattern.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "commands/triage/diagnosis.h"
#include "commands/triage/places.h"
#include "commands/triage/properties.h"

namespace kw::triage {
namespace {

using Kind = Property::Kind;

// "C[1, 0, 32]", or the offset where the tensor is not dense.
std::string element_name(const Stages& stages, const std::string& name, std::int64_t offset) {
  const auto& signature = stages.signature();
  std::vector<std::string> indices;
  std::int64_t dense = 1;
  if (signature && signature->tensors.contains(name)) {
    const tir::Tensor& tensor = signature->tensors.at(name);
    for (const std::int64_t extent : tensor.shape | std::views::reverse) {
      if (extent <= 0) break;
      indices.insert(indices.begin(), std::to_string(offset / dense % extent));
      dense *= extent;
    }
    if (dense == tensor.elements) return fmt::format("{}[{}]", name, join(indices, ", "));
  }
  return fmt::format("element {} of {}", offset, name);
}

std::string describe_elements(const Stages& stages, const std::string& tensor, const Ranges& ranges) {
  const auto [begin, end] = ranges.front();
  return fmt::format("{}{}{}", element_name(stages, tensor, begin),
                     end - begin == 1 ? "" : " to " + element_name(stages, tensor, end - 1),
                     ranges.size() == 1 ? "" : ", and " + count_of(ranges.size() - 1, "more run"));
}

std::string lines_touching(const std::string& text, const std::string& tensor) {
  const Pattern use(fmt::format(R"((?<![\w.])\Q{}\E(_\d+)?(\[|\.data,))", tensor));
  std::string lines;
  for (const std::string_view line : split_lines(text)) {
    const std::string_view code = trim(line);
    if (use.found_in(code) && !code.starts_with("T.reads(") && !code.starts_with("T.writes("))
      lines += elide(code, 300) + "\n";
  }
  return first_lines(lines, 4);
}

Finding describe_footprint(Stages& stages, const Breach& breach, const Origin& origin) {
  const Property& property = breach.property;
  const std::string& tensor = property.subject;
  const Touched& meant = *touched_at(stages, stages.reference(), property);
  const Touched& done = *touched_at(stages, breach.result, property);
  const Ranges lost = without(meant.certain, done.certain);
  const Ranges gained = without(done.certain, meant.certain);
  const std::string_view verb = property.is_about_writes() ? "writes" : "reads";
  Finding finding = make_finding("triage.wrong-code", {});
  if (property.kind == Kind::writes_inside || property.kind == Kind::reads_inside) {
    finding.message = fmt::format("it {} outside {}, at element {}", verb, tensor, *done.stray);
  } else if (property.kind == Kind::adds_no_writes) {
    finding.message = fmt::format("it writes {} of {} that the source leaves alone",
                                  count_of(count_elements(gained), "element"), tensor);
    finding.evidence.push_back({"wrongly written: " + describe_elements(stages, tensor, gained)});
  } else {
    finding.message = fmt::format("it no longer {} {} of the {} of {} that the source {}", verb,
                                  format_count(count_elements(lost)),
                                  count_of(count_elements(meant.certain), "element"), tensor, verb);
    finding.evidence.push_back({"left out: " + describe_elements(stages, tensor, lost)});
    // A pass may rightly drop a load whose value is never used.
    if (property.kind == Kind::keeps_reads && gained.empty()) finding.severity = Severity::warning;
  }
  if (const auto& signature = stages.signature(); signature && !signature->symbols.empty())
    finding.evidence.push_back(
        {fmt::format("that is with {} = {}", join(signature->symbols, " = "), signature->symbol_value)});
  const auto show = [&](std::string when, std::size_t stage) {
    std::string lines = lines_touching(stages.text(stage), tensor);
    if (!lines.empty()) finding.evidence.push_back({std::move(when), {}, std::move(lines)});
  };
  if (stages[origin.first_broken].maker.pass == "tl.LowerTileOp" && origin.last_sound &&
      contains(stages.text(*origin.last_sound), "parallel_loop_layout"))
    finding.evidence.push_back(
        {"this pass divides each parallel loop as tl.LayoutInference chose, so the choice may be what is "
         "wrong"});
  if (origin.last_sound) show("before", *origin.last_sound);
  show("after", origin.first_broken);
  return finding;
}

// Lowering the copies, splitting the cores and giving out addresses only bring to light a race that
// nobody was asked to guard. A pass that makes two buffers share memory has a part in it.
bool is_left_unguarded(const Stages& stages, const Finding& fault, const Culprit& culprit) {
  const Lowering& lowering = stages.lowering();
  const bool only_reveals =
      culprit.pass == "tl.LowerTileOp" || culprit.pass == "tl.CombineCV" ||
      (culprit.pass == "tl.AscendMemoryPlanning" && !contains(fault.message, "shares its memory"));
  const bool between_cores = contains(fault.message, "Cube") && contains(fault.message, "Vector");
  // Where the kernel has flags of its own, it was sound with them until the cores were split.
  if (between_cores && culprit.pass == "tl.CombineCV" && contains(stages.text(0), "wait_cross_flag") &&
      contains(stages.text(0), "resource_scope"))
    return false;
  return fault.rule == "check.race" && only_reveals &&
         !(between_cores ? lowering.is_on(kCombine) && lowering.is_on(kCrossCoreSync)
                         : lowering.is_on(kAutoSync));
}

// A finding of `check` speaks of the generated source, which nobody should edit.
Finding in_users_terms(const Finding& fault, const Stages& stages, const PassTrace& trace) {
  static const Pattern mention(R"(^(.*?\blines? )(\d+)(.*)$)");
  const std::string generated = stages.text(stages.size() - 1);
  const auto users = [&](std::uint32_t line) {
    return kernel_line(trace, stages.lowering(), generated, line);
  };
  Finding finding = make_finding("triage.wrong-code", fault.message, users(fault.location.line));
  finding.severity = fault.severity;
  std::string_view rest = fault.fix;
  while (const auto match = mention.search(rest)) {
    finding.fix += fmt::format("{}{}", (*match)[1], users(parse_integer((*match)[2]).value_or(0)).line);
    rest = (*match)[3];
  }
  finding.fix += rest;
  return finding;
}

Accusation accuse(Stages& stages, const Breach& breach, Diagnosis& diagnosis) {
  const Origin origin = find_origin(stages, breach);
  Culprit culprit = stages[origin.first_broken].maker;
  Finding finding;
  if (breach.property.kind == Kind::rule) {
    const auto& faults = stages.verdict(breach.result).faults;
    const Finding& fault = *std::ranges::find(faults, breach.property.subject, &Finding::rule);
    finding = in_users_terms(fault, stages, diagnosis.capture.trace);
    if (is_left_unguarded(stages, fault, culprit)) culprit = stages[0].maker;
  } else {
    finding = describe_footprint(stages, breach, origin);
  }

  const std::string kernel = "kernel " + stages.lowering().kernel;
  if (culprit.pass.empty()) {
    finding.rule = "triage.kernel-fault";
    finding.message = fmt::format("{} is wrong as written: {}", kernel, finding.message);
  } else if (!origin.last_sound || *origin.last_sound + 1 != origin.first_broken) {
    finding.message = fmt::format("{} is wrong: {}", kernel, finding.message);
    diagnosis.skipped.push_back(
        {"the pass that broke " + breach.property.name(),
         fmt::format("the IR from {} until {} could not be judged",
                     origin.last_sound ? stages[*origin.last_sound + 1].maker.pass : "the input",
                     culprit.pass)});
    culprit = stages[0].maker;
  } else {
    const Step* step = culprit.step ? &stages.lowering().steps.at(*culprit.step) : nullptr;
    finding.message =
        fmt::format("{} breaks {}: {}", step != nullptr ? "pass " + step->label() : culprit.pass, kernel,
                    finding.message);
    finding.fix.clear();  // it is the pass that needs one
    if (step != nullptr && contains(step->expression, "is_npu=False"))
      finding.evidence.push_back(
          {"this pass behaves differently on a machine with an NPU; try --assume-npu"});
  }
  return {std::move(finding), culprit, breach.property.name()};
}

// `check` too models the library's routines by hand, so what it says of one that has changed is unfounded.
bool concerns(const Finding& fault, const std::vector<InstalledRoutine>& changed) {
  return std::ranges::any_of(changed, [&](const InstalledRoutine& routine) {
    return fault.rule != "check.race" && contains(fault.message, "`" + routine.name + "`");
  });
}

std::vector<Breach> founded_breaches(Stages& stages, const Judgement& judgement, const ValueVerdict& values) {
  std::vector<Breach> breaches = judgement.breaches;
  std::erase_if(breaches, [&](const Breach& breach) {
    const auto& faults = stages.verdict(breach.result).faults;
    const auto fault = std::ranges::find(faults, breach.property.subject, &Finding::rule);
    return breach.property.kind == Kind::rule && concerns(*fault, values.changed_routines);
  });
  return breaches;
}

// The earliest pass comes first, and at one pass the values do, since they show the most. A kernel that
// is wrong as written explains whatever its passes then seem to do.
void blame_in_order(std::vector<Accusation> accusations, Diagnosis& diagnosis) {
  // Splitting the cores changes the values of a kernel that leaves them to race, and that is no fault of the
  // pass.
  const auto is_own_race = [](const Accusation& each) {
    return each.culprit.pass.empty() && each.finding.rule == "triage.kernel-fault" &&
           each.property == "check.race";
  };
  if (std::ranges::any_of(accusations, is_own_race)) {
    std::erase_if(accusations, [](const Accusation& each) {
      return each.culprit.pass == "tl.CombineCV" && each.property.starts_with("the values");
    });
  }
  std::ranges::stable_sort(accusations, {}, [](const Accusation& accusation) {
    return accusation.culprit.step                            ? *accusation.culprit.step + 1
           : accusation.finding.rule == "triage.kernel-fault" ? 0
                                                              : SIZE_MAX;
  });
  for (std::size_t i = 0; i < accusations.size(); ++i) {
    Accusation& first = accusations[i];
    for (; i + 1 < accusations.size() && first.culprit.step &&
           accusations[i + 1].culprit.step == first.culprit.step;
         ++i) {
      const Finding& same = accusations[i + 1].finding;
      first.finding.evidence.push_back({"also, " + same.message.substr(same.message.find(": ") + 2)});
      first.finding.severity = std::max(first.finding.severity, same.severity);
    }
    if (!diagnosis.blame_for_results(std::move(first.finding), first.culprit)) continue;
    diagnosis.broken_property = first.property;
    diagnosis.compiler_place = first.routine.value_or(Location{});
  }
}

void examine_kernel(const Lowering& lowering, Diagnosis& diagnosis) {
  const Capture& run = diagnosis.capture;
  ValueVerdict values = judge_values({run.folder, run.trace, lowering});
  Stages stages(run.folder, lowering);
  // Values that differ, or agree in every block, leave the footprints nothing to show.
  const bool has_values = values.coverage && values.coverage->is_whole;
  const bool is_sampled = !has_values || values.coverage->blocks_run < values.coverage->blocks;
  Judgement judgement = judge_result(stages, is_sampled && !values.wrong);
  if (has_values || values.wrong)
    std::erase_if(judgement.skipped,
                  [](const Skipped& skipped) { return skipped.what.starts_with("which parts of "); });
  const bool is_checked = judgement.is_checked || values.coverage || values.wrong;
  if (is_checked) ++diagnosis.kernels_checked;
  if (is_checked && (!judgement.skipped.empty() || (!has_values && !values.wrong)))
    ++diagnosis.kernels_checked_in_part;
  if (values.coverage) diagnosis.compared[lowering.id] = *values.coverage;
  for (const InstalledRoutine& routine : values.changed_routines)
    diagnosis.changed_routines.insert(routine.name);
  diagnosis.skipped.insert(diagnosis.skipped.end(), values.skipped.begin(), values.skipped.end());
  for (Skipped& skipped : judgement.skipped) {
    skipped.location.kernel = lowering.kernel;
    if (contains(skipped.why, "`--")) skipped.why = replace_all(skipped.why, "`--", "`kernwright check --");
    diagnosis.skipped.push_back(std::move(skipped));
  }

  std::vector<Accusation> accusations;
  if (values.wrong) accusations.push_back(std::move(*values.wrong));
  for (const Breach& breach : founded_breaches(stages, judgement, values))
    accusations.push_back(accuse(stages, breach, diagnosis));
  blame_in_order(std::move(accusations), diagnosis);
  for (Finding& fault : values.own_faults) diagnosis.findings.push_back(std::move(fault));
  for (Finding fault : stages.verdict(stages.results().front()).faults) {
    fault.fix = "This is generated code. Mend the cause above, and not this file.";
    if (!concerns(fault, values.changed_routines)) diagnosis.findings.push_back(std::move(fault));
  }
}

}  // namespace

bool can_be_judged(const Lowering& lowering) {
  return !lowering.source.empty() && !lowering.steps.empty() && !lowering.steps.front().before.text.empty();
}

void examine_properties(Diagnosis& diagnosis) {
  for (const Lowering& lowering : diagnosis.capture.trace.lowerings) {
    if (can_be_judged(lowering)) examine_kernel(lowering, diagnosis);
  }
}

Soundness soundness_of(const Recorded& kernel) {
  if (!can_be_judged(kernel.lowering)) return {.reason = "its IR was not recorded"};
  const ValueVerdict values = judge_values(kernel);
  Soundness result{.keeps_values = values.coverage && values.coverage->is_whole};
  Stages stages(kernel.folder, kernel.lowering);
  for (const Breach& breach : founded_breaches(stages, judge_result(stages, !result.keeps_values), values)) {
    const auto& faults = stages.verdict(breach.result).faults;
    const auto fault = std::ranges::find(faults, breach.property.subject, &Finding::rule);
    if (result.broken.empty())
      result.reason = fault != faults.end() ? fault->message : "it breaks " + breach.property.name();
    result.broken.push_back(breach.property.name());
  }
  if (values.wrong) {
    const std::string& message = values.wrong->finding.message;
    result.broken.push_back(values.wrong->property);
    result.reason = message.substr(message.find(": ") + 2);
  } else if (result.broken.empty() && !values.skipped.empty()) {
    result.reason = values.skipped.back().why;
  }
  return result;
}

}  // namespace kw::triage
