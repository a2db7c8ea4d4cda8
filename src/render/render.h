// One report, many formats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/output.h"
#include "model/report.h"

namespace kw::render {

struct Terminal {
  bool colour = false;
  // Unknown for a pipe or a file. Findings then stay on one line each, for grep and editors.
  std::optional<std::size_t> columns;
  bool is_redirected = false;  // To a pipe or a file.
};

void text(const Report& report, const Terminal& terminal, Output& out);
void json(const Report& report, Output& out);
void markdown(const Report& report, Output& out);
void sarif(const Report& report, Output& out);
void html(const Report& report, Output& out);
void csv(const Report& report, Output& out);

}  // namespace kw::render
