#include "commands/check/results.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "model/layout.h"

namespace kw::check {
namespace {

using ascend::KernelSummary;

enum class Verdict : std::uint8_t { faulty, not_proved, clean };

Verdict verdict_of(const KernelSummary& kernel) {
  return kernel.faulty ? Verdict::faulty : kernel.complete ? Verdict::clean : Verdict::not_proved;
}

block::Cell verdict_cell(const KernelSummary& kernel) {
  const Verdict verdict = verdict_of(kernel);
  if (verdict == Verdict::faulty) return {"faulty", Tone::bad};
  return verdict == Verdict::clean ? block::Cell{"clean", Tone::good}
                                   : block::Cell{"not proved", Tone::warning};
}

std::string count(std::int64_t number) {
  return format_count(static_cast<std::uint64_t>(std::max<std::int64_t>(number, 0)));
}

std::string blocks_of(const KernelSummary& kernel) {
  if (kernel.blocks == kernel.blocks_checked) return count(kernel.blocks_checked);
  return fmt::format("{} of {}", count(kernel.blocks_checked), kernel.blocks ? count(*kernel.blocks) : "?");
}

block::Table table_of(const std::vector<CheckedKernel>& kernels) {
  using block::Fit;
  block::Table table{.columns = {{"file", Fit::name},
                                 {"form"},
                                 {"blocks", Fit::number},
                                 {"instructions", Fit::number},
                                 {"verdict"}}};
  const bool has_choices =
      std::ranges::any_of(kernels, [](const CheckedKernel& each) { return !each.chosen.empty(); });
  if (has_choices) table.columns.push_back({"with", Fit::name});
  for (const auto& [dialect, kernel, chosen] : kernels) {
    const std::string& file = kernel.file;
    const bool shares_file =
        std::ranges::count(kernels, file, [](const CheckedKernel& each) { return each.summary.file; }) > 1;
    table.rows.push_back({shares_file ? fmt::format("{} ({})", file, kernel.name) : file,
                          std::string(to_string(dialect)),
                          {blocks_of(kernel), kernel.blocks_checked},
                          {format_count(kernel.instructions), kernel.instructions},
                          verdict_cell(kernel)});
    if (has_choices) table.rows.back().push_back(join(chosen, " "));
  }
  return table;
}

block::Facts facts_of(const CheckedKernel& checked, bool compiler_sync) {
  const KernelSummary& kernel = checked.summary;
  block::Facts facts{{{"kernel", kernel.name, std::string(to_string(checked.dialect))}}};
  const bool relies_on_compiler = compiler_sync && checked.dialect != ascend::Dialect::c_api;
  facts.facts.push_back({"target", std::string(kernel.target->name),
                         relies_on_compiler ? "with bisheng's automatic synchronisation" : ""});
  facts.facts.push_back(
      {"blocks", blocks_of(kernel),
       count_of(kernel.instructions, "instruction") +
           (kernel.paths > 1 ? fmt::format(", on up to {} paths a block", kernel.paths) : "")});
  if (!checked.chosen.empty()) facts.facts.push_back({"with", join(checked.chosen, ", ")});
  return facts;
}

block::Bars memories_of(const KernelSummary& kernel) {
  block::Bars bars{.title = "On-chip memory", .full_scale = 1};
  for (const ascend::MemoryUse& memory : kernel.memories) {
    const double share = static_cast<double>(memory.bytes) / static_cast<double>(memory.capacity_bytes);
    bars.bars.push_back({std::string(memory.name), std::min(share, 1.0),
                         fmt::format("{} of {}", format_bytes(static_cast<std::uint64_t>(memory.bytes)),
                                     format_bytes(static_cast<std::uint64_t>(memory.capacity_bytes))),
                         share > 1 ? Tone::bad : Tone::plain});
  }
  return bars;
}

block::Table tensors_of(const KernelSummary& kernel) {
  using block::Fit;
  block::Table table{
      .columns = {{"tensor", Fit::name}, {"elements", Fit::number}, {"used up to", Fit::number}}};
  for (const ascend::TensorUse& tensor : kernel.tensors) {
    const bool overruns = tensor.elements && tensor.elements_reached > *tensor.elements;
    table.rows.push_back(
        {tensor.name,
         tensor.elements ? block::Cell{count(*tensor.elements), *tensor.elements}
                         : block::Cell{"unknown", Tone::muted},
         {count(tensor.elements_reached), tensor.elements_reached, overruns ? Tone::bad : Tone::plain}});
  }
  return table;
}

// What a clean verdict leaves out.
std::string reservations_of(const Results& results) {
  std::string text;
  if (!results.left_out.empty()) text += "; not examined: " + join(results.left_out, "; ");
  if (const std::size_t count = results.set_aside.size(); count > 0)
    text += fmt::format("; it goes wrong at {}, which may not be allowed",
                        count_of(count, "other guessed shape"));
  return text;
}

}  // namespace

void Results::write_json(JsonWriter& json) const {
  json.objects("kernels", kernels, [&](const CheckedKernel& checked) {
    const KernelSummary& kernel = checked.summary;
    json.field("name", kernel.name);
    json.field("file", kernel.file);
    json.field("line", kernel.line);
    json.field("dialect", to_string(checked.dialect));
    json.field("target", kernel.target->name);
    json.field("verdict", replace_all(verdict_cell(kernel).text, " ", "-"));
    json.field("chosen", checked.chosen);
    json.field("rules", std::vector(kernel.rules.begin(), kernel.rules.end()));
    json.field("blocks", kernel.blocks);
    json.field("blocks_checked", kernel.blocks_checked);
    json.field("instructions", kernel.instructions);
    json.field("paths", kernel.paths);
    json.objects("tensors", kernel.tensors, [&](const ascend::TensorUse& tensor) {
      json.field("name", tensor.name);
      json.field("elements", tensor.elements);
      json.field("elements_reached", tensor.elements_reached);
    });
    json.objects("memories", kernel.memories, [&](const ascend::MemoryUse& memory) {
      json.field("name", memory.name);
      json.field("used_bytes", memory.bytes);
      json.field("capacity_bytes", memory.capacity_bytes);
    });
  });
  json.field("left_out", left_out);
  json.field("borrowed", borrowed);
  json.objects("set_aside", set_aside, [&](const SetAside& each) {
    json.field("chosen", each.chosen);
    json.field("message", each.message);
    json.field("file", each.location.file);
    json.field("line", each.location.line);
  });
}

void Results::lay_out(Layout& page) const {
  if (kernels.empty()) return;
  const bool is_alone = kernels.size() == 1 && page.medium() != Medium::spreadsheet;
  if (!is_alone) page.add(table_of(kernels));
  for (const auto& [chosen, message, location] : set_aside) {
    if (page.medium() == Medium::spreadsheet) break;
    page.add(block::Facts{{{"set aside", join(chosen, ", ")},
                           {"since", message, fmt::format("{}:{}", location.file, location.line)}}});
  }
  if (!borrowed.empty() && page.medium() != Medium::spreadsheet)
    page.add(block::Facts{{{"also read", join(borrowed, ", "), "found by name in the repository"}}});
  if (!is_alone && page.medium() != Medium::browser) return;
  for (const CheckedKernel& kernel : kernels) {
    if (!is_alone) page.heading(kernel.summary.file, 2);
    page.add(facts_of(kernel, compiler_sync));
    if (!kernel.summary.memories.empty()) page.add(memories_of(kernel.summary));
    if (!kernel.summary.tensors.empty()) page.add(tensors_of(kernel.summary));
  }
}

std::size_t Results::unexamined_kernels() const {
  return static_cast<std::size_t>(std::ranges::count_if(kernels, [](const CheckedKernel& each) {
    return verdict_of(each.summary) == Verdict::not_proved && !each.summary.is_examined;
  }));
}

std::string Results::summary() const {
  const auto with = [&](Verdict verdict) {
    return static_cast<std::size_t>(std::ranges::count(
        kernels, verdict, [](const CheckedKernel& each) { return verdict_of(each.summary); }));
  };
  const std::size_t faulty = with(Verdict::faulty);
  const std::size_t unproved = with(Verdict::not_proved);
  const bool is_whole =
      unread_files + unlaunched == 0 &&
      std::ranges::all_of(kernels, [](const CheckedKernel& each) { return each.summary.complete; });
  if (faulty == 0 && is_whole) {
    const auto chosen =
        std::ranges::find_if(kernels, [](const CheckedKernel& each) { return !each.chosen.empty(); });
    const std::string values = chosen == kernels.end() ? ""
                               : kernels.size() == 1   ? " for " + join(chosen->chosen, ", ")
                                                       : " for the values shown";
    return fmt::format("Clean{}: no hang, race or overrun in {}{}", values,
                       count_of(kernels.size(), "kernel"), reservations_of(*this));
  }
  if (kernels.size() == 1 && unread_files + unlaunched == 0) {
    if (unexamined_kernels() > 0) return "The kernel is not proved: nothing of it could be examined";
    if (faulty == 0) return "The kernel is not proved: what was skipped may hang, race or overrun";
    return is_whole ? "The kernel is faulty" : "The kernel is faulty, and the rest of it is not proved";
  }
  std::vector<std::string> parts;
  if (faulty > 0) parts.push_back(fmt::format("{} faulty", faulty));
  if (unproved > 0) parts.push_back(fmt::format("{} not proved", unproved));
  if (unexamined_kernels() > 0)
    parts.back() += fmt::format(" ({} not examined at all)", unexamined_kernels());
  if (with(Verdict::clean) > 0) parts.push_back(fmt::format("{} proved", with(Verdict::clean)));
  if (unread_files > 0)
    parts.push_back(fmt::format("{} not read, so not proved", count_of(unread_files, "file")));
  if (unlaunched > 0)
    parts.push_back(fmt::format("{} not launched, so not proved", count_of(unlaunched, "operator")));
  return fmt::format("{}: {}", count_of(kernels.size(), "kernel"), join(parts, ", "));
}

}  // namespace kw::check
