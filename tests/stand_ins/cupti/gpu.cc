// The driver's launch call and CUPTI's callbacks and activity records. A kernel takes as long as it is told
// to.
#include "gpu.h"

#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("STAND_IN_FAULT");
  return fault != nullptr && name == fault;
}

namespace {

constexpr CUpti_CallbackId kLaunch = CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;

union Activity {
  CUpti_ActivityKernel9 kernel;
  CUpti_ActivityAPI call;
};

struct State {
  std::recursive_mutex mutex;
  CUpti_CallbackFunc callback = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_buffer = nullptr;
  std::deque<Activity> pending;
  std::set<std::string> names;
  std::uint32_t correlation = 0;
  std::map<std::uint32_t, std::uint64_t> busy_until;  // by stream
  std::size_t dropped = 0;
};

State& gpu = *new State;  // the agent still calls during exit
// Not on the heap, which Debian's Python has below 4 GiB, where no driver puts memory.
std::uint64_t pinned = 0;

CUcontext the_context() { return reinterpret_cast<CUcontext>(&gpu); }

std::uint64_t now() {
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  std::unique_lock lock(gpu.mutex);
  const CUpti_CallbackFunc callback = gpu.callbacks.contains({domain, id}) ? gpu.callback : nullptr;
  lock.unlock();
  if (callback != nullptr) callback(nullptr, domain, id, data);
}

void trace_kernel(const char* name, unsigned blocks, std::uint64_t nanoseconds, std::uint32_t stream,
                  std::uint32_t correlation) {
  const std::lock_guard lock(gpu.mutex);
  if (!gpu.kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) return;
  if (has_fault("drops") && correlation % 2 == 0) {
    ++gpu.dropped;
    return;
  }
  CUpti_ActivityKernel9& kernel = gpu.pending.emplace_back().kernel;
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  kernel.name = name;
  kernel.streamId = stream;
  kernel.start = std::max(now(), gpu.busy_until[stream]);
  kernel.end = gpu.busy_until[stream] = kernel.start + nanoseconds;
  note_load(kernel.start, kernel.end);
  kernel.gridX = static_cast<std::int32_t>(blocks);
  kernel.blockX = 256;
  kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
  kernel.registersPerThread = 32;
  kernel.correlationId = correlation;
}

void trace_call(CUpti_CallbackId id, std::uint64_t start, std::uint32_t correlation) {
  const std::lock_guard lock(gpu.mutex);
  if (!gpu.kinds.contains(CUPTI_ACTIVITY_KIND_DRIVER)) return;
  gpu.pending.emplace_back().call = {CUPTI_ACTIVITY_KIND_DRIVER,           id,         start, now(), 1,
                                     static_cast<std::uint32_t>(gettid()), correlation};
}

// A call of the program's, between the callbacks that announce it.
template <class Work>
void driver_call(CUpti_CallbackId id, const void* parameters, const char* kernel, Work work) {
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{
      .callbackSite = CUPTI_API_ENTER, .functionParams = parameters, .functionReturnValue = &result};
  data.context = the_context();
  {
    const std::lock_guard lock(gpu.mutex);
    data.symbolName = gpu.names.insert(kernel).first->c_str();
    data.correlationId = ++gpu.correlation;
  }
  const std::uint64_t start = now();
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  work(data);
  data.callbackSite = CUPTI_API_EXIT;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  trace_call(id, start, data.correlationId);
}

std::uint64_t idle_at() {
  const std::lock_guard lock(gpu.mutex);
  std::uint64_t last = 0;
  for (const auto& [stream, time] : gpu.busy_until) last = std::max(last, time);
  return last;
}

template <class T, class Result = CUptiResult>
Result give(T* to, T value) {
  *to = value;
  return Result{};
}

template <class Change>
CUptiResult locked(Change change) {
  const std::lock_guard lock(gpu.mutex);
  change();
  return CUPTI_SUCCESS;
}

}  // namespace

extern "C" {

void stand_in_launch(const char* name, unsigned blocks, unsigned microseconds, std::uint32_t stream,
                     bool takes_pinned) {
  void* pointer = takes_pinned ? &pinned : nullptr;
  void* argument = static_cast<void*>(&pointer);
  auto* handle = reinterpret_cast<CUstream>(std::uintptr_t{stream} << 8);  // NOLINT(*-no-int-to-ptr)
  const cuLaunchKernel_params parameters{nullptr, blocks, 1, 1, 256, 1, 1, 0, handle, &argument};
  driver_call(kLaunch, &parameters, name, [&](const CUpti_CallbackData& data) {
    if (!replay_for_counters(blocks, microseconds * 1e3))
      trace_kernel(data.symbolName, blocks, microseconds * std::uint64_t{1000}, stream, data.correlationId);
  });
}

void stand_in_pin(std::size_t bytes) {
  const cuMemHostAlloc_params parameters{nullptr, bytes, 0};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc, &parameters, "", [](const CUpti_CallbackData&) {});
}

void stand_in_create_stream() {
  const cuStreamCreate_params parameters{nullptr, CU_STREAM_DEFAULT};
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuStreamCreate, &parameters, "", [](const CUpti_CallbackData&) {});
}

