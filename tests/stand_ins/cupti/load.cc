// CUPTI's PM sampling.
#include <cupti_pmsampling.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "gpu.h"

namespace {

std::mutex& mutex = *new std::mutex;
auto& kernels = *new std::map<std::uint64_t, std::uint64_t>;  // their starts, by their ends
std::uint64_t interval = 0;
std::size_t room = 0;
std::uint64_t first_decoded = 0;
std::size_t decoded = 0;
std::uint64_t stopped_at = UINT64_MAX;

std::uint64_t now() {
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

}  // namespace

void note_load(std::uint64_t start, std::uint64_t end) {
  const std::lock_guard lock(mutex);
  if (interval != 0) kernels[end] = start;
}

double sampled_value(std::size_t sample, std::string_view metric) {
  if (metric.starts_with("pcie")) return static_cast<double>(interval);
  const std::lock_guard lock(mutex);
  const std::uint64_t middle = first_decoded + sample * interval + interval / 2;
  const auto kernel = kernels.upper_bound(middle);
  if (kernel == kernels.end() || middle < kernel->second) return 0;
  return (middle - kernel->second) * 10 < (kernel->first - kernel->second) * 6 ? 100 : 10;
}

extern "C" {

CUptiResult cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params* p) {
  p->counterAvailabilityImageSize = 1;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params* p) {
  if (has_fault("denied")) return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
  p->pPmSamplingObject = reinterpret_cast<CUpti_PmSampling_Object*>(&interval);
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params* p) {
  interval = p->samplingInterval;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params* p) {
  room = p->maxSamples;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params* /*unused*/) {
  first_decoded = now();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params* /*unused*/) {
  stopped_at = now();
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params* /*unused*/) {
  first_decoded += decoded * interval;
  decoded = 0;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* p) {
  decoded = std::min<std::size_t>(room, (std::min(now(), stopped_at) - first_decoded) / interval);
  p->decodeStopReason = decoded == room ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                        : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
  p->overflow = has_fault("overflow") ? 1 : 0;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params* p) {
  p->numCompletedSamples = decoded;
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params* p) {
  p->startTimestamp = first_decoded + p->sampleIndex * interval;
  p->endTimestamp = p->startTimestamp + interval;
  return CUPTI_SUCCESS;
}

}  // extern "C"
