#pragma once

#include <string_view>
#include <vector>

#include "cli/command.h"

namespace kw::cli {

// In the order that help lists them.
const std::vector<Command>& all_commands();
// Throws an Error that suggests the nearest name.
const Command& find_command(std::string_view name);

// One file each in commands/.
Command port_command();
Command build_command();
Command nvcc_command();
Command emulate_command();
Command inspect_command();
Command profile_command();
Command explain_command();
Command compare_command();
Command capture_command();
Command replay_command();
Command threads_command();
Command latency_command();
Command check_command();
Command triage_command();
Command setup_command();
Command doctor_command();
Command ptx_command();
Command rule_command();
Command mcp_command();
Command completion_command();
Command man_command();

}  // namespace kw::cli
