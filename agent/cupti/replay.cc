#include "cupti/replay.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "core/own_threads.h"
#include "core/recorder.h"
#include "core/selection.h"
#include "core/settings.h"
#include "cupti/counters.h"
#include "cupti/sampler.h"
#include "cupti/tracer.h"

namespace kw::agent {
namespace {

namespace notice = kwrun::notice;
using Clock = std::chrono::steady_clock;

constexpr int kMaxFailuresInARow = 3;
constexpr int kMaxWaitsInVain = 16;  // short ones in a row, or two long ones
constexpr std::chrono::seconds kLongestWaitForIdle{10};
// Where the GPU may be waiting for the very launch that we hold back. A busy host can be as late as this.
constexpr std::chrono::milliseconds kLongestHarmlessDelay{100};

// Counters and samples each give up on their own: at once when denied, or after failing often.
class Capability {
 public:
  explicit constexpr Capability(std::string_view failure_notice) : notice_(failure_notice) {}

  bool available() const { return failures_ < kMaxFailuresInARow; }

  template <class Action>
  bool attempt(Action&& action) {
    try {
      action();
      return true;
    } catch (const Failure& failure) {
      const bool denied = failure.code() == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ||
                          failure.code() == CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES;
      const bool busy = failure.code() == CUPTI_ERROR_HARDWARE_BUSY;
      const bool outgrown = failure.code() == CUPTI_ERROR_NOT_COMPATIBLE && cupti_is_older_than_driver();
      failures_ += denied || outgrown ? kMaxFailuresInARow : 1;
      recorder().notice(denied ? notice::kCountersDenied : (busy ? notice::kCountersBusy : notice_),
                        failure.what());
      return false;
    }
  }

  void succeeded() { failures_ = 0; }

