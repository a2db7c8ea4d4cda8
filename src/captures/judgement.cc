#include "captures/judgement.h"

#include <fmt/format.h>

#include <array>

#include "base/demangle.h"
#include "base/text.h"
#include "base/units.h"

namespace kw::captures {
namespace {

template <typename Enum>
std::string_view pick(Enum value, std::initializer_list<std::string_view> names) {
  return std::data(names)[static_cast<std::size_t>(value)];
}

std::string flaw_text(const Difference& first) {
  const std::string place = fmt::format("{} {} of {}", first.type == "bytes" ? "byte" : "element",
                                        format_count(first.element), first.buffer);
  switch (first.flaw) {
    case Flaw::unwritten:
      return fmt::format("{} was not written, and should be {}", place, first.expected);
    case Flaw::changed_input:
      return fmt::format("{}, an input, was changed from {} to {}", place, first.expected, first.found);
    case Flaw::stray_write:
      return fmt::format("{} was written, which the original never touches", place);
    default:
      return fmt::format("{} is {}, and should be {}", place, first.found, first.expected);
  }
}

std::string fix_for(const Result& result) {
  const Difference& first = result.comparison.first;
  if (first.flaw == Flaw::changed_input || first.flaw == Flaw::stray_write)
    return "The program may use that memory afterwards. Check the bounds of each write.";
  if (result.inputs == Inputs::timed)
    return "Every launch must do all of the work, and the kernel must have no race.";
  if (result.perturbation == Perturbation::leftovers)
    return "The original clears that memory before it adds to it, and the edit relies on finding zeros "
           "there.";
  if (result.inputs == Inputs::perturbed) {
    return fmt::format(
        "The kernel is right only for the captured values. If the program guarantees what it relies on, name "
        "that input, as in --keep {}.",
        result.perturbation == Perturbation::zeros && first.is_updated ? first.key : "N for argument N");
  }
  if (first.flaw == Flaw::unwritten)
    return "If the edit needs another launch shape, give it with --grid, --block and --shared.";
  if (first.type == "bytes")
    return fmt::format(
        "Its type is unknown, so it must match exactly. If it holds floats, pass --type {}=f32.", first.key);
  if (first.is_type_guessed)
    return fmt::format("The type {} was guessed from the values; --type {}=TYPE corrects it.", first.type,
                       first.key);
  return "";
}

}  // namespace

std::string_view to_string(Agreement agreement) { return pick(agreement, {"same", "close", "different"}); }

std::string_view to_string(Flaw flaw) {
  return pick(flaw, {"none", "wrong-value", "unwritten", "changed-input", "stray-write"});
}

std::string_view to_string(Inputs inputs) { return pick(inputs, {"captured", "perturbed", "timed"}); }

Agreement agreement_of(const Result& result) {
  return result.failure.empty() ? result.comparison.agreement : Agreement::different;
}

std::string results_text(const Result& result) {
  if (result.comparison.agreement == Agreement::same) return "same results";
  return fmt::format("close results (within {:.1e})", result.comparison.largest_error);
}

std::string what_is_wrong(const Result& result) {
  if (agreement_of(result) != Agreement::different) return "";
  const std::string when =
      result.inputs == Inputs::timed
          ? "after the timed launches, "
          : std::string(
                pick(result.perturbation,
                     {"", "with other digits in the inputs, ", "with other signs in the inputs, ",
                      "with larger inputs, ", "with smaller inputs, ", "with other floats as arguments, ",
                      "with other integers in the inputs, ", "with numbers in place of zeros, ",
                      "with leftovers in memory that was zero, ", "with negative inputs, "}));
  if (!result.failure.empty()) return when + result.failure;
  const Difference& first = result.comparison.first;
  return fmt::format("{}{}{}", when, flaw_text(first),
                     first.count > 1 ? fmt::format("; {} more differ", format_count(first.count - 1)) : "");
}

Finding finding_for(const Result& result, const std::string& symbol, const std::string& subject) {
  const bool has_run = result.failure.empty();
  return make_finding(has_run ? "replay.different" : "replay.failed",
                      subject.empty() ? what_is_wrong(result) : subject + ": " + what_is_wrong(result),
                      {.kernel = function_name(symbol)}, has_run ? fix_for(result) : "");
}

std::string extent_text(const Extent& extent) {
  return fmt::format("{}", fmt::join(std::span(extent).first(extent[2] != 1   ? 3
                                                             : extent[1] != 1 ? 2
                                                                              : 1),
                                     "x"));
}

}  // namespace kw::captures
