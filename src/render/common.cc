#include "render/common.h"

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"

namespace kw::render {

Tone tone_of(Severity severity) {
  if (severity == Severity::error) return Tone::bad;
  return severity == Severity::warning ? Tone::warning : Tone::strong;
}

Tone tone_of_diff_line(std::string_view line) {
  if (line.starts_with("+++") || line.starts_with("---") || line.starts_with("@@")) return Tone::muted;
  if (line.starts_with('+')) return Tone::good;
  return line.starts_with('-') ? Tone::bad : Tone::plain;
}

std::string tally(const Report& report) {
  std::vector<std::string> parts;
  for (const Severity severity : {Severity::error, Severity::warning}) {
    const std::size_t count = count_findings(report, severity);
    if (count > 0) parts.push_back(count_of(count, to_string(severity)));
  }
  if (!report.skipped.empty()) parts.push_back(format_count(report.skipped.size()) + " skipped");
  return join(parts, ", ");
}

block::Table skipped_table(const Report& report) {
  block::Table table{.columns = {{"what", block::Fit::prose}, {"why", block::Fit::prose}, {"where"}}};
  for (const Skipped& skipped : report.skipped)
    table.rows.push_back({skipped.what, skipped.why, to_string(skipped.location)});
  return table;
}

std::string one_line(std::string_view text) { return replace_all(printable(text), "\n", "\\n"); }

std::vector<std::string_view> split_code_spans(std::string_view text) {
  std::vector<std::string_view> pieces = split(text, '`');
  const bool balanced = pieces.size() % 2 == 1;
  const bool has_empty_span = contains(text, "``");
  return balanced && !has_empty_span ? pieces : std::vector{text};
}

double full_scale_of(const std::vector<block::Bar>& bars) {
  double largest = 0;
  for (const block::Bar& bar : bars) largest = std::max(largest, bar.value);
  return largest;
}

}  // namespace kw::render
