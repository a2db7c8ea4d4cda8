#include "cli/commands.h"
#include "cli/document.h"
#include "cli/mcp/server.h"

namespace kw::cli {
namespace {

Report run(const Arguments& /*none*/) {
  mcp::serve();
  return document_report({});
}

}  // namespace

Command mcp_command() {
  return {
      .name = "mcp",
      .question = "How does a coding agent use these commands?",
      .description =
          "Serves the commands as tools of the Model Context Protocol, over standard input and output. Each "
          "tool "
          "says whether it only reads, and a long answer is shortened to fit a context window.",
      .examples = {{"kernwright mcp", "The command to give an agent as its server"}},
      .run = run,
  };
}

}  // namespace kw::cli
