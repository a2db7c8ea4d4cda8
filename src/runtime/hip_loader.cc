// Names and numbers are those of hip_runtime_api.h in ROCm 6.4.
#include <array>
#include <bit>

#include "runtime/loader.h"
#include "runtime/status_api.h"
#include "runtime/toolkits.h"

namespace kw::runtime {
namespace {

constexpr int kNotFound = 500;

enum FunctionAttribute : int {
  kSharedBytes = 1,
  kLocalBytes = 3,
  kRegisters = 4,
  kMaxDynamicSharedBytes = 8
};

const char* status_name(const SharedLibrary& library, int status) {
  auto* get = library.find<const char*(int)>("hipGetErrorName");
  return get != nullptr ? get(status) : nullptr;
}

// Only hipDeviceProp_t names the processor. ROCm 6 changed its layout, and gave the call a new name with it.
std::string arch_of(const StatusApi& api, int device) {
  const bool is_rocm6 = api.has("hipGetDevicePropertiesR0600");
  alignas(8) std::array<std::uint8_t, 4096> properties{};
  api.call(is_rocm6 ? "hipGetDevicePropertiesR0600" : "hipGetDeviceProperties",
           static_cast<void*>(properties.data()), device);
  return std::string(ByteReader(properties).string_at(is_rocm6 ? 1160 : 396));
}

class HipImage final : public LoadedImage {
 public:
  HipImage(const StatusApi& api, Bytes image) : api_(api) {
    // The runtime may read the caller's bytes for as long as the module lives.
    const auto copy = std::make_shared<const std::string>(as_text(image));
    api.call("hipModuleLoadData", &module_, static_cast<const void*>(copy->data()));
    at_release([api, module = module_, copy] { api.call("hipModuleUnload", module); });
  }

  std::optional<LoadedFunction> function(const std::string& name,
                                         std::optional<std::uint32_t> /*block_threads*/) override {
    Handle handle = nullptr;
    if (!api_.call_unless(kNotFound, "hipModuleGetFunction", &handle, module_, name.c_str()))
      return std::nullopt;
    LoadedFunction function;
    // From ROCm 7.2. It takes a hipKernel_t, which that runtime makes from a hipFunction_t by a cast.
    if (api_.has("hipKernelGetParamInfo"))
      function.params = query_params(api_, "hipKernelGetParamInfo", handle);
    function.registers = attribute(handle, kRegisters);
    function.shared_bytes = attribute(handle, kSharedBytes);
    function.stack_bytes = attribute(handle, kLocalBytes);
    function.dynamic_bytes = attribute(handle, kMaxDynamicSharedBytes);
    return function;
  }

  std::optional<DeviceRange> global(const std::string& name) override {
    void* address = nullptr;
    std::size_t bytes = 0;
    if (!api_.call_unless(kNotFound, "hipModuleGetGlobal", &address, &bytes, module_, name.c_str()))
      return std::nullopt;
    return DeviceRange{std::bit_cast<std::uint64_t>(address), bytes};
  }

 private:
  int attribute(Handle function, int which) const {
    int value = 0;
    api_.call("hipFuncGetAttribute", &value, which, function);
    return value;
  }

  const StatusApi& api_;
  Handle module_ = nullptr;
};

class HipLoader final : public Loader {
 public:
  explicit HipLoader(int index)
      : api_(SharedLibrary::open(hip_runtime_libraries(), "--load needs ROCm's HIP runtime"), status_name) {
    api_.call("hipInit", 0U);
    api_.call("hipSetDevice", index);
    std::array<char, 256> name{};
    api_.call("hipDeviceGetName", name.data(), static_cast<int>(name.size() - 1), index);
    device_ = {Vendor::amd, name.data(), arch_of(api_, index), api_.library().path()};
  }

  std::unique_ptr<LoadedImage> load(Bytes image) override { return std::make_unique<HipImage>(api_, image); }

  void read(std::uint64_t address, std::span<std::uint8_t> bytes) override {
    api_.call("hipMemcpyDtoH", static_cast<void*>(bytes.data()), std::bit_cast<void*>(address), bytes.size());
  }

  void write(std::uint64_t address, Bytes bytes) override {
    api_.call("hipMemcpyHtoD", std::bit_cast<void*>(address), static_cast<const void*>(bytes.data()),
              bytes.size());
  }

 private:
  StatusApi api_;
};

}  // namespace

std::unique_ptr<Loader> open_hip_loader(int device) { return std::make_unique<HipLoader>(device); }

}  // namespace kw::runtime
