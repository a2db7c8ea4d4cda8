// CUPTI's range profiler, on a chip with two counters. A replay takes 50 ms.
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <chrono>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "gpu.h"

namespace {

const char* chips[] = {"GH100"};
const char* counters[] = {"gpu__time_duration", "sm__ctas_launched"};
const char* sampled[] = {"sm__cycles_active", "pcie__read_bytes", "nvlrx__bytes"};
const char* roll_ups[] = {".sum", ".avg.pct_of_peak_sustained_elapsed"};

bool samples = false;

bool collecting = false;
std::size_t ranges = 0;
unsigned replayed_blocks = 0;
double replayed_ns = 0;
// Without kernel replay the real one counts the passes itself, whatever passIndex says.
bool pass_by_pass = false;
int passes_taken = 0;
bool has_both_passes = false;

template <class Change>
CUptiResult succeed(Change change) {
  change();
  return CUPTI_SUCCESS;
}

}  // namespace

bool replay_for_counters(unsigned blocks, double nanoseconds) {
  if (!collecting) return false;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  has_both_passes =
      !pass_by_pass || (++passes_taken % 2 == 0 && replayed_blocks == blocks && replayed_ns == nanoseconds);
  replayed_blocks = blocks;
  replayed_ns = nanoseconds;
  ++ranges;
  return true;
}

#define DOES_NOTHING(function, parameters)       \
  CUptiResult function(parameters* /*unused*/) { \
    return CUPTI_SUCCESS;                        \
  }  // NOLINT(bugprone-macro-parentheses)

extern "C" {

DOES_NOTHING(cuptiProfilerInitialize, CUpti_Profiler_Initialize_Params)
DOES_NOTHING(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params)
DOES_NOTHING(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params)
DOES_NOTHING(cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize_Params)
DOES_NOTHING(cuptiRangeProfilerCounterDataImageInitialize,
             CUpti_RangeProfiler_CounterDataImage_Initialize_Params)
DOES_NOTHING(cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData_Params)

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params* p) {
  return succeed([&] { samples = p->profilerType == CUPTI_PROFILER_TYPE_PM_SAMPLING; });
}
// The chip has NVLink's counters, and this GPU does not offer them.
CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params* p) {
  for (std::size_t i = 0; i < p->numMetrics; ++i) {
    if (std::string_view(p->ppMetricNames[i]).starts_with("nvl")) return CUPTI_ERROR_UNKNOWN;
  }
  return CUPTI_SUCCESS;
}
CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* p) {
  return succeed([&] { p->pChipName = chips[0]; });
}
CUptiResult cuptiProfilerHostGetSupportedChips(CUpti_Profiler_Host_GetSupportedChips_Params* p) {
  p->numChips = 1;
  return succeed([&] { p->ppChipNames = chips; });
}
CUptiResult cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params* p) {
  p->numMetrics = p->metricType == CUPTI_METRIC_TYPE_COUNTER ? (samples ? 3 : 2) : 0;
  return succeed([&] { p->ppMetricNames = samples ? sampled : counters; });
}
CUptiResult cuptiProfilerHostGetSubMetrics(CUpti_Profiler_Host_GetSubMetrics_Params* p) {
  p->numOfSubmetrics = samples ? 2 : 1;
  return succeed([&] { p->ppSubMetrics = roll_ups; });
}
CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params* p) {
  return succeed([&] { p->numOfPasses = samples ? 1 : 2; });
}
CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params* p) {
  for (std::size_t i = 0; samples && i < p->numMetrics; ++i)
    p->pMetricValues[i] = sampled_value(p->rangeIndex, p->ppMetricNames[i]);
  if (samples) return CUPTI_SUCCESS;
  if (!has_both_passes) return CUPTI_ERROR_INVALID_OPERATION;
  for (std::size_t i = 0; i < p->numMetrics; ++i) {
    p->pMetricValues[i] =
        std::string_view(p->ppMetricNames[i]).starts_with("gpu__time") ? replayed_ns : replayed_blocks;
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* /*unused*/) {
  passes_taken = 0;
  if (has_fault("slow-start")) std::this_thread::sleep_for(std::chrono::milliseconds(400));
  if (has_fault("denied")) return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
  return has_fault("busy") ? CUPTI_ERROR_HARDWARE_BUSY : CUPTI_SUCCESS;
}
CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params* /*unused*/) {
  return succeed([] { collecting = false; });
}
CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* p) {
  pass_by_pass = p->replayMode != CUPTI_KernelReplay;
  if (p->replayMode == CUPTI_KernelReplay && (has_fault("replay-loses-writes") || has_fault("full")))
    std::abort();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* /*unused*/) {
  ranges = 0;
  return succeed([] { collecting = true; });
}
CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* /*unused*/) {
  return succeed([] { collecting = false; });
}
CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params* p) {
  return succeed([&] { p->numTotalRanges = ranges; });
}

}  // extern "C"
