// Every identifier that a port acts on, in one table that is quick to miss.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "commands/port/rewrite/names.h"
#include "source/tokens.h"

namespace kw::port {

enum class Action : std::uint8_t {
  Rename,       // To `replacement`, which may be the same name from `header`.
  Report,       // HIP has no equal.
  WarpSize,     // Unless the program has a variable of that name.
  Namespace,    // cub, cuda, thrust, nvcuda, cooperative_groups
  Arch,         // __CUDA_ARCH__
  Compiler,     // __CUDACC__, __NVCC__
  HipMacro,     // The source's own test for HIP.
  WarpStriped,  // A layout of CUB that depends on the size of a warp.
  TorchWarp,    // PyTorch's own word for a warp, which is a wavefront in its ROCm build.
  Register,     // The keyword, which C++17 dropped.
  Operator,
  VectorType,
  Math,  // Declared by nvcc for every file, but a common name in host code too.
  Libc,
};

struct Word {
  std::string_view name;
  Action action = Action::Rename;
  std::string_view replacement;
  std::string_view header;
  const Library* library = nullptr;
  bool is_hip_too = false;  // Hand-written HIP may use it, in HIP's meaning.
  // For a target with no texture unit, this takes the place of `replacement`.
  std::string_view in_software;
};

// Null for nearly every identifier.
const Word* find_word(std::string_view name);
const source::Heads& word_heads();

// Names that a support header gives.
struct Supply {
  enum class Spelling : std::uint8_t {
    Same,      // HIP lacks it.
    Hip,       // HIP has it, and the header adds overloads.
    Ours,      // kwr_name, in place of one that HIP has with another meaning.
    OursOnly,  // kwr_name, where HIP has no such name.
    Texture,   // kwr_name, where the target has no texture unit.
  };

  std::string_view header;
  Spelling spelling;
  std::string names;  // Apart by spaces.
};

std::vector<Supply> supplies();

// A #define for each scalar intrinsic that is ours in place of HIP's.
const std::string& pasted_names();

// __shfl_sync is kwr_shfl_sync, and cudaMallocArray is kwrMallocArray.
std::string our_spelling(std::string_view name);

}  // namespace kw::port
