// Keeps NVIDIA's result where warp code shifts a word by 32, which C++ leaves undefined.
#pragma once

#include <span>

#include "port/file_rewrite.h"
#include "port/functions.h"

namespace kw::port {

void guard_whole_shifts(FileRewrite& file, std::span<const Function> functions);

}  // namespace kw::port
