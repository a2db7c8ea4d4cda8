#include "cli/commands.h"

#include "base/error.h"
#include "base/text.h"

namespace kw::cli {

const std::vector<Command>& all_commands() {
  static const std::vector<Command> commands{
      port_command(),    build_command(),   nvcc_command(),    emulate_command(), inspect_command(),
      profile_command(), explain_command(), compare_command(), capture_command(), replay_command(),
      threads_command(), latency_command(), check_command(),   triage_command(),  setup_command(),
      doctor_command(),  ptx_command(),     rule_command(),    mcp_command(),     completion_command(),
      man_command(),
  };
  return commands;
}

const Command& find_command(std::string_view name) {
  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    if (command.name == name) return command;
    names.emplace_back(command.name);
  }
  const auto meant = closest_match(name, names);
  throw Error(fmt::format("there is no command '{}'", name),
              meant ? fmt::format("did you mean {}?", *meant) : "`kernwright --help` lists them");
}

}  // namespace kw::cli
