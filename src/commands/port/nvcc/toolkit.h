// A folder that a build takes for NVIDIA's toolkit, and that leads to ROCm.
//
//   bin/nvcc      `kernwright nvcc`, for one target, beside the programs that say which GPU there is
//   include/      CUDA's headers for host compilers, the support headers, and links to ROCm's
//   lib64/        libcudart.so and the rest, as linker scripts that name ROCm's libraries
//   linker/ld     what gcc and clang start to link: see link.h
//   pytorch/      what PyTorch takes for ROCm: see pytorch.h
//
// Build systems remember its path, so it stays under dependency_folder() and is brought up to date in place.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "commands/port/rewrite/file_rewrite.h"
#include "runtime/rocm.h"

namespace kw::port {

// The release of CUDA that the toolkit stands for, as in kernwright/arch.h.
inline constexpr std::string_view kCudaRelease = "12.8";
// With this as its first argument, `kernwright nvcc` plays the toolkit's linker or PyTorch's hipcc.
inline constexpr std::string_view kRoleFlag = "--kernwright-role=";

struct CudaLibrary {
  std::string_view nvidia;   // As given to -l, without "_static".
  std::string_view amd;      // Empty if the HIP runtime is enough.
  std::string_view symbols;  // A pattern for the names that `amd` defines.
};

std::span<const CudaLibrary> cuda_libraries();

struct Toolkit {
  std::filesystem::path root;
  runtime::Rocm rocm;
  RewriteOptions options;

  [[nodiscard]] std::filesystem::path nvcc() const { return root / "bin/nvcc"; }
  [[nodiscard]] std::filesystem::path include() const { return root / "include"; }
  [[nodiscard]] std::filesystem::path libraries() const { return root / "lib64"; }
  [[nodiscard]] std::filesystem::path linkers() const { return root / "linker"; }
  [[nodiscard]] std::filesystem::path probe_headers() const { return root / "probe"; }
  [[nodiscard]] std::filesystem::path precompiled_header() const { return root / "precompiled.h"; }
  [[nodiscard]] std::filesystem::path clang() const { return rocm.llvm_tools / "clang++"; }
  [[nodiscard]] std::filesystem::path rocm_library(std::string_view name) const;
  // Null if ROCm has none.
  [[nodiscard]] std::optional<std::filesystem::path> openmp_library() const;
};

// What is not given comes from KERNWRIGHT_TARGET and KERNWRIGHT_CUDA_ARCH.
Toolkit open_toolkit(const std::optional<std::string>& target = {},
                     const std::optional<std::string>& cuda_arch = {});

// Of the toolkit's file `name`, with its gaps filled.
std::string toolkit_file(std::string_view name, const RewriteOptions& options);

}  // namespace kw::port
