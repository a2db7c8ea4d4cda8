// The folder kernwright/ of a patch, which holds only what this project needs.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/embedded.h"
#include "commands/port/job.h"
#include "commands/port/patch/cuda_names.h"

namespace kw {

// amd.py, amd.mk and amd.cmake.
EmbeddedFiles patch_files();

}  // namespace kw

namespace kw::port {

// By their paths from the top of the tree.
using Texts = std::map<std::string, std::string>;

// Adds amd.py, cuda_names.h, and whatever else of the folder the texts name, directly or not.
void add_amd_folder(Texts& texts, const Job& job, const CudaNames& names,
                    const std::set<std::string>& fixed_paths);

}  // namespace kw::port
