#include "core/callbacks.h"

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <thread>
#include <utility>

#include "core/hazards.h"
#include "core/launch.h"
#include "core/nvidia.h"
#include "core/origins.h"
#include "core/recorder.h"
#include "core/selection.h"
#include "core/settings.h"
#include "cupti/activity.h"
#include "cupti/counters.h"
#include "cupti/graphs.h"
#include "cupti/load.h"
#include "cupti/modules.h"
#include "cupti/replay.h"
#include "cupti/tracer.h"
#include "python/frames.h"

namespace kw::agent {
namespace {

namespace notice = kwrun::notice;

// Held counters are given back at the program's next call after the first of these, where the time
// can be cut from the timeline, or from our own thread after the second.
constexpr double kSecondsToKeepCounters = 0.5;
constexpr double kSecondsToKeepCountersWhenIdle = 3;

enum class Role : std::uint8_t {
  ignored,
  launch,
  cooperative_launch,
  extended_launch,
  other_work,
  waiting,
  pinned_allocation,
  managed_allocation,
  peer_memory,
  stream_creation,
  begin_capture,
  end_capture,
  graph_instantiate,
  graph_launch,
  graph_change,
  graph_destroy,
  profiler_start,
  profiler_stop,
};

Role role_of(std::string_view call) {
  if (settings().between_hooks && call == "cuProfilerStart") return Role::profiler_start;
  if (settings().between_hooks && call == "cuProfilerStop") return Role::profiler_stop;
  if (call == "cuMemAllocManaged") return Role::managed_allocation;
  if (!can_measure() && !wants_origins() && settings().load_interval_us == 0) return Role::ignored;
  if (call.ends_with("Synchronize") || call == "cuMemAlloc" || call == "cuMemFree") return Role::waiting;
  if (call == "cuLaunchKernel") return Role::launch;
  if (call == "cuLaunchCooperativeKernel") return Role::cooperative_launch;
  if (call == "cuLaunchKernelEx") return Role::extended_launch;
  if (call.starts_with("cuMemcpy") || call.starts_with("cuMemset")) return Role::other_work;
  if (call == "cuMemHostAlloc" || call == "cuMemAllocHost") return Role::pinned_allocation;
  if (call == "cuMemHostRegister" || call == "cuCtxEnablePeerAccess" || call.starts_with("cuIpc") ||
      call.ends_with("ShareableHandle")) {
    return Role::peer_memory;
  }
  if (call.starts_with("cuStreamCreate")) return Role::stream_creation;
  if (call.starts_with("cuStreamBeginCapture")) return Role::begin_capture;
  if (call == "cuStreamEndCapture") return Role::end_capture;
  if (call.starts_with("cuGraphInstantiate")) return Role::graph_instantiate;
  if (call == "cuGraphLaunch") return Role::graph_launch;
  if (call == "cuGraphExecDestroy") return Role::graph_destroy;
  const bool changes_graph = call.starts_with("cuGraphExec") && !call.starts_with("cuGraphExecGet");
  return changes_graph || call == "cuGraphNodeSetEnabled" ? Role::graph_change : Role::ignored;
}

bool gives_work(Role role) {
  return role == Role::launch || role == Role::cooperative_launch || role == Role::extended_launch ||
         role == Role::other_work || role == Role::graph_launch;
}

struct Subscription {
  CUpti_SubscriberHandle subscriber = nullptr;
  std::array<Role, 2048> roles{};  // by callback id, with room for a newer driver's
  // Replay puts all of the GPU's memory back between passes, which would undo the work of other
  // threads. Calls that submit work hold this shared, and a replay holds it alone.
  std::shared_timed_mutex gate;
  // Waiting for the GPU while any stream is being captured into a graph would spoil the capture.
  std::atomic<int> open_captures = 0;
  std::atomic<int> subscriptions = 0;
  std::atomic<bool> takes_no_more = false;  // measurements
  std::atomic<bool> is_leaving = false;
};

Subscription& state() {
  static auto* const instance = new Subscription;
  return *instance;
}

using Alone = std::unique_lock<std::shared_timed_mutex>;

// Holds nothing if other threads stay in the driver. A later launch will then do as well.
Alone try_to_be_alone() {
  if (state().open_captures > 0) return {};
  Alone alone(state().gate, std::chrono::seconds(1));
  return alone && state().open_captures == 0 ? std::move(alone) : Alone{};
}

// A launch whose counters are armed, from the entry of its call to the exit.
struct Measuring {
  Measuring(Alone held, const LaunchCall& launch) : alone(std::move(held)), launch(launch) {}

