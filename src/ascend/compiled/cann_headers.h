// Which headers belong to CANN or PyTorch. The stand-ins take their place, so nobody need find them.
#pragma once

#include <string_view>

namespace kw::ascend {

// Tells kernwright-semantic which file an #include means: --header=SPELLING=PATH.
inline constexpr std::string_view kHeaderFlag = "--header=";

inline bool is_header_of_torch(std::string_view name) {
  for (const std::string_view start : {"ATen/", "c10/", "torch/", "torch_npu/"})
    if (name.starts_with(start)) return true;
  return false;
}

inline bool is_header_of_cann(std::string_view name) {
  // clang-format off
  for (const std::string_view start : {
           "kernel_", "lib/", "adv_api/", "basic_api/", "impl/", "interface/", "ascendc/", "acl/", "register/", "tiling/",
           "platform/", "graph/", "exe_graph/", "utils/std/", "log/", "err/", "toolchain/", "op_common/", "runtime/", "util/",
           "op_host/util/", "op_host/tiling_base_", "op_host/infershape_", "infershape_", "op_kernel/math_util.h",
           "op_kernel/platform_util.h", "pad/broadcast.h", "quantization/", "securec.h", "base/alog_pub.h", "base/err_msg.h",
           "base/log_types.h", "math_util.h", "op_log.h", "ge/", "opdev/", "aclnn/", "tiling_base_"})
    // clang-format on
    if (name.starts_with(start)) return true;
  return false;
}

}  // namespace kw::ascend
