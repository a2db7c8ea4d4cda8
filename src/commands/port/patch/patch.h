// `port --build`: a port that a project's maintainers can merge.
//
// The tree stays CUDA, and nvcc builds it as before. With AMD_GPU=gfx942, the same build files build it with
// ROCm alone. The steps are:
//
//   learn.h         a rehearsal of the project's own build tells its units, flags, targets and build files
//   ../pipeline.h   the files that its GPU units reach are ported, as `kernwright nvcc` would port them
//   weave.h         each file and its port become one text
//   build_hooks.h   the build files learn of AMD_GPU
//   amd_folder.h    kernwright/ gets what those two need
//   proof.h         with --verify, the result is built and run
#pragma once

#include <string_view>

#include "commands/port/options.h"
#include "model/report.h"

namespace kw::port {

// A tree that has this file has been patched.
inline constexpr std::string_view kScriptFile = "kernwright/amd.py";

Report port_as_patch(const Options& options);

}  // namespace kw::port
