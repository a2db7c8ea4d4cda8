// Collectives spend their time waiting for other devices, so no local cause applies to them.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace kw {

inline bool is_communication(std::string_view kernel_name) {
  static constexpr auto kMarks =
      std::to_array<std::string_view>({"ncclKernel", "ncclDevKernel", "ncclSym", "rccl", "nvshmem", "hcom_",
                                       "cross_device_reduce", "multimem_all_", "_shot_all_reduce"});
  return std::ranges::any_of(
      kMarks, [&](std::string_view mark) { return kernel_name.find(mark) != std::string_view::npos; });
}

}  // namespace kw
