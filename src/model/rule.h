// The registry of rules. It feeds findings, `kernwright rule`, docs/rules.md and SARIF metadata.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/finding.h"

namespace kw {

struct Rule {
  std::string_view id;  // "area.what-is-wrong"; users suppress by it, so it never changes
  Severity severity;    // the usual one; a finding may differ
  std::string_view title;
  std::string_view meaning;  // why it matters and how we decide it; `backticks` mark code
  std::string_view cure;
};

using Rules = std::span<const Rule>;

// Sorted by id.
const std::vector<Rule>& all_rules();
const Rule* find_rule(std::string_view id);

}  // namespace kw
