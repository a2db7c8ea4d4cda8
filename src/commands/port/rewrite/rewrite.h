// One file through the passes: its new text, and what was found on the way.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/port/hazards/launches.h"
#include "commands/port/rewrite/file_rewrite.h"
#include "commands/port/rewrite/suppressions.h"
#include "model/finding.h"

namespace kw::port {

struct Rewritten {
  std::string shown;                // The file that the findings are about.
  std::optional<std::string> text;  // Absent if nothing changed.
  bool is_examined = true;
  std::size_t edits = 0;
  std::vector<Finding> findings;
  std::size_t suppressed = 0;

  Suppressions suppressions;
  std::vector<LaunchSite> launches;
  std::vector<KernelDefinition> kernels;

  // Adds the finding, unless a comment suppresses it.
  void add(Finding finding);
  [[nodiscard]] Location location(source::Position position) const;
};

Rewritten rewrite_file(std::string_view path, std::string shown, const source::Tokens& tokens,
                       const Project& project, const RewriteOptions& options);

}  // namespace kw::port
