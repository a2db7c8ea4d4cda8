// The edits to a project's build files. Each does nothing unless AMD_GPU is set.
//
// A build is a program, and no rewrite of `project(... CUDA)` or of a rule for nvcc would reach all the ways
// in which one asks for CUDA. So its first file gets a few lines that give it a toolkit made of ROCm, and the
// rest stays as it is: see files/amd.py.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace kw::port {

enum class BuildSystem : std::uint8_t { make, cmake, setuptools };

// `path` is the file's own, from the top of the tree. A file that has its hook is left alone.
std::string with_hook(std::string_view text, BuildSystem system, std::string_view path);

// /usr/local/cuda becomes $(AMD_ROOT)/usr/local/cuda, which is the same while that is unset. Adds each such
// path to `paths`.
std::string with_movable_paths(std::string_view text, BuildSystem system, std::set<std::string>& paths);

}  // namespace kw::port
