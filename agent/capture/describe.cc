#include "capture/describe.h"

#include <array>
#include <span>

#include "core/library.h"

namespace kw::agent::capture {
namespace {

std::vector<std::string> arguments_of(const LaunchCall& call, CUfunction function) {
  if (!driver().cuFuncGetParamInfo.exists()) throw Failure("capture needs the driver of CUDA 12.4 or later");
  const char* packed = nullptr;
  for (void** entry = call.extra; entry != nullptr && entry[0] != nullptr; entry += 2) {
    if (reinterpret_cast<std::uintptr_t>(entry[0]) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
      packed = static_cast<const char*>(entry[1]);
  }
  std::vector<std::string> arguments;
  std::size_t offset = 0;
  std::size_t size = 0;
  while (driver().cuFuncGetParamInfo.attempt(function, arguments.size(), &offset, &size)) {
    if (call.arguments == nullptr && packed == nullptr) throw Failure("the program gave it no arguments");
    arguments.emplace_back(call.arguments != nullptr
                               ? static_cast<const char*>(call.arguments[arguments.size()])
                               : packed + offset,
                           size);
  }
  return arguments;
}

void describe_gpu(captures::SavedLaunch& launch) {
  const int device = current_device();
  std::array<char, 256> name{};
  int major = 0;
  int minor = 0;
  driver().cuDeviceGetName(name.data(), name.size() - 1, device);
  driver().cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver().cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  launch.gpu = name.data();
  launch.arch = 10 * major + minor;
}

// What an extension of PyTorch is built with.
std::vector<std::string> include_folders() {
  const std::string torch = loaded_object("libtorch_cuda.so");
  if (torch.empty()) return {};
  const std::string headers = directory_of(directory_of(torch)) + "/include";
  std::vector<std::string> folders{headers, headers + "/torch/csrc/api/include"};
  const auto get_version = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"));
  std::array<char, 4096> program{};
  if (get_version != nullptr && realpath("/proc/self/exe", program.data()) != nullptr) {
    const std::string release = get_version();  // "3.12.3 (main, ..."
    folders.push_back(directory_of(directory_of(program.data())) + "/include/python" +
                      release.substr(0, release.find('.', 2)));
  }
  return folders;
}

}  // namespace

captures::SavedLaunch describe(const LaunchCall& call, CUfunction function, CUmodule module,
                               const KernelCode& code) {
  const CUlaunchConfig& c = call.config;
  captures::SavedLaunch launch{.symbol = call.name,
                               .shape = {{c.gridDimX, c.gridDimY, c.gridDimZ},
                                         {c.blockDimX, c.blockDimY, c.blockDimZ},
                                         c.sharedMemBytes},
                               .is_cooperative = call.call == LaunchCall::Call::cooperative,
                               .arguments = arguments_of(call, function),
                               .uses_fast_math = code.flushes_denormals && !code.divides_precisely,
                               .flushes_denormals = code.flushes_denormals,
                               .include_folders = include_folders()};
  describe_gpu(launch);
  driver().cuFuncGetAttribute.attempt(&launch.carveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                      function);
  for (const CUlaunchAttribute& attribute : std::span(c.attrs, c.numAttrs)) {
    const CUlaunchAttributeValue& value = attribute.value;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.is_cooperative = value.cooperative != 0;
  }
  for (const std::string& symbol : code.variables) {
    CUdeviceptr address = 0;
    std::size_t size = 0;
    if (driver().cuModuleGetGlobal.attempt(&address, &size, module, symbol.c_str()))
      launch.variables.push_back({symbol, {address, size}});
  }
  return launch;
}

}  // namespace kw::agent::capture
