// The macros that nvcc and HIP's compilers define, by which a file's #if chains are read.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "source/preprocessor/conditionals.h"

namespace kw::port {

using source::Branch;
using source::Chain;
using source::Taken;

struct Compilation {
  std::optional<int> arch;  // __CUDA_ARCH__; absent for host code.
  bool hides_hip_macros = false;
  std::optional<int> release = std::nullopt;  // CUDA_VERSION
  bool is_hip = false;                        // The file is HIP already, and is built for AMD as it stands.
  // If set, this is the build with no further options: a macro that this does not know is off.
  std::function<bool(std::string_view)> may_be_defined = nullptr;
};

// The macros that name the architecture are watched.
std::vector<Chain> chains_under(const source::Tokens& tokens, const Compilation& compilation);

inline constexpr int kNewestArch = 900;
inline constexpr int kDefaultCudaVersion = 12080;  // As CUDA_VERSION has it. HIP follows CUDA 12's API.

bool is_arch_macro(std::string_view name);
// Such as __HIPCC__: defined by a HIP compiler, and never by nvcc.
bool is_hip_macro(std::string_view name);

// What a source's own tests for HIP become, so that they stay false as they were under nvcc.
inline constexpr std::string_view kHiddenPrefix = "KERNWRIGHT_OFF";

}  // namespace kw::port
