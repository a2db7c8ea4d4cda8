// A patch, as the user asked for it: as a diff, as a patched copy in OUT, or as a check that SRC needs none.
#pragma once

#include "commands/port/job.h"
#include "commands/port/patch/amd_folder.h"

namespace kw::port {

// Also lists the files of results.patch.
void deliver(const Options& options, const Texts& texts, Results& results, Report& report);

}  // namespace kw::port
