// Source lines for stalls. Every few hundred cycles each SM notes where one warp stands and why
// it waits; the cubin's line table turns those places into lines.
//
// Sampling and counting use the same hardware, so a sampled kernel gets a run of its own, between
// saving the GPU's memory and putting it back.
#pragma once

#include <cstdint>

#include "core/launch.h"

namespace kw::agent {

// Runs the launch once on the side and records where it stalled. The context must be idle.
void sample_lines(const LaunchCall& launch, std::uint64_t shape);

}  // namespace kw::agent
