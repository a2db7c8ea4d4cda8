// The report as people read it: the facts, the cause, the proposed fix, and how trying it went.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "commands/triage/payload.h"
#include "model/layout.h"

namespace kw::triage {
namespace {

std::size_t diff_lines_for(const Layout& page) { return page.medium() == Medium::browser ? 2000 : 40; }

// A lowered call runs to several hundred columns, and a function's attributes to thousands.
void add_diff(Layout& page, const std::string& diff, std::string title) {
  if (diff.empty()) return;
  const std::string start = first_lines(diff, diff_lines_for(page));
  std::string shown;
  for (const std::string_view line : split_lines(start))
    shown += (page.medium() == Medium::browser ? std::string(line) : elide(line, 200)) + "\n";
  page.add(block::Code{.text = shown, .language = "diff", .title = std::move(title)});
}

// Most of an installed file's path says nothing; the facts give the package's place once.
std::string_view without_site(std::string_view file) {
  constexpr std::string_view kSite = "-packages/";
  const auto site = file.rfind(kSite);
  return site == std::string_view::npos ? file : file.substr(site + kSite.size());
}

void add_stack(Layout& page, const Stack& stack, std::string title, bool folded = false) {
  constexpr std::size_t kMostFrames = 16;
  if (stack.empty()) return;
  std::string text;
  for (Frame frame : stack) {
    frame.function = elide(frame.function, 160);
    frame.file = std::string(without_site(frame.file));
    text += to_string(frame) + "\n";
  }
  page.add(block::Code{.text = first_lines(text, kMostFrames), .title = std::move(title), .folded = folded});
}

void add_passes(Layout& page, const Diagnosis& diagnosis) {
  for (const auto& [lowering, diffs] : diagnosis.pass_diffs) {
    const Lowering& kernel = *diagnosis.capture.trace.find_lowering(lowering);
    page.heading("Passes of " + kernel.kernel);
    block::Table table{.columns = {{"Number", block::Fit::number}, {"Pass", block::Fit::name}, {"Effect"}}};
    std::vector<block::Code> changes;
    for (std::size_t i = 0; i < kernel.steps.size(); ++i) {
      const Step& step = kernel.steps[i];
      const bool is_guilty = &step == diagnosis.guilty_step();
      const char* effect = !step.finished     ? "did not finish"
                           : is_guilty        ? "at fault"
                           : diffs[i].empty() ? "no change"
                                              : "changed the IR";
      table.rows.push_back({{std::to_string(i + 1), i + 1},
                            step.label(),
                            {effect, is_guilty          ? Tone::bad
                                     : diffs[i].empty() ? Tone::muted
                                                        : Tone::plain}});
      if (diffs[i].empty()) continue;
      changes.push_back({.text = first_lines(diffs[i], diff_lines_for(page)),
                         .language = "diff",
                         .title = fmt::format("{}. {}", i + 1, step.label()),
                         .folded = true});
    }
    page.add(std::move(table));
    for (block::Code& change : changes) page.add(std::move(change));
  }
}

void add_facts(Layout& page, const TriagePayload& payload) {
  const Diagnosis& diagnosis = *payload.diagnosis;
  const PassTrace& trace = diagnosis.capture.trace;
  std::vector<block::Fact> facts;
  if (!payload.command.empty()) facts.push_back({"Command", shell_command(payload.command)});
  if (trace.tilelang) {
    const Installation& tilelang = *trace.tilelang;
    facts.push_back({"Compiler", (tilelang.is_fork ? "TileLang-Ascend " : "TileLang ") + tilelang.version});
    facts.push_back({"Package", tilelang.package});
    for (const std::string& library : tilelang.libraries) {
      if (!contains(library, "/libtilelang")) continue;
      facts.push_back({"Library", library.starts_with(tilelang.package + "/")
                                      ? library.substr(tilelang.package.size() + 1)
                                      : library});
    }
    for (const auto& [name, value] : diagnosis.variables) {
      if (value) facts.push_back({name, *value});
    }
  }
  if (!trace.lowerings.empty()) {
    std::size_t passes = 0;
    for (const Lowering& lowering : trace.lowerings) passes += lowering.steps.size();
    facts.push_back(
        {"Recorded", count_of(trace.lowerings.size(), "kernel") + ", " + count_of(passes, "pass", "passes")});
  }
  if (payload.bundle) facts.push_back({"Bundle", *payload.bundle});
  page.heading("Facts");
  page.add(block::Facts{std::move(facts)});
}

void add_cause(Layout& page, const Diagnosis& diagnosis, std::string heading) {
  const Finding& cause = *diagnosis.cause;
  page.heading(std::move(heading));
  page.paragraph(cause.message, cause.severity == Severity::error ? Tone::bad : Tone::warning);
  std::vector<block::Fact> facts{{"Class", std::string(class_of(cause))}};
  const Lowering* lowering = diagnosis.guilty_lowering();
  if (lowering != nullptr) facts.push_back({"Kernel", lowering->kernel, lowering->target});
  const Step* step = diagnosis.guilty_step();
  if (step != nullptr) {
    facts.push_back(
        {"Pass", step->label(), fmt::format("number {}", *diagnosis.culprit.step + 1), Tone::strong});
    if (!step->before.text.empty()) facts.push_back({"Its input", step->before.text, "in the bundle"});
  } else if (!diagnosis.culprit.pass.empty()) {
    facts.push_back({"Pass", diagnosis.culprit.pass, {}, Tone::strong});
  }
  const Location own{cause.location.file, cause.location.line, cause.location.column};
  const Location& place = diagnosis.kernel_place.file.empty() ? own : diagnosis.kernel_place;
  if (!place.file.empty()) facts.push_back({"Place", to_string(place)});
  if (const Location& source = diagnosis.compiler_place; !source.file.empty())
    facts.push_back(
        {"In the compiler", to_string(Location{std::string(without_site(source.file)), source.line})});
  if (!diagnosis.shrunk.empty()) facts.push_back({"Small kernel", diagnosis.shrunk});
  if (!diagnosis.reproducer.empty()) facts.push_back({"Reproducer", diagnosis.reproducer});
  page.add(block::Facts{std::move(facts)});

  for (const Evidence& evidence : cause.evidence) {
    const std::string where = evidence.location.file.empty() ? "" : " (" + to_string(evidence.location) + ")";
    if (evidence.excerpt.empty()) {
      page.paragraph(evidence.text + where);
    } else {
      page.add(block::Code{.text = evidence.excerpt, .title = evidence.text + where});
    }
  }
  const Failure& failure = diagnosis.failure;
  add_stack(page, failure.native, "Native stack, innermost first");
  add_stack(page, failure.python, "Python stack, innermost first");
  for (const Stack& stack : failure.other_threads) add_stack(page, stack, "Another thread", true);
  add_diff(page, diagnosis.ir_diff, "IR");
}

void add_experiments(Layout& page, const std::vector<Experiment>& experiments) {
  if (experiments.empty()) return;
  block::Table table{.columns = {{"Change", block::Fit::prose}, {"Outcome"}, {"Detail", block::Fit::prose}}};
  for (const auto& [kind, change, outcome, detail] : experiments) {
    const std::string words = outcome == "same"        ? "fails the same"
                              : outcome == "different" ? "fails differently"
                                                       : outcome;
    table.rows.push_back({change, {words, outcome == "passes" ? Tone::good : Tone::plain}, detail});
  }
  page.heading("Experiments");
  page.add(std::move(table));
}

void add_fix(Layout& page, const FixResult& fix) {
  if (!fix.diff.empty()) {
    page.heading("Proposed fix");
    add_diff(page, fix.diff, {});
  }
  if (fix.steps.empty()) return;
  page.heading("Build and verification");
  block::Table table{.columns = {{"Step"}, {"Result"}, {"Detail", block::Fit::prose}}};
  for (const auto& [name, ok, detail] : fix.steps)
    table.rows.push_back({name, {ok ? "ok" : "failed", ok ? Tone::good : Tone::bad}, detail});
  page.add(std::move(table));
  if (!fix.build_errors.empty())
    page.add(block::Code{.text = fix.build_errors, .title = "The build's output"});
  add_diff(page, fix.ir_diff, "The first IR that the patch changes");
  add_diff(page, fix.source_diff, "Generated source");
  if (fix.rerun && fix.rerun->cause) {
    add_cause(page, *fix.rerun, "With the patch");
    add_experiments(page, fix.rerun->experiments);
  }
}

std::string describe_values(const Diagnosis& diagnosis) {
  Coverage all;
  std::size_t whole = 0;
  for (const auto& [lowering, coverage] : diagnosis.compared) {
    all.elements += coverage.elements;
    all.blocks_run += coverage.blocks_run;
    all.blocks += coverage.blocks;
    whole += coverage.is_whole ? 1 : 0;
  }
  const Coverage& first = diagnosis.compared.begin()->second;
  const bool is_one = diagnosis.compared.size() == 1;
  return fmt::format(
      "{} the same values {} ({}, {})",
      diagnosis.capture.trace.lowerings.size() == 1
          ? "which gives"
          : fmt::format("{} of which give", diagnosis.compared.size()),
      is_one || whole == diagnosis.compared.size() ? fmt::format("from {} to {}", first.from, first.to)
                                                   : "as far as they could be run",
      count_of(all.elements, "element"),
      all.blocks_run == all.blocks
          ? "every block"
          : fmt::format("a sample of {} of {}", format_count(all.blocks_run), count_of(all.blocks, "block")));
}

std::string describe_device_runs(const Diagnosis& diagnosis) {
  double error = 0;
  for (const auto& [lowering, run] : diagnosis.on_device) error = std::max(error, run.largest_error);
  return fmt::format(
      "and {} on the {} ({})",
      diagnosis.capture.trace.lowerings.size() == 1 ? "also" : std::to_string(diagnosis.on_device.size()),
      diagnosis.on_device.begin()->second.device,
      error == 0 ? "exactly" : fmt::format("within {:.1e} of their typical size", error));
}

std::string describe_health(const Diagnosis& diagnosis) {
  constexpr std::size_t kMostNamed = 3;
  const PassTrace& trace = diagnosis.capture.trace;
  std::vector<std::string> facts;
  if (!diagnosis.is_reexamined)
    facts.emplace_back(trace.stopped_at ? "the script ran up to its first launch" : "the command succeeded");
  facts.push_back(trace.lowerings.empty() ? "no kernel recorded"
                                          : count_of(trace.lowerings.size(), "kernel") + " recorded");
  if (!diagnosis.compared.empty()) facts.push_back(describe_values(diagnosis));
  if (!diagnosis.on_device.empty()) facts.push_back(describe_device_runs(diagnosis));
  if (diagnosis.kernels_like_baseline > 0)
    facts.push_back(fmt::format("{} the same as the baseline", diagnosis.kernels_like_baseline));
  if (diagnosis.kernels_computing_as_baseline > 0)
    facts.push_back(fmt::format("{} with the baseline's values", diagnosis.kernels_computing_as_baseline));

  std::vector<std::string> left_out;
  for (const Skipped& skipped : diagnosis.skipped) {
    if (skipped.what != kGeneratedSource && std::ranges::count(left_out, skipped.what) == 0)
      left_out.push_back(skipped.what);
  }
  if (const std::size_t count = left_out.size(); count > kMostNamed + 1) {
    left_out.resize(kMostNamed);
    left_out.push_back(fmt::format("{} more, listed above", count - kMostNamed));
  }
  if (!trace.lowerings.empty()) left_out.emplace_back("the front end");
  if (const std::size_t not_run = trace.lowerings.size() - diagnosis.on_device.size(); not_run > 0)
    left_out.push_back(fmt::format(
        "{}{}", kGeneratedSource, diagnosis.on_device.empty() ? "" : ", for " + count_of(not_run, "kernel")));
  const bool is_whole =
      diagnosis.compared.size() == trace.lowerings.size() &&
      std::ranges::all_of(diagnosis.compared, [](const auto& each) { return each.second.is_whole; });
  return fmt::format("{}: {}{}", diagnosis.findings.empty() && is_whole ? "healthy" : "no failure",
                     join(facts, ", "), left_out.empty() ? "" : ". Not examined: " + join(left_out, "; "));
}

}  // namespace

std::string_view class_of(const Finding& cause) {
  return std::string_view(cause.rule).substr(cause.rule.find('.') + 1);
}

std::string describe(const FixResult& fix) {
  const std::string_view fate = fix.outcome == FixOutcome::kept          ? "kept"
                                : fix.outcome == FixOutcome::rolled_back ? "rolled back"
                                                                         : "not applied";
  return fmt::format("the patch was {}: {}", fate, fix.reason);
}

std::string TriagePayload::summary() const {
  if (fix) return describe(*fix);
  if (!diagnosis) return "there was no interrupted fix to recover";
  return diagnosis->cause ? diagnosis->cause->message : describe_health(*diagnosis);
}

void TriagePayload::lay_out(Layout& page) const {
  if (diagnosis) {
    add_facts(page, *this);
    if (diagnosis->cause) add_cause(page, *diagnosis, "Cause");
    add_experiments(page, diagnosis->experiments);
    if (diagnosis->cause && !diagnosis->cause->fix.empty() && !fix) {
      page.heading("Proposed fix");
      page.paragraph(diagnosis->cause->fix);
    }
  }
  if (!next_steps.empty()) page.heading("Next steps");
  for (const auto& [why, argv] : next_steps)
    page.add(block::Code{.text = shell_command(argv), .title = "To " + why});
  if (fix) add_fix(page, *fix);
  if (diagnosis && page.medium() == Medium::browser) add_passes(page, *diagnosis);
}

}  // namespace kw::triage
