// The corners of the driver API and of NVRTC that HIP 6 lacks or types differently.
#pragma once

#include <hip/hip_runtime.h>
#include <hip/hiprtc.h>

#if defined(__cplusplus) && !defined(__NVCC__)
extern "C++" {

// CUDA's members limit a context to some SMs, or share it with graphics. HIP can do neither.
struct kwrCtxCreateParams {};

// These two are templates so that HIP's own win, once they come.

template <class = void>
hipError_t hipCtxCreate(hipCtx_t* context, kwrCtxCreateParams*, unsigned flags, hipDevice_t device) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  return hipCtxCreate(context, flags, device);
#pragma GCC diagnostic pop
}

template <class = void>
hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char* const* options) {
  return hiprtcCompileProgram(program, count, const_cast<const char**>(options));
}

// HIP cannot ask a function how much shared memory a block of each size needs.
inline hipError_t kwrOccupancyMaxPotentialBlockSize(int* grid, int* block, hipFunction_t kernel,
                                                    size_t (*bytes_for_block)(int), size_t bytes, int limit) {
  if (bytes_for_block != nullptr) return hipErrorNotSupported;
  return hipModuleOccupancyMaxPotentialBlockSize(grid, block, kernel, bytes, limit);
}

}  // extern "C++"
#endif
