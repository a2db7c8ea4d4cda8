// What nvcc's options mean to clang.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/port/build/nvcc_line.h"
#include "commands/port/nvcc/overlay.h"

namespace kw::port {

// Throws an Error that names the first option that cannot be honoured.
void check_options(const NvccLine& line);

// The newest of -arch, -code and -gencode: 800 for sm_80.
std::optional<int> newest_arch(const NvccLine& line);

// That of -ccbin or NVCC_CCBIN, or g++.
std::string host_compiler(const NvccLine& line);

// What a host compiler that -ccbin names adds by itself, as MPI's do.
std::vector<std::string> flags_of_wrapper(const NvccLine& line);

// All but the language, the folders and the macros. `host_flags` are for the host's half of a unit.
std::vector<std::string> clang_flags(const NvccLine& line, std::span<const std::string> host_flags,
                                     const Source& source, const Toolkit& toolkit);

}  // namespace kw::port
