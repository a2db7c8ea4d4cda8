// Builds a patched tree for AMD by its own build files, with none of our toolkit, and runs what that made.
#pragma once

#include "commands/port/job.h"
#include "commands/port/patch/amd_folder.h"

namespace kw::port {

void prove_patch(const Options& options, const Texts& texts, const Patch& patch, Results& results,
                 Report& report);

}  // namespace kw::port
