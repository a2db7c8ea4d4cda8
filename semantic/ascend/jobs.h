// The jobs that `check` gives to clang.
#pragma once

#include <span>
#include <string>

namespace kw::semantic {

// FILE PRELUDE FLAG…, with the text of FILE on standard input. Prints the bytecode of its kernels.
void compile_ascend_kernels(std::span<const std::string> arguments);

// Standard input holds requests to parse TileLang's C++. Prints their trees. See ascend/front/parsed.h.
void parse_tilelang_kernels(std::span<const std::string> arguments);

// Runs the host tiling that standard input asks for. See ascend/compiled/host_tiling.h.
void run_ascend_tiling(std::span<const std::string> arguments);

}  // namespace kw::semantic
