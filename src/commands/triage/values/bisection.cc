#include "commands/triage/values/bisection.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace kw::triage {
namespace {

using values::Fault;
using values::Inputs;

constexpr std::int64_t kCheapRun = 5'000'000;  // work: such a kernel also gets the wide inputs
constexpr double kMostNotFinite = 0.25;
constexpr std::string_view kTilePass = "tl.LowerTileOp";

// A form may stop in a way that a later pass mends: its guards are pending, or its barriers count other
// threads.
bool is_passing_trouble(const Fault& fault, const Form& form, const std::optional<Fault>& last) {
  if (last && last->kind == fault.kind) return false;
  if (fault.kind == Fault::Kind::overrun) return false;
  return fault.kind != Fault::Kind::out_of_bounds || (form.stage.guards_pending && !form.stage.is_for_ascend);
}

}  // namespace

Bisection::Bisection(Forms& source) : source_(source) {
  // Until it is legalised, a negative index may count from the end or lie outside.
  std::size_t first = source.after("tl.MaterializeKernelLaunch").value_or(0);
  std::string why = "the kernel has a negative index, whose meaning that pass decides";
  const auto legal = source.after("tl.LegalizeNegativeIndex");
  const bool has_negative_index = legal && source[*legal].maker.pass == "tl.LegalizeNegativeIndex";
  std::set<std::size_t> starts{has_negative_index ? *legal : first};
  for (const std::string_view pass : {kTilePass, std::string_view("tl.AscendWorkspaceReduction")}) {
    if (source.after(pass) && *source.after(pass) + 1 < source.size()) starts.insert(*source.after(pass));
  }
  for (const std::size_t form : starts) {
    const std::string trouble = try_start(form);
    if (!references_.empty() || source_fault) {
      start_ = form;
      starts_at_source = form <= first;
      if (!starts_at_source) skipped.push_back({fmt::format("the values until {}", source.name(form)), why});
      return;
    }
    if (form == *starts.begin()) why = trouble;
    if (!contains(trouble, "not modelled")) break;  // a later form would stop as this one did
  }
  skipped.push_back({"the values", why});
}

std::string Bisection::try_start(std::size_t form) {
  const LoadedForm& loaded = source_.load(form);
  if (!loaded.program) return loaded.trouble;
  std::string trouble;
  for (const Inputs inputs : {Inputs::small, Inputs::wide, Inputs::positive}) {
    values::Reference& reference =
        references_.emplace_back(*loaded.program, values::Trial{.inputs = inputs, .is_reference = true});
    const values::Execution& run = reference.run();
    if (run.fault) {
      const Fault fault = *run.fault;
      if (!run.is_steered && (fault.kind == Fault::Kind::race || lasts(fault))) source_fault = fault;
      const bool may_depend_on_inputs = run.is_steered || fault.kind == Fault::Kind::false_assumption;
      references_.pop_back();
      if (trouble.empty())
        trouble = fault.is_inconclusive() ? fault.message : "on the seeded inputs, " + fault.message;
      if (fault.is_inconclusive() || !may_depend_on_inputs) break;
      continue;
    }
    if (references_.size() == 1 && !run.is_steered && run.opaque.empty()) {
      undefined = reference.undefined();
      unset_read = run.unset_read;
    }
    const bool shows_enough = reference.share_not_finite() <= kMostNotFinite;
    if (shows_enough && (inputs == Inputs::wide || run.work > kCheapRun)) break;
    if (inputs == Inputs::wide && references_.front().share_not_finite() <= kMostNotFinite) break;
  }
  if (loaded.program->keeps_nan && !references_.empty()) {
    references_.emplace_back(*loaded.program,
                             values::Trial{.inputs = Inputs::with_nan, .is_reference = true});
    if (references_.back().run().fault) references_.pop_back();
  }
  return trouble;
}

// A stray store or a wait in the source is a fault only if the kernel still goes wrong after its last pass.
bool Bisection::lasts(const Fault& fault) {
  if (fault.is_inconclusive() || fault.kind == Fault::Kind::false_assumption ||
      source_[0].stage.is_for_ascend)
    return false;
  const auto& last = source_.load(source_.size() - 1).program;
  const std::optional<Fault> at_last = last ? values::run(*last, {}).fault : std::nullopt;
  return at_last && !at_last->is_inconclusive();
}

