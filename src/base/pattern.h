// Perl-style regular expressions over bytes, through PCRE2. std::regex recurses once a character
// and overflows the stack on the long names that templates make.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kw {

class Pattern {
 public:
  // Throws an Error that says where the expression is wrong. Start it with (?i) to ignore case.
  explicit Pattern(std::string_view expression);

  bool found_in(std::string_view text) const { return search(text).has_value(); }

  // The first match: the whole of it, then each group (empty if it took no part).
  std::optional<std::vector<std::string_view>> search(std::string_view text) const;

 private:
  std::string expression_;
  std::shared_ptr<void> code_;
};

// What --kernel means: a match in the name as it stands, demangled, or without its arguments.
bool matches_kernel(const Pattern& pattern, std::string_view name);

}  // namespace kw
