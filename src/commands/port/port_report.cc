#include "commands/port/port_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <utility>

#include "base/files.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "binary/listing.h"
#include "commands/port/patch/patch_report.h"
#include "model/layout.h"

namespace kw::port {
namespace {

// A terminal gets the gist; JSON and HTML get everything.
constexpr std::size_t kRowsOnTerminal = 40;
constexpr std::size_t kFilesSideBySide = 200;

std::string_view name_of(Stage stage) {
  return std::to_array<std::string_view>({"scan", "compile", "run"})[static_cast<std::size_t>(stage)];
}

std::string_view name_of(ProgramResult::Outcome outcome) {
  return std::to_array<std::string_view>({"passed", "failed", "unproved"})[static_cast<std::size_t>(outcome)];
}

Tone tone_of(Severity severity) {
  return std::to_array({Tone::muted, Tone::warning, Tone::bad})[static_cast<std::size_t>(severity)];
}

template <typename Items, typename Test>
std::size_t how_many(const Items& items, Test test) {
  return static_cast<std::size_t>(std::ranges::count_if(items, test));
}

// Past a hundred findings, a page lists only the first few of each rule in each file.
void thin_out(std::vector<Finding>& findings) {
  constexpr std::size_t kListedInFull = 100;
  constexpr int kListedOfAKind = 5;
  if (findings.size() <= kListedInFull) return;
  std::map<std::pair<std::string_view, std::string_view>, int> seen;
  for (Finding& finding : findings)
    finding.shown_by_payload |= ++seen[{finding.rule, finding.location.file}] > kListedOfAKind;
}

// A few idle lanes cost little, so a page lists only the smallest blocks: those waste the largest share.
void keep_worst_blocks(const std::vector<LaunchResult>& launches, std::vector<Finding>& findings) {
  constexpr std::size_t kListed = 5;
  std::map<std::string, std::int64_t> threads;
  for (const auto& [location, launch] : launches) {
    if (const auto& block = launch.block)
      threads[to_string(location)] = (*block)[0] * (*block)[1] * (*block)[2];
  }
  std::multimap<std::int64_t, Finding*> by_size;
  for (Finding& finding : findings) {
    if (finding.rule == "port.block-size") by_size.emplace(threads[to_string(finding.location)], &finding);
  }
  for (std::size_t rank = 0; const auto& entry : by_size) entry.second->shown_by_payload = rank++ >= kListed;
}

block::Table rule_table(const std::vector<Finding>& findings) {
  constexpr std::size_t kEasilyRead = 10;
  block::Table table{
      .title = "Findings by rule",
      .columns = {{"rule"}, {"severity"}, {"findings", block::Fit::number}, {"files", block::Fit::number}}};
  if (findings.size() <= kEasilyRead) return table;
  std::map<std::pair<Severity, std::string_view>, std::map<std::string_view, std::size_t>, std::greater<>>
      counts;
  for (const Finding& finding : findings) ++counts[{finding.severity, finding.rule}][finding.location.file];
  for (const auto& [kind, files] : counts) {
    std::size_t total = 0;
    for (const auto& file : files) total += file.second;
    table.rows.push_back({std::string(kind.second),
                          {std::string(to_string(kind.first)), tone_of(kind.first)},
                          {format_count(total), total},
                          {format_count(files.size()), files.size()}});
  }
  return table;
}

void add_table(Layout& page, block::Table table) {
  const std::size_t rows = table.rows.size();
  const bool is_cut = page.medium() == Medium::terminal && rows > kRowsOnTerminal;
  if (is_cut) table.rows.resize(kRowsOnTerminal);
  if (rows > 0) page.add(std::move(table));
  if (is_cut)
    page.paragraph(fmt::format("and {} more, which `--format json` and `--format html` list",
                               format_count(rows - kRowsOnTerminal)),
                   Tone::muted);
}

void write_analysis(JsonWriter& json, const Analysis& analysis) {
  json.key("analysis");
  if (!analysis.is_done) return json.null();
  json.object([&] {
    json.field("units", analysis.units);
    json.field("analysed_units", analysis.analysed_units);
    json.key("repairs").object([&] {
      for (const auto& [kind, count] : analysis.repairs) json.field(kind, count);
    });
    json.objects("unanalysed_functions", analysis.unanalysed, [&](const auto& function) {
      json.field("name", function.second);
      json.field("file", function.first.file);
      json.field("line", function.first.line);
    });
  });
}

std::string coverage(const Analysis& analysis) {
  if (!analysis.is_done)
    return analysis.lack.empty() ? "hazards not examined"
                                 : "hazards were not examined, because " + analysis.lack;
  return fmt::format("hazards examined in {} of {}{}", analysis.analysed_units,
                     count_of(analysis.units, "GPU unit"),
                     analysis.unanalysed.empty()
                         ? ""
                         : ", but not in " + count_of(analysis.unanalysed.size(), "device function"));
}

block::Table unanalysed_table(const Analysis& analysis) {
  block::Table table{.title = "Device functions that no analysed unit uses",
                     .columns = {{"function", block::Fit::name}, {"where", block::Fit::name}}};
  for (const auto& [location, name] : analysis.unanalysed) table.rows.push_back({name, to_string(location)});
  return table;
}

class PortReport final : public Payload {
 public:
  PortReport(Options options, Results results, const Report& report)
      : options_(std::move(options)),
        results_(std::move(results)),
        rules_(rule_table(report.findings)),
        unlisted_(how_many(report.findings, &Finding::shown_by_payload)),
        errors_(count_findings(report, Severity::error)),
        changed_(how_many(results_.files, [](const FileResult& file) { return file.edits > 0; })),
        tried_(how_many(results_.units, [](const UnitResult& unit) { return unit.compiled.has_value(); })),
        compiled_(how_many(results_.units, [](const UnitResult& unit) { return unit.compiled == true; })) {}

