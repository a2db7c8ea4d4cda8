// Loading an image on a device and asking the vendor's library about it: one interface over the CUDA driver,
// HIP and Ascend's ACL. An answer that a library does not offer stays empty. A call that fails throws an
// Error that names the call and its status.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "model/kernel.h"
#include "runtime/releases.h"

namespace kw::runtime {

struct DeviceRange {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;

  bool operator==(const DeviceRange&) const = default;
};

struct LoadedFunction {
  std::optional<bool> leads_back;  // whether its handle gives the image that it came from
  std::optional<std::vector<Param>> params;
  std::optional<std::uint64_t> cube_code_bytes;
  std::optional<std::uint64_t> vector_code_bytes;
  std::optional<std::uint64_t> dynamic_bytes;  // of shared memory or UB, that one block may ask for
  std::optional<std::uint64_t> registers;
  std::optional<std::uint64_t> shared_bytes;
  std::optional<std::uint64_t> stack_bytes;
  std::optional<std::uint64_t> blocks_per_sm;
};

// Must not outlive its Loader.
class LoadedImage : public Releases {
 public:
  virtual std::optional<DeviceRange> range() { return std::nullopt; }
  virtual std::optional<std::uint64_t> function_count() { return std::nullopt; }

  // Both are empty if the library knows no such name. With `block_threads`, blocks_per_sm is asked for too.
  virtual std::optional<LoadedFunction> function(const std::string& name,
                                                 std::optional<std::uint32_t> block_threads) = 0;
  virtual std::optional<DeviceRange> global(const std::string& name) = 0;
};

struct Device {
  Vendor vendor = Vendor::nvidia;
  std::string name;
  std::string arch;  // "sm_90", "gfx942:sramecc+:xnack-", "ascend910b3"; empty if the library does not say
  std::string library;
};

// It takes the device for the whole process, and on Ascend resets it at the end.
class Loader : public Releases {
 public:
  const Device& device() const { return device_; }

  // The bytes are copied.
  virtual std::unique_ptr<LoadedImage> load(Bytes image) = 0;
  virtual void read(std::uint64_t address, std::span<std::uint8_t> bytes) = 0;
  virtual void write(std::uint64_t address, Bytes bytes) = 0;

 protected:
  Device device_;
};

std::unique_ptr<Loader> open_cuda_loader(int device);
std::unique_ptr<Loader> open_hip_loader(int device);
std::unique_ptr<Loader> open_acl_loader(int device);

inline std::unique_ptr<Loader> open_loader(Vendor vendor, int device) {
  if (vendor == Vendor::nvidia) return open_cuda_loader(device);
  return vendor == Vendor::amd ? open_hip_loader(device) : open_acl_loader(device);
}

}  // namespace kw::runtime
