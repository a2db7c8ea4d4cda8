// A copy of SRC for the project's own build to run in, since SRC is never changed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/process.h"
#include "commands/port/options.h"
#include "model/finding.h"

namespace kw::port {

class Checkout {
 public:
  // Like a fresh one, it has no configured build folder, and its sources are newer than anything built.
  explicit Checkout(const Options& options);

  [[nodiscard]] const fs::path& source() const { return source_; }
  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] const fs::path& scratch() const { return scratch_path_; }

  // The path below the root, if it lies there.
  [[nodiscard]] std::optional<std::string> relative(const fs::path& path) const;
  // With SRC, as the user wrote it, wherever the text names the copy.
  [[nodiscard]] std::string shown(std::string_view text) const;

  // A shell at the root, with the copy wherever the command names SRC. Its output is captured as one.
  [[nodiscard]] Program shell(const std::string& command) const;
  // `what` is followed by how the command ended, and its last lines are the evidence.
  [[nodiscard]] Finding failure(std::string_view rule, std::string_view what, const Outcome& outcome) const;

 private:
  fs::path shown_;
  fs::path source_;
  TempDir scratch_;
  fs::path scratch_path_;
  fs::path root_;
};

}  // namespace kw::port
