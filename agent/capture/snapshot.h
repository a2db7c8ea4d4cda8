// The memory of one launch, before and after.
#pragma once

#include <cstdint>
#include <vector>

#include "captures/launch.h"
#include "core/nvidia.h"
#include "sanitizer/access_probe.h"

namespace kw::agent {

// Each plane covers SavedLaunch::pages, one run after the other. The masks have a bit for each byte.
struct Planes {
  std::vector<std::uint8_t> before;
  std::vector<std::uint8_t> after;
  std::vector<std::uint8_t> read;
  std::vector<std::uint8_t> written;
};

// The probe's table on the GPU, for one launch.
class AccessTrace {
 public:
  AccessTrace();
  AccessTrace(const AccessTrace&) = delete;
  AccessTrace& operator=(const AccessTrace&) = delete;
  ~AccessTrace();

  void* table() const { return reinterpret_cast<void*>(memory_); }  // NOLINT(performance-no-int-to-ptr)

  // Once the kernel has ended. Fills in the launch's pages and allocations, and drops unused large variables.
  Planes collect(captures::SavedLaunch& launch) const;

 private:
  CUdeviceptr memory_ = 0;
  AccessTable table_{};
};

// With no probe, a launch is taken to use each allocation that its arguments and variables lead to.
// This fills in its pages and allocations.
void find_reachable_memory(captures::SavedLaunch& launch);

// Bytes of the pages that belong to no allocation or variable are kFiller.
std::vector<std::uint8_t> read_pages(const captures::SavedLaunch& launch);

}  // namespace kw::agent