void stand_in_sync() {
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, nullptr, "",
              [](const CUpti_CallbackData&) { cuCtxSynchronize(); });
}

bool stand_in_is_watched() {
  const std::lock_guard lock(gpu.mutex);
  return gpu.callback != nullptr || !gpu.kinds.empty();
}

void stand_in_start() {
  if (const char* agent = std::getenv("CUDA_INJECTION64_PATH")) {
    reinterpret_cast<int (*)()>(dlsym(dlopen(agent, RTLD_NOW), "InitializeInjection"))();
  }
  const CUpti_ResourceData created{.context = the_context()};
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &created);
}

void stand_in_load(const char* cubin, std::size_t size) {
  CUpti_ModuleResourceData module{.cubinSize = size, .pCubin = cubin};
  const CUpti_ResourceData loaded{.context = the_context(), .resourceDescriptor = &module};
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &loaded);
}

CUresult cuCtxSynchronize() {
  while (now() < idle_at()) std::this_thread::yield();
  return CUDA_SUCCESS;
}
CUresult cuStreamIsCapturing(CUstream /*stream*/, CUstreamCaptureStatus* /*status*/) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent* /*event*/, unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuCtxRecordEvent(CUcontext /*context*/, CUevent /*event*/) { return CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent /*event*/) { return now() < idle_at() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }
CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  *total = std::size_t{80} << 30;
  return give<std::size_t, CUresult>(
      free, *total - (std::size_t{has_fault("full") || has_fault("slow-start") ? 60U : 1U} << 30));
}
CUresult cuFuncGetParamInfo(CUfunction /*function*/, std::size_t index, std::size_t* /*offset*/,
                            std::size_t* size) {
  return index == 0 ? give<std::size_t, CUresult>(size, sizeof(void*)) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute /*which*/, CUdeviceptr address) {
  if (address != reinterpret_cast<CUdeviceptr>(&pinned)) return CUDA_ERROR_INVALID_VALUE;
  return give<unsigned, CUresult>(static_cast<unsigned*>(value), CU_MEMORYTYPE_HOST);
}
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice /*device*/) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  std::snprintf(uuid->bytes, sizeof uuid->bytes, "%s", visible != nullptr ? visible : "0");
  return CUDA_SUCCESS;
}
CUresult cuCtxGetDevice(CUdevice* device) { return give<CUdevice, CUresult>(device, 0); }
CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, static_cast<std::size_t>(size), "Stand-in");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*device*/) {
  *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
  if (which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *value = 132;
  return CUDA_SUCCESS;
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction /*function*/) {
  return give<int, CUresult>(value, which == CU_FUNC_ATTRIBUTE_NUM_REGS ? 32 : 0);
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  return give<std::uint32_t>(version, CUPTI_API_VERSION);
}
CUptiResult cuptiGetTimestamp(std::uint64_t* time) { return give(time, now()); }
CUptiResult cuptiGetDeviceId(CUcontext /*context*/, std::uint32_t* device) { return give(device, 0U); }

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback,
                           void* /*user*/) {
  if (has_fault("taken") || gpu.callback != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return give(&gpu.callback, callback);
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*subscriber*/) {
  return locked([] {
    gpu.callbacks.clear();
    gpu.callback = nullptr;
  });
}
CUptiResult cuptiEnableCallback(std::uint32_t /*on*/, CUpti_SubscriberHandle /*subscriber*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return locked([&] { gpu.callbacks.emplace(domain, id); });
}
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return CUPTI_ERROR_INVALID_PARAMETER;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc) return give(name, "cuMemHostAlloc");
  if (id == CUPTI_DRIVER_TRACE_CBID_cuStreamCreate) return give(name, "cuStreamCreate");
  if (id == CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize) return give(name, "cuCtxSynchronize");
  if (id != kLaunch) return CUPTI_ERROR_INVALID_PARAMETER;
  return give(name, "cuLaunchKernel");
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  gpu.request_buffer = request;
  return give(&gpu.complete_buffer, complete);
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (has_fault("no-trace")) return CUPTI_ERROR_NOT_SUPPORTED;
  return locked([&] { gpu.kinds.insert(kind); });
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return locked([&] { gpu.kinds.erase(kind); });
}
CUptiResult cuptiActivityFlushAll(std::uint32_t /*flags*/) {
  return locked([] {
    while (!gpu.pending.empty()) {
      std::uint8_t* buffer = nullptr;
      std::size_t size = 0;
      std::size_t max_records = 0;
      std::size_t used = 0;
      gpu.request_buffer(&buffer, &size, &max_records);
      for (; !gpu.pending.empty() && used + sizeof(Activity) <= size; used += sizeof(Activity)) {
        std::memcpy(buffer + used, &gpu.pending.front(), sizeof(Activity));
        gpu.pending.pop_front();
      }
      gpu.complete_buffer(nullptr, 0, buffer, size, used);
    }
  });
}
CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t used, CUpti_Activity** record) {
  std::uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof(Activity);
  if (next == buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return give(record, reinterpret_cast<CUpti_Activity*>(next));
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
  return give(dropped, std::exchange(gpu.dropped, 0));
}

}  // extern "C"