std::vector<values::Reference*> Bisection::telling_references() {
  std::vector<values::Reference*> telling;
  for (values::Reference& reference : references_) {
    if (reference.share_not_finite() <= kMostNotFinite) telling.push_back(&reference);
  }
  return telling;
}

std::optional<values::Comparison> Bisection::attempt(values::Reference& reference, Forms& later,
                                                     std::size_t form, std::string& trouble) {
  const LoadedForm& loaded = later.load(form);
  if (!loaded.program) return trouble = loaded.trouble, std::nullopt;
  values::Comparison comparison = reference.compare(*loaded.program);
  if (comparison.is_inconclusive()) return trouble = comparison.fault->message, std::nullopt;
  return comparison;
}

Divergence Bisection::narrow(values::Reference& reference, Forms& later, std::size_t last,
                             const values::Comparison& wrong) {
  const bool is_own = &later == &source_;
  const std::optional<Fault> last_fault = wrong.fault;
  Divergence found{wrong, last, is_own ? std::optional(start_) : std::nullopt, &reference};
  std::vector<std::size_t> open;
  for (std::size_t form = is_own ? start_ + 1 : 0; form < last; ++form) open.push_back(form);
  while (!open.empty()) {
    const auto middle = open.begin() + std::ssize(open) / 2;
    std::string trouble;
    auto comparison = attempt(reference, later, *middle, trouble);
    if (!comparison ||
        (comparison->fault && is_passing_trouble(*comparison->fault, later[*middle], last_fault))) {
      open.erase(middle);
    } else if (comparison->is_wrong()) {
      found.comparison = std::move(*comparison);
      found.first_broken = *middle;
      open.erase(middle, open.end());
    } else {
      found.last_sound = *middle;
      open.erase(open.begin(), middle + 1);
    }
  }
  return found;
}

std::optional<Divergence> Bisection::compare(Forms& later) {
  if (references_.empty()) return std::nullopt;
  const std::size_t lowest = &later == &source_ ? start_ + 1 : 0;
  std::size_t last = later.size() - 1;
  Coverage covered{source_.name(start_)};
  std::set<std::string> open;
  std::set<std::string> opaque;
  std::string why;
  for (values::Reference& reference : references_) {
    std::string trouble;
    std::optional<values::Comparison> comparison;
    while (!(comparison = attempt(reference, later, last, trouble)) && covered.input_sets == 0 &&
           last > lowest) {
      if (why.empty()) why = trouble;
      // What cannot be read may have come with the last pass. What cannot be run came with the tiles'
      // lowering.
      const std::size_t tiles = later.after(kTilePass).value_or(0);
      last = later.load(last).program && tiles > lowest && tiles <= last ? tiles - 1 : last - 1;
    }
    if (!comparison && why.empty()) why = trouble;
    if (!comparison) continue;
    if (comparison->is_wrong()) return narrow(reference, later, last, *comparison);
    open.merge(comparison->open);
    opaque.insert(comparison->opaque.begin(), comparison->opaque.end());
    ++covered.input_sets;
    if (comparison->compared < covered.elements) continue;
    covered.elements = comparison->compared;
    covered.blocks = reference.run().blocks;
    covered.blocks_run = 0;
    for (const auto& launch : reference.run().sample) covered.blocks_run += std::ssize(launch);
  }
  for (const std::string& tensor : open)
    skipped.push_back({"the values of " + tensor, "they depend on the order in which threads or blocks run"});
  if (covered.elements == 0) {
    if (open.empty())
      skipped.push_back(
          {"the values", why.empty() ? "on the seeded inputs, the kernel writes no defined value" : why});
    return std::nullopt;
  }
  if (last + 1 < later.size())
    skipped.push_back({fmt::format("the values from {} on", later.name(last + 1)), why});
  if (!opaque.empty()) {
    skipped.push_back({"what " + join(opaque, ", ") + " computes",
                       "it is only known to be given the same operands at both ends"});
  }
  covered.to = last + 1 == later.size() ? std::string(kLastPass) : later.name(last);
  covered.is_whole = last + 1 == later.size() && starts_at_source;
  coverage = covered;
  return std::nullopt;
}

}  // namespace kw::triage
