#include "commands/port/rewrite/compat/conditions.h"

namespace kw::port {
namespace {

using source::Integer;
using source::MacroState;

Integer release_part(std::string_view name, std::optional<int> release) {
  if (!release) return std::nullopt;
  if (name == "CUDA_VERSION" || name == "CUDART_VERSION" || name == "KERNWRIGHT_CUDA_VERSION") return release;
  if (name == "__CUDACC_VER_MAJOR__" || name == "KERNWRIGHT_CUDA_MAJOR") return *release / 1000;
  if (name == "__CUDACC_VER_MINOR__" || name == "KERNWRIGHT_CUDA_MINOR") return *release / 10 % 100;
  return std::nullopt;
}

// What the compiler says of the AMD GPU that it builds for: __gfx942__, __GFX9__, __AMDGCN__ and so on.
bool is_amd_target_macro(std::string_view name) {
  return name.starts_with("__gfx") || name.starts_with("__GFX") || name.starts_with("__AMDGCN_") ||
         name.starts_with("__HIP_ARCH_") || name == "__AMDGPU__" || name == "__AMD__" ||
         name == "__amdgcn_processor__" || name == "__amdgcn_target_id__";
}

bool is_off(std::string_view name, const Compilation& compilation) {
  return name.starts_with(kHiddenPrefix) || (compilation.hides_hip_macros && is_hip_macro(name)) ||
         (compilation.is_hip && (name == "__HIP_PLATFORM_NVIDIA__" || name == "__HIP_PLATFORM_NVCC__"));
}

std::optional<MacroState> predefined(std::string_view name, const Compilation& compilation) {
  if (is_arch_macro(name))
    return MacroState{compilation.arch.has_value(), compilation.arch.value_or(0), true};
  if (name.starts_with("__CUDA_ARCH_FEAT") || name.starts_with("__CUDA_ARCH_SPECIFIC") ||
      name.starts_with("__CUDA_ARCH_FAMILY"))
    return MacroState{false, 0, true};
  if (const Integer part = release_part(name, compilation.release)) return MacroState{true, part};
  if (is_off(name, compilation)) return MacroState{false, 0};
  if (compilation.is_hip && is_hip_macro(name) && name != "__HIP_DEVICE_COMPILE__" &&
      !is_amd_target_macro(name))
    return MacroState{true, 1};
  return std::nullopt;
}

}  // namespace

std::vector<Chain> chains_under(const source::Tokens& tokens, const Compilation& compilation) {
  return read_chains(tokens,
                     {.predefined = [&](std::string_view name) { return predefined(name, compilation); },
                      .may_be_defined = compilation.may_be_defined,
                      .skips_unread_conditions = compilation.is_hip});
}

bool is_arch_macro(std::string_view name) {
  return name == "__CUDA_ARCH__" || name == "KERNWRIGHT_CUDA_ARCH";
}

bool is_hip_macro(std::string_view name) {
  return name == "__HIPCC__" || name == "__HIP__" || name == "__HIP_DEVICE_COMPILE__" ||
         name == "__HIP_PLATFORM_AMD__" || name == "__HIP_PLATFORM_HCC__" || name == "USE_ROCM" ||
         is_amd_target_macro(name);
}

}  // namespace kw::port