  Alone alone;
  LaunchCall launch;
  Pause pause;
  std::optional<Measurement> measurement;
};

// What this thread holds between entering a driver call and leaving it.
struct OpenCall {
  int subscription = 0;
  CUpti_CallbackId id = 0;  // 0 between calls
  int nested = 0;           // calls of the same function within it
  const void* frame = nullptr;
  bool is_in_agent = false;  // whose own driver calls come back to us
  bool shared = false;
  Measuring* measuring = nullptr;
};
thread_local OpenCall holding;

// Lets the GPU catch up, so that the trace shows how this kernel's launches have gone so far.
void look_at_trace() {
  const Pause pause;
  if (!pause.began()) return;
  tracer::flush();
  selection().review(true);
}

// A capture may have begun before we attached.
bool is_being_captured(const LaunchCall& launch) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const bool is_own = launch.config.hStream == nullptr && launch.per_thread_stream;
  return settings().attached && (!driver().cuStreamIsCapturing.attempt(
                                     is_own ? CU_STREAM_PER_THREAD : launch.config.hStream, &status) ||
                                 status != CU_STREAM_CAPTURE_STATUS_NONE);
}

bool begin_launch(LaunchCall::Call call, const CUpti_CallbackData& data) {
  if (!tracer::recording()) return false;
  const LaunchCall launch(call, data);
  if (wants_origins()) record_origin(launch.correlation, launch.key);
  if (!can_measure() || state().open_captures > 0 || launch.context == nullptr) return false;
  const Selection::Request request = selection().note_launch(launch);
  if (request == Selection::Request::nothing || is_being_captured(launch)) return false;
  guarded(notice::kCountersFailed, [&] {
    Alone alone = try_to_be_alone();
    if (!alone || state().takes_no_more) return selection().failed(launch);
    if (request == Selection::Request::look) look_at_trace();
    const Method method = selection().method_for(launch);
    if (method == Method::none) return;
    auto measuring = std::make_unique<Measuring>(std::move(alone), launch);
    if (!measuring->pause.began()) return selection().failed(launch);
    if (measuring->measurement.emplace(measuring->launch, method).armed())
      holding.measuring = measuring.release();
  });
  return holding.measuring != nullptr;
}

// Returns whether the call is one that need not wait at the gate.
bool take_note(Role role, const CUpti_CallbackData& data) {
  if (role == Role::pinned_allocation || role == Role::managed_allocation) {
    // Each of these calls takes a pointer and then the size.
    hazards::note_host_memory(static_cast<const cuMemHostAlloc_params*>(data.functionParams)->bytesize);
    if (role == Role::managed_allocation) guarded(notice::kNoMigrations, tracer::follow_migrations);
    return false;  // a replay that is under way must end before the memory exists
  }
  if (role == Role::peer_memory) {
    hazards::note_host_memory(0);
    hazards::note_peer_memory();
    return false;
  }
  if (role == Role::stream_creation) {
    // Each form of the call begins with these two parameters.
    hazards::note_stream(static_cast<const cuStreamCreate_params*>(data.functionParams)->Flags ==
                         CU_STREAM_DEFAULT);
  }
  if (role == Role::waiting && settings().measures()) selection().note_sync();
  return role == Role::stream_creation || role == Role::waiting;
}

void give_back_counters() {
  const Alone alone = try_to_be_alone();
  if (!alone) return;
  const Pause pause;
  if (pause.began()) held_counters::release();
}

// Every call on an executable graph takes it first.
CUgraphExec executable_in(const CUpti_CallbackData& data) {
  return static_cast<const cuGraphExecDestroy_params*>(data.functionParams)->hGraphExec;
}

void before_graph_launch(const CUpti_CallbackData& data) {
  if (!can_measure() || !tracer::recording() || !graphs::is_due(executable_in(data))) return;
  if (const Alone alone = try_to_be_alone()) graphs::rehearse(executable_in(data), data.context);
}

void enter_call(Role role, const CUpti_CallbackData& data) {
  if (state().is_leaving) return;
  if (settings().load_interval_us != 0 && tracer::recording() && gives_work(role)) sample_load(data.context);
  if (role == Role::profiler_start) return enter_traced_stretch();
  if (role == Role::profiler_stop) return leave_traced_stretch();
  if (role == Role::graph_change || role == Role::graph_destroy) {
    return graphs::forget(executable_in(data), role == Role::graph_change);
  }
  if (role == Role::launch && begin_launch(LaunchCall::Call::plain, data)) return;
  if (role == Role::cooperative_launch && begin_launch(LaunchCall::Call::cooperative, data)) return;
  if (role == Role::extended_launch && begin_launch(LaunchCall::Call::extended, data)) return;
  const bool has_origin = role == Role::other_work || role == Role::waiting || role == Role::graph_launch;
  if (has_origin && wants_origins() && tracer::recording())
    record_origin(data.correlationId, reinterpret_cast<std::uintptr_t>(data.functionName));
  if (take_note(role, data) || !settings().measures()) return;
  if (role == Role::graph_launch) before_graph_launch(data);

  // The range profiler swallows graph launches.
  const bool graphs_follow = role == Role::graph_launch || role == Role::begin_capture;
  if (held_counters::exist() &&
      (graphs_follow || (held_counters::unused_for(kSecondsToKeepCounters) && !selection().has_turn()))) {
    give_back_counters();
  }
  state().gate.lock_shared();
  holding.shared = true;
}

void let_go(bool succeeded) {
  if (std::exchange(holding.shared, false)) state().gate.unlock_shared();
  if (const std::unique_ptr<Measuring> measuring{std::exchange(holding.measuring, nullptr)}) {
    const std::uint64_t duration_ns = measuring->measurement->finish(succeeded);
    if (succeeded) measuring->pause.include(measuring->launch, duration_ns);
  }
}

void leave_call(Role role, const CUpti_CallbackData& data) {
  const CUresult result = *static_cast<const CUresult*>(data.functionReturnValue);
  const bool succeeded = result == CUDA_SUCCESS;
  if (role == Role::begin_capture && succeeded) ++state().open_captures;
  const bool capture_ended = succeeded || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                             result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  if (role == Role::end_capture && capture_ended && state().open_captures > 0) --state().open_captures;
  let_go(succeeded);

  if (role == Role::graph_instantiate && succeeded && can_measure()) {
    // Each form of the call begins with these two parameters.
    const auto& call = *static_cast<const cuGraphInstantiateWithFlags_params*>(data.functionParams);
    graphs::remember(*call.phGraphExec, call.hGraph, data.context);
  }
}

// CUPTI may announce only one end of a call, above all of one that was under way as we attached. So an exit
// must match the entry, and an entry that is no deeper in the stack shows that the last call is over.
void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (holding.is_in_agent) return;
  const Role role = state().roles.at(id);
  const void* frame = __builtin_frame_address(0);
  const bool enters = data.callbackSite == CUPTI_API_ENTER;
  const bool is_open = holding.id != 0 && holding.subscription == state().subscriptions;
  if (enters && is_open && frame < holding.frame) {
    holding.nested += id == holding.id ? 1 : 0;
    return;
  }
  if (!enters && (id != holding.id || holding.nested-- > 0)) return;