  void write_json(JsonWriter& json) const override {
    json.field("source", options_.source.native());
    json.field_or_null("output", options_.out.value_or("").native());
    json.field("mode", options_.is_gate() ? "check"
                       : options_.diff    ? "preview"
                       : options_.update  ? "update"
                                          : "port");
    json.field("target", options_.target);
    json.field("cuda_arch", results_.cuda_arch);
    json.field("cuda_version", results_.cuda_version);
    json.field("verify", name_of(options_.verify));
    write_analysis(json, results_.analysis);
    json.field_or_null("compiler", results_.compiler);
    json.field_or_null("gpu", results_.programs.empty() ? "" : results_.programs.front().gpu);
    json.field("source_bytes", results_.source_bytes);
    json.field("copied_files", results_.copied_files);
    json.field("suppressed_findings", results_.suppressed);
    json.objects("files", results_.files, [&](const FileResult& file) {
      json.field("file", file.file);
      json.field("edits", file.edits);
      json.field_or_null("hand_edits", file.hand_edits);
    });
    json.objects("units", results_.units, [&](const UnitResult& unit) {
      json.field("file", unit.file);
      json.field("reached", unit.reached());
      json.field("compiled", unit.compiled);
      json.field_or_null("compiled_for", unit.compiled == true ? options_.target : "");
      json.field_or_null("ran_on", unit.ran_on);
      json.field_or_null("ran_as", unit.ran_on.empty() ? "" : unit.ran_as_twin ? "twin" : "port");
    });
    json.objects("programs", results_.programs, [&](const ProgramResult& program) {
      json.field("name", program.name);
      json.field("outcome", name_of(program.outcome));
      json.field("detail", program.detail);
      json.field("ran_on", program.gpu);
      json.field("ran_as", program.is_twin ? "twin" : "port");
      json.field("lines_compared", program.lines_compared);
      json.field("numbers_ignored", program.numbers_ignored);
    });
    json.objects("launches", results_.launches, [&](const LaunchResult& found) {
      const std::optional<BlockShape>& block = found.launch.block;
      json.field("file", found.location.file);
      json.field("line", found.location.line);
      json.field_or_null("kernel", found.launch.kernel);
      json.field("block", block ? std::optional(std::vector(block->begin(), block->end())) : std::nullopt);
      json.field("static_shared_bytes", found.launch.static_shared_bytes);
      json.field("dynamic_shared_bytes", found.launch.dynamic_shared_bytes);
    });
    write_speed(json, results_.speed);
    binary::write_inventory(json, results_.inventory);
    if (results_.patch) write_patch(json, *results_.patch);
    if (options_.diff) json.field("diff", results_.diff);
  }

