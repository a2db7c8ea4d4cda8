// The corners of CUDA's runtime that HIP's lacks or answers differently.
#pragma once

#include <hip/hip_runtime.h>

#include "arch.h"

// Host code sizes blocks by the warp size and picks kernels by the compute capability. Both answers
// must agree with the device code, which has 32-lane warps and was built for KERNWRIGHT_PORTED_ARCH.

static inline hipError_t kwrGetDeviceProperties(struct hipDeviceProp_t* properties, int device) {
  const hipError_t status = hipGetDeviceProperties(properties, device);
#ifndef __NVCC__
  if (status != hipSuccess) return status;
  properties->warpSize = 32;
  properties->unifiedAddressing = 1;
  // A block may have all of a compute unit's LDS, with no opting in.
  properties->sharedMemPerMultiprocessor = properties->sharedMemPerBlockOptin = properties->sharedMemPerBlock;
  properties->major = KERNWRIGHT_PORTED_ARCH / 100;
  properties->minor = KERNWRIGHT_PORTED_ARCH / 10 % 10;
#endif
  return status;
}

static inline hipError_t kwrDeviceGetAttribute(int* value, hipDeviceAttribute_t which, int device) {
#ifndef __NVCC__
  if (which == hipDeviceAttributeUnifiedAddressing) return *value = 1, hipSuccess;
  if (which == hipDeviceAttributeSharedMemPerMultiprocessor ||
      which == hipDeviceAttributeMaxSharedMemoryPerMultiprocessor)
    which = hipDeviceAttributeMaxSharedMemoryPerBlock;
#endif
  const hipError_t status = hipDeviceGetAttribute(value, which, device);
#ifndef __NVCC__
  if (status != hipSuccess) return status;
  if (which == hipDeviceAttributeWarpSize) *value = 32;
  if (which == hipDeviceAttributeComputeCapabilityMajor) *value = KERNWRIGHT_PORTED_ARCH / 100;
  if (which == hipDeviceAttributeComputeCapabilityMinor) *value = KERNWRIGHT_PORTED_ARCH / 10 % 10;
#endif
  return status;
}

// CUDA's reset waits for the kernels, and programs count on that for their printf. HIP's frees their memory.
static inline hipError_t kwrDeviceReset(void) {
  const hipError_t cleared_by_the_reset = hipDeviceSynchronize();
  (void)cleared_by_the_reset;
  return hipDeviceReset();
}
static inline hipError_t kwrThreadExit(void) { return kwrDeviceReset(); }

// HIP's printf hands each line to the host at once. It has no buffer to size, and refuses this limit.
static inline hipError_t kwrDeviceSetLimit(enum hipLimit_t limit, size_t value) {
  return limit == hipLimitPrintfFifoSize ? hipSuccess : hipDeviceSetLimit(limit, value);
}
static inline hipError_t kwrDeviceGetLimit(size_t* value, enum hipLimit_t limit) {
  if (limit != hipLimitPrintfFifoSize) return hipDeviceGetLimit(value, limit);
  *value = (size_t)1 << 30;
  return hipSuccess;
}

#ifdef __NVCC__
#define kwrGraphExecUpdateResultInfo cudaGraphExecUpdateResultInfo
#define kwrGetDriverEntryPointByVersion cudaGetDriverEntryPointByVersion
#else
typedef struct {
  hipGraphExecUpdateResult result;
  hipGraphNode_t errorNode;
  hipGraphNode_t errorFromNode;
} kwrGraphExecUpdateResultInfo;
#endif

// HIP's namesakes always fail, which would end a program that checks them.
static inline hipError_t kwrProfilerStart(void) { return hipSuccess; }
static inline hipError_t kwrProfilerStop(void) { return hipSuccess; }

enum { kwrSharedmemCarveoutDefault = -1, kwrSharedmemCarveoutMaxL1 = 0, kwrSharedmemCarveoutMaxShared = 100 };

// A hint about whether a mapped buffer will be read.
static inline hipError_t kwrGraphicsResourceSetMapFlags(hipGraphicsResource_t resource, unsigned flags) {
  (void)resource;
  (void)flags;
  return hipSuccess;
}

