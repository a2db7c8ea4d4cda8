#include "cupti/sampler.h"

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/recorder.h"
#include "core/saved_memory.h"
#include "core/settings.h"
#include "core/turn.h"
#include "cupti/modules.h"

namespace kw::agent {
namespace {

constexpr std::size_t kPlacesPerRead = 4096;
constexpr std::string_view kReasonPrefix = "smsp__pcsamp_warps_issue_stalled_";

// CUPTI fills in memory that we own: an array of places, each with an array of reasons.
struct SampleBuffer {
  explicit SampleBuffer(std::size_t reason_count)
      : reasons(kPlacesPerRead * reason_count), places(kPlacesPerRead) {
    for (std::size_t i = 0; i < places.size(); ++i) {
      places[i].size = sizeof(CUpti_PCSamplingPCData);
      places[i].stallReason = &reasons[i * reason_count];
    }
    data.size = sizeof data;
    data.collectNumPcs = places.size();
    data.pPcData = places.data();
  }

  std::vector<CUpti_PCSamplingStallReason> reasons;
  std::vector<CUpti_PCSamplingPCData> places;
  CUpti_PCSamplingData data{};
};

// By the cubin's checksum, the function, the offset within it, and the reason.
using StallCounts =
    std::map<std::tuple<std::uint64_t, std::string, std::uint64_t, std::string>, std::uint64_t>;

class SamplingSession {
 public:
  explicit SamplingSession(CUcontext context) : context_(context) {
    CUpti_PCSamplingEnableParams enable{CUpti_PCSamplingEnableParamsSize, nullptr, context};
    cupti().cuptiPCSamplingEnable(&enable);
  }
  SamplingSession(const SamplingSession&) = delete;
  SamplingSession& operator=(const SamplingSession&) = delete;
  ~SamplingSession() {
    CUpti_PCSamplingDisableParams disable{CUpti_PCSamplingDisableParamsSize, nullptr, context_};
    cupti().cuptiPCSamplingDisable.attempt(&disable);
  }

  StallCounts sample(const LaunchCall& launch, std::uint32_t log2_period) {
    configure(log2_period);
    CUpti_PCSamplingStartParams start{CUpti_PCSamplingStartParamsSize, nullptr, context_};
    cupti().cuptiPCSamplingStart(&start);
    launch.repeat();
    driver().cuCtxSynchronize();
    CUpti_PCSamplingStopParams stop{CUpti_PCSamplingStopParamsSize, nullptr, context_};
    cupti().cuptiPCSamplingStop(&stop);
    return read();
  }

 private:
  void list_reasons() {
    std::size_t count = 0;
    CUpti_PCSamplingGetNumStallReasonsParams size{CUpti_PCSamplingGetNumStallReasonsParamsSize, nullptr,
                                                  context_, &count};
    cupti().cuptiPCSamplingGetNumStallReasons(&size);

    std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> names(count);
    std::vector<char*> pointers;
    pointers.reserve(count);
    for (auto& name : names) pointers.push_back(name.data());
    indices_.resize(count);
    CUpti_PCSamplingGetStallReasonsParams list{CUpti_PCSamplingGetStallReasonsParamsSize,
                                               nullptr,
                                               context_,
                                               count,
                                               indices_.data(),
                                               pointers.data()};
    cupti().cuptiPCSamplingGetStallReasons(&list);

    // Each reason has a "_not_issued" twin that counts a subset of the same samples.
    for (std::size_t i = 0; i < count; ++i) {
      const std::string_view name = names[i].data();
      if (name.starts_with(kReasonPrefix) && !name.ends_with("_not_issued")) {
        reason_names_[indices_[i]] = name.substr(kReasonPrefix.size());
      }
    }
  }