  void lay_out(Layout& page) const override {
    if (options_.diff && page.medium() == Medium::terminal && !results_.diff.empty())
      page.add(block::Verbatim{results_.diff});
    page.add(overview());
    if (results_.patch) {
      add_table(page, patch_table(*results_.patch));
      add_table(page, target_table(*results_.patch));
    } else if (options_.verify > Stage::scan)
      add_table(page, unit_table());
    if (!results_.inventory.kernels.empty())
      add_table(page, binary::kernel_table(results_.inventory.kernels));
    add_table(page, speed_table(results_.speed));
    add_table(page, program_table());
    add_table(page, hand_edit_table());
    add_table(page, unanalysed_table(results_.analysis));
    add_table(page, rules_);
    if (unlisted_ > 0)
      page.paragraph(
          fmt::format("The first few of each rule in each file follow; `--format json` lists the {} more.",
                      format_count(unlisted_)),
          Tone::muted);
    if (page.medium() == Medium::browser) lay_out_sources(page);
  }

  [[nodiscard]] std::string summary() const override {
    const std::string files = count_of(results_.files.size(), "source file");
    std::string text = options_.is_gate() ? fmt::format("Checked {}", files)
                       : options_.diff    ? fmt::format("A port would change {} of {}", changed_, files)
                                          : fmt::format("Ported {} to {}", files, options_.out->string());
    if (results_.patch) text = patch_summary(*results_.patch, options_);
    if (results_.patch && tried_ > 0) {
      text += fmt::format("; it {} for {} with ROCm alone", compiled_ > 0 ? "builds" : "does not build",
                          options_.target);
    } else if (tried_ > 0) {
      text += fmt::format("; {} of {} compiled for {}", compiled_, count_of(tried_, "unit"), options_.target);
    } else {
      text += results_.analysis.is_done ? "; not compiled" : "; scanned, not compiled";
    }
    for (const bool of_twins : {false, true}) {
      const auto first = std::ranges::find(results_.programs, of_twins, &ProgramResult::is_twin);
      if (first == results_.programs.end()) continue;
      const std::size_t tried =
          how_many(results_.programs, [&](const ProgramResult& p) { return p.is_twin == of_twins; });
      const std::size_t passed = how_many(results_.programs, [&](const ProgramResult& p) {
        return p.is_twin == of_twins && p.outcome == ProgramResult::Outcome::passed;
      });
      text += fmt::format("; {} of {} passed on {}", passed, count_of(tried, of_twins ? "twin" : "program"),
                          first->gpu);
    }
    return fmt::format("{}; {}.", text, coverage(results_.analysis));
  }

 private:
  [[nodiscard]] block::Facts overview() const {
    std::size_t edits = 0;
    for (const FileResult& file : results_.files) edits += file.edits;
    block::Facts facts;
    const auto add = [&](std::string label, std::string value) {
      facts.facts.push_back({std::move(label), std::move(value)});
    };
    add("source", fmt::format("{}, {}, in {}", count_of(results_.files.size(), "file"),
                              format_bytes(results_.source_bytes), options_.source.string()));
    if (results_.patch) {
      add("build", count_of(results_.units.size(), "GPU unit"));
    } else if (!options_.is_gate())
      add("edits", fmt::format("{} in {}", format_count(edits), count_of(changed_, "file")));
    add("stands for",
        fmt::format("CUDA {}.{} on sm_{}, {}", results_.cuda_version / 1000, results_.cuda_version / 10 % 100,
                    results_.cuda_arch / 10, results_.arch_reason));
    std::vector<std::string> repairs;
    for (const auto& [kind, count] : results_.analysis.repairs)
      repairs.push_back(fmt::format("{} ({})", kind, count));
    if (!repairs.empty()) add("repairs", join(repairs, ", "));
    if (!results_.compiler.empty()) add("compiler", results_.compiler);
    if (!results_.launches.empty()) {
      const std::size_t unknown =
          how_many(results_.launches, [](const LaunchResult& found) { return !found.launch.block; });
      add("launches", format_count(results_.launches.size()) +
                          (unknown == 0 ? "" : fmt::format(", {} of unknown block size", unknown)));
    }
    if (results_.suppressed > 0)
      add("suppressed", count_of(results_.suppressed, "finding") + ", by comments");
    if (results_.patch) {
      add("build for AMD", results_.patch->amd_prefix + " COMMAND");
    } else if (options_.out && !options_.diff && errors_ == 0 && !results_.units.empty())
      add("build with",
          fmt::format("cmake -S {} -B build-hip", shell_quote((*options_.out / "kernwright").native())));
    const auto has = [&](const char* name) { return fs::is_regular_file(options_.source / name); };
    if (!results_.patch && !options_.is_gate() &&
        (has("CMakeLists.txt") || has("Makefile") || has("setup.py")))
      add("its own build", "still calls nvcc; with --build CMD, one tree builds for both NVIDIA and AMD");
    return facts;
  }

