#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace kw::port {

// How far a port is checked. Each stage includes those before it.
enum class Stage : std::uint8_t { scan, compile, run };

inline constexpr const char* kDefaultTarget = "gfx942";

struct Options {
  std::filesystem::path source;
  std::optional<std::filesystem::path> out;
  std::string target;  // Empty: that of the last port, or the default.
  std::optional<int> cuda_arch;
  std::optional<int> cuda_version;  // As CUDA_VERSION has it: 12080.
  Stage verify = Stage::scan;
  bool analyse = true;  // Ask the compiler for hazards, and repair them.

  bool diff = false;
  bool update = false;
  bool force = false;
  bool side_by_side = false;  // Keep both texts of each file, for a page.

  std::string
      build;  // The project's own build, for a shell. With it, the port is a patch: see patch/patch.h.
  std::optional<std::filesystem::path> compile_commands;
  std::vector<std::string> include_folders;
  std::vector<std::string> system_folders;
  std::vector<std::string> definitions;
  std::vector<std::string> hip_flags;
  std::vector<std::string> nvcc_flags;
  std::vector<std::string> only;     // Globs: the units to compile and run.
  std::vector<std::string> exclude;  // Globs: what to leave out of the port.

  std::vector<std::string> test_command;  // Empty: run every program.
  double timeout_seconds = 600;
  unsigned jobs = 0;  // 0: one for each core.

  // A record comes with a checkout, so its flags go into the build file but never to a compiler that we run.
  std::vector<std::string> recalled_hip_flags;
  bool source_has_repairs = false;  // It is a port itself.
  bool must_keep_external = false;  // The last port had -I folders that its record does not name.

  [[nodiscard]] const std::vector<std::string>& build_file_flags() const {
    return hip_flags.empty() ? recalled_hip_flags : hip_flags;
  }
  // With nowhere to write and nothing to preview, SRC is HIP already and is only checked.
  [[nodiscard]] bool is_gate() const { return !out && !diff; }
};

}  // namespace kw::port