 private:
  std::string_view notice_;
  std::atomic<int> failures_ = 0;
};

Capability counting(notice::kCountersFailed);
Capability sampling(notice::kSamplingFailed);
std::atomic<int> waits_in_vain = 0;

// Not a smart pointer: nothing may call the driver from a static destructor.
CounterSession* held_session = nullptr;
std::atomic<CUcontext> held_context = nullptr;
std::atomic<Clock::time_point> last_use;

Readings& readings() {
  static auto* const instance = new Readings;
  return *instance;
}

bool should_count() { return settings().wants_counters() && counting.available(); }
bool should_sample() { return settings().lines && sampling.available(); }

// The wait is bounded, for which the driver must be able to mark the end of a context's work.
bool wait_for_idle() {
  const bool may_be_awaited = selection().work_may_wait_for_host() && !settings().always_replay;
  CUcontext context = nullptr;
  CUevent all_done = nullptr;
  driver().cuCtxGetCurrent.attempt(&context);
  if (!driver().cuEventCreate.attempt(&all_done, CU_EVENT_DISABLE_TIMING)) return false;
  const bool marked = driver().cuCtxRecordEvent.attempt(context, all_done);
  const auto busy = [&] { return marked && driver().cuEventQuery.status(all_done) == CUDA_ERROR_NOT_READY; };
  const Clock::time_point deadline =
      Clock::now() + (may_be_awaited ? kLongestHarmlessDelay : kLongestWaitForIdle);
  while (busy() && Clock::now() < deadline) std::this_thread::yield();
  const bool in_vain = busy() || (may_be_awaited && !marked);
  driver().cuEventDestroy.attempt(all_done);

  if (!in_vain) {
    waits_in_vain = 0;
    // An error here is the program's own, from an earlier kernel; its next call will report it.
    return driver().cuCtxSynchronize.attempt();
  }
  waits_in_vain += may_be_awaited ? 1 : kMaxWaitsInVain / 2;
  if (!may_be_awaited || waits_in_vain >= kMaxWaitsInVain) {
    recorder().notice(notice::kNeverIdle,
                      may_be_awaited ? "0.1" : std::to_string(kLongestWaitForIdle.count()));
  }
  return false;
}

void write_counters(std::uint64_t shape, const MetricPlan& plan, const std::vector<double>& values) {
  Recorder::Writer writer = recorder().writer();
  Record record(RecordType::counters);
  record.number(shape).number(plan.passes()).number(values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    record.number(writer.name(plan.metrics()[i])).real(values[i]);
  writer.add(record);
}

// The driver wipes the copy of memory that a replay has freed, and kernels beside that run 17% slower. On an
// H100 it takes about 2 ms for each GiB.
void let_the_wiping_end() {
  std::size_t free = 0;
  std::size_t total = 0;
  if (!driver().cuMemGetInfo.attempt(&free, &total)) return;
  std::this_thread::sleep_for(std::chrono::microseconds(3 * (std::min(total - free, free) >> 20)));
}

std::uint64_t recorded_shape(const LaunchCall& launch) {
  const Shape shape = launch.shape();
  return recorder().writer().shape(shape);
}

}  // namespace

Pause::Pause() {
  if (waits_in_vain >= kMaxWaitsInVain || !wait_for_idle()) return;
  start_ = timestamp();
  tracer::suspend();
}

Pause::~Pause() {
  if (!began()) return;
  guarded(notice::kAgentFailed, [this] {
    tracer::resume();
    const std::uint64_t length = timestamp() - start_;
    selection().note_pause(std::chrono::nanoseconds(length));
    Recorder::Writer writer = recorder().writer();
    writer.add(writer.event(RecordType::replay, start_)
                   .number(length)
                   .number(correlation_)
                   .number(stream_)
                   .number(shape_)
                   .number(kernel_ns_));
  });
}

void Pause::include(const LaunchCall& launch, std::uint64_t duration_ns) {
  correlation_ = launch.correlation;
  cupti().cuptiGetStreamIdEx.attempt(launch.context, launch.config.hStream, launch.per_thread_stream ? 1 : 0,
                                     &stream_);
  shape_ = recorded_shape(launch);
  kernel_ns_ = duration_ns;
}

Measurement::Measurement(const LaunchCall& launch, Method method) : launch_(launch) {
  debug(std::string("measuring ") + launch.name);
  const OwnThreads own;
  const bool replays = method == Method::replay;
  const bool can_go_on = held_counters::belong_to(launch.context) && held_session->replays() == replays &&
                         selection().continues_turn(launch);
  if (!can_go_on) held_counters::release();
  if (should_sample() && replays && sampling.attempt([&] { sample_lines(launch, recorded_shape(launch)); })) {
    sampling.succeeded();
  }
  if (!should_count()) {
    selection().measured(launch, 0);
    return;
  }
  armed_ = counting.attempt([&] {
    if (held_session == nullptr) held_session = new CounterSession(launch.context, current_device(), replays);
    held_context = launch.context;
    held_session->start(readings());
  });
  if (armed_) return;
  held_counters::release();
  selection().failed(launch);
}

std::uint64_t Measurement::finish(bool launched) {
  if (!armed_) return 0;
  double duration = 0;
  const auto read = [&] {
    const std::optional<std::vector<double>> values = held_session->stop(readings());
    if (!values) return selection().took_pass(launch_);
    readings() = {};
    if (held_session->replays()) let_the_wiping_end();
    const std::vector<std::string>& names = held_session->plan().metrics();
    write_counters(recorded_shape(launch_), held_session->plan(), *values);
    duration =
        values->at(static_cast<std::size_t>(std::ranges::find(names, kDurationMetric) - names.begin()));
    selection().measured(launch_, duration);
    counting.succeeded();
  };
  const bool worked = launched && counting.attempt(read);
  if (!worked) selection().failed(launch_);
  if (!worked || (!selection().has_turn() && (settings().lines || held_counters::awaited())))
    held_counters::release();
  last_use = Clock::now();
  return duration > 0 ? static_cast<std::uint64_t>(duration) : 0;
}

bool can_measure() { return waits_in_vain < kMaxWaitsInVain && (should_count() || should_sample()); }

namespace held_counters {

bool exist() { return held_context != nullptr; }

bool belong_to(CUcontext context) { return held_context == context; }

bool unused_for(double seconds) {
  return Clock::now() - last_use.load() > std::chrono::duration<double>(seconds);
}

bool awaited() { return held_session != nullptr && held_session->awaited(); }

void release() {
  CUcontext context = held_context.exchange(nullptr);
  if (context == nullptr) return;
  const bool pushed = driver().cuCtxPushCurrent.attempt(context);
  delete std::exchange(held_session, nullptr);
  // The next session starts from the first pass.
  readings() = {};
  selection().end_turn();
  if (pushed) driver().cuCtxPopCurrent.attempt(&context);
}

}  // namespace held_counters

}  // namespace kw::agent
