// One text that is the CUDA source to every other compiler, and its port to the AMD build.
//
//   cudaMalloc(&p, n);                     a line whose port only renames stays, and a macro does the rest
//   #ifdef KERNWRIGHT_PORTED
//   x += kwr_shfl_down_sync(~0u, x, 1);    any other is there twice
//   #else
//   x += __shfl_down_sync(~0u, x, 1);
//   #endif
//
// Only the AMD build defines the macro. So nvcc, and a HIP back end of the project's own, read the tokens
// that they always did, and that holds whatever the passes have done.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "commands/port/rewrite/compat/conditions.h"

namespace kw::port {

inline constexpr std::string_view kPortedMacro = "KERNWRIGHT_PORTED";

// What the AMD build does for every unit, so that no line need change for it.
struct Aliases {
  using Table = std::map<std::string, std::string, std::less<>>;

  Table names;    // cudaMalloc, hipMalloc
  Table headers;  // cuda_fp16.h, kernwright/fp16.h
};

// Whether the header has only names of our own, so that every unit may get it ahead of its first line.
bool is_prelude_header(std::string_view name);

// Code that neither `device` nor its host's pass reads is left as it is.
std::string weave(std::string_view original, std::string_view ported, const Aliases& aliases,
                  const Compilation& device);

// The CUDA side of a woven text, with whatever has been done to it since.
std::string unweave(std::string_view woven);

}  // namespace kw::port
