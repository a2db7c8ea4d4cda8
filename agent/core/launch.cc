#include "core/launch.h"

#include <string_view>
#include <utility>
#include <vector>

namespace kw::agent {
namespace {

template <class Parameters>
void read_plain_call(LaunchCall& launch, const Parameters& call) {
  launch.function = call.f;
  launch.arguments = call.kernelParams;
  launch.config = {call.gridDimX,  call.gridDimY,  call.gridDimZ,       call.blockDimX,
                   call.blockDimY, call.blockDimZ, call.sharedMemBytes, call.hStream};
}

std::uint32_t attribute(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  driver().cuFuncGetAttribute(&value, which, function);
  return static_cast<std::uint32_t>(value);
}

KernelKey key_of(const char* name, const CUlaunchConfig& c) {
  return kernel_key(name, {c.gridDimX, c.gridDimY, c.gridDimZ}, {c.blockDimX, c.blockDimY, c.blockDimZ},
                    c.sharedMemBytes);
}

CUfunction in_current_context(CUfunction handle) {
  int registers = 0;
  if (driver().cuFuncGetAttribute.attempt(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, handle)) {
    return handle;
  }
  CUfunction function = nullptr;
  driver().cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(handle));
  return function;
}

// Those that change how a kernel runs, rather than when.
std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  driver().cuGraphKernelNodeGetAttribute.attempt(node, cluster.id, &cluster.value);
  if (cluster.value.clusterDim.x != 0) attributes.push_back(cluster);
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
  driver().cuGraphKernelNodeGetAttribute.attempt(node, cooperative.id, &cooperative.value);
  if (cooperative.value.cooperative != 0) attributes.push_back(cooperative);
  return attributes;
}

}  // namespace

LaunchCall::LaunchCall(Call call, const CUpti_CallbackData& data)
    : call(call),
      name(data.symbolName != nullptr ? data.symbolName : ""),
      context(data.context),
      correlation(data.correlationId),
      per_thread_stream(data.functionName != nullptr &&
                        std::string_view(data.functionName).ends_with("_ptsz")) {
  if (call == Call::extended) {
    const auto& parameters = *static_cast<const cuLaunchKernelEx_params*>(data.functionParams);
    function = parameters.f;
    arguments = parameters.kernelParams;
    extra = parameters.extra;
    if (parameters.config != nullptr) config = *parameters.config;
  } else if (call == Call::cooperative) {
    read_plain_call(*this, *static_cast<const cuLaunchCooperativeKernel_params*>(data.functionParams));
  } else {
    const auto& parameters = *static_cast<const cuLaunchKernel_params*>(data.functionParams);
    read_plain_call(*this, parameters);
    extra = parameters.extra;
  }
  key = key_of(name, config);
  thread_local KernelKey last = kNoKernel;
  predecessor = std::exchange(last, key);
}

LaunchCall::LaunchCall(CUgraphNode kernel_node, CUcontext context)
    : call(Call::extended), context(context), node(kernel_node) {
  CUDA_KERNEL_NODE_PARAMS p{};
  driver().cuGraphKernelNodeGetParams(node, &p);
  function = in_current_context(p.func != nullptr ? p.func : reinterpret_cast<CUfunction>(p.kern));
  driver().cuFuncGetName(&name, function);
  config = {p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY, p.blockDimZ, p.sharedMemBytes};
  arguments = p.kernelParams;
  extra = p.extra;
  key = key_of(name, config);
}

CUfunction LaunchCall::loaded_function() const { return in_current_context(function); }

Shape LaunchCall::shape() const {
  CUfunction loaded = loaded_function();
  Shape shape{
      .device = static_cast<std::uint32_t>(current_device()),
      .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
      .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
      .registers = attribute(loaded, CU_FUNC_ATTRIBUTE_NUM_REGS),
      .static_shared_bytes = attribute(loaded, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
      .dynamic_shared_bytes = config.sharedMemBytes,
      .local_bytes = attribute(loaded, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
  };
  shape.name = recorder().writer().name(name);
  return shape;
}

void LaunchCall::repeat() const {
  CUlaunchConfig c = config;
  std::vector<CUlaunchAttribute> attributes;
  if (node != nullptr) {
    attributes = attributes_of(node);
    c.attrs = attributes.data();
    c.numAttrs = static_cast<unsigned>(attributes.size());
  }
  switch (call) {
    case Call::extended:
      driver().cuLaunchKernelEx(&c, function, arguments, extra);
      break;
    case Call::cooperative:
      driver().cuLaunchCooperativeKernel(function, c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX,
                                         c.blockDimY, c.blockDimZ, c.sharedMemBytes, c.hStream, arguments);
      break;
    case Call::plain:
      driver().cuLaunchKernel(function, c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY,
                              c.blockDimZ, c.sharedMemBytes, c.hStream, arguments, extra);
      break;
  }
}

}  // namespace kw::agent
