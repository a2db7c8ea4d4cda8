// Hand-written HIP that uses the wavefront's own functions as if it had 32 lanes. Most of it compiles.
#pragma once

#include <span>

#include "commands/port/rewrite/file_rewrite.h"
#include "commands/port/rewrite/functions.h"

namespace kw::port {

void find_lane_assumptions(FileRewrite& file, std::span<const FunctionOutline> functions);

}  // namespace kw::port
