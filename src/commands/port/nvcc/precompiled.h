// HIP's runtime header, precompiled.
//
// nvcc reads its runtime ahead of a unit's first line, and so do we. That header and the C++ library behind
// it are four fifths of the time that a small unit takes, in each of the compiler's two passes. So they are
// compiled once for each set of flags, under dependency_folder(), and the units of a build share the result.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "commands/port/nvcc/toolkit.h"

namespace kw::port {

class PrecompiledRuntime {
 public:
  // `command` is clang and its flags for a GPU unit.
  PrecompiledRuntime(const Toolkit& toolkit, std::span<const std::string> command);

  // What makes that command use it. Empty if it cannot be made.
  [[nodiscard]] std::vector<std::string> flags() const;
  // By the compiler's messages. clang refuses it once a system header has changed.
  [[nodiscard]] bool is_blamed_by(std::string_view errors) const;
  void discard() const;

 private:
  void make(std::string_view pass) const;

  std::vector<std::string> command_;
  std::filesystem::path folder_;
};

}  // namespace kw::port