  holding.is_in_agent = true;
  guarded(notice::kAgentFailed, [&] {
    if (!enters) return leave_call(role, data);
    let_go(false);
    enter_call(role, data);
  });
  holding.is_in_agent = false;
  holding.subscription = state().subscriptions;
  holding.id = enters ? id : 0;
  holding.nested = 0;
  holding.frame = frame;
}

void on_context_created(CUcontext context) {
  std::uint32_t device = 0;
  cupti().cuptiGetDeviceId(context, &device);
  debug("context on device " + std::to_string(device));
  recorder().describe_device(static_cast<int>(device));
  if (wants_origins()) sample_this_thread();
  if (settings().wants_counters()) prepare_metric_plan(static_cast<int>(device));
}

// Outside the program's calls, driver calls that CUPTI makes for us must not wait at the gate.
void release_counters_unbidden() {
  const bool was_in_agent = std::exchange(holding.is_in_agent, true);
  held_counters::release();
  holding.is_in_agent = was_in_agent;
}

void on_context_ending(CUcontext context) {
  if (held_counters::belong_to(context)) {
    if (const Alone alone{state().gate, std::chrono::seconds(1)}) release_counters_unbidden();
  }
  stop_sampling_load(context);
  tracer::flush();
}

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    on_context_created(data.context);
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    on_context_ending(data.context);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    note_module(*static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor));
  }
}

