// One kernel launch, caught on its way into the driver, whichever entry point it came through.
#pragma once

#include <cstdint>

#include "core/history.h"
#include "core/nvidia.h"
#include "core/recorder.h"

namespace kw::agent {

struct LaunchCall {
  enum class Call : std::uint8_t { plain, cooperative, extended };

  LaunchCall(Call call, const CUpti_CallbackData& data);
  LaunchCall(CUgraphNode kernel_node, CUcontext context);

  // The launch calls also accept a context-free CUkernel as `function`.
  CUfunction loaded_function() const;
  // Asks the driver for the kernel's resources, as the trace would have reported them.
  Shape shape() const;
  // Launches it once more, with the same arguments.
  void repeat() const;

  Call call;
  const char* name = "";
  KernelKey key = kNoKernel;
  KernelKey predecessor = kNoKernel;  // what this thread launched last
  CUcontext context;
  std::uint32_t correlation = 0;
  bool per_thread_stream = false;  // what stream 0 means in this call
  CUfunction function = nullptr;
  CUlaunchConfig config{};
  void** arguments = nullptr;
  void** extra = nullptr;
  CUgraphNode node = nullptr;  // has the attributes, in place of `config`
};

}  // namespace kw::agent
