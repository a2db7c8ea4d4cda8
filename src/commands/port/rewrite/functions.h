// The functions that a file defines, found by their shape: a name, parameters, a body.
#pragma once

#include <span>
#include <vector>

#include "source/tokens.h"

namespace kw::port {

struct FunctionOutline {
  source::Index head = 0;  // The first token of the declaration: `template`, `static`, ...
  source::Index name = 0;
  source::Range body;  // Without the braces.
  bool is_kernel = false;
  bool runs_on_device = false;
  bool has_launch_bounds = false;
};

// In the order of the file. A lambda counts as part of the function around it.
std::vector<FunctionOutline> find_functions(const source::Tokens& tokens);

// The function whose body holds the token, or null.
const FunctionOutline* function_at(std::span<const FunctionOutline> functions, source::Index token);

// The inside of the block that starts at `start`, or else the statement up to its semicolon.
source::Range statement_at(const source::Tokens& tokens, source::Index start, source::Index limit);

// The first token in the range that is spelled so, or kNoToken.
source::Index find_token(const source::Tokens& tokens, source::Range range, std::string_view spelling);

}  // namespace kw::port
