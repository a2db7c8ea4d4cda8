#include "block_map.h"

#include <sanitizer.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "block_probe.h"
#include "capture/agent_protocol.h"
#include "library.h"
#include "recorder.h"
#include "settings.h"

namespace kw::agent {
namespace {

struct Sanitizer {
  Library library;
  KW_FUNCTION(sanitizerSubscribe);
  KW_FUNCTION(sanitizerEnableDomain);
  KW_FUNCTION(sanitizerAddPatchesFromFile);
  KW_FUNCTION(sanitizerPatchInstructions);
  KW_FUNCTION(sanitizerPatchModule);
  KW_FUNCTION(sanitizerSetLaunchCallbackData);
  KW_FUNCTION(sanitizerSetCallbackData);
  KW_FUNCTION(sanitizerAllocHost);
  KW_FUNCTION(sanitizerFreeHost);
  KW_FUNCTION(sanitizerAlloc);
  KW_FUNCTION(sanitizerFree);
  KW_FUNCTION(sanitizerMemset);
  KW_FUNCTION(sanitizerMemcpyDeviceToHost);
  KW_FUNCTION(sanitizerStreamSynchronize);
};

std::vector<std::string> sanitizer_candidates() {
  const std::string named = environment(agent_protocol::kSanitizer);
  if (!named.empty()) return {named};
  const std::string name = "libsanitizer-public.so";
  std::vector<std::string> found = find_in_toolkits({"compute-sanitizer/" + name, "lib/" + name});
  found.push_back(name);
  return found;
}

const Sanitizer& sanitizer() {
  static const Sanitizer* const instance =
      new Sanitizer{Library::open(sanitizer_candidates(), "sanitizerGetResultString")};
  return *instance;
}

std::string probe_path() {
  Dl_info agent{};
  dladdr(reinterpret_cast<void*>(&install_block_map), &agent);
  return directory_of(agent.dli_fname) + "/block-probe.fatbin";
}

struct State {
  std::mutex mutex;
  std::set<CUcontext> contexts_with_probe;
  std::set<CUmodule> patched_modules;
  std::uint64_t matches = 0;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// A launch that is being mapped. The callback at its end no longer knows its shape.
struct Mapping {
  Sanitizer_LaunchData launch;
  std::string name;
  Sanitizer_StreamHandle stream;
  std::size_t blocks;
  void* slots = nullptr;
};

thread_local std::vector<Mapping> in_flight;  // a graph has many

void patch(CUcontext context, CUmodule module) {
  if (state().contexts_with_probe.insert(context).second) {
    sanitizer().sanitizerAddPatchesFromFile(probe_path().c_str(), context);
    debug("probe loaded");
  }
  if (!state().patched_modules.insert(module).second) return;
  sanitizer().sanitizerPatchInstructions(SANITIZER_INSTRUCTION_BLOCK_ENTER, module, "kernwright_block_enter");
  sanitizer().sanitizerPatchInstructions(SANITIZER_INSTRUCTION_BLOCK_EXIT, module, "kernwright_block_exit");
  sanitizer().sanitizerPatchModule(module);
  debug("module patched");
}

void begin_launch(const Sanitizer_LaunchData& launch, Sanitizer_StreamHandle stream) {
  if (launch.functionName == nullptr || !settings().selects(launch.functionName)) return;
  const std::lock_guard lock(state().mutex);
  const std::uint64_t index = state().matches++;
  if (index < settings().skip || index - settings().skip >= settings().count) return;

  debug(std::string("mapping ") + launch.functionName);
  patch(launch.context, launch.module);
  const auto blocks =
      std::min(1ULL * launch.gridDim_x * launch.gridDim_y * launch.gridDim_z, kMaxMappedBlocks);
  Mapping mapping{launch, launch.functionName, stream, blocks};
  sanitizer().sanitizerAlloc(launch.context, &mapping.slots, blocks * sizeof(BlockSlot));
  sanitizer().sanitizerMemset(mapping.slots, 0, blocks * sizeof(BlockSlot), stream);
  if (experiment("kerneldata"))
    sanitizer().sanitizerSetCallbackData(launch.function, mapping.slots);
  else
    sanitizer().sanitizerSetLaunchCallbackData(launch.hLaunch, launch.function, stream, mapping.slots);
  in_flight.push_back(std::move(mapping));
}

void write_blocks(const Mapping& mapping, const std::vector<BlockSlot>& slots) {
  const Sanitizer_LaunchData& launch = mapping.launch;
  std::uint64_t first = UINT64_MAX;
  for (const BlockSlot& slot : slots) {
    if (slot.start_ns == 0) {
      throw Failure("some blocks of " + mapping.name + " did not report");
    }
    first = std::min<std::uint64_t>(first, slot.start_ns);
  }

  recorder().describe_device(launch.device);
  Recorder::Writer writer = recorder().writer();
  Record record(RecordType::blocks);
  record.number(writer.name(mapping.name)).number(launch.device);
  record.number(launch.gridDim_x).number(launch.gridDim_y).number(launch.gridDim_z);
  record.number(launch.blockDim_x).number(launch.blockDim_y).number(launch.blockDim_z);
  record.number(slots.size());
  for (const BlockSlot& slot : slots) {
    record.number(slot.sm).number(slot.start_ns - first);
    record.number(std::max(slot.end_ns, slot.start_ns) - slot.start_ns);
  }
  writer.add(record);
}

std::vector<BlockSlot> read_slots(const Mapping& mapping) {
  const std::size_t bytes = mapping.blocks * sizeof(BlockSlot);
  sanitizer().sanitizerStreamSynchronize(mapping.stream);
  void* pinned = nullptr;  // in a launch callback, some versions copy to nothing else
  sanitizer().sanitizerAllocHost(mapping.launch.context, &pinned, bytes);
  sanitizer().sanitizerMemcpyDeviceToHost(pinned, mapping.slots, bytes, mapping.stream);
  std::vector<BlockSlot> slots(static_cast<BlockSlot*>(pinned),
                               static_cast<BlockSlot*>(pinned) + mapping.blocks);
  sanitizer().sanitizerFreeHost.attempt(mapping.launch.context, pinned);
  return slots;
}

// The slots of a graph's node are never freed: its next launch may write to them again.
void end_launches(bool free_slots) {
  for (const Mapping& mapping : std::exchange(in_flight, {})) {
    write_blocks(mapping, read_slots(mapping));
    recorder().flush();
    if (free_slots) sanitizer().sanitizerFree.attempt(mapping.launch.context, mapping.slots);
  }
}

void on_launch(Sanitizer_CallbackId id, const Sanitizer_LaunchData& launch) {
  if (id == SANITIZER_CBID_LAUNCH_BEGIN) begin_launch(launch, launch.hStream);
  if (id == SANITIZER_CBID_LAUNCH_END) end_launches(true);
}

void on_graph(Sanitizer_CallbackId id, const void* data) {
  if (id == SANITIZER_CBID_GRAPHS_LAUNCH_END) end_launches(false);
  if (id != SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN) return;
  const auto& node = *static_cast<const Sanitizer_GraphNodeLaunchData*>(data);
  if (node.nodeType == CU_GRAPH_NODE_TYPE_KERNEL && node.isGraphUpload == 0) {
    begin_launch(node.launchData, node.launchData.hApiStream);
  }
}

// Handles are reused, so what we know of a module or context must go with it.
void forget(Sanitizer_CallbackId id, const void* data) {
  if (id == SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    const std::lock_guard lock(state().mutex);
    state().patched_modules.erase(static_cast<const Sanitizer_ResourceModuleData*>(data)->module);
  } else if (id == SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_FINISHED) {
    const std::lock_guard lock(state().mutex);
    state().contexts_with_probe.erase(static_cast<const Sanitizer_ResourceContextData*>(data)->context);
  } else if (id == SANITIZER_CBID_RESOURCE_MODULE_LOADED && experiment("atload")) {
    static thread_local bool inside = false;
    if (inside) return;
    inside = true;
    const auto* m = static_cast<const Sanitizer_ResourceModuleData*>(data);
    patch(m->context, m->module);
    inside = false;
  }
}

void on_callback(void*, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void* data) {
  guarded(kwrun::notice::kBlocksFailed, [&] {
    if (domain == SANITIZER_CB_DOMAIN_RESOURCE) forget(id, data);
    if (domain == SANITIZER_CB_DOMAIN_LAUNCH) on_launch(id, *static_cast<const Sanitizer_LaunchData*>(data));
    if (domain == SANITIZER_CB_DOMAIN_GRAPHS) on_graph(id, data);
  });
}

}  // namespace

void install_block_map() {
  Sanitizer_SubscriberHandle subscriber = nullptr;
  sanitizer().sanitizerSubscribe(&subscriber, on_callback, nullptr);
  sanitizer().sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_LAUNCH);
  sanitizer().sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_RESOURCE);
  sanitizer().sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_GRAPHS);
}

}  // namespace kw::agent
