// Finds the block-wide barriers that warps reach in different arms of an `if`.
#pragma once

#include <span>

#include "port/file_rewrite.h"
#include "port/functions.h"

namespace kw::port {

void find_split_barriers(FileRewrite& file, std::span<const Function> functions);

}  // namespace kw::port