#ifdef __NVCC__
#define kwrMemLocationTypeHost cudaMemLocationTypeHost
#else
// HIP 6 has no name for the host. The overloads below take all that is not a device to be it.
#define kwrMemLocationTypeHost hipMemLocationTypeInvalid
#endif

#if defined(__cplusplus) && !defined(__NVCC__)
extern "C++" {

// CUDA takes a kernel where HIP takes its address as a void pointer.

template <class... Parameters>
hipError_t hipFuncSetAttribute(void (*kernel)(Parameters...), hipFuncAttribute which, int value) {
  return hipFuncSetAttribute(reinterpret_cast<const void*>(kernel), which, value);
}
template <class... Parameters>
hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, void (*kernel)(Parameters...)) {
  return hipFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}
template <class... Parameters>
hipError_t hipFuncSetCacheConfig(void (*kernel)(Parameters...), hipFuncCache_t config) {
  return hipFuncSetCacheConfig(reinterpret_cast<const void*>(kernel), config);
}
template <class... Parameters>
hipError_t hipFuncSetSharedMemConfig(void (*kernel)(Parameters...), hipSharedMemConfig config) {
  return hipFuncSetSharedMemConfig(reinterpret_cast<const void*>(kernel), config);
}
template <class... Parameters>
hipError_t hipLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                           size_t shared_bytes = 0, hipStream_t stream = nullptr) {
  return hipLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, arguments, shared_bytes, stream);
}
template <class Kernel>
hipError_t hipLaunchCooperativeKernel(Kernel* kernel, dim3 grid, dim3 block, void** arguments,
                                      size_t shared_bytes = 0) {
  return hipLaunchCooperativeKernel((const void*)kernel, grid, block, arguments,
                                    static_cast<unsigned>(shared_bytes), hipStream_t{});
}

// Overloads that CUDA has and HIP 6 has not. They are templates so that HIP's own win, once they come.

template <class = void>
hipError_t hipEventCreate(hipEvent_t* event, unsigned flags) {
  return hipEventCreateWithFlags(event, flags);
}
template <class T>
hipError_t hipHostGetDevicePointer(T** device, void* host, unsigned flags) {
  return hipHostGetDevicePointer((void**)device, host, flags);
}
template <class = void>
hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, unsigned long long flags = 0) {
  return hipGraphInstantiateWithFlags(executable, graph, flags);
}

inline hipError_t hipGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph,
                                     kwrGraphExecUpdateResultInfo* info) {
  *info = {};
  return hipGraphExecUpdate(executable, graph, &info->errorNode, &info->result);
}

#if HIP_VERSION_MAJOR >= 7
inline hipError_t kwrGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                                  unsigned long long flags,
                                                  hipDriverEntryPointQueryResult* result = nullptr) {
  return hipGetDriverEntryPoint(name, function, flags, result);
}
#endif

// The signatures of CUDA 13.

inline int kwrDeviceOf(hipMemLocation location) {
  return location.type == hipMemLocationTypeDevice ? location.id : hipCpuDeviceId;
}
template <class = void>
hipError_t hipMemPrefetchAsync(const void* pointer, size_t bytes, hipMemLocation location, unsigned /*flags*/,
                               hipStream_t stream = nullptr) {
  return hipMemPrefetchAsync(pointer, bytes, kwrDeviceOf(location), stream);
}
template <class = void>
hipError_t hipMemAdvise(const void* pointer, size_t bytes, hipMemoryAdvise advice, hipMemLocation location) {
  return hipMemAdvise(pointer, bytes, advice, kwrDeviceOf(location));
}
template <class = void>
hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t* from, const hipGraphNode_t* to,
                                   const void* edge_data, size_t count) {
  return edge_data ? hipErrorNotSupported : hipGraphAddDependencies(graph, from, to, count);
}
template <class = void>
hipError_t hipGraphAddNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* after,
                           const void* edge_data, size_t count, hipGraphNodeParams* parameters) {
  return edge_data ? hipErrorNotSupported : hipGraphAddNode(node, graph, after, count, parameters);
}

}  // extern "C++"
#endif
