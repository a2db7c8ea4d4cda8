// Which files make up an operator's host code. Its tiling may be another operator's, or call shared helpers.
#pragma once

#include "commands/check/checkout.h"

namespace kw::check {

struct HostFiles {
  std::vector<fs::path> sources;
  std::vector<fs::path> helpers;  // from elsewhere. The tiling may well run without them
  Includes includes;              // of both
};

// `given` are the sources that the user has added.
HostFiles find_host_files(const fs::path& folder, std::span<const std::string> given, Checkout& checkout);

}  // namespace kw::check