void on_callback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  guarded(notice::kAgentFailed, [&] {
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
      on_driver_call(id, *static_cast<const CUpti_CallbackData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_STATE) {
      const char* message = static_cast<const CUpti_StateData*>(data)->notification.message;
      recorder().notice(notice::kAgentFailed,
                        std::string("CUPTI has stopped: ") + (message != nullptr ? message : ""));
    }
  });
}

}  // namespace

void subscribe() {
  if (const auto version = wants_origins() ? python::unknown_version() : std::nullopt)
    recorder().notice(notice::kUnknownPython, *version);
  ++state().subscriptions;
  state().open_captures = 0;
  state().takes_no_more = state().is_leaving = false;
  cupti().cuptiSubscribe(&state().subscriber, on_callback, nullptr);
  const auto enable = [](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    cupti().cuptiEnableCallback.attempt(1, state().subscriber, domain, id);
  };
  enable(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);

  for (CUpti_CallbackId id = 1; id < state().roles.size(); ++id) {
    state().roles[id] = role_of(api_name(CUPTI_CB_DOMAIN_DRIVER_API, id));
    if (state().roles[id] != Role::ignored) enable(CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

void unsubscribe() {
  // The range profiler must not be taken away under a call, and would swallow graph launches if it stayed.
  state().takes_no_more = true;
  do {
    if (const Alone alone{state().gate, std::chrono::seconds(1)}) release_counters_unbidden();
  } while (held_counters::exist());
  state().is_leaving = true;
  // Calls that stood at the gate meanwhile must still be seen to end, or they would never leave it.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const Alone drained(state().gate, std::chrono::seconds(1));
  cupti().cuptiUnsubscribe.attempt(state().subscriber);
}

void on_tick() {
  if (settings().measures()) selection().review(false);
  if (!held_counters::exist() || state().open_captures > 0) return;
  const Alone alone(state().gate, std::try_to_lock);
  const bool may_finish_turn = selection().has_turn() && !held_counters::unused_for(kSecondsToKeepCounters);
  if (alone && !may_finish_turn &&
      (held_counters::awaited() || held_counters::unused_for(kSecondsToKeepCountersWhenIdle))) {
    release_counters_unbidden();
  }
}

void enter_traced_stretch() {
  if (settings().between_hooks) tracer::start();
}

void leave_traced_stretch() {
  if (settings().between_hooks) tracer::stop();
}

}  // namespace kw::agent
