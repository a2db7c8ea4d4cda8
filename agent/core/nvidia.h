// The functions of the CUDA driver and of CUPTI that the agent calls.
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <cstdint>

#include "core/library.h"

namespace kw::agent {

struct Driver {
  Library library;
  KW_FUNCTION(cuInit);
  KW_FUNCTION(cuDriverGetVersion);
  KW_FUNCTION(cuDeviceGetAttribute);
  KW_FUNCTION(cuDeviceGetName);
  KW_FUNCTION(cuDeviceGetUuid);

  KW_FUNCTION(cuCtxGetCurrent);
  KW_FUNCTION(cuCtxGetDevice);
  KW_FUNCTION(cuCtxPopCurrent);
  KW_FUNCTION(cuCtxPushCurrent);
  KW_FUNCTION(cuCtxRecordEvent);
  KW_FUNCTION(cuCtxSynchronize);
  KW_FUNCTION(cuStreamIsCapturing);
  KW_FUNCTION(cuEventCreate);
  KW_FUNCTION(cuEventDestroy);
  KW_FUNCTION(cuEventQuery);
  KW_FUNCTION(cuEventRecord);

  KW_FUNCTION(cuFuncGetAttribute);
  KW_FUNCTION(cuFuncGetModule);
  KW_FUNCTION(cuFuncGetName);
  KW_FUNCTION(cuFuncGetParamInfo);
  KW_FUNCTION(cuFuncLoad);
  KW_FUNCTION(cuKernelGetFunction);
  KW_FUNCTION(cuKernelGetName);
  KW_FUNCTION(cuModuleGetGlobal);
  KW_FUNCTION(cuLaunchCooperativeKernel);
  KW_FUNCTION(cuLaunchKernel);
  KW_FUNCTION(cuLaunchKernelEx);

  KW_FUNCTION(cuGraphChildGraphNodeGetGraph);
  KW_FUNCTION(cuGraphClone);
  KW_FUNCTION(cuGraphDestroy);
  KW_FUNCTION(cuGraphGetEdges_v2);
  KW_FUNCTION(cuGraphGetNodes);
  KW_FUNCTION(cuGraphGetRootNodes);
  KW_FUNCTION(cuGraphKernelNodeGetAttribute);
  KW_FUNCTION(cuGraphKernelNodeGetParams);
  KW_FUNCTION(cuGraphMemcpyNodeGetParams);
  KW_FUNCTION(cuGraphMemsetNodeGetParams);
  KW_FUNCTION(cuGraphNodeGetType);
  KW_FUNCTION(cuMemAlloc);
  KW_FUNCTION(cuMemFree);
  KW_FUNCTION(cuMemGetInfo);
  KW_FUNCTION(cuMemcpy);
  KW_FUNCTION(cuMemcpy3D);
  KW_FUNCTION(cuMemcpyDtoH);
  KW_FUNCTION(cuMemsetD8);
  KW_FUNCTION(cuMemsetD16);
  KW_FUNCTION(cuMemsetD32);
  KW_FUNCTION(cuPointerGetAttribute);
};

struct Cupti {
  Library library;
  KW_FUNCTION(cuptiGetVersion);
  KW_FUNCTION(cuptiGetTimestamp);
  KW_FUNCTION(cuptiGetDeviceId);
  KW_FUNCTION(cuptiGetStreamIdEx);
  KW_FUNCTION(cuptiSetThreadIdType);

  KW_FUNCTION(cuptiSubscribe);
  KW_FUNCTION(cuptiUnsubscribe);
  KW_FUNCTION(cuptiEnableCallback);
  KW_FUNCTION(cuptiEnableDomain);
  KW_FUNCTION(cuptiGetCallbackName);

