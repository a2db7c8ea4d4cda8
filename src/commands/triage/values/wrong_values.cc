#include "commands/triage/values/wrong_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "ascend/checker.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "commands/triage/places.h"

namespace kw::triage {
namespace {

using values::Fault;

constexpr std::size_t kLongestLine = 300;

std::string property_of(const Fault& fault) {
  switch (fault.kind) {
    case Fault::Kind::race:
      return "a race in shared memory";
    case Fault::Kind::hang:
      return "a wait that never ends";
    case Fault::Kind::misaligned:
      return "the alignment of accesses";
    case Fault::Kind::out_of_bounds:
    case Fault::Kind::overrun:
      return "the bounds of buffers";
    default:
      return "the kernel's assumptions";
  }
}

class Writer {
 public:
  Writer(const Recorded& kernel, Forms& forms) : kernel_(kernel), forms_(forms) {}

  Accusation fault(const Fault& fault, std::size_t form) {
    Accusation wrong{
        make_finding("triage.wrong-code", fault.message, place(form, fault.line)), {}, property_of(fault)};
    if (fault.kind == Fault::Kind::race) show(wrong.finding, "the earlier access", form, fault.other_line);
    show(wrong.finding, fault.kind == Fault::Kind::race ? "the later access" : "the statement", form,
         fault.line);
    return wrong;
  }

  Accusation difference(const Divergence& divergence, Forms& source, std::size_t start) {
    const values::Difference& found = *divergence.comparison.difference;
    const Location line = found.origin != 0 ? kernel_line(kernel_.trace, kernel_.lowering,
                                                          source.load(start).text, found.origin)
                                            : place(divergence.first_broken, found.found_origin);
    Accusation wrong{
        make_finding("triage.wrong-code", describe(found), line), {}, "the values of " + found.tensor};
    auto& evidence = wrong.finding.evidence;
    evidence.push_back({fmt::format("{} of the {} of {} that were compared {}", format_count(found.wrong),
                                    count_of(found.compared, "element"), found.tensor,
                                    found.wrong == 1 ? "differs" : "differ")});
    if (const auto& unset = divergence.comparison.unset_read;
        unset && !divergence.reference->run().unset_read)
      show(wrong.finding, fmt::format("it reads a part of {} that nothing has written", unset->buffer),
           divergence.first_broken, unset->line);
    show(wrong.finding, "the statement that gives the wrong value", divergence.first_broken,
         found.found_origin);
    return wrong;
  }

  Accusation undefined(const Bisection& bisection) {
    const values::Undefined& found = *bisection.undefined;
    Accusation wrong{make_finding("triage.wrong-code",
                                  fmt::format("{} depends on memory that nothing has written", found.element),
                                  place(bisection.start(), found.origin),
                                  "Clear the buffer, or write all of it, before it is read."),
                     {},
                     "a read of what nothing wrote"};
    wrong.finding.evidence.push_back({fmt::format("{} of {} change with what that memory holds",
                                                  count_of(found.count, "element"), found.tensor)});
    show(wrong.finding, "the first such read is of " + bisection.unset_read->buffer, bisection.start(),
         bisection.unset_read->line);
    return wrong;
  }

 private:
  Location place(std::size_t form, std::uint32_t line) {
    return kernel_line(kernel_.trace, kernel_.lowering, forms_.load(form).text, line);
  }

  void show(Finding& finding, std::string what, std::size_t form, std::uint32_t line) {
    if (line != 0)
      finding.evidence.push_back(
          {std::move(what), {forms_[form].file, line}, elide(forms_.load(form).line(line), kLongestLine)});
  }

