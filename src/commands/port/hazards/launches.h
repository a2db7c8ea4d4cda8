// Every launch in a file, held against the target's wavefront and LDS.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "commands/port/rewrite/evaluate.h"
#include "commands/port/rewrite/file_rewrite.h"
#include "commands/port/rewrite/functions.h"

namespace kw::port {

// What the source does not settle is absent.
struct LaunchSite {
  source::Position position;
  std::string kernel;  // Unqualified, without template arguments.
  std::optional<BlockShape> block;
  std::optional<std::int64_t> dynamic_shared_bytes;
  std::optional<std::int64_t> static_shared_bytes;
  bool exceeds_lds = false;               // Reported already.
  bool is_name_pasted = false;            // A macro makes the name, so it may be any kernel.
  std::vector<std::string> block_macros;  // Those that went into its sizes.
};

struct KernelDefinition {
  source::Position position;
  std::string name;
  bool has_launch_bounds = false;
  std::optional<std::int64_t> static_shared_bytes;
};

struct KernelsAndLaunches {
  std::vector<KernelDefinition> kernels;
  std::vector<LaunchSite> launches;
};

KernelsAndLaunches examine_launches(FileRewrite& file, std::span<const FunctionOutline> functions);

// The words of port.lds-overflow, which the compiled kernels may also give cause for.
std::string describe_lds_overflow(const LaunchSite& launch, const RewriteOptions& options);
inline constexpr std::string_view kLdsOverflowFix =
    "Use smaller tiles or fewer pipeline stages, and take the limit from "
    "hipDeviceAttributeMaxSharedMemoryPerBlock.";

}  // namespace kw::port
