// Names, numbers and offsets are those of cupti_activity.h, and are the same in CUDA 12 and 13.
#include "stopwatch.h"

#include <algorithm>
#include <mutex>
#include <semaphore>

#include "base/host.h"
#include "profiles/agent/protocol.h"

namespace kw::replayer {
namespace {

constexpr int kConcurrentKernel = 10;
constexpr std::size_t kBufferBytes = 1 << 20;
constexpr std::size_t kStartOffset = 16;  // in CUpti_ActivityKernel9 and later
constexpr std::size_t kEndOffset = 24;

// CUPTI's callbacks take no context.
int (*next_record)(std::uint8_t*, std::size_t, std::uint8_t**) = nullptr;
std::mutex mutex;
std::vector<std::pair<std::uint64_t, std::uint64_t>> spans;

void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *buffer = new std::uint8_t[kBufferBytes];
  *size = kBufferBytes;
  *most_records = 0;
}

void take_buffer(Handle /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                 std::size_t used) {
  const std::lock_guard lock(mutex);
  for (std::uint8_t* record = nullptr; used != 0 && next_record(buffer, used, &record) == 0;) {
    const ByteReader fields({record, buffer + used});
    if (fields.at<int>(0) == kConcurrentKernel)
      spans.emplace_back(fields.at<std::uint64_t>(kStartOffset), fields.at<std::uint64_t>(kEndOffset));
  }
  delete[] buffer;
}

// The agent, which lies beside us, knows which copy suits the driver.
std::string cupti_path() {
  const auto agent = runtime::SharedLibrary::open({this_program().parent_path() / "libkernwright-agent.so"});
  std::string path;
  const agent_protocol::QueryRow take = [](void* found, const char* first, const char*, const char*) {
    *static_cast<std::string*>(found) = first;
  };
  const auto query =
      agent.require<std::remove_pointer_t<agent_protocol::Query>>(agent_protocol::kQuerySymbol);
  if (const char* refusal = query("cupti", "", "", take, &path)) throw Error(refusal);
  return path;
}

std::optional<runtime::StatusApi> open_cupti() {
  try {
    runtime::StatusApi api(runtime::SharedLibrary::open({cupti_path()}),
                           [](const runtime::SharedLibrary&, int) -> const char* { return nullptr; });
    next_record =
        api.library().require<int(std::uint8_t*, std::size_t, std::uint8_t**)>("cuptiActivityGetNextRecord");
    api.call("cuptiActivityRegisterCallbacks", &lend_buffer, &take_buffer);
    api.call("cuptiActivityEnable", kConcurrentKernel);
    return api;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Stopwatch::Stopwatch(const Gpu& gpu) : gpu_(gpu), cupti_(gpu.is_amd() ? std::nullopt : open_cupti()) {}

std::vector<double> Stopwatch::time(const Work& work) {
  if (auto nanoseconds = cupti_ ? time_by_cupti(work) : std::nullopt) return std::move(*nanoseconds);
  cupti_.reset();
  return time_by_events(work);
}

std::optional<std::vector<double>> Stopwatch::time_by_cupti(const Work& work) const {
  const auto collect = [&] {
    gpu_.wait();
    cupti_->call("cuptiActivityFlushAll", 1U);
    const std::lock_guard lock(mutex);
    return std::exchange(spans, {});
  };
  collect();
  std::size_t launches = 0;
  work([&](const std::function<void()>& launch) {
    launch();
    ++launches;
  });
  auto recorded = collect();
  std::ranges::sort(recorded);
  std::vector<double> nanoseconds;
  for (const auto& [start, end] : recorded) {
    if (start == 0 || end <= start) return std::nullopt;
    nanoseconds.push_back(static_cast<double>(end - start));
  }
  return nanoseconds.size() == launches ? std::optional(nanoseconds) : std::nullopt;
}

std::vector<double> Stopwatch::time_by_events(const Work& work) const {
  std::vector<std::pair<Handle, Handle>> events;
  work([&](const std::function<void()>& launch) {
    // The stream is held until all three are queued, or the events would time the host. It is not held for
    // ever, since a launch may wait for the stream, as under CUDA_LAUNCH_BLOCKING.
    static std::counting_semaphore<> queued(0);
    gpu_.call_on_host(
        [](void*) { static_cast<void>(queued.try_acquire_for(std::chrono::milliseconds(50))); });
    Handle first = gpu_.record_event();
    launch();
    events.emplace_back(first, gpu_.record_event());
    queued.release();
  });
  gpu_.wait();
  std::vector<double> nanoseconds;
  for (const auto& [first, second] : events) nanoseconds.push_back(gpu_.nanoseconds_between(first, second));
  return nanoseconds;
}

}  // namespace kw::replayer
