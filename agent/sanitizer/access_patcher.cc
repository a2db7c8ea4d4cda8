// Tells capture of calls and modules through the Sanitizer API, and patches its probe in for one launch.
#include <mutex>
#include <set>
#include <utility>

#include "capture/capture.h"
#include "sanitizer/api.h"

namespace kw::agent::capture {
namespace {

thread_local void* armed_table = nullptr;

class SanitizerPatcher final : public Patcher {
 public:
  void patch(CUcontext context, CUmodule module, void* table) override {
    const std::lock_guard lock(mutex_);
    if (!contexts_with_probe_.contains(context))
      sanitizer().sanitizerAddPatchesFromFile(probe_path("access-probe.fatbin").c_str(), context);
    contexts_with_probe_.insert(context);
    if (!patched_.contains(module)) {
      sanitizer().sanitizerPatchInstructions(SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, module,
                                             "kernwright_access");
      sanitizer().sanitizerPatchInstructions(SANITIZER_INSTRUCTION_MEMCPY_ASYNC, module,
                                             "kernwright_async_copy");
      sanitizer().sanitizerPatchModule(module);
    }
    patched_.insert(module);
    armed_table = table;
  }

  bool disarm() override { return std::exchange(armed_table, nullptr) == nullptr; }

  void unpatch(CUmodule module) override {
    const std::lock_guard lock(mutex_);
    if (sanitizer().sanitizerUnpatchModule.attempt(module)) patched_.erase(module);
  }

  // A patched kernel must always be given a table, or none: else it would get garbage.
  void on_launch(const Sanitizer_LaunchData& launch, Sanitizer_StreamHandle stream) {
    const std::lock_guard lock(mutex_);
    if (patched_.contains(launch.module) && sanitizer().sanitizerSetLaunchCallbackData.attempt(
                                                launch.hLaunch, launch.function, stream, armed_table))
      armed_table = nullptr;
  }

  // A new context may get the handle of an old one.
  void forget(CUcontext context) {
    const std::lock_guard lock(mutex_);
    contexts_with_probe_.erase(context);
  }

 private:
  std::recursive_mutex mutex_;
  std::set<CUcontext> contexts_with_probe_;
  std::set<CUmodule> patched_;
};

void on_callback(void* own, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void* data) {
  auto& patcher = *static_cast<SanitizerPatcher*>(own);
  if (domain == SANITIZER_CB_DOMAIN_DRIVER_API) {
    const auto& call = *static_cast<const Sanitizer_CallbackData*>(data);
    on_driver_call({call.callbackSite == SANITIZER_API_ENTER, call.functionName, call.functionParams,
                    call.functionReturnValue, call.context});
  } else if (domain == SANITIZER_CB_DOMAIN_LAUNCH && id == SANITIZER_CBID_LAUNCH_BEGIN) {
    const auto& launch = *static_cast<const Sanitizer_LaunchData*>(data);
    patcher.on_launch(launch, launch.hStream);
  } else if (domain == SANITIZER_CB_DOMAIN_GRAPHS && id == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN) {
    const auto& node = *static_cast<const Sanitizer_GraphNodeLaunchData*>(data);
    if (node.nodeType == CU_GRAPH_NODE_TYPE_KERNEL)
      patcher.on_launch(node.launchData, node.launchData.hApiStream);
  } else if (domain == SANITIZER_CB_DOMAIN_RESOURCE && id == SANITIZER_CBID_RESOURCE_MODULE_LOADED) {
    const auto& loaded = *static_cast<const Sanitizer_ResourceModuleData*>(data);
    if (loaded.pCubin != nullptr) on_module_loaded(loaded.module, {loaded.pCubin, loaded.cubinSize});
  } else if (domain == SANITIZER_CB_DOMAIN_RESOURCE &&
             id == SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_FINISHED) {
    patcher.forget(static_cast<const Sanitizer_ResourceContextData*>(data)->context);
  }
}

}  // namespace

Patcher* listen_to_sanitizer() {
  static auto* const patcher = new SanitizerPatcher;
  Sanitizer_SubscriberHandle subscriber = nullptr;
  sanitizer().sanitizerSubscribe(&subscriber, on_callback, patcher);
  for (const auto domain : {SANITIZER_CB_DOMAIN_DRIVER_API, SANITIZER_CB_DOMAIN_LAUNCH,
                            SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CB_DOMAIN_GRAPHS})
    sanitizer().sanitizerEnableDomain(1, subscriber, domain);
  return patcher;
}

}  // namespace kw::agent::capture
