#include "cupti/counters.h"

#include <algorithm>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/own_threads.h"
#include "core/recorder.h"
#include "core/settings.h"

namespace kw::agent {
namespace {

using PlanFuture = std::shared_future<std::shared_ptr<const MetricPlan>>;

struct Plans {
  std::mutex mutex;
  std::map<int, PlanFuture> by_device;
};

Plans& plans() {
  static auto* const instance = new Plans;
  return *instance;
}

std::shared_ptr<const MetricPlan> make_plan(int device) {
  const std::string chip = chip_of(device);
  const std::vector<std::string>& named = settings().named_metrics;
  std::vector<std::string> wanted = settings().metrics;
  wanted.insert(wanted.end(), named.begin(), named.end());
  wanted.emplace_back(kDurationMetric);

  auto plan = std::make_shared<const MetricPlan>(chip, wanted);
  for (const std::string& name : plan->unknown()) {
    if (std::ranges::find(named, name) != named.end()) {
      recorder().notice(kwrun::notice::kUnknownMetrics, name + " on " + chip);
    }
  }
  return plan;
}

PlanFuture plan_for(int device) {
  const std::lock_guard lock(plans().mutex);
  PlanFuture& plan = plans().by_device[device];
  if (!plan.valid()) {
    const OwnThreads own;
    plan = std::async(std::launch::async, make_plan, device);
  }
  return plan;
}

}  // namespace

void prepare_metric_plan(int device) { plan_for(device); }

void wait_for_metric_plans() {
  const std::lock_guard lock(plans().mutex);
  for (const auto& [device, plan] : plans().by_device) {
    if (plan.valid()) plan.wait();
  }
  plans().by_device.clear();
}

CounterSession::CounterSession(CUcontext context, int device, bool replays)
    : plan_(plan_for(device).get()), turn_(device), replays_(replays) {
  auto enable = KW_PARAMS_UP_TO(CUpti_RangeProfiler_Enable_Params, pRangeProfilerObject);
  enable.ctx = context;
  cupti().cuptiRangeProfilerEnable(&enable);
  profiler_ = enable.pRangeProfilerObject;
}

CounterSession::~CounterSession() {
  auto disable = KW_PARAMS(CUpti_RangeProfiler_Disable_Params);
  disable.pRangeProfilerObject = profiler_;
  cupti().cuptiRangeProfilerDisable.attempt(&disable);
  debug("counters disabled");
}

void CounterSession::start(Readings& readings) {
  if (readings.next_pass == 0) {
    std::vector<const char*> names = plan_->metric_pointers();
    auto size = KW_PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params);
    size.pRangeProfilerObject = profiler_;
    size.pMetricNames = names.data();
    size.numMetrics = names.size();
    size.maxNumOfRanges = 1;
    size.maxNumRangeTreeNodes = 1;
    cupti().cuptiRangeProfilerGetCounterDataSize(&size);
    readings.image.resize(size.counterDataSize);

    auto clear = KW_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
    clear.pRangeProfilerObject = profiler_;
    clear.counterDataSize = readings.image.size();
    clear.pCounterData = readings.image.data();
    cupti().cuptiRangeProfilerCounterDataImageInitialize(&clear);
  }

  auto config = KW_PARAMS(CUpti_RangeProfiler_SetConfig_Params);
  config.pRangeProfilerObject = profiler_;
  config.configSize = plan_->config().size();
  config.pConfig = plan_->config().data();
  config.counterDataImageSize = readings.image.size();
  config.pCounterDataImage = readings.image.data();
  config.range = CUPTI_AutoRange;
  config.replayMode = replays_ ? CUPTI_KernelReplay : CUPTI_UserReplay;
  config.passIndex = readings.next_pass;
  config.maxRangesPerPass = 1;
  config.numNestingLevels = 1;
  config.minNestingLevel = 1;
  config.targetNestingLevel = 1;
  cupti().cuptiRangeProfilerSetConfig(&config);

  auto start = KW_PARAMS(CUpti_RangeProfiler_Start_Params);
  start.pRangeProfilerObject = profiler_;
  cupti().cuptiRangeProfilerStart(&start);
  debug("counters started");
}

std::optional<std::vector<double>> CounterSession::stop(Readings& readings) {
  if (!replays_) driver().cuCtxSynchronize();
  auto stop = KW_PARAMS(CUpti_RangeProfiler_Stop_Params);
  stop.pRangeProfilerObject = profiler_;
  cupti().cuptiRangeProfilerStop(&stop);

  auto decode = KW_PARAMS(CUpti_RangeProfiler_DecodeData_Params);
  decode.pRangeProfilerObject = profiler_;
  cupti().cuptiRangeProfilerDecodeData(&decode);
  debug("measured");
  if (!replays_ && ++readings.next_pass < plan_->passes()) return std::nullopt;

  auto info = KW_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params);
  info.pCounterDataImage = readings.image.data();
  info.counterDataImageSize = readings.image.size();
  cupti().cuptiRangeProfilerGetCounterDataInfo(&info);
  if (info.numTotalRanges == 0 && cupti_is_older_than_driver())
    throw Failure(
        "the CUPTI of CUDA 12 counts nothing under a driver for CUDA 13, so run `pip install "
        "nvidia-cuda-cupti` for a newer one, which can stand beside it",
        CUPTI_ERROR_NOT_COMPATIBLE);
  if (info.numTotalRanges != 1) {
    throw Failure("one launch gave " + std::to_string(info.numTotalRanges) + " counter ranges");
  }
  std::vector<double> values = plan_->evaluate(readings.image);
  debug("counters read");
  return values;
}

}  // namespace kw::agent
