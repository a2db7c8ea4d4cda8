#include "core/nvidia.h"

#include <string>
#include <utility>
#include <vector>

#include "core/settings.h"
#include "profiles/agent/protocol.h"
#include "python/frames.h"

namespace kw::agent {
namespace {

constexpr std::uint32_t kCuptiOfCuda12 = 18;  // the first with CUpti_ActivityKernel9

// CUPTI refuses a driver of an older major version. 0 when no driver is loaded, or none yet.
int driver_major_version() {
  if (loaded_object("libcuda.so").empty()) return 0;
  int version = 0;
  driver().cuDriverGetVersion.attempt(&version);
  return version / 1000;
}

// A later `import torch` gets whichever copy of that name is loaded, and needs its own wheel's functions. So
// the wheels of the process's Python come first.
std::vector<std::string> copies_of(int major) {
  const std::string name = "libcupti.so." + std::to_string(major);
  std::vector<std::string> roots = python::is_running() ? wheel_roots() : std::vector<std::string>();
  for (std::string& root : toolkit_roots()) roots.push_back(std::move(root));
  std::vector<std::string> found =
      find_under(roots, {"lib/" + name, "lib64/" + name, "extras/CUPTI/lib64/" + name});
  found.push_back(name);
  return found;
}

std::vector<std::string> cupti_candidates() {
  // Two copies at work in one process fight over the driver, so one that is already here wins. The exception
  // is one that the driver has outgrown: CUDA 12's traces under a driver for 13, but counts nothing.
  const int newest = driver_major_version() != 0 ? driver_major_version() : CUDA_VERSION / 1000;
  const std::string loaded = loaded_object("libcupti.so");
  const bool is_outgrown =
      settings().wants_counters() && driver_major_version() > 12 && loaded.ends_with(".so.12");
  if (!loaded.empty() && !is_outgrown) return {loaded};
  if (const std::string named = environment(agent_protocol::kCupti); !named.empty()) return {named};

  std::vector<std::string> candidates;
  for (int major = newest; major >= 12; --major) {
    if (major == 12 && is_outgrown) candidates.push_back(loaded);
    for (std::string& path : copies_of(major)) candidates.push_back(std::move(path));
  }
  return candidates;
}

const Cupti* load_cupti() {
  std::vector<std::string> candidates = cupti_candidates();
  const auto* first = new Cupti{Library::open(candidates, "cuptiGetResultString")};
  if (!lacks_driver(*first)) {
    std::uint32_t version = 0;
    first->cuptiGetVersion(&version);
    if (version < kCuptiOfCuda12) throw Failure(first->library.path + " is older than CUDA 12");
    return first;
  }
  for (const std::string& path : candidates) {
    if (!path.starts_with('/')) continue;
    const auto* older = new Cupti{Library::open({path}, "cuptiGetResultString")};
    if (!lacks_driver(*older)) return older;
  }
  return first;
}

}  // namespace

const Driver& driver() {
  static const Driver* const instance = new Driver{Library::open({"libcuda.so.1"}, "cuGetErrorName")};
  return *instance;
}

const Cupti& cupti() {
  static const Cupti* const instance = load_cupti();
  return *instance;
}

bool lacks_driver(const Cupti& library) {
  // Even cuptiGetVersion fails or crashes then, so a function that came with 13.2 tells the release.
  return dlsym(library.library.handle, "cuptiActivityGetStructSize") != nullptr &&
         dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr;
}

bool cupti_is_older_than_driver() {
  constexpr std::uint32_t kCuptiOfCuda13 = 130000;
  std::uint32_t version = 0;
  cupti().cuptiGetVersion(&version);
  return version < kCuptiOfCuda13 && driver_major_version() > 12;
}

void load_metric_libraries() {
  const std::string directory = directory_of(cupti().library.path);
  for (const char* name : {"/libnvperf_host.so", "/libnvperf_target.so"}) {
    dlopen((directory + name).c_str(), RTLD_LAZY | RTLD_LOCAL);
  }
}

int current_device() {
  CUdevice device = 0;
  driver().cuCtxGetDevice(&device);
  return device;
}

std::uint64_t timestamp() {
  std::uint64_t now = 0;
  cupti().cuptiGetTimestamp(&now);
  return now;
}

}  // namespace kw::agent
