// What a cubin says of how it was built. The driver shows a module's code only as it loads it.
#pragma once

#include <cstdint>

#include "core/nvidia.h"

namespace kw::agent {

// Records the functions of a -G build. With --lines, it also keeps the line table.
void note_module(const CUpti_ModuleResourceData& module);

// Puts the module's line table into the run file, once, if it has one.
void record_line_table(std::uint64_t cubin_crc);

}  // namespace kw::agent
