#include "commands/port/hazards/dead_code.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace kw::port {
namespace {

bool is_dead(const Finding& finding, const std::vector<Stretch>& stretches, bool is_same_on_host) {
  const auto lies_in = [&](Stretch::Kind kind) {
    return std::ranges::any_of(stretches, [&](const Stretch& stretch) {
      return stretch.kind == kind && stretch.first <= finding.location.line &&
             finding.location.line <= stretch.last;
    });
  };
  const bool is_skipped = lies_in(Stretch::Kind::skipped);
  if (finding.rule.starts_with("port.no-hip-"))
    return (is_skipped && is_same_on_host) || lies_in(Stretch::Kind::uninstantiated);
  const bool is_used = lies_in(Stretch::Kind::used);
  const bool is_unused = !is_used && lies_in(Stretch::Kind::unused);
  // These two are about the very branch that is skipped.
  if (finding.rule == "port.no-older-path" || finding.rule == "port.empty-path")
    return is_unused || (is_skipped && !is_used);
  return finding.rule.starts_with("ptx.") && (is_skipped || is_unused);
}

}  // namespace

void excuse_dead_code(Job& job, const std::map<std::size_t, Reading>& readings) {
  std::map<std::size_t, std::vector<std::size_t>> readers;
  for (std::size_t unit = 0; unit < job.units.size(); ++unit) {
    if (job.units[unit].is_fragment) continue;
    for (const std::size_t entry : job.units[unit].reached) readers[entry].push_back(unit);
  }
  for (const auto& [entry, units] : readers) {
    const bool is_same_on_host =
        !contains(job.tree.entries()[entry].text, "__CUDA_ARCH__") &&
        std::ranges::all_of(units, [&](std::size_t unit) { return readings.contains(unit); });
    const auto blocks = [&](const Finding& finding) {
      bool was_read = false;
      for (const std::size_t unit : units) {
        if (job.units[unit].language != Language::gpu) continue;
        const auto reading = readings.find(unit);
        if (reading == readings.end()) return true;
        const auto file = reading->second.find(entry);
        if (file != reading->second.end() && !is_dead(finding, file->second, is_same_on_host)) return true;
        was_read |= file != reading->second.end();
      }
      return !was_read && finding.rule != "port.no-older-path" && !finding.rule.starts_with("ptx.");
    };
    if (std::ranges::none_of(units, [&](std::size_t unit) { return readings.contains(unit); })) continue;
    std::vector<Finding>& findings = job.files[entry].findings;
    const auto dead = std::ranges::stable_partition(findings, blocks);
    if (dead.empty()) continue;
    Finding& note = dead.front();
    note.severity = Severity::note;
    note.message +=
        fmt::format("; no unit compiles this line{}",
                    dead.size() > 1 ? fmt::format(", or {} more such in the file", dead.size() - 1) : "");
    findings.erase(dead.begin() + 1, dead.end());
  }
}

}  // namespace kw::port
