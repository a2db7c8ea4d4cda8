// Which NVIDIA GPU and CUDA release this port stands for.
//
// HIP defines no __CUDA_ARCH__, so code under `#if __CUDA_ARCH__ >= 800` would silently vanish. The
// port tests KERNWRIGHT_CUDA_ARCH instead, which like the original is defined only in device code.
#pragma once

// Chosen by `kernwright port`: the newest path through the source that AMD hardware can run.
// Only that path was checked, so to take another, port again with --cuda-arch.
#define KERNWRIGHT_PORTED_ARCH 900

#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
#define KERNWRIGHT_CUDA_ARCH KERNWRIGHT_PORTED_ARCH
#endif

// Guards the body of a kernel template whose types are different on the host.
#ifdef KERNWRIGHT_CUDA_ARCH
#define KERNWRIGHT_ON_DEVICE if constexpr (true)
#else
#define KERNWRIGHT_ON_DEVICE if constexpr (false)
#endif

// HIP 6 and 7 follow the API of CUDA 12. A port that avoids Hopper's hardware stands for the release
// before it, since sources guard that hardware's API by the release.
#if KERNWRIGHT_PORTED_ARCH >= 900
#define KERNWRIGHT_CUDA_MAJOR 12
#define KERNWRIGHT_CUDA_VERSION 12080
#else
#define KERNWRIGHT_CUDA_MAJOR 11
#define KERNWRIGHT_CUDA_VERSION 11080
#endif
#define KERNWRIGHT_CUDA_MINOR 8
#define KERNWRIGHT_CUDA_BUILD 0
