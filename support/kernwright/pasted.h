// For a macro that pastes an intrinsic's name together, as in `__float2int_##mode`, where the port cannot
// rename it.
#pragma once

#include "half_exact.h"
#include "intrinsics.h"

#ifdef KERNWRIGHT_GPU_COMPILER
// `port` lists the names here.
#endif
