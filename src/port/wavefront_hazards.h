// Code that compiles for a 64-lane wavefront and then hangs or gives wrong answers on it.
#pragma once

#include <span>

#include "port/file_rewrite.h"
#include "port/functions.h"

namespace kw::port {

// Loops that wait for another warp. The two logical warps of a wavefront run in lock step, so the
// one that waits never lets the other run.
void find_warp_spins(FileRewrite& file, std::span<const Function> functions);

// HIP's own warp functions, used as if a wavefront had 32 lanes.
void find_narrow_wavefronts(FileRewrite& file, std::span<const Function> functions);

}  // namespace kw::port