  KW_FUNCTION(cuptiActivityRegisterCallbacks);
  KW_FUNCTION(cuptiActivitySetAttribute);
  KW_FUNCTION(cuptiActivityConfigureUnifiedMemoryCounter);
  KW_FUNCTION(cuptiActivityEnable);
  KW_FUNCTION(cuptiActivityEnableAndDump);
  KW_FUNCTION(cuptiActivityDisable);
  KW_FUNCTION(cuptiActivityEnableDriverApi);
  KW_FUNCTION(cuptiActivityEnableRuntimeApi);
  KW_FUNCTION(cuptiActivityFlushAll);
  KW_FUNCTION(cuptiActivityGetNextRecord);
  KW_FUNCTION(cuptiActivityGetNumDroppedRecords);

  KW_FUNCTION(cuptiProfilerInitialize);
  KW_FUNCTION(cuptiDeviceGetChipName);
  KW_FUNCTION(cuptiProfilerHostInitialize);
  KW_FUNCTION(cuptiProfilerHostDeinitialize);
  KW_FUNCTION(cuptiProfilerHostGetSupportedChips);
  KW_FUNCTION(cuptiProfilerHostGetBaseMetrics);
  KW_FUNCTION(cuptiProfilerHostGetSubMetrics);
  KW_FUNCTION(cuptiProfilerHostGetMetricProperties);
  KW_FUNCTION(cuptiProfilerHostConfigAddMetrics);
  KW_FUNCTION(cuptiProfilerHostGetConfigImageSize);
  KW_FUNCTION(cuptiProfilerHostGetConfigImage);
  KW_FUNCTION(cuptiProfilerHostGetNumOfPasses);
  KW_FUNCTION(cuptiProfilerHostEvaluateToGpuValues);

  KW_FUNCTION(cuptiRangeProfilerEnable);
  KW_FUNCTION(cuptiRangeProfilerDisable);
  KW_FUNCTION(cuptiRangeProfilerGetCounterDataSize);
  KW_FUNCTION(cuptiRangeProfilerCounterDataImageInitialize);
  KW_FUNCTION(cuptiRangeProfilerSetConfig);
  KW_FUNCTION(cuptiRangeProfilerStart);
  KW_FUNCTION(cuptiRangeProfilerStop);
  KW_FUNCTION(cuptiRangeProfilerDecodeData);
  KW_FUNCTION(cuptiRangeProfilerGetCounterDataInfo);

  KW_FUNCTION(cuptiPmSamplingGetCounterAvailability);
  KW_FUNCTION(cuptiPmSamplingEnable);
  KW_FUNCTION(cuptiPmSamplingDisable);
  KW_FUNCTION(cuptiPmSamplingSetConfig);
  KW_FUNCTION(cuptiPmSamplingStart);
  KW_FUNCTION(cuptiPmSamplingStop);
  KW_FUNCTION(cuptiPmSamplingDecodeData);
  KW_FUNCTION(cuptiPmSamplingGetCounterDataSize);
  KW_FUNCTION(cuptiPmSamplingCounterDataImageInitialize);
  KW_FUNCTION(cuptiPmSamplingGetCounterDataInfo);
  KW_FUNCTION(cuptiPmSamplingCounterDataGetSampleInfo);

  KW_FUNCTION(cuptiPCSamplingEnable);
  KW_FUNCTION(cuptiPCSamplingDisable);
  KW_FUNCTION(cuptiPCSamplingGetNumStallReasons);
  KW_FUNCTION(cuptiPCSamplingGetStallReasons);
  KW_FUNCTION(cuptiPCSamplingSetConfigurationAttribute);
  KW_FUNCTION(cuptiPCSamplingStart);
  KW_FUNCTION(cuptiPCSamplingStop);
  KW_FUNCTION(cuptiPCSamplingGetData);
  KW_FUNCTION(cuptiGetCubinCrc);
};

// Each loads its library on first use, and throws Failure if that cannot be done.
const Driver& driver();
const Cupti& cupti();

// From CUDA 13.2 on, CUPTI fails or crashes without a driver, even when asked only about a chip.
bool lacks_driver(const Cupti& library);

// By a major version.
bool cupti_is_older_than_driver();

// CUPTI opens its metric libraries by bare name, which fails outside the loader's search path.
void load_metric_libraries();

int current_device();

// The clock of CUPTI's records, in nanoseconds.
std::uint64_t timestamp();

}  // namespace kw::agent
