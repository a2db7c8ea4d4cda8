#pragma once

#include "capture/cubin.h"
#include "captures/launch.h"
#include "core/launch.h"

namespace kw::agent::capture {

// All of a launch but its memory, as the driver tells it.
captures::SavedLaunch describe(const LaunchCall& call, CUfunction function, CUmodule module,
                               const KernelCode& code);

}  // namespace kw::agent::capture
