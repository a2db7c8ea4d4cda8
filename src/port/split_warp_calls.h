// Finds the shuffles and votes at which the lanes of one warp meet from different branches.
#pragma once

#include <span>

#include "port/file_rewrite.h"
#include "port/functions.h"

namespace kw::port {

void find_split_warp_calls(FileRewrite& file, std::span<const Function> functions);

}  // namespace kw::port
