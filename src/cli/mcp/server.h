#pragma once

namespace kw::cli::mcp {

// Answers the JSON-RPC messages on standard input, one to a line, until it ends.
void serve();

}  // namespace kw::cli::mcp