  [[nodiscard]] block::Table unit_table() const {
    block::Table table{.title = "Units",
                       .columns = {{"unit", block::Fit::name},
                                   {"reached"},
                                   {"on", block::Fit::prose},
                                   {"kernels", block::Fit::number}}};
    std::vector<UnitResult> units = results_.units;
    std::ranges::stable_partition(units, [](const UnitResult& unit) { return unit.compiled == false; });
    for (const UnitResult& unit : units) {
      if (!options_.only.empty() && !unit.compiled && unit.ran_on.empty()) continue;
      std::string on =
          unit.compiled ? (*unit.compiled ? "" : "does not compile for ") + options_.target : "-";
      if (!unit.ran_on.empty())
        on =
            unit.ran_on + (unit.ran_as_twin ? ", as a twin" : "") + (unit.compiled == false ? "; " + on : "");
      const Tone tone = unit.compiled == false        ? Tone::bad
                        : unit.reached() == "scanned" ? Tone::plain
                                                      : Tone::good;
      table.rows.push_back(
          {unit.file,
           {std::string(unit.reached()), tone},
           on,
           unit.compiled == true ? block::Cell(format_count(unit.kernels), unit.kernels) : "-"});
    }
    return table;
  }

  [[nodiscard]] block::Table program_table() const {
    block::Table table{
        .title = "Programs",
        .columns = {{"program", block::Fit::name}, {"on"}, {"outcome"}, {"because", block::Fit::prose}}};
    for (const ProgramResult& program : results_.programs) {
      const Tone tone =
          std::to_array({Tone::good, Tone::bad, Tone::warning})[static_cast<std::size_t>(program.outcome)];
      table.rows.push_back({program.name,
                            program.gpu + (program.is_twin ? ", as a twin" : ""),
                            {std::string(name_of(program.outcome)), tone},
                            program.detail});
    }
    return table;
  }

  [[nodiscard]] block::Table hand_edit_table() const {
    block::Table table{.title = "Hand edits", .columns = {{"file", block::Fit::name}, {"outcome"}}};
    for (const FileResult& file : results_.files) {
      if (!file.hand_edits.empty())
        table.rows.push_back(
            {file.file, {file.hand_edits, file.hand_edits == "conflict" ? Tone::bad : Tone::plain}});
    }
    return table;
  }

  void lay_out_sources(Layout& page) const {
    std::size_t shown = 0;
    for (const FileResult& file : results_.files) {
      if (file.ported.empty() || ++shown > kFilesSideBySide) continue;
      block::SideBySide view{file.file, "CUDA", decode_text(file.original), "HIP", decode_text(file.ported),
                             {}};
      for (const Finding& finding : file.findings)
        view.notes.push_back({finding.location.line, finding.message, tone_of(finding.severity)});
      page.add(std::move(view));
    }
    if (shown > kFilesSideBySide)
      page.paragraph(fmt::format("{} more files changed; `--diff` shows them all.", shown - kFilesSideBySide),
                     Tone::muted);
  }

  Options options_;
  Results results_;
  block::Table rules_;
  std::size_t unlisted_;
  std::size_t errors_;
  std::size_t changed_;
  std::size_t tried_;
  std::size_t compiled_;
};

}  // namespace

std::shared_ptr<const Payload> make_payload(Options options, Results results, Report& report) {
  keep_worst_blocks(results.launches, report.findings);
  thin_out(report.findings);
  return std::make_shared<PortReport>(std::move(options), std::move(results), report);
}

}  // namespace kw::port
