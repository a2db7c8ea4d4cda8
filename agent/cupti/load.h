// How busy the GPU's units and links are, over time: CUPTI's PM sampling. The GPU notes a few counters at a
// fixed interval, whatever runs, so nothing is replayed or held up. It uses the same hardware as a kernel's
// counters.
#pragma once

#include "core/nvidia.h"

namespace kw::agent {

// Starts sampling the context's GPU, if that has not been tried. The context must be current.
void sample_load(CUcontext context);

// Records the last samples of the GPU that this context started, or of all.
void stop_sampling_load(CUcontext context = nullptr);

}  // namespace kw::agent
