// The commands as tools of the Model Context Protocol. Their schemas come from the table that --help reads.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "cli/command.h"

namespace kw::cli::mcp {

// A client may run a tool that only reads without asking its user. So a command that only reads, but for one
// flag, is two tools: `inspect` lacks that flag, and `inspect_extract` has it.
struct Tool {
  std::string name;
  const Command* command = nullptr;
  std::vector<const Flag*> flags;
  const Flag* required = nullptr;
  bool only_reads = false;
};

// Null if there is none.
const Tool* find_tool(std::string_view name);

// As the array that answers `tools/list`.
void write_tools(JsonWriter& json);

// Throws an Error that names the argument at fault.
Program program_for(const Tool& tool, const Json& arguments);

}  // namespace kw::cli::mcp
