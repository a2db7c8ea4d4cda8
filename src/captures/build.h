// Builds an edited source as the captured kernel was built, and finds that kernel in the result.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "captures/launch.h"
#include "model/kernel.h"

namespace kw::captures {

struct BuiltKernel {
  Kernel kernel;
  std::string image;  // a file that the driver can load
};

struct Build {
  std::string failure;  // what the compiler said, if it failed
  std::vector<BuiltKernel> kernels;
};

struct Recipe {
  fs::path source;
  std::optional<std::string> target;  // of AMD
  std::vector<std::string> flags;
  std::vector<std::string> pytorch_flags;  // if the source includes PyTorch
};

// The flags come from the cubin, from the source's entry in a compile_commands.json, and last from the user.
Recipe recipe_for(const fs::path& source, const std::optional<std::string>& target, const SavedLaunch& launch,
                  const std::string& cubin, const std::vector<std::string>& users_flags);

// A file of device code is taken as it is. Templates among `symbols` are instantiated if the source does not.
Build build(const Recipe& recipe, const std::vector<std::string>& macros,
            const std::vector<std::string>& symbols, const fs::path& folder);

// The kernels for `arch` in a binary of any kind. Their images are written to `folder`.
std::vector<BuiltKernel> kernels_of(const fs::path& binary, std::string_view arch, const fs::path& folder);

// The one of that name, or null. Throws an Error if its parameters are not those of the launch.
const BuiltKernel* find_kernel(const std::vector<BuiltKernel>& kernels, const SavedLaunch& launch,
                               const std::optional<std::string>& entry = {});

// "softmax" for ns::softmax<float>(float*).
std::string bare_name(const std::string& symbol);

}  // namespace kw::captures
