// Ascend's ACL. The calls that ask about a binary are recent, so each is used only if the library has it.
#include <algorithm>
#include <bit>

#include "base/text.h"
#include "runtime/loader.h"
#include "runtime/status_api.h"
#include "runtime/toolkits.h"

namespace kw::runtime {
namespace {

constexpr int kBadArgument = 107000;  // also: no such kernel, and no parameter records
constexpr int kNoSuchSymbol = 107042;
constexpr int kHostToDevice = 1;
constexpr int kDeviceToHost = 2;

const char* status_name(const SharedLibrary& /*library*/, int status) {
  constexpr std::pair<int, const char*> kNames[] = {
      {100000, "bad argument"},    {100002, "initialised twice"},
      {100037, "finalised twice"}, {kBadArgument, "bad argument"},
      {107001, "bad device"},      {107002, "no context"},
      {107017, "bad handle"},      {kNoSuchSymbol, "no such symbol"},
      {207000, "not supported"},   {207004, "no device"},
      {507000, "internal error"}};
  for (const auto& [code, name] : kNames) {
    if (code == status) return name;
  }
  return nullptr;
}

class AclImage final : public LoadedImage {
 public:
  AclImage(const StatusApi& api, Bytes image) : api_(api) {
    // ACL keeps the pointer and may patch the bytes, so they stay writable until the descriptor is gone.
    const auto copy = std::make_shared<std::string>(as_text(image));
    Handle descriptor = api.library().require<Handle(const void*, std::size_t)>("aclrtCreateBinary")(
        copy->data(), copy->size());
    if (descriptor == nullptr) fail("aclrtCreateBinary failed");
    at_release([api, descriptor, copy] { api.call("aclrtDestroyBinary", descriptor); });
    api.call("aclrtBinaryLoad", descriptor, &binary_);
    at_release([api, binary = binary_] { api.call("aclrtBinaryUnLoad", binary); });
  }

  std::optional<DeviceRange> range() override { return range_of(binary_); }

  std::optional<std::uint64_t> function_count() override {
    if (!api_.has("aclrtBinaryGetFunctionCount")) return std::nullopt;
    std::uint32_t count = 0;
    api_.call("aclrtBinaryGetFunctionCount", binary_, &count);
    if (count == 0 || !api_.has("aclrtBinaryEnumerateFunctions")) return count;
    std::vector<Handle> functions(count);
    api_.call("aclrtBinaryEnumerateFunctions", binary_, functions.data(), count);
    return count - std::ranges::count(functions, nullptr);
  }

  std::optional<LoadedFunction> function(const std::string& name,
                                         std::optional<std::uint32_t> /*block_threads*/) override {
    Handle handle = nullptr;
    if (!api_.call_unless(kBadArgument, "aclrtBinaryGetFunction", binary_, name.c_str(), &handle))
      return std::nullopt;
    LoadedFunction function{.leads_back = leads_back(handle), .params = params_of(handle)};
    if (api_.has("aclrtGetFunctionSize")) {
      api_.call("aclrtGetFunctionSize", handle, &function.cube_code_bytes.emplace(),
                &function.vector_code_bytes.emplace());
    }
    if (api_.has("aclrtFunctionGetAvailDynUbufPerBlock")) {
      api_.call("aclrtFunctionGetAvailDynUbufPerBlock", handle, std::uint32_t{0},
                &function.dynamic_bytes.emplace());
    }
    return function;
  }

  std::optional<DeviceRange> global(const std::string& name) override {
    void* address = nullptr;
    std::size_t bytes = 0;
    if (!api_.call_unless(kNoSuchSymbol, "aclrtBinaryGetGlobal", binary_, name.c_str(), &address, &bytes))
      return std::nullopt;
    return DeviceRange{std::bit_cast<std::uint64_t>(address), bytes};
  }

 private:
  std::optional<DeviceRange> range_of(Handle binary) const {
    if (!api_.has("aclrtBinaryGetDevAddress")) return std::nullopt;
    void* address = nullptr;
    std::size_t bytes = 0;
    api_.call("aclrtBinaryGetDevAddress", binary, &address, &bytes);
    return DeviceRange{std::bit_cast<std::uint64_t>(address), bytes};
  }

  // Two handles may stand for one binary, so it is their places on the device that must agree.
  std::optional<bool> leads_back(Handle function) const {
    if (!api_.has("aclrtFunctionGetBinary")) return std::nullopt;
    Handle owner = nullptr;
    api_.call("aclrtFunctionGetBinary", function, &owner);
    const auto place = range_of(owner);
    return place ? place == range_of(binary_) : owner == binary_;
  }

  std::optional<std::vector<Param>> params_of(const void* function) const {
    std::size_t count = 0;
    if (!api_.has("aclrtFunctionGetParamCount") ||
        !api_.call_unless(kBadArgument, "aclrtFunctionGetParamCount", function, &count)) {
      return std::nullopt;
    }
    std::vector<Param> params;
    for (std::size_t index = 0; index < count; ++index) {
      std::size_t offset = 0;
      std::size_t size = 0;
      api_.call("aclrtFunctionGetParamInfo", function, index, &offset, &size);
      params.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size)});
    }
    return params;
  }

  const StatusApi& api_;
  Handle binary_ = nullptr;
};

class AclLoader final : public Loader {
 public:
  explicit AclLoader(std::int32_t index)
      : api_(SharedLibrary::open(acl_libraries(), "--load needs CANN's runtime: source its set_env.sh"),
             status_name) {
    api_.call("aclInit", static_cast<const char*>(nullptr));
    at_release([api = api_] { api.call("aclFinalize"); });
    api_.call("aclrtSetDevice", index);
    const char* reset = api_.has("aclrtResetDeviceForce") ? "aclrtResetDeviceForce" : "aclrtResetDevice";
    at_release([api = api_, reset, index] { api.call(reset, index); });

    auto* get_soc = api_.library().find<const char*()>("aclrtGetSocName");
    const char* soc = get_soc != nullptr ? get_soc() : nullptr;
    device_ = {Vendor::ascend, soc != nullptr ? soc : "Ascend NPU", soc != nullptr ? to_lower(soc) : "",
               api_.library().path()};
  }

  std::unique_ptr<LoadedImage> load(Bytes image) override { return std::make_unique<AclImage>(api_, image); }

  void read(std::uint64_t address, std::span<std::uint8_t> bytes) override {
    copy(bytes.data(), std::bit_cast<const void*>(address), bytes.size(), kDeviceToHost);
  }

  void write(std::uint64_t address, Bytes bytes) override {
    copy(std::bit_cast<void*>(address), bytes.data(), bytes.size(), kHostToDevice);
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes, int direction) const {
    api_.call("aclrtMemcpy", to, bytes, from, bytes, direction);
  }

  StatusApi api_;
};

}  // namespace

std::unique_ptr<Loader> open_acl_loader(int device) { return std::make_unique<AclLoader>(device); }

}  // namespace kw::runtime
