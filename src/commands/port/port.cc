#include "commands/port/port.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "base/diff.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "commands/port/build/build_files.h"
#include "commands/port/job.h"
#include "commands/port/patch/patch.h"
#include "commands/port/pipeline.h"
#include "commands/port/port_report.h"
#include "commands/port/rewrite/compat/conditions.h"
#include "commands/port/rewrite/compat/passes.h"
#include "commands/port/tree/mirror.h"
#include "commands/port/tree/privacy.h"
#include "commands/port/tree/settings.h"
#include "commands/port/tree/support_headers.h"
#include "commands/port/verify/compile.h"
#include "commands/port/verify/run.h"
#include "runtime/toolkits.h"

namespace kw::port {
namespace {

using Kind = Entry::Kind;

// `generated` keeps the texts that are made here alive.
std::vector<Wanted> files_of_port(Job& job, const Privacy& privacy, std::deque<std::string>& generated) {
  std::vector<Wanted> wanted;
  for (std::size_t i = 0; i < job.tree.entries().size(); ++i) {
    const Entry& entry = job.tree.entries()[i];
    if (privacy.would_be_exposed[i]) {
      job.report.skipped.push_back(
          {job.tree.shown(entry), "not copied: Git ignores it, but would not ignore its copy"});
    } else if (entry.path != kStateFile) {
      wanted.push_back({entry.kind, entry.path, job.ported_text(i), entry.origin, entry.permissions,
                        privacy.is_private[i]});
    }
  }
  const auto generate = [&](std::string_view path, std::string text) {
    // A port of a port keeps the support files that it has, edits and all.
    if (job.tree.has_support_headers() && job.tree.find(fmt::format("{}/{}", job.tree.root(), path))) return;
    wanted.push_back({.path = std::string(path), .text = generated.emplace_back(std::move(text))});
  };
  for (const EmbeddedFile& header : support_files()) {
    generate(header.path, configure_support_header(header.content, job.tree.project(), job.rewrite_options));
  }
  generate(kCMakeFile, cmake_project(job.units, job.options));
  generate(kUnitsFile, units_database(job.units));
  return wanted;
}

// What was found in the source no longer holds for a file that was edited by hand: the file
// itself is checked instead.
void check_hand_edits(Job& job, const Mirror& mirror, std::map<std::string, std::string>& outcomes) {
  using Action = Mirror::Action;
  RewriteOptions gate = job.rewrite_options;
  gate.gate = true;
  for (const Mirror::Step& step : mirror.steps()) {
    if (step.action != Action::merge && step.action != Action::keep_edit &&
        step.action != Action::keep_deleted)
      continue;
    const std::string& path = step.wanted.path;
    const std::string shown = (*job.options.out / path).lexically_normal();
    const bool deleted = step.action == Action::keep_deleted;
    outcomes[path] = !step.trouble.empty()          ? "conflict"
                     : deleted                      ? "deleted"
                     : step.action == Action::merge ? "merged"
                                                    : "kept";
    if (deleted) std::erase_if(job.units, [&](const Unit& unit) { return unit.path == path; });

    const std::optional<std::size_t> entry = job.tree.find(step.wanted.copy_of);
    const bool is_checked = entry && step.wanted.kind == Kind::source;
    if (is_checked) {
      const std::string text = deleted ? "" : step.action == Action::merge ? step.merged : read_file(shown);
      Rewritten checked = rewrite_file(path, shown, source::Tokens(text), job.tree.project(), gate);
      checked.edits = job.files[*entry].edits;
      checked.text = job.files[*entry].text;
      job.files[*entry] = std::move(checked);
    }
    const bool markers_are_reported =
        is_checked &&
        std::ranges::count(job.files[*entry].findings, "port.merge-conflict", &Finding::rule) > 0;
    if (!step.trouble.empty() && !markers_are_reported)
      job.report.findings.push_back(make_finding("port.merge-conflict", step.trouble, {.file = shown}));
  }
}

std::string diff_of(const std::string& path, std::string_view before, std::string_view after) {
  const std::string_view end = contains(path, " ") ? "\t" : "";  // It tells patch where the name ends.
  return unified_diff(before, after, fmt::format("a/{}{}", path, end), fmt::format("b/{}{}", path, end));
}

// What --update would do to OUT.
std::string update_diff(const Job& job, const Mirror& mirror) {
  std::string diff;
  for (const Mirror::Step& step : mirror.steps()) {
    const bool merges = step.action == Mirror::Action::merge;
    if (!merges && (step.action != Mirror::Action::write || step.wanted.kind != Kind::source)) continue;
    const fs::path file = *job.options.out / step.wanted.path;
    diff += diff_of(step.wanted.path, fs::is_regular_file(file) ? read_file(file) : "",
                    merges ? step.merged : step.wanted.text);
  }
  return diff;
}

std::string source_diff(const Job& job) {
  std::string diff;
  for (std::size_t i = 0; i < job.files.size(); ++i) {
    const Entry& entry = job.tree.entries()[i];
    if (job.files[i].text && !entry.path.starts_with(kSupportFolder))
      diff += diff_of(entry.path, entry.text, *job.files[i].text);
  }
  return diff;
}

Scrutiny scrutiny_of(const Job& job) {
  const Analysis& analysis = job.results.analysis;
  if (!analysis.repairs.empty() || job.options.source_has_repairs) return Scrutiny::repaired;
  return analysis.is_done ? Scrutiny::analysed : Scrutiny::scanned;
}

// Sets the job's root, and gives the fate of each file that was edited by hand.
std::map<std::string, std::string> write_port(Job& job, const std::optional<TempDir>& scratch,
                                              std::optional<OutFolder>& folder) {
  const Options& options = job.options;
  std::map<std::string, std::string> hand_edits;
  job.shown_root = options.out.value_or(job.tree.shown_root());
  job.root = job.tree.root();
  if (options.is_gate()) return hand_edits;
  if (options.diff && !options.update) job.results.diff = source_diff(job);
  if (options.diff && !options.update && !scratch) return hand_edits;

  std::deque<std::string> generated;
  const fs::path out = options.diff && !options.update ? scratch->path() / "port" : *options.out;
  if (fs::exists(out) && !fs::is_directory(out))
    fail("{} is a file, and the port needs a folder", out.string());
  const bool is_preview = options.diff && options.update;
  folder.emplace(out);
  if (!is_preview) {
    folder->lock(job.tree.is_single_file()
                     ? fs::perms::all
                     : fs::status(job.tree.root()).permissions() | fs::perms::owner_all);
  }
  const Privacy privacy = find_private_files(job.tree, out);
  Mirror mirror(*folder, files_of_port(job, privacy, generated), options, job.tree);
  if (is_preview) {
    job.results.diff = update_diff(job, mirror);
  } else {
    mirror.write(job.report, privacy.readers, scrutiny_of(job));
    job.root = fs::canonical(out);
  }
  check_hand_edits(job, mirror, hand_edits);
  return hand_edits;
}

void verify(Job& job, const fs::path& scratch) {
  if (job.units.empty()) {
    job.report.skipped.push_back({"compiling", "there are only headers here, and no translation unit"});
  } else if (const std::optional<fs::path> compiler = runtime::find_hip_compiler()) {
    job.results.compiler = *compiler;
    compile_units(job, scratch);
    report_speed(job);
  } else {
    job.report.skipped.push_back(
        {"compiling", "there is no HIP compiler: run `kernwright setup`, or name one in HIPCXX"});
    job.report.incomplete = true;
  }
  if (job.options.verify == Stage::run) run_programs(job, scratch);
}

void explain_architecture(Job& job) {
  const Project& project = job.tree.project();
  job.results.cuda_arch = ported_arch(project, job.rewrite_options);
  job.results.cuda_version = cuda_version(project);
  job.results.arch_reason = job.options.cuda_arch            ? "as --cuda-arch says"
                            : job.tree.has_support_headers() ? "as the port's arch.h says"
                            : job.results.cuda_arch == kNewestArch
                                ? "the newest that a port can stand for"
                                : "the newest whose path needs the least hardware that AMD lacks";
}

// Findings about the source come first, in the order of the tree.
void gather(Job& job, std::map<std::string, std::string> hand_edits) {
  Results& results = job.results;
  std::vector<Finding> findings;
  for (std::size_t i = 0; i < job.files.size(); ++i) {
    const Entry& entry = job.tree.entries()[i];
    Rewritten& file = job.files[i];
    if (!job.options.is_gate() && (entry.kind == Kind::other || entry.kind == Kind::link))
      ++results.copied_files;
    if (entry.kind != Kind::source || !file.is_examined) continue;
    FileResult& result = results.files.emplace_back(FileResult{.file = entry.path, .edits = file.edits});
    if (auto edited = hand_edits.extract(entry.path)) result.hand_edits = std::move(edited.mapped());
    if (job.options.side_by_side && file.text) {
      result.original = entry.text;
      result.ported = *file.text;
      if (result.hand_edits.empty()) result.findings = file.findings;
    }
    results.source_bytes += entry.text.size();
    results.suppressed += file.suppressed;
    for (LaunchSite& launch : file.launches)
      results.launches.push_back({file.location(launch.position), std::move(launch)});
    std::ranges::stable_sort(file.findings, {}, [](const Finding& finding) { return finding.location.line; });
    std::ranges::move(file.findings, std::back_inserter(findings));
  }
  std::ranges::move(job.report.findings, std::back_inserter(findings));
  job.report.findings = std::move(findings);
}

}  // namespace

Report port(const Options& given) {
  const Options options = with_recalled_settings(given);
  if (!options.build.empty()) return port_as_patch(options);
  if (std::error_code ignored; fs::exists(options.source / kScriptFile, ignored)) {
    throw Error(fmt::format("{} is CUDA that already builds for AMD too", options.source.string()),
                "to check it or bring it up to date, give its build command with --build");
  }
  Report report;
  const std::unique_ptr<Job> ported = port_in_memory(options, report);
  Job& job = *ported;
  explain_architecture(job);

  std::optional<TempDir> scratch;
  if (options.verify > Stage::scan) scratch.emplace();
  std::optional<OutFolder> folder;  // Locked until the port has been compiled and run.
  std::map<std::string, std::string> hand_edits = write_port(job, scratch, folder);
  for (const Unit& unit : job.units) job.results.units.push_back({.file = unit.path});
  if (scratch) verify(job, scratch->path());

  gather(job, std::move(hand_edits));
  report.payload = make_payload(options, std::move(job.results), report);
  return report;
}

}  // namespace kw::port
