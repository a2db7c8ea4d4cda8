#include "cupti/load.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/own_threads.h"
#include "core/recorder.h"
#include "core/settings.h"
#include "cupti/metric_plan.h"
#include "model/load.h"

namespace kw::agent {
namespace {

namespace notice = kwrun::notice;

// In the order of Gauge.
constexpr std::array<const char*, kGauges> kMetrics = {
    "sm__cycles_active.avg.pct_of_peak_sustained_elapsed",
    "sm__inst_executed_realtime.avg.pct_of_peak_sustained_elapsed",
    "dram__bytes.sum.pct_of_peak_sustained_elapsed",
    "pcie__read_bytes.sum",
    "pcie__write_bytes.sum",
    "nvlrx__bytes.sum",
    "nvltx__bytes.sum",
    "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed",
    "sm__warps_active_realtime.avg.pct_of_peak_sustained_elapsed",
};

constexpr std::size_t kHardwareBufferBytes = std::size_t{256} << 20;
constexpr std::uint32_t kSamplesPerRead = 2048;

std::vector<std::uint8_t> available_counters(int device) {
  auto ask = KW_PARAMS(CUpti_PmSampling_GetCounterAvailability_Params);
  ask.deviceIndex = static_cast<std::size_t>(device);
  cupti().cuptiPmSamplingGetCounterAvailability(&ask);
  std::vector<std::uint8_t> image(ask.counterAvailabilityImageSize);
  ask.pCounterAvailabilityImage = image.data();
  cupti().cuptiPmSamplingGetCounterAvailability(&ask);
  return image;
}

// A chip may have counters that this GPU does not offer, as with NVLink's in a virtual machine. No sample
// would ever be complete with those. And all must be counted at once: where a chip cannot, the last ones go.
std::unique_ptr<const MetricPlan> plan_one_pass(int device) {
  const std::string chip = chip_of(device);
  const std::vector<std::uint8_t> available = available_counters(device);
  std::vector<std::string> wanted(kMetrics.begin(), kMetrics.end());
  const auto drop = [&](std::string_view unit) {
    return std::erase_if(wanted, [&](const std::string& name) { return name.starts_with(unit); }) != 0;
  };
  while (!wanted.empty()) {
    try {
      auto plan = std::make_unique<const MetricPlan>(chip, wanted, available.data());
      if (plan->passes() == 1) return plan;
      wanted.pop_back();
    } catch (const Failure&) {
      if (!drop("nvl") && !drop("pcie")) throw;
    }
  }
  throw Failure(chip + " has none of the metrics");
}

// Static objects are destroyed in the reverse order of their making. This comes before all of CUPTI's that
// exist.
void stop_before_exit() {
  std::atexit([] {
    if (recorder().in_own_process()) stop_sampling_load();
  });
}

class LoadSampler {
 public:
  LoadSampler(CUcontext context, int device) : context_(context), device_(device) {}
  LoadSampler(const LoadSampler&) = delete;
  LoadSampler& operator=(const LoadSampler&) = delete;

  ~LoadSampler() {
    if (sampler_ == nullptr) return;
    is_stopping_ = true;
    if (reader_.joinable()) {
      reader_.join();
      auto stop = KW_PARAMS(CUpti_PmSampling_Stop_Params);
      stop.pPmSamplingObject = sampler_;
      cupti().cuptiPmSamplingStop.attempt(&stop);
      guarded(notice::kNoLoad, [this] {
        while (read_some()) continue;
        if (!has_samples_) throw Failure("the GPU gave no whole sample");
      });
    }
    auto disable = KW_PARAMS(CUpti_PmSampling_Disable_Params);
    disable.pPmSamplingObject = sampler_;
    cupti().cuptiPmSamplingDisable.attempt(&disable);
  }

  CUcontext context() const { return context_; }

