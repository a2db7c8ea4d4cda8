// CUDA's headers for code that g++ or gcc compiles, which never passes through a port.
//
// Host code needs only other names, so each header includes its HIP equal and defines the names that a port
// would write:
//
//   #define cudaMalloc hipMalloc
//   #define cudaGetDeviceProperties kwrGetDeviceProperties
//
// Both halves of a program then agree on each type, and on a warp of 32 lanes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "commands/port/rewrite/file_rewrite.h"

namespace kw::port {

// It must come ahead of HIP's headers.
inline constexpr std::string_view kHostVectors = "kernwright/host_vectors.h";

// The text of each, by its path in the toolkit's include folder.
std::map<std::string, std::string> host_headers(const RewriteOptions& options);

// What a port writes for the name, if that is another name.
std::optional<std::string_view> hip_name_of(std::string_view name, const RewriteOptions& options);
// Whether host code that includes this header of CUDA's gets the name.
bool is_declared_for_host(std::string_view name, std::string_view header);
// The support header that host code needs for the name, if any.
std::string_view host_support_of(std::string_view name);
// Programs test a header's guard to learn whether it was included.
bool is_header_guard(std::string_view name);

// What a host compiler must read ahead of this header of ROCm's.
std::string_view ground_of(std::string_view header);

}  // namespace kw::port