  void configure(std::uint32_t log2_period) {
    list_reasons();
    parsed_.emplace(indices_.size());

    std::vector<CUpti_PCSamplingConfigurationInfo> attributes;
    const auto set = [&](CUpti_PCSamplingConfigurationAttributeType type) -> auto& {
      return attributes.emplace_back(CUpti_PCSamplingConfigurationInfo{type}).attributeData;
    };
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON).stallReasonData = {indices_.size(),
                                                                                   indices_.data()};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD).samplingPeriodData = {log2_period};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE).hardwareBufferSizeData = {
        std::size_t{64} << 20};
    // The continuous mode counts samples but gives no places for a single launch.
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE).collectionModeData = {
        CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL).enableStartStopControlData = {1};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER).samplingDataBufferData = {
        &parsed_->data};

    CUpti_PCSamplingConfigurationInfoParams configuration{
        CUpti_PCSamplingConfigurationInfoParamsSize, nullptr, context_, attributes.size(), attributes.data()};
    cupti().cuptiPCSamplingSetConfigurationAttribute(&configuration);
  }

  StallCounts read() {
    StallCounts counts;
    SampleBuffer buffer(indices_.size());
    do {
      CUpti_PCSamplingGetDataParams get{CUpti_PCSamplingGetDataParamsSize, nullptr, context_, &buffer.data};
      cupti().cuptiPCSamplingGetData(&get);
      if (buffer.data.hardwareBufferFull != 0)
        throw Failure("the samples overflowed", CUPTI_ERROR_OUT_OF_MEMORY);
      debug("sampled " + std::to_string(buffer.data.totalNumPcs) + " places, " +
            std::to_string(buffer.data.totalSamples) + " samples");
      for (const auto& place : std::span(buffer.places.data(), buffer.data.totalNumPcs)) {
        const char* function = place.functionName != nullptr ? place.functionName : "";
        for (const auto& reason : std::span(place.stallReason, place.stallReasonCount)) {
          const auto name = reason_names_.find(reason.pcSamplingStallReasonIndex);
          if (name == reason_names_.end() || reason.samples == 0) continue;
          counts[{place.cubinCrc, function, place.pcOffset, name->second}] += reason.samples;
        }
      }
    } while (buffer.data.totalNumPcs != 0 &&
             (buffer.data.remainingNumPcs != 0 || parsed_->data.totalNumPcs != 0));
    return counts;
  }

  CUcontext context_;
  std::vector<std::uint32_t> indices_;
  std::map<std::uint32_t, std::string> reason_names_;
  std::optional<SampleBuffer> parsed_;  // CUPTI's own working copy
};

// Starts with a sample every 512 cycles, and slows down for a kernel that overflows the hardware's buffer.
// No run may come before the first sampled one: after its first session, CUPTI placed no samples in a
// kernel that had already been launched outside one.
StallCounts sample_on_the_side(const LaunchCall& launch) {
  constexpr std::uint32_t kLongestPeriod = 21;
  const CounterTurn turn(current_device());
  SavedMemory saved(launch.context);
  for (std::uint32_t log2_period = 9;; log2_period += 6) {
    try {
      return SamplingSession(launch.context).sample(launch, log2_period);
    } catch (const Failure& failure) {
      if (failure.code() != CUPTI_ERROR_OUT_OF_MEMORY || log2_period == kLongestPeriod) throw;
    }
    saved.restore();
  }
}

}  // namespace

void sample_lines(const LaunchCall& launch, std::uint64_t shape) {
  const StallCounts counts = sample_on_the_side(launch);
  if (counts.empty()) return recorder().notice(kwrun::notice::kNoSamples, launch.name);
  for (const auto& [key, samples] : counts) record_line_table(std::get<0>(key));
  Recorder::Writer writer = recorder().writer();
  Record record(RecordType::stalled_places);
  record.number(shape).number(counts.size());
  for (const auto& [key, samples] : counts) {
    const auto& [module, function, offset, reason] = key;
    record.number(module).number(writer.name(function)).number(offset);
    record.number(writer.name(reason)).number(samples);
  }
  writer.add(record);
}

}  // namespace kw::agent
