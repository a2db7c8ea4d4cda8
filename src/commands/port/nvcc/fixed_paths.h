// Many builds name /usr/local/cuda outright, and no variable can steer them. For such a build the toolkit is
// mounted at that path, in a mount namespace of our own. Nothing outside the build sees a change.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding.h"

namespace kw::port {

struct FixedPath {
  std::string path;  // "/usr/local/cuda-12.4"
  Location named_at;
};

// The first such path in a line of a build file, unless it is a comment or a default that the environment
// overrides. Empty if there is none.
std::string_view fixed_path_in(std::string_view line);

// From the command, and from the build files in and near this folder and the folders that it names.
std::vector<FixedPath> find_fixed_paths(std::span<const std::string> command);

// For this process and its children. Throws an Error if the system allows no such namespace.
void mount_toolkit_at(std::span<const FixedPath> paths, const std::filesystem::path& toolkit);

}  // namespace kw::port
