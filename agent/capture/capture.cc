#include "capture/capture.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <thread>
#include <utility>

#include "capture/describe.h"
#include "capture/snapshot.h"
#include "capture/spool.h"
#include "core/launch.h"
#include "core/settings.h"
#include "model/collectives.h"

namespace kw::agent::capture {
namespace {

using Clock = std::chrono::steady_clock;
using Cubin = std::shared_ptr<const std::string>;

constexpr std::chrono::seconds kLongestWaitForOthers{20};
constexpr std::chrono::seconds kLongestKernel{120};  // with the probe in it
constexpr std::chrono::seconds kLongestKernelOnHostMemory{5};

struct KernelCounts {
  bool is_selected = false;
  std::uint64_t launches = 0;
  std::uint64_t attempts = 0;
};

struct State {
  Patcher* patcher = nullptr;
  std::shared_timed_mutex gate;  // calls that submit work hold it shared, and a saved launch holds it alone
  std::atomic<int> open_graphs = 0;  // waiting for the GPU would spoil a stream's capture into a graph

  std::mutex mutex;
  std::map<std::string, KernelCounts, std::less<>> counts;
  std::size_t kernels_tried = 0;
  std::map<CUmodule, Cubin> cubin_of_module;
  std::map<std::string, Cubin, std::less<>> latest_cubin_of_kernel;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// A launch that is being saved, from the beginning of its call to the end.
struct Saving {
  std::unique_lock<std::shared_timed_mutex> alone;
  captures::SavedLaunch launch;
  Cubin cubin;
  CUmodule module = nullptr;
  CUstream stream = nullptr;
  bool reaches_host_memory = false;
  std::unique_ptr<AccessTrace> trace;
  Planes planes;
};

struct Holding {
  int depth = 0;  // our own driver calls may come back to us
  bool shared = false;
  Saving* saving = nullptr;
  const std::string* just_loaded = nullptr;
};
thread_local Holding holding;

// Waits for all that the stream has been given, or without one for the whole context.
bool ends_within(std::chrono::seconds limit, CUcontext context, std::optional<CUstream> stream) {
  if (!stream && !driver().cuCtxRecordEvent.exists()) return driver().cuCtxSynchronize.attempt();
  CUevent event = nullptr;
  driver().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
  int status = stream ? driver().cuEventRecord.status(event, *stream)
                      : driver().cuCtxRecordEvent.status(context, event);
  for (const Clock::time_point end = Clock::now() + limit;
       status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY;) {
    status = driver().cuEventQuery.status(event);
    if (status != CUDA_ERROR_NOT_READY || Clock::now() > end) break;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  driver().cuEventDestroy.attempt(event);
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY)
    driver().library.fail("the GPU's work", status);
  return status == CUDA_SUCCESS;
}

// The launch's ordinal, if it is one to save.
std::optional<std::uint64_t> choose(const char* name) {
  const std::lock_guard lock(state().mutex);
  auto found = state().counts.find(std::string_view(name));
  if (found == state().counts.end())
    found = state().counts.emplace(name, KernelCounts{settings().selects(name)}).first;
  KernelCounts& counts = found->second;
  if (!counts.is_selected || counts.attempts >= settings().count) return std::nullopt;
  if (state().open_graphs > 0) {
    refuse(name, "it is launched in a CUDA graph; run the program once with its graphs turned off");
    return std::nullopt;
  }
  if (counts.launches++ < settings().skip) {
    refuse(name, "it was launched no more often than --skip lets pass");
    return std::nullopt;
  }
  if (counts.attempts++ == 0 && ++state().kernels_tried > captures::spool::kMostKernels) {
    counts.is_selected = false;
    refuse(name, "a process saves at most " + std::to_string(captures::spool::kMostKernels) +
                     " kernels; choose fewer with --kernel");
    return std::nullopt;
  }
  return counts.launches - 1;
}

Cubin cubin_of(CUmodule module, const char* name) {
  const std::lock_guard lock(state().mutex);
  if (const auto found = state().cubin_of_module.find(module); found != state().cubin_of_module.end())
    return found->second;
  const auto found = state().latest_cubin_of_kernel.find(std::string_view(name));
  if (found == state().latest_cubin_of_kernel.end()) throw Failure("the driver did not show its code");
  return found->second;
}

bool points_to_host_memory(const captures::SavedLaunch& launch) {
  for (std::string_view bytes : launch.arguments) {
    for (CUdeviceptr word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
      unsigned type = 0;
      if (word > UINT32_MAX &&
          driver().cuPointerGetAttribute.attempt(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word) &&
          type == CU_MEMORYTYPE_HOST)
        return true;
    }
  }
  return false;
}

std::unique_ptr<Saving> begin_saving(const LaunchCall& call, std::uint64_t ordinal) {
  if (is_communication(call.name)) throw Failure("it waits for other GPUs, which a replay would not have");
  auto saving = std::make_unique<Saving>();
  saving->alone = std::unique_lock(state().gate, kLongestWaitForOthers);
  if (!saving->alone || state().open_graphs > 0 ||
      !ends_within(kLongestWaitForOthers, call.context, std::nullopt))
    throw Failure("the program's other work on the GPU did not end, so the kernel could not run alone");
  debug(std::string("saving ") + call.name);

  CUfunction function = call.loaded_function();
  driver().cuFuncLoad.attempt(function);
  driver().cuFuncGetModule(&saving->module, function);
  saving->cubin = cubin_of(saving->module, call.name);
  const KernelCode code = read_kernel(*saving->cubin, call.name);
  if (code.uses_textures) throw Failure("it uses textures or surfaces, which are not saved");
  saving->launch = describe(call, function, saving->module, code);
  saving->launch.ordinal = ordinal;
  saving->reaches_host_memory = points_to_host_memory(saving->launch);
  saving->stream =
      call.config.hStream == nullptr && call.per_thread_stream ? CU_STREAM_PER_THREAD : call.config.hStream;

  // The probe needs registers, so the blocks of a cooperative launch might no longer all fit.
  saving->launch.is_traced =
      state().patcher != nullptr && !code.uses_bulk_copies && !saving->launch.is_cooperative;
  if (saving->launch.is_traced) {
    saving->trace = std::make_unique<AccessTrace>();
    state().patcher->patch(call.context, saving->module, saving->trace->table());
  } else {
    find_reachable_memory(saving->launch);
    saving->planes.before = read_pages(saving->launch);
  }
  debug("ready");
  return saving;
}

void end_saving(Saving& saving, CUcontext context, CUresult result) {
  const bool was_probed = saving.trace && state().patcher->disarm();
  const auto limit = saving.reaches_host_memory ? kLongestKernelOnHostMemory : kLongestKernel;
  if (result == CUDA_SUCCESS && !ends_within(limit, context, saving.stream)) {
    static_cast<void>(
        saving.trace.release());  // NOLINT(bugprone-unused-return-value): the kernel still uses it
    throw Failure("it did not end within " + std::to_string(limit.count()) +
                  " s; it may wait for the host or for another stream");
  }
  debug("ended");
  if (saving.trace) state().patcher->unpatch(saving.module);
  if (result != CUDA_SUCCESS) driver().library.fail("its launch", result);
  if (saving.trace && !was_probed) throw Failure("the Sanitizer API did not trace it; try --whole");
  if (saving.trace) {
    saving.planes = saving.trace->collect(saving.launch);
  } else {
    saving.planes.after = read_pages(saving.launch);
  }
  save(saving.launch, *saving.cubin, saving.planes);
  debug("saved " + std::to_string(saving.launch.saved_bytes()) + " bytes");
}

// "cuLaunchKernel" for "cuLaunchKernel_ptsz".
std::string_view plain_name(const DriverCall& data) {
  const std::string_view name = data.function != nullptr ? data.function : "";
  return name.substr(0, name.find('_'));
}

std::optional<LaunchCall::Call> as_launch(std::string_view call) {
  if (call == "cuLaunchKernel") return LaunchCall::Call::plain;
  if (call == "cuLaunchKernelEx") return LaunchCall::Call::extended;
  if (call == "cuLaunchCooperativeKernel") return LaunchCall::Call::cooperative;
  return std::nullopt;
}

void enter_launch(LaunchCall call) {
  try {
    if (*call.name == '\0' && !driver().cuFuncGetName.attempt(&call.name, call.function))
      driver().cuKernelGetName(&call.name, reinterpret_cast<CUkernel>(call.function));
    if (const auto ordinal = choose(call.name)) holding.saving = begin_saving(call, *ordinal).release();
  } catch (const std::exception& error) {
    refuse(call.name, error.what());
  }
}

void enter_call(const DriverCall& data) {
  const std::string_view call = plain_name(data);
  const std::optional<LaunchCall::Call> launch = as_launch(call);
  holding.just_loaded = nullptr;
  if (launch)
    enter_launch(LaunchCall(
        *launch,
        {.functionName = data.function, .functionParams = data.parameters, .context = data.context}));
  if (call == "cuGraphLaunch") note(captures::spool::kLaunchedAGraph);
  holding.shared =
      holding.saving == nullptr &&
      (launch || call.starts_with("cuMemcpy") || call.starts_with("cuMemset") ||
       call.starts_with("cuMemFree") || call == "cuGraphLaunch" || call.starts_with("cuStreamBeginCapture"));
  if (holding.shared) state().gate.lock_shared();
}

// Triton's variants of a kernel share its name, and CUPTI does not say which module a cubin became.
void name_loaded_module(const DriverCall& data) {
  const std::lock_guard lock(state().mutex);
  for (const auto& [name, cubin] : state().latest_cubin_of_kernel) {
    // Each form of the call begins with this parameter.
    if (cubin.get() == holding.just_loaded)
      state().cubin_of_module[*static_cast<const cuModuleLoadData_params*>(data.parameters)->module] = cubin;
  }
}

void leave_call(const DriverCall& data) {
  const std::string_view call = plain_name(data);
  const CUresult result = data.result != nullptr ? *static_cast<const CUresult*>(data.result) : CUDA_SUCCESS;
  if (call.starts_with("cuStreamBeginCapture") && result == CUDA_SUCCESS) ++state().open_graphs;
  if (call == "cuStreamEndCapture" &&
      (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
       result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
    --state().open_graphs;
  if (call.starts_with("cuModuleLoad") && result == CUDA_SUCCESS) name_loaded_module(data);
  if (std::exchange(holding.shared, false)) state().gate.unlock_shared();
  if (const std::unique_ptr<Saving> saving{std::exchange(holding.saving, nullptr)}) {
    try {
      end_saving(*saving, data.context, result);
    } catch (const std::exception& error) {
      refuse(saving->launch.symbol, error.what());
    }
  }
}

void on_cupti(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId /*id*/, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    return on_driver_call({call.callbackSite == CUPTI_API_ENTER, call.functionName, call.functionParams,
                           call.functionReturnValue, call.context});
  }
  const auto& loaded = *static_cast<const CUpti_ModuleResourceData*>(
      static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor);
  on_module_loaded(nullptr, {loaded.pCubin, loaded.cubinSize});
}

void listen_to_cupti() {
  CUpti_SubscriberHandle subscriber = nullptr;
  cupti().cuptiSubscribe(&subscriber, on_cupti, nullptr);
  cupti().cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
  cupti().cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
}

}  // namespace

bool is_wanted() { return !spool_folder().empty(); }

void install() noexcept {
  note(captures::spool::kStarted);
  try {
    if (environment(captures::spool::kWhole).empty()) state().patcher = listen_to_sanitizer();
  } catch (const Failure& failure) {
    debug(failure.what());
  }
  try {
    if (state().patcher == nullptr) listen_to_cupti();
  } catch (const Failure& failure) {
    refuse("", failure.what());
  }
}

void on_driver_call(const DriverCall& data) noexcept {
  if (data.is_beginning) {
    if (holding.depth++ == 0) enter_call(data);
  } else if (holding.depth > 0) {
    if (holding.depth == 1) leave_call(data);
    --holding.depth;
  }
}

void on_module_loaded(CUmodule module, std::string_view cubin) noexcept {
  try {
    std::vector<std::string> kernels = kernels_in(cubin);
    std::erase_if(kernels, [](const std::string& name) { return !settings().selects(name.c_str()); });
    const std::lock_guard lock(state().mutex);
    state().cubin_of_module.erase(module);
    if (kernels.empty()) return;
    const Cubin copy = std::make_shared<std::string>(cubin);
    if (module != nullptr) state().cubin_of_module[module] = copy;
    for (const std::string& name : kernels) state().latest_cubin_of_kernel[name] = copy;
    holding.just_loaded = copy.get();
  } catch (const std::exception& error) {
    debug(error.what());
  }
}

#ifndef KERNWRIGHT_HAS_BLOCK_MAP
Patcher* listen_to_sanitizer() { throw Failure("the agent was built without nvcc or the Sanitizer API"); }
#endif

}  // namespace kw::agent::capture
