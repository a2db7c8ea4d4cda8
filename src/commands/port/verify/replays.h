// Captures as a project's tests: each launch runs on the port's kernel, and must write what NVIDIA's hardware
// wrote.
#pragma once

#include <filesystem>
#include <vector>

#include "commands/port/job.h"

namespace kw::port {

// Those that follow `--`, as files or folders. With nothing there, those that lie in the tree.
std::vector<std::filesystem::path> find_captures(const Job& job);

// `scratch` holds the objects that compile_units() built.
void replay_captures(Job& job, const std::vector<std::filesystem::path>& files,
                     const std::filesystem::path& scratch);

}  // namespace kw::port