  const Recorded& kernel_;
  Forms& forms_;
};

void blame_kernel(const Lowering& lowering, Accusation& wrong) {
  wrong.finding.rule = "triage.kernel-fault";
  wrong.finding.message =
      fmt::format("kernel {} is wrong as written: {}", lowering.kernel, wrong.finding.message);
  wrong.culprit = {lowering.id};
}

// Of a fault in the first form that could be run.
void blame_start(const Lowering& lowering, const Forms& forms, const Bisection& bisection,
                 Accusation& wrong) {
  if (bisection.starts_at_source) return blame_kernel(lowering, wrong);
  wrong.finding.message = fmt::format("kernel {} is wrong after {}, as written or by a pass: {}",
                                      lowering.kernel, forms.name(bisection.start()), wrong.finding.message);
  wrong.culprit = {lowering.id};
}

// Whether the source starts TMA or wgmma with calls that leave the waiting to it, and does not wait.
bool lacks_own_wait(Forms& forms, const Divergence& divergence) {
  const auto& fault = divergence.comparison.fault;
  const std::string& source = forms.load(0).text;
  return fault && fault->lacks_wait && forms[divergence.first_broken].maker.pass == "tl.LowerTileOp" &&
         (contains(source, "T.tma_copy(") || contains(source, "T.wgmma_gemm(") ||
          contains(source, "T.wait_wgmma("));
}

void blame_pass(const Lowering& lowering, Forms& forms, const Divergence& divergence, ValueVerdict& verdict) {
  Accusation& wrong = *verdict.wrong;
  const std::size_t form = divergence.first_broken;
  std::string& message = wrong.finding.message;
  // Lowering the tiles only brings to light a race that the kernel was to guard against itself.
  const auto& fault = divergence.comparison.fault;
  if (fault && fault->kind == Fault::Kind::race && forms[form].maker.pass == "tl.LowerTileOp" &&
      lowering.is_on(kNoBarriers))
    return blame_kernel(lowering, wrong);
  wrong.culprit = forms[form].maker;
  if (form == 0) {
    message =
        fmt::format("kernel {} computes other values before any pass has run: {}", lowering.kernel, message);
    return;
  }
  message = fmt::format("{}{} breaks kernel {}: {}", wrong.culprit.pass == kCodeGeneration ? "" : "pass ",
                        forms.name(form), lowering.kernel, message);
  if (forms[form].stage.drops_warp_barriers)
    wrong.finding.evidence.push_back(
        {"the IR has barriers within a warp, and the generated source has no __syncwarp"});
  if (const std::size_t first = divergence.last_sound ? *divergence.last_sound + 1 : 0; first != form) {
    message =
        replace_all(message, " breaks ", fmt::format(", or one from {} on, breaks ", forms.name(first)));
    verdict.skipped.push_back(
        {"which of those passes it is",
         fmt::format("the IR from {} until {} could not be run", forms.name(first), forms.name(form))});
  }
  if (wrong.culprit.pass == "tl.LowerTileOp" && contains(forms.load(form - 1).text, "parallel_loop_layout"))
    wrong.finding.evidence.push_back(
        {"this pass applies the layouts that tl.LayoutInference chose, so a layout may be what is wrong"});
}

// If the kernel is right when a routine does just as it is asked, the pass asked rightly, and the routine is
// at fault. Ascend's copies are tried together, since one may undo what another does.
const InstalledRoutine* guilty_routine(const Recorded& kernel, const std::vector<InstalledRoutine>& routines,
                                       const values::LoweringStage& stage, const Divergence& divergence) {
  const std::string generated = read_recorded(kernel.folder, kernel.lowering.source);
  const auto& fault = divergence.comparison.fault;
  const std::string& copy = fault ? fault->routine : divergence.comparison.padding_routine;
  for (const InstalledRoutine& routine : routines) {
    if (routine.flaw.empty() || !routine.matches_model || !routine.is_called_in(generated) ||
        (stage.is_for_ascend && routine.name != copy))
      continue;
    values::LoweringStage as_asked = stage;
    as_asked.exact_pitch = true;
    as_asked.changed_routines.push_back(routine.name);
    Forms forms(kernel.folder, kernel.lowering, as_asked);
    const auto& program = forms.load(forms.size() - 1).program;
    if (!program) continue;
    const values::Comparison comparison = divergence.reference->compare(*program);
    if (!comparison.is_wrong() && !comparison.is_inconclusive()) return &routine;
  }
  return nullptr;
}

void blame_routine(const Lowering& lowering, const InstalledRoutine& routine, bool overruns,
                   Accusation& wrong) {
  wrong.routine = routine.place;
  wrong.finding.message = fmt::format("{} in {} breaks kernel {}: {}{}", routine.name,
                                      fs::path(routine.place.file).filename().string(), lowering.kernel,
                                      overruns ? "it overruns a buffer: " : "", wrong.finding.message);
  wrong.finding.evidence.push_back({fmt::format("{} {}", routine.name, routine.flaw), routine.place});
  wrong.finding.fix = fmt::format("As a workaround, {}.", routine.workaround);
}

}  // namespace

ValueVerdict judge_values(const Recorded& kernel, const std::optional<Recorded>& original) {
  ValueVerdict verdict;
  const Lowering& lowering = kernel.lowering;
  const std::string generated = read_recorded(kernel.folder, lowering.source);
  const auto dialect = ascend::detect_dialect(generated);
  const bool is_fork = dialect && dialect != ascend::Dialect::c_api;
  const std::vector<InstalledRoutine> routines =
      dialect == ascend::Dialect::pto ? std::vector<InstalledRoutine>{} : installed_routines(kernel.trace);
  for (const InstalledRoutine& routine : routines) {
    if (routine.matches_model || !routine.is_called_in(generated)) continue;
    verdict.changed_routines.push_back(routine);
    verdict.skipped.push_back({"the routine " + routine.name,
                               "the installed header is not the one that was modelled, so the routine is "
                               "taken to do as it is asked",
                               routine.place});
  }
  values::LoweringStage stage{.is_for_ascend = is_fork, .exact_pitch = dialect == ascend::Dialect::pto};
  for (const InstalledRoutine& routine : verdict.changed_routines)
    stage.changed_routines.push_back(routine.name);
  Forms forms(kernel.folder, lowering, stage);
  std::optional<Forms> other;
  Forms& source = original ? other.emplace(original->folder, original->lowering, stage) : forms;
  Bisection bisection(source);
  std::optional<Divergence> divergence = bisection.compare(forms);
  // Tuned kernels count on a wgmma to end before a TMA load lands. That is said, and the search goes on.
  if (divergence && lacks_own_wait(forms, *divergence)) {
    Finding race =
        Writer(kernel, forms).fault(*divergence->comparison.fault, divergence->first_broken).finding;
    verdict.own_faults.push_back(make_finding("triage.missing-wait", race.message, race.location));
    verdict.own_faults.back().evidence = std::move(race.evidence);
    forms.trust_engines();
    divergence = bisection.compare(forms);
  }
  verdict.coverage = bisection.coverage;
  verdict.skipped.insert(verdict.skipped.end(), bisection.skipped.begin(), bisection.skipped.end());

  Writer writer(kernel, forms);
  if (divergence) {
    const auto& fault = divergence->comparison.fault;
    Accusation& wrong =
        verdict.wrong.emplace(fault ? writer.fault(*fault, divergence->first_broken)
                                    : writer.difference(*divergence, source, bisection.start()));
    if (bisection.undefined && bisection.starts_at_source && !original) {
      Accusation own = writer.undefined(bisection);
      blame_kernel(lowering, own);
      verdict.own_faults.push_back(std::move(own.finding));
    }
    std::vector<std::string> scalars;
    for (const auto& [name, value] : divergence->reference->run().scalars)
      scalars.push_back(fmt::format("{} = {:g}", name, value));
    if (!scalars.empty()) wrong.finding.evidence.push_back({"that is with " + join(scalars, ", ")});
    if (const InstalledRoutine* routine = guilty_routine(kernel, routines, stage, *divergence)) {
      blame_routine(lowering, *routine, is_fork && fault, wrong);
      wrong.culprit = forms[divergence->first_broken].maker;
    } else {
      blame_pass(lowering, forms, *divergence, verdict);
    }
  } else if (!original && (bisection.source_fault || bisection.undefined)) {
    blame_start(lowering, forms, bisection,
                verdict.wrong.emplace(bisection.undefined
                                          ? writer.undefined(bisection)
                                          : writer.fault(*bisection.source_fault, bisection.start())));
  }
  for (Skipped& skipped : verdict.skipped) skipped.location.kernel = lowering.kernel;
  return verdict;
}

}  // namespace kw::triage
