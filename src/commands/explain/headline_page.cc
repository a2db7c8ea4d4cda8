// The answer for the whole run: in the last line, at the top of the page, and in JSON.
#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "commands/explain/explanation.h"
#include "model/layout.h"
#include "performance/headline.h"

namespace kw::explain {
namespace {

using block::Cell;
using block::Fit;
using headline::Cure;

constexpr std::size_t kCuresInATerminal = 5;
constexpr std::size_t kMostCures = 20;

std::string gain_text(const Cure& cure) { return speedup_text({.speedup = cure.speedup}); }

std::string steps_sentence(const timeline::CriticalPath& path) {
  const std::string busy = format_percent(path.busy_ns / path.length_ns);
  const std::string left_out = format_duration(path.left_out_ns);
  const bool much_is_left_out = path.left_out_ns > 0.05 * path.length_ns;
  if (path.steps == 0) {
    return fmt::format("The run has no steady steps. The GPU is busy for {} of {}{}.", busy,
                       format_duration(path.length_ns),
                       much_is_left_out ? fmt::format(", after {} of start-up is set apart", left_out) : "");
  }
  return fmt::format("{} of {}, with the GPU busy for {}.{}", count_of(path.steps, "steady step"),
                     format_duration(path.length_ns / static_cast<double>(path.steps)), busy,
                     much_is_left_out
                         ? fmt::format(" Another {} is set apart: start-up, tuning, and steps in which the "
                                       "profiler paused.",
                                       left_out)
                         : "");
}

std::string os_call_of(const Run& run, const timeline::Site& site) {
  const std::string& bracketed = run.names[site.os_call];
  return bracketed.size() < 2 ? "" : bracketed.substr(1, bracketed.size() - 2);
}

void write_cure(JsonWriter& json, const Run& run, const Cure* cure) {
  const Cure none;
  const Cure& shown = cure != nullptr ? *cure : none;
  json.field_or_null("cause", shown.cause);
  json.field("speedup", shown.speedup ? std::optional(std::vector{shown.speedup->low, shown.speedup->high})
                                      : std::nullopt);
  write_site(json, run, shown.site);
  json.field_or_null("os_call", os_call_of(run, shown.site));
  json.field_or_null("kernel", shown.kernel);
  json.field("share_pct", cure != nullptr ? std::optional(shown.share * 100) : std::nullopt);
  json.field_or_null("what", shown.what);
  json.field_or_null("change", shown.change);
}

}  // namespace

std::string site_text(const Run& run, const timeline::Site& site) {
  std::string operation = site.os_call != 0 ? "in " + os_call_of(run, site) : run.names[site.operation];
  if (site.file == 0) return operation;
  const std::string& path = run.names[site.file];
  return fmt::format("{}:{}{}", path.substr(path.rfind('/') + 1), site.line,
                     operation.empty() ? "" : " (" + operation + ")");
}

std::string shapes_text(const Run& run, const timeline::Site& site) {
  return site.shapes != 0 ? ", on inputs " + run.names[site.shapes] : "";
}

void write_site(JsonWriter& json, const Run& run, const timeline::Site& site) {
  json.key("location");
  if (site.file == 0) {
    json.null();
  } else {
    json.object([&] {
      json.field("file", run.names[site.file]);
      json.field("line", site.line);
    });
  }
  json.field_or_null("operator", run.names[site.operation]);
  json.field_or_null("input_shapes", run.names[site.shapes]);
}

void write_headline(JsonWriter& json, const Explanation& explanation) {
  const auto& [path, cures, is_worth_doing] = explanation.answer;
  json.key("headline").object([&, first = cures.empty() ? nullptr : cures.data()] {
    write_cure(json, explanation.run, first);
  });
  json.objects("cures", std::span(cures).first(std::min(cures.size(), kMostCures)),
               [&](const Cure& cure) { write_cure(json, explanation.run, &cure); });
  json.key("steps");
  if (!path || path->steps == 0) return json.null();
  json.object([&json, &steady = *path] {
    const auto count = static_cast<double>(steady.steps);
    json.field("count", steady.steps);
    json.field("device", steady.device);
    json.field("mean_ns", steady.length_ns / count);
    json.field("busy_ns", steady.busy_ns / count);
    json.field("launches", static_cast<double>(steady.launches) / count);
    json.field("set_apart_ns", steady.left_out_ns);
  });
}

void lay_out_headline(const Explanation& explanation, Layout& page) {
  const auto& [path, cures, is_worth_doing] = explanation.answer;
  if (!path || cures.empty() || page.medium() == Medium::spreadsheet) return;
  page.paragraph(steps_sentence(*path));
  // A lone kernel's own section says all that there is to say.
  if (!is_worth_doing ||
      (cures.size() == 1 && explanation.kernels.size() == 1 && !cures.front().kernel.empty()))
    return;

  const Cure& first = cures.front();
  const std::string site = site_text(explanation.run, first.site);
  page.heading(fmt::format("Fix first: {}{}", first.cause, site.empty() ? "" : " at " + site));
  page.paragraph(first.kernel.empty() ? first.what
                                      : fmt::format("In {}{}: {}", elide(first.kernel_label, kLongestName),
                                                    shapes_text(explanation.run, first.site), first.what));
  page.add(block::List{
      {"Change: " + first.change,
       fmt::format("Expect {} for the {} (modelled).", gain_text(first), path->steps > 0 ? "step" : "run")}});
  if (cures.size() == 1) return;

  const bool in_full = explanation.options.details || page.medium() == Medium::browser;
  block::Table table{
      .title = "Each cure, if it were the only one",
      .columns = {{"cause"}, {"holds", Fit::number, "%"}, {"gain", Fit::number}, {"where", Fit::name}}};
  for (const Cure& cure :
       std::span(cures).first(std::min(cures.size(), in_full ? kMostCures : kCuresInATerminal))) {
    const std::string where = site_text(explanation.run, cure.site);
    table.rows.push_back({cure.cause, Cell(format_percent(cure.share), cure.share * 100), gain_text(cure),
                          where.empty() ? cure.kernel_label : where});
  }
  page.add(std::move(table));
}

std::optional<std::string> headline_sentence(const Explanation& explanation) {
  const auto& [path, cures, is_worth_doing] = explanation.answer;
  if (!path || cures.empty() || explanation.options.kernel) return std::nullopt;
  const Cure& first = cures.front();
  const std::string_view whole = path->steps > 0 ? "step" : "run";
  const std::string site = site_text(explanation.run, first.site);
  const std::string where = fmt::format("{}{}{} ({} of the {})", elide(first.kernel_label, kLongestName),
                                        site.empty()           ? ""
                                        : first.kernel.empty() ? "at "
                                                               : " at ",
                                        site, format_percent(first.share), whole);
  if (is_worth_doing) {
    return fmt::format("Fix first: {}{}{}; expect {} for the {}.", first.cause,
                       !first.kernel.empty() ? " in "
                       : site.empty()        ? ""
                                             : " ",
                       where, gain_text(first), whole);
  }
  if (first.cause == "insufficient-data" && !verdict::is_communication(first.kernel))
    return where + ": insufficient-data. Collect counters next.";
  if (first.cause.ends_with("-roof"))
    return fmt::format("{} is {}: only less work will make it much faster.", where, first.cause);
  if (!explanation.kernels_to_measure().empty())
    return fmt::format("No cure that this profile shows would make the {} 2% faster. Collect counters next.",
                       whole);
  return fmt::format("No one cure would make the {} 2% faster.", whole);
}

}  // namespace kw::explain
