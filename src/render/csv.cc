// The report's tables as CSV, with a blank line between two. Numbers are exact, not as displayed.
#include <fmt/core.h>

#include "base/text.h"
#include "render/common.h"
#include "render/render.h"

namespace kw::render {
namespace {

std::string field(std::string_view text) {
  std::string value = one_line(text);
  // A spreadsheet would run such a cell as a formula.
  if (value.size() > 1 && contains("=+-@", value.substr(0, 1)) && !parse_number(value)) value.insert(0, "'");
  return value.find_first_of(",\"") == std::string::npos ? value
                                                         : '"' + replace_all(value, "\"", "\"\"") + '"';
}

void write_table(const block::Table& table, Output& out) {
  std::vector<std::string> fields;
  for (const block::Column& column : table.columns) {
    fields.push_back(
        field(column.unit.empty() ? column.title : fmt::format("{} ({})", column.title, column.unit)));
  }
  out << join(fields, ",") << '\n';
  for (const auto& row : table.rows) {
    fields.clear();
    for (const block::Cell& cell : row)
      fields.push_back(cell.number ? fmt::format("{}", *cell.number)
                                   : field(cell.text == "-" ? "" : cell.text));
    out << join(fields, ",") << '\n';
  }
}

}  // namespace

void csv(const Report& report, Output& out) {
  Layout page(Medium::spreadsheet);
  if (report.payload) report.payload->lay_out(page);
  bool first = true;
  for (const Block& block : page.blocks()) {
    const auto* table = std::get_if<block::Table>(&block);
    if (table == nullptr) continue;
    if (!std::exchange(first, false)) out << '\n';
    write_table(*table, out);
  }
}

}  // namespace kw::render
