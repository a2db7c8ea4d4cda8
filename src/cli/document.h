#pragma once

#include <string>

#include "model/report.h"

namespace kw::cli {

// A report that is one piece of text, printed exactly: a completion script or the man page.
Report document_report(std::string text);

}  // namespace kw::cli
