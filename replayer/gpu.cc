// Names, numbers and layouts are those of cuda.h in CUDA 13.0 and of hip_runtime_api.h in ROCm 7.2.
#include "gpu.h"

#include <unistd.h>

#include <array>

namespace kw::replayer {
namespace {

constexpr int kNoBinaryForGpu = 209;
constexpr int kNotFound = 500;
constexpr int kCudaCacheBytes = 38;
constexpr std::uint64_t kAmdCacheBytes = 256 << 20;  // MI300's Infinity Cache, which no attribute gives
constexpr Handle kDefaultStream = nullptr;

enum FunctionAttribute : int { kMaxDynamicSharedBytes = 8, kCarveout = 9, kAllowsLargeClusters = 14 };

struct Location {
  int type = 1;  // a device
  int id = 0;
};

struct AllocationProperties {
  int type = 1;  // pinned
  int handle_types = 0;
  Location location;
  std::array<std::uint64_t, 2> unused{};
};

struct Access {
  Location location;
  int flags = 3;  // read and write
};

struct LaunchAttribute {
  enum Id : int { kCooperative = 2, kClusterExtent = 4 };

  alignas(8) Id id;
  alignas(8) captures::Extent value{};
  std::array<char, 52> unused{};
};

struct LaunchConfig {
  captures::Extent grid;
  captures::Extent block;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

const char* status_name(const runtime::SharedLibrary& library, int status) {
  const char* name = nullptr;
  if (auto* get = library.find<const char*(int)>("hipGetErrorName")) return get(status);
  if (auto* get = library.find<int(int, const char**)>("cuGetErrorName")) get(status, &name);
  return name;
}

runtime::SharedLibrary open_library(const captures::Job& job) {
  if (job.is_amd) return runtime::SharedLibrary::open(job.hip_libraries, "`kernwright setup` installs it");
  if (auto driver = runtime::SharedLibrary::try_open({"libcuda.so.1"})) return *driver;
  fail("there is no NVIDIA driver here");
}

}  // namespace

Gpu::Gpu(const captures::Job& job)
    : is_amd_(job.is_amd), timeout_seconds_(job.timeout_seconds), api_(open_library(job), status_name) {
  call("cuInit", "hipInit", 0U);
  if (!is_amd_) {
    Handle context = nullptr;
    api_.call("cuDevicePrimaryCtxRetain", &context, 0);
    api_.call("cuCtxSetCurrent", context);
  }
  std::array<char, 256> name{};
  call("cuDeviceGetName", "hipDeviceGetName", name.data(), static_cast<int>(name.size() - 1), 0);
  name_ = name.data();
}

std::uint64_t Gpu::cache_bytes() const {
  if (is_amd_) return kAmdCacheBytes;
  int bytes = 0;
  api_.call("cuDeviceGetAttribute", &bytes, kCudaCacheBytes, 0);
  return bytes;
}

std::uint64_t Gpu::reserve(Range wanted) const {
  constexpr std::uint64_t kNone = 0;
  std::uint64_t address = 0;
  if (status("cuMemAddressReserve", "hipMemAddressReserve", &address, wanted.size, kMappingBytes,
             wanted.address, kNone) != 0)
    call("cuMemAddressReserve", "hipMemAddressReserve", &address, wanted.size, kMappingBytes, kNone, kNone);
  return address;
}

void Gpu::map(Range range) const {
  constexpr std::uint64_t kNone = 0;
  const AllocationProperties properties;
  const Access access;
  std::uint64_t memory = 0;
  call("cuMemCreate", "hipMemCreate", &memory, range.size, &properties, kNone);
  call("cuMemMap", "hipMemMap", range.address, range.size, kNone, memory, kNone);
  call("cuMemSetAccess", "hipMemSetAccess", range.address, range.size, &access, std::size_t{1});
  call("cuMemRelease", "hipMemRelease", memory);  // the mapping keeps it
}

void Gpu::unmap(Range range) const noexcept {
  status("cuMemUnmap", "hipMemUnmap", range.address, range.size);
}

std::uint64_t Gpu::allocate(std::uint64_t size) const {
  std::uint64_t address = 0;
  call("cuMemAlloc_v2", "hipMalloc", &address, size);
  return address;
}

void Gpu::free(std::uint64_t address) const noexcept { status("cuMemFree_v2", "hipFree", address); }

std::shared_ptr<void> Gpu::pin(std::span<std::uint8_t> bytes) const {
  if (is_amd_ || status("cuMemHostRegister_v2", "", bytes.data(), bytes.size(), 0U) != 0) return nullptr;
  return {bytes.data(), [this](void* pinned) { status("cuMemHostUnregister", "", pinned); }};
}

void Gpu::write_later(std::uint64_t address, Bytes bytes) const {
  call("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", address, bytes.data(), bytes.size(), kDefaultStream);
}

void Gpu::write(std::uint64_t address, Bytes bytes) const {
  call("cuMemcpyHtoD_v2", "hipMemcpyHtoD", address, bytes.data(), bytes.size());
}

void Gpu::read(std::uint64_t address, std::span<std::uint8_t> bytes) const {
  call("cuMemcpyDtoH_v2", "hipMemcpyDtoH", bytes.data(), address, bytes.size());
}

void Gpu::copy(std::uint64_t to, Range from) const {
  call("cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync", to, from.address, from.size, kDefaultStream);
}

void Gpu::fill(Range range, std::uint8_t value) const {
  call("cuMemsetD8Async", "hipMemsetD8Async", range.address, value, range.size, kDefaultStream);
}

std::optional<Handle> Gpu::load(const std::string& image) const {
  Handle module = nullptr;
  const bool fits = api_.call_unless(kNoBinaryForGpu, is_amd_ ? "hipModuleLoadData" : "cuModuleLoadData",
                                     &module, image.c_str());
  return fits ? std::optional(module) : std::nullopt;
}

void Gpu::unload(Handle module) const noexcept { status("cuModuleUnload", "hipModuleUnload", module); }

Handle Gpu::function(Handle module, const std::string& symbol, const captures::SavedLaunch& launch,
                     const captures::Shape& shape) const {
  Handle function = nullptr;
  call("cuModuleGetFunction", "hipModuleGetFunction", &function, module, symbol.c_str());
  if (is_amd_) return function;
  if (shape.shared_bytes != 0)
    api_.call("cuFuncSetAttribute", function, kMaxDynamicSharedBytes, static_cast<int>(shape.shared_bytes));
  if (launch.carveout >= 0) api_.call("cuFuncSetAttribute", function, kCarveout, launch.carveout);
  if (launch.cluster[0] != 0) api_.call("cuFuncSetAttribute", function, kAllowsLargeClusters, 1);
  return function;
}

std::optional<Range> Gpu::variable(Handle module, const std::string& symbol) const {
  Range range;
  const bool is_found = api_.call_unless(kNotFound, is_amd_ ? "hipModuleGetGlobal" : "cuModuleGetGlobal_v2",
                                         &range.address, &range.size, module, symbol.c_str());
  return is_found ? std::optional(range) : std::nullopt;
}

void Gpu::launch(Handle function, const captures::SavedLaunch& launch, const captures::Shape& shape,
                 void** arguments) const {
  const auto& [grid, block, shared] = shape;
  void** const no_extra = nullptr;
  if (launch.cluster[0] != 0 && !is_amd_) {
    const std::array<LaunchAttribute, 2> attributes{
        {{LaunchAttribute::kClusterExtent, launch.cluster}, {LaunchAttribute::kCooperative, {1}}}};
    const LaunchConfig config{
        grid, block, shared, kDefaultStream, attributes.data(), launch.is_cooperative ? 2U : 1U};
    api_.call("cuLaunchKernelEx", &config, function, arguments, no_extra);
  } else if (launch.is_cooperative) {
    call("cuLaunchCooperativeKernel", "hipModuleLaunchCooperativeKernel", function, grid[0], grid[1], grid[2],
         block[0], block[1], block[2], shared, kDefaultStream, arguments);
  } else {
    call("cuLaunchKernel", "hipModuleLaunchKernel", function, grid[0], grid[1], grid[2], block[0], block[1],
         block[2], shared, kDefaultStream, arguments, no_extra);
  }
}

void Gpu::wait(unsigned most_seconds) const {
  ::alarm(most_seconds);
  const int code = status("cuCtxSynchronize", "hipDeviceSynchronize");
  ::alarm(0);
  const char* name = code != 0 ? status_name(api_.library(), code) : nullptr;
  if (code != 0) fail("the kernel ended with {}", name != nullptr ? name : std::to_string(code));
}

void Gpu::call_on_host(void (*function)(void*)) const {
  call("cuLaunchHostFunc", "hipLaunchHostFunc", kDefaultStream, function, Handle{});
}

Handle Gpu::record_event() const {
  Handle event = nullptr;
  call("cuEventCreate", "hipEventCreateWithFlags", &event, 0U);
  call("cuEventRecord", "hipEventRecord", event, kDefaultStream);
  return event;
}

double Gpu::nanoseconds_between(Handle first, Handle second) const {
  float milliseconds = 0;
  call("cuEventElapsedTime", "hipEventElapsedTime", &milliseconds, first, second);
  for (Handle event : {first, second}) call("cuEventDestroy_v2", "hipEventDestroy", event);
  return milliseconds * 1e6;
}

}  // namespace kw::replayer
