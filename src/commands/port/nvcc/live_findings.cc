#include "commands/port/nvcc/live_findings.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/pattern.h"
#include "base/process.h"
#include "base/text.h"

namespace kw::port {
namespace {

std::string real_path(const fs::path& file) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(file, ignored), ignored);
}

// The lines that leave something in preprocessed text, for each file that was read.
std::map<std::string, std::set<std::uint32_t>> live_lines(std::string_view text) {
  const Pattern marker(R"re(^# (\d+) "(.*)")re");
  std::map<std::string, std::set<std::uint32_t>> by_name;
  std::set<std::uint32_t>* lines = &by_name[""];
  std::uint32_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    if (const auto found = line.starts_with("# ") ? marker.search(line) : std::nullopt) {
      number = static_cast<std::uint32_t>(parse_integer(found->at(1)).value_or(0));
      lines = &by_name[std::string(found->at(2))];
      continue;
    }
    if (!trim(line).empty()) lines->insert(number);
    ++number;
  }
  std::map<std::string, std::set<std::uint32_t>> by_file;
  for (auto& [name, numbers] : by_name) by_file[real_path(name)].merge(numbers);
  return by_file;
}

// Whether the line is a directive, or may be folded into an earlier one by a macro's arguments or a
// backslash.
bool is_near_live_code(const Finding& finding, const std::set<std::uint32_t>& live) {
  const std::string text = read_file(finding.location.file);
  const std::vector<std::string_view> lines = split_lines(text);
  for (std::uint32_t line = finding.location.line; line > 0 && line <= lines.size(); --line) {
    if (live.contains(line)) return true;
    const std::string_view words = trim(lines[line - 1]);
    if (!words.starts_with('#')) continue;
    if (line == finding.location.line) return !contains(words, "include") && !contains(words, "define");
    if (contains(words, "if") || contains(words, "else")) return false;
  }
  return true;
}

}  // namespace

bool is_enforced_by_compiler(const Finding& finding) {
  return finding.rule.starts_with("port.no-hip-") || finding.rule == "port.syntax" ||
         finding.rule == "port.compile-error" ||
         (finding.rule.starts_with("ptx.") && finding.severity == Severity::error);
}

void keep_live_findings(std::vector<Finding>& findings, std::vector<std::string> command, bool has_compiled,
                        const fs::path& scratch) {
  if (has_compiled) std::erase_if(findings, is_enforced_by_compiler);
  if (std::ranges::count(findings, Severity::error, &Finding::severity) == 0) return;
  const fs::path text = scratch / "live.ii";
  command.insert(command.end(), {"-E", "-dD", "-o", text});
  const Outcome outcome = run_program(
      {.argv = std::move(command), .environment = {{"PWD", fs::current_path()}, {"TMPDIR", scratch}}});
  if (!outcome.succeeded()) return;
  const auto live = live_lines(MappedFile(text).text());
  std::erase_if(findings, [&](const Finding& finding) {
    const auto file = live.find(real_path(finding.location.file));
    if (file == live.end()) return fs::exists(finding.location.file);
    return !is_near_live_code(finding, file->second);
  });
}

}  // namespace kw::port
