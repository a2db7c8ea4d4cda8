#include "cupti/metric_plan.h"

#include <algorithm>
#include <mutex>
#include <span>

#include "core/settings.h"

namespace kw::agent {
namespace {

void require_host_api() {
  if (!cupti().cuptiProfilerHostInitialize.exists()) {
    throw Failure("counters need the CUPTI of CUDA 12.6 or later, and " + cupti().library.path + " is older");
  }
  if (lacks_driver(cupti())) {
    throw Failure(cupti().library.path +
                  " answers only where NVIDIA's driver is installed, as all do from "
                  "CUDA 13.2 on; one of 12.6 to 13.1 needs none");
  }
  load_metric_libraries();
}

// The RTX 50 series counts the same bytes under other names.
std::string newer_name(std::string name) {
  constexpr std::string_view kOld = "dram__bytes_";
  return name.starts_with(kOld) ? name.insert(kOld.size(), "op_") : name;
}

}  // namespace

std::string chip_of(int device) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  require_host_api();
  auto initialize = KW_PARAMS(CUpti_Profiler_Initialize_Params);
  cupti().cuptiProfilerInitialize(&initialize);
  auto chip = KW_PARAMS(CUpti_Device_GetChipName_Params);
  chip.deviceIndex = static_cast<std::size_t>(device);
  cupti().cuptiDeviceGetChipName(&chip);
  return chip.pChipName;
}

MetricCatalog::MetricCatalog(const std::string& chip, const std::uint8_t* sampled_counters) {
  require_host_api();
  auto initialize = KW_PARAMS_UP_TO(CUpti_Profiler_Host_Initialize_Params, pHostObject);
  initialize.profilerType =
      sampled_counters != nullptr ? CUPTI_PROFILER_TYPE_PM_SAMPLING : CUPTI_PROFILER_TYPE_RANGE_PROFILER;
  initialize.pCounterAvailabilityImage = sampled_counters;
  initialize.pChipName = chip.c_str();
  cupti().cuptiProfilerHostInitialize(&initialize);
  host_ = initialize.pHostObject;

  for (const CUpti_MetricType type :
       {CUPTI_METRIC_TYPE_COUNTER, CUPTI_METRIC_TYPE_RATIO, CUPTI_METRIC_TYPE_THROUGHPUT}) {
    auto list = KW_PARAMS(CUpti_Profiler_Host_GetBaseMetrics_Params);
    list.pHostObject = host_;
    list.metricType = type;
    cupti().cuptiProfilerHostGetBaseMetrics(&list);
    for (const char* name : std::span(list.ppMetricNames, list.numMetrics)) {
      base_metrics_.emplace(name, type);
    }
  }
}

MetricCatalog::~MetricCatalog() {
  auto deinitialize = KW_PARAMS(CUpti_Profiler_Host_Deinitialize_Params);
  deinitialize.pHostObject = host_;
  cupti().cuptiProfilerHostDeinitialize.attempt(&deinitialize);
}

std::vector<std::string> MetricCatalog::chips() {
  require_host_api();
  auto list = KW_PARAMS(CUpti_Profiler_Host_GetSupportedChips_Params);
  cupti().cuptiProfilerHostGetSupportedChips(&list);
  return {list.ppChipNames, list.ppChipNames + list.numChips};
}

bool MetricCatalog::has(const std::string& full_name) const {
  const std::size_t dot = full_name.find('.');
  const auto base = base_metrics_.find(full_name.substr(0, dot));
  if (dot == std::string::npos || base == base_metrics_.end()) return false;

  auto list = KW_PARAMS(CUpti_Profiler_Host_GetSubMetrics_Params);
  list.pHostObject = host_;
  list.metricType = base->second;
  list.pMetricName = full_name.c_str();  // CUDA 12 refuses a base name
  if (!cupti().cuptiProfilerHostGetSubMetrics.attempt(&list)) return false;
  const std::string suffix = full_name.substr(dot);
  return std::ranges::any_of(std::span(list.ppSubMetrics, list.numOfSubmetrics),
                             [&](const char* known) { return suffix == known; });
}

std::string MetricCatalog::description(const std::string& name) const {
  auto properties = KW_PARAMS_UP_TO(CUpti_Profiler_Host_GetMetricProperties_Params, metricType);
  properties.pHostObject = host_;
  const bool is_ratio = base_metrics_.at(name) == CUPTI_METRIC_TYPE_RATIO;
  const bool is_counter = base_metrics_.at(name) == CUPTI_METRIC_TYPE_COUNTER;
  const std::string full_name = name + (is_counter ? ".sum"
                                        : is_ratio ? ".ratio"
                                                   : ".avg.pct_of_peak_sustained_elapsed");
  properties.pMetricName = full_name.c_str();
  const bool found = cupti().cuptiProfilerHostGetMetricProperties.attempt(&properties);
  return found && properties.pDescription != nullptr ? properties.pDescription : "";
}

MetricPlan::MetricPlan(const std::string& chip, const std::vector<std::string>& wanted,
                       const std::uint8_t* sampled_counters)
    : catalog_(chip, sampled_counters) {
  // One unknown name would spoil the host object for good, so they are sorted out first.
  for (const std::string& name : wanted) {
    if (std::ranges::find(metrics_, name) != metrics_.end()) continue;
    const std::string on_chip = catalog_.has(name) ? name : newer_name(name);
    const bool known = catalog_.has(on_chip);
    (known ? metrics_ : unknown_).push_back(name);
    if (known) names_on_chip_.push_back(on_chip);
  }
  if (metrics_.empty()) return;

  // Metrics share a pass only if they are added in the same call.
  std::vector<const char*> names = metric_pointers();
  auto add = KW_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params);
  add.pHostObject = catalog_.host();
  add.ppMetricNames = names.data();
  add.numMetrics = names.size();
  cupti().cuptiProfilerHostConfigAddMetrics(&add);

  auto size = KW_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params);
  size.pHostObject = catalog_.host();
  cupti().cuptiProfilerHostGetConfigImageSize(&size);
  config_.resize(size.configImageSize);

  auto image = KW_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params);
  image.pHostObject = catalog_.host();
  image.configImageSize = config_.size();
  image.pConfigImage = config_.data();
  cupti().cuptiProfilerHostGetConfigImage(&image);

  auto passes = KW_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params);
  passes.configImageSize = config_.size();
  passes.pConfigImage = config_.data();
  cupti().cuptiProfilerHostGetNumOfPasses(&passes);
  passes_ = passes.numOfPasses;
  debug("planned " + std::to_string(metrics_.size()) + " metrics in " + std::to_string(passes_) +
        " passes for " + chip);
}

std::vector<const char*> MetricPlan::metric_pointers() const {
  std::vector<const char*> pointers;
  pointers.reserve(metrics_.size());
  for (const std::string& name : names_on_chip_) pointers.push_back(name.c_str());
  return pointers;
}

std::vector<double> MetricPlan::evaluate(const std::vector<std::uint8_t>& counter_data,
                                         std::size_t range) const {
  std::vector<const char*> names = metric_pointers();
  std::vector<double> values(names.size());
  auto evaluate = KW_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params);
  evaluate.pHostObject = catalog_.host();
  evaluate.pCounterDataImage = counter_data.data();
  evaluate.counterDataImageSize = counter_data.size();
  evaluate.rangeIndex = range;
  evaluate.ppMetricNames = names.data();
  evaluate.numMetrics = names.size();
  evaluate.pMetricValues = values.data();
  cupti().cuptiProfilerHostEvaluateToGpuValues(&evaluate);
  return values;
}

}  // namespace kw::agent
