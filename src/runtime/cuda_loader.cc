// Names and numbers are those of cuda.h in CUDA 13.0. The calls that list functions and parameters came
// with 12.4.
#include <array>

#include "runtime/loader.h"
#include "runtime/status_api.h"

namespace kw::runtime {
namespace {

constexpr int kNotFound = 500;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

enum FunctionAttribute : int { kMaxThreads = 0, kSharedBytes = 1, kLocalBytes = 3, kRegisters = 4 };

const char* status_name(const SharedLibrary& library, int status) {
  const char* name = nullptr;
  if (auto* get = library.find<int(int, const char**)>("cuGetErrorName")) get(status, &name);
  return name;
}

class CudaImage final : public LoadedImage {
 public:
  CudaImage(const StatusApi& api, Bytes image) : api_(api) {
    const std::string terminated(as_text(image));  // PTX must end in a NUL, and an ELF must be aligned
    api.call("cuModuleLoadData", &module_, static_cast<const void*>(terminated.c_str()));
    at_release([api, module = module_] { api.call("cuModuleUnload", module); });
  }

  std::optional<std::uint64_t> function_count() override {
    if (!api_.has("cuModuleGetFunctionCount")) return std::nullopt;
    unsigned count = 0;
    api_.call("cuModuleGetFunctionCount", &count, module_);
    return count;
  }

  std::optional<LoadedFunction> function(const std::string& name,
                                         std::optional<std::uint32_t> block_threads) override {
    Handle handle = nullptr;
    if (!api_.call_unless(kNotFound, "cuModuleGetFunction", &handle, module_, name.c_str()))
      return std::nullopt;
    Handle owner = nullptr;
    api_.call("cuFuncGetModule", &owner, handle);

    LoadedFunction function{.leads_back = owner == module_};
    if (api_.has("cuFuncGetParamInfo")) function.params = query_params(api_, "cuFuncGetParamInfo", handle);
    function.registers = attribute(handle, kRegisters);
    function.shared_bytes = attribute(handle, kSharedBytes);
    function.stack_bytes = attribute(handle, kLocalBytes);

    std::size_t available = 0;
    const int threads = block_threads ? static_cast<int>(*block_threads) : attribute(handle, kMaxThreads);
    api_.call("cuOccupancyAvailableDynamicSMemPerBlock", &available, handle, 1, threads);
    function.dynamic_bytes = available;
    if (block_threads) {
      int blocks = 0;
      api_.call("cuOccupancyMaxActiveBlocksPerMultiprocessor", &blocks, handle, threads, std::size_t{0});
      function.blocks_per_sm = blocks;
    }
    return function;
  }

  std::optional<DeviceRange> global(const std::string& name) override {
    DeviceRange range;
    // Without _v2, this is the call for 32-bit addresses.
    const bool found = api_.call_unless(kNotFound, "cuModuleGetGlobal_v2", &range.address, &range.bytes,
                                        module_, name.c_str());
    return found ? std::optional(range) : std::nullopt;
  }

 private:
  int attribute(Handle function, int which) const {
    int value = 0;
    api_.call("cuFuncGetAttribute", &value, which, function);
    return value;
  }

  const StatusApi& api_;
  Handle module_ = nullptr;
};

class CudaLoader final : public Loader {
 public:
  explicit CudaLoader(int index)
      : api_(SharedLibrary::open({"libcuda.so.1"}, "--load needs NVIDIA's driver"), status_name) {
    api_.call("cuInit", 0U);
    int device = 0;
    api_.call("cuDeviceGet", &device, index);
    std::array<char, 256> name{};
    api_.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
    int major = 0;
    int minor = 0;
    api_.call("cuDeviceGetAttribute", &major, kCapabilityMajor, device);
    api_.call("cuDeviceGetAttribute", &minor, kCapabilityMinor, device);
    device_ = {Vendor::nvidia, name.data(), SmVersion{10 * major + minor}.name(), api_.library().path()};

    Handle context = nullptr;
    api_.call("cuDevicePrimaryCtxRetain", &context, device);
    at_release([api = api_, device] { api.call("cuDevicePrimaryCtxRelease_v2", device); });
    api_.call("cuCtxSetCurrent", context);
  }

  std::unique_ptr<LoadedImage> load(Bytes image) override { return std::make_unique<CudaImage>(api_, image); }

  void read(std::uint64_t address, std::span<std::uint8_t> bytes) override {
    api_.call("cuMemcpyDtoH_v2", static_cast<void*>(bytes.data()), address, bytes.size());
  }

  void write(std::uint64_t address, Bytes bytes) override {
    api_.call("cuMemcpyHtoD_v2", address, static_cast<const void*>(bytes.data()), bytes.size());
  }

 private:
  StatusApi api_;
};

}  // namespace

std::unique_ptr<Loader> open_cuda_loader(int device) { return std::make_unique<CudaLoader>(device); }

}  // namespace kw::runtime
