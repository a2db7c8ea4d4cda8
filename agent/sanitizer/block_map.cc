#include "sanitizer/block_map.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/library.h"
#include "core/recorder.h"
#include "core/settings.h"
#include "sanitizer/api.h"
#include "sanitizer/block_probe.h"

namespace kw::agent {
namespace {

struct BlockMapping {
  std::mutex mutex;
  std::uint64_t matches = 0;
  std::recursive_mutex modules_mutex;
  std::set<CUcontext> contexts_with_probe;
  std::set<CUmodule> patched_modules;
};

BlockMapping& state() {
  static auto* const instance = new BlockMapping;
  return *instance;
}

// A launch that is being mapped. The callback at its end no longer knows its shape.
struct Mapping {
  std::unique_lock<std::mutex> one_at_a_time;
  Sanitizer_LaunchData launch;
  std::string name;
  std::size_t blocks;
  void* slots = nullptr;
};

thread_local std::optional<Mapping> in_flight;

// A cubin has a section ".text.NAME" for each kernel. One that we cannot read may hold any.
bool may_hold_selected_kernel(const Sanitizer_ResourceModuleData& loaded) {
  constexpr std::string_view kPrefix = ".text.";
  if (loaded.pCubin == nullptr) return true;
  const std::string_view cubin(loaded.pCubin, loaded.cubinSize);
  std::size_t at = cubin.find(kPrefix);
  if (at == std::string_view::npos) return true;
  for (; at != std::string_view::npos; at = cubin.find(kPrefix, at)) {
    at += kPrefix.size();
    if (settings().selects(std::string(cubin.substr(at, cubin.find('\0', at) - at)).c_str())) return true;
  }
  return false;
}

// A patched kernel must always be given its slots, or none: in a graph it would get garbage.
void leave_unmapped(const Sanitizer_LaunchData& launch, Sanitizer_StreamHandle stream) {
  if (const std::lock_guard lock(state().modules_mutex); !state().patched_modules.contains(launch.module))
    return;
  sanitizer().sanitizerSetLaunchCallbackData.attempt(launch.hLaunch, launch.function, stream, nullptr);
}

void patch(CUmodule module) {
  sanitizer().sanitizerPatchInstructions(SANITIZER_INSTRUCTION_BLOCK_ENTER, module, "kernwright_block_enter");
  sanitizer().sanitizerPatchInstructions(SANITIZER_INSTRUCTION_BLOCK_EXIT, module, "kernwright_block_exit");
  sanitizer().sanitizerPatchModule(module);
  debug("module patched");
}

bool is_selected(const Sanitizer_LaunchData& launch) {
  return launch.functionName != nullptr && settings().selects(launch.functionName);
}

void begin_launch(const Sanitizer_LaunchData& launch) {
  if (!is_selected(launch)) return leave_unmapped(launch, launch.hStream);
  std::unique_lock lock(state().mutex);
  const std::uint64_t index = state().matches++;
  if (index < settings().skip || index - settings().skip >= settings().count)
    return leave_unmapped(launch, launch.hStream);

  debug(std::string("mapping ") + launch.functionName);
  const auto blocks =
      std::min(1ULL * launch.gridDim_x * launch.gridDim_y * launch.gridDim_z, kMaxMappedBlocks);
  Mapping mapping{std::move(lock), launch, launch.functionName, blocks};
  sanitizer().sanitizerAlloc(launch.context, &mapping.slots, blocks * sizeof(BlockSlot));
  sanitizer().sanitizerMemset(mapping.slots, 0, blocks * sizeof(BlockSlot), launch.hStream);
  sanitizer().sanitizerSetLaunchCallbackData(launch.hLaunch, launch.function, launch.hStream, mapping.slots);
  in_flight = std::move(mapping);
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
  sanitizer().sanitizerStreamSynchronize(mapping.launch.hStream);
  void* pinned = nullptr;  // in a launch callback, some versions copy to nothing else
  sanitizer().sanitizerAllocHost(mapping.launch.context, &pinned, bytes);
  sanitizer().sanitizerMemcpyDeviceToHost(pinned, mapping.slots, bytes, mapping.launch.hStream);
  std::vector<BlockSlot> slots(static_cast<BlockSlot*>(pinned),
                               static_cast<BlockSlot*>(pinned) + mapping.blocks);
  sanitizer().sanitizerFreeHost.attempt(mapping.launch.context, pinned);
  return slots;
}

void end_launch() {
  const std::optional<Mapping> mapping = std::exchange(in_flight, std::nullopt);
  if (!mapping) return;
  guarded(kwrun::notice::kBlocksFailed, [&] { write_blocks(*mapping, read_slots(*mapping)); });
  recorder().flush();
  sanitizer().sanitizerFree.attempt(mapping->launch.context, mapping->slots);
}

void on_launch(Sanitizer_CallbackId id, const Sanitizer_LaunchData& launch) {
  if (id == SANITIZER_CBID_LAUNCH_BEGIN) begin_launch(launch);
  if (id == SANITIZER_CBID_LAUNCH_END) end_launch();
}

void on_graph_node(const Sanitizer_GraphNodeLaunchData& node) {
  if (node.nodeType != CU_GRAPH_NODE_TYPE_KERNEL) return;
  leave_unmapped(node.launchData, node.launchData.hApiStream);
  if (is_selected(node.launchData)) {
    recorder().notice(kwrun::notice::kBlocksInGraph, node.launchData.functionName);
  }
}

// Patching later, during a launch, deadlocks on any stream but the default one.
void on_module_loaded(const Sanitizer_ResourceModuleData& loaded) {
  if (!may_hold_selected_kernel(loaded)) return;
  const std::lock_guard lock(state().modules_mutex);
  if (state().contexts_with_probe.insert(loaded.context).second) {
    sanitizer().sanitizerAddPatchesFromFile(probe_path("block-probe.fatbin").c_str(), loaded.context);
  }
  patch(loaded.module);
  state().patched_modules.insert(loaded.module);
}

// A new context may get the handle of an old one.
void on_context_destroyed(const Sanitizer_ResourceContextData& destroyed) {
  const std::lock_guard lock(state().modules_mutex);
  state().contexts_with_probe.erase(destroyed.context);
}

void on_callback(void*, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void* data) {
  guarded(kwrun::notice::kBlocksFailed, [&] {
    if (domain == SANITIZER_CB_DOMAIN_LAUNCH) {
      on_launch(id, *static_cast<const Sanitizer_LaunchData*>(data));
    } else if (domain == SANITIZER_CB_DOMAIN_RESOURCE && id == SANITIZER_CBID_RESOURCE_MODULE_LOADED) {
      on_module_loaded(*static_cast<const Sanitizer_ResourceModuleData*>(data));
    } else if (domain == SANITIZER_CB_DOMAIN_GRAPHS && id == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN) {
      on_graph_node(*static_cast<const Sanitizer_GraphNodeLaunchData*>(data));
    } else if (domain == SANITIZER_CB_DOMAIN_RESOURCE &&
               id == SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_FINISHED) {
      on_context_destroyed(*static_cast<const Sanitizer_ResourceContextData*>(data));
    }
  });
}

}  // namespace

std::string sanitizer_path() { return sanitizer().library.path; }

void install_block_map() {
  Sanitizer_SubscriberHandle subscriber = nullptr;
  sanitizer().sanitizerSubscribe(&subscriber, on_callback, nullptr);
  sanitizer().sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_LAUNCH);
  sanitizer().sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_RESOURCE);
  sanitizer().sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_GRAPHS);
}

}  // namespace kw::agent
