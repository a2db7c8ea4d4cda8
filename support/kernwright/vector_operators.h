// CUDA's float4 and its kin have no operators, so projects write their own. HIP's have them, and a
// call to either is then ambiguous. This attribute breaks the tie in the project's favour, which
// matters when its operator* is a complex product and not HIP's element-wise one.
#pragma once

#if defined(__clang__) && !defined(__NVCC__)
#define KERNWRIGHT_PREFER __attribute__((enable_if(true, "")))
#else
#define KERNWRIGHT_PREFER
#endif
