// The folder that `setup` fills. Debian's files lie under usr/, and links give it the shape of /opt/rocm, so
// that ROCM_PATH can name it:
//
//   bin/hipcc   include/   lib/   llvm/bin/   amdgcn/bitcode/   installed.json
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "commands/setup/recipe.h"

namespace kw::setup {

// What installed.json records.
struct Manifest {
  Wish wish;
  std::string rocm;
  std::map<std::string, std::string> packages;  // Their versions.
};

// Absent unless the folder is whole, was made by this recipe, and works on this system.
std::optional<Manifest> read_manifest();

// Brings the folder from `before` to the plan, and gives the bytes that were downloaded.
std::uint64_t install(const Wish& wish, const Plan& plan, const std::optional<Manifest>& before,
                      const Mirror& mirror, const fs::path& scratch);

// Writes bin/hipcc, unless it is up to date.
void write_compiler();

}  // namespace kw::setup
