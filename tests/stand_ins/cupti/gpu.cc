// The driver's launch call and CUPTI's callbacks and activity records. Every kernel takes 10 us.
#include "gpu.h"

#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <utility>

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("STAND_IN_FAULT");
  return fault != nullptr && name == fault;
}

namespace {

constexpr std::uint64_t kKernelNs = 10'000;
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
  std::uint64_t busy_until = 0;
  std::size_t dropped = 0;
};

State& gpu = *new State;  // the agent still calls during exit

CUcontext the_context() { return reinterpret_cast<CUcontext>(&gpu); }

std::uint64_t now() {
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (gpu.callbacks.contains({domain, id})) gpu.callback(nullptr, domain, id, data);
}

void trace_kernel(const char* name, unsigned blocks, std::uint32_t correlation) {
  const std::lock_guard lock(gpu.mutex);
  if (!gpu.kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) return;
  if (has_fault("drops") && correlation % 2 == 0) {
    ++gpu.dropped;
    return;
  }
  CUpti_ActivityKernel9& kernel = gpu.pending.emplace_back().kernel;
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  kernel.name = name;
  kernel.start = std::max(now(), gpu.busy_until);
  kernel.end = gpu.busy_until = kernel.start + kKernelNs;
  kernel.gridX = static_cast<std::int32_t>(blocks);
  kernel.blockX = 256;
  kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
  kernel.registersPerThread = 32;
  kernel.correlationId = correlation;
}

void trace_call(std::uint64_t start, std::uint32_t correlation) {
  const std::lock_guard lock(gpu.mutex);
  if (!gpu.kinds.contains(CUPTI_ACTIVITY_KIND_DRIVER)) return;
  gpu.pending.emplace_back().call = {CUPTI_ACTIVITY_KIND_DRIVER, kLaunch, start, now(), 1, 1, correlation};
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

void stand_in_launch(const char* name, unsigned blocks) {
  cuLaunchKernel_params parameters{nullptr, blocks, 1, 1, 256, 1, 1};
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{
      .callbackSite = CUPTI_API_ENTER, .functionParams = &parameters, .functionReturnValue = &result};
  data.context = the_context();
  locked([&] {
    data.symbolName = gpu.names.insert(name).first->c_str();
    data.correlationId = ++gpu.correlation;
  });
  const std::uint64_t start = now();
  notify(CUPTI_CB_DOMAIN_DRIVER_API, kLaunch, &data);
  if (!replay_for_counters(blocks)) trace_kernel(data.symbolName, blocks, data.correlationId);
  data.callbackSite = CUPTI_API_EXIT;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, kLaunch, &data);
  trace_call(start, data.correlationId);
}

void stand_in_pin(std::size_t bytes) {
  cuMemHostAlloc_params parameters{nullptr, bytes, 0};
  CUresult result = CUDA_SUCCESS;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    const CUpti_CallbackData data{
        .callbackSite = site, .functionParams = &parameters, .functionReturnValue = &result};
    notify(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc, &data);
  }
}

void stand_in_start() {
  if (const char* agent = std::getenv("CUDA_INJECTION64_PATH")) {
    reinterpret_cast<int (*)()>(dlsym(dlopen(agent, RTLD_NOW), "InitializeInjection"))();
  }
  const CUpti_ResourceData created{.context = the_context()};
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &created);
}

CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }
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
  if (has_fault("taken")) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return give(&gpu.callback, callback);
}
CUptiResult cuptiEnableCallback(std::uint32_t /*on*/, CUpti_SubscriberHandle /*subscriber*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return locked([&] { gpu.callbacks.emplace(domain, id); });
}
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return CUPTI_ERROR_INVALID_PARAMETER;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc) return give(name, "cuMemHostAlloc");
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