  void start() {
    const OwnThreads own;
    plan_ = plan_one_pass(device_);
    auto enable = KW_PARAMS(CUpti_PmSampling_Enable_Params);
    enable.deviceIndex = static_cast<std::size_t>(device_);
    cupti().cuptiPmSamplingEnable(&enable);
    sampler_ = enable.pPmSamplingObject;
    configure();
    auto start = KW_PARAMS(CUpti_PmSampling_Start_Params);
    start.pPmSamplingObject = sampler_;
    cupti().cuptiPmSamplingStart(&start);
    debug("sampling the load");
    // The first reading makes the last of CUPTI's static objects.
    std::this_thread::sleep_for(
        std::chrono::microseconds(std::min<std::uint64_t>(3 * settings().load_interval_us, 50'000)));
    read_some();
    stop_before_exit();
    reader_ = std::thread([this] {
      guarded(notice::kNoLoad, [this] {
        while (!is_stopping_) {
          if (!read_some()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
        }
      });
    });
  }

 private:
  void configure() {
    auto config = KW_PARAMS_UP_TO(CUpti_PmSampling_SetConfig_Params, triggerMode);
    config.pPmSamplingObject = sampler_;
    config.configSize = plan_->config().size();
    config.pConfig = plan_->config().data();
    config.hardwareBufferSize = kHardwareBufferBytes;
    config.samplingInterval = settings().load_interval_us * 1000;
    config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
    if (!cupti().cuptiPmSamplingSetConfig.attempt(&config)) {
      // Turing and the A100 count only clock cycles, which take about a nanosecond.
      config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
      cupti().cuptiPmSamplingSetConfig(&config);
    }
    std::vector<const char*> names = plan_->metric_pointers();
    auto size = KW_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params);
    size.pPmSamplingObject = sampler_;
    size.pMetricNames = names.data();
    size.numMetrics = names.size();
    size.maxSamples = kSamplesPerRead;
    cupti().cuptiPmSamplingGetCounterDataSize(&size);
    image_.resize(size.counterDataSize);
  }

  // Returns whether more are waiting.
  bool read_some() {
    auto clear = KW_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params);
    clear.pPmSamplingObject = sampler_;
    clear.counterDataSize = image_.size();
    clear.pCounterData = image_.data();
    cupti().cuptiPmSamplingCounterDataImageInitialize(&clear);

    auto decode = KW_PARAMS(CUpti_PmSampling_DecodeData_Params);
    decode.pPmSamplingObject = sampler_;
    decode.pCounterDataImage = image_.data();
    decode.counterDataImageSize = image_.size();
    const int status = cupti().cuptiPmSamplingDecodeData.status(&decode);
    if (decode.overflow != 0 || status == CUPTI_ERROR_OUT_OF_MEMORY)
      throw Failure("the samples came faster than they could be read; give --pm-sampling a longer interval");
    if (status != 0) cupti().library.fail("cuptiPmSamplingDecodeData", status);

    auto info = KW_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params);
    info.pCounterDataImage = image_.data();
    info.counterDataImageSize = image_.size();
    cupti().cuptiPmSamplingGetCounterDataInfo(&info);
    for (std::size_t index = 0; index < info.numCompletedSamples; ++index) record(index);
    debug("read " + std::to_string(info.numCompletedSamples) + " samples of the load");
    return info.numCompletedSamples != 0 &&
           decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
  }

  void record(std::size_t index) {
    auto when = KW_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params);
    when.pPmSamplingObject = sampler_;
    when.pCounterDataImage = image_.data();
    when.counterDataImageSize = image_.size();
    when.sampleIndex = index;
    cupti().cuptiPmSamplingCounterDataGetSampleInfo(&when);
    // The very first sample has no start.
    constexpr std::uint64_t kLongestSampleNs = 10'000'000'000;
    if (when.endTimestamp - when.startTimestamp - 1 > kLongestSampleNs) return;
    const std::vector<double> values = plan_->evaluate(image_, index);

    Recorder::Writer writer = recorder().writer();
    Record sample = writer.event(RecordType::load, when.startTimestamp);
    sample.number(when.endTimestamp - when.startTimestamp).number(device_);
    for (const std::string_view metric : kMetrics) {
      const auto at =
          static_cast<std::size_t>(std::ranges::find(plan_->metrics(), metric) - plan_->metrics().begin());
      const double value = at < values.size() ? values[at] * (metric.ends_with(".sum") ? 1 : 10) : NAN;
      sample.number(value >= 0 && value < 1e15 ? 1 + std::llround(value) : 0);
    }
    writer.add(sample);
    has_samples_ = true;
  }

  CUcontext context_;
  int device_;
  std::unique_ptr<const MetricPlan> plan_;
  CUpti_PmSampling_Object* sampler_ = nullptr;
  std::vector<std::uint8_t> image_;
  bool has_samples_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::thread reader_;
};

struct LoadSamplers {
  std::recursive_mutex mutex;  // CUPTI may end a context of its own, which brings us back here
  std::map<int, std::unique_ptr<LoadSampler>> by_device;
  std::atomic<CUcontext> last_context = nullptr;
};

LoadSamplers& samplers() {
  static auto* const instance = new LoadSamplers;
  return *instance;
}

}  // namespace

void sample_load(CUcontext context) {
  if (context == nullptr || context == samplers().last_context) return;
  const std::lock_guard lock(samplers().mutex);
  samplers().last_context = context;
  try {
    const int device = current_device();
    std::unique_ptr<LoadSampler>& sampler = samplers().by_device[device];
    if (sampler) return;
    sampler = std::make_unique<LoadSampler>(context, device);
    sampler->start();
  } catch (const Failure& failure) {
    const bool denied = failure.code() == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ||
                        failure.code() == CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES;
    recorder().notice(denied ? notice::kCountersDenied : notice::kNoLoad, failure.what());
  }
}

void stop_sampling_load(CUcontext context) {
  std::vector<std::unique_ptr<LoadSampler>> stopping;
  const std::lock_guard lock(samplers().mutex);
  samplers().last_context = nullptr;
  for (auto& [device, sampler] : samplers().by_device) {
    if (sampler && (context == nullptr || sampler->context() == context))
      stopping.push_back(std::move(sampler));
  }
}

}  // namespace kw::agent
