// The timeline in Chrome's trace event format, which ui.perfetto.dev opens.
#pragma once

#include "base/output.h"
#include "model/load.h"
#include "model/run.h"

namespace kw {

void write_perfetto_trace(const Run& run, const std::vector<LoadSample>& load, Output& out);
// Whether that function wrote it, and not PyTorch.
bool is_perfetto_trace(std::string_view content);

}  // namespace kw
