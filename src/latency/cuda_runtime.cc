#include "latency/cuda_runtime.h"

#include <filesystem>

#include "base/error.h"
#include "base/host.h"
#include "latency/loops.h"

namespace kw::latency {
namespace {

struct Dim3 {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;
};

std::vector<std::string> candidates() {
  const std::string toolkit =
      environment("CUDA_HOME").value_or(environment("CUDA_PATH").value_or("/usr/local/cuda"));
  std::vector<std::string> paths;
  for (const std::string& folder : {std::string(), toolkit + "/lib64/"}) {
    for (const char* version : {".13", ".12", ".11.0", ""})
      paths.push_back(folder + "libcudart.so" + version);
  }
  return paths;
}

Launcher launcher_in(const SharedLibrary& runtime, int gpu_index, Handle kernel, void** arguments) {
  const auto check = [error_name = runtime.require<const char*(int)>("cudaGetErrorName")](
                         int status, const char* function) {
    if (status != 0) fail("the CUDA runtime's {} failed: {} ({})", function, error_name(status), status);
  };
  check(runtime.require<int(int)>("cudaSetDevice")(gpu_index), "cudaSetDevice");
  auto* launch = runtime.require<int(Handle, Dim3, Dim3, void**, std::size_t, Handle)>("cudaLaunchKernel");
  auto* synchronize = runtime.require<int()>("cudaDeviceSynchronize");
  check(synchronize(), "cudaDeviceSynchronize");  // the runtime sets itself up here, not in the first launch
  return {[=] { check(launch(kernel, {}, {}, arguments, 0, nullptr), "cudaLaunchKernel"); },
          [=] { check(synchronize(), "cudaDeviceSynchronize"); }};
}

}  // namespace

RuntimeLauncher through_cuda_runtime(Gpu& gpu, int gpu_index, const std::string& kernel, void** arguments) {
  std::string why_not = "libcudart.so was not found";
  for (const std::string& path : candidates()) {
    const auto runtime = SharedLibrary::try_open({path});
    if (!runtime) continue;
    for (Handle handle : gpu.runtime_handles(kernel)) {
      try {
        const Launcher launcher = launcher_in(*runtime, gpu_index, handle, arguments);
        return {launcher, std::filesystem::path(runtime->path()).filename(), time_one_round_trip(launcher)};
      } catch (const Error& error) {
        why_not = error.in(path).what();
      }
    }
  }
  throw Error(why_not);
}

}  // namespace kw::latency
