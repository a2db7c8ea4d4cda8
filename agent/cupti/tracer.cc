#include "cupti/tracer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "core/nvidia.h"
#include "core/own_threads.h"
#include "core/recorder.h"
#include "core/settings.h"
#include "cupti/activity.h"

namespace kw::agent::tracer {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kFlushPeriod{100};
constexpr std::size_t kMinBufferBytes = 2 << 10;
constexpr std::size_t kMaxBufferBytes = 256 << 10;

constexpr std::array kDeviceKinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                     CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr std::array kHostKinds = {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                                   CUPTI_ACTIVITY_KIND_MARKER};

struct Tracing {
  std::atomic<bool> recording = false;
  std::atomic<bool> follows_migrations = false;
  std::atomic<std::uint64_t> unfinished = 0;
  std::atomic<std::uint64_t> buffers_returned = 0;

  std::mutex flush_mutex;
  std::condition_variable wake;
  std::atomic<int> finished = 0;  // recordings
};

Tracing& state() {
  static auto* const instance = new Tracing;
  return *instance;
}

// CUPTI keeps a buffer until it has no unfinished record, which on a busy GPU means until it is
// full. Sizing each to last about one flush period bounds what a kill can take with it.
std::size_t next_buffer_bytes() {
  thread_local std::size_t bytes = kMinBufferBytes;
  thread_local Clock::time_point last_request;
  const Clock::time_point now = Clock::now();
  const Clock::duration lasted = now - last_request;
  last_request = now;
  if (lasted < kFlushPeriod / 4) {
    bytes *= 2;
  } else if (lasted > kFlushPeriod * 2) {
    bytes = kMinBufferBytes;
  }
  bytes = std::min(bytes, kMaxBufferBytes);
  return bytes;
}

void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *size = next_buffer_bytes();
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));  // if null, CUPTI counts the drops
  *max_records = 0;
}

void take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t,
                 std::size_t used) {
  ++state().buffers_returned;
  guarded(kwrun::notice::kAgentFailed, [&] {
    std::size_t dropped = 0;
    cupti().cuptiActivityGetNumDroppedRecords.attempt(context, stream, &dropped);
    Recorder::Writer writer = recorder().writer();
    if (dropped != 0) writer.add(Record(RecordType::dropped).number(dropped));
    CUpti_Activity* activity = nullptr;
    while (used != 0 && cupti().cuptiActivityGetNextRecord.attempt(buffer, used, &activity)) {
      if (!write_activity(writer, *activity)) ++state().unfinished;
    }
  });
  std::free(buffer);
}

void flush_until_finished(void (*on_tick)(), int finished_before) {
  std::unique_lock lock(state().flush_mutex);
  while (!state().wake.wait_for(lock, kFlushPeriod, [&] { return state().finished != finished_before; })) {
    guarded(kwrun::notice::kAgentFailed, flush);
    guarded(kwrun::notice::kAgentFailed, on_tick);
  }
}

void silence_trivial_calls() {
  for (CUpti_CallbackId id = 1; id < CUPTI_RUNTIME_TRACE_CBID_SIZE; ++id) {
    if (is_trivial_call(api_name(CUPTI_CB_DOMAIN_RUNTIME_API, id))) {
      cupti().cuptiActivityEnableRuntimeApi.attempt(id, 0);
    }
  }
  for (CUpti_CallbackId id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; ++id) {
    if (is_trivial_call(api_name(CUPTI_CB_DOMAIN_DRIVER_API, id))) {
      cupti().cuptiActivityEnableDriverApi.attempt(id, 0);
    }
  }
}

// CUPTI has one pair of buffer callbacks, and gives it silently to whoever asked last. To learn
// whether it is still ours, ask for a record and see whether it arrives.
bool buffers_still_reach_us() {
  const std::uint64_t before = state().buffers_returned;
  if (!cupti().cuptiActivityEnableAndDump.attempt(CUPTI_ACTIVITY_KIND_DEVICE)) return true;
  cupti().cuptiActivityFlushAll.attempt(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return state().buffers_returned != before;
}

}  // namespace

void install(void (*on_tick)()) {
  const OwnThreads own;
  cupti().cuptiSetThreadIdType.attempt(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  cupti().cuptiActivityRegisterCallbacks(lend_buffer, take_buffer);
  std::thread(flush_until_finished, on_tick, state().finished.load()).detach();
}

void start() {
  if (state().recording.exchange(true)) return;
  const OwnThreads own;
  for (const CUpti_ActivityKind kind : kDeviceKinds) cupti().cuptiActivityEnable(kind);
  if (!settings().api_calls) return;
  for (const CUpti_ActivityKind kind : kHostKinds) cupti().cuptiActivityEnable(kind);
  // A thread that is inside a call as that is silenced gives all its later calls the same correlation.
  if (!settings().attached && !settings().between_hooks) silence_trivial_calls();
}

void stop() {
  if (!state().recording.exchange(false)) return;
  for (const CUpti_ActivityKind kind : kDeviceKinds) cupti().cuptiActivityDisable.attempt(kind);
  for (const CUpti_ActivityKind kind : kHostKinds) cupti().cuptiActivityDisable.attempt(kind);
  if (settings().attached && state().follows_migrations.exchange(false))
    cupti().cuptiActivityDisable.attempt(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  flush();
}

bool recording() { return state().recording; }

void follow_migrations() {
  if (!recording() || state().follows_migrations.exchange(true)) return;
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  for (const auto kind : {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT}) {
    counters.push_back({CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, kind, 0, 1});
  }
  const OwnThreads own;
  cupti().cuptiActivityConfigureUnifiedMemoryCounter(counters.data(),
                                                     static_cast<std::uint32_t>(counters.size()));
  cupti().cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

void suspend() {
  for (const CUpti_ActivityKind kind : kDeviceKinds) cupti().cuptiActivityDisable.attempt(kind);
}

void resume() {
  if (!recording()) return;
  for (const CUpti_ActivityKind kind : kDeviceKinds) cupti().cuptiActivityEnable(kind);
}

void flush() {
  cupti().cuptiActivityFlushAll.attempt(0);
  recorder().flush();
}

void finish() {
  {
    const std::lock_guard lock(state().flush_mutex);
    ++state().finished;
  }
  state().wake.notify_all();
  cupti().cuptiActivityFlushAll.attempt(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (const std::uint64_t count = state().unfinished.exchange(0); count != 0 && !settings().attached) {
    recorder().notice(kwrun::notice::kUnfinished, std::to_string(count));
  }
  if (!buffers_still_reach_us()) {
    recorder().notice(kwrun::notice::kCuptiTaken, "it took over the trace while the program ran");
  }
  cupti().cuptiActivityDisable.attempt(CUPTI_ACTIVITY_KIND_DEVICE);
}

}  // namespace kw::agent::tracer
