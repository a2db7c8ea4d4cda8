// The passes read every branch of an #if, but a build knows its macros. An error in code that this build
// leaves out must not stop it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/finding.h"

namespace kw::port {

// Such a finding leaves the CUDA text in place, so a unit that compiles has not used that text.
bool is_enforced_by_compiler(const Finding& finding);

// `command` compiles the unit. It is run again, as a preprocessor, only if an error is in doubt.
void keep_live_findings(std::vector<Finding>& findings, std::vector<std::string> command, bool has_compiled,
                        const std::filesystem::path& scratch);

}  // namespace kw::port
