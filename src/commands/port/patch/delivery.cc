#include "commands/port/patch/delivery.h"

#include <fmt/core.h>

#include <set>

#include "base/diff.h"
#include "base/error.h"
#include "base/text.h"
#include "commands/port/patch/patch.h"
#include "commands/port/tree/mirror.h"
#include "commands/port/tree/privacy.h"

namespace kw::port {
namespace {

void compare(const Options& options, const Texts& texts, Results& results, Report& report) {
  const bool must_be_current = options.is_gate() && fs::exists(options.source / kScriptFile);
  for (const auto& [path, text] : texts) {
    Patch::File file{path, !fs::exists(options.source / path)};
    const std::string before = file.is_new ? "" : read_file(options.source / path);
    const std::vector<Hunk> hunks = diff_lines(lines_with_endings(before), lines_with_endings(text));
    if (hunks.empty()) continue;
    for (const Hunk& hunk : hunks) {
      file.added += hunk.new_end - hunk.new_begin;
      file.removed += hunk.old_end - hunk.old_begin;
    }
    const std::string name = path + (contains(path, " ") ? "\t" : "");  // It tells patch where the name ends.
    if (options.diff)
      results.diff += unified_diff(before, text, file.is_new ? "/dev/null" : "a/" + name, "b/" + name);
    if (must_be_current) {
      report.findings.push_back(
          make_finding("port.stale", "a port would change this file",
                       {.file = (options.source / path).lexically_normal(),
                        .line = static_cast<std::uint32_t>(hunks.front().old_begin + 1)}));
    }
    results.patch->files.push_back(std::move(file));
  }
}

void write_copy(const Options& options, const fs::path& out, const Texts& texts, const Analysis& analysis,
                Report& report) {
  if (fs::exists(out) && !fs::is_directory(out))
    fail("{} is a file, and the port needs a folder", out.string());
  Options reading = options;
  reading.exclude.emplace_back("kernwright/.toolkit");  // A build for AMD leaves it.
  const Tree tree(reading, report);
  OutFolder folder(out);
  folder.lock(fs::status(tree.root()).permissions() | fs::perms::owner_all);
  const Privacy privacy = find_private_files(tree, out);
  std::vector<Wanted> wanted;
  std::set<std::string_view> placed;
  for (std::size_t i = 0; i < tree.entries().size(); ++i) {
    const Entry& entry = tree.entries()[i];
    if (privacy.would_be_exposed[i]) {
      report.skipped.push_back(
          {tree.shown(entry), "not copied: Git ignores it, but would not ignore its copy"});
    } else if (const auto patched = texts.find(entry.path); patched != texts.end()) {
      wanted.push_back({Entry::Kind::source, entry.path, patched->second, entry.origin, entry.permissions,
                        privacy.is_private[i]});
      placed.insert(entry.path);
    } else if (!entry.path.starts_with(kSupportFolder)) {
      const Entry::Kind kind = entry.kind == Entry::Kind::source ? Entry::Kind::other : entry.kind;
      wanted.push_back(
          {kind, entry.path, entry.text, entry.origin, entry.permissions, privacy.is_private[i]});
    }
  }
  for (const auto& [path, text] : texts) {
    if (!placed.contains(path) && path.starts_with(kSupportFolder))
      wanted.push_back({.path = path, .text = text});
  }
  Mirror mirror(folder, std::move(wanted), options, tree);
  mirror.write(report, privacy.readers,
               !analysis.repairs.empty() ? Scrutiny::repaired
               : analysis.is_done        ? Scrutiny::analysed
                                         : Scrutiny::scanned);
  for (const Mirror::Step& step : mirror.steps()) {
    if (!step.trouble.empty() && step.action != Mirror::Action::unreadable)
      report.findings.push_back(
          make_finding("port.merge-conflict", step.trouble, {.file = out / step.wanted.path}));
  }
}

}  // namespace

void deliver(const Options& options, const Texts& texts, Results& results, Report& report) {
  compare(options, texts, results, report);
  if (options.out && !options.diff) write_copy(options, *options.out, texts, results.analysis, report);
}

}  // namespace kw::port
